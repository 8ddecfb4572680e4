// SPDX-License-Identifier: MIT
/*
 * The programming guide's example: a two-layer network goes from float weights
 * to a pipeline of fused jobs. The guide includes the parts between the labels.
 */
#include <err.h>
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <npu.h>

/* [shared] */
enum {
	BATCH = 64,
	INPUTS = 256,
	HIDDEN = 512,
	OUTPUTS = 16,
	BATCHES = 100
};

static float w1[HIDDEN][INPUTS], w2[OUTPUTS][HIDDEN];
static struct npu_weights *layer1, *layer2;
static struct npu_device *dev;

static void check(int err)
{
	if (err < 0)
		errx(1, "%s", npu_last_error());
}

/* [data] */
static double worst_error;

static void fill(float *values, size_t count, double range)
{
	for (size_t i = 0; i < count; i++)
		values[i] = (float)((2 * drand48() - 1) * range);
}

/* Compares the first row of a result with the float network's. */
static void consume(const float *x, const float *y)
{
	double expected[OUTPUTS] = { 0 };

	for (int h = 0; h < HIDDEN; h++) {
		double sum = 0;

		for (int i = 0; i < INPUTS; i++)
			sum += x[i] * w1[h][i];
		for (int o = 0; o < OUTPUTS; o++)
			expected[o] += fmax(sum, 0) * w2[o][h];
	}
	for (int o = 0; o < OUTPUTS; o++)
		worst_error = fmax(worst_error, fabs(y[o] - expected[o]));
}

/* [quantize] */
static struct npu_weights *quantize(const float *matrix, uint32_t outputs, uint32_t inputs)
{
	struct npu_weights_desc desc = {
		.type = NPU_F32,
		.flags = NPU_TRANSPOSED, /* a row for each output, as in PyTorch */
		.n = outputs,
		.k = inputs,
		.data = matrix,
		.store = NPU_S8,
	};
	struct npu_weights *weights;

	check(npu_weights_create(dev, &desc, &weights));
	return weights;
}

/* [record] */
struct slot {
	float *x, *y;
	struct npu_program *program;
	struct npu_job job;
};

static void record(struct slot *slot)
{
	float *x = npu_alloc(dev, sizeof(*x) * BATCH * INPUTS);
	float *y = npu_alloc(dev, sizeof(*y) * BATCH * OUTPUTS);
	const struct npu_matmul_desc layers[] = {
		{ .m = BATCH,
		  .x = { x, NPU_F32 },
		  .weights = layer1,
		  .activation = NPU_ACT_RELU,
		  .y.type = NPU_F32 }, /* no data: it goes to the next layer */
		{ .weights = layer2, .y = { y, NPU_F32 } },
	};

	check(x && y ? 0 : -errno);
	*slot = (struct slot){ x, y };
	check(npu_program_create(dev, &slot->program));
	check(npu_record_mlp(slot->program, layers, 2));
}

/* [poll] */
static void await(struct npu_job job)
{
	struct pollfd ready = { .fd = npu_queue_fd(job.queue), .events = POLLIN };
	uint64_t count;
	int err;

	check(ready.fd);
	while ((err = npu_wait(job, 0)) == -ETIME)
		if (poll(&ready, 1, -1) < 0 || read(ready.fd, &count, sizeof(count)) < 0)
			errx(1, "cannot wait for the queue");
	check(err);
}

/* [pipeline] */
static void run(struct npu_queue *queue, struct slot slots[2])
{
	for (int i = 0; i < BATCHES + 2; i++) {
		struct slot *slot = &slots[i % 2];

		if (i >= 2) {
			await(slot->job);
			consume(slot->x, slot->y);
		}
		if (i < BATCHES) {
			fill(slot->x, (size_t)BATCH * INPUTS, 1);
			check(npu_submit(queue, slot->program, NULL, &slot->job));
		}
	}
}

/* [pin] */
static void keep_on_chip(struct npu_weights *weights)
{
	int err = npu_weights_pin(weights);

	/* Past the quota, take what a fair share allows. */
	check(err == -EDQUOT || err == -ENOSPC ? npu_weights_prefetch(weights) : err);
}

/* [profile] */
static void profile(struct npu_job job)
{
	struct npu_stats stats;
	struct npu_info info;

	check(npu_get_info(dev, &info));
	check(npu_job_stats(job, &stats));
	printf("wall time      %.1f us\n", (double)stats.engine_ns / 1e3);
	printf("modelled time  %.1f us, at %.0f%% of the array\n",
	       npu_modelled_seconds(&info, &stats) * 1e6,
	       npu_modelled_utilization(&info, &stats) * 100);
	printf("weights        %llu bytes from SRAM, %llu over the link\n",
	       (unsigned long long)stats.weight_sram_bytes,
	       (unsigned long long)stats.weight_link_bytes);
}

/* [main] */
int main(void)
{
	struct npu_queue *queue;
	struct slot slots[2];

	fill(&w1[0][0], sizeof(w1) / sizeof(float), 0.1);
	fill(&w2[0][0], sizeof(w2) / sizeof(float), 0.1);

	check(npu_open(NULL, &dev));
	layer1 = quantize(&w1[0][0], HIDDEN, INPUTS);
	layer2 = quantize(&w2[0][0], OUTPUTS, HIDDEN);
	keep_on_chip(layer1);
	keep_on_chip(layer2);
	record(&slots[0]);
	record(&slots[1]);

	check(npu_queue_create(dev, NPU_PRIORITY_NORMAL, &queue));
	run(queue, slots);
	profile(slots[0].job);
	printf("worst error    %.4f\n", worst_error);
	npu_close(dev);
	return 0;
}

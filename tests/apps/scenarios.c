// SPDX-License-Identifier: MIT
/* Small programs, right and wrong, for the tools to watch. The argument chooses one. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <npu.h>

#define SIDE 64
#define MIB  (1 << 20)

static struct npu_device *dev;

static void must(int ret)
{
	if (ret < 0)
		errx(3, "%s", npu_last_error());
}

/* A product of ones, so every sum is @k. */
static struct npu_matmul_desc product(uint32_t m, uint32_t n, uint32_t k, enum npu_type y_type)
{
	struct npu_matmul_desc desc = {
		.m = m,
		.x = { memset(npu_alloc(dev, m * k), 1, m * k), NPU_S8 },
		.y = { npu_alloc(dev, m * n * (y_type == NPU_S32 ? 4 : 1)), y_type },
	};
	void *ones = memset(npu_alloc(dev, k * n), 1, k * n);

	must(npu_weights_create(dev, &(struct npu_weights_desc){ NPU_S8, k, n, .data = ones },
				&desc.weights));
	must(npu_free(dev, ones));
	return desc;
}

static struct npu_program *record(const struct npu_matmul_desc *desc, int times)
{
	struct npu_program *program;

	must(npu_program_create(dev, &program));
	while (times--)
		must(npu_record_matmul(program, desc));
	return program;
}

static struct npu_queue *new_queue(void)
{
	struct npu_queue *queue;

	must(npu_queue_create(dev, NPU_PRIORITY_NORMAL, &queue));
	return queue;
}

static void correct(void)
{
	struct npu_matmul_desc desc = product(SIDE, SIDE, SIDE, NPU_S8), halves = desc;
	int8_t *both = npu_alloc(dev, 2 * SIDE * SIDE);
	float *x = npu_alloc(dev, 64), *dy = npu_alloc(dev, 64);

	/* The left and right halves of one matrix interleave, but share no byte. */
	halves.x = (struct npu_input){ both, NPU_S8, .stride = 2 * SIDE };
	halves.y = (struct npu_output){ both + SIDE, NPU_S8, .stride = 2 * SIDE };
	must(npu_matmul(dev, &halves));

	must(npu_activation_grad(dev,
				 &(struct npu_activation_grad_desc){ .m = 4,
								     .n = 4,
								     .x = { x, NPU_F32 },
								     .dy = { dy, NPU_F32 },
								     .dx = { dy, NPU_F32 },
								     .activation = NPU_ACT_RELU }));

	/* Results that are all at a limit, but rightly: ReLU's zeroes, and ReLU6's sixes. */
	desc.x.scale = -1;
	desc.y = (struct npu_output){ desc.y.data, NPU_U8 };
	must(npu_matmul(dev, &desc));
	desc.x.scale = 1;
	desc.y.scale = 6.0f / 255;
	desc.activation = NPU_ACT_CLAMP;
	desc.max = 6;
	for (int i = 0; i < 20; i++) {
		desc.y.data = npu_alloc(dev, SIDE * SIDE);
		must(npu_matmul(dev, &desc));
		must(npu_free(dev, desc.y.data));
	}
	puts("done");
}

static void overrun(void)
{
	struct npu_matmul_desc desc = product(4, SIDE, SIDE, NPU_S32);

	desc.y.data = npu_alloc(dev, 1000);
	for (int i = 0; i < 3; i++)
		npu_matmul(dev, &desc);
}

static void overlap(void)
{
	struct npu_matmul_desc desc = product(4, SIDE, SIDE, NPU_S8);
	int8_t *both = npu_alloc(dev, 8 * SIDE);

	/* By one byte of each row. */
	desc.x = (struct npu_input){ both, NPU_S8, .stride = 2 * SIDE };
	desc.y = (struct npu_output){ both + SIDE - 1, NPU_S8, .stride = 2 * SIDE };
	must(npu_run(record(&desc, 1)));
}

static void overlap_bias(void)
{
	struct npu_matmul_desc desc = product(4, SIDE, SIDE, NPU_S32);

	desc.bias = (int32_t *)desc.y.data + 3 * SIDE;
	must(npu_matmul(dev, &desc));
}

static void overlap_items(void)
{
	struct npu_matmul_desc desc = product(4, SIDE, SIDE, NPU_S8);

	desc.m = 2;
	desc.batch = 2;
	desc.y.batch_stride = SIDE;
	must(npu_matmul(dev, &desc));
}

/* The address would be given out again, small or large, and the stale pointer would pass. */
static void use_after_free(size_t size)
{
	struct npu_matmul_desc desc = product(1, SIDE, SIDE, NPU_S32);

	desc.x.data = npu_alloc(dev, size);
	must(npu_free(dev, (void *)desc.x.data));
	npu_alloc(dev, size);
	npu_matmul(dev, &desc);
}

static void freed_small(void)
{
	use_after_free(SIDE);
}

static void freed_large(void)
{
	use_after_free(MIB);
}

static void freed_weights(void)
{
	struct npu_matmul_desc desc = product(1, SIDE, SIDE, NPU_S32);
	struct npu_program *program = record(&desc, 1);

	npu_weights_destroy(desc.weights);
	npu_run(program);
}

static void double_free(void)
{
	void *memory = npu_alloc(dev, 1);

	npu_free(dev, memory);
	npu_free(dev, memory);
}

static void saturate_staged(void)
{
	struct npu_matmul_desc desc = product(4, SIDE, SIDE, NPU_S8);
	int8_t y[4 * SIDE];

	desc.y = (struct npu_output){ y, NPU_S8, .scale = 0.25f };
	must(npu_matmul(dev, &desc));
}

/* Half of the rows. */
static void saturate_queued(void)
{
	struct npu_matmul_desc desc = product(4, SIDE, SIDE, NPU_S8);
	struct npu_queue *queue = new_queue();

	memset((void *)desc.x.data, 0, 2 * SIDE);
	desc.y.scale = 0.25f;
	must(npu_submit(queue, record(&desc, 1), NULL, NULL));
	must(npu_queue_finish(queue));
}

static void leak_in_loop(void)
{
	struct npu_matmul_desc desc = product(1, SIDE, SIDE, NPU_S32);

	for (int i = 0; i < 20; i++) {
		desc.y.data = npu_alloc(dev, 777);
		must(npu_matmul(dev, &desc));
	}
}

static void never_close(void)
{
	npu_alloc(dev, 12345);
	_exit(0);
}

static void crash(void)
{
	struct npu_matmul_desc desc = product(2, SIDE, SIDE, NPU_S32);

	must(npu_matmul(dev, &desc));
	raise(SIGKILL);
}

/* One job of three layers. With 1 MiB of SRAM, the last one's weights stream. */
static void layers(void)
{
	struct npu_matmul_desc dense = product(1024, 768, 768, NPU_S8);
	struct npu_matmul_desc tiny = product(1, 8, 8, NPU_S32);
	struct npu_matmul_desc streamed = product(1, 2048, 2048, NPU_S32);
	struct npu_program *program = record(&dense, 1);
	struct npu_queue *queue = new_queue();
	struct npu_stats stats;
	struct npu_job job;

	must(npu_weights_prefetch(dense.weights));
	must(npu_record_matmul(program, &tiny));
	must(npu_record_matmul(program, &streamed));
	for (int i = 0; i < 3; i++)
		must(npu_submit(queue, program, NULL, &job));
	must(npu_wait(job, NPU_FOREVER));
	must(npu_job_stats(job, &stats));
	printf("%llu\n", (unsigned long long)stats.cycles);
}

static void failure(void)
{
	struct npu_matmul_desc desc = product(1, 1, 1, NPU_S32);
	int32_t bias = INT32_MAX;

	desc.bias = &bias;
	npu_matmul(dev, &desc);
}

static void save_commands(void)
{
	struct npu_matmul_desc desc = product(3, 5, 7, NPU_S8);
	const void *commands;
	size_t size;

	desc.x.zero_point = -3;
	desc.y.scale = 0.1f;
	desc.activation = NPU_ACT_GELU;
	must(npu_program_commands(record(&desc, 2), &commands, &size));
	fwrite(commands, 1, size, stdout);
}

/* Says when it is ready, then keeps the engine busy with pinned weights until it is killed. */
static void busy(void)
{
	struct npu_matmul_desc desc = product(512, 1024, 1024, NPU_S32);
	struct npu_program *program = record(&desc, 8);
	struct npu_queue *queue = new_queue();

	must(npu_weights_pin(desc.weights));
	puts("ready");
	fflush(stdout);
	for (;;)
		must(npu_submit(queue, program, NULL, NULL));
}

static void idle(void)
{
	puts("ready");
	fflush(stdout);
	pause();
}

#define SCENARIO(name)      \
	{                   \
#name, name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		SCENARIO(correct),
		SCENARIO(overrun),
		SCENARIO(overlap),
		SCENARIO(overlap_bias),
		SCENARIO(overlap_items),
		SCENARIO(freed_small),
		SCENARIO(freed_large),
		SCENARIO(freed_weights),
		SCENARIO(double_free),
		SCENARIO(saturate_staged),
		SCENARIO(saturate_queued),
		SCENARIO(leak_in_loop),
		SCENARIO(never_close),
		SCENARIO(crash),
		SCENARIO(layers),
		SCENARIO(failure),
		SCENARIO(save_commands),
		SCENARIO(busy),
		SCENARIO(idle),
	};

	for (size_t i = 0; argc == 2 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (strcmp(argv[1], scenarios[i].name))
			continue;
		must(npu_open(NULL, &dev));
		scenarios[i].run();
		npu_close(dev);
		return 0;
	}
	errx(2, "name a scenario");
}

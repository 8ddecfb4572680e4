// SPDX-License-Identifier: GPL-2.0-or-later
/* A prediction equals what the job then reports. */
#include <errno.h>

#include "common/fixture.h"
#include "common/operation.h"
#include "sharing_net.h"

#define SEEDS 150

/* The statistics are nothing but counters, so tests can loop over them. */
union counters {
	struct npu_stats stats;
	uint64_t all[sizeof(struct npu_stats) / sizeof(uint64_t)];
};

static bool agree(struct npu_stats predicted, struct npu_stats reported)
{
	union counters ours = { predicted }, theirs = { reported };
	bool same = true;

	theirs.stats.engine_ns = 0;
	theirs.stats.fill_bytes = 0;
	for (size_t i = 0; i < ARRAY_SIZE(ours.all); i++) {
		if (ours.all[i] == theirs.all[i])
			continue;
		ksft_print_msg("member %zu: predicted %llu, reported %llu\n", i,
			       (unsigned long long)ours.all[i], (unsigned long long)theirs.all[i]);
		same = false;
	}
	return same;
}

/* Goes by the weights themselves while they exist, and afterwards by their descriptors. */
static struct npu_stats predict(const struct npu_info *chip, const struct operation *op,
				uint64_t resident_bytes)
{
	const struct npu_weights_desc *weights = op->descs->weights ? NULL : operation_sources(op);
	struct npu_conv2d_desc conv = operation_conv(op);
	struct npu_stats stats;

	if (op->mlp)
		MUST(npu_estimate_mlp(chip, op->descs, op->count, weights, resident_bytes, &stats));
	else if (is_conv(op->layers))
		MUST(npu_estimate_conv2d(chip, &conv, weights, resident_bytes, &stats));
	else
		MUST(npu_estimate_matmul(chip, op->descs, weights, resident_bytes, &stats));
	return stats;
}

/* Loads what fits of the operation's weights, and tells how much that is. */
static uint64_t prefetch(const struct operation *op)
{
	struct npu_weights_info info;
	uint64_t bytes = 0;

	for (int i = 0; i < op->count && op->descs[i].weights; i++)
		MUST(npu_weights_prefetch(op->descs[i].weights));
	for (int i = 0; i < op->count && op->descs[i].weights; i++) {
		MUST(npu_weights_get_info(op->descs[i].weights, &info));
		bytes += info.resident_bytes;
	}
	return bytes;
}

static bool costs_what_was_predicted(struct npu_device *dev, struct npu_queue *queue,
				     struct operation op)
{
	struct npu_info chip = device_info(dev);
	struct npu_stats predicted, reported;
	struct npu_program *program;
	uint64_t resident_bytes;

	MUST(operation_pack(dev, &op));
	resident_bytes = prefetch(&op);
	predicted = predict(&chip, &op, resident_bytes);
	REQUIRE(predicted.array_cycles || !op.sources->k);

	MUST(npu_program_create(dev, &program));
	MUST(operation_record(&op, program));
	reported = job_cost(queue, program);
	npu_program_destroy(program);

	operation_free_weights(&op);
	return agree(predicted, reported) && agree(predicted, predict(&chip, &op, resident_bytes));
}

TEST(products_of_every_kind_cost_what_was_predicted)
{
	struct npu_queue *queue;
	struct draw draw;

	draw_open(&draw, NULL);
	queue = create_queue(draw.dev);
	for (unsigned int seed = 1; seed <= SEEDS; seed++) {
		struct operation op;

		draw_begin(&draw, seed);
		draw.recorded = true;
		/* A job that overflows counts less. */
		draw.wild = false;
		op = draw_operation(&draw, seed % 10 ? 1 << 18 : 1 << 23);
		ASSERT_TRUE(costs_what_was_predicted(draw.dev, queue, op)) TH_LOG("seed %u", seed);
	}
	draw_close(&draw);
}

TEST_F(lib, the_vector_units_operations_cost_what_was_predicted)
{
	const size_t m = 300, n = 50;
	float *x = alloc_or_fail(self->dev, m * n * sizeof(*x));
	float *y = alloc_or_fail(self->dev, m * n * sizeof(*y));
	struct npu_column_sums_desc sums = { m, n, { x, NPU_F32 }, { y, NPU_F32, NPU_ACCUMULATE } };
	struct npu_activation_grad_desc grad = { m,
						 n,
						 { x, NPU_F32 },
						 { y, NPU_F32 },
						 { y, NPU_F32 } };
	struct npu_weights_desc source = { NPU_F32, m, n, .data = x, .store = NPU_S8 };
	struct npu_info chip = device_info(self->dev);
	union counters before, after;
	struct npu_weights *weights;
	struct npu_stats predicted;

	MUST(npu_estimate_column_sums(&chip, &sums, &predicted));
	MUST(npu_program_reset(self->program));
	MUST(npu_record_column_sums(self->program, &sums));
	EXPECT_TRUE(agree(predicted, job_cost(self->queue, self->program)));
	EXPECT_EQ((m + 1) * n * sizeof(*x), predicted.read_bytes);

	MUST(npu_estimate_activation_grad(&chip, &grad, &predicted));
	MUST(npu_program_reset(self->program));
	MUST(npu_record_activation_grad(self->program, &grad));
	EXPECT_TRUE(agree(predicted, job_cost(self->queue, self->program)));
	EXPECT_EQ(0, predicted.array_cycles);
	EXPECT_EQ((m * n + chip.cols - 1) / chip.cols, predicted.stall_vector_cycles);

	MUST(npu_estimate_weights_create(&chip, &source, &predicted));
	MUST(npu_get_stats(self->dev, &before.stats));
	MUST(npu_weights_create(self->dev, &source, &weights));
	MUST(npu_get_stats(self->dev, &after.stats));
	for (size_t i = 0; i < ARRAY_SIZE(after.all); i++)
		after.all[i] -= before.all[i];
	EXPECT_TRUE(agree(predicted, after.stats));
	EXPECT_EQ(2 * m * n * sizeof(*x), predicted.read_bytes);
}

TEST_F(lib, commands_of_one_shape_each_cost_their_own)
{
	const size_t side = 64;
	void *in = alloc_or_fail(self->dev, side * side * sizeof(float));
	void *out = alloc_or_fail(self->dev, side * side * sizeof(float));
	struct npu_matmul_desc desc = {
		side, side, side, .x.data = in, .w = { in, NPU_S8 }, .y = { out, NPU_F32 }
	};
	struct npu_info chip = device_info(self->dev);
	struct npu_stats predicted;

	/* Each variant runs twice, and differs from the one before in as little as one field. */
	for (unsigned int i = 0; i < 32; i++) {
		desc.y.flags = i & 2 ? NPU_ACCUMULATE : 0;
		desc.x.type = i & 4 ? NPU_F16 : NPU_BF16;
		desc.quantize = i >> 3 == 1 ? NPU_QUANTIZE_TENSOR : NPU_QUANTIZE_DEFAULT;
		desc.w.type = i & 16 ? NPU_F32 : NPU_S8;
		desc.bias = i >> 3 == 3 ? in : NULL;
		MUST(npu_estimate_matmul(&chip, &desc, NULL, 0, &predicted));
		MUST(npu_program_reset(self->program));
		MUST(npu_record_matmul(self->program, &desc));
		EXPECT_TRUE(agree(predicted, job_cost(self->queue, self->program)))
		TH_LOG("variant %u", i);
	}
}

TEST_F(lib, a_job_costs_the_sum_of_its_operations)
{
	struct npu_info chip = device_info(self->dev);
	struct npu_matmul_desc empty = self->product->desc;
	union counters sum;

	empty.m = 0;
	MUST(npu_weights_prefetch(self->product->weights));
	MUST(npu_record_matmul(self->program, &empty));
	MUST(npu_record_matmul(self->program, &self->product->desc));
	MUST(npu_estimate_matmul(&chip, &self->product->desc, NULL, NPU_RESIDENT, &sum.stats));
	for (size_t i = 0; i < ARRAY_SIZE(sum.all); i++)
		sum.all[i] *= 2;
	sum.stats.jobs = 1;
	sum.stats.commands = 3;
	EXPECT_TRUE(agree(sum.stats, job_cost(self->queue, self->program)));
}

TEST(a_prediction_refuses_what_cannot_run)
{
	struct npu_matmul_desc desc = { .m = 1 << 28, .x.type = NPU_S8, .y.type = NPU_S8 };
	struct npu_weights_desc weights = { NPU_S8, 1 << 20, 1 << 20 };
	struct npu_info chip = { 0 };
	struct npu_stats stats;

	EXPECT_EQ(-EINVAL, npu_estimate_matmul(&chip, &desc, &weights, 0, &stats));
	EXPECT_TRUE(error_says("npu_describe"));
	EXPECT_EQ(-EINVAL, npu_describe("rows=0", &chip));
	EXPECT_TRUE(error_says("rows"));

	MUST(npu_describe(NULL, &chip));
	EXPECT_EQ(-EOVERFLOW, npu_estimate_matmul(&chip, &desc, &weights, 0, &stats));
	desc.m = 1;
	EXPECT_EQ(0, npu_estimate_matmul(&chip, &desc, &weights, NPU_RESIDENT, &stats));
	EXPECT_EQ(chip.sram_bytes, stats.weight_sram_bytes);
	EXPECT_EQ(-EINVAL, npu_estimate_matmul(NULL, &desc, &weights, 0, &stats));
	EXPECT_EQ(-EINVAL, npu_estimate_matmul(&chip, NULL, &weights, 0, &stats));
	EXPECT_EQ(-EINVAL, npu_estimate_matmul(&chip, &desc, &weights, 0, NULL));
	EXPECT_EQ(-EINVAL, npu_estimate_mlp(&chip, &desc, 9, &weights, 0, &stats));
	desc.x.type = NPU_S32;
	EXPECT_EQ(-EOPNOTSUPP, npu_estimate_matmul(&chip, &desc, &weights, 0, &stats));
}

TEST_HARNESS_MAIN

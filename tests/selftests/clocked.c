// SPDX-License-Identifier: GPL-2.0-or-later
/* The clocked engine and the fast one both give the reference's bits, and count the same cycles. */
#include <errno.h>
#include <string.h>

#include <kselftest_harness.h>

#include "common/jobs.h"
#include "common/operation.h"

#define GEOMETRIES 60
#define PRODUCTS   25

struct engine {
	struct draw draw;
	struct npu_queue *queue;
	struct npu_program *program;
};

static struct engine open_engine(const char *name, uint32_t rows, uint32_t cols, uint32_t buffers)
{
	struct engine engine;
	char keys[128];

	snprintf(keys, sizeof(keys), "sim:engine=%s,rows=%u,cols=%u,weight-buffers=%u", name, rows,
		 cols, buffers);
	draw_open(&engine.draw, keys);
	engine.queue = create_queue(engine.draw.dev);
	MUST(npu_program_create(engine.draw.dev, &engine.program));
	return engine;
}

static void begin_case(struct engine *engine, unsigned int seed)
{
	draw_begin(&engine->draw, seed);
	engine->draw.recorded = true;
}

/* Tells whether the outcome is right. An operation that is meant to fail leaves @cost alone. */
static bool run(const struct engine *engine, struct operation *op, struct npu_stats *cost)
{
	int err, expected_err = operation_run_reference(op);
	struct npu_job job;

	MUST(operation_pack(engine->draw.dev, op));
	MUST(npu_program_reset(engine->program));
	MUST(operation_record(op, engine->program));
	job = submit_job(engine->queue, engine->program);
	err = npu_wait(job, NPU_FOREVER);
	if (!err)
		MUST(npu_job_stats(job, cost));
	operation_free_weights(op);
	return operation_is_right(&engine->draw, op, err, expected_err);
}

static bool agree(const struct engine engines[2], struct operation ops[2])
{
	struct npu_stats fast = {}, clocked = {};

	if (!run(&engines[0], &ops[0], &fast) || !run(&engines[1], &ops[1], &clocked))
		return false;

	clocked.engine_ns = fast.engine_ns;
	if (!memcmp(&fast, &clocked, sizeof(fast)))
		return true;
	ksft_print_msg("the counters differ; array cycles: fast %llu, clocked %llu\n",
		       (unsigned long long)fast.array_cycles,
		       (unsigned long long)clocked.array_cycles);
	return false;
}

static bool agree_on_seeds(uint32_t rows, uint32_t cols, uint32_t buffers, unsigned int first,
			   unsigned int count, uint32_t work)
{
	struct engine engines[2] = { open_engine("fast", rows, cols, buffers),
				     open_engine("clocked", rows, cols, buffers) };
	bool same = true;

	for (unsigned int seed = first; seed < first + count && same; seed++) {
		struct operation ops[2];

		for (int e = 0; e < 2; e++) {
			begin_case(&engines[e], seed);
			ops[e] = draw_operation(&engines[e].draw, work);
		}
		same = agree(engines, ops);
		if (!same)
			ksft_print_msg("seed %u on %ux%u with %u buffers\n", seed, rows, cols,
				       buffers);
	}
	draw_close(&engines[0].draw);
	draw_close(&engines[1].draw);
	return same;
}

TEST(the_engines_agree_on_seeded_products_and_geometries)
{
	unsigned int state = 1;

	for (unsigned int i = 0; i < GEOMETRIES; i++) {
		uint32_t rows = 1 + rand_r(&state) % 40, cols = 1 + rand_r(&state) % 24;

		ASSERT_TRUE(agree_on_seeds(rows, cols, 1 + i % 2, i * PRODUCTS, PRODUCTS,
					   i % 8 ? 1 << 18 : 1 << 21));
	}
}

TEST(the_engines_agree_on_the_smallest_and_the_default_array)
{
	for (uint32_t buffers = 1; buffers <= 2; buffers++) {
		EXPECT_TRUE(agree_on_seeds(1, 1, buffers, 1, 10, 1 << 16));
		EXPECT_TRUE(agree_on_seeds(1, 7, buffers, 11, 10, 1 << 16));
		EXPECT_TRUE(agree_on_seeds(7, 1, buffers, 21, 10, 1 << 16));
		EXPECT_TRUE(agree_on_seeds(128, 128, buffers, 31, 4, 1 << 22));
	}
}

/* Any bits make valid weights of these types: denormals, infinities and NaNs too. */
TEST(the_engines_agree_on_long_sums_of_gguf_blocks_and_tiny_floats)
{
	static const enum npu_type types[] = { NPU_Q8_0, NPU_Q4_0, NPU_Q5_0, NPU_Q4_K,
					       NPU_Q5_K, NPU_Q6_K, NPU_BF16 };
	struct engine engines[2] = { open_engine("fast", 24, 10, 2),
				     open_engine("clocked", 24, 10, 2) };
	const size_t m = 9, n = 70, k = 2304;
	static uint16_t data[70 * 2304];
	unsigned int state = 1;

	for (size_t t = 0; t < ARRAY_SIZE(types); t++) {
		struct trial trial = {
			.kind = types[t] == NPU_BF16 ? WEIGHTS_BF16 : WEIGHTS_GGUF,
			.conv.matmul = { m, .y.type = NPU_F32 },
			.weights = { types[t], k, n, .data = data },
		};
		struct operation ops[2];

		/* Finite as float16, and around the least normal number as bfloat16. */
		for (size_t i = 0; i < ARRAY_SIZE(data); i++)
			data[i] = rand_r(&state) & (types[t] == NPU_BF16 ? 0x81ff : 0xbfff);
		for (size_t e = 0; e < 2; e++) {
			struct draw *draw = &engines[e].draw;

			begin_case(&engines[e], t);
			draw->wild = false;
			trial.conv.matmul.x = draw_matrix(draw, (struct shape){ NPU_F32, m, k, 1 },
							  1);
			ops[e] = operation_of(draw, &trial);
		}
		EXPECT_TRUE(agree(engines, ops)) TH_LOG("type %d", types[t]);
	}
	draw_close(&engines[0].draw);
	draw_close(&engines[1].draw);
}

TEST(queues_take_turns_in_the_middle_of_products)
{
	struct npu_device *dev = open_device("sim:engine=clocked,rows=32,cols=32");
	struct product *products[3];
	struct npu_job jobs[3];
	struct npu_stats stats;

	for (unsigned int i = 0; i < 3; i++)
		products[i] = product_create(dev, 200, 320, 160, i);
	for (unsigned int i = 0; i < 3; i++)
		jobs[i] = submit_job(create_queue(dev), record_program(dev, &products[i]->desc));
	for (unsigned int i = 0; i < 3; i++) {
		MUST(npu_wait(jobs[i], NPU_FOREVER));
		MUST(npu_job_stats(jobs[i], &stats));
		EXPECT_TRUE(product_matches(products[i], products[i]->y));
		EXPECT_EQ(10 * 5 * 200 + 2 * 32 + 32 - 2, stats.array_cycles);
		product_destroy(products[i]);
	}
	npu_close(dev);
}

TEST(failures_and_limits_leave_the_engine_working)
{
	struct npu_device *dev = open_device("sim:engine=clocked,rows=4,cols=4");
	struct npu_matmul_desc overflowing = overflowing_matmul(dev);
	struct product *deep = product_create(dev, 1, 32769, 1, 1);
	struct product *longest = product_create(dev, 1, 32768, 1, 1);

	EXPECT_EQ(-EOVERFLOW, npu_matmul(dev, &overflowing));
	EXPECT_EQ(-EOPNOTSUPP, npu_matmul(dev, &deep->desc));
	EXPECT_TRUE(product_runs(longest));
	npu_close(dev);
}

TEST_HARNESS_MAIN

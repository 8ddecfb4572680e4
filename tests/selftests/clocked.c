// SPDX-License-Identifier: GPL-2.0-or-later
/* The clocked engine and the fast one give the same bits, and count the same cycles. */
#include <errno.h>
#include <string.h>

#include "common/fixture.h"
#include "common/seeded.h"

#define GEOMETRIES 60
#define PRODUCTS   25

struct engine {
	struct npu_device *dev;
	struct npu_queue *queue;
	struct npu_program *program;
};

static struct engine open_engine(const char *name, uint32_t rows, uint32_t cols, uint32_t buffers)
{
	struct engine engine;
	char keys[128];

	snprintf(keys, sizeof(keys), "sim:engine=%s,rows=%u,cols=%u,weight-buffers=%u", name, rows,
		 cols, buffers);
	engine.dev = open_device(keys);
	engine.queue = create_queue(engine.dev);
	MUST(npu_program_create(engine.dev, &engine.program));
	return engine;
}

static struct npu_stats run(const struct engine *engine, const struct seeded *op)
{
	MUST(npu_program_reset(engine->program));
	seeded_record(op, engine->program);
	return job_cost(engine->queue, engine->program);
}

static bool agree(const struct engine engines[2], const struct seeded ops[2])
{
	struct npu_stats fast = run(&engines[0], &ops[0]), clocked = run(&engines[1], &ops[1]);
	bool same_bits = !memcmp(ops[0].y, ops[1].y, ops[0].y_bytes);

	clocked.engine_ns = fast.engine_ns;
	if (same_bits && !memcmp(&fast, &clocked, sizeof(fast)))
		return true;
	ksft_print_msg("%s results; array cycles: fast %llu, clocked %llu\n",
		       same_bits ? "same" : "different", (unsigned long long)fast.array_cycles,
		       (unsigned long long)clocked.array_cycles);
	return false;
}

static bool agree_on_seeds(uint32_t rows, uint32_t cols, uint32_t buffers, unsigned int first,
			   unsigned int count, uint32_t limit)
{
	struct engine engines[2] = { open_engine("fast", rows, cols, buffers),
				     open_engine("clocked", rows, cols, buffers) };
	bool same = true;

	for (unsigned int seed = first; seed < first + count && same; seed++) {
		struct seeded ops[2] = { seeded_create(engines[0].dev, seed, limit),
					 seeded_create(engines[1].dev, seed, limit) };

		same = agree(engines, ops);
		if (!same)
			ksft_print_msg("seed %u on %ux%u with %u buffers\n", seed, rows, cols,
				       buffers);
	}
	npu_close(engines[0].dev);
	npu_close(engines[1].dev);
	return same;
}

TEST(the_engines_agree_on_seeded_products_and_geometries)
{
	unsigned int state = 1;

	for (unsigned int i = 0; i < GEOMETRIES; i++) {
		uint32_t rows = seeded_size(&state, 40), cols = seeded_size(&state, 24);

		ASSERT_TRUE(agree_on_seeds(rows, cols, 1 + i % 2, i * PRODUCTS, PRODUCTS,
					   i % 8 ? 70 : 180));
	}
}

TEST(the_engines_agree_on_the_smallest_and_the_default_array)
{
	for (uint32_t buffers = 1; buffers <= 2; buffers++) {
		EXPECT_TRUE(agree_on_seeds(1, 1, buffers, 1, 10, 20));
		EXPECT_TRUE(agree_on_seeds(1, 7, buffers, 11, 10, 20));
		EXPECT_TRUE(agree_on_seeds(7, 1, buffers, 21, 10, 20));
		EXPECT_TRUE(agree_on_seeds(128, 128, buffers, 31, 4, 300));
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
		struct npu_weights_desc source = { types[t], k, n, .data = data };
		struct seeded ops[2];

		/* Finite as float16, and around the least normal number as bfloat16. */
		for (size_t i = 0; i < ARRAY_SIZE(data); i++)
			data[i] = seeded_size(&state, 1 << 16) &
				  (types[t] == NPU_BF16 ? 0x81ff : 0xbfff);
		for (size_t e = 0; e < 2; e++) {
			float *x = alloc_or_fail(engines[e].dev, m * k * sizeof(*x));
			float *y = alloc_or_fail(engines[e].dev, m * n * sizeof(*y));

			for (size_t i = 0; i < m * k; i++)
				x[i] = (float)(i * i % 101) / 50 - 1;
			ops[e] = (struct seeded){ .count = 1,
						  .y = y,
						  .y_bytes = m * n * sizeof(*y),
						  .layers = { { m, .x = { x, NPU_F32 },
								.y = { y, NPU_F32 } } } };
			MUST(npu_weights_create(engines[e].dev, &source, &ops[e].layers->weights));
		}
		EXPECT_TRUE(agree(engines, ops)) TH_LOG("type %d", types[t]);
	}
	npu_close(engines[0].dev);
	npu_close(engines[1].dev);
}

TEST(queues_take_turns_in_the_middle_of_products)
{
	struct engine engine = open_engine("clocked", 32, 32, 2);
	struct product *products[3];
	struct npu_job jobs[3];
	struct npu_stats stats;

	for (unsigned int i = 0; i < 3; i++)
		products[i] = product_create(engine.dev, 200, 320, 160, i);
	for (unsigned int i = 0; i < 3; i++)
		jobs[i] = submit_job(create_queue(engine.dev),
				     record_program(engine.dev, &products[i]->desc));
	for (unsigned int i = 0; i < 3; i++) {
		MUST(npu_wait(jobs[i], NPU_FOREVER));
		MUST(npu_job_stats(jobs[i], &stats));
		EXPECT_TRUE(product_matches(products[i], products[i]->y));
		EXPECT_EQ(10 * 5 * 200 + 2 * 32 + 32 - 2, stats.array_cycles);
		product_destroy(products[i]);
	}
	npu_close(engine.dev);
}

TEST(failures_and_limits_leave_the_engine_working)
{
	struct engine engine = open_engine("clocked", 4, 4, 2);
	struct npu_matmul_desc overflowing = overflowing_matmul(engine.dev);
	struct product *deep = product_create(engine.dev, 1, 32769, 1, 1);
	struct product *longest = product_create(engine.dev, 1, 32768, 1, 1);

	EXPECT_EQ(-EOVERFLOW, npu_matmul(engine.dev, &overflowing));
	EXPECT_EQ(-EOPNOTSUPP, npu_matmul(engine.dev, &deep->desc));
	EXPECT_TRUE(product_runs(longest));
	npu_close(engine.dev);
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-or-later
/* The blocking calls: staging of foreign memory, and threads. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "common/fixture.h"

#define GUARD 0x5a5a5a5a

TEST_F(lib, foreign_memory_is_staged_and_gaps_are_untouched)
{
	enum {
		BATCH = 2,
		M = 3,
		K = 10,
		N = 7
	};
	struct product *product = product_create(self->dev, BATCH * M, K, N, 2);
	int32_t y[BATCH][M + 1][N + 2];
	int8_t x[BATCH][M + 2][K + 3];
	struct npu_matmul_desc desc = {
		.m = M,
		.batch = BATCH,
		.x = { x, NPU_S8, .stride = sizeof(x[0][0]), .batch_stride = sizeof(x[0]) },
		.weights = product->weights,
		.y = { y, NPU_S32, .stride = sizeof(y[0][0]), .batch_stride = sizeof(y[0]) },
	};

	memset(y, (unsigned char)GUARD, sizeof(y));
	for (int row = 0; row < BATCH * M; row++)
		memcpy(x[row / M][row % M], product->x + row * K, K);
	ASSERT_EQ(0, npu_matmul(self->dev, &desc));

	for (int item = 0; item < BATCH; item++) {
		for (int i = 0; i < M + 1; i++) {
			const int32_t *expected = product->expected + (item * M + i) * N;

			for (int j = 0; j < N + 2; j++)
				ASSERT_EQ(i < M && j < N ? expected[j] : GUARD, y[item][i][j]);
		}
	}
}

TEST_F(lib, a_foreign_output_is_read_when_accumulating)
{
	struct product *product = product_create(self->dev, 1, 9, 3, 2);
	int32_t y[3] = { 10, 20, 30 };

	product->desc.y = (struct npu_output){ y, NPU_S32, NPU_ACCUMULATE };
	ASSERT_EQ(0, npu_matmul(self->dev, &product->desc));
	for (int j = 0; j < 3; j++)
		EXPECT_EQ(product->expected[j] + 10 * (j + 1), y[j]);
}

TEST_F(lib, only_the_rows_of_a_sparse_operand_are_touched)
{
	struct product *product = product_create(self->dev, 4, 16, 8, 2);
	size_t stride = 256 * MIB;
	char *x = mmap(NULL, 4 * stride, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ASSERT_NE(MAP_FAILED, x);
	for (size_t row = 0; row < 4; row++) {
		ASSERT_EQ(0, mprotect(x + row * stride, 16, PROT_READ | PROT_WRITE));
		memcpy(x + row * stride, product->x + row * 16, 16);
	}
	product->desc.x.data = x;
	product->desc.x.stride = stride;
	EXPECT_TRUE(product_runs(product));
}

TEST_F(lib, nothing_is_copied_back_from_a_failed_job)
{
	struct npu_matmul_desc desc = overflowing_matmul(self->dev);
	int32_t y = GUARD;

	desc.y.data = &y;
	EXPECT_EQ(-EOVERFLOW, npu_matmul(self->dev, &desc));
	EXPECT_TRUE(error_says("matmul: an int32 accumulator overflowed"));
	EXPECT_TRUE(product_runs(self->product));
	EXPECT_EQ(GUARD, y);
}

TEST_F(lib, staging_memory_is_reused_but_not_hoarded)
{
	struct product *large = product_create(self->dev, 8192, 1, 256, 2);
	struct npu_matmul_desc small = self->product->desc;
	int32_t *y = malloc(product_y_bytes(large));
	struct rusage before, after;
	long size_kib;

	large->desc.y.data = y;
	small.y.data = y;
	ASSERT_EQ(0, npu_matmul(self->dev, &large->desc));
	getrusage(RUSAGE_THREAD, &before);
	for (int i = 0; i < 10; i++)
		ASSERT_EQ(0, npu_matmul(self->dev, &large->desc));
	getrusage(RUSAGE_THREAD, &after);
	EXPECT_TRUE(product_matches(large, y));
	EXPECT_GT(10, after.ru_minflt - before.ru_minflt);

	size_kib = read_proc_value("/proc/self/status", "VmSize:");
	for (int i = 0; i < 100; i++)
		ASSERT_EQ(0, npu_matmul(self->dev, &small));
	EXPECT_GT(size_kib - 8000, read_proc_value("/proc/self/status", "VmSize:"));
	free(y);
}

struct caller {
	pthread_t thread;
	struct product *product;
	struct npu_matmul_desc failing;
	int nr_wrong;
};

static void *call_repeatedly(void *arg)
{
	struct caller *caller = arg;
	struct product *product = caller->product;
	struct npu_matmul_desc staged = product->desc;

	staged.y.data = malloc(product_y_bytes(product));
	for (int i = 0; i < 10; i++) {
		memset(staged.y.data, 0, product_y_bytes(product));
		caller->nr_wrong += npu_matmul(product->dev, &staged) ||
				    !product_matches(product, staged.y.data);
		caller->nr_wrong += npu_matmul(product->dev, &caller->failing) != -EOVERFLOW;
		caller->nr_wrong += !product_runs(product);
	}
	free(staged.y.data);
	return NULL;
}

/* More threads than a handle has calls in flight. Returns how many outcomes were wrong. */
static int call_from_threads(struct npu_device *dev)
{
	struct caller callers[24] = {};
	int nr_wrong = 0;

	for (size_t i = 0; i < ARRAY_SIZE(callers); i++) {
		callers[i].product = product_create(dev, 1 + i, 64, 64, i);
		callers[i].failing = overflowing_matmul(dev);
	}
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++)
		MUST(-pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]));
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++) {
		pthread_join(callers[i].thread, NULL);
		nr_wrong += callers[i].nr_wrong;
	}
	return nr_wrong;
}

TEST_F_TIMEOUT(lib, threads_fail_independently, 120)
{
	EXPECT_EQ(0, call_from_threads(self->dev));
}

TEST_F_TIMEOUT(lib, threads_take_turns_when_no_queue_is_left, 120)
{
	struct npu_device *hogs[32];
	struct npu_queue *queue;
	size_t nr_hogs = 0;
	int taken;

	while (!npu_queue_create(self->dev, NPU_PRIORITY_LOW, &queue))
		;
	/* A simulator is its handle's alone, but a real device's queues can all be taken. */
	for (taken = !is_sim(self->dev); taken && nr_hogs < ARRAY_SIZE(hogs); nr_hogs++) {
		hogs[nr_hogs] = open_device(NULL);
		for (taken = 0; !npu_queue_create(hogs[nr_hogs], NPU_PRIORITY_LOW, &queue);)
			taken++;
	}
	ASSERT_EQ(0, taken);
	EXPECT_EQ(0, call_from_threads(self->dev));
	while (nr_hogs)
		npu_close(hogs[--nr_hogs]);
}

static atomic_bool slow_call_returned;

static void *run_slowly(void *program)
{
	MUST(npu_run(program));
	slow_call_returned = true;
	return NULL;
}

TEST_F(lib, a_short_call_does_not_wait_for_another_threads_long_one)
{
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, run_slowly, slow_program(self->dev, BRIEF_MS)));
	usleep(20000);
	EXPECT_TRUE(product_runs(self->product));
	EXPECT_FALSE(atomic_load(&slow_call_returned));
	pthread_join(thread, NULL);
}

TEST_F(lib, signals_do_not_disturb_calls)
{
	struct npu_program *slow = slow_program(self->dev, 50);

	start_signals();
	EXPECT_EQ(0, npu_run(slow));
	for (int i = 0; i < 10; i++) {
		struct product *product = product_create(self->dev, 200, 16, 64, i);

		EXPECT_TRUE(product_runs(product));
		product_destroy(product);
	}
	EXPECT_LT(5, stop_signals());
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-or-later
/* libnpu's allocator. */
#include <pthread.h>
#include <sys/resource.h>

#include "common/fixture.h"

static const size_t sizes[] = { 0, 1, 63, 64, 65, 4096, 32 * KIB, 32 * KIB + 1, 5 * MIB + 3 };

static bool is_filled(const unsigned char *memory, size_t size, unsigned char value)
{
	return !size || (memory[0] == value && !memcmp(memory, memory + 1, size - 1));
}

TEST_F(lib, memory_is_aligned_and_zeroed_even_when_reused)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		size_t size = sizes[i / 2];
		unsigned char *memory = npu_alloc(self->dev, size);

		ASSERT_NE(NULL, memory);
		EXPECT_EQ(0, (uintptr_t)memory % 64);
		EXPECT_TRUE(is_filled(memory, size, 0));
		memset(memory, 0xa5, size);
		ASSERT_EQ(0, npu_free(self->dev, memory));
	}
}

TEST_F(lib, a_size_past_the_limit_is_refused)
{
	struct npu_info info;

	ASSERT_EQ(0, npu_get_info(self->dev, &info));
	EXPECT_EQ(NULL, npu_alloc(self->dev, info.max_alloc_bytes + 1));
	EXPECT_EQ(NULL, npu_alloc(self->dev, SIZE_MAX));
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_TRUE(error_says("largest buffer"));
}

TEST_F(lib, bad_frees_are_refused)
{
	int local;

	EXPECT_EQ(-EINVAL, npu_free(self->dev, &local));
	for (size_t size = 100; size < MIB; size *= 1000) {
		char *memory = alloc_or_fail(self->dev, size);

		EXPECT_EQ(-EINVAL, npu_free(self->dev, memory + 7));
		EXPECT_TRUE(error_says("7 bytes past the start"));
		EXPECT_EQ(0, npu_free(self->dev, memory));
		EXPECT_EQ(-EINVAL, npu_free(self->dev, memory));
		EXPECT_TRUE(error_says("was freed"));
	}
}

TEST_F(lib, an_operand_must_fit_its_own_allocation_to_the_byte)
{
	struct npu_matmul_desc desc = self->product->desc;
	size_t needed = product_y_bytes(self->product);

	for (size_t size = needed; size < MIB; size += 100 * KIB) {
		char *y = alloc_or_fail(self->dev, size);
		char *short_y = alloc_or_fail(self->dev, size - 1);

		desc.y.data = y + size - needed;
		EXPECT_EQ(0, npu_matmul(self->dev, &desc));
		EXPECT_TRUE(product_matches(self->product, desc.y.data));

		desc.y.data = short_y + size - needed;
		EXPECT_EQ(-EFAULT, npu_matmul(self->dev, &desc));
		EXPECT_TRUE(error_says("matmul: y needs 660 bytes, but its buffer ends after 659"));
	}
}

TEST_F(lib, a_freed_operand_is_refused)
{
	ASSERT_EQ(0, npu_free(self->dev, self->product->x));
	EXPECT_EQ(-EFAULT, npu_matmul(self->dev, &self->product->desc));
	EXPECT_TRUE(error_says("x points to device memory that is not allocated"));
}

TEST_F(lib, five_thousand_buffers_live_under_a_limit_of_64_descriptors)
{
	static int32_t *outputs[5000];
	struct npu_matmul_desc desc = self->product->desc;
	size_t bytes = product_y_bytes(self->product);

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 }));
	for (size_t i = 0; i < ARRAY_SIZE(outputs); i++) {
		/* Half of them in pages of their own. */
		outputs[i] = (i % 2 ? npu_alloc : npu_alloc_exportable)(self->dev, bytes);
		ASSERT_NE(NULL, outputs[i]);
		desc.y.data = outputs[i];
		ASSERT_EQ(0, npu_record_matmul(self->program, &desc));
	}
	ASSERT_EQ(0, npu_run(self->program));
	for (size_t i = 0; i < ARRAY_SIZE(outputs); i++)
		ASSERT_TRUE(product_matches(self->product, outputs[i]));
}

TEST_F(lib, small_buffers_share_pages_and_give_them_back)
{
	static void *buffers[10000];
	long before = read_proc_value("/proc/self/status", "VmSize:");

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		buffers[i] = alloc_or_fail(self->dev, 500);
	EXPECT_GT(before + 20000, read_proc_value("/proc/self/status", "VmSize:"));
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		ASSERT_EQ(0, npu_free(self->dev, buffers[i]));
	EXPECT_GT(before + 2000, read_proc_value("/proc/self/status", "VmSize:"));
}

TEST_F(lib, what_a_queued_job_uses_is_not_reused_until_it_ends)
{
	/* Outputs that are sub-allocated, and that are not. */
	struct product *products[] = { self->product, product_create(self->dev, 300, 8, 64, 2) };
	struct npu_program *second = record_program(self->dev, &products[1]->desc);
	struct npu_job slow = submit_job(self->queue, slow_program(self->dev, BRIEF_MS));
	unsigned char *fresh[ARRAY_SIZE(products)][20];
	size_t bytes[ARRAY_SIZE(products)];

	submit_job(self->queue, self->program);
	submit_job(self->queue, second);
	for (size_t i = 0; i < ARRAY_SIZE(products); i++) {
		bytes[i] = product_y_bytes(products[i]);
		product_destroy(products[i]);
		for (size_t j = 0; j < ARRAY_SIZE(fresh[i]); j++)
			fresh[i][j] = alloc_or_fail(self->dev, bytes[i]);
	}
	ASSERT_EQ(-ETIME, npu_wait(slow, 0));
	ASSERT_EQ(0, npu_queue_finish(self->queue));

	for (size_t i = 0; i < ARRAY_SIZE(products); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(fresh[i]); j++)
			EXPECT_TRUE(is_filled(fresh[i][j], bytes[i], 0));
	}
}

TEST_F(lib, a_job_still_reads_its_freed_input_and_weights)
{
	struct product *product = self->product;
	struct npu_job slow = submit_job(self->queue, slow_program(self->dev, BRIEF_MS));

	submit_job(self->queue, self->program);
	ASSERT_EQ(0, npu_free(self->dev, product->x));
	npu_weights_destroy(product->weights);
	product_create(self->dev, product->m, product->k, product->n, 99);
	ASSERT_EQ(-ETIME, npu_wait(slow, 0));
	ASSERT_EQ(0, npu_queue_finish(self->queue));
	EXPECT_TRUE(product_matches(product, product->y));
}

TEST_F(lib, held_memory_is_given_back_when_its_jobs_end)
{
	struct npu_program *slow = slow_program(self->dev, BRIEF_MS / 3);
	void *large = alloc_or_fail(self->dev, 16 * MIB);
	long before = read_proc_value("/proc/self/status", "VmSize:");

	submit_job(self->queue, slow);
	ASSERT_EQ(0, npu_free(self->dev, large));
	ASSERT_EQ(0, npu_queue_finish(self->queue));
	EXPECT_GT(before - 15000, read_proc_value("/proc/self/status", "VmSize:"));
}

TEST_F(lib, unmapping_half_a_buffer_leaves_the_other_half_working)
{
	struct npu_matmul_desc desc = self->product->desc;
	char *memory = npu_alloc_exportable(self->dev, 256 * KIB);

	ASSERT_NE(NULL, memory);
	ASSERT_EQ(0, munmap(memory, 128 * KIB));
	desc.y.data = memory + 192 * KIB;
	ASSERT_EQ(0, npu_matmul(self->dev, &desc));
	EXPECT_TRUE(product_matches(self->product, desc.y.data));
}

static void *churn(void *arg)
{
	struct product *product = arg;
	struct npu_matmul_desc desc = product->desc;

	for (size_t round = 0; round < 300; round++) {
		size_t size = product_y_bytes(product) << round % 8;

		desc.y.data = alloc_or_fail(product->dev, size);
		if (!is_filled(desc.y.data, size, 0))
			return NULL;
		MUST(npu_matmul(product->dev, &desc));
		if (!product_matches(product, desc.y.data))
			return NULL;
		MUST(npu_free(product->dev, desc.y.data));
	}
	return product;
}

TEST_F(lib, threads_allocate_and_free_while_others_compute)
{
	pthread_t threads[4];
	void *result;

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, churn,
					    product_create(self->dev, 5, 70, 33, i)));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		pthread_join(threads[i], &result);
		EXPECT_NE(NULL, result);
	}
}

TEST_HARNESS_MAIN

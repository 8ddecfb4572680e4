// SPDX-License-Identifier: GPL-2.0-or-later
/* Recorded programs. */
#include <malloc.h>
#include <sys/resource.h>

#include "common/fixture.h"

static uint64_t commands_run(struct npu_queue *queue, struct npu_program *program)
{
	return job_cost(queue, program).commands;
}

TEST_F(lib, a_program_runs_any_number_of_times)
{
	for (int i = 0; i < 3; i++) {
		product_clear(self->product);
		ASSERT_EQ(0, npu_run(self->program));
		EXPECT_TRUE(product_matches(self->product, self->product->y));
	}
}

TEST_F(lib, an_empty_program_succeeds)
{
	ASSERT_EQ(0, npu_program_reset(self->program));
	EXPECT_EQ(0, npu_run(self->program));
	EXPECT_EQ(0, commands_run(self->queue, self->program));
	EXPECT_TRUE(product_is_clear(self->product));
}

TEST_F(lib, a_long_program_runs_every_operation)
{
	struct product *product = self->product;
	struct npu_matmul_desc add = product->desc;

	add.y.flags = NPU_ACCUMULATE;
	for (int i = 1; i < 1000; i++)
		ASSERT_EQ(0, npu_record_matmul(self->program, &add));
	ASSERT_EQ(1000, commands_run(self->queue, self->program));
	for (size_t i = 0; i < (size_t)product->m * product->n; i++)
		ASSERT_EQ(1000 * product->expected[i], product->y[i]);
}

TEST_F(lib, a_refused_operation_leaves_the_program_as_it_was)
{
	struct product *other = product_create(self->dev, 1, 4, 4, 2);
	int32_t on_stack[4];

	other->desc.y.data = on_stack;
	EXPECT_EQ(-EFAULT, npu_record_matmul(self->program, &other->desc));
	EXPECT_TRUE(error_says("y is not device memory"));
	product_destroy(other);
	EXPECT_EQ(1, commands_run(self->queue, self->program));
}

TEST_F(lib, a_program_whose_buffer_was_freed_is_refused_even_if_the_address_is_back)
{
	struct product *product = self->product;

	ASSERT_EQ(0, npu_free(self->dev, product->y));
	ASSERT_EQ(product->y, npu_alloc(self->dev, product_y_bytes(product)));
	EXPECT_EQ(-ESTALE, npu_run(self->program));
	EXPECT_EQ(-ESTALE, npu_submit(self->queue, self->program, NULL, NULL));
	EXPECT_TRUE(error_says("y, in the matmul at command 0, was freed"));
	EXPECT_EQ(0, npu_queue_finish(self->queue));
	EXPECT_TRUE(product_is_clear(product));

	ASSERT_EQ(0, npu_program_reset(self->program));
	ASSERT_EQ(0, npu_record_matmul(self->program, &product->desc));
	EXPECT_EQ(1, commands_run(self->queue, self->program));
}

TEST_F(lib, a_program_whose_weights_were_destroyed_is_refused)
{
	npu_weights_destroy(self->product->weights);
	EXPECT_EQ(-ESTALE, npu_submit(self->queue, self->program, NULL, NULL));
	EXPECT_TRUE(error_says("weights"));
}

TEST_F(lib, freeing_other_memory_leaves_a_program_valid)
{
	product_destroy(product_create(self->dev, 5, 70, 33, 2));
	EXPECT_EQ(1, commands_run(self->queue, self->program));
}

TEST_F(lib, reset_growth_and_destroy_do_not_disturb_queued_jobs)
{
	struct npu_queue *second = create_queue(self->dev);
	struct npu_program *slow = slow_program(self->dev, BRIEF_MS);
	struct product *products[6], *late = product_create(self->dev, 2, 9, 7, 50);
	struct npu_job gate;

	for (size_t i = 0; i < ARRAY_SIZE(products); i++)
		products[i] = product_create(self->dev, 2, 9, 7, i);
	gate = submit_job(self->queue, slow);

	for (size_t i = 0; i < ARRAY_SIZE(products); i++) {
		ASSERT_EQ(0, npu_program_reset(self->program));
		ASSERT_EQ(0, npu_record_matmul(self->program, &products[i]->desc));
		submit_job(self->queue, self->program);
		/* The last queue to run it is done at once; the first is not. */
		ASSERT_EQ(1, commands_run(second, self->program));
		product_clear(products[i]);
	}
	for (int i = 0; i < 100; i++)
		ASSERT_EQ(0, npu_record_matmul(self->program, &late->desc));
	npu_program_destroy(self->program);
	record_program(self->dev, &late->desc);

	ASSERT_EQ(-ETIME, npu_wait(gate, 0));
	ASSERT_EQ(0, npu_queue_finish(self->queue));
	for (size_t i = 0; i < ARRAY_SIZE(products); i++)
		EXPECT_TRUE(product_matches(products[i], products[i]->y));
	EXPECT_TRUE(product_is_clear(late));
}

TEST_F(lib, a_program_outlives_the_queue_that_ran_it)
{
	for (int i = 0; i < 5; i++)
		submit_job(self->queue, self->program);
	npu_queue_destroy(self->queue);
	ASSERT_EQ(0, npu_program_reset(self->program));
	ASSERT_EQ(0, npu_record_matmul(self->program, &self->product->desc));
	EXPECT_EQ(1, commands_run(create_queue(self->dev), self->program));
}

static void record_and_run(struct npu_queue *queue, struct npu_program *program,
			   const struct npu_matmul_desc *desc)
{
	MUST(npu_program_reset(program));
	for (int i = 0; i < 200; i++)
		MUST(npu_record_matmul(program, desc));
	MUST(npu_wait(submit_job(queue, program), NPU_FOREVER));
}

TEST_F(lib, recording_again_takes_no_new_memory)
{
	struct rusage before, after;
	size_t heap;

	/* Enough to have touched the whole ring of completions. */
	for (int i = 0; i < 130; i++)
		record_and_run(self->queue, self->program, &self->product->desc);
	heap = mallinfo2().uordblks;
	getrusage(RUSAGE_THREAD, &before);
	for (int i = 0; i < 100; i++)
		record_and_run(self->queue, self->program, &self->product->desc);
	getrusage(RUSAGE_THREAD, &after);

	EXPECT_EQ(heap, mallinfo2().uordblks);
	/* A new buffer for the commands would take a page fault each time. */
	EXPECT_GT(10, after.ru_minflt - before.ru_minflt);
}

TEST_HARNESS_MAIN

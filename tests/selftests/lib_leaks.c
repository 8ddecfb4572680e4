// SPDX-License-Identifier: GPL-2.0-or-later
/* Creating and freeing, over and over, leaves nothing behind. */
#include <malloc.h>

#include "common/fixture.h"

/* Far less than the smallest thing that could leak, times the rounds. */
#define SLACK_KIB 512

struct usage {
	int fds;
	int mappings;
	long heap_kib;
	long slab_kib;
	uint64_t sram_bytes;
};

/* Its sanitizers make it slow and keep freed objects in the slab, but it finds leaks by itself. */
static bool kernel_finds_leaks(void)
{
	return !access("/sys/kernel/debug/kmemleak", F_OK);
}

static struct usage measure(struct npu_device *dev, struct npu_queue *queue)
{
	struct npu_info info;

	/* libnpu holds freed memory until the jobs before it end, and lets go in a later free. */
	MUST(npu_queue_finish(queue));
	MUST(npu_free(dev, npu_alloc_exportable(dev, 1)));
	/* The kernel frees some things after a grace period. */
	usleep(200000);
	MUST(npu_get_info(dev, &info));
	return (struct usage){
		.fds = count_fds(),
		.mappings = count_mappings(),
		.heap_kib = mallinfo2().uordblks / KIB,
		/* A host's slab is everybody's, and the simulator has no part in it. */
		.slab_kib = is_sim(dev) || kernel_finds_leaks() ?
				    0 :
				    read_proc_value("/proc/meminfo", "SUnreclaim:"),
		.sram_bytes = info.sram_used_bytes,
	};
}

static void expect_flat(struct __test_metadata *_metadata, FIXTURE_DATA(lib) * self,
			void (*round)(FIXTURE_DATA(lib) * self), int rounds)
{
	struct usage before, after;

	if (kernel_finds_leaks())
		rounds /= 20;
	for (int i = 0; i < rounds / 10; i++)
		round(self);
	before = measure(self->dev, self->queue);
	for (int i = 0; i < rounds; i++)
		round(self);
	after = measure(self->dev, self->queue);

	EXPECT_EQ(before.fds, after.fds);
	/* Neighbouring mappings merge, or do not. */
	EXPECT_GE(before.mappings + 4, after.mappings);
	EXPECT_GE(before.heap_kib + SLACK_KIB, after.heap_kib);
	EXPECT_GE(before.slab_kib + SLACK_KIB, after.slab_kib);
	EXPECT_EQ(before.sram_bytes, after.sram_bytes);
}

static void use_buffer_and_program(FIXTURE_DATA(lib) * self)
{
	struct npu_matmul_desc desc = self->product->desc;
	struct npu_program *program;

	desc.y.data = npu_alloc_exportable(self->dev, product_y_bytes(self->product));
	program = record_program(self->dev, &desc);
	submit_job(self->queue, program);
	npu_program_destroy(program);
	MUST(npu_free(self->dev, desc.y.data));
}

TEST_F_TIMEOUT(lib, a_hundred_thousand_buffers_and_programs_leave_nothing, 200)
{
	expect_flat(_metadata, self, use_buffer_and_program, 100000);
}

static void use_weights(FIXTURE_DATA(lib) * self)
{
	struct product *product = product_create(self->dev, 1, 4, 4, 1);

	MUST(npu_weights_pin(product->weights));
	REQUIRE(product_runs(product));
	product_destroy(product);
}

TEST_F_TIMEOUT(lib, weights_leave_nothing, 100)
{
	expect_flat(_metadata, self, use_weights, 10000);
}

static void use_queue(FIXTURE_DATA(lib) * self)
{
	struct npu_queue *queue = create_queue(self->dev);

	MUST(npu_queue_fd(queue));
	submit_after(queue, self->program, submit_job(self->queue, self->program));
	npu_queue_destroy(queue);
}

TEST_F(lib, queues_leave_nothing)
{
	expect_flat(_metadata, self, use_queue, 2000);
}

static void close_with_all_alive(FIXTURE_DATA(lib) * self)
{
	struct npu_device *dev = open_device(NULL);
	struct product *product = product_create(dev, 1, 4, 4, 1);
	struct npu_queue *queue = create_queue(dev);

	MUST(npu_queue_fd(queue));
	if (!is_sim(dev)) {
		submit_signalling(queue, NULL, create_sync(dev), 1);
		close(MUST(npu_export(dev, npu_alloc_exportable(dev, 1))));
	}
	submit_job(queue, record_program(dev, &product->desc));
	npu_close(dev);
	free(product->expected);
	free(product);
}

TEST_F(lib, closing_frees_all_that_was_made_from_a_handle)
{
	expect_flat(_metadata, self, close_with_all_alive, 200);
}

TEST_HARNESS_MAIN

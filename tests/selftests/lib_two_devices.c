// SPDX-License-Identifier: GPL-2.0-or-later
/* Two NPUs in one machine. The fixture has the first. */
#include "common/fixture.h"

#define SECOND "/dev/accel/accel1"

TEST_F(lib, the_default_is_the_first_device)
{
	struct npu_info info;

	ASSERT_EQ(0, npu_get_info(self->dev, &info));
	EXPECT_STREQ("/dev/accel/accel0", info.name);
}

TEST_F(lib, one_devices_work_and_weights_are_not_the_others)
{
	struct npu_device *second = open_device(SECOND);
	struct npu_stats before, after;
	struct npu_info info;

	ASSERT_EQ(0, npu_get_stats(second, &before));
	EXPECT_TRUE(product_runs(self->product));
	ASSERT_EQ(0, npu_get_stats(second, &after));
	EXPECT_EQ(before.jobs, after.jobs);
	ASSERT_EQ(0, npu_get_info(second, &info));
	EXPECT_EQ(0, info.sram_used_bytes);

	submit_job(self->queue, slow_program(self->dev, LONG_MS));
	EXPECT_TRUE(product_runs(product_create(second, 9, 100, 50, 2)));
	npu_close(second);
}

TEST_F(lib, one_devices_output_is_the_others_input_through_a_dma_buf_and_a_fence)
{
	struct npu_device *second = open_device(SECOND);
	struct npu_sync *written = create_sync(self->dev), *readable = create_sync(second);
	struct product *product = self->product, *sum = product_create(second, 5, 70, 33, 2);
	struct npu_queue *queue = create_queue(second);
	int32_t *y = npu_alloc_exportable(self->dev, product_y_bytes(product));

	product->desc.y.data = y;
	sum->desc.y.flags = NPU_ACCUMULATE;
	ASSERT_EQ(0, npu_import(second, MUST(npu_export(self->dev, y)), &sum->desc.y.data, NULL));

	submit_job(self->queue, slow_program(self->dev, BRIEF_MS / 3));
	submit_signalling(self->queue, record_program(self->dev, &product->desc), written, 0);
	ASSERT_EQ(0, npu_sync_import_file(readable, 0, MUST(npu_sync_export_file(written, 0))));
	submit_waiting(queue, record_program(second, &sum->desc), readable, 0);
	ASSERT_EQ(0, npu_queue_finish(queue));
	for (size_t i = 0; i < (size_t)product->m * product->n; i++)
		ASSERT_EQ(product->expected[i] + sum->expected[i], y[i]);
	npu_close(second);
}

TEST_F(lib, weights_do_not_cross_to_another_device)
{
	struct npu_device *second = open_device(SECOND);
	int fd = MUST(npu_weights_export(self->product->weights));
	struct npu_weights *weights;

	EXPECT_EQ(-EXDEV, npu_weights_import(second, fd, &weights));
	EXPECT_TRUE(error_says("another physical device"));
	npu_close(second);
}

TEST_HARNESS_MAIN

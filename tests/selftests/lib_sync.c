// SPDX-License-Identifier: GPL-2.0-or-later
/* Syncobjs and sync_files through libnpu. */
#include <fcntl.h>
#include <poll.h>

#include "common/fixture.h"
#include "common/raw.h"

TEST_F(lib, the_cpu_signals_and_resets_a_binary_syncobj)
{
	struct npu_sync *sync = create_sync(self->dev);

	EXPECT_EQ(-ETIME, npu_sync_wait(sync, 0, 0));
	EXPECT_EQ(0, npu_sync_signal(sync, 0));
	EXPECT_EQ(0, npu_sync_wait(sync, 0, 0));
	EXPECT_EQ(0, npu_sync_reset(sync));
	start_signals();
	EXPECT_EQ(-ETIME, npu_sync_wait(sync, 0, 30 * MS));
	EXPECT_LT(5, stop_signals());
	npu_sync_destroy(sync);
}

TEST_F(lib, jobs_advance_a_timeline)
{
	struct npu_sync *sync = create_sync(self->dev);
	uint64_t point;

	ASSERT_EQ(0, npu_sync_signal(sync, 3));
	submit_signalling(self->queue, slow_program(self->dev, BRIEF_MS), sync, 5);
	submit_signalling(self->queue, self->program, sync, 9);
	ASSERT_EQ(0, npu_sync_query(sync, &point));
	EXPECT_EQ(3, point);
	EXPECT_EQ(-ETIME, npu_sync_wait(sync, 4, 0));

	EXPECT_EQ(0, npu_sync_wait(sync, 9, NPU_FOREVER));
	EXPECT_TRUE(product_matches(self->product, self->product->y));
	ASSERT_EQ(0, npu_sync_query(sync, &point));
	EXPECT_EQ(9, point);
}

TEST_F(lib, a_job_cannot_wait_for_a_fence_that_does_not_exist_yet)
{
	struct npu_sync_point wait = { create_sync(self->dev), 1 };
	struct npu_submit_desc desc = { .wait = &wait, .num_wait = 1 };

	EXPECT_EQ(-EINVAL, npu_submit(self->queue, self->program, &desc, NULL));
	EXPECT_TRUE(error_says("has no fence"));
	EXPECT_EQ(-EINVAL, npu_sync_export_file(wait.sync, 1));
	EXPECT_EQ(0, npu_queue_finish(self->queue));
	EXPECT_EQ(0, npu_wait(submit_job(self->queue, self->program), NPU_FOREVER));
}

TEST_F(lib, a_shared_syncobj_orders_the_jobs_of_two_handles)
{
	struct npu_device *other = open_device(NULL);
	struct npu_sync *theirs = create_sync(other), *ours;
	int fd = MUST(npu_sync_export(theirs));
	struct npu_job first, second;

	EXPECT_EQ(FD_CLOEXEC, fcntl(fd, F_GETFD));
	ASSERT_EQ(0, npu_sync_import(self->dev, fd, &ours));
	first = submit_signalling(create_queue(other), slow_program(other, BRIEF_MS), theirs, 7);
	second = submit_waiting(self->queue, self->program, ours, 7);
	EXPECT_EQ(-ETIME, npu_wait(second, 10 * MS));
	EXPECT_EQ(0, npu_wait(second, NPU_FOREVER));
	EXPECT_EQ(0, npu_wait(first, 0));
	EXPECT_TRUE(product_matches(self->product, self->product->y));
	npu_close(other);
}

TEST_F(lib, a_sync_file_carries_one_fence_to_poll_and_to_other_syncobjs)
{
	struct npu_program *slow = slow_program(self->dev, BRIEF_MS);

	for (uint64_t point = 0; point <= 4; point += 4) {
		struct npu_sync *from = create_sync(self->dev), *to = create_sync(self->dev);
		struct npu_job job = submit_signalling(self->queue, slow, from, point);
		struct pollfd file = { MUST(npu_sync_export_file(from, point)), POLLIN };

		npu_sync_destroy(from);
		ASSERT_EQ(0, npu_sync_import_file(to, 4 - point, file.fd));
		EXPECT_EQ(0, TEMP_FAILURE_RETRY(poll(&file, 1, 0)));
		EXPECT_EQ(-ETIME, npu_sync_wait(to, 4 - point, 0));
		EXPECT_EQ(1, TEMP_FAILURE_RETRY(poll(&file, 1, 20000)));
		EXPECT_EQ(0, npu_wait(job, 0));
		EXPECT_EQ(0, npu_sync_wait(to, 4 - point, NPU_FOREVER));
		close(file.fd);
	}
}

TEST_F(lib, a_failed_jobs_fence_signals_and_cancels_what_was_waiting)
{
	struct npu_matmul_desc overflow = overflowing_matmul(self->dev);
	struct npu_program *failing = record_program(self->dev, &overflow);
	struct npu_queue *second = create_queue(self->dev);
	struct npu_sync *sync = create_sync(self->dev);
	struct npu_job failed, waiting;

	submit_job(self->queue, slow_program(self->dev, BRIEF_MS));
	failed = submit_signalling(self->queue, failing, sync, 0);
	waiting = submit_waiting(second, self->program, sync, 0);
	EXPECT_EQ(0, npu_sync_wait(sync, 0, NPU_FOREVER));
	EXPECT_EQ(-EOVERFLOW, npu_wait(failed, 0));
	EXPECT_EQ(-ECANCELED, npu_wait(waiting, NPU_FOREVER));
}

TEST_F(lib, destroying_a_queue_signals_its_fences)
{
	struct npu_sync *sync = create_sync(self->dev);

	submit_signalling(self->queue, slow_program(self->dev, LONG_MS), sync, 1);
	npu_queue_destroy(self->queue);
	EXPECT_EQ(0, npu_sync_wait(sync, 1, 0));
}

TEST(closing_a_handle_cancels_its_running_job)
{
	struct npu_device *dev = open_device(NULL);
	struct npu_sync *sync = create_sync(dev);
	int fence;

	submit_signalling(create_queue(dev), slow_program(dev, LONG_MS), sync, 0);
	fence = MUST(npu_sync_export_file(sync, 0));
	npu_close(dev);
	EXPECT_EQ(-ECANCELED, sync_file_status(fence));
}

TEST_F(lib, other_descriptors_and_other_handles_syncobjs_are_refused)
{
	struct npu_device *other = open_device(NULL);
	struct npu_sync_point signal = { create_sync(other) };
	struct npu_submit_desc desc = { .signal = &signal, .num_signal = 1 };
	int fd = npu_queue_fd(self->queue);
	struct npu_sync *sync;

	EXPECT_EQ(-EINVAL, npu_sync_import(self->dev, fd, &sync));
	EXPECT_TRUE(error_says("is not a syncobj"));
	EXPECT_EQ(-EINVAL, npu_sync_import_file(signal.sync, 0, fd));
	EXPECT_TRUE(error_says("is not a sync_file"));
	EXPECT_EQ(-EXDEV, npu_submit(self->queue, NULL, &desc, NULL));
	npu_close(other);
}

TEST_HARNESS_MAIN

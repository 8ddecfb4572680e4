// SPDX-License-Identifier: GPL-2.0-or-later
/* Queues: order, room, waits, sticky failure and dependencies. */
#include <linux/capability.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "common/fixture.h"
#include "sharing_net.h"

static const struct npu_submit_desc nonblocking = { .flags = NPU_SUBMIT_NONBLOCK };

static struct npu_program *failing_program(struct npu_device *dev)
{
	struct npu_matmul_desc desc = overflowing_matmul(dev);

	return record_program(dev, &desc);
}

TEST_F(lib, jobs_run_in_order_round_and_round_the_ring)
{
	struct product *product = self->product;
	struct npu_matmul_desc desc = product->desc;
	struct npu_program *add;

	desc.y.flags = NPU_ACCUMULATE;
	add = record_program(self->dev, &desc);
	for (int i = 0; i < 1000; i++)
		ASSERT_EQ(i + 1, submit_job(self->queue, i == 700 ? self->program : add).seqno);
	ASSERT_EQ(0, npu_queue_finish(self->queue));
	for (size_t i = 0; i < (size_t)product->m * product->n; i++)
		ASSERT_EQ(300 * product->expected[i], product->y[i]);
}

static void *submit_and_wait(void *arg)
{
	FIXTURE_DATA(lib) *self = arg;

	for (int i = 0; i < 10; i++) {
		struct npu_job first = submit_job(self->queue, self->program);

		for (int j = 1; j < 50; j++)
			submit_job(self->queue, self->program);
		MUST(npu_wait(first, NPU_FOREVER));
	}
	return NULL;
}

TEST_F(lib, threads_share_a_queue)
{
	pthread_t threads[4];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, submit_and_wait, self));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	EXPECT_EQ(2001, submit_job(self->queue, NULL).seqno);
	EXPECT_EQ(0, npu_queue_finish(self->queue));
}

TEST_F(lib, a_handle_gets_the_queues_that_it_is_promised)
{
	struct npu_queue *queue, *extra;
	struct npu_info info;

	ASSERT_EQ(0, npu_get_info(self->dev, &info));
	for (uint32_t i = 1; i < info.max_queues; i++) {
		ASSERT_EQ(0, npu_queue_create(self->dev, NPU_PRIORITY_LOW, &queue));
		ASSERT_EQ(0, npu_wait(submit_job(queue, self->program), NPU_FOREVER));
	}
	EXPECT_EQ(-ENOSPC, npu_queue_create(self->dev, NPU_PRIORITY_LOW, &extra));
	npu_queue_destroy(self->queue);
	EXPECT_EQ(0, npu_queue_create(self->dev, NPU_PRIORITY_LOW, &extra));
}

TEST_F(lib, high_priority_needs_cap_sys_nice_on_a_shared_device)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3];
	struct npu_queue *queue;

	EXPECT_EQ(-EINVAL, npu_queue_create(self->dev, 3, &queue));
	ASSERT_EQ(0, npu_queue_create(self->dev, NPU_PRIORITY_HIGH, &queue));
	EXPECT_EQ(0, npu_wait(submit_job(queue, self->program), NPU_FOREVER));

	ASSERT_EQ(0, syscall(SYS_capget, &header, caps));
	caps[0].effective &= ~CAP_TO_MASK(CAP_SYS_NICE);
	ASSERT_EQ(0, syscall(SYS_capset, &header, caps));
	EXPECT_EQ(0, npu_queue_create(self->dev, NPU_PRIORITY_LOW, &queue));
	if (is_sim(self->dev)) {
		EXPECT_EQ(0, npu_queue_create(self->dev, NPU_PRIORITY_HIGH, &queue));
	} else {
		EXPECT_EQ(-EACCES, npu_queue_create(self->dev, NPU_PRIORITY_HIGH, &queue));
		EXPECT_TRUE(error_says("CAP_SYS_NICE"));
	}
}

TEST_F(lib, a_full_queue_gives_eagain_or_waits_through_signals)
{
	uint32_t depth = device_info(self->dev).queue_depth;
	struct npu_job slow = submit_job(self->queue, slow_program(self->dev, BRIEF_MS));

	for (uint32_t i = 1; i < depth; i++)
		ASSERT_EQ(0, npu_submit(self->queue, NULL, &nonblocking, NULL));
	EXPECT_EQ(-EAGAIN, npu_submit(self->queue, self->program, &nonblocking, NULL));
	EXPECT_TRUE(error_says("full"));

	start_signals();
	EXPECT_EQ(depth + 1, submit_job(self->queue, self->program).seqno);
	EXPECT_LT(5, stop_signals());
	EXPECT_EQ(0, npu_wait(slow, 0));
	EXPECT_EQ(0, npu_queue_finish(self->queue));
	EXPECT_TRUE(product_matches(self->product, self->product->y));
}

static void leave_early(int number)
{
	_exit(0);
}

TEST(a_wait_for_room_can_be_interrupted)
{
	pid_t child = fork();

	if (!child) {
		struct npu_device *dev = open_device(NULL);
		struct npu_queue *queue = create_queue(dev);

		submit_job(queue, slow_program(dev, LONG_MS));
		while (!npu_submit(queue, NULL, &nonblocking, NULL))
			;
		signal(SIGALRM, leave_early);
		ualarm(50000, 0);
		submit_job(queue, NULL);
		_exit(1);
	}
	EXPECT_TRUE(child_succeeds(child));
}

TEST_F(lib, a_timeout_is_kept_under_signals)
{
	struct npu_job job = submit_job(self->queue, slow_program(self->dev, LONG_MS));
	int64_t start = clock_ns(CLOCK_MONOTONIC);
	struct npu_stats stats;

	EXPECT_EQ(-ETIME, npu_wait(job, 0));
	EXPECT_EQ(-ETIME, npu_wait(job, 1));
	EXPECT_EQ(-ETIME, npu_job_stats(job, &stats));
	start_signals();
	EXPECT_EQ(-ETIME, npu_wait(job, 50 * MS));
	EXPECT_LT(5, stop_signals());
	EXPECT_LE(50 * MS, clock_ns(CLOCK_MONOTONIC) - start);
}

TEST_F(lib, a_long_wait_sleeps)
{
	struct npu_job job = submit_job(self->queue, slow_program(self->dev, BRIEF_MS));
	int64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	/* Handling them would count as the wait's own time. */
	stop_signals();
	EXPECT_EQ(0, npu_wait(job, INT64_MAX));
	EXPECT_GT(BRIEF_MS * MS / 4, clock_ns(CLOCK_THREAD_CPUTIME_ID) - start);
}

TEST_F(lib, bad_jobs_and_options_are_refused)
{
	struct npu_job future = { self->queue, 1 };
	struct npu_submit_desc desc = { .after = &future, .num_after = 1 };

	EXPECT_EQ(-EINVAL, npu_wait(future, NPU_FOREVER));
	EXPECT_EQ(-EINVAL, npu_submit(self->queue, NULL, &desc, NULL));
	EXPECT_TRUE(error_says("never submitted"));
	desc.num_after = SIZE_MAX;
	EXPECT_EQ(-E2BIG, npu_submit(self->queue, NULL, &desc, NULL));
	desc = (struct npu_submit_desc){ .num_wait = 1 };
	EXPECT_EQ(-EINVAL, npu_submit(self->queue, NULL, &desc, NULL));
	desc.wait = &(struct npu_sync_point){};
	EXPECT_EQ(-EINVAL, npu_submit(self->queue, NULL, &desc, NULL));
	EXPECT_TRUE(error_says("wait[0].sync is NULL"));
	EXPECT_EQ(1, submit_job(self->queue, NULL).seqno);
}

TEST_F(lib, a_jobs_counters_last_for_a_ring_of_jobs)
{
	struct product *product = self->product;
	struct npu_job job = submit_job(self->queue, self->program);
	struct npu_stats stats;

	for (uint32_t i = device_info(self->dev).queue_depth; i > 1; i--)
		submit_job(self->queue, NULL);
	ASSERT_EQ(0, npu_queue_finish(self->queue));
	ASSERT_EQ(0, npu_job_stats(job, &stats));
	EXPECT_EQ(product->m * product->k * product->n, stats.macs);

	ASSERT_EQ(0, npu_wait(submit_job(self->queue, NULL), NPU_FOREVER));
	EXPECT_EQ(-ESTALE, npu_job_stats(job, &stats));
	EXPECT_EQ(0, npu_wait(job, 0));
}

TEST_F(lib, the_descriptor_is_readable_after_jobs_complete)
{
	struct pollfd ready = { .fd = npu_queue_fd(self->queue), .events = POLLIN };
	struct npu_program *slow = slow_program(self->dev, BRIEF_MS / 3);
	eventfd_t count;

	ASSERT_LE(0, ready.fd);
	EXPECT_EQ(ready.fd, npu_queue_fd(self->queue));
	for (int i = 0; i < 3; i++) {
		struct npu_job job;

		EXPECT_EQ(0, TEMP_FAILURE_RETRY(poll(&ready, 1, 0)));
		job = submit_job(self->queue, i % 2 ? self->program : slow);
		ASSERT_EQ(1, TEMP_FAILURE_RETRY(poll(&ready, 1, 20000)));
		EXPECT_EQ(0, npu_wait(job, 0));
		EXPECT_EQ(0, eventfd_read(ready.fd, &count));
	}
}

TEST_F(lib, a_descriptor_asked_for_late_misses_no_job)
{
	struct pollfd ready = { .events = POLLIN };

	ASSERT_EQ(0, npu_wait(submit_job(self->queue, self->program), NPU_FOREVER));
	ready.fd = npu_queue_fd(self->queue);
	EXPECT_EQ(1, TEMP_FAILURE_RETRY(poll(&ready, 1, 0)));
}

TEST_F(lib, a_failure_cancels_later_jobs_until_it_is_reported)
{
	struct npu_job failed = submit_job(self->queue, failing_program(self->dev));
	struct npu_job behind = submit_job(self->queue, self->program), later;

	/* Other queues and blocking calls go on. */
	EXPECT_EQ(0, npu_wait(submit_job(create_queue(self->dev), NULL), NPU_FOREVER));
	EXPECT_TRUE(product_runs(product_create(self->dev, 2, 3, 4, 5)));
	later = submit_job(self->queue, self->program);

	EXPECT_EQ(-EOVERFLOW, npu_wait(failed, NPU_FOREVER));
	EXPECT_TRUE(error_says("job 1 failed: an int32 accumulator overflowed (command 0)"));
	EXPECT_EQ(-ECANCELED, npu_wait(behind, NPU_FOREVER));
	EXPECT_EQ(-ECANCELED, npu_wait(later, NPU_FOREVER));
	EXPECT_TRUE(error_says("job 3 was cancelled, as job 1 failed"));
	EXPECT_TRUE(product_is_clear(self->product));

	EXPECT_EQ(0, npu_wait(submit_job(self->queue, self->program), NPU_FOREVER));
	EXPECT_TRUE(product_matches(self->product, self->product->y));
}

TEST_F(lib, waiting_again_for_an_old_failure_does_not_collect_a_new_one)
{
	struct npu_program *failing = failing_program(self->dev);
	struct npu_job old = submit_job(self->queue, failing);

	ASSERT_EQ(-EOVERFLOW, npu_wait(old, NPU_FOREVER));
	submit_job(self->queue, failing);
	ASSERT_EQ(-EOVERFLOW, npu_wait(old, NPU_FOREVER));
	EXPECT_EQ(-ECANCELED, npu_wait(submit_job(self->queue, self->program), NPU_FOREVER));
}

TEST_F(lib, finish_reports_a_failure_once_however_long_ago_it_was)
{
	struct npu_job good = submit_job(self->queue, NULL);
	struct npu_job failed = submit_job(self->queue, failing_program(self->dev));

	for (int i = 0; i < 500; i++)
		submit_job(self->queue, self->program);
	EXPECT_EQ(-EOVERFLOW, npu_queue_finish(self->queue));
	EXPECT_EQ(0, npu_queue_finish(self->queue));
	EXPECT_TRUE(product_is_clear(self->product));

	for (int i = 0; i < 500; i++)
		submit_job(self->queue, self->program);
	EXPECT_EQ(0, npu_queue_finish(self->queue));
	EXPECT_EQ(0, npu_wait(good, 0));
	EXPECT_EQ(-EOVERFLOW, npu_wait(failed, 0));
	EXPECT_EQ(-ECANCELED, npu_wait(submit_after(self->queue, NULL, failed), NPU_FOREVER));
}

TEST_F(lib, a_forgotten_failure_is_never_reported_as_success)
{
	struct npu_program *failing = failing_program(self->dev);
	struct npu_job first = { self->queue, 1 }, second = { self->queue, 2 };

	for (int i = 0; i < 257; i++)
		ASSERT_EQ(-EOVERFLOW, npu_wait(submit_job(self->queue, failing), NPU_FOREVER));
	EXPECT_EQ(-ESTALE, npu_wait(first, 0));
	EXPECT_EQ(-EOVERFLOW, npu_wait(second, 0));
}

TEST_F(lib, a_job_waits_for_its_dependencies_and_blocks_only_its_own_queue)
{
	struct npu_queue *waiting = create_queue(self->dev), *third = create_queue(self->dev);
	struct npu_job after[40], job, behind;
	struct npu_submit_desc desc = { .after = after, .num_after = ARRAY_SIZE(after) };

	after[0] = submit_job(self->queue, slow_program(self->dev, BRIEF_MS));
	for (size_t i = 1; i < ARRAY_SIZE(after); i++)
		after[i] = submit_job(i % 2 ? third : self->queue, NULL);
	ASSERT_EQ(0, npu_submit(waiting, NULL, &desc, &job));
	behind = submit_job(waiting, self->program);

	EXPECT_EQ(0, npu_wait(submit_job(third, NULL), NPU_FOREVER));
	EXPECT_EQ(-ETIME, npu_wait(job, 10 * MS));
	EXPECT_TRUE(product_is_clear(self->product));
	EXPECT_EQ(0, npu_wait(behind, NPU_FOREVER));
	for (size_t i = 0; i < ARRAY_SIZE(after); i++)
		EXPECT_EQ(0, npu_wait(after[i], 0));
	EXPECT_TRUE(product_matches(self->product, self->product->y));
}

TEST_F(lib, two_queues_hand_work_back_and_forth)
{
	struct npu_queue *queues[] = { self->queue, create_queue(self->dev) };
	struct npu_job job = submit_job(queues[0], NULL);

	for (int i = 1; i < 1000; i++)
		job = submit_after(queues[i % 2], i == 999 ? self->program : NULL, job);
	EXPECT_EQ(0, npu_wait(job, NPU_FOREVER));
	EXPECT_TRUE(product_matches(self->product, self->product->y));
}

TEST_F(lib, a_failure_travels_along_dependencies)
{
	struct npu_queue *second = create_queue(self->dev), *third = create_queue(self->dev);
	struct npu_program *failing = failing_program(self->dev);
	struct npu_job direct, indirect;

	submit_job(self->queue, slow_program(self->dev, 20));
	direct = submit_after(second, self->program, submit_job(self->queue, failing));
	indirect = submit_after(third, self->program, direct);
	EXPECT_EQ(-ECANCELED, npu_wait(indirect, NPU_FOREVER));
	EXPECT_TRUE(error_says("waited for failed"));
	EXPECT_EQ(-ECANCELED, npu_wait(direct, NPU_FOREVER));
	EXPECT_TRUE(product_is_clear(self->product));
	EXPECT_EQ(0, npu_wait(submit_job(third, self->program), NPU_FOREVER));
}

TEST_F(lib, destroying_a_queue_cancels_its_jobs_and_their_dependents)
{
	struct npu_queue *doomed = create_queue(self->dev), *blocked = create_queue(self->dev);
	struct npu_job slow = submit_job(doomed, slow_program(self->dev, LONG_MS));
	struct npu_job dependent = submit_after(self->queue, self->program, slow);

	submit_job(doomed, self->program);
	submit_after(blocked, self->program, slow);
	npu_queue_destroy(blocked);
	npu_queue_destroy(doomed);
	EXPECT_EQ(-ECANCELED, npu_wait(dependent, NPU_FOREVER));
	EXPECT_TRUE(product_is_clear(self->product));
}

TEST_HARNESS_MAIN

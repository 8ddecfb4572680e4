// SPDX-License-Identifier: GPL-2.0-or-later
/* Opening a device, errors, structures that carry their size, and fork. */
#include <pthread.h>

#include "common/fixture.h"

TEST(bad_names_are_refused_with_the_cause)
{
	struct npu_device *dev;
	int fds = count_fds();

	EXPECT_EQ(-ENOENT, npu_open("simulator", &dev));
	EXPECT_TRUE(error_says("simulator"));
	EXPECT_EQ(-ENODEV, npu_open("/dev/null", &dev));
	EXPECT_TRUE(error_says("/dev/null is not"));
	EXPECT_EQ(-EINVAL, npu_open("sim:colour=red", &dev));
	EXPECT_TRUE(error_says("colour"));
	EXPECT_EQ(NULL, dev);
	EXPECT_EQ(fds, count_fds());
}

TEST(the_environment_chooses_the_device_and_its_settings)
{
	struct npu_device *dev;
	struct npu_info info;

	setenv("NPU_DEVICE", "sim:rows=32,cols=64,sram-kib=256", 1);
	dev = open_device(NULL);
	ASSERT_EQ(0, npu_get_info(dev, &info));
	EXPECT_STREQ("sim", info.name);
	EXPECT_EQ(32, info.rows);
	EXPECT_EQ(64, info.cols);
	EXPECT_EQ(256 * KIB, info.sram_bytes);
	npu_close(dev);
}

TEST(sim_refuses_by_name_what_needs_a_kernel)
{
	struct npu_device *dev = open_device("sim");
	struct product *product = product_create(dev, 1, 1, 1, 1);
	struct npu_weights *weights;
	struct npu_sync *sync;
	void *memory;

	EXPECT_EQ(-EOPNOTSUPP, npu_device_fd(dev));
	EXPECT_EQ(-EOPNOTSUPP, npu_sync_create(dev, &sync));
	EXPECT_EQ(-EOPNOTSUPP, npu_sync_import(dev, 0, &sync));
	EXPECT_TRUE(error_says("\"sim\" has no syncobjs"));
	EXPECT_EQ(-EOPNOTSUPP, npu_export(dev, npu_alloc_exportable(dev, 1)));
	EXPECT_EQ(-EOPNOTSUPP, npu_import(dev, 0, &memory, NULL));
	EXPECT_EQ(-EOPNOTSUPP, npu_weights_export(product->weights));
	EXPECT_EQ(-EOPNOTSUPP, npu_weights_import(dev, 0, &weights));
	EXPECT_TRUE(error_says("\"sim\" has no dma-bufs"));
	npu_close(dev);
}

TEST_F(lib, null_arguments_are_errors)
{
	struct npu_info info;

	EXPECT_EQ(-EINVAL, npu_open(NULL, NULL));
	EXPECT_EQ(-EINVAL, npu_get_info(NULL, &info));
	EXPECT_EQ(-EINVAL, npu_get_info(self->dev, NULL));
	EXPECT_EQ(-EINVAL, npu_get_stats(self->dev, NULL));
	EXPECT_EQ(NULL, npu_alloc(NULL, 1));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(-EINVAL, npu_program_create(self->dev, NULL));
	EXPECT_EQ(-EINVAL, npu_program_reset(NULL));
	EXPECT_EQ(-EINVAL, npu_run(NULL));
	EXPECT_EQ(-EINVAL, npu_queue_create(self->dev, NPU_PRIORITY_LOW, NULL));
	EXPECT_EQ(-EINVAL, npu_queue_fd(NULL));
	EXPECT_EQ(-EINVAL, npu_queue_finish(NULL));
	EXPECT_EQ(-EINVAL, npu_submit(NULL, self->program, NULL, NULL));
	EXPECT_EQ(-EINVAL, npu_wait((struct npu_job){}, 0));
	EXPECT_EQ(-EINVAL, npu_weights_pin(NULL));
	EXPECT_EQ(-EINVAL, npu_sync_signal(NULL, 0));
	EXPECT_EQ(-EINVAL, npu_matmul(self->dev, NULL));

	npu_close(NULL);
	npu_program_destroy(NULL);
	npu_queue_destroy(NULL);
	npu_weights_destroy(NULL);
	npu_sync_destroy(NULL);
	EXPECT_EQ(0, npu_free(self->dev, NULL));
}

static void *fail_differently(void *unused)
{
	bool was_empty = !*npu_last_error();

	npu_run(NULL);
	return was_empty && error_says("run:") ? "" : NULL;
}

TEST(each_thread_has_its_own_message)
{
	pthread_t thread;
	void *result;

	npu_queue_finish(NULL);
	ASSERT_EQ(0, pthread_create(&thread, NULL, fail_differently, NULL));
	pthread_join(thread, &result);
	EXPECT_NE(NULL, result);
	EXPECT_TRUE(error_says("queue_finish:"));
}

TEST_F(lib, results_fit_older_and_newer_structures)
{
	struct {
		struct npu_info info;
		uint64_t added;
	} newer;

	memset(&newer, 0xff, sizeof(newer));
	ASSERT_EQ(0, npu_get_info_sized(self->dev, &newer.info, offsetof(struct npu_info, cols)));
	EXPECT_NE(UINT32_MAX, newer.info.rows);
	EXPECT_EQ(UINT32_MAX, newer.info.cols);

	ASSERT_EQ(0, npu_get_info_sized(self->dev, &newer.info, sizeof(newer)));
	EXPECT_NE(UINT32_MAX, newer.info.cols);
	EXPECT_EQ(0, newer.added);
}

TEST_F(lib, options_are_taken_from_older_and_newer_structures)
{
	struct {
		struct npu_submit_desc desc;
		uint64_t added;
	} newer = { .desc.flags = UINT64_MAX };
	size_t older = offsetof(struct npu_submit_desc, flags);

	EXPECT_EQ(0, npu_submit_sized(self->queue, NULL, &newer.desc, older, NULL));
	EXPECT_EQ(-EINVAL, npu_submit_sized(self->queue, NULL, &newer.desc, sizeof(newer), NULL));
	newer.desc.flags = 0;
	EXPECT_EQ(0, npu_submit_sized(self->queue, NULL, &newer.desc, sizeof(newer), NULL));
	newer.added = 1;
	EXPECT_EQ(-E2BIG, npu_submit_sized(self->queue, NULL, &newer.desc, sizeof(newer), NULL));
	EXPECT_TRUE(error_says("newer libnpu"));
}

TEST_F(lib, totals_count_the_work_done)
{
	const struct product *product = self->product;
	struct npu_stats before, after;

	ASSERT_EQ(0, npu_get_stats(self->dev, &before));
	ASSERT_EQ(0, npu_run(self->program));
	ASSERT_EQ(0, npu_get_stats(self->dev, &after));
	EXPECT_EQ(1, after.jobs - before.jobs);
	EXPECT_EQ(product->m * product->k * product->n, after.macs - before.macs);
	EXPECT_EQ(product_y_bytes(product), after.write_bytes - before.write_bytes);
}

TEST_F(lib, a_forked_child_is_refused_and_cannot_disturb_the_parent)
{
	struct product *product = self->product;
	struct npu_job job = submit_job(self->queue, self->program);
	pid_t child = fork();

	if (!child) {
		EXPECT_EQ(-EPERM, npu_matmul(self->dev, &product->desc));
		EXPECT_TRUE(error_says("fork"));
		EXPECT_EQ(NULL, npu_alloc(self->dev, 1));
		EXPECT_EQ(-EPERM, npu_free(self->dev, product->x));
		EXPECT_EQ(-EPERM, npu_record_matmul(self->program, &product->desc));
		EXPECT_EQ(-EPERM, npu_submit(self->queue, self->program, NULL, NULL));
		EXPECT_EQ(-EPERM, npu_wait(job, NPU_FOREVER));
		EXPECT_EQ(-EPERM, npu_weights_pin(product->weights));
		npu_weights_destroy(product->weights);
		npu_program_destroy(self->program);
		npu_queue_destroy(self->queue);
		npu_close(self->dev);

		EXPECT_TRUE(product_runs(product_create(open_device(NULL), 2, 3, 4, 5)));
		_exit(0);
	}
	ASSERT_TRUE(child_succeeds(child));
	EXPECT_EQ(0, npu_wait(submit_job(self->queue, self->program), NPU_FOREVER));
	EXPECT_TRUE(product_runs(product));
}

TEST_F(lib, two_handles_do_not_take_each_others_objects)
{
	struct npu_device *other = open_device(NULL);
	struct npu_queue *queue = create_queue(other);
	struct npu_job job = submit_job(self->queue, NULL);
	struct npu_submit_desc after = { .after = &job, .num_after = 1 };

	EXPECT_EQ(-EXDEV, npu_matmul(other, &self->product->desc));
	EXPECT_EQ(-EXDEV, npu_submit(queue, self->program, NULL, NULL));
	EXPECT_EQ(-EXDEV, npu_submit(queue, NULL, &after, NULL));
	EXPECT_EQ(-EINVAL, npu_free(other, self->product->x));
	npu_close(other);
	EXPECT_TRUE(product_runs(self->product));
}

TEST_F(lib, closing_under_a_running_job_leaves_other_handles_working)
{
	struct npu_device *other = open_device(NULL);
	struct npu_job job = submit_job(create_queue(other), slow_program(other, LONG_MS));

	ASSERT_EQ(-ETIME, npu_wait(job, MS));
	npu_close(other);
	EXPECT_TRUE(product_runs(self->product));
}

TEST_HARNESS_MAIN

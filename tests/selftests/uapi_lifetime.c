// SPDX-License-Identifier: GPL-2.0-or-later
/* Files, mappings and jobs, while the device is reset or the driver is unbound under them. */

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <kselftest_harness.h>
#include <xf86drm.h>

#include "common/gate.h"
#include "common/process.h"
#include "common/raw.h"

#define DRIVER "/sys/bus/pci/drivers/npu"

static const char *slot_name(void)
{
	return strrchr(raw_sysfs(), '/') + 1;
}

static int control_driver(const char *action)
{
	return write_text(slot_name(), DRIVER "/%s", action);
}

static int reset_device(void)
{
	return write_text("1", "%s/reset", raw_debugfs());
}

FIXTURE(device)
{
	struct raw raw;
	char slot[32];
};

FIXTURE_SETUP(device)
{
	snprintf(self->slot, sizeof(self->slot), "%s", slot_name());
	raw_open(&self->raw);
}

/* However a test ended, binding the driver gives a device that works. */
FIXTURE_TEARDOWN_PARENT(device)
{
	struct raw fresh;

	write_text(self->slot, DRIVER "/bind");
	raw_open(&fresh);
	EXPECT_TRUE(raw_works(&fresh));
	raw_close(&fresh);
}

TEST_F(device, unbind_ends_running_and_waiting_jobs)
{
	const struct raw_queue *queue = &self->raw.queue;
	struct gate gate = gate_close();
	struct raw_bo y;
	int fence;

	ASSERT_TRUE(raw_works(&self->raw));
	raw_submit_slow(&self->raw, 20000, &y);
	raw_submit_after(&self->raw, NULL, gate.sync_file);
	fence = raw_fence(&self->raw, queue->id);

	ASSERT_EQ(0, control_driver("unbind"));
	EXPECT_EQ(-ENODEV, sync_file_status(fence));
	EXPECT_EQ(NPU_STATUS_OK, queue->completions[1].status);
	for (int job = 2; job <= 4; job++) {
		EXPECT_TRUE(raw_is_complete(queue, job));
		EXPECT_EQ(NPU_STATUS_NO_DEVICE, queue->completions[job].status);
	}
	EXPECT_EQ(-ENODEV, NPU_IOCTL(self->raw.fd, SUBMIT, submit, queue->id));
	EXPECT_EQ(-ENODEV, NPU_IOCTL(self->raw.fd, BO_CREATE, bo_create, PAGE));
	read_text("/proc/self/fdinfo/%d", self->raw.fd);
	gate_open(&gate);
}

TEST_F(device, unbind_wakes_a_waiter_and_a_submitter)
{
	const uint32_t queue = self->raw.queue.id;
	struct gate gate = gate_close();
	const int fd = self->raw.fd;
	pid_t waiter, submitter;

	raw_submit_after(&self->raw, NULL, gate.sync_file);
	while (!NPU_IOCTL(fd, SUBMIT, submit, queue, DRM_NPU_SUBMIT_NONBLOCK))
		;
	ASSERT_EQ(EAGAIN, errno);

	waiter = fork();
	if (!waiter)
		_exit(raw_wait(fd, &self->raw.queue, 1).status != NPU_STATUS_NO_DEVICE);
	submitter = fork();
	if (!submitter)
		_exit(NPU_IOCTL(fd, SUBMIT, submit, queue) != -ENODEV);
	ASSERT_TRUE(EVENTUALLY(strstr(read_text("/proc/%d/wchan", waiter), "npu_")));
	ASSERT_TRUE(EVENTUALLY(strstr(read_text("/proc/%d/wchan", submitter), "npu_")));

	ASSERT_EQ(0, control_driver("unbind"));
	EXPECT_TRUE(child_succeeds(waiter));
	EXPECT_TRUE(child_succeeds(submitter));
}

TEST_F(device, memory_outlives_the_driver)
{
	struct raw_bo bo = raw_alloc(&self->raw, 4 * MIB, 0);
	int dma_buf = raw_export(self->raw.fd, bo.handle);
	struct raw_weights weights = raw_pack(&self->raw, 128);
	struct raw fresh;

	ASSERT_EQ(0, raw_seal(self->raw.fd, weights.packed.handle));
	ASSERT_EQ(0, NPU_IOCTL(self->raw.fd, RESIDENCY, residency, weights.packed.handle,
			       DRM_NPU_RESIDENCY_PIN));
	ASSERT_EQ(NPU_STATUS_OK, raw_run(&self->raw, probe_command(&bo)).status);

	ASSERT_EQ(0, control_driver("unbind"));
	EXPECT_EQ(PROBE_RESULT, probe_result(&bo));
	memset(bo.map, 1, bo.size);

	/* To the new device it is somebody else's memory. */
	ASSERT_EQ(0, control_driver("bind"));
	raw_open(&fresh);
	bo.handle = raw_import(fresh.fd, dma_buf);
	bo.address = MIB;
	EXPECT_EQ(DRM_NPU_BO_IMPORTED, raw_bo_info(fresh.fd, bo.handle).flags);
	ASSERT_EQ(0, raw_bind(fresh.fd, bo.handle, bo.address, 0));
	EXPECT_EQ(NPU_STATUS_OK, raw_run(&fresh, probe_command(&bo)).status);
	EXPECT_EQ(PROBE_RESULT, probe_result(&bo));
}

static bool has_attachments(void)
{
	return strstr(read_text("/sys/kernel/debug/dma_buf/bufinfo"), slot_name());
}

TEST_F(device, unbind_detaches_from_imports)
{
	uint32_t theirs;
	int handle = raw_import(self->raw.fd, vgem_create(open_vgem(), &theirs));

	ASSERT_EQ(0, raw_bind(self->raw.fd, handle, MIB, 0));
	EXPECT_TRUE(has_attachments());

	ASSERT_EQ(0, control_driver("unbind"));
	EXPECT_FALSE(has_attachments());
}

TEST_F(device, module_can_be_unloaded_once_its_last_fence_is_gone)
{
	int module = open(getenv("NPU_VM_MODULE") ?: "npu.ko", O_RDONLY);
	int fence = raw_fence(&self->raw, self->raw.queue.id);

	ASSERT_GE(module, 0);
	ASSERT_EQ(1, sync_file_status(fence));
	raw_close(&self->raw);
	ASSERT_EQ(0, control_driver("unbind"));

	ASSERT_EQ(-1, syscall(SYS_delete_module, "npu", O_NONBLOCK));
	EXPECT_EQ(EWOULDBLOCK, errno);
	EXPECT_EQ(1, sync_file_status(fence));

	close(fence);
	EXPECT_EQ(0, syscall(SYS_delete_module, "npu", O_NONBLOCK));
	EXPECT_EQ(0, syscall(SYS_finit_module, module, "", 0));
}

/* Makes and frees one of everything until the device is gone. Gives the first error. */
static void *churn(void *file)
{
	const int fd = *(int *)file;
	const uint64_t address = (uint64_t)gettid() * GIB;
	intptr_t ret = 0;

	for (uint32_t round = 0; !ret; round++) {
		struct drm_npu_bo_create bo = { 16 * PAGE, round % 2 ? DRM_NPU_BO_WEIGHTS : 0 };
		struct drm_npu_queue_create queue = {};
		const uint64_t at = address + round * bo.size;

		ret = raw_ioctl(fd, DRM_IOCTL_NPU_BO_CREATE, &bo);
		ret = ret ?: raw_bind(fd, bo.handle, at, 0);
		if (!ret && bo.flags)
			ret = raw_seal(fd, bo.handle);
		ret = ret ?: raw_ioctl(fd, DRM_IOCTL_NPU_QUEUE_CREATE, &queue);
		ret = ret ?: NPU_IOCTL(fd, SUBMIT, submit, queue.queue);
		ret = ret ?: raw_unbind(fd, at);
		ret = ret ?: NPU_IOCTL(fd, WAIT, wait, queue.queue, 0, 1, INT64_MAX);
		ret = ret ?: NPU_IOCTL(fd, QUEUE_DESTROY, queue_destroy, queue.queue);
		if (!ret && drmCloseBufferHandle(fd, bo.handle))
			ret = -errno;
	}
	return (void *)ret;
}

TEST_F(device, resets_and_unbind_race_with_every_call)
{
	for (int round = 0; round < 5; round++) {
		int fds[] = { raw_open_node(), raw_open_node() };
		pthread_t threads[4];

		for (int i = 0; i < 4; i++)
			ASSERT_EQ(0, pthread_create(&threads[i], NULL, churn, &fds[i % 2]));
		for (int i = 0; i < 5; i++) {
			usleep(10000);
			EXPECT_EQ(0, reset_device());
		}
		ASSERT_EQ(0, control_driver("unbind"));

		for (int i = 0; i < 4; i++) {
			void *error;

			pthread_join(threads[i], &error);
			EXPECT_EQ(-ENODEV, (intptr_t)error);
		}
		close(fds[0]);
		close(fds[1]);
		ASSERT_EQ(0, control_driver("bind"));
	}
}

TEST_F(device, job_that_accumulates_goes_on_exactly_through_resets)
{
	const int count = 200;
	struct raw_bo y;
	uint64_t job = raw_submit_slow(&self->raw, count, &y);
	int fence = raw_fence(&self->raw, self->raw.queue.id);
	int resets = 0;

	/* Each reset waits for the job to have moved on, however slow the host is. */
	for (; resets < 10 && !raw_is_complete(&self->raw.queue, job); resets++) {
		const volatile int32_t *first = y.map;
		const int32_t seen = *first;

		while (*first == seen && !raw_is_complete(&self->raw.queue, job))
			usleep(1000);
		ASSERT_EQ(0, reset_device());
	}
	EXPECT_GT(resets, 1);
	EXPECT_EQ(1, sync_file_status(fence));
	EXPECT_TRUE(slow_result_is_right(&y, count));
}

TEST_F(device, reset_keeps_the_sram_the_counters_and_a_sticky_failure)
{
	struct raw_weights weights = raw_pack(&self->raw, 256);
	long long jobs;

	ASSERT_EQ(0, raw_seal(self->raw.fd, weights.packed.handle));
	raw_run(&self->raw, (struct npu_command){});
	jobs = sysfs_counter("jobs");

	ASSERT_EQ(0, reset_device());
	EXPECT_EQ(jobs, sysfs_counter("jobs"));
	EXPECT_EQ(-ECANCELED, sync_file_status(raw_fence(&self->raw, self->raw.queue.id)));
	raw_multiply(&self->raw, &weights);
	EXPECT_EQ(weights.packed.size,
		  raw_multiply(&self->raw, &weights).counters[NPU_COUNTER_WEIGHT_SRAM_BYTES]);
}

TEST_HARNESS_MAIN

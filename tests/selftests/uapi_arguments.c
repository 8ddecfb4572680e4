// SPDX-License-Identifier: GPL-2.0-or-later
/* Each ioctl refuses each bad argument with its own error, and leaves the file working. */

#include <sys/eventfd.h>

#include <npu/rings.h>

#include "common/gate.h"
#include "common/process.h"
#include "common/raw_fixture.h"

#define NO_HANDLE   12345
#define BAD_POINTER 8
#define VA_END	    (1ULL << NPU_VA_BITS)
#define NOBODY	    65534

TEST_F(file, driver_is_named_npu_and_has_timelines)
{
	drmVersion *version = drmGetVersion(self->fd);
	uint64_t timelines = 0;

	ASSERT_NE(NULL, version);
	EXPECT_STREQ("npu", version->name);
	drmFreeVersion(version);
	EXPECT_EQ(0, drmGetCap(self->fd, DRM_CAP_SYNCOBJ_TIMELINE, &timelines));
	EXPECT_EQ(1, timelines);
}

TEST_F(file, query_refuses_bad_arguments)
{
	EXPECT_EQ(-EINVAL, NPU_IOCTL(self->fd, QUERY, query, .type = DRM_NPU_QUERY_SRAM + 1));
	for (uint32_t type = 0; type <= DRM_NPU_QUERY_SRAM; type++)
		EXPECT_EQ(-EFAULT, NPU_IOCTL(self->fd, QUERY, query, type, 4, BAD_POINTER));
}

TEST_F(file, query_fits_older_and_newer_structures)
{
	const struct drm_npu_device_info info = raw_device_info(self->fd);
	uint32_t words[64];
	struct drm_npu_query args = { DRM_NPU_QUERY_DEVICE, 8, (uintptr_t)words };

	memset(words, 0xff, sizeof(words));
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_QUERY, &args));
	EXPECT_EQ(sizeof(info), args.size);
	EXPECT_EQ(info.rows, words[1]);
	EXPECT_EQ(UINT32_MAX, words[2]);

	args.size = sizeof(words);
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_QUERY, &args));
	EXPECT_EQ(0, memcmp(words, &info, sizeof(info)));
	for (size_t i = sizeof(info) / sizeof(*words); i < ARRAY_SIZE(words); i++)
		EXPECT_EQ(0, words[i]);
}

TEST_F(file, create_refuses_bad_arguments)
{
	const uint64_t max = raw_device_info(self->fd).max_bo_size;

	for (uint32_t flags = 0; flags <= DRM_NPU_BO_WEIGHTS; flags++) {
		EXPECT_EQ(-EINVAL, NPU_IOCTL(self->fd, BO_CREATE, bo_create, .flags = flags));
		EXPECT_EQ(-E2BIG, NPU_IOCTL(self->fd, BO_CREATE, bo_create, max + 1, flags));
		EXPECT_EQ(-E2BIG, NPU_IOCTL(self->fd, BO_CREATE, bo_create, UINT64_MAX, flags));
		EXPECT_EQ(-ENOMEM, NPU_IOCTL(self->fd, BO_CREATE, bo_create, max, flags));
	}
	for (int bit = 1; bit < 32; bit++)
		EXPECT_EQ(-EINVAL, NPU_IOCTL(self->fd, BO_CREATE, bo_create, PAGE, 1U << bit));
}

TEST_F(file, info_describes_a_buffer_and_overwrites_the_rest)
{
	struct raw_bo bo = raw_create(self->fd, PAGE + 1, 0);
	struct drm_npu_bo_info info, expected = { bo.handle, 0, 2 * PAGE, bo.mmap_offset };

	memset(&info, 0xff, sizeof(info));
	info.handle = bo.handle;
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_BO_INFO, &info));
	EXPECT_EQ(0, memcmp(&expected, &info, sizeof(info)));
	EXPECT_EQ(-ENOENT, NPU_IOCTL(self->fd, BO_INFO, bo_info, .handle = NO_HANDLE));
}

TEST_F(file, bind_refuses_bad_arguments)
{
	uint32_t handle = raw_create(self->fd, 2 * PAGE, 0).handle;

	EXPECT_EQ(-ENOENT, raw_bind(self->fd, NO_HANDLE, MIB, 0));
	EXPECT_EQ(-EINVAL, raw_bind(self->fd, handle, MIB, DRM_NPU_BIND_READ_ONLY << 1));
	EXPECT_EQ(-EINVAL, raw_bind(self->fd, handle, 0, 0));
	EXPECT_EQ(-EINVAL, raw_bind(self->fd, handle, MIB + 1, 0));
	EXPECT_EQ(-EINVAL, raw_bind(self->fd, handle, VA_END - PAGE, 0));
	EXPECT_EQ(-EINVAL, raw_bind(self->fd, handle, VA_END, 0));
	EXPECT_EQ(-EINVAL, raw_bind(self->fd, handle, -(__u64)PAGE, 0));

	ASSERT_EQ(0, raw_bind(self->fd, handle, MIB, 0));
	EXPECT_EQ(-EEXIST, raw_bind(self->fd, handle, MIB, 0));
	EXPECT_EQ(-EEXIST, raw_bind(self->fd, handle, MIB - PAGE, 0));
	EXPECT_EQ(-EEXIST, raw_bind(self->fd, handle, MIB + PAGE, 0));
	EXPECT_EQ(0, raw_bind(self->fd, handle, MIB - 2 * PAGE, 0));
	EXPECT_EQ(0, raw_bind(self->fd, handle, MIB + 2 * PAGE, 0));
}

TEST_F_TIMEOUT(file, bindings_are_capped, 120)
{
	const uint32_t max = raw_device_info(self->fd).max_bindings;
	uint32_t handle = raw_create(self->fd, PAGE, 0).handle;

	/* The commands have one. */
	for (uint32_t i = 1; i < max; i++)
		ASSERT_EQ(0, raw_bind(self->fd, handle, i * PAGE, 0));
	EXPECT_EQ(-ENOSPC, raw_bind(self->fd, handle, max * PAGE, 0));
	ASSERT_EQ(0, raw_unbind(self->fd, PAGE));
	EXPECT_TRUE(raw_works(&self->raw));
}

TEST_F(file, unbind_needs_the_start_of_a_binding)
{
	struct raw_bo bo = raw_alloc(&self->raw, 2 * PAGE, 0);
	const uint64_t bad[] = { 0, bo.address + 1, bo.address + PAGE, VA_END, UINT64_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(-ENOENT, raw_unbind(self->fd, bad[i]));
	EXPECT_EQ(0, raw_unbind(self->fd, bo.address));
	EXPECT_EQ(-ENOENT, raw_unbind(self->fd, bo.address));
}

TEST_F(file, seal_and_residency_refuse_bad_arguments)
{
	uint32_t weights = raw_create(self->fd, PAGE, DRM_NPU_BO_WEIGHTS).handle;
	uint32_t data = self->raw.commands.handle;

	for (uint32_t op = 0; op <= DRM_NPU_RESIDENCY_UNPIN; op++) {
		EXPECT_EQ(-ENOENT, NPU_IOCTL(self->fd, RESIDENCY, residency, NO_HANDLE, op));
		EXPECT_EQ(-EINVAL, NPU_IOCTL(self->fd, RESIDENCY, residency, data, op));
		EXPECT_EQ(-EINVAL, NPU_IOCTL(self->fd, RESIDENCY, residency, weights, op));
	}

	EXPECT_EQ(-ENOENT, raw_seal(self->fd, NO_HANDLE));
	EXPECT_EQ(-EINVAL, raw_seal(self->fd, data));
	EXPECT_EQ(-EINVAL, NPU_IOCTL(self->fd, SEAL, seal, .handle = weights, .pad = 1));
	ASSERT_EQ(0, raw_seal(self->fd, weights));
	EXPECT_EQ(-EALREADY, raw_seal(self->fd, weights));
	EXPECT_EQ(-EINVAL,
		  NPU_IOCTL(self->fd, RESIDENCY, residency, weights, DRM_NPU_RESIDENCY_UNPIN + 1));
}

TEST_F(file, queue_calls_refuse_bad_arguments)
{
	const uint32_t queue = self->raw.queue.id;
	int event = eventfd(0, 0);

	EXPECT_EQ(-EINVAL,
		  NPU_IOCTL(self->fd, QUEUE_CREATE, queue_create, DRM_NPU_PRIORITY_HIGH + 1));
	EXPECT_EQ(-ENOENT, NPU_IOCTL(self->fd, QUEUE_EVENTFD, queue_eventfd, NO_HANDLE, event));
	EXPECT_EQ(-EBADF, NPU_IOCTL(self->fd, QUEUE_EVENTFD, queue_eventfd, queue, -2));
	EXPECT_EQ(-EINVAL, NPU_IOCTL(self->fd, QUEUE_EVENTFD, queue_eventfd, queue, self->fd));
	EXPECT_EQ(-ENOENT, NPU_IOCTL(self->fd, QUEUE_DESTROY, queue_destroy, 0));
	EXPECT_EQ(-ENOENT, NPU_IOCTL(self->fd, QUEUE_DESTROY, queue_destroy, UINT32_MAX));
	EXPECT_EQ(-EINVAL, NPU_IOCTL(self->fd, QUEUE_DESTROY, queue_destroy, queue, .pad = 1));
	EXPECT_TRUE(raw_works(&self->raw));

	EXPECT_EQ(0, NPU_IOCTL(self->fd, QUEUE_DESTROY, queue_destroy, queue));
	EXPECT_EQ(-ENOENT, NPU_IOCTL(self->fd, QUEUE_DESTROY, queue_destroy, queue));
	EXPECT_EQ(-ENOENT, NPU_IOCTL(self->fd, SUBMIT, submit, queue));
}

TEST_F(file, high_priority_needs_a_capability)
{
	EXPECT_EQ(0, NPU_IOCTL(self->fd, QUEUE_CREATE, queue_create, DRM_NPU_PRIORITY_HIGH));
	ASSERT_EQ(0, setuid(NOBODY));
	EXPECT_EQ(-EACCES, NPU_IOCTL(self->fd, QUEUE_CREATE, queue_create, DRM_NPU_PRIORITY_HIGH));
	EXPECT_EQ(0, NPU_IOCTL(self->fd, QUEUE_CREATE, queue_create, DRM_NPU_PRIORITY_LOW));
}

TEST_F_TIMEOUT(file, queues_are_capped_for_a_file_and_for_the_device, 120)
{
	const uint32_t max = raw_device_info(self->fd).max_queues;
	int fds[16], files = 0;
	uint32_t created;

	do {
		ASSERT_LT(files, (int)ARRAY_SIZE(fds));
		fds[files] = raw_open_node();
		for (created = 0; !NPU_IOCTL(fds[files], QUEUE_CREATE, queue_create, 0);)
			created++;
		EXPECT_EQ(ENOSPC, errno);
		EXPECT_LE(created, max);
		files++;
	} while (created == max);

	EXPECT_GT(files, 1);
	EXPECT_TRUE(raw_works(&self->raw));
	close(fds[0]);
	EXPECT_EQ(0, NPU_IOCTL(self->fd, QUEUE_CREATE, queue_create, 0));
}

TEST_F(file, submit_refuses_bad_arguments)
{
	const uint32_t max_syncs = raw_device_info(self->fd).max_syncs;
	const uint32_t queue = self->raw.queue.id;
	const int fd = self->fd;

	EXPECT_EQ(-ENOENT, NPU_IOCTL(fd, SUBMIT, submit, 0));
	EXPECT_EQ(-ENOENT, NPU_IOCTL(fd, SUBMIT, submit, UINT32_MAX));
	EXPECT_EQ(-EINVAL, NPU_IOCTL(fd, SUBMIT, submit, queue, DRM_NPU_SUBMIT_RESUME << 1));
	EXPECT_EQ(-EINVAL, NPU_IOCTL(fd, SUBMIT, submit, queue, 0, MIB + 128, 1));
	EXPECT_EQ(-EINVAL, NPU_IOCTL(fd, SUBMIT, submit, queue, 0, VA_END - NPU_COMMAND_SIZE, 2));
	EXPECT_EQ(-EINVAL, NPU_IOCTL(fd, SUBMIT, submit, queue, 0, -(__u64)PAGE, 32));
	EXPECT_EQ(-E2BIG, NPU_IOCTL(fd, SUBMIT, submit, queue, 0, MIB, NPU_MAX_JOB_COMMANDS + 1));
	EXPECT_EQ(-E2BIG, NPU_IOCTL(fd, SUBMIT, submit, queue, .num_syncs = max_syncs + 1));
	EXPECT_EQ(-EFAULT, NPU_IOCTL(fd, SUBMIT, submit, queue, 0, 0, 0, 1, BAD_POINTER));

	EXPECT_EQ(1, raw_submit(&self->raw, NULL, (struct drm_npu_submit){}));
}

TEST_F(file, submit_with_a_bad_sync_changes_nothing)
{
	const uint32_t queue = self->raw.queue.id;
	uint32_t empty;

	ASSERT_EQ(0, drmSyncobjCreate(self->fd, 0, &empty));

	const struct {
		struct drm_npu_sync sync;
		int error;
	} cases[] = {
		{ { DRM_NPU_SYNC_WAIT_JOB + 1, empty, 0 }, -EINVAL },
		{ { DRM_NPU_SYNC_WAIT, NO_HANDLE, 0 }, -ENOENT },
		{ { DRM_NPU_SYNC_WAIT, empty, 0 }, -EINVAL },
		{ { DRM_NPU_SYNC_WAIT, empty, 7 }, -EINVAL },
		{ { DRM_NPU_SYNC_SIGNAL, NO_HANDLE, 0 }, -ENOENT },
		{ { DRM_NPU_SYNC_WAIT_JOB, NO_HANDLE, 1 }, -ENOENT },
		{ { DRM_NPU_SYNC_WAIT_JOB, queue, 0 }, -EINVAL },
		{ { DRM_NPU_SYNC_WAIT_JOB, queue, 1 }, -EINVAL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct drm_npu_sync syncs[] = { { DRM_NPU_SYNC_SIGNAL, empty, 7 }, cases[i].sync };

		EXPECT_EQ(cases[i].error, NPU_IOCTL(self->fd, SUBMIT, submit, queue, .num_syncs = 2,
						    .syncs = (uintptr_t)syncs));
	}

	/* It still has no fence. */
	EXPECT_EQ(-EINVAL, drmSyncobjWait(self->fd, &empty, 1, 0, 0, NULL));
	EXPECT_EQ(1, raw_submit(&self->raw, NULL, (struct drm_npu_submit){}));
}

TEST_F(file, wait_refuses_bad_arguments_and_times_out)
{
	const uint32_t queue = self->raw.queue.id;
	struct gate gate = gate_close();
	uint64_t job = raw_submit_after(&self->raw, NULL, gate.sync_file);
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + 20000000;

	EXPECT_EQ(-ENOENT, NPU_IOCTL(self->fd, WAIT, wait, NO_HANDLE, 0, job));
	EXPECT_EQ(-EINVAL, NPU_IOCTL(self->fd, WAIT, wait, queue, 1, job));
	EXPECT_EQ(-EINVAL, NPU_IOCTL(self->fd, WAIT, wait, queue, 0, job + 1, INT64_MAX));
	EXPECT_EQ(-ETIME, NPU_IOCTL(self->fd, WAIT, wait, queue, 0, job, 0));
	EXPECT_EQ(-ETIME, NPU_IOCTL(self->fd, WAIT, wait, queue, 0, job, INT64_MIN));
	EXPECT_EQ(-ETIME, NPU_IOCTL(self->fd, WAIT, wait, queue, 0, job, deadline));
	EXPECT_GE(clock_ns(CLOCK_MONOTONIC), deadline);

	gate_open(&gate);
	EXPECT_EQ(0, NPU_IOCTL(self->fd, WAIT, wait, queue, 0, job, INT64_MAX - 1));
	EXPECT_EQ(0, NPU_IOCTL(self->fd, WAIT, wait, queue, 0, job, 0));
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-or-later
/* All that a client makes the driver hold is charged to its memory cgroup, and given back. */

#include <errno.h>
#include <sys/stat.h>

#include <kselftest_harness.h>

#include "common/raw.h"

#define ROOT  "/sys/fs/cgroup"
#define GROUP ROOT "/npu-selftest"
/* Charges are batched on each CPU, and the test's own memory moves a little. */
#define SLACK ((long long)(2 * MIB))

FIXTURE(group)
{
	int fd;
	long long before;
};

static long long charged(void)
{
	return read_number(GROUP "/memory.current");
}

FIXTURE_SETUP(group)
{
	ASSERT_EQ(0, write_text("+memory", ROOT "/cgroup.subtree_control"));
	ASSERT_EQ(0, mkdir(GROUP, 0755));
	ASSERT_EQ(0, write_text("0", GROUP "/cgroup.procs"));
	self->fd = raw_open_node();
	self->before = charged();
}

FIXTURE_TEARDOWN_PARENT(group)
{
	EXPECT_EQ(0, rmdir(GROUP));
}

TEST_F(group, buffers_are_charged_from_creation_to_free)
{
	for (uint32_t flags = 0; flags <= DRM_NPU_BO_WEIGHTS; flags++) {
		struct raw_bo bo = raw_create(self->fd, 32 * MIB, flags);

		EXPECT_GT(charged(), self->before + (long long)bo.size - SLACK);
		raw_free(self->fd, &bo);
		EXPECT_LT(charged(), self->before + SLACK);
	}
}

TEST_F(group, page_tables_are_charged_from_bind_to_unbind)
{
	const int count = 2000;
	uint32_t handle = raw_create(self->fd, PAGE, 0).handle;

	/* Each needs two tables of its own. */
	for (int i = 1; i <= count; i++)
		ASSERT_EQ(0, raw_bind(self->fd, handle, i * GIB, 0));
	EXPECT_GT(charged(), self->before + (long long)(2 * PAGE * count));

	for (int i = 1; i <= count; i++)
		ASSERT_EQ(0, raw_unbind(self->fd, i * GIB));
	EXPECT_LT(charged(), self->before + SLACK);
}

TEST_F(group, queues_are_charged_until_the_file_is_closed)
{
	const int count = 200;

	for (int i = 0; i < count; i++)
		ASSERT_EQ(0, NPU_IOCTL(self->fd, QUEUE_CREATE, queue_create, 0));
	EXPECT_GT(charged(), self->before + (long long)(8 * PAGE * count));

	close(self->fd);
	EXPECT_TRUE(EVENTUALLY(charged() < self->before + SLACK));
}

TEST_F(group, buffer_beyond_the_limit_is_refused)
{
	ASSERT_EQ(0, write_text("32M", GROUP "/memory.max"));
	for (uint32_t flags = 0; flags <= DRM_NPU_BO_WEIGHTS; flags++) {
		EXPECT_EQ(-ENOMEM, NPU_IOCTL(self->fd, BO_CREATE, bo_create, 64 * MIB, flags));
		EXPECT_LT(charged(), self->before + SLACK);
	}
	EXPECT_EQ(0, NPU_IOCTL(self->fd, BO_CREATE, bo_create, 8 * MIB));
}

TEST_F(group, bind_whose_tables_pass_the_limit_is_refused_whole)
{
	struct raw_bo bo = raw_create(self->fd, 16 * MIB, DRM_NPU_BO_WEIGHTS);
	uint64_t address = 0;
	int ret;

	ASSERT_EQ(0, write_text("24M", GROUP "/memory.max"));
	do {
		address += GIB;
		ret = raw_bind(self->fd, bo.handle, address, 0);
	} while (!ret);
	ASSERT_EQ(0, raw_unbind(self->fd, GIB));
	ASSERT_EQ(0, raw_unbind(self->fd, 2 * GIB));

	EXPECT_EQ(-ENOMEM, ret);
	EXPECT_EQ(-ENOENT, raw_unbind(self->fd, address));
	EXPECT_EQ(0, raw_bind(self->fd, bo.handle, address, 0));
	close(self->fd);
}

TEST_HARNESS_MAIN

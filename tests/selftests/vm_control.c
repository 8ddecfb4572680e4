// SPDX-License-Identifier: GPL-2.0-or-later
/* The machine really does what the fault tests ask of it. The driver's reaction is theirs to check. */

#include <errno.h>
#include <fcntl.h>

#include <kselftest_harness.h>

#include "common/faults.h"

TEST(fault_strikes_and_is_counted)
{
	long before = vm_faults_struck(0);

	ASSERT_GE(before, 0);
	ASSERT_EQ(0, vm_fault(0, "spurious-irq"));
	while (vm_faults_struck(0) == before)
		usleep(1000);
	EXPECT_EQ(before + 1, vm_faults_struck(0));
}

TEST(bad_requests_are_refused)
{
	EXPECT_EQ(-EINVAL, vm_fault(0, "no-such-fault"));
	EXPECT_EQ(-EINVAL, vm_fault(7, "hang"));
	EXPECT_EQ(-EINVAL, vm_pause(1000000));
}

TEST(unprivileged_process_has_no_control)
{
	ASSERT_EQ(0, setuid(65534));
	EXPECT_EQ(-EACCES, vm_fault(0, "hang"));
}

TEST(every_suspend_reaches_the_host_and_files_still_work)
{
	long before = vm_suspends();

	ASSERT_GE(before, 0);
	for (int i = 1; i <= 3; i++) {
		char name[] = "suspend-XXXXXX";
		int fd;

		ASSERT_EQ(0, vm_suspend());
		EXPECT_EQ(before + i, vm_suspends());
		fd = mkstemp(name);
		ASSERT_GE(fd, 0);
		close(fd);
		EXPECT_EQ(0, unlink(name));
	}
}

TEST(unplugged_device_leaves_and_a_new_one_arrives)
{
	ASSERT_TRUE(device_is_present());
	ASSERT_EQ(0, vm_unplug(0));
	ASSERT_TRUE(EVENTUALLY(!device_is_present()));
	ASSERT_EQ(0, vm_plug(0));
	ASSERT_TRUE(EVENTUALLY(device_is_present()));
	EXPECT_EQ(0, vm_faults_struck(0));
}

TEST_HARNESS_MAIN

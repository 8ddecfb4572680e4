// SPDX-License-Identifier: GPL-2.0-or-later
/* libnpu on a machine with no NPU. */
#include <kselftest_harness.h>

#include "common/jobs.h"

TEST(open_says_how_to_get_a_device_and_does_not_fall_back_to_sim)
{
	struct npu_device *dev;

	unsetenv("NPU_DEVICE");
	EXPECT_EQ(-ENODEV, npu_open(NULL, &dev));
	EXPECT_EQ(NULL, dev);
	EXPECT_TRUE(error_says("npu-vm"));
	EXPECT_TRUE(error_says("NPU_DEVICE=sim"));
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-or-later
/* Runtime and system suspend, which wipe the SRAM, and pauses of the whole machine. */

#include <errno.h>

#include <kselftest_harness.h>

#include "common/faults.h"
#include "sharing_net.h"

FIXTURE(power)
{
	struct npu_device *dev;
	struct npu_queue *queue;
	long long resets;
};

FIXTURE_SETUP(power)
{
	faults_begin(NO_TIMEOUT_MS);
	self->dev = open_device(NULL);
	self->queue = create_queue(self->dev);
	self->resets = sysfs_counter("resets");
}

FIXTURE_TEARDOWN_PARENT(power)
{
	EXPECT_EQ(self->resets, sysfs_counter("resets"));
	faults_end();
}

static void suspend_system(void)
{
	MUST(vm_suspend());
}

static void suspend_device(void)
{
	REQUIRE(device_falls_asleep());
	REQUIRE(!strcmp(read_text("%s/power_state", raw_sysfs()), "D3hot\n"));
}

static void check_sram_returns(struct __test_metadata *_metadata, FIXTURE_DATA(power) * self,
			       void (*suspend)(void))
{
	struct net *freed = net_create_srams(self->dev, 0.1, 1);
	struct net *pinned = net_create_srams(self->dev, 0.05, 2);
	struct net *loose = net_create_srams(self->dev, 0.2, 3);

	ASSERT_EQ(0, npu_weights_pin(pinned->weights[0]));
	for (unsigned int round = 0; round < 2; round++) {
		net_run(freed, self->queue, 1);
		net_destroy(freed);
		suspend();

		EXPECT_EQ(0, net_run(pinned, self->queue, 1).weight_link_bytes);
		EXPECT_EQ(loose->bytes, net_run(loose, self->queue, 1).weight_link_bytes);
		EXPECT_EQ(0, net_run(loose, self->queue, 1).weight_link_bytes);
		freed = net_create_srams(self->dev, 0.1, 4 + round);
	}
}

TEST_F(power, runtime_suspend_loses_the_sram_and_resume_restores_it)
{
	check_sram_returns(_metadata, self, suspend_device);
}

TEST_F(power, system_suspend_loses_the_sram_and_resume_restores_it)
{
	check_sram_returns(_metadata, self, suspend_system);
}

TEST_F(power, what_is_freed_during_sleep_is_gone_on_waking)
{
	struct net *net = net_create_srams(self->dev, 0.1, 1);

	net_run(net, self->queue, 1);
	suspend_device();
	net_destroy(net);
	EXPECT_EQ(0, device_info(self->dev).sram_used_bytes);

	net = net_create_srams(self->dev, 0.1, 2);
	EXPECT_EQ(net->bytes, net_run(net, self->queue, 1).weight_sram_bytes);
}

TEST_F(power, jobs_race_with_falling_asleep)
{
	struct tally tally = tally_create(self->dev, 1);
	long long slept = read_number("%s/power/runtime_suspended_time", raw_sysfs());

	ASSERT_EQ(0, write_text("0", "%s/power/autosuspend_delay_ms", raw_sysfs()));
	for (int ms = 0; ms < 300; ms += 15) {
		usleep(ms * 1000);
		ASSERT_TRUE(tally_works(&tally));
	}
	EXPECT_LT(slept, read_number("%s/power/runtime_suspended_time", raw_sysfs()));
}

static void pause_machine(void)
{
	MUST(vm_pause(2 * TIMEOUT_MS));
}

static void check_job_goes_on(struct __test_metadata *_metadata, void (*interrupt)(void))
{
	struct raw_bo y;
	struct raw raw;

	raw_open(&raw);
	/* On a fast host the job may be over too soon: then try a longer one. */
	for (unsigned int count = 500, cut = 0; !cut; count *= 2) {
		uint64_t job = raw_submit_slow(&raw, count, &y);

		interrupt();
		cut = !raw_is_complete(&raw.queue, job);
		ASSERT_EQ(NPU_STATUS_OK, raw_wait(raw.fd, &raw.queue, job).status);
		ASSERT_TRUE(slow_result_is_right(&y, count));
	}
}

TEST_F_TIMEOUT(power, a_job_that_accumulates_goes_on_exactly_after_system_suspend, 120)
{
	check_job_goes_on(_metadata, suspend_system);
}

TEST_F_TIMEOUT(power, a_pause_of_the_machine_is_not_taken_for_a_hang, 120)
{
	set_watchdog_timeout(TIMEOUT_MS);
	check_job_goes_on(_metadata, pause_machine);
}

TEST_HARNESS_MAIN

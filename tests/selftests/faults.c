// SPDX-License-Identifier: GPL-2.0-or-later
/* Each fault of the device fails whom Documentation/driver.rst says, and nobody else. */

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include <kselftest_harness.h>
#include <npu/coredump.h>

#include "common/faults.h"

/* Recoveries, as sysfs counts them. An FLR follows a reset that has failed. */
struct steps {
	int queue_resets;
	int resets;
	int function_resets;
};

static struct steps steps_since(struct steps before)
{
	return (struct steps){
		(int)sysfs_counter("queue_resets") - before.queue_resets,
		(int)sysfs_counter("resets") - before.resets,
		(int)sysfs_counter("function_resets") - before.function_resets,
	};
}

static struct npu_dump read_dump(void)
{
	struct npu_dump dump;
	FILE *file;

	REQUIRE(EVENTUALLY(coredump_path()));
	file = fopen(coredump_path(), "re");
	REQUIRE(file && fread(&dump, sizeof(dump), 1, file) == 1);
	fclose(file);
	return dump;
}

FIXTURE(fault)
{
	struct tally victim;
	struct tally bystander;
	struct steps before;
};

/* @error is that of the job that the fault strikes, @dump the reason in the devcoredump. */
FIXTURE_VARIANT(fault)
{
	const char *script;
	int error;
	struct steps steps;
	enum npu_dump_reason dump;
};

/* clang-format off */
#define FAULT(name, ...) FIXTURE_VARIANT_ADD(fault, name) { __VA_ARGS__ }

FAULT(brief_stall,		"stall:30");
FAULT(stall,			"stall",			-ETIMEDOUT, { 1, 0, 0 }, NPU_DUMP_STALL);
FAULT(hang,			"hang",				-EIO, { 0, 1, 0 }, NPU_DUMP_HANG);
FAULT(hard_hang,		"hard-hang",			-EIO, { 0, 1, 1 }, NPU_DUMP_HANG);
FAULT(spurious_interrupt,	"spurious-irq");
FAULT(garbled_completion,	"corrupt-completion:garbage",	-EIO);
FAULT(future_completion,	"corrupt-completion:future",	-EIO, { 1, 0, 0 }, NPU_DUMP_COMPLETION);
FAULT(misplaced_completion,	"corrupt-completion:misplaced",	-EIO, { 1, 0, 0 }, NPU_DUMP_COMPLETION);
FAULT(lost_completion,		"corrupt-completion:lost",	-EIO, { 1, 0, 0 }, NPU_DUMP_COMPLETION);
FAULT(dma_error,		"dma-error:job",		-EIO);
FAULT(halt,			"dma-error:system",		-EIO, { 0, 1, 0 }, NPU_DUMP_HALT);
FAULT(sram_parity,		"sram-parity:64");
FAULT(correctable_aer,		"aer:correctable");
FAULT(nonfatal_aer,		"aer:nonfatal");
FAULT(fatal_aer,		"aer:fatal",			-EIO, { 0, 1, 0 });
/* clang-format on */

FIXTURE_SETUP(fault)
{
	faults_begin(variant->dump ? TIMEOUT_MS : NO_TIMEOUT_MS);
	self->victim = tally_create(open_device(NULL), 1);
	self->bystander = tally_create(open_device(NULL), 2);
	self->before = steps_since((struct steps){});
}

FIXTURE_TEARDOWN_PARENT(fault)
{
	faults_end();
}

TEST_F(fault, harms_at_most_the_job_that_it_strikes)
{
	const struct tally *victim = &self->victim, *bystander = &self->bystander;
	struct npu_sync *sync = create_sync(victim->product->dev);
	struct npu_job job = submit_into_fault(victim->queue, victim->program, sync,
					       variant->script);
	struct steps steps;

	for (int i = 0; i < 5; i++)
		submit_job(bystander->queue, bystander->program);

	EXPECT_EQ(variant->error, npu_wait(job, NPU_FOREVER));
	EXPECT_EQ(variant->error ?: 1, sync_file_status(MUST(npu_sync_export_file(sync, 0))));
	EXPECT_EQ(0, npu_queue_finish(bystander->queue));
	EXPECT_EQ(5, tally_count(bystander));
	/* A job that failed may have run, but never twice. */
	EXPECT_TRUE(tally_count(victim) == 1 || (variant->error && !tally_count(victim)));
	EXPECT_TRUE(tally_works(victim));

	steps = steps_since(self->before);
	EXPECT_EQ(variant->steps.queue_resets, steps.queue_resets);
	EXPECT_EQ(variant->steps.resets, steps.resets);
	EXPECT_EQ(variant->steps.function_resets, steps.function_resets);
	if (variant->dump) {
		EXPECT_EQ(NPU_DUMP_MAGIC, read_dump().magic);
		EXPECT_EQ(variant->dump, read_dump().reason);
		EXPECT_LE(1, read_dump().num_queues);
	}
}

FIXTURE(device)
{
	struct npu_device *dev;
	struct tally tally;
	struct steps before;
};

FIXTURE_SETUP(device)
{
	faults_begin(TIMEOUT_MS);
	self->dev = open_device(NULL);
	self->tally = tally_create(self->dev, 1);
	self->before = steps_since((struct steps){});
}

FIXTURE_TEARDOWN_PARENT(device)
{
	faults_end();
}

TEST_F(device, jobs_behind_a_failed_one_are_cancelled_and_never_run)
{
	const struct tally *tally = &self->tally;
	struct npu_job stalled = submit_into_fault(tally->queue, tally->program, NULL, "stall");
	struct npu_job behind = submit_job(tally->queue, tally->program);
	struct npu_job after = submit_after(create_queue(self->dev), tally->program, stalled);

	EXPECT_EQ(-ECANCELED, npu_wait(after, NPU_FOREVER));
	EXPECT_EQ(-ECANCELED, npu_wait(behind, NPU_FOREVER));
	EXPECT_EQ(-ETIMEDOUT, npu_wait(stalled, NPU_FOREVER));
	EXPECT_EQ(0, tally_count(tally));
}

TEST_F(device, lost_interrupts_only_delay_a_waiter_and_a_fence)
{
	const struct tally *tally = &self->tally;
	struct npu_sync *sync = create_sync(self->dev);
	struct npu_job job;

	set_watchdog_timeout(NO_TIMEOUT_MS);
	/* The stall lets each waiter fall asleep first. */
	ASSERT_EQ(0, vm_fault(0, "lost-irq:1000"));
	job = submit_into_fault(tally->queue, tally->program, NULL, "stall:50");
	EXPECT_EQ(0, npu_wait(job, NPU_FOREVER));
	submit_into_fault(tally->queue, tally->program, sync, "stall:50");
	EXPECT_EQ(1, sync_file_status(MUST(npu_sync_export_file(sync, 0))));

	EXPECT_EQ(2, tally_count(tally));
	EXPECT_TRUE(product_runs(product_create(self->dev, 1, 64, 64, 2)));
	EXPECT_EQ(0, steps_since(self->before).resets);
}

TEST_F(device, a_damaged_slot_is_counted_and_loaded_again)
{
	const struct tally *tally = &self->tally;
	long long before = sysfs_counter("parity_errors");

	set_watchdog_timeout(NO_TIMEOUT_MS);
	ASSERT_TRUE(tally_works(tally));
	ASSERT_EQ(0, vm_fault(0, "sram-parity"));
	EXPECT_TRUE(tally_works(tally));
	EXPECT_TRUE(tally_works(tally));
	EXPECT_EQ(before + 1, sysfs_counter("parity_errors"));
}

TEST_F(device, the_watchdog_spares_a_job_that_makes_progress)
{
	uint64_t engine_ns = 0;

	/* If the host was busy while the job was sized, it may be too short: then try a longer one. */
	for (unsigned int ms = 4 * TIMEOUT_MS; engine_ns < 3 * TIMEOUT_MS * 1000000ULL; ms *= 2)
		engine_ns = job_cost(self->tally.queue, slow_program(self->dev, ms)).engine_ns;
	EXPECT_FALSE(coredump_path());
}

TEST_F(device, a_shorter_timeout_applies_once_the_device_has_slept)
{
	const struct tally *tally = &self->tally;
	struct npu_job job;

	/* Once any earlier look is over, the longest timeout leaves the next one 150 s away. */
	set_watchdog_timeout(600000);
	ASSERT_TRUE(tally_works(tally));
	sleep(1);

	set_watchdog_timeout(TIMEOUT_MS);
	job = submit_into_fault(tally->queue, tally->program, NULL, "stall");
	EXPECT_EQ(-ETIMEDOUT, npu_wait(job, NPU_FOREVER));
}

TEST_F(device, a_job_that_ends_just_at_the_timeout_has_one_outcome)
{
	const struct tally *tally = &self->tally;

	/* The watchdog strikes between one timeout and one and a half after the stall begins. */
	for (int ms = TIMEOUT_MS; ms <= TIMEOUT_MS * 3 / 2; ms += TIMEOUT_MS / 16) {
		char stall[32];
		int error;

		snprintf(stall, sizeof(stall), "stall:%d", ms);
		product_clear(tally->product);
		error = npu_wait(submit_into_fault(tally->queue, tally->program, NULL, stall),
				 NPU_FOREVER);
		EXPECT_TRUE(!error || error == -ETIMEDOUT);
		EXPECT_EQ(!error, tally_count(tally));
	}
}

TEST_F_TIMEOUT(device, a_parked_job_that_accumulates_goes_on_exactly_after_a_hard_hang, 120)
{
	const struct tally *tally = &self->tally;
	const int count = 400;
	struct raw_bo y;
	struct raw raw;
	uint64_t job;

	raw_open(&raw);
	job = raw_submit_slow(&raw, count, &y);
	ASSERT_TRUE(EVENTUALLY(*(volatile int32_t *)y.map));
	EXPECT_EQ(-EIO, npu_wait(submit_into_fault(tally->queue, tally->program, NULL, "hard-hang"),
				 NPU_FOREVER));

	EXPECT_EQ(NPU_STATUS_OK, raw_wait(raw.fd, &raw.queue, job).status);
	EXPECT_TRUE(slow_result_is_right(&y, count));
}

TEST_F(device, a_hang_with_no_job_running_fails_nobody)
{
	ASSERT_TRUE(tally_works(&self->tally));
	ASSERT_EQ(0, vm_fault(0, "hang"));
	EXPECT_TRUE(product_runs(product_create(open_device(NULL), 1, 64, 64, 2)));
	EXPECT_TRUE(tally_works(&self->tally));
	EXPECT_EQ(1, steps_since(self->before).resets);
}

struct submitter {
	pthread_t thread;
	struct tally tally;
	atomic_bool stop;
	atomic_int successes;
	int wrong;
};

static void *submit_until_stopped(void *arg)
{
	struct submitter *submitter = arg;
	const struct tally *tally = &submitter->tally;

	while (!submitter->stop) {
		int error;

		product_clear(tally->product);
		for (int i = 0; i < 4; i++)
			submit_job(tally->queue, tally->program);
		error = npu_queue_finish(tally->queue);
		submitter->wrong += error ? tally_count(tally) > 4 : tally_count(tally) != 4;
		submitter->successes += !error;
	}
	return NULL;
}

TEST_F_TIMEOUT(device, submits_from_many_threads_race_with_recovery, 120)
{
	static const char *const scripts[] = {
		"hang", "dma-error:system", "stall", "hard-hang", "corrupt-completion:lost", "aer",
	};
	struct submitter submitters[6] = {};

	for (size_t i = 0; i < ARRAY_SIZE(submitters); i++) {
		submitters[i].tally = tally_create(i % 2 ? self->dev : open_device(NULL), i);
		ASSERT_EQ(0, pthread_create(&submitters[i].thread, NULL, submit_until_stopped,
					    &submitters[i]));
	}
	for (size_t i = 0; i < ARRAY_SIZE(scripts); i++) {
		ASSERT_EQ(0, vm_fault(0, scripts[i]));
		/* Everybody gets going again. */
		for (size_t j = 0; j < ARRAY_SIZE(submitters); j++) {
			int before = submitters[j].successes;

			ASSERT_TRUE(EVENTUALLY(submitters[j].successes > before + 2));
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(submitters); i++) {
		submitters[i].stop = true;
		pthread_join(submitters[i].thread, NULL);
		EXPECT_EQ(0, submitters[i].wrong);
	}
}

TEST_HARNESS_MAIN

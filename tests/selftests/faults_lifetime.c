// SPDX-License-Identifier: GPL-2.0-or-later
/* Jobs, files and buffers that outlive their makers or their device. */

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <kselftest_harness.h>

#include "common/faults.h"
#include "common/process.h"

FIXTURE(lifetime){};

FIXTURE_SETUP(lifetime)
{
	faults_begin(NO_TIMEOUT_MS);
}

FIXTURE_TEARDOWN_PARENT(lifetime)
{
	faults_end();
}

/* Leaves a stalled job that would write to @bo, and a fence behind it. */
static int stall_probe(struct raw *raw, const struct raw_bo *bo)
{
	struct npu_command command = probe_command(bo);
	long before = vm_faults_struck(0);

	MUST(vm_fault(0, "stall@1"));
	raw_submit(raw, &command, (struct drm_npu_submit){});
	REQUIRE(EVENTUALLY(vm_faults_struck(0) > before));
	return raw_fence(raw, raw->queue.id);
}

/* Gives a view of @bo that does not keep its file open. */
static struct raw_bo map_through_dma_buf(const struct raw *raw, struct raw_bo bo)
{
	munmap(bo.map, bo.size);
	bo.map = raw_mmap(MUST(raw_export(raw->fd, bo.handle)), 0, bo.size, PROT_READ | PROT_WRITE);
	REQUIRE(bo.map != MAP_FAILED);
	return bo;
}

FIXTURE(owner){};

FIXTURE_VARIANT(owner)
{
	bool killed;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(owner, closes_its_file) { false };
FIXTURE_VARIANT_ADD(owner, is_killed) { true };
/* clang-format on */

FIXTURE_SETUP(owner)
{
	faults_begin(NO_TIMEOUT_MS);
}

FIXTURE_TEARDOWN_PARENT(owner)
{
	faults_end();
}

TEST_F(owner, and_its_stalled_job_is_cancelled_at_once)
{
	struct tally bystander = tally_create(open_device(NULL), 1);
	struct npu_job queued;
	struct raw_bo bo;
	struct raw raw;
	pid_t holder = 0;
	int fence;

	raw_open(&raw);
	bo = map_through_dma_buf(&raw, raw_alloc(&raw, PAGE, 0));
	fence = stall_probe(&raw, &bo);
	queued = submit_job(bystander.queue, bystander.program);

	if (variant->killed) {
		holder = fork();
		if (!holder)
			_exit(pause());
		ASSERT_LT(0, holder);
	}
	raw_close(&raw);
	if (holder) {
		EXPECT_EQ(-ETIME, npu_wait(queued, 0));
		kill(holder, SIGKILL);
		waitpid(holder, NULL, 0);
	}

	EXPECT_EQ(-ECANCELED, sync_file_status(fence));
	ASSERT_EQ(0, vm_fault(0, "clear"));
	EXPECT_EQ(0, npu_wait(queued, NPU_FOREVER));
	EXPECT_EQ(1, tally_count(&bystander));
	EXPECT_EQ(0, probe_result(&bo));
}

/* The child shares our descriptor table, so what it opens stays ours after its exit. */
TEST_F(lifetime, a_file_and_a_buffer_outlive_the_process_that_made_them)
{
	struct {
		struct raw raw;
		struct raw_bo bo;
		int dma_buf;
	} *made = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
	struct raw *raw = &made->raw, other;
	struct raw_bo *bo = &made->bo;

	if (!child) {
		raw_open(raw);
		*bo = raw_alloc(raw, PAGE, 0);
		made->dma_buf = raw_export(raw->fd, bo->handle);
		_exit(!raw_works(raw));
	}
	ASSERT_TRUE(child_succeeds(child));

	raw->commands.map = raw_mmap(raw->fd, raw->commands.mmap_offset, raw->commands.size,
				     PROT_READ | PROT_WRITE);
	raw->queue = raw_create_queue(raw->fd);
	EXPECT_TRUE(raw_works(raw));
	raw_close(raw);

	raw_open(&other);
	bo->map = raw_mmap(made->dma_buf, 0, PAGE, PROT_READ | PROT_WRITE);
	bo->handle = MUST(raw_import(other.fd, made->dma_buf));
	bo->address = MIB;
	ASSERT_EQ(0, raw_bind(other.fd, bo->handle, bo->address, 0));
	EXPECT_EQ(NPU_STATUS_OK, raw_run(&other, probe_command(bo)).status);
	EXPECT_EQ(PROBE_RESULT, probe_result(bo));
	raw_free(other.fd, bo);
}

FIXTURE(removal){};

FIXTURE_VARIANT(removal)
{
	bool surprise;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(removal, by_surprise) { true };
FIXTURE_VARIANT_ADD(removal, by_button) { false };
/* clang-format on */

FIXTURE_SETUP(removal)
{
	faults_begin(NO_TIMEOUT_MS);
}

FIXTURE_TEARDOWN_PARENT(removal)
{
	faults_end();
}

/* Makes and frees buffers and weights, each with its own DMA mapping, until that is refused. */
static void *churn(void *dev)
{
	static const int8_t zeroes[64 * 64];
	const struct npu_weights_desc desc = { .type = NPU_S8, .k = 64, .n = 64, .data = zeroes };
	void *memory;

	while ((memory = npu_alloc_exportable(dev, 64 * KIB)))
		MUST(npu_free(dev, memory));
	REQUIRE(errno == ENODEV);
	REQUIRE(npu_weights_create(dev, &desc, &(struct npu_weights *){ NULL }) == -ENODEV);
	return NULL;
}

TEST_F_TIMEOUT(removal, ends_jobs_keeps_memory_and_a_new_device_works, 60)
{
	struct npu_device *dev = open_device(NULL);
	struct tally tally = tally_create(dev, 1), fresh;
	char *untouched = alloc_or_fail(dev, 8 * MIB);
	struct npu_sync *sync = create_sync(dev);
	struct npu_job running, waiting;
	pthread_t thread;
	int fence;

	ASSERT_EQ(0, npu_weights_pin(tally.product->weights));
	ASSERT_TRUE(tally_works(&tally));
	running = submit_into_fault(tally.queue, tally.program, sync, "stall");
	waiting = submit_waiting(create_queue(dev), tally.program, sync, 0);
	fence = MUST(npu_sync_export_file(sync, 0));
	ASSERT_EQ(0, pthread_create(&thread, NULL, churn, open_device(NULL)));

	ASSERT_EQ(0, variant->surprise ? vm_fault(0, "remove") : vm_unplug(0));
	EXPECT_EQ(-ENODEV, sync_file_status(fence));
	EXPECT_EQ(-ENODEV, npu_wait(running, NPU_FOREVER));
	EXPECT_GT(0, npu_wait(waiting, NPU_FOREVER));
	EXPECT_EQ(-ENODEV, npu_matmul(dev, &tally.product->desc));
	pthread_join(thread, NULL);

	EXPECT_EQ(1, tally_count(&tally));
	memset(untouched, 1, 8 * MIB);

	ASSERT_TRUE(EVENTUALLY(access(raw_sysfs(), F_OK)));
	/* The slot takes a second to power down. A card that came sooner would be sent away again. */
	sleep(2);
	ASSERT_EQ(0, vm_plug(0));
	ASSERT_TRUE(EVENTUALLY(device_is_present()));
	fresh = tally_create(open_device(NULL), 2);
	npu_close(dev);
	EXPECT_TRUE(tally_works(&fresh));
}

TEST_HARNESS_MAIN

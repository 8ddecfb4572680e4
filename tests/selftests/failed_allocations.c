// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A client makes one of everything, again and again, and each time the next of
 * the kernel's allocations and copies fails. kmemleak has the last word at exit.
 */

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <kselftest_harness.h>
#include <xf86drm.h>

#include "common/gate.h"
#include "common/raw.h"

#define DEBUGFS		"/sys/kernel/debug/"
#define DATA_ADDRESS	(GIB - PAGE) /* so that the buffer needs several page tables */
#define WEIGHTS_ADDRESS (1024 * GIB)

static int fail_nth_fd;
/* Which of the coming allocations fails, from 1, or 0 once one has. */
static long countdown;
static unsigned int refusals;

static bool arm(void)
{
	char text[24];

	if (!countdown)
		return false;
	REQUIRE(pwrite(fail_nth_fd, text, snprintf(text, sizeof(text), "%ld", countdown), 0) > 0);
	return true;
}

static void disarm(void)
{
	char text[24] = "";

	/* Reading copies to us too, so the failure may strike here. Then it was due next. */
	countdown = pread(fail_nth_fd, text, sizeof(text) - 1, 0) > 0 ? strtol(text, NULL, 10) : 1;
	while (pwrite(fail_nth_fd, "0", 1, 0) < 0)
		;
}

/* Gives the result of @call, which may fail once for want of memory, and must then work. */
#define DESPITE_FAILURE(call)                                 \
	({                                                    \
		long result_;                                 \
		bool armed_;                                  \
		do {                                          \
			armed_ = arm();                       \
			result_ = (long)(call);               \
		} while (!succeeded(result_, armed_, #call)); \
		result_;                                      \
	})

static bool succeeded(long result, bool armed, const char *call)
{
	int error = errno;

	if (armed)
		disarm();
	if (result >= 0)
		return true;

	errno = error;
	if (!armed || countdown || (error != ENOMEM && error != EFAULT))
		give_up(__FILE__, __LINE__, call);
	refusals++;
	return false;
}

#define CALL(fd, id, args) DESPITE_FAILURE(raw_ioctl(fd, DRM_IOCTL_NPU_##id, args))

static void use_weights(int fd, int other)
{
	struct drm_npu_bo_create weights = { 3 * PAGE, DRM_NPU_BO_WEIGHTS };
	struct drm_npu_sram_info sram;
	struct drm_npu_query query = { DRM_NPU_QUERY_SRAM, sizeof(sram), (uintptr_t)&sram };
	int dma_buf;
	uint32_t handle;

	CALL(fd, BO_CREATE, &weights);
	DESPITE_FAILURE(raw_bind(fd, weights.handle, WEIGHTS_ADDRESS, 0));
	DESPITE_FAILURE(raw_seal(fd, weights.handle));
	CALL(fd, BO_INFO, &(struct drm_npu_bo_info){ weights.handle });
	dma_buf = (int)DESPITE_FAILURE(raw_export(fd, weights.handle));
	handle = DESPITE_FAILURE(raw_import(other, dma_buf));
	close(dma_buf);

	DESPITE_FAILURE(NPU_IOCTL(other, RESIDENCY, residency, handle, DRM_NPU_RESIDENCY_PREFETCH));
	DESPITE_FAILURE(NPU_IOCTL(other, RESIDENCY, residency, handle, DRM_NPU_RESIDENCY_PIN));
	CALL(other, QUERY, &query);
	REQUIRE(sram.pinned == 3);
}

static void use_import(int fd, int foreign_dma_buf)
{
	uint32_t handle = DESPITE_FAILURE(raw_import(fd, foreign_dma_buf));

	DESPITE_FAILURE(raw_bind(fd, handle, MIB, 0));
	DESPITE_FAILURE(raw_unbind(fd, MIB));
}

/* The job waits for a fence and for another queue, and signals a syncobj of each kind. */
static void run_job(int fd, const struct raw_bo *data)
{
	struct drm_npu_queue_create first = {}, second = {};
	struct drm_npu_sync syncs[] = {
		{ DRM_NPU_SYNC_WAIT },
		{ DRM_NPU_SYNC_SIGNAL },
		{ DRM_NPU_SYNC_SIGNAL, .point = 1 },
		{ DRM_NPU_SYNC_WAIT_JOB, .point = 1 },
	};
	struct drm_npu_submit submit = { .num_syncs = 1, .syncs = (uintptr_t)syncs };
	struct gate gate = gate_close();
	int events = eventfd(0, 0);

	for (int i = 0; i < 3; i++)
		REQUIRE(!drmSyncobjCreate(fd, 0, &syncs[i].handle));
	REQUIRE(!drmSyncobjImportSyncFile(fd, syncs[0].handle, gate.sync_file));
	*(struct npu_command *)((char *)data->map + PAGE) = probe_command(data);

	CALL(fd, QUEUE_CREATE, &first);
	CALL(fd, QUEUE_CREATE, &second);
	DESPITE_FAILURE(NPU_IOCTL(fd, QUEUE_EVENTFD, queue_eventfd, second.queue, events));
	submit.queue = first.queue;
	CALL(fd, SUBMIT, &submit);

	syncs[3].handle = first.queue;
	submit.queue = second.queue;
	submit.commands = data->address + PAGE;
	submit.num_commands = 1;
	submit.num_syncs = ARRAY_SIZE(syncs);
	CALL(fd, SUBMIT, &submit);
	DESPITE_FAILURE(raw_unbind(fd, data->address));

	gate_open(&gate);
	DESPITE_FAILURE(NPU_IOCTL(fd, WAIT, wait, second.queue, 0, submit.seqno, INT64_MAX));
	REQUIRE(probe_result(data) == PROBE_RESULT);
	DESPITE_FAILURE(NPU_IOCTL(fd, QUEUE_DESTROY, queue_destroy, first.queue));
}

static void use_everything(const char *node, int foreign_dma_buf)
{
	const int fd = (int)DESPITE_FAILURE(open(node, O_RDWR)), other = raw_open_node();
	struct drm_npu_bo_create create = { 2 * PAGE };
	struct raw_bo data = { .address = DATA_ADDRESS };

	CALL(fd, BO_CREATE, &create);
	DESPITE_FAILURE(raw_bind(fd, create.handle, data.address, 0));
	DESPITE_FAILURE(
		data.map = raw_mmap(fd, create.mmap_offset, create.size, PROT_READ | PROT_WRITE));
	use_weights(fd, other);
	use_import(fd, foreign_dma_buf);
	run_job(fd, &data);

	munmap(data.map, create.size);
	/* Also a dma-buf whose number could not be copied out. */
	closefrom(fd);
}

static void let_all_allocations_fail(bool all)
{
	static const char *const knobs[] = {
		"failslab/ignore-gfp-wait",
		"fail_page_alloc/ignore-gfp-wait",
		"fail_page_alloc/ignore-gfp-highmem",
		"fail_page_alloc/min-order",
		"failslab/verbose",
		"fail_page_alloc/verbose",
		"fail_usercopy/verbose",
	};

	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++)
		REQUIRE(!write_text(all ? "0" : "1", DEBUGFS "%s", knobs[i]));
}

FIXTURE(kernel){};

FIXTURE_SETUP(kernel)
{
	let_all_allocations_fail(true);
}

FIXTURE_TEARDOWN_PARENT(kernel)
{
	let_all_allocations_fail(false);
}

TEST_F_TIMEOUT(kernel, each_failure_gives_an_error_changes_nothing_and_leaks_nothing, 240)
{
	const int observer = raw_open_node();
	int foreign_dma_buf = vgem_create(open_vgem(), &(uint32_t){ 0 });
	const long long references = module_references();
	char node[32];
	long nth = 0;

	snprintf(node, sizeof(node), "/proc/self/fd/%d", observer);
	fail_nth_fd = open("/proc/thread-self/fail-nth", O_RDWR);
	ASSERT_LE(0, fail_nth_fd);
	do {
		countdown = ++nth;
		use_everything(node, foreign_dma_buf);
	} while (!countdown);

	ksft_print_msg("%ld failures, of which %u were reported\n", nth - 1, refusals);
	EXPECT_LT(50, refusals);
	EXPECT_TRUE(EVENTUALLY(!raw_sram_info(observer).used));
	EXPECT_TRUE(EVENTUALLY(module_references() == references));
	EXPECT_FALSE(strstr(read_text(DEBUGFS "dma_buf/bufinfo"), strrchr(raw_sysfs(), '/') + 1));
}

TEST_HARNESS_MAIN

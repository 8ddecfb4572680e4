// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Seeded random sequences of ioctls, mostly sensible, beside a client that must
 * not notice. NPU_RANDOM_SECONDS makes it go on with new seeds for that long,
 * and NPU_TEST_SEED is the first.
 */

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <time.h>

#include <kselftest_harness.h>
#include <xf86drm.h>

#include "common/process.h"
#include "common/raw.h"

#define THREADS	  2
#define FILES	  2
#define STEPS	  1500
#define MIN_SEEDS 4
/* So few that random choices often meet. */
#define IDS    6
#define PLACES 8

struct caller {
	pthread_t thread;
	unsigned short state[3];
	const int *files;
	int eventfd;
	unsigned int successes[32];
};

static uint32_t below(struct caller *caller, uint32_t limit)
{
	return nrand48(caller->state) % limit;
}

/* @value, or now and then one from the edges of the types. */
static uint64_t mostly(struct caller *caller, uint64_t value)
{
	static const uint64_t edges[] = {
		0, 1, 3, PAGE - 1, INT32_MAX, UINT32_MAX, 1ULL << 48, INT64_MAX, -PAGE, UINT64_MAX,
	};

	return below(caller, 24) ? value : edges[below(caller, ARRAY_SIZE(edges))];
}

static uint32_t any_id(struct caller *caller)
{
	return mostly(caller, 1 + below(caller, IDS));
}

static uint32_t any_of(struct caller *caller, uint32_t choices)
{
	return mostly(caller, below(caller, choices));
}

/* Neighbouring places can overlap, and lie on both sides of a page table's end. */
static uint64_t any_address(struct caller *caller)
{
	return mostly(caller, GIB + (below(caller, PLACES) - PLACES / 2LL) * 8 * PAGE);
}

static uint64_t any_pointer(struct caller *caller, void *good)
{
	return below(caller, 24) ? (uintptr_t)good : below(caller, 2) * -PAGE;
}

static int query(struct caller *caller, int fd)
{
	char answer[512];

	return NPU_IOCTL(fd, QUERY, query, any_of(caller, 3), below(caller, sizeof(answer)),
			 any_pointer(caller, answer));
}

static int create(struct caller *caller, int fd)
{
	uint64_t size = below(caller, 24) ? below(caller, 12 * PAGE) : -1ULL << below(caller, 64);

	return NPU_IOCTL(fd, BO_CREATE, bo_create, size, any_of(caller, 2));
}

static int close_handle(struct caller *caller, int fd)
{
	return raw_ioctl(fd, DRM_IOCTL_GEM_CLOSE, &(struct drm_gem_close){ any_id(caller) });
}

static int bind_buffer(struct caller *caller, int fd)
{
	return raw_bind(fd, any_id(caller), any_address(caller), any_of(caller, 2));
}

static int unbind(struct caller *caller, int fd)
{
	return raw_unbind(fd, any_address(caller));
}

static int seal(struct caller *caller, int fd)
{
	return NPU_IOCTL(fd, SEAL, seal, any_id(caller), mostly(caller, 0));
}

static int steer(struct caller *caller, int fd)
{
	return NPU_IOCTL(fd, RESIDENCY, residency, any_id(caller), any_of(caller, 3));
}

static int share(struct caller *caller, int fd)
{
	int dma_buf = raw_export(fd, any_id(caller)), handle;

	if (dma_buf < 0)
		return dma_buf;
	handle = raw_import(caller->files[below(caller, FILES)], dma_buf);
	close(dma_buf);
	return handle < 0 ? handle : 0;
}

static int write_command(struct caller *caller, int fd)
{
	struct drm_npu_bo_info info = { .handle = any_id(caller) };
	int error = raw_ioctl(fd, DRM_IOCTL_NPU_BO_INFO, &info);
	struct npu_command *command;

	if (error)
		return error;
	command = raw_mmap(fd, info.mmap_offset, PAGE, PROT_READ | PROT_WRITE);
	if (command == MAP_FAILED)
		return -errno;
	*command = scale_command(any_address(caller), 1 + below(caller, 2000), any_address(caller),
				 any_address(caller));
	if (below(caller, 2)) {
		command->w.type = 0;
		command->format.type = NPU_ELEM_S8;
	}
	return munmap(command, PAGE);
}

static int create_a_queue(struct caller *caller, int fd)
{
	return NPU_IOCTL(fd, QUEUE_CREATE, queue_create, any_of(caller, 3));
}

static int destroy_queue(struct caller *caller, int fd)
{
	return NPU_IOCTL(fd, QUEUE_DESTROY, queue_destroy, any_id(caller), mostly(caller, 0));
}

static int set_eventfd(struct caller *caller, int fd)
{
	return NPU_IOCTL(fd, QUEUE_EVENTFD, queue_eventfd, any_id(caller),
			 (int)mostly(caller, caller->eventfd));
}

static int submit(struct caller *caller, int fd)
{
	struct drm_npu_sync syncs[3];

	for (size_t i = 0; i < ARRAY_SIZE(syncs); i++)
		syncs[i] = (struct drm_npu_sync){ any_of(caller, 3), any_id(caller),
						  mostly(caller, below(caller, 4)) };
	return NPU_IOCTL(fd, SUBMIT, submit, any_id(caller),
			 any_of(caller, 4) | DRM_NPU_SUBMIT_NONBLOCK, any_address(caller),
			 any_of(caller, 2), below(caller, 2) * below(caller, ARRAY_SIZE(syncs) + 1),
			 any_pointer(caller, syncs));
}

static int poll_job(struct caller *caller, int fd)
{
	return NPU_IOCTL(fd, WAIT, wait, any_id(caller), mostly(caller, 0),
			 mostly(caller, below(caller, 4)), 0);
}

static int replace_syncobj(struct caller *caller, int fd)
{
	raw_ioctl(fd, DRM_IOCTL_SYNCOBJ_DESTROY, &(struct drm_syncobj_destroy){ any_id(caller) });
	return raw_ioctl(fd, DRM_IOCTL_SYNCOBJ_CREATE,
			 &(struct drm_syncobj_create){ .flags = any_of(caller, 2) });
}

static int (*const calls[])(struct caller *caller, int fd) = {
	query,	create, close_handle,  bind_buffer,    bind_buffer,	unbind,	     seal,
	steer,	share,	write_command, create_a_queue, destroy_queue,	set_eventfd, submit,
	submit, submit, submit,	       poll_job,       replace_syncobj,
};

static bool is_refusal(int error)
{
	static const int refusals[] = {
		EINVAL, ENOENT, EFAULT, EEXIST,	  EBUSY,  E2BIG, ENOSPC,
		EAGAIN, ETIME,	EPERM,	EALREADY, EACCES, EBADF, ESTALE,
	};

	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		if (error == -refusals[i])
			return true;
	}
	return false;
}

static void *call_at_random(void *arg)
{
	struct caller *caller = arg;

	for (int step = 0; step < STEPS; step++) {
		uint32_t call = below(caller, ARRAY_SIZE(calls));
		int error = calls[call](caller, caller->files[below(caller, FILES)]);

		if (error && !is_refusal(error)) {
			ksft_print_msg("call %u of step %d gave %d\n", call, step, error);
			_exit(KSFT_FAIL);
		}
		caller->successes[call] += !error;
	}
	return NULL;
}

FIXTURE(random){};

FIXTURE_SETUP(random)
{
}

FIXTURE_TEARDOWN(random)
{
}

TEST_F_TIMEOUT(random, calls_succeed_or_are_refused_and_disturb_nobody, 24 * 3600)
{
	const time_t end = time(NULL) + number_from_environment("NPU_RANDOM_SECONDS", 0);
	const unsigned int first = number_from_environment("NPU_TEST_SEED", 1);
	struct npu_device *dev = open_device(NULL);
	struct product *product = product_create(dev, 4, 256, 64, 1);
	struct caller callers[THREADS] = {};
	const int events = eventfd(0, 0);
	struct npu_info info;
	unsigned int seed;

	for (seed = first; seed < first + MIN_SEEDS || time(NULL) < end; seed++) {
		const int files[FILES] = { raw_open_node(), raw_open_node() };

		ksft_print_msg("seed %u\n", seed);
		for (int i = 0; i < THREADS; i++) {
			memcpy(callers[i].state, (unsigned short[]){ seed >> 16, i, seed },
			       sizeof(callers[i].state));
			callers[i].files = files;
			callers[i].eventfd = events;
			ASSERT_EQ(0, pthread_create(&callers[i].thread, NULL, call_at_random,
						    &callers[i]));
		}
		for (int i = 0; i < THREADS; i++) {
			for (; pthread_tryjoin_np(callers[i].thread, NULL); usleep(2000))
				ASSERT_TRUE(product_runs(product));
		}
		for (int i = 0; i < FILES; i++)
			close(files[i]);
		ASSERT_TRUE(EVENTUALLY(!npu_get_info(dev, &info) &&
				       info.sram_used_bytes == info.sram_resident_bytes));
	}

	ksft_print_msg("%u calls\n", (seed - first) * THREADS * STEPS);
	/* The sequences do get past the checks of arguments. */
	for (size_t call = 0; call < ARRAY_SIZE(calls); call++) {
		if (!callers[0].successes[call])
			TH_LOG("call %zu never succeeded", call);
		EXPECT_LT(0, callers[0].successes[call]);
	}
}

TEST_HARNESS_MAIN

/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_QUEUE_H
#define NPU_QUEUE_H

#include <linux/dma-fence.h>
#include <linux/kref.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include <npu/rings.h>

#include "npu_vm.h"
#include "npu_watchdog.h"

struct drm_device;
struct drm_file;
struct npu_client;

/* How many runs of failed jobs a queue remembers, for jobs that name one as a dependency. */
#define NPU_QUEUE_FAILURES 32

/**
 * struct npu_dependencies - What a job has to wait for.
 * @count: Entries in @fences.
 * @signalled: How many of them, from the first, have been seen to signal.
 * @failed: Whether any of those, or one that was never listed, had an error.
 * @fences: A reference of each.
 */
struct npu_dependencies {
	unsigned int count;
	unsigned int signalled;
	bool failed;
	struct dma_fence *fences[];
};

/**
 * struct npu_job - What the driver keeps of a job until it retires it.
 * @epoch: The &npu_vm.epoch that it was submitted in.
 * @fence: Its fence, if anybody has asked for one.
 * @dependencies: What it waits for, or NULL.
 * @awaited: Whether its completion is worth an interrupt.
 */
struct npu_job {
	u64 epoch;
	struct dma_fence *fence;
	struct npu_dependencies *dependencies;
	bool awaited;
};

/**
 * struct npu_failure - Consecutive jobs that failed or were cancelled.
 * @first: The first of them.
 * @last: The last, or 0 if the entry is unused.
 */
struct npu_failure {
	u64 first;
	u64 last;
};

/**
 * struct npu_queue - A ring of jobs. Always @retired <= @rung <= @submitted.
 * @refcount: Held by its file, its fences and each ioctl that uses it.
 * @rcu: It is looked up under RCU.
 * @npu: The device, of which it holds a reference.
 * @vm: The address space of its jobs. Valid until the queue is destroyed.
 * @vm_link: In &npu_vm.queues.
 * @id: Its number on the device.
 * @priority: Its weight there.
 * @regs: Its registers.
 * @area_bo: The memory of @area.
 * @completions_bo: The memory of @completions, which its file may map.
 * @area: Its ring and save area.
 * @completions: What became of its last jobs.
 * @fence_context: The timeline of its fences.
 * @live: Whether the device is to know it. Under &npu_device.hw_lock.
 * @progress: When it last moved. Under the same lock.
 * @lock: Protects all from here to @jobs, and is the lock of its fences.
 * @attached: Whether the device has the queue, so that @regs may be touched.
 * @error: 0, or why it takes no more jobs.
 * @submitted: The last job accepted.
 * @rung: The last job that the device may run. The next one has dependencies.
 * @retired: The last job whose completion the driver has dealt with.
 * @armed: The first awaited job, at which the device interrupts, or 0.
 * @busy: Whether @tick_work is keeping an eye on it, and it keeps the device awake.
 * @ticked: What @submitted was at the last tick.
 * @eventfd: Signalled when jobs retire, or NULL.
 * @usage: What its retired jobs read, and its engine time up to when it was last detached.
 * @failures: Its latest failures, newest at @last_failure.
 * @last_failure: See @failures.
 * @forgotten: The last failed job that has dropped out of @failures, or 0.
 * @jobs: Job n, from @retired + 1 to @submitted, is entry n % NPU_QUEUE_DEPTH.
 * @wait: Woken when an awaited job retires.
 * @blocker: The fence that @blocker_cb was last added to. Belongs to @release_work.
 * @blocker_cb: Queues @release_work.
 * @release_work: Rings the jobs whose dependencies have signalled.
 * @tick_work: Retires the jobs that nobody awaits.
 * @free_work: Frees it, since a fence may drop the last reference anywhere.
 */
struct npu_queue {
	struct kref refcount;
	struct rcu_head rcu;
	struct npu_device *npu;
	struct npu_vm *vm;
	struct list_head vm_link;
	u32 id;
	enum npu_hw_priority priority;
	void __iomem *regs;
	struct npu_bo *area_bo;
	struct npu_bo *completions_bo;
	struct npu_queue_area *area;
	struct npu_completion *completions;
	u64 fence_context;
	bool live;
	struct npu_progress progress;

	spinlock_t lock; /* see above */
	bool attached;
	int error;
	u64 submitted;
	u64 rung;
	u64 retired;
	u64 armed;
	bool busy;
	u64 ticked;
	struct eventfd_ctx *eventfd;
	struct npu_usage usage;
	struct npu_failure failures[NPU_QUEUE_FAILURES];
	unsigned int last_failure;
	u64 forgotten;
	struct npu_job jobs[NPU_QUEUE_DEPTH];

	wait_queue_head_t wait;
	struct dma_fence *blocker;
	struct dma_fence_cb blocker_cb;
	struct work_struct release_work;
	struct delayed_work tick_work;
	struct work_struct free_work;
};

static inline struct npu_job *npu_queue_job(struct npu_queue *queue, u64 seqno)
{
	return &queue->jobs[seqno % NPU_QUEUE_DEPTH];
}

/* npu_queue.c: a queue's life. */
struct npu_queue *npu_queue_lookup(struct npu_client *client, u32 id);
void npu_queue_put(struct npu_queue *queue);
DEFINE_FREE(npu_queue, struct npu_queue *, npu_queue_put(_T))

void npu_queue_load(struct npu_queue *queue);
void npu_queue_attach(struct npu_queue *queue);
void npu_queue_detach(struct npu_queue *queue);
void npu_queue_hand_over(struct npu_queue *queue);
void npu_queue_take_back(struct npu_queue *queue);
void npu_queue_add_usage(struct npu_queue *queue, struct npu_usage *total);
void npu_queue_close_all(struct drm_file *file);

int npu_queue_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int npu_queue_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int npu_queue_eventfd_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

/* npu_job.c: the jobs in it. */
void npu_queue_init_jobs(struct npu_queue *queue);
u64 npu_queue_push_locked(struct npu_queue *queue, const struct npu_ring_entry *entry,
			  struct npu_dependencies *dependencies);
void npu_queue_await_locked(struct npu_queue *queue, u64 seqno);
bool npu_queue_peek(struct npu_queue *queue, u64 seqno, int *error);
int npu_queue_past_result_locked(struct npu_queue *queue, u64 seqno);
void npu_queue_retire_locked(struct npu_queue *queue);
void npu_queue_retire(struct npu_queue *queue);
u64 npu_queue_oldest_epoch(struct npu_queue *queue);
u64 npu_queue_last_begun(struct npu_queue *queue);
void npu_queue_fail_through(struct npu_queue *queue, u64 last, enum npu_status status);
void npu_queue_abort(struct npu_queue *queue, enum npu_status status);
void npu_dependencies_free(struct npu_dependencies *dependencies);

#endif /* NPU_QUEUE_H */

// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The jobs of a queue, from the ring to their retirement. */

#include <linux/eventfd.h>

#include "npu_drv.h"
#include "npu_fence.h"
#include "npu_pm.h"
#include "npu_queue.h"
#include "npu_sram.h"
#include "npu_status.h"
#include "npu_trace.h"
#include "npu_vm.h"

/**
 * DOC: A job's life
 *
 * A submit writes the job into its ring entry and rings the doorbell. If the job
 * has dependencies, or is behind one that has, only the doorbell is held back:
 * a work item rings it when their fences have signalled. There is no scheduler,
 * since the device arbitrates among queues by itself.
 *
 * The device writes the completion to memory that the client polls, so as a rule
 * the job ends with no interrupt and no call into the driver. The driver retires
 * it when it next looks: in a submit, or in a tick that runs while the queue is
 * busy. Only a job that is awaited, by a sleeper, an eventfd or a fence with
 * signalling enabled, raises an interrupt.
 */

#define NPU_TICK msecs_to_jiffies(20)

static struct npu_completion *npu_queue_completion(struct npu_queue *queue, u64 seqno)
{
	return &queue->completions[seqno % NPU_QUEUE_DEPTH];
}

/**
 * npu_queue_peek() - Read a job's completion. Needs no lock.
 * @queue: The queue.
 * @seqno: The job.
 * @error: Receives 0 or the error that its fence is to have.
 *
 * Return: Whether the completion is there: the job has ended, and not long ago.
 */
bool npu_queue_peek(struct npu_queue *queue, u64 seqno, int *error)
{
	struct npu_completion *completion = npu_queue_completion(queue, seqno);
	u64 failed;

	if (le64_to_cpu(READ_ONCE(completion->seqno)) != seqno)
		return false;

	/* The sequence number is cleared before the rest changes, and written after. */
	dma_rmb();
	failed = le64_to_cpu(READ_ONCE(completion->failed_seqno));
	if (failed >= seqno)
		*error = npu_failure_info(le32_to_cpu(READ_ONCE(completion->status)))->error;
	else
		*error = failed ? -ECANCELED : 0;
	dma_rmb();

	return le64_to_cpu(READ_ONCE(completion->seqno)) == seqno;
}

static void npu_queue_note_failure(struct npu_queue *queue, u64 seqno)
{
	struct npu_failure *failure = &queue->failures[queue->last_failure];

	if (!failure->last || failure->last + 1 != seqno) {
		queue->last_failure = (queue->last_failure + 1) % NPU_QUEUE_FAILURES;
		failure = &queue->failures[queue->last_failure];
		queue->forgotten = failure->last;
		failure->first = seqno;
	}
	failure->last = seqno;
}

/* For a retired job, gives 0, -ECANCELED if it failed, or -ESTALE if that is no longer known. */
int npu_queue_past_result_locked(struct npu_queue *queue, u64 seqno)
{
	lockdep_assert_held(&queue->lock);

	for (int i = 0; i < NPU_QUEUE_FAILURES; i++)
		if (seqno >= queue->failures[i].first && seqno <= queue->failures[i].last)
			return -ECANCELED;

	return seqno <= queue->forgotten ? -ESTALE : 0;
}

static void npu_queue_arm(struct npu_queue *queue, u64 seqno)
{
	queue->armed = seqno;
	set_bit(queue->id, queue->npu->armed);
	if (queue->attached)
		writel(seqno, queue->regs + NPU_QREG_NOTIFY);
}

/* Has a job that is not yet retired raise an interrupt: at once, if it has ended. */
void npu_queue_await_locked(struct npu_queue *queue, u64 seqno)
{
	lockdep_assert_held(&queue->lock);

	npu_queue_job(queue, seqno)->awaited = true;
	if (!queue->armed || seqno < queue->armed)
		npu_queue_arm(queue, seqno);
}

static void npu_queue_rearm(struct npu_queue *queue)
{
	for (u64 seqno = queue->retired + 1; seqno <= queue->submitted; seqno++) {
		if (npu_queue_job(queue, seqno)->awaited) {
			npu_queue_arm(queue, seqno);
			return;
		}
	}
	queue->armed = 0;
	clear_bit(queue->id, queue->npu->armed);
}

static void npu_queue_retire_next(struct npu_queue *queue, int error)
{
	u64 seqno = queue->retired + 1;
	struct dma_fence *fence = npu_queue_job(queue, seqno)->fence;
	const struct npu_completion *completion = npu_queue_completion(queue, seqno);
	const __le64 *counters = completion->counters;

	trace_npu_job_retire(queue, completion, error);
	queue->usage.weight_sram_bytes += le64_to_cpu(counters[NPU_COUNTER_WEIGHT_SRAM_BYTES]);
	queue->usage.weight_link_bytes += le64_to_cpu(counters[NPU_COUNTER_WEIGHT_LINK_BYTES]);
	WRITE_ONCE(queue->retired, seqno);
	if (error)
		npu_queue_note_failure(queue, seqno);
	if (!fence)
		return;

	if (!test_bit(DMA_FENCE_FLAG_SIGNALED_BIT, &fence->flags)) {
		if (error)
			dma_fence_set_error(fence, error);
		dma_fence_signal_locked(fence);
	}
	dma_fence_put(fence);
}

/* Deals with the jobs that have ended. Whatever the device writes, only those that it was given. */
void npu_queue_retire_locked(struct npu_queue *queue)
{
	u64 before = queue->retired;
	int error;

	lockdep_assert_held(&queue->lock);

	while (queue->retired != queue->rung && npu_queue_peek(queue, queue->retired + 1, &error))
		npu_queue_retire_next(queue, error);
	if (queue->retired == before)
		return;

	if (queue->armed && queue->armed <= queue->retired) {
		npu_queue_rearm(queue);
		wake_up_all(&queue->wait);
	}
	if (queue->eventfd)
		eventfd_signal(queue->eventfd);
}

void npu_queue_retire(struct npu_queue *queue)
{
	scoped_guard(spinlock_irqsave, &queue->lock)
		npu_queue_retire_locked(queue);
}

/* Gives the epoch of the oldest job that has not ended, or U64_MAX. */
u64 npu_queue_oldest_epoch(struct npu_queue *queue)
{
	u64 epoch = U64_MAX;

	scoped_guard(spinlock_irq, &queue->lock) {
		npu_queue_retire_locked(queue);
		if (queue->retired != queue->submitted)
			epoch = npu_queue_job(queue, queue->retired + 1)->epoch;
	}
	return epoch;
}

static void npu_queue_set_idle(struct npu_queue *queue)
{
	if (queue->busy)
		npu_pm_release(queue->npu);
	queue->busy = false;
}

static void npu_queue_tick_work(struct work_struct *work)
{
	struct npu_queue *queue = container_of(work, struct npu_queue, tick_work.work);

	scoped_guard(spinlock_irq, &queue->lock) {
		npu_queue_retire_locked(queue);

		/* A whole tick must pass in peace, or a busy client would restart it each time. */
		if (queue->retired == queue->submitted && queue->ticked == queue->submitted)
			npu_queue_set_idle(queue);
		queue->ticked = queue->submitted;
		if (queue->busy)
			queue_delayed_work(npu_cleanup_wq, &queue->tick_work, NPU_TICK);
	}

	npu_sram_poll(queue->npu);
	npu_vm_reap(queue->vm);
}

void npu_dependencies_free(struct npu_dependencies *dependencies)
{
	if (!dependencies)
		return;

	for (unsigned int i = 0; i < dependencies->count; i++)
		dma_fence_put(dependencies->fences[i]);
	kfree(dependencies);
}

/* Gives the device the jobs up to the next that has dependencies, and those to the work. */
static void npu_queue_ring(struct npu_queue *queue)
{
	u64 before = queue->rung;

	while (queue->rung != queue->submitted) {
		if (npu_queue_job(queue, queue->rung + 1)->dependencies) {
			queue_work(queue->npu->fence_wq, &queue->release_work);
			break;
		}
		queue->rung++;
		trace_npu_job_ready(queue, queue->rung);
	}

	if (queue->rung != before && queue->attached)
		writel(queue->rung, queue->regs + NPU_QREG_DOORBELL);
}

static void npu_queue_unblock(struct dma_fence *fence, struct dma_fence_cb *cb)
{
	struct npu_queue *queue = container_of(cb, struct npu_queue, blocker_cb);

	queue_work(queue->npu->fence_wq, &queue->release_work);
}

/* Returns false if it had to leave a callback on one of them. */
static bool npu_queue_pass(struct npu_queue *queue, struct npu_dependencies *dependencies)
{
	for (; dependencies->signalled < dependencies->count; dependencies->signalled++) {
		struct dma_fence *fence = dependencies->fences[dependencies->signalled];

		if (!dma_fence_add_callback(fence, &queue->blocker_cb, npu_queue_unblock)) {
			queue->blocker = fence;
			return false;
		}
		if (npu_fence_failed(fence))
			dependencies->failed = true;
	}
	queue->blocker = NULL;
	return true;
}

/* Queued once when a job with dependencies is next to be rung, then by each of its blockers. */
static void npu_queue_release_work(struct work_struct *work)
{
	struct npu_queue *queue = container_of(work, struct npu_queue, release_work);
	/* Nothing else moves @rung while that job holds it back. */
	u64 seqno = queue->rung + 1;
	struct npu_job *job = npu_queue_job(queue, seqno);
	struct npu_dependencies *dependencies = job->dependencies;
	bool cookie = dma_fence_begin_signalling();

	if (npu_queue_pass(queue, dependencies)) {
		if (dependencies->failed)
			queue->area->ring[seqno % NPU_QUEUE_DEPTH].status =
				cpu_to_le16(NPU_STATUS_DEPENDENCY);

		scoped_guard(spinlock_irq, &queue->lock) {
			job->dependencies = NULL;
			npu_queue_ring(queue);
		}
		npu_dependencies_free(dependencies);
	}
	dma_fence_end_signalling(cookie);
}

/**
 * npu_queue_push_locked() - Add a job to a queue that has room and no error.
 * @queue: The queue.
 * @entry: The job.
 * @dependencies: What it waits for, which the queue will free, or NULL.
 *
 * If the queue was not busy, the caller must go on to npu_pm_wake().
 *
 * Return: Its sequence number.
 */
u64 npu_queue_push_locked(struct npu_queue *queue, const struct npu_ring_entry *entry,
			  struct npu_dependencies *dependencies)
{
	u64 seqno = ++queue->submitted;

	lockdep_assert_held(&queue->lock);

	queue->area->ring[seqno % NPU_QUEUE_DEPTH] = *entry;
	*npu_queue_job(queue, seqno) = (struct npu_job){
		.epoch = READ_ONCE(queue->vm->epoch),
		.dependencies = dependencies,
	};
	trace_npu_job_submit(queue, seqno, entry, dependencies ? dependencies->count : 0);

	if (queue->rung + 1 == seqno)
		npu_queue_ring(queue);
	if (queue->eventfd)
		npu_queue_await_locked(queue, seqno);
	if (!queue->busy) {
		queue->busy = true;
		npu_pm_hold(queue->npu);
		queue_delayed_work(npu_cleanup_wq, &queue->tick_work, NPU_TICK);
	}
	return seqno;
}

/* Writes a completion as the device would. */
static void npu_queue_write_failure(struct npu_queue *queue, u64 seqno, enum npu_status status)
{
	struct npu_completion *completion = npu_queue_completion(queue, seqno);

	WRITE_ONCE(completion->seqno, 0);
	/* Readers check the sequence number before and after they read the rest. */
	smp_wmb();
	*completion = (struct npu_completion){
		.failed_seqno = cpu_to_le64(seqno),
		.status = cpu_to_le32(status),
	};
	/* As above. */
	smp_wmb();
	WRITE_ONCE(completion->seqno, cpu_to_le64(seqno));
}

/* Gives the jobs up to @last that have no completion one with @status, and retires them. */
static void npu_queue_fail_locked(struct npu_queue *queue, u64 last, enum npu_status status)
{
	npu_queue_retire_locked(queue);
	while (queue->retired < last) {
		npu_queue_write_failure(queue, queue->retired + 1, status);
		npu_queue_retire_locked(queue);
	}
}

/* The same for a queue that the device does not have. @last must have been rung. */
void npu_queue_fail_through(struct npu_queue *queue, u64 last, enum npu_status status)
{
	scoped_guard(spinlock_irq, &queue->lock)
		npu_queue_fail_locked(queue, last, status);
}

/*
 * For a queue that the device does not have: gives the last job that was begun
 * and cannot be continued, if any job up to it has no completion. Otherwise 0.
 */
u64 npu_queue_last_begun(struct npu_queue *queue)
{
	const struct npu_queue_save *save = &queue->area->save;
	u64 last = le64_to_cpu(save->seqno);

	if (last && le32_to_cpu(save->state) == NPU_SAVE_PARKED)
		last--;

	scoped_guard(spinlock_irq, &queue->lock) {
		npu_queue_retire_locked(queue);
		last = min(last, queue->rung);
		if (last <= queue->retired)
			last = 0;
	}
	return last;
}

/**
 * npu_queue_abort() - End all the jobs of a queue, in order, and refuse new ones.
 * @queue: A queue that the device no longer has, with &npu_device.hw_lock held.
 * @status: %NPU_STATUS_CANCELLED or %NPU_STATUS_NO_DEVICE, for the unfinished jobs.
 */
void npu_queue_abort(struct npu_queue *queue, enum npu_status status)
{
	lockdep_assert_held(&queue->npu->hw_lock);

	disable_work_sync(&queue->release_work);
	if (queue->blocker)
		dma_fence_remove_callback(queue->blocker, &queue->blocker_cb);
	queue->blocker = NULL;

	scoped_guard(spinlock_irq, &queue->lock) {
		queue->attached = false;
		queue->error = status == NPU_STATUS_NO_DEVICE ? -ENODEV : -ENOENT;
		queue->rung = queue->submitted;
		npu_queue_fail_locked(queue, queue->submitted, status);
		npu_queue_set_idle(queue);
	}

	/* Outside the lock, as the fences may be anyone's. No job will use these entries again. */
	for (int i = 0; i < NPU_QUEUE_DEPTH; i++) {
		npu_dependencies_free(queue->jobs[i].dependencies);
		queue->jobs[i].dependencies = NULL;
	}
}

void npu_queue_init_jobs(struct npu_queue *queue)
{
	spin_lock_init(&queue->lock);
	init_waitqueue_head(&queue->wait);
	INIT_WORK(&queue->release_work, npu_queue_release_work);
	INIT_DELAYED_WORK(&queue->tick_work, npu_queue_tick_work);
	queue->fence_context = dma_fence_context_alloc(1);
}

// SPDX-License-Identifier: GPL-2.0-only OR MIT

#include <linux/io.h>
#include <linux/module.h>

#include "npu_coredump.h"
#include "npu_device.h"
#include "npu_queue.h"
#include "npu_watchdog.h"

/**
 * DOC: Watchdog
 *
 * It goes by progress, never by how long a job has run, and does the least that
 * gets work moving again:
 *
 * 1. It retires what is complete, in case an interrupt was lost.
 * 2. It takes a queue that has not moved for a timeout off the device, and puts
 *    it back. That is harmless if the queue merely waited for its turn. A job
 *    that was holding up the engine fails, as does one whose completion is lost.
 * 3. If the device does not obey, npu_device_sync() resets it, and if it ignores
 *    that too, uses a function-level reset.
 */

/* The PCI core waits 60 s for a link, and not every kernel tells the driver if it gives up. */
#define NPU_FROZEN_TIMEOUT (90 * HZ)

static unsigned int timeout_ms = NPU_DEFAULT_TIMEOUT_MS;
module_param(timeout_ms, uint, 0644);
MODULE_PARM_DESC(timeout_ms, "How long the device may make no progress (default 2000)");

unsigned int npu_timeout_ms(void)
{
	return clamp(READ_ONCE(timeout_ms), 20U, 600000U);
}

static void npu_progress_reset(struct npu_progress *progress)
{
	*progress = (struct npu_progress){ .mark = NPU_NO_MARK, .since = jiffies };
}

/* Notes @mark, and gives whether it has stayed the same for a timeout while there was work. */
bool npu_progress_stopped(struct npu_progress *progress, u64 mark, bool has_work)
{
	if (!has_work) {
		npu_progress_reset(progress);
		return false;
	}
	if (mark != progress->mark) {
		*progress = (struct npu_progress){ .mark = mark, .since = jiffies };
		return false;
	}
	return time_after_eq(jiffies, progress->since + msecs_to_jiffies(npu_timeout_ms()));
}

/* Gives the first job that the device has and that is not complete, or 0. */
static u64 npu_watchdog_head(struct npu_queue *queue)
{
	u64 head;

	scoped_guard(spinlock_irq, &queue->lock) {
		npu_queue_retire_locked(queue);
		head = queue->retired != queue->rung ? queue->retired + 1 : 0;
	}
	return head;
}

static void npu_watchdog_fail(struct npu_queue *queue, enum npu_dump_reason reason, u64 last,
			      enum npu_status status)
{
	queue->npu->resets[NPU_RESET_QUEUE]++;
	npu_coredump(queue->npu, reason, queue->id);
	npu_queue_fail_through(queue, last, status);
}

/* @stuck is the job that was holding up the engine, or 0. */
static void npu_watchdog_restart(struct npu_queue *queue, u64 stuck)
{
	struct npu_device *npu = queue->npu;
	unsigned int resets = npu->resets[NPU_RESET_DEVICE];

	npu_queue_take_back(queue);

	/* If that took a reset, the device was at fault and not the queue. */
	if (npu->state == NPU_DEVICE_RUNNING && npu->resets[NPU_RESET_DEVICE] == resets) {
		u64 begun = npu_queue_last_begun(queue);

		/* The stuck job may also have ended just in time. */
		if (begun)
			npu_watchdog_fail(queue, NPU_DUMP_COMPLETION, begun, NPU_STATUS_INTERNAL);
		else if (stuck && npu_watchdog_head(queue) == stuck)
			npu_watchdog_fail(queue, NPU_DUMP_STALL, stuck, NPU_STATUS_STALLED);
	}

	npu_queue_hand_over(queue);
	npu_progress_reset(&queue->progress);
}

static void npu_watchdog_check(struct npu_device *npu)
{
	struct npu_queue *queue, *active;
	unsigned long id;
	u64 stuck;
	u32 slices;

	/* With the admin ring empty, the rest of the device's progress is the engine's. */
	npu_device_sync(npu);
	if (npu->state != NPU_DEVICE_RUNNING)
		return;

	active = xa_load(&npu->queues, readl(npu->regs + NPU_REG_ACTIVE_QUEUE));
	stuck = active && active->live ? npu_watchdog_head(active) : 0;
	slices = readl(npu->regs + NPU_REG_PROGRESS) - npu->admin.written;
	if (npu_progress_stopped(&npu->watchdog.engine, slices, stuck)) {
		npu_watchdog_restart(active, stuck);
		npu_progress_reset(&npu->watchdog.engine);
	}

	xa_for_each(&npu->queues, id, queue) {
		u64 head = queue->live && queue != active ? npu_watchdog_head(queue) : 0;
		struct npu_usage usage = {};

		if (head)
			npu_queue_add_usage(queue, &usage);
		if (npu_progress_stopped(&queue->progress, head + usage.engine_ns, head))
			npu_watchdog_restart(queue, 0);
	}
}

static void npu_watchdog_schedule(struct npu_device *npu)
{
	queue_delayed_work(npu->fence_wq, &npu->watchdog.work,
			   msecs_to_jiffies(npu_timeout_ms() / 4));
}

static void npu_watchdog_work(struct work_struct *work)
{
	struct npu_device *npu = container_of(work, struct npu_device, watchdog.work.work);

	guard(mutex)(&npu->hw_lock);

	if (npu->state == NPU_DEVICE_FROZEN &&
	    time_after(jiffies, npu->watchdog.engine.since + NPU_FROZEN_TIMEOUT))
		npu_device_abandon(npu, -ETIMEDOUT);
	if (npu->state == NPU_DEVICE_RUNNING &&
	    readl(npu->regs + NPU_REG_STATE) != NPU_STATE_RUNNING)
		npu_device_recover(npu, NPU_DUMP_HALT);
	if (npu->state == NPU_DEVICE_RUNNING)
		npu_watchdog_check(npu);

	if (npu->state == NPU_DEVICE_RUNNING || npu->state == NPU_DEVICE_FROZEN)
		npu_watchdog_schedule(npu);
}

void npu_watchdog_init(struct npu_device *npu)
{
	INIT_DELAYED_WORK(&npu->watchdog.work, npu_watchdog_work);
}

/* Gives everything a whole timeout from now. */
void npu_watchdog_start(struct npu_device *npu)
{
	struct npu_queue *queue;
	unsigned long id;

	lockdep_assert_held(&npu->hw_lock);

	npu_progress_reset(&npu->watchdog.engine);
	xa_for_each(&npu->queues, id, queue)
		npu_progress_reset(&queue->progress);
	npu_watchdog_schedule(npu);
}

/* A look left pending would keep its old delay, whatever the timeout is at the next start. */
void npu_watchdog_stop(struct npu_device *npu)
{
	cancel_delayed_work(&npu->watchdog.work);
}

/* Has it look at once. */
void npu_watchdog_wake(struct npu_device *npu)
{
	mod_delayed_work(npu->fence_wq, &npu->watchdog.work, 0);
}

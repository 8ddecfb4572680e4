// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Submitting a job, and waiting for one. */

#include <linux/dma-fence-chain.h>
#include <linux/uaccess.h>

#include <drm/drm_syncobj.h>

#include <npu/commands.h>

#include "npu_drv.h"
#include "npu_fence.h"
#include "npu_pm.h"
#include "npu_queue.h"
#include "npu_sram.h"
#include "npu_submit.h"

#define NPU_SUBMIT_FLAGS (DRM_NPU_SUBMIT_NONBLOCK | DRM_NPU_SUBMIT_RESUME)

/**
 * struct npu_signal - A syncobj that is to get the job's fence.
 * @syncobj: A reference of it.
 * @chain: The link for a timeline, or NULL.
 * @point: The point on the timeline.
 */
struct npu_signal {
	struct drm_syncobj *syncobj;
	struct dma_fence_chain *chain;
	u64 point;
};

/**
 * struct npu_submit - All that a submit gathers before it commits.
 * @file: The caller.
 * @args: Its arguments.
 * @entry: The job.
 * @dependencies: The fences that it waits for, or NULL if they have all signalled.
 * @signals: The syncobjs that it signals, or NULL.
 * @num_signals: Entries in @signals.
 * @spare: Memory for its fence, if it has @signals.
 */
struct npu_submit {
	struct drm_file *file;
	struct drm_npu_submit *args;
	struct npu_ring_entry entry;
	struct npu_dependencies *dependencies;
	struct npu_signal *signals;
	unsigned int num_signals;
	struct npu_fence *spare;
};

static void npu_submit_cancel(struct npu_submit *submit)
{
	submit->entry.status = cpu_to_le16(NPU_STATUS_DEPENDENCY);
}

/* Consumes the reference. */
static int npu_submit_add_fence(struct npu_submit *submit, struct dma_fence *fence)
{
	if (dma_fence_is_signaled(fence)) {
		if (npu_fence_failed(fence))
			npu_submit_cancel(submit);
		dma_fence_put(fence);
		return 0;
	}

	if (!submit->dependencies)
		submit->dependencies =
			kzalloc(struct_size(submit->dependencies, fences, submit->args->num_syncs),
				GFP_KERNEL_ACCOUNT);
	if (!submit->dependencies) {
		dma_fence_put(fence);
		return -ENOMEM;
	}

	submit->dependencies->fences[submit->dependencies->count++] = fence;
	return 0;
}

static int npu_submit_add_wait(struct npu_submit *submit, const struct drm_npu_sync *sync)
{
	struct dma_fence *fence;
	int ret;

	ret = drm_syncobj_find_fence(submit->file, sync->handle, sync->point, 0, &fence);
	if (ret)
		return ret;

	return npu_submit_add_fence(submit, fence);
}

static int npu_submit_add_wait_job(struct npu_submit *submit, const struct drm_npu_sync *sync)
{
	struct npu_client *client = to_npu_client(submit->file);
	struct npu_queue *queue __free(npu_queue) = npu_queue_lookup(client, sync->handle);
	struct npu_fence *spare __free(kfree) = npu_fence_alloc();
	struct dma_fence *fence = NULL;
	int ret = 0;

	if (!queue)
		return -ENOENT;
	if (!spare)
		return -ENOMEM;

	scoped_guard(spinlock_irq, &queue->lock) {
		npu_queue_retire_locked(queue);
		if (!sync->point || sync->point > queue->submitted)
			ret = -EINVAL;
		else if (sync->point <= queue->retired)
			ret = npu_queue_past_result_locked(queue, sync->point);
		else
			fence = npu_fence_get_locked(queue, sync->point, &spare);
	}

	if (fence)
		return npu_submit_add_fence(submit, fence);
	if (ret == -ECANCELED)
		npu_submit_cancel(submit);
	else if (ret)
		return npu_reject(client->npu, ret, "job %llu is unknown", sync->point);
	return 0;
}

static int npu_submit_add_signal(struct npu_submit *submit, const struct drm_npu_sync *sync)
{
	struct npu_signal *signal;

	if (!submit->signals) {
		submit->signals = kcalloc(submit->args->num_syncs, sizeof(*signal), GFP_KERNEL);
		submit->spare = npu_fence_alloc();
		if (!submit->signals || !submit->spare)
			return -ENOMEM;
	}

	signal = &submit->signals[submit->num_signals];
	signal->syncobj = drm_syncobj_find(submit->file, sync->handle);
	if (!signal->syncobj)
		return -ENOENT;
	submit->num_signals++;

	if (!sync->point)
		return 0;

	signal->point = sync->point;
	signal->chain = dma_fence_chain_alloc();
	return signal->chain ? 0 : -ENOMEM;
}

static int npu_submit_add_sync(struct npu_submit *submit, const struct drm_npu_sync __user *from)
{
	struct drm_npu_sync sync;

	if (copy_from_user(&sync, from, sizeof(sync)))
		return -EFAULT;

	switch (sync.op) {
	case DRM_NPU_SYNC_WAIT:
		return npu_submit_add_wait(submit, &sync);
	case DRM_NPU_SYNC_SIGNAL:
		return npu_submit_add_signal(submit, &sync);
	case DRM_NPU_SYNC_WAIT_JOB:
		return npu_submit_add_wait_job(submit, &sync);
	default:
		return npu_reject(to_npu_client(submit->file)->npu, -EINVAL, "unknown sync op %u",
				  sync.op);
	}
}

static void npu_submit_fini(struct npu_submit *submit)
{
	for (unsigned int i = 0; i < submit->num_signals; i++) {
		drm_syncobj_put(submit->signals[i].syncobj);
		dma_fence_chain_free(submit->signals[i].chain);
	}
	kfree(submit->signals);
	kfree(submit->spare);
	npu_dependencies_free(submit->dependencies);
}

static bool npu_queue_has_retired(struct npu_queue *queue, u64 seqno)
{
	return READ_ONCE(queue->retired) >= seqno;
}

/* Consumes the reference. */
static void npu_submit_signal(struct npu_submit *submit, struct dma_fence *fence)
{
	for (unsigned int i = 0; i < submit->num_signals; i++) {
		struct npu_signal *signal = &submit->signals[i];

		if (signal->chain)
			drm_syncobj_add_point(signal->syncobj, signal->chain, fence, signal->point);
		else
			drm_syncobj_replace_fence(signal->syncobj, fence);
		signal->chain = NULL;
	}
	dma_fence_put(fence);
}

/* Gives -EAGAIN if the queue is full. If @blocker is given, it then names a job to wait for. */
static int npu_submit_commit(struct npu_submit *submit, struct npu_queue *queue, u64 *blocker)
{
	struct dma_fence *fence = NULL;
	bool was_busy;
	u64 seqno;

	scoped_guard(spinlock_irq, &queue->lock) {
		if (queue->error)
			return queue->error;

		npu_queue_retire_locked(queue);
		if (queue->submitted - queue->retired == NPU_QUEUE_DEPTH) {
			if (blocker) {
				*blocker = queue->retired + 1;
				npu_queue_await_locked(queue, *blocker);
			}
			return -EAGAIN;
		}

		/* Nothing can fail from here on. */
		was_busy = queue->busy;
		seqno = npu_queue_push_locked(queue, &submit->entry, submit->dependencies);
		submit->dependencies = NULL;
		submit->args->seqno = seqno;
		if (submit->num_signals)
			fence = npu_fence_get_locked(queue, seqno, &submit->spare);
	}

	/* The job waits in the ring meanwhile. Its fence is published only after. */
	if (!was_busy)
		npu_pm_wake(queue->npu);
	if (fence)
		npu_submit_signal(submit, fence);
	return 0;
}

static int npu_submit_job(struct npu_submit *submit, struct npu_queue *queue)
{
	struct drm_npu_submit *args = submit->args;
	const struct drm_npu_sync __user *syncs = u64_to_user_ptr(args->syncs);
	u64 blocker;
	int ret;

	for (u32 i = 0; i < args->num_syncs; i++) {
		ret = npu_submit_add_sync(submit, &syncs[i]);
		if (ret)
			return ret;
	}

	/* Before the doorbell, so that this job gains from what earlier ones have missed. */
	npu_sram_poll(queue->npu);

	if (args->flags & DRM_NPU_SUBMIT_NONBLOCK)
		return npu_submit_commit(submit, queue, NULL);

	while ((ret = npu_submit_commit(submit, queue, &blocker)) == -EAGAIN) {
		ret = wait_event_interruptible(queue->wait, npu_queue_has_retired(queue, blocker));
		if (ret)
			break;
	}
	return ret;
}

int npu_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_queue *queue __free(npu_queue) = NULL;
	struct npu_device *npu = to_npu_device(drm);
	struct drm_npu_submit *args = data;
	struct npu_submit submit = {
		.file = file,
		.args = args,
		.entry.commands = cpu_to_le64(args->commands),
		.entry.count = cpu_to_le32(args->num_commands),
	};
	int ret;

	if (args->flags & ~NPU_SUBMIT_FLAGS)
		return npu_reject(npu, -EINVAL, "unknown submit flags %#x", args->flags);
	if (args->num_commands > NPU_MAX_JOB_COMMANDS || args->num_syncs > NPU_MAX_SYNCS)
		return npu_reject(npu, -E2BIG, "too many commands or syncs");
	if (!IS_ALIGNED(args->commands, NPU_COMMAND_SIZE) ||
	    args->commands > BIT_ULL(NPU_VA_BITS) - (u64)args->num_commands * NPU_COMMAND_SIZE)
		return npu_reject(npu, -EINVAL, "commands cannot be at %#llx", args->commands);

	queue = npu_queue_lookup(to_npu_client(file), args->queue);
	if (!queue)
		return -ENOENT;

	if (args->flags & DRM_NPU_SUBMIT_RESUME)
		submit.entry.flags = cpu_to_le16(NPU_JOB_RESUME);

	ret = npu_submit_job(&submit, queue);
	if (args->num_syncs)
		npu_submit_fini(&submit);
	return ret;
}

int npu_wait_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_queue *queue __free(npu_queue) = NULL;
	struct npu_device *npu = to_npu_device(drm);
	struct drm_npu_wait *args = data;
	ktime_t now = ktime_get();
	ktime_t left;

	if (args->pad)
		return npu_reject(npu, -EINVAL, "padding is not 0");

	queue = npu_queue_lookup(to_npu_client(file), args->queue);
	if (!queue)
		return -ENOENT;

	scoped_guard(spinlock_irq, &queue->lock) {
		if (args->seqno > queue->submitted)
			return npu_reject(npu, -EINVAL, "job %llu is not submitted", args->seqno);

		npu_queue_retire_locked(queue);
		if (npu_queue_has_retired(queue, args->seqno))
			return 0;
		if (args->timeout_ns <= now)
			return -ETIME;
		npu_queue_await_locked(queue, args->seqno);
	}

	/* KTIME_MAX stays as it is, since it needs no timer. */
	left = args->timeout_ns == KTIME_MAX ? KTIME_MAX : args->timeout_ns - now;
	return wait_event_interruptible_hrtimeout(queue->wait,
						  npu_queue_has_retired(queue, args->seqno), left);
}

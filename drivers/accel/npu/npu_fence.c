// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The fences of jobs. */

#include <linux/dma-fence-chain.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "npu_compat.h"
#include "npu_fence.h"
#include "npu_queue.h"

static struct npu_queue *npu_fence_queue(struct dma_fence *fence)
{
	return container_of(fence, struct npu_fence, base)->queue;
}

static const char *npu_fence_driver_name(struct dma_fence *fence)
{
	return KBUILD_MODNAME;
}

static const char *npu_fence_timeline_name(struct dma_fence *fence)
{
	return "queue";
}

/* Without the lock it cannot record an error, so a failure is left for the retirement to signal. */
static bool npu_fence_signaled(struct dma_fence *fence)
{
	int error;

	return npu_queue_peek(npu_fence_queue(fence), fence->seqno, &error) && !error;
}

static bool npu_fence_enable_signaling(struct dma_fence *fence)
{
	struct npu_queue *queue = npu_fence_queue(fence);
	int error;

	if (!npu_queue_peek(queue, fence->seqno, &error)) {
		npu_queue_await_locked(queue, fence->seqno);
		return true;
	}

	if (error)
		dma_fence_set_error(fence, error);
	return false;
}

static void npu_fence_release(struct dma_fence *fence)
{
	npu_queue_put(npu_fence_queue(fence));
	dma_fence_free(fence);
	module_put(THIS_MODULE);
}

/* clang-format off */
static const struct dma_fence_ops npu_fence_ops = {
	.get_driver_name = npu_fence_driver_name,
	.get_timeline_name = npu_fence_timeline_name,
	.signaled = npu_fence_signaled,
	.enable_signaling = npu_fence_enable_signaling,
	.release = npu_fence_release,
	NPU_FENCE_OPS_64BIT
};

/* clang-format on */

/* Gives a spare for npu_fence_get_locked(). If that does not take it, kfree() it. */
struct npu_fence *npu_fence_alloc(void)
{
	return kmalloc(sizeof(struct npu_fence), GFP_KERNEL_ACCOUNT);
}

/**
 * npu_fence_get_locked() - Get a reference of a job's fence.
 * @queue: The queue.
 * @seqno: A job that is not yet retired.
 * @spare: Becomes the fence, and is set to NULL, if the job has none so far.
 *
 * Return: The fence.
 */
struct dma_fence *npu_fence_get_locked(struct npu_queue *queue, u64 seqno, struct npu_fence **spare)
{
	struct npu_job *job = npu_queue_job(queue, seqno);

	lockdep_assert_held(&queue->lock);

	if (!job->fence) {
		struct npu_fence *fence = *spare;

		/* In a sync_file it can outlive every file of ours, and needs its lock and ops. */
		kref_get(&queue->refcount);
		__module_get(THIS_MODULE);
		fence->queue = queue;
		dma_fence_init64(&fence->base, &npu_fence_ops, &queue->lock, queue->fence_context,
				 seqno);
		job->fence = &fence->base;
		*spare = NULL;
	}
	return dma_fence_get(job->fence);
}

/* Whether anyone's signalled fence has an error. A timeline point does not pass its fence's on. */
bool npu_fence_failed(struct dma_fence *fence)
{
	return dma_fence_get_status(dma_fence_chain_contained(fence)) < 0;
}

/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_FENCE_H
#define NPU_FENCE_H

#include <linux/dma-fence.h>

struct npu_queue;

/**
 * struct npu_fence - The end of a job. Only jobs that somebody asks it of have one.
 * @base: The fence, whose lock is the queue's.
 * @queue: The queue, of which it holds a reference.
 */
struct npu_fence {
	struct dma_fence base;
	struct npu_queue *queue;
};

struct npu_fence *npu_fence_alloc(void);
struct dma_fence *npu_fence_get_locked(struct npu_queue *queue, u64 seqno,
				       struct npu_fence **spare);
bool npu_fence_failed(struct dma_fence *fence);

#endif /* NPU_FENCE_H */

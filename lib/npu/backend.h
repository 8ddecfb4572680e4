/* SPDX-License-Identifier: MIT */
/* What libnpu needs from a driver: the kernel's, or its own for "sim". */
#ifndef NPU_BACKEND_H
#define NPU_BACKEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <drm/npu_accel.h>

struct npu_device;
struct npu_queue;

/**
 * struct npu_pages - Pages that have one address for the CPU and the device.
 * @start: The address. Where the CPU cannot map the pages, it is only reserved.
 * @size: Bytes, in whole pages of the CPU.
 * @handle: The GEM handle.
 * @sealed: What "sim" keeps about sealed weights.
 */
struct npu_pages {
	char *start;
	size_t size;
	uint32_t handle;
	struct sim_weights *sealed;
};

/**
 * struct npu_backend - A driver. Calls mirror the ioctls, return 0 or a
 *	negative errno, leave no message, and are not disturbed by signals.
 * @close: Called last, with no queues or pages left.
 * @query: Answers a DRM_NPU_QUERY_*.
 * @pages_create: Gives @pages->size zeroed bytes an address. Takes DRM_NPU_BO_* flags.
 * @pages_release: The pages are not needed beyond the jobs already submitted.
 * @pages_destroy: Those jobs are complete, so the address can go too.
 * @pages_info: Reports at least the resident and pinned tiles.
 * @seal: Makes weights immutable.
 * @residency: Steers the SRAM.
 * @queue_create: Sets the queue's id and completions.
 * @queue_destroy: Once it returns, the device runs nothing more of the queue.
 * @queue_eventfd: Signals a descriptor whenever jobs complete.
 * @submit: Queues a job, for which the caller has made room.
 * @wait: Sleeps until a job is complete, or until a CLOCK_MONOTONIC deadline.
 */
struct npu_backend {
	void (*close)(struct npu_device *dev);
	int (*query)(struct npu_device *dev, enum drm_npu_query_type type, void *data, size_t size);
	int (*pages_create)(struct npu_device *dev, struct npu_pages *pages, uint32_t flags);
	void (*pages_release)(struct npu_device *dev, struct npu_pages *pages);
	void (*pages_destroy)(struct npu_device *dev, struct npu_pages *pages);
	int (*pages_info)(struct npu_device *dev, struct npu_pages *pages,
			  struct drm_npu_bo_info *info);
	int (*seal)(struct npu_device *dev, struct npu_pages *pages, const void *metadata);
	int (*residency)(struct npu_device *dev, struct npu_pages *pages,
			 enum drm_npu_residency_op op);
	int (*queue_create)(struct npu_queue *queue, enum drm_npu_priority priority);
	void (*queue_destroy)(struct npu_queue *queue);
	int (*queue_eventfd)(struct npu_queue *queue, int fd);
	int (*submit)(struct npu_queue *queue, struct drm_npu_submit *job);
	int (*wait)(struct npu_queue *queue, uint64_t seqno, int64_t deadline_ns);
};

/* These fill in the backend's part of @dev, or leave a message. @path may be NULL for any. */
int npu_drm_open(struct npu_device *dev, const char *path);
int npu_sim_open(struct npu_device *dev, const char *settings);

/*
 * Gives the buffer @pages->handle an address, mapping it from @fd with @prot,
 * or with PROT_NONE only reserving the address.
 */
int npu_drm_map(struct npu_device *dev, struct npu_pages *pages, int fd, uint64_t offset, int prot,
		uint32_t bind_flags);

#endif /* NPU_BACKEND_H */

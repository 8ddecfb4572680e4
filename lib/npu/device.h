/* SPDX-License-Identifier: MIT */
#ifndef NPU_DEVICE_H
#define NPU_DEVICE_H

#include <pthread.h>
#include <sys/queue.h>

#include "backend.h"
#include "call.h"
#include "encode.h"
#include "log.h"
#include "memory.h"
#include "queue.h"

/**
 * struct npu_device - An open device.
 * @backend: Its driver.
 * @opened_here: Points into a page that fork() wipes, so it reads false in a child.
 * @fd: The DRM file, or -1 on "sim".
 * @sim: The state of the "sim" backend.
 * @log: Set only while a tool watches.
 * @spin_ns: How long a wait polls before it sleeps.
 * @page_size: The CPU's.
 * @name: The node's path, or "sim".
 * @limits: Geometry and limits, which never change.
 * @calls: What the blocking calls borrow.
 * @lock: Protects all below. It nests inside a queue's submit lock, and a
 *	blocking call in its steady state never takes it.
 * @memory: The allocator.
 * @queues: All queues, those of @calls too.
 * @nr_queues_created: How many there have ever been.
 * @slots: The caller's queues.
 * @programs: The caller's programs.
 * @weights: The caller's weights.
 * @syncs: The caller's syncobjs.
 */
struct npu_device {
	const struct npu_backend *backend;
	bool *opened_here;
	int fd;
	struct sim *sim;
	struct npu_log *log;
	int64_t spin_ns;
	size_t page_size;
	char name[sizeof((struct npu_info){}.name)];
	struct drm_npu_device_info limits;
	struct npu_call_pool calls;

	pthread_mutex_t lock;
	struct npu_memory memory;
	LIST_HEAD(, npu_queue) queues;
	uint64_t nr_queues_created;
	struct npu_queue_slot slots[NPU_MAX_QUEUES];
	LIST_HEAD(, npu_program) programs;
	LIST_HEAD(, npu_weights_entry) weights;
	LIST_HEAD(, npu_sync) syncs;
};

static inline bool npu_device_usable(const struct npu_device *dev)
{
	return likely(dev && *dev->opened_here);
}

/* npu_device_check() for a queue, program or the like, which is called @what if it is NULL. */
#define npu_object_check(object, op, what)                                                  \
	(unlikely(!(object))		  ? npu_fail(-EINVAL, "%s: %s is NULL", op, what) : \
	 npu_device_usable((object)->dev) ? 0 :                                             \
					    npu_device_check((object)->dev, op))

/* Refuses a result pointer, called @what, that is NULL. */
static inline int npu_result_check(const void *result, const char *op, const char *what)
{
	return result ? 0 : npu_fail(-EINVAL, "%s: %s is NULL", op, what);
}

/* npu_device_check(), and refuses "sim", which has no @feature. */
int npu_device_check_drm(const struct npu_device *dev, const char *op, const char *feature);

/* Fills a caller's struct npu_stats from values indexed by enum npu_counter. */
int npu_stats_out(const char *op, struct npu_stats *stats, size_t size, const __u64 *counters);

void npu_weights_destroy_all(struct npu_device *dev);
void npu_sync_destroy_all(struct npu_device *dev);

#endif /* NPU_DEVICE_H */

// SPDX-License-Identifier: MIT
/* Creating and destroying queues, and how far they have come. */
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "device.h"

unsigned int npu_queue_limit(const struct npu_device *dev)
{
	return MIN(dev->limits.max_queues - dev->calls.nr_calls, NPU_MAX_QUEUES);
}

bool npu_ticket_complete(const struct npu_device *dev, unsigned int index, uint64_t ticket)
{
	const struct npu_queue_slot *slot = &dev->slots[index];

	return ticket <= slot->base || npu_job_complete(slot->queue, ticket - slot->base);
}

void npu_queues_mark(struct npu_device *dev)
{
	struct npu_queue *queue;

	LIST_FOREACH(queue, &dev->queues, link)
		queue->mark = queue->submitted;
}

bool npu_queues_passed_mark(const struct npu_device *dev)
{
	struct npu_queue *queue;

	LIST_FOREACH(queue, &dev->queues, link) {
		uint64_t submitted = queue->submitted;

		/* The marked job may have been a submit that then failed. */
		if (!npu_job_complete(queue, MIN(queue->mark, submitted)))
			return false;
	}
	return true;
}

static int find_slot(const struct npu_device *dev)
{
	for (unsigned int i = 0; i < npu_queue_limit(dev); i++) {
		if (!dev->slots[i].queue)
			return (int)i;
	}
	return -1;
}

static int start_locked(struct npu_queue *queue, const char *op, enum drm_npu_priority priority,
			bool for_caller)
{
	struct npu_device *dev = queue->dev;
	int err;

	queue->slot = for_caller ? find_slot(dev) : -1;
	if (for_caller && queue->slot < 0)
		return npu_fail(-ENOSPC, "%s: a handle can have at most %u queues", op,
				npu_queue_limit(dev));

	err = dev->backend->queue_create(queue, priority);
	if (err == -EACCES)
		return npu_fail(err, "%s: high priority needs CAP_SYS_NICE", op);
	if (err)
		return npu_fail_system(err, "%s: cannot get a queue from the device", op);

	if (for_caller)
		dev->slots[queue->slot].queue = queue;
	queue->serial = ++dev->nr_queues_created;
	LIST_INSERT_HEAD(&dev->queues, queue, link);
	return 0;
}

static void free_queue(struct npu_queue *queue)
{
	if (queue->eventfd >= 0)
		close(queue->eventfd);
	pthread_mutex_destroy(&queue->submit_lock);
	pthread_mutex_destroy(&queue->history.lock);
	free(queue);
}

int npu_queue_open(struct npu_device *dev, const char *op, enum drm_npu_priority priority,
		   bool for_caller, struct npu_queue **queue)
{
	struct npu_queue *created = calloc(1, sizeof(*created));
	int err;

	if (!created)
		return npu_fail_system(-ENOMEM, "%s", op);
	created->dev = dev;
	created->eventfd = -1;
	pthread_mutex_init(&created->submit_lock, NULL);
	pthread_mutex_init(&created->history.lock, NULL);

	pthread_mutex_lock(&dev->lock);
	err = start_locked(created, op, priority, for_caller);
	pthread_mutex_unlock(&dev->lock);
	if (err)
		free_queue(created);
	else
		*queue = created;
	return err;
}

int npu_queue_create(struct npu_device *dev, enum npu_priority priority, struct npu_queue **queue)
{
	static const char op[] = "queue_create";
	static const enum drm_npu_priority priorities[] = {
		[NPU_PRIORITY_NORMAL] = DRM_NPU_PRIORITY_NORMAL,
		[NPU_PRIORITY_LOW] = DRM_NPU_PRIORITY_LOW,
		[NPU_PRIORITY_HIGH] = DRM_NPU_PRIORITY_HIGH,
	};
	int err;

	if (!queue)
		return npu_fail(-EINVAL, "%s: queue is NULL", op);
	*queue = NULL;
	if ((unsigned int)priority >= ARRAY_SIZE(priorities))
		return npu_fail(-EINVAL, "%s: %d is not an NPU_PRIORITY_*", op, priority);
	err = npu_device_check(dev, op);
	return err ?: npu_queue_open(dev, op, priorities[priority], true, queue);
}

void npu_queue_destroy(struct npu_queue *queue)
{
	struct npu_device *dev;

	if (!queue || !npu_device_usable(queue->dev))
		return;
	dev = queue->dev;

	/* The log is to have the jobs that ended with nobody waiting. */
	while (dev->log && queue->history.collected < queue->submitted &&
	       npu_job_complete(queue, queue->history.collected + 1))
		npu_history_collect(queue, queue->history.collected + 1);

	/* Under the lock, so that nobody counts the jobs as over before the device has let go. */
	pthread_mutex_lock(&dev->lock);
	dev->backend->queue_destroy(queue);
	LIST_REMOVE(queue, link);
	if (queue->slot >= 0) {
		dev->slots[queue->slot].queue = NULL;
		dev->slots[queue->slot].base += queue->submitted;
	}
	pthread_mutex_unlock(&dev->lock);
	free_queue(queue);
	npu_memory_reclaim(dev);
}

void npu_queue_destroy_all(struct npu_device *dev)
{
	struct npu_queue *queue, *next;

	for (queue = LIST_FIRST(&dev->queues); queue; queue = next) {
		next = LIST_NEXT(queue, link);
		npu_queue_destroy(queue);
	}
}

static int attach_eventfd(struct npu_queue *queue)
{
	/* Readable from the start if there are jobs, since some may be complete already. */
	int fd = eventfd(queue->submitted ? 1 : 0, EFD_CLOEXEC | EFD_NONBLOCK);
	int err = fd < 0 ? -errno : queue->dev->backend->queue_eventfd(queue, fd);

	if (!err) {
		queue->eventfd = fd;
		return fd;
	}
	if (fd >= 0)
		close(fd);
	return npu_fail_system(err, "queue_fd");
}

int npu_queue_fd(struct npu_queue *queue)
{
	int ret = npu_object_check(queue, "queue_fd", "the queue");

	if (ret)
		return ret;
	pthread_mutex_lock(&queue->submit_lock);
	ret = queue->eventfd >= 0 ? queue->eventfd : attach_eventfd(queue);
	pthread_mutex_unlock(&queue->submit_lock);
	return ret;
}

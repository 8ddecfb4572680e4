// SPDX-License-Identifier: MIT
/* The backend for the kernel's driver. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <xf86drm.h>

#include "device.h"

#define DRIVER_NAME	 "npu"
#define COMPLETIONS_SIZE (NPU_QUEUE_DEPTH * sizeof(struct npu_completion))
/* From here on, the 60 us that a sleep and an interrupt take in a VM add little to a job. */
#define SPIN_NS 1000000
/* Addresses to try before giving up on a binding. */
#define MAX_BIND_ATTEMPTS 64

static inline int call(const struct npu_device *dev, unsigned long request, void *args)
{
	/* drmIoctl() would be one call more on the path of every job. */
	while (ioctl(dev->fd, request, args)) {
		if (errno != EINTR)
			return -errno;
	}
	return 0;
}

static void drm_close(struct npu_device *dev)
{
	close(dev->fd);
}

static int drm_query(struct npu_device *dev, enum drm_npu_query_type type, void *data, size_t size)
{
	struct drm_npu_query query = { .type = type, .size = size, .data = (uintptr_t)data };

	return call(dev, DRM_IOCTL_NPU_QUERY, &query);
}

int npu_drm_map(struct npu_device *dev, struct npu_pages *pages, int fd, uint64_t offset, int prot,
		uint32_t bind_flags)
{
	int flags = prot == PROT_NONE ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
	struct drm_npu_bind bind = { .handle = pages->handle, .flags = bind_flags };
	void *refused[MAX_BIND_ATTEMPTS];
	unsigned int nr_refused = 0;
	int err;

	/*
	 * Whoever uses npu_device_fd() may have bindings and jobs that we do not
	 * know of. A refused address stays mapped meanwhile, so the next differs.
	 */
	do {
		pages->start = mmap(NULL, pages->size, prot, flags, fd, (off_t)offset);
		if (pages->start == MAP_FAILED) {
			err = -errno;
			break;
		}
		bind.address = (uintptr_t)pages->start;
		err = call(dev, DRM_IOCTL_NPU_BIND, &bind);
		if (err)
			refused[nr_refused++] = pages->start;
	} while ((err == -EBUSY || err == -EEXIST) && nr_refused < MAX_BIND_ATTEMPTS);

	while (nr_refused)
		munmap(refused[--nr_refused], pages->size);
	return err;
}

static int drm_pages_create(struct npu_device *dev, struct npu_pages *pages, uint32_t flags)
{
	struct drm_npu_bo_create create = { .size = pages->size, .flags = flags };
	int err = call(dev, DRM_IOCTL_NPU_BO_CREATE, &create);

	if (err)
		return err;
	pages->handle = create.handle;
	if (flags & DRM_NPU_BO_WEIGHTS)
		err = npu_drm_map(dev, pages, -1, 0, PROT_NONE, 0);
	else
		err = npu_drm_map(dev, pages, dev->fd, create.mmap_offset, PROT_READ | PROT_WRITE,
				  0);
	if (err)
		drmCloseBufferHandle(dev->fd, create.handle);
	return err;
}

static void drm_pages_release(struct npu_device *dev, struct npu_pages *pages)
{
	struct drm_npu_unbind unbind = { .address = (uintptr_t)pages->start };

	/* If these fail, closing the file frees what they leave. */
	call(dev, DRM_IOCTL_NPU_UNBIND, &unbind);
	drmCloseBufferHandle(dev->fd, pages->handle);
}

static void drm_pages_destroy(struct npu_device *dev, struct npu_pages *pages)
{
	munmap(pages->start, pages->size);
}

static int drm_pages_info(struct npu_device *dev, struct npu_pages *pages,
			  struct drm_npu_bo_info *info)
{
	*info = (struct drm_npu_bo_info){ .handle = pages->handle };
	return call(dev, DRM_IOCTL_NPU_BO_INFO, info);
}

static int drm_seal(struct npu_device *dev, struct npu_pages *pages, const void *metadata)
{
	struct drm_npu_seal seal = { .handle = pages->handle };

	memcpy(seal.metadata, metadata, sizeof(seal.metadata));
	return call(dev, DRM_IOCTL_NPU_SEAL, &seal);
}

static int drm_residency(struct npu_device *dev, struct npu_pages *pages,
			 enum drm_npu_residency_op op)
{
	struct drm_npu_residency residency = { .handle = pages->handle, .op = op };

	return call(dev, DRM_IOCTL_NPU_RESIDENCY, &residency);
}

static void drm_queue_destroy(struct npu_queue *queue)
{
	struct drm_npu_queue_destroy destroy = { .queue = queue->id };

	call(queue->dev, DRM_IOCTL_NPU_QUEUE_DESTROY, &destroy);
	if (queue->completions)
		munmap((void *)queue->completions, COMPLETIONS_SIZE);
}

static int drm_queue_create(struct npu_queue *queue, enum drm_npu_priority priority)
{
	struct drm_npu_queue_create create = { .priority = priority };
	int err = call(queue->dev, DRM_IOCTL_NPU_QUEUE_CREATE, &create);
	void *completions;

	if (err)
		return err;
	queue->id = create.queue;
	completions = mmap(NULL, COMPLETIONS_SIZE, PROT_READ, MAP_SHARED, queue->dev->fd,
			   (off_t)create.mmap_offset);
	if (completions == MAP_FAILED) {
		err = -errno;
		drm_queue_destroy(queue);
		return err;
	}
	queue->completions = completions;
	return 0;
}

static int drm_queue_eventfd(struct npu_queue *queue, int fd)
{
	struct drm_npu_queue_eventfd eventfd = { .queue = queue->id, .fd = fd };

	return call(queue->dev, DRM_IOCTL_NPU_QUEUE_EVENTFD, &eventfd);
}

static int drm_submit(struct npu_queue *queue, struct drm_npu_submit *job)
{
	return call(queue->dev, DRM_IOCTL_NPU_SUBMIT, job);
}

static int drm_wait(struct npu_queue *queue, uint64_t seqno, int64_t deadline_ns)
{
	struct drm_npu_wait wait = { .queue = queue->id,
				     .seqno = seqno,
				     .timeout_ns = deadline_ns };

	return call(queue->dev, DRM_IOCTL_NPU_WAIT, &wait);
}

static const struct npu_backend drm_backend = {
	.close = drm_close,
	.query = drm_query,
	.pages_create = drm_pages_create,
	.pages_release = drm_pages_release,
	.pages_destroy = drm_pages_destroy,
	.pages_info = drm_pages_info,
	.seal = drm_seal,
	.residency = drm_residency,
	.queue_create = drm_queue_create,
	.queue_destroy = drm_queue_destroy,
	.queue_eventfd = drm_queue_eventfd,
	.submit = drm_submit,
	.wait = drm_wait,
};

static int open_node(struct npu_device *dev, const char *path)
{
	int fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY);
	drmVersionPtr version;
	bool ours;

	if (fd < 0 && errno == EACCES)
		return npu_fail(
			-EACCES,
			"open: no permission for %s; join the group that owns it, usually \"render\"",
			path);
	if (fd < 0 && errno == ENOENT)
		return npu_fail(
			-ENOENT,
			"open: there is no \"%s\"; name a node such as /dev/accel/accel0, or \"sim\"",
			path);
	if (fd < 0)
		return npu_fail_system(-errno, "open: %s", path);

	version = drmGetVersion(fd);
	ours = version && !strcmp(version->name, DRIVER_NAME);
	drmFreeVersion(version);
	if (!ours) {
		close(fd);
		return npu_fail(-ENODEV, "open: %s is not a device of the " DRIVER_NAME " driver",
				path);
	}
	dev->backend = &drm_backend;
	dev->fd = fd;
	dev->spin_ns = SPIN_NS;
	snprintf(dev->name, sizeof(dev->name), "%s", path);
	return 0;
}

/* Goes by sysfs, so that other vendors' accelerators are not even opened. */
static int open_first(struct npu_device *dev)
{
	int err = -ENODEV;
	glob_t nodes;

	if (glob("/sys/bus/pci/drivers/" DRIVER_NAME "/*:*/accel/accel*", 0, NULL, &nodes))
		err = npu_fail(
			-ENODEV,
			"open: no NPU found; run the program in a guest that has one (npu-vm -- COMMAND), or set NPU_DEVICE=sim");
	for (size_t i = 0; i < nodes.gl_pathc && err; i++) {
		char path[sizeof(dev->name)];

		snprintf(path, sizeof(path), "/dev/accel/%s", basename(nodes.gl_pathv[i]));
		err = open_node(dev, path);
	}
	globfree(&nodes);
	return err;
}

int npu_drm_open(struct npu_device *dev, const char *path)
{
	return path ? open_node(dev, path) : open_first(dev);
}

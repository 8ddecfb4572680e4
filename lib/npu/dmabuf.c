// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include <xf86drm.h>

#include "device.h"
#include "dmabuf.h"

static int export_locked(struct npu_device *dev, const char *op, struct npu_allocation *allocation)
{
	uint32_t flags = DRM_CLOEXEC | (allocation->kind == NPU_MEMORY_EXPORTABLE ? DRM_RDWR : 0);
	int err, fd;

	if (allocation->kind == NPU_MEMORY_PLAIN)
		return npu_fail(
			-EINVAL,
			"%s: memory from npu_alloc() may share its pages; use npu_alloc_exportable()",
			op);
	err = npu_memory_mark_shared(dev, allocation->buffer);
	if (!err && drmPrimeHandleToFD(dev->fd, allocation->buffer->pages.handle, flags, &fd))
		err = -errno;
	return err ? npu_fail_system(err, "%s", op) : fd;
}

int npu_dmabuf_export(struct npu_device *dev, const char *op, const void *start, bool weights)
{
	struct npu_allocation *allocation;
	int ret = npu_device_check_drm(dev, op, "dma-bufs");

	if (ret)
		return ret;
	pthread_mutex_lock(&dev->lock);
	if (weights)
		allocation = npu_memory_find(&dev->memory, start);
	else
		ret = npu_memory_find_start(dev, op, start, &allocation);
	ret = ret ?: export_locked(dev, op, allocation);
	pthread_mutex_unlock(&dev->lock);
	return ret;
}

static int check_contents(const char *op, bool is_weights, bool want_weights)
{
	if (is_weights == want_weights)
		return 0;
	if (is_weights)
		return npu_fail(-EINVAL, "%s: the dma-buf holds weights; use npu_weights_import()",
				op);
	return npu_fail(-EINVAL, "%s: the dma-buf is not weights from npu_weights_export()", op);
}

static int map_import(struct npu_device *dev, struct npu_pages *pages, int fd,
		      enum npu_memory_kind kind)
{
	bool writable = kind == NPU_MEMORY_EXPORTABLE;
	uint32_t flags = writable ? 0 : DRM_NPU_BIND_READ_ONLY;

	if (kind != NPU_MEMORY_WEIGHTS) {
		int prot = PROT_READ | (writable ? PROT_WRITE : 0);
		int err = npu_drm_map(dev, pages, fd, 0, prot, flags);

		if (!err || err == -ENOMEM)
			return err;
	}
	/* An exporter need not let the CPU in. The device can use the buffer all the same. */
	return npu_drm_map(dev, pages, -1, 0, PROT_NONE, flags);
}

static int bind_import(struct npu_device *dev, const char *op, int fd, struct npu_pages *pages,
		       enum npu_memory_kind kind)
{
	struct drm_npu_bo_info info;
	int err = dev->backend->pages_info(dev, pages, &info);

	if (err)
		return npu_fail_system(err, "%s", op);
	err = check_contents(op, info.flags & DRM_NPU_BO_WEIGHTS, kind == NPU_MEMORY_WEIGHTS);
	if (err)
		return err;
	if (info.size > npu_memory_limit(dev))
		return npu_fail(-ENOMEM,
				"%s: the dma-buf is over the largest buffer, %" PRIu64 " bytes", op,
				npu_memory_limit(dev));
	pages->size = info.size;
	err = map_import(dev, pages, fd, kind);
	return err ? npu_fail_system(err, "%s: cannot give the dma-buf an address", op) : 0;
}

static int import_locked(struct npu_device *dev, const char *op, int fd, bool weights,
			 struct npu_allocation **allocation)
{
	enum npu_memory_kind kind = NPU_MEMORY_WEIGHTS;
	struct npu_pages pages = {};
	struct npu_buffer *known;
	int err;

	err = drmPrimeFDToHandle(dev->fd, fd, &pages.handle) ? -errno : 0;
	if (err == -EXDEV)
		return npu_fail(err, "%s: the dma-buf holds weights of another physical device",
				op);
	if (err)
		return npu_fail_system(err, "%s: fd %d is not a dma-buf that %s can use", op, fd,
				       dev->name);

	known = npu_memory_find_shared(dev, pages.handle);
	if (known) {
		*allocation = known->slots;
		err = check_contents(op, known->slots->kind == NPU_MEMORY_WEIGHTS, weights);
		if (!err)
			known->nr_shares++;
		return err;
	}

	if (!weights)
		kind = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? NPU_MEMORY_READ_ONLY :
								      NPU_MEMORY_EXPORTABLE;
	err = bind_import(dev, op, fd, &pages, kind);
	if (err) {
		drmCloseBufferHandle(dev->fd, pages.handle);
		return err;
	}
	err = npu_memory_adopt(dev, &pages, pages.size, kind, allocation);
	if (!err) {
		err = npu_memory_mark_shared(dev, (*allocation)->buffer);
		if (err)
			npu_memory_free_locked(dev, *allocation);
	}
	return err ? npu_fail_system(err, "%s", op) : 0;
}

int npu_dmabuf_import(struct npu_device *dev, const char *op, int fd, bool weights,
		      struct npu_allocation **allocation)
{
	int err = npu_device_check_drm(dev, op, "dma-bufs");

	if (err)
		return err;
	pthread_mutex_lock(&dev->lock);
	err = import_locked(dev, op, fd, weights, allocation);
	pthread_mutex_unlock(&dev->lock);
	return err;
}

int npu_export(struct npu_device *dev, void *ptr)
{
	return npu_dmabuf_export(dev, "export", ptr, false);
}

int npu_import(struct npu_device *dev, int fd, void **ptr, size_t *size)
{
	struct npu_allocation *allocation;
	int err = npu_result_check(ptr, "import", "ptr");

	err = err ?: npu_dmabuf_import(dev, "import", fd, false, &allocation);
	if (err)
		return err;
	if (dev->log)
		npu_log_alloc(dev, allocation, __builtin_return_address(0));
	*ptr = allocation->start;
	if (size)
		*size = allocation->size;
	return 0;
}

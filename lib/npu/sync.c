// SPDX-License-Identifier: MIT
/* DRM syncobjs. Their timeline ioctls take point 0 to mean a binary one. */
#include <inttypes.h>
#include <stdlib.h>

#include <xf86drm.h>

#include "device.h"
#include "sync.h"

static int check_sync(const struct npu_sync *sync, const char *op)
{
	return npu_object_check(sync, op, "the syncobj");
}

/* Turns what a libdrm call returned into what we do. */
static int drm_result(int ret, const char *op)
{
	return ret ? npu_fail_system(-errno, "%s", op) : 0;
}

static int check_new_sync(struct npu_device *dev, const char *op, struct npu_sync **sync)
{
	if (!sync)
		return npu_fail(-EINVAL, "%s: sync is NULL", op);
	*sync = NULL;
	return npu_device_check_drm(dev, op, "syncobjs");
}

/* Takes over @handle, even if it fails. */
static int add_sync(struct npu_device *dev, const char *op, uint32_t handle,
		    struct npu_sync **result)
{
	struct npu_sync *sync = calloc(1, sizeof(*sync));

	if (!sync) {
		drmSyncobjDestroy(dev->fd, handle);
		return npu_fail_system(-ENOMEM, "%s", op);
	}
	sync->dev = dev;
	sync->handle = handle;
	pthread_mutex_lock(&dev->lock);
	LIST_INSERT_HEAD(&dev->syncs, sync, link);
	pthread_mutex_unlock(&dev->lock);
	*result = sync;
	return 0;
}

int npu_sync_create(struct npu_device *dev, struct npu_sync **sync)
{
	static const char op[] = "sync_create";
	uint32_t handle;
	int err = check_new_sync(dev, op, sync);

	err = err ?: drm_result(drmSyncobjCreate(dev->fd, 0, &handle), op);
	return err ?: add_sync(dev, op, handle, sync);
}

int npu_sync_import(struct npu_device *dev, int fd, struct npu_sync **sync)
{
	static const char op[] = "sync_import";
	uint32_t handle;
	int err = check_new_sync(dev, op, sync);

	if (err)
		return err;
	if (drmSyncobjFDToHandle(dev->fd, fd, &handle))
		return npu_fail_system(-errno, "%s: fd %d is not a syncobj", op, fd);
	return add_sync(dev, op, handle, sync);
}

void npu_sync_destroy(struct npu_sync *sync)
{
	if (!sync || !npu_device_usable(sync->dev))
		return;
	pthread_mutex_lock(&sync->dev->lock);
	LIST_REMOVE(sync, link);
	pthread_mutex_unlock(&sync->dev->lock);
	drmSyncobjDestroy(sync->dev->fd, sync->handle);
	free(sync);
}

void npu_sync_destroy_all(struct npu_device *dev)
{
	struct npu_sync *sync, *next;

	for (sync = LIST_FIRST(&dev->syncs); sync; sync = next) {
		next = LIST_NEXT(sync, link);
		npu_sync_destroy(sync);
	}
}

int npu_sync_signal(struct npu_sync *sync, uint64_t point)
{
	static const char op[] = "sync_signal";
	int err = check_sync(sync, op);

	if (err)
		return err;
	if (!point)
		return drm_result(drmSyncobjSignal(sync->dev->fd, &sync->handle, 1), op);
	return drm_result(drmSyncobjTimelineSignal(sync->dev->fd, &sync->handle, &point, 1), op);
}

int npu_sync_reset(struct npu_sync *sync)
{
	static const char op[] = "sync_reset";
	int err = check_sync(sync, op);

	return err ?: drm_result(drmSyncobjReset(sync->dev->fd, &sync->handle, 1), op);
}

int npu_sync_wait(struct npu_sync *sync, uint64_t point, int64_t timeout_ns)
{
	static const char op[] = "sync_wait";
	int err = check_sync(sync, op);

	if (err)
		return err;
	err = drmSyncobjTimelineWait(sync->dev->fd, &sync->handle, &point, 1,
				     timeout_ns ? npu_deadline(timeout_ns) : 0,
				     DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT, NULL);
	if (err == -ETIME)
		return npu_fail(err, "%s: point %" PRIu64 " has not signalled", op, point);
	return drm_result(err, op);
}

int npu_sync_query(struct npu_sync *sync, uint64_t *point)
{
	static const char op[] = "sync_query";
	int err = check_sync(sync, op) ?: npu_result_check(point, op, "point");

	return err ?: drm_result(drmSyncobjQuery(sync->dev->fd, &sync->handle, point, 1), op);
}

int npu_sync_export(struct npu_sync *sync)
{
	static const char op[] = "sync_export";
	int fd, err = check_sync(sync, op);

	err = err ?: drm_result(drmSyncobjHandleToFD(sync->dev->fd, sync->handle, &fd), op);
	return err ?: fd;
}

/* The sync_file ioctls know binary syncobjs only, so a fence passes through one of those. */
static int create_carrier(const struct npu_sync *sync, const char *op, uint32_t *carrier)
{
	return check_sync(sync, op) ?: drm_result(drmSyncobjCreate(sync->dev->fd, 0, carrier), op);
}

int npu_sync_export_file(struct npu_sync *sync, uint64_t point)
{
	static const char op[] = "sync_export_file";
	uint32_t carrier;
	int fd, err = create_carrier(sync, op, &carrier);

	if (err)
		return err;
	if (drmSyncobjTransfer(sync->dev->fd, carrier, 0, sync->handle, point, 0))
		err = npu_fail_system(-errno, "%s: point %" PRIu64 " has no fence yet", op, point);
	err = err ?: drm_result(drmSyncobjExportSyncFile(sync->dev->fd, carrier, &fd), op);
	drmSyncobjDestroy(sync->dev->fd, carrier);
	return err ?: fd;
}

int npu_sync_import_file(struct npu_sync *sync, uint64_t point, int fd)
{
	static const char op[] = "sync_import_file";
	uint32_t carrier;
	int drm_fd, err = create_carrier(sync, op, &carrier);

	if (err)
		return err;
	drm_fd = sync->dev->fd;
	if (drmSyncobjImportSyncFile(drm_fd, carrier, fd))
		err = npu_fail_system(-errno, "%s: fd %d is not a sync_file", op, fd);
	else
		err = drm_result(drmSyncobjTransfer(drm_fd, sync->handle, point, carrier, 0, 0),
				 op);
	drmSyncobjDestroy(drm_fd, carrier);
	return err;
}

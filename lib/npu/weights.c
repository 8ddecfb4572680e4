// SPDX-License-Identifier: MIT
/* The life of a weights buffer. What is in it is the encoder's business. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"
#include "dmabuf.h"

_Static_assert(NPU_WEIGHTS_METADATA_SIZE == DRM_NPU_METADATA_SIZE, "the driver keeps it whole");

struct npu_weights_entry {
	struct npu_weights weights; /* first, so that one converts to the other */
	LIST_ENTRY(npu_weights_entry) link;
};

/* Takes over @allocation, even if it fails. */
static int add_weights(struct npu_device *dev, const char *op, struct npu_allocation *allocation,
		       struct npu_weights **weights)
{
	struct npu_weights_entry *entry = calloc(1, sizeof(*entry));

	if (!entry) {
		npu_memory_free(dev, allocation);
		return npu_fail_system(-ENOMEM, "%s", op);
	}
	entry->weights.dev = dev;
	entry->weights.buffer = allocation->buffer;
	entry->weights.address = (uintptr_t)allocation->start;
	entry->weights.size = allocation->buffer->pages.size;

	pthread_mutex_lock(&dev->lock);
	LIST_INSERT_HEAD(&dev->weights, entry, link);
	pthread_mutex_unlock(&dev->lock);
	if (dev->log)
		npu_log_alloc(dev, allocation, NULL);
	*weights = &entry->weights;
	return 0;
}

int npu_weights_alloc(struct npu_device *dev, const char *op, uint64_t size,
		      struct npu_weights **weights)
{
	struct npu_allocation *allocation;
	int err = npu_device_check(dev, op);

	err = err ?: npu_memory_alloc(dev, op, size, NPU_MEMORY_WEIGHTS, &allocation);
	return err ?: add_weights(dev, op, allocation, weights);
}

int npu_weights_seal(struct npu_weights *weights, const char *op)
{
	struct npu_device *dev = weights->dev;
	int64_t begin_ns = dev->log ? npu_now() : 0;
	int err = dev->backend->seal(dev, &weights->buffer->pages, weights->metadata);

	if (dev->log)
		npu_log_load(weights, "weights_seal", begin_ns);

	return err ? npu_fail_system(err, "%s: cannot seal the weights", op) : 0;
}

void npu_weights_destroy(struct npu_weights *weights)
{
	struct npu_weights_entry *entry = (struct npu_weights_entry *)weights;
	struct npu_device *dev;

	if (!weights || !npu_device_usable(weights->dev))
		return;
	dev = weights->dev;
	pthread_mutex_lock(&dev->lock);
	LIST_REMOVE(entry, link);
	npu_memory_free_locked(dev, weights->buffer->slots);
	pthread_mutex_unlock(&dev->lock);
	free(entry);
}

void npu_weights_destroy_all(struct npu_device *dev)
{
	struct npu_weights_entry *entry, *next;

	for (entry = LIST_FIRST(&dev->weights); entry; entry = next) {
		next = LIST_NEXT(entry, link);
		npu_weights_destroy(&entry->weights);
	}
}

static int query_buffer(struct npu_weights *weights, const char *op, struct drm_npu_bo_info *info)
{
	int err = weights->dev->backend->pages_info(weights->dev, &weights->buffer->pages, info);

	return err ? npu_fail_system(err, "%s", op) : 0;
}

int npu_weights_get_info_sized(struct npu_weights *weights, struct npu_weights_info *info,
			       size_t size)
{
	static const char op[] = "weights_get_info";
	struct npu_weights_info ours = {};
	struct drm_npu_bo_info buffer;
	int err = npu_object_check(weights, op, "weights");

	err = err ?: npu_weights_describe(weights, op, &ours);
	err = err ?: query_buffer(weights, op, &buffer);
	if (err)
		return err;
	ours.bytes = weights->size;
	ours.resident_bytes = (uint64_t)buffer.resident_tiles * NPU_PAGE_SIZE;
	ours.pinned_bytes = (uint64_t)buffer.pinned_tiles * NPU_PAGE_SIZE;
	return npu_sized_out(op, info, size, &ours, sizeof(ours));
}

static int steer(struct npu_weights *weights, const char *op, enum drm_npu_residency_op what)
{
	struct npu_info info;
	int64_t begin_ns;
	int err = npu_object_check(weights, op, "weights");

	if (err)
		return err;
	begin_ns = weights->dev->log ? npu_now() : 0;
	err = weights->dev->backend->residency(weights->dev, &weights->buffer->pages, what);
	if (weights->dev->log)
		npu_log_load(weights, op, begin_ns);
	if (err == -EDQUOT && !npu_get_info(weights->dev, &info))
		return npu_fail(err,
				"%s: the weights take %" PRIu64 " bytes, but %" PRIu64
				" of the quota of %" PRIu64 " are left",
				op, weights->size,
				info.sram_pin_quota_bytes - info.sram_pinned_bytes,
				info.sram_pin_quota_bytes);
	if (err == -ENOSPC)
		return npu_fail(err, "%s: other clients' pins leave no room in the SRAM", op);
	return err ? npu_fail_system(err, "%s", op) : 0;
}

int npu_weights_prefetch(struct npu_weights *weights)
{
	return steer(weights, "weights_prefetch", DRM_NPU_RESIDENCY_PREFETCH);
}

int npu_weights_pin(struct npu_weights *weights)
{
	return steer(weights, "weights_pin", DRM_NPU_RESIDENCY_PIN);
}

int npu_weights_unpin(struct npu_weights *weights)
{
	return steer(weights, "weights_unpin", DRM_NPU_RESIDENCY_UNPIN);
}

int npu_weights_export(struct npu_weights *weights)
{
	static const char op[] = "weights_export";
	int err = npu_object_check(weights, op, "weights");

	return err ?: npu_dmabuf_export(weights->dev, op, weights->buffer->pages.start, true);
}

int npu_weights_import(struct npu_device *dev, int fd, struct npu_weights **weights)
{
	static const char op[] = "weights_import";
	struct npu_allocation *allocation;
	struct drm_npu_bo_info buffer;
	struct npu_weights_info info;
	struct npu_weights *imported;
	int err;

	if (!weights)
		return npu_fail(-EINVAL, "%s: weights is NULL", op);
	*weights = NULL;
	err = npu_dmabuf_import(dev, op, fd, true, &allocation);
	err = err ?: add_weights(dev, op, allocation, &imported);
	if (err)
		return err;

	err = query_buffer(imported, op, &buffer);
	if (!err) {
		memcpy(imported->metadata, buffer.metadata, sizeof(imported->metadata));
		err = npu_weights_describe(imported, op, &info);
	}
	if (err)
		npu_weights_destroy(imported);
	else
		*weights = imported;
	return err;
}

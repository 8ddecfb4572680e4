// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "device.h"

#define WHOLE_BUFFER_SHIFT 63
/* The driver populates a buffer at once, so a first small allocation must not take a big one. */
#define MIN_SLAB_SIZE  ((size_t)64 * 1024)
#define MIN_SLAB_SLOTS ((size_t)16)

uint64_t npu_memory_limit(const struct npu_device *dev)
{
	return MIN(dev->limits.max_bo_size, (uint64_t)PTRDIFF_MAX);
}

static struct npu_buffer_list *roomy_slabs(struct npu_memory *memory, unsigned int slot_shift)
{
	return &memory->roomy[slot_shift - NPU_MIN_SLOT_SHIFT];
}

/* Takes over @pages, even if it fails. */
static struct npu_buffer *add_buffer(struct npu_device *dev, struct npu_pages *pages,
				     unsigned int slot_shift)
{
	size_t nr_slots = MAX((uint64_t)pages->size >> slot_shift, 1);
	struct npu_buffer *buffer = calloc(1, sizeof(*buffer) + nr_slots * sizeof(*buffer->slots));

	if (buffer) {
		buffer->pages = *pages;
		buffer->slot_shift = slot_shift;
		for (size_t i = nr_slots; i-- > 0;) {
			buffer->slots[i].start = pages->start + ((uint64_t)i << slot_shift);
			buffer->slots[i].buffer = buffer;
			buffer->slots[i].next = buffer->vacant;
			buffer->vacant = &buffer->slots[i];
		}
		if (!npu_pagemap_set(&dev->memory.map, pages->start, pages->size, buffer)) {
			LIST_INSERT_HEAD(&dev->memory.buffers, buffer, link);
			return buffer;
		}
	}
	free(buffer);
	dev->backend->pages_release(dev, pages);
	dev->backend->pages_destroy(dev, pages);
	return NULL;
}

static int compare_handles(const void *a, const void *b)
{
	uint32_t first = ((const struct npu_buffer *)a)->pages.handle;
	uint32_t second = ((const struct npu_buffer *)b)->pages.handle;

	return (first > second) - (first < second);
}

int npu_memory_mark_shared(struct npu_device *dev, struct npu_buffer *buffer)
{
	if (buffer->nr_shares)
		return 0;
	if (!tsearch(buffer, &dev->memory.shared, compare_handles))
		return -ENOMEM;
	buffer->nr_shares = 1;
	return 0;
}

struct npu_buffer *npu_memory_find_shared(struct npu_device *dev, uint32_t handle)
{
	struct npu_buffer key = { .pages.handle = handle };
	struct npu_buffer **found = tfind(&key, &dev->memory.shared, compare_handles);

	return found ? *found : NULL;
}

static void release_buffer(struct npu_device *dev, struct npu_buffer *buffer)
{
	if (buffer->nr_shares)
		tdelete(buffer, &dev->memory.shared, compare_handles);
	dev->backend->pages_release(dev, &buffer->pages);
	buffer->released = true;
}

static void destroy_buffer(struct npu_device *dev, struct npu_buffer *buffer)
{
	/* Before the address can go to someone else. */
	npu_pagemap_clear(&dev->memory.map, buffer->pages.start, buffer->pages.size);
	dev->backend->pages_destroy(dev, &buffer->pages);
	LIST_REMOVE(buffer, link);
	free(buffer);
}

static void hold(struct npu_memory *memory, struct npu_allocation *allocation)
{
	allocation->next = memory->fresh;
	memory->fresh = allocation;
}

/* No job can be using @allocation any more. */
static void vacate(struct npu_device *dev, struct npu_allocation *allocation)
{
	struct npu_buffer *buffer = allocation->buffer;
	struct npu_buffer_list *roomy;

	if (buffer->released) {
		destroy_buffer(dev, buffer);
		return;
	}

	roomy = roomy_slabs(&dev->memory, buffer->slot_shift);
	if (!buffer->vacant)
		LIST_INSERT_HEAD(roomy, buffer, roomy_link);
	allocation->next = buffer->vacant;
	buffer->vacant = allocation;

	/* The last slab with room stays, so that a loop of alloc and free makes no system call. */
	if (--buffer->nr_taken || !LIST_NEXT(LIST_FIRST(roomy), roomy_link))
		return;
	LIST_REMOVE(buffer, roomy_link);
	release_buffer(dev, buffer);
	/* The driver, too, keeps the address until the jobs submitted by now are complete. */
	hold(&dev->memory, allocation);
}

static void reclaim_locked(struct npu_device *dev)
{
	struct npu_memory *memory = &dev->memory;

	while (memory->held || memory->fresh) {
		if (!memory->held) {
			memory->held = memory->fresh;
			memory->fresh = NULL;
			npu_queues_mark(dev);
		}
		if (!npu_queues_passed_mark(dev))
			break;
		while (memory->held) {
			struct npu_allocation *allocation = memory->held;

			memory->held = allocation->next;
			vacate(dev, allocation);
		}
	}
	atomic_store_explicit(&memory->holding, memory->held != NULL, memory_order_relaxed);
}

void npu_memory_reclaim(struct npu_device *dev)
{
	if (!atomic_load_explicit(&dev->memory.holding, memory_order_relaxed))
		return;
	pthread_mutex_lock(&dev->lock);
	reclaim_locked(dev);
	pthread_mutex_unlock(&dev->lock);
}

static struct npu_allocation *take_slot(struct npu_memory *memory, struct npu_buffer *buffer,
					size_t size, enum npu_memory_kind kind)
{
	struct npu_allocation *allocation = buffer->vacant;

	buffer->vacant = allocation->next;
	buffer->nr_taken++;
	allocation->size = size;
	allocation->kind = kind;
	allocation->serial = ++memory->last_serial;
	return allocation;
}

int npu_memory_adopt(struct npu_device *dev, struct npu_pages *pages, size_t size,
		     enum npu_memory_kind kind, struct npu_allocation **allocation)
{
	struct npu_buffer *buffer = add_buffer(dev, pages, WHOLE_BUFFER_SHIFT);

	if (!buffer)
		return -ENOMEM;
	*allocation = take_slot(&dev->memory, buffer, size, kind);
	return 0;
}

static int alloc_buffer(struct npu_device *dev, size_t size, enum npu_memory_kind kind,
			struct npu_allocation **allocation)
{
	struct npu_pages pages = { .size = roundup(MAX(size, 1), dev->page_size) };
	/* This can take long, so it is done outside the lock. */
	int err = dev->backend->pages_create(dev, &pages,
					     kind == NPU_MEMORY_WEIGHTS ? DRM_NPU_BO_WEIGHTS : 0);

	if (err)
		return err;
	pthread_mutex_lock(&dev->lock);
	err = npu_memory_adopt(dev, &pages, size, kind, allocation);
	pthread_mutex_unlock(&dev->lock);
	return err;
}

static int add_slab(struct npu_device *dev, unsigned int slot_shift)
{
	struct npu_pages pages = { .size = MAX(MIN_SLAB_SLOTS << slot_shift, MIN_SLAB_SIZE) };
	struct npu_buffer *slab;
	int err = dev->backend->pages_create(dev, &pages, 0);

	if (err)
		return err;
	slab = add_buffer(dev, &pages, slot_shift);
	if (!slab)
		return -ENOMEM;
	LIST_INSERT_HEAD(roomy_slabs(&dev->memory, slot_shift), slab, roomy_link);
	return 0;
}

static int alloc_slot(struct npu_device *dev, size_t size, enum npu_memory_kind kind,
		      struct npu_allocation **allocation)
{
	unsigned int slot_shift = NPU_MIN_SLOT_SHIFT;
	struct npu_buffer_list *roomy;
	int err;

	while (((size_t)1 << slot_shift) < size)
		slot_shift++;
	roomy = roomy_slabs(&dev->memory, slot_shift);

	pthread_mutex_lock(&dev->lock);
	err = LIST_EMPTY(roomy) ? add_slab(dev, slot_shift) : 0;
	if (!err) {
		struct npu_buffer *slab = LIST_FIRST(roomy);

		*allocation = take_slot(&dev->memory, slab, size, kind);
		if (!slab->vacant)
			LIST_REMOVE(slab, roomy_link);
	}
	pthread_mutex_unlock(&dev->lock);

	if (!err)
		memset((*allocation)->start, 0, size);
	return err;
}

int npu_memory_alloc(struct npu_device *dev, const char *op, uint64_t size,
		     enum npu_memory_kind kind, struct npu_allocation **allocation)
{
	bool may_share_pages = kind == NPU_MEMORY_PLAIN || kind == NPU_MEMORY_INTERNAL;
	int err;

	if (size > npu_memory_limit(dev))
		return npu_fail(-ENOMEM,
				"%s: %" PRIu64 " bytes is more than the largest buffer, %" PRIu64,
				op, size, npu_memory_limit(dev));

	npu_memory_reclaim(dev);
	if (may_share_pages && size <= 1U << NPU_MAX_SLOT_SHIFT)
		err = alloc_slot(dev, size, kind, allocation);
	else
		err = alloc_buffer(dev, size, kind, allocation);
	if (err)
		npu_set_system_error(err, "%s: cannot get %" PRIu64 " bytes of device memory", op,
				     size);
	return err;
}

static uint64_t footprint(const struct npu_allocation *allocation)
{
	return MIN(allocation->buffer->pages.size, 1ULL << allocation->buffer->slot_shift);
}

/* Puts off the reuse of an address, so that a stale pointer to it is still refused. */
static void quarantine(struct npu_memory *memory, struct npu_allocation *allocation)
{
	allocation->next = NULL;
	if (memory->quarantine_last)
		memory->quarantine_last->next = allocation;
	else
		memory->quarantine_first = allocation;
	memory->quarantine_last = allocation;
	memory->quarantine_bytes += footprint(allocation);

	while (memory->quarantine_bytes > memory->quarantine_limit &&
	       memory->quarantine_first != allocation) {
		struct npu_allocation *oldest = memory->quarantine_first;

		memory->quarantine_first = oldest->next;
		memory->quarantine_bytes -= footprint(oldest);
		hold(memory, oldest);
	}
}

void npu_memory_free_locked(struct npu_device *dev, struct npu_allocation *allocation)
{
	bool is_operand = allocation->kind >= NPU_MEMORY_PLAIN;
	struct npu_buffer *buffer = allocation->buffer;

	if (unlikely(dev->log))
		npu_log_free(dev, allocation);
	if (buffer->nr_shares > 1) {
		buffer->nr_shares--;
		return;
	}

	/* A racing submit either sees this count, or is among the jobs that we wait for. */
	if (allocation->kind != NPU_MEMORY_INTERNAL)
		dev->memory.nr_frees++;
	allocation->kind = NPU_MEMORY_FREED;
	allocation->serial = 0;
	if (buffer->slot_shift == WHOLE_BUFFER_SHIFT)
		release_buffer(dev, buffer);
	if (unlikely(dev->memory.quarantine_limit) && is_operand)
		quarantine(&dev->memory, allocation);
	else
		hold(&dev->memory, allocation);
	reclaim_locked(dev);
}

void npu_memory_free(struct npu_device *dev, struct npu_allocation *allocation)
{
	pthread_mutex_lock(&dev->lock);
	npu_memory_free_locked(dev, allocation);
	pthread_mutex_unlock(&dev->lock);
}

void npu_memory_fini(struct npu_device *dev)
{
	struct npu_buffer *buffer, *next;

	for (buffer = LIST_FIRST(&dev->memory.buffers); buffer; buffer = next) {
		next = LIST_NEXT(buffer, link);
		if (!buffer->released)
			release_buffer(dev, buffer);
		destroy_buffer(dev, buffer);
	}
	npu_pagemap_fini(&dev->memory.map);
}

int npu_memory_find_start(struct npu_device *dev, const char *op, const void *pointer,
			  struct npu_allocation **allocation)
{
	struct npu_allocation *found = npu_memory_find(&dev->memory, pointer);

	if (!found || found->kind < NPU_MEMORY_PLAIN)
		return npu_fail(-EINVAL, "%s: %p is not memory of this device, or was freed", op,
				pointer);
	if (pointer != found->start)
		return npu_fail(-EINVAL, "%s: %p is %td bytes past the start of its buffer", op,
				pointer, (const char *)pointer - found->start);
	*allocation = found;
	return 0;
}

static void *alloc_for_caller(struct npu_device *dev, size_t size, enum npu_memory_kind kind,
			      const void *caller)
{
	struct npu_allocation *allocation;
	int err = npu_device_check(dev, "alloc");

	err = err ?: npu_memory_alloc(dev, "alloc", size, kind, &allocation);
	if (err) {
		errno = -err;
		return NULL;
	}
	if (unlikely(dev->log))
		npu_log_alloc(dev, allocation, caller);
	return allocation->start;
}

void *npu_alloc(struct npu_device *dev, size_t size)
{
	return alloc_for_caller(dev, size, NPU_MEMORY_PLAIN, __builtin_return_address(0));
}

void *npu_alloc_exportable(struct npu_device *dev, size_t size)
{
	return alloc_for_caller(dev, size, NPU_MEMORY_EXPORTABLE, __builtin_return_address(0));
}

int npu_free(struct npu_device *dev, void *ptr)
{
	struct npu_allocation *allocation;
	int err;

	if (!ptr)
		return 0;
	err = npu_device_check(dev, "free");
	if (err)
		return err;

	pthread_mutex_lock(&dev->lock);
	err = npu_memory_find_start(dev, "free", ptr, &allocation);
	if (!err)
		npu_memory_free_locked(dev, allocation);
	pthread_mutex_unlock(&dev->lock);
	if (err)
		npu_log_misuse(dev, NPU_MISUSE_BAD_FREE);
	return err;
}

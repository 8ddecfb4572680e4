/* SPDX-License-Identifier: MIT */
/* The allocator of device memory. */
#ifndef NPU_MEMORY_H
#define NPU_MEMORY_H

#include <sys/queue.h>

#include "backend.h"
#include "pagemap.h"

#define NPU_ALLOC_ALIGN 64
/* Allocations of up to 32 KiB take a slot, a power of two in size, of a shared buffer. */
#define NPU_MIN_SLOT_SHIFT 6
#define NPU_MAX_SLOT_SHIFT 15
#define NPU_SLOT_SIZES	   (NPU_MAX_SLOT_SHIFT - NPU_MIN_SLOT_SHIFT + 1)

enum npu_memory_kind {
	NPU_MEMORY_FREED,
	NPU_MEMORY_INTERNAL, /* commands and staging */
	NPU_MEMORY_WEIGHTS,
	/* From here on, what a caller may use as an operand. */
	NPU_MEMORY_PLAIN,
	NPU_MEMORY_EXPORTABLE,
	NPU_MEMORY_READ_ONLY, /* an import that may not be written */
};

/**
 * struct npu_allocation - A slot of a buffer.
 * @start: Its address.
 * @size: The bytes that were asked for.
 * @serial: Tells it from every other allocation that has had this address. 0 once freed.
 * @kind: What it holds.
 * @buffer: Its buffer.
 * @next: Once freed, the next one held back, or the buffer's next vacant slot.
 */
struct npu_allocation {
	char *start;
	size_t size;
	uint64_t serial;
	enum npu_memory_kind kind;
	struct npu_buffer *buffer;
	struct npu_allocation *next;
};

/**
 * struct npu_buffer - Pages from the driver: one allocation, or a slab of small ones.
 * @pages: The pages.
 * @slot_shift: log2 of a slot's size. For one allocation, so large that any offset is slot 0.
 * @nr_taken: Slots that are in use or held back.
 * @nr_shares: For a dma-buf, the frees that it takes: one for each import or allocation.
 * @released: The driver has been told that the pages are no longer needed.
 * @vacant: Slots that can be given out.
 * @link: In &npu_memory.buffers.
 * @roomy_link: In &npu_memory.roomy, while @vacant is not empty.
 * @slots: The allocations.
 */
struct npu_buffer {
	struct npu_pages pages;
	unsigned int slot_shift;
	unsigned int nr_taken;
	uint64_t nr_shares;
	bool released;
	struct npu_allocation *vacant;
	LIST_ENTRY(npu_buffer) link;
	LIST_ENTRY(npu_buffer) roomy_link;
	struct npu_allocation slots[];
};

LIST_HEAD(npu_buffer_list, npu_buffer);

/**
 * struct npu_memory - A device's memory. All writers hold the device's lock.
 * @nr_frees: Counts frees of what a program can refer to.
 * @holding: Whether @held or @fresh has anything.
 * @last_serial: Of the newest allocation.
 * @held: Freed, and waiting for the jobs that npu_queues_mark() noted.
 * @fresh: Freed since then.
 * @quarantine_limit: If not 0, freed memory waits until this many more bytes have been freed.
 * @quarantine_bytes: How much is waiting.
 * @quarantine_first: The oldest of that.
 * @quarantine_last: The newest.
 * @buffers: All buffers.
 * @roomy: For each slot size, the slabs that have a vacant slot.
 * @shared: A tsearch() tree of the buffers that are dma-bufs, by handle.
 * @map: Finds the buffer at an address.
 *
 * A submit names no buffers, so any job may be using a freed range. It is held
 * back until all jobs that were submitted before the free are complete.
 */
struct npu_memory {
	_Atomic uint64_t nr_frees;
	atomic_bool holding;
	uint64_t last_serial;
	struct npu_allocation *held;
	struct npu_allocation *fresh;
	uint64_t quarantine_limit;
	uint64_t quarantine_bytes;
	struct npu_allocation *quarantine_first;
	struct npu_allocation *quarantine_last;
	struct npu_buffer_list buffers;
	struct npu_buffer_list roomy[NPU_SLOT_SIZES];
	void *shared;
	struct npu_pagemap map;
};

/* The slot that @pointer is in, or NULL for foreign memory. Needs no lock while it is in use. */
static inline struct npu_allocation *npu_memory_find(struct npu_memory *memory, const void *pointer)
{
	struct npu_buffer *buffer = npu_pagemap_find(&memory->map, pointer);

	if (!buffer)
		return NULL;
	return &buffer->slots[(uint64_t)((const char *)pointer - buffer->pages.start) >>
			      buffer->slot_shift];
}

/* The largest allocation. */
uint64_t npu_memory_limit(const struct npu_device *dev);

/* Gives zeroed memory, or leaves a message. */
int npu_memory_alloc(struct npu_device *dev, const char *op, uint64_t size,
		     enum npu_memory_kind kind, struct npu_allocation **allocation);
void npu_memory_free(struct npu_device *dev, struct npu_allocation *allocation);

/* Lets go of what finished jobs were holding back. Cheap if there is nothing. */
void npu_memory_reclaim(struct npu_device *dev);

/* Frees everything. There are no queues any more. */
void npu_memory_fini(struct npu_device *dev);

/* The calls below need the device's lock. */

/* Finds the caller's allocation that starts at @pointer, or leaves a message. */
int npu_memory_find_start(struct npu_device *dev, const char *op, const void *pointer,
			  struct npu_allocation **allocation);

/* Makes one allocation of @pages. On -ENOMEM it disposes of them. */
int npu_memory_adopt(struct npu_device *dev, struct npu_pages *pages, size_t size,
		     enum npu_memory_kind kind, struct npu_allocation **allocation);
void npu_memory_free_locked(struct npu_device *dev, struct npu_allocation *allocation);

/* DRM gives a file one handle for a dma-buf, so its imports must share one buffer. */
int npu_memory_mark_shared(struct npu_device *dev, struct npu_buffer *buffer);
struct npu_buffer *npu_memory_find_shared(struct npu_device *dev, uint32_t handle);

#endif /* NPU_MEMORY_H */

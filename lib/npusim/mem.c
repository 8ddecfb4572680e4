// SPDX-License-Identifier: MIT
/* The MMU: page-table walks, and every access that the device makes through them. */
#include <string.h>

#include "device.h"

#define VA_END		(1ULL << NPU_VA_BITS)
#define PAGE_OFFSET(va) ((va) % NPU_PAGE_SIZE)

/**
 * struct walk - A batch of translations, which takes the host's lock at its first miss.
 * @mem: The context.
 * @needed: NPU_PTE_* bits that each page must have.
 * @locked: The host's lock is held.
 * @table: The bottom-level table of the last miss, or NULL.
 * @table_index: Which table that is.
 */
struct walk {
	struct npusim_mem *mem;
	uint64_t needed;
	bool locked;
	const uint64_t *table;
	uint64_t table_index;
};

static enum npu_status page_fault(const struct walk *walk)
{
	return walk->needed & NPU_PTE_WRITE ? NPU_STATUS_WRITE_FAULT : NPU_STATUS_READ_FAULT;
}

static uint64_t read_pte(const uint64_t *table, uint64_t va, int level)
{
	return __atomic_load_n(&table[NPU_PT_INDEX(va, level)], __ATOMIC_ACQUIRE);
}

static enum npu_status find_table(struct walk *walk, uint64_t va)
{
	struct npusim *sim = walk->mem->sim;
	uint64_t pte = walk->mem->root;

	if (walk->table && walk->table_index == va >> NPUSIM_LEAF_SHIFT)
		return NPU_STATUS_OK;
	walk->table_index = va >> NPUSIM_LEAF_SHIFT;

	for (int level = NPU_PT_LEVELS - 1;; level--) {
		walk->table = sim->host.map(sim->opaque, pte & NPU_PTE_ADDRESS, false);
		if (!walk->table)
			return NPU_STATUS_DMA_ERROR;
		if (!level)
			return NPU_STATUS_OK;
		pte = read_pte(walk->table, va, level);
		if (!(pte & NPU_PTE_VALID))
			return page_fault(walk);
	}
}

static enum npu_status miss(struct walk *walk, uint64_t va, struct npusim_page **result)
{
	struct npusim_tlb *tlb = &walk->mem->tlb;
	struct npusim *sim = walk->mem->sim;
	struct npusim_page *page;
	enum npu_status status;
	uint64_t pte;
	void *host;

	if (!walk->locked && !npusim_lock_host(sim))
		return NPUSIM_RETRY;
	walk->locked = true;

	sim->fault_address = va;
	status = va < VA_END ? find_table(walk, va) : page_fault(walk);
	if (status)
		return status;
	pte = read_pte(walk->table, va, 0);
	if ((pte & walk->needed) != walk->needed)
		return page_fault(walk);
	host = sim->host.map(sim->opaque, pte & NPU_PTE_ADDRESS, pte & NPU_PTE_WRITE);
	if (!host)
		return NPU_STATUS_DMA_ERROR;

	sim->leaves -= tlb->leaves;
	page = npusim_tlb_add(tlb, va);
	sim->leaves += tlb->leaves;
	if (!page)
		return NPU_STATUS_INTERNAL;
	page->pte = pte;
	page->host = host;
	*result = page;
	return NPU_STATUS_OK;
}

/* Stops at VA_END at the latest, so no address wraps. */
static enum npu_status translate(struct walk *walk, uint64_t va, uint64_t size)
{
	struct npusim *sim = walk->mem->sim;

	for (struct npusim_page *page = npusim_tlb_find(&walk->mem->tlb, va);;) {
		uint64_t covered = NPU_PAGE_SIZE - PAGE_OFFSET(va);

		if (!page || (page->pte & walk->needed) != walk->needed) {
			enum npu_status status = miss(walk, va, &page);

			if (status)
				return status;
		}
		if (walk->needed & NPU_PTE_WRITE && !page->next_written && sim->host.written) {
			page->next_written = sim->written ? sim->written : page;
			sim->written = page;
		}
		if (size <= covered)
			return NPU_STATUS_OK;
		va += covered;
		size -= covered;
		page = npusim_tlb_next(&walk->mem->tlb, page, va);
	}
}

enum npu_status npusim_mem_prepare_rows(struct npusim_mem *mem, uint64_t va, uint64_t size,
					uint64_t rows, uint64_t stride, bool write)
{
	struct walk walk = { .mem = mem, .needed = NPU_PTE_VALID | (write ? NPU_PTE_WRITE : 0) };
	enum npu_status status = NPU_STATUS_OK;
	uint64_t span;

	if (!size || !rows)
		return NPU_STATUS_OK;

	/* Where no gap can hold a page, the rows touch all that their span does. */
	if ((stride <= size || stride - size < NPU_PAGE_SIZE) &&
	    !__builtin_mul_overflow(rows - 1, stride, &span) &&
	    !__builtin_add_overflow(span, size, &span)) {
		size = span;
		rows = 1;
	}
	for (; rows && !status; rows--, va += MIN(stride, VA_END))
		status = translate(&walk, va, size);

	if (walk.locked)
		npusim_unlock_host(mem->sim);
	return status;
}

/* Where a job reads the tile in @page from. Returns whether that is a hit. */
static bool find_tile(struct npusim *sim, struct npusim_page *page, const void **tile)
{
	struct npusim_sram *sram = &sim->sram;
	uint64_t address = page->pte & NPU_PTE_ADDRESS;
	bool hit;

	*tile = page->host;
	if (!(page->pte & NPU_PTE_SRAM))
		return false;

	if (sram->tags[page->slot] != (address | NPUSIM_TAG_LOADED)) {
		uint32_t slot = npusim_sram_find(sram, address);

		if (slot == NPUSIM_NO_SLOT)
			return false;
		page->slot = slot;
	}
	hit = sram->tags[page->slot] & NPUSIM_TAG_LOADED;
	if (sram->tags[page->slot] & NPUSIM_TAG_DAMAGED)
		npusim_add(&sim->totals[NPU_COUNTER_PARITY_ERRORS], 1);
	if (!hit)
		npusim_sram_load(sram, page->slot, page->host);
	*tile = sram->data[page->slot];
	return hit;
}

enum npu_status npusim_mem_prepare_tiles(struct npusim_mem *mem, uint64_t va, uint32_t count,
					 const void **tiles, uint64_t *hits)
{
	enum npu_status status = npusim_mem_prepare(mem, va, (uint64_t)count * NPU_PAGE_SIZE,
						    false);
	struct npusim_page *page = npusim_tlb_find(&mem->tlb, va);
	uint32_t found = 0;

	if (status)
		return status;
	for (uint32_t i = 0; i < count; i++) {
		found += find_tile(mem->sim, page, &tiles[i]);
		va += NPU_PAGE_SIZE;
		page = npusim_tlb_next(&mem->tlb, page, va);
	}
	*hits += found;
	return NPU_STATUS_OK;
}

/* The host's address of the prepared byte at @va. */
static uint8_t *locate(const struct npusim_mem *mem, uint64_t va)
{
	return npusim_tlb_find(&mem->tlb, va)->host + PAGE_OFFSET(va);
}

void npusim_mem_read(const struct npusim_mem *mem, void *to, uint64_t va, size_t size)
{
	for (size_t at = 0, part; at < size; at += part) {
		part = MIN(size - at, NPU_PAGE_SIZE - PAGE_OFFSET(va + at));
		memcpy((uint8_t *)to + at, locate(mem, va + at), part);
	}
}

void npusim_mem_write(const struct npusim_mem *mem, uint64_t va, const void *from, size_t size)
{
	for (size_t at = 0, part; at < size; at += part) {
		part = MIN(size - at, NPU_PAGE_SIZE - PAGE_OFFSET(va + at));
		memcpy(locate(mem, va + at), (const uint8_t *)from + at, part);
	}
}

void *npusim_system(struct npusim *sim, uint64_t va, bool write)
{
	struct npusim_mem *mem = &sim->contexts[NPU_SYSTEM_CONTEXT].mem;
	enum npu_status status = npusim_mem_prepare(mem, va, 1, write);

	if (!status)
		return locate(mem, va);
	if (status != NPUSIM_RETRY)
		npusim_halt(sim, status);
	return NULL;
}

/* A report costs the same for any length, so neighbouring pages go in one. */
void npusim_mem_report_writes(struct npusim *sim)
{
	uint8_t *start = NULL;
	size_t size = 0;

	while (sim->written) {
		struct npusim_page *page = sim->written;

		sim->written = page->next_written == page ? NULL : page->next_written;
		page->next_written = NULL;

		if (size && page->host != start + size && page->host + NPU_PAGE_SIZE != start) {
			sim->host.written(sim->opaque, start, size);
			size = 0;
		}
		if (!size || page->host < start)
			start = page->host;
		size += NPU_PAGE_SIZE;
	}
	if (size)
		sim->host.written(sim->opaque, start, size);
}

static void drop(struct npusim_mem *mem, uint64_t first, uint64_t last,
		 void (*drop_from)(struct npusim_tlb *tlb, uint64_t first, uint64_t last))
{
	npusim_mem_report_writes(mem->sim);
	mem->sim->leaves -= mem->tlb.leaves;
	drop_from(&mem->tlb, first, last);
	mem->sim->leaves += mem->tlb.leaves;
}

void npusim_mem_invalidate(struct npusim_mem *mem, uint64_t first, uint64_t last)
{
	drop(mem, first, last, npusim_tlb_drop);
}

void npusim_mem_forget_dma(struct npusim *sim, uint64_t first, uint64_t last)
{
	for (size_t i = 0; i < NPUSIM_CONTEXTS; i++)
		if (sim->contexts[i].exists)
			drop(&sim->contexts[i].mem, first, last, npusim_tlb_drop_dma);
}

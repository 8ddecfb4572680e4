/* SPDX-License-Identifier: MIT */
/*
 * One context's cached translations, from device address to host pointer.
 *
 * Asking the host for a pointer costs as much as computing on the page, so
 * this TLB holds a whole working set, where a chip's would be small.
 */
#ifndef NPUSIM_TLB_H
#define NPUSIM_TLB_H

#include <stddef.h>
#include <stdint.h>

#include <npu/rings.h>

/**
 * struct npusim_page - A translation.
 * @pte: Its page-table entry, or 0 if there is none.
 * @host: The page's memory.
 * @next_written: Links the pages that npusim_host.written has yet to hear of. NULL otherwise.
 * @slot: The SRAM slot where it was last found: only a hint.
 */
struct npusim_page {
	uint64_t pte;
	uint8_t *host;
	struct npusim_page *next_written;
	uint32_t slot;
};

/* The translations of one bottom-level table. */
struct npusim_leaf {
	struct npusim_leaf *next;
	uint64_t index;
	struct npusim_page pages[NPU_PT_ENTRIES];
};

#define NPUSIM_LEAF_SHIFT  (NPU_PAGE_SHIFT + NPU_PT_SHIFT)
#define NPUSIM_TLB_BUCKETS 1024

struct npusim_tlb {
	size_t leaves;
	struct npusim_leaf *buckets[NPUSIM_TLB_BUCKETS];
};

/* The entry for @va, which may be empty, or NULL. */
static inline struct npusim_page *npusim_tlb_find(const struct npusim_tlb *tlb, uint64_t va)
{
	uint64_t index = va >> NPUSIM_LEAF_SHIFT;
	struct npusim_leaf *leaf = tlb->buckets[index % NPUSIM_TLB_BUCKETS];

	while (leaf && leaf->index != index)
		leaf = leaf->next;
	return leaf ? &leaf->pages[NPU_PT_INDEX(va, 0)] : NULL;
}

/* The same for the first address of a page, given the entry of the one before. */
static inline struct npusim_page *npusim_tlb_next(const struct npusim_tlb *tlb,
						  struct npusim_page *before, uint64_t va)
{
	return NPU_PT_INDEX(va, 0) ? before + 1 : npusim_tlb_find(tlb, va);
}

/* The same, but NULL only when out of memory. */
struct npusim_page *npusim_tlb_add(struct npusim_tlb *tlb, uint64_t va);

/* Drop the translations from a range of device addresses, or to a range of DMA addresses. */
void npusim_tlb_drop(struct npusim_tlb *tlb, uint64_t first, uint64_t last);
void npusim_tlb_drop_dma(struct npusim_tlb *tlb, uint64_t first, uint64_t last);

#endif /* NPUSIM_TLB_H */

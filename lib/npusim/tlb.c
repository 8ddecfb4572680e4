// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "tlb.h"
#include "util.h"

struct npusim_page *npusim_tlb_add(struct npusim_tlb *tlb, uint64_t va)
{
	uint64_t index = va >> NPUSIM_LEAF_SHIFT;
	struct npusim_leaf **head = &tlb->buckets[index % NPUSIM_TLB_BUCKETS];
	struct npusim_page *page = npusim_tlb_find(tlb, va);
	struct npusim_leaf *leaf;

	if (page)
		return page;

	leaf = calloc(1, sizeof(*leaf));
	if (!leaf)
		return NULL;
	leaf->index = index;
	leaf->next = *head;
	*head = leaf;
	tlb->leaves++;
	return &leaf->pages[NPU_PT_INDEX(va, 0)];
}

/* Returns whether any translation is left. */
static bool drop_in_leaf(struct npusim_leaf *leaf, uint64_t first, uint64_t last, bool by_dma)
{
	bool left = false;

	for (uint64_t i = 0; i < NPU_PT_ENTRIES; i++) {
		struct npusim_page *page = &leaf->pages[i];
		uint64_t start = by_dma ? page->pte & NPU_PTE_ADDRESS :
					  leaf->index << NPUSIM_LEAF_SHIFT | i << NPU_PAGE_SHIFT;

		if (start <= last && start + NPU_PAGE_SIZE - 1 >= first)
			page->pte = 0;
		left |= page->pte != 0;
	}
	return left;
}

static void drop(struct npusim_tlb *tlb, uint64_t first, uint64_t last, bool by_dma)
{
	uint64_t from = by_dma ? 0 : first >> NPUSIM_LEAF_SHIFT;
	uint64_t to = by_dma ? UINT64_MAX : last >> NPUSIM_LEAF_SHIFT;

	for (uint64_t i = 0; i <= MIN(to - from, NPUSIM_TLB_BUCKETS - 1) && tlb->leaves; i++) {
		struct npusim_leaf **link = &tlb->buckets[(from + i) % NPUSIM_TLB_BUCKETS];

		while (*link) {
			struct npusim_leaf *leaf = *link;

			if (leaf->index < from || leaf->index > to ||
			    drop_in_leaf(leaf, first, last, by_dma)) {
				link = &leaf->next;
				continue;
			}
			*link = leaf->next;
			free(leaf);
			tlb->leaves--;
		}
	}
}

void npusim_tlb_drop(struct npusim_tlb *tlb, uint64_t first, uint64_t last)
{
	drop(tlb, first, last, false);
}

void npusim_tlb_drop_dma(struct npusim_tlb *tlb, uint64_t first, uint64_t last)
{
	drop(tlb, first, last, true);
}

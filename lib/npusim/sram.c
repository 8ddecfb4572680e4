// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "sram.h"
#include "util.h"

#define HUGE_PAGE_SIZE (2UL << 20)

int npusim_sram_init(struct npusim_sram *sram, uint32_t slots)
{
	/* An SRAM of no slots still has slot 0's tag, which first hints point at. */
	size_t room = MAX(slots, 1);
	size_t size = roundup(room * NPU_PAGE_SIZE, HUGE_PAGE_SIZE);

	sram->slots = slots;
	sram->hash_bits = 33 - __builtin_clz(room);
	sram->data = aligned_alloc(HUGE_PAGE_SIZE, size);
	sram->tags = calloc(room, sizeof(*sram->tags));
	sram->next = calloc(room, sizeof(*sram->next));
	sram->buckets = calloc(1UL << sram->hash_bits, sizeof(*sram->buckets));
	if (!sram->data || !sram->tags || !sram->next || !sram->buckets)
		return -ENOMEM;

	madvise(sram->data, size, MADV_HUGEPAGE);
	npusim_sram_clear(sram);
	return 0;
}

void npusim_sram_fini(struct npusim_sram *sram)
{
	free(sram->data);
	free(sram->tags);
	free(sram->next);
	free(sram->buckets);
}

void npusim_sram_clear(struct npusim_sram *sram)
{
	memset(sram->tags, 0, sram->slots * sizeof(*sram->tags));
	memset(sram->buckets, 0xff, sizeof(*sram->buckets) << sram->hash_bits);
}

static uint32_t *bucket(const struct npusim_sram *sram, uint64_t tile)
{
	return &sram->buckets[npusim_hash(tile >> NPU_PAGE_SHIFT, sram->hash_bits)];
}

uint32_t npusim_sram_find(const struct npusim_sram *sram, uint64_t tile)
{
	uint32_t slot = *bucket(sram, tile);

	while (slot != NPUSIM_NO_SLOT && (sram->tags[slot] & NPU_PTE_ADDRESS) != tile)
		slot = sram->next[slot];
	return slot;
}

void npusim_sram_drop(struct npusim_sram *sram, uint32_t slot)
{
	uint32_t *link = bucket(sram, sram->tags[slot]);

	if (!sram->tags[slot])
		return;
	while (*link != slot)
		link = &sram->next[*link];
	*link = sram->next[slot];
	sram->tags[slot] = 0;
}

void npusim_sram_assign(struct npusim_sram *sram, uint32_t slot, uint64_t tile)
{
	uint32_t old = npusim_sram_find(sram, tile);
	uint32_t *head = bucket(sram, tile);

	if (old != NPUSIM_NO_SLOT)
		npusim_sram_drop(sram, old);
	npusim_sram_drop(sram, slot);

	sram->tags[slot] = tile | NPUSIM_TAG_WAITING;
	sram->next[slot] = *head;
	*head = slot;
}

void npusim_sram_load(struct npusim_sram *sram, uint32_t slot, const void *contents)
{
	memcpy(sram->data[slot], contents, NPU_PAGE_SIZE);
	sram->tags[slot] = (sram->tags[slot] & NPU_PTE_ADDRESS) | NPUSIM_TAG_LOADED;
}

void npusim_sram_damage(struct npusim_sram *sram, uint32_t count)
{
	for (uint32_t slot = 0; slot < sram->slots && count; slot++) {
		if (!(sram->tags[slot] & NPUSIM_TAG_LOADED))
			continue;
		for (size_t i = 0; i < NPU_PAGE_SIZE; i += 61)
			sram->data[slot][i] ^= 0x40;
		sram->tags[slot] ^= NPUSIM_TAG_LOADED | NPUSIM_TAG_DAMAGED;
		count--;
	}
}

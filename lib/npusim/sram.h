/* SPDX-License-Identifier: MIT */
/* The weight SRAM: slots of one tile each, found by the tile's DMA address. */
#ifndef NPUSIM_SRAM_H
#define NPUSIM_SRAM_H

#include <stdint.h>

#include <npu/rings.h>

#define NPUSIM_NO_SLOT UINT32_MAX

/* A tag is a DMA address and one of these, or 0 for an empty slot. */
#define NPUSIM_TAG_WAITING 0x1 /* the slot captures the tile when it next streams by */
#define NPUSIM_TAG_LOADED  0x2
#define NPUSIM_TAG_DAMAGED 0x4 /* its contents fail the parity check */

/**
 * struct npusim_sram - The weight SRAM.
 * @slots: How many there are.
 * @hash_bits: Log2 of the entries in @buckets.
 * @data: Real copies of the tiles, so that a driver's stale slot gives stale results.
 * @tags: Each slot's tag.
 * @buckets: The first slot of each hash chain.
 * @next: Each slot's successor in its chain.
 */
struct npusim_sram {
	uint32_t slots;
	unsigned int hash_bits;
	uint8_t (*data)[NPU_PAGE_SIZE];
	uint64_t *tags;
	uint32_t *buckets;
	uint32_t *next;
};

int npusim_sram_init(struct npusim_sram *sram, uint32_t slots);
void npusim_sram_fini(struct npusim_sram *sram);
void npusim_sram_clear(struct npusim_sram *sram);

uint32_t npusim_sram_find(const struct npusim_sram *sram, uint64_t tile);
/* Makes @slot wait for @tile, which leaves any other slot. */
void npusim_sram_assign(struct npusim_sram *sram, uint32_t slot, uint64_t tile);
/* Gives a waiting slot its contents. */
void npusim_sram_load(struct npusim_sram *sram, uint32_t slot, const void *contents);
void npusim_sram_drop(struct npusim_sram *sram, uint32_t slot);
/* Flips bits in up to @count loaded slots. */
void npusim_sram_damage(struct npusim_sram *sram, uint32_t count);

#endif /* NPUSIM_SRAM_H */

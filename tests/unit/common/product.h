/* SPDX-License-Identifier: MIT */
/* Work for the rig whose result is known: y += x * w, on seeded int8. */
#ifndef PRODUCT_H
#define PRODUCT_H

#include "rig.h"

struct product {
	struct rig *rig;
	unsigned int queue;
	unsigned int context;
	uint32_t tiles;
	struct npu_command command;
};

/* Packs and seals the weights, on @queue. */
struct product product_make(struct rig *rig, unsigned int queue, uint32_t m, uint32_t n,
			    uint32_t k);
/* Submits a job that adds the product to y @times times. */
uint64_t product_start(const struct product *product, uint32_t times);
/* The same, and waits. */
struct npu_completion product_run(const struct product *product, uint32_t times);
/* Whether y holds the product exactly @times times. */
bool product_holds(const struct product *product, uint32_t times);
/* The DMA address of a weight tile. */
uint64_t product_tile(const struct product *product, uint32_t tile);

#endif /* PRODUCT_H */

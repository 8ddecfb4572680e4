/* SPDX-License-Identifier: MIT */
/*
 * Remembers what recent commands cost. The timing model takes tens of ns, which
 * show beside the smallest products, and programs repeat a few shapes.
 */
#ifndef NPUSIM_ARRAY_COST_H
#define NPUSIM_ARRAY_COST_H

#include <string.h>

#include <npusim_timing.h>

#include "util.h"

#define COST_HASH_BITS 6

/* With its shape, all that decides the cost of a command that is not in a chain. */
struct cost_key {
	uint64_t missed_bytes;
	uint64_t sizes;
	uint64_t kinds;
	uint64_t groups;
};

struct known_cost {
	struct cost_key key;
	struct npusim_shape shape;
	uint64_t counters[NPU_NUM_COUNTERS];
};

/* It starts as zeroes, which match no command. */
struct cost_cache {
	struct known_cost entries[1 << COST_HASH_BITS];
};

/* npusim_add_cost(), for one @config. Work that really ran is too little to saturate a counter. */
static inline void add_cached_cost(struct cost_cache *cache, const struct npusim_config *config,
				   const struct npusim_operation *operation,
				   uint64_t *restrict counters)
{
	const struct npu_command *command = operation->commands;
	const struct cost_key key = {
		operation->missed_bytes,
		(uint64_t)command->k << 32 | command->n,
		(uint64_t)command->opcode << 48 | (uint64_t)command->quantize << 40 |
			(uint64_t)command->format.type << 32 | command->x.type << 16 |
			command->w.type << 8 | command->y.flags,
		(uint64_t)command->format.group << 32 | command->window.groups,
	};
	struct known_cost *known =
		&cache->entries[npusim_hash(key.sizes ^ (uint64_t)command->m << 16,
					    COST_HASH_BITS)];

	if (operation->count > 1) {
		npusim_add_cost(config, operation, counters);
		return;
	}
	if (memcmp(&known->key, &key, sizeof(key)) != 0 ||
	    memcmp(&known->shape, operation->shapes, sizeof(known->shape)) != 0) {
		*known = (struct known_cost){ key, *operation->shapes };
		npusim_add_cost(config, operation, known->counters);
	}
#pragma GCC unroll 32
	for (size_t i = NPU_COUNTER_MACS; i < NPU_NUM_COUNTERS; i++)
		counters[i] += known->counters[i];
}

#endif /* NPUSIM_ARRAY_COST_H */

/* SPDX-License-Identifier: MIT */
/* The parts of npu estimate. Each function reports its own failure and exits. */
#ifndef ESTIMATE_H
#define ESTIMATE_H

#include "tool.h"
#include "topology.h"

#define MAX_CHIPS 4096
/* Chips times layers. */
#define MAX_COSTS (1 << 20)

/**
 * struct chip - One point of a sweep, and what the network costs there.
 * @label: The keys that are swept, with their values here. Empty if there are none.
 * @info: The geometry.
 * @costs: One for each layer.
 * @total: Their sum.
 */
struct chip {
	char *label;
	struct npu_info info;
	struct npu_stats *costs;
	struct npu_stats total;
};

/**
 * struct study - A network on one or more chips.
 * @network: The layers.
 * @chips: The chips.
 * @nr_chips: Entries in @chips.
 * @swept: Some key was given as a range or a list, even of one value.
 * @peak_share: What the weights' type can reach of the int8 peak.
 */
struct study {
	struct topology network;
	struct chip *chips;
	size_t nr_chips;
	bool swept;
	double peak_share;
};

/* Makes a chip for each combination of the values in @keys, or for the device node that it names. */
void sweep_chips(struct study *study, const char *keys);

/* A member of struct npu_stats that is reported. A NULL name ends the table. */
struct counter {
	const char *name;
	size_t offset;
};

extern const struct counter counters[];

static inline uint64_t counter_of(const struct npu_stats *stats, const struct counter *counter)
{
	return *(const uint64_t *)((const char *)stats + counter->offset);
}

enum bound {
	BOUND_ARRAY,
	BOUND_VECTOR,
	BOUND_LINK,
	BOUND_WEIGHTS,
	BOUND_CAPACITY,
	NR_BOUNDS
};

extern const char *const bound_names[NR_BOUNDS];

/* The largest stall, or the array if the stalls together take under a tenth of the cycles. */
enum bound bound_of(const struct npu_stats *stats);
double modelled_tops(const struct npu_info *info, const struct npu_stats *stats);

void print_table(const struct study *study);
void print_csv(const struct study *study);
void print_json(const struct study *study);
void draw_roofline(const struct study *study, const char *path);

#endif /* ESTIMATE_H */

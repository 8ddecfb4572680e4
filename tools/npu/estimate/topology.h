/* SPDX-License-Identifier: MIT */
/* SCALE-Sim's topology files. The reader stands alone, so that a fuzzer can link it. */
#ifndef TOPOLOGY_H
#define TOPOLOGY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TOPOLOGY_MAX_BYTES (16 << 20)

/* A product has the first three sizes, and a convolution the others. */
enum dim {
	DIM_M,
	DIM_N,
	DIM_K,
	DIM_HEIGHT,
	DIM_WIDTH,
	DIM_FILTER_HEIGHT,
	DIM_FILTER_WIDTH,
	DIM_CHANNELS,
	DIM_FILTERS,
	DIM_STRIDE_HEIGHT,
	DIM_STRIDE_WIDTH,
	NR_DIMS
};

/**
 * struct layer - A row of a topology.
 * @name: UTF-8, with no control characters. From malloc().
 * @line: Where the row ends in its file, or 0.
 * @depthwise: Each channel has filters of its own.
 * @sizes: Indexed by enum dim. Those that it does not have are 0.
 */
struct layer {
	char *name;
	size_t line;
	bool depthwise;
	uint32_t sizes[NR_DIMS];
};

struct topology {
	struct layer *layers;
	size_t count;
	char error[256];
};

/* These append to @topology, which starts as zeroes. On failure they set its error. */
bool topology_parse(struct topology *topology, const char *text, size_t size);
bool topology_add(struct topology *topology, const char *name, struct layer layer);

void topology_free(struct topology *topology);

#endif /* TOPOLOGY_H */

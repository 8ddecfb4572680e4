/* SPDX-License-Identifier: MIT */
/* A weight-stationary array of processing elements, stepped cycle by cycle. */
#ifndef NPUSIM_CLOCKED_GRID_H
#define NPUSIM_CLOCKED_GRID_H

#include "array/format.h"

/**
 * struct partial - A sum on its way down a column, or in an accumulator.
 * @dot: The integer sum: of the current group, if there are groups.
 * @total: The sum of x in that group.
 * @real: The sum of bfloat16 products, or of the finished groups.
 */
struct partial {
	int32_t dot;
	int32_t total;
	float real;
};

struct group_scale {
	float scale;
	float offset;
};

/**
 * struct operands - One layer's product, as the array is fed it.
 * @sum: How the products are summed.
 * @offsets: The weights' groups have offsets.
 * @items: Matrices in w.
 * @rows: Rows of x for each of them.
 * @k: The length of the sums.
 * @n: Columns of w.
 * @shares: A convolution's groups, which share out the columns and have an x each.
 * @group: Elements along k that have one scale, or 0.
 * @groups: How many such groups there are.
 * @x: Integers, or the bits of bfloat16: [item][row][share][k].
 * @x_scales: [item][row][share][group].
 * @w: [item][n][k].
 * @w_scales: [item][n][group].
 * @sums: The accumulators, which start at 0: [item][row][n].
 */
struct operands {
	enum sum sum;
	bool offsets;
	size_t items;
	size_t rows;
	size_t k;
	size_t n;
	size_t shares;
	size_t group;
	size_t groups;
	int16_t *x;
	float *x_scales;
	int16_t *w;
	struct group_scale *w_scales;
	struct partial *sums;
};

struct grid;

uint64_t npusim_grid_bytes(const struct npusim_config *config);

/* An empty array that is about to compute @operands, or NULL. free() ends it. */
struct grid *npusim_grid_create(const struct npusim_config *config,
				const struct operands *operands);

/* Steps the array for about a slice, and adds to @cycles. Returns whether the sums are complete. */
bool npusim_grid_run(struct grid *grid, uint64_t *cycles);

#endif /* NPUSIM_CLOCKED_GRID_H */

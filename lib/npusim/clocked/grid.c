// SPDX-License-Identifier: MIT
/*
 * Weights shift in from the top, x moves in from the left, and sums flow down.
 * An element sees only its neighbours above and to the left. The sequencer goes
 * by the state of the array and knows no formula, so its count checks timing.c.
 */
#include "grid.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Steps of single elements that fill a slice. */
#define SLICE_STEPS 65536

/* The corner of the piece of w that the array holds. */
struct fold {
	size_t item;
	size_t share;
	size_t column;
	size_t k;
};

/**
 * struct order - What the sequencer asks for in one step. Each edge hears of it later.
 * @fold: The fold.
 * @index: The row of x that enters, or how many weights have entered before.
 * @valid: It asks for something.
 */
struct order {
	struct fold fold;
	size_t index;
	bool valid;
};

/**
 * struct weight - A weight register.
 * @group: Its group's scale and offset.
 * @value: The weight.
 * @hops: Rows that it has still to move down.
 * @valid: The register is full.
 * @used: It lies within w. Elsewhere sums pass unchanged.
 * @ends_group: It is the last of its group.
 */
struct weight {
	struct group_scale group;
	int16_t value;
	uint16_t hops;
	bool valid;
	bool used;
	bool ends_group;
};

/* An element of x. The first to pass over a fold makes each element take its new weight. */
struct input {
	float scale;
	int16_t value;
	bool valid;
	bool first;
};

/**
 * struct pe - A processing element.
 * @weight: What it multiplies by.
 * @next: The stage of the shift chain. A chip with one buffer has a single
 *	register for both, so the sequencer then never has both in use.
 * @x: What it hands to the right.
 * @sum: What it hands down.
 * @home: The accumulator that @sum is bound for, or NULL outside w.
 */
struct pe {
	struct weight weight;
	struct weight next;
	struct input x;
	struct partial sum;
	struct partial *home;
};

/**
 * struct grid - The array and its sequencer.
 * @operands: What it computes.
 * @rows: Rows of elements.
 * @cols: Columns of elements.
 * @double_buffered: Each has two weight registers.
 * @load: The next weights to enter.
 * @stream: The next row of x to enter.
 * @in_flight: Rows that have entered, and not reached the far corner.
 * @now: Steps so far.
 * @depth: Entries in each delay line.
 * @loads: The latest orders for weights: the delay line that skews the columns.
 * @streams: The same for x and its sums.
 * @pes: The elements, row by row.
 */
struct grid {
	const struct operands *operands;
	size_t rows;
	size_t cols;
	bool double_buffered;
	struct order load;
	struct order stream;
	size_t in_flight;
	uint64_t now;
	size_t depth;
	struct order *loads;
	struct order *streams;
	struct pe pes[];
};

uint64_t npusim_grid_bytes(const struct npusim_config *config)
{
	return sizeof(struct grid) + (uint64_t)config->rows * config->cols * sizeof(struct pe) +
	       2 * MAX(config->rows, config->cols) * sizeof(struct order);
}

struct grid *npusim_grid_create(const struct npusim_config *config, const struct operands *operands)
{
	struct grid *grid = calloc(1, npusim_grid_bytes(config));

	if (!grid)
		return NULL;
	grid->operands = operands;
	grid->rows = config->rows;
	grid->cols = config->cols;
	grid->double_buffered = config->weight_buffers == 2;
	grid->load.valid = operands->k && operands->n;
	grid->stream = grid->load;
	grid->depth = MAX(grid->rows, grid->cols);
	grid->loads = (struct order *)&grid->pes[grid->rows * grid->cols];
	grid->streams = grid->loads + grid->depth;
	return grid;
}

/* Moves @order on by one of the @length steps of a fold, and then to the next fold. */
static void advance(const struct grid *grid, struct order *order, size_t length)
{
	const struct operands *operands = grid->operands;
	struct fold *fold = &order->fold;

	if (++order->index < length)
		return;
	order->index = 0;
	fold->k += grid->rows;
	if (fold->k < operands->k)
		return;
	fold->k = 0;
	fold->column += grid->cols;
	if (fold->column < operands->n / operands->shares)
		return;
	fold->column = 0;
	if (++fold->share < operands->shares)
		return;
	fold->share = 0;
	order->valid = ++fold->item < operands->items;
}

static void sequence(struct grid *grid)
{
	const struct weight *corner = &grid->pes->next;
	bool loaded = corner->valid && !corner->hops;
	bool starts = !grid->stream.index && loaded, streams = starts || grid->stream.index;
	bool has_room = grid->double_buffered ? !loaded || starts : !streams && !grid->in_flight;
	bool loads = grid->load.valid && (grid->load.index || has_room);

	grid->loads[grid->now % grid->depth] = loads ? grid->load : (struct order){ 0 };
	grid->streams[grid->now % grid->depth] = streams ? grid->stream : (struct order){ 0 };
	if (loads)
		advance(grid, &grid->load, grid->rows);
	if (streams)
		advance(grid, &grid->stream, grid->operands->rows);
	grid->in_flight += streams;
}

static const struct order *delayed(const struct grid *grid, const struct order *line, size_t steps)
{
	return &line[(grid->now + grid->depth - steps) % grid->depth];
}

/* The k that a row of the array holds. Bfloat16 goes in pairs, the odd element first. */
static size_t k_at(const struct operands *operands, const struct fold *fold, size_t row)
{
	size_t k = fold->k + row;

	return operands->sum == SUM_BF16 && (k | 1) < operands->k ? k ^ 1 : k;
}

/* The column of w that a column of the array holds, or n if there is none. */
static size_t column_at(const struct operands *operands, const struct fold *fold, size_t column)
{
	size_t width = operands->n / operands->shares;

	column += fold->column;
	return column < width ? fold->share * width + column : operands->n;
}

/* The weight for the bottom row enters first. */
static struct weight feed_weight(const struct grid *grid, size_t column)
{
	const struct order *order = delayed(grid, grid->loads, column);
	const struct operands *operands = grid->operands;
	size_t row = grid->rows - 1 - order->index, k = k_at(operands, &order->fold, row);
	size_t n = column_at(operands, &order->fold, column),
	       at = order->fold.item * operands->n + n;
	struct weight weight = { .hops = row, .valid = order->valid };

	if (!order->valid || k >= operands->k || n == operands->n)
		return weight;
	weight.used = true;
	weight.value = operands->w[at * operands->k + k];
	if (operands->group) {
		weight.group = operands->w_scales[at * operands->groups + k / operands->group];
		weight.ends_group = (k + 1) % operands->group == 0 || k + 1 == operands->k;
	}
	return weight;
}

static struct input feed_x(const struct grid *grid, size_t row)
{
	const struct order *order = delayed(grid, grid->streams, row);
	const struct operands *operands = grid->operands;
	const struct fold *fold = &order->fold;
	size_t at = (fold->item * operands->rows + order->index) * operands->shares + fold->share;
	struct input x = { .valid = order->valid, .first = !order->index };
	size_t k = k_at(operands, fold, row);

	if (!order->valid || k >= operands->k)
		return x;
	x.value = operands->x[at * operands->k + k];
	if (operands->group)
		x.scale = operands->x_scales[at * operands->groups + k / operands->group];
	return x;
}

/* What the top row sees above it: the next weight, and the sum that the last fold left. */
static struct pe feed_top(const struct grid *grid, size_t column)
{
	const struct order *order = delayed(grid, grid->streams, column);
	const struct operands *operands = grid->operands;
	size_t row = order->fold.item * operands->rows + order->index;
	size_t n = column_at(operands, &order->fold, column);
	struct pe edge = { .next = feed_weight(grid, column) };

	edge.next.hops++;
	if (order->valid && n < operands->n) {
		edge.home = &operands->sums[row * operands->n + n];
		edge.sum = *edge.home;
	}
	return edge;
}

static float widen(int16_t bf16)
{
	uint32_t bits = (uint32_t)(uint16_t)bf16 << 16;
	float value;

	memcpy(&value, &bits, sizeof(value));
	return fabsf(value) < FLT_MIN ? copysignf(0, value) : value;
}

/* A result is flushed if it is still below FLT_MIN when rounded as if the exponent had no bound. */
static float flushing_fma(float x, float w, float sum)
{
	float result = fmaf(x, w, sum);

	if (fabsf(result) <= FLT_MIN &&
	    fabsf((float)(((double)x * w + sum) * 0x1p64)) < FLT_MIN * 0x1p64F)
		return copysignf(0, result);
	return result;
}

static struct partial multiply_add(const struct operands *operands, struct partial sum,
				   const struct input *x, const struct weight *weight)
{
	if (operands->sum == SUM_BF16) {
		sum.real = flushing_fma(widen(x->value), widen(weight->value), sum.real);
		return sum;
	}
	sum.dot += x->value * weight->value;
	sum.total += x->value;
	if (!weight->ends_group)
		return sum;

	sum.real += (float)sum.dot * weight->group.scale * x->scale;
	if (operands->offsets)
		sum.real += weight->group.offset * ((float)sum.total * x->scale);
	return (struct partial){ .real = sum.real };
}

static inline void clock_pe(const struct operands *operands, struct pe *pe, const struct pe *above,
			    struct input x)
{
	pe->x = x;
	if (x.valid && x.first) {
		pe->weight = pe->next;
		pe->next.valid = false;
	}
	if (x.valid) {
		pe->home = above->home;
		pe->sum = pe->weight.used ? multiply_add(operands, above->sum, &x, &pe->weight) :
					    above->sum;
	}
	if (above->next.valid && above->next.hops) {
		pe->next = above->next;
		pe->next.hops--;
	}
}

/* From the far corner backwards, so that each element reads what its neighbours held before. */
static void step(struct grid *grid)
{
	struct pe *end = &grid->pes[grid->rows * grid->cols], *pe = end;

	sequence(grid);
	for (size_t row = grid->rows; row--;) {
		for (size_t column = grid->cols; column--;) {
			struct pe edge;

			if (!row)
				edge = feed_top(grid, column);
			pe--;
			clock_pe(grid->operands, pe, row ? pe - grid->cols : &edge,
				 column ? pe[-1].x : feed_x(grid, row));
		}
	}
	for (pe = end - grid->cols; pe < end; pe++)
		if (pe->x.valid && pe->home)
			*pe->home = pe->sum;
	grid->in_flight -= end[-1].x.valid;
	grid->now++;
}

bool npusim_grid_run(struct grid *grid, uint64_t *cycles)
{
	for (size_t steps = 0; steps < SLICE_STEPS;
	     steps += grid->rows * grid->cols + MIN_COLUMNS) {
		if (!grid->stream.valid && !grid->in_flight)
			return true;
		step(grid);
		/* The paths between elements are a byte wide. */
		*cycles += grid->operands->sum == SUM_BF16 ? 2 : 1;
	}
	return false;
}

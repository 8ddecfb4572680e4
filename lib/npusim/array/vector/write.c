// SPDX-License-Identifier: MIT
/* The output stage for sums in the workspace: zero points, activation, and conversion to y's type. */
#include "activation.h"
#include "dot.h"
#include "output.h"

static const panel_ints no_terms;

/* Leaves real values as they are, with the sign of a zero. */
static const struct output identity = {
	.scales = { [0 ... PANEL_COLUMNS - 1] = 1 },
	.bias = { [0 ... PANEL_COLUMNS - 1] = SIGN_BIT },
};

/* Finishes integer sums in place, where that takes more than a term for each row and column. */
static void finish_carefully(struct workspace *ws, uint32_t first, uint32_t rows, uint32_t columns,
			     int32_t *sums)
{
	const struct output *output = &ws->output;
	bool raw = output->state == SUMS_RAW;
	vs32 overflow = {};

	for (uint32_t row = first; row < first + rows; row++, sums += PANEL_COLUMNS) {
		for (uint32_t at = 0; at < columns; at += LANES) {
			vs32 sum = load(sums + at), bias = load(&output->terms[at]);

			if (raw)
				sum -= load(&output->totals[at]) * ws->x_zeros[row] +
				       load(&output->zeros[at]) * ws->x_totals[row];
			overflow |= overflows(sum, bias) & first_lanes(columns - at);
			store_lanes(sums + at, sum + bias, 4, columns - at);
		}
	}
	ws->overflow |= any(overflow);
}

/**
 * struct batch - Rows on their way out, in up to ROW_VECTORS of their columns.
 * @ws: The workspace.
 * @layer: The layer.
 * @sums: The first row's sums, in those columns.
 * @first: That row, in the region.
 * @rows: How many there are.
 * @at: The first of the columns, in the region.
 * @columns: How many there are.
 */
struct batch {
	struct workspace *ws;
	const struct layer *layer;
	int32_t *sums;
	uint32_t first;
	uint32_t rows;
	uint32_t at;
	uint32_t columns;
};

/**
 * struct source - What completes the sums of a batch.
 * @terms: What each column adds to an integer sum.
 * @totals: Each row's total, if there is a @zero.
 * @zero: What multiplies that, to be subtracted.
 * @x_scales: The first row's scale.
 * @scale_step: 1 if the next row has its own, else 0.
 * @integers: The sums are integers.
 */
struct source {
	const int32_t *terms;
	const int32_t *totals;
	int32_t zero;
	const float *x_scales;
	size_t scale_step;
	bool integers;
};

INLINE struct source source_of(const struct batch *batch)
{
	const struct workspace *ws = batch->ws;
	const struct output *output = &ws->output;
	bool real = output->state == SUMS_REAL, varies = batch->layer->row_scales && !real;

	return (struct source){ (output->careful ? no_terms : output->terms) + batch->at,
				ws->x_totals + (output->zero ? batch->first : 0),
				output->careful ? 0 : output->zero,
				real ? identity.scales : ws->x_scales + varies * batch->first,
				varies,
				batch->layer->sum == SUM_INTEGER && !real };
}

/*
 * Replaces the sums of TILE_ROWS rows from @first on by their real values after @function.
 * Each is a long chain of operations, so the rows go together. The last may be repeated.
 */
INLINE void activate_tile(const struct batch *batch, const struct source *source, uint32_t first,
			  enum npu_function function, bool integers)
{
	const struct output *output = &batch->ws->output;
	int32_t *sums[TILE_ROWS], terms[TILE_ROWS];
	float scales[TILE_ROWS];

	UNROLLED
	for (uint32_t i = 0; i < TILE_ROWS; i++) {
		size_t row = MIN(first + i, batch->rows - 1);

		sums[i] = batch->sums + row * PANEL_COLUMNS;
		terms[i] = integers && source->zero ? source->zero * source->totals[row] : 0;
		scales[i] = source->x_scales[row * source->scale_step];
	}
	for (size_t at = 0, columns = batch->columns; at < columns; at += LANES) {
		vf32 values[TILE_ROWS];

		UNROLLED
		for (uint32_t i = 0; i < TILE_ROWS; i++) {
			vs32 sum = load(sums[i] + at);
			vf32 value = integers ?
					     to_float(sum + load(source->terms + at) - terms[i]) :
					     (vf32)sum;

			values[i] = activate(real_value(value, &scales[i], output, at), function);
		}
		UNROLLED
		for (uint32_t i = 0; i < TILE_ROWS; i++)
			store(sums[i] + at, (vs32)values[i]);
	}
}

INLINE void activate_rows(const struct batch *batch, enum npu_function function)
{
	const struct source source = source_of(batch);

	for (uint32_t first = 0; first < batch->rows; first += TILE_ROWS) {
		if (source.integers)
			activate_tile(batch, &source, first, function, true);
		else
			activate_tile(batch, &source, first, function, false);
	}
}

static __attribute__((noinline)) void activate_batch(const struct batch *batch)
{
	switch (batch->layer->command->activation) {
	case NPU_FUNC_GELU:
		activate_rows(batch, NPU_FUNC_GELU);
		break;
	case NPU_FUNC_SILU:
		activate_rows(batch, NPU_FUNC_SILU);
		break;
	case NPU_FUNC_SIGMOID:
		activate_rows(batch, NPU_FUNC_SIGMOID);
		break;
	case NPU_FUNC_TANH:
		activate_rows(batch, NPU_FUNC_TANH);
		break;
	case NPU_FUNC_HARD_SWISH:
		activate_rows(batch, NPU_FUNC_HARD_SWISH);
	}
}

INLINE void write_rows(const struct batch *batch, enum route route, int vectors, bool integers)
{
	const struct layer *layer = batch->layer;
	const struct source source = source_of(batch);
	struct output *output = &batch->ws->output;
	uint8_t *const *targets = batch->ws->targets.rows;
	const size_t offset = batch->at * result_size(route);
	const int32_t *from = batch->sums;
	const bool activated = !integers && is_curved(layer->command->activation);
	const float *sx = activated ? identity.scales : source.x_scales;
	const size_t sx_step = !activated && source.scale_step;
	struct finish finish = finish_of(activated ? &identity : output, layer, route, vectors,
					 batch->at, batch->columns);

	finish.integers = integers;
	finish.table = layer->command->table ? layer->table : NULL;
	for (size_t row = 0, rows = batch->rows; row < rows;
	     row++, from += PANEL_COLUMNS, sx += sx_step) {
		const float scale = *sx;
		vs32 sums[ROW_VECTORS];

		FOR_VECTORS(v, finish)
			sums[v] = load(from + v * LANES);
		if (integers) {
			FOR_VECTORS(v, finish)
				sums[v] += load(source.terms + v * LANES);
			if (source.zero)
				FOR_VECTORS(v, finish)
					sums[v] -= source.zero * source.totals[row];
		}
		if ((route == ROUTE_NEAREST_EVEN || route == ROUTE_GEMMLOWP) &&
		    __builtin_expect(sx_step, 0))
			FOR_VECTORS(v, finish)
				find_factors(output, route, scale, finish.bounds.sy,
					     batch->at + v * LANES);
		finish_row(&finish, targets[row] + offset, sums, &scale);
	}
	if (route == ROUTE_ADD_S32)
		batch->ws->overflow |= any(finish.overflow);
}

/* Whether the sums are still integers after the activation. */
INLINE bool has_integers(const struct batch *batch)
{
	return source_of(batch).integers && !is_curved(batch->layer->command->activation);
}

/* clang-format off */
#define DEFINE_WRITER(route, vectors)						\
	static void write_##route##_##vectors(const struct batch *batch)	\
	{									\
		if (ROUTE_##route < ROUTE_QUANTIZED || has_integers(batch))	\
			write_rows(batch, ROUTE_##route, vectors, true);	\
		else								\
			write_rows(batch, ROUTE_##route, vectors, false);	\
	}
#define LIST_WRITER(route, vectors) [ROUTE_##route][(vectors) - 1] = write_##route##_##vectors,
#define EACH_WRITER(X)								\
	EACH_ROW_WIDTH(X, S32) EACH_ROW_WIDTH(X, ADD_S32)			\
	EACH_ROW_WIDTH(X, NEAREST_EVEN) EACH_ROW_WIDTH(X, GEMMLOWP)		\
	EACH_ROW_WIDTH(X, QUANTIZED) EACH_ROW_WIDTH(X, F32)			\
	EACH_ROW_WIDTH(X, ADD_F32) EACH_ROW_WIDTH(X, F16) EACH_ROW_WIDTH(X, BF16)

EACH_WRITER(DEFINE_WRITER)

static void (*const writers[NUM_ROUTES][ROW_VECTORS])(const struct batch *batch) = {
	EACH_WRITER(LIST_WRITER)
};
/* clang-format on */

void write_output(struct workspace *ws, const struct layer *layer, const struct region *region,
		  uint32_t first, uint32_t rows, panel_ints *panel_sums)
{
	int32_t *sums = (int32_t *)panel_sums + region->column % PANEL_COLUMNS;
	struct batch batch = { ws, layer, sums, first, rows, 0, region->columns };

	if (ws->output.careful)
		finish_carefully(ws, first, rows, region->columns, sums);
	if (is_curved(layer->command->activation))
		activate_batch(&batch);

	open_targets(ws, layer, region, first, rows);
	for (; batch.at < region->columns; batch.at += batch.columns, batch.sums += batch.columns) {
		batch.columns = MIN(region->columns - batch.at, ROW_VECTORS * LANES);
		writers[layer->route][(batch.columns - 1) / LANES](&batch);
	}
	close_targets(ws, layer, region, first);
}

// SPDX-License-Identifier: MIT
/*
 * Products whose k is too long for one slice.
 *
 * A block's sums wait in the workspace from slice to slice, and are lost if
 * another queue takes a turn. Such a block starts again as cells of one row by
 * MIN_COLUMNS, whose sums fit the progress words. That is slow, but it ends.
 */
#include <string.h>

#include "op.h"

static bool measures_rows(const struct layer *layer, const struct progress *progress)
{
	return layer->quantize == NPU_QUANT_ROW && !(progress->passes & PASS_ROWS_MEASURED);
}

static void restart(struct progress *progress)
{
	progress->k = 0;
	progress->passes &= PASS_TENSOR_MEASURED;
}

static void save_cell(struct progress *progress, const struct workspace *ws,
		      const struct layer *layer, const struct region *cell)
{
	uint32_t first = cell->column % PANEL_COLUMNS;

	if (layer->quantize == NPU_QUANT_ROW)
		progress->range = ws->ranges[0];
	if (measures_rows(layer, progress) || !progress->k)
		return;
	progress->total = layer->sum == SUM_INTEGER ? ws->deep_totals[0] : 0;
	for (uint32_t i = 0; i < cell->columns; i++) {
		int64_t sum = layer->sum == SUM_INTEGER ? ws->deep_sums[0][i] :
							  ws->sums[0][first + i];

		progress->sums[i] = sum;
		progress->carries[i] = sum >> 32;
	}
}

static void restore_cell(const struct progress *progress, struct workspace *ws,
			 const struct region *cell)
{
	ws->ranges[0] = progress->range;
	ws->deep_totals[0] = progress->total;
	for (uint32_t i = 0; i < cell->columns; i++) {
		ws->sums[0][cell->column % PANEL_COLUMNS + i] = progress->sums[i];
		ws->deep_sums[0][i] = progress->carries[i] * (1LL << 32) + progress->sums[i];
	}
}

/* Adds a slice's integer sums to the block's, with what is known of the zero points so far. */
static void add_sums(struct workspace *ws, const struct layer *layer, const struct region *region,
		     const struct trailer_lines *trailer)
{
	const int32_t *totals = trailer->lines[TRAILER_SUMS];
	uint32_t first = region->column % PANEL_COLUMNS;

	for (uint32_t row = 0; row < region->rows; row++) {
		for (uint32_t i = 0; i < region->columns; i++) {
			int64_t sum = (region->k ? ws->deep_sums[row][i] : 0) +
				      ws->sums[row][first + i];

			ws->deep_sums[row][i] =
				sum - (totals ? (int64_t)ws->x_zeros[row] * totals[first + i] : 0);
		}
		ws->deep_totals[row] = (region->k ? (uint32_t)ws->deep_totals[row] : 0) +
				       (layer->needs_totals ? ws->x_totals[row] : 0);
	}
}

/* Applies the weights' zero points and the bias. Returns whether the results fit. */
static bool finish_sums(struct workspace *ws, const struct layer *layer,
			const struct region *region, const struct trailer_lines *trailer)
{
	uint32_t first = region->column % PANEL_COLUMNS;
	panel_ints bias = { 0 };

	if (layer->bias_type == NPU_ELEM_S32)
		npusim_mem_read(ws->mem, bias,
				layer->command->bias + region->column * sizeof(*bias),
				region->columns * sizeof(*bias));
	for (uint32_t i = 0; i < region->columns; i++) {
		int64_t zero = layer->layout.flags ?
				       trailer->lines[TRAILER_ZERO_POINTS][first + i] :
				       layer->layout.zero;

		for (uint32_t row = 0; row < region->rows; row++)
			if (__builtin_add_overflow(ws->deep_sums[row][i] -
							   zero * ws->deep_totals[row],
						   bias[i], &ws->sums[row][first + i]))
				return false;
	}
	return true;
}

/* Takes the region's sums, or the measuring of its rows, a slice further. */
static enum npu_status run(struct slice *slice, const struct region *region)
{
	struct npusim_array *array = slice->array;
	struct progress *progress = &slice->progress;
	struct workspace *ws = array->workspaces;
	const struct layer *layer = array->layers;
	struct span span = x_span(layer, region);
	struct trailer_lines trailer;
	enum npu_status status = npusim_prepare_product(slice, region, 1);

	if (status)
		return status;
	progress->k += region->depth;
	if (measures_rows(layer, progress)) {
		if (!region->k)
			memset(ws->ranges, 0, sizeof(ws->ranges));
		array->isa.measure(ws, &layer->x, &span);
		if (progress->k == layer->command->k) {
			progress->k = 0;
			progress->passes |= PASS_ROWS_MEASURED;
		}
		return NPU_STATUS_OK;
	}

	array->isa.stage(ws, layer, &span);
	npusim_multiply(array, ws, layer, region, &trailer);
	if (layer->sum == SUM_INTEGER)
		add_sums(ws, layer, region, &trailer);
	if (progress->k < layer->command->k)
		return NPU_STATUS_OK;

	if (layer->sum == SUM_INTEGER && !finish_sums(ws, layer, region, &trailer))
		return NPU_STATUS_OVERFLOW;
	array->isa.begin_output(ws, layer, region, &trailer,
				layer->sum == SUM_INTEGER ? SUMS_BIASED :
				layer->sum == SUM_BLOCK	  ? SUMS_REAL :
							    SUMS_RAW);
	ws->targets.first = NULL;
	array->isa.output(ws, layer, region, 0, region->rows, ws->sums);
	return ws->overflow ? NPU_STATUS_OVERFLOW : NPU_STATUS_OK;
}

enum npu_status npusim_step_deep(struct slice *slice)
{
	struct npusim_array *array = slice->array;
	struct progress *progress = &slice->progress;
	const struct layer *layer = array->layers;
	uint32_t k = layer->command->k, across,
		 rows = MAX(DEEP_ROWS / array->isa.slowness, array->isa.strip_rows);
	struct region block = { progress->item, progress->row,
				MIN(array->rows - progress->row, rows), progress->column,
				npusim_piece_columns(layer, progress->column, layer->command->n) },
		      region = block;
	bool lost = !array->holds_sums && (progress->k || progress->passes & PASS_ROWS_MEASURED);
	enum npu_status status;

	across = howmany(block.columns, MIN_COLUMNS);
	if (progress->k >= k || progress->k % layer->depth || progress->cell > block.rows * across)
		return NPU_STATUS_BAD_STATE;
	if (lost && !progress->cell) {
		restart(progress);
		progress->cell = 1;
	}
	if (progress->cell) {
		uint32_t skipped = (progress->cell - 1) % across * MIN_COLUMNS;

		region.row += (progress->cell - 1) / across;
		region.rows = 1;
		region.column += skipped;
		region.columns = MIN(block.columns - skipped, MIN_COLUMNS);
		restore_cell(progress, array->workspaces, &region);
	}
	region.k = progress->k;
	region.depth = MIN(layer->depth, k - region.k);

	status = run(slice, &region);
	if (status)
		return status;
	array->holds_sums = progress->k < k;
	if (progress->k < k) {
		if (progress->cell)
			save_cell(progress, array->workspaces, layer, &region);
		return NPU_STATUS_OK;
	}

	restart(progress);
	if (progress->cell && progress->cell++ < block.rows * across)
		return NPU_STATUS_OK;
	progress->cell = 0;
	npusim_advance(slice, &block);
	return NPU_STATUS_OK;
}

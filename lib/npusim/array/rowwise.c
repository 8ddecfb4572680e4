// SPDX-License-Identifier: MIT
/* The slices of COLUMN_SUMS and ACTIVATION_GRAD, which need only the vector unit. */
#include "op.h"

#define SLICE_ELEMENTS (256 * KIB)

enum npu_status npusim_step_rowwise(struct slice *slice)
{
	const struct progress *progress = &slice->progress;
	struct npusim_array *array = slice->array;
	const struct layer *layer = array->layers;
	bool sums = layer->command->opcode == NPU_OP_COLUMN_SUMS;
	struct region region = { 0, progress->row, array->rows - progress->row, progress->column,
				 MIN(layer->command->n - progress->column, RUN_COLUMNS) };
	struct span span, result;
	enum npu_status status;

	if (progress->item || region.row >= MAX(array->rows, 1) ||
	    region.column >= layer->command->n)
		return NPU_STATUS_BAD_STATE;
	if (sums) {
		region.rows = MIN(region.rows, RUN_ROWS);
		region.columns = MIN(region.columns, SLICE_ELEMENTS / MAX(region.rows, 1));
	} else {
		/* By all of n, so that every slice across the same rows agrees. */
		region.rows = MIN(region.rows,
				  SLICE_ELEMENTS / 2 /
					  (MIN(layer->command->n, RUN_COLUMNS) + MIN_COLUMNS));
	}

	span = (struct span){ 0, region.row, region.rows, region.column, region.columns };
	result = sums ? (struct span){ 0, 0, 1, region.column, region.columns } : span;
	status = npusim_prepare_span(slice->mem, &layer->x, &span, false) ?:
			 npusim_prepare_span(slice->mem, &layer->y, &result, true);
	if (!status && !sums)
		status = npusim_prepare_span(slice->mem, &layer->w, &span, false);
	if (status)
		return status;

	(sums ? array->isa.column_sums : array->isa.activation_grad)(array->workspaces, layer,
								     &region);
	npusim_advance(slice, &region);
	return NPU_STATUS_OK;
}

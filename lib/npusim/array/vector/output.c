// SPDX-License-Identifier: MIT
/* Sets the output stage up for some columns: their zero points, bias and scales. */
#include "output.h"

/* The most that one product adds to an integer sum. */
#define MAX_PRODUCT (UINT8_MAX * UINT8_MAX)

void set_up_output(struct workspace *ws, const struct layer *layer, const struct region *region,
		   const struct trailer_lines *trailer, enum sums_state state)
{
	bool integers = layer->sum == SUM_INTEGER && state != SUMS_REAL,
	     raw = integers && state == SUMS_RAW;
	bool integer_bias = layer->bias_type == NPU_ELEM_S32 && state != SUMS_BIASED;
	int32_t safe_bias = INT32_MAX - MAX_PRODUCT * (int32_t)MIN(layer->command->k, MAX_DEPTH);
	uint32_t first = region->column % PANEL_COLUMNS, columns = region->columns;
	const int32_t *const *lines = trailer->lines;
	struct output *output = &ws->output;
	const uint8_t *bias = NULL;
	struct port port = port_of(ws->mem);
	vs32 careful = {};

	if (integer_bias || layer->bias_type == NPU_ELEM_F32)
		bias = port_view(&port, layer->command->bias + 4 * region->column, 4 * columns,
				 output->bias);
	output->state = state;
	output->raises = false;
	output->zero = !raw		   ? 0 :
		       layer->layout.flags ? lines[TRAILER_ZERO_POINTS][first] :
					     layer->layout.zero;

	for (uint32_t at = 0; at < columns; at += LANES) {
		vs32 addend = bias ? load_lanes(bias + 4 * at, 4, columns - at) : (vs32){};
		vs32 term = integer_bias ? addend : (vs32){};

		store(&output->scales[at],
		      state == SUMS_REAL ?
			      (vs32)splat_float(1) :
			      load_lanes(lines[TRAILER_SCALES] + first + at, 4, columns - at));
		store(&output->bias[at], integer_bias ? (vs32){} : (vs32)((vf32)addend + 0.0f));
		store(&output->terms[at], term);
		careful |= (term > safe_bias) | (term < -safe_bias);
		if (!integers)
			continue;

		store(&output->totals[at],
		      raw ? load_lanes(lines[TRAILER_SUMS] + first + at, 4, columns - at) :
			    (vs32){});
		store(&output->zeros[at],
		      raw && layer->layout.flags ?
			      load_lanes(lines[TRAILER_ZERO_POINTS] + first + at, 4, columns - at) :
			      splat(output->zero));
		careful |= (load(&output->zeros[at]) != output->zero) & first_lanes(columns - at);
	}

	output->careful = any(careful) || (raw && layer->row_zeros);
	for (uint32_t at = 0; raw && !output->careful && at < columns; at += LANES)
		store(&output->terms[at],
		      load(&output->terms[at]) - load(&output->totals[at]) * ws->x_zeros[0]);
	for (uint32_t at = 0; layer->route > ROUTE_ADD_S32 && at < columns; at += LANES)
		find_factors(output, layer->route, state == SUMS_REAL ? 1 : ws->x_scales[0],
			     layer->bounds.sy, at);
}

// SPDX-License-Identifier: MIT
/*
 * The input stage. A staged row is its cells, padded with zeroes, and then the
 * terms of its groups. Integer cells are unsigned, or signed in a block sum:
 * the opposite of the weights'.
 */
#include "dot.h"
#include "vector.h"

#define MAX_GROUPS (MAX_DEPTH / NPU_MIN_GROUP)

/* What is added to an element or a zero point of x to make it a cell. */
static int32_t cell_shift(const struct layer *layer)
{
	bool is_signed = layer->quantize ? layer->quantize != NPU_QUANT_TENSOR_U8 :
					   layer->x.type == NPU_ELEM_S8;

	if (layer->sum == SUM_BF16)
		return 0;
	return (layer->sum == SUM_BLOCK ? INT8_MIN : 0) - (is_signed ? INT8_MIN : 0);
}

/* The scales and zero points that the command gives. */
static void load_parameters(struct workspace *ws, const struct layer *layer,
			    const struct span *span)
{
	uint64_t index = parameter_index(&layer->x, span->item, span->row);
	const struct npu_operand *x = layer->x.operand;
	const vs32 scale = (vs32)splat_float(scale_of(x));
	const int32_t shift = cell_shift(layer), zero = x->zero_point + shift;
	uint8_t zeros[MAX_BLOCK_ROWS];

	for (uint32_t row = 0, rows = span->rows; row < rows; row += LANES) {
		store(&ws->x_scales[row], scale);
		store(&ws->x_zeros[row], splat(zero));
	}
	if (x->scales)
		npusim_mem_read(ws->mem, ws->x_scales, x->scales + index * sizeof(float),
				span->rows * sizeof(float));
	if (!x->zero_points)
		return;
	npusim_mem_read(ws->mem, zeros, x->zero_points + index, span->rows);
	for (uint32_t row = 0; row < span->rows; row += LANES)
		store(&ws->x_zeros[row],
		      load_integers(zeros + row, x->type, span->rows - row) + shift);
}

static void quantize_rows(struct workspace *ws, const struct layer *layer, const struct rows *rows,
			  uint32_t first)
{
	struct ranges ranges = { splat(layer->range.high), splat(layer->range.low) };
	bool known = layer->quantize != NPU_QUANT_ROW || is_deep(layer);
	int32_t shift = cell_shift(layer);
	struct quantizers quantizers;

	if (layer->quantize == NPU_QUANT_ROW && known)
		ranges = load_ranges(&ws->ranges[first]);
	quantize_sets(rows, layer->x.type,
		      layer->quantize == NPU_QUANT_TENSOR_U8 ? RULE_U8 : RULE_S8,
		      known ? &ranges : NULL, shift, &quantizers);
	store(&ws->x_scales[first], (vs32)quantizers.scale);
	store(&ws->x_zeros[first], quantizers.zero + shift);
}

INLINE void total_step(size_t at, size_t count, vs32 *total, const uint8_t *cells, bool is_signed)
{
	vs32 bytes = load_bytes(cells + at, count), ones = splat(EACH_BYTE);

	*total = is_signed ? dot_bytes(*total, ones, bytes) : dot_bytes(*total, bytes, ones);
}

/* Lane i is the sum of @length cells from @cells + i * @step, for the first @count lanes. */
INLINE vs32 sum_cells(const uint8_t *cells, size_t step, uint32_t count, uint32_t length,
		      bool is_signed)
{
	vs32 totals[LANES];

	for (uint32_t i = 0; i < LANES; i++) {
		vs32 total = {};

		if (i < count)
			IN_STEPS_OF(VECTOR_BYTES, length, total_step, &total, cells + i * step,
				    is_signed);
		totals[i] = total;
	}
	return reduce_each(totals, REDUCE_SUM);
}

/* Finishes a row of a block sum. @scales are its groups', or NULL if the row has one. */
static void write_terms(const struct workspace *ws, const struct layer *layer, uint32_t row,
			uint32_t depth, const float *scales)
{
	uint8_t *cells = ws->cells + (size_t)row * layer->pitch, *terms = cells + layer->terms;
	int32_t group = layer->layout.group;

	for (uint32_t first = 0, groups = howmany(depth, group); first < groups; first += LANES) {
		vs32 lengths =
			min_signed(splat(group),
				   (int32_t)depth - ((int32_t)first + lane_numbers()) * group);
		const uint8_t *from = cells + first * group;
		vs32 sums = group == COMMON_GROUP ?
				    sum_cells(from, COMMON_GROUP, groups - first, COMMON_GROUP,
					      true) :
				    sum_cells(from, group, groups - first, group, true);
		vs32 total = sums - lengths * ws->x_zeros[row];
		vf32 scale = scales ? (vf32)load(scales + first) : splat_float(ws->x_scales[row]);

		store(terms + term_offset(first, TERM_SCALE), (vs32)scale);
		store(terms + term_offset(first, TERM_TOTAL), total);
		store(terms + term_offset(first, TERM_START), total * -layer->layout.zero);
		store(terms + term_offset(first, TERM_REAL), (vs32)(to_float(total) * scale));
	}
}

/* Bytes of a row's cells that a kernel reads. */
static uint32_t padded_bytes(const struct layer *layer, uint32_t depth)
{
	uint32_t line = 1U << layer->layout.line_shift;

	if (layer->sum == SUM_BLOCK)
		return roundup(depth, layer->layout.group);
	return ((depth + line - 1) & -line) * (layer->sum == SUM_BF16 ? 2 : 1);
}

void stage_span(struct workspace *ws, const struct layer *layer, const struct span *span)
{
	uint32_t depth = span->depth, bytes = depth * (layer->sum == SUM_BF16 ? 2 : 1);
	uint32_t padding = padded_bytes(layer, depth) - bytes;
	const struct matrix *x = &layer->x;
	bool in_place = stages_in_place(layer);
	bool linked = in_place && x->on_chip;
	size_t pitch = layer->pitch;
	uint8_t flip = cell_shift(layer);
	float scales[MAX_GROUPS];

	/* The layer before has written its rows as they are staged. */
	if (linked) {
		uint8_t *spare = ws->cells;

		ws->cells = ws->link;
		ws->link = spare;
	}
	load_parameters(ws, layer, span);
	for (uint32_t first = 0; first < span->rows; first += LANES) {
		uint8_t *cells = ws->cells + first * pitch;
		struct rows rows;

		rows.count = MIN(span->rows - first, LANES);
		if (!linked)
			fetch_rows(ws, x, span, first, in_place ? cells : ws->raw,
				   in_place ? pitch : RAW_PITCH(depth * x->size), &rows);

		if (linked || (in_place && rows.copied)) {
			if (flip)
				copy_bytes(cells, cells, rows.count * pitch, flip);
		} else if (in_place) {
			for (uint32_t i = 0; i < rows.count; i++)
				copy_bytes(cells + i * pitch, rows.from[i], bytes, flip);
		} else if (layer->sum == SUM_BF16) {
			for (uint32_t i = 0; i < rows.count; i++)
				convert_to_bf16(cells + i * pitch, rows.from[i], depth, x->type,
						ws->x_zeros[first + i]);
		} else if (layer->quantize != NPU_QUANT_GROUP) {
			for (uint32_t i = 0; i < rows.count; i++)
				rows.to[i] = cells + i * pitch;
			quantize_rows(ws, layer, &rows, first);
		}

		for (uint32_t i = 0; i < rows.count && (padding || layer->sum == SUM_BLOCK); i++) {
			bool by_group = !in_place && layer->quantize == NPU_QUANT_GROUP;

			if (by_group)
				quantize_groups(rows.from[i], cells + i * pitch, depth,
						layer->layout.group, x->type, RULE_S8, 0, scales);
			if (padding)
				memset(cells + i * pitch + bytes, 0, padding);
			if (layer->sum == SUM_BLOCK)
				write_terms(ws, layer, first + i, depth, by_group ? scales : NULL);
		}
		if (layer->needs_totals)
			store(&ws->x_totals[first],
			      sum_cells(cells, pitch, rows.count, depth, false) -
				      load(&ws->x_zeros[first]) * (int32_t)depth);
	}
}

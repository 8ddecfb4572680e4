// SPDX-License-Identifier: MIT
/*
 * The input stage. A staged row is its cells, padded with zeroes, and then the
 * terms of its groups. Integer cells are unsigned, or signed in a block sum:
 * the opposite of the weights'.
 */
#include "dot.h"
#include "vector.h"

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

/* @ranges are the rows', or NULL if they have yet to be measured. A tensor has its own. */
static struct quantizers quantize(const struct layer *layer, const struct rows *rows,
				  const struct ranges *ranges)
{
	const struct ranges tensor = { splat(layer->range.high), splat(layer->range.low) };
	struct quantizers quantizers;

	quantize_sets(rows, layer->x.type,
		      layer->quantize == NPU_QUANT_TENSOR_U8 ? RULE_U8 : RULE_S8,
		      quantizes_tensor(layer) ? &tensor : ranges, cell_shift(layer), &quantizers);
	return quantizers;
}

/* Quantizes @rows, which are the staged ones from @first on, and notes their scales and zero points. */
static void quantize_rows(struct workspace *ws, const struct layer *layer, const struct rows *rows,
			  uint32_t first)
{
	const struct ranges measured = is_deep(layer) ? load_ranges(&ws->ranges[first]) :
							(struct ranges){};
	struct quantizers quantizers = quantize(layer, rows, is_deep(layer) ? &measured : NULL);

	store(&ws->x_scales[first], (vs32)quantizers.scale);
	store(&ws->x_zeros[first], quantizers.zero + cell_shift(layer));
}

void convert_line(const struct layer *layer, uint8_t *to, const uint8_t *from, uint32_t length)
{
	const struct rows line = { { from }, { to }, { length }, 1 };

	if (layer->sum == SUM_BF16)
		convert_to_bf16(&line, layer->x.type, NULL);
	else
		quantize(layer, &line, NULL);
}

INLINE void total_step(size_t at, size_t count, vs32 *total, const uint8_t *cells, bool is_signed)
{
	vs32 bytes = load_bytes(cells + at, count), ones = splat(EACH_BYTE);

	*total = is_signed ? dot_bytes(*total, ones, bytes) : dot_bytes(*total, bytes, ones);
}

/* Lane i is the sum of @length cells from @cells[i] on. */
INLINE vs32 sum_cells(uint8_t *const cells[LANES], uint32_t length, bool is_signed)
{
	vs32 totals[LANES];

	UNROLLED
	for (uint32_t i = 0; i < LANES; i++) {
		totals[i] = (vs32){};
		IN_STEPS_OF(VECTOR_BYTES, length, total_step, &totals[i], cells[i], is_signed);
	}
	return reduce_each(totals, REDUCE_SUM);
}

static void find_totals(struct workspace *ws, const struct layer *layer, const struct span *span)
{
	for (uint32_t first = 0; first < span->rows; first += LANES) {
		uint8_t *cells[LANES];

		for (uint32_t i = 0; i < LANES; i++)
			cells[i] = ws->cells + MIN(first + i, span->rows - 1) * layer->pitch;
		store(&ws->x_totals[first],
		      sum_cells(cells, span->depth, false) -
			      load(&ws->x_zeros[first]) * (int32_t)span->depth);
	}
}

/* LANES groups of a block sum, from any rows. */
struct groups {
	struct rows sets;
	struct terms *terms[LANES];
	float scales[LANES];
	int32_t zeros[LANES];
};

static void finish_groups(const struct layer *layer, struct groups *groups)
{
	const uint32_t group = layer->layout.group;
	vf32 scale = (vf32)load(groups->scales);
	vs32 total, terms[4];

	if (layer->quantize == NPU_QUANT_GROUP) {
		struct quantizers quantizers;

		quantize_sets(&groups->sets, layer->x.type, RULE_S8, NULL, 0, &quantizers);
		scale = quantizers.scale;
	}
	total = group == COMMON_GROUP ? sum_cells(groups->sets.to, COMMON_GROUP, true) :
					sum_cells(groups->sets.to, group, true);
	if (layer->quantize != NPU_QUANT_GROUP)
		total -= load(groups->sets.length) * load(groups->zeros);

	terms[0] = (vs32)scale;
	terms[1] = total;
	terms[2] = total * -layer->layout.zero;
	terms[3] = (vs32)(to_float(total) * scale);
	interleave_fours(terms, 4);
	UNROLLED
	for (uint32_t i = 0; i < LANES; i++)
		memcpy(groups->terms[i], (const struct terms *)&terms[i % 4] + i / 4,
		       sizeof(struct terms));
}

/*
 * Finds the terms of @count rows from @first on. If they are quantized by group,
 * that happens here too, from @floats.
 */
static void stage_groups(const struct workspace *ws, const struct layer *layer, uint32_t first,
			 uint32_t count, uint32_t depth, const uint8_t *const *floats)
{
	const uint32_t group = layer->layout.group, size = layer->x.size;
	struct groups groups;
	struct rows *sets = &groups.sets;
	uint32_t lane = 0;

	sets->count = LANES;
	for (uint32_t row = first; row < first + count; row++) {
		uint8_t *cells = ws->cells + (size_t)row * layer->pitch;
		struct terms *terms = (struct terms *)(cells + layer->terms);
		const uint8_t *from = floats ? floats[row - first] : cells;
		const float scale = ws->x_scales[row];
		const int32_t zero = ws->x_zeros[row];

		for (uint32_t at = 0; at < depth; at += group) {
			sets->from[lane] = from + at * size;
			sets->to[lane] = cells + at;
			sets->length[lane] = MIN(group, depth - at);
			groups.terms[lane] = terms++;
			groups.scales[lane] = scale;
			groups.zeros[lane] = zero;
			if (++lane == LANES) {
				finish_groups(layer, &groups);
				lane = 0;
			}
		}
	}
	if (!lane)
		return;
	/* Doing a group twice does no harm. */
	for (; lane < LANES; lane++) {
		sets->from[lane] = sets->from[0];
		sets->to[lane] = sets->to[0];
		sets->length[lane] = sets->length[0];
		groups.terms[lane] = groups.terms[0];
		groups.scales[lane] = groups.scales[0];
		groups.zeros[lane] = groups.zeros[0];
	}
	finish_groups(layer, &groups);
}

/* Zeroes what a kernel reads beyond each row's cells. */
static void pad_rows(struct workspace *ws, const struct layer *layer, const struct span *span)
{
	const size_t cell = cell_size(layer), pitch = layer->pitch;
	const uint32_t group = layer->layout.group, line = 1U << layer->layout.line_shift;
	const size_t bytes = span->depth * cell;
	const size_t end = group ? roundup(span->depth, group) :
				   ((span->depth + line - 1) & -line) * cell;
	uint64_t kept = (1ULL << bytes % 8 * 8) - 1;

	for (size_t at = bytes - bytes % 8; bytes < end && at < end; at += 8, kept = 0) {
		uint8_t *to = ws->cells + at;

		for (uint32_t rows = span->rows; rows; rows--, to += pitch) {
			uint64_t word;

			memcpy(&word, to, sizeof(word));
			word &= kept;
			memcpy(to, &word, sizeof(word));
		}
	}
}

/* Stages rows whose elements are not cells. */
static void convert_rows(struct workspace *ws, const struct layer *layer, const struct span *span)
{
	const struct matrix *x = &layer->x;

	for (uint32_t first = 0; first < span->rows; first += LANES) {
		struct rows rows;

		fetch_rows(ws, x, span, first, RAW_PITCH(span->depth * x->size), &rows);
		list_pointers(rows.to, ws->cells + (size_t)first * layer->pitch, layer->pitch,
			      LANES);
		if (layer->sum == SUM_BF16)
			convert_to_bf16(&rows, x->type, &ws->x_zeros[first]);
		else if (layer->quantize == NPU_QUANT_GROUP)
			stage_groups(ws, layer, first, rows.count, span->depth, rows.from);
		else
			quantize_rows(ws, layer, &rows, first);
	}
}

void stage_span(struct workspace *ws, const struct layer *layer, const struct span *span)
{
	const struct matrix *x = &layer->x;
	const bool on_the_way = converts_elements(layer) &&
				(x->window ? x->window->line_bytes :
					     x->across && layer->sum == SUM_BF16);
	const bool by_group = layer->quantize == NPU_QUANT_GROUP;
	const uint8_t flip = cell_shift(layer);

	load_parameters(ws, layer, span);
	if (reads_in_place(layer)) {
		find_rows(ws, x, span, ws->cells, layer->pitch, ws->x_rows);
		return;
	}
	if (by_group)
		pad_rows(ws, layer, span);
	if (stages_in_place(layer) && x->on_chip) {
		/* The layer before has written its rows as they are staged. */
		uint8_t *cells = ws->link;

		ws->link = ws->cells;
		ws->cells = cells;
		if (flip)
			copy_bytes(cells, cells, (size_t)span->rows * layer->pitch, flip);
	} else if (stages_in_place(layer)) {
		copy_span(ws, x, span, &(struct copy){ ws->cells, layer->pitch, flip });
	} else if (on_the_way) {
		static const struct rows no_rows;

		copy_span(ws, x, span, &(struct copy){ ws->cells, layer->pitch, 0, layer });
		for (uint32_t first = 0; layer->quantize && first < span->rows; first += LANES)
			quantize_rows(ws, layer, &no_rows, first);
	} else {
		convert_rows(ws, layer, span);
	}
	if (by_group)
		return;

	if (layer->few_columns)
		list_pointers(ws->x_rows, ws->cells, layer->pitch, span->rows);
	else
		pad_rows(ws, layer, span);
	if (layer->sum == SUM_BLOCK)
		stage_groups(ws, layer, 0, span->rows, span->depth, NULL);
	if (layer->needs_totals)
		find_totals(ws, layer, span);
}

// SPDX-License-Identifier: MIT
/*
 * Depthwise convolution, where each lane has its own input. Pixels and weights
 * become float32 with their zero points applied, in which integer sums are exact.
 * The image rows under the kernel stay staged as it moves down.
 *
 * Small groups work alike. A staged pixel is then several planes, in which each
 * lane has one more input of its group, and each plane counts as a tap. Channels
 * that fill whole words stay cells, and a plane has a word of them in each lane.
 */
#include "dot.h"
#include "vector.h"

/* Output pixels whose sums are in registers together. */
#define PIXELS 7
/* Four of this byte are far above any image. */
#define NO_ROW 0x80

_Static_assert(DEPTHWISE_PIXELS % PIXELS == 0, "a run is whole tiles");

/**
 * struct depthwise - A panel's work.
 * @ws: The workspace.
 * @layer: The layer.
 * @region: The panel's region.
 * @weights: Each tap's weights, in the order of the sum.
 * @pixels: The staged pixels.
 * @taps: Which word of those each tap sees for the first output pixel of a run.
 * @tensor: How x is quantized, if by tensor.
 * @terms: How many @weights and @taps there are.
 * @first_channel: The first input channel that the region's columns have.
 * @channels: How many they have.
 * @inputs: Which staged input among those is the first of each column.
 * @starts: What each column's sum starts at.
 */
struct depthwise {
	struct workspace *ws;
	const struct layer *layer;
	const struct region *region;
	panel_floats *weights;
	panel_floats *pixels;
	uint32_t taps[DEPTHWISE_WORDS];
	struct quantizers tensor;
	uint32_t terms;
	uint32_t first_channel;
	uint32_t channels;
	panel_ints inputs;
	panel_ints starts;
};

/* Where a tap comes in the sum: each pair of elements has its odd one first. */
static uint32_t place_of(const struct depthwise *work, uint32_t tap)
{
	return !work->layer->window.words && (tap ^ 1) < work->terms ? tap ^ 1 : tap;
}

static void expand_weights(struct depthwise *work, struct tiles tiles,
			   const struct trailer_lines *trailer)
{
	const struct layout *layout = &work->layer->layout;
	bool as_is = work->layer->window.words;
	uint32_t taps = work->terms;

	for (uint32_t tap = 0; tap < taps; tap++) {
		uint32_t index = as_is ? tap : tap >> layout->line_shift;
		const uint8_t *line = tile_bytes(tiles.table,
						 tiles.offset + index * layout->line_bytes);

		for (uint32_t at = 0; at < work->region->columns; at += LANES) {
			vs32 zero = layout->flags ? load(trailer->lines[TRAILER_ZERO_POINTS] + at) :
						    splat(layout->zero);
			vu32 words = (vu32)load(line + 4 * at);
			vf32 value;

			if (as_is)
				value = (vf32)words;
			else if (layout->cell_bits == 16)
				value = (vf32)(words >> tap % 2 * 16 << 16);
			else if (layout->cell_bits == 8)
				value = to_float(((vs32)(words << (24 - tap % 4 * 8)) >> 24) -
						 zero);
			else
				value = to_float(
					(vs32)(words >> (tap % 4 * 8 + tap / 4 % 2 * 4) & 15) -
					zero);
			store(&work->weights[place_of(work, tap)][at], (vs32)value);
		}
	}
}

INLINE void integer_step(size_t at, size_t count, float *to, const uint8_t *from, int32_t flip,
			 int32_t zero)
{
	store(to + at, (vs32)to_float((load_lanes(from + at, 1, count) ^ flip) - zero));
}

INLINE void widen_step(size_t at, size_t count, float *to, const uint8_t *from)
{
	store(to + at, (vs32)load_floats(from, at, NPU_ELEM_BF16, count));
}

/* What is quantized by patch stays as it is for now. */
INLINE void float_step(size_t at, size_t count, float *to, const uint8_t *from,
		       const struct depthwise *work)
{
	const struct layer *layer = work->layer;
	const struct quantizers *tensor = &work->tensor;
	vf32 value = load_floats(from, at, layer->x.type, count);

	if (layer->sum == SUM_BF16)
		value = (vf32)((vu32)to_bf16(value) << 16);
	else if (quantizes_tensor(layer))
		value = to_float(
			quantize_vector(value,
					layer->quantize == NPU_QUANT_TENSOR ? RULE_S8 : RULE_U8,
					tensor->scale, tensor->factor, tensor->zero) -
			tensor->zero);
	store(to + at, (vs32)value);
}

/* Converts @count pixels of image row @y, from pixel @x on, with their channels in a row. */
static void read_pixels(const struct depthwise *work, panel_floats *to, int32_t y, int32_t x,
			int32_t count)
{
	const struct matrix *image = &work->layer->x;
	const struct window *window = image->window;
	const uint32_t channels = work->channels, size = image->size;
	const uint32_t planes = staged_planes(window);
	const uint32_t words = window->words ? channels * size / 4 : channels;
	const int32_t flip = -lowest_of(image->type), zero = image->operand->zero_point + flip;
	const int32_t end = is_inside(&window->down, y) ? window->across.size : 0;
	uint64_t stride = image->stride;
	uint64_t va = row_address(image, work->region->item, (int64_t)y * window->across.size + x) +
		      work->first_channel * size;
	struct port port = port_of(work->ws->mem);
	const vs32 padding = splat(window->words ? zero * EACH_BYTE : 0);
	panel_floats bounce[DEPTHWISE_PLANES];

	for (int32_t i = 0; i < count; i++, va += stride, to += planes) {
		float *values = (float *)to;
		const uint8_t *from;

		if (x + i < 0 || x + i >= end) {
			for (uint32_t at = 0; at < words; at += LANES)
				store(values + at, padding);
			continue;
		}
		from = port_view(&port, va, channels * size, bounce);
		if (window->words)
			copy_bytes((uint8_t *)values, from, channels * size, flip);
		else if (image->type == NPU_ELEM_BF16 && !quantizes_tensor(work->layer))
			BY_VECTORS(channels, widen_step, values, from);
		else if (size == 1)
			BY_VECTORS(channels, integer_step, values, from, flip, zero);
		else
			BY_VECTORS(channels, float_step, values, from, work);
	}
}

static void stage_pixels(const struct depthwise *work, panel_floats *to, int32_t y, int32_t x,
			 int32_t count)
{
	const uint32_t planes = work->layer->window.planes;
	panel_floats *read = (panel_floats *)work->ws->link;

	if (work->layer->group_columns == 1 || work->layer->window.shared) {
		read_pixels(work, to, y, x, count);
		return;
	}
	read_pixels(work, read, y, x, count);
	for (uint32_t at = 0; at < work->region->columns; at += LANES) {
		const float *from = (const float *)read + work->inputs[at];
		const vs32 index = load(&work->inputs[at]) - work->inputs[at];

		for (uint32_t i = 0; i < count * planes; i += planes)
			for (uint32_t plane = 0; plane < planes; plane++)
				store(&to[i + plane][at],
				      pick_words(from + i * PANEL_COLUMNS, index + (int32_t)plane));
	}
}

/* What the word in each lane is. */
enum cells {
	FLOATS,
	BYTES,
	HALVES
};

INLINE vs32 add_product(vs32 sum, const float *pixel, vs32 w, enum cells cells, bool shared)
{
	int32_t word;
	vs32 x;

	memcpy(&word, pixel, sizeof(word));
	x = shared ? splat(word) : load(pixel);
	if (cells == FLOATS)
		return (vs32)fused((vf32)x, (vf32)w, (vf32)sum);
	return cells == BYTES ? dot_bytes(sum, x, w) : dot_bf16(sum, x, w);
}

/* Pixels past @count are computed from whatever is staged there, and never written out. */
INLINE void sum_pixels(const struct depthwise *work, uint32_t count, size_t stride,
		       enum cells cells, bool shared)
{
	const uint32_t taps = work->terms, columns = work->region->columns;
	const bool integers = work->layer->sum == SUM_INTEGER && cells == FLOATS;
	panel_ints *out = work->ws->sums;

	for (uint32_t first = 0; first < count; first += PIXELS) {
		for (uint32_t at = 0; at < columns; at += LANES) {
			const float *origin = (const float *)&work->pixels[first * stride] +
					      (shared ? (uint32_t)work->inputs[at] : at);
			vs32 sums[PIXELS];

			UNROLLED
			for (uint32_t i = 0; i < PIXELS; i++)
				sums[i] = load(&work->starts[at]);
			for (uint32_t tap = 0; tap < taps; tap++) {
				const float *pixel = origin + work->taps[tap];
				vs32 w = load(&work->weights[tap][at]);

				UNROLLED
				for (uint32_t i = 0; i < PIXELS; i++)
					sums[i] = add_product(sums[i],
							      pixel + i * stride * PANEL_COLUMNS, w,
							      cells, shared);
			}
			UNROLLED
			for (uint32_t i = 0; i < PIXELS; i++)
				store(&out[first + i][at],
				      integers ? to_integer((vf32)sums[i]) : sums[i]);
		}
	}
}

/* Each channel of each patch has its own scale, so the sums leave as real values. */
static void sum_patches(const struct depthwise *work, uint32_t count, size_t stride,
			const int32_t *scales)
{
	const uint32_t taps = work->terms;

	for (uint32_t i = 0; i < count; i++) {
		const float *origin = (const float *)&work->pixels[i * stride];

		for (uint32_t at = 0; at < work->region->columns; at += LANES) {
			struct quantizers patch;
			vs32 extreme = {};
			vf32 sum = {};

			for (uint32_t tap = 0; tap < taps; tap++)
				extreme = max_signed(extreme, load(origin + work->taps[tap] + at) &
								      ~SIGN_BIT);
			patch = quantizers_of((struct ranges){ extreme, extreme }, RULE_S8);
			for (uint32_t tap = 0; tap < taps; tap++) {
				vf32 value = (vf32)load(origin + work->taps[tap] + at);

				sum += to_float(quantize_vector(value, RULE_S8, patch.scale,
								patch.factor, patch.zero)) *
				       (vf32)load(&work->weights[tap][at]);
			}
			store(&work->ws->sums[i][at],
			      (vs32)(sum * (patch.scale * (vf32)load(scales + at))));
		}
	}
}

INLINE void sum_words(const struct depthwise *work, uint32_t count, size_t stride, bool shared)
{
	if (work->layer->sum == SUM_BF16)
		sum_pixels(work, count, stride, HALVES, shared);
	else
		sum_pixels(work, count, stride, BYTES, shared);
}

static void sum_run(const struct depthwise *work, uint32_t count,
		    const struct trailer_lines *trailer)
{
	const struct layer *layer = work->layer;
	size_t stride = layer->window.across.stride * staged_planes(&layer->window);

	if (layer->quantize == NPU_QUANT_ROW) {
		sum_patches(work, count, stride, trailer->lines[TRAILER_SCALES]);
		return;
	}
	if (layer->sum == SUM_BF16)
		set_flushing(true);
	if (!layer->window.words && stride == 1)
		sum_pixels(work, count, 1, FLOATS, false);
	else if (!layer->window.words)
		sum_pixels(work, count, stride, FLOATS, false);
	else if (layer->window.shared)
		sum_words(work, count, stride, true);
	else
		sum_words(work, count, stride, false);
	if (layer->sum == SUM_BF16)
		set_flushing(false);
}

/* Computes the region's pixels in the output columns from @left on, DEPTHWISE_PIXELS of them. */
static void run_column(struct depthwise *work, uint32_t left, const struct trailer_lines *trailer)
{
	const struct window *window = &work->layer->window;
	const struct axis *down = &window->down, *across = &window->across;
	const struct region *region = work->region;
	const uint32_t slots = MAX((down->taps - 1) * down->dilation + 1, 1),
		       width = window->out_width, end = region->row + region->rows;
	const uint32_t planes = staged_planes(window), step = window->shared ? 1 : PANEL_COLUMNS;
	const uint32_t pitch = (pixel_at(across, DEPTHWISE_PIXELS, across->taps) + across->pad) *
			       planes;
	/* Which image row each slot holds, for a run that starts at @start and has @count pixels. */
	int32_t held[CELLS_BYTES / sizeof(panel_floats) / DEPTHWISE_PIXELS];
	uint32_t start = 0, count = 0;

	for (uint32_t out = region->row / width; out * width < end; out++) {
		uint32_t first = MAX(region->row, out * width + left);
		uint32_t last = MIN(end, out * width + MIN(left + DEPTHWISE_PIXELS, width));

		if (first >= last)
			continue;
		if (!count || first - out * width != start || last - first != count)
			memset(held, NO_ROW, slots * sizeof(*held));
		start = first - out * width;
		count = last - first;

		for (int32_t row = 0, tap = 0; row < down->taps; row++) {
			int32_t y = pixel_at(down, out, row), x = pixel_at(across, start, 0);
			uint32_t slot = (uint32_t)(y + down->pad) % slots;

			if (held[slot] != y)
				stage_pixels(work, work->pixels + slot * pitch, y, x,
					     pixel_at(across, start + count - 1, across->taps - 1) -
						     x + 1);
			held[slot] = y;
			for (int32_t i = 0; i < across->taps; i++) {
				uint32_t pixel = slot * pitch + i * across->dilation * planes;

				for (uint32_t plane = 0; plane < window->planes; plane++)
					work->taps[place_of(work, tap++)] = pixel * PANEL_COLUMNS +
									    plane * step;
			}
		}
		sum_run(work, count, trailer);
		write_output(work->ws, work->layer, region, first - region->row, count,
			     work->ws->sums);
	}
}

static void find_inputs(struct depthwise *work, const struct trailer_lines *trailer)
{
	const struct layer *layer = work->layer;
	const struct window *window = &layer->window;
	const uint32_t column = work->region->column, each = layer->group_columns;
	const int32_t zero = layer->x.operand->zero_point - lowest_of(layer->x.type);

	work->terms = window->down.taps * window->across.taps * window->planes;
	work->first_channel = column / each * window->channels;
	work->channels = howmany(column % each + work->region->columns, each) * window->channels;
	for (uint32_t i = 0; each > 1 && i < PANEL_COLUMNS; i++)
		work->inputs[i] = (column % each + i) / each * window->planes;
	for (uint32_t at = 0;
	     window->words && layer->sum == SUM_INTEGER && at < work->region->columns; at += LANES)
		store(&work->starts[at], load(trailer->lines[TRAILER_SUMS] + at) * -zero);
}

void run_depthwise(struct workspace *ws, const struct layer *layer, const struct region *region,
		   struct tiles weights, const struct trailer_lines *trailer)
{
	uint32_t width = layer->window.out_width, start = region->row % width,
		 end = start + region->rows;
	struct depthwise work = { ws, layer, region, (panel_floats *)ws->raw,
				  (panel_floats *)ws->cells };

	work.tensor =
		quantizers_of((struct ranges){ splat(layer->range.high), splat(layer->range.low) },
			      layer->quantize == NPU_QUANT_TENSOR_U8 ? RULE_U8 : RULE_S8);
	ws->x_scales[0] = layer->quantize ? work.tensor.scale[0] : scale_of(layer->x.operand);
	find_inputs(&work, trailer);
	expand_weights(&work, weights, trailer);
	set_up_output(ws, layer, region, trailer,
		      layer->quantize == NPU_QUANT_ROW ? SUMS_REAL :
		      layer->sum == SUM_BF16	       ? SUMS_RAW :
							 SUMS_CENTRED);

	/* Within one output row, only the region's own columns have anything to do. */
	for (uint32_t left = end <= width ? start : 0; left < MIN(end, width);
	     left += DEPTHWISE_PIXELS)
		run_column(&work, left, trailer);
}

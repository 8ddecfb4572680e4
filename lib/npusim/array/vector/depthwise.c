// SPDX-License-Identifier: MIT
/* The loops and the kernels of a depthwise layer. */
#include "depthwise.h"

#include "dot.h"

/* Output pixels that are summed, and then written, together. */
#define BATCH_PIXELS (4 * TALL_ROWS)

/* Element @index of the columns whose line has @words, less its @zero point. */
INLINE vs32 pick_weights(const struct layout *layout, vu32 words, uint32_t index, vs32 zero)
{
	if (layout->cell_bits == 16)
		return (vs32)(words >> index % 2 * 16 & 0xffff);
	if (layout->cell_bits == 8)
		return ((vs32)(words << (24 - index % 4 * 8)) >> 24) - zero;
	return (vs32)(words >> (index % 4 * 8 + index / 4 % 2 * 4) & 15) - zero;
}

/*
 * Interleaving two taps leaves the columns of two vectors in another order: first the
 * even runs of four, then the odd ones. Doing the same to @first and @second, @times over,
 * makes a cycle.
 */
INLINE void deal_columns(vs32 *first, vs32 *second, int times)
{
	UNROLLED
	for (int i = 0; i < times; i++) {
		vs32 even = alternate_fours(*first, *second, false);

		*second = alternate_fours(*first, *second, true);
		*first = even;
	}
}

#define DEAL   1
#define UNDEAL (__builtin_ctz(LANES) - 2)

/* Sets the weights, and the starts that take the zero point off inputs that keep it. */
static void expand_weights(struct depthwise *work, struct tiles tiles,
			   const struct trailer_lines *trailer)
{
	const struct layout *layout = &work->layer->layout;
	const bool as_is = work->layer->window.words, pairs = work->input <= INPUT_CENTRED;
	const int32_t x_zero = work->input == INPUT_S8 ? (int8_t)work->padding[0] :
							 (uint8_t)work->padding[0];
	const uint32_t columns = work->region->columns, terms = work->terms;

	for (uint32_t at = 0; at < columns; at += LANES) {
		vs32 zero = layout->flags ? load(trailer->lines[TRAILER_ZERO_POINTS] + at) :
					    splat(layout->zero);
		vs32 total = {}, even = {};

		for (uint32_t tap = 0; tap < terms; tap++) {
			uint32_t line = as_is ? tap : tap >> layout->line_shift;
			vs32 w = load(
				tile_bytes(tiles.table, tiles.offset + line * layout->line_bytes) +
				4 * at);

			if (!as_is) {
				w = pick_weights(layout, (vu32)w, tap, zero);
				total += w;
				w = pairs && tap % 2 ? even | (vs32)((vu32)w << 16) : w & 0xffff;
				even = w;
			}
			store(&work->weights[tap >> pairs][at], w);
		}
		if (work->input == INPUT_BYTES)
			total = load(trailer->lines[TRAILER_SUMS] + at);
		store(&work->starts[at], total * -x_zero);
	}
	for (uint32_t line = 0; pairs && line <= howmany(terms, 2); line++) {
		vs32 *vectors = (vs32 *)(line ? work->weights[line - 1] : work->starts);

		for (uint32_t v = 0; v * LANES < columns; v += 2)
			deal_columns(&vectors[v], &vectors[v + 1], DEAL);
	}
}

/* The shape of a kernel: all constants. Its rows are output pixels. */
struct tile {
	int rows;
	int vectors;
	enum input input;
};

typedef vs32 tile_sums[TILE_ROWS][TILE_VECTORS];

INLINE vs32 multiply_add(vs32 sum, vs32 x, vs32 w, enum input input)
{
	if (input == INPUT_BF16 || input == INPUT_HALVES)
		return dot_bf16(sum, x, w);
	return input == INPUT_BYTES ? dot_bytes(sum, x, w) : dot_shorts(sum, x, w);
}

INLINE vs32 load_input(const uint8_t *pixel, size_t at, enum input input)
{
	return input <= INPUT_S8 ? widen_bytes(pixel + at, input == INPUT_S8) :
				   load(pixel + at * input_size(input));
}

/* Adds a line of @weights times one word, or times @count of one or two single elements. */
INLINE void add_taps(tile_sums sums, const grid_place *patches, const uint32_t *taps, int count,
		     const int32_t *weights, size_t at, struct tile tile)
{
	vs32 w[TILE_VECTORS], x[2];

	FOR_VECTORS(v, tile)
		w[v] = load(weights + at + v * LANES);
	FOR_ROWS(i, tile) {
		FOR_VECTORS(v, tile) {
			if (tile.input > INPUT_CENTRED || v % 2 == 0) {
				x[0] = load_input(patches[i][taps[0]], at + v * LANES, tile.input);
				x[1] = count == 2 ? load_input(patches[i][taps[1]], at + v * LANES,
							       tile.input) :
						    (vs32){};
				IN_REGISTER(x[0]);
				IN_REGISTER(x[1]);
			}
			sums[i][v] = multiply_add(sums[i][v],
						  tile.input > INPUT_CENTRED ?
							  x[0] :
							  interleave(x[0], x[1], 2, v % 2),
						  w[v], tile.input);
		}
	}
}

/* Sums the tile's columns from @at on, for whole tiles of the @patches. */
INLINE void sum_tiles(const struct depthwise *work, const grid_place *patches, uint32_t count,
		      size_t at, struct tile tile)
{
	const int each = tile.input <= INPUT_CENTRED ? 2 : 1;
	panel_ints *out = work->ws->sums;

	for (const grid_place *last = patches + count; patches < last;
	     patches += tile.rows, out += tile.rows) {
		const uint32_t *tap = work->taps, *end = tap + work->terms;
		const int32_t *weights = *work->weights;
		tile_sums sums;

		FOR_ROWS(i, tile)
			FOR_VECTORS(v, tile)
				sums[i][v] = load(&work->starts[at + v * LANES]);
		for (; tap + each <= end; tap += each, weights += PANEL_COLUMNS)
			add_taps(sums, patches, tap, each, weights, at, tile);
		if (each == 2 && tap < end)
			add_taps(sums, patches, tap, 1, weights, at, tile);
		FOR_ROWS(i, tile) {
			FOR_VECTORS(v, tile) {
				if (each == 2 && v % 2 == 0)
					deal_columns(&sums[i][v], &sums[i][v + 1], UNDEAL);
				store(&out[i][at + v * LANES], sums[i][v]);
			}
		}
	}
}

INLINE void sum_columns_of(const struct depthwise *work, const grid_place *patches, uint32_t count,
			   enum input input)
{
	const uint32_t columns = work->region->columns;

	if (TILE_VECTORS * LANES == PANEL_COLUMNS && columns > 2 * LANES)
		sum_tiles(work, patches, count, 0, (struct tile){ TILE_ROWS, TILE_VECTORS, input });
	else
		for (uint32_t at = 0; at < columns; at += 2 * LANES)
			sum_tiles(work, patches, count, at, (struct tile){ TILE_ROWS, 2, input });
}

/*
 * Each channel of each patch has its own scale, so the sums leave as real values. No element
 * needs clamping: a patch whose scale does not cover it has a NaN for a scale.
 */
INLINE void quantize_tile(const struct depthwise *work, const grid_place *patches, panel_ints *out,
			  size_t at)
{
	const struct tile tile = { TILE_ROWS, 1, INPUT_FLOAT };
	vs32 extremes[TILE_ROWS] = {}, sums[TILE_ROWS] = {};
	struct quantizers sets[TILE_ROWS];

	for (uint32_t term = 0; term < work->terms; term++)
		FOR_ROWS(i, tile)
			extremes[i] = max_signed(extremes[i],
						 load_input(patches[i][work->taps[term]], at,
							    tile.input) &
							 ~SIGN_BIT);
	FOR_ROWS(i, tile)
		sets[i] = quantizers_of((struct ranges){ extremes[i], extremes[i] }, RULE_S8);
	for (uint32_t term = 0; term < work->terms; term++) {
		vs32 w = load(&work->weights[term][at]);

		FOR_ROWS(i, tile) {
			vf32 value = (vf32)load_input(patches[i][work->taps[term]], at, tile.input);

			sums[i] = dot_shorts(sums[i], round_small(value * sets[i].factor), w);
		}
	}
	FOR_ROWS(i, tile)
		store(&out[i][at],
		      (vs32)(to_float(sums[i]) * (sets[i].scale * (vf32)load(work->scales + at))));
}

static void sum_quantizing(const struct depthwise *work, const grid_place *patches, uint32_t count)
{
	for (uint32_t first = 0; first < count; first += TILE_ROWS)
		for (uint32_t at = 0; at < work->region->columns; at += LANES)
			quantize_tile(work, patches + first, work->ws->sums + first, at);
}

static __attribute__((noinline)) void sum_batch(const struct depthwise *work,
						const grid_place *patches, uint32_t count)
{
	switch (work->input) {
	case INPUT_U8:
		sum_columns_of(work, patches, count, INPUT_U8);
		break;
	case INPUT_S8:
		sum_columns_of(work, patches, count, INPUT_S8);
		break;
	case INPUT_BF16:
		sum_columns_of(work, patches, count, INPUT_BF16);
		break;
	case INPUT_CENTRED:
		sum_columns_of(work, patches, count, INPUT_CENTRED);
		break;
	case INPUT_BYTES:
		sum_columns_of(work, patches, count, INPUT_BYTES);
		break;
	case INPUT_HALVES:
		sum_columns_of(work, patches, count, INPUT_HALVES);
		break;
	case INPUT_FLOAT:
		sum_quantizing(work, patches, count);
	}
}

/* Output pixels that follow each other: @height whole rows, or a part of one. */
struct band {
	uint32_t y;
	uint32_t x;
	uint32_t height;
	uint32_t width;
};

/* Fills the grid with the image rows that the band sees, @pitch entries apart. */
static void stage_band(struct depthwise *work, const struct band *band, uint32_t pitch)
{
	const struct window *window = &work->layer->window;
	const struct axis *down = &window->down, *across = &window->across;
	const struct pixels pixels = { pixel_at(across, band->x, 0), 1,
				       extent_of(across, band->width) };
	bool staged[DEPTHWISE_GRID];
	uint32_t term = 0;

	memset(staged, 0, extent_of(down, band->height));
	for (uint32_t out = 0; out < band->height; out++) {
		for (int32_t tap = 0; tap < down->taps; tap++) {
			uint32_t row = out * down->stride + tap * down->dilation;

			if (!staged[row])
				fill_grid(work, row * pitch, pixel_at(down, band->y + out, tap),
					  pixels);
			staged[row] = true;
		}
	}
	for (int32_t row = 0; row < down->taps; row++)
		for (int32_t tap = 0; tap < across->taps; tap++)
			for (uint32_t plane = 0; plane < window->planes; plane++)
				work->taps[term++] = row * down->dilation * pitch +
						     tap * across->dilation * window->planes +
						     plane;
}

/* @first is the band's first row in the region. */
static void run_band(struct depthwise *work, const struct band *band, uint32_t first)
{
	const struct window *window = &work->layer->window;
	const uint32_t pitch = extent_of(&window->across, band->width) * window->planes;
	const size_t step = window->across.stride * window->planes;
	const bool halves = work->layer->sum == SUM_BF16;
	grid_place patches[BATCH_PIXELS + TALL_ROWS + MAX_LANES], row = work->grid;

	stage_band(work, band, pitch);
	for (uint32_t left = band->height * band->width, x = 0, count; left;
	     left -= count, first += count) {
		count = MIN(left, BATCH_PIXELS);
		for (uint32_t i = 0, run; i < count; i += run) {
			if (x == band->width) {
				x = 0;
				row += window->down.stride * pitch;
			}
			run = MIN(count - i, band->width - x);
			list_pointers(patches + i, row + x * step, step * sizeof(*row), run);
			x += run;
		}
		/* These fill up the last tile, and are never written out. */
		list_pointers(patches + count, work->grid, 0, TALL_ROWS);

		set_bf16_mode(halves);
		sum_batch(work, patches, count);
		set_bf16_mode(false);
		write_output(work->ws, work->layer, work->region, first, count, work->ws->sums);
	}
}

/* The most output pixels along @axis that see at most @pixels. */
static uint32_t outputs_within(const struct axis *axis, uint32_t pixels)
{
	uint32_t first = extent_of(axis, 1);

	return pixels < first ? 0 : (pixels - first) / axis->stride + 1;
}

/* The largest band from output pixel @first on that has at most @count pixels, and fits the grid. */
static struct band find_band(const struct window *window, uint32_t first, uint32_t count)
{
	const uint32_t width = window->out_width, room = DEPTHWISE_GRID / window->planes;
	struct band band = { first / width, first % width, 1 };

	band.width = MIN(MIN(count, width - band.x),
			 outputs_within(&window->across, room / extent_of(&window->down, 1)));
	if (band.width == width)
		band.height = MIN(count / width,
				  outputs_within(&window->down,
						 room / extent_of(&window->across, width)));
	return band;
}

void run_depthwise(struct workspace *ws, const struct layer *layer, const struct region *region,
		   struct tiles weights, const struct trailer_lines *trailer)
{
	const struct window *window = &layer->window;
	enum sums_state state = layer->sum == SUM_BF16 ? SUMS_RAW : SUMS_CENTRED;
	struct depthwise work;

	work.ws = ws;
	work.layer = layer;
	work.region = region;
	work.weights = (panel_ints *)ws->raw;
	work.scales = trailer->lines[TRAILER_SCALES];
	work.terms = window->down.taps * window->across.taps * window->planes;
	set_up_grid(&work);
	expand_weights(&work, weights, trailer);
	ws->x_scales[0] = quantizes_tensor(layer) ? work.tensor.scale[0] :
						    scale_of(layer->x.operand);
	set_up_output(ws, layer, region, trailer, work.input == INPUT_FLOAT ? SUMS_REAL : state);

	for (uint32_t done = 0; done < region->rows;) {
		struct band band = find_band(window, region->row + done, region->rows - done);

		run_band(&work, &band, done);
		done += band.height * band.width;
	}
}

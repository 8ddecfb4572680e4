// SPDX-License-Identifier: MIT
/*
 * The micro-kernels. One loop over lines is compiled for each kind of cell and
 * each size of tile, so that all its sums stay in registers.
 */
#include "dot.h"
#include "output.h"

enum cells {
	BYTES,
	NIBBLES,
	HALVES
};

/**
 * struct tile - The shape of a kernel: all constants.
 * @rows: Its rows.
 * @vectors: Its vectors of columns.
 * @cells: The weights' cells.
 * @blocks: It takes a block sum, in which x has the signed bytes.
 * @cached: Its weights are few and often used, so it does not prefetch.
 */
struct tile {
	int rows;
	int vectors;
	enum cells cells;
	bool blocks;
	bool cached;
};

/* A kernel's way through the lines, in its own columns, and through those that it prefetches. */
struct cursor {
	const void *const *table;
	size_t offset;
	size_t line_bytes;
	size_t ahead;
	size_t ahead_step;
	size_t column_bytes;
};

typedef vs32 tile_sums[TILE_ROWS][TILE_VECTORS];

#define FOR_ROWS(row, tile) \
	UNROLLED            \
	for (int row = 0; row < (tile).rows; row++)
#define FOR_VECTORS(v, tile) \
	UNROLLED             \
	for (int v = 0; v < (tile).vectors; v++)

INLINE struct cursor start_cursor(const struct strip *strip, uint32_t column)
{
	return (struct cursor){ strip->weights.table,
				strip->weights.offset + 4 * column,
				strip->layer->layout.line_bytes,
				strip->ahead,
				strip->ahead_step,
				4 * column };
}

INLINE const uint8_t *next_line(struct cursor *cursor, struct tile tile)
{
	const uint8_t *line = tile_bytes(cursor->table, cursor->offset);
	/* Past the slice, the table may hold anything: a prefetch does not mind. */
	uintptr_t ahead = (uintptr_t)cursor->table[cursor->ahead / NPU_PAGE_SIZE] +
			  (cursor->ahead & (NPU_PAGE_SIZE - cursor->line_bytes)) +
			  cursor->column_bytes;

	UNROLLED
	for (int at = 0; at < tile.vectors * VECTOR_BYTES; at += CACHE_LINE)
		if (!tile.cached)
			__builtin_prefetch((const void *)(ahead + at), 0, 2);
	cursor->offset += cursor->line_bytes;
	cursor->ahead += cursor->ahead_step;
	return line;
}

INLINE int32_t *sum_at(int32_t *sums, size_t row, size_t vector)
{
	return sums + row * PANEL_COLUMNS + vector * LANES;
}

INLINE vs32 splat_word(const uint8_t *from)
{
	int32_t word;

	memcpy(&word, from, sizeof(word));
	return splat(word);
}

INLINE vs32 multiply_add(vs32 sum, vs32 x, vs32 w, struct tile tile)
{
	if (tile.cells == HALVES)
		return dot_bf16(sum, x, w);
#ifdef NARROW_STEPS
	if (tile.cells == NIBBLES)
		return tile.blocks ? dot_nibbles(sum, w, x) : dot_nibbles(sum, x, w);
#endif
	return tile.blocks ? dot_bytes(sum, w, x) : dot_bytes(sum, x, w);
}

/* One word of each row of x, times a line or its low or high nibbles. */
INLINE void step(tile_sums sums, const uint8_t *x, size_t pitch, const uint8_t *line, int shift,
		 struct tile tile)
{
	vs32 w[TILE_VECTORS];

	FOR_VECTORS(v, tile) {
		w[v] = load(line + v * VECTOR_BYTES);
		if (tile.cells == NIBBLES)
			w[v] = w[v] >> shift & 15 * EACH_BYTE;
	}
	FOR_ROWS(row, tile) {
		vs32 word = splat_word(x + row * pitch);

		FOR_VECTORS(v, tile)
			sums[row][v] = multiply_add(sums[row][v], word, w[v], tile);
	}
}

/* Adds the products of x from @x to before @end. */
INLINE void add_lines(tile_sums sums, const uint8_t *x, const uint8_t *end, size_t pitch,
		      struct cursor *cursor, struct tile tile)
{
	do {
		const uint8_t *line = next_line(cursor, tile);

		step(sums, x, pitch, line, 0, tile);
		x += 4;
		if (tile.cells == NIBBLES) {
			/* Makes the compiler load the line again: it has no registers to keep it in. */
			if (tile.rows * tile.vectors > 2 * TILE_ROWS * TILE_VECTORS / 3)
				__asm__ volatile("" : "+r"(line), "+r"(x));
			step(sums, x, pitch, line, 4, tile);
			x += 4;
		}
	} while (x < end);
}

INLINE void add_products(tile_sums sums, const uint8_t *x, const uint8_t *end, size_t pitch,
			 struct cursor *cursor, struct tile tile)
{
#ifdef NARROW_STEPS
	/* Signed bytes of x are half as large, and so go twice as far. */
	const size_t run = 4 * NARROW_STEPS * (tile.blocks ? 2 : 1);

	for (; tile.cells == NIBBLES && x < end; x += run) {
		tile_sums narrow = {};

		add_lines(narrow, x, MIN(x + run, end), pitch, cursor, tile);
		FOR_ROWS(row, tile)
			FOR_VECTORS(v, tile)
				sums[row][v] += widen_dots(narrow[row][v]);
	}
	if (tile.cells == NIBBLES)
		return;
#endif
	add_lines(sums, x, end, pitch, cursor, tile);
}

/* An integer or bfloat16 sum. */
INLINE void plain_kernel(const struct strip *strip, uint32_t first, uint32_t column,
			 struct tile tile)
{
	const size_t pitch = strip->layer->pitch, cell = tile.cells == HALVES ? 2 : 1;
	const uint8_t *x = strip->x + first * pitch + strip->k * cell;
	struct cursor cursor = start_cursor(strip, column);
	int32_t *out = &strip->sums[first][column];
	tile_sums sums;

	FOR_ROWS(row, tile)
		FOR_VECTORS(v, tile)
			sums[row][v] = (vs32){};
	if (!strip->fresh)
		FOR_ROWS(row, tile)
			FOR_VECTORS(v, tile)
				sums[row][v] = load(sum_at(out, row, v));
	if (strip->depth)
		add_products(sums, x, x + strip->depth * cell, pitch, &cursor, tile);
	FOR_ROWS(row, tile)
		FOR_VECTORS(v, tile)
			store(sum_at(out, row, v), sums[row][v]);
}

/* The sum of each column's cells in the @lines from the cursor on. Only a zero point of x needs it. */
static __attribute__((noinline)) vs32 sum_lines(const void *const *table, size_t offset,
						const struct layout *layout)
{
	vs32 total = {};

	for (uint32_t k = 0; k < layout->group;
	     k += 1U << layout->line_shift, offset += layout->line_bytes) {
		vs32 cells = load(tile_bytes(table, offset));

		if (layout->cell_bits == 4)
			cells = (cells & 15 * EACH_BYTE) + (cells >> 4 & 15 * EACH_BYTE);
		total = dot_bytes(total, cells, splat(EACH_BYTE));
	}
	return total;
}

/* What a group's sums need beyond TERM_START, if w's zero points vary or x has one. */
static __attribute__((noinline)) void find_extras(tile_sums extras, const struct strip *strip,
						  uint32_t first, int rows, int vectors,
						  size_t offset, const uint8_t *zeros,
						  uint32_t group, bool centred)
{
	const struct layer *layer = strip->layer;
	const uint8_t *totals = strip->x + first * layer->pitch + layer->terms +
				term_offset(group, TERM_TOTAL);

	for (int v = 0; v < vectors; v++) {
		vs32 zero = zeros ? (load(zeros + v * VECTOR_BYTES) >> group % GROUP_RUN * 8 &
				     0xff) - layer->layout.zero :
				    (vs32){};
		vs32 cells = centred ? (vs32){} :
				       sum_lines(strip->weights.table, offset + v * VECTOR_BYTES,
						 &layer->layout);

		for (int row = 0; row < rows; row++)
			extras[row][v] = -(zero * splat_word(totals + row * layer->pitch) +
					   cells * strip->zeros[first + row]);
	}
}

/* A block sum. The registers hold a group's integers, and the floats wait in memory. */
INLINE void block_kernel(const struct strip *strip, uint32_t first, uint32_t column,
			 struct tile tile)
{
	const struct layer *layer = strip->layer;
	const size_t pitch = layer->pitch, length = layer->layout.group;
	const uint8_t *row_start = strip->x + first * pitch, *x = row_start + strip->k,
		      *end = x + strip->depth;
	const uint8_t *zeros = NULL, *scales = NULL, *offsets = NULL,
		      *all_terms = row_start + layer->terms;
	struct cursor cursor = start_cursor(strip, column);
	const uint32_t flags = layer->layout.flags;
	int32_t *out = &strip->sums[first][column];
	bool centred = true;

	FOR_ROWS(row, tile) {
		centred &= !strip->zeros[first + row];
		if (strip->fresh)
			FOR_VECTORS(v, tile)
				store(sum_at(out, row, v), (vs32){});
	}

	for (uint32_t group = strip->k ? strip->k / length : 0; x < end; group++, x += length) {
		const uint8_t *terms = all_terms + term_offset(group, 0);
		vf32 scale[TILE_VECTORS];
		tile_sums sums, extras;

		if (flags & NPU_FORMAT_ZERO_POINTS && group % GROUP_RUN == 0)
			zeros = next_line(&cursor, tile);
		if (!(flags & NPU_FORMAT_HALF_SCALES))
			scales = next_line(&cursor, tile);
		else if (group % 2 == 0 || !scales)
			scales = next_line(&cursor, tile) - column * sizeof(uint16_t);
		else
			scales += cursor.line_bytes / 2;
		if (flags & NPU_FORMAT_OFFSETS)
			offsets = next_line(&cursor, tile);

		if (!centred || zeros)
			find_extras(extras, strip, first, tile.rows, tile.vectors, cursor.offset,
				    zeros, group, centred);
		FOR_ROWS(row, tile)
			FOR_VECTORS(v, tile)
				sums[row][v] = splat_word(terms + row * pitch +
							  term_offset(0, TERM_START));
		add_products(sums, x, x + length, pitch, &cursor, tile);
		if (!centred || zeros)
			FOR_ROWS(row, tile)
				FOR_VECTORS(v, tile)
					sums[row][v] += extras[row][v];

		FOR_VECTORS(v, tile)
			scale[v] = flags & NPU_FORMAT_HALF_SCALES ?
					   load_half(scales + v * VECTOR_BYTES / 2, LANES) :
					   (vf32)load(scales + v * VECTOR_BYTES);
		FOR_ROWS(row, tile) {
			vf32 x_scale =
				(vf32)splat_word(terms + row * pitch + term_offset(0, TERM_SCALE));

			FOR_VECTORS(v, tile) {
				int32_t *sum = sum_at(out, row, v);

				store(sum, (vs32)((vf32)load(sum) +
						  to_float(sums[row][v]) * scale[v] * x_scale));
			}
		}
		for (int row = 0; offsets && row < tile.rows; row++) {
			vf32 total =
				(vf32)splat_word(terms + row * pitch + term_offset(0, TERM_REAL));

			FOR_VECTORS(v, tile) {
				int32_t *sum = sum_at(out, row, v);

				store(sum, (vs32)((vf32)load(sum) +
						  (vf32)load(offsets + v * VECTOR_BYTES) * total));
			}
		}
	}
}

typedef void tile_fn(const struct strip *strip, uint32_t first, uint32_t column);

/* clang-format off */
#if TILE_VECTORS == 4
#define EACH_WIDTH(X, ...) X(__VA_ARGS__, 1) X(__VA_ARGS__, 2) X(__VA_ARGS__, 3) X(__VA_ARGS__, 4)
#define MORE_ROWS(...) EACH_WIDTH(__VA_ARGS__, 5) EACH_WIDTH(__VA_ARGS__, 6)
#else
#define EACH_WIDTH(X, ...) X(__VA_ARGS__, 2)
#define MORE_ROWS(...)
#endif
#define EACH_TILE(...)								\
	EACH_WIDTH(__VA_ARGS__, 1) EACH_WIDTH(__VA_ARGS__, 2)			\
	EACH_WIDTH(__VA_ARGS__, 3) EACH_WIDTH(__VA_ARGS__, 4) MORE_ROWS(__VA_ARGS__)

#define DEFINE_TILE(name, cells, blocks, rows, vectors)						\
	static void name##_##rows##x##vectors(const struct strip *strip, uint32_t first,	\
					      uint32_t column)					\
	{											\
		const struct tile tile = { rows, vectors, cells, blocks };			\
												\
		if (blocks)									\
			block_kernel(strip, first, column, tile);				\
		else										\
			plain_kernel(strip, first, column, tile);				\
	}
#define LIST_TILE(name, rows, vectors) [(rows) - 1][(vectors) - 1] = name##_##rows##x##vectors,
#define DEFINE_KERNELS(name, cells, blocks)		\
	EACH_TILE(DEFINE_TILE, name, cells, blocks)	\
	static tile_fn *const name[TILE_ROWS][TILE_VECTORS] = { EACH_TILE(LIST_TILE, name) }

DEFINE_KERNELS(bytes, BYTES, false);
DEFINE_KERNELS(nibbles, NIBBLES, false);
DEFINE_KERNELS(halves, HALVES, false);
DEFINE_KERNELS(byte_blocks, BYTES, true);
DEFINE_KERNELS(nibble_blocks, NIBBLES, true);
/* clang-format on */

/* Covers a strip with tiles. It may have the rows of another instruction set's. */
INLINE void run_tiles(const struct strip *strip, tile_fn *const tiles[TILE_ROWS][TILE_VECTORS])
{
	uint32_t end = strip->column +
		       roundup(strip->columns, MIN(MIN_COLUMNS, TILE_VECTORS * LANES));

	for (uint32_t row = 0; row < strip->rows; row += TILE_ROWS)
		for (uint32_t column = strip->column; column < end; column += TILE_VECTORS * LANES)
			tiles[MIN(strip->rows - row, TILE_ROWS) - 1]
			     [MIN((end - column) / LANES, TILE_VECTORS) - 1](strip, row, column);
}

void run_kernel(const struct strip *strip)
{
	const struct layout *layout = &strip->layer->layout;

	if (layout->group)
		run_tiles(strip, layout->cell_bits == 4 ? nibble_blocks : byte_blocks);
	else
		run_tiles(strip, layout->cell_bits == 4 ? nibbles : bytes);
}

void run_bf16_kernel(const struct strip *strip)
{
	if (!DOT_BF16_FLUSHES)
		set_flushing(true);
	run_tiles(strip, halves);
	if (!DOT_BF16_FLUSHES)
		set_flushing(false);
}

#if TILE_VECTORS * LANES == PANEL_COLUMNS
/*
 * A short int8 sum takes no longer than its trip through memory to the output
 * stage. Here the sums start at the columns' terms and leave from the registers,
 * while the next strip's are begun.
 */
INLINE void finishing_kernel(struct workspace *ws, const struct strip *strip, uint32_t rows,
			     size_t prefetch_share, enum route route, struct tile tile)
{
	const struct layer *layer = strip->layer;
	const struct output *output = &ws->output;
	const size_t pitch = layer->pitch, depth = strip->depth, stride = layer->y.stride;
	const size_t size = strip->columns * layer->y.size, span = (TILE_ROWS - 1) * stride + size;
	const struct byte_range bounds = byte_range_of(output, layer), *range = &bounds;
	struct cursor start = start_cursor(strip, strip->column);
	uint8_t *link = layer->y.on_chip ? ws->link : NULL;
	uint64_t va = place_of(layer, strip->region, 0);
	struct port port = port_of(ws->mem);
	const uint8_t *x = ws->cells;

	for (uint32_t first = 0; first < rows; first += TILE_ROWS) {
		uint8_t *whole = link		       ? link + va :
				 span <= page_rest(va) ? port_direct(&port, va, span) :
							 NULL;
		struct cursor cursor = start;
		uint8_t *to[TILE_ROWS];
		tile_sums sums;

		prefetch_next_rows(port.mem, layer, strip->region, first, TILE_ROWS);
		FOR_ROWS(row, tile)
			to[row] = whole ? whole + row * stride :
					  port_open(&port, va + row * stride, size, false,
						    ws->sums[row]);
		FOR_ROWS(row, tile)
			FOR_VECTORS(v, tile)
				sums[row][v] = load(&output->terms[v * LANES]);
		add_lines(sums, x, x + depth, pitch, &cursor, tile);
		/* Keeps what follows in memory until now: the sums have needed every register. */
		__asm__ volatile("" : "+r"(range) : : "memory");

		FOR_ROWS(row, tile) {
			if (route == ROUTE_NEAREST_EVEN) {
				store_masked(to[row],
					     requantize(sums[row], (const vf32 *)output->factors,
							tile.vectors, range),
					     size);
				continue;
			}
			FOR_VECTORS(v, tile)
				store_masked(to[row] + v * VECTOR_BYTES, sums[row][v],
					     v < tile.vectors - 1 ? VECTOR_BYTES :
								    size - v * VECTOR_BYTES);
		}
		for (int row = 0; !whole && row < TILE_ROWS; row++)
			port_commit(&port, va + row * stride, size, to[row], ws->sums[row]);
		x += TILE_ROWS * pitch;
		va += TILE_ROWS * stride;
		start.ahead += prefetch_share;
	}
}

/* clang-format off */
#define DEFINE_FINISHING(route, vectors)							\
	static __attribute__((noinline)) void finishing_##route##_##vectors(			\
		struct workspace *ws, const struct strip *strip, uint32_t rows, size_t share)	\
	{											\
		finishing_kernel(ws, strip, rows, share, ROUTE_##route,				\
				 (struct tile){ TILE_ROWS, vectors, BYTES, false,		\
						(vectors) < TILE_VECTORS });			\
	}
#define LIST_FINISHING(route, vectors) [ROUTE_##route][(vectors) - 1] = finishing_##route##_##vectors,

EACH_WIDTH(DEFINE_FINISHING, S32)
EACH_WIDTH(DEFINE_FINISHING, NEAREST_EVEN)

static void (*const finishing[][TILE_VECTORS])(struct workspace *ws, const struct strip *strip,
					       uint32_t rows, size_t share) = {
	EACH_WIDTH(LIST_FINISHING, S32) EACH_WIDTH(LIST_FINISHING, NEAREST_EVEN)
};
/* clang-format on */

uint32_t run_kernel_and_output(struct workspace *ws, const struct strip *strip,
			       size_t prefetch_share)
{
	const struct layer *layer = strip->layer;
	const struct npu_command *command = layer->command;
	uint32_t rows = strip->region->rows;
	bool plain = layer->route == ROUTE_S32 ? !command->activation && !command->y.flags :
						 layer->route == ROUTE_NEAREST_EVEN &&
							 !command->table && !layer->row_scales;

	if (!plain || layer->layout.cell_bits != 8 || ws->output.careful || ws->output.zero ||
	    !strip->depth || strip->columns != strip->region->columns)
		return 0;
	/* Odd rows are shared with a whole strip's. */
	if (rows % TILE_ROWS)
		rows -= rows % TILE_ROWS + TILE_ROWS;
	finishing[layer->route][(strip->columns - 1) / LANES](ws, strip, rows, prefetch_share);
	return rows;
}
#endif

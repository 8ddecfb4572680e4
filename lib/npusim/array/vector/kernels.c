// SPDX-License-Identifier: MIT
/*
 * The micro-kernels that leave their sums in the workspace: one for each kind of
 * cell and each size of tile.
 */
#include "tile.h"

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

INLINE const struct terms *terms_at(const uint8_t *terms, size_t row, size_t pitch)
{
	return (const struct terms *)(terms + row * pitch);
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

/* What a group's sums need beyond terms.start, if w's zero points vary or x has one. */
static __attribute__((noinline)) void find_extras(tile_sums extras, const struct strip *strip,
						  uint32_t first, int rows, int vectors,
						  size_t offset, const uint8_t *zeros,
						  uint32_t group, bool centred)
{
	const struct layer *layer = strip->layer;
	const uint8_t *terms = strip->x + first * layer->pitch + layer->terms +
			       group * sizeof(struct terms);

	for (int v = 0; v < vectors; v++) {
		vs32 zero = zeros ? (load(zeros + v * VECTOR_BYTES) >> group % GROUP_RUN * 8 &
				     0xff) - layer->layout.zero :
				    (vs32){};
		vs32 cells = centred ? (vs32){} :
				       sum_lines(strip->weights.table, offset + v * VECTOR_BYTES,
						 &layer->layout);

		for (int row = 0; row < rows; row++)
			extras[row][v] = -(zero * terms_at(terms, row, layer->pitch)->total +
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
		const uint8_t *terms = all_terms + group * sizeof(struct terms);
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
				sums[row][v] = splat(terms_at(terms, row, pitch)->start);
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
			float x_scale = terms_at(terms, row, pitch)->scale;

			FOR_VECTORS(v, tile) {
				int32_t *sum = sum_at(out, row, v);

				store(sum, (vs32)((vf32)load(sum) +
						  to_float(sums[row][v]) * scale[v] * x_scale));
			}
		}
		for (int row = 0; offsets && row < tile.rows; row++) {
			float total = terms_at(terms, row, pitch)->real;

			FOR_VECTORS(v, tile) {
				int32_t *sum = sum_at(out, row, v);

				store(sum, (vs32)((vf32)load(sum) +
						  (vf32)load(offsets + v * VECTOR_BYTES) * total));
			}
		}
	}
}

typedef void tile_fn(const struct strip *strip, uint32_t first, uint32_t column);
typedef tile_fn *tile_table[MOST_TILE_ROWS][TILE_VECTORS];

/* clang-format off */
#if TILE_VECTORS == 4
#define EACH_WIDTH(X, ...) X(__VA_ARGS__, 1) X(__VA_ARGS__, 2) X(__VA_ARGS__, 3) X(__VA_ARGS__, 4)
#define MORE_ROWS(...) EACH_WIDTH(__VA_ARGS__, 5) EACH_WIDTH(__VA_ARGS__, 6)
#define EACH_TALL_TILE(X, ...) X(__VA_ARGS__, 12, 1) X(__VA_ARGS__, 12, 2)
#else
#define EACH_WIDTH(X, ...) X(__VA_ARGS__, 2)
#define MORE_ROWS(...)
#define EACH_TALL_TILE(...)
#endif
#define EACH_TILE(...)								\
	EACH_WIDTH(__VA_ARGS__, 1) EACH_WIDTH(__VA_ARGS__, 2)			\
	EACH_WIDTH(__VA_ARGS__, 3) EACH_WIDTH(__VA_ARGS__, 4) MORE_ROWS(__VA_ARGS__)
#define EACH_PLAIN_TILE(...) EACH_TILE(__VA_ARGS__) EACH_TALL_TILE(__VA_ARGS__)

#define DEFINE_TILE(name, cells, blocks, rows, vectors)						\
	static void name##_##rows##x##vectors(const struct strip *strip, uint32_t first,	\
					      uint32_t column)					\
	{											\
		const struct tile tile = { rows, vectors, cells, blocks, (rows) > TILE_ROWS };	\
												\
		if (blocks)									\
			block_kernel(strip, first, column, tile);				\
		else										\
			plain_kernel(strip, first, column, tile);				\
	}
#define LIST_TILE(name, rows, vectors) [(rows) - 1][(vectors) - 1] = name##_##rows##x##vectors,
#define DEFINE_KERNELS(EACH, name, cells, blocks)	\
	EACH(DEFINE_TILE, name, cells, blocks)		\
	static const tile_table name = { EACH(LIST_TILE, name) }

DEFINE_KERNELS(EACH_PLAIN_TILE, bytes, BYTES, false);
DEFINE_KERNELS(EACH_PLAIN_TILE, nibbles, NIBBLES, false);
DEFINE_KERNELS(EACH_PLAIN_TILE, halves, HALVES, false);
DEFINE_KERNELS(EACH_TILE, byte_blocks, BYTES, true);
DEFINE_KERNELS(EACH_TILE, nibble_blocks, NIBBLES, true);
/* clang-format on */

/* Covers a strip with tiles. It may have the rows of another instruction set's. */
INLINE void run_tiles(const struct strip *strip, const tile_table tiles)
{
	uint32_t end = strip->column +
		       roundup(strip->columns, MIN(MIN_COLUMNS, TILE_VECTORS * LANES));

	for (uint32_t row = 0, rows; row < strip->rows; row += rows) {
		uint32_t vectors = MIN((end - strip->column) / LANES, TILE_VECTORS);

		rows = MIN(strip->rows - row, MOST_TILE_ROWS);
		if (!tiles[rows - 1][vectors - 1])
			rows = howmany(rows, 2);
		for (uint32_t column = strip->column; column < end; column += TILE_VECTORS * LANES)
			tiles[rows - 1][vectors - 1](strip, row, column);
	}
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
	set_bf16_mode(true);
	run_tiles(strip, halves);
	set_bf16_mode(false);
}

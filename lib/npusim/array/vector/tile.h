/* SPDX-License-Identifier: MIT */
/* The loop over lines that all micro-kernels share. Its sums, a tile, stay in registers. */
#ifndef NPUSIM_ARRAY_TILE_H
#define NPUSIM_ARRAY_TILE_H

#include "dot.h"
#include "vector.h"

/* Tiles of up to so many rows prefetch into the L1 cache, and others into the L2. */
#define NEAR_ROWS (2 * TILE_ROWS / 3)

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

typedef vs32 tile_sums[MOST_TILE_ROWS][TILE_VECTORS];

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
	for (int at = 0; at < tile.vectors * VECTOR_BYTES; at += CACHE_LINE) {
		if (tile.cached)
			break;
		/* Short strips have little to prefetch, and soon need it. */
		if (tile.rows <= NEAR_ROWS)
			__builtin_prefetch((const void *)(ahead + at), 0, 3);
		else
			__builtin_prefetch((const void *)(ahead + at), 0, 2);
	}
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
	const uint8_t *lower = x + TILE_ROWS * pitch;
	vs32 w[TILE_VECTORS];

	/* Both halves of a tall tile share their multiples of the pitch, to save registers. */
	if (tile.rows > TILE_ROWS)
		__asm__("" : "+r"(lower));
	FOR_VECTORS(v, tile) {
		w[v] = load(line + v * VECTOR_BYTES);
		if (tile.cells == NIBBLES)
			w[v] = w[v] >> shift & 15 * EACH_BYTE;
	}
	FOR_ROWS(row, tile) {
		vs32 word = splat_word((row < TILE_ROWS ? x : lower) + row % TILE_ROWS * pitch);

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

#endif /* NPUSIM_ARRAY_TILE_H */

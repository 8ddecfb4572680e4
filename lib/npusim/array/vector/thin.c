// SPDX-License-Identifier: MIT
/*
 * The kernel for a w of so few columns that they would leave most lanes idle.
 * Here the lanes are rows: each square of x is transposed, and w is broadcast.
 */
#include "dot.h"
#include "vector.h"

/* Adds @count words of the LANES rows from @first on, from byte @at, to each column's @sums. */
INLINE void add_square(const struct strip *strip, uint32_t first, size_t at, const uint8_t *lines,
		       uint32_t count, vs32 *sums, bool halves)
{
	const size_t pitch = strip->layer->pitch, rows = strip->rows - first;
	const uint8_t *x = strip->x + first * pitch + at;
	vs32 square[LANES];

	UNROLLED
	for (size_t i = 0; i < LANES; i++, x += i < rows ? pitch : 0)
		square[i] = load(x);
	transpose(square);
	for (uint32_t column = 0, columns = strip->columns; column < columns; column++) {
		const int32_t *w = (const int32_t *)lines + column;
		vs32 sum = sums[column];

		UNROLLED
		for (uint32_t i = 0; i < LANES; i++, w += MIN_COLUMNS)
			if (i < count)
				sum = halves ? dot_bf16(sum, square[i], splat(*w)) :
					       dot_bytes(sum, square[i], splat(*w));
		sums[column] = sum;
	}
}

INLINE void run_squares(const struct strip *strip, bool halves)
{
	const uint32_t per_word = halves ? 2 : 4, words = howmany(strip->depth, per_word);
	const uint32_t squares = howmany(strip->rows, LANES);
	vs32 sums[THIN_ROWS / LANES][LANES];

	for (uint32_t s = 0; s < squares; s++) {
		for (uint32_t i = 0, row = s * LANES; i < LANES; i++, row++)
			sums[s][i] = !strip->fresh && row < strip->rows ? load(strip->sums[row]) :
									  (vs32){};
		if (!strip->fresh)
			transpose(sums[s]);
	}
	/* Each sum is one long chain, so the squares take turns. Their lines lie in one tile. */
	for (uint32_t word = 0; word < words; word += LANES) {
		const uint8_t *lines = tile_bytes(strip->weights.table,
						  strip->weights.offset + word * 4 * MIN_COLUMNS);
		size_t at = 4 * (strip->k / per_word + word);

		for (uint32_t s = 0; s < squares; s++) {
			if (words - word >= LANES)
				add_square(strip, s * LANES, at, lines, LANES, sums[s], halves);
			else
				add_square(strip, s * LANES, at, lines, words - word, sums[s],
					   halves);
		}
	}
	for (uint32_t s = 0; s < squares; s++) {
		transpose(sums[s]);
		for (uint32_t i = 0, row = s * LANES; i < LANES && row < strip->rows; i++, row++)
			store(strip->sums[row], sums[s][i]);
	}
}

void run_thin_kernel(const struct strip *strip)
{
	run_squares(strip, false);
}

void run_thin_bf16_kernel(const struct strip *strip)
{
	if (!DOT_BF16_FLUSHES)
		set_flushing(true);
	run_squares(strip, true);
	if (!DOT_BF16_FLUSHES)
		set_flushing(false);
}

// SPDX-License-Identifier: MIT
/*
 * The kernels for a product with so few columns, or rows, that they would leave most
 * lanes idle or not pay for packing w. The lanes are rows of the large operand: each
 * square of it is transposed, and the words of the small one are broadcast.
 */
#include "dot.h"
#include "vector.h"

#define SQUARES	     (THIN_ROWS / LANES)
#define SQUARE_BYTES (LANES * VECTOR_BYTES)
/* Each sum is one long chain, so those of so many squares and broadcast words take turns. */
#define CHAINS	      4
#define MOST_TOGETHER 3

/**
 * struct large - Up to THIN_ROWS rows of the large operand.
 * @sums: For each square of rows, a vector for each row or column of the small operand.
 * @rows: Where they are. The last is repeated.
 * @mem: The client's memory.
 * @ahead: What to prefetch of the rows that follow, or 0. The host cannot track so many streams.
 * @squares: How many squares of rows there are.
 */
struct large {
	vs32 sums[SQUARES][LANES];
	const uint8_t *rows[THIN_ROWS];
	const struct npusim_mem *mem;
	uint64_t ahead;
	uint32_t squares;
};

/* The small operand's part in a square: word i of the j-th of @count is @first[i * @step + j * @next]. */
struct small {
	const int32_t *first;
	size_t step;
	size_t next;
	uint32_t count;
};

INLINE void begin_rows(struct large *large, const struct workspace *ws, const struct matrix *matrix,
		       const uint8_t *const *rows, size_t offset, const struct span *span)
{
	bool dense = !matrix->window && !matrix->across && !matrix->on_chip &&
		     matrix->stride <= 2 * span->depth * matrix->size;

	large->mem = ws->mem;
	large->squares = howmany(span->rows, LANES);
	large->ahead =
		dense ? row_address(matrix, span->item, span->row + span->rows) & -SQUARE_BYTES : 0;
	for (uint32_t i = 0; i < THIN_ROWS; i++)
		large->rows[i] = rows[MIN(i, span->rows - 1)] + offset;
}

INLINE vs32 multiply_add(vs32 sum, vs32 lanes, int32_t word, bool halves)
{
	return halves ? dot_bf16(sum, lanes, splat(word)) : dot_bytes(sum, lanes, splat(word));
}

/* Transposes @size bytes of the rows of square @s, from byte @at on. */
INLINE void read_square(struct large *large, vs32 square[LANES], uint32_t s, size_t at, size_t size)
{
	const uint8_t *next = large->ahead ? port_peek(large->mem, large->ahead) : NULL;

	large->ahead += next ? SQUARE_BYTES : 0;
	UNROLLED
	for (size_t i = 0; i < LANES; i++) {
		if (next && i * VECTOR_BYTES % CACHE_LINE == 0)
			__builtin_prefetch(next + i * VECTOR_BYTES, 0, 2);
		square[i] = load_bytes(large->rows[s * LANES + i] + at, size);
		IN_REGISTER(square[i]);
	}
	transpose(square);
}

/* Adds the first @count words of CHAINS @squares, from square @first on, to some of their sums. */
INLINE void add_words(struct large *large, vs32 squares[LANES][CHAINS], uint32_t first,
		      uint32_t count, struct small small, uint32_t j, int together, bool halves)
{
	const int32_t *word = small.first + j * small.next;
	vs32 sums[CHAINS * MOST_TOGETHER];

	UNROLLED
	for (int i = 0; i < CHAINS * together; i++)
		sums[i] = large->sums[first + i % CHAINS][j + i / CHAINS];
	for (uint32_t k = 0; k < count; k++, word += small.step) {
		UNROLLED
		for (int i = 0; i < CHAINS * together; i++)
			sums[i] = multiply_add(sums[i], squares[k][i % CHAINS],
					       word[i / CHAINS * small.next], halves);
	}
	UNROLLED
	for (int i = 0; i < CHAINS * together; i++)
		large->sums[first + i % CHAINS][j + i / CHAINS] = sums[i];
}

/* Adds @size bytes of each row, from byte @at on. */
INLINE void add_squares(struct large *large, size_t at, size_t size, struct small small,
			bool halves)
{
	const uint32_t count = howmany(size, 4);
	vs32 square[LANES], squares[LANES][CHAINS];

	/* One chain of additions overlaps the next square's shuffles. More would not. */
	if (small.count == 1 && size == VECTOR_BYTES) {
		for (uint32_t s = 0; s < large->squares; s++) {
			vs32 sum = large->sums[s][0];

			read_square(large, square, s, at, size);
			UNROLLED
			for (size_t k = 0; k < LANES; k++)
				sum = multiply_add(sum, square[k], small.first[k * small.step],
						   halves);
			large->sums[s][0] = sum;
		}
		return;
	}
	for (uint32_t first = 0; first < large->squares; first += CHAINS) {
		uint32_t j = 0;

		for (uint32_t s = first; s < MIN(first + CHAINS, large->squares); s++) {
			read_square(large, square, s, at, size);
			UNROLLED
			for (size_t k = 0; k < LANES; k++)
				squares[k][s - first] = square[k];
		}
		for (; j + MOST_TOGETHER <= small.count; j += MOST_TOGETHER)
			add_words(large, squares, first, count, small, j, MOST_TOGETHER, halves);
		if (small.count - j == 1)
			add_words(large, squares, first, count, small, j, 1, halves);
		else if (small.count - j == 2)
			add_words(large, squares, first, count, small, j, 2, halves);
	}
}

INLINE void columns_step(size_t at, size_t size, struct large *large, const struct strip *strip,
			 bool halves)
{
	const size_t line_bytes = strip->layer->layout.line_bytes;
	const uint32_t first = strip->region->column % PANEL_COLUMNS;
	size_t offset = strip->weights.offset + at / 4 * line_bytes + 4 * strip->column;
	int32_t words[LANES][MIN_COLUMNS] __attribute__((aligned(CACHE_LINE)));

	for (size_t i = 0; 4 * i < size; i++, offset += line_bytes)
		for (size_t j = 0; j < MIN_COLUMNS; j += LANES)
			store(&words[i][j], load(tile_bytes(strip->weights.table, offset) + 4 * j));
	add_squares(large, at, size,
		    (struct small){ *words + (first - strip->column), MIN_COLUMNS, 1,
				    strip->region->columns },
		    halves);
}

INLINE void run_columns(struct workspace *ws, const struct strip *strip, bool halves)
{
	const struct region *region = strip->region;
	const struct span span = { region->item, region->row + strip->row, strip->rows, 0,
				   strip->depth };
	const uint32_t first = region->column % PANEL_COLUMNS, cell = halves ? 2 : 1;
	struct large large;

	begin_rows(&large, ws, &strip->layer->x, ws->x_rows + strip->row, strip->k * cell, &span);
	for (uint32_t s = 0; s < large.squares; s++) {
		for (uint32_t i = 0, row = s * LANES; i < LANES; i++, row++)
			large.sums[s][i] = !strip->fresh && row < strip->rows ?
						   load(strip->sums[row] + first) :
						   (vs32){};
		if (!strip->fresh)
			transpose(large.sums[s]);
	}
	IN_STEPS_OF(VECTOR_BYTES, strip->depth * cell, columns_step, &large, strip, halves);
	for (uint32_t s = 0; s < large.squares; s++) {
		transpose(large.sums[s]);
		for (uint32_t i = 0, row = s * LANES; i < LANES && row < strip->rows; i++, row++)
			store(strip->sums[row] + first, large.sums[s][i]);
	}
}

void run_few_columns(struct workspace *ws, const struct strip *strip)
{
	bool halves = strip->layer->sum == SUM_BF16;

	set_bf16_mode(halves);
	if (halves)
		run_columns(ws, strip, true);
	else
		run_columns(ws, strip, false);
	set_bf16_mode(false);
}

INLINE void rows_step(size_t at, size_t size, struct large *large, const uint8_t *cells,
		      size_t pitch, uint32_t rows)
{
	add_squares(large, at, size,
		    (struct small){ (const int32_t *)(cells + at), 1, pitch / 4, rows }, true);
}

void run_few_rows(struct workspace *ws, const struct layer *layer, const struct region *region)
{
	const struct span span = w_span(region);
	const size_t bytes = span.depth * sizeof(uint16_t);
	const uint8_t *rows[THIN_ROWS];
	struct large large;

	find_rows(ws, &layer->w, &span, ws->raw, RAW_PITCH(bytes), rows);
	begin_rows(&large, ws, &layer->w, rows, 0, &span);
	for (uint32_t s = 0; s < large.squares; s++)
		for (uint32_t row = 0; row < region->rows; row++)
			large.sums[s][row] = (vs32){};
	set_bf16_mode(true);
	IN_STEPS_OF(VECTOR_BYTES, bytes, rows_step, &large, ws->cells, layer->pitch, region->rows);
	set_bf16_mode(false);
	for (uint32_t s = 0; s < large.squares; s++)
		for (uint32_t row = 0; row < region->rows; row++)
			store(ws->sums[row] + s * LANES, large.sums[s][row]);
}

// SPDX-License-Identifier: MIT
/* Brings rows of an operand together, through pages or a transpose. */
#include "copy.h"
#include "words.h"

#define CROSSED_ROWS (WORD_VECTORS * LANES)

INLINE void spread_step(size_t at, size_t count, uint8_t *to, const uint8_t *from)
{
	store_lanes(to + at, load_nibbles(from + at / 2, count), 1, LANES);
}

static uint64_t address_along(const struct matrix *matrix, const struct span *span)
{
	return row_address(matrix, span->item, span->row) + bytes_of(matrix->type, span->k);
}

void find_rows(struct workspace *ws, const struct matrix *matrix, const struct span *span,
	       uint8_t *bounce, size_t pitch, const uint8_t **rows)
{
	const size_t size = bytes_of(matrix->type, span->depth), stride = matrix->stride;
	uint64_t va = address_along(matrix, span);
	struct port port = port_of(ws->mem);

	for (uint32_t i = 0, count = span->rows; i < count; i++, va += stride, bounce += pitch) {
		rows[i] = port_direct(&port, va, size);
		if (!rows[i]) {
			copy_in(&port, bounce, va, size, 0);
			rows[i] = bounce;
		}
	}
}

static void spread_nibbles(struct workspace *ws, const struct matrix *matrix,
			   const struct span *span, uint8_t *to, size_t pitch)
{
	const size_t size = bytes_of(matrix->type, span->depth);
	uint64_t va = address_along(matrix, span);
	struct port port = port_of(ws->mem);

	for (uint32_t i = 0; i < span->rows; i++, va += matrix->stride, to += pitch) {
		const uint8_t *from = port_view(&port, va, size, to + pitch - size);

		BY_VECTORS(span->depth, spread_step, to, from);
	}
}

/* Makes a vector of each of @count rows, from up to @depth stored rows. Those that lack give 0. */
INLINE void cross_squares(struct port *port, uint64_t va, uint64_t stride, size_t count,
			  uint32_t depth, uint8_t *to, size_t pitch, vs32 flips, enum crossing how)
{
	static const vs32 zeroes[WORD_VECTORS];
	const uint32_t each = rows_in_word(how), words = MIN(howmany(depth, each), LANES);
	const size_t bytes = stored_bytes(how, count);
	vs32 lines[LANES][WORD_VECTORS], bounces[4][WORD_VECTORS];

	for (uint32_t i = 0, k = 0; i < words; i++) {
		const uint8_t *rows[4];

		UNROLLED
		for (uint32_t j = 0; j < each; j++, k++, va += stride) {
			rows[j] = k < depth ? port_view(port, va, bytes, bounces[j]) :
					      (const uint8_t *)zeroes;
			prefetch_beyond(rows[j], stored_bytes(how, CROSSED_ROWS));
		}
		cross_rows(lines[i], rows, 0, count, how);
	}
	for (size_t first = 0; first < count; first += LANES) {
		vs32 square[LANES];

		UNROLLED
		for (uint32_t i = 0; i < LANES; i++)
			square[i] = i < words ? lines[i][first / LANES] ^ flips : (vs32){};
		transpose(square);
		UNROLLED
		for (uint32_t i = 0; i < LANES; i++)
			if (first + i < count)
				store(to + (first + i) * pitch, square[i]);
	}
}

INLINE void cross_span(struct workspace *ws, const struct matrix *matrix, const struct span *span,
		       const struct copy *copy, enum crossing how)
{
	const uint32_t step = LANES * rows_in_word(how), rows = span->rows, depth = span->depth;
	const vs32 flips = splat(copy->flip * EACH_BYTE);
	const size_t stride = matrix->stride, pitch = copy->pitch;
	struct port port = port_of(ws->mem);

	for (uint32_t k = 0; k < depth; k += step) {
		for (uint32_t row = 0; row < rows; row += CROSSED_ROWS) {
			uint64_t va = row_address(matrix, span->item, span->k + k) +
				      stored_bytes(how, span->row + row);
			uint8_t *to = copy->to + row * pitch + k / step * VECTOR_BYTES;

			cross_squares(&port, va, stride, MIN(rows - row, CROSSED_ROWS), depth - k,
				      to, pitch, flips, how);
		}
	}
}

static void copy_across(struct workspace *ws, const struct matrix *matrix, const struct span *span,
			const struct copy *copy)
{
	switch (crossing_of(matrix->type, copy->converting)) {
	case CROSS_NIBBLES:
		cross_span(ws, matrix, span, copy, CROSS_NIBBLES);
		break;
	case CROSS_BYTES:
		cross_span(ws, matrix, span, copy, CROSS_BYTES);
		break;
	case CROSS_HALVES:
		cross_span(ws, matrix, span, copy, CROSS_HALVES);
		break;
	case CROSS_WORDS:
		cross_span(ws, matrix, span, copy, CROSS_WORDS);
		break;
	case CROSS_F16_TO_BF16:
		cross_span(ws, matrix, span, copy, CROSS_F16_TO_BF16);
		break;
	case CROSS_F32_TO_BF16:
		cross_span(ws, matrix, span, copy, CROSS_F32_TO_BF16);
	}
}

void copy_span(struct workspace *ws, const struct matrix *matrix, const struct span *span,
	       const struct copy *copy)
{
	struct port port = port_of(ws->mem);

	if (!span->depth)
		return;
	if (matrix->window)
		gather_patches(ws, matrix, span, copy);
	else if (matrix->across)
		copy_across(ws, matrix, span, copy);
	else if (type_in(matrix->type, NIBBLE_TYPES))
		spread_nibbles(ws, matrix, span, copy->to, copy->pitch);
	else
		copy_run(&port, copy->to, copy->pitch, address_along(matrix, span), matrix->stride,
			 span->depth * matrix->size, span->rows, copy->flip);
}

void fetch_rows(struct workspace *ws, const struct matrix *matrix, const struct span *span,
		uint32_t first, size_t pitch, struct rows *rows)
{
	const uint8_t *start = matrix->on_chip ? ws->link + first * matrix->stride : ws->raw;
	struct span part = *span;

	part.row += first;
	part.rows = MIN(span->rows - first, LANES);
	rows->count = part.rows;
	store(rows->length, splat(span->depth));
	list_pointers(rows->from, start, matrix->on_chip ? matrix->stride : pitch, LANES);

	if (!span->depth || matrix->on_chip)
		return;
	if (matrix->window || matrix->across || type_in(matrix->type, NIBBLE_TYPES))
		copy_span(ws, matrix, &part, &(struct copy){ ws->raw, pitch });
	else
		find_rows(ws, matrix, &part, ws->raw, pitch, rows->from);
}

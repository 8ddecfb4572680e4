// SPDX-License-Identifier: MIT
/* Brings rows of an operand together: through pages, a transpose or a convolution's window. */
#include "vector.h"

INLINE void copy_in(const struct npusim_mem *mem, uint8_t *to, uint64_t va, size_t size)
{
	while (size) {
		size_t part = MIN(size, page_rest(va));

		copy_bytes(to, port_locate(mem, va), part, 0);
		to += part;
		va += part;
		size -= part;
	}
}

/* Up to @count nibbles, a lane each. */
INLINE vs32 load_nibbles(const uint8_t *from, size_t count)
{
	vs32 bytes = load_lanes(from, 1, howmany(count, 2));

	return __builtin_shufflevector(bytes & 15, bytes >> 4, INTERLEAVED_LANES);
}

INLINE void spread_step(size_t at, size_t count, uint8_t *to, const uint8_t *from)
{
	store_lanes(to + at, load_nibbles(from + at / 2, count), 1, LANES);
}

static void fetch_along(struct workspace *ws, const struct matrix *matrix, const struct span *span,
			uint32_t first, uint8_t *bounce, size_t pitch, struct rows *rows)
{
	uint64_t va = row_address(matrix, span->item, span->row + first) +
		      bytes_of(matrix->type, span->k);
	size_t size = bytes_of(matrix->type, span->depth), stride = matrix->stride;
	bool nibbles = type_in(matrix->type, NIBBLE_TYPES);
	const struct npusim_mem *mem = ws->mem;

	for (uint32_t i = 0, count = rows->count; i < count; i++, va += stride, bounce += pitch) {
		if (nibbles) {
			const uint8_t *from = port_view(mem, va, size, bounce + pitch - size);

			BY_VECTORS(span->depth, spread_step, bounce, from);
			rows->from[i] = bounce;
		} else if (size <= page_rest(va)) {
			rows->from[i] = port_locate(mem, va);
		} else {
			rows->from[i] = npusim_mem_direct(mem, va, size);
			if (!rows->from[i]) {
				copy_in(mem, bounce, va, size);
				rows->from[i] = bounce;
			}
		}
	}
}

/* @size is 0 for nibbles. */
INLINE void fetch_across(const struct npusim_mem *mem, uint64_t va, uint64_t stride, uint32_t count,
			 uint32_t depth, uint8_t *to, size_t pitch, size_t size)
{
	size_t bytes = size ? count * size : howmany(count, 2), cell = MAX(size, 1);

	for (uint32_t k = 0; k < depth; k += LANES) {
		vs32 square[LANES], bounce;

		for (uint32_t i = 0; i < LANES; i++, va += stride) {
			const uint8_t *from;

			square[i] = (vs32){};
			if (k + i >= depth)
				continue;
			from = port_view(mem, va, bytes, &bounce);
			square[i] = size ? load_lanes(from, size, count) :
					   load_nibbles(from, count);
		}
		transpose(square);
		for (uint32_t i = 0; i < count; i++)
			store_lanes(to + i * pitch + k * cell, square[i], cell, LANES);
	}
}

static void fetch_transposed(struct workspace *ws, const struct matrix *matrix,
			     const struct span *span, uint32_t first, uint8_t *to, size_t pitch,
			     uint32_t count)
{
	uint64_t va = row_address(matrix, span->item, span->k) +
		      bytes_of(matrix->type, span->row + first);

	if (type_in(matrix->type, NIBBLE_TYPES))
		fetch_across(ws->mem, va, matrix->stride, count, span->depth, to, pitch, 0);
	else if (matrix->size == 1)
		fetch_across(ws->mem, va, matrix->stride, count, span->depth, to, pitch, 1);
	else if (matrix->size == 2)
		fetch_across(ws->mem, va, matrix->stride, count, span->depth, to, pitch, 2);
	else
		fetch_across(ws->mem, va, matrix->stride, count, span->depth, to, pitch, 4);
}

/* Gathers the patch of each output pixel. */
static void fetch_patches(struct workspace *ws, const struct matrix *image, const struct span *span,
			  uint32_t first, uint8_t *bounce, size_t pitch, uint32_t count)
{
	const struct window window = *image->window;
	size_t tap_bytes = window.channels * image->size, stride = image->stride;
	uint64_t base = row_address(image, span->item, 0) + span->group * tap_bytes;
	uint32_t out_y = (span->row + first) / window.out_width,
		 out_x = (span->row + first) % window.out_width;
	uint32_t tap = span->k / window.channels, first_down = tap / window.across.taps;
	size_t first_skip = span->k % window.channels * image->size,
	       bytes = span->depth * image->size;
	bool adjacent = window.across.dilation == 1 && stride == tap_bytes;
	vs32 padding = splat((uint8_t)image->operand->zero_point * EACH_BYTE);
	const struct npusim_mem *mem = ws->mem;

	for (uint32_t i = 0; i < count; i++, bounce += pitch) {
		int32_t down = first_down, across = tap - first_down * window.across.taps;

		for (size_t at = 0, skip = first_skip, size; at < bytes; at += size, skip = 0) {
			int32_t y = pixel_at(&window.down, out_y, down),
				x = pixel_at(&window.across, out_x, across);
			bool inside = is_inside(&window.down, y) && is_inside(&window.across, x);
			int32_t taps = inside && adjacent ? MIN(window.across.taps - across,
								window.across.size - x) :
							    1;

			size = MIN(taps * tap_bytes - skip, bytes - at);
			if (inside)
				copy_in(mem, bounce + at,
					base + ((uint64_t)y * window.across.size + x) * stride +
						skip,
					size);
			else
				for (size_t done = 0; done < size; done += VECTOR_BYTES)
					store(bounce + at + done, padding);
			across += taps;
			if (across == window.across.taps) {
				across = 0;
				down++;
			}
		}
		if (++out_x == window.out_width) {
			out_x = 0;
			out_y++;
		}
	}
}

void ISA(fetch)(struct workspace *ws, const struct matrix *matrix, const struct span *span,
		uint32_t first, uint8_t *bounce, size_t pitch, struct rows *rows)
{
	const uint8_t *start = matrix->on_chip ? ws->link + first * matrix->stride : bounce;
	size_t step = matrix->on_chip ? matrix->stride : pitch;

	rows->count = MIN(span->rows - first, LANES);
	store(rows->length, splat(span->depth));
	for (uint32_t i = 0; i < rows->count; i++)
		rows->from[i] = start + i * step;

	if (!span->depth || matrix->on_chip)
		return;
	if (matrix->window)
		fetch_patches(ws, matrix, span, first, bounce, pitch, rows->count);
	else if (matrix->across)
		fetch_transposed(ws, matrix, span, first, bounce, pitch, rows->count);
	else
		fetch_along(ws, matrix, span, first, bounce, pitch, rows);
}

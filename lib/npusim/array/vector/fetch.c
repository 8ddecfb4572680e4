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

/* Copies @size bytes to each of @count rows, from addresses @step apart. */
INLINE void copy_run(struct port *port, uint8_t *to, size_t pitch, uint64_t va, uint64_t step,
		     size_t size, uint32_t count)
{
	uint64_t span = (count - 1) * step + size;
	const uint8_t *from;

	if (size < VECTOR_BYTES && span <= page_rest(va)) {
		from = port_direct(port, va, span);
		for (uint32_t i = 0; i < count; i++)
			store(to + i * pitch, load_bytes(from + i * step, size));
		return;
	}
	for (; count; count--, to += pitch, va += step) {
		from = port_direct(port, va, size);
		if (from)
			copy_bytes(to, from, size, 0);
		else
			copy_in(port->mem, to, va, size);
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
	struct port port = port_of(ws->mem);

	/* Short rows of bytes would be copied anyway, and are cheaper to copy together. */
	rows->copied = type_in(matrix->type, BYTE_TYPES) && size <= 2 * VECTOR_BYTES;
	if (rows->copied) {
		copy_run(&port, bounce, pitch, va, stride, size, rows->count);
		return;
	}

	for (uint32_t i = 0, count = rows->count; i < count; i++, va += stride, bounce += pitch) {
		if (nibbles) {
			const uint8_t *from = port_view(&port, va, size, bounce + pitch - size);

			BY_VECTORS(span->depth, spread_step, bounce, from);
			rows->from[i] = bounce;
		} else {
			rows->from[i] = port_direct(&port, va, size);
			if (!rows->from[i]) {
				copy_in(port.mem, bounce, va, size);
				rows->from[i] = bounce;
			}
		}
	}
}

/* @size is 0 for nibbles. Small elements are joined into words first, to transpose less. */
INLINE void fetch_across(const struct npusim_mem *mem, uint64_t va, uint64_t stride, uint32_t count,
			 uint32_t depth, uint8_t *to, size_t pitch, size_t size)
{
	const size_t bytes = size ? count * size : howmany(count, 2), cell = MAX(size, 1);
	struct port port = port_of(mem);

	for (uint32_t k = 0; k < depth; to += VECTOR_BYTES) {
		vs32 square[LANES], bounce;

		for (uint32_t i = 0; i < LANES; i++) {
			vs32 words = {};

			UNROLLED
			for (uint32_t at = 0; at < 4 && k < depth; at += cell, k++, va += stride) {
				const uint8_t *from = port_view(&port, va, bytes, &bounce);

				words |= (vs32)((vu32)(size ? load_lanes(from, size, count) :
							      load_nibbles(from, count))
						<< 8 * at);
			}
			square[i] = words;
		}
		transpose(square);
		for (uint32_t i = 0; i < count; i++)
			store(to + i * pitch, square[i]);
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

/* Gathers the patches of @count output pixels in a row, which all meet the padding alike. */
static void gather_run(struct workspace *ws, const struct matrix *image, const struct span *span,
		       int32_t out_y, int32_t out_x, uint32_t count, uint8_t *to, size_t pitch)
{
	const struct axis down = image->window->down, across = image->window->across;
	const uint32_t channels = image->window->channels,
		       first_tap = span->k ? span->k / channels : 0;
	const size_t tap_bytes = channels * image->size, stride = image->stride,
		     bytes = span->depth * image->size;
	const uint64_t base = row_address(image, span->item, 0) + span->group * tap_bytes;
	const vs32 padding = splat((uint8_t)image->operand->zero_point * EACH_BYTE);
	const bool adjacent = across.dilation == 1 && stride == tap_bytes;
	int32_t row = first_tap ? first_tap / across.taps : 0, tap = first_tap - row * across.taps;
	size_t skip = (span->k - first_tap * channels) * image->size;
	struct port port = port_of(ws->mem);

	for (size_t at = 0, size; at < bytes; at += size, skip = 0) {
		int32_t y = pixel_at(&down, out_y, row), x = pixel_at(&across, out_x, tap);
		bool inside = is_inside(&down, y) && is_inside(&across, x);
		int32_t taps = inside && adjacent ? MIN(across.taps - tap, across.size - x) : 1;

		size = MIN(taps * tap_bytes - skip, bytes - at);
		if (inside)
			copy_run(&port, to + at, pitch,
				 base + ((uint64_t)y * across.size + x) * stride + skip,
				 across.stride * stride, size, count);
		for (uint32_t i = 0; !inside && i < count; i++)
			for (size_t done = 0; done < size; done += VECTOR_BYTES)
				store(to + i * pitch + at + done, padding);
		tap += taps;
		if (tap == across.taps) {
			tap = 0;
			row++;
		}
	}
}

static void fetch_patches(struct workspace *ws, const struct matrix *image, const struct span *span,
			  uint32_t first, uint8_t *to, size_t pitch, uint32_t count)
{
	const struct axis *across = &image->window->across;
	uint32_t width = image->window->out_width, pixel = span->row + first, run;

	for (; count; count -= run, pixel += run, to += run * pitch) {
		int32_t out_x = pixel % width;
		/* How far the kernel can move before its last tap leaves the image. */
		int32_t room = across->size - 1 - pixel_at(across, out_x, across->taps - 1);

		run = 1;
		if (pixel_at(across, out_x, 0) >= 0 && room > 0)
			run = MIN(count, (uint32_t)room / across->stride + 1);
		gather_run(ws, image, span, pixel / width, out_x, run, to, pitch);
	}
}

void fetch_rows(struct workspace *ws, const struct matrix *matrix, const struct span *span,
		uint32_t first, uint8_t *bounce, size_t pitch, struct rows *rows)
{
	const uint8_t *start = matrix->on_chip ? ws->link + first * matrix->stride : bounce;
	size_t step = matrix->on_chip ? matrix->stride : pitch;

	rows->count = MIN(span->rows - first, LANES);
	store(rows->length, splat(span->depth));
	rows->copied = !matrix->on_chip;
	for (uint32_t i = 0; i < LANES; i++)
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

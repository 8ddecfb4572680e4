// SPDX-License-Identifier: MIT
/*
 * Gathers the patches of a convolution, as rows of x.
 *
 * Small taps would each cost as much as a vector. So the image rows under the
 * kernel first become lines, in which the taps of a kernel row lie side by side:
 * padded, with one group's channels, and without the gaps of a dilation.
 * Floats are converted there if they can be, and so only once.
 */
#include "copy.h"

/* Four of this byte are far above any image. */
#define NO_ROW 0x80

/**
 * struct ring - The image rows that stay staged as the kernel moves down.
 * @first: The first output pixel, along a row, of the run that they are for.
 * @count: The pixels in that run.
 * @rows: The image row in each of window.slots.
 */
struct ring {
	uint32_t first;
	uint32_t count;
	int32_t rows[MAX_SLOTS];
};

/* Moves on to a run in the next output row. */
INLINE void ring_move(struct ring *ring, const struct window *window, uint32_t first,
		      uint32_t count)
{
	if (first != ring->first || count != ring->count)
		for (uint32_t i = 0; i < window->slots; i += LANES)
			store(ring->rows + i, splat(NO_ROW * EACH_BYTE));
	ring->first = first;
	ring->count = count;
}

/* Gives image row @y a @slot. Returns false if the caller has yet to stage it there. */
INLINE bool ring_holds(struct ring *ring, const struct window *window, int32_t y, uint32_t *slot)
{
	int32_t old;

	*slot = (uint32_t)(y + window->down.pad) & (window->slots - 1);
	old = ring->rows[*slot];
	ring->rows[*slot] = y;
	return old == y;
}

/**
 * struct gather - One call's work.
 * @ws: The workspace, whose link holds the lines.
 * @converting: As in struct copy.
 * @port: The client's memory.
 * @image: The image.
 * @base: The address of the group's first channel in its first pixel.
 * @tap_bytes: The size of the group's channels in a pixel.
 * @padding: What lies around the image, flipped.
 * @flip: What the image's bytes are XORed with.
 */
struct gather {
	struct workspace *ws;
	const struct layer *converting;
	struct port port;
	const struct matrix *image;
	uint64_t base;
	size_t tap_bytes;
	vs32 padding;
	uint8_t flip;
};

INLINE void pad_run(uint8_t *to, size_t pitch, size_t size, uint32_t count, vs32 padding)
{
	if (pitch == size) {
		size *= count;
		count = 1;
	}
	for (; count; count--, to += pitch)
		for (size_t at = 0; at < size; at += VECTOR_BYTES)
			store(to + at, padding);
}

/* Copies @size bytes, after the first @skip, of each of some pixels in row @y. */
static void copy_pixels(struct gather *gather, uint8_t *to, size_t pitch, int32_t y,
			struct pixels pixels, size_t skip, size_t size)
{
	const struct window *window = gather->image->window;
	const uint64_t stride = gather->image->stride, step = pixels.step * stride;
	const struct inside inside = find_inside(window, y, pixels);
	const uint64_t va = gather->base + inside.pixel * stride + skip;

	pad_run(to, pitch, size, inside.before, gather->padding);
	to += inside.before * pitch;
	if (pitch == size && step == size)
		copy_in(&gather->port, to, va, inside.count * size, gather->flip);
	else
		copy_run(&gather->port, to, pitch, va, step, size, inside.count, gather->flip);
	pad_run(to + inside.count * pitch, pitch, size, pixels.count - inside.before - inside.count,
		gather->padding);
}

/* The patches of @count pixels of an output row, tap by tap. */
static void gather_taps(struct gather *gather, const struct span *span, int32_t out_y,
			int32_t out_x, uint32_t count, uint8_t *to, size_t pitch)
{
	const struct window *window = gather->image->window;
	const struct axis *across = &window->across;
	const uint32_t first = span->k ? span->k / window->channels : 0;
	const size_t bytes = span->depth * gather->image->size;
	int32_t row = first ? first / across->taps : 0, tap = first - row * across->taps;
	size_t skip = (span->k - first * window->channels) * gather->image->size;

	for (size_t at = 0, size; at < bytes; at += size, skip = 0) {
		const struct pixels pixels = { pixel_at(across, out_x, tap), across->stride,
					       count };

		size = MIN(gather->tap_bytes - skip, bytes - at);
		copy_pixels(gather, to + at, pitch, pixel_at(&window->down, out_y, row), pixels,
			    skip, size);
		if (++tap == across->taps) {
			tap = 0;
			row++;
		}
	}
}

INLINE void copy_column(uint8_t *to, size_t pitch, const uint8_t *from, size_t step, size_t count,
			size_t size)
{
	_Pragma("GCC unroll 2") for (; count; count--, to += pitch, from += step)
		memcpy(to, from, size);
}

/* A line has room to be read past its end, so the last piece of each run is rounded up. */
INLINE void copy_from_line(uint8_t *to, size_t pitch, const uint8_t *from, size_t step, size_t size,
			   size_t count)
{
	size_t at = 0;

	for (; at + VECTOR_BYTES / 2 < size; at += VECTOR_BYTES)
		copy_column(to + at, pitch, from + at, step, count, VECTOR_BYTES);
	if (at + VECTOR_BYTES / 4 < size)
		copy_column(to + at, pitch, from + at, step, count, VECTOR_BYTES / 2);
	else if (at < size)
		copy_column(to + at, pitch, from + at, step, count, VECTOR_BYTES / 4);
}

static void stage_line(struct gather *gather, uint8_t *line, int32_t y, struct pixels pixels)
{
	uint8_t *elements = gather->converting ? gather->ws->raw : line;

	copy_pixels(gather, elements, gather->tap_bytes, y, pixels, 0, gather->tap_bytes);
	if (gather->converting)
		convert_line(gather->converting, line, elements,
			     pixels.count * gather->image->window->channels);
}

/* Like gather_taps(), from lines. Each phase has its own, and every window.phases-th output pixel. */
static void gather_lines(struct gather *gather, struct ring *ring, int32_t out_y, int32_t out_x,
			 uint32_t count, uint8_t *to, size_t pitch)
{
	const struct window *window = gather->image->window;
	const struct axis *across = &window->across;
	const size_t tap_bytes = gather->converting ?
					 window->channels * cell_size(gather->converting) :
					 gather->tap_bytes;
	const size_t size = across->taps * tap_bytes;
	const uint32_t phases = window->phases, most = count / phases, longer = count % phases;

	ring_move(ring, window, out_x, count);
	for (int32_t row = 0; row < window->down.taps; row++, to += size) {
		int32_t y = pixel_at(&window->down, out_y, row);
		uint32_t slot;
		bool held = ring_holds(ring, window, y, &slot);

		for (uint32_t phase = 0; phase < MIN(phases, count); phase++) {
			uint8_t *line = gather->ws->link +
					(slot * phases + phase) * window->line_bytes;
			uint32_t outputs = most + (phase < longer);
			const struct pixels pixels = { pixel_at(across, out_x + phase, 0),
						       across->dilation,
						       (outputs - 1) * window->line_stride +
							       across->taps };

			if (!held)
				stage_line(gather, line, y, pixels);
			copy_from_line(to + phase * pitch, phases * pitch, line,
				       window->line_stride * tap_bytes, size, outputs);
		}
	}
}

void gather_patches(struct workspace *ws, const struct matrix *image, const struct span *span,
		    const struct copy *copy)
{
	const struct window *window = image->window;
	const size_t tap_bytes = window->channels * image->size;
	struct gather gather = {
		.ws = ws,
		.converting = copy->converting,
		.port = port_of(ws->mem),
		.image = image,
		.base = row_address(image, span->item, 0) + span->group * tap_bytes,
		.tap_bytes = tap_bytes,
		.padding = splat((uint8_t)(image->operand->zero_point ^ copy->flip) * EACH_BYTE),
		.flip = copy->flip,
	};
	uint32_t out_y = span->row / window->out_width, out_x = span->row % window->out_width;
	struct ring ring;

	ring.first = 0;
	ring.count = 0;
	for (uint32_t done = 0, count; done < span->rows; done += count, out_y++, out_x = 0) {
		uint8_t *to = copy->to + done * copy->pitch;

		count = MIN(span->rows - done, window->out_width - out_x);
		if (window->line_bytes)
			gather_lines(&gather, &ring, out_y, out_x, count, to, copy->pitch);
		else
			gather_taps(&gather, span, out_y, out_x, count, to, copy->pitch);
	}
}

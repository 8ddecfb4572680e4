// SPDX-License-Identifier: MIT
/*
 * MaxPool of 8-bit images, on the CPU. Between this provider's convolutions,
 * ONNX Runtime would transpose the images to NCHW for its own, and that takes
 * as long as most of a ResNet.
 */
#include <string.h>
#include <sys/param.h>

#include "product.h"

#define RUN 16

/* @flip is 0x80 for signed bytes, which then compare as unsigned ones. */
static inline void keep_larger(uint8_t *restrict best, const uint8_t *restrict x, size_t count,
			       uint8_t flip)
{
	for (size_t i = 0; i < count; i++)
		best[i] = MAX((uint8_t)(best[i] ^ flip), (uint8_t)(x[i] ^ flip)) ^ flip;
}

static void pool_pixel(uint8_t *best, const uint8_t *image, const struct npu_window *window,
		       int64_t top, int64_t left, size_t channels, uint8_t flip)
{
	memset(best, flip, channels);
	for (int64_t i = 0, row = top; i < window->kernel_h; i++, row += window->dilation_h) {
		for (int64_t j = 0; j < window->kernel_w; j++) {
			int64_t column = left + j * window->dilation_w;
			const uint8_t *pixel;
			size_t at = 0;

			if ((uint64_t)row >= window->height || (uint64_t)column >= window->width)
				continue;
			pixel = image + (row * window->width + column) * channels;
			/* Runs of a constant length become vector instructions. */
			for (; at + RUN <= channels; at += RUN)
				keep_larger(best + at, pixel + at, RUN, flip);
			keep_larger(best + at, pixel + at, channels - at, flip);
		}
	}
}

void max_pool(uint8_t *out, const struct tensor *y, const struct tensor *x,
	      const struct npu_window *window)
{
	for (int64_t item = 0; item < y->dims[0]; item++) {
		const uint8_t *image = (const uint8_t *)x->data + item * tensor_span(x, 1, 4);

		for (int64_t row = 0; row < y->dims[1]; row++)
			for (int64_t column = 0; column < y->dims[2]; column++, out += y->dims[3])
				pool_pixel(out, image, window,
					   row * window->stride_h - window->pad_top,
					   column * window->stride_w - window->pad_left, y->dims[3],
					   x->type == ONNX(INT8) ? 0x80 : 0);
	}
}

/* SPDX-License-Identifier: MIT */
/* PNG files, as square blocks of 8-bit pixels in device memory. */
#ifndef PICTURE_H
#define PICTURE_H

#include "tool.h"

#define BLOCK_SIDE 4

/**
 * struct picture - A picture in blocks. Those at the edges repeat the last pixel.
 * @width: Columns of pixels.
 * @height: Rows of pixels.
 * @format: libpng's: grey or colour, with or without alpha.
 * @channels: Bytes in a pixel.
 * @block_bytes: Bytes in a block.
 * @num_blocks: Blocks, row by row.
 * @blocks: Their pixels.
 */
struct picture {
	uint32_t width;
	uint32_t height;
	uint32_t format;
	uint32_t channels;
	uint32_t block_bytes;
	uint32_t num_blocks;
	uint8_t *blocks;
};

struct picture picture_read(struct npu_device *dev, const char *path);
void picture_write(const struct picture *picture, FILE *file);

/* Returns the peak signal-to-noise ratio between two pictures of one size, in dB. */
double picture_psnr(const struct picture *a, const struct picture *b);

#endif /* PICTURE_H */

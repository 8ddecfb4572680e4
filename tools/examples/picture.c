// SPDX-License-Identifier: MIT
#include "picture.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include <png.h>

#define MAX_PIXELS (8192 * 8192)

static uint8_t *pixel_at(const struct picture *picture, size_t x, size_t y)
{
	size_t block = y / BLOCK_SIDE * howmany(picture->width, BLOCK_SIDE) + x / BLOCK_SIDE;

	return picture->blocks + block * picture->block_bytes +
	       (y % BLOCK_SIDE * BLOCK_SIDE + x % BLOCK_SIDE) * picture->channels;
}

struct picture picture_read(struct npu_device *dev, const char *path)
{
	png_image png = { .version = PNG_IMAGE_VERSION };
	struct picture picture;
	size_t width, height;
	uint8_t *rows;

	if (!png_image_begin_read_from_file(&png, path))
		die("%s: %s", path, png.message);
	if ((uint64_t)png.width * png.height > MAX_PIXELS)
		die("%s: has more than %d pixels", path, MAX_PIXELS);
	/* Palettes and other depths become 8 bits a channel, with no change of brightness. */
	png.format &= PNG_FORMAT_FLAG_COLOR | PNG_FORMAT_FLAG_ALPHA;
	png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;

	picture = (struct picture){ png.width, png.height, png.format,
				    PNG_IMAGE_PIXEL_CHANNELS(png.format) };
	rows = host_alloc((size_t)png.width * png.height, picture.channels);
	if (!png_image_finish_read(&png, NULL, rows, 0, NULL))
		die("%s: %s", path, png.message);

	width = roundup(png.width, BLOCK_SIDE);
	height = roundup(png.height, BLOCK_SIDE);
	picture.block_bytes = BLOCK_SIDE * BLOCK_SIDE * picture.channels;
	picture.num_blocks = width / BLOCK_SIDE * (height / BLOCK_SIDE);
	picture.blocks = device_alloc(dev, picture.num_blocks, picture.block_bytes);
	for (size_t y = 0; y < height; y++) {
		for (size_t x = 0; x < width; x++) {
			size_t from = MIN(y, png.height - 1) * png.width + MIN(x, png.width - 1);

			memcpy(pixel_at(&picture, x, y), rows + from * picture.channels,
			       picture.channels);
		}
	}
	free(rows);
	return picture;
}

void picture_write(const struct picture *picture, FILE *file)
{
	png_image png = { .version = PNG_IMAGE_VERSION,
			  .width = picture->width,
			  .height = picture->height,
			  .format = picture->format };
	uint8_t *rows = host_alloc((size_t)png.width * png.height, picture->channels), *next = rows;

	for (size_t y = 0; y < png.height; y++)
		for (size_t x = 0; x < png.width; x++)
			next = mempcpy(next, pixel_at(picture, x, y), picture->channels);
	if (!png_image_write_to_stdio(&png, file, 0, rows, 0, NULL))
		die("cannot write the picture: %s", png.message);
	free(rows);
}

double picture_psnr(const struct picture *a, const struct picture *b)
{
	double samples = (double)a->width * a->height * a->channels;
	int64_t squares = 0;

	for (size_t y = 0; y < a->height; y++) {
		for (size_t x = 0; x < a->width; x++) {
			const uint8_t *p = pixel_at(a, x, y), *q = pixel_at(b, x, y);

			for (size_t c = 0; c < a->channels; c++)
				squares += (int64_t)(p[c] - q[c]) * (p[c] - q[c]);
		}
	}
	return 10 * log10(UINT8_MAX * UINT8_MAX * samples / (double)squares);
}

/* SPDX-License-Identifier: MIT */
/*
 * Depthwise convolution, where each lane has its own input. The kernels find it through
 * a grid of pointers, one for each pixel under a band of output pixels, padding included.
 *
 * Small groups work alike. A pixel is then several planes, in which each lane has one
 * more input of its group, and each plane counts as a tap. Channels that fill whole words
 * stay cells, and a plane has a word of them in each lane.
 */
#ifndef NPUSIM_ARRAY_DEPTHWISE_H
#define NPUSIM_ARRAY_DEPTHWISE_H

#include "vector.h"

/*
 * What the grid points to, for each column. The first four are single elements, which the
 * kernels take two taps at a time.
 */
enum input {
	INPUT_U8,
	INPUT_S8,
	INPUT_BF16,
	INPUT_CENTRED, /* an int16, less its zero point */
	INPUT_BYTES,   /* a word of cells */
	INPUT_HALVES,
	INPUT_FLOAT, /* a float32 that is yet to be quantized with its patch */
};

INLINE size_t input_size(enum input input)
{
	return input <= INPUT_S8 ? 1 : input <= INPUT_CENTRED ? 2 : 4;
}

/* A place in the grid. */
typedef uint8_t **grid_place;

/**
 * struct depthwise - A panel's work.
 * @padding: What the grid points to outside the image, if it points into the image.
 * @inputs: Which staged input is the first of each column.
 * @starts: What each column's sum starts at.
 * @tensor: How x is quantized, if by tensor.
 * @ws: The workspace.
 * @layer: The layer.
 * @region: The panel's region.
 * @weights: The weights of each term, or pair of terms.
 * @scales: Their scales.
 * @grid: The grid.
 * @input: What it points to.
 * @terms: How many terms a sum has.
 * @first_channel: The first input channel that the region's columns have.
 * @channels: How many they have.
 * @taps: How far in the grid each term lies from its patch's first.
 */
struct depthwise {
	panel_ints padding;
	panel_ints inputs;
	panel_ints starts;
	struct quantizers tensor;
	struct workspace *ws;
	const struct layer *layer;
	const struct region *region;
	panel_ints *weights;
	const int32_t *scales;
	grid_place grid;
	enum input input;
	uint32_t terms;
	uint32_t first_channel;
	uint32_t channels;
	uint32_t taps[DEPTHWISE_TERMS];
};

#define set_up_grid ISA(set_up_grid)
#define fill_grid   ISA(fill_grid)

/* Sets the members of @work that describe its input. */
void set_up_grid(struct depthwise *work);
/* Fills the grid from entry @at on with @pixels of image row @y. */
void fill_grid(const struct depthwise *work, uint32_t at, int32_t y, struct pixels pixels);

#endif /* NPUSIM_ARRAY_DEPTHWISE_H */

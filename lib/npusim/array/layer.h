/* SPDX-License-Identifier: MIT */
/* A decoded command, the parts that it is cut into, and their limits. */
#ifndef NPUSIM_ARRAY_LAYER_H
#define NPUSIM_ARRAY_LAYER_H

#include "format.h"

#define CACHE_LINE 64
#define KIB	   1024

#define MAX_BLOCK_ROWS 384
/* Up to this k, a sum cannot overflow by itself, and is finished within a slice. */
#define MAX_DEPTH 32768
/* Longer sums advance by about this much, on this many rows. */
#define DEEP_DEPTH 8192
#define DEEP_ROWS  48
/* The most elements along k that are packed at once, or that a kernel is given. */
#define MAX_CHUNK	4096
#define MAX_CHUNK_BYTES (128 * KIB)
/* How far past its slice a kernel may look in a table of tiles, to prefetch. */
#define TILE_SLACK 128

#define CELLS_BYTES (1024 * KIB)
/* The most rows that the input stage handles together. */
#define MAX_LANES 16

/* A strip of few columns has this many rows, so that enough sums are under way. */
#define TALL_ROWS    12
#define TALL_COLUMNS 32
/* The most rows in a strip of the thin kernels. */
#define THIN_ROWS PANEL_COLUMNS

/* The most image rows that stay staged under a kernel. */
#define MAX_SLOTS 128

#define DEPTHWISE_PLANES 8   /* inputs that one lane can have in a pixel */
#define DEPTHWISE_TERMS	 400 /* the most terms of a sum */
/* The most planes of all the pixels that are staged together. */
#define DEPTHWISE_GRID (CELLS_BYTES / (PANEL_COLUMNS * 4))

/* Rows in a run of COLUMN_SUMS, and the most columns that it or ACTIVATION_GRAD take at once. */
#define RUN_ROWS    1024
#define RUN_COLUMNS 4096

/**
 * struct axis - A convolution's window along one axis.
 * @size: Pixels of the image.
 * @taps: Pixels of the kernel.
 * @stride: The step from one output pixel to the next.
 * @dilation: The step from one tap to the next.
 * @pad: Pixels of padding before the image.
 */
struct axis {
	int32_t size;
	int32_t taps;
	int32_t stride;
	int32_t dilation;
	int32_t pad;
};

/* The pixel under tap @tap of output pixel @at. It may lie in the padding. */
static inline int32_t pixel_at(const struct axis *axis, int32_t at, int32_t tap)
{
	return at * axis->stride + tap * axis->dilation - axis->pad;
}

/* The pixels from the first that @outputs pixels see to the last. */
static inline uint32_t extent_of(const struct axis *axis, uint32_t outputs)
{
	return (outputs - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

static inline bool is_inside(const struct axis *axis, int32_t pixel)
{
	return pixel >= 0 && pixel < axis->size;
}

/**
 * struct window - A convolution.
 * @down: The vertical axis.
 * @across: The horizontal one.
 * @out_width: Pixels in a row of the result.
 * @channels: Input channels of one group.
 * @slots: A power of two that covers the image rows under the kernel.
 * @phases: Into how many lines a dilation deals the pixels of an image row: see patches.c.
 * @line_stride: The stride along such a line.
 * @line_bytes: Its room, or 0 if patches are gathered tap by tap.
 * @compact: The taps along a row lie so close that all pixels between them are prepared.
 * @words: A depthwise layer takes its channels a word of cells at a time.
 * @planes: How many channels, or such words, each of its columns has.
 */
struct window {
	struct axis down;
	struct axis across;
	uint32_t out_width;
	uint32_t channels;
	uint32_t slots;
	uint32_t phases;
	uint32_t line_stride;
	uint32_t line_bytes;
	bool compact;
	bool words;
	uint32_t planes;
};

/* Some pixels of an image row, which may reach into the padding. */
struct pixels {
	int32_t first;
	int32_t step;
	int32_t count;
};

/* How many of those lie @before the image, how many within it, and which @pixel is the first. */
struct inside {
	int32_t before;
	int32_t count;
	int64_t pixel;
};

static inline struct inside find_inside(const struct window *window, int32_t y,
					struct pixels pixels)
{
	int32_t room = window->across.size - pixels.first, before = 0, end = pixels.count;

	if (!is_inside(&window->down, y) || room <= 0)
		return (struct inside){ 0 };
	if (pixels.first < 0)
		before = MIN(howmany(-pixels.first, pixels.step), end);
	if ((end - 1) * pixels.step >= room)
		end = howmany(room, pixels.step);
	return (struct inside){ before, end - before,
				(int64_t)y * window->across.size + pixels.first +
					before * pixels.step };
}

/**
 * struct matrix - An operand, as rows along k: a "row" of w is one of its columns.
 * @operand: Its fields in the command.
 * @address: Where it starts.
 * @stride: Bytes between stored rows.
 * @batch_stride: Bytes between items, or 0.
 * @batch_rows: Rows from one item's scales and zero points to the next's, or 0.
 * @type: Its elements.
 * @size: Bytes in each, or in a GGUF block. Nibbles are fetched as a byte each.
 * @across: k runs across the stored rows.
 * @on_chip: It is workspace.link, whose first row is the block's.
 * @window: If it is an image, how its rows are gathered.
 */
struct matrix {
	const struct npu_operand *operand;
	uint64_t address;
	uint64_t stride;
	uint64_t batch_stride;
	uint32_t batch_rows;
	enum npu_element type;
	uint32_t size;
	bool across;
	bool on_chip;
	const struct window *window;
};

static inline uint64_t row_address(const struct matrix *matrix, uint32_t item, uint64_t stored_row)
{
	return matrix->address + item * matrix->batch_stride + stored_row * matrix->stride;
}

static inline uint64_t parameter_index(const struct matrix *matrix, uint32_t item, uint32_t row)
{
	return (uint64_t)item * matrix->batch_rows + row;
}

/* A part of a product. */
struct region {
	uint32_t item;
	uint32_t row;
	uint32_t rows;
	uint32_t column;
	uint32_t columns;
	uint32_t k;
	uint32_t depth;
};

/* A part of a struct matrix. @group is the convolution's. */
struct span {
	uint32_t item;
	uint32_t row;
	uint32_t rows;
	uint32_t k;
	uint32_t depth;
	uint32_t group;
};

/* The bits of the greatest positive and negative magnitudes of a set. A NaN beats all. */
struct range {
	int32_t high;
	int32_t low;
};

/* A place in packed weights: @offset bytes into the pages of @table. */
struct tiles {
	const void *const *table;
	size_t offset;
};

static inline uint8_t *tile_bytes(const void *const *table, size_t offset)
{
	return (uint8_t *)table[offset / NPU_PAGE_SIZE] + offset % NPU_PAGE_SIZE;
}

/* How sums become y. Those from ROUTE_QUANTIZED on start from the real value. */
enum route {
	ROUTE_S32,
	ROUTE_ADD_S32,
	ROUTE_NEAREST_EVEN,
	ROUTE_GEMMLOWP,
	ROUTE_QUANTIZED,
	ROUTE_F32,
	ROUTE_ADD_F32,
	ROUTE_F16,
	ROUTE_BF16,
	NUM_ROUTES
};

/**
 * struct bounds - The range of results.
 * @min: The least real value, after RELU or CLAMP.
 * @max: The greatest.
 * @floor: The least int32 result.
 * @high: The greatest 8-bit result, less y's zero point.
 * @zero: That zero point, as an unsigned byte: 8-bit results are made as such.
 * @least: The least of them.
 * @flip: What they are then XORed with, four at a time.
 * @sy: y's scale.
 */
struct bounds {
	float min;
	float max;
	int32_t floor;
	int32_t high;
	int32_t zero;
	int32_t least;
	int32_t flip;
	float sy;
};

/**
 * struct layer - A decoded command.
 * @command: The command.
 * @shape: Its extent.
 * @x: Its left-hand side.
 * @w: Its right-hand side, or PACK's source.
 * @y: Its result.
 * @window: What @x.window points to.
 * @layout: The weights' layout on the chip.
 * @sum: How the products are summed.
 * @route: How the sums become y.
 * @bounds: What results are held to.
 * @quantize: How x is quantized, or 0 if it is not.
 * @bias_type: The bias's type, or 0.
 * @packed: w is packed already.
 * @depthwise: Few columns share their few input channels, and the kernel is small.
 * @few_columns: It uses the kernel of that name.
 * @few_rows: Or that one.
 * @row_scales: x's scale differs from row to row.
 * @row_zeros: So does its zero point.
 * @needs_totals: The weights have a zero point, which multiplies the totals of x's rows.
 * @group_columns: Columns that share their rows of x.
 * @depth: How much of k is staged at once.
 * @terms: Where a staged row's cells end and its groups' terms start.
 * @pitch: Bytes between staged rows.
 * @range: All of x's, if it is quantized by tensor. Set for each slice, like those below.
 * @tiles: The prepared tiles.
 * @first_byte: The offset in the packed weights of @tiles[0].
 * @table: The table of NPU_FUNC_TABLE.
 */
struct layer {
	const struct npu_command *command;
	const struct npusim_shape *shape;
	struct matrix x;
	struct matrix w;
	struct matrix y;
	struct window window;
	struct layout layout;
	enum sum sum;
	enum route route;
	struct bounds bounds;
	enum npu_quantizer quantize;
	unsigned int bias_type;
	bool packed;
	bool depthwise;
	bool few_columns;
	bool few_rows;
	bool row_scales;
	bool row_zeros;
	bool needs_totals;
	uint32_t group_columns;
	uint32_t depth;
	uint32_t terms;
	uint32_t pitch;
	struct range range;
	const void **tiles;
	uint64_t first_byte;
	uint8_t table[UINT8_MAX + 1];
};

static inline bool quantizes_tensor(const struct layer *layer)
{
	return layer->quantize == NPU_QUANT_TENSOR || layer->quantize == NPU_QUANT_TENSOR_U8;
}

/* Elements of the size of a cell are gathered straight into their place. */
static inline bool stages_in_place(const struct layer *layer)
{
	return layer->sum == SUM_BF16 ? layer->x.type == NPU_ELEM_BF16 : !layer->quantize;
}

/* Whether x is floats, each of which becomes the same cell in whichever row it is. */
static inline bool converts_elements(const struct layer *layer)
{
	return !stages_in_place(layer) && type_in(layer->x.type, FLOAT_TYPES) &&
	       (layer->sum == SUM_BF16 || quantizes_tensor(layer));
}

static inline uint32_t cell_size(const struct layer *layer)
{
	return layer->sum == SUM_BF16 ? 2 : 1;
}

/* Whether the kernel reads the rows of x where they are, so that they last only for a slice. */
static inline bool reads_in_place(const struct layer *layer)
{
	const struct matrix *x = &layer->x;

	return layer->few_columns && !x->window && !x->across && !x->on_chip &&
	       !layer->needs_totals &&
	       x->type == (layer->sum == SUM_BF16 ? NPU_ELEM_BF16 : NPU_ELEM_U8);
}

static inline bool is_deep(const struct layer *layer)
{
	return layer->command->k > MAX_DEPTH;
}

static inline struct span x_span(const struct layer *layer, const struct region *region)
{
	return (struct span){
		region->item,  region->row,
		region->rows,  region->k,
		region->depth, layer->x.window ? region->column / layer->group_columns : 0
	};
}

static inline struct span w_span(const struct region *region)
{
	return (struct span){ region->item, region->column, region->columns, region->k,
			      region->depth };
}

#endif /* NPUSIM_ARRAY_LAYER_H */

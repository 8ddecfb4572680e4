// SPDX-License-Identifier: MIT
/* Decodes valid commands into layers, and chooses how the host blocks them. */
#include <math.h>
#include <string.h>

#include "op.h"

/* Staged rows stay in the L2 cache, beside the weights that stream through it. */
#define BLOCK_BYTES (448 * KIB)

/* The bytes of a tap, up to which patches are gathered from lines. */
#define SMALL_TAP 127

/* Transposing x pays from so many rows, and words in each, on. */
#define THIN_LEAST_ROWS	 12
#define THIN_LEAST_WORDS 8

#define COMPACT_STRIDE	 4
#define COMPACT_DILATION 32

static void describe(struct matrix *matrix, const struct npu_operand *operand,
		     const struct npusim_matrix *memory, uint32_t rows, bool across)
{
	*matrix = (struct matrix){
		.operand = operand,
		.address = operand->address,
		.stride = memory->stride,
		.batch_stride = memory->batch_stride,
		.batch_rows = memory->items > 1 ? rows : 0,
		.type = operand->type,
		.size = npusim_elements[operand->type].bytes,
		.across = across,
	};
}

/* Makes the result of the layer before into x. */
static void link_to_previous(struct layer *layer)
{
	uint32_t row_bytes = MAX(layer->command->k, 1) * layer->x.size;

	layer->x.on_chip = true;
	layer->x.stride = stages_in_place(layer) ? layer->pitch : roundup(row_bytes, CACHE_LINE);
	layer[-1].y.on_chip = true;
	layer[-1].y.stride = layer->x.stride;
}

/* Whether the input pixels of some output pixels in a row can be staged together. */
static bool fits_depthwise(const struct window *window)
{
	uint64_t pixels = (uint64_t)extent_of(&window->down, 1) *
			  extent_of(&window->across, TALL_ROWS);

	return window->compact && pixels * window->planes <= DEPTHWISE_GRID;
}

/* Gathering patches for each of many small groups would take longer than their sums. */
static bool choose_depthwise(struct layer *layer, uint32_t taps)
{
	struct window *window = &layer->window;
	uint32_t columns = layer->group_columns;

	window->words = stages_in_place(layer) && layer->layout.cell_bits >= 8 &&
			!layer->needs_totals && window->channels * layer->x.size % 4 == 0;
	window->planes = window->words ? window->channels * layer->x.size / 4 : window->channels;
	return layer->sum != SUM_BLOCK && window->planes && window->planes <= columns &&
	       window->planes <= DEPTHWISE_PLANES && taps * window->planes <= DEPTHWISE_TERMS &&
	       columns < MIN_COLUMNS && fits_depthwise(window);
}

static void choose_lines(struct layer *layer)
{
	struct window *window = &layer->window;
	const struct axis *across = &window->across;
	uint64_t tap_bytes = (uint64_t)window->channels * layer->x.size, bytes;
	int32_t common = across->dilation;

	window->line_bytes = 0;
	if (!window->compact || across->taps == 1 ||
	    (tap_bytes > SMALL_TAP && !converts_elements(layer)) || is_deep(layer) ||
	    window->slots > MAX_SLOTS)
		return;
	while (across->dilation % common || across->stride % common)
		common--;
	window->phases = across->dilation / common;
	window->line_stride = across->stride / common;
	bytes = howmany(MIN(window->out_width, MAX_BLOCK_ROWS), window->phases) *
		window->line_stride;
	bytes = roundup((bytes + across->taps) * tap_bytes, CACHE_LINE) + CACHE_LINE;
	if (bytes * window->phases * window->slots <= CELLS_BYTES)
		window->line_bytes = bytes;
}

static void decode_window(struct layer *layer)
{
	const struct npu_command *command = layer->command;
	const struct npu_conv_window *from = &command->window;
	uint32_t taps = (uint32_t)from->kernel_h * from->kernel_w, groups = MAX(from->groups, 1);
	struct window *window = &layer->window;

	window->down = (struct axis){ from->height, from->kernel_h, MAX(from->stride_h, 1),
				      MAX(from->dilation_h, 1), from->pad_top };
	window->across = (struct axis){ from->width, from->kernel_w, MAX(from->stride_w, 1),
					MAX(from->dilation_w, 1), from->pad_left };
	window->out_width = layer->shape->out_width;
	window->channels = command->k / taps;
	window->slots = 1U << (31 - __builtin_clz(2 * extent_of(&window->down, 1) - 1));
	window->compact = window->across.stride <= COMPACT_STRIDE &&
			  window->across.dilation <= COMPACT_DILATION;

	/* With one tap on every pixel, the image is the matrix already. */
	if (taps == 1 && groups == 1 && window->down.stride == 1 && window->across.stride == 1 &&
	    !(from->pad_top | from->pad_left | from->pad_bottom | from->pad_right))
		return;
	layer->x.window = window;
	layer->group_columns = command->n / groups;
	layer->depthwise = groups > 1 && choose_depthwise(layer, taps);
	choose_lines(layer);
}

static enum route route_of(const struct npu_command *command, const struct npu_operand *x)
{
	bool adds = command->y.flags & NPU_OPERAND_ACCUMULATE;

	switch (command->y.type) {
	case NPU_ELEM_S32:
		return adds ? ROUTE_ADD_S32 : ROUTE_S32;
	case NPU_ELEM_F32:
		return adds ? ROUTE_ADD_F32 : ROUTE_F32;
	case NPU_ELEM_F16:
		return ROUTE_F16;
	case NPU_ELEM_BF16:
		return ROUTE_BF16;
	default:
		if (!requantizes(command, x))
			return ROUTE_QUANTIZED;
		return command->rounding == NPU_REQUANT_GEMMLOWP ? ROUTE_GEMMLOWP :
								   ROUTE_NEAREST_EVEN;
	}
}

static int32_t quantize_bound(float value, int32_t low, int32_t high)
{
	return (int32_t)nearbyintf(fminf(fmaxf(value, low), high));
}

static struct bounds bounds_of(const struct layer *layer)
{
	const struct npu_command *command = layer->command;
	const struct npu_operand *y = &command->y;
	int32_t lowest = lowest_of(y->type), low = lowest - y->zero_point;
	bool requantized = layer->route < ROUTE_QUANTIZED;
	struct bounds bounds = { .min = -INFINITY,
				 .max = INFINITY,
				 .floor = INT32_MIN,
				 .high = highest_of(y->type) - y->zero_point,
				 .zero = -low,
				 .flip = (uint8_t)lowest * 0x01010101U,
				 .sy = scale_of(y) };

	if (command->activation == NPU_FUNC_RELU) {
		bounds.min = 0;
		bounds.floor = 0;
		bounds.least = requantized ? bounds.zero : 0;
	} else if (command->activation == NPU_FUNC_CLAMP && requantized) {
		bounds.least = quantize_bound(command->min / bounds.sy, low, bounds.high) +
			       bounds.zero;
		bounds.high = quantize_bound(command->max / bounds.sy, low, bounds.high);
	} else if (command->activation == NPU_FUNC_CLAMP) {
		bounds.min = command->min;
		bounds.max = command->max;
	}
	return bounds;
}

static void decode_product(struct layer *layer, const struct npu_operand *x)
{
	const struct npu_command *command = layer->command;
	struct npu_format format = command->format.type ? command->format :
							  npusim_format_of_source(command);
	struct layout *layout = &layer->layout;
	uint32_t groups;

	npusim_lay_out(layout, &format, command->k, command->n);
	layer->packed = command->format.type;
	layer->sum = sum_of(command);
	layer->route = route_of(command, x);
	layer->bounds = bounds_of(layer);
	layer->bias_type = bias_type_of(command, x);
	layer->quantize = command->quantize;
	if (!layer->quantize && layer->sum != SUM_BF16 && type_in(x->type, FLOAT_TYPES))
		layer->quantize = layout->group ? NPU_QUANT_GROUP : NPU_QUANT_ROW;
	layer->row_scales = x->scales || layer->quantize == NPU_QUANT_ROW;
	layer->row_zeros = x->zero_points;
	layer->needs_totals = layer->sum == SUM_INTEGER && (layout->zero || layout->flags);
	layer->group_columns = command->n;
	if (command->opcode == NPU_OP_CONV)
		decode_window(layer);

	layer->depth = is_deep(layer) ? whole_depth(layout, DEEP_DEPTH) : command->k;
	groups = layout->group ? howmany(layer->depth, layout->group) : 0;
	layer->terms = roundup(groups ? groups * layout->group : layer->depth * cell_size(layer),
			       CACHE_LINE);
	layer->pitch = layer->terms + roundup(groups * sizeof(struct terms), CACHE_LINE);
	/* Room for the vector that gathering may store past a row. */
	if (layer->x.window)
		layer->pitch += CACHE_LINE;
	/* Keeps the rows of a strip out of each other's cache sets. */
	if (layer->pitch % (8 * CACHE_LINE) == 0)
		layer->pitch += CACHE_LINE;
}

static void decode(struct layer *layer, const struct npu_command *command,
		   const struct npusim_shape *shape, bool first)
{
	const struct npu_operand *x = first ? &command->x : &command[-1].y;

	layer->command = command;
	layer->shape = shape;
	layer->packed = false;
	layer->depthwise = false;
	layer->quantize = 0;
	describe(&layer->x, x, &shape->x, shape->m, is_transposed(x));
	describe(&layer->w, &command->w, &shape->w, command->n,
		 command->opcode != NPU_OP_ACTIVATION_GRAD && !is_transposed(&command->w));
	describe(&layer->y, &command->y, &shape->y, 0, false);

	if (command->opcode == NPU_OP_MATMUL || command->opcode == NPU_OP_CONV) {
		decode_product(layer, x);
		if (!first)
			link_to_previous(layer);
	} else if (command->opcode == NPU_OP_PACK) {
		npusim_lay_out(&layer->layout, &command->format, command->k, command->n);
		if (type_in(command->w.type, FLOAT_TYPES) &&
		    command->format.type != NPU_ELEM_BF16 && !command->format.group)
			layer->quantize = NPU_QUANT_ROW;
	}
}

/* A batch against one set of weights is one tall product, if its items leave no gaps. */
static void merge_items(struct npusim_array *array)
{
	const struct matrix *x = &array->layers[0].x, *y = &array->layers[array->count - 1].y;
	const struct matrix *w = &array->layers[0].w;

	if (array->items > 1 && !w->batch_stride && !w->batch_rows && !x->across && !x->window &&
	    (uint64_t)array->rows * array->items <= NPU_MAX_ROWS && x->batch_rows &&
	    x->batch_stride == array->rows * x->stride &&
	    y->batch_stride == array->rows * y->stride) {
		array->rows *= array->items;
		array->items = 1;
	}
}

/* The host cycles that one more row costs. */
static uint64_t row_cycles(const struct isa *isa, const struct layer *layer)
{
	const struct npu_command *command = layer->command;
	uint64_t k = command->k, vectors = howmany(command->n, MIN_COLUMNS), stagings = 1;
	uint64_t output = command->activation > NPU_FUNC_CLAMP ? 24 : 8, staging = 16 + k / 8;
	/* An int8 sum takes an eighth of a cycle for each element and vector. */
	uint64_t sum = k * (layer->sum == SUM_BF16 ? 8 : layer->sum == SUM_BLOCK ? 5 : 4) / 32;

	if (layer->depthwise)
		return vectors * isa->slowness *
		       ((layer->window.words ? k * layer->x.size / 4 : k) *
				(layer->row_scales ? 4 : 1) +
			output);
	if (layer->x.window) {
		stagings = command->n / layer->group_columns;
		vectors = MAX(vectors, stagings);
		staging += 4 * layer->window.down.taps * layer->window.across.taps;
	}
	if (layer->x.across || layer->quantize)
		staging += k / 2;
	return vectors * (sum + output) * isa->slowness + stagings * staging;
}

/* Panels take turns on a block, each in a part of every pixel, so it must stay in the L2 cache. */
static uint32_t depthwise_rows(const struct layer *layer)
{
	const struct window *window = &layer->window;
	uint64_t bytes = layer->y.stride +
			 layer->x.stride * window->across.stride * window->down.stride;

	if (layer->command->n <= PANEL_COLUMNS)
		return layer->shape->m;
	return MAX(BLOCK_BYTES / bytes, MAX_BLOCK_ROWS);
}

static void choose_blocks(struct npusim_array *array)
{
	uint32_t strip = array->isa.strip_rows, rows = MAX_BLOCK_ROWS, parts = 1;
	uint64_t cycles = 0, weights = 0;

	for (unsigned int i = 0; i < array->count; i++) {
		const struct layer *layer = &array->layers[i];
		uint64_t bytes = (uint64_t)layer->layout.panel_bytes *
				 howmany(layer->command->n, PANEL_COLUMNS);

		cycles += row_cycles(&array->isa, layer);
		/* Packing on the way takes several times as long as reading. */
		weights += layer->packed ? bytes : 4 * bytes;
		rows = MIN(rows,
			   BLOCK_BYTES / MAX(layer->pitch,
					     layer->y.on_chip ? (uint32_t)layer->y.stride : 0));
	}

	/* A slice is at least one block by one panel, or by all of a chain. */
	if (array->count == 1)
		parts = howmany(array->layers[0].command->n, PANEL_COLUMNS);
	if (array->layers[0].depthwise)
		rows = depthwise_rows(array->layers);
	if (rows * cycles > (uint64_t)SLICE_CYCLES * parts)
		rows = (uint64_t)SLICE_CYCLES * parts / cycles;

	/* Blocks of whole strips and of even size. */
	if (array->rows > MAX(rows, strip)) {
		if (array->layers->depthwise && rows >= array->layers->window.out_width)
			strip = array->layers->window.out_width;
		else if (array->layers->few_columns && rows >= MAX_LANES)
			strip = MAX_LANES;
		else if (rows >= 2 * TALL_ROWS)
			strip = TALL_ROWS;
		rows = MAX(rows / strip, 1) * strip;
		rows = roundup(howmany(array->rows, howmany(array->rows, rows)), strip);
	} else {
		rows = array->rows;
	}
	array->block_rows = rows;
	array->block_cycles = rows * cycles + weights / 8;
}

static void choose_kernels(const struct npusim_array *array, struct layer *layer)
{
	const struct layout *layout = &layer->layout;
	const struct isa *isa = &array->isa;
	uint32_t words = layer->command->k >> layout->line_shift;

	layer->depthwise &= !!isa->depthwise;
	layer->few_columns = layer->group_columns <= isa->thin_side / (layer->x.window ? 2 : 1) &&
			     !layout->group && layout->cell_bits >= 8 &&
			     array->rows >= THIN_LEAST_ROWS &&
			     words >= THIN_LEAST_WORDS + 2 * layer->group_columns;
	layer->few_rows = array->rows <= 3 * isa->thin_side / 4 && !layer->packed &&
			  !layer->w.across && layer->w.type == NPU_ELEM_BF16 && !layer->x.window &&
			  words &&
			  THIN_ROWS * RAW_PITCH(layer->command->k * sizeof(uint16_t)) <= RAW_BYTES;
}

void npusim_plan(struct npusim_array *array, const struct npu_command *commands)
{
	bool product = commands->opcode == NPU_OP_MATMUL || commands->opcode == NPU_OP_CONV;

	array->rows = array->shapes[0].m;
	array->items = array->shapes[0].batch;
	if (!commands[array->count - 1].n ||
	    (!array->rows && (product || commands->opcode == NPU_OP_ACTIVATION_GRAD))) {
		array->items = 0;
		return;
	}
	for (unsigned int i = 0; i < array->count; i++)
		decode(&array->layers[i], &commands[i], &array->shapes[i], !i);
	if (product) {
		merge_items(array);
		for (unsigned int i = 0; i < array->count; i++)
			choose_kernels(array, &array->layers[i]);
		choose_blocks(array);
	}
}

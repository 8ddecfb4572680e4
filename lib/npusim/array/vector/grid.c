// SPDX-License-Identifier: MIT
/* The input stage of a depthwise layer. Entry i of the grid may use row i of workspace.cells. */
#include "copy.h"
#include "depthwise.h"

/* Whether the image's elements are what the kernels take. */
static bool points_at_image(const struct layer *layer)
{
	return layer->group_columns == 1 && !layer->window.words &&
	       (stages_in_place(layer) ||
		(layer->quantize == NPU_QUANT_ROW && layer->x.type == NPU_ELEM_F32));
}

static enum input input_of(const struct layer *layer)
{
	if (layer->window.words)
		return layer->sum == SUM_BF16 ? INPUT_HALVES : INPUT_BYTES;
	if (layer->sum == SUM_BF16)
		return INPUT_BF16;
	if (points_at_image(layer) && !layer->quantize)
		return layer->x.type == NPU_ELEM_S8 ? INPUT_S8 : INPUT_U8;
	return layer->quantize == NPU_QUANT_ROW ? INPUT_FLOAT : INPUT_CENTRED;
}

void set_up_grid(struct depthwise *work)
{
	const struct layer *layer = work->layer;
	const struct window *window = &layer->window;
	const uint32_t column = work->region->column, each = layer->group_columns;
	const struct ranges range = { splat(layer->range.high), splat(layer->range.low) };
	int32_t zero = layer->x.operand->zero_point;

	work->grid = (grid_place)work->ws->columns;
	work->input = input_of(layer);
	work->first_channel = column / each * window->channels;
	work->channels = howmany(column % each + work->region->columns, each) * window->channels;
	for (uint32_t i = 0; each > 1 && i < PANEL_COLUMNS; i++)
		work->inputs[i] = (column % each + i) / each * window->planes;
	if (quantizes_tensor(layer))
		work->tensor = quantizers_of(range, layer->quantize == NPU_QUANT_TENSOR_U8 ?
							    RULE_U8 :
							    RULE_S8);

	if (work->input == INPUT_BYTES)
		zero -= lowest_of(layer->x.type);
	else if (work->input > INPUT_S8)
		zero = 0;
	memset(work->padding, zero, sizeof(work->padding));
}

/* The kernels load whole vectors, so a pixel too near the end of its page is copied. */
static void point_at_pixels(const struct depthwise *work, uint32_t at, uint64_t va, uint32_t count)
{
	const size_t size = input_size(work->input), stride = work->layer->x.stride;
	const size_t reach = roundup(work->channels, 2 * LANES) * size;
	panel_ints *copies = (panel_ints *)work->ws->cells + at;
	struct port port = port_of(work->ws->mem);
	uint16_t *late = (uint16_t *)work->ws->link;
	grid_place grid = work->grid + at;
	uint32_t num_late = locate_rows(&port, va, stride, reach, count, grid, late);

	while (num_late--) {
		uint32_t i = late[num_late];

		grid[i] = (uint8_t *)copies[i];
		copy_in(&port, (uint8_t *)copies[i], va + i * stride, work->channels * size, 0);
	}
}

INLINE size_t staged_size(enum input input)
{
	return input <= INPUT_CENTRED ? 2 : 4;
}

/* Up to @count inputs, a lane each. */
INLINE vs32 load_inputs(const uint8_t *from, size_t at, size_t count, enum npu_element type,
			int32_t zero, enum input input, const struct depthwise *work)
{
	const struct quantizers *tensor = &work->tensor;
	vf32 value;

	if (type_in(type, BYTE_TYPES)) {
		vs32 centred = load_integers(from + at, type, count) - zero;

		return input == INPUT_BF16 ? to_bf16(to_float(centred)) : centred;
	}
	value = load_floats(from, at, type, count);
	if (input != INPUT_CENTRED)
		return input == INPUT_BF16 ? to_bf16(value) : (vs32)value;
	return quantize_vector(value, work->layer->quantize == NPU_QUANT_TENSOR ? RULE_S8 : RULE_U8,
			       tensor->scale, tensor->factor, tensor->zero) -
	       tensor->zero;
}

INLINE void convert_step(size_t at, size_t count, uint8_t *to, size_t size, const uint8_t *from,
			 enum npu_element type, int32_t zero, enum input input,
			 const struct depthwise *work)
{
	store_lanes(to + at * size, load_inputs(from, at, count, type, zero, input, work), size,
		    LANES);
}

/* Converts @count pixels, with the channels of each in a row: as words if they are yet to be dealt. */
INLINE void convert_pixels(const struct depthwise *work, panel_ints *to, uint64_t va,
			   uint32_t count, enum npu_element type)
{
	const struct matrix *image = &work->layer->x;
	const uint32_t channels = work->channels, planes = image->window->planes;
	const size_t bytes = channels * image->size, stride = image->stride;
	const int32_t zero = image->operand->zero_point;
	const enum input input = work->input;
	const size_t size = work->layer->group_columns > 1 ? 4 : staged_size(input);
	struct port port = port_of(work->ws->mem);
	panel_ints bounce[DEPTHWISE_PLANES];

	for (; count; count--, va += stride, to += planes) {
		const uint8_t *from = port_view(&port, va, bytes, bounce);

		BY_VECTORS(channels, convert_step, (uint8_t *)to, size, from, type, zero, input,
			   work);
	}
}

static void read_pixels(const struct depthwise *work, panel_ints *to, uint64_t va, uint32_t count)
{
	const struct matrix *image = &work->layer->x;
	struct port port = port_of(work->ws->mem);

	if (image->window->words)
		copy_run(&port, (uint8_t *)to, image->window->planes * sizeof(*to), va,
			 image->stride, work->channels * image->size, count,
			 -lowest_of(image->type));
	else if (image->type == NPU_ELEM_U8)
		convert_pixels(work, to, va, count, NPU_ELEM_U8);
	else if (image->type == NPU_ELEM_S8)
		convert_pixels(work, to, va, count, NPU_ELEM_S8);
	else if (image->type == NPU_ELEM_BF16)
		convert_pixels(work, to, va, count, NPU_ELEM_BF16);
	else if (image->type == NPU_ELEM_F16)
		convert_pixels(work, to, va, count, NPU_ELEM_F16);
	else
		convert_pixels(work, to, va, count, NPU_ELEM_F32);
}

static void stage_pixels(const struct depthwise *work, uint32_t first, uint64_t va, uint32_t count)
{
	const uint32_t planes = work->layer->window.planes;
	const size_t size = staged_size(work->input);
	panel_ints *to = (panel_ints *)work->ws->cells + first,
		   *read = (panel_ints *)work->ws->link;

	for (uint32_t i = 0; i < count * planes; i++)
		work->grid[first + i] = (uint8_t *)to[i];
	if (work->layer->group_columns == 1) {
		read_pixels(work, to, va, count);
		return;
	}
	read_pixels(work, read, va, count);
	for (uint32_t at = 0; at < work->region->columns; at += LANES) {
		const int32_t *from = *read + work->inputs[at];
		const vs32 index = load(&work->inputs[at]) - work->inputs[at];

		for (uint32_t i = 0; i < count * planes; i += planes)
			for (uint32_t plane = 0; plane < planes; plane++)
				store_lanes((uint8_t *)to[i + plane] + at * size,
					    pick_words(from + i * PANEL_COLUMNS,
						       index + (int32_t)plane),
					    size, LANES);
	}
}

static void point_at_padding(const struct depthwise *work, uint32_t at, uint32_t end)
{
	while (at < end)
		work->grid[at++] = (uint8_t *)work->padding;
}

void fill_grid(const struct depthwise *work, uint32_t at, int32_t y, struct pixels pixels)
{
	const struct matrix *image = &work->layer->x;
	const uint32_t planes = image->window->planes;
	const struct inside inside = find_inside(image->window, y, pixels);
	const uint64_t va = row_address(image, work->region->item, inside.pixel) +
			    work->first_channel * image->size;
	const uint32_t first = at + inside.before * planes;

	point_at_padding(work, at, first);
	if (points_at_image(work->layer))
		point_at_pixels(work, first, va, inside.count);
	else
		stage_pixels(work, first, va, inside.count);
	point_at_padding(work, first + inside.count * planes, at + pixels.count * planes);
}

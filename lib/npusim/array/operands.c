// SPDX-License-Identifier: MIT
/* Prepares the memory that a region of a product touches. */
#include "op.h"

/* Tiles past a slice's end that are prepared for its kernels to prefetch. */
#define LOOKAHEAD_TILES (MAX_CHUNK_BYTES / NPU_PAGE_SIZE)

/* Prepares @size bytes of some pixels in row @y, but for those in the padding. */
static enum npu_status prepare_pixels(struct npusim_mem *mem, const struct matrix *image,
				      uint64_t base, uint64_t size, int32_t y, struct pixels pixels)
{
	struct inside inside = find_inside(image->window, y, pixels);

	return npusim_mem_prepare_rows(mem, base + inside.pixel * image->stride, size, inside.count,
				       pixels.step * image->stride, false);
}

/* What output pixels @first to @last of one row see of image row @y. */
static enum npu_status prepare_image_row(struct npusim_mem *mem, const struct matrix *image,
					 uint64_t base, uint64_t size, int32_t y, int32_t first,
					 int32_t last)
{
	const struct axis *across = &image->window->across;
	struct pixels pixels = { pixel_at(across, first, 0), across->stride, last - first + 1 };
	enum npu_status status = NPU_STATUS_OK;

	if (image->window->compact) {
		pixels.step = 1;
		pixels.count = extent_of(across, pixels.count);
		return prepare_pixels(mem, image, base, size, y, pixels);
	}
	for (int32_t tap = 0; tap < across->taps && !status;
	     tap++, pixels.first += across->dilation)
		status = prepare_pixels(mem, image, base, size, y, pixels);
	return status;
}

/* The patches of @span, in @groups of the convolution's groups. */
static enum npu_status prepare_patches(struct npusim_mem *mem, const struct matrix *image,
				       const struct span *span, uint32_t groups)
{
	const struct window *window = image->window;
	const struct axis *down = &window->down;
	uint32_t width = window->out_width, kernel_row = window->across.taps * window->channels;
	uint64_t group_bytes = (uint64_t)window->channels * image->size;
	uint64_t base = row_address(image, span->item, 0) + span->group * group_bytes;
	int32_t first = span->k / kernel_row, end = howmany(span->k + span->depth, kernel_row);
	uint32_t last = span->row + span->rows - 1;
	enum npu_status status = NPU_STATUS_OK;

	for (uint32_t out = span->row / width; out <= last / width; out++) {
		/* A whole output row before this one has seen the same image rows under all but the last taps. */
		bool follows = out * width >= span->row + width &&
			       down->stride % down->dilation == 0;
		int32_t fresh = follows ? MAX(end - down->stride / down->dilation, first) : first;

		for (int32_t tap = fresh; tap < end && !status; tap++)
			status = prepare_image_row(mem, image, base, groups * group_bytes,
						   pixel_at(down, out, tap),
						   MAX(span->row, out * width) - out * width,
						   MIN(last - out * width, width - 1));
	}
	return status;
}

/* The elements of a span that is not an image's. */
enum npu_status npusim_prepare_span(struct npusim_mem *mem, const struct matrix *matrix,
				    const struct span *span, bool write)
{
	uint32_t row = matrix->across ? span->k : span->row,
		 rows = matrix->across ? span->depth : span->rows;
	uint32_t first = matrix->across ? span->row : span->k,
		 count = matrix->across ? span->rows : span->depth;

	if (matrix->on_chip)
		return NPU_STATUS_OK;
	return npusim_mem_prepare_rows(mem,
				       row_address(matrix, span->item, row) +
					       bytes_of(matrix->type, first),
				       bytes_of(matrix->type, count), rows, matrix->stride, write);
}

static enum npu_status prepare_parameters(struct npusim_mem *mem, const struct matrix *matrix,
					  const struct span *span)
{
	uint64_t index = parameter_index(matrix, span->item, span->row);
	const struct npu_operand *operand = matrix->operand;
	enum npu_status status = NPU_STATUS_OK;

	if (operand->scales)
		status = npusim_mem_prepare(mem, operand->scales + index * sizeof(float),
					    span->rows * sizeof(float), false);
	if (operand->zero_points && !status)
		status = npusim_mem_prepare(mem, operand->zero_points + index, span->rows, false);
	return status;
}

static enum npu_status prepare_x(struct npusim_mem *mem, const struct layer *layer,
				 const struct region *region)
{
	struct span span = x_span(layer, region);
	uint32_t last = region->column + region->columns - 1;

	if (layer->x.window)
		return span.depth ? prepare_patches(mem, &layer->x, &span,
						    last / layer->group_columns - span.group + 1) :
				    NPU_STATUS_OK;
	return npusim_prepare_span(mem, &layer->x, &span, false) ?:
		       prepare_parameters(mem, &layer->x, &span);
}

/* An ordinary w is packed by whole panels. */
static enum npu_status prepare_w(struct npusim_mem *mem, const struct layer *layer,
				 const struct region *region)
{
	struct span span = w_span(region);

	if (layer->packed)
		return NPU_STATUS_OK;
	span.row = region->column / PANEL_COLUMNS * PANEL_COLUMNS;
	span.rows = MIN(roundup(region->column + region->columns, PANEL_COLUMNS),
			layer->command->n) -
		    span.row;
	return npusim_prepare_span(mem, &layer->w, &span, false) ?:
		       prepare_parameters(mem, &layer->w, &span);
}

static enum npu_status prepare_output(struct npusim_mem *mem, struct layer *layer,
				      const struct region *region)
{
	const struct span span = { region->item, region->row, region->rows, region->column,
				   region->columns };
	const struct npu_command *command = layer->command;
	enum npu_status status = npusim_prepare_span(mem, &layer->y, &span, true);

	if (command->bias && !status)
		status = npusim_mem_prepare(mem, command->bias + region->column * sizeof(float),
					    region->columns * sizeof(float), false);
	if (command->table && !status) {
		status = npusim_mem_prepare(mem, command->table, sizeof(layer->table), false);
		if (!status)
			npusim_mem_read(mem, layer->table, command->table, sizeof(layer->table));
	}
	return status;
}

/* Tiles @first to before @end. */
struct tile_range {
	uint32_t first;
	uint32_t end;
};

static struct tile_range tiles_of(const struct layer *layer, const struct region *region)
{
	const struct layout *layout = &layer->layout;
	uint64_t start = (uint64_t)(region->column / PANEL_COLUMNS) * layout->panel_bytes;
	uint64_t end = (uint64_t)howmany(region->column + region->columns, PANEL_COLUMNS) *
		       layout->panel_bytes;

	if (!layer->packed)
		return (struct tile_range){ 0 };
	if (region->k)
		start += panel_offset(layout, region->k);
	if (region->k + region->depth < layer->command->k)
		end -= layout->panel_bytes - panel_offset(layout, region->k + region->depth);
	return (struct tile_range){ start / NPU_PAGE_SIZE,
				    MIN(howmany(end, NPU_PAGE_SIZE) + LOOKAHEAD_TILES,
					layer->shape->w.bytes / NPU_PAGE_SIZE) };
}

/*
 * The host comes back to a tile for each block of rows, but the chip reads it
 * once. It counts when it is first met, which is always in order.
 */
static enum npu_status find_tiles(struct slice *slice, struct layer *layer, struct tile_range range,
				  uint32_t *counted, uint32_t *missed)
{
	uint32_t fresh = MIN(MAX(*counted, range.first), range.end), count = range.end - fresh;
	uint64_t hits = 0, ignored = 0;
	enum npu_status status = NPU_STATUS_OK;

	layer->first_byte = (uint64_t)range.first * NPU_PAGE_SIZE;
	if (fresh > range.first)
		status = npusim_mem_prepare_tiles(slice->mem, layer->w.address + layer->first_byte,
						  fresh - range.first, layer->tiles, &ignored);
	if (status || !count)
		return status;
	status = npusim_mem_prepare_tiles(slice->mem,
					  layer->w.address + (uint64_t)fresh * NPU_PAGE_SIZE, count,
					  layer->tiles + (fresh - range.first), &hits);
	if (status)
		return status;

	*counted = range.end;
	*missed += count - hits;
	if (range.end == layer->shape->w.bytes / NPU_PAGE_SIZE)
		npusim_mem_note_weights(slice->mem, layer->w.address, *missed);
	return NPU_STATUS_OK;
}

/* A slice of a chain has all columns of every layer. */
static struct region region_of(const struct npusim_array *array, const struct layer *layer,
			       struct region region)
{
	if (array->count > 1) {
		region.columns = layer->command->n;
		region.depth = layer->command->k;
	}
	return region;
}

static enum npu_status prepare_items(struct npusim_mem *mem, struct layer *layer,
				     struct region region, uint32_t items)
{
	enum npu_status status = NPU_STATUS_OK;

	for (; items && !status; items--, region.item++) {
		status = prepare_x(mem, layer, &region);
		if (!status)
			status = prepare_w(mem, layer, &region);
		if (!status)
			status = prepare_output(mem, layer, &region);
	}
	return status;
}

/* Prepares the region @whole in so many @items, from its own on. */
enum npu_status npusim_prepare_product(struct slice *slice, const struct region *whole,
				       uint32_t items)
{
	struct npusim_array *array = slice->array;
	struct progress *progress = &slice->progress;
	struct tile_range ranges[NPU_MAX_CHAIN];
	const void **table = array->tiles;
	struct npusim_mem *mem = slice->mem;
	enum npu_status status;

	for (unsigned int i = 0; i < array->count; i++) {
		struct layer *layer = &array->layers[i];
		struct region region = region_of(array, layer, *whole);

		slice->blamed = i;
		ranges[i] = tiles_of(layer, &region);
		layer->range = progress->range;
		layer->tiles = table;
		table += ranges[i].end - ranges[i].first;
		status = prepare_items(mem, layer, region, items);
		/* Nothing may fail once tiles have been counted. */
		if (!status && array->count > 1)
			status = npusim_mem_prepare(
				mem, layer->w.address + (uint64_t)ranges[i].first * NPU_PAGE_SIZE,
				(uint64_t)(ranges[i].end - ranges[i].first) * NPU_PAGE_SIZE, false);
		if (status)
			return status;
	}
	if (array->count == 1)
		return find_tiles(slice, array->layers, ranges[0], &progress->tiles,
				  &progress->missed);

	for (unsigned int i = 0; i < array->count; i++) {
		uint32_t counted = progress->tiles, missed = 0;

		status = find_tiles(slice, &array->layers[i], ranges[i], &counted, &missed);
		if (status)
			return status;
		progress->missed += missed;
	}
	progress->tiles = UINT32_MAX;
	return NPU_STATUS_OK;
}

// SPDX-License-Identifier: MIT
/* The blocking loop: blocks of rows, panels of columns, chunks of k, strips. */
#include <string.h>

#include "op.h"
#include "port.h"

/* With this few rows, a chunk that stays in the L1 cache pays for its more frequent sums. */
#define FEW_ROWS	  24
#define SMALL_CHUNK_BYTES (16 * KIB)
/* Sums shorter than this leave in batches of so many rows. */
#define SHORT_DEPTH 256
#define OUTPUT_ROWS 24
/* How far ahead a lone strip prefetches. */
#define STREAM_DISTANCE (8 * KIB)

static uint32_t chunk_depth(const struct isa *isa, const struct layer *layer,
			    const struct region *region)
{
	const struct layout *layout = &layer->layout;
	bool small = region->rows <= FEW_ROWS &&
		     (region->rows > isa->strip_rows || (!layer->packed && layer->w.across));
	uint32_t bytes = small ? SMALL_CHUNK_BYTES : MAX_CHUNK_BYTES;
	uint32_t depth = MIN(bytes / layout->line_bytes << layout->line_shift, MAX_CHUNK);

	return region->depth <= depth ? depth : whole_depth(layout, depth);
}

/* Packs a chunk of an ordinary w. One that fits whole stays packed for the next block of rows. */
static struct tiles pack_chunk(const struct isa *isa, struct workspace *ws,
			       const struct layer *layer, const struct span *span, bool first,
			       struct trailer_lines *trailer)
{
	const struct layout *layout = &layer->layout;
	uint64_t bytes = (uint64_t)howmany(layer->command->n, PANEL_COLUMNS) * layout->panel_bytes;
	bool stays = span->depth == layer->command->k && bytes <= MAX_CHUNK_BYTES;
	struct tiles to = { ws->panel_tiles,
			    stays ? span->row / PANEL_COLUMNS * layout->panel_bytes : 0 };
	uint8_t *lines = ws->panel + to.offset + (stays ? layout->data_bytes : 0);
	struct span *packed = &ws->packed;
	bool fresh;

	if (!stays || packed->item != span->item || span->row - packed->row > packed->rows ||
	    !packed->rows)
		*packed = (struct span){ span->item, span->row };
	fresh = span->row == packed->row + packed->rows;
	if (fresh) {
		if (first)
			memset(ws->trailer[TRAILER_SUMS], 0, sizeof(panel_ints));
		isa->pack(ws, layer, span, to);
		packed->rows += stays ? PANEL_COLUMNS : 0;
	}
	for (unsigned int i = 0; i < trailer_lines(layout); i++, lines += layout->line_bytes) {
		if (stays && fresh)
			memcpy(lines, ws->trailer[i], layout->line_bytes);
		trailer->lines[i] = stays ? (const int32_t *)lines : ws->trailer[i];
	}
	return to;
}

/* Finds a chunk of the region's panel, packing it if need be, and the panel's trailer if it is due. */
static struct tiles find_chunk(const struct isa *isa, struct workspace *ws,
			       const struct layer *layer, const struct region *region, uint32_t k,
			       uint32_t depth, struct trailer_lines *trailer)
{
	uint32_t panel = region->column / PANEL_COLUMNS, column = panel * PANEL_COLUMNS;
	const struct layout *layout = &layer->layout;
	uint64_t start;

	*trailer = (struct trailer_lines){ 0 };
	if (!layer->packed) {
		const struct span span = { region->item, column,
					   MIN(layer->command->n - column, PANEL_COLUMNS), k,
					   depth };

		return pack_chunk(isa, ws, layer, &span, k == region->k, trailer);
	}

	start = (uint64_t)panel * layout->panel_bytes - layer->first_byte;
	for (unsigned int i = 0; k + depth == layer->command->k && i < trailer_lines(layout); i++)
		trailer->lines[i] = (const int32_t *)tile_bytes(layer->tiles,
								start + layout->data_bytes +
									i * layout->line_bytes);
	return (struct tiles){ layer->tiles, start + (k ? panel_offset(layout, k) : 0) };
}

/* The strips of a chunk share the prefetching of the next one. Returns each one's share. */
static size_t plan_prefetch(struct strip *strip, uint32_t strips)
{
	const struct layout *layout = &strip->layer->layout;
	size_t bytes;

	strip->ahead = strip->weights.offset;
	strip->ahead_step = 0;
	if (!strip->layer->packed || strip->layer->shape->w.bytes <= STREAM_DISTANCE)
		return 0;
	if (strips == 1) {
		strip->ahead += STREAM_DISTANCE;
		strip->ahead_step = layout->line_bytes;
		return 0;
	}
	bytes = panel_offset(layout, strip->depth);
	strip->ahead += bytes;
	strip->ahead_step = howmany(layout->line_bytes, strips);
	return bytes / strips;
}

/*
 * Runs a chunk on all rows, and if it is the @last writes them out. Unless they
 * are @kept from chunk to chunk, the sums reuse the same few cache lines.
 */
static void run_strips(const struct isa *isa, struct workspace *ws, struct strip *strip,
		       size_t prefetch_share, bool kept, bool last)
{
	const struct layer *layer = strip->layer;
	const bool halves = layer->sum == SUM_BF16;
	finishing_kernel_fn *finishing = halves ? isa->dot_and_output_bf16 : isa->dot_and_output;
	/* After a long sum, a strip's stores drain while the next is computed. */
	uint32_t batch = strip->depth < SHORT_DEPTH ? OUTPUT_ROWS : 1;
	uint32_t rows = strip->region->rows, written = 0, most = isa->strip_rows;

	if (layer->few_columns) {
		most = THIN_ROWS;
	} else if (last && !kept && finishing && rows >= isa->strip_rows) {
		written = finishing(ws, strip, prefetch_share);
		strip->ahead += written / isa->strip_rows * prefetch_share;
	}
	if (most < TALL_ROWS && strip->columns <= TALL_COLUMNS) {
		prefetch_share *= TALL_ROWS / most;
		most = TALL_ROWS;
	}
	for (strip->row = written; strip->row < rows; strip->ahead += prefetch_share) {
		uint32_t left = rows - strip->row;
		panel_ints *unwritten = &ws->sums[kept ? written : 0];

		/* The last two strips share their rows, as a short one is slow. */
		strip->rows = left <= most || most > isa->strip_rows ? MIN(left, most) :
								       MIN(most, howmany(left, 2));
		strip->x = ws->cells + (size_t)strip->row * layer->pitch;
		strip->zeros = &ws->x_zeros[strip->row];
		strip->sums = unwritten + (strip->row - written);
		if (layer->few_columns) {
			(halves ? isa->few_columns_bf16 : isa->few_columns)(ws, strip);
		} else {
			prefetch_next_rows(ws->mem, layer, strip->region, strip->row, strip->rows);
			(halves ? isa->dot_bf16 : isa->dot)(strip);
		}
		strip->row += strip->rows;
		if (last && (strip->row - written >= batch || strip->row == rows)) {
			isa->output(ws, layer, strip->region, written, strip->row - written,
				    unwritten);
			written = strip->row;
		}
	}
}

/*
 * Multiplies the staged rows by the region's columns, which lie in one panel,
 * and writes them out. Deep sums are left in the workspace instead.
 */
void npusim_multiply(const struct npusim_array *array, struct workspace *ws,
		     const struct layer *layer, const struct region *region,
		     struct trailer_lines *trailer)
{
	const struct isa *isa = &array->isa;
	uint32_t chunk = chunk_depth(isa, layer, region), first = region->column % PANEL_COLUMNS;
	uint32_t strips = howmany(region->rows, isa->strip_rows);
	bool kept = is_deep(layer) || region->depth > chunk;
	struct strip strip = { .layer = layer, .region = region };

	strip.column = MIN(first, layer->layout.width - roundup(region->columns, MIN_COLUMNS));
	strip.columns = first + region->columns - strip.column;
	do {
		bool last = region->depth - strip.k <= chunk && !is_deep(layer);
		size_t share;

		strip.depth = MIN(chunk, region->depth - strip.k);
		strip.fresh = !strip.k && (!region->k || layer->sum == SUM_INTEGER);
		strip.weights = find_chunk(isa, ws, layer, region, region->k + strip.k, strip.depth,
					   trailer);
		share = plan_prefetch(&strip, strips);
		if (last)
			isa->begin_output(ws, layer, region, trailer,
					  layer->sum == SUM_BLOCK ? SUMS_REAL : SUMS_RAW);

		run_strips(isa, ws, &strip, share, kept, last);
		strip.k += strip.depth;
	} while (strip.k < region->depth);
}

/* w is not packed, but for its scales. */
static void multiply_few_rows(const struct isa *isa, struct workspace *ws,
			      const struct layer *layer, const struct region *region)
{
	struct trailer_lines trailer;

	find_chunk(isa, ws, layer, region, 0, 0, &trailer);
	isa->few_rows(ws, layer, region);
	isa->begin_output(ws, layer, region, &trailer, SUMS_RAW);
	isa->output(ws, layer, region, 0, region->rows, ws->sums);
}

/* The columns from @column on, before @end, that share a panel and their rows of x. */
uint32_t npusim_piece_columns(const struct layer *layer, uint32_t column, uint32_t end)
{
	uint32_t columns = MIN(end - column, PANEL_COLUMNS - column % PANEL_COLUMNS);

	if (!layer->x.window || layer->depthwise)
		return columns;
	return MIN(columns, layer->group_columns - column % layer->group_columns);
}

/* Where the block's rows of y start on the host, if they lie there as they do for the device. */
static uint8_t *find_block(const struct workspace *ws, const struct matrix *y,
			   const struct region *block)
{
	uint64_t va = row_address(y, block->item, block->row) + block->column * y->size;
	uint64_t size = (block->rows - 1) * y->stride + block->columns * y->size;
	struct port port = port_of(ws->mem);

	/* With a gap of a page between rows, not all between them has been prepared. */
	if (y->on_chip || y->stride >= block->columns * y->size + NPU_PAGE_SIZE)
		return NULL;
	return port_direct(&port, va, size);
}

static void run_block(const struct npusim_array *array, struct workspace *ws,
		      const struct layer *layer, struct region region)
{
	uint32_t end = region.column + region.columns;
	const struct isa *isa = &array->isa;
	uint8_t *y = find_block(ws, &layer->y, &region);
	const uint32_t start = region.column;
	struct trailer_lines trailer;

	for (; region.column < end; region.column += region.columns) {
		struct span span = x_span(layer, &region);

		ws->targets.first = y ? y + (region.column - start) * layer->y.size : NULL;
		region.columns = npusim_piece_columns(layer, region.column, end);
		if (layer->depthwise) {
			struct tiles weights = find_chunk(isa, ws, layer, &region, 0, region.depth,
							  &trailer);

			(layer->sum == SUM_BF16 ?
				 isa->depthwise_bf16 :
				 isa->depthwise)(ws, layer, &region, weights, &trailer);
			continue;
		}
		if (memcmp(&ws->staged, &span, sizeof(span)) != 0)
			isa->stage(ws, layer, &span);
		ws->staged = reads_in_place(layer) ? (struct span){ 0 } : span;
		if (layer->few_rows)
			multiply_few_rows(isa, ws, layer, &region);
		else
			npusim_multiply(array, ws, layer, &region, &trailer);
	}
}

/* Runs a prepared region through all layers. Returns the one that overflowed, if one did. */
unsigned int npusim_run_region(const struct npusim_array *array, struct workspace *ws,
			       const struct region *region)
{
	uint32_t end = region->row + region->rows;

	for (struct region block = *region; block.row < end; block.row += block.rows) {
		block.rows = MIN(array->block_rows, end - block.row);
		for (unsigned int i = 0; i < array->count; i++) {
			const struct layer *layer = &array->layers[i];

			if (array->count > 1) {
				block.columns = layer->command->n;
				block.depth = layer->command->k;
				ws->staged.rows = 0;
			}
			run_block(array, ws, layer, block);
			if (ws->overflow)
				return i;
		}
	}
	return 0;
}

// SPDX-License-Identifier: MIT
/*
 * The slices of PACK: a chunk of a panel each. What a column carries from one
 * to the next, its range and its sum, waits in the panel's trailer.
 */
#include <string.h>

#include "op.h"
#include "port.h"

/* Prepares the scales, zero points and offsets of a span's groups, or of its whole columns. */
static enum npu_status prepare_parameters(struct npusim_mem *mem, const struct layer *layer,
					  const struct span *span)
{
	const struct npu_command *command = layer->command;
	const struct npu_operand *w = &command->w;
	uint32_t group = layer->layout.group, groups = group ? howmany(command->k, group) : 1;
	uint32_t first = group ? span->k / group : 0,
		 count = group ? howmany(span->depth, group) : 1;
	uint64_t floats = ((uint64_t)span->row * groups + first) * sizeof(float),
		 row = bytes_of(w->type, groups);
	const uint64_t arrays[] = { w->scales, command->bias };
	enum npu_status status = NPU_STATUS_OK;

	for (size_t i = 0; i < ARRAY_SIZE(arrays) && !status; i++)
		if (arrays[i])
			status = npusim_mem_prepare_rows(mem, arrays[i] + floats,
							 count * sizeof(float), span->rows,
							 groups * sizeof(float), false);
	if (status || !w->zero_points)
		return status;
	if (!group)
		return npusim_mem_prepare(mem, w->zero_points + bytes_of(w->type, span->row),
					  bytes_of(w->type, span->rows), false);
	return npusim_mem_prepare_rows(mem,
				       w->zero_points + span->row * row + bytes_of(w->type, first),
				       bytes_of(w->type, count), span->rows, row, false);
}

static void load_trailer(struct workspace *ws, const struct layout *layout, uint64_t va)
{
	for (unsigned int i = 0; i < trailer_lines(layout); i++)
		npusim_mem_read(ws->mem, ws->trailer[i], va + i * layout->line_bytes,
				layout->line_bytes);
}

static void store_trailer(struct workspace *ws, const struct layout *layout, uint64_t va)
{
	for (unsigned int i = 0; i < trailer_lines(layout); i++)
		npusim_mem_write(ws->mem, va + i * layout->line_bytes, ws->trailer[i],
				 layout->line_bytes);
}

static void pack_chunk(struct npusim_array *array, const struct span *span, uint64_t va,
		       uint32_t size)
{
	struct port port = port_of(array->workspaces->mem);
	uint64_t page = va - va % NPU_PAGE_SIZE;

	for (uint32_t i = 0; size && page + (uint64_t)i * NPU_PAGE_SIZE < va + size; i++)
		array->tiles[i] = port_locate(&port, page + (uint64_t)i * NPU_PAGE_SIZE);
	array->isa.pack(array->workspaces, array->layers, span,
			(struct tiles){ array->tiles, va - page });
}

enum npu_status npusim_step_pack(struct slice *slice)
{
	struct npusim_array *array = slice->array;
	struct progress *progress = &slice->progress;
	struct workspace *ws = array->workspaces;
	const struct layer *layer = array->layers;
	const struct layout *layout = &layer->layout;
	uint32_t k = layer->command->k, n = layer->command->n,
		 chunk = whole_depth(layout, MAX_CHUNK), size;
	bool measuring = layer->quantize && !(progress->passes & PASS_ROWS_MEASURED), last;
	struct span span = { 0, progress->column, MIN(n - progress->column, PANEL_COLUMNS),
			     progress->k, MIN(k - progress->k, chunk) };
	uint64_t panel = layer->y.address +
			 (uint64_t)(span.row / PANEL_COLUMNS) * layout->panel_bytes;
	uint64_t trailer = panel + layout->data_bytes, start;
	enum npu_status status;

	if (span.row >= n || span.row % PANEL_COLUMNS || span.k >= MAX(k, 1) || span.k % chunk)
		return NPU_STATUS_BAD_STATE;
	start = panel + panel_offset(layout, span.k);
	size = panel_offset(layout, span.depth);
	status = npusim_prepare_span(slice->mem, &layer->w, &span, false)  ?:
			 prepare_parameters(slice->mem, layer, &span)	   ?:
			 npusim_mem_prepare(slice->mem, start, size, true) ?:
			 npusim_mem_prepare(slice->mem, trailer,
					    layout->panel_bytes - layout->data_bytes, true);
	if (status)
		return status;

	last = span.k + span.depth == k;
	memset(ws->trailer, 0, sizeof(ws->trailer));
	if (span.k || (layer->quantize && !measuring))
		load_trailer(ws, layout, trailer);
	for (uint32_t i = 0; i < PANEL_COLUMNS; i++)
		ws->ranges[i] = (struct range){ ws->trailer[TRAILER_SCALES][i],
						ws->trailer[TRAILER_ZERO_POINTS][i] };
	if (measuring)
		array->isa.measure(ws, &layer->w, &span);
	else
		pack_chunk(array, &span, start, size);
	for (uint32_t i = 0; layer->quantize && (measuring || !last) && i < PANEL_COLUMNS; i++) {
		ws->trailer[TRAILER_SCALES][i] = ws->ranges[i].high;
		ws->trailer[TRAILER_ZERO_POINTS][i] = ws->ranges[i].low;
	}
	store_trailer(ws, layout, trailer);

	progress->k = last ? 0 : span.k + span.depth;
	if (last) {
		progress->passes = measuring ? PASS_ROWS_MEASURED : 0;
		progress->column += measuring ? 0 : span.rows;
		slice->done = progress->column == n;
	}
	return NPU_STATUS_OK;
}

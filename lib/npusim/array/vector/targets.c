// SPDX-License-Identifier: MIT
/* Finds the rows of y on the host beforehand, so that the loops that write them have no branch. */
#include "copy.h"
#include "output.h"

/* Where a row of the region goes: an address, or an offset in workspace.link. */
static uint64_t place_of(const struct layer *layer, const struct region *region, uint32_t row)
{
	const struct matrix *y = &layer->y;

	return region->column * y->size +
	       (y->on_chip ? row * y->stride : row_address(y, region->item, region->row + row));
}

void open_targets(struct workspace *ws, const struct layer *layer, const struct region *region,
		  uint32_t first, uint32_t rows)
{
	const size_t stride = layer->y.stride, size = region->columns * layer->y.size;
	const bool keep = layer->route == ROUTE_ADD_S32 || layer->route == ROUTE_ADD_F32;
	const uint64_t va = place_of(layer, region, first);
	struct targets *targets = &ws->targets;
	struct port port = port_of(ws->mem);
	uint32_t crossing = 0, bounced = 0;

	if (layer->y.on_chip)
		list_pointers(targets->rows, ws->link + va, stride, rows);
	else if (targets->first)
		list_pointers(targets->rows, targets->first + first * stride, stride, rows);
	else
		crossing = locate_rows(&port, va, stride, size, rows, targets->rows,
				       targets->bounced);
	for (uint32_t i = 0; i < crossing; i++) {
		uint32_t row = targets->bounced[i];
		uint8_t *bounce = (uint8_t *)targets->bounces[bounced];

		targets->rows[row] = port_open(&port, va + row * stride, size, keep, bounce);
		targets->bounced[bounced] = row;
		bounced += targets->rows[row] == bounce;
	}
	targets->num_bounced = bounced;
}

void close_targets(struct workspace *ws, const struct layer *layer, const struct region *region,
		   uint32_t first)
{
	const struct targets *targets = &ws->targets;

	for (uint32_t i = 0; i < targets->num_bounced; i++)
		npusim_mem_write(ws->mem, place_of(layer, region, first + targets->bounced[i]),
				 targets->bounces[i], region->columns * layer->y.size);
}

// SPDX-License-Identifier: MIT
/* COLUMN_SUMS and ACTIVATION_GRAD. */
#include "activation.h"
#include "vector.h"

#define ROW_BYTES (RUN_COLUMNS * sizeof(float))

static uint64_t address_of(const struct matrix *matrix, uint32_t row, const struct region *region)
{
	return row_address(matrix, 0, row) + region->column * matrix->size;
}

INLINE const uint8_t *view_row(struct port *port, const struct matrix *matrix, uint32_t row,
			       const struct region *region, uint8_t *bounce)
{
	return port_view(port, address_of(matrix, row, region), region->columns * matrix->size,
			 bounce);
}

INLINE void add_step(size_t at, size_t count, float *sums, const uint8_t *row,
		     enum npu_element type)
{
	store(sums + at, (vs32)((vf32)load(sums + at) + load_floats(row, at, type, count)));
}

INLINE void scale_step(size_t at, size_t count, uint8_t *y, const float *sums, float scale,
		       bool keep)
{
	vf32 old = keep ? load_floats(y, at, NPU_ELEM_F32, count) : (vf32){};

	store_floats(y, at, old + (vf32)load(sums + at) * scale, NPU_ELEM_F32, false, count);
}

void sum_columns(struct workspace *ws, const struct layer *layer, const struct region *region)
{
	bool keep = region->row || layer->y.operand->flags & NPU_OPERAND_ACCUMULATE;
	uint64_t va = address_of(&layer->y, 0, region), size = region->columns * sizeof(float);
	enum npu_element type = layer->x.type;
	float *sums = (float *)ws->columns;
	struct port port = port_of(ws->mem);
	uint8_t *y;

	memset(sums, 0, roundup(size, VECTOR_BYTES));
	for (uint32_t row = region->row; row < region->row + region->rows; row++) {
		const uint8_t *x = view_row(&port, &layer->x, row, region, ws->raw);

		BY_VECTORS(region->columns, add_step, sums, x, type);
	}
	y = port_open(&port, va, size, keep, ws->raw);
	BY_VECTORS(region->columns, scale_step, y, sums, scale_of(layer->x.operand), keep);
	port_commit(&port, va, size, y, ws->raw);
}

INLINE void gradient_step(size_t at, size_t count, uint8_t *dx, const uint8_t *x, const uint8_t *dy,
			  const struct npu_command *command)
{
	vf32 slope = derivative(load_floats(x, at, command->x.type, count), command->activation,
				command->min, command->max);

	store_floats(dx, at, load_floats(dy, at, command->w.type, count) * slope, command->y.type,
		     command->y.flags, count);
}

void find_gradient(struct workspace *ws, const struct layer *layer, const struct region *region)
{
	const struct npu_command command = *layer->command;
	size_t size = region->columns * layer->y.size;
	struct port port = port_of(ws->mem);

	for (uint32_t row = region->row; row < region->row + region->rows; row++) {
		const uint8_t *x = view_row(&port, &layer->x, row, region, ws->raw + ROW_BYTES);
		const uint8_t *dy = view_row(&port, &layer->w, row, region,
					     ws->raw + 2 * ROW_BYTES);
		uint64_t va = address_of(&layer->y, row, region);
		uint8_t *dx = port_open(&port, va, size, command.y.flags, ws->raw);

		BY_VECTORS(region->columns, gradient_step, dx, x, dy, &command);
		port_commit(&port, va, size, dx, ws->raw);
	}
}

// SPDX-License-Identifier: MIT
#include "overlap.h"

/* Rows of bytes in memory. */
struct view {
	const char *name;
	uint64_t start;
	struct npusim_matrix layout;
};

static struct view vector(const char *name, uint64_t start, uint64_t bytes)
{
	return (struct view){ name,
			      start,
			      { .bytes = bytes, .row_bytes = bytes, .rows = 1, .items = 1 } };
}

/* The first of @count runs, @step apart from @start, that ends after @from. Or @count. */
static uint64_t first_reaching(uint64_t start, uint64_t length, uint64_t step, uint64_t count,
			       uint64_t from)
{
	if (start + length > from)
		return 0;
	return count > 1 && step ? (from - start - length) / step + 1 : count;
}

/* Whether items @first_item on of @view have a byte in [@from, @to). */
static bool touches(const struct view *view, uint64_t first_item, uint64_t from, uint64_t to)
{
	const struct npusim_matrix *m = &view->layout;
	uint64_t item_bytes = (m->rows - 1) * m->stride + m->row_bytes;
	uint64_t item = first_reaching(view->start, item_bytes, m->batch_stride, m->items, from);

	for (item = item > first_item ? item : first_item; item < m->items; item++) {
		uint64_t start = view->start + item * m->batch_stride;
		uint64_t row = first_reaching(start, m->row_bytes, m->stride, m->rows, from);

		if (start >= to)
			break;
		if (row < m->rows && start + row * m->stride < to)
			return true;
	}
	return false;
}

/* If both are the same view, each item is held only against later ones. */
static bool any_row_touches(const struct view *y, const struct view *other)
{
	const struct npusim_matrix *m = &y->layout;

	for (uint64_t item = 0; item < m->items; item++) {
		for (uint64_t row = 0; row < m->rows; row++) {
			uint64_t from = y->start + item * m->batch_stride + row * m->stride;

			if (touches(other, other == y ? item + 1 : 0, from, from + m->row_bytes))
				return true;
		}
	}
	return false;
}

static bool overlaps(const struct view *y, const struct view *other)
{
	return other->layout.bytes && y->start < other->start + other->layout.bytes &&
	       other->start < y->start + y->layout.bytes && any_row_touches(y, other);
}

static bool overlaps_itself(const struct view *y)
{
	const struct npusim_matrix *m = &y->layout;

	if (m->rows > 1 && m->stride < m->row_bytes)
		return true;
	return m->items > 1 && m->batch_stride < (m->rows - 1) * m->stride + m->row_bytes &&
	       any_row_touches(y, y);
}

/* An activation's gradient may replace dy, element for element. */
static bool works_in_place(const struct npu_command *command, const struct npusim_shape *shape)
{
	return command->opcode == NPU_OP_ACTIVATION_GRAD &&
	       command->w.address == command->y.address && command->w.type == command->y.type &&
	       shape->w.stride == shape->y.stride;
}

static const char *find_input(const struct view *y, const struct npu_command *command,
			      const struct npusim_shape *shape)
{
	bool is_gradient = command->opcode == NPU_OP_ACTIVATION_GRAD;
	const struct view inputs[] = {
		{ "x", command->x.address, shape->x },
		{ is_gradient ? "dy" : "w", command->w.address,
		  works_in_place(command, shape) ? (struct npusim_matrix){} : shape->w },
		vector("x.scales", command->x.scales, shape->x.scales_bytes),
		vector("x.zero_points", command->x.zero_points, shape->x.zero_points_bytes),
		vector("w.scales", command->w.scales, shape->w.scales_bytes),
		vector("w.zero_points", command->w.zero_points, shape->w.zero_points_bytes),
		vector("bias", command->bias, shape->bias_bytes),
		vector("table", command->table, shape->table_bytes),
	};

	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++) {
		if (overlaps(y, &inputs[i]))
			return inputs[i].name;
	}
	return NULL;
}

const char *find_overlap(const struct operation *operation)
{
	unsigned int last = operation->count - 1;
	const struct view y = { "itself", operation->commands[last].y.address,
				operation->shapes[last].y };
	const char *name = NULL;

	if (!y.layout.bytes)
		return NULL;
	for (unsigned int i = 0; i <= last && !name; i++)
		name = find_input(&y, &operation->commands[i], &operation->shapes[i]);
	return name ?: overlaps_itself(&y) ? y.name : NULL;
}

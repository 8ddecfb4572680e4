// SPDX-License-Identifier: MIT
/* The formats of packed weights. */
#include "format.h"

#define ELEMENT(name, value, elements, bytes) [value] = { #name, elements, bytes },
const struct element npusim_elements[NPU_ELEM_END] = { NPU_ELEMENTS(ELEMENT) };

static const struct npu_format gguf_formats[NPU_ELEM_END] = {
	[NPU_ELEM_Q8_0] = { NPU_ELEM_S8, NPU_FORMAT_HALF_SCALES, 32, 0 },
	[NPU_ELEM_Q4_0] = { NPU_ELEM_U4, NPU_FORMAT_HALF_SCALES, 32, 8 },
	[NPU_ELEM_Q5_0] = { NPU_ELEM_U8, NPU_FORMAT_HALF_SCALES, 32, 16 },
	[NPU_ELEM_Q4_K] = { NPU_ELEM_U4, NPU_FORMAT_OFFSETS, 32, 0 },
	[NPU_ELEM_Q5_K] = { NPU_ELEM_U8, NPU_FORMAT_OFFSETS, 32, 0 },
	[NPU_ELEM_Q6_K] = { NPU_ELEM_U8, 0, 16, 32 },
};

/* What the command asks for is kept even if it is wrong, for validation to name it. */
struct npu_format npusim_format_of_source(const struct npu_command *command)
{
	const struct npu_operand *w = &command->w;
	struct npu_format format = { .type = w->type };

	if (type_in(w->type, GGUF_TYPES)) {
		format = gguf_formats[w->type];
	} else if (type_in(w->type, FLOAT_TYPES)) {
		format.type = NPU_ELEM_BF16;
	} else {
		format.flags =
			(w->zero_points ? NPU_FORMAT_ZERO_POINTS : 0) |
			(command->opcode == NPU_OP_PACK && command->bias ? NPU_FORMAT_OFFSETS : 0);
		format.zero_point = w->zero_points ? 0 : (int16_t)w->zero_point;
	}
	if (command->format.type)
		format.type = command->format.type;
	if (command->format.group)
		format.group = command->format.group;
	return format;
}

void npusim_choose_format(struct npu_command *pack)
{
	pack->format = npusim_format_of_source(pack);
}

void npusim_lay_out(struct layout *layout, const struct npu_format *format, uint32_t k, uint32_t n)
{
	layout->width = n <= MIN_COLUMNS     ? MIN_COLUMNS :
			n <= 2 * MIN_COLUMNS ? 2 * MIN_COLUMNS :
					       PANEL_COLUMNS;
	layout->line_bytes = layout->width * sizeof(uint32_t);
	layout->cell_bits = format->type == NPU_ELEM_BF16	? 16 :
			    type_in(format->type, NIBBLE_TYPES) ? 4 :
								  8;
	layout->line_shift = 5 - __builtin_ctz(layout->cell_bits);
	layout->group = format->group;
	layout->flags = format->flags;

	/*
	 * Hosts multiply unsigned bytes by signed ones. With signed cells, symmetric
	 * weights need no sums of x; with unsigned cells, groups need no sums of w.
	 */
	layout->shift = (layout->cell_bits == 8 && !format->group ? INT8_MIN : 0) -
			lowest_of(format->type);
	layout->zero = format->zero_point + layout->shift;
	layout->data_bytes = panel_offset(layout, k);
	layout->panel_bytes = layout->data_bytes + trailer_lines(layout) * layout->line_bytes;
}

uint64_t npusim_packed_offset(const struct npu_format *format, uint32_t k, uint32_t column)
{
	struct layout layout;

	npusim_lay_out(&layout, format, k, column);
	return (uint64_t)layout.panel_bytes * howmany(column, PANEL_COLUMNS);
}

uint64_t npusim_packed_bytes(const struct npu_format *format, uint32_t k, uint32_t n)
{
	return MAX(howmany(npusim_packed_offset(format, k, n), NPU_PAGE_SIZE), 1) * NPU_PAGE_SIZE;
}

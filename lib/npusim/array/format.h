/* SPDX-License-Identifier: MIT */
/* Element types, the layout of packed weights, and what follows from a command's types. */
#ifndef NPUSIM_ARRAY_FORMAT_H
#define NPUSIM_ARRAY_FORMAT_H

#include <npu/rings.h>
#include <npusim_commands.h>

#include "util.h"

#define PANEL_COLUMNS 64 /* of the widest panel */
#define MIN_COLUMNS   16 /* of the narrowest */
/* Groups share lines of scales and zero points, so work along k is cut only every so many. */
#define GROUP_RUN 4

/* @elements of a type take @bytes. */
struct element {
	const char *name;
	uint16_t elements;
	uint16_t bytes;
};

extern const struct element npusim_elements[NPU_ELEM_END];

#define TYPE(name)   (1U << NPU_ELEM_##name)
#define BYTE_TYPES   (TYPE(S8) | TYPE(U8))
#define NIBBLE_TYPES (TYPE(S4) | TYPE(U4))
#define FLOAT_TYPES  (TYPE(F32) | TYPE(F16) | TYPE(BF16))
#define GGUF_TYPES   (TYPE(Q8_0) | TYPE(Q4_0) | TYPE(Q5_0) | TYPE(Q4_K) | TYPE(Q5_K) | TYPE(Q6_K))

static inline bool type_in(unsigned int type, unsigned int set)
{
	return type < NPU_ELEM_END && set >> type & 1;
}

static inline uint64_t bytes_of(enum npu_element type, uint64_t count)
{
	const struct element *element = &npusim_elements[type];

	return (element->elements == 1 ? count : howmany(count, element->elements)) *
	       element->bytes;
}

static inline int lowest_of(enum npu_element type)
{
	return type == NPU_ELEM_S8 ? INT8_MIN : type == NPU_ELEM_S4 ? -8 : 0;
}

static inline int highest_of(enum npu_element type)
{
	return lowest_of(type) + (type_in(type, NIBBLE_TYPES) ? 15 : UINT8_MAX);
}

static inline float scale_of(const struct npu_operand *operand)
{
	return operand->scale != 0 ? operand->scale : 1;
}

static inline bool is_transposed(const struct npu_operand *operand)
{
	return operand->flags & NPU_OPERAND_TRANSPOSED || type_in(operand->type, GGUF_TYPES);
}

enum sum {
	SUM_INTEGER,
	SUM_BLOCK,
	SUM_BF16
};

static inline enum sum sum_of(const struct npu_command *command)
{
	if (command->format.type == NPU_ELEM_BF16 ||
	    (!command->format.type && type_in(command->w.type, FLOAT_TYPES)))
		return SUM_BF16;
	return command->format.group ? SUM_BLOCK : SUM_INTEGER;
}

/* Whether the sums are integers whose scale the client knows. */
static inline bool has_plain_sums(const struct npu_command *command, const struct npu_operand *x)
{
	return type_in(x->type, BYTE_TYPES) && sum_of(command) == SUM_INTEGER;
}

/* 0 if there is no bias. */
static inline unsigned int bias_type_of(const struct npu_command *command,
					const struct npu_operand *x)
{
	if (!command->bias)
		return 0;
	if (command->bias_type)
		return command->bias_type;
	return has_plain_sums(command, x) ? NPU_ELEM_S32 : NPU_ELEM_F32;
}

/* Whether an activation is more than bounds or a table. */
static inline bool is_curved(enum npu_function function)
{
	return function > NPU_FUNC_CLAMP && function != NPU_FUNC_TABLE;
}

/* Whether 8-bit output comes straight from the integer sums. */
static inline bool requantizes(const struct npu_command *command, const struct npu_operand *x)
{
	return type_in(command->y.type, BYTE_TYPES) && has_plain_sums(command, x) &&
	       bias_type_of(command, x) != NPU_ELEM_F32 && !is_curved(command->activation);
}

/**
 * struct layout - Where things are in packed weights.
 * @width: Columns in a panel.
 * @line_bytes: The size of a line.
 * @cell_bits: The size of an element.
 * @line_shift: Log2 of the elements along k in a line.
 * @group: Elements along k that share a scale, or 0.
 * @flags: NPU_FORMAT_*.
 * @shift: What is added to an element or a zero point to make it a cell.
 * @zero: The zero point as a cell, if the tiles hold none.
 * @data_bytes: The size of a panel, without the lines that end an ungrouped one.
 * @panel_bytes: Its whole size.
 */
struct layout {
	uint32_t width;
	uint32_t line_bytes;
	uint32_t cell_bits;
	uint32_t line_shift;
	uint32_t group;
	uint32_t flags;
	int32_t shift;
	int32_t zero;
	uint32_t data_bytes;
	uint32_t panel_bytes;
};

/* The lines that end an ungrouped panel. Bfloat16 has only the first. */
enum trailer {
	TRAILER_SCALES,
	TRAILER_ZERO_POINTS,
	TRAILER_SUMS,
	TRAILER_LINES
};

static inline unsigned int trailer_lines(const struct layout *layout)
{
	return layout->group ? 0 : layout->cell_bits == 16 ? 1 : TRAILER_LINES;
}

/* The bytes of a panel that cover its first @k elements. */
static inline uint32_t panel_offset(const struct layout *layout, uint32_t k)
{
	uint32_t groups, lines;

	if (!layout->group)
		return ((k + (1U << layout->line_shift) - 1) >> layout->line_shift) *
		       layout->line_bytes;

	groups = howmany(k, layout->group);
	lines = groups * (layout->group >> layout->line_shift);
	lines += layout->flags & NPU_FORMAT_HALF_SCALES ? howmany(groups, 2) : groups;
	lines += layout->flags & NPU_FORMAT_ZERO_POINTS ? howmany(groups, GROUP_RUN) : 0;
	lines += layout->flags & NPU_FORMAT_OFFSETS ? groups : 0;
	return lines * layout->line_bytes;
}

/* The most elements along k, up to @limit if that is possible, at which work can be cut. */
static inline uint32_t whole_depth(const struct layout *layout, uint32_t limit)
{
	uint32_t unit = layout->group ? GROUP_RUN * layout->group : 64;

	return MAX(limit / unit, 1) * unit;
}

void npusim_lay_out(struct layout *layout, const struct npu_format *format, uint32_t k, uint32_t n);

/* The format that the command's w takes on the chip, when it is not packed already. */
struct npu_format npusim_format_of_source(const struct npu_command *command);

#endif /* NPUSIM_ARRAY_FORMAT_H */

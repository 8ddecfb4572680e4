/* SPDX-License-Identifier: MIT */
/*
 * Descriptors become commands in three steps. Their fields are copied, with the
 * caller's pointers as addresses. The device's own rules then check the result
 * and measure its operands. Last, each address is held against its allocation,
 * or replaced by that of a staged copy. A support query stops after two.
 */
#ifndef NPU_OPS_COMMAND_H
#define NPU_OPS_COMMAND_H

#include <npusim_commands.h>

#include "encode.h"

/* Stands for memory that does not exist yet, or that a query does not need. */
#define NPU_PLACEHOLDER_ADDRESS 4096

/* A value too wide for its field becomes one that is never valid, not one that wraps. */
static inline uint8_t npu_narrow8(uint32_t value)
{
	return value < UINT8_MAX ? value : UINT8_MAX;
}

static inline uint16_t npu_narrow16(uint32_t value)
{
	return value < UINT16_MAX ? value : UINT16_MAX;
}

static inline void npu_encode_input(struct npu_operand *operand, const struct npu_input *input)
{
	operand->address = (uintptr_t)input->data;
	operand->stride = input->stride;
	operand->batch_stride = input->batch_stride;
	operand->scales = (uintptr_t)input->scales;
	operand->zero_points = (uintptr_t)input->zero_points;
	operand->scale = input->scale;
	operand->zero_point = input->zero_point;
	operand->type = npu_narrow8(input->type);
	operand->flags = npu_narrow8(input->flags);
}

static inline void npu_encode_output(struct npu_operand *operand, const struct npu_output *output)
{
	operand->address = (uintptr_t)output->data;
	operand->stride = output->stride;
	operand->batch_stride = output->batch_stride;
	operand->scale = output->scale;
	operand->zero_point = output->zero_point;
	operand->type = npu_narrow8(output->type);
	operand->flags = npu_narrow8(output->flags);
}

/* Checks one operation of @count commands, and measures them. */
int npu_commands_check(const char *op, const struct npu_command *commands, unsigned int count,
		       struct npusim_shape *shapes);

/* What an operation's descriptor calls the memory behind one operand. */
struct npu_operand_names {
	const char *data;
	const char *scales;
	const char *zero_points;
};

#define NPU_OPERAND_NAMES(name)                           \
	{                                                 \
		name, name ".scales", name ".zero_points" \
	}

/* The same for a command. An operand with no name already has its device address. */
struct npu_command_names {
	struct npu_operand_names x;
	struct npu_operand_names w;
	struct npu_operand_names y;
	const char *bias;
};

/* Turns the pointers in a checked command into device addresses. */
int npu_command_bind(struct npu_program *program, struct npu_command *command,
		     const struct npusim_shape *shape, const struct npu_command_names *names);

#endif /* NPU_OPS_COMMAND_H */

/* SPDX-License-Identifier: MIT */
/* Commands for people. They may hold any bytes. */
#ifndef DECODE_H
#define DECODE_H

#include <npusim_commands.h>

#include "common.h"

/**
 * struct operation - One command, or a chain of them.
 * @commands: The first.
 * @count: How many there are.
 * @is_valid: Whether the device would accept them.
 * @shapes: If so, their extents.
 * @refusal: If not, why.
 */
struct operation {
	const struct npu_command *commands;
	unsigned int count;
	bool is_valid;
	struct npusim_shape shapes[NPU_MAX_CHAIN];
	struct npusim_refusal refusal;
};

/* Decodes the operation that starts a list of @available commands, which is not empty. */
void decode_operation(struct operation *operation, const struct npu_command *commands,
		      size_t available);

/* Such as "matmul 8x64x256 u8*s8->s32 relu", with the shape as MxNxK. From malloc(). */
char *operation_name(const struct operation *operation);

/* The fields that are not 0, named as in <npu/commands.h>. */
void put_fields(struct json_object *object, const struct npu_command *command);

const char *status_text(uint32_t status);

#endif /* DECODE_H */

/* SPDX-License-Identifier: MIT */
/* What can be known of a command without a device. The device goes by the same code. */
#ifndef NPUSIM_COMMANDS_H
#define NPUSIM_COMMANDS_H

#include <stdint.h>

#include <npu/commands.h>
#include <npu/completion.h>

/**
 * struct npusim_matrix - The memory of an operand, with the defaults filled in.
 * @bytes: From its first byte to its last. 0 if the command does not touch it.
 * @row_bytes: The length of a stored row.
 * @stride: Bytes from one stored row to the next.
 * @batch_stride: Bytes from one item to the next, 0 if there is only one.
 * @rows: Stored rows in an item.
 * @items: 1 if it is broadcast, else the batch.
 * @scales_bytes: The size of its scales, or 0.
 * @zero_points_bytes: The size of its zero points, or 0.
 *
 * Packed weights are one row.
 */
struct npusim_matrix {
	uint64_t bytes;
	uint64_t row_bytes;
	uint64_t stride;
	uint64_t batch_stride;
	uint32_t rows;
	uint32_t items;
	uint64_t scales_bytes;
	uint64_t zero_points_bytes;
};

/**
 * struct npusim_shape - The extent of a valid command.
 * @x: The memory behind the command's x.
 * @w: Likewise.
 * @y: Likewise. For PACK, @y.bytes is the packed size.
 * @bias_bytes: The size of the bias, or of PACK's offsets, or 0.
 * @table_bytes: The size of the table, or 0.
 * @m: Rows of an item of the result: for CONV, its pixels.
 * @batch: Items.
 * @out_width: For CONV, the width of the result.
 */
struct npusim_shape {
	struct npusim_matrix x;
	struct npusim_matrix w;
	struct npusim_matrix y;
	uint64_t bias_bytes;
	uint32_t table_bytes;
	uint32_t m;
	uint32_t batch;
	uint32_t out_width;
};

/**
 * struct npusim_refusal - Why commands are not valid.
 * @command: Which of them is at fault.
 * @offset: The offset in it of the field at fault.
 * @text: The reason, naming the field as libnpu's descriptors do.
 */
struct npusim_refusal {
	uint32_t command;
	uint32_t offset;
	char text[160];
};

/*
 * Validates one operation: @count commands, all but the last with
 * NPU_COMMAND_CHAIN. Returns NPU_STATUS_OK and fills @count @shapes, or
 * BAD_OPCODE, BAD_FIELD or UNSUPPORTED and fills @refusal.
 *
 * Addresses count only as zero or not, but for the alignment of packed weights.
 * In a chain, commands after the first leave m, batch and x at 0, and those
 * before the last give only the type, scale and zero point of y.
 */
enum npu_status npusim_check_commands(const struct npu_command *commands, unsigned int count,
				      struct npusim_shape *shapes, struct npusim_refusal *refusal);

/*
 * Completes the format of a PACK command, in which the caller has set no more
 * than the group and, for a float source, the type to store. The result is what
 * MATMUL and CONV must be given with these weights. Check the command afterwards.
 */
void npusim_choose_format(struct npu_command *pack);

/* The size of packed weights of a valid format: whole pages, and at least one. */
uint64_t npusim_packed_bytes(const struct npu_format *format, uint32_t k, uint32_t n);

/*
 * A matrix can be packed in ranges of columns, each from a multiple of
 * NPUSIM_PACK_STEP and of at least NPUSIM_PACK_MIN.
 */
#define NPUSIM_PACK_STEP 64
#define NPUSIM_PACK_MIN	 33

/* Where the range that starts at @column, which is not 0, goes in the whole. */
uint64_t npusim_packed_offset(const struct npu_format *format, uint32_t k, uint32_t column);

#endif /* NPUSIM_COMMANDS_H */

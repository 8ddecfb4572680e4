/* SPDX-License-Identifier: MIT */
/*
 * What the core offers to the code that turns descriptors into commands.
 *
 * One encoder serves both forms of an operation:
 *
 *	err = npu_call_begin(dev, "matmul", &program);
 *	return err ?: npu_call_end(program, encode_matmul(program, desc));
 *
 *	err = npu_record_begin(program, "matmul");
 *	return err ?: npu_record_end(program, encode_matmul(program, desc));
 *
 * Every function that fails has left a message, which starts with that name.
 */
#ifndef NPU_ENCODE_H
#define NPU_ENCODE_H

#include <stdint.h>

#include <npu.h>
#include <npu/commands.h>

#include "error.h"

/* Refuses NULL and a handle inherited through fork. The _begin() calls do this themselves. */
int npu_device_check(const struct npu_device *dev, const char *op);

/* Borrows an empty program that stages foreign memory. A thread may hold one at a time. */
int npu_call_begin(struct npu_device *dev, const char *op, struct npu_program **program);

/*
 * Unless @err is set, runs the program (if it has commands), waits and, on
 * success, copies a staged output back. Always gives the program back.
 */
int npu_call_end(struct npu_program *program, int err);

/* Starts an operation in a caller's program, which may be NULL or otherwise bad. */
int npu_record_begin(struct npu_program *program, const char *op);

/* If @err is set, takes back all that was added since npu_record_begin(). Returns @err. */
int npu_record_end(struct npu_program *program, int err);

/* Adds @count zeroed, adjacent commands. The pointer is good until the next append. */
int npu_program_append(struct npu_program *program, uint32_t count, struct npu_command **commands);

enum npu_access {
	NPU_READ = 0x1,
	NPU_WRITE = 0x2,
	NPU_READ_WRITE = NPU_READ | NPU_WRITE,
};

/**
 * struct npu_region - Memory that a command reads or writes.
 * @name: What the caller calls it, such as "y" or "x.scales". A string constant.
 * @data: The caller's pointer.
 * @access: What the device does. NPU_WRITE promises that it writes every byte of every row.
 * @row_bytes: Bytes in a row.
 * @rows: Rows in an item of the batch: 1 for a vector.
 * @batch: Items: 1 if there is no batch, or the operand is broadcast.
 * @stride: Bytes from row to row. Taken as it is: 0 is no default.
 * @batch_stride: Bytes from item to item, likewise.
 * @address: Out: what goes in the command.
 *
 * Staging closes the gaps, so it may change @stride (if @rows > 1) and
 * @batch_stride (if @batch > 1): encode them afterwards. A staged operand is
 * aligned to 64.
 */
struct npu_region {
	const char *name;
	const void *data;
	enum npu_access access;
	uint64_t row_bytes;
	uint64_t rows;
	uint64_t batch;
	uint64_t stride;
	uint64_t batch_stride;
	uint64_t address;
};

/*
 * Checks @operand against its allocation, or stages it. Refuses NULL and
 * extents that overflow. An empty operand succeeds, with address 0.
 */
int npu_program_operand(struct npu_program *program, struct npu_region *operand);

/* The same, for @size adjacent bytes that the device reads. */
static inline int npu_program_vector(struct npu_program *program, const char *name,
				     const void *data, uint64_t size, uint64_t *address)
{
	struct npu_region operand = {
		.name = name,
		.data = data,
		.access = NPU_READ,
		.row_bytes = size,
		.rows = 1,
		.batch = 1,
	};
	int err = npu_program_operand(program, &operand);

	*address = operand.address;
	return err;
}

#define NPU_WEIGHTS_METADATA_SIZE 128

/**
 * struct npu_weights - A buffer of packed weights.
 * @dev: Its device.
 * @buffer: The core's.
 * @address: Its device address, aligned to a page.
 * @size: Its size in bytes, in whole pages.
 * @metadata: The format, which travels with an export. Zero until the encoder fills it in.
 */
struct npu_weights {
	struct npu_device *dev;
	struct npu_buffer *buffer;
	uint64_t address;
	uint64_t size;
	_Alignas(8) unsigned char metadata[NPU_WEIGHTS_METADATA_SIZE];
};

/*
 * Weights are made in three steps: npu_weights_alloc() gives a zeroed buffer
 * that the device can write (@size may be 0), one or more calls pack into its
 * address, and npu_weights_seal() freezes it with its metadata. If a step
 * fails, npu_weights_destroy() undoes the others and leaves the message alone.
 */
int npu_weights_alloc(struct npu_device *dev, const char *op, uint64_t size,
		      struct npu_weights **weights);
int npu_weights_seal(struct npu_weights *weights, const char *op);

/* Refuses another device's weights, and keeps @program from outliving them. */
int npu_program_use_weights(struct npu_program *program, const struct npu_weights *weights);

/*
 * Provided by the encoder. Sets the type, k, n and group of @info from
 * @weights->metadata, or fails with -EINVAL if that is no format of ours or
 * needs more than @weights->size. An import's metadata is anyone's bytes, and
 * this is its only check.
 */
int npu_weights_describe(const struct npu_weights *weights, const char *op,
			 struct npu_weights_info *info);

#endif /* NPU_ENCODE_H */

// SPDX-License-Identifier: MIT
/* Making weights: the PACK command. */
#include <stdbool.h>

#include "device.h"
#include "encoders.h"
#include "pack.h"

_Static_assert(sizeof(struct npu_packing) <= NPU_WEIGHTS_METADATA_SIZE, "the metadata must fit");

/*
 * A source outside device memory is staged in pieces of about this size.
 * Reusing one buffer is many times faster than allocating a copy of it all.
 */
#define PIECE_BYTES (8U << 20)

static const char create_op[] = "weights_create";

int npu_encode_pack(const char *op, const struct npu_weights_desc *desc, size_t size,
		    struct npu_command *pack, struct npusim_shape *shape)
{
	struct npu_weights_desc copy;
	int err;

	err = npu_sized_in(op, &desc, size, &copy);
	if (err)
		return err;

	*pack = (struct npu_command){
		.opcode = NPU_OP_PACK,
		.n = desc->n,
		.k = desc->k,
		.w.address = NPU_PLACEHOLDER_ADDRESS,
		.w.stride = desc->stride,
		.w.scales = (uintptr_t)desc->scales,
		.w.zero_points = (uintptr_t)desc->zero_points,
		.w.scale = desc->scale,
		.w.zero_point = desc->zero_point,
		.w.type = npu_narrow8(desc->type),
		.w.flags = npu_narrow8(desc->flags),
		.y.address = NPU_PLACEHOLDER_ADDRESS,
		.bias = (uintptr_t)desc->offsets,
		.format.type = npu_narrow8(desc->store),
		.format.group = npu_narrow16(desc->group),
	};
	npusim_choose_format(pack);
	err = npu_commands_check(op, pack, 1, shape);
	pack->w.address = (uintptr_t)desc->data;
	return err;
}

static struct npu_packing packing_of(const struct npu_command *pack)
{
	return (struct npu_packing){ .k = pack->k, .n = pack->n, .format = pack->format };
}

int npu_predict_packing(const char *op, const struct npu_weights_desc *desc, size_t size,
			struct npu_packing *packing)
{
	struct npusim_shape shape;
	struct npu_command pack;
	int err;

	err = npu_encode_pack(op, desc, size, &pack, &shape);
	if (!err)
		*packing = packing_of(&pack);
	return err;
}

static int add_pack(struct npu_program *program, const struct npu_command *pack,
		    const struct npusim_shape *shape)
{
	static const struct npu_command_names names = {
		.w = { "data", "scales", "zero_points" },
		.bias = "offsets",
	};
	struct npu_command *command;
	int err;

	err = npu_program_append(program, 1, &command);
	if (err)
		return err;
	*command = *pack;
	return npu_command_bind(program, command, shape, &names);
}

static int run_pack(struct npu_device *dev, const struct npu_command *pack,
		    const struct npusim_shape *shape)
{
	struct npu_program *program;

	return npu_call_begin(dev, create_op, &program) ?:
		       npu_call_end(program, add_pack(program, pack, shape));
}

/* Moves the addresses of @pack past the columns that it has packed, which @shape measures. */
static void skip_columns(struct npu_command *pack, const struct npusim_shape *shape)
{
	bool column_is_row = pack->w.flags & NPU_OPERAND_TRANSPOSED ||
			     pack->w.type >= NPU_ELEM_Q8_0;

	pack->w.address += column_is_row ? shape->w.rows * shape->w.stride : shape->w.row_bytes;
	pack->w.scales += shape->w.scales_bytes;
	pack->w.zero_points += shape->w.zero_points_bytes;
	pack->bias += shape->bias_bytes;
	pack->y.address += npusim_packed_offset(&pack->format, pack->k, pack->n);
}

static int pack_in_pieces(struct npu_device *dev, struct npu_command pack,
			  const struct npusim_shape *whole)
{
	uint64_t source_bytes = whole->w.row_bytes * whole->w.rows;
	uint32_t left = pack.n;
	uint32_t step;

	step = ((uint64_t)pack.n * PIECE_BYTES / source_bytes) / NPUSIM_PACK_STEP *
	       NPUSIM_PACK_STEP;
	step = step ?: NPUSIM_PACK_STEP;
	pack.w.stride = whole->w.stride;

	while (left) {
		struct npusim_shape shape;
		int err;

		/* A narrow matrix has narrower panels, so the last few columns go with the rest. */
		pack.n = left < step + NPUSIM_PACK_MIN ? left : step;
		err = npu_commands_check(create_op, &pack, 1, &shape);
		err = err ?: run_pack(dev, &pack, &shape);
		if (err)
			return err;
		skip_columns(&pack, &shape);
		left -= pack.n;
	}
	return 0;
}

int npu_weights_create_sized(struct npu_device *dev, const struct npu_weights_desc *desc,
			     size_t size, struct npu_weights **weights)
{
	struct npu_packing packing;
	struct npusim_shape shape;
	struct npu_weights *made;
	struct npu_command pack;
	int err;

	if (!weights)
		return npu_fail(-EINVAL, "%s: weights is NULL; it receives the result", create_op);
	*weights = NULL;
	err = npu_device_check(dev, create_op) ?:
		      npu_encode_pack(create_op, desc, size, &pack, &shape);
	if (err)
		return err;
	err = npu_weights_alloc(dev, create_op, shape.y.bytes, &made);
	if (err)
		return err;

	packing = packing_of(&pack);
	memcpy(made->metadata, &packing, sizeof(packing));
	pack.y.address = made->address;
	if (shape.w.row_bytes * shape.w.rows > PIECE_BYTES &&
	    !npu_memory_find(&dev->memory, (const void *)(uintptr_t)pack.w.address))
		err = pack_in_pieces(dev, pack, &shape);
	else
		err = run_pack(dev, &pack, &shape);
	err = err ?: npu_weights_seal(made, create_op);
	if (err) {
		npu_weights_destroy(made);
		return err;
	}
	*weights = made;
	return 0;
}

int npu_weights_describe(const struct npu_weights *weights, const char *op,
			 struct npu_weights_info *info)
{
	struct npu_packing packing = npu_weights_packing(weights);
	/* Weights of every format take float input, so this is valid if the format is. */
	const struct npu_command trial = {
		.opcode = NPU_OP_MATMUL,
		.m = 1,
		.n = packing.n,
		.k = packing.k,
		.x = { .address = NPU_PLACEHOLDER_ADDRESS, .type = NPU_ELEM_F32 },
		.w = { .address = NPU_PLACEHOLDER_ADDRESS },
		.y = { .address = NPU_PLACEHOLDER_ADDRESS, .type = NPU_ELEM_F32 },
		.format = packing.format,
	};
	struct npusim_refusal refusal;
	struct npusim_shape shape;

	if (npusim_check_commands(&trial, 1, &shape, &refusal) != NPU_STATUS_OK ||
	    shape.w.bytes > weights->size)
		return npu_fail(
			-EINVAL,
			"%s: the buffer does not hold weights that npu_weights_create() made", op);

	info->type = packing.format.type;
	info->k = packing.k;
	info->n = packing.n;
	info->group = packing.format.group;
	return 0;
}

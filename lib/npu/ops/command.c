// SPDX-License-Identifier: MIT
#include "command.h"

/* The encoders copy these values across unchanged. */
#define SAME(api, device)	     _Static_assert((int)(api) == (int)(device), #api " is not " #device);
#define SAME_TYPE(name, ...)	     SAME(NPU_##name, NPU_ELEM_##name)
#define SAME_ACTIVATION(name, value) SAME(NPU_ACT_##name, value)
#define SAME_ROUNDING(name, value)   SAME(NPU_ROUND_##name, value)
#define SAME_QUANTIZE(name, value)   SAME(NPU_QUANTIZE_##name, value)

NPU_ELEMENTS(SAME_TYPE)
NPU_FUNCTIONS(SAME_ACTIVATION)
NPU_REQUANTIZERS(SAME_ROUNDING)
NPU_QUANTIZERS(SAME_QUANTIZE)
SAME(NPU_TRANSPOSED, NPU_OPERAND_TRANSPOSED)
SAME(NPU_BROADCAST, NPU_OPERAND_BROADCAST)
SAME(NPU_ACCUMULATE, NPU_OPERAND_ACCUMULATE)

int npu_commands_check(const char *op, const struct npu_command *commands, unsigned int count,
		       struct npusim_shape *shapes)
{
	struct npusim_refusal refusal;
	enum npu_status status = npusim_check_commands(commands, count, shapes, &refusal);
	int err;

	if (likely(status == NPU_STATUS_OK))
		return 0;
	err = status == NPU_STATUS_UNSUPPORTED ? -EOPNOTSUPP : -EINVAL;
	if (count > 1)
		return npu_fail(err, "%s: layers[%u]: %s", op, refusal.command, refusal.text);
	return npu_fail(err, "%s: %s", op, refusal.text);
}

static int bind_vector(struct npu_program *program, const char *name, __le64 *address,
		       uint64_t bytes)
{
	uint64_t bound;
	int err;

	if (!bytes)
		return 0;
	err = npu_program_vector(program, name, (const void *)(uintptr_t)*address, bytes, &bound);
	*address = bound;
	return err;
}

static int bind_operand(struct npu_program *program, struct npu_operand *operand,
			const struct npusim_matrix *matrix, const struct npu_operand_names *names,
			enum npu_access access)
{
	if (!names->data)
		return 0;

	if (matrix->bytes) {
		struct npu_region region = {
			.name = names->data,
			.data = (const void *)(uintptr_t)operand->address,
			.access = access,
			.row_bytes = matrix->row_bytes,
			.rows = matrix->rows,
			.batch = matrix->items,
			.stride = matrix->stride,
			.batch_stride = matrix->batch_stride,
		};
		int err = npu_program_operand(program, &region);

		if (err)
			return err;
		operand->address = region.address;
		operand->stride = region.stride;
		if (matrix->items > 1)
			operand->batch_stride = region.batch_stride;
	}
	return bind_vector(program, names->scales, &operand->scales, matrix->scales_bytes) ?:
		       bind_vector(program, names->zero_points, &operand->zero_points,
				   matrix->zero_points_bytes);
}

int npu_command_bind(struct npu_program *program, struct npu_command *command,
		     const struct npusim_shape *shape, const struct npu_command_names *names)
{
	enum npu_access y_access = command->y.flags & NPU_OPERAND_ACCUMULATE ? NPU_READ_WRITE :
									       NPU_WRITE;
	int err = bind_operand(program, &command->x, &shape->x, &names->x, NPU_READ);

	err = err ?: bind_operand(program, &command->w, &shape->w, &names->w, NPU_READ);
	err = err ?: bind_operand(program, &command->y, &shape->y, &names->y, y_access);
	err = err ?: bind_vector(program, names->bias, &command->bias, shape->bias_bytes);
	return err ?: bind_vector(program, "table", &command->table, shape->table_bytes);
}

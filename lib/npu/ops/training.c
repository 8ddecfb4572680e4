// SPDX-License-Identifier: MIT
/* What training needs beside products: column sums and the gradients of activations. */
#include "encoders.h"

int npu_encode_column_sums(struct npu_command *command, const struct npu_column_sums_desc *desc,
			   size_t size)
{
	struct npu_column_sums_desc copy;
	int err;

	err = npu_sized_in("column_sums", &desc, size, &copy);
	if (err)
		return err;

	command->opcode = NPU_OP_COLUMN_SUMS;
	command->m = desc->m;
	command->n = desc->n;
	npu_encode_input(&command->x, &desc->x);
	npu_encode_output(&command->y, &desc->y);
	return 0;
}

static int add_column_sums(struct npu_program *program, const struct npu_column_sums_desc *desc,
			   size_t size)
{
	static const struct npu_command_names names = {
		.x = NPU_OPERAND_NAMES("x"),
		.y = NPU_OPERAND_NAMES("y"),
	};
	struct npu_command *command;
	struct npusim_shape shape;
	int err = npu_program_append(program, 1, &command);

	err = err ?: npu_encode_column_sums(command, desc, size);
	err = err ?: npu_commands_check("column_sums", command, 1, &shape);
	return err ?: npu_command_bind(program, command, &shape, &names);
}

int npu_column_sums_sized(struct npu_device *dev, const struct npu_column_sums_desc *desc,
			  size_t size)
{
	struct npu_program *program;

	return npu_call_begin(dev, "column_sums", &program) ?:
		       npu_call_end(program, add_column_sums(program, desc, size));
}

int npu_record_column_sums_sized(struct npu_program *program,
				 const struct npu_column_sums_desc *desc, size_t size)
{
	return npu_record_begin(program, "column_sums") ?:
		       npu_record_end(program, add_column_sums(program, desc, size));
}

int npu_encode_activation_grad(struct npu_command *command,
			       const struct npu_activation_grad_desc *desc, size_t size)
{
	struct npu_activation_grad_desc copy;
	int err;

	err = npu_sized_in("activation_grad", &desc, size, &copy);
	if (err)
		return err;
	if (desc->reserved)
		return npu_fail(-EINVAL, "activation_grad: reserved is %u; leave it at 0",
				desc->reserved);

	command->opcode = NPU_OP_ACTIVATION_GRAD;
	command->activation = npu_narrow8(desc->activation);
	command->m = desc->m;
	command->n = desc->n;
	command->min = desc->min;
	command->max = desc->max;
	npu_encode_input(&command->x, &desc->x);
	npu_encode_input(&command->w, &desc->dy);
	npu_encode_output(&command->y, &desc->dx);
	return 0;
}

static int add_activation_grad(struct npu_program *program,
			       const struct npu_activation_grad_desc *desc, size_t size)
{
	static const struct npu_command_names names = {
		.x = NPU_OPERAND_NAMES("x"),
		.w = NPU_OPERAND_NAMES("dy"),
		.y = NPU_OPERAND_NAMES("dx"),
	};
	struct npu_command *command;
	struct npusim_shape shape;
	int err = npu_program_append(program, 1, &command);

	err = err ?: npu_encode_activation_grad(command, desc, size);
	err = err ?: npu_commands_check("activation_grad", command, 1, &shape);
	return err ?: npu_command_bind(program, command, &shape, &names);
}

int npu_activation_grad_sized(struct npu_device *dev, const struct npu_activation_grad_desc *desc,
			      size_t size)
{
	struct npu_program *program;

	return npu_call_begin(dev, "activation_grad", &program) ?:
		       npu_call_end(program, add_activation_grad(program, desc, size));
}

int npu_record_activation_grad_sized(struct npu_program *program,
				     const struct npu_activation_grad_desc *desc, size_t size)
{
	return npu_record_begin(program, "activation_grad") ?:
		       npu_record_end(program, add_activation_grad(program, desc, size));
}

// SPDX-License-Identifier: MIT
/* Products: a matmul, a convolution, and an MLP, which is a chain of matmuls. */
#include "encoders.h"
#include "pack.h"

static const struct npu_command_names packed_names = {
	.x = NPU_OPERAND_NAMES("x"),
	.y = NPU_OPERAND_NAMES("y"),
	.bias = "bias",
};

static const struct npu_command_names ordinary_names = {
	.x = NPU_OPERAND_NAMES("x"),
	.w = NPU_OPERAND_NAMES("w"),
	.y = NPU_OPERAND_NAMES("y"),
	.bias = "bias",
};

static void encode_window(struct npu_conv_window *to, const struct npu_window *from)
{
	to->height = from->height;
	to->width = from->width;
	to->groups = from->groups;
	to->kernel_h = npu_narrow16(from->kernel_h);
	to->kernel_w = npu_narrow16(from->kernel_w);
	to->stride_h = npu_narrow16(from->stride_h);
	to->stride_w = npu_narrow16(from->stride_w);
	to->dilation_h = npu_narrow16(from->dilation_h);
	to->dilation_w = npu_narrow16(from->dilation_w);
	to->pad_top = npu_narrow16(from->pad_top);
	to->pad_left = npu_narrow16(from->pad_left);
	to->pad_bottom = npu_narrow16(from->pad_bottom);
	to->pad_right = npu_narrow16(from->pad_right);
}

static int encode_packed(const char *op, struct npu_command *command,
			 const struct npu_packing *packing, uint64_t address)
{
	if (unlikely(command->w.address || command->w.type))
		return npu_fail(-EINVAL, "%s: both weights and w are set; give one of them", op);
	if (unlikely(command->k && command->k != packing->k))
		return npu_fail(-EINVAL, "%s: k is %u, but the weights have %u rows; leave k at 0",
				op, command->k, packing->k);
	if (unlikely(command->n && command->n != packing->n))
		return npu_fail(-EINVAL,
				"%s: n is %u, but the weights have %u columns; leave n at 0", op,
				command->n, packing->n);

	command->k = packing->k;
	command->n = packing->n;
	command->format = packing->format;
	command->w.address = address;
	return 0;
}

/* Fills a zeroed @command. @window makes it a convolution. @planned stands in for weights. */
static int encode_product(const char *op, struct npu_command *command,
			  const struct npu_matmul_desc *desc, const struct npu_window *window,
			  const struct npu_packing *planned)
{
	command->opcode = window ? NPU_OP_CONV : NPU_OP_MATMUL;
	command->activation = npu_narrow8(desc->activation);
	command->rounding = npu_narrow8(desc->rounding);
	command->quantize = npu_narrow8(desc->quantize);
	command->bias_type = npu_narrow8(desc->bias_type);
	command->m = desc->m;
	command->n = desc->n;
	command->k = desc->k;
	command->batch = desc->batch;
	command->bias = (uintptr_t)desc->bias;
	command->table = (uintptr_t)desc->table;
	command->min = desc->min;
	command->max = desc->max;
	npu_encode_input(&command->x, &desc->x);
	npu_encode_input(&command->w, &desc->w);
	npu_encode_output(&command->y, &desc->y);
	if (window) {
		if (window->reserved)
			return npu_fail(-EINVAL, "%s: window.reserved is %u; leave it at 0", op,
					window->reserved);
		encode_window(&command->window, window);
	}

	if (planned)
		return encode_packed(op, command, planned, NPU_PLACEHOLDER_ADDRESS);
	if (desc->weights) {
		struct npu_packing packing = npu_weights_packing(desc->weights);

		return encode_packed(op, command, &packing, desc->weights->address);
	}
	if (!desc->w.type)
		return npu_fail(
			-EINVAL,
			"%s: weights is NULL; give packed weights, or w with its type, k and n",
			op);
	return 0;
}

static int bind_product(struct npu_program *program, struct npu_command *command,
			const struct npusim_shape *shape, const struct npu_weights *weights)
{
	/* With no rows the device touches nothing, so nothing need exist. */
	if (unlikely(!shape->m))
		return 0;
	if (!weights)
		return npu_command_bind(program, command, shape, &ordinary_names);
	return npu_program_use_weights(program, weights) ?:
		       npu_command_bind(program, command, shape, &packed_names);
}

static int add_product(struct npu_program *program, const char *op,
		       const struct npu_matmul_desc *desc, const struct npu_window *window)
{
	struct npu_command *command;
	struct npusim_shape shape;
	int err = npu_program_append(program, 1, &command);

	err = err ?: encode_product(op, command, desc, window, NULL);
	err = err ?: npu_commands_check(op, command, 1, &shape);
	return err ?: bind_product(program, command, &shape, desc->weights);
}

int npu_plan_product(const char *op, struct npu_command *command,
		     const struct npu_matmul_desc *desc, const struct npu_window *window,
		     const struct npu_weights_desc *weights, size_t weights_size)
{
	struct npu_packing packing;
	int err = weights ? npu_predict_packing(op, weights, weights_size, &packing) : 0;

	return err ?: encode_product(op, command, desc, window, weights ? &packing : NULL);
}

static int query_product(const char *op, const struct npu_matmul_desc *desc,
			 const struct npu_window *window, const struct npu_weights_desc *weights,
			 size_t weights_size)
{
	struct npu_command command = {};
	struct npusim_shape shape;
	int err = npu_plan_product(op, &command, desc, window, weights, weights_size);

	if (err)
		return err;

	command.x.address = NPU_PLACEHOLDER_ADDRESS;
	command.w.address = NPU_PLACEHOLDER_ADDRESS;
	command.y.address = NPU_PLACEHOLDER_ADDRESS;
	return npu_commands_check(op, &command, 1, &shape);
}

static int add_matmul(struct npu_program *program, const struct npu_matmul_desc *desc, size_t size)
{
	struct npu_matmul_desc copy;

	return npu_sized_in("matmul", &desc, size, &copy) ?:
		       add_product(program, "matmul", desc, NULL);
}

int npu_matmul_sized(struct npu_device *dev, const struct npu_matmul_desc *desc, size_t size)
{
	struct npu_program *program;

	return npu_call_begin(dev, "matmul", &program) ?:
		       npu_call_end(program, add_matmul(program, desc, size));
}

int npu_record_matmul_sized(struct npu_program *program, const struct npu_matmul_desc *desc,
			    size_t size)
{
	return npu_record_begin(program, "matmul") ?:
		       npu_record_end(program, add_matmul(program, desc, size));
}

int npu_matmul_supported_sized(struct npu_device *dev, const struct npu_matmul_desc *desc,
			       size_t size, const struct npu_weights_desc *weights,
			       size_t weights_size)
{
	struct npu_matmul_desc copy;
	int err = npu_device_check(dev, "matmul");

	err = err ?: npu_sized_in("matmul", &desc, size, &copy);
	return err ?: query_product("matmul", desc, NULL, weights, weights_size);
}

static int add_conv2d(struct npu_program *program, const struct npu_conv2d_desc *desc, size_t size)
{
	struct npu_conv2d_desc copy;

	return npu_sized_in("conv2d", &desc, size, &copy) ?:
		       add_product(program, "conv2d", &desc->matmul, &desc->window);
}

int npu_conv2d_sized(struct npu_device *dev, const struct npu_conv2d_desc *desc, size_t size)
{
	struct npu_program *program;

	return npu_call_begin(dev, "conv2d", &program) ?:
		       npu_call_end(program, add_conv2d(program, desc, size));
}

int npu_record_conv2d_sized(struct npu_program *program, const struct npu_conv2d_desc *desc,
			    size_t size)
{
	return npu_record_begin(program, "conv2d") ?:
		       npu_record_end(program, add_conv2d(program, desc, size));
}

int npu_conv2d_supported_sized(struct npu_device *dev, const struct npu_conv2d_desc *desc,
			       size_t size, const struct npu_weights_desc *weights,
			       size_t weights_size)
{
	struct npu_conv2d_desc copy;
	int err = npu_device_check(dev, "conv2d");

	err = err ?: npu_sized_in("conv2d", &desc, size, &copy);
	return err ?: query_product("conv2d", &desc->matmul, &desc->window, weights, weights_size);
}

int npu_check_layers(const void *layers, size_t count)
{
	if (!count || count > NPU_MAX_CHAIN)
		return npu_fail(-EINVAL, "mlp: count is %zu; give 1 to %d layers in a call", count,
				NPU_MAX_CHAIN);
	if (!layers)
		return npu_fail(-EINVAL, "mlp: layers is NULL");
	return 0;
}

/* @layers is an array of @count descriptors of @size bytes each. */
static int add_mlp(struct npu_program *program, const void *layers, size_t count, size_t size)
{
	const struct npu_weights *weights[NPU_MAX_CHAIN];
	struct npusim_shape shapes[NPU_MAX_CHAIN];
	struct npu_command *commands;
	int err;

	err = npu_check_layers(layers, count) ?: npu_program_append(program, count, &commands);
	if (err)
		return err;

	for (size_t i = 0; i < count; i++) {
		const struct npu_matmul_desc *desc = layers + i * size;
		struct npu_matmul_desc copy;

		err = npu_sized_in("mlp", &desc, size, &copy);
		if (err)
			return err;
		weights[i] = desc->weights;
		if (!weights[i])
			return npu_fail(
				-EINVAL,
				"mlp: layers[%zu]: weights is NULL; pack them with npu_weights_create()",
				i);
		err = encode_product("mlp", &commands[i], desc, NULL, NULL);
		if (err)
			return err;
		commands[i].flags = i + 1 < count ? NPU_COMMAND_CHAIN : 0;
	}

	err = npu_commands_check("mlp", commands, count, shapes);
	for (size_t i = 0; i < count && !err; i++)
		err = bind_product(program, &commands[i], &shapes[i], weights[i]);
	return err;
}

int npu_mlp_sized(struct npu_device *dev, const struct npu_matmul_desc *layers, size_t count,
		  size_t size)
{
	struct npu_program *program;

	return npu_call_begin(dev, "mlp", &program) ?:
		       npu_call_end(program, add_mlp(program, layers, count, size));
}

int npu_record_mlp_sized(struct npu_program *program, const struct npu_matmul_desc *layers,
			 size_t count, size_t size)
{
	return npu_record_begin(program, "mlp") ?:
		       npu_record_end(program, add_mlp(program, layers, count, size));
}

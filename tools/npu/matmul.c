// SPDX-License-Identifier: MIT
/* npu matmul: turns options into the stages of a product. */
#include <math.h>
#include <string.h>

#include "command.h"
#include "parameter.h"
#include "product.h"

/* The options that take a number or a file. A scale comes just before its zero point. */
enum {
	X_SCALE,
	X_ZERO,
	W_SCALE,
	W_ZERO,
	Y_SCALE,
	Y_ZERO,
	W_OFFSET,
	BIAS,
	TABLE,
	NUM_PARAMETERS
};

enum {
	OPT_PARAMETER = 0x100,
	OPT_X_TRANSPOSED = OPT_PARAMETER + NUM_PARAMETERS,
	OPT_W_TRANSPOSED,
	OPT_QUANTIZE,
	OPT_W_STORE,
	OPT_GROUP,
	OPT_ACT,
	OPT_CLAMP,
	OPT_Y_TYPE,
	OPT_ROUNDING,
	OPT_ACCUMULATE,
};

static const struct argp_option options[] = {
	{ "output", 'o', "Y.npy", 0, "Where the result goes (required)" },

	{ .doc = "The left-hand side:" },
	{ "x-scale", OPT_PARAMETER + X_SCALE, "VALUE", 0, "One scale, or one for each row" },
	{ "x-zero", OPT_PARAMETER + X_ZERO, "VALUE", 0, "One zero point, or one for each row" },
	{ "x-transposed", OPT_X_TRANSPOSED, NULL, 0, "X is KxM" },
	{ "quantize", OPT_QUANTIZE, "RULE", 0,
	  "How a float X meets integer weights: group, row, tensor, or tensor-u8 (ONNX's rule). The default is group with --group, else row" },

	{ .doc = "The right-hand side:" },
	{ "w-scale", OPT_PARAMETER + W_SCALE, "VALUE", 0,
	  "One scale, one for each column or, with --group, N rows of one for each group" },
	{ "w-zero", OPT_PARAMETER + W_ZERO, "VALUE", 0, "Zero points, likewise" },
	{ "w-offset", OPT_PARAMETER + W_OFFSET, "VALUE", 0,
	  "With --group: offsets, likewise, added after scaling" },
	{ "w-transposed", OPT_W_TRANSPOSED, NULL, 0, "W is NxK, as PyTorch stores it" },
	{ "w-store", OPT_W_STORE, "TYPE", 0,
	  "What a float W becomes: bf16 (the default), or s8 or s4 with scales that the device finds" },
	{ "group", OPT_GROUP, "SIZE", 0,
	  "Elements along K that share a scale: a multiple of 16, up to 256" },

	{ .doc = "The result:" },
	{ "bias", OPT_PARAMETER + BIAS, "VALUE", 0,
	  "One, or one for each column. Integers are added to the sums of an integer product, floats after scaling" },
	{ "act", OPT_ACT, "NAME", 0, "none, relu, gelu, silu, sigmoid, tanh or hard-swish" },
	{ "clamp", OPT_CLAMP, "MIN,MAX", 0, "Instead of --act: limit the real value" },
	{ "table", OPT_PARAMETER + TABLE, "FILE", 0,
	  "Instead of --act: replace each 8-bit result by the one of 256 entries that its bits index" },
	{ "y-type", OPT_Y_TYPE, "TYPE", 0,
	  "s8, u8, s32, f16 or f32. The default is s32 for integer inputs, else f32" },
	{ "y-scale", OPT_PARAMETER + Y_SCALE, "VALUE", 0, "The scale of an 8-bit result" },
	{ "y-zero", OPT_PARAMETER + Y_ZERO, "VALUE", 0, "Its zero point" },
	{ "rounding", OPT_ROUNDING, "NAME", 0,
	  "Its rounding: nearest-even (the default, as ONNX Runtime) or gemmlowp" },
	{ "accumulate", OPT_ACCUMULATE, "FILE", 0,
	  "Add the result to this int32 or float32 array, which may be the output file" },
	{ NULL },
};

static const struct choice y_types[] = {
	{ "s8", NPU_S8 },   { "u8", NPU_U8 },	{ "s32", NPU_S32 },
	{ "f16", NPU_F16 }, { "f32", NPU_F32 }, { NULL },
};

static const struct choice stores[] = {
	{ "bf16", NPU_BF16 },
	{ "s8", NPU_S8 },
	{ "s4", NPU_S4 },
	{ NULL },
};

static const struct choice roundings[] = {
	{ "nearest-even", NPU_ROUND_NEAREST_EVEN },
	{ "gemmlowp", NPU_ROUND_GEMMLOWP },
	{ NULL },
};

static const struct choice quantize_rules[] = {
	{ "group", NPU_QUANTIZE_GROUP },
	{ "row", NPU_QUANTIZE_ROW },
	{ "tensor", NPU_QUANTIZE_TENSOR },
	{ "tensor-u8", NPU_QUANTIZE_TENSOR_U8 },
	{ NULL },
};

struct request {
	struct product product;
	struct parameter parameters[NUM_PARAMETERS];
	struct npy addend;
	const char *output;
};

static bool is_8_bit(enum npu_type type)
{
	return type == NPU_S8 || type == NPU_U8;
}

static void set_activation(struct npu_matmul_desc *desc, enum npu_activation activation)
{
	if (desc->activation && desc->activation != activation)
		die_usage("there is one activation: give one of --act, --clamp and --table");
	desc->activation = activation;
}

static void parse_clamp(struct npu_matmul_desc *desc, const char *text)
{
	char *comma, *end = NULL;

	desc->min = strtof(text, &comma);
	if (comma != text && *comma == ',')
		desc->max = strtof(comma + 1, &end);
	if (!end || end == comma + 1 || *end || !islessequal(desc->min, desc->max))
		die_usage("--clamp: '%s' is not two numbers in rising order, such as 0,6", text);
	set_activation(desc, NPU_ACT_CLAMP);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct request *request = state->input;
	struct product *product = &request->product;
	struct npu_matmul_desc *desc = &product->desc;

	switch (key) {
	case 'o':
		request->output = arg;
		break;
	case OPT_PARAMETER ... OPT_PARAMETER + NUM_PARAMETERS - 1:
		request->parameters[key - OPT_PARAMETER].text = arg;
		if (key == OPT_PARAMETER + TABLE)
			set_activation(desc, NPU_ACT_TABLE);
		break;
	case OPT_X_TRANSPOSED:
		product->x.transposed = true;
		break;
	case OPT_W_TRANSPOSED:
		product->w.transposed = true;
		break;
	case OPT_QUANTIZE:
		desc->quantize = parse_choice("--quantize", arg, quantize_rules);
		break;
	case OPT_W_STORE:
		product->packing.store = parse_choice("--w-store", arg, stores);
		break;
	case OPT_GROUP:
		product->packing.group = parse_size("--group", arg);
		break;
	case OPT_ACT:
		set_activation(desc, parse_choice("--act", arg, activation_choices));
		break;
	case OPT_CLAMP:
		parse_clamp(desc, arg);
		break;
	case OPT_Y_TYPE:
		desc->y.type = parse_choice("--y-type", arg, y_types);
		break;
	case OPT_ROUNDING:
		desc->rounding = parse_choice("--rounding", arg, roundings);
		break;
	case OPT_ACCUMULATE:
		product->addend_path = arg;
		break;
	case ARGP_KEY_ARG:
		if (state->arg_num > 1)
			argp_error(state, "'%s' is a third input; name the output with -o", arg);
		*(state->arg_num ? &product->w.path : &product->x.path) = arg;
		break;
	case ARGP_KEY_END:
		if (state->arg_num < 2)
			argp_error(state, "two input files are needed, X.npy and W.npy");
		if (!request->output)
			argp_error(state, "name the output file with -o");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static float single_scale(const struct parameter *parameter)
{
	float scale = (float)parameter_scalar(parameter, NPU_F32);

	/* libnpu would take it for a scale that was left out. */
	if (scale == 0)
		die("%s: a scale cannot be 0", parameter->option);
	return scale;
}

/* @scale is followed by its zero point. Either is one value, or an array. */
static void add_quantization(struct npu_device *dev, struct npu_input *input,
			     const struct parameter *scale, struct layout layout)
{
	const struct parameter *zero = scale + 1;

	if (scale->count == 1)
		input->scale = single_scale(scale);
	else if (scale->text)
		input->scales = parameter_array(dev, scale, NPU_F32, layout);

	if (zero->text && !is_8_bit(input->type))
		die("%s: a float matrix has no zero point", zero->option);
	if (zero->count == 1)
		input->zero_point = (int32_t)parameter_scalar(zero, input->type);
	else if (zero->text)
		input->zero_points = parameter_array(dev, zero, input->type, layout);
}

static void add_input_stages(struct product *product, const struct parameter *parameters)
{
	struct npu_matmul_desc *desc = &product->desc;
	uint32_t group = product->packing.group;
	struct layout rows = { product->x.items, desc->m, 1, "row of X" };
	struct layout columns = { product->w.items, desc->n, product_groups(product),
				  group ? "column of W and group" : "column of W" };

	add_quantization(product->dev, &desc->x, &parameters[X_SCALE], rows);
	add_quantization(product->dev, &desc->w, &parameters[W_SCALE], columns);
	if (parameters[W_OFFSET].text && !group)
		die_usage("--w-offset needs --group");
	if (parameters[W_OFFSET].text)
		product->packing.offsets = parameter_array(product->dev, &parameters[W_OFFSET],
							   NPU_F32, columns);
}

static void add_addend(struct product *product, struct npy *addend)
{
	const struct npy_shape *shape = &product->shape;
	char text[NPY_SHAPE_TEXT], wanted[NPY_SHAPE_TEXT];
	struct npu_output *y = &product->desc.y;
	enum npu_type type;

	open_npy(addend, product->addend_path);
	type = device_type(addend);
	if ((type != NPU_S32 && type != NPU_F32) || (y->type && y->type != type))
		die("--accumulate: %s holds %s, but needs the type of the result, int32 or float32",
		    product->addend_path, npy_type_name(addend));
	if (strcmp(npy_shape_text(&addend->shape, text), npy_shape_text(shape, wanted)))
		die("--accumulate: %s has shape %s, but the result has %s", product->addend_path,
		    text, wanted);
	y->type = type;
	y->flags |= NPU_ACCUMULATE;
	product->addend = addend;
}

static void add_output_stages(struct product *product, const struct parameter *parameters)
{
	struct npu_matmul_desc *desc = &product->desc;
	bool integer_sums = is_8_bit(desc->x.type) && is_8_bit(desc->w.type) &&
			    !product->packing.group;
	const struct parameter *bias = &parameters[BIAS], *table = &parameters[TABLE];

	if (!desc->y.type)
		desc->y.type = integer_sums ? NPU_S32 : NPU_F32;
	for (size_t i = 0; i < NUM_PARAMETERS; i++) {
		if (!parameters[i].text)
			continue;
		if ((i == Y_SCALE || i == Y_ZERO || i == TABLE) && !is_8_bit(desc->y.type))
			die_usage("%s is for an 8-bit result: add --y-type s8 or --y-type u8",
				  parameters[i].option);
		if ((i == X_SCALE || i == W_SCALE) && desc->y.type == NPU_S32)
			die_usage("%s does not apply to int32 sums: add --y-type f32, s8 or u8",
				  parameters[i].option);
	}

	if (parameters[Y_SCALE].text)
		desc->y.scale = single_scale(&parameters[Y_SCALE]);
	if (parameters[Y_ZERO].text)
		desc->y.zero_point = (int32_t)parameter_scalar(&parameters[Y_ZERO], desc->y.type);
	if (table->text && table->count != 256)
		die("--table: needs 256 entries, but %s has %zu", table->text, table->count);
	if (table->text)
		desc->table = parameter_array(product->dev, table, desc->y.type,
					      (struct layout){ 1, 256, 1, "byte" });
	if (bias->text) {
		bool to_sums = desc->y.type == NPU_S32 || (integer_sums && bias->is_integer);

		desc->bias_type = to_sums ? NPU_S32 : NPU_F32;
		desc->bias = parameter_array(product->dev, bias, desc->bias_type,
					     (struct layout){ 1, desc->n, 1, "column of W" });
	}
}

void matmul_command(int argc, char **argv)
{
	static const struct argp argp = {
		.options = options,
		.parser = parse_option,
		.args_doc = "X.npy W.npy -o Y.npy",
		.doc = "Compute Y = activation(X * W + bias), with X MxK and W KxN.\v"
		       "X and W hold int8, uint8, float16 or float32. Vectors and batches behave as in numpy.matmul. "
		       "An element q stands for scale * (q - zero point). "
		       "A VALUE is a number or a .npy file of integers or floats. "
		       "A file may be a pipe, and - is standard input or output.",
	};
	struct request request = { .parameters = {
					   [X_SCALE] = { "--x-scale" },
					   [X_ZERO] = { "--x-zero" },
					   [W_SCALE] = { "--w-scale" },
					   [W_ZERO] = { "--w-zero" },
					   [Y_SCALE] = { "--y-scale" },
					   [Y_ZERO] = { "--y-zero" },
					   [W_OFFSET] = { "--w-offset" },
					   [BIAS] = { "--bias" },
					   [TABLE] = { "--table" },
				   } };
	struct product *product = &request.product;

	argp_parse(&argp, argc, argv, 0, NULL, &request);
	product_open(product);
	for (size_t i = 0; i < NUM_PARAMETERS; i++)
		parameter_load(&request.parameters[i]);
	if (product->addend_path)
		add_addend(product, &request.addend);

	check(npu_open(NULL, &product->dev));
	add_input_stages(product, request.parameters);
	add_output_stages(product, request.parameters);
	product_write(product, request.output);

	npu_close(product->dev);
	for (size_t i = 0; i < NUM_PARAMETERS; i++)
		free(request.parameters[i].values);
}

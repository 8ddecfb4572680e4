// SPDX-License-Identifier: MIT
/* The ways in which ONNX graphs say "quantized product". */
#include <string.h>

#include "product.h"

#define MICROSOFT "com.microsoft"

#define END NUM_ROLES

/* Operators that have all their tensors as inputs, in the order of @roles. */
static const struct {
	const char *domain;
	const char *type;
	bool convolution;
	enum role roles[MAX_INPUTS + 1];
} operators[] = {
	/* clang-format off */
	{ "", "MatMulInteger", false, { X, W, X_ZERO, W_ZERO, END } },
	{ "", "ConvInteger", true, { X, W, X_ZERO, W_ZERO, END } },
	{ "", "QLinearMatMul", false,
	  { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, END } },
	{ "", "QLinearConv", true,
	  { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS, END } },
	{ MICROSOFT, "QGemm", false,
	  { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, BIAS, Y_SCALE, Y_ZERO, END } },
	/* clang-format on */
};

static void take(struct unit *unit, const struct node *node)
{
	unit->nodes[unit->num_nodes++] = node->handle;
}

static struct product *begin(struct unit *unit, const struct node *node)
{
	struct product *product = &unit->products[unit->num_products++];

	take(unit, node);
	*product = (struct product){
		.tensors[Y] = tensor_of(node->outputs[0]),
		.x_transposed = node_integer(node, "transA", 0),
		.w_transposed = node_integer(node, "transB", 0),
		.alpha = node_float(node, "alpha", 1),
	};
	return product;
}

static bool is_byte(const struct tensor *tensor)
{
	return tensor->type == ONNX(INT8) || tensor->type == ONNX(UINT8);
}

/* Whether @tensor is absent, or of @type with one element or, if @n is not 0, one row of @n. */
static bool fits(const struct tensor *tensor, ONNXTensorElementDataType type, int64_t n)
{
	int64_t count = tensor_count(tensor);

	return !tensor->info ||
	       (tensor->type == type &&
		(count == 1 || (n > 0 && count == n && tensor->dims[tensor->rank - 1] == n)));
}

static bool read_window(struct product *product, const struct node *node, const int64_t kernel[2])
{
	int64_t strides[2] = { 1, 1 }, dilations[2] = { 1, 1 }, pads[4] = { 0 };
	char padding[16] = "";

	if (!node_attribute(node, "strides", ORT_OP_ATTR_INTS, strides, sizeof(strides)) ||
	    !node_attribute(node, "dilations", ORT_OP_ATTR_INTS, dilations, sizeof(dilations)) ||
	    !node_attribute(node, "pads", ORT_OP_ATTR_INTS, pads, sizeof(pads)) ||
	    !node_attribute(node, "auto_pad", ORT_OP_ATTR_STRING, padding, sizeof(padding) - 1))
		return false;
	for (int i = 0; i < 4; i++)
		if ((uint64_t)pads[i] > UINT16_MAX || (uint64_t)strides[i / 2] - 1 > UINT16_MAX ||
		    (uint64_t)dilations[i / 2] - 1 > UINT16_MAX)
			return false;

	product->nhwc = node_is_nhwc(node);
	product->padding = !strcmp(padding, "SAME_UPPER") ? PAD_SAME_UPPER :
			   !strcmp(padding, "SAME_LOWER") ? PAD_SAME_LOWER :
							    PAD_EXPLICIT;
	product->window = (struct npu_window){
		.kernel_h = kernel[0],
		.kernel_w = kernel[1],
		.stride_h = strides[0],
		.stride_w = strides[1],
		.dilation_h = dilations[0],
		.dilation_w = dilations[1],
		.pad_top = pads[0],
		.pad_left = pads[1],
		.pad_bottom = pads[2],
		.pad_right = pads[3],
	};
	return true;
}

/* The axis of w that runs over the output's columns. */
static int column_axis(const struct product *product)
{
	return product->convolution || product->w_transposed ? 0 : product->tensors[W].rank - 1;
}

/* Finds k and n, and checks what all products of 8-bit weights have in common. */
static bool finish(struct product *product, const struct node *node)
{
	const struct tensor *t = product->tensors;
	int64_t n;

	if (product->convolution) {
		int64_t groups = node_integer(node, "group", 1);

		if (t[W].rank != 4 || !product_is_packed(product) || groups < 1 ||
		    t[W].dims[0] % groups || !read_window(product, node, &t[W].dims[2]))
			return false;
		product->window.groups = groups;
	}
	n = t[W].rank >= 2 ? t[W].dims[column_axis(product)] : -1;
	if (product_is_packed(product)) {
		product->n = n;
		product->k = n ? tensor_count(&t[W]) / n : 0;
	}

	return is_byte(&t[W]) && fits(&t[W_SCALE], ONNX(FLOAT), n) &&
	       fits(&t[W_ZERO], t[W].type, n) && fits(&t[X_SCALE], ONNX(FLOAT), 0) &&
	       fits(&t[X_ZERO], t[X].type, 0) && fits(&t[Y_SCALE], ONNX(FLOAT), 0) &&
	       fits(&t[Y_ZERO], t[Y].type, 0) &&
	       (!t[BIAS].info ||
		(tensor_count(&t[BIAS]) == n && fits(&t[BIAS], t[BIAS].type, n))) &&
	       npu_type_of(&t[Y]) && product->alpha != 0;
}

static bool match_operator(struct unit *unit, const struct node *node)
{
	for (size_t i = 0; i < sizeof(operators) / sizeof(operators[0]); i++) {
		struct product *product;

		if (!node_is(node, operators[i].domain, operators[i].type))
			continue;
		product = begin(unit, node);
		product->convolution = operators[i].convolution;
		for (size_t input = 0; operators[i].roles[input] != END; input++)
			product->tensors[operators[i].roles[input]] =
				tensor_of(node->inputs[input]);
		return is_byte(&product->tensors[X]) && finish(product, node);
	}
	return false;
}

static bool match_nbits(struct unit *unit, const struct node *node)
{
	static const enum role roles[] = { X, W, W_SCALE, W_ZERO, END, BIAS };
	int64_t bits, group, groups;
	struct product *product;
	const struct tensor *t;

	/* The fifth input would reorder the groups. */
	if (!node_is(node, MICROSOFT, "MatMulNBits") || node->inputs[4])
		return false;
	product = begin(unit, node);
	t = product->tensors;
	for (size_t i = 0; i < sizeof(roles) / sizeof(roles[0]); i++)
		if (roles[i] != END)
			product->tensors[roles[i]] = tensor_of(node->inputs[i]);

	bits = node_integer(node, "bits", 4);
	group = node_integer(node, "block_size", 0);
	product->k = node_integer(node, "K", 0);
	product->n = node_integer(node, "N", 0);
	if ((bits != 4 && bits != 8) || group < 1 || group > UINT16_MAX ||
	    (uint64_t)(product->k | product->n) > UINT32_MAX >> 8)
		return false;
	product->bits = bits;
	product->group = group;

	/* The device reads as many bytes as the attributes imply, so the tensors must have them. */
	groups = (product->k + group - 1) / group;
	return product_is_packed(product) && t[X].type == ONNX(FLOAT) && t[W].type == ONNX(UINT8) &&
	       tensor_count(&t[W]) == product->n * groups * group * bits / 8 &&
	       t[W_SCALE].type == ONNX(FLOAT) && tensor_count(&t[W_SCALE]) == product->n * groups &&
	       (!t[W_ZERO].info ||
		(t[W_ZERO].type == ONNX(UINT8) &&
		 tensor_count(&t[W_ZERO]) == product->n * ((groups * bits + 7) / 8))) &&
	       (!t[BIAS].info || tensor_count(&t[BIAS]) == product->n);
}

/* Takes the DequantizeLinear that makes @value, for @role and the two after it. */
static struct node take_dequantize(struct unit *unit, const OrtValueInfo *value, enum role role)
{
	struct node node = producer_of(value);
	const OrtNode *consumer;

	if (!node_is(&node, "", "DequantizeLinear") || !consumers_of(value, &consumer, 1) ||
	    node_integer(&node, "block_size", 0))
		return (struct node){ 0 };
	take(unit, &node);
	for (int i = 0; i < 3; i++)
		unit->products->tensors[role + i] = tensor_of(node.inputs[i]);
	return node;
}

/* Takes a QuantizeLinear behind the product, and a Relu before that, if they are there. */
static void take_quantize(struct unit *unit)
{
	struct product *product = unit->products;
	struct node relu = only_consumer(product->tensors[Y].info, "Relu"), node;
	struct tensor y, scale;

	if (relu.handle) {
		take(unit, &relu);
		product->relu = true;
		product->tensors[Y] = tensor_of(relu.outputs[0]);
	}

	node = only_consumer(product->tensors[Y].info, "QuantizeLinear");
	y = tensor_of(node.outputs[0]);
	scale = tensor_of(node.inputs[1]);
	if (!is_byte(&y) || !scale.data || tensor_count(&scale) != 1 ||
	    (node.inputs[2] && !tensor_of(node.inputs[2]).data))
		return;
	take(unit, &node);
	product->tensors[Y] = y;
	product->tensors[Y_SCALE] = scale;
	product->tensors[Y_ZERO] = tensor_of(node.inputs[2]);
}

static bool take_bias(struct unit *unit, const OrtValueInfo *value)
{
	struct tensor *t = unit->products->tensors;

	if (!take_dequantize(unit, value, BIAS).handle) {
		t[BIAS] = tensor_of(value);
		return !value || t[BIAS].type == ONNX(FLOAT);
	}
	if (t[BIAS].type != ONNX(INT32) || !t[BIAS].data || !t[BIAS_SCALE].data ||
	    !fits(&t[BIAS_SCALE], ONNX(FLOAT), tensor_count(&t[BIAS])))
		return false;
	/* ONNX allows int32 no other zero point than 0. */
	t[BIAS_ZERO] = tensor_of(NULL);
	return true;
}

/* A float MatMul, Gemm or Conv between DequantizeLinear and QuantizeLinear nodes. */
static bool match_qdq(struct unit *unit, const struct node *node)
{
	bool convolution = node_is(node, "", "Conv");
	struct product *product;
	struct node dequantize;
	int64_t axis;

	if (!convolution && !node_is(node, "", "MatMul") && !node_is(node, "", "Gemm"))
		return false;
	product = begin(unit, node);
	product->convolution = convolution;
	dequantize = take_dequantize(unit, node->inputs[1], W);
	if (!dequantize.handle || !take_dequantize(unit, node->inputs[0], X).handle ||
	    !is_byte(&product->tensors[X]) || !take_bias(unit, node->inputs[2]) ||
	    node_float(node, "beta", 1) != 1)
		return false;

	axis = node_integer(&dequantize, "axis", 1);
	if (tensor_count(&product->tensors[W_SCALE]) != 1 &&
	    (axis < 0 ? axis + product->tensors[W].rank : axis) != column_axis(product))
		return false;
	take_quantize(unit);
	return finish(product, node);
}

/* MaxPool between a DequantizeLinear and a QuantizeLinear that undoes it. */
static bool match_pool(struct unit *unit, const struct node *node)
{
	struct npu_input in = { 0 }, out = { 0 };
	int64_t kernel[2] = { 0 };
	struct product *product;
	const struct tensor *t;

	if (!node_is(node, "", "MaxPool") || node->outputs[1] ||
	    node_integer(node, "ceil_mode", 0) ||
	    !node_attribute(node, "kernel_shape", ORT_OP_ATTR_INTS, kernel, sizeof(kernel)) ||
	    (uint64_t)kernel[0] - 1 > UINT16_MAX || (uint64_t)kernel[1] - 1 > UINT16_MAX)
		return false;
	product = begin(unit, node);
	product->pooling = true;
	t = product->tensors;
	if (!take_dequantize(unit, node->inputs[0], X).handle)
		return false;
	take_quantize(unit);
	if (!is_byte(&t[X]) || t[X].type != t[Y].type || product->relu ||
	    (t[X_ZERO].info && !t[X_ZERO].data) || !fits(&t[X_SCALE], ONNX(FLOAT), 0) ||
	    !fits(&t[Y_SCALE], ONNX(FLOAT), 0))
		return false;

	quantization_of(&t[X], &in);
	quantization_of(&t[Y], &out);
	return in.scale > 0 && in.scale == out.scale && in.zero_point == out.zero_point &&
	       read_window(product, node, kernel);
}

/* The input of the binary @node that is not @value. */
static const OrtValueInfo *other_input(const struct node *node, const OrtValueInfo *value)
{
	return node->inputs[node->inputs[0] == value];
}

/* MatMulInteger, Cast, Mul by the product of the two scales, and perhaps Add of a bias. */
static bool take_scaled_product(struct unit *unit, const struct node *quantize,
				const struct node *matmul)
{
	struct node cast = only_consumer(matmul->outputs[0], "Cast");
	struct node scale = only_consumer(cast.outputs[0], "Mul");
	struct node scales = producer_of(other_input(&scale, cast.outputs[0]));
	struct node add = only_consumer(scale.outputs[0], "Add");
	struct tensor bias = tensor_of(other_input(&add, scale.outputs[0]));
	struct product *product;
	struct tensor *t;

	if (!node_is(matmul, "", "MatMulInteger") || matmul->inputs[0] != quantize->outputs[0] ||
	    matmul->inputs[2] != quantize->outputs[2] || !node_is(&scales, "", "Mul") ||
	    !only_consumer(scales.outputs[0], "Mul").handle ||
	    (scales.inputs[0] == quantize->outputs[1]) ==
		    (scales.inputs[1] == quantize->outputs[1]))
		return false;

	product = begin(unit, matmul);
	t = product->tensors;
	take(unit, &cast);
	take(unit, &scales);
	take(unit, &scale);
	t[X] = tensor_of(quantize->inputs[0]);
	t[W] = tensor_of(matmul->inputs[1]);
	t[W_ZERO] = tensor_of(matmul->inputs[3]);
	t[W_SCALE] = tensor_of(other_input(&scales, quantize->outputs[1]));
	t[Y] = tensor_of(scale.outputs[0]);
	if (!product_is_packed(product) || t[W_SCALE].rank > 1 || t[Y].type != ONNX(FLOAT))
		return false;

	if (bias.data && bias.rank == 1 && bias.dims[0] == t[W].dims[1]) {
		take(unit, &add);
		t[BIAS] = bias;
		t[Y] = tensor_of(add.outputs[0]);
	}
	return finish(product, matmul);
}

/* A DynamicQuantizeLinear whose three results go to such products and nowhere else. */
static bool match_dynamic(struct unit *unit, const struct node *node)
{
	const OrtNode *matmuls[MAX_PRODUCTS], *others[MAX_PRODUCTS];
	size_t count;

	if (!node_is(node, "", "DynamicQuantizeLinear"))
		return false;
	count = consumers_of(node->outputs[0], matmuls, MAX_PRODUCTS);
	if (!count || consumers_of(node->outputs[1], others, MAX_PRODUCTS) != count ||
	    consumers_of(node->outputs[2], others, MAX_PRODUCTS) != count)
		return false;

	take(unit, node);
	for (size_t i = 0; i < count; i++) {
		struct node matmul = node_of(matmuls[i]);

		if (!take_scaled_product(unit, node, &matmul))
			return false;
	}
	return true;
}

/* Asks about the weights and the window. Sizes that vary can only be checked in a run. */
static bool is_supported(const struct product *product, struct npu_device *dev)
{
	struct npu_conv2d_desc desc = {
		.window = product->window,
		.matmul = { .x.type = npu_type_of(&product->tensors[X]), .y.type = NPU_F32 },
	};
	struct npu_weights_desc weights;

	if (!product_is_packed(product))
		return true;
	weights = product_weights(product);
	if (!product->convolution)
		return !npu_matmul_supported(dev, &desc.matmul, &weights);

	desc.window.height = desc.window.kernel_h * desc.window.dilation_h;
	desc.window.width = desc.window.kernel_w * desc.window.dilation_w;
	return !npu_conv2d_supported(dev, &desc, &weights);
}

bool unit_match(struct unit *unit, struct npu_device *dev, const OrtNode *handle)
{
	static bool (*const patterns[])(struct unit * unit, const struct node *node) = {
		match_operator, match_nbits, match_qdq, match_pool, match_dynamic,
	};
	struct node node = node_of(handle);
	bool matched = false;

	for (size_t i = 0; i < sizeof(patterns) / sizeof(patterns[0]) && !matched; i++) {
		unit->num_nodes = 0;
		unit->num_products = 0;
		matched = patterns[i](unit, &node);
	}
	for (size_t i = 0; i < unit->num_products && matched; i++)
		matched = is_supported(&unit->products[i], dev);
	return matched;
}

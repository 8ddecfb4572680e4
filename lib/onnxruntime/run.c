// SPDX-License-Identifier: MIT
/* One run of a product. Threads may share a session, so this changes nothing that outlives it. */
#include <string.h>
#include <sys/param.h>

#include "product.h"

struct run {
	const struct product *product;
	struct npu_device *dev;
	OrtKernelContext *context;
	struct tensor t[NUM_ROLES];
	struct npu_matmul_desc desc;
};

void quantization_of(const struct tensor *tensor, struct npu_input *input)
{
	const struct tensor *scale = tensor + 1, *zero = tensor + 2;

	if (scale->data && tensor_count(scale) == 1)
		input->scale = *(const float *)scale->data;
	else
		input->scales = scale->data;

	if (!zero->data || tensor_count(zero) != 1)
		input->zero_points = zero->data;
	else if (zero->type == ONNX(INT8))
		input->zero_point = (int)*(const int8_t *)zero->data;
	else
		input->zero_point = *(const uint8_t *)zero->data;
}

OrtStatus *check_scale(const struct tensor *scale)
{
	/* libnpu would take it for the default, which is 1. */
	if (scale->data && tensor_count(scale) == 1 && *(const float *)scale->data == 0)
		return ort_fail("a tensor's scale is 0");
	return NULL;
}

static OrtStatus *failure_of(int err)
{
	return err ? ort_fail("%s", npu_last_error()) : NULL;
}

/* Gives y the shape that it has been set to, and its memory. */
static OrtStatus *create_output(struct run *run)
{
	struct tensor *y = &run->t[Y];
	OrtValue *value = NULL;

	return ort->KernelContext_GetOutput(run->context, y->index, y->dims, y->rank, &value) ?:
		       ort->GetTensorMutableData(value, &run->desc.y.data);
}

/* Shapes in the graph can be unknown, so what was matched on them is checked again. */
static OrtStatus *check_vectors(const struct run *run, int64_t n)
{
	const struct tensor *t = run->t;

	for (enum role role = 0; role < NUM_ROLES; role++) {
		int64_t count = tensor_count(&t[role]);

		if (role == X || role == W || !(run->product->fed & 1U << role))
			continue;
		if (role == BIAS ? count != n :
				   count != 1 && (count != n || role < W || role > BIAS))
			return ort_fail(
				"a scale, zero point or bias has %lld elements, for %lld columns",
				(long long)count, (long long)n);
	}
	return check_scale(&t[X_SCALE]) ?: check_scale(&t[W_SCALE]) ?: check_scale(&t[Y_SCALE]);
}

/* The size of @tensor along the batch axis @back from the last, where a missing axis counts as 1. */
static int64_t batch_size(const struct tensor *tensor, int back)
{
	return back < tensor->rank - 2 ? tensor->dims[tensor->rank - 3 - back] : 1;
}

/* Which of @tensor's matrices goes into matrix @item of @y. */
static int64_t broadcast_item(const struct tensor *tensor, const struct tensor *y, int64_t item)
{
	int64_t index = 0, step = 1;

	for (int back = 0; back < y->rank - 2; back++) {
		index += item % batch_size(y, back) % batch_size(tensor, back) * step;
		item /= batch_size(y, back);
		step *= batch_size(tensor, back);
	}
	return index;
}

/* @y has the shape of the result with both matrix axes, which a vector operand drops. */
static OrtStatus *multiply(struct run *run, const struct tensor *y)
{
	const struct tensor *x = &run->t[X], *w = &run->t[W];
	int64_t items = tensor_span(y, 0, y->rank - 2), x_items = tensor_span(x, 0, x->rank - 2);
	int64_t w_items = tensor_span(w, 0, w->rank - 2);
	struct npu_matmul_desc desc = run->desc;
	size_t m = desc.m, n = desc.n, k = desc.k;
	int err = 0;

	if (!tensor_count(y))
		return NULL;
	if (w_items == 1) {
		desc.m = narrow(items * (int64_t)m);
		return failure_of(npu_matmul(run->dev, &desc));
	}
	/* In a batch, libnpu would want a row of scales for each matrix. */
	if (w_items == items && (x_items == items || x_items == 1) && !desc.w.scales &&
	    !desc.w.zero_points) {
		desc.batch = narrow(items);
		desc.x.flags |= x_items == 1 ? NPU_BROADCAST : 0;
		return failure_of(npu_matmul(run->dev, &desc));
	}

	for (int64_t item = 0; item < items && !err; item++) {
		desc.x.data = (const char *)x->data + broadcast_item(x, y, item) * m * k;
		desc.w.data = (const char *)w->data + broadcast_item(w, y, item) * k * n;
		desc.y.data = (char *)run->desc.y.data + item * m * n * element_size(y);
		err = npu_matmul(run->dev, &desc);
	}
	return failure_of(err);
}

static OrtStatus *run_matmul(struct run *run)
{
	const struct product *product = run->product;
	const struct tensor *x = &run->t[X], *w = &run->t[W];
	int64_t m, n = product->n, k, w_rows = product->k;
	struct tensor y = run->t[Y];

	if (x->rank < 1 || (!product->weights && w->rank < 1))
		return ort_fail("a matrix product has a scalar operand");
	m = x->rank > 1 ? x->dims[x->rank - 2 + product->x_transposed] : 1;
	k = x->dims[MAX(x->rank - 1 - product->x_transposed, 0)];
	if (!product->weights) {
		n = w->rank > 1 ? w->dims[w->rank - 1 - product->w_transposed] : 1;
		w_rows = w->dims[MAX(w->rank - 2 + product->w_transposed, 0)];
	}
	if (k != w_rows)
		return ort_fail("cannot multiply rows of %lld elements by a matrix of %lld rows",
				(long long)k, (long long)w_rows);

	y.rank = MAX(MAX(x->rank, w->rank), 2);
	y.dims[y.rank - 2] = m;
	y.dims[y.rank - 1] = n;
	for (int back = 0; back < y.rank - 2; back++) {
		int64_t left = batch_size(x, back), right = batch_size(w, back);

		if (left != right && left != 1 && right != 1)
			return ort_fail("batches of %lld and %lld do not broadcast",
					(long long)left, (long long)right);
		y.dims[y.rank - 3 - back] = left == 1 ? right : left;
	}

	run->t[Y] = y;
	if (x->rank == 1)
		run->t[Y].dims[y.rank - 2] = n;
	run->t[Y].rank -= (x->rank == 1) + (w->rank == 1);
	run->desc.m = narrow(m);
	run->desc.n = narrow(n);
	run->desc.k = narrow(k);
	return check_vectors(run, n) ?: create_output(run) ?: multiply(run, &y);
}

/* Settles the padding along one axis, and gives the size of the result, or less than 1. */
static int64_t slide(enum padding padding, int64_t size, int64_t kernel, int64_t stride,
		     int64_t dilation, uint32_t *before, uint32_t *after)
{
	int64_t reach = (kernel - 1) * dilation + 1;

	if (padding != PAD_EXPLICIT) {
		int64_t total = MAX((howmany(size, stride) - 1) * stride + reach - size, 0);

		*before = (total + (padding == PAD_SAME_LOWER)) / 2;
		*after = total - *before;
	}
	return (size + *before + *after - reach + stride) / stride;
}

/* A convolution, or a pooling. */
static OrtStatus *run_window(struct run *run)
{
	const struct product *product = run->product;
	struct npu_conv2d_desc desc = { .window = product->window };
	struct tensor *x = &run->t[X], *y = &run->t[Y];
	struct npu_window *window = &desc.window;
	int64_t expected = product->k / window->kernel_h / window->kernel_w * window->groups;
	OrtStatus *status;

	if (x->rank != 4)
		return ort_fail("a batch of images needs 4 dimensions, not %d", x->rank);
	if (!product->pooling && x->dims[3] != expected)
		return ort_fail("a convolution needs images of %lld channels", (long long)expected);
	window->height = narrow(x->dims[1]);
	window->width = narrow(x->dims[2]);

	y->rank = 4;
	y->dims[0] = x->dims[0];
	y->dims[3] = product->pooling ? x->dims[3] : product->n;
	y->dims[1] = slide(product->padding, window->height, window->kernel_h, window->stride_h,
			   window->dilation_h, &window->pad_top, &window->pad_bottom);
	y->dims[2] = slide(product->padding, window->width, window->kernel_w, window->stride_w,
			   window->dilation_w, &window->pad_left, &window->pad_right);
	if (y->dims[1] < 1 || y->dims[2] < 1)
		return ort_fail("a %ux%u image is smaller than the kernel", window->height,
				window->width);

	status = check_vectors(run, product->n) ?: create_output(run);
	if (status || !tensor_count(y))
		return status;
	if (product->pooling) {
		max_pool(run->desc.y.data, y, x, window);
		return NULL;
	}
	desc.matmul = run->desc;
	desc.matmul.batch = narrow(x->dims[0]);
	return failure_of(npu_conv2d(run->dev, &desc));
}

static struct npu_input input_of(const struct tensor *tensor, bool transposed)
{
	struct npu_input input = { tensor->data, npu_type_of(tensor),
				   transposed ? NPU_TRANSPOSED : 0 };

	quantization_of(tensor, &input);
	return input;
}

OrtStatus *product_run(const struct product *product, struct npu_device *dev,
		       OrtKernelContext *context)
{
	struct run run = { product, dev, context };
	struct tensor *t = run.t;
	struct npu_input y;

	memcpy(t, product->tensors, sizeof(run.t));
	for (enum role role = 0; role < NUM_ROLES; role++) {
		const OrtValue *value = NULL;
		OrtStatus *status;

		if (!(product->fed & 1U << role))
			continue;
		status = ort->KernelContext_GetInput(context, t[role].index, &value) ?:
				 tensor_read(&t[role], value);
		if (status)
			return status;
	}

	y = input_of(&t[Y], false);
	run.desc = (struct npu_matmul_desc){
		.x = input_of(&t[X], product->x_transposed),
		.weights = product->weights,
		.y = { .type = y.type, .scale = y.scale, .zero_point = y.zero_point },
		.bias = t[BIAS].data,
		.bias_type = npu_type_of(&t[BIAS]),
		.activation = product->relu ? NPU_ACT_RELU : NPU_ACT_NONE,
	};
	run.desc.x.scale *= product->alpha;
	if (!product->weights)
		run.desc.w = input_of(&t[W], product->w_transposed);
	if (t[X].type == ONNX(FLOAT) && !product->bits)
		run.desc.quantize = NPU_QUANTIZE_TENSOR_U8;

	return product->convolution || product->pooling ? run_window(&run) : run_matmul(&run);
}

// SPDX-License-Identifier: MIT
/*
 * The CPU may be emulated, so it keeps away from the elements: files are read
 * straight into device memory, and Fortran order is a transposition that the
 * device does. Fresh pages are slow too, so where rows are independent, X and Y
 * pass through one small buffer each.
 */
#include "product.h"

#include <sys/param.h>

/* About how much of X and Y is in memory at a time. */
#define PIECE_BYTES (8 << 20)
/* Each piece reads all of W, which takes this many rows to pay for. */
#define MIN_PIECE_ROWS 256

struct element {
	enum npu_type type;
	enum npy_kind kind;
	size_t size;
};

static const struct element elements[] = {
	{ NPU_S8, NPY_SIGNED, 1 }, { NPU_U8, NPY_UNSIGNED, 1 }, { NPU_S32, NPY_SIGNED, 4 },
	{ NPU_F32, NPY_FLOAT, 4 }, { NPU_F16, NPY_FLOAT, 2 },
};

enum npu_type device_type(const struct npy *npy)
{
	for (size_t i = 0; i < ARRAY_SIZE(elements); i++)
		if (elements[i].kind == npy->kind && elements[i].size == npy->item_size)
			return elements[i].type;
	return 0;
}

static const struct element *y_element(const struct product *product)
{
	const struct element *element = elements;

	while (element->type != product->desc.y.type)
		element++;
	return element;
}

static size_t count_items(const struct npy_shape *shape)
{
	size_t count = 1;

	for (unsigned int i = 0; i < shape->ndim; i++)
		if (__builtin_mul_overflow(count, shape->dims[i], &count))
			die("the result would be larger than any memory");
	return count;
}

/* Returns the size of the axis @back places before the last. Missing axes have size 1. */
static size_t dim_from_end(const struct npy_shape *shape, unsigned int back)
{
	return back < shape->ndim ? shape->dims[shape->ndim - 1 - back] : 1;
}

/* The device can read one matrix in Fortran order, but not a stack, whose items interleave. */
static bool device_transposes(const struct operand *operand)
{
	return operand->npy.fortran_order && operand->items == 1;
}

static void open_operand(struct operand *operand, struct npu_input *input, bool vector_is_column)
{
	const struct npy_shape *shape = &operand->npy.shape;
	size_t last, before_last;
	bool exchanged;

	open_npy(&operand->npy, operand->path);
	input->type = device_type(&operand->npy);
	if (!input->type || input->type == NPU_S32)
		die("%s: holds %s, but the device multiplies int8, uint8, float16 and float32; convert it with .astype('%s')",
		    operand->path, npy_type_name(&operand->npy),
		    operand->npy.kind == NPY_FLOAT ? "float32" : "int8");
	if (!shape->ndim)
		die("%s: holds a single number, not a matrix", operand->path);

	last = dim_from_end(shape, 0);
	before_last = dim_from_end(shape, 1);
	if (MAX(last, before_last) > UINT32_MAX)
		die("%s: a matrix has at most %u rows or columns", operand->path, UINT32_MAX);
	exchanged = shape->ndim == 1 ? vector_is_column : operand->transposed;
	operand->rows = exchanged ? last : before_last;
	operand->cols = exchanged ? before_last : last;
	operand->batch = *shape;
	operand->batch.ndim = MAX(shape->ndim, 2) - 2;
	operand->items = count_items(&operand->batch);
	if (exchanged != device_transposes(operand))
		input->flags |= NPU_TRANSPOSED;
}

void product_open(struct product *product)
{
	struct operand *x = &product->x, *w = &product->w;
	struct npy_shape *batch = &product->batch, *shape = &product->shape;
	char x_text[NPY_SHAPE_TEXT], w_text[NPY_SHAPE_TEXT];

	open_operand(x, &product->desc.x, false);
	open_operand(w, &product->desc.w, true);
	npy_shape_text(&x->npy.shape, x_text);
	npy_shape_text(&w->npy.shape, w_text);
	if (x->cols != w->rows)
		die("shapes %s and %s do not match: X has %u columns, but W has %u rows%s", x_text,
		    w_text, x->cols, w->rows,
		    x->cols == w->cols && !w->transposed ? "; if W is NxK, add --w-transposed" :
							   "");

	batch->ndim = MAX(x->batch.ndim, w->batch.ndim);
	for (unsigned int back = 0; back < batch->ndim; back++) {
		size_t x_dim = dim_from_end(&x->batch, back), w_dim = dim_from_end(&w->batch, back);

		if (x_dim != w_dim && x_dim != 1 && w_dim != 1)
			die("shapes %s and %s do not match: batches of %zu and %zu do not broadcast",
			    x_text, w_text, x_dim, w_dim);
		batch->dims[batch->ndim - 1 - back] = x_dim == 1 ? w_dim : x_dim;
	}

	*shape = *batch;
	if (x->npy.shape.ndim > 1)
		shape->dims[shape->ndim++] = x->rows;
	if (w->npy.shape.ndim > 1)
		shape->dims[shape->ndim++] = w->cols;
	product->desc.m = x->rows;
	product->desc.k = x->cols;
	product->desc.n = w->cols;
}

size_t product_groups(const struct product *product)
{
	size_t group = product->packing.group;

	return group ? howmany(product->desc.k, group) : 1;
}

/* Returns @input from matrix @item of @operand on. Each matrix has @scales scales of its own. */
static struct npu_input from_item(struct npu_input input, const struct operand *operand,
				  size_t item, size_t scales)
{
	input.data = (const char *)input.data +
		     item * operand->rows * operand->cols * operand->npy.item_size;
	if (input.scales)
		input.scales += item * scales;
	if (input.zero_points)
		input.zero_points = (const uint8_t *)input.zero_points + item * scales;
	return input;
}

static char *load_operand(struct npu_device *dev, struct operand *operand)
{
	struct npy *npy = &operand->npy;
	char *data = device_alloc(dev, npy->count, npy->item_size);

	check_npy(npy, device_transposes(operand) ? npy_read(npy, data, npy->count) :
						    npy_read_c_order(npy, data));
	return data;
}

static bool must_pack(const struct product *product)
{
	return product->packing.store || product->packing.group;
}

/* Makes W, from matrix @item on, the right-hand side of @desc: packed, or as it is. */
static void use_w(const struct product *product, struct npu_matmul_desc *desc, size_t item,
		  bool pack)
{
	size_t scales = desc->n * product_groups(product);
	struct npu_input w = from_item(product->desc.w, &product->w, item, scales);
	struct npu_weights_desc weights = product->packing;

	if (!pack) {
		desc->w = w;
		return;
	}
	weights.type = w.type;
	weights.k = desc->k;
	weights.n = desc->n;
	weights.flags = w.flags & NPU_TRANSPOSED;
	weights.data = w.data;
	weights.scale = w.scale;
	weights.zero_point = w.zero_point;
	weights.scales = w.scales;
	weights.zero_points = w.zero_points;
	if (weights.offsets)
		weights.offsets += item * scales;

	npu_weights_destroy(desc->weights);
	check(npu_weights_create(product->dev, &weights, &desc->weights));
	desc->w = (struct npu_input){ 0 };
}

static bool has_one_x_scale(const struct npu_matmul_desc *desc)
{
	return desc->quantize == NPU_QUANTIZE_TENSOR || desc->quantize == NPU_QUANTIZE_TENSOR_U8;
}

/* Whether any run of X's rows, as the file has them, is a product of its own. */
static bool rows_are_independent(const struct product *product)
{
	const struct npu_matmul_desc *desc = &product->desc;

	return product->w.items == 1 && !product->addend && !product->x.npy.fortran_order &&
	       !desc->x.flags && !desc->x.scales && !desc->x.zero_points && !has_one_x_scale(desc);
}

static void multiply_in_pieces(struct product *product, FILE *output)
{
	struct npu_matmul_desc desc = product->desc;
	struct operand *x = &product->x;
	size_t x_row = x->cols * x->npy.item_size, y_row = desc.n * y_element(product)->size;
	size_t rows = x->items * x->rows;
	size_t piece = MIN(rows, MAX(PIECE_BYTES / (x_row + y_row), MIN_PIECE_ROWS));
	void *x_data = device_alloc(product->dev, piece, x_row);

	desc.x.data = x_data;
	desc.y.data = device_alloc(product->dev, piece, y_row);
	/* Packing doubles the memory that W takes, so it has to save some work. */
	use_w(product, &desc, 0, must_pack(product) || piece < rows);

	for (; rows; rows -= desc.m) {
		desc.m = MIN(rows, piece);
		check_npy(&x->npy, npy_read(&x->npy, x_data, (size_t)desc.m * x->cols));
		check(npu_matmul(product->dev, &desc));
		output_write(output, desc.y.data, desc.m * y_row);
	}
}

/* Returns which matrix of @operand goes into item @item of Y. */
static size_t source_item(const struct product *product, const struct operand *operand, size_t item)
{
	size_t source = 0, stride = 1;

	for (unsigned int back = 0; back < operand->batch.ndim; back++) {
		size_t y_dim = dim_from_end(&product->batch, back);
		size_t dim = dim_from_end(&operand->batch, back);

		source += item % y_dim % dim * stride;
		item /= y_dim;
		stride *= dim;
	}
	return source;
}

/*
 * In one operation, the device either steps through an operand or repeats one
 * matrix of it. Sets the batch to all the last axes that fit that rule.
 */
static void choose_batch(struct product *product)
{
	struct npu_matmul_desc *desc = &product->desc;
	bool x_repeats = false, w_repeats = false;

	desc->batch = 1;
	for (unsigned int back = 0; back < product->batch.ndim; back++) {
		size_t dim = dim_from_end(&product->batch, back);
		bool x_lacks = dim_from_end(&product->x.batch, back) == 1;
		bool w_lacks = dim_from_end(&product->w.batch, back) == 1;

		if (dim == 1)
			continue;
		if (desc->batch > 1 && (x_lacks != x_repeats || w_lacks != w_repeats))
			break;
		if ((must_pack(product) && !w_lacks) || dim * desc->batch > UINT32_MAX)
			break;
		x_repeats = x_lacks;
		w_repeats = w_lacks;
		desc->batch *= dim;
	}
	if (has_one_x_scale(desc) && product->x.items != (x_repeats ? 1 : desc->batch))
		die("--quantize: these batches take several operations, so X cannot have one scale; use row");
	desc->x.flags |= x_repeats ? NPU_BROADCAST : 0;
	desc->w.flags |= w_repeats ? NPU_BROADCAST : 0;
}

static void multiply_whole(struct product *product, FILE *output)
{
	size_t count = count_items(&product->shape), items = count_items(&product->batch);
	size_t size = y_element(product)->size, w_in_use = SIZE_MAX;
	size_t y_bytes = (size_t)product->desc.m * product->desc.n * size;
	char *y = device_alloc(product->dev, count, size);
	struct npu_matmul_desc desc;

	choose_batch(product);
	product->desc.x.data = load_operand(product->dev, &product->x);
	if (product->addend)
		check_npy(product->addend, npy_read_c_order(product->addend, y));

	desc = product->desc;
	for (size_t item = 0; item < items; item += desc.batch) {
		size_t x_item = source_item(product, &product->x, item);
		size_t w_item = source_item(product, &product->w, item);

		if (w_item != w_in_use)
			use_w(product, &desc, w_item, must_pack(product));
		w_in_use = w_item;
		desc.x = from_item(product->desc.x, &product->x, x_item, desc.m);
		desc.y.data = y + item * y_bytes;
		check(npu_matmul(product->dev, &desc));
	}
	output_write(output, y, count * size);
}

void product_write(struct product *product, const char *path)
{
	FILE *output = output_open(path);

	npy_write_header(output, y_element(product)->kind, y_element(product)->size,
			 &product->shape);
	if (count_items(&product->shape)) {
		product->desc.w.data = load_operand(product->dev, &product->w);
		if (rows_are_independent(product))
			multiply_in_pieces(product, output);
		else
			multiply_whole(product, output);
	}
	output_commit(output);
}

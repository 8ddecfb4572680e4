// SPDX-License-Identifier: MIT
/* Matmul and convolution: for each row of x, read it, convert it, and take each column's sum. */
#include "elements.h"
#include "numbers.h"
#include "output.h"
#include "quantize.h"
#include "ref.h"
#include "weights.h"

/**
 * struct product - A product being computed.
 * @desc: Its descriptor, with the defaults filled in. For a convolution, m counts output pixels.
 * @window: For a convolution, the geometry with the defaults filled in. Otherwise NULL.
 * @shares: The convolution's groups, or 1.
 * @x_rows: Rows in an item of x: for a convolution, the image's pixels.
 * @x_columns: Its columns: for a convolution, the channels.
 * @tensor: The range of all of x.
 * @w: The weights of the current item.
 * @x: The current row.
 */
struct product {
	struct npu_matmul_desc desc;
	const struct npu_window *window;
	size_t shares;
	size_t x_rows;
	size_t x_columns;
	struct ref_range tensor;
	struct ref_weights w;
	struct ref_vector x;
};

static uint32_t output_size(uint64_t padded, uint32_t kernel, uint32_t stride, uint32_t dilation)
{
	return (padded - (uint64_t)(dilation ?: 1) * (kernel - 1) - 1) / (stride ?: 1) + 1;
}

uint32_t ref_output_height(const struct npu_window *window)
{
	return output_size(window->pad_top + window->height + window->pad_bottom, window->kernel_h,
			   window->stride_h, window->dilation_h);
}

uint32_t ref_output_width(const struct npu_window *window)
{
	return output_size(window->pad_left + window->width + window->pad_right, window->kernel_w,
			   window->stride_w, window->dilation_w);
}

static float x_at(const struct product *p, size_t item, size_t row, size_t column)
{
	return ref_input_at(&p->desc.x, p->x_rows, p->x_columns, item, row, column);
}

/* Element @i of the patch that an output pixel sees in one share of the channels. */
static float patch_at(const struct product *p, size_t item, size_t pixel, size_t share, size_t i)
{
	const struct npu_window *window = p->window;
	size_t channels = p->x_columns / p->shares, tap = i / channels;
	size_t out_width = ref_output_width(window);
	/* Above or left of the image, these wrap to far beyond it. */
	size_t y = pixel / out_width * window->stride_h +
		   tap / window->kernel_w * window->dilation_h - window->pad_top;
	size_t x = pixel % out_width * window->stride_w +
		   tap % window->kernel_w * window->dilation_w - window->pad_left;

	if (y >= window->height || x >= window->width)
		return p->desc.x.zero_point;
	return x_at(p, item, y * window->width + x, share * channels + i % channels);
}

static struct ref_range tensor_range(const struct product *p)
{
	struct ref_range range = {};

	for (size_t item = 0; item < p->desc.batch; item++)
		for (size_t row = 0; row < p->x_rows; row++)
			for (size_t column = 0; column < p->x_columns; column++)
				ref_range_add(&range, x_at(p, item, row, column));
	return range;
}

static void quantize_row(struct product *p)
{
	enum npu_quantize by = p->desc.quantize;
	struct ref_range range = by == NPU_QUANTIZE_ROW ? ref_range_of(p->x.floats, p->w.k) :
							  p->tensor;

	for (size_t g = 0; g < p->w.groups; g++) {
		size_t first = g * p->w.group, length = ref_group_length(&p->w, g);
		struct ref_quantizer quantizer;

		if (by == NPU_QUANTIZE_GROUP)
			range = ref_range_of(p->x.floats + first, length);
		quantizer = ref_quantizer_for(by == NPU_QUANTIZE_TENSOR_U8 ? NPU_U8 : NPU_S8,
					      range);
		p->x.scales[g] = quantizer.scale;
		for (size_t i = first; i < first + length; i++)
			p->x.integers[i] = ref_quantizer_apply(&quantizer, p->x.floats[i]);
	}
}

static void read_row(struct product *p, size_t item, size_t row, size_t share)
{
	const struct npu_input *x = &p->desc.x;
	size_t index = (x->flags & NPU_BROADCAST ? 0 : item * p->x_rows) + row;
	float scale = x->scales ? ref_load_float(NPU_F32, x->scales, index) : ref_scale(x->scale);
	int zero_point = x->zero_points ? ref_load_integer(x->type, x->zero_points, index) :
					  x->zero_point;

	for (size_t i = 0; i < p->w.k; i++)
		p->x.floats[i] = p->window ? patch_at(p, item, row, share, i) :
					     x_at(p, item, row, i);

	if (ref_is_float(x->type) && p->w.sum != REF_SUM_BF16) {
		quantize_row(p);
		return;
	}
	for (size_t g = 0; g < p->w.groups; g++)
		p->x.scales[g] = scale;
	for (size_t i = 0; i < p->w.k; i++) {
		if (p->w.sum == REF_SUM_BF16)
			p->x.floats[i] = ref_bf16_operand(p->x.floats[i] - zero_point);
		else
			p->x.integers[i] = (int)p->x.floats[i] - zero_point;
	}
}

static int64_t integer_sum(const int16_t *x, const int16_t *w, size_t length)
{
	int64_t sum = 0;

	for (size_t i = 0; i < length; i++)
		sum += x[i] * w[i];
	return sum;
}

static float block_sum(const struct product *p, const struct ref_vector *w)
{
	float value = 0;

	for (size_t g = 0; g < p->w.groups; g++) {
		size_t first = g * p->w.group, length = ref_group_length(&p->w, g);
		const int16_t *x = p->x.integers + first;
		int64_t dot = integer_sum(x, w->integers + first, length);
		int total = 0;

		value = value + ((float)dot * w->scales[g]) * p->x.scales[g];
		if (!w->offsets)
			continue;
		for (size_t i = 0; i < length; i++)
			total += x[i];
		value = value + w->offsets[g] * ((float)total * p->x.scales[g]);
	}
	return value;
}

static float bf16_sum(const float *x, const float *w, size_t length)
{
	float sum = 0;

	for (size_t i = 0; i < length; i += 2) {
		if (i + 1 < length)
			sum = ref_bf16_fma(x[i + 1], w[i + 1], sum);
		sum = ref_bf16_fma(x[i], w[i], sum);
	}
	return sum;
}

static int compute_element(const struct product *p, void *y_row, size_t j)
{
	const struct ref_vector *x = &p->x, *w = &p->w.columns[j];
	float value;

	if (p->w.sum == REF_SUM_INTEGER)
		return ref_output_integer(&p->desc, y_row, j,
					  integer_sum(x->integers, w->integers, p->w.k),
					  x->scales[0], w->scales[0]);
	if (p->w.sum == REF_SUM_BLOCK)
		value = block_sum(p, w);
	else
		value = bf16_sum(x->floats, w->floats, p->w.k) * (x->scales[0] * w->scales[0]);
	ref_output_real(&p->desc, y_row, j, value);
	return 0;
}

static int compute_item(struct product *p, size_t item, const struct npu_weights_desc *weights)
{
	size_t width = weights->n / p->shares;
	int err = 0;

	ref_weights_init(&p->w, weights);
	ref_vector_init(&p->x, &p->w);
	for (size_t row = 0; row < p->desc.m; row++) {
		void *y_row = ref_output_row(&p->desc.y, p->desc.m, weights->n, item, row);

		for (size_t share = 0; share < p->shares; share++) {
			read_row(p, item, row, share);
			for (size_t j = share * width; j < (share + 1) * width; j++)
				err = compute_element(p, y_row, j) ?: err;
		}
	}
	ref_vector_fini(&p->x);
	ref_weights_fini(&p->w);
	return err;
}

/* One item of an ordinary w acts as weights without groups. */
static struct npu_weights_desc ordinary_weights(const struct npu_matmul_desc *desc, size_t item)
{
	const struct npu_input *w = &desc->w;
	size_t first = w->flags & NPU_BROADCAST ? 0 : item * desc->n;

	return (struct npu_weights_desc){
		.type = w->type,
		.k = desc->k,
		.n = desc->n,
		.flags = w->flags & NPU_TRANSPOSED,
		.data = ref_input_item(w, desc->k, desc->n, item),
		.stride = w->stride,
		.scale = w->scale,
		.zero_point = w->zero_point,
		.scales = w->scales ? w->scales + first : NULL,
		.zero_points = w->zero_points ? w->zero_points + first : NULL,
	};
}

static int compute(struct product *p, const struct npu_weights_desc *packed)
{
	struct npu_matmul_desc *desc = &p->desc;
	struct npu_weights_desc weights = packed ? *packed : ordinary_weights(desc, 0);
	enum ref_sum sum = ref_sum_of(&weights);
	int err = 0;

	desc->batch = desc->batch ?: 1;
	if (!desc->bias_type)
		desc->bias_type = ref_is_8_bit(desc->x.type) && sum == REF_SUM_INTEGER ? NPU_S32 :
											 NPU_F32;
	if (desc->quantize == NPU_QUANTIZE_DEFAULT)
		desc->quantize = sum == REF_SUM_BLOCK ? NPU_QUANTIZE_GROUP : NPU_QUANTIZE_ROW;
	if (desc->quantize == NPU_QUANTIZE_TENSOR || desc->quantize == NPU_QUANTIZE_TENSOR_U8)
		p->tensor = tensor_range(p);

	for (size_t item = 0; item < desc->batch && !err; item++) {
		if (!packed)
			weights = ordinary_weights(desc, item);
		err = compute_item(p, item, &weights);
	}
	return err;
}

int ref_matmul(const struct npu_matmul_desc *desc, const struct npu_weights_desc *weights)
{
	struct product p = {
		.desc = *desc,
		.shares = 1,
		.x_rows = desc->m,
		.x_columns = weights ? weights->k : desc->k,
	};

	return compute(&p, weights);
}

int ref_conv2d(const struct npu_conv2d_desc *desc, const struct npu_weights_desc *weights)
{
	struct npu_window window = desc->window;
	size_t k = weights ? weights->k : desc->matmul.k;
	struct product p = {
		.desc = desc->matmul,
		.window = &window,
		.shares = window.groups ?: 1,
		.x_rows = (size_t)window.height * window.width,
	};

	window.stride_h = window.stride_h ?: 1;
	window.stride_w = window.stride_w ?: 1;
	window.dilation_h = window.dilation_h ?: 1;
	window.dilation_w = window.dilation_w ?: 1;
	p.x_columns = k / window.kernel_h / window.kernel_w * p.shares;
	p.desc.m = ref_output_height(&window) * ref_output_width(&window);
	return compute(&p, weights);
}

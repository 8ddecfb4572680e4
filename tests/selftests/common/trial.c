// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Scales are drawn so that x and the results are real numbers around 1. Most
 * results then neither saturate nor vanish, and any wrong term changes them.
 */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <ref/elements.h>
#include <ref/gguf.h>
#include <ref/weights.h>

#include "trial.h"

/* The size of a typical element of @type, before scaling. */
static float magnitude(enum npu_type type)
{
	if (ref_is_float(type))
		return 1;
	return ref_is_8_bit(type) ? 100 : 6;
}

static float typical_weight(uint32_t k)
{
	return 1 / sqrtf(MAX(k, 1));
}

static int draw_zero_point(struct draw *draw, enum npu_type type)
{
	int min = ref_type_min(type), max = ref_type_max(type);

	return ONE_OF(draw, 0, min, max, (min + max + 1) / 2, draw_int(draw, min, max));
}

/* Draws the scales and zero points of @input, which has @count rows or columns to give them to. */
static void draw_parameters(struct draw *draw, struct npu_input *input, size_t count, float typical)
{
	bool integer = !ref_is_float(input->type);

	typical /= magnitude(input->type);
	if (count && one_in(draw, 2))
		input->scales = draw_scales(draw, count, typical);
	else if (integer || one_in(draw, 2))
		input->scale = draw_scale(draw, typical) * (one_in(draw, 8) ? -1 : 1);

	if (integer && count && one_in(draw, 3))
		input->zero_points = draw_bytes(draw, count);
	else if (integer)
		input->zero_point = draw_zero_point(draw, input->type);
}

/* Draws a @rows by @columns operand, which may have any of @flags. */
static struct npu_input draw_operand(struct draw *draw, struct shape shape, uint32_t flags,
				     float typical)
{
	struct npu_input input;

	flags &= ONE_OF(draw, 0, 0, NPU_TRANSPOSED) | ONE_OF(draw, 0, 0, NPU_BROADCAST);
	if (flags & NPU_TRANSPOSED)
		shape = (struct shape){ shape.type, shape.columns, shape.rows, shape.items };
	if (flags & NPU_BROADCAST)
		shape.items = 1;
	input = draw_matrix(draw, shape, typical);
	input.flags = flags;
	return input;
}

static void draw_gguf(struct draw *draw, struct npu_weights_desc *weights)
{
	enum npu_type type = draw_int(draw, NPU_Q8_0, weights->k % 256 ? NPU_Q5_0 : NPU_Q6_K);
	const struct ref_gguf_format *format = ref_gguf_format(type);
	struct npu_input rows = draw_matrix(draw, (struct shape){ type, weights->n, weights->k, 1 },
					    1);
	size_t row_bytes = ref_row_bytes(type, weights->k);
	float typical = typical_weight(weights->k) / (format->elements == 32 ? 16 : 512);

	for (size_t j = 0; j < weights->n; j++) {
		char *row = (char *)rows.data + j * (rows.stride ?: row_bytes);

		for (size_t at = 0; at < row_bytes; at += format->bytes)
			draw_floats(draw, NPU_F16, row + at + format->scale_at, 1 + format->has_min,
				    typical);
	}
	weights->type = type;
	weights->data = rows.data;
	weights->stride = rows.stride;
}

static void draw_packed(struct draw *draw, struct npu_weights_desc *weights, enum weights_kind kind)
{
	bool integer = kind == WEIGHTS_INTEGER || kind == WEIGHTS_GROUPED;
	enum npu_type type = integer ? ONE_OF(draw, NPU_S8, NPU_S8, NPU_U8, NPU_S4, NPU_U4) :
				       draw_float_type(draw);
	float typical = typical_weight(weights->k);
	struct npu_input w = draw_operand(draw, (struct shape){ type, weights->k, weights->n, 1 },
					  NPU_TRANSPOSED, typical);
	size_t scales = weights->n;

	if (kind == WEIGHTS_GROUPED || (kind == WEIGHTS_QUANTIZED && one_in(draw, 2))) {
		weights->group = 16 * ONE_OF(draw, 1, 2, 2, 4, 8, 16, draw_int(draw, 1, 16));
		scales *= howmany(weights->k, weights->group);
	}
	if (kind == WEIGHTS_QUANTIZED)
		weights->store = ONE_OF(draw, NPU_S8, NPU_S4);
	else
		draw_parameters(draw, &w, scales, integer ? typical : 1);
	if (kind == WEIGHTS_BF16 && one_in(draw, 2))
		weights->store = NPU_BF16;
	if (kind == WEIGHTS_GROUPED && one_in(draw, 2))
		weights->offsets = draw_scales(draw, scales, typical / 4);

	weights->type = type;
	weights->flags = w.flags;
	weights->data = w.data;
	weights->stride = w.stride;
	weights->scale = w.scale;
	weights->zero_point = w.zero_point;
	weights->scales = w.scales;
	weights->zero_points = w.zero_points;
}

static size_t items_of(const struct npu_matmul_desc *desc, const struct npu_input *input)
{
	return input->flags & NPU_BROADCAST ? 1 : MAX(desc->batch, 1);
}

static void draw_ordinary(struct draw *draw, struct trial *trial)
{
	struct npu_matmul_desc *desc = &trial->conv.matmul;
	enum npu_type type = ONE_OF(draw, NPU_S8, NPU_U8, draw_float_type(draw),
				    draw_float_type(draw));
	float typical = typical_weight(trial->weights.k);

	trial->weights.type = type;
	desc->k = trial->weights.k;
	desc->n = trial->weights.n;
	desc->w = draw_operand(draw, (struct shape){ type, desc->k, desc->n, MAX(desc->batch, 1) },
			       NPU_TRANSPOSED | NPU_BROADCAST, typical);
	draw_parameters(draw, &desc->w, items_of(desc, &desc->w) * desc->n,
			ref_is_float(type) ? 1 : typical);
}

void trial_draw_weights(struct draw *draw, struct trial *trial, uint32_t k, uint32_t n)
{
	trial->weights = (struct npu_weights_desc){ .k = k, .n = n };
	if (trial->kind == WEIGHTS_ORDINARY)
		draw_ordinary(draw, trial);
	else if (trial->kind == WEIGHTS_GGUF)
		draw_gguf(draw, &trial->weights);
	else
		draw_packed(draw, &trial->weights, trial->kind);
}

void trial_draw_input(struct draw *draw, struct trial *trial)
{
	const struct npu_window *window = &trial->conv.window;
	struct npu_matmul_desc *desc = &trial->conv.matmul;
	enum ref_sum sum = ref_sum_of(&trial->weights);
	bool integer = one_in(draw, 4) != (sum == REF_SUM_INTEGER);
	struct shape shape = {
		.type = integer ? ONE_OF(draw, NPU_S8, NPU_U8) : draw_float_type(draw),
		.rows = desc->m,
		.columns = trial->weights.k,
		.items = MAX(desc->batch, 1),
	};

	if (is_conv(trial)) {
		shape.rows = window->height * window->width;
		shape.columns /= window->kernel_h * window->kernel_w;
		shape.columns *= MAX(window->groups, 1);
	}
	desc->x = draw_operand(draw, shape, NPU_BROADCAST | (is_conv(trial) ? 0 : NPU_TRANSPOSED),
			       1);
	if (integer || sum == REF_SUM_BF16)
		draw_parameters(draw, &desc->x, items_of(desc, &desc->x) * desc->m, 1);
	else
		desc->quantize = ONE_OF(draw, NPU_QUANTIZE_DEFAULT, NPU_QUANTIZE_ROW,
					sum == REF_SUM_BLOCK ? NPU_QUANTIZE_GROUP :
							       NPU_QUANTIZE_ROW,
					NPU_QUANTIZE_TENSOR, NPU_QUANTIZE_TENSOR_U8);
}

static void draw_bias(struct draw *draw, struct trial *trial, enum npu_type type)
{
	int bound = draw->wild && one_in(draw, 4) ? INT32_MAX : 20000;
	uint32_t n = trial->weights.n;
	void *bias = draw_bytes(draw, 4 * n);

	if (type == NPU_F32)
		draw_floats(draw, NPU_F32, bias, n, 0.5f);
	for (size_t j = 0; type == NPU_S32 && j < n; j++)
		memcpy(bias + 4 * j, &(int32_t){ draw_int(draw, -bound, bound) }, 4);
	trial->conv.matmul.bias = bias;
}

void trial_draw_activation(struct draw *draw, enum npu_activation *activation, float *min,
			   float *max)
{
	*activation = draw_int(draw, NPU_ACT_NONE,
			       one_in(draw, 2) ? NPU_ACT_CLAMP : NPU_ACT_HARD_SWISH);
	if (*activation == NPU_ACT_CLAMP) {
		*min = draw_int(draw, -20, 4) / 8.0f;
		*max = one_in(draw, 8) ? INFINITY : *min + draw_int(draw, 0, 40) / 10.0f;
	}
}

void trial_draw_stages(struct draw *draw, struct trial *trial, bool feeds_layer)
{
	struct npu_matmul_desc *desc = &trial->conv.matmul;
	bool plain = ref_is_8_bit(desc->x.type) && ref_sum_of(&trial->weights) == REF_SUM_INTEGER;
	struct npu_output *y = &desc->y;
	enum npu_type bias_type = NPU_F32;

	y->type = one_in(draw, plain ? 2 : 4) ? ONE_OF(draw, NPU_S8, NPU_U8) :
						draw_float_type(draw);
	if (plain && !feeds_layer && one_in(draw, 4))
		y->type = NPU_S32;
	if (!feeds_layer && (y->type == NPU_S32 || y->type == NPU_F32) && one_in(draw, 3))
		y->flags = NPU_ACCUMULATE;
	if (ref_is_8_bit(y->type)) {
		y->scale = draw_scale(draw, 1 / 32.0f);
		y->zero_point = draw_zero_point(draw, y->type);
	}

	if (y->type == NPU_S32 || (plain && !one_in(draw, 4)))
		bias_type = NPU_S32;
	if (one_in(draw, 2)) {
		draw_bias(draw, trial, bias_type);
		if ((plain && bias_type == NPU_F32) || one_in(draw, 2))
			desc->bias_type = bias_type;
	}

	if (y->type == NPU_S32) {
		desc->activation = ONE_OF(draw, NPU_ACT_NONE, NPU_ACT_NONE, NPU_ACT_RELU);
	} else if (ref_is_8_bit(y->type) && one_in(draw, 8)) {
		desc->activation = NPU_ACT_TABLE;
		desc->table = draw_bytes(draw, 256);
	} else if (!one_in(draw, 3)) {
		trial_draw_activation(draw, &desc->activation, &desc->min, &desc->max);
	}
	if (ref_is_8_bit(y->type) && bias_type == NPU_S32 &&
	    (desc->activation <= NPU_ACT_CLAMP || desc->table))
		desc->rounding = ONE_OF(draw, NPU_ROUND_NEAREST_EVEN, NPU_ROUND_GEMMLOWP);
}

struct trial trial_of_shape(struct draw *draw, enum weights_kind kind, uint32_t m, uint32_t k,
			    uint32_t n, uint32_t batch)
{
	struct trial trial = { .kind = kind, .conv.matmul = { .m = m, .batch = batch } };

	trial_draw_weights(draw, &trial, kind == WEIGHTS_GGUF ? roundup(k, 32) : k, n);
	trial_draw_input(draw, &trial);
	trial_draw_stages(draw, &trial, false);
	return trial;
}

static void show_input(const char *name, const struct npu_input *input)
{
	printf("#   %s: type %d, flags %u, strides %zu %zu, scale %a%s, zero point %d%s\n", name,
	       input->type, input->flags, input->stride, input->batch_stride, input->scale,
	       input->scales ? " (array)" : "", input->zero_point,
	       input->zero_points ? " (array)" : "");
}

void trial_show(const struct draw *draw, const struct trial *trial)
{
	const struct npu_weights_desc *w = &trial->weights;
	const struct npu_window *window = &trial->conv.window;
	const struct npu_matmul_desc *desc = &trial->conv.matmul;

	printf("# m %u, k %u, n %u, batch %u, quantize %d%s%s\n", desc->m, w->k, w->n, desc->batch,
	       desc->quantize, draw->recorded ? ", recorded" : "", draw->wild ? ", wild" : "");
	if (is_conv(trial))
		printf("#   image %ux%u, kernel %ux%u, stride %ux%u, dilation %ux%u, pad %u %u %u %u, groups %u\n",
		       window->height, window->width, window->kernel_h, window->kernel_w,
		       window->stride_h, window->stride_w, window->dilation_h, window->dilation_w,
		       window->pad_top, window->pad_left, window->pad_bottom, window->pad_right,
		       window->groups);
	show_input("x", &desc->x);
	if (trial->kind == WEIGHTS_ORDINARY)
		show_input("w", &desc->w);
	else
		printf("#   weights: type %d, flags %u, stride %zu, store %d, group %u, scale %a%s, zero point %d%s%s\n",
		       w->type, w->flags, w->stride, w->store, w->group, w->scale,
		       w->scales ? " (array)" : "", w->zero_point, w->zero_points ? " (array)" : "",
		       w->offsets ? ", offsets" : "");
	printf("#   y: type %d, flags %u, scale %a, zero point %d, %s %d, activation %d, rounding %d\n",
	       desc->y.type, desc->y.flags, desc->y.scale, desc->y.zero_point,
	       desc->bias ? "bias of type" : "no bias, type", desc->bias_type, desc->activation,
	       desc->rounding);
}

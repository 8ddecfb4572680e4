// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "activation.h"
#include "elements.h"
#include "numbers.h"
#include "output.h"

static bool has_bias(const struct npu_matmul_desc *desc, enum npu_type type)
{
	return desc->bias && desc->bias_type == type;
}

static void store_byte(const struct npu_matmul_desc *desc, uint8_t *row, size_t j, uint8_t bits)
{
	row[j] = desc->activation == NPU_ACT_TABLE ? ((const uint8_t *)desc->table)[bits] : bits;
}

void ref_output_float(const struct npu_output *output, void *row, size_t j, float value)
{
	if (output->flags & NPU_ACCUMULATE)
		value = ref_load_float(output->type, row, j) + value;
	ref_store_float(output->type, row, j, value);
}

void ref_output_real(const struct npu_matmul_desc *desc, void *row, size_t j, float value)
{
	float bias = has_bias(desc, NPU_F32) ? ref_load_float(NPU_F32, desc->bias, j) : 0;
	const struct npu_output *y = &desc->y;

	value = ref_activate(desc->activation, value + (bias + 0), desc->min, desc->max);
	if (ref_is_float(y->type))
		ref_output_float(y, row, j, value);
	else
		store_byte(desc, row, j,
			   ref_quantize(value / ref_scale(y->scale), y->zero_point,
					ref_type_min(y->type), ref_type_max(y->type)));
}

static int output_sum(const struct npu_matmul_desc *desc, void *row, size_t j, int32_t sum)
{
	if (desc->activation == NPU_ACT_RELU)
		sum = MAX(sum, 0);
	if (desc->y.flags & NPU_ACCUMULATE &&
	    __builtin_add_overflow(sum, ref_load_integer(NPU_S32, row, j), &sum))
		return -EOVERFLOW;
	memcpy(row + 4 * j, &sum, sizeof(sum));
	return 0;
}

static bool is_requantized(const struct npu_matmul_desc *desc)
{
	return ref_is_8_bit(desc->y.type) && ref_is_8_bit(desc->x.type) &&
	       !has_bias(desc, NPU_F32) &&
	       (desc->activation == NPU_ACT_NONE || desc->activation == NPU_ACT_RELU ||
		desc->activation == NPU_ACT_CLAMP || desc->activation == NPU_ACT_TABLE);
}

static int requantize(const struct npu_matmul_desc *desc, int32_t sum, float x_scale, float w_scale)
{
	int type_min = ref_type_min(desc->y.type), type_max = ref_type_max(desc->y.type);
	int low = type_min, high = type_max, zero_point = desc->y.zero_point;
	float y_scale = ref_scale(desc->y.scale);
	int64_t scaled;

	if (desc->activation == NPU_ACT_RELU)
		low = zero_point;
	if (desc->activation == NPU_ACT_CLAMP) {
		low = ref_quantize(desc->min / y_scale, zero_point, type_min, type_max);
		high = ref_quantize(desc->max / y_scale, zero_point, type_min, type_max);
	}
	if (desc->rounding == NPU_ROUND_NEAREST_EVEN)
		return ref_quantize((float)sum * ((x_scale * w_scale) / y_scale), zero_point, low,
				    high);

	scaled = ref_gemmlowp_scale(sum, (double)x_scale * w_scale / y_scale) + zero_point;
	return MIN(MAX(scaled, low), high);
}

int ref_output_integer(const struct npu_matmul_desc *desc, void *row, size_t j, int64_t sum,
		       float x_scale, float w_scale)
{
	if (has_bias(desc, NPU_S32))
		sum += ref_load_integer(NPU_S32, desc->bias, j);
	if (sum < INT32_MIN || sum > INT32_MAX)
		return -EOVERFLOW;

	if (desc->y.type == NPU_S32)
		return output_sum(desc, row, j, sum);
	if (is_requantized(desc))
		store_byte(desc, row, j, requantize(desc, sum, x_scale, w_scale));
	else
		ref_output_real(desc, row, j, (float)sum * (x_scale * w_scale));
	return 0;
}

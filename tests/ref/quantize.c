// SPDX-License-Identifier: MIT
#include <math.h>

#include "numbers.h"
#include "quantize.h"

void ref_range_add(struct ref_range *range, float value)
{
	if (!isfinite(value))
		range->unbounded = true;
	else if (value < range->low)
		range->low = value;
	else if (value > range->high)
		range->high = value;
}

struct ref_range ref_range_of(const float *values, size_t count)
{
	struct ref_range range = {};

	for (size_t i = 0; i < count; i++)
		ref_range_add(&range, values[i]);
	return range;
}

struct ref_quantizer ref_quantizer_for(enum npu_type type, struct ref_range range)
{
	float extreme = range.high > -range.low ? range.high : range.low;
	struct ref_quantizer quantizer = { .type = type };

	if (type == NPU_S8) {
		quantizer.scale = fabsf(extreme) / 127;
		quantizer.reciprocal = 127 / fabsf(extreme);
	} else if (type == NPU_S4) {
		quantizer.scale = extreme / -8;
		quantizer.reciprocal = -8 / extreme;
	} else {
		quantizer.scale = (range.high - range.low) / 255;
		if (quantizer.scale == 0)
			quantizer.scale = 1;
		quantizer.zero_point = ref_quantize(-range.low / quantizer.scale, 0, 0, 255);
	}
	if (isinf(quantizer.reciprocal) || range.unbounded)
		quantizer.reciprocal = 0;
	if (range.unbounded)
		quantizer.scale = NAN;
	return quantizer;
}

int ref_quantizer_apply(const struct ref_quantizer *quantizer, float value)
{
	int zero_point = quantizer->zero_point;

	if (quantizer->type == NPU_S8)
		return ref_quantize(value * quantizer->reciprocal, 0, -127, 127);
	if (quantizer->type == NPU_S4)
		return ref_quantize(value * quantizer->reciprocal, 0, -8, 7);
	return ref_quantize(value / quantizer->scale, zero_point, 0, 255) - zero_point;
}

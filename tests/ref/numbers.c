// SPDX-License-Identifier: MIT
/*
 * Formats are handled as the numbers that they stand for, with ldexp() and
 * nearbyint(), so that these share no bit trick with the device.
 */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "numbers.h"

/* A 16-bit IEEE format: a sign, 15 - @fraction_bits of exponent, and the fraction. */
static float decode(uint16_t bits, int fraction_bits)
{
	int exponent_max = (1 << (15 - fraction_bits)) - 1;
	int exponent = (bits >> fraction_bits) & exponent_max;
	int fraction = bits & ((1 << fraction_bits) - 1);
	int bias = exponent_max / 2;
	float magnitude;

	if (exponent == exponent_max)
		magnitude = fraction ? NAN : INFINITY;
	else if (exponent == 0)
		magnitude = ldexpf(fraction, 1 - bias - fraction_bits);
	else
		magnitude = ldexpf((1 << fraction_bits) + fraction,
				   exponent - bias - fraction_bits);
	return bits & 0x8000 ? -magnitude : magnitude;
}

static uint16_t encode(float value, int fraction_bits)
{
	int exponent_max = (1 << (15 - fraction_bits)) - 1;
	int infinity = exponent_max << fraction_bits;
	int sign = signbit(value) ? 0x8000 : 0;
	int bias = exponent_max / 2;
	int exponent, steps, bits;

	if (isnan(value))
		return infinity | 1 << (fraction_bits - 1);
	if (isinf(value))
		return sign | infinity;

	exponent = fabsf(value) < ldexpf(1, 1 - bias) ? 1 - bias : ilogbf(value);
	steps = (int)nearbyint(ldexp(fabsf(value), fraction_bits - exponent));
	/* The leading one of a normal number, and any carry, count into the exponent. */
	bits = ((exponent + bias - 1) << fraction_bits) + steps;
	return sign | (bits < infinity ? bits : infinity);
}

float ref_f16_to_f32(uint16_t half)
{
	return decode(half, 10);
}

float ref_bf16_to_f32(uint16_t brain)
{
	return decode(brain, 7);
}

uint16_t ref_f32_to_f16(float value)
{
	return encode(value, 10);
}

uint16_t ref_f32_to_bf16(float value)
{
	return encode(value, 7);
}

float ref_bf16_operand(float value)
{
	value = ref_bf16_to_f32(ref_f32_to_bf16(value));
	return fabsf(value) < FLT_MIN ? copysignf(0, value) : value;
}

float ref_bf16_fma(float x, float w, float sum)
{
	float result = fmaf(x, w, sum), magnified;

	if (!(fabsf(result) <= FLT_MIN))
		return result;
	/* Round to 24 bits where the exponent has room, as if it had no lower bound. */
	magnified = (float)(((double)x * w + sum) * 0x1p64);
	return fabsf(magnified) < FLT_MIN * 0x1p64f ? copysignf(0, result) : result;
}

float ref_clamp(float value, float min, float max)
{
	value = value > min ? value : min;
	return value < max ? value : max;
}

int ref_quantize(float value, int zero_point, int min, int max)
{
	return (int)nearbyintf(ref_clamp(value, min - zero_point, max - zero_point)) + zero_point;
}

int64_t ref_gemmlowp_scale(int32_t sum, double scale)
{
	int64_t multiplier, shifted, high;
	int exponent;

	if (!isfinite(scale))
		return 0;
	multiplier = llround(ldexp(frexp(scale, &exponent), 31));
	if (llabs(multiplier) == INT64_C(1) << 31) {
		multiplier /= 2;
		exponent++;
	}
	if (exponent < -31)
		return 0;

	shifted = (int64_t)fmin(fmax(ldexp(sum, exponent > 0 ? exponent : 0), INT32_MIN),
				INT32_MAX);
	high = (shifted * multiplier + (1 << 30)) >> 31;
	/* Exact in double, and llround() takes ties away from zero. */
	return llround(ldexp((double)high, exponent < 0 ? exponent : 0));
}

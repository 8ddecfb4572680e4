/* SPDX-License-Identifier: MIT */
/* The activation functions, operation for operation as Documentation/commands.rst gives them. */
#ifndef NPUSIM_ARRAY_ACTIVATION_H
#define NPUSIM_ARRAY_ACTIVATION_H

#include "vector.h"

INLINE vf32 magnitude(vf32 v)
{
	return (vf32)((vs32)v & ~SIGN_BIT);
}

INLINE vf32 one_if(vs32 mask)
{
	return (vf32)(mask & (vs32)splat_float(1));
}

/* exp(@t), for @t <= 0. */
INLINE vf32 decay(vf32 t)
{
	vf32 shifted = t * 1.44269504f + ROUNDER, n = shifted - ROUNDER;
	vf32 r = (t - n * 0.693359375f) - n * -2.12194440e-4f;
	vf32 p = (((((r * (1.0f / 720) + 1.0f / 120) * r + 1.0f / 24) * r + 1.0f / 6) * r + 0.5f) *
			  r +
		  1) * r +
		 1;
	vf32 power = (vf32)(((vu32)shifted + 127) << 23);

	return (vf32)((vs32)(p * power) & ~(t < -87));
}

INLINE vf32 logistic(vf32 v)
{
	vf32 e = decay(-magnitude(v));

	return pick_float(v < 0, e, splat_float(1)) / (1 + e);
}

INLINE vf32 hyperbolic_tangent(vf32 v)
{
	vf32 a = magnitude(v), u = a * a, e = decay(-2 * a);
	vf32 small =
		a + a * (u * (((u * (62.0f / 2835) - 17.0f / 315) * u + 2.0f / 15) * u - 1.0f / 3));

	return (vf32)((vs32)pick_float(a < 0.25f, small, (1 - e) / (1 + e)) | ((vs32)v & SIGN_BIT));
}

/* The normal distribution, and its density without the constant factor. */
INLINE vf32 normal(vf32 v, vf32 *density)
{
	vf32 z = magnitude(v) * 0.70710678f, t = 1 / (1 + 0.3275911f * z), tail;
	vf32 p = ((((t * 1.061405429f - 1.453152027f) * t + 1.421413741f) * t - 0.284496736f) * t +
		  0.254829592f) *
		 t;

	*density = decay(-(z * z));
	tail = 0.5f * p * *density;
	return pick_float(v < 0, tail, 1 - tail);
}

/* RELU and CLAMP are only bounds. */
INLINE vf32 activate(vf32 v, enum npu_function function)
{
	vf32 density;

	switch (function) {
	case NPU_FUNC_GELU:
		return v * normal(v, &density);
	case NPU_FUNC_SILU:
		return v * logistic(v);
	case NPU_FUNC_SIGMOID:
		return logistic(v);
	case NPU_FUNC_TANH:
		return hyperbolic_tangent(v);
	case NPU_FUNC_HARD_SWISH:
		return v * clamp(v + 3, (vf32){}, splat_float(6)) / 6;
	default:
		return v;
	}
}

INLINE vf32 derivative(vf32 v, enum npu_function function, float min, float max)
{
	vf32 value, density;

	switch (function) {
	case NPU_FUNC_RELU:
		return one_if(v > 0);
	case NPU_FUNC_CLAMP:
		return one_if((v > min) & (v < max));
	case NPU_FUNC_GELU:
		value = normal(v, &density);
		return value + v * (density * 0.39894228f);
	case NPU_FUNC_SILU:
		value = logistic(v);
		return value * (1 + v * (1 - value));
	case NPU_FUNC_SIGMOID:
		value = logistic(v);
		return value * (1 - value);
	case NPU_FUNC_TANH:
		value = hyperbolic_tangent(v);
		return 1 - value * value;
	case NPU_FUNC_HARD_SWISH:
		return pick_float((v <= -3) | (v >= 3), one_if(v >= 3), v / 3 + 0.5f);
	default:
		return splat_float(1);
	}
}

#endif /* NPUSIM_ARRAY_ACTIVATION_H */

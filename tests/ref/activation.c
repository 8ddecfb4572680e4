// SPDX-License-Identifier: MIT
/* The formulas of the specification, under its own names. */
#include <math.h>

#include "activation.h"
#include "numbers.h"

static float exponential(float t)
{
	float n, r, p;

	if (isnan(t))
		return t;
	if (t < -87)
		return 0;
	n = nearbyintf(t * 1.44269504f);
	r = (t - n * 0.693359375f) - n * -2.12194440e-4f;
	p = (r * (1.0f / 720) + 1.0f / 120) * r + 1.0f / 24;
	p = (((p * r + 1.0f / 6) * r + 0.5f) * r + 1) * r + 1;
	return ldexpf(p, (int)n);
}

static float logistic(float v)
{
	float e = exponential(-fabsf(v));

	return (v < 0 ? e : 1) / (1 + e);
}

static float hyperbolic_tangent(float v)
{
	float a = fabsf(v), u = a * a, e = exponential(-2 * a);
	float series = ((u * (62.0f / 2835) - 17.0f / 315) * u + 2.0f / 15) * u - 1.0f / 3;

	return copysignf(a < 0.25f ? a + a * (u * series) : (1 - e) / (1 + e), v);
}

static float normal_density(float v)
{
	float z = fabsf(v) * 0.70710678f;

	return exponential(-(z * z));
}

static float normal_distribution(float v)
{
	float z = fabsf(v) * 0.70710678f;
	float t = 1 / (1 + 0.3275911f * z);
	float p = (t * 1.061405429f - 1.453152027f) * t + 1.421413741f;
	float h;

	p = ((p * t - 0.284496736f) * t + 0.254829592f) * t;
	h = (0.5f * p) * normal_density(v);
	return v < 0 ? h : 1 - h;
}

float ref_activate(enum npu_activation activation, float v, float min, float max)
{
	switch (activation) {
	case NPU_ACT_RELU:
		return v < 0 ? 0 : v;
	case NPU_ACT_CLAMP:
		return v < min ? min : v > max ? max : v;
	case NPU_ACT_GELU:
		return v * normal_distribution(v);
	case NPU_ACT_SILU:
		return v * logistic(v);
	case NPU_ACT_SIGMOID:
		return logistic(v);
	case NPU_ACT_TANH:
		return hyperbolic_tangent(v);
	case NPU_ACT_HARD_SWISH:
		return (v * ref_clamp(v + 3, 0, 6)) / 6;
	default:
		return v;
	}
}

float ref_derivative(enum npu_activation activation, float v, float min, float max)
{
	switch (activation) {
	case NPU_ACT_RELU:
		return v > 0;
	case NPU_ACT_CLAMP:
		return v > min && v < max;
	case NPU_ACT_GELU:
		return normal_distribution(v) + v * (normal_density(v) * 0.39894228f);
	case NPU_ACT_SILU:
		return logistic(v) * (1 + v * (1 - logistic(v)));
	case NPU_ACT_SIGMOID:
		return logistic(v) * (1 - logistic(v));
	case NPU_ACT_TANH:
		return 1 - hyperbolic_tangent(v) * hyperbolic_tangent(v);
	case NPU_ACT_HARD_SWISH:
		return v <= -3 ? 0 : v >= 3 ? 1 : v / 3 + 0.5f;
	default:
		return 1;
	}
}

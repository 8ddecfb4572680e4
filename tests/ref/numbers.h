/* SPDX-License-Identifier: MIT */
/* Reference conversions and roundings of single numbers. */
#ifndef REF_NUMBERS_H
#define REF_NUMBERS_H

#include <stdint.h>

float ref_f16_to_f32(uint16_t half);
float ref_bf16_to_f32(uint16_t brain);

/* Both round to nearest, ties to even, and give the canonical NaN for any NaN. */
uint16_t ref_f32_to_f16(float value);
uint16_t ref_f32_to_bf16(float value);

/* The nearest bfloat16 as the array sees it: a denormal is zero. */
float ref_bf16_operand(float value);

/* @x * @w + @sum, rounded once, with a result too small to be normal flushed to zero. */
float ref_bf16_fma(float x, float w, float sum);

/* A NaN gives @min. */
float ref_clamp(float value, float min, float max);

/* round(@value) + @zero_point within [@min, @max], ties to even. A NaN gives @min. */
int ref_quantize(float value, int zero_point, int min, int max);

/* @sum times @scale in fixed point, rounded twice as gemmlowp does. */
int64_t ref_gemmlowp_scale(int32_t sum, double scale);

#endif /* REF_NUMBERS_H */

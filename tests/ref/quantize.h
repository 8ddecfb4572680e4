/* SPDX-License-Identifier: MIT */
/* The three rules by which the device quantizes a set of floats. */
#ifndef REF_QUANTIZE_H
#define REF_QUANTIZE_H

#include <stdbool.h>

#include <npu.h>

/* The least and the greatest of a set and 0. The empty set is all zeroes. */
struct ref_range {
	float low;
	float high;
	bool unbounded; /* the set has an infinity or a NaN */
};

void ref_range_add(struct ref_range *range, float value);
struct ref_range ref_range_of(const float *values, size_t count);

/* Symmetric for NPU_S8 and NPU_S4, and ONNX's dynamic rule for NPU_U8. */
struct ref_quantizer {
	enum npu_type type;
	float scale;
	float reciprocal;
	int zero_point;
};

struct ref_quantizer ref_quantizer_for(enum npu_type type, struct ref_range range);

/* Returns the quantized @value less the zero point. */
int ref_quantizer_apply(const struct ref_quantizer *quantizer, float value);

#endif /* REF_QUANTIZE_H */

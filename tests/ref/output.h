/* SPDX-License-Identifier: MIT */
/* The output stage of a product. Each call writes element @j of the row of y at @row. */
#ifndef REF_OUTPUT_H
#define REF_OUTPUT_H

#include <npu.h>

/* From an integer sum, before its bias. Returns 0 or -EOVERFLOW. */
int ref_output_integer(const struct npu_matmul_desc *desc, void *row, size_t j, int64_t sum,
		       float x_scale, float w_scale);

/* From a real value, before its bias. desc->bias_type must have its default filled in. */
void ref_output_real(const struct npu_matmul_desc *desc, void *row, size_t j, float value);

/* Writes @value to a float matrix, or adds it if that accumulates. */
void ref_output_float(const struct npu_output *output, void *row, size_t j, float value);

#endif /* REF_OUTPUT_H */

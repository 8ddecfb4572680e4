/* SPDX-License-Identifier: MIT */
/* Single elements of matrices in memory, which need not be aligned. */
#ifndef REF_ELEMENTS_H
#define REF_ELEMENTS_H

#include <stdbool.h>

#include <npu.h>

bool ref_is_float(enum npu_type type);
bool ref_is_8_bit(enum npu_type type);

/* The range of an 8-bit or 4-bit type. */
int ref_type_min(enum npu_type type);
int ref_type_max(enum npu_type type);

/* The size of @count adjacent elements. */
size_t ref_row_bytes(enum npu_type type, size_t count);

int32_t ref_load_integer(enum npu_type type, const void *row, size_t index);
float ref_load_float(enum npu_type type, const void *row, size_t index);
/* Rounds to @type, and writes any NaN as the canonical one. */
void ref_store_float(enum npu_type type, void *row, size_t index, float value);

/* A scale left at 0 is 1. */
float ref_scale(float scale);

/* The first byte of one item of a batch of @rows by @columns matrices. */
const void *ref_input_item(const struct npu_input *input, size_t rows, size_t columns, size_t item);

/* An element of such an item, as it is stored. Floats hold 8-bit values exactly. */
float ref_input_at(const struct npu_input *input, size_t rows, size_t columns, size_t item,
		   size_t row, size_t column);

void *ref_output_row(const struct npu_output *output, size_t rows, size_t columns, size_t item,
		     size_t row);

/* Zeroed memory for the references' own use. Aborts if there is none. */
void *ref_calloc(size_t count, size_t size);

#endif /* REF_ELEMENTS_H */

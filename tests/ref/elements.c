// SPDX-License-Identifier: MIT
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "elements.h"
#include "gguf.h"
#include "numbers.h"

bool ref_is_float(enum npu_type type)
{
	return type == NPU_F32 || type == NPU_F16 || type == NPU_BF16;
}

bool ref_is_8_bit(enum npu_type type)
{
	return type == NPU_S8 || type == NPU_U8;
}

int ref_type_min(enum npu_type type)
{
	if (type == NPU_S8)
		return -128;
	return type == NPU_S4 ? -8 : 0;
}

int ref_type_max(enum npu_type type)
{
	return ref_type_min(type) + (ref_is_8_bit(type) ? 255 : 15);
}

size_t ref_row_bytes(enum npu_type type, size_t count)
{
	switch (type) {
	case NPU_S4:
	case NPU_U4:
		return (count + 1) / 2;
	case NPU_S8:
	case NPU_U8:
		return count;
	case NPU_F16:
	case NPU_BF16:
		return 2 * count;
	case NPU_S32:
	case NPU_F32:
		return 4 * count;
	default:
		return count / ref_gguf_format(type)->elements * ref_gguf_format(type)->bytes;
	}
}

int32_t ref_load_integer(enum npu_type type, const void *row, size_t index)
{
	const uint8_t *bytes = row;
	int32_t value;

	switch (type) {
	case NPU_S32:
		memcpy(&value, bytes + 4 * index, sizeof(value));
		return value;
	case NPU_S8:
		return (int8_t)bytes[index];
	case NPU_U8:
		return bytes[index];
	default:
		value = index % 2 ? bytes[index / 2] >> 4 : bytes[index / 2] & 15;
		return type == NPU_S4 && value > 7 ? value - 16 : value;
	}
}

float ref_load_float(enum npu_type type, const void *row, size_t index)
{
	uint16_t half;
	float value;

	if (type == NPU_F32) {
		memcpy(&value, row + 4 * index, sizeof(value));
		return value;
	}
	memcpy(&half, row + 2 * index, sizeof(half));
	return type == NPU_F16 ? ref_f16_to_f32(half) : ref_bf16_to_f32(half);
}

void ref_store_float(enum npu_type type, void *row, size_t index, float value)
{
	static const uint32_t canonical_nan = 0x7fc00000;
	uint16_t half;

	if (type == NPU_F32) {
		memcpy(row + 4 * index, isnan(value) ? (const void *)&canonical_nan : &value, 4);
		return;
	}
	half = type == NPU_F16 ? ref_f32_to_f16(value) : ref_f32_to_bf16(value);
	memcpy(row + 2 * index, &half, sizeof(half));
}

float ref_scale(float scale)
{
	return scale == 0 ? 1 : scale;
}

static size_t input_stride(const struct npu_input *input, size_t rows, size_t columns)
{
	return input->stride ?:
		       ref_row_bytes(input->type, input->flags & NPU_TRANSPOSED ? rows : columns);
}

const void *ref_input_item(const struct npu_input *input, size_t rows, size_t columns, size_t item)
{
	size_t stored_rows = input->flags & NPU_TRANSPOSED ? columns : rows;
	size_t dense = stored_rows * input_stride(input, rows, columns);

	if (input->flags & NPU_BROADCAST)
		return input->data;
	return input->data + item * (input->batch_stride ?: dense);
}

float ref_input_at(const struct npu_input *input, size_t rows, size_t columns, size_t item,
		   size_t row, size_t column)
{
	bool transposed = input->flags & NPU_TRANSPOSED;
	const void *stored_row = ref_input_item(input, rows, columns, item) +
				 (transposed ? column : row) * input_stride(input, rows, columns);
	size_t index = transposed ? row : column;

	if (ref_is_float(input->type))
		return ref_load_float(input->type, stored_row, index);
	return ref_load_integer(input->type, stored_row, index);
}

void *ref_output_row(const struct npu_output *output, size_t rows, size_t columns, size_t item,
		     size_t row)
{
	size_t stride = output->stride ?: ref_row_bytes(output->type, columns);

	return output->data + item * (output->batch_stride ?: rows * stride) + row * stride;
}

void *ref_calloc(size_t count, size_t size)
{
	void *memory = calloc(count + 1, size);

	if (!memory)
		abort();
	return memory;
}

// SPDX-License-Identifier: MIT
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "format.h"

#define MAX_BLOCK 256

/* Some bits of each code in a block. @run codes take a byte each, then the next @run the next bits. */
struct plane {
	uint8_t at;
	uint8_t bits;
	uint8_t run;
};

/**
 * struct format - A block's layout.
 * @type: What libnpu calls it.
 * @scales_at: Where its scales are.
 * @scales_size: Their size.
 * @ones: The code that has all its bits set.
 * @planes: The low and the high bits of its codes.
 */
struct format {
	enum npu_type type;
	uint8_t scales_at;
	uint8_t scales_size;
	int ones;
	struct plane planes[2];
};

static const struct format formats[GGML_TYPE_COUNT] = {
	[GGML_TYPE_BF16] = { NPU_BF16 },
	[GGML_TYPE_Q8_0] = { NPU_Q8_0, 0, 2, -1, { { 2, 8, 32 } } },
	[GGML_TYPE_Q4_0] = { NPU_Q4_0, 0, 2, 15, { { 2, 4, 16 } } },
	[GGML_TYPE_Q5_0] = { NPU_Q5_0, 0, 2, 31, { { 6, 4, 16 }, { 2, 1, 1 } } },
	[GGML_TYPE_Q4_K] = { NPU_Q4_K, 0, 16, 15, { { 16, 4, 32 } } },
	[GGML_TYPE_Q5_K] = { NPU_Q5_K, 0, 16, 31, { { 48, 4, 32 }, { 16, 1, 32 } } },
	[GGML_TYPE_Q6_K] = { NPU_Q6_K, 192, 18, 63, { { 0, 4, 64 }, { 128, 2, 32 } } },
};

bool ggml_npu_has_plain_rows(const struct ggml_tensor *tensor)
{
	/* libnpu would take a stride of 0, which repeats a row, for rows with no gap. */
	return tensor->nb[0] == ggml_type_size(tensor->type) &&
	       (tensor->nb[1] || tensor->ne[1] < 2);
}

struct npu_weights_desc ggml_npu_describe(const struct ggml_tensor *tensor)
{
	/* Sizes saturate, so that libnpu refuses what does not fit. */
	return (struct npu_weights_desc){
		.type = ggml_npu_has_plain_rows(tensor) ? formats[tensor->type].type : 0,
		.k = MIN(tensor->ne[0], UINT32_MAX),
		.n = MIN(tensor->ne[1], UINT32_MAX),
		.flags = NPU_TRANSPOSED,
		.data = tensor->data,
		.stride = tensor->ne[1] > 1 ? tensor->nb[1] : 0,
	};
}

void *ggml_npu_keep_scales(const struct ggml_tensor *tensor)
{
	const struct format *format = &formats[tensor->type];
	size_t step = ggml_type_size(tensor->type), size = format->scales_size;
	size_t blocks = size ? ggml_nbytes(tensor) / step : 0;
	const uint8_t *from = (const uint8_t *)tensor->data + format->scales_at;
	uint8_t *scales = malloc(blocks * size + 1);

	/* Two bytes at a time: a call for each block would take longer than packing does. */
	for (size_t block = 0; scales && block < blocks; block++, from += step)
		for (size_t i = 0; i < size; i += 2)
			memcpy(scales + block * size + i, from + i, 2);
	return scales;
}

static void put_code(const struct format *format, uint8_t *block, unsigned int index,
		     unsigned int code)
{
	for (const struct plane *plane = format->planes; plane < format->planes + 2 && plane->bits;
	     code >>= plane->bits, plane++) {
		unsigned int bit = index / plane->run * plane->bits;

		block[plane->at + bit / 8 * plane->run + index % plane->run] |=
			(code & ((1U << plane->bits) - 1)) << bit % 8;
	}
}

/* Finds the codes that, with @scales, give @values: every @stride-th of them. */
static void rebuild_block(enum ggml_type type, uint8_t *block, const uint8_t *scales,
			  const float *values, size_t stride)
{
	const struct ggml_type_traits *traits = ggml_get_type_traits(type);
	const struct format *format = &formats[type];
	float ones[MAX_BLOCK], zeroes[MAX_BLOCK];

	if (type == GGML_TYPE_BF16) {
		traits->from_float_ref(values, block, 1);
		return;
	}

	/* A value is linear in its code, so ggml's own decoding of two codes gives the line. */
	memset(block, 0xff, traits->type_size);
	memcpy(block + format->scales_at, scales, format->scales_size);
	traits->to_float(block, ones, traits->blck_size);
	memset(block, 0, traits->type_size);
	memcpy(block + format->scales_at, scales, format->scales_size);
	traits->to_float(block, zeroes, traits->blck_size);

	for (unsigned int i = 0; i < traits->blck_size; i++)
		if (ones[i] != zeroes[i])
			put_code(format, block, i,
				 lrintf((values[i * stride] - zeroes[i]) / (ones[i] - zeroes[i]) *
					(float)format->ones));
}

/* Multiplying by rows of the identity gives rows @first on of the KxN weights, as floats. */
static int read_rows(struct npu_weights *weights, size_t k, size_t first, uint32_t rows,
		     int8_t *identity, float *values)
{
	memset(identity, 0, rows * k);
	for (size_t row = 0; row < rows; row++)
		identity[row * k + first + row] = 1;

	return npu_matmul(ggml_npu, &(struct npu_matmul_desc){ .m = rows,
							       .x = { identity, NPU_S8 },
							       .weights = weights,
							       .y = { values, NPU_F32 } });
}

int ggml_npu_unpack(const struct ggml_tensor *tensor, struct npu_weights *weights,
		    const void *scales)
{
	size_t k = tensor->ne[0], n = tensor->ne[1], codes = ggml_blck_size(tensor->type);
	size_t scales_size = formats[tensor->type].scales_size;
	int8_t *identity = npu_alloc(ggml_npu, MAX_BLOCK * k);
	float *values = npu_alloc(ggml_npu, MAX_BLOCK * n * sizeof(*values));
	int err = identity && values ? 0 : -ENOMEM;

	for (size_t first = 0; first < k && !err; first += MAX_BLOCK) {
		uint32_t rows = MIN(k - first, MAX_BLOCK);

		err = read_rows(weights, k, first, rows, identity, values);
		for (size_t row = 0; row < rows && !err; row += codes) {
			for (size_t column = 0; column < n; column++) {
				size_t block = (column * k + first + row) / codes;

				rebuild_block(tensor->type,
					      (uint8_t *)tensor->data + block * tensor->nb[0],
					      (const uint8_t *)scales + block * scales_size,
					      &values[row * n + column], n);
			}
		}
	}
	npu_free(ggml_npu, identity);
	npu_free(ggml_npu, values);
	return err;
}

// SPDX-License-Identifier: MIT
#include "gguf.h"
#include "numbers.h"

static const struct ref_gguf_format formats[] = {
	[NPU_Q8_0] = { .elements = 32, .bytes = 34, .group = 32 },
	[NPU_Q4_0] = { .elements = 32, .bytes = 18, .group = 32 },
	[NPU_Q5_0] = { .elements = 32, .bytes = 22, .group = 32 },
	[NPU_Q4_K] = { .elements = 256, .bytes = 144, .group = 32, .has_min = 1 },
	[NPU_Q5_K] = { .elements = 256, .bytes = 176, .group = 32, .has_min = 1 },
	[NPU_Q6_K] = { .elements = 256, .bytes = 210, .group = 16, .scale_at = 208 },
};

const struct ref_gguf_format *ref_gguf_format(enum npu_type type)
{
	return type >= NPU_Q8_0 && type <= NPU_Q6_K ? &formats[type] : NULL;
}

static float half_at(const uint8_t *bytes)
{
	return ref_f16_to_f32(bytes[0] | bytes[1] << 8);
}

/*
 * Field @i of an array of @width-bit fields. Each run of @run bytes holds its
 * first @run fields in the lowest bits of the bytes, the next @run above them,
 * and so on.
 */
static int field(const uint8_t *bytes, unsigned int width, unsigned int run, unsigned int i)
{
	unsigned int per_run = run * 8 / width;
	unsigned int byte = i / per_run * run + i % run;
	unsigned int shift = i % per_run / run * width;

	return (bytes[byte] >> shift) & ((1 << width) - 1);
}

/*
 * The 6-bit scale (@which is 0) or minimum (1) of one of a K block's 8 groups.
 * Those of groups 0 to 3 fill the low bits of 8 bytes. Those of groups 4 to 7
 * have a nibble in the 4 bytes that follow, and their top bits above the former.
 */
static int six_bits(const uint8_t *bytes, unsigned int which, unsigned int group)
{
	unsigned int i = 4 * which + group % 4;

	if (group < 4)
		return bytes[i] & 63;
	return field(bytes + 8, 4, 4, i) | (bytes[i] >> 6) << 4;
}

struct ref_gguf_weight ref_gguf_read(enum npu_type type, const void *row, size_t index)
{
	const struct ref_gguf_format *format = ref_gguf_format(type);
	const uint8_t *block = (const uint8_t *)row + index / format->elements * format->bytes;
	struct ref_gguf_weight weight = { .scale = half_at(block + format->scale_at) };
	unsigned int i = index % format->elements;

	switch (type) {
	case NPU_Q8_0:
		weight.q = (block[2 + i] ^ 0x80) - 128;
		break;
	case NPU_Q4_0:
		weight.q = field(block + 2, 4, 16, i) - 8;
		break;
	case NPU_Q5_0:
		weight.q = field(block + 6, 4, 16, i) + 16 * field(block + 2, 1, 1, i) - 16;
		break;
	case NPU_Q4_K:
		weight.q = field(block + 16, 4, 32, i);
		break;
	case NPU_Q5_K:
		weight.q = field(block + 48, 4, 32, i) + 16 * field(block + 16, 1, 32, i);
		break;
	default:
		weight.q = field(block, 4, 64, i) + 16 * field(block + 128, 2, 32, i) - 32;
		weight.scale *= (int8_t)block[192 + i / 16];
		break;
	}
	if (format->has_min) {
		weight.scale *= six_bits(block + 4, 0, i / 32);
		weight.offset = -(half_at(block + 2) * six_bits(block + 4, 1, i / 32));
	}
	return weight;
}

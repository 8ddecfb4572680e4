// SPDX-License-Identifier: GPL-2.0-or-later
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <ref/elements.h>

#include "draw.h"
#include "jobs.h"

/* The guest pays for each page that it allocates, and draws smaller cases. */
#define SIM_ARENA_BYTES	  ((size_t)128 << 20)
#define GUEST_ARENA_BYTES ((size_t)32 << 20)
#define GUARD_BYTES	  128

static size_t arena_bytes(const struct draw *draw)
{
	return is_sim(draw->dev) ? SIM_ARENA_BYTES : GUEST_ARENA_BYTES;
}

void draw_open(struct draw *draw, const char *name)
{
	*draw = (struct draw){ .dev = open_device(name) };
	draw->device.start = alloc_or_fail(draw->dev, arena_bytes(draw));
	draw->foreign.start = ref_calloc(arena_bytes(draw), 1);
}

void draw_close(struct draw *draw)
{
	free(draw->foreign.start);
	npu_close(draw->dev);
}

/* Steele, Lea and Flood's SplitMix64. */
static uint64_t draw_bits(struct draw *draw)
{
	uint64_t bits = draw->state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

void draw_begin(struct draw *draw, uint64_t seed)
{
	draw->seed = seed;
	draw->state = seed;
	draw->device.used = 0;
	draw->foreign.used = 0;
	draw->recorded = one_in(draw, 3);
	draw->wild = one_in(draw, 6);
}

int draw_int(struct draw *draw, int min, int max)
{
	return min + (int64_t)(draw_bits(draw) % ((int64_t)max - min + 1));
}

uint32_t draw_size(struct draw *draw, uint32_t max)
{
	int power = 1 << draw_int(draw, 0, ilogb(MAX(max, 1)));
	uint32_t size = power +
			(one_in(draw, 2) ? draw_int(draw, -1, 1) : draw_int(draw, 0, power));

	return MAX(MIN(size, max), 1);
}

float draw_scale(struct draw *draw, float typical)
{
	if (draw->wild && one_in(draw, 8))
		return ldexpf(typical, draw_int(draw, -30, 30));
	if (one_in(draw, 3))
		return ldexpf(1, ilogbf(typical));
	return typical * draw_int(draw, 1 << 20, 1 << 22) / (1 << 21);
}

static void *take(struct draw *draw, struct arena *arena, size_t size)
{
	size_t start = roundup(arena->used, 64) + (one_in(draw, 3) ? draw_int(draw, 0, 63) : 0);

	arena->used = start + roundup(size, sizeof(uint64_t));
	if (arena->used > arena_bytes(draw))
		give_up(__FILE__, __LINE__, "the case is too large for its arena");
	return arena->start + start;
}

void *draw_bytes(struct draw *draw, size_t size)
{
	char *bytes = take(draw, draw->recorded || one_in(draw, 2) ? &draw->device : &draw->foreign,
			   size);

	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t bits = draw_bits(draw);

		memcpy(bytes + at, &bits, sizeof(bits));
	}
	return bytes;
}

float *draw_scales(struct draw *draw, size_t count, float typical)
{
	float *scales = draw_bytes(draw, count * sizeof(*scales));

	for (size_t i = 0; i < count; i++) {
		float scale = draw_scale(draw, typical);

		if (draw->wild)
			scale *= ONE_OF(draw, 1, 1, 1, -1, 0);
		ref_store_float(NPU_F32, scales, i, scale);
	}
	return scales;
}

/* A random sign and fraction, and an exponent from 2 below @exponent to 1 above. */
static uint32_t float_bits(uint64_t random, int exponent, int exponent_bits, int fraction_bits)
{
	int bias = (1 << (exponent_bits - 1)) - 1;
	int biased = MIN(MAX(bias + exponent - 2 + (int)(random >> 62), 0), 2 * bias);

	return (random >> 61 & 1) << (exponent_bits + fraction_bits) | biased << fraction_bits |
	       (random & ((1 << fraction_bits) - 1));
}

static void add_special_floats(struct draw *draw, enum npu_type type, void *row, size_t count)
{
	static const float special[] = { 0, INFINITY, NAN, FLT_MAX, FLT_MIN, 1e-40f, 65520, 3, 87 };
	int last = sizeof(special) / sizeof(special[0]) - 1;

	if (one_in(draw, 16))
		memset(row, 0, ref_row_bytes(type, count));
	while (count && one_in(draw, 4))
		ref_store_float(type, row, draw_int(draw, 0, count - 1),
				special[draw_int(draw, 0, last)] * ONE_OF(draw, 1, -1));
}

void draw_floats(struct draw *draw, enum npu_type type, void *row, size_t count, float typical)
{
	size_t size = ref_row_bytes(type, 1);
	int exponent_bits = type == NPU_F16 ? 5 : 8;
	int exponent = ilogbf(typical);

	/* Products of two such rows underflow or overflow. */
	if (draw->wild && one_in(draw, 4))
		exponent = ONE_OF(draw, -127, -64, -62, -15, 4, 63);
	for (size_t i = 0; i < count; i++) {
		uint32_t bits = float_bits(draw_bits(draw), exponent, exponent_bits,
					   8 * size - 1 - exponent_bits);

		if (type == NPU_F32)
			memcpy(row + 4 * i, &bits, 4);
		else
			memcpy(row + 2 * i, &bits, 2);
	}
	if (draw->wild)
		add_special_floats(draw, type, row, count);
}

int draw_float_type(struct draw *draw)
{
	return ONE_OF(draw, NPU_F32, NPU_F32, NPU_F16, NPU_BF16);
}

static size_t draw_gap(struct draw *draw)
{
	return one_in(draw, 2) ? 0 : draw_size(draw, 70);
}

/* Like draw_matrix(), with @guard bytes on each side. @size receives the bytes between those. */
static struct npu_input draw_guarded(struct draw *draw, struct shape shape, float typical,
				     size_t guard, size_t *size)
{
	size_t row_bytes = ref_row_bytes(shape.type, shape.columns);
	size_t stride = row_bytes + draw_gap(draw);
	size_t batch_stride = shape.rows * stride + draw_gap(draw);
	char *data;

	/* Items side by side within each row, as attention's heads lie. */
	if (shape.items > 1 && one_in(draw, 4)) {
		batch_stride = stride;
		stride *= shape.items;
	}
	*size = (shape.items - 1) * batch_stride + (MAX(shape.rows, 1) - 1) * stride + row_bytes;
	data = (char *)draw_bytes(draw, *size + 2 * guard) + guard;
	for (size_t item = 0; item < shape.items && ref_is_float(shape.type); item++)
		for (size_t row = 0; row < shape.rows; row++)
			draw_floats(draw, shape.type, data + item * batch_stride + row * stride,
				    shape.columns, typical);

	return (struct npu_input){
		.data = data,
		.type = shape.type,
		.stride = stride == row_bytes && one_in(draw, 2) ? 0 : stride,
		.batch_stride = batch_stride == shape.rows * stride ? 0 : batch_stride,
	};
}

struct npu_input draw_matrix(struct draw *draw, struct shape shape, float typical)
{
	size_t size;

	return draw_guarded(draw, shape, typical, 0, &size);
}

struct result draw_result(struct draw *draw, struct npu_output y, size_t rows, size_t columns,
			  size_t items)
{
	struct result result = { .shape = { y.type, rows, columns, items } };
	struct shape contents = result.shape;
	struct npu_input matrix;
	char *copy;

	/* As integers too, floats near 1 are far enough from overflowing. */
	if (y.flags & NPU_ACCUMULATE)
		contents.type = NPU_F32;
	matrix = draw_guarded(draw, contents, 1, GUARD_BYTES, &result.size);
	y.data = (void *)matrix.data;
	y.stride = matrix.stride;
	y.batch_stride = matrix.batch_stride;
	result.actual = y;

	copy = take(draw, &draw->foreign, result.size + 2 * GUARD_BYTES);
	memcpy(copy, y.data - GUARD_BYTES, result.size + 2 * GUARD_BYTES);
	y.data = copy + GUARD_BYTES;
	result.expected = y;
	return result;
}

static bool show_wrong_element(const struct result *result, size_t item, size_t row)
{
	const struct shape *shape = &result->shape;
	void *actual = ref_output_row(&result->actual, shape->rows, shape->columns, item, row);
	void *expected = ref_output_row(&result->expected, shape->rows, shape->columns, item, row);
	size_t size = ref_row_bytes(shape->type, 1);

	for (size_t j = 0; j < shape->columns; j++) {
		uint32_t is = 0, should_be = 0;

		memcpy(&is, actual + j * size, size);
		memcpy(&should_be, expected + j * size, size);
		if (is != should_be) {
			printf("# item %zu, row %zu, column %zu has the bits %#x, not %#x\n", item,
			       row, j, is, should_be);
			return true;
		}
	}
	return false;
}

bool result_matches(const struct result *result)
{
	if (!memcmp(result->actual.data - GUARD_BYTES, result->expected.data - GUARD_BYTES,
		    result->size + 2 * GUARD_BYTES))
		return true;

	for (size_t item = 0; item < result->shape.items; item++)
		for (size_t row = 0; row < result->shape.rows; row++)
			if (show_wrong_element(result, item, row))
				return false;
	printf("# a byte outside the result was written\n");
	return false;
}

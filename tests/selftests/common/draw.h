/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Seeded random operands: shapes, layouts, elements, and the memory that they lie in. */
#ifndef SELFTEST_DRAW_H
#define SELFTEST_DRAW_H

#include <stdbool.h>
#include <stdint.h>

#include <npu.h>

struct arena {
	char *start;
	size_t used;
};

/**
 * struct draw - The source of one case after another.
 * @dev: The device.
 * @seed: What the current case was drawn from.
 * @state: The generator's.
 * @device: Device memory, reused by each case.
 * @foreign: Ordinary memory, likewise.
 * @recorded: The case runs as a program, so it lies in device memory only.
 * @wild: It has infinities, NaNs, denormals and extreme scales.
 */
struct draw {
	struct npu_device *dev;
	uint64_t seed;
	uint64_t state;
	struct arena device;
	struct arena foreign;
	bool recorded;
	bool wild;
};

/* NULL opens the device that the test is run on. */
void draw_open(struct draw *draw, const char *name);
void draw_close(struct draw *draw);

/* Starts a case, and takes back the memory of the one before. */
void draw_begin(struct draw *draw, uint64_t seed);

/* From @min to @max, both included. */
int draw_int(struct draw *draw, int min, int max);

static inline bool one_in(struct draw *draw, int count)
{
	return draw_int(draw, 1, count) == 1;
}

#define ONE_OF(draw, ...)                                                        \
	({                                                                       \
		const int choices_[] = { __VA_ARGS__ };                          \
		choices_[draw_int(draw, 0, sizeof(choices_) / sizeof(int) - 1)]; \
	})

/* From 1 to @max: as often small as large, and often beside a power of two. */
uint32_t draw_size(struct draw *draw, uint32_t max);

/* Within a factor of two of @typical. Often a power of two, which makes ties. */
float draw_scale(struct draw *draw, float typical);

/* Random bytes, often not aligned. */
void *draw_bytes(struct draw *draw, size_t size);

/* @count float32 scales. */
float *draw_scales(struct draw *draw, size_t count, float typical);

/* Overwrites @count elements of a float type with values of either sign, around @typical. */
void draw_floats(struct draw *draw, enum npu_type type, void *row, size_t count, float typical);

int draw_float_type(struct draw *draw);

/**
 * struct shape - A batch of matrices as it is stored.
 * @type: The elements' type.
 * @rows: Stored rows.
 * @columns: Elements in each.
 * @items: Matrices.
 */
struct shape {
	enum npu_type type;
	size_t rows;
	size_t columns;
	size_t items;
};

/* Random elements, floats being around @typical, with random strides and random gaps. */
struct npu_input draw_matrix(struct draw *draw, struct shape shape, float typical);

/**
 * struct result - An output in duplicate, each with the same gaps and guard bytes around it.
 * @actual: For the device to write.
 * @expected: For the reference to write.
 * @shape: Its shape.
 * @size: Bytes from its first element to its last.
 */
struct result {
	struct npu_output actual;
	struct npu_output expected;
	struct shape shape;
	size_t size;
};

/* @y gives all but the memory and the strides. */
struct result draw_result(struct draw *draw, struct npu_output y, size_t rows, size_t columns,
			  size_t items);

/* Whether the two agree, gaps and guards included. Shows the first difference if not. */
bool result_matches(const struct result *result);

#endif /* SELFTEST_DRAW_H */

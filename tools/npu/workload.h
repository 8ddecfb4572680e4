/* SPDX-License-Identifier: MIT */
/*
 * Work to be timed. `npu bench` and the peers of `make bench` share this, so
 * that they get the same operands, the same check and the same stopwatch.
 */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include "tool.h"

/* Elements in a GGUF block. */
#define BLOCK 32

/* The types of weights that can be timed. */
extern const struct choice workload_types[];

/**
 * struct workload - y = x * w, or a convolution, on seeded random operands.
 * @type: The type of @w. NPU_S8 takes uint8 to int32, NPU_BF16 takes bf16 to
 *	float, and the GGUF blocks take float to float.
 * @m: Rows of y.
 * @n: Columns of y.
 * @k: The length of the sums.
 * @side: For a convolution, the side of the square image; else 0. The output has that size too.
 * @kernel: The side of its kernel, which is odd.
 * @channels: Elements in a row, or pixel, of x.
 * @x_type: The type of @x.
 * @y_type: The type of @y.
 * @x: Rows of @channels, or an NHWC image.
 * @w: N rows of K, which for a convolution is OHWI.
 * @y: M rows of N.
 * @x_bytes: The size of @x.
 * @w_bytes: The size of @w.
 * @y_bytes: The size of @y.
 */
struct workload {
	enum npu_type type;
	uint32_t m;
	uint32_t n;
	uint32_t k;
	uint32_t side;
	uint32_t kernel;
	uint32_t channels;
	enum npu_type x_type;
	enum npu_type y_type;
	void *x;
	void *w;
	void *y;
	size_t x_bytes;
	size_t w_bytes;
	size_t y_bytes;
};

/* These describe the work, from @shape as MxNxK or as SIDExFILTERSxCHANNELSxKERNEL. */
void workload_matmul(struct workload *work, enum npu_type type, const char *shape);
void workload_conv(struct workload *work, enum npu_type type, const char *shape);

/* Fills x and w, once the caller has provided the memory. */
void workload_fill(const struct workload *work);

/* Exits unless a sample of y, corners included, equals a plain computation. */
void workload_check(const struct workload *work);

/* Returns the speed of doing @work in @seconds, with a multiply and an add as two operations. */
double workload_gops(const struct workload *work, double seconds);

/* Fills @data with seeded random bytes. */
void fill_random(void *data, size_t size);

/* Calls @run for about @seconds, after warming up. Returns the median seconds of a call. */
double measure(void (*run)(void *context), void *context, double seconds);

/* What @seconds is unless the user says. */
#define MEASURE_SECONDS 0.5

#endif /* WORKLOAD_H */

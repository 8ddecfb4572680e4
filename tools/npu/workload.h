/* SPDX-License-Identifier: MIT */
/*
 * Work to be timed. `npu bench` and the peers of `make bench` share this, so
 * that they get the same operands, the same check and the same stopwatch.
 */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <stdbool.h>

#include "tool.h"

/* The types of weights that can be timed. */
extern const struct choice workload_types[];

/* For each type: @elements take @bytes. */
extern const struct storage {
	uint16_t elements;
	uint16_t bytes;
} workload_storage[];

static inline bool is_float(enum npu_type type)
{
	return type == NPU_F32 || type == NPU_F16 || type == NPU_BF16;
}

static inline bool is_gguf(enum npu_type type)
{
	return type >= NPU_Q8_0;
}

/* The bounds of NPU_ACT_CLAMP. */
#define WORKLOAD_MIN 0
#define WORKLOAD_MAX 6

/**
 * struct operand - A matrix, or a batch of them.
 * @type: Its elements.
 * @transposed: It is stored by columns.
 * @rows: Stored rows in an item.
 * @stride: Bytes from one to the next.
 * @bytes: Its whole size.
 * @data: Memory that the caller provides.
 */
struct operand {
	enum npu_type type;
	bool transposed;
	uint32_t rows;
	size_t stride;
	size_t bytes;
	void *data;
};

/**
 * struct workload - y = x * w, or a convolution, on seeded random operands.
 * @m: Rows of y.
 * @n: Columns of y.
 * @k: The length of the sums.
 * @batch: Products, or images.
 * @gap: Unused elements after each stored row of x, y and an ordinary w.
 * @channels: Elements in a row, or pixel, of x.
 * @side: For a convolution, the side of the square image; else 0.
 * @out_side: The side of its result. Padding makes them equal, if @step is 1.
 * @kernel: The side of its kernel, which is odd.
 * @step: Its stride.
 * @dilation: Its dilation.
 * @groups: Its groups.
 * @x_zero: x's zero point.
 * @w_zero: w's.
 * @w_scale: w's scale.
 * @y_scale: y's scale.
 * @activation: The activation.
 * @ordinary: w is not packed beforehand, and each item has its own.
 * @biased: There is a @bias.
 * @accumulate: The result is added to y.
 * @gemmlowp: 8-bit y is rounded as gemmlowp does.
 * @tabled: The activation is looked up in @table.
 * @x: Rows of @channels, or NHWC images.
 * @w: K rows of N, by default transposed, which for a convolution is OHWI.
 * @y: M rows of N.
 * @bias: One row of N.
 * @table: An entry for each 8-bit y.
 */
struct workload {
	uint32_t m;
	uint32_t n;
	uint32_t k;
	uint32_t batch;
	uint32_t gap;
	uint32_t channels;
	uint32_t side;
	uint32_t out_side;
	uint32_t kernel;
	uint32_t step;
	uint32_t dilation;
	uint32_t groups;
	uint32_t x_zero;
	uint32_t w_zero;
	float w_scale;
	float y_scale;
	enum npu_activation activation;
	bool ordinary;
	bool biased;
	bool accumulate;
	bool gemmlowp;
	bool tabled;
	struct operand x;
	struct operand w;
	struct operand y;
	struct operand bias;
	struct operand table;
};

/* Describes the work from `npu bench`'s --type, --shape and --with. */
void workload_describe(struct workload *work, bool conv, const char *type, const char *shape,
		       const char *options);
/* The same from "matmul|conv TYPE SHAPE [OPTIONS]", which it cuts up. */
void workload_parse(struct workload *work, char *text);
/* Finds strides, sizes and scales anew, for a peer that has had to change a type. */
void workload_lay_out(struct workload *work);

/* Fills x, w, the bias and the table, once the caller has provided the memory. */
void workload_fill(const struct workload *work);

/*
 * Returns the seconds from submit to result of a job that does @work *@repeats times, and
 * checks the result. *@repeats first grows until the job takes @job_seconds.
 */
double workload_time(struct npu_device *dev, struct workload *work, unsigned int *repeats,
		     double job_seconds, double seconds);

/* npu_run(), for measure(). */
void run_program(void *program);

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

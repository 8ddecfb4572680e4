// SPDX-License-Identifier: MIT
/*
 * All operands are small integers, which every format holds exactly. Results
 * then differ from the reference by the rounding of float sums at most, and a
 * tight check serves every implementation.
 */
#include "workload.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define CHECKED_OUTPUTS 64

/* A block's scale is 1 or 2, as a float16. */
#define F16_ONE 0x3c00
#define F16_TWO 0x4000

#define MAX_SAMPLES 4096
#define MIN_SAMPLES 5
/* Reading an emulated clock takes microseconds, so short calls are timed in batches this long. */
#define BATCH_SECONDS 500e-6

const struct choice workload_types[] = {
	{ "s8", NPU_S8 }, { "q8_0", NPU_Q8_0 }, { "q4_0", NPU_Q4_0 }, { "bf16", NPU_BF16 },
	{ NULL },
};

static size_t block_bytes(enum npu_type type)
{
	return sizeof(uint16_t) + (type == NPU_Q8_0 ? BLOCK : BLOCK / 2);
}

static void describe_operands(struct workload *work)
{
	size_t x_count = (size_t)work->m * work->channels, w_count = (size_t)work->n * work->k;
	size_t y_count = (size_t)work->m * work->n;

	if (MAX(MAX(x_count, w_count), y_count) > SIZE_MAX / sizeof(float))
		die("--shape: the operands are larger than any memory");
	work->y_type = work->type == NPU_S8 ? NPU_S32 : NPU_F32;
	work->y_bytes = y_count * sizeof(float);
	if (work->type == NPU_S8) {
		work->x_type = NPU_U8;
		work->x_bytes = x_count;
		work->w_bytes = w_count;
	} else if (work->type == NPU_BF16) {
		work->x_type = NPU_BF16;
		work->x_bytes = x_count * sizeof(uint16_t);
		work->w_bytes = w_count * sizeof(uint16_t);
	} else {
		if (work->channels % BLOCK)
			die_usage("--shape: GGUF blocks need K to be a multiple of %d", BLOCK);
		work->x_type = NPU_F32;
		work->x_bytes = x_count * sizeof(float);
		work->w_bytes = w_count / BLOCK * block_bytes(work->type);
	}
}

void workload_matmul(struct workload *work, enum npu_type type, const char *shape)
{
	uint32_t sizes[3];

	parse_sizes("--shape", shape, sizes, 3, 3);
	*work = (struct workload){ type, sizes[0], sizes[1], sizes[2], .channels = sizes[2] };
	describe_operands(work);
}

void workload_conv(struct workload *work, enum npu_type type, const char *shape)
{
	uint32_t sizes[4];

	parse_sizes("--shape", shape, sizes, 4, 4);
	*work = (struct workload){ type, .side = sizes[0], .n = sizes[1], .channels = sizes[2],
				   .kernel = sizes[3] };
	if (work->kernel % 2 == 0)
		die_usage("--shape: the side of the kernel must be odd");
	if (__builtin_mul_overflow(work->side, work->side, &work->m) ||
	    __builtin_mul_overflow(work->kernel, work->kernel, &work->k) ||
	    __builtin_mul_overflow(work->k, work->channels, &work->k))
		die_usage("--shape: the image or the kernel is too large");
	describe_operands(work);
}

/* Marsaglia's xorshift. */
static uint64_t next_random(void)
{
	static uint64_t state = 0x9e3779b97f4a7c15;

	state ^= state << 13;
	state ^= state >> 7;
	state ^= state << 17;
	return state;
}

void fill_random(void *data, size_t size)
{
	uint8_t *next = data;
	uint64_t bits;

	for (; size >= sizeof(bits); size -= sizeof(bits), next += sizeof(bits)) {
		bits = next_random();
		memcpy(next, &bits, sizeof(bits));
	}
	bits = next_random();
	memcpy(next, &bits, size);
}

union float_bits {
	uint32_t bits;
	float value;
};

static void fill_bf16(uint16_t *data, size_t bytes)
{
	/* Keeps a random sign and fraction under one exponent: the integers from 128 to 255. */
	fill_random(data, bytes);
	for (size_t i = 0; i < bytes / sizeof(*data); i++)
		data[i] = (data[i] & 0x807f) | 0x4300;
}

void workload_fill(const struct workload *work)
{
	float *x = work->x;

	if (work->type == NPU_BF16) {
		fill_bf16(work->x, work->x_bytes);
		fill_bf16(work->w, work->w_bytes);
		return;
	}
	fill_random(work->w, work->w_bytes);
	if (work->type == NPU_S8) {
		fill_random(work->x, work->x_bytes);
		return;
	}
	/* With a 127 in each block, quantizing x loses nothing. */
	for (size_t i = 0; i < work->x_bytes / sizeof(*x); i++)
		x[i] = (float)(i % BLOCK ? (int)(next_random() % 255) - 127 : 127);
	for (size_t at = 0; at < work->w_bytes; at += block_bytes(work->type)) {
		uint16_t scale = next_random() & 1 ? F16_ONE : F16_TWO;

		memcpy((char *)work->w + at, &scale, sizeof(scale));
	}
}

static double element(enum npu_type type, const void *data, size_t index)
{
	const uint8_t *block;
	uint16_t scale;
	int quant;

	switch (type) {
	case NPU_U8:
		return ((const uint8_t *)data)[index];
	case NPU_S8:
		return ((const int8_t *)data)[index];
	case NPU_S32:
		return ((const int32_t *)data)[index];
	case NPU_F32:
		return ((const float *)data)[index];
	case NPU_BF16:
		return (union float_bits){ (uint32_t)((const uint16_t *)data)[index] << 16 }.value;
	default:
		block = (const uint8_t *)data + index / BLOCK * block_bytes(type);
		memcpy(&scale, block, sizeof(scale));
		block += sizeof(scale);
		index %= BLOCK;
		if (type == NPU_Q8_0)
			quant = (int8_t)block[index];
		else
			quant = (block[index % 16] >> (index / 16 * 4) & 0xf) - 8;
		return scale == F16_ONE ? quant : 2 * quant;
	}
}

/* Returns the row of x that tap @tap of the kernel meets for @row of y, or -1 in the padding. */
static int64_t source_row(const struct workload *work, size_t row, size_t tap)
{
	size_t down, across;

	if (!work->side)
		return (int64_t)row;
	down = row / work->side + tap / work->kernel - work->kernel / 2;
	across = row % work->side + tap % work->kernel - work->kernel / 2;
	return down < work->side && across < work->side ? (int64_t)(down * work->side + across) :
							  -1;
}

static void check_output(const struct workload *work, size_t row, size_t col)
{
	double got = element(work->y_type, work->y, row * work->n + col);
	double sum = 0, magnitude = 0;

	for (size_t i = 0; i < work->k; i++) {
		int64_t source = source_row(work, row, i / work->channels);
		double term;

		if (source < 0)
			continue;
		term = element(work->x_type, work->x,
			       source * work->channels + i % work->channels) *
		       element(work->type, work->w, col * work->k + i);
		sum += term;
		magnitude += fabs(term);
	}
	if (!islessequal(fabs(got - sum), work->y_type == NPU_S32 ? 0 : magnitude * 1e-6))
		die("wrong result: y[%zu][%zu] is %.10g, not %.10g", row, col, got, sum);
}

void workload_check(const struct workload *work)
{
	check_output(work, 0, 0);
	check_output(work, work->m - 1, work->n - 1);
	for (int i = 2; i < CHECKED_OUTPUTS; i++) {
		size_t row = next_random() % work->m;

		check_output(work, row, next_random() % work->n);
	}
}

double workload_gops(const struct workload *work, double seconds)
{
	return 2e-9 * work->m * work->n * work->k / seconds;
}

static double time_batch(void (*run)(void *context), void *context, unsigned int calls)
{
	double start = now();

	for (unsigned int i = 0; i < calls; i++)
		run(context);
	return now() - start;
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

double measure(void (*run)(void *context), void *context, double seconds)
{
	double batch_seconds = MAX(BATCH_SECONDS, seconds / MAX_SAMPLES);
	double samples[MAX_SAMPLES], end = now() + seconds / 5;
	unsigned int calls = 1;
	size_t count = 0;

	/* Warming up also finds how many calls make a batch. */
	do {
		if (time_batch(run, context, calls) < batch_seconds)
			calls *= 2;
	} while (now() < end);

	end = now() + seconds;
	while (count < MIN_SAMPLES || (count < MAX_SAMPLES && now() < end))
		samples[count++] = time_batch(run, context, calls) / calls;
	qsort(samples, count, sizeof(*samples), compare_doubles);
	return samples[count / 2];
}

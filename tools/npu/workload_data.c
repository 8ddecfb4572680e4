// SPDX-License-Identifier: MIT
/*
 * Fills operands and checks results. All operands are small integers, which
 * every format holds exactly. Results then differ from the reference by
 * rounding at most, and a tight check serves every implementation.
 */
#include <math.h>
#include <string.h>

#include "workload.h"

#define CHECKED_OUTPUTS 64

/* A block's scale is 1 or 2, as a float16. */
#define F16_ONE 0x3c00
#define F16_TWO 0x4000

/* Where a block of Q6_K has the scales of its groups, and then its own. */
#define Q6_K_GROUPS 192
#define Q6_K_SCALE  208

/* Marsaglia's xorshift. */
static uint64_t next_random(void)
{
	static uint64_t state = 0x9e3779b97f4a7c15;

	state ^= state << 13;
	state ^= state >> 7;
	state ^= state << 17;
	return state;
}

/* Of every 32 random bits, those of @keep stay, and then those of @set are set. */
static void fill_bits(void *data, size_t size, uint32_t keep, uint32_t set)
{
	const uint64_t twice = 0x100000001;
	uint8_t *next = data;
	uint64_t bits;

	for (;; size -= sizeof(bits), next += sizeof(bits)) {
		bits = (next_random() & keep * twice) | set * twice;
		if (size < sizeof(bits))
			break;
		memcpy(next, &bits, sizeof(bits));
	}
	if (size)
		memcpy(next, &bits, size);
}

void fill_random(void *data, size_t size)
{
	fill_bits(data, size, UINT32_MAX, 0);
}

/* Floats are 64 to 127 with either sign. If they are to be @quantized, only 127 loses nothing. */
static void fill(const struct operand *operand, bool quantized)
{
	static const struct {
		uint32_t sign, fraction, exponent;
	} floats[] = {
		[NPU_F32] = { 0x80000000, 0x007e0000, 0x42800000 },
		[NPU_F16] = { 0x80008000, 0x03f003f0, 0x54005400 },
		[NPU_BF16] = { 0x80008000, 0x007e007e, 0x42804280 },
	};
	enum npu_type type = operand->type;

	if (is_float(type))
		fill_bits(operand->data, operand->bytes, floats[type].sign | floats[type].fraction,
			  floats[type].exponent | (quantized ? floats[type].fraction : 0));
	else
		fill_bits(operand->data, operand->bytes, type == NPU_S32 ? 0xffff : UINT32_MAX, 0);
}

/* Gives the groups within a K block a scale of 1 and no offset. */
static void set_scales(enum npu_type type, uint8_t *block)
{
	static const uint8_t no_offsets[] = { 0, 0, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1 };
	uint16_t scale = next_random() & 1 ? F16_ONE : F16_TWO;

	memcpy(block + (type == NPU_Q6_K ? Q6_K_SCALE : 0), &scale, sizeof(scale));
	if (type == NPU_Q6_K)
		memset(block + Q6_K_GROUPS, 1, Q6_K_SCALE - Q6_K_GROUPS);
	else if (type == NPU_Q4_K || type == NPU_Q5_K)
		memcpy(block + sizeof(scale), no_offsets, sizeof(no_offsets));
}

/* Value @i of a series in which each @run bytes hold @run values of @bits bits, then @run more. */
static int field(const uint8_t *bytes, size_t i, size_t run, size_t bits)
{
	size_t layers = 8 / bits;

	return bytes[i / (run * layers) * run + i % run] >> (i / run % layers * bits) &
	       ((1 << bits) - 1);
}

static int quant(enum npu_type type, const uint8_t *block, size_t i)
{
	switch (type) {
	case NPU_Q8_0:
		return (int8_t)block[2 + i];
	case NPU_Q4_0:
		return field(block + 2, i, 16, 4) - 8;
	case NPU_Q5_0:
		return field(block + 6, i, 16, 4) + 16 * field(block + 2, i, 1, 1) - 16;
	case NPU_Q4_K:
		return field(block + 16, i, 32, 4);
	case NPU_Q5_K:
		return field(block + 48, i, 32, 4) + 16 * field(block + 16, i, 32, 1);
	default:
		return field(block, i, 64, 4) + 16 * field(block + 128, i, 32, 2) - 32;
	}
}

union float_bits {
	uint32_t bits;
	float value;
};

static double from_half(uint32_t half)
{
	return (union float_bits){ (half & 0x8000) << 16 | (half & 0x7fff) << 13 }.value * 0x1p112;
}

static double element(const struct operand *operand, size_t item, size_t row, size_t col)
{
	struct storage storage = workload_storage[operand->type];
	size_t line = operand->transposed ? col : row, i = operand->transposed ? row : col;
	const uint8_t *at = (const uint8_t *)operand->data +
			    (item * operand->rows + line) * operand->stride +
			    i / storage.elements * storage.bytes;
	const uint16_t *halves = (const void *)at;

	switch (operand->type) {
	case NPU_U8:
		return *at;
	case NPU_S8:
		return (int8_t)*at;
	case NPU_S4:
		return (field(at, i % 2, 1, 4) ^ 8) - 8;
	case NPU_U4:
		return field(at, i % 2, 1, 4);
	case NPU_S32:
		return *(const int32_t *)halves;
	case NPU_F32:
		return *(const float *)halves;
	case NPU_F16:
		return from_half(*halves);
	case NPU_BF16:
		return (union float_bits){ (uint32_t)*halves << 16 }.value;
	default:
		return from_half(halves[operand->type == NPU_Q6_K ? Q6_K_SCALE / 2 : 0]) *
		       quant(operand->type, at, i % storage.elements);
	}
}

/* Returns the row of x that tap @tap of the kernel meets for @row of y, or -1 in the padding. */
static int64_t source_row(const struct workload *work, size_t row, size_t tap)
{
	size_t down, across, half = work->kernel / 2;

	if (!work->side)
		return (int64_t)row;
	down = row / work->out_side * work->step + (tap / work->kernel - half) * work->dilation;
	across = row % work->out_side * work->step + (tap % work->kernel - half) * work->dilation;
	return down < work->side && across < work->side ? (int64_t)(down * work->side + across) :
							  -1;
}

static double activate(enum npu_activation activation, double v)
{
	switch (activation) {
	case NPU_ACT_RELU:
		return fmax(v, 0);
	case NPU_ACT_CLAMP:
		return fmin(fmax(v, WORKLOAD_MIN), WORKLOAD_MAX);
	case NPU_ACT_GELU:
		return v * erfc(-v * M_SQRT1_2) / 2;
	case NPU_ACT_SILU:
		return v / (1 + exp(-v));
	case NPU_ACT_SIGMOID:
		return 1 / (1 + exp(-v));
	case NPU_ACT_TANH:
		return tanh(v);
	case NPU_ACT_HARD_SWISH:
		return v * fmin(fmax(v + 3, 0), 6) / 6;
	default:
		return v;
	}
}

static double saturate(enum npu_type type, double v)
{
	return type == NPU_S8 ? fmin(fmax(v, INT8_MIN), INT8_MAX) : fmin(fmax(v, 0), UINT8_MAX);
}

static void fill_table(const struct workload *work)
{
	uint8_t *table = work->table.data;

	for (size_t i = 0; i < work->table.bytes; i++) {
		double v = (work->y.type == NPU_S8 ? (int8_t)i : (int)i) * work->y_scale;

		table[i] = lrint(
			saturate(work->y.type, activate(work->activation, v) / work->y_scale));
	}
}

void workload_fill(const struct workload *work)
{
	const struct operand *w = &work->w;

	fill(&work->x, !is_float(w->type));
	fill(w, false);
	fill(&work->bias, false);
	fill_table(work);
	for (size_t at = 0; is_gguf(w->type) && at < w->bytes;
	     at += workload_storage[w->type].bytes)
		set_scales(w->type, (uint8_t *)w->data + at);
}

/* Takes a sum through the output stage. Sets what rounding to y's type may change it by. */
static double finish(const struct workload *work, size_t col, double sum, double *rounding)
{
	double bias = work->biased ? element(&work->bias, 0, 0, col) : 0;
	enum npu_type type = work->y.type;

	sum = work->bias.type == NPU_S32 ? (sum + bias) * work->w_scale :
					   sum * work->w_scale + bias;
	if (work->tabled)
		sum = saturate(type, sum / work->y_scale) * work->y_scale;
	sum = activate(work->activation, sum) / work->y_scale;
	if (type == NPU_S8 || type == NPU_U8) {
		/* A table's index is rounded too. */
		*rounding = 1 + work->tabled;
		return saturate(type, sum);
	}
	*rounding = 1e-4 + fabs(sum) * (type == NPU_F32 ? 1e-6 : 0x1p-8);
	return sum;
}

static void check_output(const struct workload *work, size_t item, size_t row, size_t col)
{
	size_t channels = work->channels / work->groups;
	size_t first = col / (work->n / work->groups) * channels;
	double got = element(&work->y, item, row, col), sum = 0, magnitude = 0, slack;

	for (size_t i = 0; i < work->k; i++) {
		int64_t source = source_row(work, row, i / channels);
		double term;

		if (source < 0)
			continue;
		term = (element(&work->x, item, source, first + i % channels) - work->x_zero) *
		       (element(&work->w, work->ordinary ? item : 0, i, col) - work->w_zero);
		sum += term;
		magnitude += fabs(term);
	}
	sum = finish(work, col, sum, &slack);
	slack = work->y.type == NPU_S32 ? 0 : slack + magnitude * work->w_scale * 1e-6;
	if (!islessequal(fabs(got - sum), slack))
		die("wrong result: y[%zu][%zu] of item %zu is %.10g, not %.10g", row, col, item,
		    got, sum);
}

void workload_check(const struct workload *work)
{
	check_output(work, 0, 0, 0);
	check_output(work, work->batch - 1, work->m - 1, work->n - 1);
	for (int i = 2; i < CHECKED_OUTPUTS; i++) {
		size_t item = next_random() % work->batch, row = next_random() % work->m;

		check_output(work, item, row, next_random() % work->n);
	}
}

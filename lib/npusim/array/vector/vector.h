/* SPDX-License-Identifier: MIT */
/* What the files of one instruction set share. struct isa describes the entry points. */
#ifndef NPUSIM_ARRAY_VECTOR_H
#define NPUSIM_ARRAY_VECTOR_H

#include "arithmetic.h"
#include "array/isa.h"
#include "array/port.h"

/* Each instruction set has its own. */
#define run_kernel	      ISA(run_kernel)
#define run_bf16_kernel	      ISA(run_bf16_kernel)
#define run_kernel_and_output ISA(run_kernel_and_output)
#define scan_floats	      ISA(scan_floats)
#define measure_span	      ISA(measure_span)
#define stage_span	      ISA(stage_span)
#define pack_span	      ISA(pack_span)
#define set_up_output	      ISA(set_up_output)
#define write_output	      ISA(write_output)
#define open_targets	      ISA(open_targets)
#define close_targets	      ISA(close_targets)
#define run_depthwise	      ISA(run_depthwise)
#define sum_columns	      ISA(sum_columns)
#define find_gradient	      ISA(find_gradient)
#define convert_line	      ISA(convert_line)
#define copy_span	      ISA(copy_span)
#define gather_patches	      ISA(gather_patches)
#define fetch_rows	      ISA(fetch_rows)
#define decode_gguf	      ISA(decode_gguf)
#define quantize_sets	      ISA(quantize_sets)
#define quantize_groups	      ISA(quantize_groups)
#define convert_to_bf16	      ISA(convert_to_bf16)

#define find_rows	ISA(find_rows)
#define run_few_columns ISA(run_few_columns)
#define run_few_rows	ISA(run_few_rows)

kernel_fn run_kernel, run_bf16_kernel;
few_columns_fn run_few_columns;
void run_few_rows(struct workspace *ws, const struct layer *layer, const struct region *region);
finishing_kernel_fn run_kernel_and_output;
void scan_floats(struct workspace *ws, enum npu_element type, uint64_t va, uint64_t count,
		 struct range *range);
void measure_span(struct workspace *ws, const struct matrix *matrix, const struct span *span);
void stage_span(struct workspace *ws, const struct layer *layer, const struct span *span);
void pack_span(struct workspace *ws, const struct layer *layer, const struct span *span,
	       struct tiles to);
void set_up_output(struct workspace *ws, const struct layer *layer, const struct region *region,
		   const struct trailer_lines *trailer, enum sums_state state);
void write_output(struct workspace *ws, const struct layer *layer, const struct region *region,
		  uint32_t first, uint32_t rows, panel_ints *sums);
void run_depthwise(struct workspace *ws, const struct layer *layer, const struct region *region,
		   struct tiles weights, const struct trailer_lines *trailer);
void sum_columns(struct workspace *ws, const struct layer *layer, const struct region *region);
void find_gradient(struct workspace *ws, const struct layer *layer, const struct region *region);

/* Up to LANES rows, or parts of rows, on their way from elements to cells. */
struct rows {
	const uint8_t *from[LANES];
	uint8_t *to[LANES];
	uint32_t length[LANES];
	uint32_t count;
};

/* Fills an array with @count pointers, @step apart, and then with more up to a whole vector. */
INLINE void list_pointers(void *array, const void *first, size_t step, size_t count)
{
	const size_t each = VECTOR_BYTES / sizeof(first);
	uintptr_t next __attribute__((vector_size(VECTOR_BYTES)));

	UNROLLED
	for (size_t i = 0; i < each; i++)
		next[i] = i;
	next = (uintptr_t)first + next * step;
	for (size_t i = 0; i < count; i += each, next += each * step)
		store((const void **)array + i, (vs32)next);
}

/**
 * struct copy - Where rows are copied. A vector may be stored past the end of each.
 * @to: The first.
 * @pitch: Bytes from one to the next.
 * @flip: What each byte is XORed with.
 * @converting: If set, floats become this layer's cells. Only for a window with lines or, to
 *	bfloat16, where k runs across the stored rows.
 */
struct copy {
	uint8_t *to;
	size_t pitch;
	uint8_t flip;
	const struct layer *converting;
};

/* Copies the rows of @span, which is not on the chip. Nibbles become a byte each. */
void copy_span(struct workspace *ws, const struct matrix *matrix, const struct span *span,
	       const struct copy *copy);
/* Its part for an image. Uses workspace.link and, to convert, workspace.raw. */
void gather_patches(struct workspace *ws, const struct matrix *image, const struct span *span,
		    const struct copy *copy);

/* Makes cells of @length floats, in a layer that converts_elements(). Stores whole vectors. */
void convert_line(const struct layer *layer, uint8_t *to, const uint8_t *from, uint32_t length);

/*
 * Finds the @rows of a span that is stored along k. Those that are not contiguous in memory
 * are copied to @bounce, @pitch apart.
 */
void find_rows(struct workspace *ws, const struct matrix *matrix, const struct span *span,
	       uint8_t *bounce, size_t pitch, const uint8_t **rows);

/*
 * Finds up to LANES rows of any span, from its row @first on, in place or else in
 * workspace.raw. Sets all of @rows but @rows->to.
 */
void fetch_rows(struct workspace *ws, const struct matrix *matrix, const struct span *span,
		uint32_t first, size_t pitch, struct rows *rows);

/* Decodes a row of GGUF blocks to a byte for each element, and a scale and offset for each group. */
void decode_gguf(enum npu_element type, const uint8_t *from, uint32_t count, uint8_t *cells,
		 float *scales, float *offsets);

/* The group of most models. Loops over so few elements are worth unrolling. */
#define COMMON_GROUP 32

/* How sets of floats become integers. */
enum rule {
	RULE_S8,
	RULE_S4,
	RULE_U8
};

/* A struct range for each lane. */
struct ranges {
	vs32 high;
	vs32 low;
};

/* For each lane: q = rne(v * @factor), or for RULE_U8 rne(v / @scale) + @zero. */
struct quantizers {
	vf32 scale;
	vf32 factor;
	vs32 zero;
};

/*
 * Quantizes each of @rows by its lane of @ranges or, if that is NULL, by its own
 * range, and adds @shift to make cells.
 */
void quantize_sets(const struct rows *rows, enum npu_element type, enum rule rule,
		   const struct ranges *ranges, int32_t shift, struct quantizers *result);

/* Quantizes a row by groups, each by its own range. Stores their scales, to a multiple of LANES. */
void quantize_groups(const uint8_t *from, uint8_t *to, uint32_t length, uint32_t group,
		     enum npu_element type, enum rule rule, int32_t shift, float *scales);

#define FOR_ROWS(row, tile) \
	UNROLLED            \
	for (int row = 0; row < (tile).rows; row++)
#define FOR_VECTORS(v, shape) \
	UNROLLED              \
	for (int v = 0; v < (shape).vectors; v++)

INLINE struct ranges load_ranges(const struct range *ranges)
{
	vs32 first = load(ranges), second = load(ranges + LANES / 2);

	return (struct ranges){ even_lanes(first, second), odd_lanes(first, second) };
}

INLINE vf32 clamp(vf32 value, vf32 low, vf32 high)
{
	return min_float(max_float(value, low), high);
}

/* rne(clamp(@value, @low, @high)) */
INLINE vs32 round_within(vf32 value, int32_t low, int32_t high)
{
	return round_even(clamp(value, splat_float(low), splat_float(high)));
}

INLINE struct quantizers quantizers_of(struct ranges ranges, enum rule rule)
{
	vs32 extreme = max_signed(ranges.high, ranges.low);
	struct quantizers result = {};

	if (rule == RULE_U8) {
		result.scale = ((vf32)ranges.high + (vf32)ranges.low) / 255;
		result.scale = pick_float(result.scale == 0, splat_float(1), result.scale);
		result.zero = round_within((vf32)ranges.low / result.scale, 0, UINT8_MAX);
	} else {
		vf32 end = rule == RULE_S8 ?
				   (vf32)extreme :
				   (vf32)(extreme | (~(ranges.high > ranges.low) & SIGN_BIT));
		float limit = rule == RULE_S8 ? INT8_MAX : -8;

		result.scale = end / limit;
		result.factor = limit / end;
		result.factor = (vf32)((vs32)result.factor &
				       (((vs32)result.factor & ~SIGN_BIT) < INFINITY_BITS));
	}
	result.scale = pick_float(extreme >= INFINITY_BITS, (vf32)splat(NAN_BITS), result.scale);
	return result;
}

INLINE vs32 quantize_vector(vf32 value, enum rule rule, vf32 scale, vf32 factor, vs32 zero)
{
	if (rule == RULE_U8)
		return round_even(
			       clamp(value / scale, to_float(-zero), to_float(UINT8_MAX - zero))) +
		       zero;
	return rule == RULE_S8 ? round_within(value * factor, -INT8_MAX, INT8_MAX) :
				 round_within(value * factor, -8, 7);
}

INLINE size_t float_size(enum npu_element type)
{
	return type == NPU_ELEM_F32 ? 4 : 2;
}

/* Up to @count floats of any type, from element @at on. The rest are 0. */
INLINE vf32 load_floats(const uint8_t *row, size_t at, enum npu_element type, size_t count)
{
	if (type == NPU_ELEM_F32)
		return (vf32)load_lanes(row + 4 * at, 4, count);
	if (type == NPU_ELEM_BF16)
		return (vf32)((vu32)load_lanes(row + 2 * at, 2, count) << 16);
	return load_half(row + 2 * at, count);
}

/* Up to @count 8-bit integers. */
INLINE vs32 load_integers(const uint8_t *from, enum npu_element type, size_t count)
{
	return (load_lanes(from, 1, count) ^ -lowest_of(type)) + lowest_of(type);
}

/* Bfloat16 in the low half of each lane. */
INLINE vs32 to_bf16(vf32 value)
{
	return (vs32)((vu32)round_to_bf16(value) >> 16);
}

INLINE void store_floats(uint8_t *row, size_t at, vf32 value, enum npu_element type,
			 bool accumulate, size_t count)
{
	if (type == NPU_ELEM_F32)
		store_lanes(row + 4 * at,
			    canonical(accumulate ? load_floats(row, at, type, count) + value :
						   value),
			    4, count);
	else
		store_lanes(row + 2 * at,
			    type == NPU_ELEM_BF16 ? to_bf16(value) :
						    to_half((vf32)canonical(value)),
			    2, count);
}

/* The rows of a tall strip lie far apart, so the host does not see that the next strip follows. */
INLINE void prefetch_beyond(const uint8_t *row, size_t size)
{
	UNROLLED
	for (size_t at = 0; at < size; at += CACHE_LINE)
		__builtin_prefetch(row + size + at + CACHE_LINE - 1, 0, 2);
}

/* Calls @step(at, count, ...) over @length elements. Only the last count is not the constant @width. */
#define IN_STEPS_OF(width, length, step, ...)                      \
	do {                                                       \
		size_t at_ = 0, length_ = (length);                \
                                                                   \
		for (; at_ + (width) <= length_; at_ += (width))   \
			step(at_, width, __VA_ARGS__);             \
		if (at_ < length_)                                 \
			step(at_, length_ % (width), __VA_ARGS__); \
	} while (0)

#define BY_VECTORS(...) IN_STEPS_OF(LANES, __VA_ARGS__)

INLINE void copy_step(size_t at, size_t count, uint8_t *to, const uint8_t *from, uint32_t flip)
{
	store(to + at, load_bytes(from + at, count) ^ (int32_t)flip);
}

/* Copies bytes, XORing each with @flip. Stores whole vectors. */
INLINE void copy_bytes(uint8_t *to, const uint8_t *from, size_t size, uint8_t flip)
{
	IN_STEPS_OF(VECTOR_BYTES, size, copy_step, to, from, flip * EACH_BYTE);
}

/*
 * Converts rows of one length, of any type but nibbles and blocks, to bfloat16. Only integers
 * need @zeros. Stores whole vectors.
 */
void convert_to_bf16(const struct rows *rows, enum npu_element type, const int32_t *zeros);

#endif /* NPUSIM_ARRAY_VECTOR_H */

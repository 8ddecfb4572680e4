// SPDX-License-Identifier: MIT
/* Turns rows of floats into cells, for the input stage and for PACK. */
#include "vector.h"

/* Unless the signs matter, both are the greatest magnitude. */
INLINE void widen_step(size_t at, size_t count, struct ranges *ranges, const uint8_t *row,
		       enum npu_element type, bool signs)
{
	vs32 bits = (vs32)load_floats(row, at, type, count);

	ranges->high = max_signed(ranges->high, signs ? bits : bits & ~SIGN_BIT);
	ranges->low = signs ? max_signed(ranges->low, bits ^ SIGN_BIT) : ranges->high;
}

/* Lane i is the range of row i. Unless it is 0, there are LANES rows of this @length. */
INLINE struct ranges measure_rows(const struct rows *rows, uint32_t length, enum npu_element type,
				  bool signs)
{
	vs32 highs[LANES], lows[LANES], high;

	UNROLLED
	for (uint32_t i = 0; i < LANES; i++) {
		struct ranges ranges = {};

		if (length || i < rows->count)
			BY_VECTORS(length ?: rows->length[i], widen_step, &ranges, rows->from[i],
				   type, signs);
		highs[i] = ranges.high;
		lows[i] = ranges.low;
	}
	high = reduce_each(highs, REDUCE_MAX);
	return (struct ranges){ high, signs ? reduce_each(lows, REDUCE_MAX) : high };
}

void scan_floats(struct workspace *ws, enum npu_element type, uint64_t va, uint64_t count,
		 struct range *range)
{
	struct ranges ranges = { splat(range->high), splat(range->low) };
	size_t size = float_size(type);
	struct port port = port_of(ws->mem);

	for (size_t part; count; count -= part, va += part * size) {
		const uint8_t *from;

		part = MIN(count, MAX(page_rest(va) / size, 1));
		from = port_view(&port, va, part * size, ws->raw);
		BY_VECTORS(part, widen_step, &ranges, from, type, true);
	}
	*range = (struct range){ reduce(ranges.high, REDUCE_MAX), reduce(ranges.low, REDUCE_MAX) };
}

void measure_span(struct workspace *ws, const struct matrix *matrix, const struct span *span)
{
	for (uint32_t first = 0; first < span->rows; first += LANES) {
		struct range *range = &ws->ranges[first];
		struct ranges found;
		struct rows rows;

		fetch_rows(ws, matrix, span, first, RAW_PITCH(span->depth * matrix->size), &rows);
		found = measure_rows(&rows, 0, matrix->type, true);
		for (uint32_t i = 0; i < rows.count; i++)
			range[i] = (struct range){ MAX(range[i].high, found.high[i]),
						   MAX(range[i].low, found.low[i]) };
	}
}

INLINE void quantize_step(size_t at, size_t count, uint8_t *to, const uint8_t *from,
			  enum npu_element type, enum rule rule, const struct quantizers *set,
			  int32_t shift)
{
	vf32 value = load_floats(from, at, type, count);

	store_lanes(to + at,
		    quantize_vector(value, rule, set->scale, set->factor, set->zero) + shift, 1,
		    count);
}

/* RULE_S8, two vectors at a time. */
INLINE void symmetric_step(size_t at, size_t count, uint8_t *to, const uint8_t *from,
			   enum npu_element type, vf32 factor, int32_t shift)
{
	vs32 values[4] = { round_small(load_floats(from, at, type, count) * factor) };

	if (count > LANES)
		values[1] =
			round_small(load_floats(from, at + LANES, type, count - LANES) * factor);
	store_bytes(to + at,
		    join_bytes(values, 2, -INT8_MIN, 1) ^
			    (int32_t)((uint8_t)(shift + INT8_MIN) * EACH_BYTE),
		    count);
}

INLINE void quantize_rows(const struct rows *rows, uint32_t length, enum npu_element type,
			  enum rule rule, const struct ranges *ranges, int32_t shift,
			  struct quantizers *result)
{
	*result = quantizers_of(ranges ? *ranges :
					 measure_rows(rows, length, type, rule != RULE_S8),
				rule);
	for (uint32_t i = 0, count = length ? LANES : rows->count; i < count; i++) {
		const struct quantizers set = { splat_float(result->scale[i]),
						splat_float(result->factor[i]),
						splat(result->zero[i]) };
		const uint8_t *from = rows->from[i];
		uint8_t *to = rows->to[i];

		if (rule == RULE_S8)
			IN_STEPS_OF(2 * LANES, length ?: rows->length[i], symmetric_step, to, from,
				    type, set.factor, shift);
		else
			BY_VECTORS(rows->length[i], quantize_step, to, from, type, rule, &set,
				   shift);
	}
}

void quantize_sets(const struct rows *rows, enum npu_element type, enum rule rule,
		   const struct ranges *ranges, int32_t shift, struct quantizers *result)
{
	if (rule != RULE_S8)
		quantize_rows(rows, 0, type, rule, ranges, shift, result);
	else if (type == NPU_ELEM_F16)
		quantize_rows(rows, 0, NPU_ELEM_F16, RULE_S8, ranges, shift, result);
	else if (type == NPU_ELEM_BF16)
		quantize_rows(rows, 0, NPU_ELEM_BF16, RULE_S8, ranges, shift, result);
	else if (rows->count == LANES && !any(load(rows->length) != COMMON_GROUP))
		quantize_rows(rows, COMMON_GROUP, NPU_ELEM_F32, RULE_S8, ranges, shift, result);
	else
		quantize_rows(rows, 0, NPU_ELEM_F32, RULE_S8, ranges, shift, result);
}

void quantize_groups(const uint8_t *from, uint8_t *to, uint32_t length, uint32_t group,
		     enum npu_element type, enum rule rule, int32_t shift, float *scales)
{
	for (uint32_t at = 0; at < length; scales += LANES) {
		struct quantizers quantizers;
		struct rows groups = {};

		for (groups.count = 0; groups.count < LANES && at < length;
		     groups.count++, at += group) {
			groups.from[groups.count] = from + at * float_size(type);
			groups.to[groups.count] = to + at;
			groups.length[groups.count] = MIN(group, length - at);
		}
		quantize_sets(&groups, type, rule, NULL, shift, &quantizers);
		store(scales, (vs32)quantizers.scale);
	}
}

INLINE vs32 load_bf16(const uint8_t *from, size_t at, size_t count, enum npu_element type,
		      int32_t zero)
{
	return round_to_bf16(type_in(type, BYTE_TYPES) ?
				     to_float(load_integers(from + at, type, count) - zero) :
				     load_floats(from, at, type, count));
}

INLINE void bf16_step(size_t at, size_t count, uint8_t *to, const uint8_t *from,
		      enum npu_element type, int32_t zero)
{
	vs32 low = load_bf16(from, at, count, type, zero);
	vs32 high = count > LANES ? load_bf16(from, at + LANES, count - LANES, type, zero) : low;

	store(to + 2 * at, join_high_halves(low, high));
}

INLINE void convert_rows(const struct rows *rows, enum npu_element type, const int32_t *zeros)
{
	for (uint32_t i = 0, length = rows->length[0]; i < rows->count; i++) {
		const uint8_t *from = rows->from[i];
		int32_t zero = type_in(type, BYTE_TYPES) ? zeros[i] : 0;
		uint8_t *to = rows->to[i];

		if (type == NPU_ELEM_BF16)
			copy_bytes(to, from, 2 * length, 0);
		else
			IN_STEPS_OF(2 * LANES, length, bf16_step, to, from, type, zero);
	}
}

void convert_to_bf16(const struct rows *rows, enum npu_element type, const int32_t *zeros)
{
	if (type == NPU_ELEM_F32)
		convert_rows(rows, NPU_ELEM_F32, NULL);
	else if (type == NPU_ELEM_F16)
		convert_rows(rows, NPU_ELEM_F16, NULL);
	else
		convert_rows(rows, type, zeros);
}

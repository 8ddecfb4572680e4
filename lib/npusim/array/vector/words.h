/* SPDX-License-Identifier: MIT */
/* Where k runs across the stored rows, a word of cells has an element from each of a few. */
#ifndef NPUSIM_ARRAY_WORDS_H
#define NPUSIM_ARRAY_WORDS_H

#include "vector.h"

#define WORD_VECTORS 4

/* What the elements are, and what they become. */
enum crossing {
	CROSS_NIBBLES, /* a byte each */
	CROSS_BYTES,
	CROSS_HALVES,
	CROSS_WORDS,
	CROSS_F16_TO_BF16,
	CROSS_F32_TO_BF16,
};

/* With @to_bf16, floats of any type become bfloat16. */
static inline enum crossing crossing_of(enum npu_element type, bool to_bf16)
{
	if (type == NPU_ELEM_F32)
		return to_bf16 ? CROSS_F32_TO_BF16 : CROSS_WORDS;
	if (type_in(type, FLOAT_TYPES))
		return to_bf16 && type == NPU_ELEM_F16 ? CROSS_F16_TO_BF16 : CROSS_HALVES;
	return type_in(type, NIBBLE_TYPES) ? CROSS_NIBBLES : CROSS_BYTES;
}

INLINE int rows_in_word(enum crossing how)
{
	return how <= CROSS_BYTES ? 4 : how == CROSS_WORDS ? 1 : 2;
}

INLINE size_t stored_bytes(enum crossing how, size_t count)
{
	if (how == CROSS_NIBBLES)
		return howmany(count, 2);
	return how == CROSS_F32_TO_BF16 ? 4 * count : 4 / rows_in_word(how) * count;
}

/* Up to @count nibbles, a lane each. */
INLINE vs32 load_nibbles(const uint8_t *from, size_t count)
{
	vs32 bytes = load_lanes(from, 1, howmany(count, 2));

	return __builtin_shufflevector(bytes & 15, bytes >> 4, INTERLEAVED_LANES);
}

INLINE void cross_bytes(vs32 *words, const uint8_t *const *rows, size_t at, size_t count)
{
	UNROLLED
	for (int i = 0; i < 4; i++)
		words[i] = deal_words(load_bytes(rows[i] + at, count), 4);
	interleave_fours(words, 1);
}

INLINE void cross_halves(vs32 *words, const uint8_t *const *rows, size_t at, size_t count)
{
	vs32 even = deal_words(load_bytes(rows[0] + 2 * at, 2 * count), 2);
	vs32 odd = deal_words(load_bytes(rows[1] + 2 * at, 2 * count), 2);

	words[0] = interleave(even, odd, 2, false);
	words[1] = interleave(even, odd, 2, true);
}

INLINE vs32 cross_vector(const uint8_t *const *rows, size_t at, size_t count, enum crossing how)
{
	enum npu_element type = how == CROSS_F16_TO_BF16 ? NPU_ELEM_F16 : NPU_ELEM_F32;
	vs32 words = {};

	if (how == CROSS_WORDS)
		return load_lanes(rows[0] + 4 * at, 4, count);
	if (how != CROSS_NIBBLES)
		return to_bf16(load_floats(rows[0], at, type, count)) |
		       (round_to_bf16(load_floats(rows[1], at, type, count)) & ~0xffff);
	UNROLLED
	for (int i = 0; i < 4; i++)
		words |= load_nibbles(rows[i] + at / 2, count) << 8 * i;
	return words;
}

/* A word in each lane, for up to @count elements of @rows from @at on. The rest are 0. */
INLINE void cross_rows(vs32 words[WORD_VECTORS], const uint8_t *const *rows, size_t at,
		       size_t count, enum crossing how)
{
	if (how == CROSS_BYTES) {
		cross_bytes(words, rows, at, count);
		return;
	}
	UNROLLED
	for (size_t i = 0, done = 0; i < WORD_VECTORS; i++, done += LANES) {
		if (done >= count)
			words[i] = (vs32){};
		else if (how != CROSS_HALVES)
			words[i] = cross_vector(rows, at + done, count - done, how);
		else if (i % 2 == 0)
			cross_halves(words + i, rows, at + done, count - done);
	}
}

#endif /* NPUSIM_ARRAY_WORDS_H */

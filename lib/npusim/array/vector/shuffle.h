/* SPDX-License-Identifier: MIT */
/* Moves values between lanes. */
#ifndef NPUSIM_ARRAY_SHUFFLE_H
#define NPUSIM_ARRAY_SHUFFLE_H

#include "simd.h"

#ifdef NATIVE
/* Lane i is lane @order[i] of @value. */
INLINE vs32 permute(vs32 value, vs32 order)
{
#ifdef ISA_AVX512
	return (vs32)_mm512_permutexvar_epi32((vnative)order, (vnative)value);
#else
	return (vs32)_mm256_permutevar8x32_epi32((vnative)value, (vnative)order);
#endif
}
#endif

/* The entries of a table of 256 bytes, with garbage above each. */
INLINE vs32 look_up(const uint8_t *table, vs32 index)
{
#ifdef ISA_AVX512
	vnative word = (vnative)(index >> 2);
	vs32 low = (vs32)_mm512_permutex2var_epi32((vnative)load(table), word,
						   (vnative)load(table + 64));
	vs32 high = (vs32)_mm512_permutex2var_epi32((vnative)load(table + 128), word,
						    (vnative)load(table + 192));

	return pick((index & 0x80) != 0, high, low) >> (index & 3) * 8;
#elif defined(ISA_AVX2)
	return (vs32)_mm256_i32gather_epi32((const int *)table, (vnative)(index >> 2 & 63), 4) >>
	       (index & 3) * 8;
#else
	for (int i = 0; i < LANES; i++)
		index[i] = table[index[i] & 0xff];
	return index;
#endif
}

/* Lane i is @words[@index[i]]. Two vectors are read, and hold all that it can be. */
INLINE vs32 pick_words(const void *words, vs32 index)
{
#ifdef ISA_AVX512
	return (vs32)_mm512_permutex2var_epi32((vnative)load(words), (vnative)index,
					       (vnative)load((const int32_t *)words + LANES));
#elif defined(ISA_AVX2)
	return pick(index < LANES, permute(load(words), index),
		    permute(load((const int32_t *)words + LANES), index));
#else
	for (int i = 0; i < LANES; i++) {
		int32_t word;

		memcpy(&word, (const int32_t *)words + index[i], sizeof(word));
		index[i] = word;
	}
	return index;
#endif
}

INLINE vs32 even_lanes(vs32 a, vs32 b)
{
	return __builtin_shufflevector(a, b, EVEN_LANES);
}

INLINE vs32 odd_lanes(vs32 a, vs32 b)
{
	return __builtin_shufflevector(a, b, ODD_LANES);
}

/* Each 16 bytes hold the halves of @a's and @b's, low or @high, in turns of @size bytes. */
INLINE vs32 interleave(vs32 a, vs32 b, size_t size, bool high)
{
#ifdef NATIVE
	vnative x = (vnative)a, y = (vnative)b;

	if (size == 1)
		return (vs32)(high ? NATIVE(unpackhi_epi8)(x, y) : NATIVE(unpacklo_epi8)(x, y));
	if (size == 2)
		return (vs32)(high ? NATIVE(unpackhi_epi16)(x, y) : NATIVE(unpacklo_epi16)(x, y));
	if (size == 4)
		return (vs32)(high ? NATIVE(unpackhi_epi32)(x, y) : NATIVE(unpacklo_epi32)(x, y));
	return (vs32)(high ? NATIVE(unpackhi_epi64)(x, y) : NATIVE(unpacklo_epi64)(x, y));
#else
	if (high && size < 4) {
		a = __builtin_shufflevector(a, a, 2, 3, 2, 3);
		b = __builtin_shufflevector(b, b, 2, 3, 2, 3);
	}
	if (size == 1)
		return (vs32)__builtin_shufflevector((vu8)a, (vu8)b, 0, 16, 1, 17, 2, 18, 3, 19, 4,
						     20, 5, 21, 6, 22, 7, 23);
	if (size == 2)
		return (vs32)__builtin_shufflevector((vu16)a, (vu16)b, 0, 8, 1, 9, 2, 10, 3, 11);
	if (size == 4)
		return high ? __builtin_shufflevector(a, b, 2, 6, 3, 7) :
			      __builtin_shufflevector(a, b, 0, 4, 1, 5);
	return high ? __builtin_shufflevector(a, b, 2, 3, 6, 7) :
		      __builtin_shufflevector(a, b, 0, 1, 4, 5);
#endif
}

/* Gives each 16 bytes its share of each of 2 or 4 @parts, so that interleaving keeps the order. */
INLINE vs32 deal_words(vs32 value, int parts)
{
#ifdef NATIVE
	const vs32 run = lane_numbers() / 4, word = lane_numbers() % 4;
	const int share = 4 / parts;

	return permute(value, word / share * (LANES / parts) + run * share + word % share);
#else
	return value;
#endif
}

/*
 * Interleaves four rows in turns of @size bytes, with the cheap shuffles that keep to 16 bytes.
 * With words, that transposes each 4x4 square.
 */
INLINE void interleave_fours(vs32 rows[4], size_t size)
{
	vs32 pairs[4];

	UNROLLED
	for (int i = 0; i < 4; i++)
		pairs[i] = interleave(rows[i % 2 * 2], rows[i % 2 * 2 + 1], size, i / 2);
	UNROLLED
	for (int i = 0; i < 4; i++)
		rows[i] = interleave(pairs[i / 2 * 2], pairs[i / 2 * 2 + 1], 2 * size, i % 2);
}

/* The even or the @odd runs of 16 bytes, in @a and then @b. */
INLINE vs32 alternate_fours(vs32 a, vs32 b, bool odd)
{
#if defined(ISA_AVX512)
	return (vs32)(odd ? _mm512_shuffle_i32x4((vnative)a, (vnative)b, 0xdd) :
			    _mm512_shuffle_i32x4((vnative)a, (vnative)b, 0x88));
#elif defined(ISA_AVX2)
	return (vs32)(odd ? _mm256_permute2x128_si256((vnative)a, (vnative)b, 0x31) :
			    _mm256_permute2x128_si256((vnative)a, (vnative)b, 0x20));
#else
	return odd ? b : a;
#endif
}

INLINE void transpose(vs32 rows[LANES])
{
	UNROLLED
	for (int i = 0; i < LANES; i += 4)
		interleave_fours(rows + i, 4);
	UNROLLED
	for (int round = 2; round < __builtin_ctz(LANES); round++) {
		vs32 next[LANES];

		UNROLLED
		for (int i = 0; i < LANES; i++) {
			int from = i % (LANES / 2) / 4 * 8 + i % 4;

			next[i] = alternate_fours(rows[from], rows[(from + 4) % LANES],
						  i >= LANES / 2);
		}
		UNROLLED
		for (int i = 0; i < LANES; i++)
			rows[i] = next[i];
	}
}

#endif /* NPUSIM_ARRAY_SHUFFLE_H */

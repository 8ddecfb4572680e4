/* SPDX-License-Identifier: MIT */
/*
 * Vectors of 32-bit lanes. The files of this directory are compiled once for
 * each instruction set, and only this one and dot.h tell the sets apart.
 */
#ifndef NPUSIM_ARRAY_SIMD_H
#define NPUSIM_ARRAY_SIMD_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(ISA_AVX512)
#include <immintrin.h>
#define ISA(name)	  npusim_avx512_##name
#define LANES		  16
#define NATIVE(op)	  _mm512_##op
#define EVEN_LANES	  0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
#define ODD_LANES	  1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31
#define INTERLEAVED_LANES 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
typedef __m512i vnative;
#elif defined(ISA_AVX2)
#include <immintrin.h>
#define ISA(name)	  npusim_avx2_##name
#define LANES		  8
#define NATIVE(op)	  _mm256_##op
#define EVEN_LANES	  0, 2, 4, 6, 8, 10, 12, 14
#define ODD_LANES	  1, 3, 5, 7, 9, 11, 13, 15
#define INTERLEAVED_LANES 0, 8, 1, 9, 2, 10, 3, 11
typedef __m256i vnative;
#else
#define ISA(name)	  npusim_portable_##name
#define LANES		  4
#define EVEN_LANES	  0, 2, 4, 6
#define ODD_LANES	  1, 3, 5, 7
#define INTERLEAVED_LANES 0, 4, 1, 5
#endif

#define VECTOR_BYTES (LANES * 4)

/* For functions that must specialize on their constant arguments. */
#define INLINE	 static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef float vf32 __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vs32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vu32 __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vs16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vu16 __attribute__((vector_size(VECTOR_BYTES)));
/* As many lanes, of other widths. */
typedef uint8_t lanes_u8 __attribute__((vector_size(LANES)));
typedef uint16_t lanes_u16 __attribute__((vector_size(LANES * 2)));
typedef uint64_t lanes_u64 __attribute__((vector_size(LANES * 8)));
typedef int64_t lanes_s64 __attribute__((vector_size(LANES * 8)));
typedef double lanes_f64 __attribute__((vector_size(LANES * 8)));

#define SIGN_BIT      INT32_MIN
#define INFINITY_BITS 0x7f800000
#define NAN_BITS      0x7fc00000
#define EACH_BYTE     0x01010101U

INLINE vs32 splat(int32_t value)
{
	return value - (vs32){};
}

INLINE vf32 splat_float(float value)
{
	return value - (vf32){};
}

INLINE vs32 lane_numbers(void)
{
	return (vs32){ EVEN_LANES } >> 1;
}

INLINE vf32 to_float(vs32 value)
{
	return __builtin_convertvector(value, vf32);
}

/* Of a whole number below 2^24 in magnitude. Anything else gives garbage. */
INLINE vs32 to_integer(vf32 value)
{
#ifdef NATIVE
	return (vs32)NATIVE(cvttps_epi32)(value);
#else
	return __builtin_convertvector((vf32)((vs32)value & (value < 0x1p30f) & (value > -0x1p30f)),
				       vs32);
#endif
}

INLINE vs32 pick(vs32 mask, vs32 yes, vs32 no)
{
	return (mask & yes) | (~mask & no);
}

INLINE vf32 pick_float(vs32 mask, vf32 yes, vf32 no)
{
	return (vf32)pick(mask, (vs32)yes, (vs32)no);
}

INLINE vs32 load(const void *from)
{
	vs32 value;

	memcpy(&value, from, sizeof(value));
	return value;
}

INLINE void store(void *to, vs32 value)
{
	memcpy(to, &value, sizeof(value));
}

/* The first @size bytes, or a whole vector if there are more. The rest are 0. */
INLINE vs32 load_bytes(const void *from, size_t size)
{
	vs32 value = {};

	if (size >= VECTOR_BYTES)
		return load(from);
#ifdef ISA_AVX512
	value = (vs32)_mm512_maskz_loadu_epi8(_bzhi_u64(-1, size), from);
#else
	memcpy(&value, from, size);
#endif
	return value;
}

INLINE void store_bytes(void *to, vs32 value, size_t size)
{
	if (size >= VECTOR_BYTES)
		store(to, value);
	else
#ifdef ISA_AVX512
		_mm512_mask_storeu_epi8(to, _bzhi_u64(-1, size), (vnative)value);
#else
		memcpy(to, &value, size);
#endif
}

/* The same for a @size of at most VECTOR_BYTES. A branch would make a kernel spill its sums. */
#ifdef ISA_AVX512
INLINE void store_masked(void *to, vs32 value, size_t size)
{
	_mm512_mask_storeu_epi8(to, _bzhi_u64(-1, size), (vnative)value);
}
#endif

/* Up to @count elements of @size bytes, zero-extended to a lane each. The rest are 0. */
INLINE vs32 load_lanes(const void *from, size_t size, size_t count)
{
	if (size == 4)
		return load_bytes(from, count * 4);
#if defined(ISA_AVX512)
	__mmask16 mask = count >= LANES ? 0xffff : _bzhi_u32(-1, count);

	return (vs32)(size == 1 ? _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(mask, from)) :
				  _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(mask, from)));
#else
	vs32 part;

	if (count < LANES) {
		part = load_bytes(from, count * size);
		from = &part;
	}
#if defined(ISA_AVX2)
	return (vs32)(size == 1 ? _mm256_cvtepu8_epi32(_mm_loadu_si64(from)) :
				  _mm256_cvtepu16_epi32(_mm_loadu_si128(from)));
#else
	lanes_u16 halves;
	lanes_u8 bytes;

	if (size == 1) {
		memcpy(&bytes, from, sizeof(bytes));
		halves = __builtin_convertvector(bytes, lanes_u16);
	} else {
		memcpy(&halves, from, sizeof(halves));
	}
	return __builtin_convertvector(halves, vs32);
#endif
#endif
}

/* The low @size bytes of each of the first @count lanes. */
INLINE void store_lanes(void *to, vs32 value, size_t size, size_t count)
{
	if (size == 4) {
		store_bytes(to, value, count * 4);
		return;
	}
#if defined(ISA_AVX512)
	__mmask16 mask = count >= LANES ? 0xffff : _bzhi_u32(-1, count);

	if (size == 1)
		_mm_mask_storeu_epi8(to, mask, _mm512_cvtepi32_epi8((vnative)value));
	else
		_mm256_mask_storeu_epi16(to, mask, _mm512_cvtepi32_epi16((vnative)value));
#else
#if defined(ISA_AVX2)
	vnative low = (vnative)(value & (size == 1 ? 0xff : 0xffff));
	__m128i halves = _mm_packus_epi32(_mm256_castsi256_si128(low),
					  _mm256_extracti128_si256(low, 1));
	__m128i bytes = _mm_packus_epi16(halves, halves);
#else
	lanes_u16 halves = __builtin_convertvector(value, lanes_u16);
	lanes_u8 bytes = __builtin_convertvector(halves, lanes_u8);
#endif
	const void *narrow = size == 1 ? (const void *)&bytes : (const void *)&halves;

	if (count >= LANES)
		memcpy(to, narrow, LANES * size);
	else
		memcpy(to, narrow, count * size);
#endif
}

#ifdef NATIVE
/* a > b ? a : b, and likewise: a NaN gives b. */
INLINE vf32 max_float(vf32 a, vf32 b)
{
	return NATIVE(max_ps)(a, b);
}

INLINE vf32 min_float(vf32 a, vf32 b)
{
	return NATIVE(min_ps)(a, b);
}

INLINE vs32 max_signed(vs32 a, vs32 b)
{
	return (vs32)NATIVE(max_epi32)((vnative)a, (vnative)b);
}

INLINE vf32 load_half(const void *from, size_t count)
{
	vs32 halves = load_bytes(from, 2 * (count < LANES ? count : LANES));

#ifdef ISA_AVX512
	return _mm512_cvtph_ps(count < LANES ? _mm512_castsi512_si256((vnative)halves) :
					       _mm256_loadu_si256(from));
#else
	return _mm256_cvtph_ps(count < LANES ? _mm256_castsi256_si128((vnative)halves) :
					       _mm_loadu_si128(from));
#endif
}

INLINE vs32 to_half(vf32 value)
{
	return (vs32)NATIVE(cvtepu16_epi32)(NATIVE(cvtps_ph)(value, _MM_FROUND_TO_NEAREST_INT));
}

/* (a * b + 2^30) >> 31 */
INLINE vs32 multiply_high(vs32 a, vs32 b)
{
	vnative even = NATIVE(mul_epi32)((vnative)a, (vnative)b) + (1LL << 30);
	vnative odd = NATIVE(mul_epi32)((vnative)a >> 32, (vnative)b >> 32) + (1LL << 30);

	return pick(-(lane_numbers() & 1), (vs32)NATIVE(slli_epi64)(odd, 1),
		    (vs32)NATIVE(srli_epi64)(even, 31));
}

/* Between these two, fused() flushes denormals. */
INLINE void set_flushing(bool on)
{
	uint32_t control = _MM_MASK_MASK | (on ? _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON : 0);

	__asm__ volatile("ldmxcsr %0" : : "m"(control) : "memory");
}

/* One step of a bfloat16 sum. */
INLINE vf32 fused(vf32 a, vf32 b, vf32 sum)
{
	return NATIVE(fmadd_ps)(a, b, sum);
}
#else
INLINE vf32 max_float(vf32 a, vf32 b)
{
	return pick_float(a > b, a, b);
}

INLINE vf32 min_float(vf32 a, vf32 b)
{
	return pick_float(a < b, a, b);
}

INLINE vs32 max_signed(vs32 a, vs32 b)
{
	return pick(a > b, a, b);
}

INLINE vf32 load_half(const void *from, size_t count)
{
	vs32 half = load_lanes(from, 2, count), magnitude = (half & 0x7fff) << 13;
	vs32 value = (vs32)((vf32)magnitude * 0x1p112f) |
		     (((half & 0x7c00) == 0x7c00) & INFINITY_BITS);

	return (vf32)(value | (vs32)((vu32)(half & 0x8000) << 16));
}

INLINE vs32 to_half(vf32 value)
{
	vs32 magnitude = (vs32)value & ~SIGN_BIT;
	vs32 normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
	/* Adding 0.5 leaves the bits of a denormal at the bottom, rounded. */
	vs32 denormal = (vs32)((vf32)magnitude + 0.5f) - (vs32)splat_float(0.5f);
	vs32 half = pick(magnitude < 113 << 23, denormal, normal);

	half = pick(magnitude >= 143 << 23, 0x7c00 | ((magnitude > INFINITY_BITS) & 0x200), half);
	return half | ((vs32)value >> 16 & 0x8000);
}

INLINE vs32 multiply_high(vs32 a, vs32 b)
{
	lanes_s64 product = __builtin_convertvector(a, lanes_s64) *
			    __builtin_convertvector(b, lanes_s64);

	return __builtin_convertvector((product + (1LL << 30)) >> 31, vs32);
}

INLINE void set_flushing(bool on)
{
}

INLINE vf32 flushed(vf32 value)
{
	return (vf32)((vs32)value & (((vs32)value & INFINITY_BITS) != 0));
}

/*
 * The product is exact in float64, and rounding a sum of two float32 twice does
 * no harm there. Doubled, a result near the denormals is rounded to 24 bits.
 */
INLINE vf32 fused(vf32 a, vf32 b, vf32 sum)
{
	lanes_f64 wide = __builtin_convertvector(flushed(a), lanes_f64) *
				 __builtin_convertvector(flushed(b), lanes_f64) +
			 __builtin_convertvector(sum, lanes_f64);
	vs32 doubled = (vs32) __builtin_convertvector(wide + wide, vf32) & ~SIGN_BIT;

	return (vf32)((vs32) __builtin_convertvector(wide, vf32) & (doubled >= 2 << 23));
}
#endif

INLINE vs32 canonical(vf32 value)
{
#ifdef ISA_AVX512
	return (vs32)_mm512_mask_mov_ps(value, _mm512_cmpunord_ps_mask(value, value),
					(vf32)splat(NAN_BITS));
#else
	return pick(((vs32)value & ~SIGN_BIT) > INFINITY_BITS, splat(NAN_BITS), (vs32)value);
#endif
}

INLINE vs32 min_signed(vs32 a, vs32 b)
{
	return ~max_signed(~a, ~b);
}

/* Adding this leaves an integer of up to 22 bits at the bottom of a float, rounded to even. */
#define ROUNDER	     0x1.8p23f
#define ROUNDER_BITS 0x4b400000

INLINE vs32 round_even(vf32 value)
{
	return (vs32)(value + ROUNDER) - ROUNDER_BITS;
}

/*
 * A byte for each lane of @count vectors, at most four: rne(value) + @zero, or @least if that is
 * less or the value is a NaN. No value may make it more than 255.
 */
INLINE vs32 round_to_bytes(const vf32 values[4], int count, int32_t zero, uint8_t least)
{
#ifdef NATIVE
	vnative zeros = NATIVE(set1_epi16)(zero), words[2] = {};
	vs32 bytes, order = lane_numbers() % (LANES / 4) * 4 + lane_numbers() / (LANES / 4);

	UNROLLED
	for (int i = 0; i < 2; i++) {
		vnative low = NATIVE(cvtps_epi32)(values[2 * i]);
		vnative high = 2 * i + 1 < count ? NATIVE(cvtps_epi32)(values[2 * i + 1]) : low;

		if (2 * i < count)
			words[i] = NATIVE(adds_epi16)(NATIVE(packs_epi32)(low, high), zeros);
	}
	bytes = (vs32)NATIVE(max_epu8)(NATIVE(packus_epi16)(words[0], words[1]),
				       NATIVE(set1_epi8)(least));
	/* Packing keeps to each 16 bytes. */
#ifdef ISA_AVX512
	return (vs32)_mm512_permutexvar_epi32((vnative)order, (vnative)bytes);
#else
	return (vs32)_mm256_permutevar8x32_epi32((vnative)bytes, (vnative)order);
#endif
#else
	uint8_t bytes[VECTOR_BYTES] = { 0 };

	UNROLLED
	for (int i = 0; i < count; i++)
		store_lanes(bytes + i * LANES,
			    round_even(max_float(values[i], splat_float(least - zero))) + zero, 1,
			    LANES);
	return load(bytes);
#endif
}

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

/* Lane i is @words[@index[i]]. With AVX-512, two vectors are read, and hold all that it can be. */
INLINE vs32 pick_words(const void *words, vs32 index)
{
#ifdef ISA_AVX512
	return (vs32)_mm512_permutex2var_epi32((vnative)load(words), (vnative)index,
					       (vnative)load((const int32_t *)words + LANES));
#elif defined(ISA_AVX2)
	return (vs32)_mm256_i32gather_epi32(words, (vnative)index, 4);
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

	if (size == 4)
		return (vs32)(high ? NATIVE(unpackhi_epi32)(x, y) : NATIVE(unpacklo_epi32)(x, y));
	return (vs32)(high ? NATIVE(unpackhi_epi64)(x, y) : NATIVE(unpacklo_epi64)(x, y));
#else
	if (size == 4)
		return high ? __builtin_shufflevector(a, b, 2, 6, 3, 7) :
			      __builtin_shufflevector(a, b, 0, 4, 1, 5);
	return high ? __builtin_shufflevector(a, b, 2, 3, 6, 7) :
		      __builtin_shufflevector(a, b, 0, 1, 4, 5);
#endif
}

/* Transposes each 4x4 square in four rows, with the cheap shuffles that keep to 16 bytes. */
INLINE void transpose_fours(vs32 rows[4])
{
	vs32 pairs[4];

	UNROLLED
	for (int i = 0; i < 4; i++)
		pairs[i] = interleave(rows[i % 2 * 2], rows[i % 2 * 2 + 1], 4, i / 2);
	UNROLLED
	for (int i = 0; i < 4; i++)
		rows[i] = interleave(pairs[i / 2 * 2], pairs[i / 2 * 2 + 1], 8, i % 2);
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
		transpose_fours(rows + i);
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

enum reduction {
	REDUCE_SUM,
	REDUCE_MAX
};

INLINE vs32 reduce_pairs(vs32 a, vs32 b, enum reduction how)
{
	vs32 even = even_lanes(a, b), odd = odd_lanes(a, b);

	return how == REDUCE_SUM ? even + odd : max_signed(even, odd);
}

INLINE int32_t reduce(vs32 value, enum reduction how)
{
	UNROLLED
	for (int round = 0; round < __builtin_ctz(LANES); round++)
		value = reduce_pairs(value, value, how);
	return value[0];
}

/* Lane i is the reduction of @rows[i], which are overwritten. */
INLINE vs32 reduce_each(vs32 rows[LANES], enum reduction how)
{
	UNROLLED
	for (int round = 1; round <= __builtin_ctz(LANES); round++) {
		int pairs = LANES >> round;

		UNROLLED
		for (int i = 0; i < pairs; i++)
			rows[i] = reduce_pairs(rows[2 * i], rows[2 * i + 1], how);
	}
	return rows[0];
}

/* Whether any lane is negative. */
INLINE bool any(vs32 mask)
{
#if defined(ISA_AVX512)
	return _mm512_movepi32_mask((vnative)mask);
#elif defined(ISA_AVX2)
	return _mm256_movemask_ps((__m256)mask);
#else
	return (mask[0] | mask[1] | mask[2] | mask[3]) < 0;
#endif
}

#endif /* NPUSIM_ARRAY_SIMD_H */

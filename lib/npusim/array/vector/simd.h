/* SPDX-License-Identifier: MIT */
/*
 * Vectors of 32-bit lanes. The files of this directory are compiled once for
 * each instruction set. Only this one, shuffle.h, arithmetic.h and dot.h tell the
 * sets apart.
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

/* Keeps the compiler from loading a vector again for each use. */
#ifdef NATIVE
#define IN_REGISTER(vector) __asm__("" : "+v"(vector))
#else
#define IN_REGISTER(vector) ((void)0)
#endif

typedef float vf32 __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vs32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vu32 __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vs16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vu16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t vu8 __attribute__((vector_size(VECTOR_BYTES)));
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
	if (__builtin_constant_p(size) && size == VECTOR_BYTES / 2)
		return (vs32)_mm512_zextsi256_si512(_mm256_loadu_si256(from));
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
	else if (__builtin_constant_p(size))
		memcpy(to, &value, size);
	else
#ifdef ISA_AVX512
		_mm512_mask_storeu_epi8(to, _bzhi_u64(-1, size), (vnative)value);
#else
		memcpy(to, &value, size);
#endif
}

/*
 * The same for a @size of at most @most, a constant that is at most VECTOR_BYTES. With AVX-512
 * there is no branch, which would make a kernel spill its sums.
 */
INLINE vs32 load_part(const void *from, size_t size, size_t most)
{
#ifdef ISA_AVX512
	if (most <= 16)
		return (vs32)_mm512_zextsi128_si512(
			_mm_maskz_loadu_epi8(_bzhi_u64(-1, size), from));
	if (most <= 32)
		return (vs32)_mm512_zextsi256_si512(
			_mm256_maskz_loadu_epi8(_bzhi_u64(-1, size), from));
	return (vs32)_mm512_maskz_loadu_epi8(_bzhi_u64(-1, size), from);
#else
	return load_bytes(from, size);
#endif
}

INLINE void store_part(void *to, vs32 value, size_t size, size_t most)
{
#ifdef ISA_AVX512
	/* A store that reaches into the next cache line is slow, whatever its mask. */
	if (most <= 16)
		_mm_mask_storeu_epi8(to, _bzhi_u64(-1, size),
				     _mm512_castsi512_si128((vnative)value));
	else if (most <= 32)
		_mm256_mask_storeu_epi8(to, _bzhi_u64(-1, size),
					_mm512_castsi512_si256((vnative)value));
	else
		_mm512_mask_storeu_epi8(to, _bzhi_u64(-1, size), (vnative)value);
#else
	if (size == most)
		memcpy(to, &value, most);
	else
		memcpy(to, &value, size);
#endif
}

/* Up to @count elements of @size bytes, zero-extended to a lane each. The rest are 0. */
INLINE vs32 load_lanes(const void *from, size_t size, size_t count)
{
	if (size == 4)
		return load_bytes(from, count * 4);
#if defined(ISA_AVX512)
	__mmask16 mask = count >= LANES ? 0xffff : _bzhi_u32(-1, count);

	/* Only a plain load becomes part of the widening instruction. */
	if (__builtin_constant_p(count) && count >= LANES)
		return (vs32)(size == 1 ? _mm512_cvtepu8_epi32(_mm_loadu_si128(from)) :
					  _mm512_cvtepu16_epi32(_mm256_loadu_si256(from)));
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

/* A vector of 16-bit integers from half as many bytes. */
INLINE vs32 widen_bytes(const void *from, bool is_signed)
{
#ifdef NATIVE
#ifdef ISA_AVX512
	__m256i bytes = _mm256_loadu_si256(from);
#else
	__m128i bytes = _mm_loadu_si128(from);
#endif
	return (vs32)(is_signed ? NATIVE(cvtepi8_epi16)(bytes) : NATIVE(cvtepu8_epi16)(bytes));
#else
	uint8_t bytes __attribute__((vector_size(VECTOR_BYTES / 2)));
	vs16 shorts;

	memcpy(&bytes, from, sizeof(bytes));
	shorts = __builtin_convertvector(bytes, vs16);
	return (vs32)(is_signed ? (shorts ^ 0x80) - 0x80 : shorts);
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

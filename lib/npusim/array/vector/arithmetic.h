/* SPDX-License-Identifier: MIT */
/* The arithmetic, conversions and reductions that C has no operators for. */
#ifndef NPUSIM_ARRAY_ARITHMETIC_H
#define NPUSIM_ARRAY_ARITHMETIC_H

#include "shuffle.h"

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

/* The float16 of each lane of @a, and then of @b. */
INLINE vs32 join_as_f16(vf32 a, vf32 b)
{
#ifdef ISA_AVX512
	return (vs32)_mm512_inserti64x4(_mm512_castsi256_si512(
						_mm512_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT)),
					_mm512_cvtps_ph(b, _MM_FROUND_TO_NEAREST_INT), 1);
#else
	return (vs32)_mm256_set_m128i(_mm256_cvtps_ph(b, _MM_FROUND_TO_NEAREST_INT),
				      _mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT));
#endif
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

INLINE vs32 join_as_f16(vf32 a, vf32 b)
{
	return (vs32)__builtin_shufflevector((vu16)to_half(a), (vu16)to_half(b), 0, 2, 4, 6, 8, 10,
					     12, 14);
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
	/* The table keeps the first operand for either kind of NaN, and else takes the second. */
	return (vs32)_mm512_fixupimm_ps((vf32)splat(NAN_BITS), value, (vnative)splat(0x11111100),
					0);
#else
	return pick(((vs32)value & ~SIGN_BIT) > INFINITY_BITS, splat(NAN_BITS), (vs32)value);
#endif
}

INLINE vs32 min_signed(vs32 a, vs32 b)
{
#ifdef NATIVE
	return (vs32)NATIVE(min_epi32)((vnative)a, (vnative)b);
#else
	return pick(a < b, a, b);
#endif
}

/* Bfloat16 in the high half of each lane, and garbage below. */
INLINE vs32 round_to_bf16(vf32 value)
{
	vs32 bits = canonical(value);

#ifdef ISA_AVX512
	vnative down = (vnative)(bits + 0x7fff);

	return (vs32)_mm512_mask_add_epi32(down,
					   _mm512_test_epi32_mask((vnative)bits,
								  (vnative)splat(1 << 16)),
					   down, (vnative)splat(1));
#else
	return bits + 0x7fff + (bits >> 16 & 1);
#endif
}

/* The high half of each lane of @a, and then of @b. */
INLINE vs32 join_high_halves(vs32 a, vs32 b)
{
#if defined(ISA_AVX512)
	vs32 order = lane_numbers() * 0x40004 + 0x30001;

	return (vs32)_mm512_permutex2var_epi16((vnative)a, (vnative)order, (vnative)b);
#elif defined(ISA_AVX2)
	return (vs32)_mm256_permute4x64_epi64(_mm256_packs_epi32((vnative)(a >> 16),
								 (vnative)(b >> 16)),
					      0xd8);
#else
	return (vs32)__builtin_shufflevector((vu16)a, (vu16)b, 1, 3, 5, 7, 9, 11, 13, 15);
#endif
}

/* Adding this leaves an integer of up to 22 bits at the bottom of a float, rounded to even. */
#define ROUNDER	     0x1.8p23f
#define ROUNDER_BITS 0x4b400000

INLINE vs32 round_even(vf32 value)
{
	return (vs32)(value + ROUNDER) - ROUNDER_BITS;
}

/* rne() of a value below 2^31, or anything on the same side of the range of int16. A NaN is below. */
INLINE vs32 round_small(vf32 value)
{
#ifdef NATIVE
	return (vs32)NATIVE(cvtps_epi32)(value);
#else
	return round_even(
		min_float(max_float(value, splat_float(INT16_MIN)), splat_float(INT16_MAX)));
#endif
}

/*
 * A byte for each lane of @count vectors, at most four: its value + @zero, held to the range from
 * @least to 255.
 */
INLINE vs32 join_bytes(const vs32 values[4], int count, int32_t zero, uint8_t least)
{
#ifdef NATIVE
	vnative zeros = NATIVE(set1_epi16)(zero), words[2];
	vs32 bytes;

	UNROLLED
	for (int i = 0; 2 * i < count; i++) {
		vs32 low = values[2 * i], high = 2 * i + 1 < count ? values[2 * i + 1] : low;

		words[i] = NATIVE(adds_epi16)(NATIVE(packs_epi32)((vnative)low, (vnative)high),
					      zeros);
	}
	bytes = (vs32)NATIVE(max_epu8)(NATIVE(packus_epi16)(words[0], words[count > 2]),
				       NATIVE(set1_epi8)(least));
	/* Packing keeps to each 16 bytes. */
	return permute(bytes, lane_numbers() % (LANES / 4) * 4 + lane_numbers() / (LANES / 4));
#else
	uint8_t bytes[VECTOR_BYTES] = { 0 };

	UNROLLED
	for (int i = 0; i < count; i++)
		store_lanes(bytes + i * LANES,
			    min_signed(max_signed(values[i], splat(least - zero)),
				       splat(UINT8_MAX - zero)) +
				    zero,
			    1, LANES);
	return load(bytes);
#endif
}

INLINE vs32 min_bytes(vs32 bytes, uint8_t most)
{
#ifdef NATIVE
	return (vs32)NATIVE(min_epu8)((vnative)bytes, NATIVE(set1_epi8)(most));
#else
	return pick((vs32)((vu8)bytes < most), bytes, splat(most * EACH_BYTE));
#endif
}

enum reduction {
	REDUCE_SUM,
	REDUCE_MAX
};

INLINE vs32 combine(vs32 a, vs32 b, enum reduction how)
{
	return how == REDUCE_SUM ? a + b : max_signed(a, b);
}

INLINE int32_t reduce(vs32 value, enum reduction how)
{
	UNROLLED
	for (int round = 0; round < __builtin_ctz(LANES); round++)
		value = combine(even_lanes(value, value), odd_lanes(value, value), how);
	return value[0];
}

/* Lane i is the reduction of @rows[i], which are overwritten. The shuffles are a transpose's. */
INLINE vs32 reduce_each(vs32 rows[LANES], enum reduction how)
{
	UNROLLED
	for (int round = 1; round <= __builtin_ctz(LANES); round++) {
		int pairs = LANES >> round;

		UNROLLED
		for (int i = 0; i < pairs; i++) {
			vs32 a = rows[2 * i], b = rows[2 * i + 1];

			if (round <= 2)
				rows[i] = combine(interleave(a, b, 4 * round, false),
						  interleave(a, b, 4 * round, true), how);
			else
				rows[i] = combine(alternate_fours(a, b, false),
						  alternate_fours(a, b, true), how);
		}
	}
	return rows[0];
}

#endif /* NPUSIM_ARRAY_ARITHMETIC_H */

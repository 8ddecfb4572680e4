/* SPDX-License-Identifier: MIT */
/* Each instruction set's way to add the dot product of two words to each lane. */
#ifndef NPUSIM_ARRAY_DOT_H
#define NPUSIM_ARRAY_DOT_H

#include "arithmetic.h"

#ifdef ISA_AVX512
/* The tile of sums that stays in registers. */
#define TILE_ROWS    6
#define TILE_VECTORS 4
/* A tile of half the vectors can have twice the rows. */
#define MOST_TILE_ROWS (2 * TILE_ROWS)
/* How many times longer than with AVX-512 a sum takes. */
#define SLOWNESS 1

/* In assembly, because GCC copies the sums from register to register around the intrinsics. */
INLINE vs32 dot_bytes(vs32 sum, vs32 unsigned_bytes, vs32 signed_bytes)
{
	__asm__ volatile("vpdpbusd %2, %1, %0"
			 : "+v"(sum)
			 : "v"(unsigned_bytes), "v"(signed_bytes));
	return sum;
}

INLINE vs32 dot_bf16(vs32 sum, vs32 a, vs32 b)
{
	__asm__ volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
	return sum;
}

INLINE vs32 dot_shorts(vs32 sum, vs32 a, vs32 b)
{
	__asm__ volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
	return sum;
}

/* dot_bf16() flushes denormals whatever the mode. */
#define DOT_BF16_FLUSHES true
#else
#define TILE_ROWS	 4
#define TILE_VECTORS	 2
#define MOST_TILE_ROWS	 TILE_ROWS
#define DOT_BF16_FLUSHES false

#ifdef ISA_AVX2
#define SLOWNESS 5

INLINE vs32 dot_halves(vs16 a, vs16 b)
{
	return (vs32)_mm256_madd_epi16((vnative)a, (vnative)b);
}

INLINE vs32 dot_shorts(vs32 sum, vs32 a, vs32 b)
{
	return sum + dot_halves((vs16)a, (vs16)b);
}
#else
#define SLOWNESS 24

INLINE vs32 dot_shorts(vs32 sum, vs32 a, vs32 b)
{
	return sum + (a >> 16) * (b >> 16) +
	       ((vs32)((vu32)a << 16) >> 16) * ((vs32)((vu32)b << 16) >> 16);
}

/* Of bytes: their products fit 16 bits. */
INLINE vs32 dot_halves(vs16 a, vs16 b)
{
	vs32 products = (vs32)(a * b);

	return (products >> 16) + ((vs32)((vu32)products << 16) >> 16);
}
#endif

/* The bytes are widened first, because a sum of two products can overflow 16 bits. */
INLINE vs32 dot_bytes(vs32 sum, vs32 unsigned_bytes, vs32 signed_bytes)
{
	vu16 u = (vu16)unsigned_bytes;
	vs16 s = (vs16)signed_bytes;

	return sum + dot_halves((vs16)(u & 0xff), (vs16)((vu16)s << 8) >> 8) +
	       dot_halves((vs16)(u >> 8), s >> 8);
}

INLINE vs32 dot_bf16(vs32 sum, vs32 a, vs32 b)
{
	vf32 odd = fused((vf32)(a & ~0xffff), (vf32)(b & ~0xffff), (vf32)sum);

	return (vs32)fused((vf32)((vu32)a << 16), (vf32)((vu32)b << 16), odd);
}
#endif

/* Brackets the use of dot_bf16(). */
INLINE void set_bf16_mode(bool on)
{
	if (!DOT_BF16_FLUSHES)
		set_flushing(on);
}

#ifdef ISA_AVX2
/* With nibbles, this many steps of dot_nibbles() fit 16 bits. widen_dots() then finishes them. */
#define NARROW_STEPS 4

INLINE vs32 dot_nibbles(vs32 sum, vs32 unsigned_bytes, vs32 signed_bytes)
{
	return (vs32)((vs16)sum +
		      (vs16)_mm256_maddubs_epi16((vnative)unsigned_bytes, (vnative)signed_bytes));
}

INLINE vs32 widen_dots(vs32 narrow)
{
	return dot_halves((vs16)narrow, (vs16){} + 1);
}
#endif

#endif /* NPUSIM_ARRAY_DOT_H */

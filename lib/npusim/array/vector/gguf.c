// SPDX-License-Identifier: MIT
/* Unpacks the bits of GGUF blocks. Their scales come out as float32, which is exact. */
#include "vector.h"

/* Every format keeps its elements in runs of 16 bytes. */
#define RUN 16
typedef uint8_t run_t __attribute__((vector_size(RUN)));

#define BLOCK	   32
#define SUPERBLOCK 256

INLINE run_t load_run(const uint8_t *from)
{
	run_t run;

	memcpy(&run, from, sizeof(run));
	return run;
}

INLINE void store_run(uint8_t *to, run_t run)
{
	memcpy(to, &run, sizeof(run));
}

INLINE float half_at(const uint8_t *from)
{
	uint16_t halves[LANES] = {};

	memcpy(halves, from, sizeof(*halves));
	return load_half(halves, LANES)[0];
}

/* Byte i is 16 if bit i of the two bytes at @bits is set. */
INLINE run_t fifth_bits(const uint8_t *bits)
{
	const run_t masks = { 1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128 };
	const run_t second = { 0, 0, 0, 0, 0, 0, 0, 0, 255, 255, 255, 255, 255, 255, 255, 255 };

	return (run_t)((((bits[0] & ~second) | (bits[1] & second)) & masks) != 0) & 16;
}

/* d, then 32 bytes; or d, Q5_0's 32 fifth bits, and 16 bytes with elements j and j + 16. */
static void decode_block(enum npu_element type, const uint8_t *block, uint8_t *cells)
{
	run_t low, high;

	if (type == NPU_ELEM_Q8_0) {
		low = load_run(block + 2) ^ 0x80;
		high = load_run(block + 2 + RUN) ^ 0x80;
	} else if (type == NPU_ELEM_Q4_0) {
		low = load_run(block + 2) & 15;
		high = load_run(block + 2) >> 4;
	} else {
		low = (load_run(block + 6) & 15) | fifth_bits(block + 2);
		high = load_run(block + 6) >> 4 | fifth_bits(block + 4);
	}
	store_run(cells, low);
	store_run(cells + RUN, high);
}

/* d, dmin, 12 bytes of 6-bit scales and minimums, Q5_K's 32 bytes of fifth bits, 128 of nibbles. */
static void decode_q4_k(bool five, const uint8_t *block, uint8_t *cells, float *scales,
			float *offsets)
{
	const uint8_t *packed = block + 4, *fifths = block + 16,
		      *nibbles = block + (five ? 48 : 16);
	float d = half_at(block), dmin = half_at(block + 2);

	for (int group = 0; group < SUPERBLOCK / BLOCK; group++) {
		int scale = group < 4 ? packed[group] & 63 :
					(packed[group + 4] & 15) | packed[group - 4] >> 6 << 4;
		int min = group < 4 ? packed[group + 4] & 63 :
				      packed[group + 4] >> 4 | packed[group] >> 6 << 4;

		scales[group] = d * scale;
		offsets[group] = -(dmin * min);
		for (int at = 0; at < BLOCK; at += RUN) {
			run_t run = load_run(nibbles + group / 2 * BLOCK + at) >> group % 2 * 4 &
				    15;

			if (five)
				run |= (load_run(fifths + at) >> group & 1) << 4;
			store_run(cells + group * BLOCK + at, run);
		}
	}
}

/* 128 bytes of low nibbles, 64 of high pairs, 16 signed scales, d. */
static void decode_q6_k(const uint8_t *block, uint8_t *cells, float *scales)
{
	float d = half_at(block + 208);

	for (int group = 0; group < SUPERBLOCK / RUN; group++) {
		int half = group / 8, quarter = group / 2 % 4, at = group % 2 * RUN;
		run_t low = load_run(block + 64 * half + BLOCK * (quarter % 2) + at) >>
				    quarter / 2 * 4 &
			    15;
		run_t high = load_run(block + 128 + BLOCK * half + at) >> quarter * 2 & 3;

		scales[group] = d * (int8_t)block[192 + group];
		store_run(cells + group * RUN, low | high << 4);
	}
}

void decode_gguf(enum npu_element type, const uint8_t *from, uint32_t count, uint8_t *cells,
		 float *scales, float *offsets)
{
	const struct element *block = &npusim_elements[type];

	for (uint32_t at = 0; at < count; at += block->elements, from += block->bytes) {
		if (type == NPU_ELEM_Q6_K) {
			decode_q6_k(from, cells + at, scales + at / RUN);
		} else if (block->elements == SUPERBLOCK) {
			decode_q4_k(type == NPU_ELEM_Q5_K, from, cells + at, scales + at / BLOCK,
				    offsets + at / BLOCK);
		} else {
			decode_block(type, from, cells + at);
			scales[at / BLOCK] = half_at(from);
		}
	}
}

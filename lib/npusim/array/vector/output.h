/* SPDX-License-Identifier: MIT */
/* The parts of the output stage that a kernel can apply to sums still in its registers. */
#ifndef NPUSIM_ARRAY_OUTPUT_H
#define NPUSIM_ARRAY_OUTPUT_H

#include "vector.h"

/* Where a row of the region goes: an address, or an offset in workspace.link. */
static inline uint64_t place_of(const struct layer *layer, const struct region *region,
				uint32_t row)
{
	const struct matrix *y = &layer->y;

	return region->column * y->size +
	       (y->on_chip ? row * y->stride : row_address(y, region->item, region->row + row));
}

/* 8-bit results are made as unsigned bytes, and then XORed with @flip. */
struct byte_range {
	vf32 high;
	vs32 flip;
	int32_t zero;
	uint8_t least;
};

INLINE struct byte_range byte_range_of(const struct output *output, const struct layer *layer)
{
	int32_t lowest = lowest_of(layer->y.type), zero = layer->y.operand->zero_point - lowest;

	return (struct byte_range){ splat_float(output->high), splat((uint8_t)lowest * EACH_BYTE),
				    zero, output->low + zero };
}

/* ROUTE_NEAREST_EVEN: a byte for each lane of up to four vectors. */
INLINE vs32 requantize(const vs32 *sums, const vf32 *factors, int vectors,
		       const struct byte_range *range)
{
	vf32 values[4] = {};

	UNROLLED
	for (int i = 0; i < vectors; i++)
		values[i] = min_float(range->high, to_float(sums[i]) * factors[i]);
	return round_to_bytes(values, vectors, range->zero, range->least) ^ range->flip;
}

#endif /* NPUSIM_ARRAY_OUTPUT_H */

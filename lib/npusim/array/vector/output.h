/* SPDX-License-Identifier: MIT */
/* The last step of the output stage, which a kernel can apply to sums still in its registers. */
#ifndef NPUSIM_ARRAY_OUTPUT_H
#define NPUSIM_ARRAY_OUTPUT_H

#include "vector.h"

/* So many vectors of sums make one of bytes. */
#define ROW_VECTORS 4
#define EACH_ROW_WIDTH(X, ...) \
	X(__VA_ARGS__, 1) X(__VA_ARGS__, 2) X(__VA_ARGS__, 3) X(__VA_ARGS__, 4)

/* Fills workspace.targets for @rows of the region, from its row @first on. */
void open_targets(struct workspace *ws, const struct layer *layer, const struct region *region,
		  uint32_t first, uint32_t rows);
/* Completes the writing of those rows. */
void close_targets(struct workspace *ws, const struct layer *layer, const struct region *region,
		   uint32_t first);

/**
 * struct finish - How some columns of each row leave. What is constant costs nothing.
 * @output: The output stage.
 * @bounds: A copy of its bounds, which stores to y cannot alias.
 * @route: The layer's.
 * @vectors: Vectors of sums in a row.
 * @at: Their first column in @output.
 * @size: The bytes of y that they give.
 * @integers: The sums are complete integers, not floats.
 * @shrinks: ROUTE_NEAREST_EVEN cannot overflow int32, so it is bounded once for all its bytes.
 * @table: The table, or NULL.
 * @overflow: Negative where accumulating has overflowed.
 */
struct finish {
	const struct output *output;
	struct bounds bounds;
	enum route route;
	int vectors;
	size_t at;
	size_t size;
	bool integers;
	bool shrinks;
	const uint8_t *table;
	vs32 overflow;
};

INLINE size_t result_size(enum route route)
{
	if (route == ROUTE_F16 || route == ROUTE_BF16)
		return 2;
	return route >= ROUTE_NEAREST_EVEN && route <= ROUTE_QUANTIZED ? 1 : 4;
}

INLINE struct finish finish_of(const struct output *output, const struct layer *layer,
			       enum route route, int vectors, size_t at, size_t columns)
{
	return (struct finish){ output, layer->bounds,
				route,	vectors,
				at,	columns * result_size(route) };
}

INLINE vs32 first_lanes(size_t count)
{
	return lane_numbers() < (int32_t)count;
}

/* Splits sx * sw / sy into gemmlowp's multiplier and exponent. */
INLINE void split_scale(vf32 sw, float sx, float sy, int32_t *factors, int32_t *shifts)
{
	lanes_u64 bits =
		(lanes_u64)(__builtin_convertvector(sw, lanes_f64) * (double)sx / (double)sy);
	lanes_u64 mantissa = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
	vs32 top = __builtin_convertvector(bits >> 52, vs32), exponent = (top & 0x7ff) - 1022;
	vu32 q = __builtin_convertvector((mantissa + (1 << 21)) >> 22, vu32), carry = q >> 31;
	vs32 factor = (vs32)(q >> carry), usable;

	exponent += (vs32)carry;
	usable = (exponent >= -31) & (exponent <= 1024);
	store(factors, pick((top & 0x800) != 0, -factor, factor) & usable);
	store(shifts, min_signed(exponent, splat(31)) & usable);
}

/* For the vector of columns from @at on. */
INLINE void find_factors(struct output *output, enum route route, float sx, float sy, uint32_t at)
{
	vf32 sw = (vf32)load(&output->scales[at]);

	if (route == ROUTE_GEMMLOWP) {
		split_scale(sw, sx, sy, &output->factors[at], &output->shifts[at]);
		output->raises |= any(-load(&output->shifts[at]));
	} else {
		store(&output->factors[at],
		      (vs32)(route == ROUTE_NEAREST_EVEN ? sx * sw / sy : sx * sw));
		if (route == ROUTE_NEAREST_EVEN)
			output->raises |= any((load(&output->factors[at]) & ~SIGN_BIT) >=
					      (vs32)splat_float(1));
	}
}

/* Negative where @a + @b overflows. */
INLINE vs32 overflows(vs32 a, vs32 b)
{
	return ((a + b) ^ a) & ((a + b) ^ b);
}

/* Few scales are 1 or more, and so have a @shift that @raises. */
INLINE vs32 scale_as_gemmlowp(vs32 acc, vs32 factor, vs32 shift, bool raises)
{
	vs32 right = -shift, high, mask;

	if (__builtin_expect(raises, 0)) {
		vs32 left = max_signed(shift, (vs32){}), raised = (vs32)((vu32)acc << (vu32)left);

		acc = pick(raised >> left == acc, raised, (acc >> 31) ^ INT32_MAX);
		right += left;
	}
	high = multiply_high(acc, factor);
	mask = ~(vs32)((vu32)splat(-1) << (vu32)right);
	return (high >> right) - (((mask >> 1) - (high >> 31) - (high & mask)) >> 31);
}

/* Of the vector of columns from @at on, with its bias. @sx is the row's own scale, or NULL. */
INLINE vf32 real_value(vf32 sum, const float *sx, const struct output *output, size_t at)
{
	vf32 factor = sx ? *sx * (vf32)load(&output->scales[at]) : (vf32)load(&output->factors[at]);

	return sum * factor + (vf32)load(&output->bias[at]);
}

/* How many bytes of a row lie in the @i-th of the @count vectors that it is stored as. */
INLINE size_t part_size(const struct finish *finish, int i, int count)
{
	return i < count - 1 ? VECTOR_BYTES : finish->size - i * VECTOR_BYTES;
}

INLINE vs32 load_old(const struct finish *finish, const uint8_t *row, int v)
{
	return v < finish->vectors - 1 ?
		       load(row + v * VECTOR_BYTES) :
		       load_part(row + v * VECTOR_BYTES, part_size(finish, v, finish->vectors),
				 VECTOR_BYTES);
}

/* Vector @v of a row's results, in a lane each. */
INLINE vs32 finish_vector(struct finish *finish, const uint8_t *row, int v, vs32 sum,
			  const float *sx)
{
	const struct output *output = finish->output;
	const struct bounds *bounds = &finish->bounds;
	const size_t at = finish->at + v * LANES;
	const vf32 high = splat_float(bounds->high);
	vf32 real = (vf32)sum;
	vs32 old;

	if (finish->route <= ROUTE_ADD_S32)
		sum = max_signed(sum, splat(bounds->floor));
	if (finish->route >= ROUTE_QUANTIZED) {
		real = real_value(finish->integers ? to_float(sum) : real, sx, output, at);
		real = min_float(splat_float(bounds->max),
				 max_float(splat_float(bounds->min), real));
	}

	switch (finish->route) {
	case ROUTE_ADD_S32:
		old = load_old(finish, row, v);
		finish->overflow |= overflows(sum, old);
		return sum + old;
	case ROUTE_NEAREST_EVEN:
		real = to_float(sum) * (vf32)load(&output->factors[at]);
		return round_small(finish->shrinks ? real : min_float(high, real));
	case ROUTE_GEMMLOWP:
		return min_signed(scale_as_gemmlowp(sum, load(&output->factors[at]),
						    load(&output->shifts[at]), output->raises),
				  splat(bounds->high));
	case ROUTE_QUANTIZED:
		return round_small(min_float(high, real / bounds->sy));
	case ROUTE_F32:
	case ROUTE_F16:
		return canonical(real);
	case ROUTE_ADD_F32:
		return canonical((vf32)load_old(finish, row, v) + real);
	case ROUTE_BF16:
		return round_to_bf16(real);
	default:
		return sum;
	}
}

INLINE vs32 look_up_bytes(const uint8_t *table, vs32 bytes)
{
	vu32 entries = {};

	UNROLLED
	for (int shift = 0; shift < 32; shift += 8)
		entries |= (vu32)(look_up(table, bytes >> shift) & 0xff) << shift;
	return (vs32)entries;
}

/* The 8-bit results of @count vectors, in one. */
INLINE vs32 finish_bytes(const struct finish *finish, const vs32 results[ROW_VECTORS], int count)
{
	const struct bounds *bounds = &finish->bounds;
	vs32 bytes = join_bytes(results, count, bounds->zero, bounds->least);

	if (finish->shrinks)
		bytes = min_bytes(bytes, bounds->high + bounds->zero);
	bytes ^= bounds->flip;
	return __builtin_expect(!!finish->table, 0) ? look_up_bytes(finish->table, bytes) : bytes;
}

/* Writes one row from its @sums. @sx is its own scale, or NULL. */
INLINE void finish_row(struct finish *finish, uint8_t *row, const vs32 *sums, const float *sx)
{
	const int vectors = finish->vectors, bytes = vectors * LANES * result_size(finish->route);
	const int count = howmany(bytes, VECTOR_BYTES);
	vs32 results[ROW_VECTORS];

	FOR_VECTORS(v, *finish)
		results[v] = finish_vector(finish, row, v, sums[v], sx);
	if (result_size(finish->route) == 1)
		results[0] = finish_bytes(finish, results, vectors);
	UNROLLED
	for (int i = 0; i < count; i++) {
		int last = MIN(2 * i + 1, vectors - 1);

		if (finish->route == ROUTE_BF16)
			results[i] = join_high_halves(results[2 * i], results[last]);
		else if (finish->route == ROUTE_F16)
			results[i] = join_as_f16((vf32)results[2 * i], (vf32)results[last]);
		if (i < count - 1)
			store(row + i * VECTOR_BYTES, results[i]);
		else
			store_part(row + i * VECTOR_BYTES, results[i], part_size(finish, i, count),
				   bytes - i * VECTOR_BYTES);
	}
}

#endif /* NPUSIM_ARRAY_OUTPUT_H */

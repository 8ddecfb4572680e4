// SPDX-License-Identifier: MIT
/* The output stage: zero points, bias, scales, activation, and conversion to y's type. */
#include "activation.h"
#include "output.h"

/* The most that one product adds to an integer sum. */
#define MAX_PRODUCT (UINT8_MAX * UINT8_MAX)

static const panel_ints no_terms;

INLINE vs32 first_lanes(size_t count)
{
	return lane_numbers() < (int32_t)count;
}

/* Negative where @a + @b overflows. */
INLINE vs32 overflows(vs32 a, vs32 b)
{
	return ((a + b) ^ a) & ((a + b) ^ b);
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

INLINE vs32 scale_as_gemmlowp(vs32 acc, vs32 factor, vs32 shift)
{
	vs32 left = max_signed(shift, (vs32){}), right = left - shift,
	     raised = (vs32)((vu32)acc << (vu32)left);
	vs32 high = multiply_high(pick(raised >> left == acc, raised, (acc >> 31) ^ INT32_MAX),
				  factor);
	vs32 mask = (vs32)(((vu32)splat(1) << (vu32)right) - 1);

	return (high >> right) - ((high & mask) > (mask >> 1) - (high >> 31));
}

INLINE void find_factors(struct output *output, enum route route, float sx, float sy,
			 uint32_t columns)
{
	for (uint32_t at = 0; at < columns; at += LANES) {
		vf32 sw = (vf32)load(&output->scales[at]);

		if (route == ROUTE_GEMMLOWP)
			split_scale(sw, sx, sy, &output->factors[at], &output->shifts[at]);
		else
			store(&output->factors[at], (vs32)(sx * sw / sy));
	}
}

static void find_bounds(struct output *output, const struct layer *layer)
{
	const struct npu_command *command = layer->command;
	const struct npu_operand *y = &command->y;

	output->low = lowest_of(y->type) - y->zero_point;
	output->high = highest_of(y->type) - y->zero_point;
	if (layer->route == ROUTE_REAL)
		return;
	if (command->activation == NPU_FUNC_RELU) {
		output->low = 0;
	} else if (command->activation == NPU_FUNC_CLAMP) {
		vs32 bounds = round_within((vf32){ command->min, command->max } / scale_of(y),
					   output->low, output->high);

		output->low = bounds[0];
		output->high = bounds[1];
	}
}

void set_up_output(struct workspace *ws, const struct layer *layer, const struct region *region,
		   const struct trailer_lines *trailer, enum sums_state state)
{
	bool integers = layer->sum == SUM_INTEGER && state != SUMS_REAL,
	     raw = integers && state == SUMS_RAW;
	bool integer_bias = layer->bias_type == NPU_ELEM_S32 && state != SUMS_BIASED;
	int32_t safe_bias = INT32_MAX - MAX_PRODUCT * (int32_t)MIN(layer->command->k, MAX_DEPTH);
	uint32_t first = region->column % PANEL_COLUMNS, columns = region->columns;
	const int32_t *const *lines = trailer->lines;
	struct output *output = &ws->output;
	const uint8_t *bias = NULL;
	struct port port = port_of(ws->mem);
	vs32 careful = {};

	if (integer_bias || layer->bias_type == NPU_ELEM_F32)
		bias = port_view(&port, layer->command->bias + 4 * region->column, 4 * columns,
				 output->bias);
	output->state = state;
	output->zero = !raw		   ? 0 :
		       layer->layout.flags ? lines[TRAILER_ZERO_POINTS][first] :
					     layer->layout.zero;

	for (uint32_t at = 0; at < columns; at += LANES) {
		vs32 addend = bias ? load_lanes(bias + 4 * at, 4, columns - at) : (vs32){};
		vs32 term = integer_bias ? addend : (vs32){};

		store(&output->scales[at],
		      state == SUMS_REAL ?
			      (vs32)splat_float(1) :
			      load_lanes(lines[TRAILER_SCALES] + first + at, 4, columns - at));
		store(&output->bias[at], integer_bias ? (vs32){} : (vs32)((vf32)addend + 0.0f));
		store(&output->terms[at], term);
		careful |= (term > safe_bias) | (term < -safe_bias);
		if (!integers)
			continue;

		store(&output->totals[at],
		      raw ? load_lanes(lines[TRAILER_SUMS] + first + at, 4, columns - at) :
			    (vs32){});
		store(&output->zeros[at],
		      raw && layer->layout.flags ?
			      load_lanes(lines[TRAILER_ZERO_POINTS] + first + at, 4, columns - at) :
			      splat(output->zero));
		careful |= (load(&output->zeros[at]) != output->zero) & first_lanes(columns - at);
	}

	output->careful = any(careful) || (raw && layer->row_zeros);
	for (uint32_t at = 0; raw && !output->careful && at < columns; at += LANES)
		store(&output->terms[at],
		      load(&output->terms[at]) - load(&output->totals[at]) * ws->x_zeros[0]);
	if (type_in(layer->y.type, BYTE_TYPES))
		find_bounds(output, layer);
	if ((layer->route == ROUTE_NEAREST_EVEN || layer->route == ROUTE_GEMMLOWP) &&
	    !layer->row_scales)
		find_factors(output, layer->route, ws->x_scales[0], scale_of(layer->y.operand),
			     columns);
}

/* Finishes integer sums in place, where that takes more than a term for each row and column. */
static void finish_carefully(struct workspace *ws, uint32_t first, uint32_t rows, uint32_t columns,
			     int32_t *sums)
{
	const struct output *output = &ws->output;
	bool raw = output->state == SUMS_RAW;
	vs32 overflow = {};

	for (uint32_t row = first; row < first + rows; row++, sums += PANEL_COLUMNS) {
		for (uint32_t at = 0; at < columns; at += LANES) {
			vs32 sum = load(sums + at), bias = load(&output->terms[at]);

			if (raw)
				sum -= load(&output->totals[at]) * ws->x_zeros[row] +
				       load(&output->zeros[at]) * ws->x_totals[row];
			overflow |= overflows(sum, bias) & first_lanes(columns - at);
			store_lanes(sums + at, sum + bias, 4, columns - at);
		}
	}
	ws->overflow |= any(overflow);
}

/**
 * struct row - One row on its way out. Kept in registers, as stores to y might alias all else.
 * @output: The columns' part.
 * @terms: What each column adds to an integer sum.
 * @sums: The row's sums.
 * @to: Its place in y.
 * @term: What the row adds to an integer sum.
 * @sx: Its scale.
 * @sy: y's scale.
 * @zy: y's zero point.
 * @low: The least 8-bit result, less @zy.
 * @high: The greatest.
 * @min: The lower bound of NPU_FUNC_CLAMP.
 * @max: Its upper bound.
 * @table: The table, or NULL.
 * @function: The activation.
 * @type: y's type.
 * @integers: The sums are integers.
 * @accumulate: They are added to y.
 * @overflow: Negative where that has overflowed.
 */
struct row {
	const struct output *output;
	const int32_t *terms;
	const int32_t *sums;
	uint8_t *to;
	int32_t term;
	float sx;
	float sy;
	int32_t zy;
	int32_t low;
	int32_t high;
	float min;
	float max;
	const uint8_t *table;
	enum npu_function function;
	enum npu_element type;
	bool integers;
	bool accumulate;
	vs32 overflow;
};

INLINE void store_byte_results(const struct row *row, size_t at, vs32 value, size_t count)
{
	value += row->zy;
	store_lanes(row->to + at, row->table ? look_up(row->table, value) : value, 1, count);
}

INLINE void output_step(size_t at, size_t count, struct row *row, enum route route)
{
	const struct output *output = row->output;
	vs32 sum = load(row->sums + at), acc = sum + load(row->terms + at) + row->term;
	vf32 v;

	switch (route) {
	case ROUTE_S32:
		if (row->function == NPU_FUNC_RELU)
			acc = max_signed(acc, (vs32){});
		if (row->accumulate) {
			vs32 old = load_lanes(row->to + 4 * at, 4, count);

			row->overflow |= overflows(acc, old);
			acc += old;
		}
		store_lanes(row->to + 4 * at, acc, 4, count);
		break;
	case ROUTE_NEAREST_EVEN:
		v = to_float(acc) * (vf32)load(&output->factors[at]);
		store_byte_results(row, at, round_within(v, row->low, row->high), count);
		break;
	case ROUTE_GEMMLOWP:
		acc = scale_as_gemmlowp(acc, load(&output->factors[at]), load(&output->shifts[at]));
		store_byte_results(row, at,
				   min_signed(max_signed(acc, splat(row->low)), splat(row->high)),
				   count);
		break;
	case ROUTE_REAL:
		v = (row->integers ? to_float(acc) : (vf32)sum) *
		    (row->sx * (vf32)load(&output->scales[at]));
		v = activate(v + (vf32)load(&output->bias[at]), row->function, row->min, row->max);
		if (row->type == NPU_ELEM_S8 || row->type == NPU_ELEM_U8)
			store_byte_results(row, at, round_within(v / row->sy, row->low, row->high),
					   count);
		else
			store_floats(row->to, at, v, row->type, row->accumulate, count);
	}
}

/* Requantizes @size columns from @at on, which take @vectors of sums, to one vector of bytes a row. */
INLINE void requantize_columns(struct workspace *ws, const struct layer *layer, uint64_t va,
			       uint32_t first, uint32_t rows, const int32_t *sums, uint32_t at,
			       size_t size, int vectors)
{
	const struct output *output = &ws->output;
	const struct byte_range range = byte_range_of(output, layer);
	const int32_t zero = output->careful ? 0 : output->zero;
	const uint64_t stride = layer->y.stride, span = (rows - 1) * stride + size;
	struct port port = port_of(ws->mem);
	uint8_t *whole = layer->y.on_chip      ? ws->link + va :
			 span <= page_rest(va) ? port_direct(&port, va, span) :
						 NULL;
	vf32 factors[4];
	vs32 terms[4], bounce;

	UNROLLED
	for (int i = 0; i < vectors; i++) {
		terms[i] = load((output->careful ? no_terms : output->terms) + at + i * LANES);
		factors[i] = (vf32)load(&output->factors[at + i * LANES]);
	}
	for (size_t row = 0; row < rows; row++, sums += PANEL_COLUMNS) {
		vs32 acc[4], bytes;
		uint8_t *to;

		UNROLLED
		for (int i = 0; i < vectors; i++)
			acc[i] = load(sums + at + i * LANES) + terms[i];
		if (zero) {
			UNROLLED
			for (int i = 0; i < vectors; i++)
				acc[i] -= zero * ws->x_totals[first + row];
		}
		bytes = requantize(acc, factors, vectors, &range);

		if (whole) {
			store_bytes(whole + row * stride, bytes, size);
			continue;
		}
		to = port_open(&port, va + row * stride, size, false, &bounce);
		store_bytes(to, bytes, size);
		port_commit(&port, va + row * stride, size, to, &bounce);
	}
}

/* ROUTE_NEAREST_EVEN with one scale for x and no table. */
static __attribute__((noinline)) void requantize_rows(struct workspace *ws,
						      const struct layer *layer,
						      const struct region *region, uint32_t first,
						      uint32_t rows, const int32_t *sums)
{
	for (uint32_t at = 0; at < region->columns; at += VECTOR_BYTES) {
		uint64_t va = place_of(layer, region, first) + at;
		size_t size = region->columns - at;

		if (size >= VECTOR_BYTES)
			requantize_columns(ws, layer, va, first, rows, sums, at, VECTOR_BYTES, 4);
		else if (size <= LANES)
			requantize_columns(ws, layer, va, first, rows, sums, at, size, 1);
		else if (size <= 2 * LANES)
			requantize_columns(ws, layer, va, first, rows, sums, at, size, 2);
		else if (size <= 3 * LANES)
			requantize_columns(ws, layer, va, first, rows, sums, at, size, 3);
		else
			requantize_columns(ws, layer, va, first, rows, sums, at, size, 4);
	}
}

/* Writes @columns of y's @type, with no activation or accumulating. */
INLINE void convert_columns(struct workspace *ws, const struct layer *layer, uint64_t va,
			    uint32_t first, uint32_t rows, const int32_t *sums, size_t columns,
			    enum npu_element type, bool integers)
{
	const struct output *output = &ws->output;
	const int32_t zero = output->careful ? 0 : output->zero;
	const float one = 1, *sx = output->state == SUMS_REAL ? &one : ws->x_scales;
	const size_t sx_step = layer->row_scales && output->state != SUMS_REAL;
	const size_t size = type == NPU_ELEM_S32 ? 4 : float_size(type), stride = layer->y.stride;
	struct port port = port_of(ws->mem);
	panel_ints bounce;
	vs32 terms[PANEL_COLUMNS / LANES];

	UNROLLED
	for (size_t at = 0; at < PANEL_COLUMNS; at += LANES)
		terms[at / LANES] = load((output->careful ? no_terms : output->terms) + at);
	for (size_t i = first; i < first + rows; i++, va += stride, sums += PANEL_COLUMNS) {
		uint8_t *to = layer->y.on_chip ?
				      ws->link + va :
				      port_open(&port, va, columns * size, false, bounce);
		vs32 term = splat(zero ? zero * ws->x_totals[i] : 0);
		vf32 scale = splat_float(sx[i * sx_step]);

		UNROLLED
		for (size_t at = 0; at < PANEL_COLUMNS; at += LANES) {
			vs32 sum = load(sums + at), acc = sum + terms[at / LANES] - term;
			vf32 v = (integers ? to_float(acc) : (vf32)sum) *
					 (scale * (vf32)load(&output->scales[at])) +
				 (vf32)load(&output->bias[at]);

			if (at >= columns)
				break;
			if (type == NPU_ELEM_S32)
				store_lanes(to + 4 * at, acc, 4, columns - at);
			else
				store_floats(to, at, v, type, false, columns - at);
		}
		if (columns == PANEL_COLUMNS)
			prefetch_next_panel(to, size);
		port_commit(&port, va, columns * size, to, bounce);
	}
}

INLINE void convert_as(struct workspace *ws, const struct layer *layer, uint64_t va, uint32_t first,
		       uint32_t rows, const int32_t *sums, size_t columns, enum npu_element type)
{
	bool integers = type == NPU_ELEM_S32 ||
			(layer->sum == SUM_INTEGER && ws->output.state != SUMS_REAL);

	if (columns < PANEL_COLUMNS)
		convert_columns(ws, layer, va, first, rows, sums, columns, type, integers);
	else if (integers)
		convert_columns(ws, layer, va, first, rows, sums, PANEL_COLUMNS, type, true);
	else
		convert_columns(ws, layer, va, first, rows, sums, PANEL_COLUMNS, type, false);
}

/* After a short sum, this is most of the work. */
static __attribute__((noinline)) void convert_rows(struct workspace *ws, const struct layer *layer,
						   const struct region *region, uint32_t first,
						   uint32_t rows, const int32_t *sums)
{
	uint64_t va = place_of(layer, region, first);

	if (layer->y.type == NPU_ELEM_S32)
		convert_as(ws, layer, va, first, rows, sums, region->columns, NPU_ELEM_S32);
	else if (layer->y.type == NPU_ELEM_F32)
		convert_as(ws, layer, va, first, rows, sums, region->columns, NPU_ELEM_F32);
	else if (layer->y.type == NPU_ELEM_BF16)
		convert_as(ws, layer, va, first, rows, sums, region->columns, NPU_ELEM_BF16);
	else
		convert_as(ws, layer, va, first, rows, sums, region->columns, NPU_ELEM_F16);
}

INLINE void output_rows(struct workspace *ws, const struct layer *layer,
			const struct region *region, uint32_t first, uint32_t rows,
			const int32_t *sums, enum route route)
{
	const struct npu_command *command = layer->command;
	struct output *output = &ws->output;
	struct row row = {
		.output = output,
		.terms = output->careful ? no_terms : output->terms,
		.sums = sums,
		.sx = output->state == SUMS_REAL ? 1 : ws->x_scales[0],
		.sy = scale_of(&command->y),
		.zy = command->y.zero_point,
		.low = output->low,
		.high = output->high,
		.min = command->min,
		.max = command->max,
		.table = command->table ? layer->table : NULL,
		.function = command->activation,
		.type = layer->y.type,
		.integers = layer->sum == SUM_INTEGER && output->state != SUMS_REAL,
		.accumulate = command->y.flags & NPU_OPERAND_ACCUMULATE,
	};
	const bool on_chip = layer->y.on_chip,
		   row_scales = layer->row_scales && output->state != SUMS_REAL;
	const uint64_t stride = layer->y.stride, columns = region->columns,
		       size = columns * layer->y.size;
	uint64_t va = place_of(layer, region, first);
	const int32_t zero = output->careful ? 0 : output->zero;
	struct port port = port_of(ws->mem);
	panel_ints bounce;

	for (uint32_t i = first; i < first + rows; i++, va += stride, row.sums += PANEL_COLUMNS) {
		row.term = zero ? -zero * ws->x_totals[i] : 0;
		if (row_scales && route == ROUTE_REAL)
			row.sx = ws->x_scales[i];
		else if (row_scales && route != ROUTE_S32)
			find_factors(output, route, ws->x_scales[i], row.sy, columns);

		row.to = on_chip ? ws->link + va :
				   port_open(&port, va, size, row.accumulate, bounce);
		BY_VECTORS(columns, output_step, &row, route);
		port_commit(&port, va, size, row.to, bounce);
	}
	if (route == ROUTE_S32)
		ws->overflow |= any(row.overflow);
}

void write_output(struct workspace *ws, const struct layer *layer, const struct region *region,
		  uint32_t first, uint32_t rows, panel_ints *panel_sums)
{
	int32_t *sums = (int32_t *)panel_sums + region->column % PANEL_COLUMNS;
	const struct npu_command *command = layer->command;
	bool plain = !command->activation && !command->y.flags;

	if (ws->output.careful)
		finish_carefully(ws, first, rows, region->columns, sums);

	if (plain && !type_in(layer->y.type, BYTE_TYPES))
		convert_rows(ws, layer, region, first, rows, sums);
	else if (layer->route == ROUTE_S32)
		output_rows(ws, layer, region, first, rows, sums, ROUTE_S32);
	else if (layer->route == ROUTE_NEAREST_EVEN && !command->table && !layer->row_scales)
		requantize_rows(ws, layer, region, first, rows, sums);
	else if (layer->route == ROUTE_NEAREST_EVEN)
		output_rows(ws, layer, region, first, rows, sums, ROUTE_NEAREST_EVEN);
	else if (layer->route == ROUTE_GEMMLOWP)
		output_rows(ws, layer, region, first, rows, sums, ROUTE_GEMMLOWP);
	else
		output_rows(ws, layer, region, first, rows, sums, ROUTE_REAL);
}

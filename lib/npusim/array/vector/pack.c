// SPDX-License-Identifier: MIT
/*
 * Packs a chunk of a panel, for PACK and for an ordinary w. Each column becomes
 * a row of cells, a byte or a bfloat16 each, and transposing words makes lines.
 */
#include "dot.h"
#include "words.h"

#define MAX_GROUPS (MAX_CHUNK / NPU_MIN_GROUP)

/* The groups of LANES columns. Zero points are cells. */
struct groups {
	float scales[LANES][MAX_GROUPS];
	float offsets[LANES][MAX_GROUPS];
	uint8_t zeros[LANES][MAX_GROUPS + GROUP_RUN];
};

/* Writes LANES columns of successive lines. */
struct writer {
	struct tiles to;
	size_t line_bytes;
	vs32 totals;
};

INLINE void put_line(struct writer *writer, vs32 words)
{
	store(tile_bytes(writer->to.table, writer->to.offset), words);
	writer->to.offset += writer->line_bytes;
}

static enum rule rule_of(const struct layout *layout)
{
	return layout->cell_bits == 4 ? RULE_S4 : RULE_S8;
}

/* Reads @count zero points of @type, from number @first of those at @va, as cells. */
static void read_zeros(struct workspace *ws, const struct layer *layer, uint64_t va, uint32_t first,
		       uint32_t count, uint8_t *zeros)
{
	enum npu_element type = layer->w.type;
	bool nibbles = type_in(type, NIBBLE_TYPES);
	uint8_t bytes[MAX_GROUPS];

	npusim_mem_read(ws->mem, bytes, va + bytes_of(type, first), bytes_of(type, count));
	for (uint32_t i = 0; i < count; i++)
		zeros[i] = (nibbles ? bytes[i / 2] >> i % 2 * 4 & 15 : bytes[i]) ^
			   layer->layout.shift;
}

/* What the command gives for the groups of column @column, whose lane is @lane. */
static void read_groups(struct workspace *ws, const struct layer *layer, const struct span *span,
			uint32_t column, struct groups *groups, uint32_t lane)
{
	const struct npu_command *command = layer->command;
	uint32_t group = layer->layout.group, all = howmany(command->k, group);
	uint32_t first = span->k / group, count = howmany(span->depth, group);
	uint64_t floats = ((uint64_t)column * all + first) * sizeof(float);

	for (uint32_t i = 0; i < count; i += LANES)
		store(&groups->scales[lane][i], (vs32)splat_float(scale_of(&command->w)));
	if (command->w.scales)
		npusim_mem_read(ws->mem, groups->scales[lane], command->w.scales + floats,
				count * sizeof(float));
	if (command->bias)
		npusim_mem_read(ws->mem, groups->offsets[lane], command->bias + floats,
				count * sizeof(float));
	if (command->w.zero_points) {
		read_zeros(ws, layer,
			   command->w.zero_points + column * bytes_of(layer->w.type, all), first,
			   count, groups->zeros[lane]);
		memset(&groups->zeros[lane][count], 0, GROUP_RUN);
	}
}

/* Puts in the trailer what the command gives for whole columns. */
static void read_columns(struct workspace *ws, const struct layer *layer, const struct span *span)
{
	uint64_t index = parameter_index(&layer->w, span->item, span->row);
	const struct npu_operand *w = layer->w.operand;
	uint8_t zeros[PANEL_COLUMNS];

	for (uint32_t i = 0; i < PANEL_COLUMNS; i += LANES) {
		store(&ws->trailer[TRAILER_SCALES][i], (vs32)splat_float(scale_of(w)));
		store(&ws->trailer[TRAILER_ZERO_POINTS][i], splat(layer->layout.zero));
	}
	if (w->scales)
		npusim_mem_read(ws->mem, ws->trailer[TRAILER_SCALES],
				w->scales + index * sizeof(float), span->rows * sizeof(float));
	if (!w->zero_points)
		return;
	read_zeros(ws, layer, w->zero_points + (index - span->row), span->row, span->rows, zeros);
	for (uint32_t i = 0; i < span->rows; i++)
		ws->trailer[TRAILER_ZERO_POINTS][i] = (int8_t)zeros[i];
}

/* Turns the fetched columns, from the span's column @first on, into cells. */
static void make_cells(struct workspace *ws, const struct layer *layer, const struct span *span,
		       uint32_t first, const struct rows *rows, struct groups *groups)
{
	const struct layout *layout = &layer->layout;
	enum npu_element type = layer->w.type;
	bool quantizing = type_in(type, FLOAT_TYPES);

	if (layout->cell_bits == 16) {
		convert_to_bf16(rows, type, NULL);
		return;
	}
	if (quantizing && !layout->group) {
		struct ranges ranges = load_ranges(&ws->ranges[first]);
		struct quantizers quantizers;

		quantize_sets(rows, type, rule_of(layout), &ranges, layout->shift, &quantizers);
		store(&ws->trailer[TRAILER_SCALES][first], (vs32)quantizers.scale);
		return;
	}
	for (uint32_t i = 0; i < rows->count; i++) {
		if (quantizing) {
			quantize_groups(rows->from[i], rows->to[i], span->depth, layout->group,
					type, rule_of(layout), layout->shift, groups->scales[i]);
		} else if (type_in(type, GGUF_TYPES)) {
			decode_gguf(type, rows->from[i], span->depth, rows->to[i],
				    groups->scales[i], groups->offsets[i]);
		} else {
			copy_bytes(rows->to[i], rows->from[i], span->depth, layout->shift);
			if (layout->group)
				read_groups(ws, layer, span, span->row + first + i, groups, i);
		}
	}
}

/* Word @at of the first @count of some rows, @pitch bytes apart. */
static vs32 gather_words(const void *rows, size_t pitch, size_t at, uint32_t count)
{
	int32_t words[LANES] = {};

	for (uint32_t i = 0; i < count; i++)
		memcpy(&words[i], (const uint8_t *)rows + i * pitch + at * sizeof(*words),
		       sizeof(*words));
	return load(words);
}

/* The lines that come before the data of group @group of @all, for @count columns from @column on. */
static void put_group(struct writer *writer, const struct layout *layout,
		      const struct groups *groups, uint32_t group, uint32_t all, uint32_t column,
		      uint32_t count)
{
	if (layout->flags & NPU_FORMAT_ZERO_POINTS && group % GROUP_RUN == 0)
		put_line(writer, gather_words(groups->zeros, sizeof(groups->zeros[0]),
					      group / GROUP_RUN, count));

	if (!(layout->flags & NPU_FORMAT_HALF_SCALES)) {
		put_line(writer,
			 gather_words(groups->scales, sizeof(groups->scales[0]), group, count));
	} else if (group % 2 == 0) {
		uint8_t *line = tile_bytes(writer->to.table, writer->to.offset) -
				column * sizeof(uint16_t);

		for (uint32_t i = 0; i < 2; i++) {
			vs32 scales = gather_words(groups->scales, sizeof(groups->scales[0]),
						   group + i, group + i < all ? count : 0);

			store_lanes(line + i * layout->line_bytes / 2, to_half((vf32)scales), 2,
				    LANES);
		}
		writer->to.offset += writer->line_bytes;
	}

	if (layout->flags & NPU_FORMAT_OFFSETS)
		put_line(writer,
			 gather_words(groups->offsets, sizeof(groups->offsets[0]), group, count));
}

/* Transposes the rows of cells into lines. */
static void put_lines(struct writer *writer, const struct layout *layout, const struct rows *rows,
		      uint32_t words, const struct groups *groups, uint32_t column)
{
	uint32_t group_words = layout->group / 4, all = group_words ? words / group_words : 0;
	uint32_t next_group = group_words ? 0 : UINT32_MAX, group = 0;
	bool nibbles = layout->cell_bits == 4;

	for (uint32_t word = 0; word < words; word += LANES) {
		vs32 square[LANES];

		for (uint32_t i = 0; i < LANES; i++)
			square[i] = i < rows->count ? load(rows->to[i] + 4 * word) : (vs32){};
		transpose(square);
		for (uint32_t i = 0; i < MIN(words - word, LANES); i += 1 + nibbles) {
			if (word + i == next_group) {
				put_group(writer, layout, groups, group++, all, column,
					  rows->count);
				next_group += group_words;
			}
			writer->totals += dot_bytes((vs32){}, splat(EACH_BYTE),
						    nibbles ? square[i] + square[i + 1] :
							      square[i]);
			put_line(writer, nibbles ? square[i] | square[i + 1] << 4 : square[i]);
		}
	}
}

static void pack_columns(struct workspace *ws, const struct layer *layer, const struct span *span,
			 struct tiles to)
{
	const struct layout *layout = &layer->layout;
	uint32_t cell = layout->cell_bits == 16 ? 2 : 1, bytes = span->depth * cell;
	uint32_t padded = roundup(span->depth,
				  layout->group ? layout->group : 1U << layout->line_shift) *
			  cell;
	struct groups groups;

	for (uint32_t first = 0; first < span->rows; first += LANES) {
		struct writer writer = { { to.table, to.offset + 4 * first },
					 layout->line_bytes,
					 load(&ws->trailer[TRAILER_SUMS][first]) };
		struct rows rows;

		fetch_rows(ws, &layer->w, span, first, RAW_PITCH(span->depth * sizeof(float)),
			   &rows);
		for (uint32_t i = 0; i < rows.count; i++)
			rows.to[i] = ws->columns + i * COLUMN_PITCH;
		make_cells(ws, layer, span, first, &rows, &groups);
		for (uint32_t i = 0; i < rows.count && padded > bytes; i++)
			memset(rows.to[i] + bytes, 0, padded - bytes);
		put_lines(&writer, layout, &rows, padded / 4, &groups, first);
		store(&ws->trailer[TRAILER_SUMS][first], writer.totals);
	}
}

INLINE void transpose_step(size_t at, size_t size, struct writer *writer, const struct rows *rows,
			   int32_t flip)
{
	const vs32 flips = splat(flip), inside = load_bytes(&flips, size);
	vs32 square[LANES], totals = {};

	UNROLLED
	for (uint32_t i = 0; i < LANES; i++)
		square[i] = load_bytes(rows->from[i] + at, size) ^ inside;
	transpose(square);
	UNROLLED
	for (uint32_t i = 0; i < LANES; i++) {
		if (4 * i >= size)
			break;
		totals += dot_bytes((vs32){}, splat(EACH_BYTE), square[i]);
		put_line(writer, square[i]);
	}
	writer->totals += totals;
}

/* Where a stored row runs along k and its elements are cells but for a shift, it needs no copy. */
static void transpose_columns(struct workspace *ws, const struct layer *layer,
			      const struct span *span, struct tiles to)
{
	const size_t bytes = span->depth * layer->w.size;
	const int32_t flip = layer->w.size == 1 ? (uint8_t)layer->layout.shift * EACH_BYTE : 0;

	for (uint32_t first = 0; first < span->rows; first += LANES) {
		struct writer writer = { { to.table, to.offset + 4 * first },
					 layer->layout.line_bytes,
					 load(&ws->trailer[TRAILER_SUMS][first]) };
		struct rows rows;

		fetch_rows(ws, &layer->w, span, first, RAW_PITCH(bytes), &rows);
		for (uint32_t i = rows.count; i < LANES; i++)
			rows.from[i] = rows.from[0];
		IN_STEPS_OF(VECTOR_BYTES, bytes, transpose_step, &writer, &rows, flip);
		store(&ws->trailer[TRAILER_SUMS][first], writer.totals);
	}
}

/* Where a stored row runs along n and needs no scales found, lines are a few rows interleaved. */
INLINE void pack_rows(struct workspace *ws, const struct layer *layer, const struct span *span,
		      struct tiles to, size_t columns, enum crossing how)
{
	const uint32_t each = rows_in_word(how), line_bytes = layer->layout.line_bytes;
	const int32_t flip = how == CROSS_BYTES ? (uint8_t)layer->layout.shift * EACH_BYTE : 0;
	const uint64_t stride = layer->w.stride, depth = span->depth;
	uint64_t va = row_address(&layer->w, span->item, span->k) + stored_bytes(how, span->row);
	vs32 totals[PANEL_COLUMNS / LANES];
	struct port port = port_of(ws->mem);
	panel_ints bounce[4], padding;

	UNROLLED
	for (size_t at = 0; at < PANEL_COLUMNS; at += LANES) {
		totals[at / LANES] = load(&ws->trailer[TRAILER_SUMS][at]);
		store(padding + at, splat(flip));
	}
	for (uint32_t k = 0; k < depth; k += each, to.offset += line_bytes) {
		uint8_t *line = tile_bytes(to.table, to.offset);
		vs32 words[WORD_VECTORS];
		const uint8_t *from[4];

		UNROLLED
		for (uint32_t i = 0; i < each; i++, va += stride) {
			from[i] = __builtin_expect(k + i < depth, 1) ?
					  port_view(&port, va, stored_bytes(how, columns),
						    bounce[i]) :
					  (const uint8_t *)padding;
			prefetch_beyond(from[i], stored_bytes(how, PANEL_COLUMNS));
		}
		UNROLLED
		for (size_t at = 0; at < PANEL_COLUMNS; at += LANES) {
			size_t v = at / LANES % WORD_VECTORS;

			if (at >= columns)
				break;
			if (!v)
				cross_rows(words, from, at, columns - at, how);
			store(line + 4 * at, words[v] ^ flip);
			if (how == CROSS_BYTES)
				totals[at / LANES] = dot_bytes(totals[at / LANES], splat(EACH_BYTE),
							       words[v] ^ flip);
		}
	}
	UNROLLED
	for (size_t at = 0; at < PANEL_COLUMNS; at += LANES)
		store(&ws->trailer[TRAILER_SUMS][at], totals[at / LANES]);
}

INLINE void pack_rows_as(struct workspace *ws, const struct layer *layer, const struct span *span,
			 struct tiles to, enum crossing how)
{
	if (span->rows == PANEL_COLUMNS)
		pack_rows(ws, layer, span, to, PANEL_COLUMNS, how);
	else
		pack_rows(ws, layer, span, to, span->rows, how);
}

void pack_span(struct workspace *ws, const struct layer *layer, const struct span *span,
	       struct tiles to)
{
	const struct layout *layout = &layer->layout;
	enum npu_element type = layer->w.type;
	bool bytes = type_in(type, BYTE_TYPES);

	if (!layout->group)
		read_columns(ws, layer, span);
	if (layout->group || (!bytes && layout->cell_bits != 16))
		pack_columns(ws, layer, span, to);
	else if (!layer->w.across && (bytes || type == NPU_ELEM_BF16))
		transpose_columns(ws, layer, span, to);
	else if (!layer->w.across)
		pack_columns(ws, layer, span, to);
	else if (bytes)
		pack_rows_as(ws, layer, span, to, CROSS_BYTES);
	else if (type == NPU_ELEM_BF16)
		pack_rows_as(ws, layer, span, to, CROSS_HALVES);
	else if (type == NPU_ELEM_F16)
		pack_rows_as(ws, layer, span, to, CROSS_F16_TO_BF16);
	else
		pack_rows_as(ws, layer, span, to, CROSS_F32_TO_BF16);
}

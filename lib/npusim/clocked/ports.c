// SPDX-License-Identifier: MIT
#include "ports.h"

#include <math.h>
#include <string.h>

/* Copies @size bytes from @offset bytes past the strip's first line. */
static void read_weights(const struct strip *strip, void *to, size_t offset, size_t size)
{
	memcpy(to, tile_bytes(strip->weights.table, strip->weights.offset + offset), size);
}

static uint32_t word_at(const struct strip *strip, size_t line, size_t column)
{
	uint32_t word;

	read_weights(strip, &word, line + column * sizeof(word), sizeof(word));
	return word;
}

/* Cell @k of a column, in the data lines that start at @first. */
static int16_t cell_at(const struct strip *strip, size_t first, size_t column, size_t k)
{
	const struct layout *layout = &strip->layer->layout;
	uint32_t word = word_at(strip, first + (k >> layout->line_shift) * layout->line_bytes,
				column);
	int byte = (int)(word >> k % 4 * 8 & 0xff);

	if (layout->cell_bits == 16)
		return (int16_t)(word >> k % 2 * 16);
	if (layout->cell_bits == 4)
		return (int16_t)(k % 8 < 4 ? byte & 15 : byte >> 4);
	return (int16_t)(layout->group || byte <= INT8_MAX ? byte : byte - 256);
}

static float from_half(uint16_t half)
{
	int exponent = half >> 10 & 31, fraction = half & 1023;
	float magnitude = ldexpf((float)(exponent ? 1024 + fraction : fraction),
				 MAX(exponent, 1) - 25);

	if (exponent == 31)
		magnitude = fraction ? NAN : INFINITY;
	return half >> 15 ? -magnitude : magnitude;
}

static float scale_at(const struct strip *strip, size_t column, uint32_t group)
{
	const struct layout *layout = &strip->layer->layout;
	bool halves = layout->flags & NPU_FORMAT_HALF_SCALES;
	uint32_t owner = halves ? group & ~1U : group;
	size_t line = panel_offset(layout, owner * layout->group);
	uint16_t half;
	float scale;

	if (layout->flags & NPU_FORMAT_ZERO_POINTS && owner % GROUP_RUN == 0)
		line += layout->line_bytes;
	if (halves) {
		read_weights(strip, &half,
			     line + (group % 2 * layout->width + column) * sizeof(half),
			     sizeof(half));
		return from_half(half);
	}
	read_weights(strip, &scale, line + column * sizeof(scale), sizeof(scale));
	return scale;
}

/* Takes the zero point off a group's cells, and finds what scales them. */
static struct group_scale collect_group(const struct strip *strip, size_t column, uint32_t group,
					int16_t *to)
{
	const struct layout *layout = &strip->layer->layout;
	uint32_t first = group * layout->group;
	size_t data = panel_offset(layout, first + layout->group) -
		      (layout->group >> layout->line_shift) * layout->line_bytes;
	struct group_scale result = { scale_at(strip, column, group) };
	int zero = layout->zero;

	if (layout->flags & NPU_FORMAT_ZERO_POINTS) {
		size_t line = panel_offset(layout, (group - group % GROUP_RUN) * layout->group);

		zero = (uint8_t)(word_at(strip, line, column) >> group % GROUP_RUN * 8);
	}
	if (layout->flags & NPU_FORMAT_OFFSETS)
		read_weights(strip, &result.offset,
			     data - layout->line_bytes + column * sizeof(float), sizeof(float));
	for (uint32_t k = first; k < MIN(first + layout->group, strip->depth); k++)
		to[k] = (int16_t)(cell_at(strip, data, column, k - first) - zero);
	return result;
}

static void collect_column(const struct operands *operands, const struct strip *strip, size_t item,
			   size_t n)
{
	size_t at = item * operands->n + n, column = n % PANEL_COLUMNS;
	int16_t *to = &operands->w[at * operands->k + strip->k];

	if (!operands->group) {
		for (size_t k = 0; k < strip->depth; k++)
			to[k] = cell_at(strip, 0, column, k);
		return;
	}
	for (uint32_t group = 0; group * operands->group < strip->depth; group++)
		operands->w_scales[at * operands->groups + strip->k / operands->group + group] =
			collect_group(strip, column, group, to);
}

/* Integer sums keep their zero points for the output stage. Block sums cannot. */
static void collect_row(const struct operands *operands, const struct strip *strip, size_t index,
			size_t at)
{
	const uint8_t *cells = strip->x + index * strip->layer->pitch;
	const struct terms *terms = (const struct terms *)(cells + strip->layer->terms);
	int16_t *to = &operands->x[at * operands->k];

	for (size_t k = strip->k; k < strip->k + strip->depth; k++) {
		if (operands->sum == SUM_BF16)
			memcpy(&to[k], cells + k * sizeof(*to), sizeof(*to));
		else if (operands->sum == SUM_BLOCK)
			to[k] = (int16_t)((int8_t)cells[k] - strip->zeros[index]);
		else
			to[k] = cells[k];
	}
	for (size_t group = 0; !strip->k && group < operands->groups; group++)
		operands->x_scales[at * operands->groups + group] = terms[group].scale;
}

void npusim_clocked_collect(const struct operands *operands, const struct strip *strip, size_t row)
{
	size_t first = strip->region->column, width = operands->n / operands->shares;

	/* The loop shows each row to every panel, and each panel to every row. Once is enough. */
	for (size_t i = 0; first % width == 0 && i < strip->rows; i++)
		collect_row(operands, strip, i, (row + i) * operands->shares + first / width);
	for (size_t i = 0; row % operands->rows == 0 && i < strip->region->columns; i++)
		collect_column(operands, strip, row / operands->rows, first + i);
}

void npusim_clocked_deliver(const struct operands *operands, const struct strip *strip, size_t row)
{
	const struct region *region = strip->region;

	for (size_t i = 0; i < strip->rows; i++) {
		for (size_t n = region->column; n < region->column + region->columns; n++) {
			const struct partial *sum = &operands->sums[(row + i) * operands->n + n];
			int32_t *to = &strip->sums[i][n % PANEL_COLUMNS];

			if (operands->sum == SUM_INTEGER)
				*to = sum->dot;
			else
				memcpy(to, &sum->real, sizeof(*to));
		}
	}
}

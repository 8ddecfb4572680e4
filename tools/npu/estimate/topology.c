// SPDX-License-Identifier: MIT
#include "topology.h"

#include <ctype.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <csv.h>

/* Cells past these are notes, and a longer cell is no name or size. */
#define MAX_CELLS  64
#define CELL_BYTES 256

#define NO_COLUMN MAX_CELLS

#define fail(topology, ...) \
	(snprintf((topology)->error, sizeof((topology)->error), __VA_ARGS__), false)

/* Each size's name, and other headings that it goes by. */
static const char *const headings[NR_DIMS][4] = {
	[DIM_M] = { "M" },
	[DIM_N] = { "N" },
	[DIM_K] = { "K" },
	[DIM_HEIGHT] = { "IFMAP Height" },
	[DIM_WIDTH] = { "IFMAP Width" },
	[DIM_FILTER_HEIGHT] = { "Filter Height" },
	[DIM_FILTER_WIDTH] = { "Filter Width" },
	[DIM_CHANNELS] = { "Channels" },
	[DIM_FILTERS] = { "Num Filter", "Num Filters" },
	[DIM_STRIDE_HEIGHT] = { "Strides", "Stride", "Stride Height" },
	[DIM_STRIDE_WIDTH] = { "Stride Width" },
};

static const char *const name_headings[] = { "Layer", "Layer name", "Name", NULL };

/**
 * struct reader - A file that is being read.
 * @topology: Receives its layers.
 * @failed: There is an error in @topology.
 * @line: The line that is being parsed.
 * @cells: The row so far.
 * @nr_cells: Entries in @cells.
 * @first: The first size that rows have.
 * @end: One past the last, or 0 until the columns are known.
 * @name_column: Where the names are, or NO_COLUMN.
 * @columns: Where each size is.
 * @width: One past the last column that has a heading, or else a size.
 */
struct reader {
	struct topology *topology;
	bool failed;
	size_t line;
	char cells[MAX_CELLS][CELL_BYTES + 1];
	size_t nr_cells;
	enum dim first;
	enum dim end;
	size_t name_column;
	size_t columns[NR_DIMS];
	size_t width;
};

bool topology_add(struct topology *topology, const char *name, struct layer layer)
{
	/* The array is full whenever its count is a power of two. */
	if (!(topology->count & (topology->count - 1))) {
		void *larger = reallocarray(topology->layers, 2 * topology->count + 1,
					    sizeof(layer));

		if (!larger)
			return fail(topology, "no memory for the layers");
		topology->layers = larger;
	}
	layer.name = strdup(name);
	if (!layer.name)
		return fail(topology, "no memory for the layers");
	topology->layers[topology->count++] = layer;
	return true;
}

void topology_free(struct topology *topology)
{
	for (size_t i = 0; i < topology->count; i++)
		free(topology->layers[i].name);
	free(topology->layers);
}

static const char *cell(const struct reader *reader, size_t column)
{
	return column < reader->nr_cells ? reader->cells[column] : "";
}

static bool is_numeric(const char *text)
{
	return isdigit((unsigned char)*text) && !text[strspn(text, "0123456789.,")];
}

/* Compares letters and digits only, in either case. */
static bool same_words(const char *a, const char *b)
{
	for (;; a++, b++) {
		while (*a && !isalnum((unsigned char)*a))
			a++;
		while (*b && !isalnum((unsigned char)*b))
			b++;
		if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
			return false;
		if (!*a)
			return true;
	}
}

static size_t find_column(const struct reader *reader, const char *const *names)
{
	for (size_t column = 0; column < reader->nr_cells; column++)
		for (const char *const *name = names; *name; name++)
			if (same_words(reader->cells[column], *name))
				return column;
	return NO_COLUMN;
}

/* Takes the row as the header if it names the sizes from @first to before @end. */
static bool read_header(struct reader *reader, enum dim first, enum dim end)
{
	size_t columns[NR_DIMS], leftmost = NO_COLUMN;

	for (enum dim size = 0; size < NR_DIMS; size++)
		columns[size] = find_column(reader, headings[size]);
	for (enum dim size = first; size < end; size++) {
		if (columns[size] == NO_COLUMN)
			return false;
		leftmost = columns[size] < leftmost ? columns[size] : leftmost;
	}
	memcpy(reader->columns, columns, sizeof(columns));
	for (reader->width = reader->nr_cells; !*cell(reader, reader->width - 1);)
		reader->width--;
	reader->first = first;
	reader->end = end + (end == DIM_STRIDE_WIDTH && columns[end] != NO_COLUMN);
	reader->name_column = find_column(reader, name_headings);
	if (reader->name_column == NO_COLUMN && leftmost)
		reader->name_column = leftmost - 1;
	return true;
}

/* Without a header that we know, the columns are in SCALE-Sim's order. */
static bool count_columns(struct reader *reader)
{
	size_t numbers = 0;

	while (is_numeric(cell(reader, numbers + 1)))
		numbers++;
	if (numbers != 3 && numbers != 7)
		return fail(
			reader->topology,
			"line %zu: with no header that names the columns, a row is a name and then M, N and K, or a convolution's 7 sizes",
			reader->line);
	reader->first = numbers == 3 ? DIM_M : DIM_HEIGHT;
	reader->end = reader->first + numbers;
	reader->width = numbers + 1;
	for (size_t i = 0; i < numbers; i++)
		reader->columns[reader->first + i] = i + 1;
	return true;
}

static bool read_size(struct reader *reader, enum dim size, uint32_t *value)
{
	const char *text = cell(reader, reader->columns[size]);
	const char *point = strchr(text, '.');
	double number;
	char *end;

	if (!*text)
		return fail(reader->topology, "line %zu: %s is missing", reader->line,
			    headings[size][0]);
	number = strtod(text, &end);
	/* A spreadsheet may add decimals or an exponent. Three decimals could be thousands. */
	if (*end || !(number >= 1 && number <= UINT32_MAX) || number != (uint32_t)number ||
	    (point && strlen(point) == strlen(".000")))
		return fail(
			reader->topology,
			"line %zu: %s is '%.40s'; write a whole number from 1 to %u, in digits only",
			reader->line, headings[size][0], text, UINT32_MAX);
	*value = (uint32_t)number;
	return true;
}

static bool is_utf8(const char *text)
{
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
	bool valid = mbstowcs(NULL, text, 0) != (size_t)-1;

	uselocale(before);
	if (utf8)
		freelocale(utf8);
	return valid;
}

static bool read_layer(struct reader *reader)
{
	const char *name = cell(reader, reader->name_column);
	struct layer layer = { .line = reader->line };
	char numbered[32];

	/* A spreadsheet's sum of the rows above is no layer. */
	if (reader->topology->count && !strcasecmp(name, "total"))
		return true;
	for (enum dim size = reader->first; size < reader->end; size++)
		if (!read_size(reader, size, &layer.sizes[size]))
			return false;
	/* A comma inside a number has moved the others to the right. */
	if (is_numeric(cell(reader, reader->width)))
		return fail(
			reader->topology,
			"line %zu: '%.40s' is past the last column; write sizes with no commas, or give it a heading",
			reader->line, cell(reader, reader->width));
	if (reader->end == DIM_STRIDE_WIDTH)
		layer.sizes[DIM_STRIDE_WIDTH] = layer.sizes[DIM_STRIDE_HEIGHT];
	layer.depthwise = reader->first == DIM_HEIGHT && strstr(name, "DP");

	if (strlen(name) == CELL_BYTES)
		return fail(reader->topology, "line %zu: the name is past its limit of %d bytes",
			    reader->line, CELL_BYTES - 1);
	if (!is_utf8(name))
		return fail(reader->topology,
			    "line %zu: the name is not UTF-8; save the file as that", reader->line);
	snprintf(numbered, sizeof(numbered), "%zu", reader->topology->count + 1);
	return topology_add(reader->topology, *name ? name : numbered, layer);
}

static bool read_row(struct reader *reader)
{
	size_t filled = 0, numbers = 0;

	if (*cell(reader, 0) == '#' && reader->end)
		return true;
	if (read_header(reader, DIM_M, DIM_HEIGHT) ||
	    read_header(reader, DIM_HEIGHT, DIM_STRIDE_WIDTH))
		return true;

	for (size_t column = 0; column < reader->nr_cells; column++) {
		filled += *cell(reader, column) != '\0';
		numbers += is_numeric(cell(reader, column));
	}
	/* Blank rows, comments, titles, and a header in other words. */
	if (*cell(reader, 0) == '#' || (!numbers && filled <= 1) || (!reader->end && numbers < 2))
		return true;
	return (reader->end || count_columns(reader)) && read_layer(reader);
}

static void end_cell(void *data, size_t size, void *context)
{
	struct reader *reader = context;
	const char *text = data;
	size_t length = 0;
	char *to;

	if (reader->nr_cells == MAX_CELLS)
		return;
	to = reader->cells[reader->nr_cells++];
	/* libcsv leaves the padding inside quotes. */
	for (size_t i = 0; i < size && length < CELL_BYTES; i++)
		if (length || isgraph((unsigned char)text[i]) || !isascii(text[i]))
			to[length++] = iscntrl((unsigned char)text[i]) ? ' ' : text[i];
	while (length && to[length - 1] == ' ')
		length--;
	to[length] = '\0';
}

static void end_row(int terminator, void *context)
{
	struct reader *reader = context;

	reader->failed = reader->failed || !read_row(reader);
	reader->nr_cells = 0;
}

/* Spreadsheets in many countries write semicolons. Tabs count only alone, as files pad with them. */
static char delimiter_of(const char *text, size_t size)
{
	size_t commas = 0, semicolons = 0, tabs = 0;

	for (size_t i = 0; i < size; i++) {
		commas += text[i] == ',';
		semicolons += text[i] == ';';
		tabs += text[i] == '\t';
	}
	if (semicolons > commas)
		return ';';
	return tabs > 3 * commas ? '\t' : ',';
}

static bool read_lines(struct reader *reader, struct csv_parser *parser, const char *text,
		       size_t size)
{
	size_t quote_line = 1;

	for (size_t i = 0; i < size && !reader->failed; i++) {
		if (csv_parse(parser, &text[i], 1, end_cell, end_row, reader) != 1)
			return fail(reader->topology, "line %zu: %s", reader->line,
				    csv_error(parser) == CSV_EPARSE ?
					    "a quote is out of place" :
					    csv_strerror(csv_error(parser)));
		if (text[i] == '"')
			quote_line = reader->line;
		if (text[i] == '\n' || (text[i] == '\r' && (i + 1 == size || text[i + 1] != '\n')))
			reader->line++;
	}
	if (!reader->failed && csv_fini(parser, end_cell, end_row, reader))
		return fail(reader->topology, "line %zu: a quote is never closed", quote_line);
	return !reader->failed;
}

bool topology_parse(struct topology *topology, const char *text, size_t size)
{
	static const char byte_order_mark[3] = "\xef\xbb\xbf";
	struct reader reader = { .topology = topology, .line = 1 };
	size_t before = topology->count;
	struct csv_parser parser;
	bool ok;

	if (size > TOPOLOGY_MAX_BYTES)
		return fail(topology, "the file is past its limit of %d MiB",
			    TOPOLOGY_MAX_BYTES >> 20);
	if (memchr(text, '\0', size))
		return fail(topology, "this is not UTF-8 text; save it as CSV in UTF-8");
	if (size >= sizeof(byte_order_mark) &&
	    !memcmp(text, byte_order_mark, sizeof(byte_order_mark))) {
		text += sizeof(byte_order_mark);
		size -= sizeof(byte_order_mark);
	}

	csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
	csv_set_delim(&parser, delimiter_of(text, size));
	ok = read_lines(&reader, &parser, text, size);
	csv_free(&parser);
	if (ok && topology->count == before)
		return fail(
			topology,
			"no layers found; expected a header such as 'Layer,M,N,K', and a row for each");
	return ok;
}

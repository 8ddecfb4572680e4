/* SPDX-License-Identifier: MIT */
/* What the blocking loop and the code for each instruction set share. */
#ifndef NPUSIM_ARRAY_ISA_H
#define NPUSIM_ARRAY_ISA_H

#include "layer.h"
#include "mem.h"

/**
 * struct terms - What a block sum needs to know of one group in a staged row.
 * @scale: sx.
 * @total: sum(x - zx).
 * @start: The total times minus the weights' one zero point.
 * @real: The total times sx.
 */
struct terms {
	float scale;
	int32_t total;
	int32_t start;
	float real;
};

/* What the sums that reach the output stage are. */
enum sums_state {
	SUMS_RAW,     /* as a kernel leaves them */
	SUMS_CENTRED, /* integers, with the zero points applied */
	SUMS_BIASED,  /* and the bias */
	SUMS_REAL,    /* real values */
};

typedef int32_t panel_ints[PANEL_COLUMNS] __attribute__((aligned(CACHE_LINE)));
typedef float panel_floats[PANEL_COLUMNS] __attribute__((aligned(CACHE_LINE)));

/**
 * struct output - The output stage, set up for some columns of a panel.
 * @scales: sw.
 * @zeros: zw, as cells.
 * @totals: The sum of each column's cells.
 * @bias: As int32 or float32.
 * @terms: What each column adds to an integer sum.
 * @factors: What multiplies a sum, if all rows have one scale.
 * @shifts: Their exponents, for NPU_REQUANT_GEMMLOWP.
 * @raises: A requantizing scale may be 1 or more.
 * @zero: What multiplies the total of each row, to be subtracted.
 * @careful: @terms and @zero do not suffice: zero points vary, or the bias could overflow.
 * @state: What the sums are.
 */
struct output {
	panel_floats scales;
	panel_ints zeros;
	panel_ints totals;
	panel_ints bias;
	panel_ints terms;
	panel_ints factors;
	panel_ints shifts;
	bool raises;
	int32_t zero;
	bool careful;
	enum sums_state state;
};

/**
 * struct targets - Where some rows of y are being written.
 * @first: The region's first element on the host if all of it is contiguous there, or NULL.
 * @rows: Each one's place on the host. Those that fill up a kernel's tile lead nowhere.
 * @bounces: The places of rows that are not contiguous there.
 * @bounced: Which rows those are.
 * @num_bounced: How many.
 */
struct targets {
	uint8_t *first;
	uint8_t *rows[MAX_BLOCK_ROWS + MAX_LANES];
	panel_ints bounces[MAX_BLOCK_ROWS + 1];
	uint16_t bounced[MAX_BLOCK_ROWS];
	uint32_t num_bounced;
};

/**
 * struct workspace - One worker's share of the activation memory.
 * @output: The output stage.
 * @targets: Its rows of y.
 * @trailer: The trailer of a panel that is being packed.
 * @sums: A block's sums, in the columns that they have in their panel.
 * @x_rows: With layer.few_columns, where the staged rows are. They may be left in place.
 * @x_scales: sx of each staged row.
 * @x_zeros: zx, as a cell.
 * @x_totals: sum(x - zx).
 * @ranges: The ranges of rows that are too long to measure as they are quantized.
 * @deep_sums: Integer sums that span slices.
 * @deep_totals: The totals of their rows.
 * @mem: The client's memory, for this slice.
 * @overflow: A sum has not fitted int32.
 * @staged: What @cells holds. No rows if nothing.
 * @packed: The columns that @panel holds, if an ordinary w fits there whole.
 * @cells: The staged rows of x.
 * @raw: Rows that could not be read in place.
 * @columns: Columns of w as cells, on their way into lines.
 * @link: What one layer of a chain hands to the next. It may change places with @cells.
 * @panel: A chunk of an ordinary w, packed.
 * @panel_tiles: Its pages.
 *
 * All of it may hold what another client left. Such data only ever reaches lanes
 * that are not stored.
 */
struct workspace {
	struct output output;
	struct targets targets;
	panel_ints trailer[TRAILER_LINES];
	panel_ints sums[MAX_BLOCK_ROWS + 1];
	const uint8_t *x_rows[MAX_BLOCK_ROWS];
	float x_scales[MAX_BLOCK_ROWS];
	int32_t x_zeros[MAX_BLOCK_ROWS];
	int32_t x_totals[MAX_BLOCK_ROWS];
	struct range ranges[PANEL_COLUMNS];
	int64_t deep_sums[DEEP_ROWS][PANEL_COLUMNS];
	int32_t deep_totals[DEEP_ROWS];
	struct npusim_mem *mem;
	bool overflow;
	struct span staged;
	struct span packed;
	uint8_t *cells;
	uint8_t *raw;
	uint8_t *columns;
	uint8_t *link;
	uint8_t *panel;
	const void *panel_tiles[MAX_CHUNK_BYTES / NPU_PAGE_SIZE + TILE_SLACK];
};

#define RAW_PITCH(bytes) (roundup(bytes, CACHE_LINE) + CACHE_LINE)
#define RAW_BYTES	 (MAX_LANES * RAW_PITCH(MAX_DEPTH * sizeof(float)))
#define COLUMN_PITCH	 RAW_PITCH(MAX_CHUNK * sizeof(uint16_t))

/**
 * struct strip - What a kernel computes: a few rows by some columns of a panel.
 * @layer: The layer.
 * @region: What it is a part of.
 * @row: Its first row there.
 * @x: The first row, staged.
 * @zeros: The rows' zero points.
 * @sums: Their sums.
 * @rows: How many there are: at most isa.strip_rows, TALL_ROWS or THIN_ROWS.
 * @column: The first column in the panel.
 * @columns: How many. Rounded up to MIN_COLUMNS, they still lie in the panel.
 * @k: Where in the staged rows to start.
 * @depth: How far to go.
 * @fresh: The sums start at 0.
 * @weights: The line for @k.
 * @ahead: The offset in @weights.table from which to prefetch.
 * @ahead_step: How far that moves for each line.
 */
struct strip {
	const struct layer *layer;
	const struct region *region;
	uint32_t row;
	const uint8_t *x;
	const int32_t *zeros;
	panel_ints *sums;
	uint32_t rows;
	uint32_t column;
	uint32_t columns;
	uint32_t k;
	uint32_t depth;
	bool fresh;
	struct tiles weights;
	size_t ahead;
	size_t ahead_step;
};

/* The lines of enum trailer, from the first column of the panel. */
struct trailer_lines {
	const int32_t *lines[TRAILER_LINES];
};

typedef void kernel_fn(const struct strip *strip);
typedef void few_columns_fn(struct workspace *ws, const struct strip *strip);
typedef uint32_t finishing_kernel_fn(struct workspace *ws, const struct strip *strip,
				     size_t prefetch_share);
typedef void depthwise_fn(struct workspace *ws, const struct layer *layer,
			  const struct region *region, struct tiles weights,
			  const struct trailer_lines *trailer);

/**
 * struct isa - The array and the vector unit, for one instruction set.
 * @strip_rows: The most rows in a struct strip.
 * @slowness: How many times longer than with AVX-512 a sum takes.
 * @dot: The integer and block kernels.
 * @dot_bf16: The bfloat16 kernel.
 * @thin_side: Up to so many columns or rows, the next three can be used.
 * @few_columns: The kernel for few columns of 8-bit weights without groups.
 * @few_columns_bf16: The same for bfloat16.
 * @few_rows: Sums a region of few rows within a panel, from an ordinary w of bfloat16 along k.
 * @dot_and_output: Optional. If the output stage has little to do, runs the whole of
 *	k on some first rows of the strip's region and writes them. Returns how many.
 * @dot_and_output_bf16: The same for bfloat16.
 * @scan: Widens a range by @count floats in a row.
 * @measure: Widens workspace.ranges by a span of floats.
 * @stage: The input stage: fills workspace.cells and what goes with it.
 * @pack: Packs a chunk of a panel, and adds to or sets workspace.trailer.
 * @begin_output: Sets the output stage up for the region's columns.
 * @output: Writes @rows rows from the region's row @first on, whose sums are at @sums.
 * @depthwise: Computes and writes a region within one panel of a depthwise layer. Optional.
 * @depthwise_bf16: The same for a bfloat16 sum.
 * @column_sums: Adds a run of rows to y, or starts it.
 * @activation_grad: Computes a region of ACTIVATION_GRAD.
 */
struct isa {
	uint32_t strip_rows;
	uint32_t slowness;
	kernel_fn *dot;
	kernel_fn *dot_bf16;
	uint32_t thin_side;
	few_columns_fn *few_columns;
	few_columns_fn *few_columns_bf16;
	void (*few_rows)(struct workspace *ws, const struct layer *layer,
			 const struct region *region);
	finishing_kernel_fn *dot_and_output;
	finishing_kernel_fn *dot_and_output_bf16;
	void (*scan)(struct workspace *ws, enum npu_element type, uint64_t va, uint64_t count,
		     struct range *range);
	void (*measure)(struct workspace *ws, const struct matrix *matrix, const struct span *span);
	void (*stage)(struct workspace *ws, const struct layer *layer, const struct span *span);
	void (*pack)(struct workspace *ws, const struct layer *layer, const struct span *span,
		     struct tiles to);
	void (*begin_output)(struct workspace *ws, const struct layer *layer,
			     const struct region *region, const struct trailer_lines *trailer,
			     enum sums_state state);
	void (*output)(struct workspace *ws, const struct layer *layer, const struct region *region,
		       uint32_t first, uint32_t rows, panel_ints *sums);
	depthwise_fn *depthwise;
	depthwise_fn *depthwise_bf16;
	void (*column_sums)(struct workspace *ws, const struct layer *layer,
			    const struct region *region);
	void (*activation_grad)(struct workspace *ws, const struct layer *layer,
				const struct region *region);
};

extern const struct isa npusim_portable_isa, npusim_avx2_isa, npusim_avx512_isa;

#endif /* NPUSIM_ARRAY_ISA_H */

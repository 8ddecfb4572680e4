/* SPDX-License-Identifier: MIT */
/*
 * A loaded operation, and the memory that runs it.
 *
 * plan.c decodes each command into a layer. matmul.c cuts a product into slices,
 * and operands.c prepares the memory of each. block.c is the blocking loop: it
 * stages rows of x, runs a kernel over each panel of weights, and hands the sums
 * to the output stage. Those three steps are in vector/, behind struct isa.
 */
#ifndef NPUSIM_ARRAY_OP_H
#define NPUSIM_ARRAY_OP_H

#include "array.h"
#include "cost.h"
#include "format.h"

#define CACHE_LINE 64
#define KIB	   1024

/* The host cycles that a slice aims for, by a rough estimate: some 200 us. */
#define SLICE_CYCLES 800000

#define MAX_BLOCK_ROWS 192
/* Up to this k, a sum cannot overflow by itself, and is finished within a slice. */
#define MAX_DEPTH 32768
/* Longer sums advance by about this much, on this many rows. */
#define DEEP_DEPTH 8192
#define DEEP_ROWS  48
/* The most elements along k that are packed at once, or that a kernel is given. */
#define MAX_CHUNK	4096
#define MAX_CHUNK_BYTES (128 * KIB)
/* How far past its slice a kernel may look in a table of tiles, to prefetch. */
#define TILE_SLACK 128

#define CELLS_BYTES (1024 * KIB)
/* The most rows that the input stage handles together. */
#define MAX_LANES 16

/* The most rows in a strip of the thin kernels. */
#define THIN_ROWS 48

#define DEPTHWISE_PLANES 8   /* inputs that one lane can have in a pixel */
#define DEPTHWISE_TAPS	 256 /* up to here, integer sums are exact in float32 */
#define DEPTHWISE_WORDS	 400 /* the most terms, where they are words of cells */
#define DEPTHWISE_PIXELS 28  /* output pixels computed together */

/* Rows in a run of COLUMN_SUMS, and the most columns that it or ACTIVATION_GRAD take at once. */
#define RUN_ROWS    1024
#define RUN_COLUMNS 4096

/**
 * struct axis - A convolution's window along one axis.
 * @size: Pixels of the image.
 * @taps: Pixels of the kernel.
 * @stride: The step from one output pixel to the next.
 * @dilation: The step from one tap to the next.
 * @pad: Pixels of padding before the image.
 */
struct axis {
	int32_t size;
	int32_t taps;
	int32_t stride;
	int32_t dilation;
	int32_t pad;
};

/* The pixel under tap @tap of output pixel @at. It may lie in the padding. */
static inline int32_t pixel_at(const struct axis *axis, int32_t at, int32_t tap)
{
	return at * axis->stride + tap * axis->dilation - axis->pad;
}

static inline bool is_inside(const struct axis *axis, int32_t pixel)
{
	return pixel >= 0 && pixel < axis->size;
}

/**
 * struct window - A convolution.
 * @down: The vertical axis.
 * @across: The horizontal one.
 * @out_width: Pixels in a row of the result.
 * @channels: Input channels of one group.
 * @compact: The taps along a row lie so close that all pixels between them are prepared.
 * @words: A depthwise layer takes its channels a word of cells at a time.
 * @shared: All lanes of a vector have the same such words, so they are staged once.
 * @planes: How many channels, or such words, each of its columns has.
 */
struct window {
	struct axis down;
	struct axis across;
	uint32_t out_width;
	uint32_t channels;
	bool compact;
	bool words;
	bool shared;
	uint32_t planes;
};

static inline uint32_t staged_planes(const struct window *window)
{
	return window->shared ? 1 : window->planes;
}

/**
 * struct matrix - An operand, as rows along k: a "row" of w is one of its columns.
 * @operand: Its fields in the command.
 * @address: Where it starts.
 * @stride: Bytes between stored rows.
 * @batch_stride: Bytes between items, or 0.
 * @batch_rows: Rows from one item's scales and zero points to the next's, or 0.
 * @type: Its elements.
 * @size: Bytes in each, or in a GGUF block. Nibbles are fetched as a byte each.
 * @across: k runs across the stored rows.
 * @on_chip: It is workspace.link, whose first row is the block's.
 * @window: If it is an image, how its rows are gathered.
 */
struct matrix {
	const struct npu_operand *operand;
	uint64_t address;
	uint64_t stride;
	uint64_t batch_stride;
	uint32_t batch_rows;
	enum npu_element type;
	uint32_t size;
	bool across;
	bool on_chip;
	const struct window *window;
};

static inline uint64_t row_address(const struct matrix *matrix, uint32_t item, uint64_t stored_row)
{
	return matrix->address + item * matrix->batch_stride + stored_row * matrix->stride;
}

static inline uint64_t parameter_index(const struct matrix *matrix, uint32_t item, uint32_t row)
{
	return (uint64_t)item * matrix->batch_rows + row;
}

/* A part of a product. */
struct region {
	uint32_t item;
	uint32_t row;
	uint32_t rows;
	uint32_t column;
	uint32_t columns;
	uint32_t k;
	uint32_t depth;
};

/* A part of a struct matrix. @group is the convolution's. */
struct span {
	uint32_t item;
	uint32_t row;
	uint32_t rows;
	uint32_t k;
	uint32_t depth;
	uint32_t group;
};

/* The bits of the greatest positive and negative magnitudes of a set. A NaN beats all. */
struct range {
	int32_t high;
	int32_t low;
};

/* A place in packed weights: @offset bytes into the pages of @table. */
struct tiles {
	const void *const *table;
	size_t offset;
};

static inline uint8_t *tile_bytes(const void *const *table, size_t offset)
{
	return (uint8_t *)table[offset / NPU_PAGE_SIZE] + offset % NPU_PAGE_SIZE;
}

enum route {
	ROUTE_S32,
	ROUTE_NEAREST_EVEN,
	ROUTE_GEMMLOWP,
	ROUTE_REAL
};

/**
 * struct layer - A decoded command.
 * @command: The command.
 * @shape: Its extent.
 * @x: Its left-hand side.
 * @w: Its right-hand side, or PACK's source.
 * @y: Its result.
 * @window: What @x.window points to.
 * @layout: The weights' layout on the chip.
 * @sum: How the products are summed.
 * @route: How the sums become y.
 * @quantize: How x is quantized, or 0 if it is not.
 * @bias_type: The bias's type, or 0.
 * @packed: w is packed already.
 * @depthwise: Few columns share their few input channels, and the kernel is small.
 * @row_scales: x's scale differs from row to row.
 * @row_zeros: So does its zero point.
 * @needs_totals: The weights have a zero point, which multiplies the totals of x's rows.
 * @group_columns: Columns that share their rows of x.
 * @depth: How much of k is staged at once.
 * @terms: Where a staged row's cells end and its groups' terms start.
 * @pitch: Bytes between staged rows.
 * @range: All of x's, if it is quantized by tensor. Set for each slice, like those below.
 * @tiles: The prepared tiles.
 * @first_byte: The offset in the packed weights of @tiles[0].
 * @table: The table of NPU_FUNC_TABLE.
 */
struct layer {
	const struct npu_command *command;
	const struct npusim_shape *shape;
	struct matrix x;
	struct matrix w;
	struct matrix y;
	struct window window;
	struct layout layout;
	enum sum sum;
	enum route route;
	enum npu_quantizer quantize;
	unsigned int bias_type;
	bool packed;
	bool depthwise;
	bool row_scales;
	bool row_zeros;
	bool needs_totals;
	uint32_t group_columns;
	uint32_t depth;
	uint32_t terms;
	uint32_t pitch;
	struct range range;
	const void **tiles;
	uint64_t first_byte;
	uint8_t table[UINT8_MAX + 1];
};

static inline bool quantizes_tensor(const struct layer *layer)
{
	return layer->quantize == NPU_QUANT_TENSOR || layer->quantize == NPU_QUANT_TENSOR_U8;
}

/* Elements of the size of a cell are gathered straight into their place. */
static inline bool stages_in_place(const struct layer *layer)
{
	return layer->sum == SUM_BF16 ? layer->x.type == NPU_ELEM_BF16 : !layer->quantize;
}

static inline bool is_deep(const struct layer *layer)
{
	return layer->command->k > MAX_DEPTH;
}

static inline struct span x_span(const struct layer *layer, const struct region *region)
{
	return (struct span){
		region->item,  region->row,
		region->rows,  region->k,
		region->depth, layer->x.window ? region->column / layer->group_columns : 0
	};
}

static inline struct span w_span(const struct region *region)
{
	return (struct span){ region->item, region->column, region->columns, region->k,
			      region->depth };
}

/* What a block sum needs to know of one group in a staged row: 32 bits each. */
enum term {
	TERM_SCALE, /* sx */
	TERM_TOTAL, /* sum(x - zx) */
	TERM_START, /* the total times minus the weights' one zero point */
	TERM_REAL,  /* the total times sx */
	NUM_TERMS
};

/* Terms are stored for MAX_LANES groups together. */
static inline size_t term_offset(uint32_t group, enum term term)
{
	return ((group / MAX_LANES * NUM_TERMS + term) * MAX_LANES + group % MAX_LANES) *
	       sizeof(int32_t);
}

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
 * @factors: The requantizing multipliers.
 * @shifts: Their exponents, for NPU_REQUANT_GEMMLOWP.
 * @zero: What multiplies the total of each row, to be subtracted.
 * @careful: @terms and @zero do not suffice: zero points vary, or the bias could overflow.
 * @state: What the sums are.
 * @low: The least 8-bit result, less y's zero point.
 * @high: The greatest.
 */
struct output {
	panel_floats scales;
	panel_ints zeros;
	panel_ints totals;
	panel_ints bias;
	panel_ints terms;
	panel_ints factors;
	panel_ints shifts;
	int32_t zero;
	bool careful;
	enum sums_state state;
	int32_t low;
	int32_t high;
};

/**
 * struct workspace - One worker's share of the activation memory.
 * @output: The output stage.
 * @trailer: The trailer of a panel that is being packed.
 * @sums: A block's sums, in the columns that they have in their panel.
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
	panel_ints trailer[TRAILER_LINES];
	panel_ints sums[MAX_BLOCK_ROWS + 1];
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
 * @rows: How many there are: at most isa.strip_rows, or THIN_ROWS.
 * @column: The first column in the panel, a multiple of MIN_COLUMNS.
 * @columns: How many.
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
typedef void depthwise_fn(struct workspace *ws, const struct layer *layer,
			  const struct region *region, struct tiles weights,
			  const struct trailer_lines *trailer);

/**
 * struct isa - The array and the vector unit, for one instruction set.
 * @strip_rows: The most rows in a struct strip.
 * @slowness: How many times longer than with AVX-512 a sum takes.
 * @dot: The integer and block kernels.
 * @dot_bf16: The bfloat16 kernel.
 * @thin_columns: Up to this n, the next two are faster.
 * @thin: The kernel for 8-bit weights without groups, with rows in its lanes.
 * @thin_bf16: The same for bfloat16.
 * @dot_and_output: Optional. If the output stage has little to do, runs the whole of
 *	k on some first rows of the strip's region and writes them. Returns how many.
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
	uint32_t thin_columns;
	kernel_fn *thin;
	kernel_fn *thin_bf16;
	uint32_t (*dot_and_output)(struct workspace *ws, const struct strip *strip,
				   size_t prefetch_share);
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

#define PASS_TENSOR_MEASURED 0x1
#define PASS_ROWS_MEASURED   0x2

/**
 * struct progress - The contents of struct npusim_progress.
 * @item: The next slice's item.
 * @row: Its first row.
 * @column: Its first column.
 * @k: How far along k its sums, or its measuring, have come.
 * @passes: PASS_*.
 * @range: Of the tensor, or of the row of @cell.
 * @tiles: How many tiles have been counted.
 * @missed: How many of those came over the link.
 * @cell: Not 0 while a deep block is computed in cells: see deep.c.
 * @total: The total of that cell's row.
 * @sums: The cell's sums.
 * @carries: Their next 8 bits, if they are integers.
 */
struct progress {
	uint32_t item;
	uint32_t row;
	uint32_t column;
	uint32_t k;
	uint32_t passes;
	struct range range;
	uint32_t tiles;
	uint32_t missed;
	uint32_t cell;
	int32_t total;
	uint32_t sums[MIN_COLUMNS];
	int8_t carries[MIN_COLUMNS];
};

/**
 * struct npusim_array - The array, with its loaded operation.
 * @config: Its geometry.
 * @costs: What recent commands cost with it.
 * @isa: Its code.
 * @threads: How many workers it has.
 * @workers: Their threads.
 * @workspaces: Their memory.
 * @tiles: The tiles of the current slice.
 * @count: Commands in the operation.
 * @shapes: Their extents.
 * @layers: The commands, decoded.
 * @rows: Rows in an item. Items that follow on without a gap count as one.
 * @items: Items.
 * @block_rows: Rows that are staged together.
 * @block_cycles: The estimated cost of such a block, in all columns and layers.
 * @holds_sums: The workspace still has the unfinished sums of the last slice.
 */
struct npusim_array {
	struct npusim_config config;
	struct cost_cache costs;
	struct isa isa;
	unsigned int threads;
	struct workers *workers;
	struct workspace *workspaces;
	const void **tiles;
	unsigned int count;
	struct npusim_shape shapes[NPU_MAX_CHAIN];
	struct layer layers[NPU_MAX_CHAIN];
	uint32_t rows;
	uint32_t items;
	uint32_t block_rows;
	uint64_t block_cycles;
	bool holds_sums;
};

/* The most tiles that one worker's share of a slice can have. */
#define WORKER_TILES (NPU_MAX_CHAIN_BYTES / NPU_PAGE_SIZE)

/**
 * struct slice - A call of npusim_array_step().
 * @array: The array.
 * @mem: The client's memory.
 * @progress: A copy, which is kept only if the slice succeeds.
 * @blamed: Which command is at fault, if the slice fails.
 * @done: It was the last.
 */
struct slice {
	struct npusim_array *array;
	struct npusim_mem *mem;
	struct progress progress;
	unsigned int blamed;
	bool done;
};

/* plan.c */
void npusim_plan(struct npusim_array *array, const struct npu_command *commands);

/* operands.c */
enum npu_status npusim_prepare_span(struct npusim_mem *mem, const struct matrix *matrix,
				    const struct span *span, bool write);
enum npu_status npusim_prepare_product(struct slice *slice, const struct region *whole);

/* block.c */
void npusim_multiply(const struct npusim_array *array, struct workspace *ws,
		     const struct layer *layer, const struct region *region,
		     struct trailer_lines *trailer);
uint32_t npusim_piece_columns(const struct layer *layer, uint32_t column, uint32_t end);
unsigned int npusim_run_region(const struct npusim_array *array, struct workspace *ws,
			       const struct region *region);

/* The slices of each opcode. */
void npusim_advance(struct slice *slice, const struct region *region);
enum npu_status npusim_step_product(struct slice *slice);
enum npu_status npusim_step_deep(struct slice *slice);
enum npu_status npusim_step_pack(struct slice *slice);
enum npu_status npusim_step_rowwise(struct slice *slice);

#endif /* NPUSIM_ARRAY_OP_H */

/* SPDX-License-Identifier: MIT */
/*
 * A loaded operation, and its progress.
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
#include "isa.h"

/* The host cycles that a slice aims for, by a rough estimate: some 200 us. */
#define SLICE_CYCLES 800000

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
enum npu_status npusim_prepare_product(struct slice *slice, const struct region *whole,
				       uint32_t items);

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

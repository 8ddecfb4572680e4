// SPDX-License-Identifier: MIT
/* Cuts MATMUL and CONV into slices, and slices into the workers' shares. */
#include "op.h"
#include "workers.h"

/* Elements that a slice measures, and the most stored rows that they may be in. */
#define SCAN_ELEMENTS (512 * KIB)
#define SCAN_ROWS     (8 * KIB)
/* What an item costs, however small. */
#define ITEM_CYCLES 1000
/* Below this, waking the workers costs more than they save. */
#define SHARED_CYCLES 60000

/* Quantizing by tensor first needs the range of all of x, as it is stored. */
static enum npu_status measure_tensor(struct slice *slice)
{
	struct npusim_array *array = slice->array;
	const struct npusim_matrix *stored = &array->shapes[0].x;
	const struct matrix *x = &array->layers[0].x;
	struct progress *progress = &slice->progress;
	uint32_t length = stored->row_bytes / x->size, count, rows;
	bool dense = stored->stride == stored->row_bytes;
	enum npu_status status;
	uint64_t va;

	if (!stored->bytes) {
		progress->passes = PASS_TENSOR_MEASURED;
		return NPU_STATUS_OK;
	}
	if (progress->item >= stored->items || progress->row >= stored->rows ||
	    progress->k >= length)
		return NPU_STATUS_BAD_STATE;

	count = MIN(length - progress->k, SCAN_ELEMENTS);
	rows = count < length ? 1 : MIN(SCAN_ELEMENTS / length, stored->rows - progress->row);
	rows = dense ? rows : MIN(rows, SCAN_ROWS);
	va = row_address(x, progress->item, progress->row) + (uint64_t)progress->k * x->size;
	status = npusim_mem_prepare_rows(slice->mem, va, (uint64_t)count * x->size, rows, x->stride,
					 false);
	if (status)
		return status;
	for (uint32_t i = 0; i < (dense ? 1 : rows); i++)
		array->isa.scan(array->workspaces, x->type, va + i * x->stride,
				dense ? count * rows : count, &progress->range);

	progress->k = (progress->k + count) % length;
	if (!progress->k)
		progress->row = (progress->row + rows) % stored->rows;
	if (!progress->k && !progress->row)
		progress->item = (progress->item + 1) % stored->items;
	if (!progress->k && !progress->row && !progress->item)
		progress->passes = PASS_TENSOR_MEASURED;
	return NPU_STATUS_OK;
}

/* Whole blocks if the budget has room for one, and otherwise some panels of a block. */
static struct region next_region(const struct npusim_array *array, const struct progress *progress,
				 uint64_t *cycles)
{
	const struct npu_command *command = array->layers[0].command;
	struct region region = { progress->item,
				 progress->row,
				 array->rows - progress->row,
				 progress->column,
				 command->n - progress->column,
				 0,
				 command->k };
	uint64_t budget = (uint64_t)SLICE_CYCLES * array->threads, panels, blocks;

	*cycles = array->block_cycles;
	if (array->count > 1 || (!region.column && array->block_cycles <= budget)) {
		if (region.rows <= array->block_rows)
			return region;
		blocks = MAX(SLICE_CYCLES / array->block_cycles, 1) * array->threads;
		/* Two blocks that are over the budget together are still shared by their columns. */
		if (array->count == 1 && array->block_cycles > SLICE_CYCLES &&
		    command->n >= array->threads * PANEL_COLUMNS)
			blocks = 1;
		region.rows = MIN(region.rows, blocks * array->block_rows);
		*cycles *= howmany(region.rows, array->block_rows);
		return region;
	}
	panels = MAX(SLICE_CYCLES * howmany((uint64_t)command->n, PANEL_COLUMNS) /
			     array->block_cycles,
		     1) *
		 array->threads;
	region.rows = MIN(region.rows, array->block_rows);
	region.columns = MIN(region.columns, panels * PANEL_COLUMNS);
	return region;
}

/* Small items share a slice. Returns in how many @region is to be done, and adds their @cycles. */
static uint32_t count_items(const struct npusim_array *array, const struct region *region,
			    uint64_t *cycles)
{
	uint32_t items = array->items - region->item;

	if (items == 1 || region->rows < array->rows || region->columns < array->layers->command->n)
		return 1;
	items = MIN(items, MAX(SLICE_CYCLES / (*cycles + ITEM_CYCLES), 1) * array->threads);
	if (*cycles > SLICE_CYCLES)
		items = 1;
	*cycles *= items;
	return items;
}

/* Returns the layer that overflowed, if one did. */
static unsigned int run_items(const struct npusim_array *array, struct workspace *ws,
			      struct region region, uint32_t items)
{
	unsigned int layer = 0;

	for (; items && !ws->overflow; items--, region.item++)
		layer = npusim_run_region(array, ws, &region);
	return layer;
}

/* A region, and what became of each worker's share of it. */
struct shared_region {
	const struct slice *slice;
	const struct region *region;
	uint32_t items;
	unsigned int blamed;
};

/* Gives @worker its share of @count things from @first on, in whole @units. */
static void share(uint32_t *first, uint32_t *count, uint32_t unit, unsigned int worker,
		  unsigned int workers)
{
	uint64_t units = howmany(*count, unit);
	uint32_t start = units * worker / workers * unit,
		 end = units * (worker + 1) / workers * unit;

	*first += start;
	*count = MIN(end, *count) - start;
}

/* Each worker stages its own rows, so they need not wait for each other. */
static void run_share(void *context, unsigned int worker)
{
	struct shared_region *shared = context;
	const struct npusim_array *array = shared->slice->array;
	struct workspace *ws = &array->workspaces[worker];
	struct region region = *shared->region;
	uint32_t items = shared->items;
	unsigned int layer;

	if (items >= array->threads)
		share(&region.item, &items, 1, worker, array->threads);
	else if (array->count == 1 && region.rows <= array->block_rows &&
		 region.columns > (array->threads - 1) * PANEL_COLUMNS)
		share(&region.column, &region.columns, PANEL_COLUMNS, worker, array->threads);
	else
		share(&region.row, &region.rows, array->isa.strip_rows, worker, array->threads);

	ws->mem = shared->slice->mem;
	ws->overflow = false;
	layer = run_items(array, ws, region, items);
	if (ws->overflow)
		__atomic_fetch_or(&shared->blamed, 1U << layer, __ATOMIC_RELAXED);
}

enum npu_status npusim_step_product(struct slice *slice)
{
	struct npusim_array *array = slice->array;
	const struct progress *progress = &slice->progress;
	const struct layer *layer = array->layers;
	struct region region;
	enum npu_status status;
	uint64_t cycles;
	uint32_t items;

	if (quantizes_tensor(layer) && !(progress->passes & PASS_TENSOR_MEASURED))
		return measure_tensor(slice);
	if (progress->item >= array->items || progress->row >= array->rows ||
	    (progress->column && (progress->column >= layer->command->n || array->count > 1)))
		return NPU_STATUS_BAD_STATE;
	if (is_deep(layer))
		return npusim_step_deep(slice);
	if (progress->column % PANEL_COLUMNS)
		return NPU_STATUS_BAD_STATE;

	region = next_region(array, progress, &cycles);
	items = count_items(array, &region, &cycles);
	status = npusim_prepare_product(slice, &region, items);
	if (status)
		return status;

	if (array->threads > 1 && cycles >= SHARED_CYCLES) {
		struct shared_region shared = { slice, &region, items };

		npusim_workers_run(array->workers, run_share, &shared);
		if (shared.blamed) {
			slice->blamed = __builtin_ctz(shared.blamed);
			return NPU_STATUS_OVERFLOW;
		}
	} else {
		slice->blamed = run_items(array, array->workspaces, region, items);
		if (array->workspaces->overflow)
			return NPU_STATUS_OVERFLOW;
	}
	slice->progress.item += items - 1;
	npusim_advance(slice, &region);
	return NPU_STATUS_OK;
}

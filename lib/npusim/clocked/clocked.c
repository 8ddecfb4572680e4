// SPDX-License-Identifier: MIT
/*
 * The host blocks a product to suit its caches, but the grid must have it in the
 * chip's order. So the blocking loop makes several passes, with other kernels.
 * One collects a layer's operands as they leave the input stage, and writes
 * nothing. The grid then computes that layer, and all later passes hand its sums
 * to the output stage. A chain takes a pass for each layer, and one to finish.
 */
#include "clocked.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "ports.h"

/* For all unfinished operations together. */
#define MAX_BYTES (1ULL << 30)

/**
 * struct run - An unfinished operation. It is too large to be saved with its job.
 * @link: In npusim_clocked.runs.
 * @owner: Where its queue keeps the commands.
 * @commands: What they were when it began.
 * @bytes: The memory that it is charged for.
 * @computed: Layers whose sums are complete.
 * @grid: The array, while it is computing the next one.
 * @cycles: What the grids have counted.
 * @progress: Of the current pass.
 * @cost: What the first pass, which met the weights first, has counted.
 * @layers: Each layer's operands and sums.
 */
struct run {
	TAILQ_ENTRY(run) link;
	const struct npu_command *owner;
	unsigned char commands[NPU_MAX_CHAIN * NPU_COMMAND_SIZE];
	uint64_t bytes;
	unsigned int computed;
	struct grid *grid;
	uint64_t cycles;
	struct npusim_progress progress;
	uint64_t cost[NPU_NUM_COUNTERS];
	struct operands layers[NPU_MAX_CHAIN];
};

/**
 * struct npusim_clocked - The clocked engine.
 * @config: The geometry.
 * @array: The stages and the blocking loop.
 * @isa: The array's own code.
 * @runs: The one that is running or ran last, then older ones.
 * @bytes: Their memory.
 */
struct npusim_clocked {
	struct npusim_config config;
	struct npusim_array *array;
	struct isa isa;
	TAILQ_HEAD(run_list, run) runs;
	uint64_t bytes;
};

/* The engine that this thread is making a pass for: kernels take no context. */
static _Thread_local struct npusim_clocked *passing;

static void kernel(const struct strip *strip)
{
	const struct run *run = TAILQ_FIRST(&passing->runs);
	size_t layer = strip->layer - passing->array->layers;
	size_t row = (size_t)strip->region->item * passing->array->rows + strip->region->row +
		     strip->row;

	if (layer < run->computed)
		npusim_clocked_deliver(&run->layers[layer], strip, row);
	else if (layer == run->computed)
		npusim_clocked_collect(&run->layers[layer], strip, row);
}

static void output(struct workspace *ws, const struct layer *layer, const struct region *region,
		   uint32_t first, uint32_t rows, panel_ints *sums)
{
	if (layer < passing->array->layers + TAILQ_FIRST(&passing->runs)->computed)
		passing->isa.output(ws, layer, region, first, rows, sums);
}

struct npusim_clocked *npusim_clocked_create(const struct npusim_config *config,
					     struct npusim_array *array)
{
	struct npusim_clocked *clocked = calloc(1, sizeof(*clocked));

	if (!clocked)
		return NULL;
	clocked->config = *config;
	clocked->array = array;
	clocked->isa = array->isa;
	TAILQ_INIT(&clocked->runs);
	array->isa.dot = kernel;
	array->isa.dot_bf16 = kernel;
	array->isa.output = output;
	array->isa.dot_and_output = NULL;
	array->isa.dot_and_output_bf16 = NULL;
	array->isa.depthwise = NULL;
	array->isa.thin_side = 0;
	return clocked;
}

static void end_run(struct npusim_clocked *clocked, struct run *run)
{
	TAILQ_REMOVE(&clocked->runs, run, link);
	clocked->bytes -= run->bytes;
	for (struct operands *layer = run->layers; layer < run->layers + NPU_MAX_CHAIN; layer++) {
		free(layer->x);
		free(layer->x_scales);
		free(layer->w);
		free(layer->w_scales);
		free(layer->sums);
	}
	free(run->grid);
	free(run);
}

/* Ends the runs that have waited longest, as those of cancelled jobs have, until @bytes are left. */
static void shrink(struct npusim_clocked *clocked, uint64_t bytes)
{
	for (struct run *run = TAILQ_LAST(&clocked->runs, run_list), *newer;
	     run && clocked->bytes > bytes; run = newer) {
		newer = TAILQ_PREV(run, run_list, link);
		end_run(clocked, run);
	}
}

void npusim_clocked_destroy(struct npusim_clocked *clocked)
{
	if (clocked)
		shrink(clocked, 0);
	free(clocked);
}

/* Gives zeroed memory for @a times @b things of @size bytes, or NULL if @run would be too large. */
static void *claim(struct run *run, uint64_t a, uint64_t b, size_t size)
{
	if ((double)run->bytes + (double)a * (double)b * (double)size > MAX_BYTES)
		return NULL;
	run->bytes += a * b * size;
	return calloc(a * b + 1, size);
}

static bool create_operands(struct run *run, struct operands *operands, const struct layer *layer)
{
	const struct npu_command *command = layer->command;
	uint64_t rows = (uint64_t)layer->shape->m * layer->shape->batch, columns;

	operands->sum = layer->sum;
	operands->offsets = layer->layout.flags & NPU_FORMAT_OFFSETS;
	operands->items = layer->shape->w.items;
	operands->rows = rows / operands->items;
	operands->k = command->k;
	operands->n = command->n;
	operands->shares = MAX(command->window.groups, 1);
	operands->group = layer->layout.group;
	operands->groups = operands->group ? howmany(operands->k, operands->group) : 0;
	columns = (uint64_t)operands->items * operands->n;

	operands->x = claim(run, rows, operands->shares * operands->k, sizeof(*operands->x));
	operands->x_scales = claim(run, rows, operands->shares * operands->groups, sizeof(float));
	operands->w = claim(run, columns, operands->k, sizeof(*operands->w));
	operands->w_scales = claim(run, columns, operands->groups, sizeof(*operands->w_scales));
	operands->sums = claim(run, rows, operands->n, sizeof(*operands->sums));
	return operands->x && operands->x_scales && operands->w && operands->w_scales &&
	       operands->sums;
}

static struct run *begin_run(struct npusim_clocked *clocked)
{
	const struct npusim_array *array = clocked->array;
	struct run *run = calloc(1, sizeof(*run));
	bool fits = !is_deep(array->layers);

	if (!run)
		return NULL;
	run->owner = array->layers->command;
	memcpy(run->commands, run->owner, (size_t)array->count * NPU_COMMAND_SIZE);
	run->bytes = sizeof(*run) + npusim_grid_bytes(&clocked->config);
	for (unsigned int i = 0; i < array->count && fits; i++)
		fits = create_operands(run, &run->layers[i], &array->layers[i]);
	if (fits)
		shrink(clocked, MAX_BYTES - run->bytes);

	clocked->bytes += run->bytes;
	TAILQ_INSERT_HEAD(&clocked->runs, run, link);
	if (fits)
		return run;
	end_run(clocked, run);
	return NULL;
}

/* Brings the loaded operation's run to the front. Drops any other that its queue has left. */
static struct run *find_run(struct npusim_clocked *clocked, bool begun)
{
	const struct npu_command *commands = clocked->array->layers->command;
	struct run *run = TAILQ_FIRST(&clocked->runs);

	while (run && run->owner != commands)
		run = TAILQ_NEXT(run, link);
	if (!run)
		return NULL;
	if (!begun || memcmp(run->commands, (const void *)commands,
			     (size_t)clocked->array->count * NPU_COMMAND_SIZE) != 0) {
		end_run(clocked, run);
		return NULL;
	}
	TAILQ_REMOVE(&clocked->runs, run, link);
	TAILQ_INSERT_HEAD(&clocked->runs, run, link);
	return run;
}

static void step_grid(struct run *run)
{
	/* The first pass has told the driver about the tiles. */
	const struct progress again = { .tiles = UINT32_MAX };

	if (!npusim_grid_run(run->grid, &run->cycles))
		return;
	free(run->grid);
	run->grid = NULL;
	run->computed++;
	memcpy(&run->progress, &again, sizeof(again));
}

static enum npu_status step_pass(struct npusim_clocked *clocked, struct run *run,
				 struct npusim_mem *mem, bool *done, struct npusim_blame *blame)
{
	uint64_t ignored[NPU_NUM_COUNTERS] = { 0 };
	enum npu_status status;
	bool passed = false;

	passing = clocked;
	status = npusim_array_step(clocked->array, mem, &run->progress,
				   run->computed ? ignored : run->cost, &passed, blame);
	if (status || !passed)
		return status;
	*done = run->computed == clocked->array->count;
	if (!*done)
		run->grid = npusim_grid_create(&clocked->config, &run->layers[run->computed]);
	return *done || run->grid ? NPU_STATUS_OK : NPU_STATUS_INTERNAL;
}

/* The stalls are the formula's, and the array's cycles are the grid's. */
static void report(struct run *run, uint64_t *counters)
{
	run->cost[NPU_COUNTER_CYCLES] += run->cycles - run->cost[NPU_COUNTER_ARRAY_CYCLES];
	run->cost[NPU_COUNTER_ARRAY_CYCLES] = run->cycles;
	for (size_t i = 0; i < NPU_NUM_COUNTERS; i++)
		counters[i] += run->cost[i];
}

enum npu_status npusim_clocked_step(struct npusim_clocked *clocked, struct npusim_mem *mem,
				    struct npusim_progress *progress, uint64_t *counters,
				    bool *done, struct npusim_blame *blame)
{
	struct npusim_array *array = clocked->array;
	unsigned int opcode = array->items ? array->layers->command->opcode : 0;
	enum npu_status status = NPU_STATUS_OK;
	bool begun = progress->words[0];
	struct run *run;

	if (opcode != NPU_OP_MATMUL && opcode != NPU_OP_CONV)
		return npusim_array_step(array, mem, progress, counters, done, blame);

	run = find_run(clocked, begun);
	if (!run && !begun)
		run = begin_run(clocked);
	if (!run)
		return begun ? NPU_STATUS_INTERNAL : NPU_STATUS_UNSUPPORTED;
	progress->words[0] = true;

	if (run->grid)
		step_grid(run);
	else
		status = step_pass(clocked, run, mem, done, blame);
	if (*done)
		report(run, counters);
	if (*done || (status && status != NPUSIM_RETRY))
		end_run(clocked, run);
	return status;
}

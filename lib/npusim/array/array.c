// SPDX-License-Identifier: MIT
/* The array as the engine sees it: its memory and code, loading, and counting. */
#include <errno.h>
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "op.h"
#include "workers.h"

_Static_assert(sizeof(struct progress) <= sizeof(struct npusim_progress), "progress can be saved");

static int choose_isa(enum npusim_isa wanted, struct isa *isa, struct npusim_error *error)
{
	enum npusim_isa best = NPUSIM_ISA_PORTABLE;

	*isa = npusim_portable_isa;
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
	    __builtin_cpu_supports("bmi2"))
		best = NPUSIM_ISA_AVX2;
	if (best == NPUSIM_ISA_AVX2 && __builtin_cpu_supports("avx512vnni") &&
	    __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
	    __builtin_cpu_supports("avx512vl"))
		best = NPUSIM_ISA_AVX512;
	if (wanted == NPUSIM_ISA_AUTO)
		wanted = best;

	if (wanted == NPUSIM_ISA_AVX2)
		*isa = npusim_avx2_isa;
	if (wanted == NPUSIM_ISA_AVX512) {
		*isa = npusim_avx512_isa;
		if (!__builtin_cpu_supports("avx512bf16")) {
			isa->dot_bf16 = npusim_avx2_isa.dot_bf16;
			isa->dot_and_output_bf16 = NULL;
			isa->depthwise_bf16 = npusim_avx2_isa.depthwise_bf16;
			isa->thin_side = npusim_avx2_isa.thin_side;
			isa->few_columns_bf16 = npusim_avx2_isa.few_columns_bf16;
			isa->few_rows = npusim_avx2_isa.few_rows;
		}
	}
#endif
	if (wanted > best)
		return npusim_fail(error, ENOTSUP, "isa: this host has no %s",
				   wanted == NPUSIM_ISA_AVX2 ? "AVX2" : "AVX-512 VNNI");
	return 0;
}

/* With room for a vector that is stored past the end of the last row. */
static uint8_t *allocate(size_t size)
{
	return aligned_alloc(CACHE_LINE, size + CACHE_LINE);
}

static bool create_workspace(struct workspace *ws)
{
	ws->cells = allocate(CELLS_BYTES);
	ws->raw = allocate(RAW_BYTES);
	ws->columns = allocate(MAX_LANES * COLUMN_PITCH);
	ws->link = allocate(CELLS_BYTES);
	ws->panel = allocate(MAX_CHUNK_BYTES);
	if (!ws->cells || !ws->raw || !ws->columns || !ws->link || !ws->panel)
		return false;
	for (size_t i = 0; i < MAX_CHUNK_BYTES / NPU_PAGE_SIZE; i++)
		ws->panel_tiles[i] = ws->panel + i * NPU_PAGE_SIZE;
	return true;
}

static bool create_memory(struct npusim_array *array, unsigned int threads)
{
	size_t size = threads * sizeof(*array->workspaces);

	array->tiles = calloc(threads * WORKER_TILES + 2 * TILE_SLACK, sizeof(*array->tiles));
	array->workspaces = aligned_alloc(_Alignof(struct workspace), size);
	if (!array->tiles || !array->workspaces)
		return false;
	memset(array->workspaces, 0, size);
	array->threads = threads;
	for (unsigned int i = 0; i < threads; i++)
		if (!create_workspace(&array->workspaces[i]))
			return false;
	return true;
}

int npusim_array_create(const struct npusim_config *config, struct npusim_array **result,
			struct npusim_error *error)
{
	struct npusim_array *array;
	struct isa isa;
	int ret = choose_isa(config->isa, &isa, error);

	if (ret)
		return ret;
	array = calloc(1, sizeof(*array));
	ret = array && create_memory(array, config->threads) ?
		      npusim_workers_create(config->threads, &array->workers) :
		      -ENOMEM;
	if (ret) {
		npusim_array_destroy(array);
		return npusim_fail(error, -ret, "cannot start %u threads: %s", config->threads,
				   strerror(-ret));
	}
	array->config = *config;
	array->isa = isa;
	*result = array;
	return 0;
}

void npusim_array_destroy(struct npusim_array *array)
{
	if (!array)
		return;
	npusim_workers_destroy(array->workers);
	for (unsigned int i = 0; i < array->threads; i++) {
		free(array->workspaces[i].cells);
		free(array->workspaces[i].raw);
		free(array->workspaces[i].columns);
		free(array->workspaces[i].link);
		free(array->workspaces[i].panel);
	}
	free(array->workspaces);
	free(array->tiles);
	free(array);
}

enum npu_status npusim_array_load(struct npusim_array *array, const struct npu_command *commands,
				  unsigned int count, struct npusim_blame *blame)
{
	static _Thread_local bool environment_set;
	struct npusim_refusal refusal;
	enum npu_status status;

	/* The thread has inherited its rounding mode from the application. */
	if (!environment_set)
		fesetenv(FE_DFL_ENV);
	environment_set = true;

	status = npusim_check_commands(commands, count, array->shapes, &refusal);
	if (status) {
		*blame = (struct npusim_blame){ refusal.command, refusal.offset };
		return status;
	}
	array->count = count;
	array->holds_sums = false;
	for (unsigned int i = 0; i < array->threads; i++) {
		array->workspaces[i].staged.rows = 0;
		array->workspaces[i].packed.rows = 0;
	}
	npusim_plan(array, commands);
	return NPU_STATUS_OK;
}

/* Moves on past a finished region: along the columns, then the rows, then the items. */
void npusim_advance(struct slice *slice, const struct region *region)
{
	struct progress *progress = &slice->progress;

	progress->column = region->column + region->columns;
	if (progress->column < slice->array->layers[0].command->n)
		return;
	progress->column = 0;
	progress->row = region->row + region->rows;
	if (progress->row < slice->array->rows)
		return;
	progress->row = 0;
	slice->done = ++progress->item == slice->array->items;
}

/* What the chip would do, however the host has blocked it. */
static void count(const struct slice *slice, uint64_t *counters)
{
	struct npusim_array *array = slice->array;
	const struct npusim_operation operation = {
		array->layers->command,
		array->shapes,
		array->count,
		(uint64_t)slice->progress.missed * NPU_PAGE_SIZE,
	};

	add_cached_cost(&array->costs, &array->config, &operation, counters);
}

static enum npu_status run(struct slice *slice)
{
	switch (slice->array->layers[0].command->opcode) {
	case NPU_OP_PACK:
		return npusim_step_pack(slice);
	case NPU_OP_MATMUL:
	case NPU_OP_CONV:
		return npusim_step_product(slice);
	default:
		return npusim_step_rowwise(slice);
	}
}

enum npu_status npusim_array_step(struct npusim_array *array, struct npusim_mem *mem,
				  struct npusim_progress *progress, uint64_t *counters, bool *done,
				  struct npusim_blame *blame)
{
	struct slice slice;
	enum npu_status status;

	if (!array->items) {
		*done = true;
		return NPU_STATUS_OK;
	}

	array->workspaces[0].mem = mem;
	array->workspaces[0].overflow = false;
	/* An initializer would first clear it all, which shows beside the smallest products. */
	slice.array = array;
	slice.mem = mem;
	slice.blamed = 0;
	slice.done = false;
	memcpy(&slice.progress, progress, sizeof(slice.progress));
	status = run(&slice);
	if (status) {
		blame->command = slice.blamed;
		return status;
	}
	memcpy(progress, &slice.progress, sizeof(slice.progress));
	*done = slice.done;
	if (slice.done)
		count(&slice, counters);
	return NPU_STATUS_OK;
}

// SPDX-License-Identifier: MIT
/*
 * The micro-kernels that also write y. A short sum takes no longer than its trip
 * through memory to the output stage. Here the sums leave from the registers,
 * while the next tile's are begun. That needs a tile as wide as a panel.
 */
#include "output.h"
#include "tile.h"

#if TILE_VECTORS * LANES == PANEL_COLUMNS
/* Filling up the last tile with rows that lead nowhere is worth so many wasted operations. */
#define MAX_WASTE 256

INLINE int tile_rows(int vectors)
{
	return vectors * LANES <= TALL_COLUMNS ? TALL_ROWS : TILE_ROWS;
}

INLINE void finish_tile(struct finish *finish, uint8_t *const *targets, const float *x_scales,
			tile_sums sums, struct tile tile)
{
	FOR_ROWS(row, tile) {
		const float sx = x_scales[row];

		finish_row(finish, targets[row], sums[row], finish->integers ? &sx : NULL);
	}
}

/* Narrow rows share the work of making bytes. */
INLINE void requantize_tile(struct finish *finish, uint8_t *const *targets, tile_sums sums,
			    struct tile tile)
{
	const int together = ROW_VECTORS / tile.vectors, most = tile.vectors * LANES;

	UNROLLED
	for (int first = 0; first < tile.rows; first += together) {
		vs32 results[ROW_VECTORS], bytes;

		UNROLLED
		for (int i = 0; i < ROW_VECTORS; i++)
			results[i] = finish_vector(finish, targets[first + i / tile.vectors],
						   i % tile.vectors,
						   sums[first + i / tile.vectors][i % tile.vectors],
						   NULL);
		bytes = finish_bytes(finish, results, ROW_VECTORS);
		UNROLLED
		for (int i = 0; i < together; i++)
			store_part(targets[first + i],
				   i ? permute(bytes, lane_numbers() + i * most / 4) : bytes,
				   finish->size, most);
	}
}

INLINE void finishing_kernel(struct workspace *ws, const struct strip *strip, uint32_t rows,
			     size_t prefetch_share, enum route route, struct tile tile)
{
	const struct layer *layer = strip->layer;
	const size_t pitch = layer->pitch, bytes = strip->depth * (tile.cells == HALVES ? 2 : 1);
	const size_t columns = strip->columns;
	const struct output *output = &ws->output;
	struct cursor start = start_cursor(strip, strip->column);
	const uint8_t *x = ws->cells;

	for (size_t first = 0; first < rows; first += tile.rows, x += tile.rows * pitch) {
		struct cursor cursor = start;
		struct finish finish;
		tile_sums sums;

		prefetch_next_rows(ws->mem, layer, strip->region, first, tile.rows);
		FOR_ROWS(row, tile)
			FOR_VECTORS(v, tile)
				sums[row][v] = tile.cells == HALVES ?
						       (vs32){} :
						       load(&output->terms[v * LANES]);
		add_lines(sums, x, x + bytes, pitch, &cursor, tile);
		/* Keeps what follows in memory until now: the sums have needed every register. */
		__asm__ volatile("" : "+r"(output) : : "memory");

		finish = finish_of(output, layer, route, tile.vectors, 0, columns);
		finish.integers = tile.cells != HALVES;
		finish.shrinks = route == ROUTE_NEAREST_EVEN;
		if (route == ROUTE_NEAREST_EVEN && tile.rows == TALL_ROWS)
			requantize_tile(&finish, ws->targets.rows + first, sums, tile);
		else
			finish_tile(&finish, ws->targets.rows + first, ws->x_scales + first, sums,
				    tile);
		start.ahead += prefetch_share;
	}
}

typedef void finishing_fn(struct workspace *ws, const struct strip *strip, uint32_t rows,
			  size_t share);

/* clang-format off */
#define DEFINE_KERNEL(cells, route, vectors)							\
	static void cells##_to_##route##_##vectors(struct workspace *ws,			\
						   const struct strip *strip, uint32_t rows,	\
						   size_t share)				\
	{											\
		finishing_kernel(ws, strip, rows, share, ROUTE_##route,				\
				 (struct tile){ tile_rows(vectors), vectors, cells, false,	\
						(vectors) < TILE_VECTORS });			\
	}
#define LIST_KERNEL(cells, route, vectors) \
	[cells][ROUTE_##route][(vectors) - 1] = cells##_to_##route##_##vectors,
#define EACH_FLOAT_KERNEL(X, cells)						\
	EACH_ROW_WIDTH(X, cells, F32) EACH_ROW_WIDTH(X, cells, ADD_F32)		\
	EACH_ROW_WIDTH(X, cells, F16) EACH_ROW_WIDTH(X, cells, BF16)
#define EACH_KERNEL(X)								\
	EACH_ROW_WIDTH(X, BYTES, S32) EACH_ROW_WIDTH(X, BYTES, NEAREST_EVEN)	\
	EACH_FLOAT_KERNEL(X, BYTES) EACH_FLOAT_KERNEL(X, HALVES)

EACH_KERNEL(DEFINE_KERNEL)

static finishing_fn *const kernels[][NUM_ROUTES][TILE_VECTORS] = { EACH_KERNEL(LIST_KERNEL) };
/* clang-format on */

/* The kernel for a strip, or NULL if its output stage has more to do than they can. */
static finishing_fn *choose_kernel(const struct output *output, const struct strip *strip)
{
	const struct layer *layer = strip->layer;
	bool halves = layer->sum == SUM_BF16;

	if (layer->sum == SUM_BLOCK || layer->layout.cell_bits == 4 || !strip->depth ||
	    strip->columns != strip->region->columns)
		return NULL;
	if (layer->command->activation > NPU_FUNC_CLAMP || output->careful || output->zero ||
	    output->raises || (layer->row_scales && (halves || layer->route == ROUTE_NEAREST_EVEN)))
		return NULL;
	return kernels[halves ? HALVES : BYTES][layer->route][(strip->columns - 1) / LANES];
}

uint32_t run_kernel_and_output(struct workspace *ws, const struct strip *strip,
			       size_t prefetch_share)
{
	const uint32_t vectors = howmany(strip->columns, LANES), tile = tile_rows(vectors);
	const uint32_t lines = strip->depth >> strip->layer->layout.line_shift;
	finishing_fn *kernel = choose_kernel(&ws->output, strip);
	uint32_t rows = strip->region->rows;

	if (!kernel)
		return 0;
	if ((tile - rows % tile) * vectors * lines > MAX_WASTE)
		rows -= rows % tile;
	if (!rows)
		return 0;

	open_targets(ws, strip->layer, strip->region, 0, rows);
	for (uint32_t i = 0; i < TALL_ROWS; i++)
		ws->targets.rows[rows + i] = (uint8_t *)ws->targets.bounces[MAX_BLOCK_ROWS];
	kernel(ws, strip, rows, prefetch_share);
	close_targets(ws, strip->layer, strip->region, 0);
	return rows;
}
#endif

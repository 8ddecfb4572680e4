/* SPDX-License-Identifier: MIT */
/*
 * A client's memory, as a command sees it.
 *
 * A slice has two phases. First the engine thread prepares every range that
 * the slice will touch, which can fail. If it does, the slice returns that
 * status having changed nothing. Then any thread may access those ranges,
 * which cannot fail, until the slice ends.
 */
#ifndef NPUSIM_MEM_H
#define NPUSIM_MEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <npu/completion.h>

/* Not a fault: translations changed meanwhile, and the slice will be started again. */
#define NPUSIM_RETRY ((enum npu_status)0xff)

struct npusim_mem;

/* Prepares @rows ranges of @size bytes, @stride apart. Any values are safe. */
enum npu_status npusim_mem_prepare_rows(struct npusim_mem *mem, uint64_t va, uint64_t size,
					uint64_t rows, uint64_t stride, bool write);

static inline enum npu_status npusim_mem_prepare(struct npusim_mem *mem, uint64_t va, uint64_t size,
						 bool write)
{
	return npusim_mem_prepare_rows(mem, va, size, 1, 0, write);
}

/*
 * Finds @count consecutive weight tiles from the page-aligned @va, each in the
 * SRAM or in host memory, and adds those in the SRAM to @hits. Prepare tiles
 * after all else: a slot that waits for its tile captures it here.
 */
enum npu_status npusim_mem_prepare_tiles(struct npusim_mem *mem, uint64_t va, uint32_t count,
					 const void **tiles, uint64_t *hits);

/* Tells the driver that a command has read the packed weights at @va. Engine thread only. */
void npusim_mem_note_weights(struct npusim_mem *mem, uint64_t va, uint64_t missed_tiles);

void npusim_mem_read(const struct npusim_mem *mem, void *to, uint64_t va, size_t size);
void npusim_mem_write(const struct npusim_mem *mem, uint64_t va, const void *from, size_t size);

#endif /* NPUSIM_MEM_H */

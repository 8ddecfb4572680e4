/* SPDX-License-Identifier: MIT */
/* Access to prepared memory, inline: the vector unit asks for every short row. */
#ifndef NPUSIM_ARRAY_PORT_H
#define NPUSIM_ARRAY_PORT_H

#include "device.h"
#include "op.h"

/* Good up to the end of its page. */
static inline uint8_t *port_locate(const struct npusim_mem *mem, uint64_t va)
{
	return npusim_tlb_find(&mem->tlb, va)->host + va % NPU_PAGE_SIZE;
}

static inline size_t page_rest(uint64_t va)
{
	return NPU_PAGE_SIZE - va % NPU_PAGE_SIZE;
}

/* A reader or writer of many short ranges, which remembers the page of the last. */
struct port {
	const struct npusim_mem *mem;
	uint64_t page;
	uint8_t *host;
};

static inline struct port port_of(const struct npusim_mem *mem)
{
	/* No prepared address is near this one. */
	return (struct port){ mem, 1ULL << 63 };
}

/* A range of at least one byte in place, or NULL if it is not contiguous on the host. */
static inline uint8_t *port_direct(struct port *port, uint64_t va, size_t size)
{
	if (va - port->page >= NPU_PAGE_SIZE) {
		port->page = va - va % NPU_PAGE_SIZE;
		port->host = port_locate(port->mem, port->page);
	}
	if (__builtin_expect(va - port->page + size <= NPU_PAGE_SIZE, 1))
		return port->host + (va - port->page);
	return npusim_mem_direct(port->mem, va, size);
}

/* The range in place, or else a copy of it in @bounce. */
static inline const uint8_t *port_view(struct port *port, uint64_t va, size_t size, void *bounce)
{
	const uint8_t *direct = port_direct(port, va, size);

	if (__builtin_expect(!!direct, 1))
		return direct;
	npusim_mem_read(port->mem, bounce, va, size);
	return bounce;
}

/* Where to write a range, which holds its old contents if @keep. End with port_commit(). */
static inline uint8_t *port_open(struct port *port, uint64_t va, size_t size, bool keep,
				 void *bounce)
{
	uint8_t *direct = port_direct(port, va, size);

	if (__builtin_expect(!!direct, 1))
		return direct;
	if (keep)
		npusim_mem_read(port->mem, bounce, va, size);
	return bounce;
}

static inline void port_commit(const struct port *port, uint64_t va, size_t size,
			       const void *opened, const void *bounce)
{
	if (__builtin_expect(opened == bounce, 0))
		npusim_mem_write(port->mem, va, bounce, size);
}

/* Starts to bring a range into the host's cache, as far as it happens to be translated. */
static inline void port_prefetch(const struct npusim_mem *mem, uint64_t va, size_t size)
{
	for (uint64_t end = va + size; va < end; va += page_rest(va)) {
		const struct npusim_page *page = npusim_tlb_find(&mem->tlb, va);
		size_t first = va % NPU_PAGE_SIZE, last = MIN(first + (end - va), NPU_PAGE_SIZE);

		for (size_t at = first; page && page->pte && at < last; at += CACHE_LINE)
			__builtin_prefetch(page->host + at, 0, 2);
	}
}

/* Rows of x up to this long are staged in bursts too short for the host to see the next coming. */
#define SHORT_ROW_BYTES 256

/* While @rows of a region are computed, from its row @first on, prefetches those of the next block. */
static inline void prefetch_next_rows(const struct npusim_mem *mem, const struct layer *layer,
				      const struct region *region, uint32_t first, uint32_t rows)
{
	const struct matrix *x = &layer->x;

	if (x->stride <= SHORT_ROW_BYTES && !x->on_chip && !x->across && !x->window &&
	    !region->column && region->rows > MAX_LANES)
		port_prefetch(mem, row_address(x, region->item, region->row + region->rows + first),
			      rows * x->stride);
}

#endif /* NPUSIM_ARRAY_PORT_H */

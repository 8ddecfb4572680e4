/* SPDX-License-Identifier: MIT */
/* Access to prepared memory, inline: the vector unit asks for every short row. */
#ifndef NPUSIM_ARRAY_PORT_H
#define NPUSIM_ARRAY_PORT_H

#include "device.h"
#include "layer.h"

static inline size_t page_rest(uint64_t va)
{
	return NPU_PAGE_SIZE - va % NPU_PAGE_SIZE;
}

/* How many of @count rows lie whole in the page of the first, which does. @stride is small. */
static inline uint32_t rows_in_page(uint64_t va, uint32_t stride, size_t size, uint32_t count)
{
	uint32_t room = page_rest(va) - size;

	return (uint64_t)(count - 1) * stride <= room ? count : room / stride + 1;
}

/*
 * A reader or writer of many short ranges. It remembers the last one's leaf of the TLB, not its
 * page: rows change pages too irregularly for the host to predict.
 */
struct port {
	const struct npusim_mem *mem;
	uint64_t leaf;
	const struct npusim_page *pages;
};

static inline struct port port_of(const struct npusim_mem *mem)
{
	return (struct port){ mem, UINT64_MAX };
}

/* Good up to the end of its page. */
static inline uint8_t *port_locate(struct port *port, uint64_t va)
{
	if (__builtin_expect(va >> NPUSIM_LEAF_SHIFT != port->leaf, 0)) {
		port->leaf = va >> NPUSIM_LEAF_SHIFT;
		port->pages = npusim_tlb_find(&port->mem->tlb, port->leaf << NPUSIM_LEAF_SHIFT);
	}
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): port_of()'s leaf matches no address */
	return port->pages[NPU_PT_INDEX(va, 0)].host + va % NPU_PAGE_SIZE;
}

/* A range of at least one byte in place, or NULL if it is not contiguous on the host. */
static inline uint8_t *port_direct(struct port *port, uint64_t va, size_t size)
{
	uint8_t *start = port_locate(port, va);

	for (size_t at = page_rest(va); __builtin_expect(at < size, 0); at += NPU_PAGE_SIZE)
		if ((uintptr_t)port_locate(port, va + at) != (uintptr_t)start + at)
			return NULL;
	return start;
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

/* Like port_locate(), for an address that may not be translated: then NULL. Only for prefetching. */
static inline const uint8_t *port_peek(const struct npusim_mem *mem, uint64_t va)
{
	const struct npusim_page *page = npusim_tlb_find(&mem->tlb, va);

	return page && page->pte ? page->host + va % NPU_PAGE_SIZE : NULL;
}

/* Starts to bring a range into the host's cache, as far as it happens to be translated. */
static inline void port_prefetch(const struct npusim_mem *mem, uint64_t va, size_t size)
{
	for (uint64_t end = va + size; va < end; va += page_rest(va)) {
		const uint8_t *from = port_peek(mem, va);

		for (size_t at = 0, part = MIN(end - va, page_rest(va)); from && at < part;
		     at += CACHE_LINE)
			__builtin_prefetch(from + at, 0, 2);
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

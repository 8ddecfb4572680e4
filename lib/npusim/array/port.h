/* SPDX-License-Identifier: MIT */
/* Access to prepared memory, inline: the vector unit asks for every short row. */
#ifndef NPUSIM_ARRAY_PORT_H
#define NPUSIM_ARRAY_PORT_H

#include "device.h"

/* Good up to the end of its page. */
static inline uint8_t *port_locate(const struct npusim_mem *mem, uint64_t va)
{
	return npusim_tlb_find(&mem->tlb, va)->host + va % NPU_PAGE_SIZE;
}

static inline size_t page_rest(uint64_t va)
{
	return NPU_PAGE_SIZE - va % NPU_PAGE_SIZE;
}

/* A range of at least one byte in place, or NULL if it is not contiguous on the host. */
static inline uint8_t *port_direct(const struct npusim_mem *mem, uint64_t va, size_t size)
{
	if (__builtin_expect(size <= page_rest(va), 1))
		return port_locate(mem, va);
	return npusim_mem_direct(mem, va, size);
}

/* The range in place, or else a copy of it in @bounce. */
static inline const uint8_t *port_view(const struct npusim_mem *mem, uint64_t va, size_t size,
				       void *bounce)
{
	const uint8_t *direct = port_direct(mem, va, size);

	if (__builtin_expect(!!direct, 1))
		return direct;
	npusim_mem_read(mem, bounce, va, size);
	return bounce;
}

/* Where to write a range, which holds its old contents if @keep. End with port_commit(). */
static inline uint8_t *port_open(const struct npusim_mem *mem, uint64_t va, size_t size, bool keep,
				 void *bounce)
{
	uint8_t *direct = port_direct(mem, va, size);

	if (__builtin_expect(!!direct, 1))
		return direct;
	if (keep)
		npusim_mem_read(mem, bounce, va, size);
	return bounce;
}

static inline void port_commit(const struct npusim_mem *mem, uint64_t va, size_t size,
			       const void *opened, const void *bounce)
{
	if (__builtin_expect(opened == bounce, 0))
		npusim_mem_write(mem, va, bounce, size);
}

#endif /* NPUSIM_ARRAY_PORT_H */

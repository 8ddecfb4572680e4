/* SPDX-License-Identifier: MIT */
/* Copies runs of rows. Each byte is XORed with a flip, and whole vectors are stored. */
#ifndef NPUSIM_ARRAY_COPY_H
#define NPUSIM_ARRAY_COPY_H

#include "vector.h"

/*
 * Lists where @count rows of @size bytes start on the host, and no more. Returns how many
 * leave their first page, and lists those in @crossing.
 */
INLINE uint32_t locate_rows(struct port *port, uint64_t va, size_t stride, size_t size,
			    uint32_t count, uint8_t **rows, uint16_t *crossing)
{
	uint32_t found = 0, i = 0;

	while (stride <= SHORT_ROW_BYTES && size <= stride && i + LANES < count) {
		uint32_t run = rows_in_page(va, stride, 1, count - LANES - i);

		list_pointers(rows + i, port_locate(port, va), stride, run);
		i += run;
		va += run * stride;
		crossing[found] = i - 1;
		found += size > page_rest(va - stride);
	}
	for (; i < count; i++, va += stride) {
		rows[i] = port_locate(port, va);
		crossing[found] = i;
		found += size > page_rest(va);
	}
	return found;
}

/* A row of at most a vector. A store that reaches into the next cache line is slow. */
INLINE void copy_short(uint8_t *to, const uint8_t *from, size_t size, size_t most, vs32 flips)
{
	store_bytes(to, load_part(from, size, most) ^ flips, most);
}

/* From the host's memory: @count rows of @size bytes, @step apart. */
INLINE void copy_strided(uint8_t *to, size_t pitch, const uint8_t *from, size_t step, size_t size,
			 size_t count, uint8_t flip)
{
	const vs32 flips = splat(flip * EACH_BYTE);

	if (size <= VECTOR_BYTES / 4)
		for (; count; count--, to += pitch, from += step)
			copy_short(to, from, size, VECTOR_BYTES / 4, flips);
	else if (size <= VECTOR_BYTES / 2)
		for (; count; count--, to += pitch, from += step)
			copy_short(to, from, size, VECTOR_BYTES / 2, flips);
	else if (size <= VECTOR_BYTES)
		for (; count; count--, to += pitch, from += step)
			copy_short(to, from, size, VECTOR_BYTES, flips);
	else
		for (; count; count--, to += pitch, from += step)
			copy_bytes(to, from, size, flip);
}

/* From the client's: one row. */
INLINE void copy_in(struct port *port, uint8_t *to, uint64_t va, size_t size, uint8_t flip)
{
	for (size_t part; size; size -= part, to += part, va += part) {
		part = MIN(size, page_rest(va));
		copy_bytes(to, port_locate(port, va), part, flip);
	}
}

/* And @count rows, from addresses @step apart. */
INLINE void copy_run(struct port *port, uint8_t *to, size_t pitch, uint64_t va, uint64_t step,
		     size_t size, uint32_t count, uint8_t flip)
{
	for (uint32_t rows; count; count -= rows, to += rows * pitch, va += rows * step) {
		/* Rows far apart are not worth finding by the page. */
		for (; step > SHORT_ROW_BYTES && count && size <= page_rest(va);
		     count--, to += pitch, va += step)
			copy_strided(to, 0, port_locate(port, va), 0, size, 1, flip);
		if (!count)
			break;
		rows = size > page_rest(va) ? 1 : rows_in_page(va, step, size, count);
		if (size > page_rest(va))
			copy_in(port, to, va, size, flip);
		else
			copy_strided(to, pitch, port_locate(port, va), step, size, rows, flip);
	}
}

#endif /* NPUSIM_ARRAY_COPY_H */

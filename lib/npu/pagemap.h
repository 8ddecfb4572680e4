/* SPDX-License-Identifier: MIT */
/*
 * Which buffer holds an address: a radix tree over 4 KiB pages, so a lookup is
 * three loads however many buffers there are. Nodes stay until the end, which
 * lets readers go without a lock. Writers hold the device's.
 */
#ifndef NPU_PAGEMAP_H
#define NPU_PAGEMAP_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include <npu/rings.h>

#define PAGEMAP_LEVELS	3
#define PAGEMAP_BITS	((NPU_VA_BITS - NPU_PAGE_SHIFT) / PAGEMAP_LEVELS)
#define PAGEMAP_ENTRIES (1U << PAGEMAP_BITS)

struct npu_buffer;

struct npu_pagemap {
	void *_Atomic entries[PAGEMAP_ENTRIES];
};

static inline unsigned int npu_pagemap_index(uint64_t address, unsigned int level)
{
	return (address >> (NPU_PAGE_SHIFT + PAGEMAP_BITS * level)) % PAGEMAP_ENTRIES;
}

static inline void *npu_pagemap_entry(struct npu_pagemap *node, uint64_t address,
				      unsigned int level)
{
	return node ? atomic_load_explicit(&node->entries[npu_pagemap_index(address, level)],
					   memory_order_acquire) :
		      NULL;
}

static inline struct npu_buffer *npu_pagemap_find(struct npu_pagemap *root, const void *pointer)
{
	uint64_t address = (uintptr_t)pointer;
	struct npu_pagemap *middle = npu_pagemap_entry(root, address, 2);
	struct npu_pagemap *leaf = npu_pagemap_entry(middle, address, 1);

	return address >> NPU_VA_BITS ? NULL : npu_pagemap_entry(leaf, address, 0);
}

/* Gives a range of whole pages to @buffer. On -ENOMEM the range belongs to nobody. */
int npu_pagemap_set(struct npu_pagemap *root, const void *start, size_t size,
		    struct npu_buffer *buffer);
void npu_pagemap_clear(struct npu_pagemap *root, const void *start, size_t size);
void npu_pagemap_fini(struct npu_pagemap *root);

#endif /* NPU_PAGEMAP_H */

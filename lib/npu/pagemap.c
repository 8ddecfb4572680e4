// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>

#include "pagemap.h"

static struct npu_pagemap *get_leaf(struct npu_pagemap *node, uint64_t address)
{
	for (unsigned int level = PAGEMAP_LEVELS - 1; node && level > 0; level--) {
		struct npu_pagemap *child = npu_pagemap_entry(node, address, level);

		if (!child) {
			child = calloc(1, sizeof(*child));
			node->entries[npu_pagemap_index(address, level)] = child;
		}
		node = child;
	}
	return node;
}

/* Returns how many bytes it covered before memory ran out. */
static size_t fill(struct npu_pagemap *root, const void *start, size_t size,
		   struct npu_buffer *buffer)
{
	struct npu_pagemap *leaf = NULL;

	for (size_t done = 0; done < size; done += NPU_PAGE_SIZE) {
		uint64_t address = (uintptr_t)start + done;
		unsigned int index = npu_pagemap_index(address, 0);

		if (!leaf || !index)
			leaf = get_leaf(root, address);
		if (!leaf)
			return done;
		atomic_store_explicit(&leaf->entries[index], buffer, memory_order_release);
	}
	return size;
}

void npu_pagemap_clear(struct npu_pagemap *root, const void *start, size_t size)
{
	fill(root, start, size, NULL);
}

int npu_pagemap_set(struct npu_pagemap *root, const void *start, size_t size,
		    struct npu_buffer *buffer)
{
	size_t done = fill(root, start, size, buffer);

	if (done == size)
		return 0;
	npu_pagemap_clear(root, start, done);
	return -ENOMEM;
}

void npu_pagemap_fini(struct npu_pagemap *root)
{
	for (unsigned int i = 0; i < PAGEMAP_ENTRIES; i++) {
		struct npu_pagemap *middle = root->entries[i];

		for (unsigned int j = 0; middle && j < PAGEMAP_ENTRIES; j++)
			free(middle->entries[j]);
		free(middle);
	}
}

/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_PAGETABLE_H
#define NPU_PAGETABLE_H

#include <linux/list.h>

struct npu_device;
struct npu_table;
struct sg_table;

/**
 * struct npu_pagetable - The tables of one address space. The caller serializes all calls.
 * @npu: The device that walks them.
 * @root: The top table.
 * @stale: Tables that were unlinked, but that the device may still be reading.
 */
struct npu_pagetable {
	struct npu_device *npu;
	struct npu_table *root;
	struct list_head stale;
};

int npu_pagetable_init(struct npu_pagetable *pt, struct npu_device *npu);
void npu_pagetable_fini(struct npu_pagetable *pt);
dma_addr_t npu_pagetable_root(const struct npu_pagetable *pt);
int npu_pagetable_reserve(struct npu_pagetable *pt, u64 address, u64 size);
void npu_pagetable_map(struct npu_pagetable *pt, u64 address, u64 size, struct sg_table *sgt,
		       u64 flags);
void npu_pagetable_release(struct npu_pagetable *pt, u64 address, u64 size);
void npu_pagetable_free_stale(struct npu_pagetable *pt);

#endif /* NPU_PAGETABLE_H */

// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The device's page tables. It walks them while they change, so each entry is one store. */

#include <linux/dma-mapping.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>

#include "npu_device.h"
#include "npu_dma.h"
#include "npu_pagetable.h"

#define NPU_ROOT_LEVEL (NPU_PT_LEVELS - 1)
/* The addresses that one table of level 0 maps. */
#define NPU_LEAF_SPAN ((u64)NPU_PT_ENTRIES * NPU_PAGE_SIZE)

/**
 * struct npu_table - One page of entries.
 * @entries: The page.
 * @address: Its DMA address.
 * @mapping: Its DMA mapping.
 * @children: The table behind each entry. NULL at level 0.
 * @users: How many children it has, or at level 0 how many reserved ranges touch it.
 * @stale_link: In &npu_pagetable.stale, once it has no users.
 */
struct npu_table {
	__le64 *entries;
	dma_addr_t address;
	struct npu_dma_mapping mapping;
	struct npu_table **children;
	unsigned int users;
	struct list_head stale_link;
};

static void npu_table_unmap(struct npu_device *npu, struct npu_dma_mapping *mapping)
{
	struct npu_table *table = container_of(mapping, struct npu_table, mapping);

	dma_unmap_single(npu->drm.dev, table->address, NPU_PAGE_SIZE, DMA_TO_DEVICE);
}

static void npu_table_free(struct npu_device *npu, struct npu_table *table)
{
	npu_dma_unmap(npu, &table->mapping);
	free_page((unsigned long)table->entries);
	kfree(table->children);
	kfree(table);
}

static struct npu_table *npu_table_create(struct npu_device *npu, int level)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	struct npu_table *table;
	int ret = -ENOMEM;

	table = kzalloc(sizeof(*table), gfp);
	if (!table)
		return ERR_PTR(-ENOMEM);

	if (level)
		table->children = kcalloc(NPU_PT_ENTRIES, sizeof(*table->children), gfp);
	table->entries = (__le64 *)get_zeroed_page(gfp);
	if (!table->entries || (level && !table->children))
		goto err_free;

	table->address = dma_map_single(npu->drm.dev, table->entries, NPU_PAGE_SIZE, DMA_TO_DEVICE);
	if (dma_mapping_error(npu->drm.dev, table->address))
		goto err_free;
	npu_dma_track(npu, &table->mapping, npu_table_unmap);

	ret = npu_dma_check(npu, table->address, NPU_PAGE_SIZE);
	if (ret)
		goto err_free;
	return table;

err_free:
	npu_table_free(npu, table);
	return ERR_PTR(ret);
}

int npu_pagetable_init(struct npu_pagetable *pt, struct npu_device *npu)
{
	pt->npu = npu;
	INIT_LIST_HEAD(&pt->stale);
	pt->root = npu_table_create(npu, NPU_ROOT_LEVEL);
	return PTR_ERR_OR_ZERO(pt->root);
}

/* Every range must have been released, and the device must have forgotten the root. */
void npu_pagetable_fini(struct npu_pagetable *pt)
{
	npu_pagetable_free_stale(pt);
	npu_table_free(pt->npu, pt->root);
}

dma_addr_t npu_pagetable_root(const struct npu_pagetable *pt)
{
	return pt->root->address;
}

static u64 npu_next_leaf(u64 address)
{
	return round_down(address, NPU_LEAF_SPAN) + NPU_LEAF_SPAN;
}

static struct npu_table *npu_pagetable_leaf(struct npu_pagetable *pt, u64 address)
{
	struct npu_table *table = pt->root;

	for (int level = NPU_ROOT_LEVEL; level; level--)
		table = table->children[NPU_PT_INDEX(address, level)];
	return table;
}

/* Unlinks the unused tables on the way from @table, at @level, to @address. */
static void npu_pagetable_prune(struct npu_pagetable *pt, struct npu_table *table, int level,
				u64 address)
{
	unsigned int index = NPU_PT_INDEX(address, level);
	struct npu_table *child = level ? table->children[index] : NULL;

	if (!child)
		return;

	npu_pagetable_prune(pt, child, level - 1, address);
	if (child->users)
		return;

	WRITE_ONCE(table->entries[index], 0);
	table->children[index] = NULL;
	table->users--;
	list_add(&child->stale_link, &pt->stale);
}

static int npu_pagetable_get_leaf(struct npu_pagetable *pt, u64 address)
{
	struct npu_table *table = pt->root;

	for (int level = NPU_ROOT_LEVEL; level; level--) {
		unsigned int index = NPU_PT_INDEX(address, level);
		struct npu_table *child = table->children[index];

		if (!child) {
			child = npu_table_create(pt->npu, level - 1);
			if (IS_ERR(child)) {
				npu_pagetable_prune(pt, pt->root, NPU_ROOT_LEVEL, address);
				return PTR_ERR(child);
			}
			table->children[index] = child;
			table->users++;

			/* The device must not find the page before its zeroes. */
			dma_wmb();
			WRITE_ONCE(table->entries[index],
				   cpu_to_le64(child->address | NPU_PTE_VALID));
		}
		table = child;
	}
	table->users++;
	return 0;
}

/* Makes the tables that a range needs. A failure may leave stale ones. */
int npu_pagetable_reserve(struct npu_pagetable *pt, u64 address, u64 size)
{
	for (u64 at = address; at < address + size; at = npu_next_leaf(at)) {
		int ret = npu_pagetable_get_leaf(pt, at);

		if (ret) {
			npu_pagetable_release(pt, address, at - address);
			return ret;
		}
	}
	return 0;
}

/* Points a reserved range at the first @size bytes of @sgt, in place of what it held. */
void npu_pagetable_map(struct npu_pagetable *pt, u64 address, u64 size, struct sg_table *sgt,
		       u64 flags)
{
	const u64 end = address + size;
	struct npu_table *leaf = NULL;
	struct scatterlist *sg;
	unsigned int i;

	/* The device must not find the pages before their zeroes. */
	dma_wmb();

	for_each_sgtable_dma_sg(sgt, sg, i) {
		u64 entry = sg_dma_address(sg) | flags | NPU_PTE_VALID;
		u64 stop = min(end, address + sg_dma_len(sg));

		for (; address < stop; address += NPU_PAGE_SIZE, entry += NPU_PAGE_SIZE) {
			unsigned int index = NPU_PT_INDEX(address, 0);

			if (!leaf || !index)
				leaf = npu_pagetable_leaf(pt, address);
			WRITE_ONCE(leaf->entries[index], cpu_to_le64(entry));
		}
	}
}

/* Clears a reserved range. The tables that only it needed become stale. */
void npu_pagetable_release(struct npu_pagetable *pt, u64 address, u64 size)
{
	const u64 end = address + size;

	for (u64 start = address; start < end; start = address) {
		struct npu_table *leaf = npu_pagetable_leaf(pt, start);
		u64 stop = min(end, npu_next_leaf(start));

		for (; address < stop; address += NPU_PAGE_SIZE)
			WRITE_ONCE(leaf->entries[NPU_PT_INDEX(address, 0)], 0);

		if (!--leaf->users)
			npu_pagetable_prune(pt, pt->root, NPU_ROOT_LEVEL, start);
	}
}

/* The device must have acknowledged an invalidation of what was released. */
void npu_pagetable_free_stale(struct npu_pagetable *pt)
{
	struct npu_table *table, *next;

	list_for_each_entry_safe(table, next, &pt->stale, stale_link)
		npu_table_free(pt->npu, table);
	INIT_LIST_HEAD(&pt->stale);
}

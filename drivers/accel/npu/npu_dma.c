// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Keeps track of DMA mappings, so that none outlives the device. */

#include <linux/dma-mapping.h>

#include <drm/drm_print.h>

#include "npu_device.h"
#include "npu_dma.h"

void npu_dma_track(struct npu_device *npu, struct npu_dma_mapping *mapping,
		   void (*unmap)(struct npu_device *npu, struct npu_dma_mapping *mapping))
{
	guard(mutex)(&npu->dma_lock);

	mapping->unmap = unmap;
	list_add(&mapping->link, &npu->dma_mappings);
}

static void npu_dma_unmap_locked(struct npu_device *npu, struct npu_dma_mapping *mapping)
{
	lockdep_assert_held(&npu->dma_lock);

	list_del(&mapping->link);
	mapping->unmap(npu, mapping);
	mapping->unmap = NULL;
}

/* The device must have acknowledged that no translation or SRAM slot refers to the memory. */
void npu_dma_unmap(struct npu_device *npu, struct npu_dma_mapping *mapping)
{
	guard(mutex)(&npu->dma_lock);

	if (mapping->unmap)
		npu_dma_unmap_locked(npu, mapping);
}

void npu_dma_unmap_all(struct npu_device *npu)
{
	struct npu_dma_mapping *mapping, *next;

	guard(mutex)(&npu->dma_lock);

	list_for_each_entry_safe(mapping, next, &npu->dma_mappings, link) {
		npu_dma_unmap_locked(npu, mapping);
		cond_resched();
	}
}

static bool npu_dma_needs_sync(struct device *dev, dma_addr_t address)
{
	/* DMA debugging wants to see every sync, so behind an IOMMU it always asks for them. */
	if (IS_ENABLED(CONFIG_DMA_API_DEBUG) && device_iommu_mapped(dev))
		return false;

	return dma_need_sync(dev, address);
}

/* A submit names no buffers, so there is never a moment to sync or bounce them. */
int npu_dma_check(struct npu_device *npu, dma_addr_t address, size_t size)
{
	if (!IS_ALIGNED(address | size, NPU_PAGE_SIZE) ||
	    npu_dma_needs_sync(npu->drm.dev, address)) {
		drm_dbg(&npu->drm, "memory at %pad is not whole, coherent pages\n", &address);
		return -EOPNOTSUPP;
	}
	return 0;
}

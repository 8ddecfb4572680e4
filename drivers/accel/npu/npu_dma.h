/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_DMA_H
#define NPU_DMA_H

#include <linux/list.h>

struct npu_device;

/**
 * struct npu_dma_mapping - Memory that is mapped for the device.
 * @link: In &npu_device.dma_mappings for as long as it is.
 * @unmap: Undoes the mapping, and keeps the memory. NULL until it is mapped.
 *
 * Memory can outlive the device's removal but its mapping must not, so whichever
 * comes first unmaps it. Make mappings, and read their addresses, only inside
 * drm_dev_enter().
 */
struct npu_dma_mapping {
	struct list_head link;
	void (*unmap)(struct npu_device *npu, struct npu_dma_mapping *mapping);
};

void npu_dma_track(struct npu_device *npu, struct npu_dma_mapping *mapping,
		   void (*unmap)(struct npu_device *npu, struct npu_dma_mapping *mapping));
void npu_dma_unmap(struct npu_device *npu, struct npu_dma_mapping *mapping);
void npu_dma_unmap_all(struct npu_device *npu);
int npu_dma_check(struct npu_device *npu, dma_addr_t address, size_t size);

#endif /* NPU_DMA_H */

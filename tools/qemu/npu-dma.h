/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The NPU's view of guest RAM
 */
#ifndef HW_NPU_DMA_H
#define HW_NPU_DMA_H

#include "system/dma.h"
#include "npusim.h"

/*
 * The engine computes on guest RAM through cached host pointers, outside the
 * BQL. Whatever could make such a pointer wrong drops it first, and waits for
 * the engine to let go: that keeps the RAM alive, as a reference would.
 */
typedef struct NpuDma {
    struct npusim *sim;
    AddressSpace *as;
    MemoryListener bus_listener; /* the bus-master bit and the vIOMMU */
    MemoryListener ram_listener; /* the RAM behind a vIOMMU */
    IOMMUNotifier unmap_notifier;
    MemoryRegion *iommu;
    unsigned iommu_sections;
} NpuDma;

void npu_dma_init(NpuDma *dma, AddressSpace *as, struct npusim *sim);
void npu_dma_cleanup(NpuDma *dma);

/* A page of RAM, or NULL. Needs the BQL, as the vIOMMU may report a fault. */
void *npu_dma_map(NpuDma *dma, dma_addr_t addr, bool write);
void npu_dma_written(NpuDma *dma, void *start, size_t size);

#endif

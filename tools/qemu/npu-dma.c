/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The NPU's view of guest RAM
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/log.h"
#include "npu/rings.h"
#include "npu-dma.h"

void *npu_dma_map(NpuDma *dma, dma_addr_t addr, bool write)
{
    hwaddr offset, len = NPU_PAGE_SIZE;
    MemoryRegion *mr;

    RCU_READ_LOCK_GUARD();
    mr = address_space_translate(dma->as, addr, &offset, &len, write,
                                 MEMTXATTRS_UNSPECIFIED);
    if (len < NPU_PAGE_SIZE || !memory_region_is_ram(mr) ||
        !memory_access_is_direct(mr, write, MEMTXATTRS_UNSPECIFIED)) {
        qemu_log_mask(LOG_GUEST_ERROR,
                      "npu: no RAM to %s at DMA address 0x" DMA_ADDR_FMT "\n",
                      write ? "write" : "read", addr);
        return NULL;
    }
    return memory_region_get_ram_ptr(mr) + offset;
}

void npu_dma_written(NpuDma *dma, void *start, size_t size)
{
    ram_addr_t offset;

    /*
     * Unmapping is the one public way to both mark pages dirty and discard
     * code translated from them. It drops a reference, so take one.
     */
    memory_region_ref(memory_region_from_host(start, &offset));
    address_space_unmap(dma->as, start, size, true, size);
}

static void npu_dma_unmap_notify(IOMMUNotifier *n, IOMMUTLBEntry *entry)
{
    NpuDma *dma = container_of(n, NpuDma, unmap_notifier);

    npusim_forget_dma(dma->sim, entry->iova, entry->iova + entry->addr_mask);
}

static void npu_dma_bus_add(MemoryListener *listener,
                            MemoryRegionSection *section)
{
    NpuDma *dma = container_of(listener, NpuDma, bus_listener);
    int index;

    /*
     * The MSI window cuts the vIOMMU's region into sections. One notifier
     * covers them all, since an invalidation may span the cut.
     */
    if (!memory_region_is_iommu(section->mr) || dma->iommu_sections++) {
        return;
    }
    dma->iommu = section->mr;
    index = memory_region_iommu_attrs_to_index(IOMMU_MEMORY_REGION(dma->iommu),
                                               MEMTXATTRS_UNSPECIFIED);
    iommu_notifier_init(&dma->unmap_notifier, npu_dma_unmap_notify,
                        IOMMU_NOTIFIER_UNMAP, 0, HWADDR_MAX, index);
    memory_region_register_iommu_notifier(dma->iommu, &dma->unmap_notifier,
                                          &error_fatal);
}

static void npu_dma_section_gone(NpuDma *dma, MemoryRegionSection *section)
{
    if (memory_region_is_ram(section->mr) ||
        memory_region_is_iommu(section->mr)) {
        npusim_forget_dma(dma->sim, 0, UINT64_MAX);
    }
}

static void npu_dma_bus_del(MemoryListener *listener,
                            MemoryRegionSection *section)
{
    NpuDma *dma = container_of(listener, NpuDma, bus_listener);

    npu_dma_section_gone(dma, section);
    if (memory_region_is_iommu(section->mr) && !--dma->iommu_sections) {
        memory_region_unregister_iommu_notifier(dma->iommu,
                                                &dma->unmap_notifier);
    }
}

static void npu_dma_ram_del(MemoryListener *listener,
                            MemoryRegionSection *section)
{
    npu_dma_section_gone(container_of(listener, NpuDma, ram_listener), section);
}

void npu_dma_init(NpuDma *dma, AddressSpace *as, struct npusim *sim)
{
    *dma = (NpuDma){
        .sim = sim,
        .as = as,
        .bus_listener.name = "npu-bus",
        .bus_listener.region_add = npu_dma_bus_add,
        .bus_listener.region_del = npu_dma_bus_del,
        .ram_listener.name = "npu-ram",
        .ram_listener.region_del = npu_dma_ram_del,
    };
    memory_listener_register(&dma->bus_listener, as);
    memory_listener_register(&dma->ram_listener, &address_space_memory);
}

void npu_dma_cleanup(NpuDma *dma)
{
    memory_listener_unregister(&dma->ram_listener);
    memory_listener_unregister(&dma->bus_listener);
}

// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Buffers: their memory, and the CPU's view of it. */

#include <linux/dma-mapping.h>
#include <linux/sched/signal.h>
#include <linux/vmalloc.h>

#include <drm/drm_drv.h>

#include "npu_bo.h"
#include "npu_compat.h"
#include "npu_drv.h"
#include "npu_sram.h"

/* One fault maps this many pages: they all exist already, and a fault costs far more than a PTE. */
#define NPU_FAULT_AROUND_PAGES (SZ_2M / PAGE_SIZE)
#define NPU_MAX_BLOCK_ORDER    min_t(int, get_order(SZ_2M), MAX_PAGE_ORDER)

static vm_fault_t npu_bo_fault(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct drm_gem_object *obj = vma->vm_private_data;
	/* By file offset, since the VMA may be any piece of the original mapping. */
	struct page **page =
		&to_npu_bo(obj)->shmem.pages[vmf->pgoff - drm_vma_node_start(&obj->vma_node)];
	unsigned long window = NPU_FAULT_AROUND_PAGES << PAGE_SHIFT;
	unsigned long start = max(ALIGN_DOWN(vmf->address, window), vma->vm_start);
	unsigned long end = min(ALIGN_DOWN(vmf->address, window) + window, vma->vm_end);
	unsigned long before = (vmf->address - start) >> PAGE_SHIFT;
	unsigned long count = (end - vmf->address) >> PAGE_SHIFT;
	int ret;

	/* Each call stops at the first page that is mapped already. */
	ret = vm_insert_pages(vma, vmf->address, page, &count);
	if (ret && ret != -EBUSY)
		return vmf_error(ret);
	if (before)
		vm_insert_pages(vma, start, page - before, &before);
	return VM_FAULT_NOPAGE;
}

static const struct vm_operations_struct npu_bo_vm_ops = {
	.fault = npu_bo_fault,
	.open = drm_gem_vm_open,
	.close = drm_gem_vm_close,
};

static int npu_bo_mmap(struct drm_gem_object *obj, struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;

	if (to_npu_bo(obj)->kind == NPU_BO_KERNEL) {
		if (vma->vm_flags & VM_WRITE)
			return -EPERM;
		vm_flags_clear(vma, VM_MAYWRITE);
	}
	vm_flags_set(vma, VM_MIXEDMAP | VM_DONTEXPAND | VM_DONTDUMP);
	return 0;
}

int npu_bo_refuse_mmap(struct drm_gem_object *obj, struct vm_area_struct *vma)
{
	return -EPERM;
}

static enum drm_gem_object_status npu_bo_status(struct drm_gem_object *obj)
{
	return DRM_GEM_OBJECT_RESIDENT;
}

static void npu_bo_unmap(struct npu_device *npu, struct npu_dma_mapping *mapping)
{
	struct npu_bo *bo = container_of(mapping, struct npu_bo, mapping);

	dma_unmap_sgtable(npu->drm.dev, bo->sgt, DMA_BIDIRECTIONAL, 0);
}

static void npu_bo_free_sgt(struct npu_bo *bo)
{
	npu_dma_unmap(npu_bo_device(bo), &bo->mapping);
	if (bo->sgt)
		sg_free_table(bo->sgt);
	kfree(bo->sgt);
}

static void npu_bo_free_shmem(struct drm_gem_object *obj)
{
	struct npu_bo *bo = to_npu_bo(obj);

	vunmap(bo->vaddr);
	npu_bo_free_sgt(bo);
	if (bo->shmem.pages)
		drm_gem_shmem_unpin(&bo->shmem);
	drm_gem_shmem_free(&bo->shmem);
}

static const struct drm_gem_object_funcs npu_bo_shmem_funcs = {
	.free = npu_bo_free_shmem,
	.print_info = drm_gem_shmem_object_print_info,
	.export = npu_prime_export,
	.get_sg_table = drm_gem_shmem_object_get_sg_table,
	.vmap = drm_gem_shmem_object_vmap,
	.vunmap = drm_gem_shmem_object_vunmap,
	.mmap = npu_bo_mmap,
	.status = npu_bo_status,
	.vm_ops = &npu_bo_vm_ops,
};

static void npu_bo_free_weights(struct drm_gem_object *obj)
{
	struct npu_bo *bo = to_npu_bo(obj);
	struct folio *block, *next;

	if (bo->matrix)
		npu_sram_remove(bo->matrix);
	npu_bo_free_sgt(bo);
	list_for_each_entry_safe(block, next, &bo->blocks, lru) {
		list_del(&block->lru);
		folio_put(block);
	}
	drm_gem_object_release(obj);
	kfree(bo);
}

/* Sealing revokes writes in one address space, so until then a flink name must not add another. */
static int npu_bo_open_weights(struct drm_gem_object *obj, struct drm_file *file)
{
	return READ_ONCE(obj->name) && !npu_bo_is_sealed(to_npu_bo(obj)) ? -EPERM : 0;
}

static void npu_bo_close_weights(struct drm_gem_object *obj, struct drm_file *file)
{
	struct npu_bo *bo = to_npu_bo(obj);

	if (npu_bo_is_sealed(bo))
		npu_sram_unpin(to_npu_client(file), bo->matrix);
}

/* No .vmap or .get_sg_table, so a dma-buf gives neither the CPU nor another device a way in. */
static const struct drm_gem_object_funcs npu_bo_weights_funcs = {
	.free = npu_bo_free_weights,
	.open = npu_bo_open_weights,
	.close = npu_bo_close_weights,
	.export = npu_prime_export,
	.mmap = npu_bo_refuse_mmap,
	.status = npu_bo_status,
};

/* Most of what a large shmem buffer costs to make and to free is paid for each page. */
void npu_bo_use_huge_pages(struct npu_device *npu)
{
	int ret = drm_gem_huge_mnt_create(&npu->drm, "within_size");

	if (ret)
		drm_info(&npu->drm, "buffers get no huge pages: %pe\n", ERR_PTR(ret));
}

static struct npu_bo *npu_bo_alloc(const struct drm_gem_object_funcs *funcs)
{
	struct npu_bo *bo = kzalloc(sizeof(*bo), GFP_KERNEL_ACCOUNT);

	if (!bo)
		return ERR_PTR(-ENOMEM);

	bo->shmem.base.funcs = funcs;
	INIT_LIST_HEAD(&bo->blocks);
	INIT_LIST_HEAD(&bo->bindings);
	return bo;
}

/* The &drm_driver.gem_create_object that the shmem helper calls. */
struct drm_gem_object *npu_bo_alloc_shmem(struct drm_device *drm, size_t size)
{
	struct npu_bo *bo = npu_bo_alloc(&npu_bo_shmem_funcs);

	return IS_ERR(bo) ? ERR_CAST(bo) : &bo->shmem.base;
}

/* Gives a buffer with no shmem behind it, and no memory yet. */
struct npu_bo *npu_bo_alloc_private(struct npu_device *npu, size_t size, enum npu_bo_kind kind,
				    const struct drm_gem_object_funcs *funcs)
{
	struct npu_bo *bo = npu_bo_alloc(funcs);

	if (!IS_ERR(bo)) {
		bo->kind = kind;
		drm_gem_private_object_init(&npu->drm, &bo->shmem.base, size);
	}
	return bo;
}

/* Checks that the device can use all of @bo at its DMA addresses. */
int npu_bo_check_dma(struct npu_bo *bo)
{
	struct scatterlist *sg;
	size_t mapped = 0;
	unsigned int i;

	for_each_sgtable_dma_sg(bo->sgt, sg, i) {
		int ret = npu_dma_check(npu_bo_device(bo), sg_dma_address(sg), sg_dma_len(sg));

		if (ret)
			return ret;
		mapped += sg_dma_len(sg);
	}
	return mapped < npu_bo_size(bo) ? -EINVAL : 0;
}

/* shmem charges whoever first needs a page, so the creator takes them all now. */
static int npu_bo_populate_shmem(struct npu_bo *bo)
{
	struct sg_table *sgt;
	int ret;

	ret = drm_gem_shmem_pin(&bo->shmem);
	if (ret)
		return ret;

	sgt = drm_gem_shmem_get_sg_table(&bo->shmem);
	if (IS_ERR(sgt))
		return PTR_ERR(sgt);
	bo->sgt = sgt;

	if (bo->kind != NPU_BO_KERNEL)
		return 0;

	bo->vaddr = vmap(bo->shmem.pages, npu_bo_size(bo) >> PAGE_SHIFT, VM_MAP, PAGE_KERNEL);
	return bo->vaddr ? 0 : -ENOMEM;
}

/* Weights need no file and no CPU mapping, so they can come in large blocks, which is faster. */
static int npu_bo_populate_weights(struct npu_bo *bo)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN;
	unsigned long left = npu_bo_size(bo) >> PAGE_SHIFT;
	int order = NPU_MAX_BLOCK_ORDER;
	struct scatterlist *sg;
	struct folio *block;

	while (left) {
		if (fatal_signal_pending(current))
			return -EINTR;

		order = min_t(int, order, __fls(left));
		block = folio_alloc(gfp | (order ? __GFP_NORETRY : __GFP_RETRY_MAYFAIL), order);
		if (block) {
			list_add_tail(&block->lru, &bo->blocks);
			left -= folio_nr_pages(block);
		} else if (!order--) {
			return -ENOMEM;
		}
	}

	bo->sgt = kzalloc(sizeof(*bo->sgt), GFP_KERNEL_ACCOUNT);
	if (!bo->sgt || sg_alloc_table(bo->sgt, list_count_nodes(&bo->blocks), GFP_KERNEL_ACCOUNT))
		return -ENOMEM;

	sg = bo->sgt->sgl;
	list_for_each_entry(block, &bo->blocks, lru) {
		sg_set_folio(sg, block, folio_size(block), 0);
		sg = sg_next(sg);
	}
	return 0;
}

static int npu_bo_populate(struct npu_bo *bo)
{
	struct npu_device *npu = npu_bo_device(bo);
	int ret;

	ret = bo->kind == NPU_BO_WEIGHTS ? npu_bo_populate_weights(bo) : npu_bo_populate_shmem(bo);
	if (ret)
		return ret;

	ret = dma_map_sgtable(npu->drm.dev, bo->sgt, DMA_BIDIRECTIONAL, 0);
	if (ret)
		return ret;
	npu_dma_track(npu, &bo->mapping, npu_bo_unmap);

	return npu_bo_check_dma(bo);
}

static struct npu_bo *npu_bo_alloc_kind(struct npu_device *npu, size_t size, enum npu_bo_kind kind)
{
	struct drm_gem_shmem_object *shmem;

	if (kind == NPU_BO_WEIGHTS)
		return npu_bo_alloc_private(npu, size, kind, &npu_bo_weights_funcs);

	/* shmem says -ENOSPC if it cannot allocate. To a client that means one of its limits. */
	shmem = drm_gem_shmem_create(&npu->drm, size);
	if (IS_ERR(shmem))
		return PTR_ERR(shmem) == -ENOSPC ? ERR_PTR(-ENOMEM) : ERR_CAST(shmem);

	to_npu_bo(&shmem->base)->kind = kind;
	return to_npu_bo(&shmem->base);
}

/* Gives a zeroed buffer, charged to the current memory cgroup. Call inside drm_dev_enter(). */
struct npu_bo *npu_bo_create(struct npu_device *npu, size_t size, enum npu_bo_kind kind)
{
	struct npu_bo *bo __free(npu_bo) = npu_bo_alloc_kind(npu, PAGE_ALIGN(size), kind);
	int ret;

	if (IS_ERR(bo))
		return bo;

	ret = npu_bo_populate(bo);
	return ret ? ERR_PTR(ret) : no_free_ptr(bo);
}

static u64 npu_bo_mmap_offset(struct npu_bo *bo)
{
	return bo->kind == NPU_BO_DATA ? drm_vma_node_offset_addr(&bo->shmem.base.vma_node) : 0;
}

int npu_bo_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_device *npu = to_npu_device(drm);
	struct npu_bo *bo __free(npu_bo) = NULL;
	struct drm_npu_bo_create *args = data;
	int idx;

	if (args->flags & ~DRM_NPU_BO_WEIGHTS)
		return npu_reject(npu, -EINVAL, "unknown buffer flags %#x", args->flags);
	if (!args->size)
		return npu_reject(npu, -EINVAL, "empty buffer");
	if (args->size > NPU_MAX_BO_SIZE)
		return npu_reject(npu, -E2BIG, "%llu bytes exceed the limit", args->size);
	if (args->size >> PAGE_SHIFT > totalram_pages())
		return npu_reject(npu, -ENOMEM, "%llu bytes exceed the memory", args->size);

	if (!drm_dev_enter(drm, &idx))
		return -ENODEV;
	bo = npu_bo_create(npu, args->size, args->flags ? NPU_BO_WEIGHTS : NPU_BO_DATA);
	drm_dev_exit(idx);
	if (IS_ERR(bo))
		return PTR_ERR(bo);

	args->size = npu_bo_size(bo);
	args->mmap_offset = npu_bo_mmap_offset(bo);
	return drm_gem_handle_create(file, &bo->shmem.base, &args->handle);
}

int npu_bo_info_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_npu_bo_info *args = data;
	struct npu_bo *bo __free(npu_bo) = npu_bo_lookup(file, args->handle);

	if (!bo)
		return -ENOENT;

	*args = (struct drm_npu_bo_info){
		.handle = args->handle,
		.size = npu_bo_size(bo),
		.mmap_offset = npu_bo_mmap_offset(bo),
	};
	if (bo->kind == NPU_BO_WEIGHTS)
		args->flags |= DRM_NPU_BO_WEIGHTS;
	if (bo->kind == NPU_BO_IMPORT)
		args->flags |= DRM_NPU_BO_IMPORTED;
	if (npu_bo_is_sealed(bo)) {
		args->flags |= DRM_NPU_BO_SEALED;
		memcpy(args->metadata, bo->metadata, sizeof(args->metadata));
		npu_sram_describe(bo->matrix, args);
	}
	return 0;
}

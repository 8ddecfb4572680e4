/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_BO_H
#define NPU_BO_H

#include <linux/scatterlist.h>

#include <drm/drm_gem_shmem_helper.h>

#include "npu_device.h"
#include "npu_dma.h"

struct npu_matrix;

/**
 * enum npu_bo_kind - Where a buffer's memory comes from, and who may touch it.
 * @NPU_BO_DATA: A client's shmem, which it can map and export.
 * @NPU_BO_KERNEL: The driver's shmem. It has no handle, and a client can at most read it.
 * @NPU_BO_WEIGHTS: Pages that only the device ever touches.
 * @NPU_BO_IMPORT: Another device's dma-buf.
 */
enum npu_bo_kind {
	NPU_BO_DATA,
	NPU_BO_KERNEL,
	NPU_BO_WEIGHTS,
	NPU_BO_IMPORT,
};

/**
 * struct npu_bo - A buffer. It is resident and mapped for DMA all its life.
 * @shmem: The GEM object. Weights and imports use nothing but its base.
 * @kind: See &enum npu_bo_kind.
 * @sgt: Its DMA addresses.
 * @mapping: Its DMA mapping.
 * @vaddr: The kernel's view of an %NPU_BO_KERNEL.
 * @dma_buf: What an import came from.
 * @attachment: An import's attachment, which goes with @mapping.
 * @blocks: The compound pages of weights.
 * @bindings: The bindings of weights that are not sealed. Only one file can
 *	reach such weights, and its &npu_vm.lock protects the list.
 * @matrix: The SRAM's record of weights. Setting it, after @metadata, seals them.
 * @metadata: What the client said when it sealed them.
 */
struct npu_bo {
	struct drm_gem_shmem_object shmem;
	enum npu_bo_kind kind;
	struct sg_table *sgt;
	struct npu_dma_mapping mapping;
	void *vaddr;

	struct dma_buf *dma_buf;
	struct dma_buf_attachment *attachment;

	struct list_head blocks;
	struct list_head bindings;
	struct npu_matrix *matrix;
	u8 metadata[DRM_NPU_METADATA_SIZE];
};

static inline struct npu_bo *to_npu_bo(struct drm_gem_object *obj)
{
	return container_of(obj, struct npu_bo, shmem.base);
}

static inline struct npu_device *npu_bo_device(const struct npu_bo *bo)
{
	return to_npu_device(bo->shmem.base.dev);
}

static inline size_t npu_bo_size(const struct npu_bo *bo)
{
	return bo->shmem.base.size;
}

static inline bool npu_bo_is_sealed(const struct npu_bo *bo)
{
	/* Pairs with the release in npu_bo_set_sealed(). */
	return smp_load_acquire(&bo->matrix);
}

static inline void npu_bo_set_sealed(struct npu_bo *bo, struct npu_matrix *matrix)
{
	/* Whoever finds it sealed finds its metadata too. */
	smp_store_release(&bo->matrix, matrix);
}

static inline struct npu_bo *npu_bo_lookup(struct drm_file *file, u32 handle)
{
	struct drm_gem_object *obj = drm_gem_object_lookup(file, handle);

	return obj ? to_npu_bo(obj) : NULL;
}

static inline struct npu_bo *npu_bo_get(struct npu_bo *bo)
{
	drm_gem_object_get(&bo->shmem.base);
	return bo;
}

static inline void npu_bo_put(struct npu_bo *bo)
{
	if (!IS_ERR_OR_NULL(bo))
		drm_gem_object_put(&bo->shmem.base);
}

DEFINE_FREE(npu_bo, struct npu_bo *, npu_bo_put(_T))

void npu_bo_use_huge_pages(struct npu_device *npu);
struct drm_gem_object *npu_bo_alloc_shmem(struct drm_device *drm, size_t size);
struct npu_bo *npu_bo_alloc_private(struct npu_device *npu, size_t size, enum npu_bo_kind kind,
				    const struct drm_gem_object_funcs *funcs);
struct npu_bo *npu_bo_create(struct npu_device *npu, size_t size, enum npu_bo_kind kind);
int npu_bo_check_dma(struct npu_bo *bo);
int npu_bo_refuse_mmap(struct drm_gem_object *obj, struct vm_area_struct *vma);

int npu_bo_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int npu_bo_info_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

struct dma_buf *npu_prime_export(struct drm_gem_object *obj, int flags);
struct drm_gem_object *npu_prime_import(struct drm_device *drm, struct dma_buf *dma_buf);

#endif /* NPU_BO_H */

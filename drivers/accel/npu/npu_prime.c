// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * dma-buf export and import.
 *
 * An import is attached here and not by the PRIME helpers, because it has to be
 * detached when the device is removed, which may be long before it is freed.
 */

#include <linux/dma-buf.h>

#include <drm/drm_drv.h>
#include <drm/drm_prime.h>

#include "npu_bo.h"
#include "npu_compat.h"
#include "npu_drv.h"

static int npu_prime_attach(struct dma_buf *dma_buf, struct dma_buf_attachment *attachment)
{
	/* Nothing would stop another device from writing to them. Others are always pinned. */
	return to_npu_bo(dma_buf->priv)->kind == NPU_BO_WEIGHTS ? -EXDEV : 0;
}

static const struct dma_buf_ops npu_prime_ops = {
	.attach = npu_prime_attach,
	.map_dma_buf = drm_gem_map_dma_buf,
	.unmap_dma_buf = drm_gem_unmap_dma_buf,
	.release = drm_gem_dmabuf_release,
	.mmap = drm_gem_dmabuf_mmap,
	.vmap = drm_gem_dmabuf_vmap,
	.vunmap = drm_gem_dmabuf_vunmap,
};

struct dma_buf *npu_prime_export(struct drm_gem_object *obj, int flags)
{
	struct npu_bo *bo = to_npu_bo(obj);
	DEFINE_DMA_BUF_EXPORT_INFO(info);

	if (bo->kind == NPU_BO_IMPORT) {
		get_dma_buf(bo->dma_buf);
		return bo->dma_buf;
	}
	if (bo->kind == NPU_BO_WEIGHTS && !npu_bo_is_sealed(bo))
		return ERR_PTR(npu_reject(npu_bo_device(bo), -EPERM, "weights are not sealed"));

	info.ops = &npu_prime_ops;
	info.size = obj->size;
	info.flags = flags;
	info.priv = obj;
	info.resv = obj->resv;
	return drm_gem_dmabuf_export(obj->dev, &info);
}

static void npu_prime_detach(struct npu_device *npu, struct npu_dma_mapping *mapping)
{
	struct npu_bo *bo = container_of(mapping, struct npu_bo, mapping);

	dma_buf_unmap_attachment_unlocked(bo->attachment, bo->sgt, DMA_BIDIRECTIONAL);
	dma_buf_detach(bo->dma_buf, bo->attachment);
}

static void npu_prime_free(struct drm_gem_object *obj)
{
	struct npu_bo *bo = to_npu_bo(obj);

	npu_dma_unmap(npu_bo_device(bo), &bo->mapping);
	dma_buf_put(bo->dma_buf);
	drm_gem_object_release(obj);
	kfree(bo);
}

static const struct drm_gem_object_funcs npu_prime_funcs = {
	.free = npu_prime_free,
	.export = npu_prime_export,
	.mmap = npu_bo_refuse_mmap,
};

static int npu_prime_map(struct npu_bo *bo)
{
	struct npu_device *npu = npu_bo_device(bo);

	bo->attachment = dma_buf_attach(bo->dma_buf, npu->drm.dev);
	if (IS_ERR(bo->attachment))
		return PTR_ERR(bo->attachment);

	bo->sgt = dma_buf_map_attachment_unlocked(bo->attachment, DMA_BIDIRECTIONAL);
	if (IS_ERR(bo->sgt)) {
		dma_buf_detach(bo->dma_buf, bo->attachment);
		return PTR_ERR(bo->sgt);
	}
	npu_dma_track(npu, &bo->mapping, npu_prime_detach);

	return npu_bo_check_dma(bo);
}

struct drm_gem_object *npu_prime_import(struct drm_device *drm, struct dma_buf *dma_buf)
{
	struct npu_device *npu = to_npu_device(drm);
	struct drm_gem_object *own = dma_buf->priv;
	struct npu_bo *bo __free(npu_bo) = NULL;
	int ret, idx;

	/* The same object, so that weights keep their seal and share their SRAM slots. */
	if (dma_buf->ops == &npu_prime_ops && own->dev == drm) {
		drm_gem_object_get(own);
		return own;
	}

	if (!dma_buf->size || !PAGE_ALIGNED(dma_buf->size))
		return ERR_PTR(npu_reject(npu, -EINVAL, "the dma-buf is not whole pages"));
	if (dma_buf->size > NPU_MAX_BO_SIZE)
		return ERR_PTR(npu_reject(npu, -E2BIG, "the dma-buf exceeds the limit"));

	bo = npu_bo_alloc_private(npu, dma_buf->size, NPU_BO_IMPORT, &npu_prime_funcs);
	if (IS_ERR(bo))
		return ERR_CAST(bo);
	get_dma_buf(dma_buf);
	bo->dma_buf = dma_buf;

	if (!drm_dev_enter(drm, &idx))
		return ERR_PTR(-ENODEV);
	ret = npu_prime_map(bo);
	drm_dev_exit(idx);

	return ret ? ERR_PTR(ret) : &no_free_ptr(bo)->shmem.base;
}

MODULE_IMPORT_NS("DMA_BUF");

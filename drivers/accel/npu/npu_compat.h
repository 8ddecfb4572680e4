/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * All that differs between the supported kernels. Stable series take backports,
 * so the top-level Kbuild looks for each old interface, and not at the version.
 */
#ifndef NPU_COMPAT_H
#define NPU_COMPAT_H

#include <linux/dma-fence.h>
#include <linux/module.h>

struct drm_device;

#ifdef NPU_OLD_FENCE_SEQNO
#define NPU_FENCE_OPS_64BIT .use_64bit_seqno = true,
#define dma_fence_init64    dma_fence_init
#else
#define NPU_FENCE_OPS_64BIT
#endif

#ifdef NPU_OLD_IMPORT_NS
#undef MODULE_IMPORT_NS
#define MODULE_IMPORT_NS(ns) MODULE_INFO(import_ns, ns)
#endif

/* There the system's setting for shmem decides on huge pages. */
#ifdef NPU_NO_HUGE_MNT
static inline int drm_gem_huge_mnt_create(struct drm_device *drm, const char *value)
{
	return 0;
}
#endif

#endif /* NPU_COMPAT_H */

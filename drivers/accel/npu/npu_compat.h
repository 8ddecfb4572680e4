/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* All that differs between the supported kernels. A copy in a kernel tree needs none of it. */
#ifndef NPU_COMPAT_H
#define NPU_COMPAT_H

#include <linux/dma-fence.h>
#include <linux/module.h>

#define NPU_IMPORT_DMA_BUF_NS MODULE_IMPORT_NS(DMA_BUF)
#define NPU_DRIVER_DATE	      .date = "0",
#define NPU_FENCE_OPS_64BIT   .use_64bit_seqno = true,
#define dma_fence_init64      dma_fence_init

#endif /* NPU_COMPAT_H */

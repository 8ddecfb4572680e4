/* SPDX-License-Identifier: MIT */
/* Buffers as dma-bufs. Both calls refuse "sim" and leave a message. */
#ifndef NPU_DMABUF_H
#define NPU_DMABUF_H

#include "memory.h"

/* Returns a new descriptor. */
int npu_dmabuf_export(struct npu_device *dev, const char *op, const void *start, bool weights);

/* Takes sealed weights if @weights is set, and otherwise anything but weights. */
int npu_dmabuf_import(struct npu_device *dev, const char *op, int fd, bool weights,
		      struct npu_allocation **allocation);

#endif /* NPU_DMABUF_H */

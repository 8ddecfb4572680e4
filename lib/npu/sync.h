/* SPDX-License-Identifier: MIT */
#ifndef NPU_SYNC_H
#define NPU_SYNC_H

#include <stdint.h>
#include <sys/queue.h>

struct npu_sync {
	struct npu_device *dev;
	uint32_t handle;
	LIST_ENTRY(npu_sync) link;
};

#endif /* NPU_SYNC_H */

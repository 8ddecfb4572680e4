/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_DRV_H
#define NPU_DRV_H

#include <linux/sizes.h>

#include <drm/drm_file.h>
#include <drm/drm_print.h>

#include "npu_device.h"
#include "npu_residency.h"

#define NPU_MAX_FILE_QUEUES   256
#define NPU_MAX_FILE_BINDINGS SZ_64K
#define NPU_MAX_SYNCS	      1024
#define NPU_MAX_BO_SIZE	      (64ULL * SZ_1G)

/**
 * struct npu_client - An open file.
 * @npu: The device.
 * @id: Its drm-client-id in fdinfo.
 * @vm: Its address space.
 * @queues: Each of its &struct npu_queue, by the id that it knows. Holds a reference.
 * @residency: Its share of the SRAM, under &npu_device.hw_lock.
 * @pins: Its pins in the SRAM, under the same lock.
 */
struct npu_client {
	struct npu_device *npu;
	u64 id;
	struct npu_vm *vm;
	struct xarray queues;
	struct npu_residency_client residency;
	struct list_head pins;
};

static inline struct npu_client *to_npu_client(struct drm_file *file)
{
	return file->driver_priv;
}

/* Gives @error, and tells those who ask for it with drm.debug what the client did wrong. */
#define npu_reject(npu, error, fmt, ...)                       \
	({                                                     \
		drm_dbg(&(npu)->drm, fmt "\n", ##__VA_ARGS__); \
		(error);                                       \
	})

extern unsigned int npu_job_time_limit_ms;
/* For work that no fence waits for. It may drop the last reference of a device. */
extern struct workqueue_struct *npu_cleanup_wq;

#endif /* NPU_DRV_H */

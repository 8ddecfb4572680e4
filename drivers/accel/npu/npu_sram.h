/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_SRAM_H
#define NPU_SRAM_H

#include "npu_device.h"
#include "npu_residency.h"

struct drm_file;
struct npu_bo;
struct npu_client;
struct npu_matrix;
struct seq_file;

/* Slots beyond these, 4 GiB of them, are left unused. */
#define NPU_MAX_SRAM_SLOTS SZ_1M

/**
 * struct npu_sram - The weight SRAM, under &npu_device.hw_lock.
 * @npu: The device.
 * @residency: The policy's state, with the map of slots.
 * @matrices: Each &struct npu_matrix, by the page frame that the device sees its first tile at.
 * @last_id: The last &npu_matrix.id given out.
 * @uses_read: Records taken from the weight-use log. Also read without the lock.
 *
 * Weights are immutable, so a slot can be overwritten at any time: a job that
 * misses just streams the tile from host memory.
 */
struct npu_sram {
	struct npu_device *npu;
	struct npu_residency residency;
	struct xarray matrices;
	u64 last_id;
	u32 uses_read;
};

int npu_sram_init(struct npu_device *npu);
void npu_sram_reset(struct npu_device *npu);
void npu_sram_load(struct npu_device *npu);
void npu_sram_update(struct npu_device *npu);

/* Lets the policy react to the misses so far. It costs next to nothing if there were none. */
static inline void npu_sram_poll(struct npu_device *npu)
{
	if (le32_to_cpu(READ_ONCE(npu->system->uses_written)) != READ_ONCE(npu->sram->uses_read))
		npu_sram_update(npu);
}

struct npu_matrix *npu_sram_prepare(struct npu_bo *bo);
void npu_sram_add(struct npu_client *client, struct npu_matrix *matrix);
void npu_sram_remove(struct npu_matrix *matrix);
void npu_sram_unpin(struct npu_client *client, struct npu_matrix *matrix);
void npu_sram_remove_client(struct npu_client *client);
int npu_residency_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

void npu_sram_describe(struct npu_matrix *matrix, struct drm_npu_bo_info *info);
void npu_sram_query(struct npu_device *npu, struct npu_client *client,
		    struct drm_npu_sram_info *info);
void npu_sram_show(struct npu_device *npu, struct seq_file *m);

#endif /* NPU_SRAM_H */

// SPDX-License-Identifier: MIT
/* The simulated weight SRAM, run by the kernel driver's own policy. */
#include <stdlib.h>

#include <linux/container_of.h>

#include "sim.h"

struct sim_weights {
	struct npu_residency_matrix matrix;
	struct npu_residency_pin pin;
	char *tiles;
};

static void fill_slot(struct npu_residency *residency, u32 slot,
		      struct npu_residency_matrix *matrix, u32 tile, bool now)
{
	struct sim_weights *weights = container_of(matrix, struct sim_weights, matrix);
	struct npu_admin_command fill = {
		.opcode = NPU_ADMIN_SRAM_FILL,
		.id = slot,
		.fill.tile = (uintptr_t)weights->tiles + (uint64_t)tile * NPU_PAGE_SIZE,
		.fill.flags = now ? NPU_SRAM_FILL_NOW : 0,
	};

	npu_sim_admin_push(container_of(residency, struct sim, residency), &fill);
}

static void drop_slot(struct npu_residency *residency, u32 slot)
{
	struct npu_admin_command drop = { .opcode = NPU_ADMIN_SRAM_DROP, .id = slot };

	npu_sim_admin_push(container_of(residency, struct sim, residency), &drop);
}

int npu_sim_sram_init(struct sim *sim, uint32_t nr_slots)
{
	static const struct npu_residency_ops ops = { .fill = fill_slot, .drop = drop_slot };

	sim->slots = calloc(nr_slots ?: 1, sizeof(*sim->slots));
	if (!sim->slots)
		return -ENOMEM;
	npu_residency_init(&sim->residency, &ops, sim->slots, nr_slots);
	return 0;
}

static uint32_t uses_written(const struct sim *sim)
{
	return __atomic_load_n(&sim->area->uses_written, __ATOMIC_ACQUIRE);
}

/* Takes the lock, and brings the policy up to date. */
static void enter(struct sim *sim)
{
	uint32_t next, end;

	pthread_mutex_lock(&sim->lock);
	end = uses_written(sim);
	for (next = sim->uses_read; next != end; next++) {
		const struct npu_weight_use *use = &sim->area->uses[next % NPU_USE_LOG_DEPTH];
		const char *tile = (const char *)(uintptr_t)use->tile;
		/* A buffer that is found stays: destroying it takes our lock, after unlisting it. */
		struct npu_buffer *buffer = npu_pagemap_find(&sim->dev->memory.map, tile);

		if (buffer && buffer->pages.start == tile && buffer->pages.sealed)
			npu_residency_use(&sim->residency, &buffer->pages.sealed->matrix,
					  &sim->client, use->uses, use->missed);
	}
	sim->uses_read = end;
	sim_write(sim, NPU_REG_USES_READ, end);
}

static void leave(struct sim *sim)
{
	npu_sim_admin_ring(sim);
	pthread_mutex_unlock(&sim->lock);
}

void npu_sim_sram_follow_use(struct sim *sim)
{
	if (uses_written(sim) == sim->uses_read)
		return;
	enter(sim);
	leave(sim);
}

void npu_sim_sram_query(struct sim *sim, struct drm_npu_sram_info *info)
{
	enter(sim);
	*info = (struct drm_npu_sram_info){
		.used = sim->residency.used,
		.resident = sim->client.resident,
		.pinned = sim->client.pinned,
		.pin_quota = sim->residency.pin_quota,
	};
	leave(sim);
}

int npu_sim_seal(struct npu_device *dev, struct npu_pages *pages, const void *metadata)
{
	struct sim_weights *weights = calloc(1, sizeof(*weights));
	struct sim *sim = dev->sim;

	if (!weights)
		return -ENOMEM;
	weights->tiles = pages->start;

	enter(sim);
	npu_sim_memory_protect(sim, pages->start, pages->size);
	pages->sealed = weights;
	npu_residency_add(&sim->residency, &weights->matrix, &sim->client,
			  pages->size / NPU_PAGE_SIZE);
	leave(sim);
	return 0;
}

/* Jobs that still use the weights stream them. The drops are awaited with the unmapping. */
void npu_sim_pages_release(struct npu_device *dev, struct npu_pages *pages)
{
	struct sim_weights *weights = pages->sealed;
	struct sim *sim = dev->sim;

	if (!weights)
		return;
	enter(sim);
	npu_residency_unpin(&sim->residency, &weights->matrix, &sim->client);
	npu_residency_remove(&sim->residency, &weights->matrix);
	pages->sealed = NULL;
	leave(sim);
	free(weights);
}

int npu_sim_pages_info(struct npu_device *dev, struct npu_pages *pages,
		       struct drm_npu_bo_info *info)
{
	const struct npu_residency_matrix *matrix = &pages->sealed->matrix;

	enter(dev->sim);
	*info = (struct drm_npu_bo_info){
		.resident_tiles = matrix->resident,
		.pinned_tiles = matrix->pins ? matrix->nr_tiles : 0,
	};
	leave(dev->sim);
	return 0;
}

int npu_sim_residency(struct npu_device *dev, struct npu_pages *pages, enum drm_npu_residency_op op)
{
	struct sim_weights *weights = pages->sealed;
	struct sim *sim = dev->sim;
	int err = 0;

	enter(sim);
	switch (op) {
	case DRM_NPU_RESIDENCY_PREFETCH:
		npu_residency_prefetch(&sim->residency, &weights->matrix, &sim->client);
		break;
	case DRM_NPU_RESIDENCY_PIN:
		err = npu_residency_pin(&sim->residency, &weights->matrix, &sim->client,
					&weights->pin);
		break;
	case DRM_NPU_RESIDENCY_UNPIN:
		npu_residency_unpin(&sim->residency, &weights->matrix, &sim->client);
		break;
	}
	leave(sim);
	return err == -EALREADY ? 0 : err;
}

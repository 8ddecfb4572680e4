/* SPDX-License-Identifier: MIT */
/*
 * The "sim" backend: a driver for a libnpusim of the handle's own. Host
 * addresses serve as DMA addresses, and each context maps them to themselves.
 * The device is this process's and cannot fail, so nothing here recovers it.
 */
#ifndef NPU_SIM_H
#define NPU_SIM_H

#include <npu/regs.h>
#include <npu/rings.h>
#include <npusim.h>

#include "device.h"
#include "npu_residency.h"

#define SIM_CLIENT_CONTEXT 1
#define SIM_MAX_QUEUES	   (NPU_MAX_QUEUES + NPU_MAX_CALLS)

/**
 * struct sim - The driver's state.
 * @dev: The handle.
 * @device: The device.
 * @area: Its admin ring and weight-use log.
 * @lingering: A waiter is polling in place of sleeping.
 * @lock: Protects the fields from here to @slots. Never taken by the engine thread.
 * @system_tables: The top page table of context 0.
 * @client_tables: That of the handle's context.
 * @admin_written: Admin commands put in the ring.
 * @arena: Huge pages that have not been given out yet.
 * @arena_size: Bytes at @arena.
 * @uses_read: Weight-use records consumed. May be compared without the lock.
 * @residency: The SRAM policy.
 * @client: The handle, to the policy.
 * @slots: The policy's map.
 * @interrupt_lock: Protects the rest. It nests inside @lock, and the engine thread takes it.
 * @admin_done: Signalled by the admin interrupt.
 * @nr_queues: Entries of @queues that have ever been used.
 * @nr_blocked: Jobs, on all queues, that the device has not been told of.
 * @queues: Indexed by the hardware's number, which is also &npu_queue.id.
 */
struct sim {
	struct npu_device *dev;
	struct npusim *device;
	struct npu_system_area *area;
	atomic_bool lingering;

	pthread_mutex_t lock;
	uint64_t *system_tables;
	uint64_t *client_tables;
	uint32_t admin_written;
	char *arena;
	size_t arena_size;
	_Atomic uint32_t uses_read;
	struct npu_residency residency;
	struct npu_residency_client client;
	struct npu_residency_slot *slots;

	pthread_mutex_t interrupt_lock;
	pthread_cond_t admin_done;
	unsigned int nr_queues;
	unsigned int nr_blocked;
	struct sim_queue *queues[SIM_MAX_QUEUES];
};

static inline void sim_write(struct sim *sim, uint64_t offset, uint32_t value)
{
	npusim_write(sim->device, offset, value, sizeof(value));
}

/* The calls in this group need @sim->lock. */
void npu_sim_admin_push(struct sim *sim, const struct npu_admin_command *command);
/* Starts the commands pushed so far. They run before any job that is submitted later. */
void npu_sim_admin_ring(struct sim *sim);
/* Also waits for them. */
void npu_sim_admin_finish(struct sim *sim);
/* Gives zeroed, writable pages to the CPU and to a context. NULL if memory is short. */
void *npu_sim_memory_create(struct sim *sim, unsigned int context, size_t size);
void npu_sim_memory_protect(struct sim *sim, void *start, size_t size);
void npu_sim_memory_destroy(struct sim *sim, unsigned int context, void *start, size_t size);

int npu_sim_memory_init(struct sim *sim);
void npu_sim_memory_fini(struct sim *sim);

int npu_sim_sram_init(struct sim *sim, uint32_t nr_slots);
/* Lets the policy act on the weight-use log. Cheap if that is empty. */
void npu_sim_sram_follow_use(struct sim *sim);
void npu_sim_sram_query(struct sim *sim, struct drm_npu_sram_info *info);

void npu_sim_jobs_interrupt(struct sim *sim);

/* For struct npu_backend. */
int npu_sim_pages_create(struct npu_device *dev, struct npu_pages *pages, uint32_t flags);
void npu_sim_pages_release(struct npu_device *dev, struct npu_pages *pages);
void npu_sim_pages_destroy(struct npu_device *dev, struct npu_pages *pages);
int npu_sim_pages_info(struct npu_device *dev, struct npu_pages *pages,
		       struct drm_npu_bo_info *info);
int npu_sim_seal(struct npu_device *dev, struct npu_pages *pages, const void *metadata);
int npu_sim_residency(struct npu_device *dev, struct npu_pages *pages,
		      enum drm_npu_residency_op op);
int npu_sim_queue_create(struct npu_queue *core, enum drm_npu_priority priority);
void npu_sim_queue_destroy(struct npu_queue *core);
int npu_sim_queue_eventfd(struct npu_queue *core, int fd);
int npu_sim_submit(struct npu_queue *core, struct drm_npu_submit *job);
int npu_sim_wait(struct npu_queue *core, uint64_t seqno, int64_t deadline_ns);

#endif /* NPU_SIM_H */

// SPDX-License-Identifier: MIT
/* Bringing the simulated device up and down, and its admin ring. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "sim.h"

#define MAX_BUFFER_SIZE	 (1ULL << 36)
#define MAX_DEPENDENCIES 1024
/* Several times what waking a thread costs. */
#define SPIN_NS 100000
/* Yields before a wait for the admin ring sleeps: an idle engine answers within a few. */
#define ADMIN_POLLS 64

static uint32_t sim_read(struct sim *sim, uint64_t offset)
{
	return npusim_read(sim->device, offset, sizeof(uint32_t));
}

static uint32_t admin_pending(const struct sim *sim)
{
	return sim->admin_written - __atomic_load_n(&sim->area->admin_done, __ATOMIC_ACQUIRE);
}

void npu_sim_admin_ring(struct sim *sim)
{
	if (admin_pending(sim))
		sim_write(sim, NPU_REG_ADMIN_DOORBELL, sim->admin_written);
}

void npu_sim_admin_finish(struct sim *sim)
{
	npu_sim_admin_ring(sim);
	for (unsigned int i = 0; i < ADMIN_POLLS && admin_pending(sim); i++)
		sched_yield();

	pthread_mutex_lock(&sim->interrupt_lock);
	while (admin_pending(sim)) {
		sim_write(sim, NPU_REG_ADMIN_NOTIFY, sim->admin_written);
		pthread_cond_wait(&sim->admin_done, &sim->interrupt_lock);
	}
	pthread_mutex_unlock(&sim->interrupt_lock);
}

void npu_sim_admin_push(struct sim *sim, const struct npu_admin_command *command)
{
	if (admin_pending(sim) == NPU_ADMIN_DEPTH)
		npu_sim_admin_finish(sim);
	sim->area->admin[sim->admin_written++ % NPU_ADMIN_DEPTH] = *command;
}

/* The device learns addresses only from our page tables and admin commands. */
static void *map_dma(void *opaque, uint64_t dma_address, bool write)
{
	return (void *)(uintptr_t)dma_address;
}

static void interrupt(void *opaque, unsigned int vector)
{
	struct sim *sim = opaque;

	if (vector == NPU_VECTOR_JOBS) {
		npu_sim_jobs_interrupt(sim);
		return;
	}
	pthread_mutex_lock(&sim->interrupt_lock);
	pthread_cond_signal(&sim->admin_done);
	pthread_mutex_unlock(&sim->interrupt_lock);
}

static void sim_close(struct npu_device *dev)
{
	struct sim *sim = dev->sim;

	if (sim->device)
		npusim_destroy(sim->device);
	npu_sim_memory_fini(sim);
	free(sim->slots);
	pthread_cond_destroy(&sim->admin_done);
	pthread_mutex_destroy(&sim->interrupt_lock);
	pthread_mutex_destroy(&sim->lock);
	free(sim);
}

static void query_device(struct sim *sim, struct drm_npu_device_info *info)
{
	*info = (struct drm_npu_device_info){
		.hw_version = sim_read(sim, NPU_REG_VERSION),
		.rows = sim_read(sim, NPU_REG_ROWS),
		.cols = sim_read(sim, NPU_REG_COLS),
		.clock_mhz = sim_read(sim, NPU_REG_CLOCK_MHZ),
		.link_mbps = sim_read(sim, NPU_REG_LINK_MBPS),
		.weight_mbps = sim_read(sim, NPU_REG_WEIGHT_MBPS),
		.weight_buffers = sim_read(sim, NPU_REG_WEIGHT_BUFFERS),
		.activation_kib = sim_read(sim, NPU_REG_ACTIVATION_KIB),
		.sram_slots = sim_read(sim, NPU_REG_SRAM_SLOTS),
		.va_bits = NPU_VA_BITS,
		.max_queues = SIM_MAX_QUEUES,
		.max_syncs = MAX_DEPENDENCIES,
		.max_bo_size = MAX_BUFFER_SIZE,
	};
}

static void query_counters(struct sim *sim, __u64 *counters, size_t count)
{
	/* Fills that were asked for are to be in the totals. */
	pthread_mutex_lock(&sim->lock);
	npu_sim_admin_finish(sim);
	pthread_mutex_unlock(&sim->lock);
	for (size_t i = 0; i < count; i++)
		counters[i] = npusim_read(sim->device, NPU_REG_COUNTER(i), sizeof(*counters));
}

static int sim_query(struct npu_device *dev, enum drm_npu_query_type type, void *data, size_t size)
{
	switch (type) {
	case DRM_NPU_QUERY_DEVICE:
		query_device(dev->sim, data);
		break;
	case DRM_NPU_QUERY_COUNTERS:
		query_counters(dev->sim, data, size / sizeof(__u64));
		break;
	case DRM_NPU_QUERY_SRAM:
		npu_sim_sram_query(dev->sim, data);
		break;
	}
	return 0;
}

static const struct npu_backend sim_backend = {
	.close = sim_close,
	.query = sim_query,
	.pages_create = npu_sim_pages_create,
	.pages_release = npu_sim_pages_release,
	.pages_destroy = npu_sim_pages_destroy,
	.pages_info = npu_sim_pages_info,
	.seal = npu_sim_seal,
	.residency = npu_sim_residency,
	.queue_create = npu_sim_queue_create,
	.queue_destroy = npu_sim_queue_destroy,
	.queue_eventfd = npu_sim_queue_eventfd,
	.submit = npu_sim_submit,
	.wait = npu_sim_wait,
};

static void start(struct sim *sim)
{
	struct npu_admin_command create_context = {
		.opcode = NPU_ADMIN_CONTEXT_CREATE,
		.id = SIM_CLIENT_CONTEXT,
		.context.root = (uintptr_t)sim->client_tables,
	};

	npusim_write(sim->device, NPU_REG_SYSTEM_ROOT, (uintptr_t)sim->system_tables,
		     sizeof(uint64_t));
	npusim_write(sim->device, NPU_REG_SYSTEM_AREA, (uintptr_t)sim->area, sizeof(uint64_t));
	sim_write(sim, NPU_REG_CONTROL, NPU_CONTROL_ENABLE);
	while (sim_read(sim, NPU_REG_STATE) == NPU_STATE_STOPPED)
		sched_yield();
	npu_sim_admin_push(sim, &create_context);
	npu_sim_admin_finish(sim);
}

/* A waiter spins in earnest only if that takes no CPU from the engine. */
static int64_t choose_spin(const struct npusim_config *config)
{
	cpu_set_t cpus;

	if (!sched_getaffinity(0, sizeof(cpus), &cpus) &&
	    (uint32_t)CPU_COUNT(&cpus) <= config->threads)
		return 0;
	return SPIN_NS;
}

int npu_sim_open(struct npu_device *dev, const char *settings)
{
	static const struct npusim_host host = { .map = map_dma, .interrupt = interrupt };
	struct npusim_config config;
	struct npusim_error error;
	struct sim *sim;
	int err = npusim_configure_text(&config, settings, &error);

	if (err)
		return npu_fail(err, "open: sim: %s", error.text);
	sim = calloc(1, sizeof(*sim));
	if (!sim)
		return npu_fail_system(-ENOMEM, "open: sim");
	sim->dev = dev;
	pthread_mutex_init(&sim->lock, NULL);
	pthread_mutex_init(&sim->interrupt_lock, NULL);
	pthread_cond_init(&sim->admin_done, NULL);

	/* From here on, the caller's clean-up closes what there is. */
	dev->backend = &sim_backend;
	dev->sim = sim;
	dev->spin_ns = choose_spin(&config);
	strcpy(dev->name, "sim");

	err = npusim_create(&config, &host, sim, &sim->device, &error);
	if (err)
		return npu_fail(err, "open: sim: %s", error.text);
	err = npu_sim_memory_init(sim) ?: npu_sim_sram_init(sim, sim_read(sim, NPU_REG_SRAM_SLOTS));
	if (err)
		return npu_fail_system(err, "open: sim");
	start(sim);
	return 0;
}

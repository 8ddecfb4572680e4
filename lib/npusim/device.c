// SPDX-License-Identifier: MIT
/* The device's life, and how it shares its state with the host. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

/* Puts all in its reset state. */
void npusim_clear(struct npusim *sim)
{
	for (size_t i = 0; i < NPUSIM_QUEUES; i++)
		if (sim->queues[i].exists)
			npusim_queue_close(&sim->queues[i]);
	for (size_t i = 0; i < NPUSIM_CONTEXTS; i++)
		if (sim->contexts[i].exists)
			npusim_context_close(&sim->contexts[i]);
	for (size_t i = 0; i < NPU_NUM_COUNTERS; i++)
		sim->totals[i] = 0;

	npusim_arbiter_init(&sim->arbiter);
	npusim_sram_clear(&sim->sram);
	memset(&sim->uses, 0, sizeof(sim->uses));
	sim->running = NULL;
	sim->loaded = false;
	sim->signals = 0;
	sim->faults.hang = NPUSIM_HANG_NONE;
	sim->faults.stalled_until = 0;

	npusim_ring_regs_init(&sim->admin, 0);
	sim->uses_read = 0;
	sim->system_root = 0;
	sim->system_area = 0;
	sim->progress = 0;
	sim->active_queue = NPU_NO_QUEUE;
	sim->access_error = 0;
	sim->halt_status = NPU_STATUS_OK;
	sim->state = NPU_STATE_STOPPED;
	/* Last: this tells the driver that the reset is over. */
	sim->control = 0;
}

bool npusim_lock_host(struct npusim *sim)
{
	uint64_t epoch = sim->epoch;

	if (!sim->host.lock)
		return true;

	/* The host takes its lock before ours. */
	pthread_mutex_unlock(&sim->lock);
	sim->host.lock(sim->opaque);
	pthread_mutex_lock(&sim->lock);
	if (sim->epoch == epoch)
		return true;
	npusim_unlock_host(sim);
	return false;
}

void npusim_unlock_host(struct npusim *sim)
{
	if (sim->host.unlock)
		sim->host.unlock(sim->opaque);
}

/* Takes the device from the engine, which gives way between slices. */
static void seize(struct npusim *sim)
{
	pthread_mutex_lock(&sim->turnstile);
	sim->wanted = true;
	pthread_mutex_lock(&sim->lock);
	sim->wanted = false;
	pthread_mutex_unlock(&sim->turnstile);
	sim->epoch++;
}

static void release(struct npusim *sim)
{
	pthread_mutex_unlock(&sim->lock);
}

void npusim_reset(struct npusim *sim)
{
	seize(sim);
	npusim_clear(sim);
	release(sim);
}

void npusim_set_paused(struct npusim *sim, bool paused)
{
	seize(sim);
	sim->paused = paused;
	npusim_mem_report_writes(sim);
	release(sim);
	npusim_post(sim, NPUSIM_EVENT_LOOK);
}

void npusim_forget_dma(struct npusim *sim, uint64_t first, uint64_t last)
{
	seize(sim);
	npusim_mem_forget_dma(sim, first, last);
	release(sim);
}

int npusim_inject(struct npusim *sim, const char *script, struct npusim_error *error)
{
	int ret;

	seize(sim);
	ret = npusim_faults_add(sim, script, error);
	release(sim);
	npusim_post(sim, NPUSIM_EVENT_LOOK);
	return ret;
}

uint64_t npusim_faults_struck(struct npusim *sim)
{
	return sim->faults_struck;
}

static void free_device(struct npusim *sim)
{
	npusim_clocked_destroy(sim->clocked);
	if (sim->array)
		npusim_array_destroy(sim->array);
	npusim_sram_fini(&sim->sram);
	sem_destroy(&sim->wake);
	pthread_mutex_destroy(&sim->turnstile);
	pthread_mutex_destroy(&sim->lock);
	free(sim->contexts);
	free(sim->queues);
	free(sim);
}

/* The host's signals are for its own threads, so ours start with all of them blocked. */
static int start_threads(struct npusim *sim, struct npusim_error *error)
{
	sigset_t all, old;
	int ret;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	ret = npusim_array_create(&sim->config, &sim->array, error);
	if (!ret && sim->config.engine == NPUSIM_ENGINE_CLOCKED) {
		sim->clocked = npusim_clocked_create(&sim->config, sim->array);
		if (!sim->clocked)
			ret = npusim_fail(error, ENOMEM, "no memory for the clocked engine");
	}
	if (!ret) {
		ret = pthread_create(&sim->thread, NULL, npusim_engine, sim);
		if (ret)
			ret = npusim_fail(error, ret, "cannot start the engine: %s", strerror(ret));
	}
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return ret;
}

int npusim_create(const struct npusim_config *config, const struct npusim_host *host, void *opaque,
		  struct npusim **result, struct npusim_error *error)
{
	struct npusim *sim = aligned_alloc(_Alignof(struct npusim), sizeof(*sim));
	int ret;

	if (!sim)
		return npusim_fail(error, ENOMEM, "no memory for the device");
	memset(sim, 0, sizeof(*sim));
	sim->config = *config;
	sim->host = *host;
	sim->opaque = opaque;
	sem_init(&sim->wake, 0, 0);
	pthread_mutex_init(&sim->turnstile, NULL);
	pthread_mutex_init(&sim->lock, NULL);

	sim->contexts = calloc(NPUSIM_CONTEXTS, sizeof(*sim->contexts));
	sim->queues = calloc(NPUSIM_QUEUES, sizeof(*sim->queues));
	if (!sim->contexts || !sim->queues ||
	    npusim_sram_init(&sim->sram, config->sram_kib / (NPU_PAGE_SIZE / 1024))) {
		ret = npusim_fail(error, ENOMEM, "no memory for a device with sram-kib=%u",
				  config->sram_kib);
	} else {
		npusim_clear(sim);
		ret = start_threads(sim, error);
	}

	if (ret)
		free_device(sim);
	else
		*result = sim;
	return ret;
}

void npusim_destroy(struct npusim *sim)
{
	seize(sim);
	npusim_clear(sim);
	sim->quit = true;
	release(sim);
	npusim_post(sim, NPUSIM_EVENT_LOOK);

	pthread_join(sim->thread, NULL);
	free_device(sim);
}

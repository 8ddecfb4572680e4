// SPDX-License-Identifier: MIT
/* The simulated device's job rings. All state here is under &sim.interrupt_lock. */
#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <time.h>

#include "sim.h"

/* Past this, the tens of microseconds that waking takes are a small part of a job. */
#define LINGER_NS 2000000

struct sim_rings {
	struct npu_queue_area area;
	_Alignas(NPU_PAGE_SIZE) struct npu_completion completions[NPU_QUEUE_DEPTH];
};

/* The jobs that one job still waits for. */
struct sim_dependencies {
	struct drm_npu_sync *jobs;
	uint32_t count;
};

/**
 * struct sim_queue - A queue.
 * @core: The library's side of it.
 * @rings: What the device sees.
 * @written: The last job in the ring.
 * @rung: The last job that the device has been told of. The next one is blocked.
 * @armed: The job whose completion interrupts, or 0.
 * @announced: The last completion that @eventfd has reported.
 * @eventfd: Or -1.
 * @progress: Broadcast when @armed completes.
 * @dependencies: For each entry of the ring.
 */
struct sim_queue {
	struct npu_queue *core;
	struct sim_rings *rings;
	uint64_t written;
	uint64_t rung;
	uint64_t armed;
	uint64_t announced;
	int eventfd;
	pthread_cond_t progress;
	struct sim_dependencies dependencies[NPU_QUEUE_DEPTH];
};

static void write_queue(struct sim *sim, const struct sim_queue *queue, uint64_t reg,
			uint64_t seqno)
{
	sim_write(sim, NPU_REG_QUEUE(queue->core->id) + reg, (uint32_t)seqno);
}

/* There is one register for all who wait, so it holds the earliest job that any of them wants. */
static void arm(struct sim *sim, struct sim_queue *queue, uint64_t seqno)
{
	if (queue->armed && queue->armed <= seqno)
		return;
	queue->armed = seqno;
	write_queue(sim, queue, NPU_QREG_NOTIFY, seqno);
}

/* Strikes off what job @seqno no longer waits for. A queue that is @gone will finish nothing. */
static bool settle(struct sim *sim, struct sim_queue *queue, uint64_t seqno,
		   const struct sim_queue *gone)
{
	struct sim_dependencies *waits = &queue->dependencies[seqno % NPU_QUEUE_DEPTH];

	for (uint32_t i = waits->count; i-- > 0;) {
		struct sim_queue *other = sim->queues[waits->jobs[i].handle];
		uint64_t awaited = waits->jobs[i].point;
		bool complete = npu_job_complete(other->core, awaited);
		struct npu_failure failure;

		if (!complete && other != gone) {
			arm(sim, other, awaited);
			continue;
		}
		if (!complete || npu_job_outcome(other->core, awaited, &failure))
			queue->rings->area.ring[seqno % NPU_QUEUE_DEPTH].status =
				NPU_STATUS_DEPENDENCY;
		waits->jobs[i] = waits->jobs[--waits->count];
	}
	if (waits->count)
		return false;
	free(waits->jobs);
	waits->jobs = NULL;
	return true;
}

static void ring_ready_jobs(struct sim *sim, struct sim_queue *queue)
{
	uint64_t ready = queue->rung;

	while (ready < queue->written && settle(sim, queue, ready + 1, NULL))
		ready++;
	if (ready == queue->rung)
		return;
	sim->nr_blocked -= ready - queue->rung;
	queue->rung = ready;
	write_queue(sim, queue, NPU_QREG_DOORBELL, ready);
}

static void announce(struct sim *sim, struct sim_queue *queue)
{
	uint64_t before = queue->announced;

	if (queue->eventfd < 0)
		return;
	while (npu_job_complete(queue->core, queue->announced + 1))
		queue->announced++;
	if (queue->announced != before)
		eventfd_write(queue->eventfd, 1);
	if (queue->announced < queue->written)
		arm(sim, queue, queue->announced + 1);
}

static void ring_all_ready_jobs(struct sim *sim)
{
	for (unsigned int id = 0; id < sim->nr_queues && sim->nr_blocked; id++) {
		if (sim->queues[id])
			ring_ready_jobs(sim, sim->queues[id]);
	}
}

void npu_sim_jobs_interrupt(struct sim *sim)
{
	pthread_mutex_lock(&sim->interrupt_lock);
	for (unsigned int id = 0; id < sim->nr_queues; id++) {
		struct sim_queue *queue = sim->queues[id];

		if (queue && queue->armed && npu_job_complete(queue->core, queue->armed)) {
			queue->armed = 0;
			pthread_cond_broadcast(&queue->progress);
			announce(sim, queue);
		}
	}
	ring_all_ready_jobs(sim);
	pthread_mutex_unlock(&sim->interrupt_lock);
}

int npu_sim_submit(struct npu_queue *core, struct drm_npu_submit *job)
{
	const struct drm_npu_sync *syncs = (const void *)(uintptr_t)job->syncs;
	struct sim_dependencies waits = { .count = job->num_syncs };
	struct sim *sim = core->dev->sim;
	struct sim_queue *queue;

	if (waits.count) {
		waits.jobs = calloc(waits.count, sizeof(*waits.jobs));
		if (!waits.jobs)
			return -ENOMEM;
		for (uint32_t i = 0; i < waits.count; i++)
			waits.jobs[i] = syncs[i];
	}
	npu_sim_sram_follow_use(sim);

	pthread_mutex_lock(&sim->interrupt_lock);
	queue = sim->queues[core->id];
	job->seqno = ++queue->written;
	queue->rings->area.ring[job->seqno % NPU_QUEUE_DEPTH] = (struct npu_ring_entry){
		.commands = job->commands,
		.count = job->num_commands,
		.flags = job->flags & DRM_NPU_SUBMIT_RESUME ? NPU_JOB_RESUME : 0,
	};
	queue->dependencies[job->seqno % NPU_QUEUE_DEPTH] = waits;
	sim->nr_blocked++;
	ring_ready_jobs(sim, queue);
	announce(sim, queue);
	pthread_mutex_unlock(&sim->interrupt_lock);
	return 0;
}

/*
 * A framework waits for every layer, so waking up would add to each. One waiter
 * stays awake for longer, but offers its CPU to others, such as the engine.
 */
static bool linger(struct sim *sim, const struct npu_queue *core, uint64_t seqno,
		   int64_t deadline_ns)
{
	int64_t end_ns;

	if (!sim->dev->spin_ns || core->unspun_waits || atomic_exchange(&sim->lingering, true))
		return false;
	end_ns = npu_deadline(LINGER_NS);
	while (!npu_job_complete(core, seqno) && npu_now() < MIN(end_ns, deadline_ns))
		sched_yield();
	sim->lingering = false;
	return npu_job_complete(core, seqno);
}

int npu_sim_wait(struct npu_queue *core, uint64_t seqno, int64_t deadline_ns)
{
	const struct timespec deadline = {
		.tv_sec = (time_t)(deadline_ns / NSEC_PER_SEC),
		.tv_nsec = (long)(deadline_ns % NSEC_PER_SEC),
	};
	struct sim *sim = core->dev->sim;
	struct sim_queue *queue;
	int err = 0;

	if (linger(sim, core, seqno, deadline_ns))
		return 0;
	pthread_mutex_lock(&sim->interrupt_lock);
	queue = sim->queues[core->id];
	while (!err && !npu_job_complete(core, seqno)) {
		arm(sim, queue, seqno);
		if (deadline_ns == INT64_MAX)
			pthread_cond_wait(&queue->progress, &sim->interrupt_lock);
		else
			err = pthread_cond_clockwait(&queue->progress, &sim->interrupt_lock,
						     CLOCK_MONOTONIC, &deadline);
	}
	pthread_mutex_unlock(&sim->interrupt_lock);
	return err ? -ETIME : 0;
}

int npu_sim_queue_eventfd(struct npu_queue *core, int fd)
{
	struct sim *sim = core->dev->sim;

	pthread_mutex_lock(&sim->interrupt_lock);
	sim->queues[core->id]->eventfd = fd;
	announce(sim, sim->queues[core->id]);
	pthread_mutex_unlock(&sim->interrupt_lock);
	return 0;
}

static int start_queue(struct sim *sim, struct sim_queue *queue, enum drm_npu_priority priority)
{
	static const enum npu_hw_priority priorities[] = {
		[DRM_NPU_PRIORITY_NORMAL] = NPU_HW_PRIORITY_NORMAL,
		[DRM_NPU_PRIORITY_LOW] = NPU_HW_PRIORITY_LOW,
		[DRM_NPU_PRIORITY_HIGH] = NPU_HW_PRIORITY_HIGH,
	};
	struct npu_admin_command create = {
		.opcode = NPU_ADMIN_QUEUE_CREATE,
		.id = queue->core->id,
		.queue = { .context = SIM_CLIENT_CONTEXT, .priority = priorities[priority] },
	};

	pthread_mutex_lock(&sim->lock);
	queue->rings = npu_sim_memory_create(sim, NPU_SYSTEM_CONTEXT, sizeof(*queue->rings));
	if (queue->rings) {
		create.queue.area = (uintptr_t)&queue->rings->area;
		create.queue.completions = (uintptr_t)queue->rings->completions;
		npu_sim_admin_push(sim, &create);
		npu_sim_admin_finish(sim);
	}
	pthread_mutex_unlock(&sim->lock);
	return queue->rings ? 0 : -ENOMEM;
}

/* The device's lock serializes this with npu_sim_queue_destroy(), and the core bounds the queues. */
int npu_sim_queue_create(struct npu_queue *core, enum drm_npu_priority priority)
{
	struct sim_queue *queue = calloc(1, sizeof(*queue));
	struct sim *sim = core->dev->sim;

	if (!queue)
		return -ENOMEM;
	for (core->id = 0; sim->queues[core->id];)
		core->id++;
	queue->core = core;
	queue->eventfd = -1;
	if (start_queue(sim, queue, priority)) {
		free(queue);
		return -ENOMEM;
	}
	pthread_cond_init(&queue->progress, NULL);
	core->completions = queue->rings->completions;

	pthread_mutex_lock(&sim->interrupt_lock);
	sim->queues[core->id] = queue;
	if (core->id == sim->nr_queues)
		sim->nr_queues++;
	pthread_mutex_unlock(&sim->interrupt_lock);
	return 0;
}

/* Cancels the jobs that wait for @gone's unfinished ones, and forgets @gone. */
static void unlist_queue(struct sim *sim, struct sim_queue *gone)
{
	pthread_mutex_lock(&sim->interrupt_lock);
	for (unsigned int id = 0; id < sim->nr_queues; id++) {
		struct sim_queue *queue = sim->queues[id];

		if (!queue || queue == gone)
			continue;
		for (uint64_t seqno = queue->rung + 1; seqno <= queue->written; seqno++)
			settle(sim, queue, seqno, gone);
	}
	sim->nr_blocked -= gone->written - gone->rung;
	sim->queues[gone->core->id] = NULL;
	ring_all_ready_jobs(sim);
	pthread_mutex_unlock(&sim->interrupt_lock);
}

void npu_sim_queue_destroy(struct npu_queue *core)
{
	struct npu_admin_command destroy = { .opcode = NPU_ADMIN_QUEUE_DESTROY, .id = core->id };
	struct sim *sim = core->dev->sim;
	struct sim_queue *queue = sim->queues[core->id];

	pthread_mutex_lock(&sim->lock);
	npu_sim_admin_push(sim, &destroy);
	npu_sim_admin_finish(sim);
	unlist_queue(sim, queue);
	npu_sim_memory_destroy(sim, NPU_SYSTEM_CONTEXT, queue->rings, sizeof(*queue->rings));
	pthread_mutex_unlock(&sim->lock);

	for (size_t i = 0; i < NPU_QUEUE_DEPTH; i++)
		free(queue->dependencies[i].jobs);
	pthread_cond_destroy(&queue->progress);
	free(queue);
}

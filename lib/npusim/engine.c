// SPDX-License-Identifier: MIT
/* The engine thread: it looks at the registers, takes one step, and looks again. */
#include <sched.h>

#include "device.h"

/* Waking costs microseconds, so the engine waits this long for more work first. */
#define SPIN_NS (1 * NS_PER_MS)
/* From then on it offers its CPU to others, one of which may have that work to submit. */
#define SELFISH_NS (20 * NS_PER_US)

/* Bounds the host memory that a guest can tie up: 256 MiB, which covers 32 GiB. */
#define MAX_LEAVES 16384

void npusim_post(struct npusim *sim, uint32_t event)
{
	/* Pairs with idle(): either it sees the event, or this sees it asleep. */
	atomic_fetch_or(&sim->events, event);
	if (sim->asleep && atomic_exchange(&sim->asleep, false))
		sem_post(&sim->wake);
}

void npusim_halt(struct npusim *sim, enum npu_status status)
{
	sim->halt_status = status;
	sim->state = NPU_STATE_HALTED;
	sim->signals |= 1U << NPU_VECTOR_ADMIN;
}

void npusim_notify(struct npusim *sim, struct npusim_ring_regs *regs, unsigned int vector)
{
	uint64_t notify = regs->notify;

	if (notify && (int32_t)(npusim_get(&regs->done) - (uint32_t)notify) >= 0 &&
	    atomic_compare_exchange_strong(&regs->notify, &notify, 0))
		sim->signals |= 1U << vector;
}

/* Gives the host one of the interrupts and link faults that wait for it. */
static void signal_host(struct npusim *sim)
{
	unsigned int signal = __builtin_ctz(sim->signals);
	bool lost = signal < NPU_NUM_VECTORS && sim->faults.lost_interrupts;

	if (!npusim_lock_host(sim))
		return;
	sim->signals &= ~(1U << signal);
	sim->faults.lost_interrupts -= lost;

	/* An MSI is a write to where the guest says, so it can even reset this device. */
	pthread_mutex_unlock(&sim->lock);
	if (signal < NPU_NUM_VECTORS && !lost)
		sim->host.interrupt(sim->opaque, signal);
	else if (signal >= NPU_NUM_VECTORS && sim->host.link_fault)
		sim->host.link_fault(sim->opaque, signal - NPU_NUM_VECTORS);
	npusim_unlock_host(sim);
	pthread_mutex_lock(&sim->lock);
}

static void take_events(struct npusim *sim)
{
	uint32_t events = npusim_get(&sim->events) ? atomic_exchange(&sim->events, 0) : 0;

	for (events &= ~NPUSIM_EVENT_LOOK; events; events &= events - 1) {
		size_t word = __builtin_ctz(events);

		for (uint64_t bits = atomic_exchange(&sim->rung[word], 0); bits; bits &= bits - 1)
			npusim_queue_rung(sim, &sim->queues[word * 64 + __builtin_ctzll(bits)]);
	}
}

static void start(struct npusim *sim)
{
	struct npusim_context *system = &sim->contexts[NPU_SYSTEM_CONTEXT];

	if (system->exists)
		npusim_context_close(system);
	npusim_context_open(sim, NPU_SYSTEM_CONTEXT, sim->system_root);
	sim->area = sim->system_area;
	sim->state = NPU_STATE_RUNNING;
}

/* Acts on NPU_REG_CONTROL. Returns whether there was anything to do. */
static bool obey_control(struct npusim *sim)
{
	uint32_t control = sim->control, state = npusim_get(&sim->state);

	if (control & NPU_CONTROL_RESET && sim->faults.hang != NPUSIM_HANG_HARD) {
		npusim_clear(sim);
	} else if (sim->faults.hang) {
		return false;
	} else if (state == NPU_STATE_STOPPED && control & NPU_CONTROL_ENABLE) {
		start(sim);
	} else if (state == NPU_STATE_RUNNING && !(control & NPU_CONTROL_ENABLE)) {
		if (npusim_park(sim))
			sim->state = NPU_STATE_STOPPED;
	} else {
		return false;
	}
	return true;
}

/* Returns whether there was anything to do. */
static bool step(struct npusim *sim)
{
	struct npusim_share *share;
	bool stalled;

	/* Doorbells first: an admin command rung before one of them is then sure to be seen. */
	take_events(sim);
	stalled = npusim_faults_stalled(&sim->faults);
	if (sim->paused)
		return false;
	if (obey_control(sim))
		return true;

	npusim_notify(sim, &sim->admin, NPU_VECTOR_ADMIN);
	if (sim->signals) {
		signal_host(sim);
		return true;
	}
	if (npusim_get(&sim->state) != NPU_STATE_RUNNING || sim->faults.hang)
		return false;

	if (sim->leaves > MAX_LEAVES)
		npusim_mem_forget_dma(sim, 0, UINT64_MAX);
	if (npusim_admin_step(sim))
		return true;
	if (stalled)
		return false;

	share = npusim_arbiter_pick(&sim->arbiter);
	if (share)
		npusim_queue_step(sim, container_of(share, struct npusim_queue, share));
	return share;
}

/* Returns whether an event came. */
static bool spin(struct npusim *sim)
{
	uint64_t start_ns = npusim_now();

	for (uint64_t spent = 0; spent < SPIN_NS; spent = npusim_now() - start_ns) {
		for (int i = 0; i < 32; i++) {
			if (npusim_get(&sim->events))
				return true;
			npusim_relax();
		}
		if (spent > SELFISH_NS)
			sched_yield();
	}
	return false;
}

/* Waits for an event, or until @deadline if that is not 0. */
static void idle(struct npusim *sim, uint64_t deadline)
{
	struct timespec until = { deadline / NS_PER_S, deadline % NS_PER_S };

	if (spin(sim))
		return;

	sim->asleep = true;
	if (!sim->events &&
	    !(deadline ? sem_clockwait(&sim->wake, CLOCK_MONOTONIC, &until) : sem_wait(&sim->wake)))
		return;
	/* If a poster has already cleared @asleep, its token must be collected. */
	if (!atomic_exchange(&sim->asleep, false))
		while (sem_wait(&sim->wake))
			;
}

void *npusim_engine(void *arg)
{
	struct npusim *sim = arg;

	pthread_setname_np(pthread_self(), "npu-engine");
	if (sim->host.thread_start)
		sim->host.thread_start(sim->opaque);

	pthread_mutex_lock(&sim->lock);
	while (!sim->quit) {
		bool busy = step(sim);
		uint64_t deadline = sim->faults.stalled_until;

		if (busy && !npusim_get(&sim->wanted))
			continue;

		pthread_mutex_unlock(&sim->lock);
		if (!busy)
			idle(sim, deadline);
		pthread_mutex_lock(&sim->turnstile);
		pthread_mutex_lock(&sim->lock);
		pthread_mutex_unlock(&sim->turnstile);
	}
	pthread_mutex_unlock(&sim->lock);

	if (sim->host.thread_stop)
		sim->host.thread_stop(sim->opaque);
	return NULL;
}

/* SPDX-License-Identifier: MIT */
/*
 * The device's state.
 *
 * Atomic fields are registers, which any thread touches without a lock. All
 * else belongs to whoever holds npusim.lock: the engine thread, except while it
 * sleeps, yields or waits for the host's lock.
 *
 * The host may reset the device or take its memory away while the engine waits
 * for that lock. So each step of the engine first gets every pointer that it
 * needs, and if that fails returns with nothing changed, to be tried again.
 */
#ifndef NPUSIM_DEVICE_H
#define NPUSIM_DEVICE_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include <npu/regs.h>

#include "arbiter.h"
#include "array/array.h"
#include "clocked/clocked.h"
#include "fault.h"
#include "sram.h"
#include "tlb.h"
#include "util.h"

#define NPUSIM_QUEUES	1024
#define NPUSIM_CONTEXTS 1024

/* A context's memory. */
struct npusim_mem {
	struct npusim *sim;
	uint16_t context;
	uint64_t root;
	struct npusim_tlb tlb;
};

struct npusim_context {
	bool exists;
	uint32_t queues;
	struct npusim_share shares[NPU_HW_NUM_PRIORITIES];
	struct npusim_mem mem;
};

/* The failure fields of a struct npu_completion. */
struct npusim_failure {
	uint64_t seqno;
	uint32_t status;
	uint32_t command;
	uint64_t address;
};

/**
 * struct npusim_job - The job at the head of a queue.
 * @begun: Its ring entry has been read.
 * @over: Only its completion is left to write.
 * @entry: That ring entry.
 * @command: Index of the first command of the current operation.
 * @fetched: Commands in @operation, or 0 if it is yet to be read.
 * @progress: How far that operation has come.
 * @counters: The job's cost so far.
 * @started_ns: When its first slice began, or 0.
 * @ended_ns: When its latest slice ended.
 * @operation: The device's own copy, which the client cannot change.
 */
struct npusim_job {
	bool begun;
	bool over;
	struct npu_ring_entry entry;
	uint32_t command;
	uint32_t fetched;
	struct npusim_progress progress;
	uint64_t counters[NPU_MAX_COUNTERS];
	uint64_t started_ns;
	uint64_t ended_ns;
	struct npu_command operation[NPU_MAX_CHAIN];
};

/* A doorbell, and the one-shot interrupt on the count that answers it. */
struct npusim_ring_regs {
	_Atomic uint32_t doorbell;
	_Atomic uint32_t done;
	_Atomic uint64_t notify; /* the threshold and NPUSIM_ARMED, or 0 */
};

#define NPUSIM_ARMED (1ULL << 32)

/* An empty ring with @count entries behind it. */
static inline void npusim_ring_regs_init(struct npusim_ring_regs *regs, uint32_t count)
{
	regs->doorbell = count;
	regs->done = count;
	regs->notify = 0;
}

/**
 * struct npusim_queue - A ring of jobs.
 * @regs: Its doorbell and interrupt.
 * @exists: Between NPU_ADMIN_QUEUE_CREATE and NPU_ADMIN_QUEUE_DESTROY.
 * @engine_ns: NPU_QREG_ENGINE_NS.
 * @context: The address space of its jobs.
 * @share: Its place in the arbiter.
 * @area: Address of its struct npu_queue_area.
 * @completions: Address of its completions.
 * @time_limit_ns: Engine time that one job may use.
 * @completed: The last job that is complete.
 * @tail: The doorbell, as it was before the admin ring was last found empty.
 * @failure: The failure that cancels its jobs, if @failure.seqno is not 0.
 * @job: Job @completed + 1.
 */
struct npusim_queue {
	struct npusim_ring_regs regs;
	atomic_bool exists;
	_Atomic uint64_t engine_ns;
	struct npusim_context *context;
	struct npusim_share share;
	uint64_t area;
	uint64_t completions;
	uint64_t time_limit_ns;
	uint64_t completed;
	uint32_t tail;
	struct npusim_failure failure;
	struct npusim_job job;
};

#define NPUSIM_USES_HELD      512
#define NPUSIM_USES_HASH_BITS 12

/**
 * struct npusim_use_log - Weight uses on their way to the driver.
 * @held: Records in the order of their first use.
 * @count: Entries in @held.
 * @due: They must go out before the next job completes.
 * @recent: For each hash of a tile's address, the entry of @held to merge into.
 * @written: Records put in the log so far.
 */
struct npusim_use_log {
	struct npu_weight_use held[NPUSIM_USES_HELD + NPU_MAX_CHAIN];
	uint32_t count;
	bool due;
	uint16_t recent[1 << NPUSIM_USES_HASH_BITS];
	uint32_t written;
};

/* Bits of npusim.events. Bit n below these stands for npusim.rung[n]. */
#define NPUSIM_RUNG_WORDS (NPUSIM_QUEUES / 64)
#define NPUSIM_EVENT_LOOK (1U << NPUSIM_RUNG_WORDS) /* some other register or request */

#define NPUSIM_SIGNAL_LINK(fault) (1U << (NPU_NUM_VECTORS + (fault)))

/**
 * struct npusim - A device.
 * @events: What has happened since the engine last looked. It spins on this.
 * @asleep: The engine waits for @wake.
 * @rung: A bit for each queue whose registers were written.
 * @control: NPU_REG_CONTROL.
 * @state: NPU_REG_STATE.
 * @halt_status: NPU_REG_HALT_STATUS.
 * @access_error: NPU_REG_ACCESS_ERROR.
 * @uses_read: NPU_REG_USES_READ.
 * @system_root: NPU_REG_SYSTEM_ROOT.
 * @system_area: NPU_REG_SYSTEM_AREA.
 * @admin: The admin ring's doorbell and interrupt.
 * @progress: NPU_REG_PROGRESS.
 * @active_queue: NPU_REG_ACTIVE_QUEUE.
 * @totals: NPU_REG_COUNTER().
 * @faults_struck: npusim_faults_struck().
 * @config: What the device was made as.
 * @host: What it is plugged into.
 * @opaque: The argument of @host's functions.
 * @contexts: NPUSIM_CONTEXTS of them.
 * @queues: NPUSIM_QUEUES of them.
 * @thread: The engine.
 * @wake: Ends its sleep.
 * @turnstile: Held on the way to @lock, so that the engine cannot retake that at once.
 * @wanted: The host is waiting for @lock.
 * @lock: Protects all below.
 * @epoch: Changes whenever the host has held @lock.
 * @paused: The engine may do nothing.
 * @quit: The engine must end.
 * @signals: A bit for each vector that is yet to be raised, then NPUSIM_SIGNAL_LINK().
 * @area: @system_area, as it was when the device was enabled.
 * @fault_address: Where the last translation failed.
 * @leaves: Leaves in all TLBs together.
 * @written: Pages that npusim_host.written has yet to hear of. The last links to itself.
 * @running: The queue whose save area says NPU_SAVE_RUNNING, or NULL.
 * @loaded: @array holds the current operation of that queue's job.
 * @array: What computes.
 * @clocked: What steps it, if the engine is the clocked one.
 * @arbiter: What picks the queue.
 * @sram: The weight SRAM.
 * @uses: The weight-use log.
 * @faults: What the host has broken.
 */
struct npusim {
	_Atomic uint32_t events;
	atomic_bool asleep;
	_Atomic uint64_t rung[NPUSIM_RUNG_WORDS];

	_Atomic uint32_t control;
	_Atomic uint32_t state;
	_Atomic uint32_t halt_status;
	_Atomic uint32_t access_error;
	_Atomic uint32_t uses_read;
	_Atomic uint64_t system_root;
	_Atomic uint64_t system_area;
	struct npusim_ring_regs admin;

	/* The engine writes these all the time: keep them out of the doorbell's cache lines. */
	_Alignas(64) _Atomic uint32_t progress;
	_Atomic uint32_t active_queue;
	_Atomic uint64_t totals[NPU_NUM_COUNTERS];
	_Atomic uint64_t faults_struck;

	_Alignas(64) struct npusim_config config;
	struct npusim_host host;
	void *opaque;
	struct npusim_context *contexts;
	struct npusim_queue *queues;
	pthread_t thread;
	sem_t wake;
	pthread_mutex_t turnstile;
	atomic_bool wanted;

	_Alignas(64) pthread_mutex_t lock;
	uint64_t epoch;
	bool paused;
	bool quit;
	uint32_t signals;
	uint64_t area;
	uint64_t fault_address;
	size_t leaves;
	struct npusim_page *written;
	struct npusim_queue *running;
	bool loaded;
	struct npusim_array *array;
	struct npusim_clocked *clocked;
	struct npusim_arbiter arbiter;
	struct npusim_sram sram;
	struct npusim_use_log uses;
	struct npusim_faults faults;
};

/* For registers that one thread writes and that order nothing. */
#define npusim_get(reg)	       atomic_load_explicit(reg, memory_order_relaxed)
#define npusim_set(reg, value) atomic_store_explicit(reg, value, memory_order_relaxed)
#define npusim_add(reg, value) npusim_set(reg, npusim_get(reg) + (value))

/* device.c */
void npusim_clear(struct npusim *sim);
/* Takes the host's lock. Fails, without it, if the host changed anything meanwhile. */
bool npusim_lock_host(struct npusim *sim);
void npusim_unlock_host(struct npusim *sim);

/* engine.c */
void *npusim_engine(void *arg);
void npusim_post(struct npusim *sim, uint32_t event);
void npusim_halt(struct npusim *sim, enum npu_status status);
/* Requests @vector if @regs asks for it by now. */
void npusim_notify(struct npusim *sim, struct npusim_ring_regs *regs, unsigned int vector);

/* admin.c */
void npusim_context_open(struct npusim *sim, uint32_t id, uint64_t root);
void npusim_context_close(struct npusim_context *context);
void npusim_queue_close(struct npusim_queue *queue);
/* Runs some admin commands. Returns whether there were any to run. */
bool npusim_admin_step(struct npusim *sim);

/* queue.c */
/* Job @seqno's record in the ring at @completions, or NULL if the step must end. */
struct npu_completion *npusim_completion(struct npusim *sim, uint64_t completions, uint64_t seqno);
/* Takes note of what was written to @queue's registers. */
void npusim_queue_rung(struct npusim *sim, struct npusim_queue *queue);
/* Runs a slice of @queue's first job. */
void npusim_queue_step(struct npusim *sim, struct npusim_queue *queue);
/* Saves the running job, if there is one. Returns whether that is done. */
bool npusim_park(struct npusim *sim);

/* mem.c */
/* The rest of the page at @va in context 0, or NULL if the step must end. */
void *npusim_system(struct npusim *sim, uint64_t va, bool write);
#define NPUSIM_SYSTEM_FIELD(sim, field) \
	npusim_system(sim, (sim)->area + offsetof(struct npu_system_area, field), true)
void npusim_mem_invalidate(struct npusim_mem *mem, uint64_t first, uint64_t last);
void npusim_mem_forget_dma(struct npusim *sim, uint64_t first, uint64_t last);
void npusim_mem_report_writes(struct npusim *sim);

/* uselog.c */
/* Writes out the records that are due. Returns whether that is done. */
bool npusim_uses_flush(struct npusim *sim);

#endif /* NPUSIM_DEVICE_H */

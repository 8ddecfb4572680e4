/* SPDX-License-Identifier: MIT */
#ifndef NPU_QUEUE_H
#define NPU_QUEUE_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include <npu/completion.h>

#include "backend.h"

/* A caller's queues on one handle: a bit each in &npu_command_block.queues. */
#define NPU_MAX_QUEUES 64
/* How many failures a queue remembers. */
#define NPU_MAX_FAILURES 256

#define NSEC_PER_SEC 1000000000

/**
 * struct npu_failure - A failed job, and those behind it that it cancelled.
 * @first: The job.
 * @last: The last one known to be cancelled, or @first.
 * @status: An enum npu_status.
 * @command: The command at fault.
 * @address: As in &struct npu_completion.
 */
struct npu_failure {
	uint64_t first;
	uint64_t last;
	uint32_t status;
	uint32_t command;
	uint64_t address;
};

/**
 * struct npu_history - The outcome of jobs, for longer than the device keeps it.
 * @lock: Protects the rest. Nothing nests inside it.
 * @collected: The jobs up to here have been looked at. A completion is never
 *	overwritten before that.
 * @forgotten: For jobs up to here, @failures no longer tells.
 * @nr_failures: How many there have ever been.
 * @failures: The latest, oldest first, as a ring.
 */
struct npu_history {
	pthread_mutex_t lock;
	_Atomic uint64_t collected;
	uint64_t forgotten;
	uint64_t nr_failures;
	struct npu_failure failures[NPU_MAX_FAILURES];
};

/**
 * struct npu_queue - A queue.
 * @dev: Its device.
 * @id: The backend's name for it.
 * @serial: Counts the handle's queues from 1.
 * @completions: Written by the device.
 * @submitted: The last job. It counts a job from before the driver has it.
 * @unspun_waits: How many more waits are to sleep almost at once. Only a hint.
 * @mark: What npu_queues_mark() noted. Under the device's lock.
 * @slot: Its index in &npu_device.slots, or -1 for the queue of a blocking call.
 * @link: In &npu_device.queues.
 * @submit_lock: Orders submits, and protects the three fields below. Not held while waiting.
 * @resumed_at: The last job that ran in spite of a failure before it.
 * @resume: A failure since then has been reported, so the next job is to run.
 * @eventfd: What npu_queue_fd() gave, or -1.
 * @history: Blocking calls have one job at a time, and keep only its @collected.
 */
struct npu_queue {
	struct npu_device *dev;
	uint32_t id;
	uint64_t serial;
	const struct npu_completion *completions;
	_Atomic uint64_t submitted;
	atomic_uint unspun_waits;
	uint64_t mark;
	int slot;
	LIST_ENTRY(npu_queue) link;

	pthread_mutex_t submit_lock;
	uint64_t resumed_at;
	bool resume;
	int eventfd;

	struct npu_history history;
};

/**
 * struct npu_queue_slot - A place for a caller's queue.
 * @queue: The queue, or NULL.
 * @base: Jobs that earlier queues in this slot took.
 *
 * A slot and @base + seqno make a ticket: a name for a job that outlives its queue.
 */
struct npu_queue_slot {
	struct npu_queue *queue;
	uint64_t base;
};

static inline const struct npu_completion *npu_completion_of(const struct npu_queue *queue,
							     uint64_t seqno)
{
	return &queue->completions[seqno % NPU_QUEUE_DEPTH];
}

static inline bool npu_job_complete(const struct npu_queue *queue, uint64_t seqno)
{
	/*
	 * Only the job's own number counts, since a faulty device can write any. In
	 * this order, because a later job's record may be replacing it.
	 */
	return __atomic_load_n(&npu_completion_of(queue, seqno)->seqno, __ATOMIC_ACQUIRE) ==
		       seqno ||
	       atomic_load_explicit(&queue->history.collected, memory_order_acquire) >= seqno;
}

/* Creates a queue, in a slot if it is @for_caller, or leaves a message. */
int npu_queue_open(struct npu_device *dev, const char *op, enum drm_npu_priority priority,
		   bool for_caller, struct npu_queue **queue);
void npu_queue_destroy_all(struct npu_device *dev);

/* How many queues a caller may create. */
unsigned int npu_queue_limit(const struct npu_device *dev);

/* The three calls below need the device's lock. */
bool npu_ticket_complete(const struct npu_device *dev, unsigned int slot, uint64_t ticket);
/* Notes the jobs submitted so far, on all queues, and tells when they are complete. */
void npu_queues_mark(struct npu_device *dev);
bool npu_queues_passed_mark(const struct npu_device *dev);

int64_t npu_now(void);

/* The CLOCK_MONOTONIC time in @timeout_ns, or the end of time if that is negative. */
int64_t npu_deadline(int64_t timeout_ns);

/* Spins, then sleeps, until a job is complete. Leaves no message. */
int npu_job_await(struct npu_queue *queue, uint64_t seqno, int64_t timeout_ns);

/* Adds the jobs up to @seqno, which are complete, to the history. */
void npu_history_collect(struct npu_queue *queue, uint64_t seqno);

/* For a complete job: 0 if it succeeded, 1 and @failure if not, -ESTALE if that is forgotten. */
int npu_job_outcome(struct npu_queue *queue, uint64_t seqno, struct npu_failure *failure);

/* Finds the first failure from job @from on, up to the complete job @to. */
bool npu_history_first_failure(struct npu_queue *queue, uint64_t from, uint64_t to,
			       struct npu_failure *failure);

struct npu_failure npu_failure_from(const struct npu_completion *completion);

/* Leaves a message that starts with @what, and returns the errno for @failure. */
int npu_failure_report(const struct npu_failure *failure, const char *what);

#endif /* NPU_QUEUE_H */

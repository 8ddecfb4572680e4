/* SPDX-License-Identifier: MIT */
/* Recorded programs, queues and fences: the asynchronous layer. Include <npu.h>. */
#ifndef LIBNPU_QUEUE_H
#define LIBNPU_QUEUE_H

#include <libnpu/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Operations recorded with npu_record_*(), to run in order as one job, any number of times. */
struct npu_program;
/* Runs jobs in order. Different queues take turns on the engine. */
struct npu_queue;
/* A DRM syncobj, binary or timeline. Not available on "sim". */
struct npu_sync;

int npu_program_create(struct npu_device *dev, struct npu_program **program);
void npu_program_destroy(struct npu_program *program);

/**
 * npu_program_reset() - Empty a program, keeping its memory for the next recording.
 * @program: The program. Its jobs that are still running are not disturbed.
 */
int npu_program_reset(struct npu_program *program);

enum npu_priority {
	NPU_PRIORITY_NORMAL,
	NPU_PRIORITY_LOW,
	NPU_PRIORITY_HIGH, /* needs CAP_SYS_NICE */
};

int npu_queue_create(struct npu_device *dev, enum npu_priority priority, struct npu_queue **queue);

/* Cancels the queue's unfinished jobs. */
void npu_queue_destroy(struct npu_queue *queue);

/**
 * npu_queue_fd() - A descriptor for poll(), readable after jobs complete.
 * @queue: The queue, which owns the descriptor.
 *
 * It is a non-blocking eventfd: read 8 bytes to clear it, then check jobs with npu_wait().
 */
int npu_queue_fd(struct npu_queue *queue);

/* A submitted job. It is a plain value: there is nothing to free. */
struct npu_job {
	struct npu_queue *queue;
	uint64_t seqno;
};

/* A point on a timeline syncobj, or with point 0 a binary one. */
struct npu_sync_point {
	struct npu_sync *sync;
	uint64_t point;
};

/* Return -EAGAIN instead of waiting for room in the queue. */
#define NPU_SUBMIT_NONBLOCK 0x1

/**
 * struct npu_submit_desc - How a job is ordered against other work.
 * @after: Jobs of this device that must succeed first.
 * @num_after: Entries in @after.
 * @wait: Fences that must signal first.
 * @num_wait: Entries in @wait.
 * @signal: Syncobjs that receive the job's fence.
 * @num_signal: Entries in @signal.
 * @flags: NPU_SUBMIT_*.
 */
struct npu_submit_desc {
	const struct npu_job *after;
	size_t num_after;
	const struct npu_sync_point *wait;
	size_t num_wait;
	const struct npu_sync_point *signal;
	size_t num_signal;
	uint64_t flags;
};

int npu_submit_sized(struct npu_queue *queue, struct npu_program *program,
		     const struct npu_submit_desc *desc, size_t size, struct npu_job *job);

/**
 * npu_submit() - Queue a program.
 * @queue: The queue.
 * @program: The program, or NULL for a job that only waits and signals.
 * @desc: Options, or NULL.
 * @job: Receives the job. May be NULL.
 */
static inline int npu_submit(struct npu_queue *queue, struct npu_program *program,
			     const struct npu_submit_desc *desc, struct npu_job *job)
{
	return npu_submit_sized(queue, program, desc, sizeof(*desc), job);
}

#define NPU_FOREVER (-1)

/**
 * npu_wait() - Wait for a job: a short spin, then sleep.
 * @job: The job.
 * @timeout_ns: How long to wait. 0 polls, NPU_FOREVER never gives up.
 *
 * A failed job cancels those submitted behind it, until a wait has reported
 * the failure. Jobs submitted after that run again.
 *
 * Return: 0, -ETIME if the job is not complete, -ECANCELED if another's failure
 * cancelled it, or its own error.
 */
int npu_wait(struct npu_job job, int64_t timeout_ns);

/* Waits for all that was submitted to @queue, and reports the first failure not yet reported. */
int npu_queue_finish(struct npu_queue *queue);

/* Runs @program and waits for it, like the one-call layer. */
int npu_run(struct npu_program *program);

int npu_job_stats_sized(struct npu_job job, struct npu_stats *stats, size_t size);

/**
 * npu_job_stats() - What a complete job cost.
 * @job: The job.
 * @stats: Receives its counters.
 *
 * Return: 0, -ETIME if it is not complete, or -ESTALE once &npu_info.queue_depth later jobs are.
 */
static inline int npu_job_stats(struct npu_job job, struct npu_stats *stats)
{
	return npu_job_stats_sized(job, stats, sizeof(*stats));
}

int npu_sync_create(struct npu_device *dev, struct npu_sync **sync);
void npu_sync_destroy(struct npu_sync *sync);
int npu_sync_signal(struct npu_sync *sync, uint64_t point);
int npu_sync_reset(struct npu_sync *sync);
/* Returns 0 or -ETIME. A fence signals even if its job failed: npu_wait() gives the status. */
int npu_sync_wait(struct npu_sync *sync, uint64_t point, int64_t timeout_ns);
/* Gives the last point of a timeline that has signalled. */
int npu_sync_query(struct npu_sync *sync, uint64_t *point);
/* Share the syncobj itself. Export returns a new descriptor. */
int npu_sync_export(struct npu_sync *sync);
int npu_sync_import(struct npu_device *dev, int fd, struct npu_sync **sync);
/* Share the fence at one point, as a sync_file. Export returns a new descriptor. */
int npu_sync_export_file(struct npu_sync *sync, uint64_t point);
int npu_sync_import_file(struct npu_sync *sync, uint64_t point, int fd);

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_QUEUE_H */

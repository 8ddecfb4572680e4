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

/**
 * npu_program_create() - Create an empty program.
 * @dev: The device.
 * @program: Receives the program.
 *
 * Return: 0 or -ENOMEM.
 */
int npu_program_create(struct npu_device *dev, struct npu_program **program);

/**
 * npu_program_destroy() - Free a program.
 * @program: The program, or NULL. Its jobs that are still running are not disturbed.
 */
void npu_program_destroy(struct npu_program *program);

/**
 * npu_program_reset() - Empty a program, keeping its memory for the next recording.
 * @program: The program. Its jobs that are still running are not disturbed.
 *
 * Return: 0, or -ENOMEM with the program unchanged.
 */
int npu_program_reset(struct npu_program *program);

/**
 * npu_program_commands() - The device's form of a program, which "npu disasm" can read from a file.
 * @program: The program.
 * @commands: Receives the bytes, which are good until the program changes.
 * @size: Receives how many there are.
 *
 * Return: 0, or -EINVAL for NULL.
 */
int npu_program_commands(struct npu_program *program, const void **commands, size_t *size);

/**
 * enum npu_priority - A queue's share of the engine when others want it too.
 * @NPU_PRIORITY_NORMAL: Weight 4. Blocking calls run at this priority.
 * @NPU_PRIORITY_LOW: Weight 1.
 * @NPU_PRIORITY_HIGH: Weight 16. Needs CAP_SYS_NICE, except on "sim".
 */
enum npu_priority {
	NPU_PRIORITY_NORMAL,
	NPU_PRIORITY_LOW,
	NPU_PRIORITY_HIGH,
};

/**
 * npu_queue_create() - Create a queue.
 * @dev: The device.
 * @priority: Its priority.
 * @queue: Receives the queue.
 *
 * Return: 0, -EACCES without permission for @priority, or -ENOSPC past
 * &npu_info.max_queues or if the device has none left.
 */
int npu_queue_create(struct npu_device *dev, enum npu_priority priority, struct npu_queue **queue);

/**
 * npu_queue_destroy() - Cancel a queue's unfinished jobs, and free it.
 * @queue: The queue, or NULL. No other call on it or its jobs may be in progress.
 *
 * Jobs of other queues that wait for the cancelled ones are cancelled too.
 */
void npu_queue_destroy(struct npu_queue *queue);

/**
 * npu_queue_fd() - A descriptor for poll(), readable after jobs complete.
 * @queue: The queue, which owns the descriptor.
 *
 * It is a non-blocking eventfd: read 8 bytes to clear it, then check jobs with npu_wait().
 *
 * Return: The descriptor, the same each time, or a negative errno.
 */
int npu_queue_fd(struct npu_queue *queue);

/**
 * struct npu_job - A submitted job. A plain value, good for as long as its queue.
 * @queue: Its queue.
 * @seqno: Its number there, counting from 1.
 */
struct npu_job {
	struct npu_queue *queue;
	uint64_t seqno;
};

/**
 * struct npu_sync_point - A fence in a syncobj.
 * @sync: The syncobj.
 * @point: A point on its timeline, or 0 if it is binary.
 */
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
 * @wait: Fences that must signal first. Whatever signals them has been submitted already.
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
 *
 * If the queue is full, this sleeps until there is room. Signal handlers run
 * meanwhile, and the wait goes on.
 *
 * Return: 0, -EAGAIN if the queue is full and NPU_SUBMIT_NONBLOCK is set,
 * -ESTALE if memory or weights of @program have been freed, or -EXDEV if
 * something belongs to another handle. On failure nothing is queued.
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
 * Signals do not end the wait. A job may be waited for any number of times.
 *
 * Return: 0, -ETIME if the job is not complete, -ECANCELED if another's failure
 * cancelled it, or its own error. -ESTALE if 256 later jobs of the queue have
 * failed, and the outcome is no longer known.
 */
int npu_wait(struct npu_job job, int64_t timeout_ns);

/**
 * npu_queue_finish() - Wait for all that has been submitted to a queue.
 * @queue: The queue.
 *
 * Return: 0, or the error of the first failed job that no wait has reported yet. This
 * reports it, as npu_wait() would.
 */
int npu_queue_finish(struct npu_queue *queue);

/**
 * npu_run() - Run a program and wait for it, with no queue.
 * @program: The program.
 *
 * Like npu_matmul(), it is ordered against no queue, and its failure affects no other
 * job.
 *
 * Return: 0, -ESTALE if memory or weights of @program have been freed, or the job's
 * error.
 */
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

/**
 * npu_sync_create() - Create a syncobj that holds no fence.
 * @dev: The device.
 * @sync: Receives the syncobj. Use it either as a binary one or as a timeline.
 *
 * Return: 0, or -EOPNOTSUPP on "sim".
 */
int npu_sync_create(struct npu_device *dev, struct npu_sync **sync);

/**
 * npu_sync_destroy() - Free a syncobj. Jobs and exports keep its fences.
 * @sync: The syncobj, or NULL.
 */
void npu_sync_destroy(struct npu_sync *sync);

/**
 * npu_sync_signal() - Put a signalled fence in a syncobj.
 * @sync: The syncobj.
 * @point: A point on its timeline, or 0 if it is binary.
 *
 * Return: 0 or a negative errno.
 */
int npu_sync_signal(struct npu_sync *sync, uint64_t point);

/**
 * npu_sync_reset() - Take away a syncobj's fences.
 * @sync: The syncobj.
 *
 * Return: 0 or a negative errno.
 */
int npu_sync_reset(struct npu_sync *sync);

/**
 * npu_sync_wait() - Wait for a fence to be put in a syncobj, and to signal.
 * @sync: The syncobj.
 * @point: A point on its timeline, or 0 if it is binary.
 * @timeout_ns: As for npu_wait().
 *
 * A fence signals even if its job failed: npu_wait() gives the status.
 *
 * Return: 0 or -ETIME.
 */
int npu_sync_wait(struct npu_sync *sync, uint64_t point, int64_t timeout_ns);

/**
 * npu_sync_query() - How far a timeline has come.
 * @sync: The syncobj.
 * @point: Receives the last point that has signalled, or 0.
 *
 * Return: 0 or a negative errno.
 */
int npu_sync_query(struct npu_sync *sync, uint64_t *point);

/**
 * npu_sync_export() - Share a syncobj itself, with its future fences.
 * @sync: The syncobj.
 *
 * Return: A new close-on-exec descriptor, or a negative errno.
 */
int npu_sync_export(struct npu_sync *sync);

/**
 * npu_sync_import() - Use a syncobj that any DRM device has exported.
 * @dev: The device.
 * @fd: The syncobj. It stays the caller's.
 * @sync: Receives the syncobj.
 *
 * Return: 0, -EINVAL if @fd is something else, or -EOPNOTSUPP on "sim".
 */
int npu_sync_import(struct npu_device *dev, int fd, struct npu_sync **sync);

/**
 * npu_sync_export_file() - Share one fence as a sync_file, which poll() can wait for.
 * @sync: The syncobj.
 * @point: A point on its timeline, or 0 if it is binary.
 *
 * Return: A new close-on-exec descriptor, or -EINVAL if there is no fence at @point.
 */
int npu_sync_export_file(struct npu_sync *sync, uint64_t point);

/**
 * npu_sync_import_file() - Put a sync_file's fence in a syncobj.
 * @sync: The syncobj.
 * @point: A point on its timeline, or 0 if it is binary.
 * @fd: The sync_file. It stays the caller's.
 *
 * Return: 0, or -EINVAL if @fd is something else.
 */
int npu_sync_import_file(struct npu_sync *sync, uint64_t point, int fd);

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_QUEUE_H */

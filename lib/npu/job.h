/* SPDX-License-Identifier: MIT */
/* The one way from a program to the driver. */
#ifndef NPU_JOB_H
#define NPU_JOB_H

#include "device.h"
#include "program.h"

/* Refuses a job that npu_submit() did not give. */
int npu_job_check(struct npu_job job, const char *op);

int npu_job_refused(const char *op, const struct drm_npu_submit *job, int err);

/*
 * Makes @program, or NULL, the next job of @queue, which has room and which
 * the caller has to itself. @job brings flags and syncs, and receives the seqno.
 */
static inline int npu_job_push(struct npu_queue *queue, struct npu_program *program, const char *op,
			       struct drm_npu_submit *job)
{
	uint64_t seqno = atomic_load_explicit(&queue->submitted, memory_order_relaxed) + 1;
	int err = 0;

	/* Counted before the check, so that a free which the check misses waits for this job. */
	atomic_store_explicit(&queue->submitted, seqno, memory_order_relaxed);
	if (program && program->count) {
		job->commands = (uintptr_t)program->commands;
		job->num_commands = program->count;
		if (program->nr_references)
			err = npu_program_check_references(program, op);
	}
	if (likely(!err)) {
		job->queue = queue->id;
		if (unlikely(queue->dev->log))
			err = npu_log_submit(queue, job);
		else
			err = queue->dev->backend->submit(queue, job);
		if (likely(!err))
			return 0;
		npu_job_refused(op, job, err);
	}
	queue->submitted = seqno - 1;
	return err;
}

#endif /* NPU_JOB_H */

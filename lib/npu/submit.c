// SPDX-License-Identifier: MIT
/* Submitting to a caller's queue. */
#include <inttypes.h>
#include <stdlib.h>

#include "job.h"
#include "sync.h"

#define SYNCS_ON_STACK 16

int npu_job_refused(const char *op, const struct drm_npu_submit *job, int err)
{
	if (err == -EINVAL && job->num_syncs)
		return npu_fail(
			err,
			"%s: a syncobj to wait for has no fence at that point yet; submit what signals it first",
			op);
	return npu_fail_system(err, "%s: the driver refused the job", op);
}

static int add_dependency(struct npu_queue *queue, struct npu_job after, struct drm_npu_submit *job,
			  struct drm_npu_sync *syncs)
{
	struct npu_failure failure;
	int err = npu_job_check(after, "submit");

	if (err)
		return err;
	if (after.queue->dev != queue->dev)
		return npu_fail(-EXDEV,
				"submit: a job in after belongs to another device; use a syncobj");

	if (npu_job_complete(after.queue, after.seqno)) {
		int outcome = npu_job_outcome(after.queue, after.seqno, &failure);

		if (!outcome)
			return 0;
		if (outcome < 0)
			return npu_fail(outcome, "submit: job %" PRIu64 " in after is too old",
					after.seqno);
	}
	syncs[job->num_syncs++] = (struct drm_npu_sync){
		.op = DRM_NPU_SYNC_WAIT_JOB,
		.handle = after.queue->id,
		.point = after.seqno,
	};
	return 0;
}

static int add_points(struct npu_queue *queue, enum drm_npu_sync_op op,
		      const struct npu_sync_point *points, size_t count, struct drm_npu_submit *job,
		      struct drm_npu_sync *syncs)
{
	const char *name = op == DRM_NPU_SYNC_WAIT ? "wait" : "signal";

	for (size_t i = 0; i < count; i++) {
		if (!points[i].sync)
			return npu_fail(-EINVAL, "submit: %s[%zu].sync is NULL", name, i);
		if (points[i].sync->dev != queue->dev)
			return npu_fail(
				-EXDEV,
				"submit: %s[%zu] belongs to another device; export and import it",
				name, i);
		syncs[job->num_syncs++] = (struct drm_npu_sync){
			.op = op,
			.handle = points[i].sync->handle,
			.point = points[i].point,
		};
	}
	return 0;
}

static int check_options(const struct npu_device *dev, const struct npu_submit_desc *desc)
{
	size_t limit = dev->limits.max_syncs;

	if (desc->flags & ~(uint64_t)NPU_SUBMIT_NONBLOCK)
		return npu_fail(-EINVAL, "submit: unknown flags %#" PRIx64, desc->flags);
	if (desc->num_after > limit || desc->num_wait > limit || desc->num_signal > limit ||
	    desc->num_after + desc->num_wait + desc->num_signal > limit)
		return npu_fail(-E2BIG,
				"submit: after, wait and signal may have %zu entries in all",
				limit);
	if (desc->num_after && !desc->after)
		return npu_fail(-EINVAL, "submit: after is NULL");
	if (desc->num_wait && !desc->wait)
		return npu_fail(-EINVAL, "submit: wait is NULL");
	if (desc->num_signal && !desc->signal)
		return npu_fail(-EINVAL, "submit: signal is NULL");
	return 0;
}

/*
 * Returns with the submit lock held, unless it fails. The driver could wait
 * for room itself, but the outcome of the job that makes way must be noted
 * before the new one can overwrite it.
 */
static int lock_with_room(struct npu_queue *queue, bool block)
{
	for (;;) {
		uint64_t oldest;
		int err;

		pthread_mutex_lock(&queue->submit_lock);
		if (queue->submitted - queue->history.collected < NPU_QUEUE_DEPTH)
			return 0;
		oldest = queue->submitted + 1 - NPU_QUEUE_DEPTH;
		if (npu_job_complete(queue, oldest)) {
			npu_history_collect(queue, oldest);
			return 0;
		}
		pthread_mutex_unlock(&queue->submit_lock);

		if (!block)
			return npu_fail(-EAGAIN, "submit: the queue is full, with %d jobs",
					NPU_QUEUE_DEPTH);
		err = npu_job_await(queue, oldest, NPU_FOREVER);
		if (err)
			return npu_fail_system(err, "submit: waiting for room in the queue");
	}
}

static int submit(struct npu_queue *queue, struct npu_program *program, bool block,
		  struct drm_npu_submit *job)
{
	int err = lock_with_room(queue, block);

	if (err)
		return err;
	job->flags = queue->resume ? DRM_NPU_SUBMIT_RESUME : 0;
	err = npu_job_push(queue, program, "submit", job);
	if (!err && queue->resume) {
		queue->resume = false;
		queue->resumed_at = job->seqno;
	}
	if (!err && job->num_commands)
		npu_program_note_job(program, queue, job->seqno);
	pthread_mutex_unlock(&queue->submit_lock);
	return err;
}

static int submit_with_options(struct npu_queue *queue, struct npu_program *program,
			       const struct npu_submit_desc *desc, size_t size,
			       struct drm_npu_submit *job)
{
	struct drm_npu_sync on_stack[SYNCS_ON_STACK], *syncs = on_stack;
	struct npu_submit_desc copy;
	size_t count;
	int err = npu_sized_in("submit", &desc, size, &copy);

	err = err ?: check_options(queue->dev, desc);
	if (err)
		return err;
	count = desc->num_after + desc->num_wait + desc->num_signal;
	if (count > SYNCS_ON_STACK) {
		syncs = calloc(count, sizeof(*syncs));
		if (!syncs)
			return npu_fail_system(-ENOMEM, "submit");
	}

	for (size_t i = 0; i < desc->num_after && !err; i++)
		err = add_dependency(queue, desc->after[i], job, syncs);
	err = err ?: add_points(queue, DRM_NPU_SYNC_WAIT, desc->wait, desc->num_wait, job, syncs);
	if (!err)
		err = add_points(queue, DRM_NPU_SYNC_SIGNAL, desc->signal, desc->num_signal, job,
				 syncs);
	job->syncs = job->num_syncs ? (uintptr_t)syncs : 0;
	err = err ?: submit(queue, program, !(desc->flags & NPU_SUBMIT_NONBLOCK), job);

	job->syncs = 0;
	if (syncs != on_stack)
		free(syncs);
	return err;
}

int npu_submit_sized(struct npu_queue *queue, struct npu_program *program,
		     const struct npu_submit_desc *desc, size_t size, struct npu_job *job)
{
	struct drm_npu_submit args = {};
	int err = npu_object_check(queue, "submit", "the queue");

	if (err)
		return err;
	if (program && program->dev != queue->dev)
		return npu_fail(-EXDEV, "submit: the program belongs to another device");

	if (desc)
		err = submit_with_options(queue, program, desc, size, &args);
	else
		err = submit(queue, program, true, &args);
	if (!err && job)
		*job = (struct npu_job){ .queue = queue, .seqno = args.seqno };
	return err;
}

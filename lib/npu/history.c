// SPDX-License-Identifier: MIT
/* What became of jobs, and how to say so. */
#include <inttypes.h>

#include "device.h"

struct npu_failure npu_failure_from(const struct npu_completion *completion)
{
	return (struct npu_failure){
		.first = completion->failed_seqno,
		.last = completion->failed_seqno,
		.status = completion->status,
		.command = completion->command,
		.address = completion->address,
	};
}

int npu_failure_report(const struct npu_failure *failure, const char *what)
{
#define STATUS_ENTRY(name, value, error, text) [value] = { error, text },
	static const struct {
		int error;
		const char *text;
	} statuses[] = { NPU_STATUSES(STATUS_ENTRY) };
#undef STATUS_ENTRY
	const char *text;
	int err;

	if (failure->status == NPU_STATUS_OK || failure->status >= ARRAY_SIZE(statuses))
		return npu_fail(-EIO, "%s: the device reported status %" PRIu32, what,
				failure->status);
	err = -statuses[failure->status].error;
	text = statuses[failure->status].text;

	switch (failure->status) {
	case NPU_STATUS_READ_FAULT:
	case NPU_STATUS_WRITE_FAULT:
		return npu_fail(err, "%s: %s, %#" PRIx64 " (command %" PRIu32 ")", what, text,
				failure->address, failure->command);
	case NPU_STATUS_BAD_FIELD:
		return npu_fail(err, "%s: %s (byte %" PRIu64 " of command %" PRIu32 ")", what, text,
				failure->address, failure->command);
	case NPU_STATUS_DEPENDENCY:
	case NPU_STATUS_CANCELLED:
	case NPU_STATUS_NO_DEVICE:
		return npu_fail(err, "%s: %s", what, text);
	default:
		return npu_fail(err, "%s: %s (command %" PRIu32 ")", what, text, failure->command);
	}
}

static struct npu_failure *failure_at(struct npu_history *history, uint64_t index)
{
	return &history->failures[index % NPU_MAX_FAILURES];
}

static uint64_t oldest_failure(const struct npu_history *history)
{
	return history->nr_failures > NPU_MAX_FAILURES ? history->nr_failures - NPU_MAX_FAILURES :
							 0;
}

static void note_failure(struct npu_history *history, uint64_t seqno,
			 const struct npu_completion *completion)
{
	struct npu_failure *failure = failure_at(history, history->nr_failures - 1);
	/* A faulty device can blame a job that is yet to come. */
	uint64_t first = completion->failed_seqno < seqno ? completion->failed_seqno : seqno;

	if (failure->first != first) {
		failure = failure_at(history, history->nr_failures++);
		history->forgotten = failure->last;
		*failure = npu_failure_from(completion);
		failure->first = first;
	}
	failure->last = seqno;
}

static void collect_locked(struct npu_queue *queue, uint64_t last)
{
	struct npu_history *history = &queue->history;
	uint64_t seqno = atomic_load_explicit(&history->collected, memory_order_relaxed);

	while (seqno < last) {
		const struct npu_completion *completion = npu_completion_of(queue, ++seqno);

		if (completion->failed_seqno)
			note_failure(history, seqno, completion);
		if (unlikely(queue->dev->log))
			npu_log_done(queue, seqno);
	}
	atomic_store_explicit(&history->collected, seqno, memory_order_release);
}

void npu_history_collect(struct npu_queue *queue, uint64_t seqno)
{
	pthread_mutex_lock(&queue->history.lock);
	collect_locked(queue, seqno);
	pthread_mutex_unlock(&queue->history.lock);
}

/* The oldest failure that touches a job from @from to @to. */
static bool find_locked(struct npu_history *history, uint64_t from, uint64_t to,
			struct npu_failure *result)
{
	bool found = false;

	for (uint64_t i = history->nr_failures; i > oldest_failure(history); i--) {
		const struct npu_failure *failure = failure_at(history, i - 1);

		if (failure->last < from)
			break;
		if (failure->first <= to) {
			*result = *failure;
			found = true;
		}
	}
	return found;
}

bool npu_history_first_failure(struct npu_queue *queue, uint64_t from, uint64_t to,
			       struct npu_failure *failure)
{
	bool found;

	pthread_mutex_lock(&queue->history.lock);
	collect_locked(queue, to);
	found = find_locked(&queue->history, from, to, failure);
	pthread_mutex_unlock(&queue->history.lock);
	return found;
}

int npu_job_outcome(struct npu_queue *queue, uint64_t seqno, struct npu_failure *failure)
{
	struct npu_history *history = &queue->history;
	int outcome;

	pthread_mutex_lock(&history->lock);
	collect_locked(queue, seqno);
	if (seqno <= history->forgotten)
		outcome = -ESTALE;
	else
		outcome = find_locked(history, seqno, seqno, failure);
	pthread_mutex_unlock(&history->lock);
	return outcome;
}

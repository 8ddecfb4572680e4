// SPDX-License-Identifier: MIT
/* Waiting for jobs, and reporting their outcome. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "device.h"
#include "job.h"

/* A clock read can be a system call, or an access to an emulated timer. */
#define POLLS_PER_CLOCK_READ 4096
/* Waits that do not spin, after a spin that was in vain. */
#define UNSPUN_WAITS 32

int64_t npu_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

static int64_t add_timeout(int64_t start, int64_t timeout_ns)
{
	return timeout_ns < 0 || timeout_ns > INT64_MAX - start ? INT64_MAX : start + timeout_ns;
}

int64_t npu_deadline(int64_t timeout_ns)
{
	return add_timeout(npu_now(), timeout_ns);
}

/* No pause instruction: under an emulator each one leaves the translated code. */
static inline bool poll_briefly(const struct npu_queue *queue, uint64_t seqno)
{
	const __le64 *written = &npu_completion_of(queue, seqno)->seqno;

	for (unsigned int i = 0; i < POLLS_PER_CLOCK_READ; i++) {
		if (__atomic_load_n(written, __ATOMIC_ACQUIRE) == seqno)
			return true;
	}
	return npu_job_complete(queue, seqno);
}

static inline int spin_then_sleep(struct npu_queue *queue, uint64_t seqno, int64_t timeout_ns)
{
	struct npu_device *dev = queue->dev;
	int64_t now, deadline, spin_end;
	unsigned int unspun;
	int err;

	if (unlikely(!timeout_ns))
		return npu_job_complete(queue, seqno) ? 0 : -ETIME;
	if (poll_briefly(queue, seqno))
		return 0;

	now = npu_now();
	deadline = add_timeout(now, timeout_ns);
	unspun = atomic_load_explicit(&queue->unspun_waits, memory_order_relaxed);
	spin_end = now + (unspun ? 0 : dev->spin_ns);
	for (; now < spin_end && now < deadline; now = npu_now()) {
		if (poll_briefly(queue, seqno))
			return 0;
	}
	err = dev->backend->wait(queue, seqno, deadline);
	if (!npu_job_complete(queue, seqno))
		return err ?: -EIO;

	/*
	 * A short job that outlasted the spin was held up: by other jobs or, if
	 * the device is emulated and its host is busy, by the spin itself.
	 */
	if (unspun)
		unspun--;
	else if (npu_completion_of(queue, seqno)->counters[NPU_COUNTER_ENGINE_NS] <
		 (uint64_t)dev->spin_ns / 4)
		unspun = UNSPUN_WAITS;
	atomic_store_explicit(&queue->unspun_waits, unspun, memory_order_relaxed);
	return 0;
}

static __cold int await_logged(struct npu_queue *queue, uint64_t seqno, int64_t timeout_ns)
{
	int64_t begin_ns = npu_now();
	int err;

	if (npu_job_complete(queue, seqno))
		return 0;
	err = spin_then_sleep(queue, seqno, timeout_ns);
	if (!err)
		npu_log_wait(queue, seqno, begin_ns);
	return err;
}

int npu_job_await(struct npu_queue *queue, uint64_t seqno, int64_t timeout_ns)
{
	if (unlikely(queue->dev->log))
		return await_logged(queue, seqno, timeout_ns);
	return spin_then_sleep(queue, seqno, timeout_ns);
}

int npu_job_check(struct npu_job job, const char *op)
{
	int err = npu_object_check(job.queue, op, "the job's queue");

	if (!err && (!job.seqno || job.seqno > job.queue->submitted))
		return npu_fail(-EINVAL, "%s: job %" PRIu64 " was never submitted", op, job.seqno);
	return err;
}

static int await(struct npu_job job, const char *op, int64_t timeout_ns)
{
	int err = npu_job_await(job.queue, job.seqno, timeout_ns);

	if (err == -ETIME)
		return npu_fail(err, "%s: job %" PRIu64 " is not complete", op, job.seqno);
	if (err)
		return npu_fail_system(err, "%s: job %" PRIu64, op, job.seqno);
	npu_memory_reclaim(job.queue->dev);
	return 0;
}

/* Tells the caller why job @seqno failed, which lets the queue work again. */
static int report_locked(struct npu_queue *queue, const char *op, uint64_t seqno,
			 const struct npu_failure *failure)
{
	char what[128];

	if (failure->first >= queue->resumed_at)
		queue->resume = true;

	if (failure->first == seqno) {
		snprintf(what, sizeof(what), "%s: job %" PRIu64 " failed", op, seqno);
		return npu_failure_report(failure, what);
	}
	snprintf(what, sizeof(what), "%s: job %" PRIu64 " was cancelled, as job %" PRIu64 " failed",
		 op, seqno, failure->first);
	return npu_failure_report(failure, what) == -ENODEV ? -ENODEV : -ECANCELED;
}

int npu_wait(struct npu_job job, int64_t timeout_ns)
{
	struct npu_failure failure;
	int ret = npu_job_check(job, "wait") ?: await(job, "wait", timeout_ns);

	if (ret)
		return ret;
	ret = npu_job_outcome(job.queue, job.seqno, &failure);
	if (likely(!ret))
		return 0;
	if (ret < 0)
		return npu_fail(ret, "wait: job %" PRIu64 " is too old: %d failures have followed",
				job.seqno, NPU_MAX_FAILURES);

	pthread_mutex_lock(&job.queue->submit_lock);
	ret = report_locked(job.queue, "wait", job.seqno, &failure);
	pthread_mutex_unlock(&job.queue->submit_lock);
	return ret;
}

int npu_queue_finish(struct npu_queue *queue)
{
	static const char op[] = "queue_finish";
	struct npu_job last = { .queue = queue };
	struct npu_failure failure;
	int err = npu_object_check(queue, op, "the queue");

	if (err)
		return err;
	/* The lock keeps out a submit that is counted, but may yet fail. */
	pthread_mutex_lock(&queue->submit_lock);
	last.seqno = queue->submitted;
	pthread_mutex_unlock(&queue->submit_lock);
	err = await(last, op, NPU_FOREVER);
	if (err)
		return err;

	pthread_mutex_lock(&queue->submit_lock);
	if (!queue->resume &&
	    npu_history_first_failure(queue, queue->resumed_at, last.seqno, &failure))
		err = report_locked(queue, op, failure.first, &failure);
	pthread_mutex_unlock(&queue->submit_lock);
	return err;
}

int npu_job_stats_sized(struct npu_job job, struct npu_stats *stats, size_t size)
{
	static const char op[] = "job_stats";
	const struct npu_completion *completion;
	__u64 counters[NPU_NUM_COUNTERS];
	int err = npu_job_check(job, op) ?: await(job, op, 0);

	if (err)
		return err;
	completion = npu_completion_of(job.queue, job.seqno);
	memcpy(counters, completion->counters, sizeof(counters));
	atomic_thread_fence(memory_order_acquire);
	if (__atomic_load_n(&completion->seqno, __ATOMIC_RELAXED) != job.seqno)
		return npu_fail(-ESTALE, "%s: job %" PRIu64 " is not among its queue's last %d", op,
				job.seqno, NPU_QUEUE_DEPTH);
	return npu_stats_out(op, stats, size, counters);
}

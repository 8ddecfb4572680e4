// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "job.h"

void npu_call_pool_init(struct npu_device *dev)
{
	struct npu_call_pool *pool = &dev->calls;

	/* Most of the handle's queues are left to the caller. */
	pool->nr_calls = MIN(howmany(dev->limits.max_queues, 4), NPU_MAX_CALLS);
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->returned, NULL);
	for (unsigned int i = 0; i < pool->nr_calls; i++) {
		struct npu_call *call = &pool->calls[i];

		call->program.dev = dev;
		call->program.call = call;
		call->bit = 1U << i;
		pool->idle |= call->bit;
	}
}

void npu_call_pool_fini(struct npu_device *dev)
{
	struct npu_call_pool *pool = &dev->calls;

	for (unsigned int i = 0; i < pool->nr_calls; i++) {
		npu_program_fini(&pool->calls[i].program);
		npu_staging_drop(dev, &pool->calls[i].staging);
	}
	pthread_cond_destroy(&pool->returned);
	pthread_mutex_destroy(&pool->lock);
}

/* Takes the lowest idle one of @wanted, so that a lone thread always finds the same, warm call. */
static inline struct npu_call *try_borrow(struct npu_call_pool *pool, unsigned int wanted)
{
	unsigned int idle = pool->idle;

	while (idle & wanted) {
		unsigned int index = __builtin_ctz(idle & wanted);

		if (atomic_compare_exchange_weak(&pool->idle, &idle, idle & ~(1U << index)))
			return &pool->calls[index];
	}
	return NULL;
}

static __attribute__((cold)) struct npu_call *wait_to_borrow(struct npu_call_pool *pool,
							     unsigned int wanted)
{
	struct npu_call *call;

	pthread_mutex_lock(&pool->lock);
	pool->nr_waiting++;
	for (call = try_borrow(pool, wanted); !call; call = try_borrow(pool, wanted))
		pthread_cond_wait(&pool->returned, &pool->lock);
	pool->nr_waiting--;
	pthread_mutex_unlock(&pool->lock);
	return call;
}

static inline void give_back(struct npu_call_pool *pool, struct npu_call *call)
{
	pool->idle += call->bit;
	if (unlikely(pool->nr_waiting)) {
		pthread_mutex_lock(&pool->lock);
		pthread_cond_broadcast(&pool->returned);
		pthread_mutex_unlock(&pool->lock);
	}
}

/* Trades a call that has no queue, or NULL if all were busy, for one that is ready. */
static __attribute__((cold)) int borrow_slowly(struct npu_device *dev, const char *op,
					       struct npu_call **result)
{
	struct npu_call_pool *pool = &dev->calls;
	struct npu_call *call = *result ?: wait_to_borrow(pool, ~0U);

	while (!call->queue) {
		int err = npu_queue_open(dev, op, DRM_NPU_PRIORITY_NORMAL, false, &call->queue);
		bool was_first = call == pool->calls;

		if (!err)
			break;
		give_back(pool, call);
		if (was_first)
			return err;
		/* The device is out of queues, but threads can still take turns on the first. */
		call = wait_to_borrow(pool, pool->calls->bit);
	}
	*result = call;
	return 0;
}

static inline int borrow(struct npu_device *dev, const char *op, struct npu_call **call)
{
	*call = try_borrow(&dev->calls, ~0U);
	return likely(*call && (*call)->queue) ? 0 : borrow_slowly(dev, op, call);
}

static inline int run(struct npu_call *call, struct npu_program *program, const char *op)
{
	/* The job before was another call's, and its failure was reported there. */
	struct drm_npu_submit job = { .flags = DRM_NPU_SUBMIT_RESUME };
	const struct npu_completion *completion;
	struct npu_queue *queue = call->queue;
	int err = npu_job_push(queue, program, op, &job);

	if (unlikely(err))
		return err;
	err = npu_job_await(queue, job.seqno, NPU_FOREVER);
	if (unlikely(err)) {
		/* The job must not go on once its operands are the caller's again. */
		npu_queue_destroy(queue);
		call->queue = NULL;
		return npu_fail_system(err, "%s: waiting for the device", op);
	}

	if (unlikely(queue->dev->log))
		npu_log_done(queue, job.seqno);
	atomic_store_explicit(&queue->history.collected, job.seqno, memory_order_release);
	if (unlikely(atomic_load_explicit(&program->dev->memory.holding, memory_order_relaxed)))
		npu_memory_reclaim(program->dev);
	completion = npu_completion_of(queue, job.seqno);
	if (unlikely(completion->failed_seqno)) {
		struct npu_failure failure = npu_failure_from(completion);

		return npu_failure_report(&failure, op);
	}
	return 0;
}

int npu_call_begin(struct npu_device *dev, const char *op, struct npu_program **program)
{
	struct npu_call *call;
	int err = npu_device_usable(dev) ? 0 : npu_device_check(dev, op);

	err = err ?: borrow(dev, op, &call);
	if (unlikely(err))
		return err;
	call->program.op = op;
	call->program.count = 0;
	*program = &call->program;
	return 0;
}

static bool hoarding(const struct npu_call_pool *pool)
{
	return pool->staging_bytes > NPU_MAX_KEPT_STAGING;
}

/* Idle calls give theirs up first, since @ours is the one that is likely to be needed again. */
static __attribute__((cold)) void shed_staging(struct npu_device *dev, struct npu_call *ours)
{
	struct npu_call_pool *pool = &dev->calls;

	for (unsigned int i = pool->nr_calls; i-- > 0 && hoarding(pool);) {
		struct npu_call *idle = try_borrow(pool, pool->calls[i].bit);

		if (idle) {
			npu_staging_drop(dev, &idle->staging);
			give_back(pool, idle);
		}
	}
	if (hoarding(pool))
		npu_staging_drop(dev, &ours->staging);
}

int npu_call_end(struct npu_program *program, int err)
{
	struct npu_call *call = program->call;

	if (likely(!err && program->count))
		err = run(call, program, program->op);
	if (call->staging.chunks) {
		npu_staging_finish(program->dev, &call->staging, !err && program->count);
		if (unlikely(hoarding(&program->dev->calls)))
			shed_staging(program->dev, call);
	}
	give_back(&program->dev->calls, call);
	return err;
}

int npu_run(struct npu_program *program)
{
	struct npu_call *call;
	int err = npu_object_check(program, "run", "the program");

	if (err || !program->count)
		return err;
	err = borrow(program->dev, "run", &call);
	if (err)
		return err;
	err = run(call, program, "run");
	give_back(&program->dev->calls, call);
	return err;
}

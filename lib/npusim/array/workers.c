// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "util.h"
#include "workers.h"

/* Longer than the gap between the slices of a job, and than the wait for a slower worker. */
#define SPIN_NS (100 * NS_PER_US)

/* A count that threads wait on: they spin, then sleep. */
struct event {
	atomic_uint count;
	atomic_uint sleepers;
	pthread_mutex_t lock;
	pthread_cond_t changed;
};

#define EVENT_INITIALIZER                                                 \
	{                                                                 \
		0, 0, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER \
	}

/**
 * struct workers - A pool.
 * @started: Counts rounds. Publishes @work and @context.
 * @finished: Counts each thread's rounds, all together.
 * @work: This round's work, or NULL to end.
 * @context: Its argument.
 * @named: How many threads have taken their index.
 * @count: How many threads run.
 * @threads: Those threads.
 */
struct workers {
	struct event started;
	struct event finished;
	void (*work)(void *context, unsigned int worker);
	void *context;
	atomic_uint named;
	unsigned int count;
	pthread_t threads[];
};

static void advance(struct event *event)
{
	event->count++;
	if (!event->sleepers)
		return;
	pthread_mutex_lock(&event->lock);
	pthread_cond_broadcast(&event->changed);
	pthread_mutex_unlock(&event->lock);
}

static void await(struct event *event, unsigned int count)
{
	uint64_t deadline = npusim_now() + SPIN_NS;

	while (npusim_now() < deadline) {
		if (event->count == count)
			return;
		npusim_relax();
	}
	pthread_mutex_lock(&event->lock);
	event->sleepers++;
	while (event->count != count)
		pthread_cond_wait(&event->changed, &event->lock);
	event->sleepers--;
	pthread_mutex_unlock(&event->lock);
}

static void *serve(void *argument)
{
	struct workers *workers = argument;
	unsigned int index = ++workers->named;

	pthread_setname_np(pthread_self(), "npu-worker");
	fesetenv(FE_DFL_ENV);
	for (unsigned int round = 1;; round++) {
		await(&workers->started, round);
		if (!workers->work)
			return NULL;
		workers->work(workers->context, index);
		advance(&workers->finished);
	}
}

void npusim_workers_run(struct workers *workers, void (*work)(void *context, unsigned int worker),
			void *context)
{
	workers->work = work;
	workers->context = context;
	advance(&workers->started);
	work(context, 0);
	await(&workers->finished, workers->started.count * workers->count);
}

void npusim_workers_destroy(struct workers *workers)
{
	if (!workers)
		return;
	workers->work = NULL;
	advance(&workers->started);
	for (unsigned int i = 0; i < workers->count; i++)
		pthread_join(workers->threads[i], NULL);
	free(workers);
}

int npusim_workers_create(unsigned int count, struct workers **result)
{
	struct workers *workers = malloc(sizeof(*workers) + count * sizeof(pthread_t));
	sigset_t all, saved;
	int error = 0;

	if (!workers)
		return -ENOMEM;
	*workers = (struct workers){ EVENT_INITIALIZER, EVENT_INITIALIZER };

	/* The host's signals are for its own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	while (!error && workers->count < count - 1) {
		error = pthread_create(&workers->threads[workers->count], NULL, serve, workers);
		workers->count += !error;
	}
	pthread_sigmask(SIG_SETMASK, &saved, NULL);

	if (error) {
		npusim_workers_destroy(workers);
		return -error;
	}
	*result = workers;
	return 0;
}

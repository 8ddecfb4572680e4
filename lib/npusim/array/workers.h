/* SPDX-License-Identifier: MIT */
/* The host threads that share a slice with the engine thread. */
#ifndef NPUSIM_ARRAY_WORKERS_H
#define NPUSIM_ARRAY_WORKERS_H

struct workers;

/* Starts @count - 1 threads: the caller of npusim_workers_run() is worker 0. 0 or a negative errno. */
int npusim_workers_create(unsigned int count, struct workers **result);
void npusim_workers_destroy(struct workers *workers);

/* Calls @work once on each worker, and returns when all have. */
void npusim_workers_run(struct workers *workers, void (*work)(void *context, unsigned int worker),
			void *context);

#endif /* NPUSIM_ARRAY_WORKERS_H */

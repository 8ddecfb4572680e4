/* SPDX-License-Identifier: MIT */
/* Workers that keep the engine busy and check every result. */
#ifndef SHARING_CROWD_H
#define SHARING_CROWD_H

#include <stdint.h>

#define CROWD_MAX 8

enum crowd_kind {
	CROWD_PROCESSES, /* each has its own handle, and a second job queued */
	CROWD_THREADS,	 /* all make blocking calls on one handle */
};

/* What each worker got done in @seconds, during which all were busy. Threads have no @engine_ns. */
struct crowd_work {
	double seconds;
	uint64_t macs[CROWD_MAX];
	uint64_t engine_ns[CROWD_MAX];
};

/* Starts counting once every worker has finished a job, and stops when each has done another. */
struct crowd_work crowd_run(enum crowd_kind kind, unsigned int count, unsigned int min_ms);

#endif /* SHARING_CROWD_H */

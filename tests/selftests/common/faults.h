/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For tests that make the first NPU misbehave. They need "npu-vm --control". */
#ifndef SELFTEST_FAULTS_H
#define SELFTEST_FAULTS_H

#include "raw.h"
#include "vm.h"

/* Short enough for quick tests, long enough that a busy host does not pass for a hung device. */
#define TIMEOUT_MS 300
/* For tests in which the watchdog has no part, and must not get in first. */
#define NO_TIMEOUT_MS 120000

/* Sends the device to sleep, so that its watchdog starts afresh on the new timeout. */
void set_watchdog_timeout(unsigned int ms);
/* Gives the watchdog @timeout_ms, and removes any old devcoredump. */
void faults_begin(unsigned int timeout_ms);
/* Ends all faults, and fails the test unless the device works and then goes to sleep. */
void faults_end(void);

/* Submits @program, and returns once @fault has struck as its job begins. @sync may be NULL. */
struct npu_job submit_into_fault(struct npu_queue *queue, struct npu_program *program,
				 struct npu_sync *sync, const char *fault);

bool device_is_present(void);
/* Whether the device runtime-suspends, given the chance. */
bool device_falls_asleep(void);
/* The path of the devcoredump, or NULL if there is none. */
const char *coredump_path(void);

/**
 * struct tally - A client whose job adds a product to its output, and so shows how often it ran.
 * @product: The product.
 * @queue: A queue.
 * @program: The job.
 */
struct tally {
	struct product *product;
	struct npu_queue *queue;
	struct npu_program *program;
};

struct tally tally_create(struct npu_device *dev, unsigned int seed);
/* How often the job has run, or -1 if the output is no multiple of the product. */
int tally_count(const struct tally *tally);
/* Runs the job, and tells whether it succeeded and counted once. */
bool tally_works(const struct tally *tally);

#endif /* SELFTEST_FAULTS_H */

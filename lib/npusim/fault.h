/* SPDX-License-Identifier: MIT */
/* Faults that the host has asked for. No register leads here, so a guest cannot. */
#ifndef NPUSIM_FAULT_H
#define NPUSIM_FAULT_H

#include <npu/completion.h>
#include <npusim.h>

#define NPUSIM_MAX_FAULTS 64

enum npusim_hang {
	NPUSIM_HANG_NONE,
	NPUSIM_HANG_SOFT, /* NPU_CONTROL_RESET ends it */
	NPUSIM_HANG_HARD, /* only npusim_reset() does */
};

struct npusim_fault_kind;

/**
 * struct npusim_fault - An item of a script.
 * @kind: What happens.
 * @argument: A number, or 1 + the index of one of the kind's variants. 0 for none.
 * @jobs: It happens as the last of this many more jobs begins.
 * @period: And then again after this many, unless 0.
 */
struct npusim_fault {
	const struct npusim_fault_kind *kind;
	uint32_t argument;
	uint32_t jobs;
	uint32_t period;
};

/**
 * struct npusim_faults - What is wrong with the device, and what will be. Outlives resets.
 * @script: Faults that wait for their job.
 * @count: Entries in @script.
 * @hang: Whether the device has stopped listening.
 * @stall_ns: The next slice stalls for this long, if not 0.
 * @stalled_until: The running job has stalled until then, if not 0.
 * @lost_interrupts: How many more go missing.
 * @corruption: What is wrong with the next completion, if not 0.
 * @dma_error: The next slice fails.
 */
struct npusim_faults {
	struct npusim_fault script[NPUSIM_MAX_FAULTS];
	unsigned int count;
	enum npusim_hang hang;
	uint64_t stall_ns;
	uint64_t stalled_until;
	uint32_t lost_interrupts;
	uint32_t corruption;
	bool dma_error;
};

/* npusim_inject(), with the device's lock held. */
int npusim_faults_add(struct npusim *sim, const char *script, struct npusim_error *error);
void npusim_faults_job_begins(struct npusim *sim);
/* Whether the slice that is about to run hangs or stalls instead. */
bool npusim_faults_stop_slice(struct npusim_faults *faults);
/* Whether the running job is stuck, and holds the engine. */
bool npusim_faults_stalled(struct npusim_faults *faults);
/* Spoils @record, if that is due. Returns how many places late in the ring it goes, or -1. */
int npusim_faults_corrupt(const struct npusim_faults *faults, struct npu_completion *record);

#endif /* NPUSIM_FAULT_H */

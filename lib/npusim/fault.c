// SPDX-License-Identifier: MIT
/* Fault scripts: NAME[:ARGUMENT][@JOBS[/PERIOD]], joined by '+'. */
#include <errno.h>
#include <string.h>

#include "device.h"
#include "parse.h"

enum corruption {
	CORRUPT_GARBAGE = 1,
	CORRUPT_FUTURE,
	CORRUPT_MISPLACED,
	CORRUPT_LOST
};

static void stall(struct npusim *sim, uint32_t ms)
{
	sim->faults.stall_ns = (ms ? ms : UINT32_MAX) * NS_PER_MS;
}

static void hang(struct npusim *sim, uint32_t unused)
{
	sim->faults.hang = MAX(sim->faults.hang, NPUSIM_HANG_SOFT);
}

static void hard_hang(struct npusim *sim, uint32_t unused)
{
	sim->faults.hang = NPUSIM_HANG_HARD;
}

static void lost_interrupt(struct npusim *sim, uint32_t count)
{
	sim->faults.lost_interrupts = MAX(count, 1);
}

static void spurious_interrupt(struct npusim *sim, uint32_t unused)
{
	sim->signals |= (1U << NPU_NUM_VECTORS) - 1;
}

static void corrupt_completion(struct npusim *sim, uint32_t variant)
{
	sim->faults.corruption = MAX(variant, CORRUPT_GARBAGE);
}

static void dma_error(struct npusim *sim, uint32_t variant)
{
	if (variant <= 1)
		sim->faults.dma_error = true;
	else
		npusim_halt(sim, NPU_STATUS_DMA_ERROR);
}

static void sram_parity(struct npusim *sim, uint32_t count)
{
	npusim_sram_damage(&sim->sram, MAX(count, 1));
}

static void aer(struct npusim *sim, uint32_t variant)
{
	enum npusim_link_fault fault = NPUSIM_AER_FATAL + MAX(variant, 1) - 1;

	if (fault == NPUSIM_AER_FATAL)
		hard_hang(sim, 0);
	sim->signals |= NPUSIM_SIGNAL_LINK(fault);
}

static void removal(struct npusim *sim, uint32_t unused)
{
	hard_hang(sim, 0);
	sim->signals |= NPUSIM_SIGNAL_LINK(NPUSIM_REMOVAL);
}

static void clear(struct npusim *sim, uint32_t unused)
{
	sim->faults = (struct npusim_faults){ 0 };
}

#define VARIANTS(...) .variants = ((const char *const[]){ __VA_ARGS__, NULL })

struct npusim_fault_kind {
	const char *name;
	void (*strike)(struct npusim *sim, uint32_t argument);
	bool takes_number;
	const char *const *variants;
};

static const struct npusim_fault_kind kinds[] = {
	{ "stall", stall, .takes_number = true },
	{ "hang", hang },
	{ "hard-hang", hard_hang },
	{ "lost-irq", lost_interrupt, .takes_number = true },
	{ "spurious-irq", spurious_interrupt },
	{ "corrupt-completion", corrupt_completion,
	  VARIANTS("garbage", "future", "misplaced", "lost") },
	{ "dma-error", dma_error, VARIANTS("job", "system") },
	{ "sram-parity", sram_parity, .takes_number = true },
	{ "aer", aer, VARIANTS("fatal", "nonfatal", "correctable") },
	{ "remove", removal },
	{ "clear", clear },
};

static int parse_argument(struct npusim_fault *fault, const char *text, struct npusim_error *error)
{
	const struct npusim_fault_kind *kind = fault->kind;

	if (kind->takes_number)
		return npusim_parse_number(kind->name, text, 1, UINT32_MAX, &fault->argument,
					   error);
	if (!kind->variants)
		return npusim_fail(error, EINVAL, "%s takes no argument", kind->name);
	if (npusim_parse_name(kind->name, text, kind->variants, &fault->argument, error))
		return -EINVAL;
	fault->argument++;
	return 0;
}

static int parse(struct npusim_fault *fault, char *period, struct npusim_error *error)
{
	const char *names[ARRAY_SIZE(kinds) + 1] = { 0 };
	char *argument = strsep(&period, "@"), *name = strsep(&argument, ":");
	char *jobs = strsep(&period, "/");
	uint32_t index;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		names[i] = kinds[i].name;
	if (npusim_parse_name("fault", name, names, &index, error))
		return -EINVAL;

	*fault = (struct npusim_fault){ .kind = &kinds[index] };
	if ((argument && parse_argument(fault, argument, error)) ||
	    (jobs && npusim_parse_number("job", jobs, 1, UINT32_MAX, &fault->jobs, error)) ||
	    (period && npusim_parse_number("period", period, 1, UINT32_MAX, &fault->period, error)))
		return -EINVAL;
	return 0;
}

static void strike(struct npusim *sim, struct npusim_fault fault)
{
	npusim_add(&sim->faults_struck, fault.kind->strike != clear);
	fault.kind->strike(sim, fault.argument);
}

int npusim_faults_add(struct npusim *sim, const char *script, struct npusim_error *error)
{
	struct npusim_faults *faults = &sim->faults;
	struct npusim_fault parsed[NPUSIM_MAX_FAULTS];
	char copy[NPUSIM_MAX_TEXT], *rest = copy;
	unsigned int count = 0, waiting = faults->count;

	if (npusim_copy_text("a fault script", script, copy, error))
		return -EINVAL;
	for (; rest && count < NPUSIM_MAX_FAULTS; count++) {
		if (parse(&parsed[count], strsep(&rest, "+"), error))
			return -EINVAL;
		waiting += parsed[count].jobs != 0;
	}
	if (rest || waiting > NPUSIM_MAX_FAULTS)
		return npusim_fail(error, EINVAL, "more than %u faults", NPUSIM_MAX_FAULTS);

	for (unsigned int i = 0; i < count; i++) {
		if (parsed[i].jobs)
			faults->script[faults->count++] = parsed[i];
		else
			strike(sim, parsed[i]);
	}
	return 0;
}

void npusim_faults_job_begins(struct npusim *sim)
{
	struct npusim_faults *faults = &sim->faults;

	for (unsigned int i = faults->count; i--;) {
		struct npusim_fault *fault = &faults->script[i], due = *fault;

		if (i >= faults->count || --fault->jobs)
			continue;
		fault->jobs = fault->period;
		if (!fault->period)
			*fault = faults->script[--faults->count];
		strike(sim, due);
	}
}

bool npusim_faults_stop_slice(struct npusim_faults *faults)
{
	if (faults->stall_ns) {
		faults->stalled_until = npusim_now() + faults->stall_ns;
		faults->stall_ns = 0;
	}
	return faults->hang || faults->stalled_until;
}

bool npusim_faults_stalled(struct npusim_faults *faults)
{
	if (faults->stalled_until && npusim_now() >= faults->stalled_until)
		faults->stalled_until = 0;
	return faults->stalled_until;
}

int npusim_faults_corrupt(const struct npusim_faults *faults, struct npu_completion *record)
{
	uint64_t seqno = record->seqno;

	switch (faults->corruption) {
	case CORRUPT_GARBAGE:
		memset(record, 0xa5, sizeof(*record));
		record->seqno = seqno;
		return 0;
	case CORRUPT_FUTURE:
		record->seqno += 1ULL << 40;
		return 0;
	case CORRUPT_MISPLACED:
		return 1;
	case CORRUPT_LOST:
		return -1;
	default:
		return 0;
	}
}

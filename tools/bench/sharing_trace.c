// SPDX-License-Identifier: MIT

#include <stdlib.h>
#include <sys/param.h>

#include "sharing_trace.h"

const struct workload workloads[NUM_WORKLOADS] = {
	{ "scan of 1.5x the SRAM", 1.5, 1, 50, 50, 0.95 },
	{ "scan of 4x the SRAM", 4, 1, 50, 50, 0.95 },
	{ "scan of 10x the SRAM", 10, 1, 50, 50, 0.95 },
	{ "Zipf draws among 16 models", 0.25, 16, 2000, 0, 0.8 },
	{ "a 0.8x model changes every 50 passes", 0.8, 4, 400, 50, 0.8 },
	{ "a 1.5x model changes every 50 passes", 1.5, 4, 400, 50, 0.8 },
};

static unsigned int zipf_rank(unsigned int ranks, unsigned short state[3])
{
	unsigned int rank;
	double left = 0;

	for (rank = 1; rank <= ranks; rank++)
		left += 1.0 / rank;
	left *= erand48(state);
	for (rank = 1; rank < ranks && left >= 1.0 / rank; rank++)
		left -= 1.0 / rank;
	return rank;
}

void trace_generate(struct trace *trace, const struct workload *workload, unsigned int seed)
{
	unsigned short state[3] = { 0x330e, seed, seed >> 16 };

	trace->passes = workload->passes;
	for (unsigned int pass = 0; pass < trace->passes; pass++) {
		/* The models that are created first, and so start out resident, are the rarest. */
		if (workload->run)
			trace->model[pass] = pass / workload->run % workload->models;
		else
			trace->model[pass] = workload->models - zipf_rank(workload->models, state);
	}
}

/*
 * The optimum with bypass: after each pass, of all that was resident or has
 * just streamed by, keep what is needed soonest.
 */
uint64_t trace_belady_hits(const struct trace *trace, uint64_t tiles, uint64_t slots)
{
	uint64_t resident[TRACE_MAX_MODELS] = { 0 };
	uint64_t hits = 0;

	for (unsigned int pass = 0; pass < trace->passes; pass++) {
		unsigned int seen = 0;
		uint64_t room = slots;

		hits += resident[trace->model[pass]];
		resident[trace->model[pass]] = tiles;

		for (unsigned int later = pass + 1; later < trace->passes; later++) {
			unsigned int model = trace->model[later];

			if (seen & 1U << model)
				continue;
			seen |= 1U << model;
			resident[model] = MIN(resident[model], room);
			room -= resident[model];
		}
	}
	return hits;
}

/* A tile hits if all that was read since its last use, itself included, fits. */
uint64_t trace_lru_hits(const struct trace *trace, uint64_t tiles, uint64_t slots)
{
	unsigned int since[TRACE_MAX_MODELS] = { 0 };
	uint64_t hits = 0;

	for (unsigned int pass = 0; pass < trace->passes; pass++) {
		unsigned int model = trace->model[pass];

		if (since[model] && __builtin_popcount(since[model]) * tiles <= slots)
			hits += tiles;
		for (unsigned int other = 0; other < TRACE_MAX_MODELS; other++) {
			if (since[other] || other == model)
				since[other] = (other == model ? 0 : since[other]) | 1U << model;
		}
	}
	return hits;
}

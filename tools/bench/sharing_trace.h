/* SPDX-License-Identifier: MIT */
/* The workloads that the SRAM policy is held to, and what textbook policies make of them. */
#ifndef SHARING_TRACE_H
#define SHARING_TRACE_H

#include <stdint.h>

#define TRACE_MAX_MODELS 16
#define TRACE_MAX_PASSES 2000
#define NUM_WORKLOADS	 6

/**
 * struct workload - Passes over models of one size. A pass reads each tile of one model.
 * @name: For reports.
 * @srams: The size of a model, in SRAMs.
 * @models: How many there are.
 * @passes: The length of the trace.
 * @run: Passes before the next model's turn, or 0 for Zipf draws with exponent 1.
 * @target: The least share of Belady's savings that the policy must reach.
 */
struct workload {
	const char *name;
	double srams;
	unsigned int models;
	unsigned int passes;
	unsigned int run;
	double target;
};

extern const struct workload workloads[NUM_WORKLOADS];

/* @model is the model of each pass. */
struct trace {
	unsigned int passes;
	uint8_t model[TRACE_MAX_PASSES];
};

void trace_generate(struct trace *trace, const struct workload *workload, unsigned int seed);

/* The tiles that hit in an SRAM of @slots that starts empty, if a model has @tiles. */
uint64_t trace_belady_hits(const struct trace *trace, uint64_t tiles, uint64_t slots);
uint64_t trace_lru_hits(const struct trace *trace, uint64_t tiles, uint64_t slots);

#endif /* SHARING_TRACE_H */

/* SPDX-License-Identifier: MIT */
/* The parts of npu trace: what each operation cost, and the timeline that shows it. */
#ifndef TRACE_H
#define TRACE_H

#include "session.h"

/* A trace is Trace Event JSON. An event with this argument holds a program, in hexadecimal. */
#define TRACE_EVENTS_KEY   "traceEvents"
#define TRACE_COMMANDS_KEY "commands_hex"

/**
 * struct layer - An operation, whichever buffers it is given.
 * @client: Whose it is.
 * @commands: Its commands, without the addresses of anything but packed weights.
 * @count: Entries in @commands.
 * @name: What it does.
 * @number: Counts layers from 1, as they first run.
 * @calls: How often it ran.
 * @jobs: The jobs that it took: a share of each that it ran in.
 * @counters: Its cost over all calls.
 */
struct layer {
	const struct client *client;
	const struct npu_command *commands;
	unsigned int count;
	char *name;
	size_t number;
	uint64_t calls;
	double jobs;
	uint64_t counters[NPU_NUM_COUNTERS];
};

/* One run of a layer, as the job's command @command. */
struct step {
	struct layer *layer;
	uint32_t command;
	uint64_t counters[NPU_NUM_COUNTERS];
};

/* @steps are those of the job that was added last. */
struct profile {
	void *tree;
	struct layer **layers;
	size_t nr_layers;
	struct step *steps;
	size_t nr_steps;
};

/* Shares a job's cost out among its operations. A job that did not succeed has no steps. */
void profile_job(struct profile *profile, const struct job *job);

/* Writes the session's timeline, and fills @profile on the way. */
void write_timeline(FILE *file, const struct session *session, struct profile *profile);

#endif /* TRACE_H */

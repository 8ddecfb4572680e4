/* SPDX-License-Identifier: MIT */
/* Runs a command with libnpu's log switched on, and reads what it did. */
#ifndef SESSION_H
#define SESSION_H

#include "decode.h"
#include "log_records.h"

/* A handle of some process, counted from 1. Its device's time + @clock_offset_ns is the CPU's. */
struct client {
	const struct npu_log_open *open;
	char *program;
	size_t number;
	bool is_closed;
	int64_t clock_offset_ns;
};

/**
 * struct program - A list of commands, however often it was submitted.
 * @first_job: The first job that ran it, which has the commands.
 * @client: Whose it is.
 * @number: Counts programs from 1, as they first appear.
 * @nr_jobs: How many jobs ran it.
 */
struct program {
	const struct npu_log_job *first_job;
	struct client *client;
	size_t number;
	size_t nr_jobs;
};

/* @done is NULL if libnpu never saw the job complete, and @wait if no thread waited to its end. */
struct job {
	const struct npu_log_job *record;
	const struct npu_log_done *done;
	struct program *program;
	const struct npu_log_call *wait;
};

/* A record, with the job that it is about, or NULL. */
struct event {
	const struct npu_log_header *header;
	struct client *client;
	struct job *job;
};

/**
 * struct session - What a command did.
 * @status: Its exit status, as a shell would give it.
 * @was_killed: A signal ended it.
 * @events: All records, in the order in which they were written.
 * @nr_events: Entries in @events.
 * @programs: The distinct programs.
 * @nr_programs: Entries in @programs.
 */
struct session {
	int status;
	bool was_killed;
	struct event *events;
	size_t nr_events;
	struct program **programs;
	size_t nr_programs;
};

/* Freed memory is quarantined, and allocations and saturation are logged. */
#define SESSION_CHECK 0x1
/* Standard output is ours, so the command's goes to standard error. */
#define SESSION_KEEP_STDOUT 0x2

void run_session(struct session *session, char **command, unsigned int flags);

/* Exits with the command's status, unless that is 0. */
void pass_on_failure(const struct session *session);

/* For an argp parser with ARGP_IN_ORDER: takes the first word that is no option, and the rest. */
error_t parse_command(int key, struct argp_state *state, char ***command);

#endif /* SESSION_H */

/* SPDX-License-Identifier: MIT */
/* The subcommands of npu. Each has a file, and a line in the table of main.c. */
#ifndef COMMAND_H
#define COMMAND_H

#include "json_output.h"

/**
 * struct command - A subcommand. One with a NULL name ends a table.
 * @name: The word that selects it.
 * @summary: Its line in the help.
 * @run: Does it. argv[0] is the whole command, such as "npu bench matmul".
 */
struct command {
	const char *name;
	const char *summary;
	void (*run)(int argc, char **argv);
};

/* Runs the one of @commands that argv[1] names. @doc starts the help. */
void run_command(const struct command *commands, const char *doc, int argc, char **argv);

void info_command(int argc, char **argv);
void matmul_command(int argc, char **argv);
void bench_command(int argc, char **argv);
void estimate_command(int argc, char **argv);
void top_command(int argc, char **argv);
void trace_command(int argc, char **argv);
void check_command(int argc, char **argv);
void disasm_command(int argc, char **argv);

/* What a command found out: a line for each field or, with --json, an object. */

/* @key is for JSON; @label and @unit are for people. */
void report_text(const char *key, const char *label, const char *text);
void report_count(const char *key, const char *label, uint64_t count, const char *unit);
void report_bytes(const char *key, const char *label, uint64_t bytes);
/* NAN is a figure that this device does not have: null in JSON. */
void report_figure(const char *key, const char *label, double figure, const char *unit);
void report_end(void);

#endif /* COMMAND_H */

/* SPDX-License-Identifier: MIT */
/*
 * What the npu command, the examples and the benchmarks share. These are
 * programs, so each function reports its own failure and exits.
 */
#ifndef TOOL_H
#define TOOL_H

#include <err.h>
#include <stdlib.h>

#include <npu.h>

#include "npy.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

/* The exit status for a mistake on the command line. */
#define EXIT_USAGE 2

#define die(...)       errx(EXIT_FAILURE, __VA_ARGS__)
#define die_usage(...) errx(EXIT_USAGE, __VA_ARGS__)

/* Exits with libnpu's message if @ret is an error. */
void check(int ret);

/* Returns zeroed memory for @count elements of @size bytes. */
void *device_alloc(struct npu_device *dev, size_t count, size_t size);
void *host_alloc(size_t count, size_t size);

/* Returns @memory, unless it is NULL. */
void *need(void *memory);

/* Returns memory from malloc(). */
__attribute__((format(printf, 1, 2))) char *format_text(const char *format, ...);

/* The modelled chip's, for int8. */
double peak_tops(const struct npu_info *info);

/* Returns wall time in seconds, from an arbitrary start. */
double now(void);

/* The least of @count samples, at least one, that @percent of them do not exceed. Sorts them. */
double percentile(double *samples, size_t count, unsigned int percent);

/* One word that an option accepts. A NULL name ends a list of them. */
struct choice {
	const char *name;
	int value;
};

extern const struct choice activation_choices[];

/* These parse @text as the value of @option, which they name if it is wrong. */
int parse_choice(const char *option, const char *text, const struct choice *choices);
uint32_t parse_size(const char *option, const char *text);
/* Parses @min to @max sizes with an x between them, and returns how many there are. */
size_t parse_sizes(const char *option, const char *text, uint32_t *sizes, size_t min, size_t max);

/* Reads the header of the .npy file at @path, where "-" is standard input. */
void open_npy(struct npy *npy, const char *path);
void open_npy_stream(struct npy *npy, FILE *file, const char *name);
/* Exits with the reader's message unless the elements were read. */
void check_npy(const struct npy *npy, bool was_read);
/* Returns the elements of an opened file in C order, in memory from malloc(). */
double *read_npy_values(struct npy *npy);

/*
 * Starts the program's output file. Nothing changes at @path until
 * output_commit(), and an exit or a signal before then leaves nothing behind.
 * "-" is standard output; it, pipes and devices are written directly.
 */
FILE *output_open(const char *path);
void output_write(FILE *file, const void *data, size_t size);
void output_commit(FILE *file);

#endif /* TOOL_H */

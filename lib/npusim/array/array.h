/* SPDX-License-Identifier: MIT */
/* The systolic array and its vector unit: all that the engine knows of commands. */
#ifndef NPUSIM_ARRAY_H
#define NPUSIM_ARRAY_H

#include <npu/commands.h>
#include <npu/rings.h>
#include <npusim.h>

#include "mem.h"

/* The kernels, the activation memory, the worker threads and one loaded operation. */
struct npusim_array;

/* Returns 0 or a negative errno: -ENOTSUP if the host lacks the configured instruction set. */
int npusim_array_create(const struct npusim_config *config, struct npusim_array **result,
			struct npusim_error *error);
void npusim_array_destroy(struct npusim_array *array);

/* Which command of a chain is at fault, and the offset of the field if one is. */
struct npusim_blame {
	uint32_t command;
	uint32_t offset;
};

/*
 * Validates an operation and makes it the loaded one: @count commands, all but
 * the last with NPU_COMMAND_CHAIN. They stay in place and unchanged until the
 * next load. The activation memory holds nothing of use afterwards.
 */
enum npu_status npusim_array_load(struct npusim_array *array, const struct npu_command *commands,
				  unsigned int count, struct npusim_blame *blame);

/*
 * All that an operation remembers between slices. It starts as zeroes. When
 * queues take turns, the operation is loaded again and goes on from here. It
 * passes through the driver's memory, so no value may do harm.
 */
struct npusim_progress {
	uint64_t words[NPU_SAVE_PROGRESS_WORDS];
};

/*
 * Runs the next slice of the loaded operation: some 200 us of host time at
 * most. Adds its cost to @counters (enum npu_counter, from NPU_COUNTER_MACS
 * on), and sets @done after the last. On failure, sets @blame->command.
 */
enum npu_status npusim_array_step(struct npusim_array *array, struct npusim_mem *mem,
				  struct npusim_progress *progress, uint64_t *counters, bool *done,
				  struct npusim_blame *blame);

#endif /* NPUSIM_ARRAY_H */

/* SPDX-License-Identifier: MIT */
/* What an operation costs the chip. Documentation/timing.rst derives it. */
#ifndef NPUSIM_TIMING_H
#define NPUSIM_TIMING_H

#include <npusim.h>
#include <npusim_commands.h>

/**
 * struct npusim_operation - Commands that npusim_check_commands() has accepted.
 * @commands: One command, or a chain.
 * @shapes: What the check made of them.
 * @count: Entries in each.
 * @missed_bytes: How much of their packed weights is not in the SRAM. More counts as all.
 */
struct npusim_operation {
	const struct npu_command *commands;
	const struct npusim_shape *shapes;
	unsigned int count;
	uint64_t missed_bytes;
};

/*
 * Adds the operation's MACs, bytes, cycles and energy to @counters, which are
 * indexed by enum npu_counter and stop at UINT64_MAX. Of @config only the
 * geometry counts, in which no figure but the SRAM's size may be 0.
 */
void npusim_add_cost(const struct npusim_config *config, const struct npusim_operation *operation,
		     uint64_t *counters);

#endif /* NPUSIM_TIMING_H */

/* SPDX-License-Identifier: MIT */
#ifndef NPU_PROGRAM_H
#define NPU_PROGRAM_H

#include "encode.h"
#include "memory.h"
#include "queue.h"

/**
 * struct npu_command_block - Device memory for the commands of one recording.
 * @memory: The memory.
 * @queues: A bit for each slot whose queue may still be reading it.
 * @tickets: For each of those slots, the last job that does.
 * @next: The program's next block.
 */
struct npu_command_block {
	struct npu_allocation *memory;
	_Atomic uint64_t queues;
	uint64_t tickets[NPU_MAX_QUEUES];
	struct npu_command_block *next;
};

/**
 * struct npu_reference - An allocation that a program needs.
 * @start: Its address.
 * @serial: Its serial, which no later allocation at that address has.
 * @op: The operation that needs it.
 * @name: The operand.
 * @command: Where in the program that operation starts.
 */
struct npu_reference {
	const void *start;
	uint64_t serial;
	const char *op;
	const char *name;
	uint32_t command;
};

/**
 * struct npu_program - Commands, and what they refer to.
 * @dev: Its device.
 * @call: The blocking call that it belongs to, or NULL for a caller's program.
 * @op: The operation being recorded.
 * @commands: The memory of the first of @blocks.
 * @count: Commands recorded.
 * @capacity: Room in @commands.
 * @op_command: @count when @op began.
 * @op_reference: @nr_references when @op began.
 * @blocks: The current block, then those of earlier recordings. A reset leaves
 *	the commands of running jobs alone by turning to a block that is idle.
 * @references: Not kept for a blocking call, whose operands outlast it.
 * @nr_references: Entries in use.
 * @max_references: Entries allocated.
 * @checked_at: The value of &npu_memory.nr_frees at which all @references were good.
 * @link: In &npu_device.programs.
 */
struct npu_program {
	struct npu_device *dev;
	struct npu_call *call;
	const char *op;
	struct npu_command *commands;
	uint32_t count;
	uint32_t capacity;
	uint32_t op_command;
	size_t op_reference;
	struct npu_command_block *blocks;
	struct npu_reference *references;
	size_t nr_references;
	size_t max_references;
	_Atomic uint64_t checked_at;
	LIST_ENTRY(npu_program) link;
};

/* Frees what @program holds, but not the structure. */
void npu_program_fini(struct npu_program *program);

/* Refuses a program whose memory or weights were freed. O(1) if nothing has been freed. */
int npu_program_check_references(struct npu_program *program, const char *op);

/* The commands now belong to a job as well. Needs the queue's submit lock. */
void npu_program_note_job(struct npu_program *program, const struct npu_queue *queue,
			  uint64_t seqno);

#endif /* NPU_PROGRAM_H */

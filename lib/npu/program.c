// SPDX-License-Identifier: MIT
/* Recording: commands, and the operands that they name. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "device.h"
#include "program.h"

#define MIN_COMMANDS   16U
#define MIN_REFERENCES ((size_t)64)

static int check_program(const struct npu_program *program, const char *op)
{
	return npu_object_check(program, op, "the program");
}

int npu_program_create(struct npu_device *dev, struct npu_program **program)
{
	static const char op[] = "program_create";
	struct npu_program *created;
	int err;

	if (!program)
		return npu_fail(-EINVAL, "%s: program is NULL", op);
	*program = NULL;
	err = npu_device_check(dev, op);
	if (err)
		return err;
	created = calloc(1, sizeof(*created));
	if (!created)
		return npu_fail_system(-ENOMEM, "%s", op);
	created->dev = dev;
	created->checked_at = dev->memory.nr_frees;

	pthread_mutex_lock(&dev->lock);
	LIST_INSERT_HEAD(&dev->programs, created, link);
	pthread_mutex_unlock(&dev->lock);
	*program = created;
	return 0;
}

void npu_program_fini(struct npu_program *program)
{
	while (program->blocks) {
		struct npu_command_block *block = program->blocks;

		program->blocks = block->next;
		if (block->memory)
			npu_memory_free(program->dev, block->memory);
		free(block);
	}
	free(program->references);
}

void npu_program_destroy(struct npu_program *program)
{
	if (!program || !npu_device_usable(program->dev))
		return;
	pthread_mutex_lock(&program->dev->lock);
	LIST_REMOVE(program, link);
	pthread_mutex_unlock(&program->dev->lock);
	npu_program_fini(program);
	free(program);
}

void npu_program_note_job(struct npu_program *program, const struct npu_queue *queue,
			  uint64_t seqno)
{
	struct npu_command_block *block = program->blocks;
	uint64_t bit = 1ULL << queue->slot;

	block->tickets[queue->slot] = program->dev->slots[queue->slot].base + seqno;
	if (!(block->queues & bit))
		block->queues |= bit;
}

static bool block_is_idle(const struct npu_device *dev, const struct npu_command_block *block)
{
	for (uint64_t slots = block->queues; slots; slots &= slots - 1) {
		unsigned int slot = __builtin_ctzll(slots);

		if (!npu_ticket_complete(dev, slot, block->tickets[slot]))
			return false;
	}
	return true;
}

/* Unlinks the first block that no job reads, if there is one. */
static struct npu_command_block *take_idle_block(struct npu_program *program)
{
	struct npu_command_block **link = &program->blocks, *block;

	pthread_mutex_lock(&program->dev->lock);
	while (*link && !block_is_idle(program->dev, *link))
		link = &(*link)->next;
	pthread_mutex_unlock(&program->dev->lock);

	block = *link;
	if (block)
		*link = block->next;
	return block;
}

/* Makes an idle block, or else a new one, current. */
static int switch_block(struct npu_program *program, const char *op)
{
	struct npu_command_block *block = take_idle_block(program) ?: calloc(1, sizeof(*block));

	if (!block)
		return npu_fail_system(-ENOMEM, "%s", op);
	block->queues = 0;
	block->next = program->blocks;
	program->blocks = block;
	program->commands = block->memory ? (struct npu_command *)block->memory->start : NULL;
	program->capacity = block->memory ? block->memory->size / NPU_COMMAND_SIZE : 0;
	return 0;
}

int npu_program_reset(struct npu_program *program)
{
	static const char op[] = "program_reset";
	int err = check_program(program, op);

	if (!err && program->blocks && program->blocks->queues)
		err = switch_block(program, op);
	if (err)
		return err;
	program->count = 0;
	program->nr_references = 0;
	program->checked_at = program->dev->memory.nr_frees;
	return 0;
}

int npu_program_commands(struct npu_program *program, const void **commands, size_t *size)
{
	static const char op[] = "program_commands";
	int err = check_program(program, op);

	err = err ?: npu_result_check(commands, op, "commands");
	err = err ?: npu_result_check(size, op, "size");
	if (err)
		return err;
	*commands = program->commands;
	*size = (size_t)program->count * NPU_COMMAND_SIZE;
	return 0;
}

int npu_record_begin(struct npu_program *program, const char *op)
{
	int err = check_program(program, op);

	if (err)
		return err;
	program->op = op;
	program->op_command = program->count;
	program->op_reference = program->nr_references;
	return 0;
}

int npu_record_end(struct npu_program *program, int err)
{
	if (err) {
		program->count = program->op_command;
		program->nr_references = program->op_reference;
	}
	return err;
}

static __attribute__((noinline)) int grow_commands(struct npu_program *program, uint64_t needed)
{
	struct npu_allocation *larger;
	uint32_t capacity = MIN_COMMANDS;
	int err;

	if (needed > NPU_MAX_JOB_COMMANDS)
		return npu_fail(-E2BIG, "%s: a program holds at most %u commands", program->op,
				NPU_MAX_JOB_COMMANDS);
	while (capacity < needed)
		capacity *= 2;

	err = program->blocks ? 0 : switch_block(program, program->op);
	if (err)
		return err;
	/* Its size is a power of two, so the memory is aligned to a command. */
	err = npu_memory_alloc(program->dev, program->op, (uint64_t)capacity * NPU_COMMAND_SIZE,
			       NPU_MEMORY_INTERNAL, &larger);
	if (err)
		return err;
	if (program->blocks->memory) {
		memcpy(larger->start, program->commands, (size_t)program->count * NPU_COMMAND_SIZE);
		npu_memory_free(program->dev, program->blocks->memory);
	}
	program->blocks->memory = larger;
	program->commands = (struct npu_command *)larger->start;
	program->capacity = capacity;
	return 0;
}

/* memset() would become a string instruction, which an emulator runs an element at a time. */
static inline void clear_command(struct npu_command *command)
{
	volatile uint64_t *words = (volatile uint64_t *)command;

#pragma GCC unroll 32
	for (size_t i = 0; i < NPU_COMMAND_SIZE / sizeof(*words); i++)
		words[i] = 0;
}

int npu_program_append(struct npu_program *program, uint32_t count, struct npu_command **commands)
{
	if (unlikely(count > program->capacity - program->count)) {
		int err = grow_commands(program, (uint64_t)program->count + count);

		if (err)
			return err;
	}
	*commands = program->commands + program->count;
	while (count--)
		clear_command(&program->commands[program->count++]);
	return 0;
}

static int add_reference(struct npu_program *program, const char *name,
			 const struct npu_allocation *allocation)
{
	if (program->nr_references == program->max_references) {
		size_t count = MAX(2 * program->max_references, MIN_REFERENCES);
		void *larger = reallocarray(program->references, count,
					    sizeof(struct npu_reference));

		if (!larger)
			return npu_fail_system(-ENOMEM, "%s", program->op);
		program->references = larger;
		program->max_references = count;
	}
	program->references[program->nr_references++] = (struct npu_reference){
		.start = allocation->start,
		.serial = allocation->serial,
		.op = program->op,
		.name = name,
		.command = program->op_command,
	};
	return 0;
}

int npu_program_check_references(struct npu_program *program, const char *op)
{
	struct npu_device *dev = program->dev;
	const struct npu_reference *stale = NULL;

	/* Pairs with the increment in npu_memory_free_locked(). */
	atomic_thread_fence(memory_order_seq_cst);
	if (likely(program->checked_at == dev->memory.nr_frees))
		return 0;

	pthread_mutex_lock(&dev->lock);
	for (size_t i = 0; i < program->nr_references && !stale; i++) {
		const struct npu_reference *reference = &program->references[i];
		const struct npu_allocation *now = npu_memory_find(&dev->memory, reference->start);

		if (!now || now->serial != reference->serial)
			stale = reference;
	}
	if (!stale)
		program->checked_at = dev->memory.nr_frees;
	pthread_mutex_unlock(&dev->lock);

	if (stale)
		return npu_misuse(program->dev, NPU_MISUSE_FREED, -ESTALE,
				  "%s: the memory of %s, in the %s at command %" PRIu32
				  ", was freed; reset the program and record it again",
				  op, stale->name, stale->op, stale->command);
	return 0;
}

int npu_program_use_weights(struct npu_program *program, const struct npu_weights *weights)
{
	if (unlikely(weights->dev != program->dev))
		return npu_fail(-EXDEV, "%s: the weights belong to another device handle",
				program->op);
	return program->call ? 0 : add_reference(program, "weights", weights->buffer->slots);
}

/* Adds the distance from the first of @count things to the last. False if that overflows. */
static inline bool add_span(uint64_t *extent, uint64_t count, uint64_t stride)
{
	uint64_t span;

	return count == 1 || !(__builtin_mul_overflow(count - 1, stride, &span) ||
			       __builtin_add_overflow(*extent, span, extent));
}

int npu_program_operand(struct npu_program *program, struct npu_region *operand)
{
	const char *data = operand->data, *op = program->op, *name = operand->name;
	const struct npu_allocation *allocation;
	uint64_t extent = operand->row_bytes;
	size_t offset, room;

	operand->address = 0;
	if (unlikely(!operand->row_bytes || !operand->rows || !operand->batch))
		return 0;
	if (unlikely(!data))
		return npu_fail(-EINVAL, "%s: %s is NULL", op, name);
	if (unlikely(!add_span(&extent, operand->rows, operand->stride) ||
		     !add_span(&extent, operand->batch, operand->batch_stride) ||
		     extent > UINTPTR_MAX - (uintptr_t)data))
		return npu_fail(-EINVAL, "%s: the strides of %s reach past the end of memory", op,
				name);

	allocation = npu_memory_find(&program->dev->memory, data);
	if (!allocation) {
		if (program->call)
			return npu_stage(program->dev, &program->call->staging, op, operand);
		return npu_fail(
			-EFAULT,
			"%s: %s is not device memory; a program takes only what npu_alloc() or npu_import() gave",
			op, name);
	}
	if (unlikely(allocation->kind < NPU_MEMORY_PLAIN))
		return npu_misuse(program->dev, NPU_MISUSE_FREED, -EFAULT,
				  "%s: %s points to device memory that is not allocated", op, name);

	offset = data - allocation->start;
	room = offset < allocation->size ? allocation->size - offset : 0;
	if (unlikely(extent > room))
		return npu_misuse(program->dev, NPU_MISUSE_OVERRUN, -EFAULT,
				  "%s: %s needs %" PRIu64 " bytes, but its buffer ends after %zu",
				  op, name, extent, room);
	if (unlikely(allocation->kind == NPU_MEMORY_READ_ONLY && (operand->access & NPU_WRITE)))
		return npu_fail(-EACCES, "%s: %s is in a read-only dma-buf", op, name);

	operand->address = (uintptr_t)data;
	return program->call ? 0 : add_reference(program, name, allocation);
}

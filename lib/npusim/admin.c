// SPDX-License-Identifier: MIT
/* The admin ring: the privileged commands that set up contexts, queues and the SRAM. */
#include <string.h>

#include "device.h"

/* Commands run between two looks at the registers. */
#define BATCH 64

void npusim_context_open(struct npusim *sim, uint32_t id, uint64_t root)
{
	struct npusim_context *context = &sim->contexts[id];

	context->exists = true;
	context->queues = 0;
	context->mem.sim = sim;
	context->mem.context = id;
	context->mem.root = root;
	for (size_t i = 0; i < NPU_HW_NUM_PRIORITIES; i++)
		npusim_share_init(&context->shares[i], &sim->arbiter.priorities[i]);
}

void npusim_context_close(struct npusim_context *context)
{
	npusim_mem_invalidate(&context->mem, 0, UINT64_MAX);
	context->exists = false;
}

void npusim_queue_close(struct npusim_queue *queue)
{
	queue->exists = false;
	npusim_ring_regs_init(&queue->regs, 0);
	queue->engine_ns = 0;
}

/* Each command returns its status, or NPUSIM_RETRY having changed nothing. */

static enum npu_status context_create(struct npusim *sim, const struct npu_admin_command *cmd)
{
	if (cmd->context.root % NPU_PAGE_SIZE)
		return NPU_STATUS_BAD_FIELD;
	if (sim->contexts[cmd->id].exists)
		return NPU_STATUS_BAD_STATE;
	npusim_context_open(sim, cmd->id, cmd->context.root);
	return NPU_STATUS_OK;
}

static enum npu_status context_destroy(struct npusim *sim, const struct npu_admin_command *cmd)
{
	struct npusim_context *context = &sim->contexts[cmd->id];

	if (cmd->id == NPU_SYSTEM_CONTEXT || !context->exists || context->queues)
		return NPU_STATUS_BAD_STATE;
	npusim_context_close(context);
	return NPU_STATUS_OK;
}

static enum npu_status invalidate(struct npusim *sim, const struct npu_admin_command *cmd)
{
	uint64_t address = cmd->invalidate.address, size = cmd->invalidate.size;

	if ((address | size) % NPU_PAGE_SIZE || !size || size - 1 > UINT64_MAX - address)
		return NPU_STATUS_BAD_FIELD;
	if (!sim->contexts[cmd->id].exists)
		return NPU_STATUS_BAD_STATE;
	npusim_mem_invalidate(&sim->contexts[cmd->id].mem, address, address + size - 1);
	return NPU_STATUS_OK;
}

static enum npu_status queue_create(struct npusim *sim, const struct npu_admin_command *cmd)
{
	struct npusim_queue *queue = &sim->queues[cmd->id];
	uint64_t completed = cmd->queue.completed;
	const struct npu_completion *last;

	if ((cmd->queue.area | cmd->queue.completions) % NPU_PAGE_SIZE ||
	    cmd->queue.context == NPU_SYSTEM_CONTEXT || cmd->queue.context >= NPUSIM_CONTEXTS ||
	    cmd->queue.priority >= NPU_HW_NUM_PRIORITIES)
		return NPU_STATUS_BAD_FIELD;
	if (queue->exists || !sim->contexts[cmd->queue.context].exists)
		return NPU_STATUS_BAD_STATE;

	last = npusim_completion(sim, cmd->queue.completions, completed);
	if (!last)
		return NPUSIM_RETRY;
	queue->failure = (struct npusim_failure){
		.seqno = last->failed_seqno,
		.status = last->status,
		.command = last->command,
		.address = last->address,
	};

	queue->context = &sim->contexts[cmd->queue.context];
	queue->context->queues++;
	npusim_share_init(&queue->share, &queue->context->shares[cmd->queue.priority]);
	queue->area = cmd->queue.area;
	queue->completions = cmd->queue.completions;
	queue->time_limit_ns = cmd->queue.time_limit_ms * NS_PER_MS;
	queue->completed = completed;
	queue->tail = completed;
	queue->job.begun = false;

	npusim_ring_regs_init(&queue->regs, completed);
	queue->exists = true;
	return NPU_STATUS_OK;
}

static enum npu_status queue_destroy(struct npusim *sim, const struct npu_admin_command *cmd)
{
	struct npusim_queue *queue = &sim->queues[cmd->id];

	if (!queue->exists)
		return NPU_STATUS_BAD_STATE;
	if (sim->running == queue && !npusim_park(sim))
		return NPUSIM_RETRY;
	npusim_arbiter_set_ready(&sim->arbiter, &queue->share, false);
	queue->context->queues--;
	npusim_queue_close(queue);
	return NPU_STATUS_OK;
}

static enum npu_status sram_fill(struct npusim *sim, const struct npu_admin_command *cmd)
{
	const void *tile;

	if (cmd->fill.tile % NPU_PAGE_SIZE || cmd->fill.flags & ~(uint64_t)NPU_SRAM_FILL_NOW)
		return NPU_STATUS_BAD_FIELD;
	if (!cmd->fill.flags) {
		npusim_sram_assign(&sim->sram, cmd->id, cmd->fill.tile);
		return NPU_STATUS_OK;
	}

	if (!npusim_lock_host(sim))
		return NPUSIM_RETRY;
	tile = sim->host.map(sim->opaque, cmd->fill.tile, false);
	npusim_unlock_host(sim);
	if (!tile) {
		npusim_sram_drop(&sim->sram, cmd->id);
		return NPU_STATUS_DMA_ERROR;
	}
	npusim_sram_assign(&sim->sram, cmd->id, cmd->fill.tile);
	npusim_sram_load(&sim->sram, cmd->id, tile);
	npusim_add(&sim->totals[NPU_COUNTER_FILL_BYTES], NPU_PAGE_SIZE);
	return NPU_STATUS_OK;
}

static enum npu_status sram_drop(struct npusim *sim, const struct npu_admin_command *cmd)
{
	npusim_sram_drop(&sim->sram, cmd->id);
	return NPU_STATUS_OK;
}

static enum npu_status run(struct npusim *sim, const struct npu_admin_command *cmd)
{
	/* What each command does, how many ids there are, and how many words it uses. */
	const struct {
		enum npu_status (*run)(struct npusim *sim, const struct npu_admin_command *cmd);
		uint32_t ids;
		size_t words;
	} commands[] = {
		[NPU_ADMIN_CONTEXT_CREATE] = { context_create, NPUSIM_CONTEXTS, 1 },
		[NPU_ADMIN_CONTEXT_DESTROY] = { context_destroy, NPUSIM_CONTEXTS, 0 },
		[NPU_ADMIN_INVALIDATE] = { invalidate, NPUSIM_CONTEXTS, 2 },
		[NPU_ADMIN_QUEUE_CREATE] = { queue_create, NPUSIM_QUEUES, 4 },
		[NPU_ADMIN_QUEUE_DESTROY] = { queue_destroy, NPUSIM_QUEUES, 0 },
		[NPU_ADMIN_SRAM_FILL] = { sram_fill, sim->sram.slots, 2 },
		[NPU_ADMIN_SRAM_DROP] = { sram_drop, sim->sram.slots, 0 },
	};

	if (cmd->opcode >= ARRAY_SIZE(commands) || !commands[cmd->opcode].run)
		return NPU_STATUS_BAD_OPCODE;
	if (cmd->id >= commands[cmd->opcode].ids)
		return NPU_STATUS_BAD_FIELD;
	for (size_t i = commands[cmd->opcode].words; i < ARRAY_SIZE(cmd->words); i++)
		if (cmd->words[i])
			return NPU_STATUS_BAD_FIELD;
	return commands[cmd->opcode].run(sim, cmd);
}

/* Returns whether command @number is done. */
static bool run_next(struct npusim *sim, uint32_t number)
{
	struct npu_admin_command *entry, cmd;
	enum npu_status status;
	__le32 *done;

	entry = NPUSIM_SYSTEM_FIELD(sim, admin[number % NPU_ADMIN_DEPTH]);
	done = entry ? NPUSIM_SYSTEM_FIELD(sim, admin_done) : NULL;
	if (!done)
		return false;

	/* The command may free a tile's address or a context for reuse: no record may outlive it. */
	sim->uses.due |= sim->uses.count > 0;
	if (!npusim_uses_flush(sim))
		return false;

	memcpy(&cmd, entry, sizeof(cmd));
	status = run(sim, &cmd);
	if (status == NPUSIM_RETRY)
		return false;

	entry->status = status;
	npusim_add(&sim->progress, 1);
	/* The register goes first: a driver that has seen the count may ring a whole ring more. */
	npusim_set(&sim->admin.done, number + 1);
	__atomic_store_n(done, number + 1, __ATOMIC_RELEASE);
	return true;
}

bool npusim_admin_step(struct npusim *sim)
{
	uint32_t done = npusim_get(&sim->admin.done);
	uint32_t waiting = sim->admin.doorbell - done;

	/* More than a ring can only be a write that raced with a reset. */
	if (!waiting || waiting > NPU_ADMIN_DEPTH)
		return false;
	for (uint32_t i = 0; i < MIN(waiting, BATCH) && run_next(sim, done + i); i++)
		;
	return true;
}

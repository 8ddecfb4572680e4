// SPDX-License-Identifier: MIT
/* A job's way from its ring entry, slice by slice through the array, to its completion. */
#include <string.h>

#include "device.h"

_Static_assert(sizeof(struct npu_queue_area) <= NPU_PAGE_SIZE, "a queue's area is one page");
_Static_assert(NPU_PAGE_SIZE % sizeof(struct npu_completion) == 0, "no completion spans pages");

struct npu_completion *npusim_completion(struct npusim *sim, uint64_t completions, uint64_t seqno)
{
	return npusim_system(sim,
			     completions + seqno % NPU_QUEUE_DEPTH * sizeof(struct npu_completion),
			     true);
}

static void update(struct npusim *sim, struct npusim_queue *queue)
{
	uint32_t waiting = queue->tail - (uint32_t)queue->completed;

	npusim_arbiter_set_ready(&sim->arbiter, &queue->share,
				 waiting && waiting <= NPU_QUEUE_DEPTH);
	npusim_notify(sim, &queue->regs, NPU_VECTOR_JOBS);
}

void npusim_queue_rung(struct npusim *sim, struct npusim_queue *queue)
{
	if (!queue->exists)
		return;
	queue->tail = queue->regs.doorbell;
	update(sim, queue);
}

static void fail(struct npusim_queue *queue, enum npu_status status, uint32_t command,
		 uint64_t address)
{
	queue->failure = (struct npusim_failure){ queue->completed + 1, status, command, address };
	queue->job.over = true;
}

static void begin(struct npusim_queue *queue, const struct npu_queue_area *area)
{
	struct npusim_job *job = &queue->job;
	uint64_t seqno = queue->completed + 1;
	uint32_t saved = area->save.seqno == seqno ? area->save.state : 0;

	memset(job, 0, offsetof(struct npusim_job, operation));
	memcpy(&job->entry, &area->ring[seqno % NPU_QUEUE_DEPTH], sizeof(job->entry));
	job->begun = true;
	if (saved == NPU_SAVE_PARKED) {
		job->command = area->save.command;
		memcpy(&job->progress, area->save.progress, sizeof(job->progress));
		memcpy(job->counters, area->save.counters, sizeof(job->counters));
	}

	if (job->entry.flags & NPU_JOB_RESUME || !queue->failure.seqno)
		queue->failure = (struct npusim_failure){ 0 };

	if (queue->failure.seqno)
		job->over = true;
	else if (job->entry.status)
		fail(queue, job->entry.status, 0, 0);
	else if (saved == NPU_SAVE_RUNNING)
		fail(queue, NPU_STATUS_RESET, 0, 0);
	else if (job->entry.flags & ~NPU_JOB_RESUME || job->entry.count > NPU_MAX_JOB_COMMANDS ||
		 job->entry.commands % NPU_COMMAND_SIZE)
		fail(queue, NPU_STATUS_BAD_FIELD, 0, 0);
	else
		job->over = job->command >= job->entry.count;
}

/* Gives @queue the engine. Returns whether that is done. */
static bool switch_to(struct npusim *sim, struct npusim_queue *queue)
{
	struct npu_queue_area *area;

	if (!npusim_park(sim))
		return false;
	area = npusim_system(sim, queue->area, true);
	if (!area)
		return false;

	if (!queue->job.begun) {
		begin(queue, area);
		npusim_faults_job_begins(sim);
	}
	area->save.seqno = queue->completed + 1;
	area->save.state = NPU_SAVE_RUNNING;
	sim->running = queue;
	npusim_set(&sim->active_queue, queue - sim->queues);
	return true;
}

static void vacate(struct npusim *sim)
{
	sim->running = NULL;
	sim->loaded = false;
	sim->faults.stalled_until = 0;
	npusim_set(&sim->active_queue, NPU_NO_QUEUE);
}

static void publish(struct npu_completion *to, const struct npu_completion *record)
{
	size_t start = sizeof(record->seqno);

	__atomic_store_n(&to->seqno, 0, __ATOMIC_RELAXED);
	npusim_write_barrier();
	memcpy((char *)to + start, (const char *)record + start, sizeof(*record) - start);
	__atomic_store_n(&to->seqno, record->seqno, __ATOMIC_RELEASE);
}

/* Returns whether the running job's completion is written. */
static bool complete(struct npusim *sim)
{
	struct npusim_queue *queue = sim->running;
	struct npusim_job *job = &queue->job;
	uint64_t seqno = queue->completed + 1;
	struct npu_completion *to, record = {
		.seqno = seqno,
		.failed_seqno = queue->failure.seqno,
		.status = queue->failure.status,
		.command = queue->failure.command,
		.address = queue->failure.address,
		.started_ns = job->started_ns,
		.ended_ns = job->ended_ns,
	};
	int late;

	job->counters[NPU_COUNTER_JOBS] = 1;
	memcpy(record.counters, job->counters, sizeof(record.counters));
	late = npusim_faults_corrupt(&sim->faults, &record);

	npusim_mem_report_writes(sim);
	to = npusim_completion(sim, queue->completions, seqno + late);
	if (!to || !npusim_uses_flush(sim))
		return false;

	/* Registers first: whoever has seen the completion may reuse the ring entry at once. */
	for (size_t i = 0; i < NPU_NUM_COUNTERS; i++)
		npusim_add(&sim->totals[i], job->counters[i]);
	npusim_set(&queue->regs.done, seqno);
	if (late >= 0)
		publish(to, &record);
	sim->faults.corruption = 0;

	queue->completed = seqno;
	job->begun = false;
	vacate(sim);
	update(sim, queue);
	return true;
}

bool npusim_park(struct npusim *sim)
{
	struct npusim_queue *queue = sim->running;
	struct npu_queue_area *area;

	if (!queue)
		return true;
	if (queue->job.over)
		return complete(sim);

	area = npusim_system(sim, queue->area, true);
	if (!area)
		return false;
	area->save.command = queue->job.command;
	memcpy(area->save.progress, &queue->job.progress, sizeof(area->save.progress));
	memcpy(area->save.counters, queue->job.counters, sizeof(area->save.counters));
	area->save.state = NPU_SAVE_PARKED;
	vacate(sim);
	return true;
}

/* Copies in the job's next command, and those chained to it. */
static enum npu_status fetch(struct npusim_job *job, struct npusim_mem *mem,
			     struct npusim_blame *blame)
{
	for (uint32_t i = 0; i < NPU_MAX_CHAIN && job->command + i < job->entry.count; i++) {
		uint64_t va = job->entry.commands + (uint64_t)(job->command + i) * NPU_COMMAND_SIZE;
		enum npu_status status = npusim_mem_prepare(mem, va, NPU_COMMAND_SIZE, false);

		blame->command = i;
		if (status)
			return status;
		npusim_mem_read(mem, &job->operation[i], va, NPU_COMMAND_SIZE);
		if (!(job->operation[i].flags & NPU_COMMAND_CHAIN)) {
			job->fetched = i + 1;
			blame->command = 0;
			return NPU_STATUS_OK;
		}
	}
	/* The chain is too long, or runs off the end of the job. */
	blame->offset = offsetof(struct npu_command, flags);
	return NPU_STATUS_BAD_FIELD;
}

static enum npu_status run_slice(struct npusim *sim, struct npusim_queue *queue,
				 struct npusim_blame *blame)
{
	struct npusim_mem *mem = &queue->context->mem;
	struct npusim_job *job = &queue->job;
	enum npu_status status;
	bool done = false;

	if (sim->faults.dma_error) {
		sim->faults.dma_error = false;
		sim->fault_address = job->entry.commands +
				     (uint64_t)job->command * NPU_COMMAND_SIZE;
		return NPU_STATUS_DMA_ERROR;
	}

	status = job->fetched ? NPU_STATUS_OK : fetch(job, mem, blame);
	if (!status && !sim->loaded)
		status = npusim_array_load(sim->array, job->operation, job->fetched, blame);
	if (status)
		return status;
	sim->loaded = true;

	if (sim->clocked)
		status = npusim_clocked_step(sim->clocked, mem, &job->progress, job->counters,
					     &done, blame);
	else
		status = npusim_array_step(sim->array, mem, &job->progress, job->counters, &done,
					   blame);
	if (status || !done)
		return status;

	job->counters[NPU_COUNTER_COMMANDS] += job->fetched;
	job->command += job->fetched;
	job->fetched = 0;
	job->progress = (struct npusim_progress){ 0 };
	job->over = job->command == job->entry.count;
	sim->loaded = false;
	return NPU_STATUS_OK;
}

static bool has_address(enum npu_status status)
{
	return status == NPU_STATUS_READ_FAULT || status == NPU_STATUS_WRITE_FAULT ||
	       status == NPU_STATUS_DMA_ERROR;
}

/* Returns false if the slice must be started again. */
static bool advance(struct npusim *sim, struct npusim_queue *queue)
{
	struct npusim_job *job = &queue->job;
	struct npusim_blame blame = { 0 };
	uint64_t start = npusim_now(), ns;
	enum npu_status status = run_slice(sim, queue, &blame);

	if (status == NPUSIM_RETRY)
		return false;

	job->started_ns = job->started_ns ?: start;
	job->ended_ns = npusim_now();
	ns = job->ended_ns - start;
	job->counters[NPU_COUNTER_ENGINE_NS] += ns;
	npusim_add(&queue->engine_ns, ns);
	npusim_arbiter_charge(&sim->arbiter, &queue->share, ns);

	if (status)
		fail(queue, status, job->command + blame.command,
		     has_address(status) ? sim->fault_address : blame.offset);
	else if (!job->over && queue->time_limit_ns &&
		 job->counters[NPU_COUNTER_ENGINE_NS] > queue->time_limit_ns)
		fail(queue, NPU_STATUS_TIME_LIMIT, job->command, 0);
	return true;
}

void npusim_queue_step(struct npusim *sim, struct npusim_queue *queue)
{
	if (sim->running != queue && !switch_to(sim, queue))
		return;
	if (npusim_faults_stop_slice(&sim->faults) || npusim_get(&sim->state) == NPU_STATE_HALTED)
		return;
	if (!npusim_uses_flush(sim) || (!queue->job.over && !advance(sim, queue)))
		return;

	npusim_add(&sim->progress, 1);
	if (queue->job.over)
		complete(sim);
}

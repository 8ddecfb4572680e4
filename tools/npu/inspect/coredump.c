// SPDX-License-Identifier: MIT
/* The driver's coredump, which may hold any bytes. */
#include <sys/param.h>
#include <time.h>

#include <npu/regs.h>

#include "listing.h"

static const char *pick(const char *const *texts, size_t count, uint32_t index)
{
	return index < count && texts[index] ? texts[index] : "unknown";
}

#define PICK(texts, index) pick(texts, ARRAY_SIZE(texts), index)

static struct json_object *about_dump(const struct npu_dump *dump)
{
#define REASON_TEXT(name, value, text) [value] = (text),
	static const char *const reasons[] = { NPU_DUMP_REASONS(REASON_TEXT) };
#undef REASON_TEXT
	static const char *const states[] = {
		[NPU_STATE_STOPPED] = "stopped",
		[NPU_STATE_RUNNING] = "running",
		[NPU_STATE_HALTED] = "halted",
	};
	struct json_object *about = json_object_new_object();
	time_t seconds = (time_t)(dump->time_ns / 1000000000);
	char when[32];
	struct tm utc;

	put_text(about, "reason", PICK(reasons, dump->reason));
	if (gmtime_r(&seconds, &utc) && strftime(when, sizeof(when), "%FT%TZ", &utc))
		put_text(about, "time", when);
	put_text(about, "state", PICK(states, dump->state));
	if (dump->halt_status)
		put_text(about, "halt_status", status_text(dump->halt_status));
	if (dump->suspect != NPU_NO_QUEUE)
		put_count(about, "suspect_queue", dump->suspect);
	put_count(about, "hw_major", dump->hw_version >> 16);
	put_count(about, "hw_minor", dump->hw_version & 0xffff);
	put_count(about, "access_error", dump->access_error);
	put_count(about, "progress", dump->progress);
	put_count(about, "admin_written", dump->admin_written);
	put_count(about, "admin_done", dump->admin_done);
	put_count(about, "jobs_done", dump->counters[NPU_COUNTER_JOBS]);
	put_count(about, "commands_done", dump->counters[NPU_COUNTER_COMMANDS]);
	put_count(about, "parity_errors", dump->counters[NPU_COUNTER_PARITY_ERRORS]);
	return about;
}

static struct json_object *about_queue(const struct npu_dump *dump,
				       const struct npu_dump_queue *queue)
{
	static const char *const priorities[] = {
		[NPU_HW_PRIORITY_LOW] = "low",
		[NPU_HW_PRIORITY_NORMAL] = "normal",
		[NPU_HW_PRIORITY_HIGH] = "high",
	};
	static const char *const states[] = {
		[0] = "waiting",
		[NPU_SAVE_RUNNING] = "running",
		[NPU_SAVE_PARKED] = "parked",
	};
	struct json_object *about = json_object_new_object();
	uint64_t job = queue->retired + 1;

	put_count(about, "id", queue->id);
	put_flag(about, "suspect", queue->id == dump->suspect);
	put_count(about, "client", queue->client);
	put_count(about, "context", queue->context);
	put_text(about, "priority", PICK(priorities, queue->priority));
	put_count(about, "submitted", queue->submitted);
	put_count(about, "rung", queue->rung);
	put_count(about, "job", job);
	put_text(about, "job_state",
		 PICK(states, queue->save.seqno == job ? queue->save.state : 0));
	put_count(about, "job_commands", queue->job.count);
	return about;
}

void list_dump(const char *path, const struct npu_dump *dump, size_t size)
{
	if (size < sizeof(*dump))
		die("%s: the coredump is cut short", path);
	if (dump->version != NPU_DUMP_VERSION)
		die("%s: the coredump has version %u, and this npu reads %u", path, dump->version,
		    NPU_DUMP_VERSION);
	if (dump->num_queues > (size - sizeof(*dump)) / sizeof(*dump->queues))
		die("%s: the coredump is cut short: it should have %u queues", path,
		    dump->num_queues);

	begin_output("coredump", about_dump(dump));
	for (uint32_t i = 0; i < dump->num_queues; i++) {
		const struct npu_dump_queue *queue = &dump->queues[i];

		list_program("queue", about_queue(dump, queue), queue->commands,
			     MIN(queue->num_commands, NPU_DUMP_MAX_COMMANDS), queue->first_command);
	}
	end_output();
}

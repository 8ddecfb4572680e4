// SPDX-License-Identifier: MIT
/* A session as Trace Event JSON, which Perfetto opens. Its time axis is wall time. */
#include <inttypes.h>
#include <search.h>
#include <sys/param.h>

#include "trace.h"

/* A queue's tracks pose as threads, with ids above any real one. */
#define FIRST_TRACK_ID (1U << 23)

/* Its jobs are on track @id, and their weights on the next. */
struct queue_track {
	const struct client *client;
	uint64_t queue;
	uint32_t id;
	uint64_t free_ns;
};

struct timeline {
	FILE *file;
	struct profile *profile;
	uint64_t origin_ns;
	uint64_t nr_written;
	void *queues;
	uint32_t nr_queues;
};

struct span {
	uint64_t start_ns;
	uint64_t end_ns;
};

static struct json_object *new_event(const struct timeline *timeline, const char *phase,
				     const char *category, const char *name,
				     const struct client *client, uint32_t tid, uint64_t time_ns)
{
	struct json_object *event = json_object_new_object();

	put_text(event, "name", name);
	put_text(event, "cat", category);
	put_text(event, "ph", phase);
	put_count(event, "pid", client->open->header.pid);
	put_count(event, "tid", tid);
	put_figure(event, "ts", (double)(time_ns - timeline->origin_ns) / 1e3);
	return event;
}

static struct json_object *new_slice(const struct timeline *timeline, const char *category,
				     const char *name, const struct client *client, uint32_t tid,
				     struct span span)
{
	struct json_object *event = new_event(timeline, "X", category, name, client, tid,
					      span.start_ns);

	put_figure(event, "dur", (double)(span.end_ns - span.start_ns) / 1e3);
	return event;
}

static void emit(struct timeline *timeline, struct json_object *event)
{
	fputs(timeline->nr_written++ ? ",\n" : "\n", timeline->file);
	write_json(timeline->file, event);
}

static void name_track(struct timeline *timeline, const char *what, const struct client *client,
		       uint32_t tid, char *name)
{
	struct json_object *event = new_event(timeline, "M", "__metadata", what, client, tid,
					      timeline->origin_ns);

	put_text(put_object(event, "args"), "name", name);
	emit(timeline, event);
	free(name);
}

static int compare_queues(const void *first, const void *second)
{
	const struct queue_track *a = first, *b = second;

	return COMPARE(a->client->number, b->client->number) ?: COMPARE(a->queue, b->queue);
}

static struct queue_track *find_track(struct timeline *timeline, const struct client *client,
				      const struct npu_log_job *job)
{
	struct queue_track key = { client, job->queue }, *track;
	bool is_new;
	char *name;

	track = intern(&timeline->queues, &key, sizeof(key), compare_queues, &is_new);
	if (!is_new)
		return track;
	track->id = FIRST_TRACK_ID + 2 * timeline->nr_queues++;
	name = format_text("NPU handle %zu, queue %" PRIu64 "%s", client->number, job->queue,
			   job->is_blocking ? " (blocking calls)" : "");
	name_track(timeline, "thread_name", client, track->id + 1,
		   format_text("%s: weights", name));
	name_track(timeline, "thread_name", client, track->id, name);
	return track;
}

/*
 * The device has a clock of its own, which may drift. A job cannot begin before
 * its submit, nor end after it is seen to, and that pins the offset down.
 */
static void align_clocks(const struct job *job)
{
	const struct npu_completion *completion = &job->done->completion;
	uint64_t seen_ns = job->wait ? job->wait->header.time_ns : job->done->header.time_ns;
	int64_t least = (int64_t)(job->record->begin_ns - completion->started_ns);
	int64_t most = (int64_t)(seen_ns - completion->ended_ns);
	int64_t *offset = &job->program->client->clock_offset_ns;

	if (completion->started_ns)
		*offset = MAX(least, MIN(*offset, most));
}

static struct span place_job(const struct queue_track *track, const struct job *job)
{
	const struct npu_completion *completion = &job->done->completion;
	uint64_t earliest_ns = MAX(job->record->begin_ns, track->free_ns);
	int64_t offset;

	if (!completion->started_ns || completion->ended_ns < completion->started_ns)
		return (struct span){ earliest_ns, earliest_ns };
	align_clocks(job);
	offset = job->program->client->clock_offset_ns;
	return (struct span){ MAX(completion->started_ns + offset, earliest_ns),
			      MAX(completion->ended_ns + offset, earliest_ns) };
}

static void put_cost(struct json_object *args, const uint64_t *counters)
{
	put_count(args, "engine_ns", counters[NPU_COUNTER_ENGINE_NS]);
	put_count(args, "macs", counters[NPU_COUNTER_MACS]);
	put_count(args, "read_bytes", counters[NPU_COUNTER_READ_BYTES]);
	put_count(args, "write_bytes", counters[NPU_COUNTER_WRITE_BYTES]);
	put_count(args, "weight_sram_bytes", counters[NPU_COUNTER_WEIGHT_SRAM_BYTES]);
	put_count(args, "weight_link_bytes", counters[NPU_COUNTER_WEIGHT_LINK_BYTES]);
	put_count(args, "modelled_cycles", counters[NPU_COUNTER_CYCLES]);
	put_count(args, "modelled_array_cycles", counters[NPU_COUNTER_ARRAY_CYCLES]);
}

/* They fill the job's span, which is longer than its engine time if it took turns with others. */
static void write_steps(struct timeline *timeline, const struct queue_track *track, struct span run,
			uint64_t engine_ns)
{
	const struct profile *profile = timeline->profile;
	struct span span = { run.start_ns, run.start_ns };
	double done_ns = 0;

	for (size_t i = 0; i < profile->nr_steps; i++) {
		const struct step *step = &profile->steps[i];
		uint64_t missed = step->counters[NPU_COUNTER_WEIGHT_LINK_BYTES];
		struct json_object *event, *args;

		span.start_ns = span.end_ns;
		done_ns += (double)step->counters[NPU_COUNTER_ENGINE_NS];
		span.end_ns = run.start_ns + (uint64_t)((double)(run.end_ns - run.start_ns) *
							(done_ns / (double)MAX(engine_ns, 1)));
		event = new_slice(timeline, "operation", step->layer->name, track->client,
				  track->id, span);
		args = put_object(event, "args");
		put_count(args, "layer", step->layer->number);
		put_count(args, "command", step->command);
		put_text(args, "duration", profile->nr_steps > 1 ? "share of the job" : "measured");
		put_cost(args, step->counters);
		emit(timeline, event);

		if (!missed)
			continue;
		event = new_slice(timeline, "weights", "stream weights", track->client,
				  track->id + 1, span);
		put_count(put_object(event, "args"), "bytes", missed);
		emit(timeline, event);
	}
}

/* Jobs wait side by side, so these are asynchronous slices. */
static void write_queueing(struct timeline *timeline, const struct queue_track *track,
			   const struct npu_log_job *job, struct span span)
{
	char *id = format_text("%u.%" PRIu64, track->id, job->seqno);

	for (int is_end = 0; is_end <= 1 && span.start_ns < span.end_ns; is_end++) {
		struct json_object *event = new_event(timeline, is_end ? "e" : "b", "queue",
						      "queued", track->client, track->id,
						      is_end ? span.end_ns : span.start_ns);

		put_text(put_object(event, "id2"), "local", id);
		emit(timeline, event);
	}
	free(id);
}

static struct json_object *put_job(struct json_object *event, const struct job *job)
{
	struct json_object *args = put_object(event, "args");

	put_count(args, "queue", job->record->queue);
	put_count(args, "job", job->record->seqno);
	put_count(args, "program", job->program->number);
	return args;
}

static void write_program(struct timeline *timeline, const struct program *program)
{
	const struct npu_log_job *job = program->first_job;
	size_t size = job->count * sizeof(*job->commands);
	const uint8_t *bytes = (const uint8_t *)job->commands;
	char *hex = host_alloc(2 * size + 1, 1);
	struct json_object *event = new_event(timeline, "i", "program", "new program",
					      program->client, job->header.tid, job->begin_ns);
	struct json_object *args = put_object(event, "args");

	for (size_t i = 0; i < 2 * size; i++)
		hex[i] = "0123456789abcdef"[i % 2 ? bytes[i / 2] & 0xf : bytes[i / 2] >> 4];
	put_text(event, "s", "t");
	put_count(args, "program", program->number);
	put_count(args, "jobs", program->nr_jobs);
	put_text(args, TRACE_COMMANDS_KEY, hex);
	emit(timeline, event);
	free(hex);
}

static void write_job(struct timeline *timeline, const struct job *job)
{
	const struct client *client = job->program->client;
	const struct npu_log_job *record = job->record;
	struct queue_track *track = find_track(timeline, client, record);
	const struct npu_completion *completion;
	uint64_t counters[NPU_NUM_COUNTERS];
	struct json_object *event, *args;
	struct span run;

	if (record == job->program->first_job)
		write_program(timeline, job->program);
	event = new_slice(timeline, "call", "submit", client, record->header.tid,
			  (struct span){ record->begin_ns, record->header.time_ns });
	put_job(event, job);
	emit(timeline, event);

	profile_job(timeline->profile, job);
	if (!job->done)
		return;
	completion = &job->done->completion;
	run = place_job(track, job);
	track->free_ns = run.end_ns;
	write_queueing(timeline, track, record,
		       (struct span){ record->header.time_ns, run.start_ns });

	event = new_slice(timeline, "job", completion->failed_seqno ? "failed job" : "job", client,
			  track->id, run);
	args = put_job(event, job);
	if (completion->failed_seqno) {
		put_count(args, "failed_job", completion->failed_seqno);
		put_count(args, "failed_command", completion->command);
		put_text(args, "error", status_text(completion->status));
	}
	for (size_t i = 0; i < NPU_NUM_COUNTERS; i++)
		counters[i] = completion->counters[i];
	put_cost(args, counters);
	emit(timeline, event);
	write_steps(timeline, track, run, counters[NPU_COUNTER_ENGINE_NS]);
}

static void write_call(struct timeline *timeline, const struct event *source)
{
	const struct npu_log_call *call = (const void *)source->header;
	char *name = printable(call->name, sizeof(call->name));
	struct json_object *event =
		new_slice(timeline, call->seqno ? "call" : "weights", name, source->client,
			  call->header.tid, (struct span){ call->begin_ns, call->header.time_ns });

	if (source->job)
		put_job(event, source->job);
	else
		put_count(put_object(event, "args"), "bytes", call->weight_bytes);
	emit(timeline, event);
	free(name);
}

void write_timeline(FILE *file, const struct session *session, struct profile *profile)
{
	struct timeline timeline = { file, profile, UINT64_MAX };

	/* Backwards, so that the first jobs gain from what all the later ones show. */
	for (size_t i = session->nr_events; i-- > 0;) {
		const struct event *event = &session->events[i];

		timeline.origin_ns = MIN(timeline.origin_ns, event->header->time_ns);
		if (event->header->type == NPU_LOG_DONE)
			align_clocks(event->job);
	}

	fputs("{\"displayTimeUnit\":\"ns\",\"" TRACE_EVENTS_KEY "\":[", file);
	for (const struct event *event = session->events;
	     event < session->events + session->nr_events; event++) {
		if (event->header->type == NPU_LOG_OPEN)
			name_track(&timeline, "process_name", event->client, event->header->tid,
				   format_text("%s", event->client->program));
		else if (event->header->type == NPU_LOG_JOB)
			write_job(&timeline, event->job);
		else if (event->header->type == NPU_LOG_CALL)
			write_call(&timeline, event);
	}
	fputs("\n]}\n", file);
	tdestroy(timeline.queues, free);
}

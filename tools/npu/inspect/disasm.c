// SPDX-License-Identifier: MIT
/* npu disasm: the commands of a program, a trace or a coredump. Its files may hold any bytes. */
#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include <npu/coredump.h>
#include <npu/regs.h>

#include "session.h"
#include "trace.h"

#define LINE_WIDTH   100
#define FIELD_INDENT 8

static size_t nr_listings;

/* Prints the plain members of @object as KEY=VALUE, and each nested object on lines of its own. */
static void print_members(const char *label, struct json_object *object, int indent)
{
	struct json_object_iter member;
	int column = 0, margin = 0;

	json_object_object_foreachC(object, member)
	{
		const char *value;

		if (json_object_is_type(member.val, json_type_object))
			continue;
		value = json_object_get_string(member.val);
		if (!column)
			column = margin = printf("%*s%s%s", indent, "", label, *label ? ": " : "");
		else if (column + 2 + strlen(member.key) + strlen(value) > LINE_WIDTH)
			column = printf("\n%*s", margin, "") - 1;
		else
			column += printf(" ");
		column += printf(strchr(value, ' ') ? "%s=\"%s\"" : "%s=%s", member.key, value);
	}
	if (column)
		putchar('\n');
	json_object_object_foreachC(object, member)
	{
		if (json_object_is_type(member.val, json_type_object))
			print_members(member.key, member.val, indent);
	}
}

static void list_command(const struct operation *operation, unsigned int layer, size_t index,
			 bool is_first)
{
	bool is_at_fault = !operation->is_valid && operation->refusal.command == layer;
	struct json_object *entry = json_object_new_object();
	struct json_object *fields = put_object(entry, "fields");
	char *name = operation_name(operation);

	put_fields(fields, &operation->commands[layer]);
	if (wants_json) {
		put_count(entry, "index", index);
		put_text(entry, "operation", name);
		if (is_at_fault)
			put_text(entry, "error", operation->refusal.text);
		fputs(is_first ? "\n" : ",\n", stdout);
		write_json(stdout, entry);
	} else {
		printf("%6zu  %s", index, name);
		if (operation->count > 1)
			printf(", layer %u", layer);
		printf("%s%s\n", is_at_fault ? ": " : "",
		       is_at_fault ? operation->refusal.text : "");
		print_members("", fields, FIELD_INDENT);
		json_object_put(entry);
	}
	free(name);
}

/* The three calls below frame the output, which can be too large to build first. They free @about. */
static void begin_output(const char *source, struct json_object *about)
{
	if (wants_json) {
		printf("{\"source\":\"%s\",\"about\":", source);
		write_json(stdout, about);
		printf(",\"programs\":[");
	} else {
		print_members(source, about, 0);
		json_object_put(about);
	}
}

static void list_program(const char *label, struct json_object *about,
			 const struct npu_command *commands, size_t count, size_t first_index)
{
	struct operation operation;

	if (wants_json) {
		printf("%s\n{\"about\":", nr_listings ? "," : "");
		write_json(stdout, about);
		printf(",\"commands\":[");
	} else {
		if (nr_listings)
			putchar('\n');
		print_members(label, about, 0);
		json_object_put(about);
	}
	nr_listings++;

	for (size_t i = 0; i < count; i += operation.count) {
		decode_operation(&operation, commands + i, count - i);
		for (unsigned int layer = 0; layer < operation.count; layer++)
			list_command(&operation, layer, first_index + i + layer, !i && !layer);
	}
	if (wants_json)
		printf("]}");
}

static void end_output(void)
{
	if (wants_json)
		puts("]}");
}

static struct json_object *about_program(uint64_t number, uint64_t pid, uint64_t nr_jobs)
{
	struct json_object *about = json_object_new_object();

	put_count(about, "number", number);
	put_count(about, "pid", pid);
	put_count(about, "jobs", nr_jobs);
	return about;
}

static void list_session(char **command)
{
	static struct session session;

	run_session(&session, command, SESSION_KEEP_STDOUT);
	begin_output("command", json_object_new_object());
	for (size_t i = 0; i < session.nr_programs; i++) {
		const struct program *program = session.programs[i];
		const struct npu_log_job *job = program->first_job;

		list_program("program",
			     about_program(program->number, job->header.pid, program->nr_jobs),
			     job->commands, job->count, 0);
	}
	end_output();
	pass_on_failure(&session);
}

static uint64_t member_count(struct json_object *object, const char *key)
{
	return json_object_get_uint64(json_object_object_get(object, key));
}

static void list_trace_event(const char *path, struct json_object *event)
{
	struct json_object *args = json_object_object_get(event, "args");
	struct json_object *text = json_object_object_get(args, TRACE_COMMANDS_KEY);
	size_t size = json_object_get_string_len(text) / 2;
	const char *hex = json_object_get_string(text);
	uint8_t *commands;

	if (!json_object_is_type(text, json_type_string))
		return;
	if (size % NPU_COMMAND_SIZE || strspn(hex, "0123456789abcdef") != 2 * size || hex[2 * size])
		die("%s: the commands of a program are damaged", path);
	commands = host_alloc(size, 1);
	for (size_t i = 0; i < size; i++)
		commands[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], '\0' }, NULL, 16);
	list_program("program",
		     about_program(member_count(args, "program"), member_count(event, "pid"),
				   member_count(args, "jobs")),
		     (const void *)commands, size / NPU_COMMAND_SIZE, 0);
	free(commands);
}

static const char *skip(const char *next, const char *end, const char *punctuation)
{
	while (next < end && *next && (isspace((unsigned char)*next) || strchr(punctuation, *next)))
		next++;
	return next;
}

/* An event at a time: as a tree, a trace would take twenty times its size. */
static void list_trace(const char *path, const char *text, size_t size)
{
	static const char key[] = "\"" TRACE_EVENTS_KEY "\"";
	const char *end = text + size, *next = memmem(text, size, key, strlen(key));
	struct json_tokener *parser = json_tokener_new();

	if (!next || !parser)
		die("%s: this JSON is not a trace", path);
	begin_output("trace", json_object_new_object());
	for (next = skip(next + strlen(key), end, ":["); next == end || *next != ']';) {
		struct json_object *event = json_tokener_parse_ex(parser, next,
								  MIN(end - next, INT_MAX));

		if (!json_object_is_type(event, json_type_object))
			die("%s: the trace is damaged or cut short at byte %td", path, next - text);
		list_trace_event(path, event);
		json_object_put(event);
		next = skip(next + json_tokener_get_parse_end(parser), end, ",");
		json_tokener_reset(parser);
	}
	end_output();
	json_tokener_free(parser);
}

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

static void list_dump(const char *path, const struct npu_dump *dump, size_t size)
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

static void list_file(const char *path)
{
	static const uint32_t magic = NPU_DUMP_MAGIC;
	int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
	const char *data, *first;
	size_t size;

	if (fd < 0)
		err(EXIT_FAILURE, "%s", path);
	data = load_file(fd, path, &size);
	first = skip(data, data + size, "");

	if (size >= sizeof(magic) && !memcmp(data, &magic, sizeof(magic))) {
		list_dump(path, (const void *)data, size);
	} else if (first < data + size && *first == '{') {
		list_trace(path, data, size);
	} else if (size && size % NPU_COMMAND_SIZE == 0) {
		begin_output("commands", json_object_new_object());
		list_program("program", json_object_new_object(), (const void *)data,
			     size / NPU_COMMAND_SIZE, 0);
		end_output();
	} else {
		die("%s: not a trace, a coredump or a list of %d-byte commands", path,
		    NPU_COMMAND_SIZE);
	}
}

struct options {
	const char *path;
	char **command;
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct options *options = state->input;

	if (key == ARGP_KEY_NO_ARGS)
		argp_error(state, "name a file, or a command after --");
	if (key == ARGP_KEY_ARG && options->path)
		argp_error(state, "give one file, or a command after --");
	if (key == ARGP_KEY_ARG && !state->quoted) {
		options->path = arg;
		return 0;
	}
	return parse_command(key, state, &options->command);
}

void disasm_command(int argc, char **argv)
{
	static const struct argp argp = {
		.parser = parse_option,
		.args_doc = "FILE\n-- COMMAND [ARG...]",
		.doc = "Show the NPU's commands in readable form.\v"
		       "FILE is a trace from 'npu trace', a coredump such as "
		       "/sys/class/devcoredump/devcd1/data, or raw commands as "
		       "npu_program_commands() gives them; - is standard input. A COMMAND is run, "
		       "and each distinct program that it submits is shown once.",
		.children = json_option,
	};
	struct options options = {};

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &options);
	if (options.command)
		list_session(options.command);
	else if (options.path)
		list_file(options.path);
}

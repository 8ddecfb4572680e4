// SPDX-License-Identifier: MIT
/* npu disasm: the commands of a program, a trace or a coredump. Its files may hold any bytes. */
#include <ctype.h>
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "listing.h"
#include "session.h"
#include "trace.h"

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

	if (!text)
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
	} else if (size >= SELFMAG && !memcmp(data, ELFMAG, SELFMAG)) {
		die_usage("%s: this is a program; to run it, put -- before it", path);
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
		.children = report_options,
	};
	struct options options = {};

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &options);
	if (options.command)
		list_session(options.command);
	else if (options.path)
		list_file(options.path);
}

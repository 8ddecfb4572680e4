// SPDX-License-Identifier: MIT
/* npu top: who uses the NPUs now. */
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "usage.h"

#define MIB	  (1024.0 * 1024.0)
#define BAR_WIDTH 30

#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l" /* alternate screen, no cursor, no wrapping */
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"
#define HOME	     "\033[H"
#define CLEAR_LINE   "\033[K"
#define CLEAR_BELOW  "\033[J"

struct options {
	double delay;
	uint32_t iterations;
	bool batch;
};

/* A process's clients of one device, with counts over the last interval. */
struct row {
	const struct client_usage *first;
	unsigned int nr_clients;
	uint64_t values[NR_QUANTITIES];
};

struct view {
	const struct device_usage *device;
	double seconds;
	uint64_t jobs;
	uint64_t values[NR_QUANTITIES];
	struct row *rows;
	size_t nr_rows;
};

static uint64_t growth(uint64_t before, uint64_t after)
{
	return after > before ? after - before : 0;
}

/* @before is NULL for what is new. */
static void add_interval(uint64_t *sum, const uint64_t *before, const uint64_t *after)
{
	for (size_t i = 0; i < NR_QUANTITIES; i++)
		sum[i] += i < NR_COUNTS && before ? growth(before[i], after[i]) : after[i];
}

static int busiest_first(const void *first, const void *second)
{
	const struct row *a = first, *b = second;

	if (a->values[ENGINE_NS] != b->values[ENGINE_NS])
		return a->values[ENGINE_NS] > b->values[ENGINE_NS] ? -1 : 1;
	return a->first->pid - b->first->pid;
}

static void build_view(struct view *view, const struct device_usage *device,
		       const struct usage *before, const struct usage *after)
{
	const struct device_usage *earlier = find_device_usage(before, device->pci);
	uint64_t clients_ns = 0;
	struct row *row = NULL;

	*view = (struct view){ device, after->time - before->time };
	view->jobs = growth(earlier ? earlier->jobs : 0, device->jobs);
	add_interval(view->values, earlier ? earlier->values : NULL, device->values);

	for (size_t i = 0; i < after->nr_clients; i++) {
		const struct client_usage *client = &after->clients[i];
		const struct client_usage *was = find_client_usage(before, client);

		if (strcmp(client->pci, device->pci))
			continue;
		if (!row || row->first->pid != client->pid) {
			row = APPEND(view->rows, view->nr_rows);
			row->first = client;
		}
		row->nr_clients++;
		add_interval(row->values, was ? was->values : NULL, client->values);
	}
	for (size_t i = 0; i < view->nr_rows; i++)
		clients_ns += view->rows[i].values[ENGINE_NS];
	/* The device's total counts a job when it ends, but fdinfo as it goes. */
	if (clients_ns > view->values[ENGINE_NS])
		view->values[ENGINE_NS] = clients_ns;
	if (view->rows)
		qsort(view->rows, view->nr_rows, sizeof(*view->rows), busiest_first);
}

static double load_percent(const struct view *view, const uint64_t *values)
{
	return fmin((double)values[ENGINE_NS] / view->seconds * 1e-7, 100);
}

/* NAN if no weights were read. */
static double hit_percent(const uint64_t *values)
{
	double hits = (double)values[WEIGHT_SRAM_BYTES];

	return 100 * hits / (hits + (double)values[WEIGHT_LINK_BYTES]);
}

static void put_activity(struct json_object *object, const struct view *view,
			 const uint64_t *values)
{
	put_figure(object, "load_percent", round(10 * load_percent(view, values)) / 10);
	put_figure(object, "hit_percent", round(10 * hit_percent(values)) / 10);
	put_count(object, "sram_bytes", values[SRAM_BYTES]);
}

static void put_view(struct json_object *object, const struct view *view)
{
	struct json_object *processes;

	put_text(object, "device", view->device->node);
	put_text(object, "pci", view->device->pci);
	put_figure(object, "jobs_per_s", round(10 * (double)view->jobs / view->seconds) / 10);
	put_activity(object, view, view->values);
	put_count(object, "sram_total_bytes", view->device->sram_total_bytes);

	processes = put_array(object, "processes");
	for (size_t i = 0; i < view->nr_rows; i++) {
		const struct row *row = &view->rows[i];
		struct json_object *process = push_object(processes);
		char *command = printable(row->first->command, sizeof(row->first->command));

		put_count(process, "pid", row->first->pid);
		put_text(process, "command", command);
		put_count(process, "clients", row->nr_clients);
		put_activity(process, view, row->values);
		put_count(process, "pinned_bytes", row->values[PINNED_BYTES]);
		put_count(process, "memory_bytes", row->values[MEMORY_BYTES]);
		free(command);
	}
}

static bool is_on_screen;
static int lines_left;

__attribute__((format(printf, 1, 2))) static void print_line(const char *format, ...)
{
	va_list args;

	if (lines_left-- <= 0)
		return;
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	puts(is_on_screen ? CLEAR_LINE : "");
}

static const char *bar(char text[BAR_WIDTH + 1], double share)
{
	for (int i = 0; i < BAR_WIDTH; i++)
		text[i] = i + 0.5 < share * BAR_WIDTH ? '#' : '.';
	text[BAR_WIDTH] = '\0';
	return text;
}

static const char *hit_text(char text[BAR_WIDTH + 1], const uint64_t *values)
{
	if (isnan(hit_percent(values)))
		return "-";
	snprintf(text, BAR_WIDTH + 1, "%.1f%%", hit_percent(values));
	return text;
}

static void print_view(const struct view *view)
{
	double used = (double)view->values[SRAM_BYTES] / MIB;
	double total = (double)view->device->sram_total_bytes / MIB;
	double load = load_percent(view, view->values);
	char text[BAR_WIDTH + 1], hits[BAR_WIDTH + 1];

	print_line("%s (%s)", view->device->node, view->device->pci);
	print_line("  load [%s] %5.1f%% of wall time, %.0f jobs/s", bar(text, load / 100), load,
		   (double)view->jobs / view->seconds);
	print_line("  SRAM [%s] %.1f of %.1f MiB, hits %s", bar(text, used / total), used, total,
		   hit_text(hits, view->values));
	print_line("%s", "");
	print_line("%8s %7s %7s %9s %10s %10s  %s", "PID", "LOAD", "HITS", "SRAM MiB", "PINNED MiB",
		   "MEMORY MiB", "COMMAND");
	for (size_t i = 0; i < view->nr_rows; i++) {
		const struct row *row = &view->rows[i];
		char *command = printable(row->first->command, sizeof(row->first->command));

		print_line("%8d %6.1f%% %7s %9.2f %10.2f %10.1f  %s", row->first->pid,
			   load_percent(view, row->values), hit_text(hits, row->values),
			   (double)row->values[SRAM_BYTES] / MIB,
			   (double)row->values[PINNED_BYTES] / MIB,
			   (double)row->values[MEMORY_BYTES] / MIB, command);
		free(command);
	}
	print_line("%s", "");
}

static void show(const struct usage *before, const struct usage *after)
{
	struct json_object *root = json_object_new_object();
	struct json_object *devices = put_array(root, "devices");
	struct winsize size;

	lines_left = INT_MAX;
	if (is_on_screen && !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row)
		lines_left = size.ws_row - 1;
	if (is_on_screen)
		fputs(HOME, stdout);

	for (size_t i = 0; i < after->nr_devices; i++) {
		struct view view;

		build_view(&view, &after->devices[i], before, after);
		if (wants_json)
			put_view(push_object(devices), &view);
		else
			print_view(&view);
		free(view.rows);
	}

	if (wants_json) {
		put_figure(root, "seconds", round(1e3 * (after->time - before->time)) / 1e3);
		put_count(root, "hidden_processes", after->nr_hidden);
		write_json(stdout, root);
		putchar('\n');
	} else {
		json_object_put(root);
		if (after->nr_hidden)
			print_line("Other users' processes are not shown.");
		if (is_on_screen)
			fputs("q quits" CLEAR_BELOW, stdout);
	}
	if (fflush(stdout))
		err(EXIT_FAILURE, "cannot write standard output");
}

static struct termios saved_modes;
static volatile sig_atomic_t fatal_signal;

static void note_signal(int number)
{
	fatal_signal = number;
}

static void leave_screen(void)
{
	if (!is_on_screen)
		return;
	is_on_screen = false;
	fputs(LEAVE_SCREEN, stdout);
	fflush(stdout);
	tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_modes);
}

static void enter_screen(void)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	struct sigaction action = { .sa_handler = note_signal, .sa_flags = SA_RESETHAND };
	struct termios modes;

	if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &saved_modes))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &action, NULL);
	atexit(leave_screen);
	modes = saved_modes;
	modes.c_lflag &= ~(ICANON | ECHO);
	/* A stop would leave the shell on our screen. */
	modes.c_cc[VSUSP] = _POSIX_VDISABLE;
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	is_on_screen = true;
	fputs(ENTER_SCREEN HOME, stdout);
	fflush(stdout);
}

/* Returns false if the user has had enough. */
static bool pause_until(double deadline)
{
	struct pollfd keyboard = { is_on_screen ? STDIN_FILENO : -1, POLLIN };
	char key;

	while (!fatal_signal && now() < deadline) {
		if (poll(&keyboard, 1, (int)fmax(ceil((deadline - now()) * 1e3), 0)) > 0 &&
		    (read(STDIN_FILENO, &key, 1) != 1 || key == 'q'))
			return false;
	}
	return !fatal_signal;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct options *options = state->input;
	char *end;

	switch (key) {
	case 'b':
		options->batch = true;
		return 0;
	case 'd':
		options->delay = strtod(arg, &end);
		if (*end || !(options->delay >= 0.01 && options->delay <= 86400))
			die_usage("--delay: '%s' is not from 0.01 to 86400 seconds", arg);
		return 0;
	case 'n':
		options->iterations = parse_size("--iterations", arg);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

void top_command(int argc, char **argv)
{
	static const struct argp_option option_list[] = {
		{ "batch", 'b',
		  .doc = "Print one report after another, as when not on a terminal" },
		{ "delay", 'd', "SECONDS", 0, "Time between reports (default 1)" },
		{ "iterations", 'n', "COUNT", 0, "Print this many reports, then stop" },
		{ NULL },
	};
	static const struct argp argp = {
		option_list,
		parse_option,
		NULL,
		"Show each process's load, SRAM and hit rate, live.\v"
		"Load is the share of wall time for which it held the engine. Hits are the share of "
		"its weights that came from the SRAM. With --json, each report is one line.",
		report_options,
	};
	struct options options = { .delay = 1 };
	struct usage before, after;

	argp_parse(&argp, argc, argv, 0, NULL, &options);
	read_usage(&before);
	if (!before.nr_devices)
		die("no NPU found; run 'npu top' in the guest (npu-vm). It cannot see into \"sim\"");
	if (!options.batch && !options.iterations && !wants_json)
		enter_screen();

	for (uint32_t i = 0; !options.iterations || i < options.iterations; i++) {
		/* The screen does not stay empty for a whole interval. */
		if (!pause_until(before.time + (is_on_screen && !i ? 0.2 : options.delay)))
			break;
		read_usage(&after);
		show(&before, &after);
		free_usage(&before);
		before = after;
	}
	free_usage(&before);
	leave_screen();
	if (fatal_signal)
		raise(fatal_signal);
}

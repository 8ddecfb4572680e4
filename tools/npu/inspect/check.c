// SPDX-License-Identifier: MIT
/* npu check: misuse that the MMU lets through. */
#include <inttypes.h>
#include <search.h>
#include <string.h>

#include "overlap.h"
#include "session.h"

#define DEFAULT_SATURATION_PERCENT 25
/* Fewer results than this say nothing about a scale. */
#define MIN_SAMPLES 64
/* Allocations of one kind, with work between each and the next, that make a leak. */
#define MIN_PILE  8
#define MAX_SHOWN 100

enum {
	OPTION_STRICT = 256,
	OPTION_SATURATION
};

struct options {
	char **command;
	bool strict;
	uint32_t saturation_percent;
};

/* One mistake, however often it was made. */
struct finding {
	const struct client *client;
	const char *kind;
	char *message;
	uint64_t count;
};

/* The samples of an operation with one set of weights and one scale. */
struct saturation {
	const struct client *client;
	uint64_t weights;
	float scale;
	char *name;
	uint64_t sampled;
	uint64_t saturated;
};

/* @era is how many jobs, other than packing, came before it. Imports can share an address. */
struct allocation {
	const struct client *client;
	const struct npu_log_memory *record;
	uint64_t era;
	uint64_t nr_live;
};

/* Allocations of one size and origin that were never freed. */
struct pile {
	const struct client *client;
	const struct npu_log_memory *record;
	uint64_t count;
	uint64_t last_era;
	uint64_t nr_eras;
};

/* Distinct things in the order in which they were met, and a tree to find them by. */
struct set {
	void *tree;
	void **items;
	size_t count;
};

struct checker {
	const struct options *options;
	struct set findings;
	struct set saturations;
	struct set allocations;
	uint64_t era;
};

static void *set_get(struct set *set, const void *key, size_t size,
		     int (*compare)(const void *, const void *), bool *is_new)
{
	void *item = intern(&set->tree, key, size, compare, is_new);

	if (*is_new)
		*APPEND(set->items, set->count) = item;
	return item;
}

static int compare_findings(const void *first, const void *second)
{
	const struct finding *a = first, *b = second;

	return COMPARE(a->client->number, b->client->number) ?: strcmp(a->message, b->message);
}

/* Takes over @message. */
static void report(struct checker *checker, const struct client *client, const char *kind,
		   uint64_t count, char *message)
{
	struct finding key = { client, kind, message }, *finding;
	bool is_new;

	finding = set_get(&checker->findings, &key, sizeof(key), compare_findings, &is_new);
	finding->count += count;
	if (!is_new)
		free(message);
}

static void check_overlaps(struct checker *checker, const struct program *program)
{
	const struct npu_log_job *job = program->first_job;
	struct operation operation;

	for (uint32_t i = 0; i < job->count; i += operation.count) {
		const char *victim;
		char *name;

		decode_operation(&operation, job->commands + i, job->count - i);
		victim = operation.is_valid ? find_overlap(&operation) : NULL;
		if (!victim)
			continue;
		name = operation_name(&operation);
		report(checker, program->client, "overlap", program->nr_jobs,
		       format_text("%s (command %u): the output overlaps %s", name, i, victim));
		free(name);
	}
}

static int compare_saturations(const void *first, const void *second)
{
	const struct saturation *a = first, *b = second;

	return COMPARE(a->client->number, b->client->number) ?:
		       COMPARE(a->weights, b->weights)	     ?:
		       COMPARE(a->scale, b->scale)	     ?:
							       strcmp(a->name, b->name);
}

static void add_sample(struct checker *checker, const struct event *event)
{
	const struct npu_log_sample *sample = (const void *)event->header;
	const struct npu_command *commands = event->job->record->commands;
	const struct npu_command *last = &commands[sample->command], *first = last;
	struct saturation key = { event->client, last->format.type ? last->w.address : 0,
				  last->y.scale };
	struct saturation *saturation;
	struct operation operation;
	bool is_new;

	while (first > commands && (first[-1].flags & NPU_COMMAND_CHAIN))
		first--;
	decode_operation(&operation, first, last + 1 - first);
	key.name = operation_name(&operation);
	saturation = set_get(&checker->saturations, &key, sizeof(key), compare_saturations,
			     &is_new);
	saturation->sampled += sample->sampled;
	saturation->saturated += sample->saturated;
	if (!is_new)
		free(key.name);
}

static void check_saturation(struct checker *checker, const struct saturation *saturation)
{
	uint64_t percent = 100 * saturation->saturated / (saturation->sampled ?: 1);

	if (saturation->sampled < MIN_SAMPLES || percent < checker->options->saturation_percent)
		return;
	report(checker, saturation->client, "saturation", 1,
	       format_text(
		       "%s: %" PRIu64
		       "%% of the results are at a limit of their type; y.scale, %g, is too small",
		       saturation->name, percent, saturation->scale ?: 1));
}

static int compare_allocations(const void *first, const void *second)
{
	const struct allocation *a = first, *b = second;

	return COMPARE(a->client->number, b->client->number) ?:
		       COMPARE(a->record->address, b->record->address);
}

static void track_memory(struct checker *checker, const struct event *event)
{
	struct allocation key = { event->client, (const void *)event->header, checker->era };
	struct allocation *allocation;
	bool is_new;

	allocation = set_get(&checker->allocations, &key, sizeof(key), compare_allocations,
			     &is_new);
	if (event->header->type == NPU_LOG_FREE) {
		allocation->nr_live -= allocation->nr_live > 0;
		return;
	}
	key.nr_live = allocation->nr_live + 1;
	*allocation = key;
}

static int compare_piles(const void *first, const void *second)
{
	const struct pile *a = first, *b = second;

	return COMPARE(a->client->number, b->client->number)		     ?:
		       COMPARE(a->record->size, b->record->size)	     ?:
		       COMPARE(a->record->is_weights, b->record->is_weights) ?:
		       strncmp(a->record->site, b->record->site, sizeof(a->record->site));
}

/* Leaving things to npu_close() is correct, unless they piled up as the work went on. */
static void check_pile(struct checker *checker, const struct session *session,
		       const struct pile *pile)
{
	const struct npu_log_memory *record = pile->record;
	const char *reason;
	char *site;

	if (pile->nr_eras >= MIN_PILE)
		reason = "piled up between jobs, and none was freed";
	else if (!pile->client->is_closed && !session->was_killed)
		reason = "outlived the process, which called neither npu_free() nor npu_close()";
	else if (pile->client->is_closed && checker->options->strict)
		reason = "was left for npu_close() to free";
	else
		return;

	site = printable(record->site, sizeof(record->site));
	report(checker, pile->client, "leak", 1,
	       format_text("%" PRIu64 " x %" PRIu64 " bytes of %s%s%s %s", pile->count,
			   record->size, record->is_weights ? "weights" : "memory",
			   *site ? " from " : "", site, reason));
	free(site);
}

static void check_leaks(struct checker *checker, const struct session *session)
{
	struct set piles = {};

	for (size_t i = 0; i < checker->allocations.count; i++) {
		const struct allocation *allocation = checker->allocations.items[i];
		struct pile key = { allocation->client, allocation->record }, *pile;
		bool is_new;

		if (!allocation->nr_live)
			continue;
		pile = set_get(&piles, &key, sizeof(key), compare_piles, &is_new);
		pile->count += allocation->nr_live;
		pile->nr_eras += is_new || pile->last_era != allocation->era;
		pile->last_era = allocation->era;
	}
	for (size_t i = 0; i < piles.count; i++)
		check_pile(checker, session, piles.items[i]);
	tdestroy(piles.tree, free);
	free(piles.items);
}

static void check_event(struct checker *checker, const struct event *event)
{
	static const char *const kinds[NPU_MISUSES] = {
		[NPU_MISUSE_OVERRUN] = "overrun",
		[NPU_MISUSE_FREED] = "use-after-free",
		[NPU_MISUSE_BAD_FREE] = "bad-free",
	};
	const struct npu_log_misuse *misuse = (const void *)event->header;
	const struct job *job = event->job;

	switch (event->header->type) {
	case NPU_LOG_ALLOC:
	case NPU_LOG_FREE:
		track_memory(checker, event);
		break;
	case NPU_LOG_JOB:
		checker->era += job->record->count && job->record->commands->opcode != NPU_OP_PACK;
		if (job->record == job->program->first_job)
			check_overlaps(checker, job->program);
		break;
	case NPU_LOG_MISUSE:
		report(checker, event->client, kinds[misuse->kind], 1,
		       printable(misuse->message, sizeof(misuse->message)));
		break;
	case NPU_LOG_SAMPLE:
		add_sample(checker, event);
		break;
	}
}

static void print_findings(const struct set *findings)
{
	for (size_t i = 0; i < findings->count && i < MAX_SHOWN; i++) {
		const struct finding *finding = findings->items[i];

		fprintf(stderr, "%s[%u]: %s: %s", finding->client->program,
			finding->client->open->header.pid, finding->kind, finding->message);
		if (finding->count > 1)
			fprintf(stderr, " (%" PRIu64 " times)", finding->count);
		fputc('\n', stderr);
	}
	if (findings->count > MAX_SHOWN)
		warnx("%zu more findings; --json has them all", findings->count - MAX_SHOWN);
}

static void print_findings_json(const struct session *session, const struct set *findings)
{
	struct json_object *root = json_object_new_object();
	struct json_object *list = put_array(root, "findings");

	put_count(root, "exit_status", session->status);
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = findings->items[i];
		struct json_object *entry = push_object(list);

		put_text(entry, "kind", finding->kind);
		put_text(entry, "message", finding->message);
		put_count(entry, "count", finding->count);
		put_text(entry, "program", finding->client->program);
		put_count(entry, "pid", finding->client->open->header.pid);
	}
	write_json(stdout, root);
	putchar('\n');
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct options *options = state->input;

	switch (key) {
	case OPTION_STRICT:
		options->strict = true;
		return 0;
	case OPTION_SATURATION:
		options->saturation_percent = parse_size("--saturation", arg);
		if (options->saturation_percent > 100)
			die_usage("--saturation: '%s' is not a percentage from 1 to 100", arg);
		return 0;
	default:
		return parse_command(key, state, &options->command);
	}
}

void check_command(int argc, char **argv)
{
	static const struct argp_option option_list[] = {
		{ "saturation", OPTION_SATURATION, "PERCENT", 0,
		  "Report 8-bit results of which this share is at a limit (default 25)" },
		{ "strict", OPTION_STRICT, .doc = "Count all that npu_close() frees as leaked" },
		{ NULL },
	};
	static const struct argp argp = {
		option_list,
		parse_option,
		"-- COMMAND [ARG...]",
		"Run a program, and report its misuse of the NPU: operands that overrun their "
		"allocation or overlap the output, use of freed memory, heavy saturation and leaks."
		"\vThe exit status is the command's or, if that is 0 and there are findings, 1.",
		report_options,
	};
	static struct options options = { .saturation_percent = DEFAULT_SATURATION_PERCENT };
	static struct checker checker = { &options };
	static struct session session;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &options);
	run_session(&session, options.command,
		    SESSION_CHECK | (wants_json ? SESSION_KEEP_STDOUT : 0));

	for (size_t i = 0; i < session.nr_events; i++)
		check_event(&checker, &session.events[i]);
	for (size_t i = 0; i < checker.saturations.count; i++)
		check_saturation(&checker, checker.saturations.items[i]);
	check_leaks(&checker, &session);

	if (wants_json)
		print_findings_json(&session, &checker.findings);
	else
		print_findings(&checker.findings);
	pass_on_failure(&session);
	if (checker.findings.count)
		exit(EXIT_FAILURE);
}

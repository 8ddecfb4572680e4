// SPDX-License-Identifier: MIT
/* npu trace: a timeline of an unmodified program, and what bounds each of its layers. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "trace.h"

/* A layer waits for the link if that adds this share of its cycles. */
#define LINK_BOUND_SHARE 0.1
#define MEASURE_SECONDS	 0.05
#define MAX_SHOWN	 40

enum {
	OPTION_SUBMIT_US = 256
};

struct options {
	char **command;
	const char *path;
	double submit_us;
};

struct totals {
	uint64_t jobs;
	uint64_t failed;
	uint64_t unfinished;
	uint64_t engine_ns;
	double modelled_us;
};

/* What a layer's summary line says. Figures are for all calls together. */
struct verdict {
	double engine_us;
	double modelled_us;
	double submit_us;
	double utilization;
	double hit_rate;
	const char *bound;
};

/* The best of many, since the smallest job's round trip can only be disturbed upwards. */
static double measure_submission(const char *device)
{
	struct npu_weights_desc weights = { .type = NPU_S8, .k = 1, .n = 1, .data = "" };
	struct npu_matmul_desc desc = { .m = 1, .x.type = NPU_S8, .y.type = NPU_S32 };
	struct npu_device *dev;
	double best = INFINITY;

	if (!npu_open(device, &dev) && !npu_weights_create(dev, &weights, &desc.weights)) {
		desc.x.data = npu_alloc(dev, 1);
		desc.y.data = npu_alloc(dev, sizeof(int32_t));
		for (double start = now(), end = start + MEASURE_SECONDS; start < end;) {
			double previous = start;

			if (npu_matmul(dev, &desc))
				break;
			start = now();
			best = fmin(best, (start - previous) * 1e6);
		}
	}
	if (isinf(best))
		warnx("cannot time a submission, so it counts as free: %s", npu_last_error());
	npu_close(dev);
	return isinf(best) ? 0 : best;
}

static struct verdict judge(const struct layer *layer, double submit_us)
{
	const struct npu_info *info = &layer->client->open->info;
	const uint64_t *counters = layer->counters;
	const struct npu_stats stats = { .macs = counters[NPU_COUNTER_MACS],
					 .cycles = counters[NPU_COUNTER_CYCLES] };
	double hits = (double)counters[NPU_COUNTER_WEIGHT_SRAM_BYTES];
	uint64_t link_stalls = counters[NPU_COUNTER_STALL_LINK_CYCLES] +
			       counters[NPU_COUNTER_STALL_WEIGHT_CYCLES] +
			       counters[NPU_COUNTER_STALL_CAPACITY_CYCLES];
	struct verdict verdict = {
		.engine_us = (double)counters[NPU_COUNTER_ENGINE_NS] / 1e3,
		.modelled_us = npu_modelled_seconds(info, &stats) * 1e6,
		.submit_us = layer->jobs * submit_us,
		.utilization = npu_modelled_utilization(info, &stats),
		.hit_rate = hits / (hits + (double)counters[NPU_COUNTER_WEIGHT_LINK_BYTES]),
		.bound = "array",
	};

	if (verdict.submit_us > verdict.modelled_us)
		verdict.bound = "submission";
	else if ((double)link_stalls > LINK_BOUND_SHARE * (double)stats.cycles)
		verdict.bound = "link";
	return verdict;
}

static struct totals add_up(const struct session *session)
{
	struct totals totals = {};

	for (size_t i = 0; i < session->nr_events; i++) {
		const struct event *event = &session->events[i];
		const struct npu_completion *completion;

		if (event->header->type != NPU_LOG_JOB)
			continue;
		totals.jobs++;
		totals.unfinished += !event->job->done;
		if (!event->job->done)
			continue;
		completion = &event->job->done->completion;
		totals.failed += completion->failed_seqno != 0;
		totals.engine_ns += completion->counters[NPU_COUNTER_ENGINE_NS];
		totals.modelled_us += (double)completion->counters[NPU_COUNTER_CYCLES] /
				      event->client->open->info.clock_mhz;
	}
	return totals;
}

static int slowest_first(const void *first, const void *second, void *submit_us)
{
	const struct layer *layers[] = { *(struct layer *const *)first,
					 *(struct layer *const *)second };
	struct verdict a = judge(layers[0], *(double *)submit_us);
	struct verdict b = judge(layers[1], *(double *)submit_us);

	return COMPARE(b.modelled_us + b.submit_us, a.modelled_us + a.submit_us) ?:
		       COMPARE(layers[0]->number, layers[1]->number);
}

static void print_summary(struct profile *profile, const struct totals *totals, double submit_us)
{
	fprintf(stderr,
		"\n%" PRIu64 " jobs took %.3f ms of engine wall time, and %.3f ms modelled.\n",
		totals->jobs, (double)totals->engine_ns / 1e6, totals->modelled_us / 1e3);
	if (totals->failed || totals->unfinished)
		fprintf(stderr, "%" PRIu64 " failed, and %" PRIu64 " were never seen to end.\n",
			totals->failed, totals->unfinished);
	if (!profile->nr_layers)
		return;

	qsort_r(profile->layers, profile->nr_layers, sizeof(*profile->layers), slowest_first,
		&submit_us);
	fprintf(stderr,
		"Submitting a job takes %.2f us of wall time. Times below are per call.\n\n",
		submit_us);
	fprintf(stderr, "%5s %8s %10s %11s %6s %5s  %-10s  %s\n", "layer", "calls", "wall us",
		"modelled us", "array", "hits", "bound by", "operation");
	for (size_t i = 0; i < profile->nr_layers && i < MAX_SHOWN; i++) {
		const struct layer *layer = profile->layers[i];
		struct verdict verdict = judge(layer, submit_us);
		char hits[16] = "-";

		if (!isnan(verdict.hit_rate))
			snprintf(hits, sizeof(hits), "%.0f%%", 100 * verdict.hit_rate);
		fprintf(stderr, "%5zu %8" PRIu64 " %10.1f %11.2f %5.1f%% %5s  %-10s  %s\n",
			layer->number, layer->calls, verdict.engine_us / (double)layer->calls,
			verdict.modelled_us / (double)layer->calls, 100 * verdict.utilization, hits,
			verdict.bound, layer->name);
	}
	if (profile->nr_layers > MAX_SHOWN)
		fprintf(stderr, "%zu lighter layers follow; --json has them all.\n",
			profile->nr_layers - MAX_SHOWN);
}

static void print_summary_json(const struct session *session, const struct profile *profile,
			       const struct totals *totals, double submit_us)
{
	struct json_object *root = json_object_new_object(), *layers;

	put_count(root, "exit_status", session->status);
	put_count(root, "jobs", totals->jobs);
	put_count(root, "failed_jobs", totals->failed);
	put_count(root, "unfinished_jobs", totals->unfinished);
	put_figure(root, "engine_us", (double)totals->engine_ns / 1e3);
	put_figure(root, "modelled_us", totals->modelled_us);
	put_figure(root, "submit_us", submit_us);
	layers = put_array(root, "layers");
	for (size_t i = 0; i < profile->nr_layers; i++) {
		const struct layer *layer = profile->layers[i];
		struct verdict verdict = judge(layer, submit_us);
		struct json_object *entry = push_object(layers);

		put_count(entry, "layer", layer->number);
		put_text(entry, "name", layer->name);
		put_count(entry, "pid", layer->client->open->header.pid);
		put_count(entry, "calls", layer->calls);
		put_figure(entry, "engine_us", verdict.engine_us);
		put_count(entry, "cycles", layer->counters[NPU_COUNTER_CYCLES]);
		put_figure(entry, "modelled_us", verdict.modelled_us);
		put_figure(entry, "utilization", verdict.utilization);
		put_figure(entry, "hit_rate", verdict.hit_rate);
		put_text(entry, "bound", verdict.bound);
	}
	write_json(stdout, root);
	putchar('\n');
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct options *options = state->input;
	char *end;

	switch (key) {
	case 'o':
		if (!strcmp(arg, "-"))
			die_usage("-o: standard output is the command's; name a file");
		options->path = arg;
		return 0;
	case OPTION_SUBMIT_US:
		options->submit_us = strtod(arg, &end);
		if (*end || end == arg || !isfinite(options->submit_us) || options->submit_us < 0)
			die_usage("--submit-us: '%s' is not a number of microseconds", arg);
		return 0;
	case ARGP_KEY_SUCCESS:
		if (!options->path)
			argp_error(state, "name the trace's file with -o");
		return 0;
	default:
		return parse_command(key, state, &options->command);
	}
}

void trace_command(int argc, char **argv)
{
	static const struct argp_option option_list[] = {
		{ "output", 'o', "FILE", 0, "Write the timeline here, for ui.perfetto.dev" },
		{ "submit-us", OPTION_SUBMIT_US, "TIME", 0,
		  "What submitting a job costs, in place of measuring it" },
		{ NULL },
	};
	static const struct argp argp = {
		option_list,
		parse_option,
		"-o FILE -- COMMAND [ARG...]",
		"Run a program, write a timeline of its work on the NPU, and say what bounds each "
		"layer: the array, the link or submission.\vThe exit status is the command's.",
		report_options,
	};
	struct options options = { .submit_us = NAN };
	static struct session session;
	static struct profile profile;
	struct totals totals;
	FILE *file;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &options);
	/* Before the run, which may be long, so that a bad path is found at once. */
	file = output_open(options.path);
	run_session(&session, options.command, wants_json ? SESSION_KEEP_STDOUT : 0);
	write_timeline(file, &session, &profile);
	output_commit(file);

	if (isnan(options.submit_us) && profile.nr_layers)
		options.submit_us = measure_submission(profile.layers[0]->client->open->info.name);
	totals = add_up(&session);
	if (wants_json)
		print_summary_json(&session, &profile, &totals, options.submit_us);
	else
		print_summary(&profile, &totals, options.submit_us);
	pass_on_failure(&session);
}

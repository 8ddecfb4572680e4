// SPDX-License-Identifier: MIT
/* How well clients share the SRAM and the engine. Prints one JSON object a line. */

#include <err.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "sharing_crowd.h"
#include "sharing_net.h"
#include "sharing_trace.h"
#include "tool.h"

#define TILE_BYTES	  4096
#define CROWD_MS	  1000
#define LONG_JOB_NS	  2000000000ULL
#define MAX_SAMPLES	  4000
#define SUBMIT_ROUNDS	  200
#define SUBMITS_PER_ROUND 32

static const struct net_desc small = { .m = 1, .k = 64, .n = 64, .layers = 1 };

static void measure_workload(const struct workload *workload)
{
	struct npu_device *dev = open_client();
	struct npu_queue *queue = open_queue(dev, NPU_PRIORITY_NORMAL);
	uint64_t slots = device_info(dev).sram_bytes / TILE_BYTES;
	struct npu_stats before = device_stats(dev), after;
	struct net *models[TRACE_MAX_MODELS] = { 0 };
	uint64_t bytes = 0, optimum, lru, traffic;
	struct trace trace;

	if (device_info(dev).sram_used_bytes)
		die("the SRAM is in use by another process");

	trace_generate(&trace, workload, 1);
	for (unsigned int i = 0; i < workload->models; i++) {
		models[i] = net_create_srams(dev, workload->srams, i);
		bytes = models[i]->bytes;
	}
	for (unsigned int pass = 0; pass < trace.passes; pass++)
		net_run(models[trace.model[pass]], queue, 1);

	after = device_stats(dev);
	traffic = after.weight_link_bytes + after.fill_bytes - before.weight_link_bytes -
		  before.fill_bytes;
	optimum = trace_belady_hits(&trace, bytes / TILE_BYTES, slots);
	lru = trace_lru_hits(&trace, bytes / TILE_BYTES, slots);
	printf("{\"name\": \"%s\", \"ours\": %.1f, \"unit\": \"MB saved\", \"peer\": \"Belady\", ",
	       workload->name, ((double)(bytes * trace.passes) - (double)traffic) / 1e6);
	printf("\"theirs\": %.1f, \"at_least\": %g, \"note\": \"LRU %.0f%%\"}\n",
	       (double)optimum * TILE_BYTES / 1e6, workload->target,
	       100.0 * (double)lru / (double)optimum);

	for (unsigned int i = 0; i < workload->models; i++)
		net_destroy(models[i]);
	npu_close(dev);
}

static void measure_sram(void)
{
	for (int i = 0; i < NUM_WORKLOADS; i++)
		measure_workload(&workloads[i]);
}

static double total(const uint64_t *counts)
{
	uint64_t sum = 0;

	for (int i = 0; i < CROWD_MAX; i++)
		sum += counts[i];
	return (double)sum;
}

static void print_throughput(const char *name, const struct crowd_work *crowd,
			     const struct crowd_work *alone)
{
	printf("{\"name\": \"%s\", \"ours\": %.1f, \"unit\": \"GOP/s\", ", name,
	       2e-9 * total(crowd->macs) / crowd->seconds);
	printf("\"peer\": \"one client\", \"theirs\": %.1f, \"at_least\": 0.9}\n",
	       2e-9 * total(alone->macs) / alone->seconds);
}

static void measure_crowds(void)
{
	struct crowd_work clients = crowd_run(CROWD_PROCESSES, CROWD_MAX, CROWD_MS);
	struct crowd_work alone = crowd_run(CROWD_PROCESSES, 1, CROWD_MS);
	struct crowd_work threads = crowd_run(CROWD_THREADS, CROWD_MAX, CROWD_MS);
	double equal = total(clients.engine_ns) / CROWD_MAX, worst = 0;

	for (int i = 0; i < CROWD_MAX; i++)
		worst = fmax(worst, fabs((double)clients.engine_ns[i] / equal - 1));
	printf("{\"name\": \"eight clients, furthest from an equal share\", ");
	printf("\"ours\": %.2f, \"unit\": \"%%\", \"at_most\": 10}\n", 100 * worst);
	print_throughput("eight clients together", &clients, &alone);
	print_throughput("eight threads on one handle", &threads, &alone);
}

static void measure_overtaking(void)
{
	struct net_desc large = { .m = 1024, .k = 4096, .n = 1024, .layers = 1 };
	struct net *slow = net_create(open_client(), large);
	struct net *quick = net_create(open_client(), small);
	struct npu_queue *queue = open_queue(slow->dev, NPU_PRIORITY_NORMAL);
	struct npu_queue *urgent = open_queue(quick->dev, NPU_PRIORITY_HIGH);
	static double ms[MAX_SAMPLES];
	struct npu_job job;
	size_t count = 0;

	net_stretch(slow, queue, LONG_JOB_NS);
	net_run(quick, urgent, 10);
	job = net_submit(slow, queue);
	do {
		double start;

		usleep(1000);
		start = now();
		check(npu_wait(net_submit(quick, urgent), NPU_FOREVER));
		ms[count++] = (now() - start) * 1e3;
		net_check(quick);
	} while (count < MAX_SAMPLES && npu_wait(job, 0) == -ETIME);

	printf("{\"name\": \"high-priority job behind a 2 s job, 99th percentile\", ");
	printf("\"ours\": %.3f, \"unit\": \"ms\", \"at_most\": 1, ", percentile(ms, count, 99));
	printf("\"note\": \"median %.2f ms, %zu jobs behind %.1f s\"}\n", percentile(ms, count, 50),
	       count, (double)job_stats(job).engine_ns * 1e-9);
	net_check(slow);

	npu_close(slow->dev);
	npu_close(quick->dev);
}

static double time_submits(struct net *net, struct npu_queue *queue)
{
	double start = now(), us;

	for (int i = 0; i < SUBMITS_PER_ROUND; i++)
		net_submit(net, queue);
	us = (now() - start) * 1e6 / SUBMITS_PER_ROUND;
	check(npu_queue_finish(queue));
	net_check(net);
	return us;
}

static void measure_submit(void)
{
	static const int buffers[] = { 10, 10000 };
	double us[2][SUBMIT_ROUNDS];
	struct npu_queue *queues[2];
	struct net *nets[2];

	for (int i = 0; i < 2; i++) {
		struct npu_device *dev = open_client();

		/* Exportable, so that each is a buffer of its own to the driver as well. */
		for (int buffer = 0; buffer < buffers[i]; buffer++)
			check(npu_alloc_exportable(dev, TILE_BYTES) ? 0 : -errno);
		nets[i] = net_create(dev, small);
		queues[i] = open_queue(dev, NPU_PRIORITY_NORMAL);
	}
	for (int turn = 0; turn < 2 * SUBMIT_ROUNDS; turn++)
		us[turn % 2][turn / 2] = time_submits(nets[turn % 2], queues[turn % 2]);

	printf("{\"name\": \"submit with 10,000 live buffers\", \"ours\": %.2f, \"unit\": \"us\", ",
	       percentile(us[1], SUBMIT_ROUNDS, 50));
	printf("\"peer\": \"with 10\", \"theirs\": %.2f, \"at_most\": 1.2}\n",
	       percentile(us[0], SUBMIT_ROUNDS, 50));
	npu_close(nets[0]->dev);
	npu_close(nets[1]->dev);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*measure)(void);
	} parts[] = {
		{ "sram", measure_sram },
		{ "crowds", measure_crowds },
		{ "overtaking", measure_overtaking },
		{ "submit", measure_submit },
	};
	int measured = 0;

	setlinebuf(stdout);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (argc == 1 || (argc == 2 && !strcmp(argv[1], parts[i].name))) {
			parts[i].measure();
			measured++;
		}
	}
	if (!measured)
		die_usage("usage: npu-bench-sharing [sram|crowds|overtaking|submit]");
	return 0;
}

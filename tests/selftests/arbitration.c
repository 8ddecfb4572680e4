// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * How queues share the engine. The work is queued in advance and the device
 * does the counting, so a slow or loaded host changes no outcome.
 */

#include <errno.h>

#include <kselftest_harness.h>

#include "common/jobs.h"
#include "sharing_crowd.h"
#include "sharing_net.h"

/* A debug kernel on a loaded host can be ten times slower. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 120

#define MS	   1000000ULL
#define MAX_QUEUES 6
/* Jobs of JOB_NS that each queue starts with, and that all complete before they are compared. */
#define BACKLOG 120
#define SAMPLE	100
#define JOB_NS	(8 * MS)

static const struct net_desc small = { .m = 1, .k = 64, .n = 64, .layers = 1 };
static const struct net_desc large = { .m = 256, .k = 4096, .n = 256, .layers = 1 };

struct client {
	enum npu_priority priority;
	unsigned int num_queues;
	struct net *net;
	/* The first job of each queue that has not been counted. */
	struct npu_job next[MAX_QUEUES];
	uint64_t engine_ns;
};

static void prepare(struct client *client)
{
	client->net = net_create(open_client(), large);
	for (unsigned int i = 0; i < client->num_queues; i++)
		client->next[i].queue = open_queue(client->net->dev, client->priority);
	net_stretch(client->net, client->next[0].queue, JOB_NS);
}

/* Nothing starts before the syncobj in @gate is signalled. */
static void queue_backlog(struct client *client, int gate)
{
	struct npu_sync_point open = { 0 };
	struct npu_submit_desc gated = { .wait = &open, .num_wait = 1 };

	MUST(npu_sync_import(client->net->dev, gate, &open.sync));
	for (unsigned int i = 0; i < client->num_queues; i++) {
		struct npu_queue *queue = client->next[i].queue;

		MUST(npu_submit(queue, client->net->program, &gated, &client->next[i]));
		for (unsigned int job = 1; job < BACKLOG; job++)
			net_submit(client->net, queue);
	}
}

static unsigned int count_completed(struct client *client)
{
	unsigned int jobs = 0;

	for (struct npu_job *job = client->next; job < client->next + client->num_queues; job++) {
		for (; !npu_wait(*job, 0); job->seqno++, jobs++)
			client->engine_ns += job_stats(*job).engine_ns;
	}
	return jobs;
}

/* Gives each client a backlog, and fills in the engine time that each then gets. */
static void compete(struct client *clients, unsigned int count)
{
	struct net *blocker = net_create(open_client(), large);
	struct npu_queue *queue = open_queue(blocker->dev, NPU_PRIORITY_NORMAL);
	struct npu_sync_point done = { 0 };
	struct npu_submit_desc signal = { .signal = &done, .num_signal = 1 };
	int gate;

	for (unsigned int i = 0; i < count; i++)
		prepare(&clients[i]);

	net_stretch(blocker, queue, 500 * MS);
	MUST(npu_sync_create(blocker->dev, &done.sync));
	MUST(npu_submit(queue, blocker->program, &signal, NULL));
	gate = MUST(npu_sync_export(done.sync));
	for (unsigned int i = 0; i < count; i++)
		queue_backlog(&clients[i], gate);

	for (unsigned int jobs = 0; jobs < SAMPLE; usleep(10000)) {
		for (unsigned int i = 0; i < count; i++)
			jobs += count_completed(&clients[i]);
	}
	for (unsigned int i = 0; i < count; i++)
		npu_close(clients[i].net->dev);
}

TEST(more_queues_win_no_more_engine_time)
{
	struct client clients[] = { { .num_queues = 1 }, { .num_queues = MAX_QUEUES } };

	compete(clients, 2);
	EXPECT_LT(clients[0].engine_ns, clients[1].engine_ns * 3 / 2);
	EXPECT_LT(clients[1].engine_ns, clients[0].engine_ns * 3 / 2);
}

TEST(engine_time_follows_priority_and_nobody_starves)
{
	struct client clients[] = {
		{ NPU_PRIORITY_LOW, 1 },
		{ NPU_PRIORITY_NORMAL, 1 },
		{ NPU_PRIORITY_HIGH, 1 },
	};

	/* The weights are 1, 4 and 16. */
	compete(clients, 3);
	EXPECT_LT(0, clients[0].engine_ns);
	EXPECT_LT(2 * clients[0].engine_ns, clients[1].engine_ns);
	EXPECT_LT(2 * clients[1].engine_ns, clients[2].engine_ns);
}

/* It lasts for longer than the test, which cancels it by exiting. */
static struct npu_job start_long_job(struct net *net, enum npu_priority priority)
{
	struct npu_queue *queue = open_queue(net->dev, priority);

	net_stretch(net, queue, 5000 * MS);
	return net_submit(net, queue);
}

TEST(small_jobs_overtake_a_long_one_of_any_priority)
{
	struct net *quick = net_create(open_client(), small);
	struct npu_job job = start_long_job(net_create(open_client(), large), NPU_PRIORITY_HIGH);

	net_run(quick, open_queue(quick->dev, NPU_PRIORITY_HIGH), 10);
	net_run(quick, open_queue(quick->dev, NPU_PRIORITY_NORMAL), 10);
	net_run(quick, open_queue(quick->dev, NPU_PRIORITY_LOW), 10);
	EXPECT_EQ(-ETIME, npu_wait(job, 0));
}

TEST(a_command_that_takes_turns_with_another_job_stays_exact)
{
	struct net_desc desc = { .m = 1024, .k = 4096, .n = 256, .layers = 1 };
	struct net *net = net_create(open_client(), desc);
	struct net *rival = net_create(open_client(), large);
	struct npu_queue *queue = open_queue(net->dev, NPU_PRIORITY_LOW);
	struct npu_job job = start_long_job(rival, NPU_PRIORITY_NORMAL);

	/* One command of 2 GOP outlasts a turn. */
	EXPECT_EQ((uint64_t)desc.m * desc.k * desc.n, net_run(net, queue, 3).macs);
	EXPECT_EQ(-ETIME, npu_wait(job, 0));
}

/* The workers check each result, and fail the test if one is wrong. */
TEST(eight_processes_get_exact_results)
{
	struct crowd_work work = crowd_run(CROWD_PROCESSES, 8, 300);

	for (int i = 0; i < 8; i++)
		EXPECT_LT(0, work.macs[i]);
}

TEST(eight_threads_on_one_handle_get_exact_results)
{
	struct crowd_work work = crowd_run(CROWD_THREADS, 8, 300);

	for (int i = 0; i < 8; i++)
		EXPECT_LT(0, work.macs[i]);
}

TEST_HARNESS_MAIN

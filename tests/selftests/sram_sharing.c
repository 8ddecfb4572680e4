// SPDX-License-Identifier: GPL-2.0-or-later
/* Processes that share the weight SRAM, judged by the device's counters. */

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <kselftest_harness.h>

#include "common/jobs.h"
#include "common/process.h"
#include "sharing_net.h"

#define TILE 4096

/* Another process with one net. It acts only when asked, so no test depends on timing. */
struct peer {
	pid_t pid;
	int socket;
};

/* A request is a number of passes to run, or one of these. */
enum {
	PIN_ALL = -1,
	EXIT = -2
};

struct reply {
	struct npu_stats last_pass;
	struct npu_info info;
	int pin_error;
};

static void serve(int socket, struct net *net)
{
	struct npu_queue *queue = open_queue(net->dev, NPU_PRIORITY_NORMAL);
	int request;

	while (read(socket, &request, sizeof(request)) > 0 && request != EXIT) {
		struct reply reply = { 0 };

		if (request != PIN_ALL)
			reply.last_pass = net_run(net, queue, request);
		for (unsigned int i = 0; request == PIN_ALL && i < net->desc.layers; i++)
			reply.pin_error = npu_weights_pin(net->weights[i]);
		reply.info = device_info(net->dev);
		if (write(socket, &reply, sizeof(reply)) < 0)
			err(1, "cannot reply");
	}
}

static struct reply ask(struct peer peer, int request)
{
	struct reply reply = { 0 };

	if (write(peer.socket, &request, sizeof(request)) < 0 ||
	    read(peer.socket, &reply, sizeof(reply)) !=
		    (request == EXIT ? 0 : (ssize_t)sizeof(reply)))
		errx(1, "the other process failed");
	if (request == EXIT)
		waitpid(peer.pid, NULL, 0);
	return reply;
}

/* The peer makes a net of @srams, or imports @shared. */
static struct peer start_peer(double srams, const struct net_desc *shared)
{
	struct peer peer;
	int sockets[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets))
		err(1, "socketpair");
	peer = (struct peer){ fork(), sockets[0] };
	if (!peer.pid) {
		struct npu_device *dev = open_client();

		prctl(PR_SET_PDEATHSIG, SIGKILL);
		serve(sockets[1],
		      shared ? net_create(dev, *shared) : net_create_srams(dev, srams, getpid()));
		_exit(0);
	}
	close(sockets[1]);
	ask(peer, 0);
	return peer;
}

static void take_turns(const struct peer *peers, unsigned int count, unsigned int rounds)
{
	for (unsigned int turn = 0; turn < rounds * count; turn++)
		ask(peers[turn % count], 1);
}

static uint64_t hits(struct peer peer, int passes)
{
	return ask(peer, passes).last_pass.weight_sram_bytes;
}

FIXTURE(sharing)
{
	struct npu_device *dev;
	uint64_t size;
};

FIXTURE_SETUP(sharing)
{
	self->dev = open_client();
	self->size = device_info(self->dev).sram_bytes;
	/* The last test's peers may still be exiting. */
	while (device_info(self->dev).sram_used_bytes)
		usleep(1000);
}

FIXTURE_TEARDOWN(sharing)
{
	npu_close(self->dev);
}

TEST_F(sharing, two_processes_that_fit_load_once_each)
{
	struct npu_stats before = device_stats(self->dev), after;
	struct peer peers[] = { start_peer(0.4, NULL), start_peer(0.4, NULL) };

	take_turns(peers, 2, 100);
	after = device_stats(self->dev);
	EXPECT_EQ(before.weight_link_bytes, after.weight_link_bytes);
	EXPECT_EQ(device_info(self->dev).sram_used_bytes, after.fill_bytes - before.fill_bytes);
}

TEST_F(sharing, busy_processes_get_equal_shares_whatever_their_pace)
{
	struct peer peers[] = { start_peer(2, NULL), start_peer(0.9, NULL), start_peer(0.5, NULL) };

	for (int round = 0; round < 10; round++) {
		ask(peers[0], 4);
		take_turns(peers, 3, 1);
	}
	for (int i = 0; i < 3; i++) {
		struct reply reply = ask(peers[i], 1);

		EXPECT_LE(self->size / 3 - 2 * TILE, reply.last_pass.weight_sram_bytes);
		EXPECT_EQ(reply.info.sram_resident_bytes, reply.last_pass.weight_sram_bytes);
	}
}

TEST_F(sharing, a_small_process_gets_all_it_needs_and_a_large_one_the_rest)
{
	struct peer large = start_peer(3, NULL), small = start_peer(0.2, NULL);
	struct npu_stats cost;

	take_turns((struct peer[]){ large, small }, 2, 5);
	cost = ask(small, 1).last_pass;
	EXPECT_EQ(0, cost.weight_link_bytes);
	EXPECT_EQ(self->size - cost.weight_sram_bytes, hits(large, 1));
}

TEST_F(sharing, an_idle_process_loses_its_share_until_it_returns)
{
	struct peer peers[] = { start_peer(1.5, NULL), start_peer(1.5, NULL) };

	take_turns(peers, 2, 5);
	EXPECT_EQ(self->size, hits(peers[1], 20));
	EXPECT_EQ(0, ask(peers[0], 0).info.sram_resident_bytes);
	take_turns(peers, 2, 2);
	EXPECT_EQ(self->size / 2, hits(peers[0], 1));
}

TEST_F(sharing, an_idle_process_keeps_its_pins_until_it_exits)
{
	struct peer busy = start_peer(1.5, NULL), idle = start_peer(0.3, NULL);
	struct reply pinned = ask(idle, PIN_ALL);

	ASSERT_EQ(0, pinned.pin_error);
	EXPECT_EQ(self->size - pinned.info.sram_pinned_bytes, hits(busy, 20));
	EXPECT_EQ(0, ask(idle, 1).last_pass.weight_link_bytes);
	ask(idle, EXIT);
	EXPECT_EQ(self->size, hits(busy, 5));
}

TEST_F(sharing, pins_leave_a_quarter_to_others)
{
	EXPECT_EQ(0, ask(start_peer(0.45, NULL), PIN_ALL).pin_error);
	EXPECT_EQ(-ENOSPC, ask(start_peer(0.45, NULL), PIN_ALL).pin_error);
	EXPECT_LE(self->size / 4, hits(start_peer(1, NULL), 20));
}

TEST_F(sharing, exported_weights_share_their_slots_and_outlive_their_creator)
{
	struct npu_device *creator = open_client();
	struct net_desc desc = { .m = 1, .k = 1024, .n = self->size / 2048, .layers = 1 };
	struct net *net = net_create(creator, desc);
	uint64_t bytes = net->bytes;
	int fd = MUST(npu_weights_export(net->weights[0]));
	struct peer peer;

	desc.exported = &fd;
	peer = start_peer(0, &desc);
	close(fd);
	EXPECT_EQ(bytes, hits(peer, 1));
	EXPECT_EQ(bytes, device_info(self->dev).sram_used_bytes);

	net_destroy(net);
	npu_close(creator);
	EXPECT_EQ(bytes, hits(peer, 1));
}

/* Tries each way in which a process that holds @fd might write to it. */
static bool can_write(int fd)
{
	struct npu_device *dev = open_client();
	int8_t ones[] = { 1 };
	struct npu_matmul_desc overwrite = {
		.m = 1,
		.k = 1,
		.n = 1,
		.x = { ones, NPU_S8 },
		.w = { ones, NPU_S8 },
		.y = { .type = NPU_S32 },
	};

	if (mmap(NULL, TILE, PROT_WRITE, MAP_SHARED, fd, 0) != MAP_FAILED ||
	    write(fd, ones, sizeof(ones)) >= 0)
		return true;
	return !npu_import(dev, fd, &overwrite.y.data, NULL) && !npu_matmul(dev, &overwrite);
}

TEST_F(sharing, exported_weights_cannot_be_written)
{
	/* With the SRAM taken, the results come from the very pages that are exported. */
	struct net *filler = net_create_srams(self->dev, 1.1, 1);
	struct net *net = net_create_srams(self->dev, 0.05, 2);
	int fd = MUST(npu_weights_export(net->weights[0]));
	pid_t pid = fork();

	if (!pid)
		_exit(can_write(fd));
	EXPECT_TRUE(child_succeeds(pid));
	EXPECT_EQ(net->bytes,
		  net_run(net, open_queue(self->dev, NPU_PRIORITY_NORMAL), 1).weight_link_bytes);
	net_destroy(filler);
}

TEST_HARNESS_MAIN

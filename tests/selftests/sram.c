// SPDX-License-Identifier: GPL-2.0-or-later
/* One client and the weight SRAM, judged by the device's counters. Every result is checked. */

#include <errno.h>

#include <kselftest_harness.h>

#include "common/jobs.h"
#include "sharing_net.h"

FIXTURE(sram)
{
	struct npu_device *dev;
	struct npu_queue *queue;
	uint64_t size;
	uint64_t fills_before;
};

FIXTURE_SETUP(sram)
{
	self->dev = open_client();
	self->queue = open_queue(self->dev, NPU_PRIORITY_NORMAL);
	self->size = device_info(self->dev).sram_bytes;
	self->fills_before = device_stats(self->dev).fill_bytes;
	ASSERT_EQ(0, device_info(self->dev).sram_used_bytes);
}

FIXTURE_TEARDOWN(sram)
{
	npu_close(self->dev);
}

/* Fills are only sure to be counted once a later job is complete. */
static uint64_t filled(const FIXTURE_DATA(sram) * self)
{
	return device_stats(self->dev).fill_bytes - self->fills_before;
}

static struct npu_weights_info layer_info(const struct net *net, unsigned int layer)
{
	struct npu_weights_info info;

	MUST(npu_weights_get_info(net->weights[layer], &info));
	return info;
}

TEST_F(sram, weights_load_when_created_and_drop_when_freed)
{
	struct net *net = net_create_srams(self->dev, 0.5, 1);
	struct npu_stats cost = net_run(net, self->queue, 1);

	EXPECT_EQ(net->bytes, cost.weight_sram_bytes);
	EXPECT_EQ(0, cost.weight_link_bytes);
	EXPECT_EQ(net->bytes, filled(self));
	EXPECT_EQ(net->bytes, device_info(self->dev).sram_resident_bytes);

	net_destroy(net);
	EXPECT_EQ(0, device_info(self->dev).sram_used_bytes);
}

TEST_F(sram, a_large_matrix_is_partly_resident)
{
	struct net_desc desc = { .m = 1, .k = 1024, .n = self->size / 512, .layers = 1 };
	struct net *net = net_create(self->dev, desc);
	struct npu_stats cost = net_run(net, self->queue, 3);

	EXPECT_EQ(self->size, layer_info(net, 0).resident_bytes);
	EXPECT_EQ(self->size, cost.weight_sram_bytes);
	EXPECT_EQ(net->bytes - self->size, cost.weight_link_bytes);
	net_destroy(net);
}

TEST_F(sram, two_sets_that_fit_load_once_each)
{
	struct net *nets[] = { net_create_srams(self->dev, 0.4, 1),
			       net_create_srams(self->dev, 0.4, 2) };

	for (int turn = 0; turn < 2 * 100; turn++)
		ASSERT_EQ(0, net_run(nets[turn % 2], self->queue, 1).weight_link_bytes);
	EXPECT_EQ(nets[0]->bytes + nets[1]->bytes, filled(self));
}

TEST_F(sram, every_pass_of_a_long_loop_hits_the_whole_sram)
{
	struct net *net = net_create_srams(self->dev, 4, 1);

	for (int pass = 0; pass < 50; pass++)
		ASSERT_EQ(self->size, net_run(net, self->queue, 1).weight_sram_bytes);
	EXPECT_EQ(self->size, filled(self));
}

TEST_F(sram, a_scan_leaves_hot_weights_alone)
{
	struct net *hot = net_create_srams(self->dev, 0.8, 1);
	struct net *scan = net_create_srams(self->dev, 4, 2);

	net_run(hot, self->queue, 3);
	net_run(scan, self->queue, 1);
	EXPECT_EQ(0, net_run(hot, self->queue, 1).weight_link_bytes);
}

TEST_F(sram, a_new_model_displaces_the_old_without_extra_traffic)
{
	struct net *old = net_create_srams(self->dev, 0.8, 1);
	struct net *new = net_create_srams(self->dev, 0.8, 2);

	net_run(old, self->queue, 200);
	for (int pass = 0; pass < 3; pass++) {
		net_run(new, self->queue, 1);
		/* A submit does not wait for a policy that is busy with the misses. A query does. */
		device_info(self->dev);
	}
	EXPECT_EQ(0, net_run(new, self->queue, 1).weight_link_bytes);
	EXPECT_EQ(self->size, filled(self));
	EXPECT_LT(0, net_run(old, self->queue, 1).weight_link_bytes);
}

TEST_F(sram, prefetched_weights_hit_on_their_first_use)
{
	struct net *old = net_create_srams(self->dev, 1.2, 1);
	struct net *new = net_create_srams(self->dev, 0.5, 2);

	net_run(old, self->queue, 5);
	for (unsigned int layer = 0; layer < new->desc.layers; layer++) {
		ASSERT_EQ(0, layer_info(new, layer).resident_bytes);
		ASSERT_EQ(0, npu_weights_prefetch(new->weights[layer]));
	}
	EXPECT_EQ(0, net_run(new, self->queue, 1).weight_link_bytes);
	EXPECT_EQ(self->size + new->bytes, filled(self));
}

TEST_F(sram, pinning_stops_at_the_quota)
{
	struct net *net = net_create_srams(self->dev, 1, 1);
	uint64_t bytes = layer_info(net, 0).bytes;
	unsigned int fit = device_info(self->dev).sram_pin_quota_bytes / bytes;

	ASSERT_EQ(self->size / 2, device_info(self->dev).sram_pin_quota_bytes);
	for (unsigned int layer = 0; layer < fit; layer++)
		ASSERT_EQ(0, npu_weights_pin(net->weights[layer]));
	EXPECT_EQ(-EDQUOT, npu_weights_pin(net->weights[fit]));
	EXPECT_EQ(0, layer_info(net, fit).pinned_bytes);
	EXPECT_EQ(0, npu_weights_pin(net->weights[0]));
	EXPECT_EQ(fit * bytes, device_info(self->dev).sram_pinned_bytes);

	EXPECT_EQ(0, npu_weights_unpin(net->weights[0]));
	EXPECT_EQ(0, npu_weights_pin(net->weights[fit]));
	net_destroy(net);
	EXPECT_EQ(0, device_info(self->dev).sram_pinned_bytes);
}

TEST_F(sram, pinned_weights_stay_until_unpinned)
{
	struct net *busy = net_create_srams(self->dev, 1.5, 1);
	struct net *pinned = net_create_srams(self->dev, 0.05, 2);

	ASSERT_EQ(0, npu_weights_pin(pinned->weights[0]));
	EXPECT_EQ(pinned->bytes, layer_info(pinned, 0).pinned_bytes);
	EXPECT_EQ(self->size - pinned->bytes, net_run(busy, self->queue, 20).weight_sram_bytes);
	EXPECT_EQ(0, net_run(pinned, self->queue, 1).weight_link_bytes);

	ASSERT_EQ(0, npu_weights_unpin(pinned->weights[0]));
	EXPECT_EQ(self->size, net_run(busy, self->queue, 100).weight_sram_bytes);
}

/* New weights tend to get the pages just freed, and so the tags of the old slots. */
TEST_F(sram, freed_slots_never_give_stale_results)
{
	struct net *filler = net_create_srams(self->dev, 0.9, 0);

	for (unsigned int seed = 1; seed <= 30; seed++) {
		struct net *net = net_create_srams(self->dev, 0.05 * (1 + seed % 5), seed);

		net_run(filler, self->queue, 1);
		ASSERT_LT(0, net_run(net, self->queue, 1 + seed % 4).weight_sram_bytes);
		net_destroy(net);
	}
}

/* Hits are reported late, by address, and must not be taken for those of a page's next tenant. */
TEST_F(sram, new_weights_inherit_no_uses_from_freed_ones)
{
	for (unsigned int seed = 0; seed < 3; seed++) {
		struct net *net = net_create_srams(self->dev, 0.9, seed);

		net_run(net, self->queue, 20);
		net_destroy(net);
		net = net_create_srams(self->dev, 2, seed);
		for (int pass = 0; pass < 3; pass++)
			ASSERT_EQ(self->size, net_run(net, self->queue, 1).weight_sram_bytes);
		net_destroy(net);
	}
}

TEST_HARNESS_MAIN

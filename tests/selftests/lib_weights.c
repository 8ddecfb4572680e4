// SPDX-License-Identifier: GPL-2.0-or-later
/* The calls that steer the SRAM, on a device with 256 KiB of it. */
#include "common/fixture.h"
#include "sharing_net.h"

static struct npu_weights_info weights_info(struct product *product)
{
	struct npu_weights_info info;

	MUST(npu_weights_get_info(product->weights, &info));
	return info;
}

/* Weights of about @percent of the SRAM. */
static struct product *sized_product(struct npu_device *dev, unsigned int percent)
{
	return product_create(dev, 1, device_info(dev).sram_bytes * percent / 100 / 64, 64,
			      percent);
}

static uint64_t bytes_streamed(struct product *product)
{
	struct npu_stats before, after;

	MUST(npu_get_stats(product->dev, &before));
	REQUIRE(product_runs(product));
	MUST(npu_get_stats(product->dev, &after));
	return after.weight_link_bytes - before.weight_link_bytes;
}

TEST_F(lib, new_weights_take_free_slots_and_give_them_back)
{
	struct npu_weights_info info = weights_info(self->product);

	EXPECT_EQ(NPU_S8, info.type);
	EXPECT_EQ(self->product->k, info.k);
	EXPECT_EQ(self->product->n, info.n);
	EXPECT_EQ(info.bytes, info.resident_bytes);
	EXPECT_EQ(info.bytes, device_info(self->dev).sram_resident_bytes);
	EXPECT_EQ(0, bytes_streamed(self->product));
	npu_weights_destroy(self->product->weights);
	EXPECT_EQ(0, device_info(self->dev).sram_used_bytes);
}

TEST_F(lib, the_sram_follows_use)
{
	struct product *idle = sized_product(self->dev, 100), *busy = sized_product(self->dev, 30);

	EXPECT_LT(0, bytes_streamed(busy));
	for (int i = 0; i < 50; i++)
		ASSERT_TRUE(product_runs(busy));
	EXPECT_EQ(0, bytes_streamed(busy));
	EXPECT_LT(0, bytes_streamed(idle));
}

TEST_F(lib, prefetched_weights_hit_on_first_use)
{
	struct product *wanted;

	sized_product(self->dev, 100);
	wanted = sized_product(self->dev, 30);
	ASSERT_EQ(0, weights_info(wanted).resident_bytes);
	ASSERT_EQ(0, npu_weights_prefetch(wanted->weights));
	EXPECT_EQ(0, bytes_streamed(wanted));
}

TEST_F(lib, pinned_weights_stay_and_count_against_a_quota)
{
	struct product *large = sized_product(self->dev, 150), *kept = sized_product(self->dev, 10);
	uint64_t bytes = weights_info(kept).bytes;

	EXPECT_EQ(-EDQUOT, npu_weights_pin(large->weights));
	EXPECT_TRUE(error_says("quota"));
	ASSERT_EQ(0, npu_weights_pin(kept->weights));
	ASSERT_EQ(0, npu_weights_pin(kept->weights));
	EXPECT_EQ(bytes, weights_info(kept).pinned_bytes);
	EXPECT_EQ(bytes, device_info(self->dev).sram_pinned_bytes);
	for (int i = 0; i < 50; i++)
		ASSERT_TRUE(product_runs(large));
	EXPECT_EQ(0, bytes_streamed(kept));

	ASSERT_EQ(0, npu_weights_unpin(kept->weights));
	ASSERT_EQ(0, npu_weights_unpin(kept->weights));
	EXPECT_EQ(0, device_info(self->dev).sram_pinned_bytes);
}

TEST_HARNESS_MAIN

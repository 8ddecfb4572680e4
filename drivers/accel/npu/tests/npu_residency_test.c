// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Checks the residency policy by what its commands leave in an SRAM. */

#include <kunit/test.h>

#include "../npu_residency.h"

#define SLOTS	 64
#define MATRICES 32

struct rig {
	struct npu_residency residency;
	struct npu_residency_slot slots[SLOTS];
	struct npu_residency_client clients[2];
	struct npu_residency_matrix matrices[MATRICES];
	struct npu_residency_matrix *tags[SLOTS];
};

static void fill(struct npu_residency *residency, u32 slot, struct npu_residency_matrix *matrix,
		 u32 tile, bool now)
{
	container_of(residency, struct rig, residency)->tags[slot] = matrix;
}

static void drop(struct npu_residency *residency, u32 slot)
{
	fill(residency, slot, NULL, 0, false);
}

static u32 tiles_on_chip(struct rig *rig, int matrix)
{
	u32 count = 0;

	for (int slot = 0; slot < SLOTS; slot++)
		count += rig->tags[slot] == &rig->matrices[matrix];
	return count;
}

static void add(struct rig *rig, int matrix, int client, u32 tiles)
{
	npu_residency_add(&rig->residency, &rig->matrices[matrix], &rig->clients[client], tiles);
}

/* Gives the tiles that hit. */
static u32 use(struct rig *rig, int matrix, int client)
{
	u32 hits = tiles_on_chip(rig, matrix);

	npu_residency_use(&rig->residency, &rig->matrices[matrix], &rig->clients[client], 1,
			  rig->matrices[matrix].nr_tiles - hits);
	return hits;
}

static void new_weights_take_free_slots_and_give_them_back(struct kunit *test)
{
	struct rig *rig = test->priv;

	add(rig, 0, 0, 40);
	add(rig, 1, 0, 40);
	KUNIT_EXPECT_EQ(test, tiles_on_chip(rig, 0), 40);
	KUNIT_EXPECT_EQ(test, tiles_on_chip(rig, 1), SLOTS - 40);

	npu_residency_remove(&rig->residency, &rig->matrices[0]);
	KUNIT_EXPECT_EQ(test, tiles_on_chip(rig, 0), 0);
	KUNIT_EXPECT_EQ(test, rig->residency.used, tiles_on_chip(rig, 1));
}

static void scan_of_four_srams_keeps_hitting(struct kunit *test)
{
	const int passes = 50;
	struct rig *rig = test->priv;
	u32 hits = 0;

	for (int matrix = 0; matrix < MATRICES; matrix++)
		add(rig, matrix, 0, 4 * SLOTS / MATRICES);
	for (int i = 0; i < passes * MATRICES; i++)
		hits += use(rig, i % MATRICES, 0);

	/* No policy can hit more than the whole SRAM in each pass. */
	KUNIT_EXPECT_GE(test, hits, passes * SLOTS * 95 / 100);
}

static void busy_clients_end_up_with_equal_shares(struct kunit *test)
{
	struct rig *rig = test->priv;

	add(rig, 0, 0, SLOTS);
	add(rig, 1, 1, SLOTS);
	for (int i = 0; i < 100; i++)
		use(rig, i % 2, i % 2);

	KUNIT_EXPECT_EQ(test, tiles_on_chip(rig, 0), SLOTS / 2);
	KUNIT_EXPECT_EQ(test, tiles_on_chip(rig, 1), SLOTS / 2);
}

static void pin_holds_within_its_quota_until_undone(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct npu_residency *residency = &rig->residency;
	struct npu_residency_client *client = &rig->clients[0];
	struct npu_residency_pin pin, extra;

	add(rig, 0, 0, SLOTS / 2);
	add(rig, 1, 0, 1);
	add(rig, 2, 1, 2 * SLOTS);
	KUNIT_ASSERT_EQ(test, npu_residency_pin(residency, &rig->matrices[0], client, &pin), 0);
	KUNIT_EXPECT_EQ(test, npu_residency_pin(residency, &rig->matrices[1], client, &extra),
			-EDQUOT);

	for (int i = 0; i < 200; i++)
		use(rig, 2, 1);
	KUNIT_EXPECT_EQ(test, tiles_on_chip(rig, 0), SLOTS / 2);

	KUNIT_EXPECT_PTR_EQ(test, npu_residency_unpin(residency, &rig->matrices[0], client), &pin);
	for (int i = 0; i < 200; i++)
		use(rig, 2, 1);
	KUNIT_EXPECT_EQ(test, tiles_on_chip(rig, 2), SLOTS);
}

static void restore_refills_the_same_slots(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct npu_residency_matrix *before[SLOTS];

	for (int matrix = 0; matrix < 3; matrix++)
		add(rig, matrix, 0, 15);
	npu_residency_remove(&rig->residency, &rig->matrices[1]);

	memcpy(before, rig->tags, sizeof(before));
	memset(rig->tags, 0, sizeof(rig->tags));
	npu_residency_restore(&rig->residency);
	KUNIT_EXPECT_MEMEQ(test, rig->tags, before, sizeof(before));
}

static int npu_residency_test_init(struct kunit *test)
{
	static const struct npu_residency_ops ops = { .fill = fill, .drop = drop };
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);

	if (!rig)
		return -ENOMEM;

	npu_residency_init(&rig->residency, &ops, rig->slots, SLOTS);
	test->priv = rig;
	return 0;
}

static struct kunit_case npu_residency_cases[] = {
	KUNIT_CASE(new_weights_take_free_slots_and_give_them_back),
	KUNIT_CASE(scan_of_four_srams_keeps_hitting),
	KUNIT_CASE(busy_clients_end_up_with_equal_shares),
	KUNIT_CASE(pin_holds_within_its_quota_until_undone),
	KUNIT_CASE(restore_refills_the_same_slots),
	{},
};

static struct kunit_suite npu_residency_suite = {
	.name = "npu_residency",
	.init = npu_residency_test_init,
	.test_cases = npu_residency_cases,
};

kunit_test_suite(npu_residency_suite);

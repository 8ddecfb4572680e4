// SPDX-License-Identifier: MIT
/* The arbiter, on made-up time. */
#include "arbiter.h"
#include "rig.h"

#define MS	 1000000ULL
#define SLICE_NS 100000

struct client {
	struct npusim_share context;
	struct npusim_share queues[8];
};

static struct npusim_arbiter arbiter;

static int setup(void **state)
{
	npusim_arbiter_init(&arbiter);
	return 0;
}

static void start(struct client *client, enum npu_hw_priority priority, int queues)
{
	npusim_share_init(&client->context, &arbiter.priorities[priority]);
	for (int i = 0; i < queues; i++) {
		npusim_share_init(&client->queues[i], &client->context);
		npusim_arbiter_set_ready(&arbiter, &client->queues[i], true);
	}
}

/* Runs the engine for @ms, and returns how many of them went to @share or its children. */
static uint64_t run(uint64_t ms, const struct npusim_share *share)
{
	uint64_t got = 0;

	for (uint64_t now = 0; now < ms * MS; now += SLICE_NS) {
		struct npusim_share *queue = npusim_arbiter_pick(&arbiter);

		npusim_arbiter_charge(&arbiter, queue, SLICE_NS);
		if (queue == share || queue->parent == share)
			got += SLICE_NS;
	}
	return got / MS;
}

static void priorities_share_by_weight(void **state)
{
	struct client low, normal, high;

	start(&low, NPU_HW_PRIORITY_LOW, 1);
	start(&normal, NPU_HW_PRIORITY_NORMAL, 1);
	start(&high, NPU_HW_PRIORITY_HIGH, 1);
	assert_in_range(run(2100, &low.context), 99, 101);
	assert_in_range(run(2100, &normal.context), 399, 401);
	assert_in_range(run(2100, &high.context), 1599, 1601);
}

static void more_queues_buy_no_more_time(void **state)
{
	struct client modest, greedy;

	start(&modest, NPU_HW_PRIORITY_NORMAL, 1);
	start(&greedy, NPU_HW_PRIORITY_NORMAL, 8);
	assert_in_range(run(1600, &modest.context), 799, 801);
	assert_in_range(run(1600, &greedy.queues[3]), 99, 101);
}

static void newcomer_runs_after_one_slice(void **state)
{
	struct client busy, late;

	start(&busy, NPU_HW_PRIORITY_NORMAL, 1);
	run(100, NULL);
	npusim_arbiter_charge(&arbiter, npusim_arbiter_pick(&arbiter), SLICE_NS);
	start(&late, NPU_HW_PRIORITY_HIGH, 1);
	assert_ptr_equal(npusim_arbiter_pick(&arbiter), &late.queues[0]);
}

static void idle_time_is_not_hoarded(void **state)
{
	struct client busy, sleeper;

	start(&busy, NPU_HW_PRIORITY_NORMAL, 1);
	start(&sleeper, NPU_HW_PRIORITY_NORMAL, 1);
	npusim_arbiter_set_ready(&arbiter, &sleeper.queues[0], false);
	assert_int_equal(run(1000, &busy.context), 1000);
	npusim_arbiter_set_ready(&arbiter, &sleeper.queues[0], true);
	assert_in_range(run(100, &sleeper.context), 50, 54);
}

static void nothing_is_picked_without_work(void **state)
{
	struct client client;

	start(&client, NPU_HW_PRIORITY_LOW, 2);
	npusim_arbiter_set_ready(&arbiter, &client.queues[0], false);
	assert_ptr_equal(npusim_arbiter_pick(&arbiter), &client.queues[1]);
	npusim_arbiter_set_ready(&arbiter, &client.queues[1], false);
	assert_null(npusim_arbiter_pick(&arbiter));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(priorities_share_by_weight, setup),
		cmocka_unit_test_setup(more_queues_buy_no_more_time, setup),
		cmocka_unit_test_setup(newcomer_runs_after_one_slice, setup),
		cmocka_unit_test_setup(idle_time_is_not_hoarded, setup),
		cmocka_unit_test_setup(nothing_is_picked_without_work, setup),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

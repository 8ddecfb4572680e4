// SPDX-License-Identifier: MIT

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "sharing_trace.h"
#include "sram/model.h"

/* Most tests use matrices of 1% of the SRAM, so that a count of them is a percentage. */
#define SLOTS 1000
#define TILES 10

enum {
	ALICE,
	BOB,
	CAROL
};

static struct model *model;

static int setup(void **state)
{
	model = model_create(SLOTS);
	return 0;
}

static int teardown(void **state)
{
	model_destroy(model);
	return 0;
}

static void replace_sram(u32 slots)
{
	model_destroy(model);
	model = model_create(slots);
}

static struct layers seal(unsigned int client, unsigned int percent)
{
	return model_seal(model, client, percent, TILES);
}

/* Client i runs @sets[i], in turn. */
static void take_turns(const struct layers *sets, unsigned int clients, unsigned int rounds)
{
	for (unsigned int turn = 0; turn < rounds * clients; turn++)
		model_run(model, turn % clients, sets[turn % clients], 1);
}

static void sealing_loads_into_free_slots_only(void **state)
{
	struct layers first = seal(ALICE, 70), second = model_seal(model, BOB, 1, SLOTS);

	assert_int_equal(model->fetched, SLOTS);
	assert_int_equal(model_run(model, ALICE, first, 1), 700);
	assert_int_equal(model_run(model, BOB, second, 1), 300);
}

static void freed_slots_go_to_the_next_miss_without_traffic(void **state)
{
	struct layers old = model_seal(model, ALICE, 1, SLOTS), new = seal(ALICE, 50);

	model_free(model, old.first);
	assert_int_equal(model->res.used, 0);
	assert_int_equal(model_run(model, ALICE, new, 3), 500);
	assert_int_equal(model->fetched, SLOTS);
}

static void two_sets_that_fit_load_once(void **state)
{
	struct layers sets[] = { seal(ALICE, 40), seal(BOB, 40) };

	take_turns(sets, 2, 100);
	assert_int_equal(model->fetched, 800);
	assert_int_equal(model->streamed, 0);
}

static void a_long_loop_never_moves_a_tile(void **state)
{
	for (unsigned int percent = 101; percent < MODEL_MATRICES; percent = percent * 3 / 2) {
		struct layers loop;

		replace_sram(SLOTS);
		loop = seal(ALICE, percent);
		assert_int_equal(model_run(model, ALICE, loop, 200), SLOTS);
		assert_int_equal(model->callbacks, SLOTS);
	}
}

static void weights_read_once_displace_nothing(void **state)
{
	struct layers hot = seal(ALICE, 100);

	model_run(model, ALICE, hot, 2);
	model_run(model, ALICE, seal(ALICE, 1000), 1);
	model_run(model, BOB, seal(BOB, 1000), 1);
	assert_int_equal(model_run(model, ALICE, hot, 1), SLOTS);
}

static void hot_weights_displace_part_of_a_loop(void **state)
{
	struct layers loop = seal(ALICE, 300), hot = seal(ALICE, 30);

	for (int round = 0; round < 10; round++) {
		model_run(model, ALICE, loop, 1);
		model_run(model, ALICE, hot, 3);
	}
	assert_int_equal(model_run(model, ALICE, loop, 1), 700);
	assert_int_equal(model_run(model, ALICE, hot, 1), 300);
}

static void many_past_uses_do_not_keep_unused_weights(void **state)
{
	struct layers old = seal(ALICE, 100), new = seal(ALICE, 100);

	model_run(model, ALICE, old, 10000);
	assert_int_equal(model_run(model, ALICE, new, 4), SLOTS);
}

static void busy_clients_get_equal_shares_whatever_their_pace(void **state)
{
	struct layers sets[] = { seal(ALICE, 200), model_seal(model, BOB, 1, 900),
				 seal(CAROL, 90) };

	for (int round = 0; round < 20; round++) {
		model_run(model, ALICE, sets[ALICE], 10);
		take_turns(sets, 3, 1);
	}
	for (unsigned int client = ALICE; client <= CAROL; client++)
		assert_in_range(model_run(model, client, sets[client], 1), 332, 335);
}

static void what_a_small_client_leaves_goes_to_the_others(void **state)
{
	struct layers sets[] = { seal(ALICE, 200), seal(BOB, 200), seal(CAROL, 10) };
	u64 callbacks;

	take_turns(sets, 3, 5);
	assert_int_equal(model->clients[CAROL].resident, 100);
	assert_in_range(model->clients[BOB].resident, 449, 451);

	callbacks = model->callbacks;
	take_turns(sets, 3, 200);
	assert_int_equal(model->callbacks, callbacks);
}

static void an_idle_client_keeps_only_its_pins_until_it_returns(void **state)
{
	struct layers sets[] = { seal(ALICE, 100), seal(BOB, 150) };

	assert_int_equal(model_pin(model, ALICE, sets[ALICE].first), 0);
	take_turns(sets, 2, 10);
	assert_int_equal(model_run(model, BOB, sets[BOB], 12), SLOTS - TILES);
	take_turns(sets, 2, 2);
	assert_in_range(model_run(model, ALICE, sets[ALICE], 1), 499, 501);
}

static void a_huge_loop_keeps_its_share_beside_a_fast_client(void **state)
{
	struct layers loop = model_seal(model, ALICE, 400, SLOTS / 2), fast = seal(BOB, 100);
	u64 hits = 0;

	for (int pass = 0; pass < 5; pass++) {
		hits = 0;
		for (unsigned int i = 0; i < loop.count; i++) {
			hits += model_run(model, ALICE, (struct layers){ loop.first + i, 1 }, 1);
			model_run(model, BOB, fast, 1);
		}
	}
	assert_in_range(hits, 499, 501);
}

static void a_long_absence_earns_no_longer_stay(void **state)
{
	struct layers rare = seal(ALICE, 40), busy = model_seal(model, BOB, 1, 2 * SLOTS);

	model_run(model, ALICE, rare, 2);
	model_run(model, BOB, busy, 10000);
	assert_int_equal(model_run(model, ALICE, rare, 3), 400);
	assert_int_equal(model_run(model, BOB, busy, 100), SLOTS);
}

static void prefetch_displaces_the_callers_own_weights(void **state)
{
	struct layers old = seal(ALICE, 100), new = seal(ALICE, 60);

	model_run(model, ALICE, old, 1000);
	model_run(model, ALICE, seal(ALICE, 1), 1);
	model_prefetch(model, ALICE, new);
	assert_int_equal(model_run(model, ALICE, new, 1), 600);

	model_prefetch(model, ALICE, new);
	assert_int_equal(model->fetched, SLOTS + 600);

	model_prefetch(model, ALICE, old);
	model_prefetch(model, ALICE, new);
	assert_int_equal(model_run(model, ALICE, new, 1), 600);
}

static void prefetch_stops_at_a_fair_share(void **state)
{
	struct layers theirs = seal(ALICE, 100), ours = seal(BOB, 100);

	model_run(model, ALICE, theirs, 2);
	model_prefetch(model, BOB, ours);
	assert_int_equal(model_resident(model, theirs), 500);
	assert_int_equal(model_run(model, BOB, ours, 1), 500);
}

static void pins_stop_at_the_quota_and_leave_a_quarter(void **state)
{
	unsigned int half = model_seal(model, ALICE, 1, SLOTS / 2).first;
	unsigned int quarter = model_seal(model, BOB, 1, SLOTS / 4).first;
	unsigned int tile = model_seal(model, ALICE, 1, 1).first;

	assert_int_equal(model_pin(model, ALICE, half), 0);
	assert_int_equal(model_pin(model, ALICE, half), -EALREADY);
	assert_int_equal(model_pin(model, ALICE, tile), -EDQUOT);
	assert_int_equal(model_pin(model, BOB, quarter), 0);
	assert_int_equal(model_pin(model, BOB, tile), -ENOSPC);
	assert_int_equal(model_run(model, CAROL, seal(CAROL, 100), 20), SLOTS / 4);

	assert_false(model_unpin(model, BOB, half));
	assert_true(model_unpin(model, ALICE, half));
	assert_int_equal(model_pin(model, ALICE, tile), 0);
}

static void a_shared_matrix_stays_pinned_until_its_last_pin_goes(void **state)
{
	struct layers shared = model_seal(model, ALICE, 1, 400), rival = seal(CAROL, 100);

	assert_int_equal(model_pin(model, ALICE, shared.first), 0);
	assert_int_equal(model_pin(model, BOB, shared.first), 0);
	assert_int_equal(model->res.pinned, 400);
	model_close(model, ALICE);
	assert_int_equal(model->clients[BOB].resident, 400);
	assert_int_equal(model_run(model, CAROL, rival, 20), 600);
	model_close(model, BOB);
	assert_int_equal(model_run(model, CAROL, rival, 20), SLOTS);
}

static void a_shared_matrix_is_charged_to_one_of_its_users(void **state)
{
	struct layers shared = model_seal(model, ALICE, 1, 2 * SLOTS);

	model_run(model, BOB, shared, 1);
	assert_int_equal(model->clients[BOB].resident, SLOTS);
	model_run(model, CAROL, shared, 1);
	assert_int_equal(model->clients[BOB].resident, SLOTS);
	model_run(model, CAROL, shared, 20);
	assert_int_equal(model->clients[CAROL].resident, SLOTS);

	model_close(model, CAROL);
	assert_int_equal(model_run(model, ALICE, shared, 1), SLOTS);
	assert_int_equal(model->clients[ALICE].resident, SLOTS);
	assert_int_equal(model->callbacks, SLOTS);
}

static void restoring_fetches_pins_and_recaptures_the_rest(void **state)
{
	struct layers all = seal(ALICE, 80);

	assert_int_equal(model_pin(model, ALICE, all.first), 0);
	model_lose_contents(model);
	assert_int_equal(model->fetched, 800 + TILES);
	assert_int_equal(model_run(model, ALICE, all, 1), TILES);
	assert_int_equal(model_run(model, ALICE, all, 1), 800);
}

static void the_largest_sram_changes_hands(void **state)
{
	struct layers old, new;

	replace_sram(262144);
	old = model_seal(model, ALICE, 2048, 192);
	new = model_seal(model, BOB, 2048, 192);
	assert_int_equal(model_run(model, ALICE, old, 5), 262144);
	assert_int_equal(model_run(model, BOB, new, 10), 262144);
}

static void random_operation(void)
{
	unsigned int client = lrand48() % MODEL_CLIENTS, index = lrand48() % 40;
	struct model_matrix *matrix = &model->matrices[index];
	long choice = lrand48() % 100;

	if (!matrix->live)
		model_seal_at(model, index, client, 1 + lrand48() % (2 << lrand48() % 8));
	else if (choice < 70)
		model_run(model, client, (struct layers){ index, 1 + lrand48() % 8 },
			  1 + choice % 3);
	else if (choice < 75)
		model_prefetch(model, client, (struct layers){ index, 1 });
	else if (choice < 83)
		model_pin(model, client, index);
	else if (choice < 91)
		model_unpin(model, client, index);
	else if (choice < 95)
		model_free(model, index);
	else if (choice < 97)
		model_close(model, client);
	else if (choice < 98)
		model_lose_contents(model);
	else /* A device that logs nonsense. */
		npu_residency_use(&model->res, &matrix->policy, &model->clients[client],
				  choice & 1 ? mrand48() : 0, mrand48() | 0x1000);
}

static void random_operations_keep_the_books_straight(void **state)
{
	static const u32 sizes[] = { 0, 1, 2, 7, 64, 300, 1000 };

	for (unsigned int seed = 0; seed < sizeof(sizes) / sizeof(*sizes); seed++) {
		replace_sram(sizes[seed]);
		srand48(seed);
		for (int step = 0; step < 10000; step++) {
			random_operation();
			model_check(model);
		}
	}
}

static void belady_and_lru_match_a_worked_example(void **state)
{
	static const struct trace trace = { 8, { 0, 1, 2, 0, 1, 0, 2, 2 } };

	/* With room for two, Belady bypasses 2 at first, and LRU hits only the last 0 and 2. */
	assert_int_equal(trace_belady_hits(&trace, 10, 20), 40);
	assert_int_equal(trace_lru_hits(&trace, 10, 20), 20);
	assert_int_equal(trace_belady_hits(&trace, 10, 5), 15);
	assert_int_equal(trace_lru_hits(&trace, 10, 5), 0);
}

/* Each model belongs to one of @clients. */
static double share_of_optimum(const struct workload *workload, u32 tiles, unsigned int clients,
			       unsigned int seed)
{
	unsigned int count = workload->srams * SLOTS / tiles;
	struct layers models[TRACE_MAX_MODELS];
	struct trace trace;

	replace_sram(SLOTS);
	trace_generate(&trace, workload, seed);
	for (unsigned int i = 0; i < workload->models; i++)
		models[i] = model_seal(model, i % clients, count, tiles);
	for (unsigned int pass = 0; pass < trace.passes; pass++)
		model_run(model, trace.model[pass] % clients, models[trace.model[pass]], 1);

	return (double)(model->hits - model->fetched) /
	       trace_belady_hits(&trace, (u64)count * tiles, SLOTS);
}

static void savings_come_close_to_beladys(void **state)
{
	for (const struct workload *load = workloads; load < workloads + NUM_WORKLOADS; load++) {
		double worst = 1;

		for (unsigned int seed = 0; seed < (load->run ? 3 : 12); seed++) {
			u32 tiles[] = { TILES, 5 * TILES, load->srams * SLOTS };
			double share = share_of_optimum(load, tiles[seed % 3], 1, seed);

			assert_true(share <= 1);
			worst = share < worst ? share : worst;
		}
		print_message("%s: %.1f%% at worst\n", load->name, 100 * worst);
		assert_true(worst >= load->target);
		if (load->run)
			assert_true(share_of_optimum(load, TILES, load->models, 0) >= load->target);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(sealing_loads_into_free_slots_only),
		TEST(freed_slots_go_to_the_next_miss_without_traffic),
		TEST(two_sets_that_fit_load_once),
		TEST(a_long_loop_never_moves_a_tile),
		TEST(weights_read_once_displace_nothing),
		TEST(hot_weights_displace_part_of_a_loop),
		TEST(many_past_uses_do_not_keep_unused_weights),
		TEST(busy_clients_get_equal_shares_whatever_their_pace),
		TEST(what_a_small_client_leaves_goes_to_the_others),
		TEST(an_idle_client_keeps_only_its_pins_until_it_returns),
		TEST(a_huge_loop_keeps_its_share_beside_a_fast_client),
		TEST(a_long_absence_earns_no_longer_stay),
		TEST(prefetch_displaces_the_callers_own_weights),
		TEST(prefetch_stops_at_a_fair_share),
		TEST(pins_stop_at_the_quota_and_leave_a_quarter),
		TEST(a_shared_matrix_stays_pinned_until_its_last_pin_goes),
		TEST(a_shared_matrix_is_charged_to_one_of_its_users),
		TEST(restoring_fetches_pins_and_recaptures_the_rest),
		TEST(the_largest_sram_changes_hands),
		TEST(random_operations_keep_the_books_straight),
		TEST(belady_and_lru_match_a_worked_example),
		TEST(savings_come_close_to_beladys),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

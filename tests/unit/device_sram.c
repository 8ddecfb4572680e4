// SPDX-License-Identifier: MIT
/* The weight SRAM's slots, and the log of weight uses. */
#include <string.h>

#include "product.h"

static void fill(const struct product *product, uint32_t slot, uint32_t tile, uint64_t flags)
{
	struct npu_admin_command command = { NPU_ADMIN_SRAM_FILL, .id = slot,
					     .fill = { product_tile(product, tile), flags } };

	assert_int_equal(rig_admin(product->rig, command), NPU_STATUS_OK);
}

static void fill_all(const struct product *product, uint32_t first_slot, uint64_t flags)
{
	for (uint32_t tile = 0; tile < product->tiles; tile++)
		fill(product, first_slot + tile, tile, flags);
}

static void drop(struct rig *rig, uint32_t slot)
{
	struct npu_admin_command command = { NPU_ADMIN_SRAM_DROP, .id = slot };

	assert_int_equal(rig_admin(rig, command), NPU_STATUS_OK);
}

/* Runs the product once, and returns the tiles that hit. */
static uint64_t hits(const struct product *product)
{
	struct npu_completion done = product_run(product, 1);
	uint64_t hit = done.counters[NPU_COUNTER_WEIGHT_SRAM_BYTES];

	assert_int_equal(done.status, NPU_STATUS_OK);
	assert_int_equal(hit + done.counters[NPU_COUNTER_WEIGHT_LINK_BYTES],
			 (uint64_t)product->tiles * NPU_PAGE_SIZE);
	return hit / NPU_PAGE_SIZE;
}

static void matrix_can_be_partly_resident(void **state)
{
	struct product product = product_make(*state, RIG_QUEUE, 5, 200, 300);

	assert_int_equal(hits(&product), 0);
	fill(&product, 7, 0, NPU_SRAM_FILL_NOW);
	fill(&product, 4095, 2, NPU_SRAM_FILL_NOW);
	assert_int_equal(rig_counter(*state, NPU_COUNTER_FILL_BYTES), 2 * NPU_PAGE_SIZE);
	assert_int_equal(hits(&product), 2);
	drop(*state, 7);
	assert_int_equal(hits(&product), 1);
	assert_true(product_holds(&product, 3));
}

static void waiting_slots_capture_tiles_for_free(void **state)
{
	struct product product = product_make(*state, RIG_QUEUE, 5, 200, 300);

	fill_all(&product, 0, 0);
	assert_int_equal(hits(&product), 0);
	assert_int_equal(hits(&product), product.tiles);
	assert_int_equal(rig_counter(*state, NPU_COUNTER_FILL_BYTES), 0);
	assert_true(product_holds(&product, 2));
}

static void tile_has_one_slot_and_slot_one_tile(void **state)
{
	struct product product = product_make(*state, RIG_QUEUE, 5, 200, 300);

	fill(&product, 1, 0, NPU_SRAM_FILL_NOW);
	fill(&product, 2, 0, NPU_SRAM_FILL_NOW);
	drop(*state, 2);
	assert_int_equal(hits(&product), 0);
	fill(&product, 3, 0, NPU_SRAM_FILL_NOW);
	fill(&product, 3, 1, NPU_SRAM_FILL_NOW);
	assert_int_equal(hits(&product), 1);
	assert_true(product_holds(&product, 2));
}

static void slots_hold_real_copies(void **state)
{
	struct product product = product_make(*state, RIG_QUEUE, 5, 200, 300);

	fill_all(&product, 0, NPU_SRAM_FILL_NOW);
	for (uint64_t tile = 0; tile < product.tiles; tile++)
		memset(rig_at(*state, RIG_CONTEXT,
			      product.command.w.address + tile * NPU_PAGE_SIZE),
		       0, NPU_PAGE_SIZE);
	assert_int_equal(hits(&product), product.tiles);
	assert_true(product_holds(&product, 1));
}

static void hit_needs_the_mmu_to_agree(void **state)
{
	struct product product = product_make(*state, RIG_QUEUE, 5, 200, 300);
	size_t size = (size_t)product.tiles * NPU_PAGE_SIZE;

	fill_all(&product, 0, NPU_SRAM_FILL_NOW);
	rig_protect(*state, RIG_CONTEXT, product.command.w.address, size, NPU_PTE_VALID);
	assert_int_equal(hits(&product), 0);
	rig_protect(*state, RIG_CONTEXT, product.command.w.address, size, NPU_PTE_SRAM);
	assert_int_equal(product_run(&product, 1).status, NPU_STATUS_READ_FAULT);
}

static void reset_drops_every_tag(void **state)
{
	struct rig *rig = *state;
	struct product product = product_make(rig, RIG_QUEUE, 5, 200, 300);

	fill_all(&product, 0, NPU_SRAM_FILL_NOW);
	npusim_reset(rig->sim);
	rig_boot(rig);
	rig_start_queue(rig, RIG_QUEUE, rig->queues[RIG_QUEUE].submitted);
	assert_int_equal(hits(&product), 0);
}

static uint32_t uses_written(struct rig *rig)
{
	return *(uint32_t *)RIG_SYSTEM_FIELD(rig, uses_written);
}

static void hits_are_logged_merged_ahead_of_the_next_miss(void **state)
{
	struct rig *rig = *state;
	struct product hot = product_make(rig, RIG_QUEUE, 5, 200, 300);
	struct product cold = product_make(rig, RIG_QUEUE, 5, 100, 300);
	const struct npu_weight_use expected[] = {
		{ product_tile(&hot, 0), RIG_CONTEXT, 40, 0 },
		{ product_tile(&cold, 0), RIG_CONTEXT, 1, cold.tiles },
	};

	fill_all(&hot, 0, NPU_SRAM_FILL_NOW);
	product_run(&hot, 40);
	assert_int_equal(uses_written(rig), 0);
	product_run(&cold, 1);
	assert_int_equal(uses_written(rig), 2);
	assert_memory_equal(RIG_SYSTEM_FIELD(rig, uses), expected, sizeof(expected));
}

static void full_log_loses_records_but_no_jobs(void **state)
{
	struct rig *rig = *state;
	struct product product = product_make(rig, RIG_QUEUE, 1, 8, 8);

	assert_int_equal(product_run(&product, NPU_USE_LOG_DEPTH + 10).status, NPU_STATUS_OK);
	assert_int_equal(uses_written(rig), NPU_USE_LOG_DEPTH);
	rig_set_reg(rig, NPU_REG_USES_READ, 3);
	product_run(&product, 5);
	assert_int_equal(uses_written(rig), NPU_USE_LOG_DEPTH + 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(matrix_can_be_partly_resident),
		rig_test(waiting_slots_capture_tiles_for_free),
		rig_test(tile_has_one_slot_and_slot_one_tile),
		rig_test(slots_hold_real_copies),
		rig_test(hit_needs_the_mmu_to_agree),
		rig_test(reset_drops_every_tag),
		rig_test(hits_are_logged_merged_ahead_of_the_next_miss),
		rig_test(full_log_loses_records_but_no_jobs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: MIT
/* Fault scripts do to the device what Documentation/faults.rst says. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "product.h"
#include "util.h"

static void inject(struct rig *rig, const char *script)
{
	struct npusim_error error;

	if (npusim_inject(rig->sim, script, &error))
		fail_msg("%s", error.text);
}

/* Submits an empty job, and checks that it sticks. */
static uint64_t submit_stuck(struct rig *rig)
{
	uint64_t seqno = rig_start(rig, RIG_QUEUE, NULL, 0);

	rig_await(rig_reg(rig, NPU_REG_ACTIVE_QUEUE) == RIG_QUEUE);
	usleep(5000);
	assert_false(rig_is_complete(rig, RIG_QUEUE, seqno));
	return seqno;
}

static void bad_scripts_are_refused_whole(void **state)
{
	static const char *const cases[][2] = {
		{ "", "fault '': use one of stall, hang" },
		{ "hang+explode", "fault 'explode'" },
		{ "hang:1", "hang takes no argument" },
		{ "stall:soon", "stall 'soon': use a whole number" },
		{ "aer:mild", "use one of fatal, nonfatal, correctable" },
		{ "hang@0", "job '0'" },
		{ "hang@1/", "period ''" },
	};
	struct rig *rig = *state;
	struct npusim_error error;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(npusim_inject(rig->sim, cases[i][0], &error), -EINVAL);
		if (!strstr(error.text, cases[i][1]))
			fail_msg("%s gave: %s", cases[i][0], error.text);
	}
	assert_int_equal(rig_run(rig, NULL, 0).status, NPU_STATUS_OK);
	assert_int_equal(npusim_faults_struck(rig->sim), 0);
}

static void faults_strike_at_their_jobs(void **state)
{
	struct rig *rig = *state;
	struct product product = product_make(rig, RIG_QUEUE, 4, 16, 64);

	inject(rig, "dma-error@2/3+dma-error@3");
	for (int job = 1; job <= 9; job++)
		assert_int_equal(product_run(&product, 1).status,
				 job % 3 == 2 || job == 3 ? NPU_STATUS_DMA_ERROR : NPU_STATUS_OK);
	assert_int_equal(npusim_faults_struck(rig->sim), 4);
	assert_true(product_holds(&product, 5));
}

static void stall_ends_by_time_by_request_or_with_its_queue(void **state)
{
	struct rig *rig = *state;
	uint64_t seqno;

	inject(rig, "stall:3");
	assert_int_equal(rig_run(rig, NULL, 0).status, NPU_STATUS_OK);

	inject(rig, "stall");
	seqno = submit_stuck(rig);
	inject(rig, "clear");
	rig_wait(rig, RIG_QUEUE, seqno);

	rig_add_queue(rig, 1, RIG_CONTEXT, NPU_HW_PRIORITY_HIGH);
	inject(rig, "stall");
	submit_stuck(rig);
	seqno = rig_start(rig, 1, NULL, 0);
	rig_admin(rig, (struct npu_admin_command){ NPU_ADMIN_QUEUE_DESTROY, .id = RIG_QUEUE });
	assert_int_equal(rig_wait(rig, 1, seqno).status, NPU_STATUS_OK);
}

static void only_a_hard_hang_survives_a_soft_reset(void **state)
{
	struct rig *rig = *state;
	uint64_t seqno;

	inject(rig, "hang@1");
	seqno = submit_stuck(rig);
	rig_set_reg(rig, NPU_REG_CONTROL, NPU_CONTROL_RESET);
	rig_await(!rig_reg(rig, NPU_REG_CONTROL));

	inject(rig, "hard-hang");
	rig_set_reg(rig, NPU_REG_CONTROL, NPU_CONTROL_RESET);
	usleep(5000);
	assert_int_equal(rig_reg(rig, NPU_REG_CONTROL), NPU_CONTROL_RESET);

	npusim_reset(rig->sim);
	rig_boot(rig);
	rig_start_queue(rig, RIG_QUEUE, seqno - 1);
	assert_int_equal(rig_wait(rig, RIG_QUEUE, seqno).status, NPU_STATUS_RESET);
}

static void interrupts_get_lost_and_made_up(void **state)
{
	struct rig *rig = *state;

	inject(rig, "lost-irq");
	rig_set_reg(rig, NPU_REG_QUEUE(RIG_QUEUE) + NPU_QREG_NOTIFY, 1);
	rig_run(rig, NULL, 0);
	rig_run(rig, NULL, 0);
	assert_int_equal(rig->interrupts[NPU_VECTOR_JOBS], 0);

	inject(rig, "spurious-irq");
	rig_await(rig->interrupts[NPU_VECTOR_JOBS] && rig->interrupts[NPU_VECTOR_ADMIN]);
}

static void completions_get_spoiled(void **state)
{
	struct rig *rig = *state;

	inject(rig, "corrupt-completion");
	assert_int_equal(rig_run(rig, NULL, 0).status, 0xa5a5a5a5);
	inject(rig, "corrupt-completion:future");
	assert_int_equal(rig_run(rig, NULL, 0).seqno, (1ULL << 40) + 2);
	inject(rig, "corrupt-completion:lost");
	rig_start(rig, RIG_QUEUE, NULL, 0);
	assert_int_equal(rig_run(rig, NULL, 0).seqno, 4);
	assert_false(rig_is_complete(rig, RIG_QUEUE, 3));
}

static void damaged_slots_are_found_and_reloaded(void **state)
{
	struct rig *rig = *state;
	struct product product = product_make(rig, RIG_QUEUE, 5, 200, 300);

	for (uint32_t tile = 0; tile < product.tiles; tile++)
		rig_admin(rig, (struct npu_admin_command){ NPU_ADMIN_SRAM_FILL, .id = tile,
							   .fill = { product_tile(&product, tile),
								     NPU_SRAM_FILL_NOW } });
	inject(rig, "sram-parity:3");
	assert_int_equal(product_run(&product, 2).counters[NPU_COUNTER_WEIGHT_LINK_BYTES],
			 3 * NPU_PAGE_SIZE);
	assert_int_equal(rig_counter(rig, NPU_COUNTER_PARITY_ERRORS), 3);
	assert_true(product_holds(&product, 2));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(bad_scripts_are_refused_whole),
		rig_test(faults_strike_at_their_jobs),
		rig_test(stall_ends_by_time_by_request_or_with_its_queue),
		rig_test(only_a_hard_hang_survives_a_soft_reset),
		rig_test(interrupts_get_lost_and_made_up),
		rig_test(completions_get_spoiled),
		rig_test(damaged_slots_are_found_and_reloaded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

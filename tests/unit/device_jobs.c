// SPDX-License-Identifier: MIT
/* Jobs: completions, failures, the MMU and interrupts. */
#include "product.h"
#include "util.h"

static void completion_counts_the_work(void **state)
{
	struct rig *rig = *state;
	struct product product = product_make(rig, RIG_QUEUE, 9, 70, 200);
	uint64_t macs = rig_counter(rig, NPU_COUNTER_MACS);
	struct npu_completion done = product_run(&product, 3);

	assert_int_equal(done.failed_seqno, 0);
	assert_true(product_holds(&product, 3));
	assert_int_equal(done.counters[NPU_COUNTER_COMMANDS], 3);
	assert_int_equal(done.counters[NPU_COUNTER_MACS], 3 * 9 * 70 * 200);
	assert_int_equal(rig_counter(rig, NPU_COUNTER_MACS) - macs, 3 * 9 * 70 * 200);
	assert_true(done.counters[NPU_COUNTER_ENGINE_NS] > 0);
	assert_int_equal(npusim_read(rig->sim, NPU_REG_QUEUE(RIG_QUEUE) + NPU_QREG_ENGINE_NS, 8),
			 rig_counter(rig, NPU_COUNTER_ENGINE_NS));
}

static void sequence_numbers_pass_32_bits(void **state)
{
	struct rig *rig = *state;
	uint64_t first = (1ULL << 32) - 200, seqno = 0;

	rig_admin(rig, (struct npu_admin_command){ NPU_ADMIN_QUEUE_DESTROY, .id = RIG_QUEUE });
	rig->queues[RIG_QUEUE].submitted = first;
	rig_start_queue(rig, RIG_QUEUE, first);
	for (int i = 0; i < 400; i++) {
		struct npu_queue_area *area = rig_at(rig, NPU_SYSTEM_CONTEXT,
						     rig->queues[RIG_QUEUE].area);

		seqno = first + i + 1;
		area->ring[seqno % NPU_QUEUE_DEPTH] = (struct npu_ring_entry){ 0 };
		rig_set_reg(rig, NPU_REG_QUEUE(RIG_QUEUE) + NPU_QREG_DOORBELL, seqno);
		assert_int_equal(rig_wait(rig, RIG_QUEUE, seqno).seqno, seqno);
	}
	assert_int_equal(seqno, (1ULL << 32) + 200);
}

static void fault_names_the_command_and_address(void **state)
{
	struct rig *rig = *state;
	struct product product = product_make(rig, RIG_QUEUE, 4, 16, 64);
	struct npu_command commands[2] = { product.command, product.command };
	struct npu_completion done;

	/* The last byte of x is the first of the unmapped page behind it. */
	commands[1].x.address += NPU_PAGE_SIZE - 4 * 64 + 1;
	done = rig_run(rig, commands, 2);
	assert_int_equal(done.status, NPU_STATUS_READ_FAULT);
	assert_int_equal(done.failed_seqno, done.seqno);
	assert_int_equal(done.command, 1);
	assert_int_equal(done.address, product.command.x.address + NPU_PAGE_SIZE);
	assert_true(product_holds(&product, 1));
}

static void sealed_weights_cannot_be_written(void **state)
{
	struct product product = product_make(*state, RIG_QUEUE, 4, 16, 64);
	struct npu_command command = product.command;
	struct npu_completion done;

	command.y.address = command.w.address;
	done = rig_run(*state, &command, 1);
	assert_int_equal(done.status, NPU_STATUS_WRITE_FAULT);
	assert_int_equal(done.address, command.w.address);
}

static void addresses_do_not_wrap_or_alias(void **state)
{
	struct product product = product_make(*state, RIG_QUEUE, 4, 16, 64);
	struct npu_command command = product.command;

	command.x.address |= 1ULL << NPU_VA_BITS;
	assert_int_not_equal(rig_run(*state, &command, 1).status, NPU_STATUS_OK);
	command.x.address = UINT64_MAX - 8;
	assert_int_not_equal(rig_run(*state, &command, 1).status, NPU_STATUS_OK);
	assert_true(product_holds(&product, 0));
}

static void contexts_do_not_share_translations(void **state)
{
	struct rig *rig = *state;
	struct product product = product_make(rig, RIG_QUEUE, 4, 16, 64);

	product_run(&product, 1);
	rig_add_context(rig, 2);
	rig_add_queue(rig, 1, 2, NPU_HW_PRIORITY_NORMAL);
	rig->next_va[2] = 1 << 30;
	assert_int_equal(rig_wait(rig, 1, rig_start(rig, 1, &product.command, 1)).status,
			 NPU_STATUS_READ_FAULT);
	assert_true(product_holds(&product, 1));
}

static void translations_last_until_invalidated(void **state)
{
	struct rig *rig = *state;
	struct product product = product_make(rig, RIG_QUEUE, 4, 16, 64);
	uint64_t x = product.command.x.address;

	product_run(&product, 1);
	*rig_pte(rig, RIG_CONTEXT, x) &= ~NPU_PTE_VALID;
	assert_int_equal(product_run(&product, 1).status, NPU_STATUS_OK);
	rig_protect(rig, RIG_CONTEXT, x, 1, 0);
	assert_int_equal(product_run(&product, 1).status, NPU_STATUS_READ_FAULT);
	/* A new mapping needs no invalidation. */
	*rig_pte(rig, RIG_CONTEXT, x) |= NPU_PTE_VALID;
	assert_int_equal(product_run(&product, 1).status, NPU_STATUS_OK);
	assert_true(product_holds(&product, 3));
}

static void page_that_is_not_ram_is_a_dma_error(void **state)
{
	struct product product = product_make(*state, RIG_QUEUE, 4, 16, 64);

	*rig_pte(*state, RIG_CONTEXT, product.command.x.address) = RIG_RW;
	assert_int_equal(product_run(&product, 1).status, NPU_STATUS_DMA_ERROR);
}

static void bad_ring_entries_fail_their_job(void **state)
{
	static const struct {
		struct npu_ring_entry entry;
		enum npu_status status;
	} cases[] = {
		{ { 8, 1, NPU_JOB_RESUME }, NPU_STATUS_BAD_FIELD },
		{ { 0, NPU_MAX_JOB_COMMANDS + 1, NPU_JOB_RESUME }, NPU_STATUS_BAD_FIELD },
		{ { 0, 0, 0xffff }, NPU_STATUS_BAD_FIELD },
		{ { 0, 1, NPU_JOB_RESUME }, NPU_STATUS_READ_FAULT },
		{ { 0, 1, NPU_JOB_RESUME, NPU_STATUS_DEPENDENCY }, NPU_STATUS_DEPENDENCY },
		{ { 0, 0, NPU_JOB_RESUME }, NPU_STATUS_OK },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t seqno = rig_submit(*state, RIG_QUEUE, cases[i].entry);

		assert_int_equal(rig_wait(*state, RIG_QUEUE, seqno).status, cases[i].status);
	}
}

static void chain_may_not_leave_its_job(void **state)
{
	struct product product = product_make(*state, RIG_QUEUE, 4, 16, 64);
	struct npu_command commands[2] = { product.command, product.command };
	struct npu_completion done;

	commands[1].flags = NPU_COMMAND_CHAIN;
	done = rig_run(*state, commands, 2);
	assert_int_equal(done.status, NPU_STATUS_BAD_FIELD);
	assert_int_equal(done.command, 1);
	assert_int_equal(done.address, offsetof(struct npu_command, flags));
}

static void failure_cancels_jobs_until_one_resumes(void **state)
{
	struct rig *rig = *state;
	struct product product = product_make(rig, RIG_QUEUE, 4, 16, 64);
	uint64_t good = rig_upload(rig, RIG_CONTEXT, &product.command, sizeof(product.command));
	uint64_t failed = rig_submit(rig, RIG_QUEUE, (struct npu_ring_entry){ 0x100, 1 }),
		 seqno = 0;
	struct npu_completion done;

	/* Long enough for the failed job's own completion to be overwritten. */
	for (int i = 0; i < 2 * NPU_QUEUE_DEPTH; i++)
		seqno = rig_submit(rig, RIG_QUEUE, (struct npu_ring_entry){ good, 1 });
	done = rig_wait(rig, RIG_QUEUE, seqno);
	assert_int_equal(done.failed_seqno, failed);
	assert_int_equal(done.status, NPU_STATUS_READ_FAULT);
	assert_int_equal(done.address, 0x100);
	assert_true(product_holds(&product, 0));

	rig_submit(rig, RIG_QUEUE, (struct npu_ring_entry){ good, 1, NPU_JOB_RESUME });
	seqno = rig_submit(rig, RIG_QUEUE, (struct npu_ring_entry){ good, 1 });
	assert_int_equal(rig_wait(rig, RIG_QUEUE, seqno).failed_seqno, 0);
	assert_true(product_holds(&product, 2));
}

static void job_fails_at_its_time_limit(void **state)
{
	struct rig *rig = *state;
	struct product product = product_make(rig, RIG_QUEUE, 128, 512, 512);
	struct npu_completion done;

	rig->queues[1].time_limit_ms = 1;
	rig_add_queue(rig, 1, RIG_CONTEXT, NPU_HW_PRIORITY_NORMAL);
	product.queue = 1;
	done = product_run(&product, 2000);
	assert_int_equal(done.status, NPU_STATUS_TIME_LIMIT);
	assert_in_range(done.command, 0, 1998);
}

static void interrupts_come_only_when_asked_for(void **state)
{
	uint64_t notify = NPU_REG_QUEUE(RIG_QUEUE) + NPU_QREG_NOTIFY;
	struct rig *rig = *state;

	rig_set_reg(rig, notify, 3);
	rig_run(rig, NULL, 0);
	rig_run(rig, NULL, 0);
	assert_int_equal(rig->interrupts[NPU_VECTOR_JOBS], 0);
	for (int i = 0; i < 3; i++)
		rig_run(rig, NULL, 0);
	assert_int_equal(rig->interrupts[NPU_VECTOR_JOBS], 1);

	/* Asking late cannot lose the interrupt. */
	rig_set_reg(rig, notify, 4);
	rig_await(rig->interrupts[NPU_VECTOR_JOBS] == 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(completion_counts_the_work),
		rig_test(sequence_numbers_pass_32_bits),
		rig_test(fault_names_the_command_and_address),
		rig_test(sealed_weights_cannot_be_written),
		rig_test(addresses_do_not_wrap_or_alias),
		rig_test(contexts_do_not_share_translations),
		rig_test(translations_last_until_invalidated),
		rig_test(page_that_is_not_ram_is_a_dma_error),
		rig_test(bad_ring_entries_fail_their_job),
		rig_test(chain_may_not_leave_its_job),
		rig_test(failure_cancels_jobs_until_one_resumes),
		rig_test(job_fails_at_its_time_limit),
		rig_test(interrupts_come_only_when_asked_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

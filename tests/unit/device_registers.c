// SPDX-License-Identifier: MIT
/* Registers and admin commands: what a driver can get wrong. */
#include <stdlib.h>

#include "product.h"
#include "util.h"

static void expect_refusal(struct rig *rig, uint64_t offset, uint64_t value, unsigned int size,
			   uint32_t reason)
{
	npusim_write(rig->sim, offset, value, size);
	assert_int_equal(rig_reg(rig, NPU_REG_ACCESS_ERROR), reason << 16 | offset);
	rig_set_reg(rig, NPU_REG_ACCESS_ERROR, 0);
	assert_int_equal(rig_reg(rig, NPU_REG_ACCESS_ERROR), 0);
}

static void bad_writes_name_their_reason_and_do_nothing(void **state)
{
	struct rig *rig = *state;
	struct product product;

	expect_refusal(rig, 0x0fc, 1, 4, NPU_ACCESS_NO_REGISTER);
	expect_refusal(rig, NPU_REG_CONTROL, 0, 1, NPU_ACCESS_NO_REGISTER);
	expect_refusal(rig, NPU_REG_CONTROL, 0, 8, NPU_ACCESS_NO_REGISTER);
	expect_refusal(rig, NPU_REG_CONTROL + 2, 0, 4, NPU_ACCESS_NO_REGISTER);
	expect_refusal(rig, NPU_REG_MAGIC, 0, 4, NPU_ACCESS_READ_ONLY);
	expect_refusal(rig, NPU_REG_COUNTER(0), 0, 8, NPU_ACCESS_READ_ONLY);
	expect_refusal(rig, NPU_REG_CONTROL, 4, 4, NPU_ACCESS_BAD_VALUE);
	expect_refusal(rig, NPU_REG_SYSTEM_ROOT, 0, 8, NPU_ACCESS_NOT_STOPPED);
	expect_refusal(rig, NPU_REG_QUEUE(5), 1, 4, NPU_ACCESS_NO_QUEUE);
	expect_refusal(rig, NPU_REG_QUEUE(RIG_QUEUE), NPU_QUEUE_DEPTH + 1, 4, NPU_ACCESS_BAD_VALUE);
	expect_refusal(rig, NPU_REG_ADMIN_DOORBELL, rig->admin_count - 1, 4, NPU_ACCESS_BAD_VALUE);

	product = product_make(rig, RIG_QUEUE, 3, 5, 7);
	assert_int_equal(product_run(&product, 1).status, NPU_STATUS_OK);
	assert_true(product_holds(&product, 1));
}

static void wide_registers_take_halves(void **state)
{
	struct rig *rig = *state;

	npusim_reset(rig->sim);
	rig_set_reg(rig, NPU_REG_SYSTEM_ROOT + 4, 0x12);
	rig_set_reg(rig, NPU_REG_SYSTEM_ROOT, 0x3000);
	expect_refusal(rig, NPU_REG_SYSTEM_ROOT, 0x3001, 4, NPU_ACCESS_BAD_VALUE);
	assert_int_equal(npusim_read(rig->sim, NPU_REG_SYSTEM_ROOT, 8), 0x1200003000);
	assert_int_equal(rig_reg(rig, NPU_REG_SYSTEM_ROOT + 4), 0x12);
}

static void expect_queue_registers_clear(struct rig *rig, unsigned int queue)
{
	assert_int_equal(rig_reg(rig, NPU_REG_QUEUE(queue) + NPU_QREG_DOORBELL), 0);
	assert_int_equal(rig_reg(rig, NPU_REG_QUEUE(queue) + NPU_QREG_NOTIFY), 0);
	assert_int_equal(npusim_read(rig->sim, NPU_REG_QUEUE(queue) + NPU_QREG_ENGINE_NS, 8), 0);
}

static void registers_of_a_queue_that_is_gone_read_zero(void **state)
{
	struct rig *rig = *state;

	rig_add_queue(rig, 1, RIG_CONTEXT, NPU_HW_PRIORITY_NORMAL);
	for (unsigned int queue = 0; queue < 2; queue++) {
		product_make(rig, queue, 3, 5, 7);
		rig_set_reg(rig, NPU_REG_QUEUE(queue) + NPU_QREG_NOTIFY, 9);
	}

	rig_admin(rig, (struct npu_admin_command){ NPU_ADMIN_QUEUE_DESTROY, .id = 1 });
	expect_queue_registers_clear(rig, 1);
	npusim_reset(rig->sim);
	expect_queue_registers_clear(rig, RIG_QUEUE);
}

static void bad_admin_commands_are_refused(void **state)
{
	static const struct {
		struct npu_admin_command command;
		enum npu_status status;
	} cases[] = {
		{ { 0 }, NPU_STATUS_BAD_OPCODE },
		{ { .opcode = 99 }, NPU_STATUS_BAD_OPCODE },
		{ { NPU_ADMIN_CONTEXT_CREATE, .id = 1024 }, NPU_STATUS_BAD_FIELD },
		{ { NPU_ADMIN_CONTEXT_CREATE, .id = 2, .context.root = 8 }, NPU_STATUS_BAD_FIELD },
		{ { NPU_ADMIN_CONTEXT_CREATE, .id = 2, .words[6] = 1 }, NPU_STATUS_BAD_FIELD },
		{ { NPU_ADMIN_CONTEXT_CREATE, .id = RIG_CONTEXT }, NPU_STATUS_BAD_STATE },
		{ { NPU_ADMIN_CONTEXT_DESTROY, .id = NPU_SYSTEM_CONTEXT }, NPU_STATUS_BAD_STATE },
		{ { NPU_ADMIN_CONTEXT_DESTROY, .id = RIG_CONTEXT }, NPU_STATUS_BAD_STATE },
		{ { NPU_ADMIN_INVALIDATE, .id = 2, .invalidate = { 0, 4096 } },
		  NPU_STATUS_BAD_STATE },
		{ { NPU_ADMIN_INVALIDATE, .invalidate = { -4096ULL, 8192 } },
		  NPU_STATUS_BAD_FIELD },
		{ { NPU_ADMIN_QUEUE_CREATE, .id = 1 }, NPU_STATUS_BAD_FIELD },
		{ { NPU_ADMIN_QUEUE_CREATE, .id = 1, .queue = { .context = 1, .priority = 3 } },
		  NPU_STATUS_BAD_FIELD },
		{ { NPU_ADMIN_QUEUE_CREATE, .id = 1, .queue.context = 2 }, NPU_STATUS_BAD_STATE },
		{ { NPU_ADMIN_QUEUE_CREATE, .queue.context = 1 }, NPU_STATUS_BAD_STATE },
		{ { NPU_ADMIN_QUEUE_DESTROY, .id = 1 }, NPU_STATUS_BAD_STATE },
		{ { NPU_ADMIN_SRAM_DROP, .id = 4096 }, NPU_STATUS_BAD_FIELD },
		{ { NPU_ADMIN_SRAM_FILL, .fill = { 0, 2 } }, NPU_STATUS_BAD_FIELD },
		{ { NPU_ADMIN_SRAM_FILL, .fill = { 0, NPU_SRAM_FILL_NOW } }, NPU_STATUS_DMA_ERROR },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (rig_admin(*state, cases[i].command) != cases[i].status)
			fail_msg("case %zu", i);
	assert_int_equal(rig_reg(*state, NPU_REG_STATE), NPU_STATE_RUNNING);
}

static void admin_ring_wraps_and_interrupts_on_request(void **state)
{
	struct npu_admin_command drop = { .opcode = NPU_ADMIN_SRAM_DROP };
	struct rig *rig = *state;

	rig_set_reg(rig, NPU_REG_ADMIN_NOTIFY, rig->admin_count + NPU_ADMIN_DEPTH + 1);
	for (int i = 0; i < NPU_ADMIN_DEPTH; i++)
		assert_int_equal(rig_admin(rig, drop), NPU_STATUS_OK);
	assert_int_equal(rig->interrupts[NPU_VECTOR_ADMIN], 0);
	rig_admin(rig, drop);
	rig_await(rig->interrupts[NPU_VECTOR_ADMIN] == 1);
}

static void fault_in_the_system_context_halts_until_reset(void **state)
{
	struct rig *rig = *state;

	rig_protect(rig, NPU_SYSTEM_CONTEXT, rig->queues[RIG_QUEUE].area, 1, 0);
	rig_submit(rig, RIG_QUEUE, (struct npu_ring_entry){ 0 });
	rig_await(rig->interrupts[NPU_VECTOR_ADMIN]);
	assert_int_equal(rig_reg(rig, NPU_REG_STATE), NPU_STATE_HALTED);
	assert_int_equal(rig_reg(rig, NPU_REG_HALT_STATUS), NPU_STATUS_WRITE_FAULT);

	rig_set_reg(rig, NPU_REG_CONTROL, NPU_CONTROL_RESET);
	rig_await(!rig_reg(rig, NPU_REG_CONTROL));
	assert_int_equal(rig_reg(rig, NPU_REG_STATE), NPU_STATE_STOPPED);
	rig_boot(rig);
	rig_add_queue(rig, 1, RIG_CONTEXT, NPU_HW_PRIORITY_LOW);
	assert_int_equal(rig_wait(rig, 1, rig_start(rig, 1, NULL, 0)).status, NPU_STATUS_OK);
}

static void reset_recovers_from_random_accesses(void **state)
{
	static const uint64_t blocks[] = { 0, 0x100, 0x200, 0x300, 0x400, NPU_REG_QUEUES, 0xffe0 };
	struct rig *rig = *state;
	unsigned int seed = 1;
	struct product product;

	for (int i = 0; i < 200000; i++) {
		uint64_t offset = blocks[rand_r(&seed) % 7] + rand_r(&seed) % 40;
		uint64_t value = (uint64_t)(rand_r(&seed) % 130) << rand_r(&seed) % 3 * 16;
		unsigned int size = 1U << rand_r(&seed) % 4;

		npusim_write(rig->sim, offset, value, size);
		npusim_read(rig->sim, offset, size);
	}

	npusim_reset(rig->sim);
	rig_boot(rig);
	rig_add_queue(rig, 1, RIG_CONTEXT, NPU_HW_PRIORITY_NORMAL);
	product = product_make(rig, 1, 3, 5, 7);
	assert_int_equal(product_run(&product, 1).status, NPU_STATUS_OK);
	assert_true(product_holds(&product, 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(bad_writes_name_their_reason_and_do_nothing),
		rig_test(wide_registers_take_halves),
		rig_test(registers_of_a_queue_that_is_gone_read_zero),
		rig_test(bad_admin_commands_are_refused),
		rig_test(admin_ring_wraps_and_interrupts_on_request),
		rig_test(fault_in_the_system_context_halts_until_reset),
		rig_test(reset_recovers_from_random_accesses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: MIT
/* What must hold of the timing model for any command on any chip. */
#include <stdlib.h>

#include <npusim_timing.h>

#include "rig.h"

#define ROUNDS 200000

/* From 1 to @limit, with each magnitude as likely as another, and the limit itself often. */
static uint32_t any(uint32_t limit)
{
	uint32_t value = 1 + (random() >> random() % 31);

	return value < limit ? value : limit;
}

static struct npusim_config any_chip(void)
{
	struct npusim_config config = {
		.rows = any(4096),
		.cols = any(4096),
		.clock_mhz = any(100000),
		.link_mbps = any(100000000),
		.weight_buffers = 1 + random() % 2,
		.activation_kib = 63 + any(1 << 20),
	};

	config.weight_mbps = random() % 2 ? config.link_mbps : any(100000000);
	return config;
}

static struct npu_command any_product(struct npusim_shape *shape)
{
	static const uint8_t types[] = { NPU_ELEM_S8, NPU_ELEM_BF16, NPU_ELEM_F32 };
	struct npusim_refusal refusal;
	struct npu_command command;

	do {
		command = (struct npu_command){
			.opcode = NPU_OP_MATMUL,
			.m = any(NPU_MAX_ROWS),
			.n = any(NPU_MAX_COLUMNS),
			.k = any(NPU_MAX_COLUMNS + 1) - 1,
			.batch = any(NPU_MAX_BATCH),
			.x = { .type = types[random() % 3], .flags = NPU_OPERAND_BROADCAST },
			.y = { .type = NPU_ELEM_F32, .batch_stride = 4 * NPU_MAX_COLUMNS },
			.quantize = random() % 4 ? NPU_QUANT_DEFAULT : NPU_QUANT_TENSOR,
		};
		if (random() % 4)
			command.format.type = types[random() % 2];
		else
			command.w.type = types[random() % 3];
	} while (npusim_check_commands(&command, 1, shape, &refusal));
	return command;
}

struct cost {
	uint64_t of[NPU_NUM_COUNTERS];
};

static struct cost cost_of(const struct npusim_config *config, const struct npu_command *command,
			   const struct npusim_shape *shape, uint64_t missed_bytes)
{
	struct cost cost = { 0 };

	npusim_add_cost(config, &(struct npusim_operation){ command, shape, 1, missed_bytes },
			cost.of);
	return cost;
}

static void nothing_wraps_or_outruns_the_hardware(void **state)
{
	unsigned int saturated = 0;

	for (int round = 0; round < ROUNDS; round++) {
		struct npusim_config chip = any_chip();
		struct npusim_shape shape;
		struct npu_command command = any_product(&shape);
		struct cost cost = cost_of(&chip, &command, &shape, any(1 << 30));
		double macs = (double)command.m * command.batch * command.n * command.k;
		double results = (double)command.m * command.batch * command.n * sizeof(float);
		uint64_t left = cost.of[NPU_COUNTER_CYCLES];

		assert_true(macs < 0x1p64 ? cost.of[NPU_COUNTER_MACS] >= macs * 0.999 :
					    cost.of[NPU_COUNTER_MACS] == UINT64_MAX);
		if (left == UINT64_MAX) {
			saturated++;
			continue;
		}
		assert_true(left * 1.001 >= macs / chip.rows / chip.cols);
		assert_true(left * 1.001 >= results * chip.clock_mhz / chip.link_mbps);
		for (int part = NPU_COUNTER_ARRAY_CYCLES; part <= NPU_COUNTER_STALL_CAPACITY_CYCLES;
		     part++) {
			assert_true(cost.of[part] <= left);
			left -= cost.of[part];
		}
		assert_int_equal(left, 0);
	}
	assert_in_range(saturated, ROUNDS / 100, ROUNDS / 2);
}

static void a_better_chip_is_never_slower(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct npusim_config chip = any_chip(), roomier = chip, buffered = chip;
		struct npusim_shape shape;
		struct npu_command command = any_product(&shape);
		uint64_t cycles =
			cost_of(&chip, &command, &shape, UINT64_MAX).of[NPU_COUNTER_CYCLES];

		roomier.activation_kib *= 2;
		buffered.weight_buffers = 2;
		assert_true(
			cost_of(&roomier, &command, &shape, UINT64_MAX).of[NPU_COUNTER_CYCLES] <=
			cycles);
		assert_true(
			cost_of(&buffered, &command, &shape, UINT64_MAX).of[NPU_COUNTER_CYCLES] <=
			cycles);
		assert_true(cost_of(&chip, &command, &shape, any(1 << 30)).of[NPU_COUNTER_CYCLES] <=
			    cycles);
	}
}

static void rows_that_do_not_fit_stream_the_weights_again(void **state)
{
	struct npu_command command = { NPU_OP_MATMUL,
				       .m = 300,
				       .n = 4096,
				       .k = 512,
				       .x.type = NPU_ELEM_S8,
				       .y.type = NPU_ELEM_S8,
				       .format.type = NPU_ELEM_S8 };
	struct npusim_refusal refusal;
	struct npusim_config chip;
	struct npusim_error error;
	struct npusim_shape shape;
	struct cost cost;

	/* A row takes 512 bytes and 128 sums, so 150 fit. */
	assert_int_equal(npusim_configure_text(&chip, "activation-kib=150", &error), 0);
	assert_int_equal(npusim_check_commands(&command, 1, &shape, &refusal), 0);
	cost = cost_of(&chip, &command, &shape, UINT64_MAX);
	assert_int_equal(cost.of[NPU_COUNTER_REFETCH_BYTES], shape.w.bytes);
	assert_in_range(cost.of[NPU_COUNTER_STALL_CAPACITY_CYCLES], shape.w.bytes * 1250 / 32000,
			shape.w.bytes * 1250 / 32000 + 1);

	chip.activation_kib = 300;
	cost = cost_of(&chip, &command, &shape, UINT64_MAX);
	assert_int_equal(cost.of[NPU_COUNTER_REFETCH_BYTES], 0);
	assert_int_equal(cost.of[NPU_COUNTER_STALL_CAPACITY_CYCLES], 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_wraps_or_outruns_the_hardware),
		cmocka_unit_test(a_better_chip_is_never_slower),
		cmocka_unit_test(rows_that_do_not_fit_stream_the_weights_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

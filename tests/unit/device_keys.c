// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "rig.h"
#include "util.h"

static struct npusim_config configure(const char *text)
{
	struct npusim_config config;
	struct npusim_error error;

	assert_int_equal(npusim_configure_text(&config, text, &error), 0);
	return config;
}

static void default_is_the_documented_chip(void **state)
{
	struct npusim_config config = configure("");

	assert_int_equal(2ULL * config.rows * config.cols * config.clock_mhz, 40960000);
	assert_int_equal(config.sram_kib, 16384);
	assert_int_equal(config.link_mbps, 32000);
	assert_int_equal(config.weight_buffers, 2);
}

static void keys_override_a_preset_wherever_it_stands(void **state)
{
	struct npusim_config config = configure("rows=8,preset=tpu-v1,");

	assert_int_equal(config.rows, 8);
	assert_int_equal(config.cols, 256);
	assert_int_equal(config.clock_mhz, 700);
	assert_int_equal(config.weight_mbps, 34000);
}

static void weights_use_the_link_unless_given_a_path(void **state)
{
	assert_int_equal(configure("link-mbps=4000").weight_mbps, 4000);
	assert_int_equal(configure("link-mbps=4000,weight-mbps=9").weight_mbps, 9);
}

static void bad_keys_are_refused_with_the_remedy(void **state)
{
	static const char *const cases[][2] = {
		{ "colums=4", "device key 'colums': use one of preset, rows, cols" },
		{ "rows=0", "rows '0': use a whole number from 1 to 4096" },
		{ "rows=4097", "from 1 to 4096" },
		{ "rows=-1", "rows '-1': use a whole number" },
		{ "rows=4294967297", "use a whole number" },
		{ "rows=1.5", "use a whole number" },
		{ "rows", "rows '': use a whole number" },
		{ "sram-kib=6", "use a multiple of 4" },
		{ "isa=neon", "isa 'neon': use one of auto, portable, avx2, avx512" },
		{ "preset=tpu", "use one of default, tpu-v1" },
	};
	struct npusim_config config;
	struct npusim_error error;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(npusim_configure_text(&config, cases[i][0], &error), -EINVAL);
		if (!strstr(error.text, cases[i][1]))
			fail_msg("%s gave: %s", cases[i][0], error.text);
	}
}

static void registers_show_the_geometry(void **state)
{
	struct rig *rig = rig_open("rows=24,cols=40,clock-mhz=333,sram-kib=64,weight-buffers=1");

	assert_int_equal(rig_reg(rig, NPU_REG_ROWS), 24);
	assert_int_equal(rig_reg(rig, NPU_REG_COLS), 40);
	assert_int_equal(rig_reg(rig, NPU_REG_CLOCK_MHZ), 333);
	assert_int_equal(rig_reg(rig, NPU_REG_SRAM_SLOTS), 16);
	assert_int_equal(rig_reg(rig, NPU_REG_WEIGHT_BUFFERS), 1);
	rig_close(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(default_is_the_documented_chip),
		cmocka_unit_test(keys_override_a_preset_wherever_it_stands),
		cmocka_unit_test(weights_use_the_link_unless_given_a_path),
		cmocka_unit_test(bad_keys_are_refused_with_the_remedy),
		cmocka_unit_test(registers_show_the_geometry),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

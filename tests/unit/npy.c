// SPDX-License-Identifier: MIT
/* The .npy reader under the sanitizers. tests/apps/test_cli_matmul.py holds it against NumPy. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "../fuzz/fuzz.h"
#include "npy.h"

/* A 2x3 matrix of 1 to 6 in Fortran order, as big-endian float16. */
static const char sample[] = "\x93NUMPY\1\0\x39\0"
			     "{'descr': '>f2', 'fortran_order': True, 'shape': (2, 3)}\n"
			     "\x3c\0\x44\0\x40\0\x45\0\x42\0\x46\0";

#define SAMPLE_SIZE (sizeof(sample) - 1)

static bool read_sample(const char *data, size_t size, struct npy *npy, uint16_t elements[6])
{
	FILE *file = fmemopen((void *)data, size, "rb");
	bool ok = npy_open(npy, file) && npy_read_c_order(npy, elements);

	fclose(file);
	return ok;
}

static void elements_arrive_in_the_order_of_c_and_of_the_cpu(void **state)
{
	uint16_t elements[6];
	struct npy npy;

	assert_true(read_sample(sample, SAMPLE_SIZE, &npy, elements));
	for (size_t i = 0; i < 6; i++)
		assert_true(npy_value(&npy, elements, i) == (double)i + 1);
}

static void a_file_cut_anywhere_is_refused_with_a_cause(void **state)
{
	uint16_t elements[6];
	struct npy npy;

	for (size_t size = 1; size < SAMPLE_SIZE; size++) {
		assert_false(read_sample(sample, size, &npy, elements));
		assert_non_null(strstr(npy.error, size < 6 ? "not a .npy" : "cut short"));
	}
}

static void no_damaged_byte_upsets_the_sanitizers(void **state)
{
	uint8_t damaged[SAMPLE_SIZE];

	for (size_t i = 0; i < SAMPLE_SIZE * 256; i++) {
		memcpy(damaged, sample, SAMPLE_SIZE);
		damaged[i / 256] = i % 256;
		assert_int_equal(LLVMFuzzerTestOneInput(damaged, SAMPLE_SIZE), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(elements_arrive_in_the_order_of_c_and_of_the_cpu),
		cmocka_unit_test(a_file_cut_anywhere_is_refused_with_a_cause),
		cmocka_unit_test(no_damaged_byte_upsets_the_sanitizers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

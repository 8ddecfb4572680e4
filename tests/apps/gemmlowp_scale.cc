// SPDX-License-Identifier: MIT
// gemmlowp's own fixed-point arithmetic, for test_gemmlowp.py.
#include <cstddef>
#include <cstdint>

#include <gemmlowp/fixedpoint/fixedpoint.h>

// Multiplies each of the values by its multiplier * 2^(exponent - 31).
extern "C" void scale(int32_t *values, const int32_t *multipliers, const int32_t *exponents,
		      size_t count)
{
	for (size_t i = 0; i < count; i++) {
		int left = exponents[i] > 0 ? exponents[i] : 0;
		int32_t high = gemmlowp::SaturatingRoundingDoublingHighMul(values[i] * (1 << left),
									   multipliers[i]);

		values[i] = gemmlowp::RoundingDivideByPOT(high, left - exponents[i]);
	}
}

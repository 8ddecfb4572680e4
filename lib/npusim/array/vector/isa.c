// SPDX-License-Identifier: MIT
/* The entry points of one instruction set. */
#include "dot.h"
#include "vector.h"

const struct isa ISA(isa) = {
	.strip_rows = TILE_ROWS,
	.slowness = SLOWNESS,
	.dot = ISA(dot),
	.dot_bf16 = ISA(dot_bf16),
	.scan = ISA(scan),
	.measure = ISA(measure),
	.stage = ISA(stage),
	.pack = ISA(pack),
	.begin_output = ISA(begin_output),
	.output = ISA(output),
	.depthwise = ISA(depthwise),
	.column_sums = ISA(column_sums),
	.activation_grad = ISA(activation_grad),
};

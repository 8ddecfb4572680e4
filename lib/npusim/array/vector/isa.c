// SPDX-License-Identifier: MIT
/* The entry points of one instruction set. */
#include "dot.h"
#include "vector.h"

const struct isa ISA(isa) = {
	.strip_rows = TILE_ROWS,
	.slowness = SLOWNESS,
	.dot = run_kernel,
	.dot_bf16 = run_bf16_kernel,
	.thin_side = LANES / 2,
	.few_columns = run_few_columns,
	.few_columns_bf16 = run_few_columns,
	.few_rows = run_few_rows,
#if TILE_VECTORS * LANES == PANEL_COLUMNS
	.dot_and_output = run_kernel_and_output,
	.dot_and_output_bf16 = run_kernel_and_output,
#endif
	.scan = scan_floats,
	.measure = measure_span,
	.stage = stage_span,
	.pack = pack_span,
	.begin_output = set_up_output,
	.output = write_output,
	.depthwise = run_depthwise,
	.depthwise_bf16 = run_depthwise,
	.column_sums = sum_columns,
	.activation_grad = find_gradient,
};

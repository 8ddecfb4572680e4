// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "activation.h"
#include "elements.h"
#include "output.h"
#include "ref.h"

#define RUN_ROWS 1024

void ref_column_sums(const struct npu_column_sums_desc *desc)
{
	const struct npu_output *y = &desc->y;

	for (size_t j = 0; j < desc->n; j++) {
		float sum = y->flags & NPU_ACCUMULATE ? ref_load_float(NPU_F32, y->data, j) : 0;

		for (size_t first = 0; first < MAX(desc->m, 1); first += RUN_ROWS) {
			float run = 0;

			for (size_t i = first; i < MIN(first + RUN_ROWS, desc->m); i++)
				run = run + ref_input_at(&desc->x, desc->m, desc->n, 0, i, j);
			sum = sum + run * ref_scale(desc->x.scale);
		}
		ref_store_float(NPU_F32, y->data, j, sum);
	}
}

void ref_activation_grad(const struct npu_activation_grad_desc *desc)
{
	for (size_t i = 0; i < desc->m; i++) {
		void *row = ref_output_row(&desc->dx, desc->m, desc->n, 0, i);

		for (size_t j = 0; j < desc->n; j++) {
			float x = ref_input_at(&desc->x, desc->m, desc->n, 0, i, j);
			float dy = ref_input_at(&desc->dy, desc->m, desc->n, 0, i, j);

			ref_output_float(&desc->dx, row, j,
					 dy * ref_derivative(desc->activation, x, desc->min,
							     desc->max));
		}
	}
}

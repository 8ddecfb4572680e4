/* SPDX-License-Identifier: MIT */
/* Weights of any source format, in one plain form. */
#ifndef REF_WEIGHTS_H
#define REF_WEIGHTS_H

#include <npu.h>

enum ref_sum {
	REF_SUM_INTEGER,
	REF_SUM_BLOCK,
	REF_SUM_BF16,
};

/**
 * struct ref_vector - A row of x or a column of w, ready to be multiplied.
 * @integers: For integer and block sums, the elements less their zero point.
 * @floats: For bfloat16 sums, the elements. Otherwise what @integers were made from.
 * @scales: One for each group, or just one if there are no groups.
 * @offsets: Likewise, or NULL.
 */
struct ref_vector {
	int16_t *integers;
	float *floats;
	float *scales;
	float *offsets;
};

/**
 * struct ref_weights - A KxN matrix.
 * @sum: The sum that it calls for.
 * @k: Rows.
 * @n: Columns.
 * @group: Elements that share a scale: @k if there are no groups.
 * @groups: Scales in a column.
 * @columns: The @n columns.
 */
struct ref_weights {
	enum ref_sum sum;
	size_t k;
	size_t n;
	size_t group;
	size_t groups;
	struct ref_vector *columns;
};

enum ref_sum ref_sum_of(const struct npu_weights_desc *desc);

void ref_weights_init(struct ref_weights *weights, const struct npu_weights_desc *desc);
void ref_weights_fini(struct ref_weights *weights);

/* Elements in group @g, of which the last may be short. */
size_t ref_group_length(const struct ref_weights *weights, size_t g);

/* Makes room for a vector as long as a column of @weights. */
void ref_vector_init(struct ref_vector *vector, const struct ref_weights *weights);
void ref_vector_fini(struct ref_vector *vector);

#endif /* REF_WEIGHTS_H */

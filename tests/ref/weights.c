// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/param.h>

#include "elements.h"
#include "gguf.h"
#include "numbers.h"
#include "quantize.h"
#include "weights.h"

enum ref_sum ref_sum_of(const struct npu_weights_desc *desc)
{
	if (ref_is_float(desc->type) && desc->store != NPU_S8 && desc->store != NPU_S4)
		return REF_SUM_BF16;
	return desc->group || ref_gguf_format(desc->type) ? REF_SUM_BLOCK : REF_SUM_INTEGER;
}

size_t ref_group_length(const struct ref_weights *weights, size_t g)
{
	return MIN(weights->group, weights->k - g * weights->group);
}

void ref_vector_init(struct ref_vector *vector, const struct ref_weights *weights)
{
	*vector = (struct ref_vector){
		.integers = ref_calloc(weights->k, sizeof(*vector->integers)),
		.floats = ref_calloc(weights->k, sizeof(*vector->floats)),
		.scales = ref_calloc(weights->groups, sizeof(*vector->scales)),
	};
}

void ref_vector_fini(struct ref_vector *vector)
{
	free(vector->integers);
	free(vector->floats);
	free(vector->scales);
	free(vector->offsets);
}

static void read_gguf_column(struct ref_weights *weights, const struct npu_weights_desc *desc,
			     size_t j)
{
	const void *row = desc->data + j * (desc->stride ?: ref_row_bytes(desc->type, desc->k));
	struct ref_vector *column = &weights->columns[j];

	if (ref_gguf_format(desc->type)->has_min)
		column->offsets = ref_calloc(weights->groups, sizeof(*column->offsets));
	for (size_t i = 0; i < weights->k; i++) {
		struct ref_gguf_weight weight = ref_gguf_read(desc->type, row, i);

		column->integers[i] = weight.q;
		column->scales[i / weights->group] = weight.scale;
		if (column->offsets)
			column->offsets[i / weights->group] = weight.offset;
	}
}

static int zero_point_of(const struct ref_weights *weights, const struct npu_weights_desc *desc,
			 size_t j, size_t g)
{
	if (!desc->zero_points)
		return desc->zero_point;
	if (!desc->group)
		return ref_load_integer(desc->type, desc->zero_points, j);
	return ref_load_integer(desc->type,
				desc->zero_points + j * ref_row_bytes(desc->type, weights->groups),
				g);
}

/* Turns the stored elements of one group, which are in the column's floats, into operands. */
static void finish_group(struct ref_weights *weights, const struct npu_weights_desc *desc, size_t j,
			 size_t g)
{
	size_t length = ref_group_length(weights, g), index = j * weights->groups + g;
	struct ref_vector *column = &weights->columns[j];
	int16_t *integers = column->integers + g * weights->group;
	float *floats = column->floats + g * weights->group;

	column->scales[g] = desc->scales ? ref_load_float(NPU_F32, desc->scales, index) :
					   ref_scale(desc->scale);
	if (desc->offsets)
		column->offsets[g] = ref_load_float(NPU_F32, desc->offsets, index);

	if (weights->sum == REF_SUM_BF16) {
		for (size_t i = 0; i < length; i++)
			floats[i] = ref_bf16_operand(floats[i]);
	} else if (ref_is_float(desc->type)) {
		struct ref_quantizer quantizer = ref_quantizer_for(desc->store,
								   ref_range_of(floats, length));

		column->scales[g] = quantizer.scale;
		for (size_t i = 0; i < length; i++)
			integers[i] = ref_quantizer_apply(&quantizer, floats[i]);
	} else {
		int zero_point = zero_point_of(weights, desc, j, g);

		for (size_t i = 0; i < length; i++)
			integers[i] = (int)floats[i] - zero_point;
	}
}

static void read_column(struct ref_weights *weights, const struct npu_weights_desc *desc, size_t j)
{
	const struct npu_input source = {
		.data = desc->data,
		.type = desc->type,
		.flags = desc->flags,
		.stride = desc->stride,
	};
	struct ref_vector *column = &weights->columns[j];

	if (desc->offsets)
		column->offsets = ref_calloc(weights->groups, sizeof(*column->offsets));
	for (size_t i = 0; i < weights->k; i++)
		column->floats[i] = ref_input_at(&source, weights->k, weights->n, 0, i, j);
	for (size_t g = 0; g < weights->groups; g++)
		finish_group(weights, desc, j, g);
}

void ref_weights_init(struct ref_weights *weights, const struct npu_weights_desc *desc)
{
	const struct ref_gguf_format *gguf = ref_gguf_format(desc->type);
	size_t group = gguf ? gguf->group : desc->group;

	*weights = (struct ref_weights){
		.sum = ref_sum_of(desc),
		.k = desc->k,
		.n = desc->n,
		.group = group ?: desc->k,
		.groups = group ? howmany(desc->k, group) : 1,
		.columns = ref_calloc(desc->n, sizeof(*weights->columns)),
	};
	for (size_t j = 0; j < weights->n; j++) {
		ref_vector_init(&weights->columns[j], weights);
		if (gguf)
			read_gguf_column(weights, desc, j);
		else
			read_column(weights, desc, j);
	}
}

void ref_weights_fini(struct ref_weights *weights)
{
	for (size_t j = 0; j < weights->n; j++)
		ref_vector_fini(&weights->columns[j]);
	free(weights->columns);
}

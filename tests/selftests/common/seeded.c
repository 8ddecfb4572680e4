// SPDX-License-Identifier: GPL-2.0-or-later
#include "seeded.h"

#include <stdlib.h>
#include <string.h>

#define ONE_OF(op, ...)                                                            \
	({                                                                         \
		const int choices_[] = { __VA_ARGS__ };                            \
		choices_[rand_r(&(op)->state) % (sizeof(choices_) / sizeof(int))]; \
	})

uint32_t seeded_size(unsigned int *state, uint32_t limit)
{
	return 1 + rand_r(state) % limit;
}

static bool chance(struct seeded *op, uint32_t one_in)
{
	return seeded_size(&op->state, one_in) == 1;
}

static size_t size_of(enum npu_type type)
{
	return type == NPU_F32 || type == NPU_S32 ? 4 : type == NPU_BF16 ? 2 : 1;
}

static bool is_float(enum npu_type type)
{
	return type == NPU_F32 || type == NPU_BF16;
}

static void *elements(struct seeded *op, enum npu_type type, size_t count)
{
	char *data = alloc_or_fail(op->dev, count * size_of(type));

	for (size_t i = 0; i < count; i++) {
		int number = rand_r(&op->state);
		float real = (float)(number % 200001 - 100000) / 77777;

		if (is_float(type))
			memcpy(data + i * size_of(type), (char *)(&real + 1) - size_of(type),
			       size_of(type));
		else
			memcpy(data + i * size_of(type), &(int){ number % 4096 - 2048 },
			       size_of(type));
	}
	return data;
}

static void pack(struct seeded *op, size_t layer, uint32_t k, uint32_t n)
{
	struct npu_weights_desc *source = &op->sources[layer];
	size_t parameters;

	source->k = k;
	source->n = n;
	source->type = ONE_OF(op, NPU_S8, NPU_U8, NPU_S4, NPU_U4, NPU_BF16, NPU_F32);
	source->data = elements(op, source->type, (size_t)k * n);
	if (source->type == NPU_F32)
		source->store = ONE_OF(op, NPU_BF16, NPU_S8, NPU_S4);
	if (source->type != NPU_BF16 && source->store != NPU_BF16)
		source->group = ONE_OF(op, 0, 0, 0, 16, 32, 48);

	parameters = (size_t)n * (source->group ? (k + source->group - 1) / source->group : 1);
	if (!is_float(source->type)) {
		source->scales = elements(op, NPU_F32, parameters);
		source->zero_point = ONE_OF(op, 0, 3);
		source->zero_points = chance(op, 2) ? elements(op, NPU_U8, parameters) : NULL;
		source->offsets = source->group && chance(op, 2) ?
					  elements(op, NPU_F32, parameters) :
					  NULL;
	}
	MUST(npu_weights_create(op->dev, source, &op->layers[layer].weights));
}

/* Returns the pixels of the result. */
static uint32_t choose_window(struct seeded *op)
{
	struct npu_window *window = &op->window;

	window->kernel_h = seeded_size(&op->state, 3);
	window->kernel_w = seeded_size(&op->state, 3);
	window->height = window->kernel_h + seeded_size(&op->state, 6);
	window->width = window->kernel_w + seeded_size(&op->state, 6);
	window->stride_h = seeded_size(&op->state, 2);
	window->pad_left = ONE_OF(op, 0, 1);
	window->groups = ONE_OF(op, 1, 1, 2, 5);
	return ((window->height - window->kernel_h) / window->stride_h + 1) *
	       (window->width + window->pad_left - window->kernel_w + 1);
}

static void choose_stages(struct seeded *op, size_t layer, enum npu_type x_type, uint32_t n)
{
	const struct npu_weights_desc *source = &op->sources[layer];
	struct npu_matmul_desc *desc = &op->layers[layer];
	bool integer = desc->weights ? !is_float(source->store ?: source->type) :
				       !is_float(desc->w.type);
	bool plain = integer && !source->group && !is_float(x_type);

	desc->y.type = ONE_OF(op, NPU_S8, NPU_BF16, NPU_F32, NPU_F32);
	if (plain && op->count == 1 && chance(op, 2))
		desc->y.type = NPU_S32;
	if (desc->y.type == NPU_S8)
		desc->y.scale = integer ? 200 : 0.5F;
	if (size_of(desc->y.type) == 4 && layer + 1 == op->count && chance(op, 3))
		desc->y.flags = NPU_ACCUMULATE;
	if (integer && is_float(x_type) && !layer)
		desc->quantize = ONE_OF(op, NPU_QUANTIZE_DEFAULT, NPU_QUANTIZE_ROW,
					NPU_QUANTIZE_TENSOR_U8);
	desc->bias = chance(op, 2) ? elements(op, plain ? NPU_S32 : NPU_F32, n) : NULL;
	desc->activation = chance(op, 4) ? NPU_ACT_RELU : NPU_ACT_NONE;
}

struct seeded seeded_create(struct npu_device *dev, unsigned int seed, uint32_t limit)
{
	struct seeded seeded = { dev, seed, 1 }, *op = &seeded;
	struct npu_matmul_desc *first = op->layers;
	uint32_t m = seeded_size(&op->state, limit), k = seeded_size(&op->state, limit);
	uint32_t n = seeded_size(&op->state, limit), x_elements = m * k;

	first->batch = ONE_OF(op, 1, 1, 2, 3);
	first->x.type = ONE_OF(op, NPU_S8, NPU_U8, NPU_F32, NPU_BF16);
	first->x.zero_point = is_float(first->x.type) ? 0 : ONE_OF(op, 0, 9);
	if (chance(op, 4)) {
		m = choose_window(op);
		k = k / 6 + 1;
		x_elements = op->window.height * op->window.width * k * op->window.groups;
		k *= op->window.kernel_h * op->window.kernel_w;
		n = (n / op->window.groups + 1) * op->window.groups;
	} else {
		first->m = m;
		first->x.flags = ONE_OF(op, 0, 0, NPU_TRANSPOSED, NPU_BROADCAST);
		op->count = ONE_OF(op, 1, 1, 1, 1, 2, SEEDED_LAYERS);
	}
	first->x.data = elements(op, first->x.type, (size_t)x_elements * first->batch);

	if (op->count == 1 && chance(op, 4)) {
		first->k = k;
		first->n = n;
		first->w.type = ONE_OF(op, NPU_S8, NPU_U8, NPU_F32);
		first->w.flags = ONE_OF(op, 0, NPU_TRANSPOSED, NPU_BROADCAST);
		first->w.data = elements(op, first->w.type, (size_t)k * n * first->batch);
	}
	for (size_t i = 0; i < op->count; i++) {
		if (i) {
			k = n;
			n = seeded_size(&op->state, limit);
		}
		if (!first->w.type)
			pack(op, i, k, n);
		choose_stages(op, i, i ? op->layers[i - 1].y.type : first->x.type, n);
	}

	op->y = elements(op, op->layers[op->count - 1].y.type, (size_t)first->batch * m * n);
	op->y_bytes = (size_t)first->batch * m * n * size_of(op->layers[op->count - 1].y.type);
	op->layers[op->count - 1].y.data = op->y;
	return seeded;
}

void seeded_record(const struct seeded *op, struct npu_program *program)
{
	if (op->window.kernel_h)
		MUST(npu_record_conv2d(program,
				       &(struct npu_conv2d_desc){ op->window, op->layers[0] }));
	else if (op->count > 1)
		MUST(npu_record_mlp(program, op->layers, op->count));
	else
		MUST(npu_record_matmul(program, op->layers));
}

void seeded_free_weights(struct seeded *op)
{
	for (size_t i = 0; i < op->count; i++) {
		npu_weights_destroy(op->layers[i].weights);
		op->layers[i].weights = NULL;
	}
}

struct npu_stats job_cost(struct npu_queue *queue, struct npu_program *program)
{
	struct npu_job job = submit_job(queue, program);
	struct npu_stats stats;

	MUST(npu_wait(job, NPU_FOREVER));
	MUST(npu_job_stats(job, &stats));
	return stats;
}

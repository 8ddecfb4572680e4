// SPDX-License-Identifier: MIT
/* Does a workload on the NPU. */
#include <string.h>

#include "workload.h"

static struct npu_input input_of(const struct operand *operand)
{
	return (struct npu_input){ operand->data, operand->type,
				   operand->transposed ? NPU_TRANSPOSED : 0, operand->stride };
}

static struct npu_window window_of(const struct workload *work)
{
	uint32_t pad = work->kernel / 2 * work->dilation;

	return (struct npu_window){ .height = work->side,
				    .width = work->side,
				    .kernel_h = work->kernel,
				    .kernel_w = work->kernel,
				    .stride_h = work->step,
				    .stride_w = work->step,
				    .dilation_h = work->dilation,
				    .dilation_w = work->dilation,
				    .pad_top = pad,
				    .pad_left = pad,
				    .pad_bottom = pad,
				    .pad_right = pad,
				    .groups = work->groups };
}

static struct npu_matmul_desc product_of(struct npu_device *dev, const struct workload *work)
{
	struct npu_input w = input_of(&work->w);
	struct npu_weights_desc weights = { w.type, work->k, work->n, w.flags, w.data };
	struct npu_matmul_desc desc = {
		.m = work->side ? 0 : work->m,
		.k = work->k,
		.n = work->n,
		.batch = work->batch,
		.x = input_of(&work->x),
		.y = { work->y.data, work->y.type, work->accumulate ? NPU_ACCUMULATE : 0,
		       work->y.stride },
		.bias = work->bias.data,
		.activation = work->tabled ? NPU_ACT_TABLE : work->activation,
		.table = work->table.data,
		.rounding = work->gemmlowp ? NPU_ROUND_GEMMLOWP : NPU_ROUND_NEAREST_EVEN,
	};

	desc.x.zero_point = (int32_t)work->x_zero;
	if (desc.activation == NPU_ACT_CLAMP) {
		desc.min = WORKLOAD_MIN;
		desc.max = WORKLOAD_MAX;
	}
	desc.y.scale = work->y_scale == 1 ? 0 : work->y_scale;
	w.scale = work->w_scale == 1 ? 0 : work->w_scale;
	w.zero_point = (int32_t)work->w_zero;
	weights.scale = w.scale;
	weights.zero_point = w.zero_point;
	if (work->ordinary)
		desc.w = w;
	else
		check(npu_weights_create(dev, &weights, &desc.weights));
	return desc;
}

void run_program(void *program)
{
	check(npu_run(program));
}

static void record(struct npu_program *program, const struct npu_conv2d_desc *conv,
		   unsigned int repeats)
{
	check(npu_program_reset(program));
	for (unsigned int i = 0; i < repeats; i++)
		check(conv->window.height ? npu_record_conv2d(program, conv) :
					    npu_record_matmul(program, &conv->matmul));
}

double workload_time(struct npu_device *dev, struct workload *work, unsigned int *repeats,
		     double job_seconds, double seconds)
{
	struct operand *operands[] = { &work->x, &work->w, &work->y, &work->bias, &work->table };
	struct npu_conv2d_desc conv = { window_of(work) };
	struct npu_program *program;
	double taken;

	for (size_t i = 0; i < ARRAY_SIZE(operands); i++)
		operands[i]->data = operands[i]->bytes ? device_alloc(dev, operands[i]->bytes, 1) :
							 NULL;
	workload_fill(work);
	conv.matmul = product_of(dev, work);
	check(npu_program_create(dev, &program));
	record(program, &conv, *repeats);
	while (job_seconds && (taken = measure(run_program, program, 0)) < job_seconds) {
		*repeats += (unsigned int)(*repeats * job_seconds / taken);
		record(program, &conv, *repeats);
	}
	taken = measure(run_program, program, seconds);

	if (work->accumulate) {
		memset(work->y.data, 0, work->y.bytes);
		record(program, &conv, 1);
		run_program(program);
	}
	workload_check(work);
	npu_program_destroy(program);
	npu_weights_destroy(conv.matmul.weights);
	for (size_t i = 0; i < ARRAY_SIZE(operands); i++)
		npu_free(dev, operands[i]->data);
	return taken;
}

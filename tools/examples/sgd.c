// SPDX-License-Identifier: MIT
/*
 * Gradient descent with no work for the CPU: a pass over the data is one
 * recorded program. The weights are ordinary float32 buffers. The device
 * rounds them to bf16 as it multiplies, and adds each update at full precision.
 */
#include <sys/param.h>

#include "mlp.h"

/**
 * struct trainer - What the steps of one program share.
 * @mlp: The model.
 * @program: Where steps are recorded.
 * @batch: Rows in a step.
 * @step_size: What a gradient, summed over the batch, is multiplied by.
 * @minus_identity: -I, as wide as the last layer.
 * @outputs: Each layer's result.
 * @errors: The gradient of the loss by each layer's sums.
 */
struct trainer {
	const struct mlp *mlp;
	struct npu_program *program;
	uint32_t batch;
	float step_size;
	float *minus_identity;
	float *outputs[MAX_LAYERS];
	float *errors[MAX_LAYERS];
};

static struct npu_input floats(const float *data)
{
	return (struct npu_input){ data, NPU_F32 };
}

/* For both losses, the last layer's error is its output less the target: add target * -I. */
static void record_loss(const struct trainer *t, struct npu_input targets)
{
	size_t last = t->mlp->count - 1;
	struct npu_matmul_desc desc = {
		.m = t->batch,
		.k = t->mlp->layers[last].n,
		.n = t->mlp->layers[last].n,
		.x = targets,
		.w = floats(t->minus_identity),
		.y = { t->errors[last], NPU_F32, NPU_ACCUMULATE },
	};

	check(npu_record_matmul(t->program, &desc));
}

/* errors[i - 1] = (errors[i] * transposed weights) * activation' */
static void record_backward(const struct trainer *t, size_t i)
{
	const struct layer *layer = &t->mlp->layers[i];
	struct npu_matmul_desc back = {
		.m = t->batch,
		.k = layer->n,
		.n = layer->k,
		.x = floats(t->errors[i]),
		.w = { layer->weights, NPU_F32, NPU_TRANSPOSED },
		.y = { t->errors[i - 1], NPU_F32 },
	};
	struct npu_activation_grad_desc gate = {
		.m = t->batch,
		.n = layer->k,
		.x = floats(t->outputs[i - 1]),
		.dy = floats(t->errors[i - 1]),
		.dx = back.y,
		.activation = layer[-1].activation,
	};

	check(npu_record_matmul(t->program, &back));
	if (gate.activation != NPU_ACT_NONE)
		check(npu_record_activation_grad(t->program, &gate));
}

/* weights += step size * transposed x * errors, and bias += step size * the sums of errors */
static void record_update(const struct trainer *t, size_t i, struct npu_input x)
{
	const struct layer *layer = &t->mlp->layers[i];
	struct npu_matmul_desc weights = {
		.m = layer->k,
		.k = t->batch,
		.n = layer->n,
		.x = { x.data, x.type, NPU_TRANSPOSED, x.stride, .scale = t->step_size },
		.w = floats(t->errors[i]),
		.y = { layer->weights, NPU_F32, NPU_ACCUMULATE },
	};
	struct npu_column_sums_desc bias = {
		.m = t->batch,
		.n = layer->n,
		.x = { t->errors[i], NPU_F32, .scale = t->step_size },
		.y = { layer->bias, NPU_F32, NPU_ACCUMULATE },
	};

	check(npu_record_matmul(t->program, &weights));
	check(npu_record_column_sums(t->program, &bias));
}

static void record_step(const struct trainer *t, struct npu_input inputs, struct npu_input targets)
{
	for (size_t i = 0; i < t->mlp->count; i++) {
		struct npu_input x = i ? floats(t->outputs[i - 1]) : inputs;
		struct npu_matmul_desc forward = layer_matmul(&t->mlp->layers[i], t->batch, x,
							      t->outputs[i]);

		check(npu_record_matmul(t->program, &forward));
	}
	record_loss(t, targets);
	for (size_t i = t->mlp->count - 1; i > 0; i--) {
		record_backward(t, i);
		record_update(t, i, floats(t->outputs[i - 1]));
	}
	record_update(t, 0, inputs);
}

/* Batch @index takes one row in every @batches, so each is a sample of the whole set. */
static struct npu_input batch_of(const uint16_t *rows, size_t width, size_t index, size_t batches)
{
	return (struct npu_input){ rows + index * width, NPU_BF16,
				   .stride = batches * width * sizeof(*rows) };
}

void mlp_train(const struct mlp *mlp, const struct training_set *set, float rate, uint32_t steps)
{
	struct trainer t = { .mlp = mlp, .batch = MIN(set->batch, set->rows) };
	size_t last = mlp->count - 1, inputs = mlp->layers[0].k, outputs = mlp->layers[last].n;
	uint32_t batches = set->rows / t.batch, per_pass = MIN(batches, steps);

	t.step_size = -rate / (float)t.batch;
	t.minus_identity = device_alloc(mlp->dev, outputs * outputs, sizeof(float));
	for (size_t i = 0; i < outputs; i++)
		t.minus_identity[i * outputs + i] = -1;
	for (size_t i = 0; i <= last; i++) {
		size_t row_bytes = mlp->layers[i].n * sizeof(float);

		t.outputs[i] = device_alloc(mlp->dev, t.batch, row_bytes);
		t.errors[i] = i < last ? device_alloc(mlp->dev, t.batch, row_bytes) : t.outputs[i];
	}

	check(npu_program_create(mlp->dev, &t.program));
	for (uint32_t i = 0; i < per_pass; i++)
		record_step(&t, batch_of(set->inputs, inputs, i, batches),
			    batch_of(set->targets, outputs, i, batches));
	for (uint32_t done = 0; done < steps; done += per_pass)
		check(npu_run(t.program));

	npu_program_destroy(t.program);
	check(npu_free(mlp->dev, t.minus_identity));
	for (size_t i = 0; i <= last; i++) {
		check(npu_free(mlp->dev, t.outputs[i]));
		if (i < last)
			check(npu_free(mlp->dev, t.errors[i]));
	}
}

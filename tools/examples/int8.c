// SPDX-License-Identifier: MIT
/*
 * From a float model to int8. The device quantizes the weights, with a scale
 * for each column. Activations become uint8, over the range that the float
 * model gives them on sample inputs.
 */
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "mlp.h"

#define SAMPLE_ROWS 2048

/* Returns the uint8 format that covers @values and holds zero exactly. */
static struct npu_output covering_format(const float *values, size_t count)
{
	float min = 0, max = 0, scale;

	for (size_t i = 0; i < count; i++) {
		min = MIN(min, values[i]);
		max = MAX(max, values[i]);
	}
	scale = max > min ? (max - min) / UINT8_MAX : 1;
	return (struct npu_output){ .type = NPU_U8,
				    .scale = scale,
				    .zero_point = (int32_t)lrintf(-min / scale) };
}

void mlp_quantize(const struct mlp *mlp, uint32_t m, struct npu_input x,
		  struct npu_matmul_desc *layers)
{
	uint32_t rows = MIN(m, SAMPLE_ROWS);
	float *previous = NULL;

	/* A long stride spreads the sample over all of x, which may be sorted. */
	x.stride = (size_t)(m / rows) * mlp->layers[0].k * (x.type == NPU_F32 ? 4 : 2);

	for (size_t i = 0; i < mlp->count; i++) {
		const struct layer *layer = &mlp->layers[i];
		struct mlp single = { mlp->dev, 1, { *layer } };
		float *sample = mlp_run(&single, rows, x);
		struct npu_weights_desc weights = {
			.type = NPU_F32,
			.k = layer->k,
			.n = layer->n,
			.data = layer->weights,
			.store = NPU_S8,
		};

		layers[i] = (struct npu_matmul_desc){
			.n = layer->n,
			.y = covering_format(sample, (size_t)rows * layer->n),
			.bias = layer->bias,
			.bias_type = NPU_F32,
			.activation = layer->activation,
		};
		check(npu_weights_create(mlp->dev, &weights, &layers[i].weights));
		check(npu_free(mlp->dev, previous));
		x = (struct npu_input){ sample, NPU_F32 };
		previous = sample;
	}
	check(npu_free(mlp->dev, previous));
}

static int record_fused(struct npu_program *program, const struct npu_matmul_desc *layers,
			size_t count, uint32_t m, struct npu_input x, struct npu_output y)
{
	struct npu_matmul_desc fused[MAX_LAYERS];

	memcpy(fused, layers, count * sizeof(*layers));
	fused[0].m = m;
	fused[0].x = x;
	fused[count - 1].y = y;
	return npu_record_mlp(program, fused, count);
}

struct npu_program *record_layers(struct npu_device *dev, const struct npu_matmul_desc *layers,
				  size_t count, uint32_t m, struct npu_input x, struct npu_output y)
{
	struct npu_program *program;
	int ret;

	check(npu_program_create(dev, &program));
	/* While the model is too deep or too large to fuse, its first layer runs alone. */
	for (; (ret = record_fused(program, layers, count, m, x, y)) && count > 1;
	     layers++, count--) {
		struct npu_output between = layers->y;

		between.data = device_alloc(dev, m, layers->n);
		check(record_fused(program, layers, 1, m, x, between));
		x = as_input(between);
	}
	check(ret);
	return program;
}

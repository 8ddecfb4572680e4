// SPDX-License-Identifier: MIT
#include "mlp.h"

#include <math.h>

static struct layer *add_layer(struct mlp *mlp, uint32_t k, uint32_t n,
			       enum npu_activation activation)
{
	struct layer *layer = &mlp->layers[mlp->count];

	if (mlp->count++ == MAX_LAYERS)
		die("a model has at most %d layers", MAX_LAYERS);
	*layer = (struct layer){
		.k = k,
		.n = n,
		.weights = device_alloc(mlp->dev, (size_t)k * n, sizeof(float)),
		.bias = device_alloc(mlp->dev, n, sizeof(float)),
		.activation = activation,
	};
	return layer;
}

/* Reads an opened file of @rows rows into @floats, exchanging rows and columns if asked. */
static void read_floats(struct npy *npy, size_t rows, bool transposed, float *floats)
{
	double *values = read_npy_values(npy);
	size_t cols = npy->count / rows;

	for (size_t i = 0; i < npy->count; i++) {
		if (!isfinite((float)values[i]))
			die("%s: element %zu is %g", npy->name, i, values[i]);
		floats[transposed ? i % cols * rows + i / cols : i] = (float)values[i];
	}
	free(values);
}

void mlp_load_layer(struct mlp *mlp, struct npy *weights, struct npy *bias, bool transposed,
		    enum npu_activation activation)
{
	const size_t *dims = weights->shape.dims;
	struct layer *layer;

	if (weights->shape.ndim != 2 || !weights->count || weights->count > UINT32_MAX)
		die("%s: is not a matrix of weights", weights->name);
	layer = add_layer(mlp, dims[transposed], dims[!transposed], activation);
	if (mlp->count > 1 && layer->k != layer[-1].n)
		die("%s: takes %u inputs, but the layer before gives %u", weights->name, layer->k,
		    layer[-1].n);
	if (bias->count != layer->n)
		die("%s: has %zu values, but %s, read as %s, has %u outputs", bias->name,
		    bias->count, weights->name, transposed ? "NxK" : "KxN", layer->n);
	read_floats(weights, dims[0], transposed, layer->weights);
	read_floats(bias, 1, false, layer->bias);
}

void mlp_add_random_layer(struct mlp *mlp, uint32_t k, uint32_t n, enum npu_activation activation)
{
	struct layer *layer = add_layer(mlp, k, n, activation);
	unsigned short seed[3] = { 1, 2, mlp->count };
	/* In this range, outputs vary as much as inputs do. */
	double limit = sqrt(3.0 / k);

	for (size_t i = 0; i < (size_t)k * n; i++)
		layer->weights[i] = (float)((2 * erand48(seed) - 1) * limit);
}

struct npu_matmul_desc layer_matmul(const struct layer *layer, uint32_t m, struct npu_input x,
				    float *y)
{
	return (struct npu_matmul_desc){
		.m = m,
		.k = layer->k,
		.n = layer->n,
		.x = x,
		.w = { layer->weights, NPU_F32 },
		.y = { y, NPU_F32 },
		.bias = layer->bias,
		.activation = layer->activation,
	};
}

float *mlp_run(const struct mlp *mlp, uint32_t m, struct npu_input x)
{
	float *previous = NULL;

	for (const struct layer *layer = mlp->layers; layer < mlp->layers + mlp->count; layer++) {
		float *y = device_alloc(mlp->dev, (size_t)m * layer->n, sizeof(*y));
		struct npu_matmul_desc desc = layer_matmul(layer, m, x, y);

		check(npu_matmul(mlp->dev, &desc));
		check(npu_free(mlp->dev, previous));
		x = (struct npu_input){ y, NPU_F32 };
		previous = y;
	}
	return previous;
}

/* A product with the identity changes only the type, and spares the CPU every element. */
struct npu_input to_bf16(struct npu_device *dev, uint32_t m, uint32_t n, struct npu_input x)
{
	int8_t *identity = device_alloc(dev, n, n);
	struct npu_matmul_desc desc = {
		.m = m,
		.k = n,
		.n = n,
		.x = x,
		.w = { identity, NPU_S8 },
		.y = { device_alloc(dev, (size_t)m * n, sizeof(uint16_t)), NPU_BF16 },
	};

	for (size_t i = 0; i < n; i++)
		identity[i * n + i] = 1;
	check(npu_matmul(dev, &desc));
	check(npu_free(dev, identity));
	return (struct npu_input){ desc.y.data, NPU_BF16 };
}

double accuracy(const float *scores, uint32_t m, uint32_t classes, const int32_t *labels)
{
	uint32_t correct = 0;

	for (uint32_t row = 0; row < m; row++, scores += classes) {
		uint32_t best = 0;

		for (uint32_t i = 1; i < classes; i++)
			if (scores[i] > scores[best])
				best = i;
		correct += best == (uint32_t)labels[row];
	}
	return 100.0 * correct / m;
}

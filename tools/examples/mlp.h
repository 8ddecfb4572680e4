/* SPDX-License-Identifier: MIT */
/* A float multilayer perceptron in device memory, and what the examples do with one. */
#ifndef MLP_H
#define MLP_H

#include "tool.h"

#define MAX_LAYERS 64

/**
 * struct layer - y = activation(x * weights + bias).
 * @k: Inputs.
 * @n: Outputs.
 * @weights: KxN.
 * @bias: N values.
 * @activation: Applied last.
 */
struct layer {
	uint32_t k;
	uint32_t n;
	float *weights;
	float *bias;
	enum npu_activation activation;
};

struct mlp {
	struct npu_device *dev;
	size_t count;
	struct layer layers[MAX_LAYERS];
};

/* mlp.c: building and running in floating point */

/* Appends a layer from opened .npy files. @transposed means that the weights are NxK. */
void mlp_load_layer(struct mlp *mlp, struct npy *weights, struct npy *bias, bool transposed,
		    enum npu_activation activation);

/* Appends a layer with seeded random weights, ready for training. */
void mlp_add_random_layer(struct mlp *mlp, uint32_t k, uint32_t n, enum npu_activation activation);

/* Returns the operation that applies @layer to @m rows of @x, in bf16 with float32 sums. */
struct npu_matmul_desc layer_matmul(const struct layer *layer, uint32_t m, struct npu_input x,
				    float *y);

/* Runs the model on @m rows of @x, and returns its outputs in device memory. */
float *mlp_run(const struct mlp *mlp, uint32_t m, struct npu_input x);

/* Returns the bytes of @x, which has @m rows of @n, as real values in bf16. */
struct npu_input to_bf16(struct npu_device *dev, uint32_t m, uint32_t n, struct npu_input x);

/* Returns the percentage of @m rows of @scores whose highest is in the column of their label. */
double accuracy(const float *scores, uint32_t m, uint32_t classes, const int32_t *labels);

/* int8.c: quantizing */

/*
 * Fills in one of @layers for each layer of @mlp. The ranges of the
 * activations come from a sample of the @m float rows of @x.
 */
void mlp_quantize(const struct mlp *mlp, uint32_t m, struct npu_input x,
		  struct npu_matmul_desc *layers);

static inline struct npu_input as_input(struct npu_output y)
{
	return (struct npu_input){ y.data, y.type, .scale = y.scale, .zero_point = y.zero_point };
}

/* Returns a program that takes @m rows of @x through @count quantized @layers to @y. */
struct npu_program *record_layers(struct npu_device *dev, const struct npu_matmul_desc *layers,
				  size_t count, uint32_t m, struct npu_input x,
				  struct npu_output y);

/* sgd.c: training */

/**
 * struct training_set - What a model should learn.
 * @rows: Examples.
 * @batch: How many of them one step looks at.
 * @inputs: A row of bf16 for each.
 * @targets: The outputs that are wanted, likewise.
 */
struct training_set {
	uint32_t rows;
	uint32_t batch;
	const uint16_t *inputs;
	const uint16_t *targets;
};

/*
 * Takes about @steps steps of gradient descent. Hidden layers have ReLU or no
 * activation. The loss is cross-entropy if the last has a sigmoid, else squared error.
 */
void mlp_train(const struct mlp *mlp, const struct training_set *set, float rate, uint32_t steps);

#endif /* MLP_H */

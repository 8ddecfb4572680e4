/* SPDX-License-Identifier: MIT */
/*
 * An execution provider for ONNX Runtime. match.c finds the patterns of nodes
 * that amount to products, prepare.c packs their constants, and run.c runs them.
 */
#ifndef ORT_NPU_PRODUCT_H
#define ORT_NPU_PRODUCT_H

#include <sys/param.h>

#include <npu.h>

#include "graph.h"

/* Products that share a DynamicQuantizeLinear, as attention's Q, K and V do. */
#define MAX_PRODUCTS   8
#define MAX_UNIT_NODES (1 + 5 * MAX_PRODUCTS)

/* A product's tensors. A quantized one is followed by its scale and its zero point. */
enum role {
	X,
	X_SCALE,
	X_ZERO,
	W,
	W_SCALE,
	W_ZERO,
	BIAS,
	BIAS_SCALE,
	BIAS_ZERO,
	Y,
	Y_SCALE,
	Y_ZERO,
	NUM_ROLES
};

enum padding {
	PAD_EXPLICIT,
	PAD_SAME_UPPER,
	PAD_SAME_LOWER
};

/**
 * struct product - y = x * w + bias, in whatever way the graph says it.
 * @tensors: Indexed by enum role. Once prepared, constants are in device memory.
 * @convolution: It is one, through @window.
 * @pooling: It is no product at all, but the largest of x in @window.
 * @nhwc: Its images have their channels last by now, as the device needs.
 * @padding: How its padding follows from an image's size.
 * @window: All but that size.
 * @x_transposed: x is KxM.
 * @w_transposed: w is NxK.
 * @relu: A Relu follows.
 * @alpha: Multiplies x's scale.
 * @bits: For MatMulNBits, the size of a weight. Else 0.
 * @group: For MatMulNBits, the weights to a scale.
 * @k: Rows of w, if it is to be packed.
 * @n: Its columns.
 * @weights: The packed w, or NULL if it is an ordinary operand.
 * @copies: The memory of the other constants.
 * @fed: A bit for each role whose tensor comes with a run.
 */
struct product {
	struct tensor tensors[NUM_ROLES];
	bool convolution;
	bool pooling;
	bool nhwc;
	enum padding padding;
	struct npu_window window;
	bool x_transposed;
	bool w_transposed;
	bool relu;
	float alpha;
	uint32_t bits;
	uint32_t group;
	int64_t k;
	int64_t n;
	struct npu_weights *weights;
	void *copies[NUM_ROLES];
	uint32_t fed;
};

/* Nodes that ONNX Runtime fuses into one. */
struct unit {
	const OrtNode *nodes[MAX_UNIT_NODES];
	size_t num_nodes;
	struct product products[MAX_PRODUCTS];
	size_t num_products;
};

/* Saturates, so that libnpu refuses what does not fit. */
static inline uint32_t narrow(int64_t count)
{
	return MIN((uint64_t)count, UINT32_MAX);
}

/* match.c */
/* Whether @node is the heart of a unit that @dev can run. */
bool unit_match(struct unit *unit, struct npu_device *dev, const OrtNode *node);

/* prepare.c */
enum npu_type npu_type_of(const struct tensor *tensor);
size_t element_size(const struct tensor *tensor);
/* Whether @product's w, with its scale and zero point, is constant and one matrix. */
bool product_is_packed(const struct product *product);
struct npu_weights_desc product_weights(const struct product *product);
/* Packs and copies the constants, and finds the other tensors' places in @fused. */
OrtStatus *product_prepare(struct product *product, struct npu_device *dev, const OrtNode *fused);
/* Also after a failure to prepare. */
void product_release(struct product *product, struct npu_device *dev);

/* pool.c */
void max_pool(uint8_t *out, const struct tensor *y, const struct tensor *x,
	      const struct npu_window *window);

/* run.c */
/* Gives @input the scale and zero point that follow @tensor: as numbers, or as arrays. */
void quantization_of(const struct tensor *tensor, struct npu_input *input);
OrtStatus *check_scale(const struct tensor *scale);
OrtStatus *product_run(const struct product *product, struct npu_device *dev,
		       OrtKernelContext *context);

#endif /* ORT_NPU_PRODUCT_H */

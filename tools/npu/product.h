/* SPDX-License-Identifier: MIT */
/* The product of two .npy files, shaped and broadcast as numpy.matmul does it. */
#ifndef PRODUCT_H
#define PRODUCT_H

#include "tool.h"

/**
 * struct operand - X or W: a stack of matrices in a file.
 * @path: The file.
 * @transposed: The user says that its last two axes are exchanged.
 * @npy: Its reader.
 * @rows: Rows of each matrix.
 * @cols: Columns of each.
 * @batch: The axes before the last two.
 * @items: How many matrices that makes.
 */
struct operand {
	const char *path;
	bool transposed;
	struct npy npy;
	uint32_t rows;
	uint32_t cols;
	struct npy_shape batch;
	size_t items;
};

/**
 * struct product - Y = X * W.
 * @dev: The device.
 * @x: The left-hand side.
 * @w: The right-hand side.
 * @batch: The axes of Y before its matrices.
 * @shape: All axes of Y.
 * @desc: The operation. The caller adds the stages to its shapes and input types.
 * @packing: The options that only packed weights have: store, group and offsets.
 * @addend: An opened file of Y's shape and type to accumulate into, or NULL.
 * @addend_path: Its name.
 */
struct product {
	struct npu_device *dev;
	struct operand x;
	struct operand w;
	struct npy_shape batch;
	struct npy_shape shape;
	struct npu_matmul_desc desc;
	struct npu_weights_desc packing;
	struct npy *addend;
	const char *addend_path;
};

/* Returns the device's type for the elements of @npy, or 0 if it has none. */
enum npu_type device_type(const struct npy *npy);

/* Reads the headers of the operands that @product names, and works out the shapes. */
void product_open(struct product *product);

/* Returns how many scales a column of W has. */
size_t product_groups(const struct product *product);

/* Reads the operands, multiplies, and writes Y to @path. */
void product_write(struct product *product, const char *path);

#endif /* PRODUCT_H */

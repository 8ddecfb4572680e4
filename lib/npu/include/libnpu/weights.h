/* SPDX-License-Identifier: MIT */
/* Weights: packed once, immutable, and cached in the device's SRAM. Include <npu.h>. */
#ifndef LIBNPU_WEIGHTS_H
#define LIBNPU_WEIGHTS_H

#include <libnpu/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * enum npu_type - The type of a matrix's elements.
 * @NPU_S8: int8_t.
 * @NPU_U8: uint8_t.
 * @NPU_S32: int32_t, for results and biases.
 * @NPU_F32: float.
 * @NPU_F16: IEEE 754 half precision.
 * @NPU_BF16: bfloat16, the upper half of a float.
 * @NPU_S4: Weights from -8 to 7: two a byte along a stored row, the first in the low nibble.
 * @NPU_U4: Weights from 0 to 15, likewise.
 * @NPU_Q8_0: GGUF's 8-bit weights, in blocks of 32.
 * @NPU_Q4_0: GGUF's 4-bit weights, in blocks of 32.
 * @NPU_Q5_0: GGUF's 5-bit weights, in blocks of 32.
 * @NPU_Q4_K: GGUF's 4-bit weights, in blocks of 256.
 * @NPU_Q5_K: GGUF's 5-bit weights, in blocks of 256.
 * @NPU_Q6_K: GGUF's 6-bit weights, in blocks of 256.
 *
 * GGUF weights are given as the file stores them, N rows of K, and bring their own scales.
 */
enum npu_type {
	NPU_S8 = 1,
	NPU_U8,
	NPU_S32,
	NPU_F32,
	NPU_F16,
	NPU_BF16,
	NPU_S4,
	NPU_U4,
	NPU_Q8_0,
	NPU_Q4_0,
	NPU_Q5_0,
	NPU_Q4_K,
	NPU_Q5_K,
	NPU_Q6_K,
};

/* The matrix is stored with its rows and columns exchanged. */
#define NPU_TRANSPOSED 0x1

struct npu_weights;

/**
 * struct npu_weights_desc - A KxN matrix of weights, in any memory.
 * @type: The type of @data.
 * @k: Rows: the length of the sums.
 * @n: Columns: the output channels.
 * @flags: NPU_TRANSPOSED if @data is NxK, as PyTorch and ONNX MatMulNBits store it.
 * @data: The elements.
 * @stride: Bytes from one stored row to the next. 0 means no gap.
 * @store: For float @data, what the device keeps: NPU_BF16 (the default), or
 *	NPU_S8 or NPU_S4, for which it finds the scales itself.
 * @group: Elements along K that share a scale: a multiple of 16, up to 256. 0
 *	means a whole column. The last group may be short.
 * @scale: The scale of all elements, if @scales is NULL. 0 means 1.
 * @zero_point: The zero point of all elements, if @zero_points is NULL.
 * @scales: One for each column or, with @group, N rows of one for each group.
 * @zero_points: Laid out like @scales, of type @type, each row starting on a byte.
 * @offsets: With @group, laid out like @scales: added to each element after scaling.
 *
 * An element q stands for scale * (q - zero point) + offset. For a convolution,
 * K runs over the kernel's rows, its columns, and the input channels of one of
 * the convolution's groups, in that order.
 */
struct npu_weights_desc {
	enum npu_type type;
	uint32_t k;
	uint32_t n;
	uint32_t flags;
	const void *data;
	size_t stride;
	enum npu_type store;
	uint32_t group;
	float scale;
	int32_t zero_point;
	const float *scales;
	const void *zero_points;
	const float *offsets;
};

int npu_weights_create_sized(struct npu_device *dev, const struct npu_weights_desc *desc,
			     size_t size, struct npu_weights **weights);

/**
 * npu_weights_create() - Have the device pack a matrix. The source is not needed afterwards.
 * @dev: The device.
 * @desc: The matrix.
 * @weights: Receives the weights, or NULL on failure.
 *
 * Integer and GGUF weights are packed without loss. Any number of threads and
 * programs may use the result at once.
 *
 * Return: 0, -EINVAL for a bad field, -EOPNOTSUPP for a combination that the
 * device does not pack, or -ENOMEM.
 */
static inline int npu_weights_create(struct npu_device *dev, const struct npu_weights_desc *desc,
				     struct npu_weights **weights)
{
	return npu_weights_create_sized(dev, desc, sizeof(*desc), weights);
}

/**
 * npu_weights_destroy() - Free weights, with their pin and their SRAM slots.
 * @weights: The weights, or NULL.
 *
 * As with npu_free(), jobs already submitted may go on using them, and a program that
 * refers to them can no longer be submitted.
 */
void npu_weights_destroy(struct npu_weights *weights);

/**
 * struct npu_weights_info - What weights are, and where they are now.
 * @type: The type that the device keeps.
 * @k: Rows.
 * @n: Columns.
 * @group: Elements along K that share a scale, or 0.
 * @bytes: Their packed size.
 * @resident_bytes: How much has a place in the SRAM.
 * @pinned_bytes: How much is pinned there.
 */
struct npu_weights_info {
	enum npu_type type;
	uint32_t k;
	uint32_t n;
	uint32_t group;
	uint64_t bytes;
	uint64_t resident_bytes;
	uint64_t pinned_bytes;
};

int npu_weights_get_info_sized(struct npu_weights *weights, struct npu_weights_info *info,
			       size_t size);

/**
 * npu_weights_get_info() - Describe weights.
 * @weights: The weights.
 * @info: Receives the description.
 *
 * Return: 0, or -ENODEV if the device is gone.
 */
static inline int npu_weights_get_info(struct npu_weights *weights, struct npu_weights_info *info)
{
	return npu_weights_get_info_sized(weights, info, sizeof(*info));
}

/* The SRAM follows use by itself. These calls are for when the caller knows better. */

/**
 * npu_weights_prefetch() - Load weights into the SRAM ahead of later jobs.
 * @weights: The weights.
 *
 * It loads as much as this handle's share of the SRAM allows, and does not wait.
 *
 * Return: 0 or a negative errno.
 */
int npu_weights_prefetch(struct npu_weights *weights);

/**
 * npu_weights_pin() - Load all of the weights into the SRAM, and keep them there.
 * @weights: The weights. Pinning them again changes nothing.
 *
 * Return: 0, -EDQUOT past &npu_info.sram_pin_quota_bytes, or -ENOSPC if others' pins
 * leave no room.
 */
int npu_weights_pin(struct npu_weights *weights);

/**
 * npu_weights_unpin() - Let the SRAM follow use again.
 * @weights: The weights, pinned or not.
 *
 * Return: 0 or a negative errno.
 */
int npu_weights_unpin(struct npu_weights *weights);

/**
 * npu_weights_export() - Share weights, and their SRAM slots, with another process.
 * @weights: The weights.
 *
 * Nobody can map or change them through the descriptor.
 *
 * Return: A new close-on-exec descriptor, or -EOPNOTSUPP on "sim".
 */
int npu_weights_export(struct npu_weights *weights);

/**
 * npu_weights_import() - Use weights from npu_weights_export().
 * @dev: A handle of the same physical device.
 * @fd: The descriptor. It stays the caller's.
 * @weights: Receives the weights.
 *
 * Weights that a handle has more than once share one pin.
 *
 * Return: 0, -EINVAL if @fd is not such weights, -EXDEV if they are another
 * physical device's, or -EOPNOTSUPP on "sim".
 */
int npu_weights_import(struct npu_device *dev, int fd, struct npu_weights **weights);

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_WEIGHTS_H */

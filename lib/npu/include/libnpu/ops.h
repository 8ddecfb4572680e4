/* SPDX-License-Identifier: MIT */
/*
 * Operations. Include <npu.h>. Each comes in two forms.
 *
 * npu_matmul() and its like block, and take any pointer: device memory is used
 * in place, other memory is staged. Calls from many threads run concurrently
 * and fail independently.
 *
 * npu_record_matmul() and its like append to a program, and take device memory
 * only. A failed call leaves the program as it was. The descriptor is copied;
 * the memory that it points to is read each time that the program runs.
 *
 * All return 0 or a negative errno, and npu_last_error() then names the field at
 * fault: -EINVAL for a bad value, -EOPNOTSUPP for a combination that the device
 * does not compute, and from a job -EOVERFLOW if an int32 sum does not fit.
 */
#ifndef LIBNPU_OPS_H
#define LIBNPU_OPS_H

#include <libnpu/queue.h>
#include <libnpu/weights.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One matrix serves every item of the batch. */
#define NPU_BROADCAST 0x2

/**
 * struct npu_input - A matrix that the device reads.
 * @data: The elements.
 * @type: Their type.
 * @flags: NPU_TRANSPOSED, NPU_BROADCAST.
 * @stride: Bytes from one stored row to the next. 0 means no gap.
 * @batch_stride: Bytes from one item of the batch to the next. 0 means no gap.
 * @scale: The scale of all elements, if @scales is NULL. 0 means 1.
 * @zero_point: The zero point of all elements, if @zero_points is NULL.
 * @scales: One for each row of x, or for each column of w.
 * @zero_points: Likewise, of type @type.
 *
 * An element q stands for scale * (q - zero point). In a batch, @scales and
 * @zero_points run on from item to item, unless the matrix is broadcast. Nothing
 * needs alignment.
 */
struct npu_input {
	const void *data;
	enum npu_type type;
	uint32_t flags;
	size_t stride;
	size_t batch_stride;
	float scale;
	int32_t zero_point;
	const float *scales;
	const void *zero_points;
};

/* Add the result to what the output holds. For NPU_S32 and NPU_F32. */
#define NPU_ACCUMULATE 0x4

/**
 * struct npu_output - A matrix that the device writes.
 * @data: The elements. If they overlap an input or each other, which is not
 *	checked, the result is unspecified.
 * @type: NPU_S32 for the sums as they are, NPU_S8 or NPU_U8 requantized, or a float type.
 * @flags: NPU_ACCUMULATE.
 * @stride: Bytes from one row to the next. 0 means no gap.
 * @batch_stride: Bytes from one item of the batch to the next. 0 means no gap.
 * @scale: The scale of 8-bit output. 0 means 1.
 * @zero_point: Its zero point.
 */
struct npu_output {
	void *data;
	enum npu_type type;
	uint32_t flags;
	size_t stride;
	size_t batch_stride;
	float scale;
	int32_t zero_point;
};

/**
 * enum npu_activation - A function of each result v.
 * @NPU_ACT_NONE: v.
 * @NPU_ACT_RELU: max(v, 0).
 * @NPU_ACT_CLAMP: v, kept between the descriptor's min and max.
 * @NPU_ACT_GELU: v times the normal distribution of v: the form with erf.
 * @NPU_ACT_SILU: v * sigmoid(v).
 * @NPU_ACT_SIGMOID: 1 / (1 + exp(-v)).
 * @NPU_ACT_TANH: tanh(v).
 * @NPU_ACT_HARD_SWISH: v * clamp(v + 3, 0, 6) / 6.
 * @NPU_ACT_TABLE: For 8-bit output: an entry of the descriptor's table.
 */
enum npu_activation {
	NPU_ACT_NONE,
	NPU_ACT_RELU,
	NPU_ACT_CLAMP,
	NPU_ACT_GELU,
	NPU_ACT_SILU,
	NPU_ACT_SIGMOID,
	NPU_ACT_TANH,
	NPU_ACT_HARD_SWISH,
	NPU_ACT_TABLE,
};

/**
 * enum npu_rounding - How an integer sum becomes 8-bit output.
 * @NPU_ROUND_NEAREST_EVEN: Scaled in float, as ONNX Runtime and XNNPACK do.
 * @NPU_ROUND_GEMMLOWP: Scaled in fixed point, as TensorFlow Lite's reference kernels do.
 */
enum npu_rounding {
	NPU_ROUND_NEAREST_EVEN,
	NPU_ROUND_GEMMLOWP,
};

/**
 * enum npu_quantize - How the device quantizes float input for integer weights.
 * @NPU_QUANTIZE_DEFAULT: By group if the weights have groups, else by row.
 * @NPU_QUANTIZE_GROUP: Symmetric int8, with a scale for each of the weights' groups in each row.
 * @NPU_QUANTIZE_ROW: Symmetric int8, with a scale for each row.
 * @NPU_QUANTIZE_TENSOR: Symmetric int8, with one scale for the whole batch.
 * @NPU_QUANTIZE_TENSOR_U8: Asymmetric uint8, as ONNX's DynamicQuantizeLinear.
 */
enum npu_quantize {
	NPU_QUANTIZE_DEFAULT,
	NPU_QUANTIZE_GROUP,
	NPU_QUANTIZE_ROW,
	NPU_QUANTIZE_TENSOR,
	NPU_QUANTIZE_TENSOR_U8,
};

/**
 * struct npu_matmul_desc - y = activation(x * w + bias), with x MxK and w KxN.
 * @m: Rows of x and y.
 * @k: Rows of w. With @weights it may be 0, and is otherwise checked against them.
 * @n: Columns of w, likewise.
 * @batch: How many such products. 0 means 1.
 * @x: The left-hand side.
 * @weights: The right-hand side, packed.
 * @w: The right-hand side as an ordinary matrix, if @weights is NULL.
 * @y: The result.
 * @bias: One for each column, or NULL.
 * @bias_type: NPU_S32, added to the integer sums, or NPU_F32, added after
 *	scaling. 0 means NPU_S32 if @x is 8-bit and w is integers without groups,
 *	else NPU_F32.
 * @activation: Applied after the bias.
 * @min: The lower bound of NPU_ACT_CLAMP, as a real value.
 * @max: Its upper bound.
 * @table: For NPU_ACT_TABLE, 256 bytes: each 8-bit result is replaced by the
 *	entry that its bits index.
 * @rounding: How 8-bit output is rounded.
 * @quantize: How float @x is quantized for integer weights.
 */
struct npu_matmul_desc {
	uint32_t m;
	uint32_t k;
	uint32_t n;
	uint32_t batch;
	struct npu_input x;
	struct npu_weights *weights;
	struct npu_input w;
	struct npu_output y;
	const void *bias;
	enum npu_type bias_type;
	enum npu_activation activation;
	float min;
	float max;
	const void *table;
	enum npu_rounding rounding;
	enum npu_quantize quantize;
};

/**
 * struct npu_window - How a convolution's kernel moves over an image.
 * @height: Rows of the input image.
 * @width: Columns of the input image.
 * @kernel_h: Rows of the kernel.
 * @kernel_w: Columns of the kernel.
 * @stride_h: The vertical step. 0 means 1.
 * @stride_w: The horizontal step. 0 means 1.
 * @dilation_h: Rows between the kernel's taps. 0 means 1.
 * @dilation_w: Columns between them. 0 means 1.
 * @pad_top: Rows of real zeroes above the image.
 * @pad_left: Columns to its left.
 * @pad_bottom: Rows below it.
 * @pad_right: Columns to its right.
 * @groups: How many equal shares the input and the output channels are cut
 *	into, each convolved alone. 0 means 1. For depthwise, the input channels.
 * @reserved: Must be 0.
 *
 * The result is (height + pad_top + pad_bottom - dilation_h * (kernel_h - 1) - 1)
 * / stride_h + 1 pixels high, and likewise wide.
 */
struct npu_window {
	uint32_t height;
	uint32_t width;
	uint32_t kernel_h;
	uint32_t kernel_w;
	uint32_t stride_h;
	uint32_t stride_w;
	uint32_t dilation_h;
	uint32_t dilation_w;
	uint32_t pad_top;
	uint32_t pad_left;
	uint32_t pad_bottom;
	uint32_t pad_right;
	uint32_t groups;
	uint32_t reserved;
};

/**
 * struct npu_conv2d_desc - A 2-D convolution of NHWC images.
 * @window: The geometry.
 * @matmul: All else. A row of x or y is a pixel, batch counts images, and m
 *	stays 0. The weights are HWIO or, transposed, OHWI; their K and N
 *	give the channels.
 */
struct npu_conv2d_desc {
	struct npu_window window;
	struct npu_matmul_desc matmul;
};

/**
 * struct npu_column_sums_desc - y[j] = the sum over i of x[i][j], as a bias's gradient is.
 * @m: Rows of x.
 * @n: Columns of x.
 * @x: A float matrix. Its scale multiplies the sums.
 * @y: One row of NPU_F32.
 */
struct npu_column_sums_desc {
	uint32_t m;
	uint32_t n;
	struct npu_input x;
	struct npu_output y;
};

/**
 * struct npu_activation_grad_desc - dx = dy * activation'(x), element by element.
 * @m: Rows of each float matrix.
 * @n: Columns of each.
 * @x: What the activation was given. For ReLU, what it returned serves too.
 * @dy: The gradient of its result.
 * @dx: The gradient of @x. May be the same matrix as @dy.
 * @activation: Any but NPU_ACT_TABLE.
 * @min: The lower bound of NPU_ACT_CLAMP.
 * @max: Its upper bound.
 * @reserved: Must be 0.
 */
struct npu_activation_grad_desc {
	uint32_t m;
	uint32_t n;
	struct npu_input x;
	struct npu_input dy;
	struct npu_output dx;
	enum npu_activation activation;
	float min;
	float max;
	uint32_t reserved;
};

int npu_matmul_sized(struct npu_device *dev, const struct npu_matmul_desc *desc, size_t size);
int npu_record_matmul_sized(struct npu_program *program, const struct npu_matmul_desc *desc,
			    size_t size);
int npu_conv2d_sized(struct npu_device *dev, const struct npu_conv2d_desc *desc, size_t size);
int npu_record_conv2d_sized(struct npu_program *program, const struct npu_conv2d_desc *desc,
			    size_t size);
int npu_mlp_sized(struct npu_device *dev, const struct npu_matmul_desc *layers, size_t count,
		  size_t size);
int npu_record_mlp_sized(struct npu_program *program, const struct npu_matmul_desc *layers,
			 size_t count, size_t size);
int npu_column_sums_sized(struct npu_device *dev, const struct npu_column_sums_desc *desc,
			  size_t size);
int npu_record_column_sums_sized(struct npu_program *program,
				 const struct npu_column_sums_desc *desc, size_t size);
int npu_activation_grad_sized(struct npu_device *dev, const struct npu_activation_grad_desc *desc,
			      size_t size);
int npu_record_activation_grad_sized(struct npu_program *program,
				     const struct npu_activation_grad_desc *desc, size_t size);
int npu_matmul_supported_sized(struct npu_device *dev, const struct npu_matmul_desc *desc,
			       size_t size, const struct npu_weights_desc *weights,
			       size_t weights_size);
int npu_conv2d_supported_sized(struct npu_device *dev, const struct npu_conv2d_desc *desc,
			       size_t size, const struct npu_weights_desc *weights,
			       size_t weights_size);

/**
 * npu_matmul() - Multiply matrices.
 * @dev: The device.
 * @desc: The product.
 *
 * A weight gradient is one too: x transposed, an ordinary w, and NPU_ACCUMULATE.
 */
static inline int npu_matmul(struct npu_device *dev, const struct npu_matmul_desc *desc)
{
	return npu_matmul_sized(dev, desc, sizeof(*desc));
}

/**
 * npu_record_matmul() - Append npu_matmul() to a program.
 * @program: The program.
 * @desc: The product.
 */
static inline int npu_record_matmul(struct npu_program *program, const struct npu_matmul_desc *desc)
{
	return npu_record_matmul_sized(program, desc, sizeof(*desc));
}

/**
 * npu_conv2d() - Convolve images, with no im2col buffer.
 * @dev: The device.
 * @desc: The convolution.
 */
static inline int npu_conv2d(struct npu_device *dev, const struct npu_conv2d_desc *desc)
{
	return npu_conv2d_sized(dev, desc, sizeof(*desc));
}

/**
 * npu_record_conv2d() - Append npu_conv2d() to a program.
 * @program: The program.
 * @desc: The convolution.
 */
static inline int npu_record_conv2d(struct npu_program *program, const struct npu_conv2d_desc *desc)
{
	return npu_record_conv2d_sized(program, desc, sizeof(*desc));
}

/**
 * npu_mlp() - Run up to 8 layers with nothing between them leaving the chip.
 * @dev: The device.
 * @layers: Products with packed weights. Only the first has m and x, and only
 *	the last has y.data: each other y gives the type, scale and zero point
 *	in which the next layer reads it.
 * @count: Entries in @layers.
 *
 * The result has the same bits as running the layers one by one. The packed
 * weights may take 8 MiB in all, and no layer may be wider than 16384.
 */
static inline int npu_mlp(struct npu_device *dev, const struct npu_matmul_desc *layers,
			  size_t count)
{
	return npu_mlp_sized(dev, layers, count, sizeof(*layers));
}

/**
 * npu_record_mlp() - Append npu_mlp() to a program.
 * @program: The program.
 * @layers: The products.
 * @count: Entries in @layers.
 */
static inline int npu_record_mlp(struct npu_program *program, const struct npu_matmul_desc *layers,
				 size_t count)
{
	return npu_record_mlp_sized(program, layers, count, sizeof(*layers));
}

/**
 * npu_column_sums() - Sum the rows of a matrix.
 * @dev: The device.
 * @desc: The sums.
 */
static inline int npu_column_sums(struct npu_device *dev, const struct npu_column_sums_desc *desc)
{
	return npu_column_sums_sized(dev, desc, sizeof(*desc));
}

/**
 * npu_record_column_sums() - Append npu_column_sums() to a program.
 * @program: The program.
 * @desc: The sums.
 */
static inline int npu_record_column_sums(struct npu_program *program,
					 const struct npu_column_sums_desc *desc)
{
	return npu_record_column_sums_sized(program, desc, sizeof(*desc));
}

/**
 * npu_activation_grad() - Take a gradient back through an activation.
 * @dev: The device.
 * @desc: The gradient.
 */
static inline int npu_activation_grad(struct npu_device *dev,
				      const struct npu_activation_grad_desc *desc)
{
	return npu_activation_grad_sized(dev, desc, sizeof(*desc));
}

/**
 * npu_record_activation_grad() - Append npu_activation_grad() to a program.
 * @program: The program.
 * @desc: The gradient.
 */
static inline int npu_record_activation_grad(struct npu_program *program,
					     const struct npu_activation_grad_desc *desc)
{
	return npu_record_activation_grad_sized(program, desc, sizeof(*desc));
}

/**
 * npu_matmul_supported() - Ask whether a product would run, with no weights or buffers.
 * @dev: The device.
 * @desc: The product. Data pointers are ignored; optional ones count only as set or NULL.
 * @weights: The weights that it would use, or NULL to go by @desc.
 *
 * Return: 0, or the error that running it would give.
 */
static inline int npu_matmul_supported(struct npu_device *dev, const struct npu_matmul_desc *desc,
				       const struct npu_weights_desc *weights)
{
	return npu_matmul_supported_sized(dev, desc, sizeof(*desc), weights, sizeof(*weights));
}

/**
 * npu_conv2d_supported() - Like npu_matmul_supported(), for a convolution.
 * @dev: The device.
 * @desc: The convolution.
 * @weights: The weights that it would use, or NULL to go by @desc.
 */
static inline int npu_conv2d_supported(struct npu_device *dev, const struct npu_conv2d_desc *desc,
				       const struct npu_weights_desc *weights)
{
	return npu_conv2d_supported_sized(dev, desc, sizeof(*desc), weights, sizeof(*weights));
}

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_OPS_H */

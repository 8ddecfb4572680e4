// SPDX-License-Identifier: MIT
/* What is done once, when a model loads: its constants move to the device. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "product.h"

enum npu_type npu_type_of(const struct tensor *tensor)
{
	return tensor->type == ONNX(INT8)  ? NPU_S8 :
	       tensor->type == ONNX(UINT8) ? NPU_U8 :
	       tensor->type == ONNX(INT32) ? NPU_S32 :
	       tensor->type == ONNX(FLOAT) ? NPU_F32 :
					     0;
}

size_t element_size(const struct tensor *tensor)
{
	return tensor->type == ONNX(INT8) || tensor->type == ONNX(UINT8) ? 1 : 4;
}

static bool is_settled(const struct tensor *tensor)
{
	return !tensor->info || tensor->data;
}

bool product_is_packed(const struct product *product)
{
	const struct tensor *t = product->tensors;

	return t[W].data && is_settled(&t[W_SCALE]) && is_settled(&t[W_ZERO]) &&
	       (product->convolution || product->bits || t[W].rank == 2);
}

struct npu_weights_desc product_weights(const struct product *product)
{
	const struct tensor *t = product->tensors;
	struct npu_weights_desc desc = {
		.type = npu_type_of(&t[W]),
		.k = narrow(product->k),
		.n = narrow(product->n),
		.flags = product->convolution || product->w_transposed ? NPU_TRANSPOSED : 0,
		.data = t[W].data,
	};
	struct npu_input w = { 0 };

	if (product->bits) {
		desc.type = product->bits == 4 ? NPU_U4 : NPU_U8;
		desc.flags = NPU_TRANSPOSED;
		desc.stride = roundup(desc.k, product->group) * product->bits / 8;
		desc.group = product->group;
		desc.scales = t[W_SCALE].data;
		desc.zero_points = t[W_ZERO].data;
		desc.zero_point = t[W_ZERO].data ? 0 : 1 << (product->bits - 1);
		return desc;
	}

	quantization_of(&t[W], &w);
	desc.scale = w.scale;
	desc.scales = w.scales;
	desc.zero_point = w.zero_point;
	desc.zero_points = w.zero_points;
	return desc;
}

/* From ONNX's OIHW to OHWI. */
static void put_channels_last(uint8_t *to, const uint8_t *from, size_t filters, size_t channels,
			      size_t taps)
{
	for (size_t filter = 0; filter < filters; filter++, from += channels * taps)
		for (size_t tap = 0; tap < taps; tap++)
			for (size_t channel = 0; channel < channels; channel++)
				*to++ = from[channel * taps + tap];
}

static OrtStatus *pack(struct product *product, struct npu_device *dev)
{
	struct npu_weights_desc desc = product_weights(product);
	size_t taps = (size_t)product->window.kernel_h * product->window.kernel_w;
	OrtStatus *status = check_scale(&product->tensors[W_SCALE]);
	void *ohwi = NULL;

	if (!status && taps > 1) {
		ohwi = malloc((size_t)desc.n * desc.k);
		if (!ohwi)
			return ort_fail("no memory to reorder a convolution's weights");
		put_channels_last(ohwi, desc.data, desc.n, desc.k / taps, taps);
		desc.data = ohwi;
	}
	if (!status && npu_weights_create(dev, &desc, &product->weights))
		status = ort_fail("%s", npu_last_error());
	free(ohwi);
	return status;
}

static float scale_at(const struct tensor *scale, int64_t column)
{
	return ((const float *)scale->data)[tensor_count(scale) == 1 ? 0 : column];
}

/*
 * Whether a dequantized bias has the scale of the sums, as quantizers arrange,
 * and leaves room for them. In a channel of tiny weights it can fill an int32.
 */
static bool bias_adds_to_sums(const struct product *product)
{
	const struct tensor *t = product->tensors;

	if (!t[X_SCALE].data || !t[W_SCALE].data)
		return false;
	for (int64_t i = 0; i < tensor_count(&t[BIAS]); i++) {
		float sums = product->alpha * scale_at(&t[X_SCALE], 0) * scale_at(&t[W_SCALE], i);

		if (!(fabsf(scale_at(&t[BIAS_SCALE], i) - sums) <= 1e-6F * fabsf(sums)) ||
		    llabs(((const int32_t *)t[BIAS].data)[i]) > INT32_MAX / 2)
			return false;
	}
	return true;
}

static OrtStatus *copy_constant(struct product *product, struct npu_device *dev, enum role role)
{
	struct tensor *tensor = &product->tensors[role];
	int64_t count = tensor_count(tensor);
	void *copy = npu_alloc(dev, MAX(count, 1) * element_size(tensor));

	if (!copy)
		return ort_fail("%s", npu_last_error());
	product->copies[role] = memcpy(copy, tensor->data, count * element_size(tensor));

	if (role == BIAS && product->tensors[BIAS_SCALE].info && !bias_adds_to_sums(product)) {
		for (int64_t i = 0; i < count; i++)
			((float *)copy)[i] = (float)((const int32_t *)tensor->data)[i] *
					     scale_at(&product->tensors[BIAS_SCALE], i);
		tensor->type = ONNX(FLOAT);
	}
	tensor->data = copy;
	return NULL;
}

static OrtStatus *find_place(struct tensor *tensor, const OrtNode *fused, bool output)
{
	const OrtValueInfo *values[MAX_UNIT_NODES];
	const char *name = NULL, *candidate;
	OrtStatus *status;
	size_t count = 0;

	status = (output ? ort->Node_GetNumOutputs : ort->Node_GetNumInputs)(fused, &count);
	count = MIN(count, MAX_UNIT_NODES);
	if (!status)
		status = (output ? ort->Node_GetOutputs : ort->Node_GetInputs)(fused, values,
									       count);
	status = status ?: ort->GetValueInfoName(tensor->info, &name);
	if (status)
		return status;

	for (tensor->index = 0; tensor->index < count; tensor->index++)
		if (ort_ok(ort->GetValueInfoName(values[tensor->index], &candidate)) &&
		    !strcmp(candidate, name))
			return NULL;
	return ort_fail("the fused node does not have the value %s", name);
}

OrtStatus *product_prepare(struct product *product, struct npu_device *dev, const OrtNode *fused)
{
	OrtStatus *status;

	if ((product->convolution || product->pooling) && !product->nhwc)
		return ort_fail(
			"ONNX Runtime has left an image in NCHW; use version 1.24 or later");

	status = product_is_packed(product) ? pack(product, dev) : NULL;
	for (enum role role = 0; role < NUM_ROLES && !status; role++) {
		struct tensor *tensor = &product->tensors[role];

		if (!tensor->info || (product->weights && role >= W && role <= W_ZERO))
			continue;
		if (tensor->data)
			status = copy_constant(product, dev, role);
		else
			status = find_place(tensor, fused, role == Y);
		product->fed |= (role != Y && !tensor->data) << role;
	}

	/* ONNX Runtime frees the originals now. */
	for (enum role role = W; product->weights && role <= W_ZERO; role++)
		product->tensors[role] = tensor_of(NULL);
	return status;
}

void product_release(struct product *product, struct npu_device *dev)
{
	npu_weights_destroy(product->weights);
	for (enum role role = 0; role < NUM_ROLES; role++)
		npu_free(dev, product->copies[role]);
}

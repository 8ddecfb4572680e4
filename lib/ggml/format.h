/* SPDX-License-Identifier: MIT */
/* ggml's weight types: how they reach the device, and how they come back. */
#ifndef GGML_NPU_FORMAT_H
#define GGML_NPU_FORMAT_H

#include "backend.h"

/* Whether a pointer and a stride tell libnpu where the elements of @tensor's matrices are. */
bool ggml_npu_has_plain_rows(const struct ggml_tensor *tensor);

/* Describes one matrix of @tensor. Its type is 0 if the device does not take it. */
struct npu_weights_desc ggml_npu_describe(const struct ggml_tensor *tensor);

/*
 * The device keeps what a block's scales amount to, but not their encoding. To
 * give a tensor back, those bytes are kept: 6 to 11 percent of it. Returns them
 * in memory to free(), or NULL if there is none.
 */
void *ggml_npu_keep_scales(const struct ggml_tensor *tensor);

/* Rebuilds @tensor->data from its @weights and @scales. Returns 0 or a negative errno. */
int ggml_npu_unpack(const struct ggml_tensor *tensor, struct npu_weights *weights,
		    const void *scales);

#endif /* GGML_NPU_FORMAT_H */

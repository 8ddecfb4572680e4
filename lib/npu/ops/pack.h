/* SPDX-License-Identifier: MIT */
#ifndef NPU_OPS_PACK_H
#define NPU_OPS_PACK_H

#include <string.h>

#include "command.h"

/* What a command must know of packed weights. It is their metadata, and travels with an export. */
struct npu_packing {
	uint32_t k;
	uint32_t n;
	struct npu_format format;
};

static inline struct npu_packing npu_weights_packing(const struct npu_weights *weights)
{
	struct npu_packing packing;

	memcpy(&packing, weights->metadata, sizeof(packing));
	return packing;
}

/* How npu_weights_create() would pack @desc, or the error that it would give. */
int npu_predict_packing(const char *op, const struct npu_weights_desc *desc, size_t size,
			struct npu_packing *packing);

#endif /* NPU_OPS_PACK_H */

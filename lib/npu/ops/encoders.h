/* SPDX-License-Identifier: MIT */
/* Descriptors as commands that are not bound to memory, for queries and predictions too. */
#ifndef NPU_OPS_ENCODERS_H
#define NPU_OPS_ENCODERS_H

#include "command.h"

/* Each fills a zeroed command, which must then be checked. */

/* @window makes it a convolution. @weights, if set, stands in for packed weights. */
int npu_plan_product(const char *op, struct npu_command *command,
		     const struct npu_matmul_desc *desc, const struct npu_window *window,
		     const struct npu_weights_desc *weights, size_t weights_size);
int npu_encode_column_sums(struct npu_command *command, const struct npu_column_sums_desc *desc,
			   size_t size);
int npu_encode_activation_grad(struct npu_command *command,
			       const struct npu_activation_grad_desc *desc, size_t size);

/* Gives a checked command that lacks only its destination. */
int npu_encode_pack(const char *op, const struct npu_weights_desc *desc, size_t size,
		    struct npu_command *pack, struct npusim_shape *shape);

/* Refuses an array of layers that no chain can hold. */
int npu_check_layers(const void *layers, size_t count);

#endif /* NPU_OPS_ENCODERS_H */

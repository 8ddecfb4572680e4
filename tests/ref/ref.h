/* SPDX-License-Identifier: MIT */
/*
 * What each operation must give, to the bit, computed one element at a time on
 * the CPU. Include <ref/ref.h>.
 *
 * These follow Documentation/commands.rst and share no code with the device.
 * They take valid descriptors, in any memory, and write their output as the
 * device would.
 */
#ifndef REF_REF_H
#define REF_REF_H

#include <npu.h>

/*
 * @weights stands for desc->weights, which is ignored; NULL means desc->w.
 * Both return 0, or -EOVERFLOW where the job must fail.
 */
int ref_matmul(const struct npu_matmul_desc *desc, const struct npu_weights_desc *weights);
int ref_conv2d(const struct npu_conv2d_desc *desc, const struct npu_weights_desc *weights);

/* The size of a convolution's result, in pixels. */
uint32_t ref_output_height(const struct npu_window *window);
uint32_t ref_output_width(const struct npu_window *window);

void ref_column_sums(const struct npu_column_sums_desc *desc);
void ref_activation_grad(const struct npu_activation_grad_desc *desc);

#endif /* REF_REF_H */

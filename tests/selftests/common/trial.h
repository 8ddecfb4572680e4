/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A random product: its weights, its input and the stages after its sums. */
#ifndef SELFTEST_TRIAL_H
#define SELFTEST_TRIAL_H

#include "draw.h"

enum weights_kind {
	WEIGHTS_INTEGER, /* 8 or 4 bits, without groups */
	WEIGHTS_GROUPED,
	WEIGHTS_GGUF,
	WEIGHTS_QUANTIZED, /* floats that the device stores as integers */
	WEIGHTS_BF16,
	WEIGHTS_ORDINARY, /* not packed */
	NR_WEIGHTS_KINDS,
};

/**
 * struct trial - A matmul, a convolution, or a layer of an MLP.
 * @kind: Its right-hand side.
 * @conv: Its descriptor, less the memory of y. With no kernel, it is a matmul.
 * @weights: What is packed. For an ordinary w, only its type and shape.
 */
struct trial {
	enum weights_kind kind;
	struct npu_conv2d_desc conv;
	struct npu_weights_desc weights;
};

static inline bool is_conv(const struct trial *trial)
{
	return trial->conv.window.kernel_h;
}

/* GGUF weights need a @k that is a multiple of 32. */
void trial_draw_weights(struct draw *draw, struct trial *trial, uint32_t k, uint32_t n);

/* Draws x, for the weights and for the m or the window that the trial has. */
void trial_draw_input(struct draw *draw, struct trial *trial);

/* Draws all that follows the sums. @feeds_layer: y must be able to serve as another's x. */
void trial_draw_stages(struct draw *draw, struct trial *trial, bool feeds_layer);

void trial_draw_activation(struct draw *draw, enum npu_activation *activation, float *min,
			   float *max);

/* A whole matmul of the given shape. */
struct trial trial_of_shape(struct draw *draw, enum weights_kind kind, uint32_t m, uint32_t k,
			    uint32_t n, uint32_t batch);

void trial_show(const struct draw *draw, const struct trial *trial);

#endif /* SELFTEST_TRIAL_H */

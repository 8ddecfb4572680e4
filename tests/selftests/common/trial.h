/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Random products, run on the device and held against the reference. */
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

/* Runs @desc in one call, or as a recorded program, as the case was drawn. */
#define RUN_DRAWN(draw, op, ...)                                                            \
	({                                                                                  \
		struct npu_program *program_;                                               \
		int err_;                                                                   \
		if ((draw)->recorded) {                                                     \
			MUST(npu_program_create((draw)->dev, &program_));                   \
			err_ = npu_record_##op(program_, __VA_ARGS__) ?: npu_run(program_); \
			npu_program_destroy(program_);                                      \
		} else {                                                                    \
			err_ = npu_##op((draw)->dev, __VA_ARGS__);                          \
		}                                                                           \
		err_;                                                                       \
	})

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

/* Whether the device's @err and @result are the reference's. Says how they differ if not. */
bool outcome_matches(int err, int expected_err, const struct result *result);

/* Runs the trial, and shows it unless the device gives the reference's outcome. */
bool trial_passes(struct draw *draw, struct trial *trial);
void trial_show(const struct draw *draw, const struct trial *trial);

#endif /* SELFTEST_TRIAL_H */

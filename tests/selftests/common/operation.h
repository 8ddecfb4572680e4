/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Random matmuls, convolutions and MLPs, run on the device and held against the reference. */
#ifndef SELFTEST_OPERATION_H
#define SELFTEST_OPERATION_H

#include "trial.h"

#define MAX_LAYERS 8

/**
 * struct operation - One call of libnpu. A seed gives the same one on any device.
 * @count: Its layers.
 * @mlp: They run as an MLP, even if there is only one.
 * @layers: Each as a product of its own, for the reference.
 * @descs: Each as libnpu takes it, writing to @result.actual.
 * @sources: What the weights of each are packed from.
 * @result: Its output.
 */
struct operation {
	int count;
	bool mlp;
	struct trial layers[MAX_LAYERS];
	struct npu_matmul_desc descs[MAX_LAYERS];
	struct npu_weights_desc sources[MAX_LAYERS];
	struct result result;
};

/* @work is about the most multiply-accumulates that the operation should have. */
struct operation draw_matmul(struct draw *draw, enum weights_kind kind, uint32_t work);
struct operation draw_convolution(struct draw *draw, enum weights_kind kind, uint32_t work);
struct operation draw_mlp(struct draw *draw, enum weights_kind kind, uint32_t work);
/* Any of those, with any weights. */
struct operation draw_operation(struct draw *draw, uint32_t work);
/* @trial, with an output. */
struct operation operation_of(struct draw *draw, const struct trial *trial);

/* @op->sources, or NULL if w is an ordinary matrix. */
const struct npu_weights_desc *operation_sources(const struct operation *op);
/* The descriptor of a convolution. */
struct npu_conv2d_desc operation_conv(const struct operation *op);

/* Gives @op->descs their weights, and takes them away again. */
int operation_pack(struct npu_device *dev, struct operation *op);
void operation_free_weights(struct operation *op);
int operation_record(const struct operation *op, struct npu_program *program);

/* Writes the expected output, and gives the expected error. */
int operation_run_reference(const struct operation *op);
/* Whether @err and the output are the reference's. Shows the operation if not. */
bool operation_is_right(const struct draw *draw, const struct operation *op, int err,
			int expected_err);
/* Runs it as the case was drawn, and tells the same. */
bool operation_passes(struct draw *draw, struct operation op);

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

/* Whether the device's @err and @result are the reference's. Says how they differ if not. */
bool outcome_matches(int err, int expected_err, const struct result *result);

#endif /* SELFTEST_OPERATION_H */

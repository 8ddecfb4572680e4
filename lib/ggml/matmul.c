// SPDX-License-Identifier: MIT
/* MUL_MAT: which of them the NPU claims, and a graph of them as one job. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "format.h"

static bool is_free(const struct ggml_tensor *op)
{
	return op->op == GGML_OP_NONE || op->op == GGML_OP_RESHAPE || op->op == GGML_OP_VIEW ||
	       op->op == GGML_OP_PERMUTE || op->op == GGML_OP_TRANSPOSE;
}

static ggml_backend_buffer_type_t buffer_type_of(const struct ggml_tensor *tensor)
{
	ggml_backend_buffer_t buffer = tensor->view_src ? tensor->view_src->buffer : tensor->buffer;

	return buffer ? buffer->buft : NULL;
}

static enum npu_type input_type(const struct ggml_tensor *x)
{
	if (!ggml_npu_has_plain_rows(x))
		return 0;
	return x->type == GGML_TYPE_F32	 ? NPU_F32 :
	       x->type == GGML_TYPE_F16	 ? NPU_F16 :
	       x->type == GGML_TYPE_BF16 ? NPU_BF16 :
					   0;
}

/* Whether @op lets the device round x: to bf16 for such weights, and else to int8. */
static bool may_round(const struct ggml_tensor *op)
{
	/* Where ggml_prec_set_src() leaves it. */
	enum ggml_prec least = op->op_params[3];

	return least == GGML_PREC_UNDEFINED ||
	       least >= (op->src[0]->type == GGML_TYPE_BF16 ? GGML_PREC_BF16 : GGML_PREC_Q8);
}

static char *item_of(const struct ggml_tensor *tensor, int64_t i2, int64_t i3)
{
	return (char *)tensor->data + i2 * tensor->nb[2] + i3 * tensor->nb[3];
}

/* The product for the first item of @op, but for its weights. */
static struct npu_matmul_desc describe(const struct ggml_tensor *op)
{
	const struct ggml_tensor *x = op->src[1];

	return (struct npu_matmul_desc){
		.m = MIN(x->ne[1], UINT32_MAX),
		.x = { x->data, input_type(x), .stride = x->ne[1] > 1 ? x->nb[1] : 0 },
		.y = { op->data, NPU_F32, .stride = op->nb[1] },
	};
}

/* Whether @op can be put to libnpu, which checks the rest itself as it records. */
static bool can_run(const struct ggml_tensor *op)
{
	const struct ggml_tensor *w = op->src[0];

	if (op->op != GGML_OP_MUL_MAT)
		return false;
	if (buffer_type_of(w) == &ggml_npu_packed && (w->view_src || !ggml_is_matrix(w)))
		return false;
	return buffer_type_of(op->src[1]) != &ggml_npu_packed && may_round(op) &&
	       ggml_npu_describe(w).type && input_type(op->src[1]);
}

bool ggml_npu_supports_op(ggml_backend_dev_t device, const struct ggml_tensor *op)
{
	ggml_backend_buffer_type_t home;
	struct npu_weights_desc weights;
	struct npu_matmul_desc product;

	if (!can_run(op))
		return is_free(op);

	/*
	 * Declining weights in shared memory makes llama.cpp load them into a packed
	 * buffer instead, and leaves a quantized KV cache, which changes, to the CPU.
	 */
	home = buffer_type_of(op->src[0]);
	if (home && home != &ggml_npu_packed)
		return false;

	weights = ggml_npu_describe(op->src[0]);
	product = describe(op);
	return !npu_matmul_supported(ggml_npu, &product, &weights);
}

/* Records the products of @op that use item (@w2, @w3) of its weights. */
static int record(struct npu_program *program, const struct ggml_tensor *op, int64_t w2, int64_t w3,
		  struct npu_weights *weights)
{
	const struct ggml_tensor *w = op->src[0], *x = op->src[1];
	int64_t repeat2 = x->ne[2] / w->ne[2], repeat3 = x->ne[3] / w->ne[3];
	struct npu_matmul_desc product = describe(op);
	int err = 0;

	product.weights = weights;
	for (int64_t i = 0; i < repeat2 * repeat3 && !err; i++) {
		int64_t i2 = w2 * repeat2 + i % repeat2, i3 = w3 * repeat3 + i / repeat2;

		product.x.data = item_of(x, i2, i3);
		product.y.data = item_of(op, i2, i3);
		err = npu_record_matmul(program, &product);
	}
	return err;
}

static int flush(struct npu_program *program)
{
	return npu_run(program) ?: npu_program_reset(program);
}

/* The CPU may have changed weights in shared memory, so they are packed for each use. */
static int run_unpacked(struct npu_program *program, const struct ggml_tensor *op)
{
	const struct ggml_tensor *w = op->src[0];
	struct npu_weights_desc desc = ggml_npu_describe(w);
	int err = 0;

	for (int64_t i = 0; i < w->ne[2] * w->ne[3] && !err; i++) {
		int64_t w2 = i % w->ne[2], w3 = i / w->ne[2];
		struct npu_weights *weights;

		desc.data = item_of(w, w2, w3);
		err = npu_weights_create(ggml_npu, &desc, &weights);
		if (!err)
			err = record(program, op, w2, w3, weights) ?: flush(program);
		npu_weights_destroy(weights);
	}
	return err;
}

static int add_node(struct npu_program *program, const struct ggml_tensor *op)
{
	const struct ggml_tensor *w = op->src[0];
	struct npu_weights *weights;

	if (buffer_type_of(w) != &ggml_npu_packed)
		return run_unpacked(program, op);
	return ggml_npu_packed_weights(w, &weights) ?: record(program, op, 0, 0, weights);
}

enum ggml_status ggml_npu_compute(ggml_backend_t backend, struct ggml_cgraph *graph)
{
	struct npu_program *program = backend->context;
	int err = npu_program_reset(program);

	for (int i = 0; i < ggml_graph_n_nodes(graph) && !err; i++) {
		const struct ggml_tensor *op = ggml_graph_node(graph, i);

		if (is_free(op) || ggml_is_empty(op) || !(op->flags & GGML_TENSOR_FLAG_COMPUTE))
			continue;
		if (!can_run(op)) {
			ggml_npu_error(
				"%s (%s) is not supported; ggml_backend_sched gives it to the CPU",
				op->name, ggml_op_desc(op));
			return GGML_STATUS_FAILED;
		}
		err = add_node(program, op);
	}

	err = err ?: npu_run(program);
	if (!err)
		return GGML_STATUS_SUCCESS;
	ggml_npu_error("%s", err == -ENOMEM ? strerror(ENOMEM) : npu_last_error());
	return err == -ENOMEM ? GGML_STATUS_ALLOC_FAILED : GGML_STATUS_FAILED;
}

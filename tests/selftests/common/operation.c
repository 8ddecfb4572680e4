// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include <ref/elements.h>
#include <ref/ref.h>

#include "jobs.h"
#include "operation.h"

/* Draws the output, and derives all else from @op->layers. */
static void finish(struct draw *draw, struct operation *op)
{
	const struct trial *last = &op->layers[op->count - 1];
	const struct npu_window *window = &last->conv.window;
	size_t rows = last->conv.matmul.m;

	if (is_conv(last))
		rows = (size_t)ref_output_height(window) * ref_output_width(window);
	op->result = draw_result(draw, last->conv.matmul.y, rows, last->weights.n,
				 MAX(last->conv.matmul.batch, 1));

	for (int i = 0; i < op->count; i++) {
		struct npu_matmul_desc *desc = &op->descs[i];

		op->sources[i] = op->layers[i].weights;
		*desc = op->layers[i].conv.matmul;
		desc->y.data = NULL;
		if (i > 0) {
			desc->m = 0;
			desc->batch = 0;
			desc->x = (struct npu_input){};
		}
	}
	op->descs[op->count - 1].y = op->result.actual;
}

struct operation operation_of(struct draw *draw, const struct trial *trial)
{
	struct operation op = { .count = 1, .layers = { *trial } };

	finish(draw, &op);
	return op;
}

/* Each element of an operand costs the reference about this many multiply-accumulates. */
#define ELEMENT_WORK 8

struct operation draw_matmul(struct draw *draw, enum weights_kind kind, uint32_t work)
{
	uint32_t batch = one_in(draw, 4) ? draw_int(draw, 1, 4) : 0;
	uint32_t m, k, n;
	struct trial trial;
	uint64_t cost;

	/* Large cases are the only ones that take several slices and threads: fill them. */
	do {
		m = draw_size(draw, 5000);
		n = draw_size(draw, 5000);
		k = one_in(draw, 64) ? 0 : draw_size(draw, 20000);
		if (kind == WEIGHTS_GGUF)
			k = roundup(k, ONE_OF(draw, 32, 256));
		cost = (uint64_t)MAX(batch, 1) * (m + ELEMENT_WORK) * (n + ELEMENT_WORK) *
		       (k + 2 * ELEMENT_WORK);
	} while (cost > work || (work > 1 << 20 && cost < work / 4));

	trial = trial_of_shape(draw, kind, m, k, n, batch);
	return operation_of(draw, &trial);
}

static uint32_t draw_padding(struct draw *draw, uint32_t kernel)
{
	return ONE_OF(draw, 0, 0, kernel / 2, kernel / 2, draw_int(draw, 0, 9));
}

/* Returns false if the kernel does not fit the image. */
static bool draw_window(struct draw *draw, struct npu_window *window)
{
	*window = (struct npu_window){};
	window->height = draw_size(draw, 70);
	window->width = draw_size(draw, 70);
	window->kernel_h = ONE_OF(draw, 1, 3, 3, draw_int(draw, 1, 7));
	window->kernel_w = ONE_OF(draw, window->kernel_h, draw_int(draw, 1, 7));
	window->stride_h = ONE_OF(draw, 0, 1, 2, draw_int(draw, 1, 5));
	window->stride_w = ONE_OF(draw, window->stride_h, draw_int(draw, 0, 5));
	window->dilation_h = ONE_OF(draw, 0, 1, draw_int(draw, 1, 4));
	window->dilation_w = ONE_OF(draw, window->dilation_h, draw_int(draw, 0, 4));
	/* The device stages a long row in parts, and a wide dilation tap by tap. */
	if (one_in(draw, 4)) {
		window->width = draw_int(draw, 300, 5000);
		window->height = draw_size(draw, 12);
		window->dilation_w = ONE_OF(draw, window->dilation_w, draw_int(draw, 1, 40));
	}
	if (!one_in(draw, 4)) {
		window->pad_top = draw_padding(draw, window->kernel_h);
		window->pad_bottom = draw_padding(draw, window->kernel_h);
		window->pad_left = draw_padding(draw, window->kernel_w);
		window->pad_right = draw_padding(draw, window->kernel_w);
	}
	return (window->kernel_h - 1) * MAX(window->dilation_h, 1) <
		       window->pad_top + window->height + window->pad_bottom &&
	       (window->kernel_w - 1) * MAX(window->dilation_w, 1) <
		       window->pad_left + window->width + window->pad_right;
}

struct operation draw_convolution(struct draw *draw, enum weights_kind kind, uint32_t work)
{
	struct trial trial = { .kind = kind, .conv.matmul.batch = ONE_OF(draw, 0, 0, 1, 2, 3) };
	struct npu_window *window = &trial.conv.window;
	bool depthwise = kind != WEIGHTS_GGUF && one_in(draw, 4);
	/* Small groups of whole words have code of their own. */
	bool small = !depthwise && one_in(draw, 3);
	bool grouped = depthwise || small || one_in(draw, 4);
	uint64_t cost = UINT64_MAX;
	uint32_t k, n;

	while (cost > 2 * work) {
		uint32_t groups = grouped ? draw_size(draw, depthwise ? 200 : 9) : 1;
		uint32_t inputs = depthwise ? 1 : draw_size(draw, 200);
		uint32_t outputs = draw_size(draw, depthwise ? 2 : 200);
		uint64_t pixels;

		if (!draw_window(draw, window))
			continue;
		if (small) {
			inputs = ONE_OF(draw, 2, 4, 4, 8, 12, 16, 32);
			outputs = ONE_OF(draw, 4, 8, 11, 16, 16, 32);
		}
		if (kind == WEIGHTS_GGUF)
			inputs = roundup(inputs, 32);
		window->groups = grouped ? groups : 0;
		k = window->kernel_h * window->kernel_w * inputs;
		n = groups * outputs;
		pixels = ref_output_height(window) * ref_output_width(window);
		cost = (pixels + ELEMENT_WORK) * (outputs + ELEMENT_WORK) * (k + 2 * ELEMENT_WORK);
		cost += (uint64_t)window->height * window->width * inputs * ELEMENT_WORK;
		cost *= groups * MAX(trial.conv.matmul.batch, 1);
	}
	trial_draw_weights(draw, &trial, k, n);
	trial_draw_input(draw, &trial);
	trial_draw_stages(draw, &trial, false);
	return operation_of(draw, &trial);
}

/* The layer after @before, with an x that is the memory of its y. */
static struct trial draw_next_layer(struct draw *draw, const struct trial *before, uint32_t n)
{
	const struct npu_matmul_desc *last = &before->conv.matmul;
	uint32_t k = before->weights.n;
	struct trial layer = {
		.kind = ONE_OF(draw, WEIGHTS_INTEGER, WEIGHTS_INTEGER, WEIGHTS_GROUPED,
			       WEIGHTS_QUANTIZED, WEIGHTS_BF16, k % 32 ? WEIGHTS_INTEGER : WEIGHTS_GGUF),
		.conv.matmul = {
			.m = last->m,
			.batch = last->batch,
			.x = { .data = last->y.data, .type = last->y.type, .scale = last->y.scale,
			       .zero_point = last->y.zero_point },
		},
	};

	trial_draw_weights(draw, &layer, k, n);
	return layer;
}

struct operation draw_mlp(struct draw *draw, enum weights_kind kind, uint32_t work)
{
	int count = ONE_OF(draw, 2, 3, draw_int(draw, 1, MAX_LAYERS));
	uint32_t widest = draw_size(draw, cbrt(work) * 2) + 4, batch = ONE_OF(draw, 1, 1, 1, 3);
	uint32_t m = draw_size(draw, work / (widest + 32) / widest / count / batch);
	struct operation op = { .count = count, .mlp = true };
	struct trial *layer = op.layers;

	if (kind >= WEIGHTS_GGUF)
		kind = ONE_OF(draw, WEIGHTS_QUANTIZED, WEIGHTS_BF16);
	*layer = (struct trial){ .kind = kind, .conv.matmul = { .m = m, .batch = batch } };
	trial_draw_weights(draw, layer, draw_size(draw, widest), draw_int(draw, 1, widest));
	trial_draw_input(draw, layer);

	for (; layer < op.layers + count - 1; layer++) {
		struct npu_output *y = &layer->conv.matmul.y;

		trial_draw_stages(draw, layer, true);
		y->data = draw_bytes(draw, batch * m * ref_row_bytes(y->type, layer->weights.n));
		layer[1] = draw_next_layer(draw, layer,
					   ONE_OF(draw, 32, draw_size(draw, widest), widest));
	}
	trial_draw_stages(draw, layer, false);
	finish(draw, &op);
	return op;
}

struct operation draw_operation(struct draw *draw, uint32_t work)
{
	enum weights_kind kind = draw_int(draw, 0, NR_WEIGHTS_KINDS - 1);

	if (one_in(draw, 4))
		return draw_convolution(draw, kind, work);
	return one_in(draw, 3) ? draw_mlp(draw, kind, work) : draw_matmul(draw, kind, work);
}

const struct npu_weights_desc *operation_sources(const struct operation *op)
{
	return op->layers->kind == WEIGHTS_ORDINARY ? NULL : op->sources;
}

struct npu_conv2d_desc operation_conv(const struct operation *op)
{
	return (struct npu_conv2d_desc){ op->layers->conv.window, op->descs[0] };
}

int operation_pack(struct npu_device *dev, struct operation *op)
{
	int err = 0;

	for (int i = 0; operation_sources(op) && i < op->count && !err; i++)
		err = npu_weights_create(dev, &op->sources[i], &op->descs[i].weights);
	return err;
}

void operation_free_weights(struct operation *op)
{
	for (int i = 0; i < op->count; i++) {
		npu_weights_destroy(op->descs[i].weights);
		op->descs[i].weights = NULL;
	}
}

int operation_record(const struct operation *op, struct npu_program *program)
{
	struct npu_conv2d_desc conv = operation_conv(op);

	if (op->mlp)
		return npu_record_mlp(program, op->descs, op->count);
	if (is_conv(op->layers))
		return npu_record_conv2d(program, &conv);
	return npu_record_matmul(program, op->descs);
}

/* There is no query for an MLP. */
static int ask_if_supported(struct npu_device *dev, const struct operation *op)
{
	struct npu_conv2d_desc conv = operation_conv(op);

	if (op->mlp)
		return 0;
	if (is_conv(op->layers))
		return npu_conv2d_supported(dev, &conv, operation_sources(op));
	return npu_matmul_supported(dev, op->descs, operation_sources(op));
}

static int run_on_device(struct draw *draw, const struct operation *op)
{
	struct npu_conv2d_desc conv = operation_conv(op);

	if (op->mlp)
		return RUN_DRAWN(draw, mlp, op->descs, op->count);
	if (is_conv(op->layers))
		return RUN_DRAWN(draw, conv2d, &conv);
	return RUN_DRAWN(draw, matmul, op->descs);
}

int operation_run_reference(const struct operation *op)
{
	int err = 0;

	for (int i = 0; i < op->count && !err; i++) {
		const struct npu_weights_desc *source = operation_sources(op) ? &op->sources[i] :
										NULL;
		struct npu_conv2d_desc conv = op->layers[i].conv;

		if (i == op->count - 1)
			conv.matmul.y = op->result.expected;
		err = is_conv(op->layers) ? ref_conv2d(&conv, source) :
					    ref_matmul(&conv.matmul, source);
	}
	return err;
}

bool outcome_matches(int err, int expected_err, const struct result *result)
{
	if (err == expected_err)
		return err || result_matches(result);
	printf("# the call returned %d, not %d: %s\n", err, expected_err,
	       err ? npu_last_error() : "no message");
	return false;
}

bool operation_is_right(const struct draw *draw, const struct operation *op, int err,
			int expected_err)
{
	if (outcome_matches(err, expected_err, &op->result))
		return true;
	for (int i = 0; i < op->count; i++)
		trial_show(draw, &op->layers[i]);
	return false;
}

bool operation_passes(struct draw *draw, struct operation op)
{
	int expected_err = operation_run_reference(&op);
	int err = ask_if_supported(draw->dev, &op);

	if (!err)
		err = operation_pack(draw->dev, &op);
	if (!err)
		err = run_on_device(draw, &op);
	operation_free_weights(&op);
	return operation_is_right(draw, &op, err, expected_err);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Random shapes, layouts, types and stages give the reference's bits, and write
 * nothing else. Since the reference knows nothing of the device, this also shows
 * that instruction set, thread count and geometry change no result.
 *
 * NPU_TEST_SEED=N starts from another seed. A failure names the one to rerun it first.
 */
#include <inttypes.h>

#include "common/draw_fixture.h"

/* The guest's CPU is emulated, so there the references get fewer and smaller cases. */
#define GUEST_CASES 100
#define SIM_CASES   500
#define MAX_LAYERS  8

/* @work is the most multiply-accumulates that the case should have. */
typedef bool case_fn(struct draw *draw, enum weights_kind kind, uint32_t work);

static bool cases_pass(struct draw *draw, case_fn *passes, enum weights_kind kind)
{
	const char *first = getenv("NPU_TEST_SEED");
	uint64_t seed = first ? strtoull(first, NULL, 0) : 1;
	bool sim = is_sim(draw->dev);

	for (int i = 0; i < (sim ? SIM_CASES : GUEST_CASES); i++, seed++) {
		uint32_t work = sim ? 1 << 19 : 1 << 16;

		draw_begin(draw, seed * (NR_WEIGHTS_KINDS + 1) + kind);
		if (one_in(draw, 25))
			work *= 32;
		if (!passes(draw, kind < NR_WEIGHTS_KINDS ? (int)kind : draw_int(draw, 0, kind - 1),
			    work)) {
			printf("# failed with NPU_TEST_SEED=%" PRIu64 "\n", seed);
			return false;
		}
	}
	return true;
}

#define ANY_WEIGHTS NR_WEIGHTS_KINDS

/* Each element of an operand costs the reference about this many multiply-accumulates. */
#define ELEMENT_WORK 8

static bool matmul_passes(struct draw *draw, enum weights_kind kind, uint32_t work)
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
	return trial_passes(draw, &trial);
}

TEST_F(ops, integer_weights_match_the_reference)
{
	ASSERT_TRUE(cases_pass(&self->draw, matmul_passes, WEIGHTS_INTEGER));
}

TEST_F(ops, grouped_weights_match_the_reference)
{
	ASSERT_TRUE(cases_pass(&self->draw, matmul_passes, WEIGHTS_GROUPED));
}

TEST_F(ops, gguf_weights_match_the_reference)
{
	ASSERT_TRUE(cases_pass(&self->draw, matmul_passes, WEIGHTS_GGUF));
}

TEST_F(ops, weights_quantized_by_the_device_match_the_reference)
{
	ASSERT_TRUE(cases_pass(&self->draw, matmul_passes, WEIGHTS_QUANTIZED));
}

TEST_F(ops, bf16_weights_match_the_reference)
{
	ASSERT_TRUE(cases_pass(&self->draw, matmul_passes, WEIGHTS_BF16));
}

TEST_F(ops, an_ordinary_right_hand_side_matches_the_reference)
{
	ASSERT_TRUE(cases_pass(&self->draw, matmul_passes, WEIGHTS_ORDINARY));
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

static bool convolution_passes(struct draw *draw, enum weights_kind kind, uint32_t work)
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
	return trial_passes(draw, &trial);
}

TEST_F(ops, integer_convolutions_match_the_reference)
{
	ASSERT_TRUE(cases_pass(&self->draw, convolution_passes, WEIGHTS_INTEGER));
}

TEST_F(ops, convolutions_of_any_type_match_the_reference)
{
	ASSERT_TRUE(cases_pass(&self->draw, convolution_passes, ANY_WEIGHTS));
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

static int run_chained(struct draw *draw, const struct trial *layers, int count,
		       struct npu_output y)
{
	struct npu_matmul_desc descs[MAX_LAYERS];
	int err;

	for (int i = 0; i < count; i++) {
		descs[i] = layers[i].conv.matmul;
		descs[i].y.data = NULL;
		if (i > 0) {
			descs[i].m = 0;
			descs[i].batch = 0;
			descs[i].x = (struct npu_input){};
		}
		MUST(npu_weights_create(draw->dev, &layers[i].weights, &descs[i].weights));
	}
	descs[count - 1].y = y;
	err = RUN_DRAWN(draw, mlp, descs, count);
	for (int i = 0; i < count; i++)
		npu_weights_destroy(descs[i].weights);
	return err;
}

static bool mlp_passes(struct draw *draw, enum weights_kind kind, uint32_t work)
{
	int count = ONE_OF(draw, 2, 3, draw_int(draw, 1, MAX_LAYERS)), expected_err = 0;
	uint32_t widest = draw_size(draw, cbrt(work) * 2) + 4, batch = ONE_OF(draw, 1, 1, 1, 3);
	uint32_t m = draw_size(draw, work / (widest + 32) / widest / count / batch);
	struct trial layers[MAX_LAYERS] = {
		{ .kind = kind < WEIGHTS_GGUF ? (int)kind :
						ONE_OF(draw, WEIGHTS_QUANTIZED, WEIGHTS_BF16),
		  .conv.matmul = { .m = m, .batch = batch } },
	};
	struct result result;

	trial_draw_weights(draw, &layers[0], draw_size(draw, widest), draw_int(draw, 1, widest));
	trial_draw_input(draw, &layers[0]);
	for (int i = 0; i < count; i++) {
		struct npu_matmul_desc *desc = &layers[i].conv.matmul;
		uint32_t n = layers[i].weights.n;

		trial_draw_stages(draw, &layers[i], i + 1 < count);
		if (i + 1 < count) {
			desc->y.data = draw_bytes(draw, batch * m * ref_row_bytes(desc->y.type, n));
			layers[i + 1] =
				draw_next_layer(draw, &layers[i],
						ONE_OF(draw, 32, draw_size(draw, widest), widest));
		} else {
			result = draw_result(draw, desc->y, m, n, batch);
			desc->y = result.expected;
		}
		expected_err = expected_err ?: ref_matmul(desc, &layers[i].weights);
	}

	if (outcome_matches(run_chained(draw, layers, count, result.actual), expected_err, &result))
		return true;
	for (int i = 0; i < count; i++)
		trial_show(draw, &layers[i]);
	return false;
}

TEST_F(ops, an_mlp_matches_its_layers_taken_one_by_one)
{
	ASSERT_TRUE(cases_pass(&self->draw, mlp_passes, ANY_WEIGHTS));
}

/* A float matrix that the reference can go through in about @work steps. */
static struct shape draw_float_shape(struct draw *draw, uint32_t work)
{
	struct shape shape = { .type = draw_float_type(draw), .items = 1 };

	shape.columns = draw_size(draw, work / 32);
	shape.rows = one_in(draw, 32) ? 0 : draw_size(draw, work / 16 / (shape.columns + 4));
	return shape;
}

static bool column_sums_pass(struct draw *draw, enum weights_kind kind, uint32_t work)
{
	struct shape shape = draw_float_shape(draw, work);
	struct npu_output y = { .type = NPU_F32, .flags = ONE_OF(draw, 0, NPU_ACCUMULATE) };
	struct result result = draw_result(draw, y, 1, shape.columns, 1);
	struct npu_column_sums_desc desc = {
		.m = shape.rows,
		.n = shape.columns,
		.x = draw_matrix(draw, shape, 1),
		.y = result.expected,
	};

	if (one_in(draw, 2))
		desc.x.scale = -draw_scale(draw, 0.01f);
	ref_column_sums(&desc);
	desc.y = result.actual;
	return outcome_matches(RUN_DRAWN(draw, column_sums, &desc), 0, &result);
}

TEST_F(ops, column_sums_match_the_reference)
{
	ASSERT_TRUE(cases_pass(&self->draw, column_sums_pass, ANY_WEIGHTS));
}

static struct npu_input as_input(struct npu_output output)
{
	return (struct npu_input){ .data = output.data,
				   .type = output.type,
				   .stride = output.stride };
}

static bool activation_grad_passes(struct draw *draw, enum weights_kind kind, uint32_t work)
{
	struct shape shape = draw_float_shape(draw, work / 4);
	struct npu_activation_grad_desc desc = { .m = shape.rows, .n = shape.columns };
	struct npu_output dx = { .type = draw_float_type(draw) };
	bool in_place = one_in(draw, 3);
	struct result result;

	if (dx.type == NPU_F32 && one_in(draw, 3))
		dx.flags = NPU_ACCUMULATE;
	result = draw_result(draw, dx, desc.m, desc.n, 1);
	trial_draw_activation(draw, &desc.activation, &desc.min, &desc.max);
	desc.x = draw_matrix(draw, shape, ONE_OF(draw, 1, 2, 8) / 2.0f);
	shape.type = draw_float_type(draw);

	desc.dy = in_place ? as_input(result.expected) : draw_matrix(draw, shape, 1);
	desc.dx = result.expected;
	ref_activation_grad(&desc);
	if (in_place)
		desc.dy = as_input(result.actual);
	desc.dx = result.actual;
	return outcome_matches(RUN_DRAWN(draw, activation_grad, &desc), 0, &result);
}

TEST_F(ops, activation_gradients_match_the_reference)
{
	ASSERT_TRUE(cases_pass(&self->draw, activation_grad_passes, ANY_WEIGHTS));
}

TEST_HARNESS_MAIN

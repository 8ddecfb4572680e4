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
#include "common/process.h"

/* The guest's CPU is emulated, so there the references get fewer and smaller cases. */
#define GUEST_CASES 100
#define SIM_CASES   500

/* @work is the most multiply-accumulates that the case should have. */
typedef bool case_fn(struct draw *draw, enum weights_kind kind, uint32_t work);

static bool cases_pass(struct draw *draw, case_fn *passes, enum weights_kind kind)
{
	uint64_t seed = number_from_environment("NPU_TEST_SEED", 1);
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

static bool matmul_passes(struct draw *draw, enum weights_kind kind, uint32_t work)
{
	return operation_passes(draw, draw_matmul(draw, kind, work));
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

static bool convolution_passes(struct draw *draw, enum weights_kind kind, uint32_t work)
{
	return operation_passes(draw, draw_convolution(draw, kind, work));
}

TEST_F(ops, integer_convolutions_match_the_reference)
{
	ASSERT_TRUE(cases_pass(&self->draw, convolution_passes, WEIGHTS_INTEGER));
}

TEST_F(ops, convolutions_of_any_type_match_the_reference)
{
	ASSERT_TRUE(cases_pass(&self->draw, convolution_passes, ANY_WEIGHTS));
}

static bool mlp_passes(struct draw *draw, enum weights_kind kind, uint32_t work)
{
	return operation_passes(draw, draw_mlp(draw, kind, work));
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

// SPDX-License-Identifier: GPL-2.0-or-later
/* The cases on which other NPU stacks have gone wrong, and the ends of every range. */
#include "common/draw_fixture.h"

/* Runs a product whose weights are packed for the occasion, or with !@packed used as they are. */
static int multiply(struct npu_device *dev, struct npu_matmul_desc desc,
		    struct npu_weights_desc weights, bool packed)
{
	int err;

	desc.m = desc.m ?: 1;
	desc.k = weights.k;
	desc.n = weights.n;
	if (packed)
		MUST(npu_weights_create(dev, &weights, &desc.weights));
	else
		desc.w = (struct npu_input){ .data = weights.data, .type = weights.type };
	err = npu_matmul(dev, &desc);
	npu_weights_destroy(desc.weights);
	return err;
}

static void *filled(struct draw *draw, size_t size, int byte)
{
	return memset(draw_bytes(draw, size), byte, size);
}

/* Whether @k times @x times @w is @expected: by every way there, with few rows and with many. */
static bool constant_sum_is(struct draw *draw, uint32_t k, enum npu_type x_type, int x,
			    enum npu_type w_type, int w, int expected)
{
	enum {
		MOST_ROWS = 37,
		N = 70
	};
	struct npu_matmul_desc desc = { .x = { filled(draw, MOST_ROWS * k, x), x_type } };
	struct npu_weights_desc weights = { w_type, k, N, .data = filled(draw, k * N, w) };
	float y[MOST_ROWS * N];

	desc.y = (struct npu_output){ y, NPU_F32 };
	for (int way = 0; way < 6; way++) {
		desc.m = way % 2 ? MOST_ROWS : 1;
		weights.group = way / 2 == 2 ? 32 : 0;
		memset(y, 0, sizeof(y));
		MUST(multiply(draw->dev, desc, weights, way / 2));
		for (size_t i = 0; i < desc.m * N; i++) {
			if (y[i] != expected) {
				printf("# way %d gives %f\n", way, y[i]);
				return false;
			}
		}
	}
	return true;
}

TEST_F(ops, pair_sums_do_not_saturate_at_16_bits)
{
	EXPECT_TRUE(constant_sum_is(&self->draw, 2, NPU_U8, 255, NPU_S8, 127, 64770));
	EXPECT_TRUE(constant_sum_is(&self->draw, 2, NPU_S8, 127, NPU_U8, 255, 64770));
	EXPECT_TRUE(constant_sum_is(&self->draw, 64, NPU_U8, 255, NPU_S8, -128, -2088960));
	EXPECT_TRUE(constant_sum_is(&self->draw, 64, NPU_U8, 255, NPU_U8, 255, 4161600));
}

TEST_F(ops, minus_128_keeps_its_sign_on_either_side)
{
	EXPECT_TRUE(constant_sum_is(&self->draw, 32, NPU_S8, -128, NPU_S8, -1, 4096));
	EXPECT_TRUE(constant_sum_is(&self->draw, 32, NPU_S8, -1, NPU_S8, -128, 4096));
	EXPECT_TRUE(constant_sum_is(&self->draw, 32, NPU_S8, -128, NPU_S8, -128, 524288));
}

TEST_F(ops, the_two_roundings_differ_where_they_should)
{
	/* In float64 these two make the multiplier 1583594044 with a shift of 9. */
	const float x_scale = 0x1.0cp-6f, w_scale = 0x1.68a714p-4f;
	const int8_t zero = 0;
	const int32_t sum = 7984;
	int8_t y;
	struct npu_weights_desc weights = { NPU_S8, 1, 1, .data = &zero, .scale = w_scale };
	struct npu_matmul_desc desc = {
		.x = { &zero, NPU_S8, .scale = x_scale },
		.y = { &y, NPU_S8 },
		.bias = &sum,
	};

	ASSERT_EQ(1583594044, llround(ldexp((double)x_scale * w_scale, 31 + 9)));
	ASSERT_EQ(0, multiply(self->dev, desc, weights, true));
	EXPECT_EQ(11, y);
	desc.rounding = NPU_ROUND_GEMMLOWP;
	ASSERT_EQ(0, multiply(self->dev, desc, weights, true));
	EXPECT_EQ(12, y);
}

TEST_F(ops, sizes_beside_each_tile_and_page_boundary_are_exact)
{
	static const uint32_t boundaries[] = { 1,  4,	8,   12,  16,	32,  48,
					       64, 128, 256, 384, 1024, 4096 };
	struct draw *draw = &self->draw;
	unsigned int seed = 0;

	for (size_t b = 0; b < ARRAY_SIZE(boundaries); b++) {
		/* Three sizes, along each of three axes, for each kind of weights. */
		for (int i = 0; i < 9 * NR_WEIGHTS_KINDS; i++) {
			uint32_t mkn[] = { 1, 1, 1 };
			struct trial trial;

			/* The emulated CPU leaves out most of the largest. */
			if (boundaries[b] > 256 && !is_sim(self->dev) && i >= 9)
				break;
			draw_begin(draw, seed++);
			for (int axis = 0; axis < 3; axis++)
				mkn[axis] = draw_size(draw, boundaries[b] > 64 ? 3 : 9);
			mkn[i / 3 % 3] = boundaries[b] + i % 3 - 1;
			trial = trial_of_shape(draw, i / 9, mkn[0], mkn[1], mkn[2], 1);
			ASSERT_TRUE(operation_passes(draw, operation_of(draw, &trial)));
		}
	}
}

TEST_F(ops, the_largest_k_and_n_are_exact)
{
	enum {
		LIMIT = 1 << 20
	};
	struct npu_weights_desc weights = { NPU_S8, LIMIT, 1,
					    .data = draw_bytes(&self->draw, LIMIT) };
	struct npu_matmul_desc desc = { .x = { filled(&self->draw, LIMIT, -3), NPU_S8 } };
	int32_t *y = draw_bytes(&self->draw, LIMIT * sizeof(*y));
	const int8_t *w = weights.data;
	int32_t sum = 0, wrong = 0;

	desc.y = (struct npu_output){ y, NPU_S32 };
	ASSERT_EQ(0, multiply(self->dev, desc, weights, true));
	for (size_t i = 0; i < LIMIT; i++)
		sum += -3 * w[i];
	EXPECT_EQ(sum, ref_load_integer(NPU_S32, y, 0));

	weights.k = 1;
	weights.n = LIMIT;
	ASSERT_EQ(0, multiply(self->dev, desc, weights, true));
	for (size_t j = 0; j < LIMIT; j++)
		wrong += ref_load_integer(NPU_S32, y, j) != -3 * w[j];
	EXPECT_EQ(0, wrong);
}

/* The same place as @pointer, in the foreign arena instead of the device's. */
static const void *mirrored(const struct draw *draw, const void *pointer)
{
	return pointer ? draw->foreign.start + ((const char *)pointer - draw->device.start) : NULL;
}

TEST_F(ops, large_weights_pack_alike_whole_and_in_staged_pieces)
{
	struct draw *draw = &self->draw;

	for (int seed = 0; seed < (is_sim(self->dev) ? 20 : 1); seed++) {
		struct trial trial = { .kind = seed % WEIGHTS_ORDINARY };
		struct npu_weights_desc *weights = &trial.weights;
		struct npu_matmul_desc desc = { .x.type = NPU_F32, .y.type = NPU_F32 };
		uint32_t k = trial.kind >= WEIGHTS_QUANTIZED ? 2001 : 7424;
		float whole[3100], pieces[3100];

		draw_begin(draw, seed);
		draw->recorded = true;
		draw->wild = false;
		trial_draw_weights(draw, &trial, k, ONE_OF(draw, 2304 + 33, 2304 + 301, 3072 + 7));
		desc.x = draw_matrix(draw, (struct shape){ NPU_F32, 1, k, 1 }, 1);
		desc.y.data = whole;
		ASSERT_EQ(0, multiply(self->dev, desc, *weights, true));

		memcpy(draw->foreign.start, draw->device.start, draw->device.used);
		weights->data = mirrored(draw, weights->data);
		weights->scales = mirrored(draw, weights->scales);
		weights->zero_points = mirrored(draw, weights->zero_points);
		weights->offsets = mirrored(draw, weights->offsets);
		desc.y.data = pieces;
		ASSERT_EQ(0, multiply(self->dev, desc, *weights, true));
		ASSERT_EQ(0, memcmp(whole, pieces, weights->n * sizeof(float)));
	}
}

TEST_F(ops, padding_larger_than_the_image_is_exact)
{
	for (int kind = 0; kind < NR_WEIGHTS_KINDS; kind++) {
		struct trial trial = {
			.kind = kind,
			.conv.window = { .height = 1,
					 .width = 2,
					 .kernel_h = 3,
					 .kernel_w = 2,
					 .stride_h = 4096,
					 .stride_w = 1024,
					 .dilation_h = 2048,
					 .dilation_w = 4096,
					 .pad_top = 4096,
					 .pad_left = 4096,
					 .pad_bottom = 4096,
					 .pad_right = 4096 },
		};

		draw_begin(&self->draw, kind);
		trial_draw_weights(&self->draw, &trial, 3 * 2 * 16, 5);
		trial_draw_input(&self->draw, &trial);
		trial_draw_stages(&self->draw, &trial, false);
		EXPECT_TRUE(operation_passes(&self->draw, operation_of(&self->draw, &trial)));
	}
}

TEST_F(ops, only_a_final_sum_past_int32_overflows)
{
	/* 33025 * 255 * 255 is 33022 short of INT32_MAX. */
	enum {
		K = 33025
	};
	uint8_t *x = filled(&self->draw, 6 * K, 255), *w = filled(&self->draw, 6 * K, 255);
	struct npu_weights_desc weights = { NPU_U8, K, 1, .data = w };
	int32_t y, bias = 33022;
	struct npu_matmul_desc desc = { .x = { x, NPU_U8 }, .y = { &y, NPU_S32 }, .bias = &bias };

	for (int packed = 0; packed < 2; packed++) {
		weights.k = K;
		bias = 33022;
		ASSERT_EQ(0, multiply(self->dev, desc, weights, packed));
		EXPECT_EQ(INT32_MAX, y);
		bias++;
		EXPECT_EQ(-EOVERFLOW, multiply(self->dev, desc, weights, packed));
		EXPECT_TRUE(error_says("overflow"));

		weights.k = K + 1;
		bias = 0;
		EXPECT_EQ(-EOVERFLOW, multiply(self->dev, desc, weights, packed));
		bias = -65025;
		ASSERT_EQ(0, multiply(self->dev, desc, weights, packed));
		EXPECT_EQ(K * 255 * 255, y);

		/* Wrapped to 32 bits, this sum would look small. */
		weights.k = 2 * K + 2;
		EXPECT_EQ(-EOVERFLOW, multiply(self->dev, desc, weights, packed));
	}

	/* The first half of this sum is past 2^31, and the second takes it all back. */
	memset(w + 3 * K, 1, 3 * K);
	weights.k = 6 * K;
	weights.zero_point = 128;
	bias = 7;
	ASSERT_EQ(0, multiply(self->dev, desc, weights, true));
	EXPECT_EQ(7, y);
}

TEST_F(ops, overflow_fails_whatever_the_output)
{
	const int8_t one = 1, minus_one = -1;
	struct npu_weights_desc weights = { NPU_S8, 1, 1, .data = &minus_one };
	int32_t y = INT32_MIN + 1, bias = INT32_MIN;
	struct npu_matmul_desc desc = { .x = { &one, NPU_S8 },
					.y = { &y, NPU_S32, NPU_ACCUMULATE } };

	ASSERT_EQ(0, multiply(self->dev, desc, weights, true));
	EXPECT_EQ(INT32_MIN, y);
	EXPECT_EQ(-EOVERFLOW, multiply(self->dev, desc, weights, true));

	desc.y.flags = 0;
	desc.bias = &bias;
	for (desc.y.type = NPU_S8; desc.y.type <= NPU_BF16; desc.y.type++)
		EXPECT_EQ(-EOVERFLOW, multiply(self->dev, desc, weights, true));
}

static uint32_t bf16_dot_bits(struct npu_device *dev, uint32_t k, const float *x, const float *w)
{
	uint32_t y;

	MUST(multiply(dev, (struct npu_matmul_desc){ .x = { x, NPU_F32 }, .y = { &y, NPU_F32 } },
		      (struct npu_weights_desc){ NPU_F32, k, 1, .data = w }, true));
	return y;
}

TEST_F(ops, bf16_sums_have_one_order_one_nan_and_no_denormals)
{
	const float ones[] = { 1, 1, 1, 1 };

	/* Only if element 3 comes before element 2 does that 1 survive. */
	EXPECT_EQ(0x3f800000,
		  bf16_dot_bits(self->dev, 4, (float[]){ 0x1p30f, 0, 1, -0x1p30f }, ones));
	EXPECT_EQ(0x7fc00000, bf16_dot_bits(self->dev, 2, (float[]){ INFINITY, -INFINITY }, ones));
	EXPECT_EQ(0x7fc00000, bf16_dot_bits(self->dev, 1, (float[]){ -nanf("0x1234") }, ones));
	EXPECT_EQ(0xff800000, bf16_dot_bits(self->dev, 3, (float[]){ 1, 2, -INFINITY }, ones));
	EXPECT_EQ(0, bf16_dot_bits(self->dev, 1, (float[]){ 0x1p-127f }, (float[]){ 0x1p100f }));
	EXPECT_EQ(0, bf16_dot_bits(self->dev, 1, (float[]){ 0x1p-64f }, (float[]){ 0x1p-63f }));
	EXPECT_EQ(0x800000,
		  bf16_dot_bits(self->dev, 1, (float[]){ 0x1p-63f }, (float[]){ 0x1p-63f }));
}

TEST_F(ops, an_mlp_moves_only_its_input_weights_and_output)
{
	enum {
		M = 1000,
		LAYERS = 4
	};
	static const uint32_t widths[LAYERS + 1] = { 48, 64, 48, 32, 16 };
	struct npu_matmul_desc layers[LAYERS] = {};
	uint64_t macs = 0, weight_bytes = 0;
	struct npu_stats before, after;

	for (int i = 0; i < LAYERS; i++) {
		struct npu_weights_desc weights = { NPU_S8, widths[i], widths[i + 1] };
		struct npu_weights_info info;

		weights.data = draw_bytes(&self->draw, weights.k * weights.n);
		MUST(npu_weights_create(self->dev, &weights, &layers[i].weights));
		MUST(npu_weights_get_info(layers[i].weights, &info));
		layers[i].y = (struct npu_output){ .type = NPU_S8, .scale = 512 };
		layers[i].activation = NPU_ACT_RELU;
		macs += M * weights.k * weights.n;
		weight_bytes += info.bytes;
	}
	layers[0].m = M;
	layers[0].x = (struct npu_input){ draw_bytes(&self->draw, M * widths[0]), NPU_S8 };
	layers[LAYERS - 1].y.data = draw_bytes(&self->draw, M * widths[LAYERS]);

	MUST(npu_get_stats(self->dev, &before));
	ASSERT_EQ(0, npu_mlp(self->dev, layers, LAYERS));
	MUST(npu_get_stats(self->dev, &after));
	EXPECT_EQ(1, after.jobs - before.jobs);
	EXPECT_EQ(macs, after.macs - before.macs);
	EXPECT_EQ(M * widths[0], after.read_bytes - before.read_bytes);
	EXPECT_EQ(M * widths[LAYERS], after.write_bytes - before.write_bytes);
	EXPECT_EQ(weight_bytes, after.weight_sram_bytes - before.weight_sram_bytes +
					after.weight_link_bytes - before.weight_link_bytes);
}

TEST_F(ops, a_convolution_reads_its_image_once)
{
	enum {
		SIDE = 20,
		INPUTS = 24,
		OUTPUTS = 40
	};
	struct npu_weights_desc weights = { NPU_S8, 9 * INPUTS, OUTPUTS };
	struct npu_conv2d_desc conv = {
		.window = { SIDE, SIDE, 3, 3, .pad_top = 1, .pad_left = 1, .pad_bottom = 1,
			    .pad_right = 1 },
		.matmul.x = { draw_bytes(&self->draw, SIDE * SIDE * INPUTS), NPU_U8 },
		.matmul.y = { draw_bytes(&self->draw, SIDE * SIDE * OUTPUTS), NPU_U8 },
	};
	struct npu_stats before, after;

	weights.data = draw_bytes(&self->draw, weights.k * weights.n);
	MUST(npu_weights_create(self->dev, &weights, &conv.matmul.weights));
	MUST(npu_get_stats(self->dev, &before));
	ASSERT_EQ(0, npu_conv2d(self->dev, &conv));
	MUST(npu_get_stats(self->dev, &after));
	EXPECT_EQ(SIDE * SIDE * INPUTS, after.read_bytes - before.read_bytes);
	EXPECT_EQ(SIDE * SIDE * OUTPUTS, after.write_bytes - before.write_bytes);
}

TEST_HARNESS_MAIN

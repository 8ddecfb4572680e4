// SPDX-License-Identifier: GPL-2.0-or-later
/* What the device does not compute is refused by name, by the query and the call alike. */
#include <ref/weights.h>

#include "common/draw_fixture.h"

enum {
	M = 2,
	K = 256,
	N = 3
};

#define MAX_ROWS    (1U << 28)
#define MAX_COLUMNS (1U << 20)
#define MAX_BATCH   (1U << 24)
#define MAX_WINDOW  4096

static bool refused(int err, int expected_err, const char *name)
{
	if (err == expected_err)
		return error_says(name);
	printf("# %s: got %d, not %d: %s\n", name, err, expected_err, npu_last_error());
	return false;
}

/* The field that Documentation/operations.rst rules out first, or NULL if it allows the product. */
static const char *culprit(const struct npu_matmul_desc *desc,
			   const struct npu_weights_desc *weights)
{
	enum ref_sum sum = ref_sum_of(weights);
	bool plain = ref_is_8_bit(desc->x.type) && sum == REF_SUM_INTEGER;
	bool byte_output = ref_is_8_bit(desc->y.type), raw = desc->y.type == NPU_S32;

	if (desc->x.type == NPU_S32 || desc->x.type > NPU_BF16)
		return "x.type";
	if (desc->y.type > NPU_BF16)
		return "y.type";
	if (desc->y.flags && !raw && desc->y.type != NPU_F32)
		return "ACCUMULATE";
	if (desc->activation == NPU_ACT_TABLE && !byte_output)
		return "TABLE";
	if (desc->quantize && (!ref_is_float(desc->x.type) || sum == REF_SUM_BF16))
		return "quantize";
	if (desc->quantize == NPU_QUANTIZE_GROUP && sum != REF_SUM_BLOCK)
		return "quantize";
	if (desc->bias_type == NPU_S32 && !plain)
		return "bias_type";
	if (raw && (!plain || desc->bias_type == NPU_F32 || desc->activation > NPU_ACT_RELU))
		return "y.type S32";
	if (desc->rounding && (!plain || !byte_output || desc->bias_type == NPU_F32 ||
			       (desc->activation > NPU_ACT_CLAMP && !desc->table)))
		return "GEMMLOWP";
	return NULL;
}

/* Takes the next digit, in base @choices, off @index. */
static int digit(unsigned int *index, unsigned int choices)
{
	int value = *index % choices;

	*index /= choices;
	return value;
}

/* Sets the types and stages of @desc to combination @index. Returns false past the last. */
static bool set_combination(struct npu_matmul_desc *desc, unsigned int index, const void *memory)
{
	static const enum npu_type bias_types[] = { 0, NPU_S32, NPU_F32 };

	desc->x.type = NPU_S8 + digit(&index, NPU_S4);
	desc->y.type = NPU_S8 + digit(&index, NPU_S4);
	desc->y.flags = digit(&index, 2) * NPU_ACCUMULATE;
	desc->bias_type = bias_types[digit(&index, 3)];
	desc->activation = digit(&index, NPU_ACT_TABLE + 1);
	desc->rounding = digit(&index, NPU_ROUND_GEMMLOWP + 1);
	desc->quantize = digit(&index, NPU_QUANTIZE_TENSOR_U8 + 1);
	desc->bias = desc->bias_type ? memory : NULL;
	desc->table = desc->activation == NPU_ACT_TABLE ? memory : NULL;
	desc->max = desc->activation == NPU_ACT_CLAMP ? 6 : 0;
	return !index;
}

static bool combination_holds(struct npu_device *dev, struct npu_matmul_desc desc,
			      const struct npu_weights_desc *weights)
{
	uint32_t actual[M * N] = { 1, 2, 3 }, expected[M * N] = { 1, 2, 3 };
	const char *name = culprit(&desc, weights);
	int answer = npu_matmul_supported(dev, &desc, NULL), err;

	desc.y.data = actual;
	err = npu_matmul(dev, &desc);
	if (name && !refused(err, -EOPNOTSUPP, name))
		return false;
	desc.y.data = expected;
	return answer == err && (name || (!err && !ref_matmul(&desc, weights))) &&
	       !memcmp(actual, expected, sizeof(actual));
}

TEST_F(ops, every_combination_computes_or_is_refused_by_name)
{
	/* These bytes are modest numbers as any type. */
	uint8_t *memory = alloc_or_fail(self->dev, 4 * K * N);
	/* The emulated CPU takes a sample, with a step that is prime to every digit's base. */
	unsigned int step = is_sim(self->dev) ? 1 : 23;
	const struct npu_weights_desc formats[] = {
		{ NPU_S8 },
		{ NPU_U8 },
		{ NPU_S4 },
		{ NPU_U4 },
		{ NPU_S8, .group = 32 },
		{ NPU_U4, .group = 64 },
		{ NPU_F32 },
		{ NPU_F16, .store = NPU_S8 },
		{ NPU_BF16, .store = NPU_S4, .group = 128 },
		{ NPU_Q8_0 },
		{ NPU_Q4_0 },
		{ NPU_Q5_0 },
		{ NPU_Q4_K },
		{ NPU_Q5_K },
		{ NPU_Q6_K },
	};

	for (size_t i = 0; i < 4 * K * N; i++)
		memory[i] = draw_int(&self->draw, 0x38, 0x3f);

	for (size_t f = 0; f < ARRAY_SIZE(formats); f++) {
		struct trial trial = { .weights = formats[f],
				       .conv.matmul = { .m = M, .x.data = memory } };
		struct npu_matmul_desc *desc = &trial.conv.matmul;

		trial.weights.k = K;
		trial.weights.n = N;
		trial.weights.data = memory;
		MUST(npu_weights_create(self->dev, &trial.weights, &desc->weights));
		for (unsigned int i = f % step; set_combination(desc, i, memory); i += step) {
			bool holds = combination_holds(self->dev, *desc, &trial.weights);

			if (!holds)
				trial_show(&self->draw, &trial);
			ASSERT_TRUE(holds);
		}
		npu_weights_destroy(desc->weights);
	}
}

static const struct npu_conv2d_desc small_conv = {
	.window = { .height = 1, .width = 1, .kernel_h = 1, .kernel_w = 1 },
	.matmul = { .k = 1, .n = 1, .x.type = NPU_S8, .w.type = NPU_S8, .y.type = NPU_S32 },
};

/* What the query says of a small convolution, or of a matmul, after these assignments to it. */
#define QUERY(dev, op, object, ...)                          \
	({                                                   \
		struct npu_conv2d_desc conv = small_conv;    \
		struct npu_matmul_desc *desc = &conv.matmul; \
		struct npu_window *window = &conv.window;    \
		(void)desc, (void)window, __VA_ARGS__;       \
		npu_##op##_supported(dev, object, NULL);     \
	})
#define MATMUL_WITH(dev, ...) QUERY(dev, matmul, desc, desc->m = 1, __VA_ARGS__)
#define CONV_WITH(dev, ...)   QUERY(dev, conv2d, &conv, __VA_ARGS__)

struct limit {
	const char *name;
	size_t offset;
	uint32_t max;
};

/* clang-format off */
#define MATMUL_LIMIT(field, max) { #field, offsetof(struct npu_matmul_desc, field), max }
#define WINDOW_LIMIT(field, max) { "window." #field, offsetof(struct npu_window, field), max }
/* clang-format on */

static void set_field(void *object, const struct limit *limit, uint32_t value)
{
	memcpy(object + limit->offset, &value, sizeof(value));
}

/* One more than the limit, and values that would be valid if cut to 8, 16 or 31 bits. */
static uint32_t excess(const struct limit *limit, int which)
{
	const uint32_t values[] = { limit->max + 1, 0x101, 0x10001, 0x80000001, UINT32_MAX };

	return MAX(values[which], limit->max + 1);
}

#define NR_EXCESSES 5

TEST_F(ops, sizes_are_taken_from_0_to_their_limit_and_no_further)
{
	static const struct limit limits[] = {
		MATMUL_LIMIT(m, MAX_ROWS),
		MATMUL_LIMIT(k, MAX_COLUMNS),
		MATMUL_LIMIT(n, MAX_COLUMNS),
		MATMUL_LIMIT(batch, MAX_BATCH),
	};

	for (const struct limit *limit = limits; limit < limits + ARRAY_SIZE(limits); limit++) {
		EXPECT_EQ(0, MATMUL_WITH(self->dev, set_field(desc, limit, 0)));
		EXPECT_EQ(0, MATMUL_WITH(self->dev, set_field(desc, limit, limit->max)));
		for (int i = 0; i < NR_EXCESSES; i++)
			EXPECT_TRUE(refused(MATMUL_WITH(self->dev,
							set_field(desc, limit, excess(limit, i))),
					    -EINVAL, limit->name));
	}
}

TEST_F(ops, a_window_is_taken_to_its_limits_and_no_further)
{
	static const struct limit limits[] = {
		WINDOW_LIMIT(height, MAX_ROWS),	      WINDOW_LIMIT(width, MAX_ROWS),
		WINDOW_LIMIT(stride_h, MAX_WINDOW),   WINDOW_LIMIT(stride_w, MAX_WINDOW),
		WINDOW_LIMIT(dilation_h, MAX_WINDOW), WINDOW_LIMIT(dilation_w, MAX_WINDOW),
		WINDOW_LIMIT(pad_top, MAX_WINDOW),    WINDOW_LIMIT(pad_left, MAX_WINDOW),
		WINDOW_LIMIT(pad_bottom, MAX_WINDOW), WINDOW_LIMIT(pad_right, MAX_WINDOW),
	};
	struct npu_device *dev = self->dev;

	for (const struct limit *limit = limits; limit < limits + ARRAY_SIZE(limits); limit++) {
		EXPECT_EQ(0, CONV_WITH(dev, set_field(window, limit, limit->max)));
		for (int i = 0; i < NR_EXCESSES; i++)
			EXPECT_TRUE(
				refused(CONV_WITH(dev, set_field(window, limit, excess(limit, i))),
					-EINVAL, limit->name));
	}
	EXPECT_EQ(0, CONV_WITH(dev, desc->k = window->kernel_h = window->height = MAX_WINDOW));
	EXPECT_EQ(0, CONV_WITH(dev, desc->n = window->groups = MAX_COLUMNS));
	EXPECT_TRUE(refused(CONV_WITH(dev, window->kernel_w = 0x10001), -EINVAL, "kernel_w"));
	EXPECT_TRUE(refused(CONV_WITH(dev, window->kernel_h = 0), -EINVAL, "kernel_h"));
	EXPECT_TRUE(refused(CONV_WITH(dev, window->height = 0), -EINVAL, "height"));
	EXPECT_TRUE(refused(CONV_WITH(dev, desc->k = window->kernel_w = 2), -EINVAL, "width"));
	EXPECT_TRUE(refused(CONV_WITH(dev, window->height = window->width = 1 << 16), -EINVAL,
			    "pixels"));
	EXPECT_TRUE(
		refused(CONV_WITH(dev, window->width = window->kernel_w = 2), -EINVAL, "k is 1"));
	EXPECT_TRUE(refused(CONV_WITH(dev, window->groups = 2), -EINVAL, "window.groups"));
	EXPECT_TRUE(refused(CONV_WITH(dev, window->reserved = 1), -EINVAL, "reserved"));
	EXPECT_TRUE(refused(CONV_WITH(dev, desc->m = 1), -EINVAL, "m must be 0"));
}

TEST_F(ops, extents_never_wrap)
{
	struct npu_device *dev = self->dev;
	size_t half = SIZE_MAX / 2 + 1;

	EXPECT_TRUE(
		refused(MATMUL_WITH(dev, desc->m = 3, desc->x.stride = half), -EINVAL, "x.stride"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->m = 2, desc->y.stride = SIZE_MAX), -EINVAL,
			    "y.stride"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->batch = 3, desc->w.batch_stride = half), -EINVAL,
			    "w.batch_stride"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->m = MAX_ROWS, desc->k = MAX_COLUMNS,
					desc->batch = MAX_BATCH),
			    -EINVAL, "limit"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->y.stride = 3), -EINVAL, "y.stride"));
}

TEST_F(ops, bad_values_are_refused_by_name)
{
	struct npu_device *dev = self->dev;

	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->x.type = 0), -EINVAL, "x.type"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->y.type = 256 + NPU_S32), -EINVAL, "y.type"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->w.type = 0), -EINVAL, "weights is NULL"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->w.type = NPU_Q4_0), -EOPNOTSUPP, "w.type"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->x.flags = 256), -EINVAL, "x.flags"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->y.flags = NPU_TRANSPOSED), -EINVAL, "y.flags"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->x.zero_point = 128), -EINVAL, "x.zero_point"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->w.scale = NAN), -EINVAL, "w.scale"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->y.type = NPU_U8, desc->y.scale = -1), -EINVAL,
			    "y.scale"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->activation = 256), -EINVAL, "activation"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->rounding = 256), -EINVAL, "rounding"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->quantize = 256), -EINVAL, "quantize"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->bias_type = NPU_F16), -EINVAL, "bias_type"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->max = 6), -EINVAL, "CLAMP"));
	EXPECT_TRUE(refused(MATMUL_WITH(dev, desc->activation = NPU_ACT_CLAMP, desc->min = 1),
			    -EINVAL, "min"));
	EXPECT_TRUE(
		refused(MATMUL_WITH(dev, desc->y.type = NPU_S8, desc->activation = NPU_ACT_TABLE),
			-EINVAL, "table"));
	EXPECT_TRUE(refused(npu_matmul(dev, NULL), -EINVAL, "NULL"));
	EXPECT_TRUE(refused(npu_matmul_supported(NULL, &small_conv.matmul, NULL), -EINVAL, "NULL"));
}

TEST_F(ops, bad_weights_are_refused_by_name)
{
	static const float data[256 * 2];
	static const struct {
		struct npu_weights_desc desc;
		int err;
		const char *name;
	} cases[] = {
		{ { 0, 1, 1 }, -EINVAL, "type" },
		{ { NPU_S32, 1, 1 }, -EOPNOTSUPP, "type" },
		{ { NPU_S8, MAX_COLUMNS + 1, 1 }, -EINVAL, "k is" },
		{ { NPU_S8, 1, MAX_COLUMNS + 1 }, -EINVAL, "n is" },
		{ { NPU_S8, 2, 2, .stride = 1 }, -EINVAL, "stride" },
		{ { NPU_S8, 1, 1, NPU_BROADCAST }, -EINVAL, "flags" },
		{ { NPU_S8, 32, 1, .group = 24 }, -EINVAL, "group" },
		{ { NPU_S8, 32, 1, .group = 272 }, -EINVAL, "group" },
		{ { NPU_S8, 32, 1, .group = 0x10020 }, -EINVAL, "group" },
		{ { NPU_S8, 32, 1, .offsets = data }, -EOPNOTSUPP, "offsets" },
		{ { NPU_U4, 1, 1, .zero_point = 16 }, -EINVAL, "zero_point" },
		{ { NPU_S8, 1, 1, .store = NPU_S4 }, -EOPNOTSUPP, "store" },
		{ { NPU_F32, 1, 1, .store = NPU_F16 }, -EOPNOTSUPP, "store" },
		{ { NPU_F32, 32, 1, .group = 32 }, -EOPNOTSUPP, "group" },
		{ { NPU_F32, 1, 1, .store = NPU_S8, .scale = 2 }, -EOPNOTSUPP, "scale" },
		{ { NPU_Q4_K, 128, 1 }, -EINVAL, "multiple of 256" },
		{ { NPU_Q8_0, 32, 1, .scales = data }, -EOPNOTSUPP, "scale" },
	};
	struct npu_matmul_desc product = { .m = 1, .x.type = NPU_F32, .y.type = NPU_F32 };
	struct npu_weights *weights;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct npu_weights_desc desc = cases[i].desc;

		desc.data = data;
		weights = (void *)data;
		EXPECT_TRUE(refused(npu_weights_create(self->dev, &desc, &weights), cases[i].err,
				    cases[i].name));
		EXPECT_EQ(NULL, weights);
		EXPECT_TRUE(refused(npu_matmul_supported(self->dev, &product, &desc), cases[i].err,
				    cases[i].name));
	}
	EXPECT_TRUE(
		refused(npu_weights_create(self->dev, &(struct npu_weights_desc){ NPU_S8, 1, 1 },
					   &weights),
			-EINVAL, "data is NULL"));
}

TEST_F(ops, a_source_that_overruns_its_allocation_is_refused)
{
	/* Large enough to be packed in pieces, were it not device memory. */
	struct npu_weights_desc desc = { NPU_S8, 4096, 2048, NPU_TRANSPOSED };
	struct npu_weights *weights;

	desc.data = alloc_or_fail(self->dev, 4096 * 1024);
	EXPECT_TRUE(refused(npu_weights_create(self->dev, &desc, &weights), -EFAULT, "data needs"));
}

TEST_F(ops, a_shape_that_contradicts_the_weights_is_refused)
{
	struct npu_matmul_desc good = product_create(self->dev, M, K, N, 1)->desc, desc = good;

	desc.k = K;
	desc.n = N;
	EXPECT_EQ(0, npu_matmul(self->dev, &desc));
	desc.n++;
	EXPECT_TRUE(refused(npu_matmul(self->dev, &desc), -EINVAL, "n is 4"));
	desc.k++;
	EXPECT_TRUE(refused(npu_matmul(self->dev, &desc), -EINVAL, "k is 257"));
	good.w = good.x;
	EXPECT_TRUE(refused(npu_matmul(self->dev, &good), -EINVAL, "both weights and w"));
}

TEST_F(ops, a_bad_mlp_names_its_layer)
{
	struct npu_matmul_desc layers[9] = { product_create(self->dev, M, K, N, 1)->desc };
	struct npu_output y = layers[0].y;

	layers[0].y = (struct npu_output){ .type = NPU_S8 };
	layers[1].y = y;
	EXPECT_TRUE(refused(npu_mlp(self->dev, layers, 0), -EINVAL, "count"));
	EXPECT_TRUE(refused(npu_mlp(self->dev, layers, 9), -EINVAL, "count"));
	EXPECT_TRUE(refused(npu_mlp(self->dev, NULL, 1), -EINVAL, "layers is NULL"));
	EXPECT_TRUE(refused(npu_mlp(self->dev, layers, 2), -EINVAL, "layers[1]: weights is NULL"));
	layers[1].weights = layers[0].weights;
	EXPECT_TRUE(refused(npu_mlp(self->dev, layers, 2), -EINVAL, "layers[1]: k is 256"));
	layers[1].weights = product_create(self->dev, M, N, N, 2)->weights;
	EXPECT_EQ(0, npu_mlp(self->dev, layers, 2));
	layers[0].y.data = y.data;
	EXPECT_TRUE(refused(npu_mlp(self->dev, layers, 2), -EINVAL, "layers[0]: y.data"));
}

TEST_F(ops, training_operations_refuse_by_name)
{
	float value = 0;
	const struct npu_input x = { &value, NPU_F32 }, bytes = { &value, NPU_S8 };
	const struct npu_output y = { &value, NPU_F32 };
	struct npu_column_sums_desc sums = { 1, 1, bytes, y };
	struct npu_activation_grad_desc grad = { 1, 1, x, bytes, y };

	EXPECT_TRUE(refused(npu_column_sums(self->dev, &sums), -EOPNOTSUPP, "x.type"));
	EXPECT_TRUE(refused(npu_activation_grad(self->dev, &grad), -EOPNOTSUPP, "dy.type"));
	grad.dy = (struct npu_input){ .type = NPU_F32 };
	EXPECT_TRUE(refused(npu_activation_grad(self->dev, &grad), -EINVAL, "dy is NULL"));
	grad.activation = NPU_ACT_TABLE;
	EXPECT_TRUE(refused(npu_activation_grad(self->dev, &grad), -EOPNOTSUPP, "TABLE"));
}

TEST_F(ops, a_product_with_no_rows_needs_no_memory)
{
	struct npu_matmul_desc desc = small_conv.matmul;

	EXPECT_EQ(0, npu_matmul(self->dev, &desc));
	desc.m = 1;
	EXPECT_TRUE(refused(npu_matmul(self->dev, &desc), -EINVAL, "x is NULL"));
}

TEST_HARNESS_MAIN

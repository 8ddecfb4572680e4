// SPDX-License-Identifier: MIT
/*
 * usage: packed PLUGIN CHECK
 * Uses the plug-in's packed buffers as ggml's applications do, which test-backend-ops never does.
 * ggml's own quantizers and decoders are the reference.
 */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include <ggml-alloc.h>
#include <ggml-backend.h>

#define K 768
#define N 70
#define M 5

#define CHECK(condition) GGML_ASSERT(condition)

static ggml_backend_t backend;
static ggml_backend_buffer_type_t packed_type;

/* y[i] = w * x[i], as one graph. */
struct model {
	struct ggml_tensor *w, *x[2], *y[2];
	struct ggml_cgraph *graph;
	size_t size;
	uint8_t *bytes;
};

static void fill_random(float *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		values[i] = (float)drand48() - 0.3F;
}

static void new_bytes(struct model *model)
{
	static float values[K * N];

	fill_random(values, (size_t)K * N);
	ggml_quantize_chunk(model->w->type, values, model->bytes, 0, N, K, NULL);
}

static struct model create(enum ggml_type type)
{
	struct ggml_init_params params = { .mem_size = 1 << 20, .no_alloc = true };
	struct ggml_context *weights = ggml_init(params), *rest = ggml_init(params);
	struct model model = { .w = ggml_new_tensor_2d(weights, type, K, N) };

	CHECK(ggml_backend_alloc_ctx_tensors_from_buft(weights, packed_type));
	model.graph = ggml_new_graph(rest);
	for (int i = 0; i < 2; i++) {
		model.x[i] = ggml_new_tensor_2d(rest, GGML_TYPE_F32, K, M);
		model.y[i] = ggml_mul_mat(rest, model.w, model.x[i]);
		ggml_build_forward_expand(model.graph, model.y[i]);
	}
	CHECK(ggml_backend_alloc_ctx_tensors(rest, backend));
	CHECK(ggml_backend_supports_op(backend, model.y[0]));

	model.size = ggml_nbytes(model.w);
	model.bytes = malloc(model.size);
	new_bytes(&model);
	return model;
}

static void check_product(const struct model *model, const float *x, const float *y)
{
	static float w[K * N];

	ggml_get_type_traits(model->w->type)->to_float(model->bytes, w, (int64_t)K * N);
	for (int i = 0; i < M * N; i++) {
		double sum = 0;

		for (int k = 0; k < K; k++)
			sum += (double)x[i / N * K + k] * w[i % N * K + k];
		/* Rounding x to 8 bits costs 0.016 in the mean; a lost block of 32 costs 1.3. */
		CHECK(fabs(y[i] - sum) < 0.1);
	}
}

/* The tensor multiplies like model->bytes, and reads back as them. */
static void check(const struct model *model)
{
	uint8_t *back = malloc(model->size);

	/* Through the tensors' own addresses: the CPU shares their memory. */
	for (int i = 0; i < 2; i++)
		fill_random(model->x[i]->data, (size_t)K * M);
	CHECK(ggml_backend_graph_compute(backend, model->graph) == GGML_STATUS_SUCCESS);
	for (int i = 0; i < 2; i++)
		check_product(model, model->x[i]->data, model->y[i]->data);

	ggml_backend_tensor_get(model->w, back, 0, 1001);
	ggml_backend_tensor_get(model->w, back + 1001, 1001, model->size - 1001);
	CHECK(!memcmp(back, model->bytes, model->size));
	free(back);
}

static void upload(const struct model *model, size_t offset, size_t size)
{
	ggml_backend_tensor_set(model->w, model->bytes + offset, offset,
				MIN(size, model->size - offset));
}

static void check_no_copy(const struct model *model)
{
	unsigned char resident[K * N * 2 / 4096];

	CHECK(!mincore(model->w->data, model->size / 4096 * 4096, resident));
	for (size_t page = 0; page < model->size / 4096; page++)
		CHECK(!(resident[page] & 1));
}

static void whole(struct model *model)
{
	upload(model, 0, model->size);
	check_no_copy(model);
	check(model);
	check_no_copy(model);
}

static void pieces(struct model *model)
{
	for (size_t offset = 0; offset < model->size; offset += 997)
		upload(model, offset, 997);
	check_no_copy(model);
	check(model);
}

static void backwards(struct model *model)
{
	for (size_t piece = howmany(model->size, 997); piece--;)
		upload(model, piece * 997, 997);
	check(model);
	check_no_copy(model);
}

static void rewrite(struct model *model)
{
	size_t row = model->w->nb[1];

	whole(model);
	memcpy(model->bytes + 3 * row, model->bytes + 9 * row, row);
	upload(model, 3 * row, row);
	check(model);

	memset(model->bytes + row, 0, row);
	ggml_backend_tensor_memset(model->w, 0, row, row);
	check(model);

	new_bytes(model);
	whole(model);
}

/* A view that repeats one row has no stride that libnpu could be given. */
static void repeated(struct model *model)
{
	struct ggml_init_params params = { .mem_size = 1 << 20, .no_alloc = true };
	struct ggml_context *context = ggml_init(params);
	struct ggml_tensor *rows = ggml_view_2d(context, model->x[0], K, M, model->x[0]->nb[1], 0);
	struct ggml_tensor *y = ggml_mul_mat(context, model->w, rows);

	CHECK(ggml_backend_supports_op(backend, y));
	rows->nb[1] = 0;
	CHECK(!ggml_backend_supports_op(backend, y));
	ggml_free(context);
}

/* For a device that is set to fail one of the jobs. */
static void failure(struct model *model)
{
	int failures = 0;

	upload(model, 0, model->size);
	for (int i = 0; i < 20; i++)
		failures += ggml_backend_graph_compute(backend, model->graph) == GGML_STATUS_FAILED;
	CHECK(failures == 1);
	check(model);
	exit(0);
}

static void load(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	ggml_backend_dev_get_extra_bufts_t extra_types;
	ggml_backend_reg_t (*init)(void);
	ggml_backend_dev_t device;

	CHECK(plugin);
	init = dlsym(plugin, "ggml_backend_init");
	CHECK(init());
	device = ggml_backend_reg_dev_get(init(), 0);
	extra_types = ggml_backend_reg_get_proc_address(init(), "ggml_backend_dev_get_extra_bufts");
	backend = ggml_backend_dev_init(device, NULL);
	packed_type = extra_types(device)[0];
}

int main(int argc, char **argv)
{
	static const enum ggml_type types[] = { GGML_TYPE_Q8_0, GGML_TYPE_Q4_0, GGML_TYPE_Q5_0,
						GGML_TYPE_Q4_K, GGML_TYPE_Q5_K, GGML_TYPE_Q6_K,
						GGML_TYPE_BF16 };
	static const struct {
		const char *name;
		void (*run)(struct model *model);
	} checks[] = {
		{ "whole", whole },	{ "pieces", pieces },	  { "backwards", backwards },
		{ "rewrite", rewrite }, { "repeated", repeated }, { "failure", failure },
	};
	size_t chosen = 0;

	CHECK(argc == 3);
	while (strcmp(checks[chosen].name, argv[2]) != 0)
		CHECK(++chosen < sizeof(checks) / sizeof(checks[0]));

	load(argv[1]);
	for (size_t i = 0; i < sizeof(types) / sizeof(types[0]); i++) {
		struct model model = create(types[i]);

		checks[chosen].run(&model);
		printf("%s\n", ggml_type_name(types[i]));
		free(model.bytes);
	}
	return 0;
}

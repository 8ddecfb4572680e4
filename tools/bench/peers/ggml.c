// SPDX-License-Identifier: MIT
/*
 * usage: ggml SECONDS WORK... ggml on plain products of `npu bench`, with the weights in
 * whichever of its CPU buffers is fastest: the plain one, or one that repacks them.
 */
#include <math.h>

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-cpu.h>
#include <ggml.h>

#include "workload.h"

struct computation {
	ggml_backend_t backend;
	ggml_backend_graph_plan_t plan;
};

static void compute(void *context)
{
	struct computation *computation = context;

	if (ggml_backend_graph_plan_compute(computation->backend, computation->plan))
		die("ggml failed");
}

static struct ggml_context *new_context(void)
{
	size_t size = 4 * ggml_tensor_overhead() + ggml_graph_overhead();

	return ggml_init((struct ggml_init_params){ .mem_size = size, .no_alloc = true });
}

/* Returns the seconds of one product, or infinity if a buffer of @type cannot take the weights. */
static double time_with(ggml_backend_t backend, ggml_backend_buffer_type_t type,
			const struct workload *work, double seconds)
{
	static const enum ggml_type types[] = {
		[NPU_Q8_0] = GGML_TYPE_Q8_0, [NPU_Q4_0] = GGML_TYPE_Q4_0,
		[NPU_Q5_0] = GGML_TYPE_Q5_0, [NPU_Q4_K] = GGML_TYPE_Q4_K,
		[NPU_Q5_K] = GGML_TYPE_Q5_K, [NPU_Q6_K] = GGML_TYPE_Q6_K,
	};
	struct ggml_context *weights = new_context(), *others = new_context();
	struct ggml_tensor *w = ggml_new_tensor_2d(weights, types[work->w.type], work->k, work->n);
	struct ggml_tensor *x = ggml_new_tensor_2d(others, GGML_TYPE_F32, work->k, work->m);
	struct ggml_tensor *y = ggml_mul_mat(others, w, x);
	struct ggml_cgraph *graph = ggml_new_graph(others);
	struct computation computation = { backend };

	if (!ggml_backend_alloc_ctx_tensors_from_buft(weights, type) ||
	    !ggml_backend_alloc_ctx_tensors(others, backend))
		die("ggml has no memory");
	if (!ggml_backend_supports_op(backend, y))
		return INFINITY;
	ggml_backend_tensor_set(w, work->w.data, 0, work->w.bytes);
	ggml_backend_tensor_set(x, work->x.data, 0, work->x.bytes);
	ggml_build_forward_expand(graph, y);
	computation.plan = ggml_backend_graph_plan_create(backend, graph);

	seconds = measure(compute, &computation, seconds);
	ggml_backend_tensor_get(y, work->y.data, 0, work->y.bytes);
	workload_check(work);
	return seconds;
}

static void log_errors(enum ggml_log_level level, const char *text, void *unused)
{
	if (level == GGML_LOG_LEVEL_ERROR)
		fputs(text, stderr);
}

int main(int argc, char **argv)
{
	ggml_backend_dev_get_extra_bufts_t extra_types;
	ggml_backend_t backend;

	ggml_log_set(log_errors, NULL);
	backend = ggml_backend_cpu_init();
	ggml_backend_cpu_set_n_threads(backend, 1);
	extra_types = ggml_backend_reg_get_proc_address(ggml_backend_cpu_reg(),
							"ggml_backend_dev_get_extra_bufts");
	for (int i = 2; i < argc; i++) {
		ggml_backend_buffer_type_t *type = extra_types(ggml_backend_get_device(backend));
		double seconds = strtod(argv[1], NULL), best;
		struct workload work;

		workload_parse(&work, argv[i]);
		work.x.data = host_alloc(work.x.bytes, 1);
		work.w.data = host_alloc(work.w.bytes, 1);
		work.y.data = host_alloc(work.y.bytes, 1);
		workload_fill(&work);

		best = time_with(backend, ggml_backend_cpu_buffer_type(), &work, seconds);
		for (; *type; type++)
			best = fmin(best, time_with(backend, *type, &work, seconds));
		printf("{\"name\": \"ggml %s\", \"gops\": %g}\n", ggml_version(),
		       workload_gops(&work, best));
		free(work.x.data);
		free(work.w.data);
		free(work.y.data);
	}
	return EXIT_SUCCESS;
}

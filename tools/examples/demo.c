// SPDX-License-Identifier: MIT
/* Classifies the Fashion-MNIST test images with an int8 network, as one fused job. */
#include <string.h>

#include "fashion.h"
#include "mlp.h"

#define RUNS 20

/* The files of model/, so that the program needs no source tree. */
static const uint8_t w1[] = {
#include "w1.inc"
};

static const uint8_t b1[] = {
#include "b1.inc"
};

static const uint8_t w2[] = {
#include "w2.inc"
};

static const uint8_t b2[] = {
#include "b2.inc"
};

static void load_layer(struct mlp *mlp, const void *w, size_t w_size, const void *b, size_t b_size,
		       enum npu_activation activation)
{
	struct npy weights, bias;

	open_npy_stream(&weights, need(fmemopen((void *)w, w_size, "rb")), "the model's weights");
	open_npy_stream(&bias, need(fmemopen((void *)b, b_size, "rb")), "the model's bias");
	mlp_load_layer(mlp, &weights, &bias, false, activation);
	fclose(weights.file);
	fclose(bias.file);
}

/* Runs @program again and again. Returns the seconds of a run, and the counters of the last. */
static double time_program(struct npu_device *dev, struct npu_program *program,
			   struct npu_stats *stats)
{
	struct npu_queue *queue;
	struct npu_job job;
	double start;

	check(npu_queue_create(dev, NPU_PRIORITY_NORMAL, &queue));
	start = now();
	for (int i = 0; i < RUNS; i++) {
		check(npu_submit(queue, program, NULL, &job));
		check(npu_wait(job, NPU_FOREVER));
	}
	check(npu_job_stats(job, stats));
	return (now() - start) / RUNS;
}

int main(int argc, char **argv)
{
	struct npu_matmul_desc layers[2];
	struct npu_program *program;
	struct mlp mlp = { 0 };
	struct npu_stats stats;
	struct npu_info info;
	struct fashion test;
	float *scores, *float_scores;
	double seconds;

	if (argc > 1) {
		puts("Usage: npu-demo\nClassify the Fashion-MNIST test images with an int8 network.");
		return strcmp(argv[1], "--help") ? EXIT_USAGE : EXIT_SUCCESS;
	}
	check(npu_open(NULL, &mlp.dev));
	check(npu_get_info(mlp.dev, &info));
	load_layer(&mlp, w1, sizeof(w1), b1, sizeof(b1), NPU_ACT_RELU);
	load_layer(&mlp, w2, sizeof(w2), b2, sizeof(b2), NPU_ACT_NONE);
	test = fashion_load(mlp.dev, "t10k");

	/* An emulated CPU would need many seconds for the float model, so the NPU runs that too. */
	float_scores = mlp_run(&mlp, test.count, test.floats);

	mlp_quantize(&mlp, test.count, test.floats, layers);
	for (size_t i = 0; i < mlp.count; i++)
		check(npu_weights_prefetch(layers[i].weights));
	scores = device_alloc(mlp.dev, test.count, FASHION_CLASSES * sizeof(*scores));
	program = record_layers(mlp.dev, layers, mlp.count, test.count, test.pixels,
				(struct npu_output){ scores, NPU_F32 });
	seconds = time_program(mlp.dev, program, &stats);

	printf("device          %s, a %ux%u array\n", info.name, info.rows, info.cols);
	printf("data            %u test images of Fashion-MNIST (Zalando Research)\n", test.count);
	printf("network         %u-%u-%u, as one fused job\n", mlp.layers[0].k, mlp.layers[0].n,
	       mlp.layers[1].n);
	printf("int8 accuracy   %.2f%%\n",
	       accuracy(scores, test.count, FASHION_CLASSES, test.labels));
	printf("float accuracy  %.2f%% (the same network in bf16)\n",
	       accuracy(float_scores, test.count, FASHION_CLASSES, test.labels));
	printf("speed           %.0f images a second, %.2f ms a job (wall time)\n",
	       test.count / seconds, seconds * 1e3);
	printf("on the chip     %.3f ms and about %.2f mJ a job, %.0f%% of the array (modelled)\n",
	       npu_modelled_seconds(&info, &stats) * 1e3, npu_modelled_joules(&stats) * 1e3,
	       npu_modelled_utilization(&info, &stats) * 100);
	printf("SRAM hits       %.1f%% of the job's weight reads\n",
	       100.0 * (double)stats.weight_sram_bytes /
		       (double)(stats.weight_sram_bytes + stats.weight_link_bytes));
	printf("link traffic    %.2f MB in, %.2f MB out\n",
	       (double)(stats.read_bytes + stats.weight_link_bytes) / 1e6,
	       (double)stats.write_bytes / 1e6);
	npu_close(mlp.dev);
	return EXIT_SUCCESS;
}

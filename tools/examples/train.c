// SPDX-License-Identifier: MIT
/* Trains a Fashion-MNIST classifier from random weights, in bf16 on the NPU. See sgd.c. */
#include <argp.h>

#include "fashion.h"
#include "mlp.h"

#define HIDDEN 128
#define BATCH  100
#define EPOCHS 10
#define RATE   0.2f

#define BF16_ONE 0x3f80

/* The wanted output is 1 for an image's class, and 0 for the others. */
static uint16_t *one_hot(struct npu_device *dev, const struct fashion *set)
{
	uint16_t *targets = device_alloc(dev, set->count, FASHION_CLASSES * sizeof(*targets));

	for (size_t i = 0; i < set->count; i++)
		targets[i * FASHION_CLASSES + set->labels[i]] = BF16_ONE;
	return targets;
}

int main(int argc, char **argv)
{
	static const struct argp argp = { .doc = "Train a Fashion-MNIST classifier on the NPU." };
	struct fashion train, test;
	struct training_set set;
	struct mlp mlp = { 0 };

	argp_err_exit_status = EXIT_USAGE;
	argp_parse(&argp, argc, argv, 0, NULL, NULL);
	check(npu_open(NULL, &mlp.dev));
	train = fashion_load(mlp.dev, "train");
	test = fashion_load(mlp.dev, "t10k");
	set = (struct training_set){ train.count, BATCH, train.floats.data,
				     one_hot(mlp.dev, &train) };
	mlp_add_random_layer(&mlp, FASHION_PIXELS, HIDDEN, NPU_ACT_RELU);
	mlp_add_random_layer(&mlp, HIDDEN, FASHION_CLASSES, NPU_ACT_SIGMOID);

	for (int epoch = 0; epoch < EPOCHS; epoch++) {
		double start = now(), seconds;
		float *scores;

		mlp_train(&mlp, &set, RATE * (float)(EPOCHS - epoch) / EPOCHS, train.count / BATCH);
		seconds = now() - start;
		scores = mlp_run(&mlp, test.count, test.floats);
		printf("epoch %d  %.2f s (wall time)  test accuracy %.2f%%\n", epoch + 1, seconds,
		       accuracy(scores, test.count, FASHION_CLASSES, test.labels));
		fflush(stdout);
		check(npu_free(mlp.dev, scores));
	}
	npu_close(mlp.dev);
	return EXIT_SUCCESS;
}

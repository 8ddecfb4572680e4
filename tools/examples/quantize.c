// SPDX-License-Identifier: MIT
/* Turns any float classifier from .npy files into int8, and compares the two. See int8.c. */
#include <argp.h>

#include "mlp.h"

struct settings {
	enum npu_activation activation;
	bool transposed;
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct settings *settings = state->input;

	if (key == 'a')
		settings->activation = parse_choice("--act", arg, activation_choices);
	else if (key == 't')
		settings->transposed = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp_option options[] = {
	{ "act", 'a', "NAME", 0, "The activation after each layer but the last (relu)" },
	{ "transposed", 't', NULL, 0, "The weights are NxK, as PyTorch stores them" },
	{ NULL },
};

static const struct argp argp = {
	options,
	parse_option,
	"INPUTS.npy LABELS.npy W1.npy B1.npy [W2.npy B2.npy]...",
	"Quantize a float classifier to int8, and print the accuracy of both.",
};

/* Reads rows of @width floats straight into device memory. */
static struct npu_input load_inputs(struct npu_device *dev, const char *path, uint32_t width,
				    uint32_t *rows)
{
	struct npy npy;
	void *data;

	open_npy(&npy, path);
	if (npy.kind != NPY_FLOAT || npy.item_size > sizeof(float))
		die("%s: holds %s; convert it with .astype('float32')", path, npy_type_name(&npy));
	*rows = npy.shape.ndim ? npy.shape.dims[0] : 0;
	if (!*rows || npy.count != (size_t)*rows * width)
		die("%s: needs a row for each sample, with the first layer's %u inputs", path,
		    width);
	data = device_alloc(dev, npy.count, npy.item_size);
	check_npy(&npy, npy_read_c_order(&npy, data));
	return (struct npu_input){ data, npy.item_size == sizeof(float) ? NPU_F32 : NPU_F16 };
}

static int32_t *load_labels(const char *path, uint32_t rows, uint32_t classes)
{
	int32_t *labels = host_alloc(rows, sizeof(*labels));
	struct npy npy;
	double *values;

	open_npy(&npy, path);
	if (npy.count != rows)
		die("%s: has %zu labels for %u samples", path, npy.count, rows);
	values = read_npy_values(&npy);
	for (uint32_t i = 0; i < rows; i++) {
		if (!(values[i] >= 0 && values[i] < classes) || values[i] != (int32_t)values[i])
			die("%s: %g is not a class from 0 to %u", path, values[i], classes - 1);
		labels[i] = (int32_t)values[i];
	}
	free(values);
	return labels;
}

int main(int argc, char **argv)
{
	struct settings settings = { NPU_ACT_RELU };
	struct npu_matmul_desc layers[MAX_LAYERS];
	struct mlp mlp = { 0 };
	uint32_t rows, classes;
	struct npu_input x;
	int32_t *labels;
	float *scores;
	int first;

	argp_err_exit_status = EXIT_USAGE;
	argp_parse(&argp, argc, argv, 0, &first, &settings);
	if (argc - first < 4 || (argc - first) % 2)
		die_usage("the files are %s", argp.args_doc);

	check(npu_open(NULL, &mlp.dev));
	for (int i = first + 2; i < argc; i += 2) {
		struct npy weights, bias;

		open_npy(&weights, argv[i]);
		open_npy(&bias, argv[i + 1]);
		mlp_load_layer(&mlp, &weights, &bias, settings.transposed,
			       i + 2 < argc ? settings.activation : NPU_ACT_NONE);
	}
	classes = mlp.layers[mlp.count - 1].n;
	x = load_inputs(mlp.dev, argv[first], mlp.layers[0].k, &rows);
	labels = load_labels(argv[first + 1], rows, classes);

	scores = mlp_run(&mlp, rows, x);
	printf("float accuracy  %.2f%%\n", accuracy(scores, rows, classes, labels));

	/* The input stays float: the device quantizes each row as it reads it. */
	mlp_quantize(&mlp, rows, x, layers);
	scores = device_alloc(mlp.dev, rows, classes * sizeof(*scores));
	check(npu_run(record_layers(mlp.dev, layers, mlp.count, rows, x,
				    (struct npu_output){ scores, NPU_F32 })));
	printf("int8 accuracy   %.2f%%\n", accuracy(scores, rows, classes, labels));

	free(labels);
	npu_close(mlp.dev);
	return EXIT_SUCCESS;
}

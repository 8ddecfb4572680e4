// SPDX-License-Identifier: MIT
/*
 * A neural texture. A network learns to reproduce the 4x4 blocks of one
 * picture through a narrow first layer. That layer's few bytes for each block,
 * and the int8 layers after it, are the compressed picture; as in BC7, any
 * block can be decoded alone.
 */
#include <argp.h>
#include <sys/param.h>

#include "mlp.h"
#include "picture.h"

#define MAX_CODE_BYTES 12
#define HIDDEN	       64
#define LAYERS	       3
#define BATCH	       128
#define STEPS	       3000
#define RATE	       0.35f

/* A byte q stands for (q - 128) / 256, which bf16 holds exactly. */
#define PIXEL_ZERO  128
#define PIXEL_SCALE (1.0f / 256)

/* Returns the mean squared length of a block. The higher it is, the smaller a safe step. */
static float block_energy(const struct picture *picture)
{
	int64_t squares = 0;

	for (size_t i = 0; i < (size_t)picture->num_blocks * picture->block_bytes; i++) {
		int64_t value = picture->blocks[i] - PIXEL_ZERO;

		squares += value * value;
	}
	return (float)squares * PIXEL_SCALE * PIXEL_SCALE / (float)picture->num_blocks;
}

/* Trains @mlp on @picture, and gives its int8 @layers. */
static void fit(struct mlp *mlp, const struct picture *picture, struct npu_input pixels,
		struct npu_matmul_desc *layers)
{
	static const float schedule[] = { 0.3f, 1, 1, 1, 0.3f };
	struct npu_input floats = to_bf16(mlp->dev, picture->num_blocks, picture->block_bytes,
					  pixels);
	struct training_set set = { picture->num_blocks, BATCH, floats.data, floats.data };
	uint32_t code_bytes = MIN(picture->block_bytes / 4, MAX_CODE_BYTES);
	float rate = RATE / (block_energy(picture) + 1);

	mlp_add_random_layer(mlp, picture->block_bytes, code_bytes, NPU_ACT_NONE);
	mlp_add_random_layer(mlp, code_bytes, HIDDEN, NPU_ACT_RELU);
	mlp_add_random_layer(mlp, HIDDEN, picture->block_bytes, NPU_ACT_NONE);
	for (size_t i = 0; i < ARRAY_SIZE(schedule); i++)
		mlp_train(mlp, &set, rate * schedule[i], STEPS);
	mlp_quantize(mlp, picture->num_blocks, floats, layers);
}

/* What a decoder needs: the codes, each layer's weights, scales and biases, and the formats. */
static size_t compressed_bytes(const struct mlp *mlp, size_t num_blocks)
{
	size_t bytes = num_blocks * mlp->layers[0].n;

	for (const struct layer *layer = mlp->layers + 1; layer < mlp->layers + LAYERS; layer++)
		bytes += (layer->k + 2 * sizeof(float)) * layer->n + sizeof(float) + 1;
	return bytes;
}

int main(int argc, char **argv)
{
	static const struct argp argp = {
		.args_doc = "INPUT.png OUTPUT.png",
		.doc = "Compress a picture with a small network, and write what that decodes to.",
	};
	struct npu_input pixels = { .type = NPU_U8,
				    .scale = PIXEL_SCALE,
				    .zero_point = PIXEL_ZERO };
	struct npu_matmul_desc layers[LAYERS];
	struct picture original, decoded;
	struct npu_program *decoder;
	struct npu_output codes;
	struct mlp mlp = { 0 };
	FILE *output, *report;
	double seconds;
	size_t bytes;
	int first;

	argp_err_exit_status = EXIT_USAGE;
	argp_parse(&argp, argc, argv, 0, &first, NULL);
	if (argc - first != 2)
		die_usage("the files are %s", argp.args_doc);
	check(npu_open(NULL, &mlp.dev));
	original = picture_read(mlp.dev, argv[first]);
	output = output_open(argv[first + 1]);
	report = output == stdout ? stderr : stdout;
	pixels.data = original.blocks;
	fit(&mlp, &original, pixels, layers);

	/* The first layer encodes. */
	codes = layers[0].y;
	codes.data = device_alloc(mlp.dev, original.num_blocks, mlp.layers[0].n);
	check(npu_run(record_layers(mlp.dev, layers, 1, original.num_blocks, pixels, codes)));

	/* The others decode, as one fused job. */
	decoded = original;
	decoded.blocks = device_alloc(mlp.dev, decoded.num_blocks, decoded.block_bytes);
	decoder = record_layers(mlp.dev, layers + 1, LAYERS - 1, decoded.num_blocks,
				as_input(codes),
				(struct npu_output){ decoded.blocks, NPU_U8, .scale = PIXEL_SCALE,
						     .zero_point = PIXEL_ZERO });
	seconds = now();
	check(npu_run(decoder));
	seconds = now() - seconds;

	picture_write(&decoded, output);
	output_commit(output);
	bytes = compressed_bytes(&mlp, decoded.num_blocks);
	fprintf(report, "PSNR      %.2f dB\n", picture_psnr(&original, &decoded));
	fprintf(report, "size      %zu bytes, %.2f bits a pixel (BC7 takes 8)\n", bytes,
		8.0 * (double)bytes / decoded.width / decoded.height);
	fprintf(report, "decoding  %.2f ms (wall time)\n", seconds * 1e3);
	npu_close(mlp.dev);
	return EXIT_SUCCESS;
}

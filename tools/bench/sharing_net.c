// SPDX-License-Identifier: MIT

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "sharing_net.h"
#include "tool.h"

/*
 * An emulated CPU has to compute the reference. So the input repeats after a
 * few rows, and layer i is columns i to i + n - 1 of one slightly wider matrix.
 */
#define DISTINCT_ROWS 3

#define LAYERS_PER_SRAM 20
#define LAYER_COLUMNS	192
/* Packing adds a little to each column. */
#define SPARE_ROWS 16

struct npu_device *open_client(void)
{
	struct npu_device *dev;

	check(npu_open(NULL, &dev));
	return dev;
}

struct npu_queue *open_queue(struct npu_device *dev, enum npu_priority priority)
{
	struct npu_queue *queue;

	check(npu_queue_create(dev, priority, &queue));
	return queue;
}

struct npu_info device_info(struct npu_device *dev)
{
	struct npu_info info;

	check(npu_get_info(dev, &info));
	return info;
}

struct npu_stats device_stats(struct npu_device *dev)
{
	struct npu_stats stats;

	check(npu_get_stats(dev, &stats));
	return stats;
}

struct npu_stats job_stats(struct npu_job job)
{
	struct npu_stats stats;

	check(npu_wait(job, NPU_FOREVER));
	check(npu_job_stats(job, &stats));
	return stats;
}

static size_t wide_columns(const struct net_desc *desc)
{
	return desc->n + desc->layers - 1;
}

static void randomize(int8_t *bytes, size_t size, uint64_t *state)
{
	for (size_t i = 0; i < size; i++) {
		*state = *state * 6364136223846793005ULL + 1;
		bytes[i] = (int8_t)(*state >> 56);
	}
}

static void make_input(struct net *net, const int8_t *wide, uint64_t *state)
{
	size_t k = net->desc.k, columns = wide_columns(&net->desc);

	for (size_t row = 0; row < net->desc.m; row++) {
		int8_t *x = net->x + row * k;

		if (row >= DISTINCT_ROWS) {
			memcpy(x, x - DISTINCT_ROWS * k, k);
			continue;
		}
		randomize(x, k, state);
		for (size_t i = 0; i < k; i++) {
			for (size_t j = 0; j < columns; j++)
				net->expected[row * columns + j] += x[i] * wide[i * columns + j];
		}
	}
}

static void make_weights(struct net *net, unsigned int layer, const int8_t *wide)
{
	struct npu_weights **weights = &net->weights[layer];
	struct npu_weights_desc desc = {
		.type = NPU_S8,
		.k = net->desc.k,
		.n = net->desc.n,
		.data = wide + layer,
		.stride = wide_columns(&net->desc),
	};
	struct npu_weights_info info;

	if (net->desc.exported)
		check(npu_weights_import(net->dev, net->desc.exported[layer], weights));
	else
		check(npu_weights_create(net->dev, &desc, weights));
	check(npu_weights_get_info(*weights, &info));
	net->bytes += info.bytes;
}

struct net *net_create(struct npu_device *dev, struct net_desc desc)
{
	struct net *net = host_alloc(1, sizeof(*net));
	size_t columns = wide_columns(&desc);
	int8_t *wide = device_alloc(dev, desc.k, columns);
	uint64_t state = desc.seed;

	*net = (struct net){
		.desc = desc,
		.dev = dev,
		.weights = host_alloc(desc.layers, sizeof(struct npu_weights *)),
		.x = device_alloc(dev, desc.m, desc.k),
		.y = device_alloc(dev, (size_t)desc.layers * desc.m, desc.n * sizeof(int32_t)),
		.expected = host_alloc(DISTINCT_ROWS * columns, sizeof(int32_t)),
	};
	randomize(wide, desc.k * columns, &state);
	make_input(net, wide, &state);
	for (unsigned int layer = 0; layer < desc.layers; layer++)
		make_weights(net, layer, wide);
	check(npu_free(dev, wide));

	check(npu_program_create(dev, &net->program));
	net_repeat(net, 1);
	return net;
}

struct net *net_create_srams(struct npu_device *dev, double srams, unsigned int seed)
{
	uint64_t layer_bytes = device_info(dev).sram_bytes / LAYERS_PER_SRAM;
	struct net_desc desc = {
		.m = 1,
		.k = layer_bytes / LAYER_COLUMNS / 64 * 64 - SPARE_ROWS,
		.n = LAYER_COLUMNS,
		.layers = (unsigned int)(srams * LAYERS_PER_SRAM + 1e-6),
		.seed = seed,
	};

	return net_create(dev, desc);
}

void net_destroy(struct net *net)
{
	npu_program_destroy(net->program);
	for (unsigned int layer = 0; layer < net->desc.layers; layer++)
		npu_weights_destroy(net->weights[layer]);
	check(npu_free(net->dev, net->x));
	check(npu_free(net->dev, net->y));
	free(net->weights);
	free(net->expected);
	free(net);
}

void net_repeat(struct net *net, unsigned int times)
{
	check(npu_program_reset(net->program));
	for (size_t i = 0; i < (size_t)times * net->desc.layers; i++) {
		size_t layer = i % net->desc.layers;
		struct npu_matmul_desc matmul = {
			.m = net->desc.m,
			.x = { net->x, NPU_S8 },
			.weights = net->weights[layer],
			.y = { net->y + layer * net->desc.m * net->desc.n, NPU_S32 },
		};

		check(npu_record_matmul(net->program, &matmul));
	}
}

void net_stretch(struct net *net, struct npu_queue *queue, uint64_t ns)
{
	uint64_t fastest = ns;

	net_repeat(net, 1);
	for (int i = 0; i < 3; i++) {
		uint64_t took = net_run(net, queue, 1).engine_ns;

		if (took && took < fastest)
			fastest = took;
	}
	net_repeat(net, ns / fastest + 1);
}

struct npu_job net_submit(struct net *net, struct npu_queue *queue)
{
	struct npu_job job;

	check(npu_submit(queue, net->program, NULL, &job));
	return job;
}

void net_check(struct net *net)
{
	const struct net_desc *desc = &net->desc;
	int32_t *y = net->y;

	for (unsigned int layer = 0; layer < desc->layers; layer++) {
		for (unsigned int row = 0; row < desc->m; row++, y += desc->n) {
			const int32_t *wide = net->expected +
					      row % DISTINCT_ROWS * wide_columns(desc);

			if (memcmp(y, wide + layer, desc->n * sizeof(*y)) != 0)
				die("wrong result in row %u of layer %u (%ux%ux%u, seed %u)", row,
				    layer, desc->m, desc->n, desc->k, desc->seed);
		}
	}
	memset(net->y, 0x55, (y - net->y) * sizeof(*y));
}

struct npu_stats net_run(struct net *net, struct npu_queue *queue, unsigned int passes)
{
	struct npu_stats stats = { 0 };

	while (passes--) {
		stats = job_stats(net_submit(net, queue));
		net_check(net);
	}
	return stats;
}

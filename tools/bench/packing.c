// SPDX-License-Identifier: MIT
/* How fast npu_weights_create() takes in ordinary memory. Prints one JSON object a line. */

#include <stdio.h>
#include <string.h>

#include "tool.h"

#define TARGET_MB_PER_SECOND 500
/* Each source is packed again and again, as a model's layers are, up to this many bytes. */
#define TOTAL_BYTES ((size_t)256 << 20)

static const struct source {
	const char *name;
	struct npu_weights_desc desc;
	double bytes_per_element;
} sources[] = {
	/* The host too must find pages for the first of these, in a guest that has just booted. */
	{ "s8 into untouched RAM", { NPU_S8, 576, 1536 }, 1 },
	{ "s8", { NPU_S8, 576, 1536 }, 1 },
	{ "s8", { NPU_S8, 4096, 4096 }, 1 },
	{ "s8", { NPU_S8, 16384, 16384 }, 1 },
	{ "s8", { NPU_S8, 1 << 19, 512 }, 1 },
	{ "s8 NxK", { NPU_S8, 4096, 65536, NPU_TRANSPOSED }, 1 },
	{ "Q8_0", { NPU_Q8_0, 14336, 4096 }, 34 / 32.0 },
	{ "Q4_0", { NPU_Q4_0, 4096, 14336 }, 18 / 32.0 },
	{ "Q6_K", { NPU_Q6_K, 4096, 4096 }, 210 / 256.0 },
	{ "f32 to s8", { NPU_F32, 4096, 4096, .store = NPU_S8 }, 4 },
	{ "f32 NxK to bf16", { NPU_F32, 4096, 4096, NPU_TRANSPOSED }, 4 },
};

static void measure(const struct source *source, const void *data)
{
	struct npu_weights_desc desc = source->desc;
	size_t bytes = (size_t)(source->bytes_per_element * desc.k) * desc.n, packed;
	struct npu_weights *weights;
	struct npu_device *dev;
	double start;

	check(npu_open(NULL, &dev));
	desc.data = data;
	start = now();
	/* The weights stay until the handle closes, so that each takes fresh memory. */
	for (packed = 0; packed + bytes <= TOTAL_BYTES; packed += bytes)
		check(npu_weights_create(dev, &desc, &weights));
	printf("{\"name\": \"%s, K %u, N %u\", \"ours\": %.0f, \"unit\": \"MB/s\", \"at_least\": %d}\n",
	       source->name, desc.k, desc.n, (double)packed / (now() - start) / 1e6,
	       TARGET_MB_PER_SECOND);
	npu_close(dev);
}

int main(void)
{
	/* A modest number as any type. */
	void *data = memset(host_alloc(TOTAL_BYTES, 1), 0x3c, TOTAL_BYTES);

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		measure(&sources[i], data);
	free(data);
	return 0;
}

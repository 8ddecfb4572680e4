// SPDX-License-Identifier: MIT
#include "fashion.h"

#include <endian.h>
#include <limits.h>

#include <zlib.h>

#include "mlp.h"

#define DEBIAN_DIRECTORY "/usr/share/datasets/fashion-mnist"

/* An IDX file of bytes starts with this plus its number of axes, and then has their sizes. */
#define IDX_MAGIC 0x800
#define MAX_ITEMS 60000

/* Reads the images (3 axes) or labels (1 axis) into device memory. */
static uint8_t *read_idx(struct npu_device *dev, const char *half, unsigned int axes,
			 uint32_t *count)
{
	size_t item_size = axes == 3 ? FASHION_PIXELS : 1;
	char path[PATH_MAX];
	uint32_t header[4];
	uint8_t *data;
	gzFile file;

	snprintf(path, sizeof(path), "%s/%s-%s-idx%u-ubyte.gz",
		 getenv("FASHION_MNIST") ?: DEBIAN_DIRECTORY, half, axes == 3 ? "images" : "labels",
		 axes);
	file = gzopen(path, "rb");
	if (!file)
		die("%s: %m; install dataset-fashion-mnist, or set FASHION_MNIST to its directory",
		    path);
	gzbuffer(file, 1 << 20);

	if (gzfread(header, sizeof(*header), axes + 1, file) != axes + 1 ||
	    be32toh(header[0]) != IDX_MAGIC + axes || be32toh(header[1]) - 1 >= MAX_ITEMS)
		die("%s: is not a file of Fashion-MNIST", path);
	*count = be32toh(header[1]);
	data = device_alloc(dev, *count, item_size);
	if (gzfread(data, item_size, *count, file) != *count || gzgetc(file) != -1 ||
	    gzclose(file) != Z_OK)
		die("%s: is damaged", path);
	return data;
}

struct fashion fashion_load(struct npu_device *dev, const char *half)
{
	struct fashion set = { .pixels = { .type = NPU_U8, .scale = 1.0f / UINT8_MAX } };
	uint32_t num_labels;
	uint8_t *labels = read_idx(dev, half, 1, &num_labels);

	set.pixels.data = read_idx(dev, half, 3, &set.count);
	if (num_labels != set.count)
		die("Fashion-MNIST has %u images, but %u labels", set.count, num_labels);
	set.floats = to_bf16(dev, set.count * FASHION_SIDE, FASHION_SIDE, set.pixels);
	set.labels = device_alloc(dev, set.count, sizeof(*set.labels));
	for (uint32_t i = 0; i < set.count; i++) {
		if (labels[i] >= FASHION_CLASSES)
			die("Fashion-MNIST has no class %u", labels[i]);
		set.labels[i] = labels[i];
	}
	return set;
}

/* SPDX-License-Identifier: MIT */
/* Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research, 2017; MIT licence). */
#ifndef FASHION_H
#define FASHION_H

#include "tool.h"

#define FASHION_SIDE	28
#define FASHION_PIXELS	(FASHION_SIDE * FASHION_SIDE)
#define FASHION_CLASSES 10

/**
 * struct fashion - One half of the data set, in device memory.
 * @count: Images.
 * @pixels: A row of bytes for each, which stand for 0 to 1.
 * @floats: The same in bf16.
 * @labels: The class of each.
 */
struct fashion {
	uint32_t count;
	struct npu_input pixels;
	struct npu_input floats;
	int32_t *labels;
};

/* @half is "train" or "t10k". $FASHION_MNIST names the directory, if it is not Debian's. */
struct fashion fashion_load(struct npu_device *dev, const char *half);

#endif /* FASHION_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Small products of every kind that runs on the array. A seed gives the same one on any device. */
#ifndef SELFTEST_SEEDED_H
#define SELFTEST_SEEDED_H

#include "jobs.h"

#define SEEDED_LAYERS 3

/**
 * struct seeded - A matmul, a convolution or an MLP. Its memory lasts until the device is closed.
 * @dev: Its device.
 * @state: Of its random numbers.
 * @count: Layers: more than one make it an MLP.
 * @layers: The products.
 * @sources: What their packed weights were made from.
 * @window: Makes it a convolution, unless its kernel_h is 0.
 * @y: The result.
 * @y_bytes: Its size.
 */
struct seeded {
	struct npu_device *dev;
	unsigned int state;
	size_t count;
	struct npu_matmul_desc layers[SEEDED_LAYERS];
	struct npu_weights_desc sources[SEEDED_LAYERS];
	struct npu_window window;
	void *y;
	size_t y_bytes;
};

/* From 1 to @limit. */
uint32_t seeded_size(unsigned int *state, uint32_t limit);

/* No dimension is much over @limit. */
struct seeded seeded_create(struct npu_device *dev, unsigned int seed, uint32_t limit);
void seeded_record(const struct seeded *op, struct npu_program *program);
void seeded_free_weights(struct seeded *op);

/* Runs @program on @queue, and gives what the job reports. */
struct npu_stats job_cost(struct npu_queue *queue, struct npu_program *program);

#endif /* SELFTEST_SEEDED_H */

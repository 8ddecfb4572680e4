/* SPDX-License-Identifier: MIT */
/*
 * Work with known results, for the benchmarks and tests of a shared device.
 * Any failure here is printed and ends the process with status 1.
 */
#ifndef SHARING_NET_H
#define SHARING_NET_H

#include <npu.h>

/**
 * struct net_desc - Int8 layers that each multiply the same MxK input.
 * @m: Rows of the input.
 * @k: Rows of each layer's weights.
 * @n: Their columns.
 * @layers: How many there are.
 * @seed: Chooses the numbers.
 * @exported: If not NULL, each layer's weights from a net of the same description.
 */
struct net_desc {
	uint32_t m;
	uint32_t k;
	uint32_t n;
	unsigned int layers;
	unsigned int seed;
	const int *exported;
};

/* @program runs each layer once, @bytes is the packed size of all. */
struct net {
	struct net_desc desc;
	struct npu_device *dev;
	struct npu_weights **weights;
	struct npu_program *program;
	uint64_t bytes;
	int8_t *x;
	int32_t *y;
	int32_t *expected;
};

struct npu_device *open_client(void);
struct npu_queue *open_queue(struct npu_device *dev, enum npu_priority priority);
struct npu_info device_info(struct npu_device *dev);
struct npu_stats device_stats(struct npu_device *dev);
struct npu_stats job_stats(struct npu_job job);

struct net *net_create(struct npu_device *dev, struct net_desc desc);
/* A net of one-row products whose weights take just under @srams times the SRAM, in steps of 0.05. */
struct net *net_create_srams(struct npu_device *dev, double srams, unsigned int seed);
void net_destroy(struct net *net);

/* Makes the program run every layer @times over. */
void net_repeat(struct net *net, unsigned int times);
/* Makes a job of the program take about @ns on an idle engine. */
void net_stretch(struct net *net, struct npu_queue *queue, uint64_t ns);

struct npu_job net_submit(struct net *net, struct npu_queue *queue);
/* Checks the results, then spoils them, so that the next job has to write them again. */
void net_check(struct net *net);
/* Runs and checks @passes jobs, one after another. Returns the cost of the last. */
struct npu_stats net_run(struct net *net, struct npu_queue *queue, unsigned int passes);

#endif /* SHARING_NET_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Devices and jobs whose outcome is known. These are a test's props, not its
 * subject: one that cannot be set up fails the test, and says why.
 */
#ifndef SELFTEST_JOBS_H
#define SELFTEST_JOBS_H

#include <stdbool.h>
#include <stdint.h>

#include <npu.h>

#include "require.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024ULL * MIB)

/* Whether npu_last_error() contains @text. Shows the message if not. */
bool error_says(const char *text);

/* NULL opens the device that the test is run on. */
struct npu_device *open_device(const char *name);
bool is_sim(struct npu_device *dev);
void *alloc_or_fail(struct npu_device *dev, size_t size);
struct npu_queue *create_queue(struct npu_device *dev);
struct npu_program *record_program(struct npu_device *dev, const struct npu_matmul_desc *desc);
struct npu_job submit_job(struct npu_queue *queue, struct npu_program *program);
/* Runs @program on @queue, and gives what the job reports. */
struct npu_stats job_cost(struct npu_queue *queue, struct npu_program *program);
struct npu_job submit_after(struct npu_queue *queue, struct npu_program *program,
			    struct npu_job after);
struct npu_sync *create_sync(struct npu_device *dev);
struct npu_job submit_waiting(struct npu_queue *queue, struct npu_program *program,
			      struct npu_sync *sync, uint64_t point);
struct npu_job submit_signalling(struct npu_queue *queue, struct npu_program *program,
				 struct npu_sync *sync, uint64_t point);

/**
 * struct product - An int8 product of seeded random matrices, with int32 results.
 * @dev: Its device.
 * @m: Rows of @x and @y.
 * @k: Columns of @x.
 * @n: Columns of @y.
 * @x: In device memory.
 * @y: In device memory, cleared.
 * @weights: The right-hand side.
 * @expected: What @y should become, computed by the CPU.
 * @desc: The product, ready for npu_matmul().
 */
struct product {
	struct npu_device *dev;
	uint32_t m;
	uint32_t k;
	uint32_t n;
	int8_t *x;
	int32_t *y;
	struct npu_weights *weights;
	int32_t *expected;
	struct npu_matmul_desc desc;
};

struct product *product_create(struct npu_device *dev, uint32_t m, uint32_t k, uint32_t n,
			       unsigned int seed);
void product_destroy(struct product *product);
size_t product_y_bytes(const struct product *product);
/* Whether @y, which may be the product's own, holds the result. */
bool product_matches(const struct product *product, const int32_t *y);
bool product_is_clear(const struct product *product);
void product_clear(struct product *product);
/* Clears the result, and tells whether npu_matmul() then gives the right one. */
bool product_runs(struct product *product);

/* The operands of the jobs below last until the device is closed. */

/* A 1x1 product that is valid, but fails on the device with -EOVERFLOW. */
struct npu_matmul_desc overflowing_matmul(struct npu_device *dev);

/* A program that keeps the engine busy for @ms or somewhat more. */
struct npu_program *slow_program(struct npu_device *dev, unsigned int ms);

#endif /* SELFTEST_JOBS_H */

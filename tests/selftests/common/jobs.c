// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ref/elements.h>

#include "jobs.h"
#include "process.h"

bool error_says(const char *text)
{
	if (strstr(npu_last_error(), text))
		return true;
	printf("# \"%s\" is not in \"%s\"\n", text, npu_last_error());
	fflush(stdout);
	return false;
}

struct npu_device *open_device(const char *name)
{
	struct npu_device *dev;

	if (number_from_environment("NPU_TEST_SIGNALS", 0))
		start_signals();
	MUST(npu_open(name, &dev));
	return dev;
}

bool is_sim(struct npu_device *dev)
{
	struct npu_info info;

	MUST(npu_get_info(dev, &info));
	return !strcmp(info.name, "sim");
}

void *alloc_or_fail(struct npu_device *dev, size_t size)
{
	void *memory = npu_alloc(dev, size);

	if (!memory)
		give_up(__FILE__, __LINE__, "npu_alloc()");
	return memory;
}

struct npu_queue *create_queue(struct npu_device *dev)
{
	struct npu_queue *queue;

	MUST(npu_queue_create(dev, NPU_PRIORITY_NORMAL, &queue));
	return queue;
}

struct npu_program *record_program(struct npu_device *dev, const struct npu_matmul_desc *desc)
{
	struct npu_program *program;

	MUST(npu_program_create(dev, &program));
	MUST(npu_record_matmul(program, desc));
	return program;
}

static struct npu_job submit_with(struct npu_queue *queue, struct npu_program *program,
				  const struct npu_submit_desc *desc)
{
	struct npu_job job;

	MUST(npu_submit(queue, program, desc, &job));
	return job;
}

struct npu_job submit_job(struct npu_queue *queue, struct npu_program *program)
{
	return submit_with(queue, program, NULL);
}

struct npu_stats job_cost(struct npu_queue *queue, struct npu_program *program)
{
	struct npu_job job = submit_job(queue, program);
	struct npu_stats stats;

	MUST(npu_wait(job, NPU_FOREVER));
	MUST(npu_job_stats(job, &stats));
	return stats;
}

struct npu_job submit_after(struct npu_queue *queue, struct npu_program *program,
			    struct npu_job after)
{
	return submit_with(queue, program,
			   &(struct npu_submit_desc){ .after = &after, .num_after = 1 });
}

struct npu_sync *create_sync(struct npu_device *dev)
{
	struct npu_sync *sync;

	MUST(npu_sync_create(dev, &sync));
	return sync;
}

struct npu_job submit_waiting(struct npu_queue *queue, struct npu_program *program,
			      struct npu_sync *sync, uint64_t point)
{
	struct npu_sync_point wait = { sync, point };

	return submit_with(queue, program,
			   &(struct npu_submit_desc){ .wait = &wait, .num_wait = 1 });
}

struct npu_job submit_signalling(struct npu_queue *queue, struct npu_program *program,
				 struct npu_sync *sync, uint64_t point)
{
	struct npu_sync_point signal = { sync, point };

	return submit_with(queue, program,
			   &(struct npu_submit_desc){ .signal = &signal, .num_signal = 1 });
}

static void fill_random(int8_t *values, size_t count, unsigned int *seed)
{
	for (size_t i = 0; i < count; i++)
		values[i] = (int8_t)rand_r(seed);
}

struct product *product_create(struct npu_device *dev, uint32_t m, uint32_t k, uint32_t n,
			       unsigned int seed)
{
	struct product *p = ref_calloc(1, sizeof(*p));
	int8_t *w = ref_calloc(k, n);
	struct npu_weights_desc weights = { .type = NPU_S8, .k = k, .n = n, .data = w };

	*p = (struct product){ .dev = dev, .m = m, .k = k, .n = n };
	p->x = alloc_or_fail(dev, (size_t)m * k);
	p->y = alloc_or_fail(dev, product_y_bytes(p));
	p->expected = ref_calloc(1, product_y_bytes(p));
	fill_random(p->x, (size_t)m * k, &seed);
	fill_random(w, (size_t)k * n, &seed);

	for (size_t row = 0; row < m; row++) {
		for (size_t i = 0; i < k; i++) {
			for (size_t column = 0; column < n; column++)
				p->expected[row * n + column] += p->x[row * k + i] *
								 w[i * n + column];
		}
	}

	MUST(npu_weights_create(dev, &weights, &p->weights));
	free(w);
	p->desc = (struct npu_matmul_desc){
		.m = m,
		.x = { p->x, NPU_S8 },
		.weights = p->weights,
		.y = { p->y, NPU_S32 },
	};
	return p;
}

void product_destroy(struct product *product)
{
	npu_weights_destroy(product->weights);
	MUST(npu_free(product->dev, product->x));
	MUST(npu_free(product->dev, product->y));
	free(product->expected);
	free(product);
}

size_t product_y_bytes(const struct product *product)
{
	return (size_t)product->m * product->n * sizeof(*product->y);
}

bool product_matches(const struct product *product, const int32_t *y)
{
	return !memcmp(y, product->expected, product_y_bytes(product));
}

bool product_is_clear(const struct product *product)
{
	for (size_t i = 0; i < (size_t)product->m * product->n; i++) {
		if (product->y[i])
			return false;
	}
	return true;
}

void product_clear(struct product *product)
{
	memset(product->y, 0, product_y_bytes(product));
}

bool product_runs(struct product *product)
{
	product_clear(product);
	return !npu_matmul(product->dev, &product->desc) && product_matches(product, product->y);
}

struct npu_matmul_desc overflowing_matmul(struct npu_device *dev)
{
	int32_t *bias = alloc_or_fail(dev, sizeof(*bias));
	int8_t *one = alloc_or_fail(dev, sizeof(*one));
	struct npu_weights_desc weights = { .type = NPU_S8, .k = 1, .n = 1, .data = one };
	struct npu_matmul_desc desc = {
		.m = 1,
		.x = { one, NPU_S8 },
		.y = { alloc_or_fail(dev, sizeof(int32_t)), NPU_S32 },
		.bias = bias,
	};

	*one = 1;
	*bias = INT32_MAX;
	MUST(npu_weights_create(dev, &weights, &desc.weights));
	return desc;
}

struct npu_program *slow_program(struct npu_device *dev, unsigned int ms)
{
	enum {
		SIDE = 512,
		TRIALS = 4
	};
	int8_t *zeroes = alloc_or_fail(dev, SIDE * SIDE);
	struct npu_weights_desc weights = { .type = NPU_S8, .k = SIDE, .n = SIDE, .data = zeroes };
	struct npu_matmul_desc desc = {
		.m = SIDE,
		.x = { zeroes, NPU_S8 },
		.y = { alloc_or_fail(dev, SIDE * SIDE * sizeof(int32_t)), NPU_S32 },
	};
	struct npu_queue *queue = create_queue(dev);
	uint64_t fastest_ns = UINT64_MAX;
	struct npu_program *program;

	MUST(npu_weights_create(dev, &weights, &desc.weights));
	program = record_program(dev, &desc);
	for (int i = 0; i < TRIALS; i++) {
		struct npu_stats stats = job_cost(queue, program);

		if (stats.engine_ns < fastest_ns)
			fastest_ns = stats.engine_ns;
	}
	npu_queue_destroy(queue);

	for (uint64_t ns = 0; ns < ms * 1000000ULL; ns += fastest_ns)
		MUST(npu_record_matmul(program, &desc));
	return program;
}

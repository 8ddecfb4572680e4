// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

#include <npusim_commands.h>

#include "sampler.h"

#define MAX_PENDING 1024
#define MAX_SAMPLES 1024
/* A prime, so that samples visit all columns whatever the shape. */
#define SAMPLE_STEP 2654435761U
#define NO_LIMIT    (-1)

/**
 * struct output - An 8-bit result that is still to be looked at.
 * @queue: The job's queue.
 * @seqno: The job.
 * @command: Its command.
 * @start: The first element.
 * @layout: The others.
 * @low: The byte that means a value too small for the type, or NO_LIMIT.
 * @high: The same for one too large.
 */
struct output {
	uint64_t queue;
	uint64_t seqno;
	uint32_t command;
	const uint8_t *start;
	struct npusim_matrix layout;
	int low;
	int high;
};

struct npu_sampler {
	struct npu_memory *memory;
	pthread_mutex_t lock; /* protects the rest; nothing nests inside it */
	unsigned int nr_pending;
	struct output pending[MAX_PENDING];
};

struct npu_sampler *npu_sampler_create(struct npu_memory *memory)
{
	struct npu_sampler *sampler = calloc(1, sizeof(*sampler));

	if (sampler) {
		sampler->memory = memory;
		pthread_mutex_init(&sampler->lock, NULL);
	}
	return sampler;
}

void npu_sampler_destroy(struct npu_sampler *sampler)
{
	pthread_mutex_destroy(&sampler->lock);
	free(sampler);
}

static void forget_locked(struct npu_sampler *sampler, const uint8_t *start, uint64_t size)
{
	for (unsigned int i = sampler->nr_pending; i-- > 0;) {
		struct output *output = &sampler->pending[i];

		if (output->start < start + size && start < output->start + output->layout.bytes)
			*output = sampler->pending[--sampler->nr_pending];
	}
}

void npu_sampler_forget(struct npu_sampler *sampler, const void *start, size_t size)
{
	pthread_mutex_lock(&sampler->lock);
	forget_locked(sampler, start, size);
	pthread_mutex_unlock(&sampler->lock);
}

/* Reaching a limit is no loss where the activation ends there, or where the limit stands for 0. */
static bool choose_limits(const struct npu_command *command, struct output *output)
{
	const struct npu_operand *y = &command->y;
	int min = y->type == NPU_ELEM_S8 ? INT8_MIN : 0, max = min + UINT8_MAX;
	float scale = y->scale ?: 1, floor = 0, ceiling = 1;

	if (y->type != NPU_ELEM_S8 && y->type != NPU_ELEM_U8)
		return false;
	output->low = y->zero_point <= min ? NO_LIMIT : (uint8_t)min;
	output->high = y->zero_point >= max ? NO_LIMIT : (uint8_t)max;

	switch (command->activation) {
	case NPU_FUNC_TABLE:
		return false;
	case NPU_FUNC_CLAMP:
		floor = command->min;
		ceiling = command->max;
		break;
	case NPU_FUNC_TANH:
		floor = -1;
		break;
	case NPU_FUNC_SIGMOID:
		break;
	default:
		return true;
	}
	/* Two steps of slack: 1 is customarily a step past the last value. */
	if (floor / scale + (float)y->zero_point > (float)(min - 2))
		output->low = NO_LIMIT;
	if (ceiling / scale + (float)y->zero_point < (float)(max + 2))
		output->high = NO_LIMIT;
	return true;
}

/* A dma-buf may be closed to the CPU, or be written by others. */
static bool is_private(struct npu_memory *memory, const void *pointer)
{
	const struct npu_allocation *allocation = npu_memory_find(memory, pointer);

	return allocation &&
	       (allocation->kind == NPU_MEMORY_PLAIN || allocation->kind == NPU_MEMORY_INTERNAL);
}

void npu_sampler_expect(struct npu_sampler *sampler, uint64_t queue, uint64_t seqno,
			const struct npu_command *commands, uint32_t count)
{
	pthread_mutex_lock(&sampler->lock);
	for (uint32_t first = 0, last = 0; last < count; last++) {
		struct npusim_shape shapes[NPU_MAX_CHAIN];
		struct npusim_refusal refusal;
		struct output output = { queue, seqno, last };

		if (commands[last].flags & NPU_COMMAND_CHAIN)
			continue;
		if (npusim_check_commands(commands + first, last + 1 - first, shapes, &refusal))
			break;
		output.start = (const uint8_t *)(uintptr_t)commands[last].y.address;
		output.layout = shapes[last - first].y;
		first = last + 1;

		forget_locked(sampler, output.start, output.layout.bytes);
		if (output.layout.bytes && sampler->nr_pending < MAX_PENDING &&
		    choose_limits(&commands[last], &output) &&
		    is_private(sampler->memory, output.start))
			sampler->pending[sampler->nr_pending++] = output;
	}
	pthread_mutex_unlock(&sampler->lock);
}

static void count_saturated(const struct output *output, struct npu_log_sample *sample)
{
	const struct npusim_matrix *layout = &output->layout;
	uint64_t total = layout->row_bytes * layout->rows * layout->items;

	sample->command = output->command;
	sample->sampled = MIN(total, MAX_SAMPLES);
	sample->saturated = 0;
	for (uint64_t i = 0; i < sample->sampled; i++) {
		uint64_t index = i * SAMPLE_STEP % total, row = index / layout->row_bytes;
		uint8_t value = output->start[row / layout->rows * layout->batch_stride +
					      row % layout->rows * layout->stride +
					      index % layout->row_bytes];

		sample->saturated += value == output->low || value == output->high;
	}
}

bool npu_sampler_take(struct npu_sampler *sampler, struct npu_log_sample *sample)
{
	bool found = false;

	pthread_mutex_lock(&sampler->lock);
	for (unsigned int i = 0; i < sampler->nr_pending && !found; i++) {
		struct output *output = &sampler->pending[i];

		found = output->queue == sample->queue && output->seqno == sample->seqno;
		if (found) {
			count_saturated(output, sample);
			*output = sampler->pending[--sampler->nr_pending];
		}
	}
	pthread_mutex_unlock(&sampler->lock);
	return found;
}

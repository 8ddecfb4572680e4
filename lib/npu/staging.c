// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "device.h"

#define MIN_CHUNK_SIZE ((uint64_t)64 * 1024)
/* A chunk is freed once this many calls in a row have done without it. */
#define MAX_IDLE_CALLS 64
/* A small operand must not keep a large chunk alive. */
#define MAX_WASTE_FACTOR 8

struct npu_staging_chunk {
	struct npu_allocation *memory;
	size_t used;
	unsigned int idle_calls;
	struct npu_staging_chunk *next;
};

static bool suits(const struct npu_staging_chunk *chunk, uint64_t size)
{
	size_t total = chunk->memory->size;

	return size <= total - chunk->used &&
	       (chunk->used || total <= MIN_CHUNK_SIZE || total / MAX_WASTE_FACTOR <= size);
}

/* With up to an eighth to spare, so that slowly growing operands do not each need a new one. */
static uint64_t chunk_size_for(uint64_t size)
{
	uint64_t step = MIN_CHUNK_SIZE;

	if (size > NPU_MAX_KEPT_STAGING)
		return size;
	while (step * 16 <= size)
		step *= 2;
	return roundup(MAX(size, 1), step);
}

static int add_chunk(struct npu_device *dev, struct npu_staging_chunk **link, const char *op,
		     uint64_t size)
{
	struct npu_staging_chunk *chunk = calloc(1, sizeof(*chunk));
	int err;

	if (!chunk)
		return npu_fail_system(-ENOMEM, "%s", op);
	err = npu_memory_alloc(dev, op, chunk_size_for(size), NPU_MEMORY_INTERNAL, &chunk->memory);
	if (err) {
		free(chunk);
		return err;
	}
	dev->calls.staging_bytes += chunk->memory->size;
	*link = chunk;
	return 0;
}

static void remove_chunk(struct npu_device *dev, struct npu_staging_chunk **link)
{
	struct npu_staging_chunk *chunk = *link;

	*link = chunk->next;
	dev->calls.staging_bytes -= chunk->memory->size;
	npu_memory_free(dev, chunk->memory);
	free(chunk);
}

static int take_space(struct npu_device *dev, struct npu_staging *staging, const char *op,
		      uint64_t size, void **memory)
{
	struct npu_staging_chunk **link = &staging->chunks, *chunk;

	while (*link && !suits(*link, size))
		link = &(*link)->next;
	if (!*link) {
		int err = add_chunk(dev, link, op, size);

		if (err)
			return err;
	}
	chunk = *link;
	*memory = chunk->memory->start + chunk->used;
	chunk->used = MIN(roundup(chunk->used + size, NPU_ALLOC_ALIGN), chunk->memory->size);
	return 0;
}

/* Copies between the caller's rows and the packed ones at @operand->address. */
static void copy_rows(const struct npu_region *operand, bool to_caller)
{
	char *packed = (char *)(uintptr_t)operand->address;
	uint64_t run = operand->row_bytes, rows = operand->rows;

	if (operand->stride == run) {
		run *= rows;
		rows = 1;
	}
	for (uint64_t item = 0; item < operand->batch; item++) {
		char *row = (char *)operand->data + item * operand->batch_stride;

		for (uint64_t i = 0; i < rows; i++, row += operand->stride, packed += run)
			memcpy(to_caller ? row : packed, to_caller ? packed : row, run);
	}
}

int npu_stage(struct npu_device *dev, struct npu_staging *staging, const char *op,
	      struct npu_region *operand)
{
	uint64_t item_bytes, size;
	void *copy;
	int err;

	if (__builtin_mul_overflow(operand->row_bytes, operand->rows, &item_bytes) ||
	    __builtin_mul_overflow(item_bytes, operand->batch, &size))
		return npu_fail(-ENOMEM, "%s: %s is too large to copy", op, operand->name);
	err = take_space(dev, staging, op, size, &copy);
	if (err)
		return npu_fail(err, "%s, to stage %s", npu_last_error(), operand->name);

	operand->address = (uintptr_t)copy;
	if (operand->access & NPU_READ)
		copy_rows(operand, false);
	if (operand->access & NPU_WRITE)
		staging->output = *operand;
	if (operand->rows > 1)
		operand->stride = operand->row_bytes;
	if (operand->batch > 1)
		operand->batch_stride = item_bytes;
	return 0;
}

void npu_staging_finish(struct npu_device *dev, struct npu_staging *staging, bool succeeded)
{
	struct npu_staging_chunk **link = &staging->chunks;

	if (succeeded && staging->output.address)
		copy_rows(&staging->output, true);
	staging->output.address = 0;

	while (*link) {
		struct npu_staging_chunk *chunk = *link;

		chunk->idle_calls = chunk->used ? 0 : chunk->idle_calls + 1;
		chunk->used = 0;
		if (chunk->idle_calls >= MAX_IDLE_CALLS)
			remove_chunk(dev, link);
		else
			link = &chunk->next;
	}
}

void npu_staging_drop(struct npu_device *dev, struct npu_staging *staging)
{
	while (staging->chunks)
		remove_chunk(dev, &staging->chunks);
}

/* SPDX-License-Identifier: MIT */
/* What the blocking calls run on. */
#ifndef NPU_CALL_H
#define NPU_CALL_H

#include "program.h"
#include "staging.h"

#define NPU_MAX_CALLS 16

/**
 * struct npu_call - All that one blocking call needs, so that it shares nothing with another.
 * @program: What it records into.
 * @queue: Created on first use.
 * @bit: Its bit in &npu_call_pool.idle.
 * @staging: For foreign operands.
 */
struct npu_call {
	struct npu_program program;
	struct npu_queue *queue;
	unsigned int bit;
	struct npu_staging staging;
};

/**
 * struct npu_call_pool - A handle's calls. Threads beyond their number wait for one.
 * @idle: A bit for each of @calls that is not borrowed.
 * @nr_waiting: Threads that wait on @returned.
 * @nr_calls: How many of @calls exist.
 * @staging_bytes: The staging memory of them all.
 * @lock: For @returned.
 * @returned: A call has been given back.
 * @calls: The calls.
 */
struct npu_call_pool {
	atomic_uint idle;
	atomic_uint nr_waiting;
	unsigned int nr_calls;
	_Atomic uint64_t staging_bytes;
	pthread_mutex_t lock;
	pthread_cond_t returned;
	struct npu_call calls[NPU_MAX_CALLS];
};

void npu_call_pool_init(struct npu_device *dev);
/* The calls' queues have been destroyed, with all others. */
void npu_call_pool_fini(struct npu_device *dev);

#endif /* NPU_CALL_H */

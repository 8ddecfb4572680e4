/* SPDX-License-Identifier: MIT */
/* Looks for saturation in the 8-bit results of jobs, once they are complete. */
#ifndef NPU_SAMPLER_H
#define NPU_SAMPLER_H

#include "log/log_records.h"
#include "memory.h"

struct npu_sampler;

struct npu_sampler *npu_sampler_create(struct npu_memory *memory);
void npu_sampler_destroy(struct npu_sampler *sampler);

/* Notes a job's outputs, before it is submitted. */
void npu_sampler_expect(struct npu_sampler *sampler, uint64_t queue, uint64_t seqno,
			const struct npu_command *commands, uint32_t count);

/* What was to be found in a range will not be there. */
void npu_sampler_forget(struct npu_sampler *sampler, const void *start, size_t size);

/* Samples another output of the job that @sample names, or returns false. */
bool npu_sampler_take(struct npu_sampler *sampler, struct npu_log_sample *sample);

#endif /* NPU_SAMPLER_H */

/* SPDX-License-Identifier: MIT */
/* Copies of a blocking call's foreign operands, in device memory. */
#ifndef NPU_STAGING_H
#define NPU_STAGING_H

#include <stdbool.h>

#include "encode.h"

/* Fresh pages cost far more than a copy, so a handle keeps this much between calls. */
#define NPU_MAX_KEPT_STAGING ((uint64_t)128 * 1024 * 1024)

/**
 * struct npu_staging - The staging memory of one blocking call after another.
 * @chunks: Device memory, kept while calls go on using it.
 * @output: What to copy back: the caller's layout, and the address of the copy
 *	or 0. An operation writes one operand.
 */
struct npu_staging {
	struct npu_staging_chunk *chunks;
	struct npu_region output;
};

/* Redirects @operand, which is not empty, to a copy without gaps. */
int npu_stage(struct npu_device *dev, struct npu_staging *staging, const char *op,
	      struct npu_region *operand);

/* Ends a call: copies its output back if it @succeeded, and frees what has long been idle. */
void npu_staging_finish(struct npu_device *dev, struct npu_staging *staging, bool succeeded);

/* Frees all of the memory. @staging can be used again. */
void npu_staging_drop(struct npu_device *dev, struct npu_staging *staging);

#endif /* NPU_STAGING_H */

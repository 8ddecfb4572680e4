/* SPDX-License-Identifier: MIT */
/*
 * The hooks for the tools that watch a program. Call them only if the device
 * has a log, so that they cost one untaken branch when nobody watches.
 */
#ifndef NPU_LOG_H
#define NPU_LOG_H

#include "log/log_records.h"
#include "memory.h"
#include "queue.h"

#define __cold __attribute__((cold))

/* Sets &npu_device.log if the environment asks for it. */
void npu_log_open(struct npu_device *dev);
__cold void npu_log_close(struct npu_device *dev);

/* @caller is the return address of the public call, or NULL. */
__cold void npu_log_alloc(struct npu_device *dev, const struct npu_allocation *allocation,
			  const void *caller);
__cold void npu_log_free(struct npu_device *dev, const struct npu_allocation *allocation);

/* In place of the backend's submit. */
__cold int npu_log_submit(struct npu_queue *queue, struct drm_npu_submit *job);
__cold void npu_log_done(const struct npu_queue *queue, uint64_t seqno);

__cold void npu_log_wait(const struct npu_queue *queue, uint64_t seqno, int64_t begin_ns);
__cold void npu_log_load(const struct npu_weights *weights, const char *name, int64_t begin_ns);

/* Notes the message that a call has just left, if there is a log. */
__cold void npu_log_misuse(struct npu_device *dev, enum npu_misuse kind);

/* npu_fail(), for a mistake that "npu check" reports even if the program ignores the error. */
#define npu_misuse(dev, kind, err, ...) \
	(npu_set_error(__VA_ARGS__), npu_log_misuse(dev, kind), (err))

#endif /* NPU_LOG_H */

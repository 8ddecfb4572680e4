/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM npu

#if !defined(NPU_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define NPU_TRACE_H

#include <linux/tracepoint.h>

#include "npu_drv.h"
#include "npu_queue.h"
#include "npu_vm.h"

/* A job is named by the context and sequence number that its fence has, or would have. */

/* clang-format off */
TRACE_EVENT(npu_job_submit,
	    TP_PROTO(struct npu_queue *queue, u64 seqno, const struct npu_ring_entry *job,
		     unsigned int dependencies),
	    TP_ARGS(queue, seqno, job, dependencies),
	    TP_STRUCT__entry(__field(u64, context)
			     __field(u64, seqno)
			     __field(u64, client)
			     __field(u64, commands)
			     __field(u32, count)
			     __field(u32, dependencies)
			     __field(int, device)),
	    TP_fast_assign(__entry->context = queue->fence_context;
			   __entry->seqno = seqno;
			   __entry->client = queue->vm->client->id;
			   __entry->commands = le64_to_cpu(job->commands);
			   __entry->count = le32_to_cpu(job->count);
			   __entry->dependencies = dependencies;
			   __entry->device = queue->npu->drm.accel->index;),
	    TP_printk("context=%llu seqno=%llu device=%d client=%llu commands=%#llx count=%u dependencies=%u",
		      __entry->context, __entry->seqno, __entry->device, __entry->client,
		      __entry->commands, __entry->count, __entry->dependencies));

TRACE_EVENT(npu_job_ready,
	    TP_PROTO(struct npu_queue *queue, u64 seqno),
	    TP_ARGS(queue, seqno),
	    TP_STRUCT__entry(__field(u64, context)
			     __field(u64, seqno)),
	    TP_fast_assign(__entry->context = queue->fence_context;
			   __entry->seqno = seqno;),
	    TP_printk("context=%llu seqno=%llu", __entry->context, __entry->seqno));

TRACE_EVENT(npu_job_retire,
	    TP_PROTO(struct npu_queue *queue, const struct npu_completion *completion, int error),
	    TP_ARGS(queue, completion, error),
	    TP_STRUCT__entry(__field(u64, context)
			     __field(u64, seqno)
			     __field(u64, engine_ns)
			     __field(int, error)),
	    TP_fast_assign(__entry->context = queue->fence_context;
			   __entry->seqno = le64_to_cpu(completion->seqno);
			   __entry->engine_ns =
				le64_to_cpu(completion->counters[NPU_COUNTER_ENGINE_NS]);
			   __entry->error = error;),
	    TP_printk("context=%llu seqno=%llu error=%d engine_ns=%llu",
		      __entry->context, __entry->seqno, __entry->error, __entry->engine_ns));

TRACE_EVENT(npu_sram_fill,
	    TP_PROTO(struct npu_device *npu, u32 slot, u64 matrix, u32 tile, bool now),
	    TP_ARGS(npu, slot, matrix, tile, now),
	    TP_STRUCT__entry(__field(u64, matrix)
			     __field(u32, slot)
			     __field(u32, tile)
			     __field(int, device)
			     __field(bool, now)),
	    TP_fast_assign(__entry->matrix = matrix;
			   __entry->slot = slot;
			   __entry->tile = tile;
			   __entry->device = npu->drm.accel->index;
			   __entry->now = now;),
	    TP_printk("device=%d slot=%u matrix=%llu tile=%u now=%d", __entry->device,
		      __entry->slot, __entry->matrix, __entry->tile, __entry->now));

TRACE_EVENT(npu_sram_drop,
	    TP_PROTO(struct npu_device *npu, u32 slot),
	    TP_ARGS(npu, slot),
	    TP_STRUCT__entry(__field(u32, slot)
			     __field(int, device)),
	    TP_fast_assign(__entry->slot = slot;
			   __entry->device = npu->drm.accel->index;),
	    TP_printk("device=%d slot=%u", __entry->device, __entry->slot));
/* clang-format on */

#endif /* NPU_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE npu_trace
#include <trace/define_trace.h>

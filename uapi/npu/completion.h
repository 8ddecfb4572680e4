/* SPDX-License-Identifier: MIT */
/* What the NPU reports about a job. Clients map these records read-only. */
#ifndef NPU_COMPLETION_H
#define NPU_COMPLETION_H

#include <linux/types.h>

/* Each status: its name, its value, the errno that stands for it, and what it means. */
/* clang-format off */
#define NPU_STATUSES(X)								\
	X(OK,		0,	0,		"success")			\
	X(BAD_OPCODE,	1,	EINVAL,		"unknown opcode")		\
	X(BAD_FIELD,	2,	EINVAL,		"a field is out of range")	\
	X(UNSUPPORTED,	3,	EOPNOTSUPP,	"unsupported combination")	\
	X(READ_FAULT,	4,	EFAULT,		"read of an unmapped address")	\
	X(WRITE_FAULT,	5,	EFAULT,		"write to an unmapped or read-only address") \
	X(OVERFLOW,	6,	EOVERFLOW,	"an int32 accumulator overflowed") \
	X(TIME_LIMIT,	7,	ETIMEDOUT,	"the job used up its engine time") \
	X(DEPENDENCY,	8,	ECANCELED,	"a job or fence that it waited for failed") \
	X(CANCELLED,	9,	ECANCELED,	"its queue was destroyed")	\
	X(DMA_ERROR,	10,	EIO,		"a DMA transfer failed")	\
	X(RESET,	11,	EIO,		"the device was reset while it ran") \
	X(NO_DEVICE,	12,	ENODEV,		"the device is gone")		\
	X(BAD_STATE,	13,	EINVAL,		"the queue or context is missing or in use") \
	X(INTERNAL,	14,	EIO,		"the device failed internally") \
	X(STALLED,	15,	ETIMEDOUT,	"the job stopped making progress")
/* clang-format on */

#define NPU_STATUS_ENUMERATOR(name, value, error, text) NPU_STATUS_##name = value,
enum npu_status {
	NPU_STATUSES(NPU_STATUS_ENUMERATOR)
};

#undef NPU_STATUS_ENUMERATOR

/**
 * enum npu_counter - What the device counts, for each job and in total.
 * @NPU_COUNTER_JOBS: Jobs completed, well or not.
 * @NPU_COUNTER_COMMANDS: Commands finished.
 * @NPU_COUNTER_ENGINE_NS: Wall time for which the engine was held.
 * @NPU_COUNTER_MACS: Multiply-accumulates asked for, without padding.
 * @NPU_COUNTER_READ_BYTES: Operands, other than packed weights, read over the link.
 * @NPU_COUNTER_WRITE_BYTES: Results written over the link.
 * @NPU_COUNTER_WEIGHT_SRAM_BYTES: Packed weights read from the SRAM.
 * @NPU_COUNTER_WEIGHT_LINK_BYTES: Packed weights streamed over the link.
 * @NPU_COUNTER_FILL_BYTES: Tiles fetched by NPU_SRAM_FILL_NOW. No job is charged for them.
 * @NPU_COUNTER_PARITY_ERRORS: Damaged SRAM slots found, and reloaded. In the totals only.
 * @NPU_COUNTER_CYCLES: Modelled cycles: the array's, and the four stalls.
 * @NPU_COUNTER_ARRAY_CYCLES: Cycles that the array needs if it never waits.
 * @NPU_COUNTER_STALL_VECTOR_CYCLES: Cycles added by the vector unit.
 * @NPU_COUNTER_STALL_LINK_CYCLES: Cycles added by moving operands and results.
 * @NPU_COUNTER_STALL_WEIGHT_CYCLES: Cycles added by weights that miss the SRAM.
 * @NPU_COUNTER_STALL_CAPACITY_CYCLES: Cycles added because the activation memory is too small.
 * @NPU_COUNTER_REFETCH_BYTES: Bytes that cross the link again for that reason.
 * @NPU_COUNTER_ARRAY_PJ: Estimated energy of the array, in picojoules.
 * @NPU_COUNTER_VECTOR_PJ: The same for the vector unit.
 * @NPU_COUNTER_SRAM_PJ: The same for the weight SRAM.
 * @NPU_COUNTER_ACTIVATION_PJ: The same for the activation memory.
 * @NPU_COUNTER_LINK_PJ: The same for all that crosses the link.
 * @NPU_NUM_COUNTERS: How many counters exist.
 */
enum npu_counter {
	NPU_COUNTER_JOBS,
	NPU_COUNTER_COMMANDS,
	NPU_COUNTER_ENGINE_NS,
	NPU_COUNTER_MACS,
	NPU_COUNTER_READ_BYTES,
	NPU_COUNTER_WRITE_BYTES,
	NPU_COUNTER_WEIGHT_SRAM_BYTES,
	NPU_COUNTER_WEIGHT_LINK_BYTES,
	NPU_COUNTER_FILL_BYTES,
	NPU_COUNTER_PARITY_ERRORS,
	NPU_COUNTER_CYCLES,
	NPU_COUNTER_ARRAY_CYCLES,
	NPU_COUNTER_STALL_VECTOR_CYCLES,
	NPU_COUNTER_STALL_LINK_CYCLES,
	NPU_COUNTER_STALL_WEIGHT_CYCLES,
	NPU_COUNTER_STALL_CAPACITY_CYCLES,
	NPU_COUNTER_REFETCH_BYTES,
	NPU_COUNTER_ARRAY_PJ,
	NPU_COUNTER_VECTOR_PJ,
	NPU_COUNTER_SRAM_PJ,
	NPU_COUNTER_ACTIVATION_PJ,
	NPU_COUNTER_LINK_PJ,
	NPU_NUM_COUNTERS
};

/* Room for counters in records. Those that do not exist read 0. */
#define NPU_MAX_COUNTERS 26

/**
 * struct npu_completion - The outcome of a job.
 * @seqno: The job. The first of a queue is 1. Set to 0 before the other fields
 *	change and written last, so a reader checks it before and after copying.
 * @failed_seqno: 0 if the job succeeded, @seqno if it failed, and otherwise the
 *	earlier job whose failure cancelled it.
 * @status: Why job @failed_seqno failed: an enum npu_status.
 * @command: The index of the command at fault in that job.
 * @address: The address that faulted, or for a bad field its offset in the command.
 * @counters: The cost of job @seqno, indexed by enum npu_counter.
 * @started_ns: When its first slice began, on the device's own clock, or 0 if it ran none.
 * @ended_ns: When its last slice ended, likewise.
 *
 * Job n of a queue completes into record n % NPU_QUEUE_DEPTH, in order.
 */
struct npu_completion {
	__le64 seqno;
	__le64 failed_seqno;
	__le32 status;
	__le32 command;
	__le64 address;
	__le64 counters[NPU_MAX_COUNTERS];
	__le64 started_ns;
	__le64 ended_ns;
};

#define NPU_QUEUE_DEPTH 128

#endif /* NPU_COMPLETION_H */

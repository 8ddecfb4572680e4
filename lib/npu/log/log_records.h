/* SPDX-License-Identifier: MIT */
/*
 * What libnpu appends to the file that $NPU_LOG names, for "npu trace", "npu
 * check" and "npu disasm". This is between one version's library and tool, and
 * no interface. Times are CLOCK_MONOTONIC.
 */
#ifndef NPU_LOG_RECORDS_H
#define NPU_LOG_RECORDS_H

#include <npu.h>
#include <npu/commands.h>
#include <npu/completion.h>

#define NPU_LOG_VARIABLE "NPU_LOG"
/* If this is set too, freed memory is quarantined and 8-bit results are sampled. */
#define NPU_LOG_CHECK_VARIABLE "NPU_LOG_CHECK"
#define NPU_LOG_VERSION	       1

enum npu_log_type {
	NPU_LOG_OPEN,
	NPU_LOG_CLOSE,
	NPU_LOG_ALLOC,
	NPU_LOG_FREE,
	NPU_LOG_JOB,
	NPU_LOG_DONE,
	NPU_LOG_CALL,
	NPU_LOG_MISUSE,
	NPU_LOG_SAMPLE,
	NPU_LOG_TYPES
};

/* Starts each record, and is all of a CLOSE. @pid and @handle together name a handle. */
struct npu_log_header {
	uint32_t size;
	uint16_t type;
	uint16_t version;
	uint32_t pid;
	uint32_t tid;
	uint64_t handle;
	uint64_t time_ns;
};

struct npu_log_open {
	struct npu_log_header header;
	struct npu_info info;
	char program[64];
};

/* ALLOC and FREE of a caller's memory or weights. @site is the call, as FILE+OFFSET, or empty. */
struct npu_log_memory {
	struct npu_log_header header;
	uint64_t address;
	uint64_t size;
	uint64_t is_weights;
	char site[64];
};

/*
 * A job whose submit began at @begin_ns. @count commands follow, and then for
 * each a uint64_t: how much of its packed weights had a place in the SRAM.
 */
struct npu_log_job {
	struct npu_log_header header;
	uint64_t begin_ns;
	uint64_t queue;
	uint64_t seqno;
	uint32_t is_blocking;
	uint32_t count;
	struct npu_command commands[];
};

/* libnpu has seen a job complete. */
struct npu_log_done {
	struct npu_log_header header;
	uint64_t queue;
	struct npu_completion completion;
};

/* A wait that saw job @seqno end, or with @seqno 0 a call that loads weights, since @begin_ns. */
struct npu_log_call {
	struct npu_log_header header;
	uint64_t begin_ns;
	uint64_t queue;
	uint64_t seqno;
	uint64_t weight_bytes;
	char name[32];
};

enum npu_misuse {
	NPU_MISUSE_OVERRUN,
	NPU_MISUSE_FREED,
	NPU_MISUSE_BAD_FREE,
	NPU_MISUSES
};

/* A call was refused with this message, which the program may have ignored. */
struct npu_log_misuse {
	struct npu_log_header header;
	uint64_t kind;
	char message[256];
};

/* Of @sampled 8-bit results of a job's command, @saturated were at a limit of their type. */
struct npu_log_sample {
	struct npu_log_header header;
	uint64_t queue;
	uint64_t seqno;
	uint64_t command;
	uint32_t sampled;
	uint32_t saturated;
};

#endif /* NPU_LOG_RECORDS_H */

/* SPDX-License-Identifier: MIT */
/*
 * What the driver leaves in /sys/class/devcoredump/ when it has to step in: a
 * struct npu_dump, then its queues. All of it is little-endian.
 */
#ifndef NPU_COREDUMP_H
#define NPU_COREDUMP_H

#include <linux/types.h>
#include <npu/commands.h>
#include <npu/rings.h>

#define NPU_DUMP_MAGIC	 0x504d5544 /* "DUMP" */
#define NPU_DUMP_VERSION 1

#define NPU_DUMP_MAX_QUEUES   16
#define NPU_DUMP_MAX_COMMANDS 16

/* Each reason: its name, its value, and what it means. */
/* clang-format off */
#define NPU_DUMP_REASONS(X)							\
	X(STALL,	1,	"a job held the engine and made no progress")	\
	X(COMPLETION,	2,	"a job ended with no completion")		\
	X(HANG,		3,	"the device stopped answering")			\
	X(HALT,		4,	"the device halted")				\
	X(REFUSAL,	5,	"the device refused an admin command")		\
	X(REQUEST,	6,	"a reset was requested")
/* clang-format on */

#define NPU_DUMP_ENUMERATOR(name, value, ...) NPU_DUMP_##name = value,
enum npu_dump_reason {
	NPU_DUMP_REASONS(NPU_DUMP_ENUMERATOR)
};

#undef NPU_DUMP_ENUMERATOR

/**
 * struct npu_dump_queue - A queue that had unfinished jobs.
 * @client: Its file's drm-client-id in fdinfo.
 * @submitted: The last job accepted.
 * @rung: The last job given to the device.
 * @retired: The last job known to be complete.
 * @id: Its number on the device.
 * @context: Its address space.
 * @priority: An enum npu_hw_priority.
 * @first_command: The index in @job of the first of @commands: where the job
 *	had got to if it was parked, or else 0.
 * @num_commands: How many of @commands could be read.
 * @job: The ring entry of job @retired + 1.
 * @save: The queue's save area.
 * @commands: Commands of @job. No operand is ever dumped.
 */
struct npu_dump_queue {
	__le64 client;
	__le64 submitted;
	__le64 rung;
	__le64 retired;
	__le32 id;
	__le16 context;
	__le16 priority;
	__le32 first_command;
	__le32 num_commands;
	struct npu_ring_entry job;
	struct npu_queue_save save;
	struct npu_command commands[NPU_DUMP_MAX_COMMANDS];
};

/**
 * struct npu_dump - The device, as the driver found it.
 * @magic: NPU_DUMP_MAGIC.
 * @version: NPU_DUMP_VERSION.
 * @reason: An enum npu_dump_reason.
 * @num_queues: Entries in @queues. The suspect, if there is one, comes first.
 * @time_ns: When, on CLOCK_REALTIME.
 * @suspect: The queue at fault or that had the engine, or NPU_NO_QUEUE.
 * @hw_version: NPU_REG_VERSION.
 * @state: NPU_REG_STATE.
 * @halt_status: NPU_REG_HALT_STATUS.
 * @access_error: NPU_REG_ACCESS_ERROR.
 * @progress: NPU_REG_PROGRESS.
 * @admin_written: Admin commands given to the device.
 * @admin_done: Admin commands that it had finished.
 * @counters: Its totals since its last reset, indexed by enum npu_counter.
 * @queues: The first NPU_DUMP_MAX_QUEUES that had unfinished jobs.
 */
struct npu_dump {
	__le32 magic;
	__le32 version;
	__le32 reason;
	__le32 num_queues;
	__le64 time_ns;
	__le32 suspect;
	__le32 hw_version;
	__le32 state;
	__le32 halt_status;
	__le32 access_error;
	__le32 progress;
	__le32 admin_written;
	__le32 admin_done;
	__le64 counters[NPU_MAX_COUNTERS];
	struct npu_dump_queue queues[];
};

#endif /* NPU_COREDUMP_H */

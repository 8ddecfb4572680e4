/* SPDX-License-Identifier: MIT */
/*
 * What the driver and the NPU share in kernel memory: page tables, the admin
 * ring and the job rings. Documentation/hardware.rst explains them.
 *
 * Only page tables and SRAM tags hold DMA addresses. Everything else is found
 * through context 0, the driver's own address space. Reserved fields must be 0.
 */
#ifndef NPU_RINGS_H
#define NPU_RINGS_H

#include <linux/types.h>
#include <npu/completion.h>

#define NPU_PAGE_SHIFT 12
#define NPU_PAGE_SIZE  (1U << NPU_PAGE_SHIFT)
#define NPU_VA_BITS    48

/* Four levels of tables, a page each. An entry is a DMA address and flags. */
#define NPU_PT_LEVELS  4
#define NPU_PT_SHIFT   9
#define NPU_PT_ENTRIES (1U << NPU_PT_SHIFT)
/* Level 0 maps pages; level NPU_PT_LEVELS - 1 is the root. */
#define NPU_PT_INDEX(va, level) \
	(((va) >> (NPU_PAGE_SHIFT + NPU_PT_SHIFT * (level))) & (NPU_PT_ENTRIES - 1))

#define NPU_PTE_VALID	0x1ULL
#define NPU_PTE_WRITE	0x2ULL /* level 0 only */
#define NPU_PTE_SRAM	0x4ULL /* level 0 only: the page is immutable and may hit a slot */
#define NPU_PTE_ADDRESS (~0xfffULL)

#define NPU_SYSTEM_CONTEXT 0

enum npu_hw_priority {
	NPU_HW_PRIORITY_LOW,
	NPU_HW_PRIORITY_NORMAL,
	NPU_HW_PRIORITY_HIGH,
	NPU_HW_NUM_PRIORITIES
};

/* The job runs even if the one before it failed. */
#define NPU_JOB_RESUME 0x1

/* The most commands in one job. */
#define NPU_MAX_JOB_COMMANDS (1U << 20)

/**
 * struct npu_ring_entry - A job.
 * @commands: Address of its commands in the queue's context.
 * @count: How many there are. An empty job succeeds.
 * @flags: NPU_JOB_*.
 * @status: If not NPU_STATUS_OK, the job fails with this status without running.
 */
struct npu_ring_entry {
	__le64 commands;
	__le32 count;
	__le16 flags;
	__le16 status;
};

#define NPU_SAVE_RUNNING	1
#define NPU_SAVE_PARKED		2
#define NPU_SAVE_PROGRESS_WORDS 16

/**
 * struct npu_queue_save - Where the device keeps a job that it has begun.
 * @seqno: The job.
 * @state: NPU_SAVE_RUNNING while it has the engine, NPU_SAVE_PARKED once the
 *	other fields say how to go on with it.
 * @command: The command that it has reached.
 * @progress: How far that command has come. Private to the device.
 * @counters: Its cost so far.
 *
 * A queue that is created again after a reset continues a parked job, and
 * fails a running one with NPU_STATUS_RESET. No work is ever done twice.
 */
struct npu_queue_save {
	__le64 seqno;
	__le32 state;
	__le32 command;
	__le64 progress[NPU_SAVE_PROGRESS_WORDS];
	__le64 counters[NPU_MAX_COUNTERS];
};

/**
 * struct npu_queue_area - The part of a queue that clients never see. Fits a page.
 * @ring: Job n is entry n % NPU_QUEUE_DEPTH.
 * @save: Zero in a new queue, then written by the device.
 */
struct npu_queue_area {
	struct npu_ring_entry ring[NPU_QUEUE_DEPTH];
	struct npu_queue_save save;
};

/**
 * enum npu_admin_opcode - Privileged commands. They run in order, between slices,
 *	and before any job whose doorbell was written after theirs.
 * @NPU_ADMIN_CONTEXT_CREATE: Gives context @id the page tables at @context.root.
 * @NPU_ADMIN_CONTEXT_DESTROY: Forgets context @id, which has no queues, and its translations.
 * @NPU_ADMIN_INVALIDATE: Drops context @id's translations of a range. Only valid
 *	entries are cached, so a new mapping needs none.
 * @NPU_ADMIN_QUEUE_CREATE: Starts queue @id.
 * @NPU_ADMIN_QUEUE_DESTROY: Parks the job of queue @id and forgets the queue. It
 *	writes no completion: what becomes of unfinished jobs is up to the driver.
 * @NPU_ADMIN_SRAM_FILL: Gives slot @id to a tile, in place of what it held.
 * @NPU_ADMIN_SRAM_DROP: Empties slot @id.
 */
enum npu_admin_opcode {
	NPU_ADMIN_CONTEXT_CREATE = 1,
	NPU_ADMIN_CONTEXT_DESTROY,
	NPU_ADMIN_INVALIDATE,
	NPU_ADMIN_QUEUE_CREATE,
	NPU_ADMIN_QUEUE_DESTROY,
	NPU_ADMIN_SRAM_FILL,
	NPU_ADMIN_SRAM_DROP,
};

/* Fetch the tile at once. Otherwise the slot captures it when a job next streams it. */
#define NPU_SRAM_FILL_NOW 0x1

/**
 * struct npu_admin_command - An entry of the admin ring.
 * @opcode: An enum npu_admin_opcode.
 * @status: Written by the device: an enum npu_status.
 * @id: The context, queue or slot.
 * @context: For NPU_ADMIN_CONTEXT_CREATE.
 * @context.root: DMA address of the top page table.
 * @context.unused: Must be 0.
 * @invalidate: For NPU_ADMIN_INVALIDATE.
 * @invalidate.address: Start of the range, page-aligned.
 * @invalidate.size: Its length, page-aligned.
 * @invalidate.unused: Must be 0.
 * @queue: For NPU_ADMIN_QUEUE_CREATE.
 * @queue.area: Address in context 0 of its struct npu_queue_area, page-aligned.
 * @queue.completions: Address in context 0 of its NPU_QUEUE_DEPTH completions, page-aligned.
 * @queue.completed: The last job already complete, 0 for a new queue. If that
 *	job's completion shows a failure, the queue starts out failed.
 * @queue.context: The address space of its jobs. Not 0.
 * @queue.priority: An enum npu_hw_priority.
 * @queue.time_limit_ms: The engine time that one job may use, or 0 for any.
 * @queue.unused: Must be 0.
 * @fill: For NPU_ADMIN_SRAM_FILL.
 * @fill.tile: DMA address of the tile, which becomes the slot's tag.
 * @fill.flags: NPU_SRAM_FILL_*.
 * @fill.unused: Must be 0.
 * @words: The arguments as a whole. What a command does not use must be 0.
 *
 * Each member fills the union, because an initializer need not zero the rest of one.
 */
struct npu_admin_command {
	__le16 opcode;
	__le16 status;
	__le32 id;
	union {
		struct {
			__le64 root;
			__le64 unused[6];
		} context;
		struct {
			__le64 address;
			__le64 size;
			__le64 unused[5];
		} invalidate;
		struct {
			__le64 area;
			__le64 completions;
			__le64 completed;
			__le16 context;
			__le16 priority;
			__le32 time_limit_ms;
			__le64 unused[3];
		} queue;
		struct {
			__le64 tile;
			__le64 flags;
			__le64 unused[5];
		} fill;
		__le64 words[7];
	};
};

/**
 * struct npu_weight_use - Commands have read a matrix of packed weights.
 * @tile: DMA address of its first tile.
 * @context: Whose commands they were.
 * @uses: How many commands.
 * @missed: Tiles that came over the link.
 *
 * Uses that hit throughout are merged on the chip, and come out ahead of the
 * next one that misses. So the log is silent while the SRAM holds all that is
 * used, and complete whenever there is something to decide. Records that find
 * the log full are lost.
 */
struct npu_weight_use {
	__le64 tile;
	__le16 context;
	__le16 uses;
	__le32 missed;
};

#define NPU_ADMIN_DEPTH	  2048
#define NPU_USE_LOG_DEPTH 4096

/**
 * struct npu_system_area - The device's own rings. Page-aligned, and zero at reset.
 * @admin_done: Written by the device: admin commands finished.
 * @uses_written: Written by the device: records put in @uses.
 * @reserved: Pads the counts to a page.
 * @admin: Command n, from 0, is entry n % NPU_ADMIN_DEPTH.
 * @uses: Record n, from 0, is entry n % NPU_USE_LOG_DEPTH.
 */
struct npu_system_area {
	__le32 admin_done;
	__le32 uses_written;
	__u8 reserved[NPU_PAGE_SIZE - 8];
	struct npu_admin_command admin[NPU_ADMIN_DEPTH];
	struct npu_weight_use uses[NPU_USE_LOG_DEPTH];
};

#endif /* NPU_RINGS_H */

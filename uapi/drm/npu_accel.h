/* SPDX-License-Identifier: MIT */
#ifndef NPU_ACCEL_H
#define NPU_ACCEL_H

#include "drm.h"

#if defined(__cplusplus)
extern "C" {
#endif

/**
 * DOC: uAPI rules
 *
 * Structures have the same layout for 32-bit and 64-bit clients, and grow only
 * at the end. Padding and unknown flags must be 0, or the call fails with
 * EINVAL. Timeouts are absolute CLOCK_MONOTONIC nanoseconds, so that an
 * interrupted call can be repeated as it is. Once the device is gone, calls
 * fail with ENODEV.
 *
 * Each open file has its own device address space, in which userspace picks
 * the addresses. The kernel never reads commands, and a submit names no
 * buffers: synchronization is explicit only.
 */

enum drm_npu_ioctl_id {
	DRM_NPU_QUERY,
	DRM_NPU_BO_CREATE,
	DRM_NPU_BO_INFO,
	DRM_NPU_BIND,
	DRM_NPU_UNBIND,
	DRM_NPU_SEAL,
	DRM_NPU_RESIDENCY,
	DRM_NPU_QUEUE_CREATE,
	DRM_NPU_QUEUE_DESTROY,
	DRM_NPU_QUEUE_EVENTFD,
	DRM_NPU_SUBMIT,
	DRM_NPU_WAIT,
};

/**
 * enum drm_npu_query_type - What &struct drm_npu_query asks for.
 * @DRM_NPU_QUERY_DEVICE: A &struct drm_npu_device_info.
 * @DRM_NPU_QUERY_COUNTERS: The device's totals since probe: an array of __u64,
 *	indexed by enum npu_counter.
 * @DRM_NPU_QUERY_SRAM: A &struct drm_npu_sram_info.
 */
enum drm_npu_query_type {
	DRM_NPU_QUERY_DEVICE,
	DRM_NPU_QUERY_COUNTERS,
	DRM_NPU_QUERY_SRAM,
};

/**
 * struct drm_npu_query - Ask about the device.
 * @type: An &enum drm_npu_query_type.
 * @size: In: bytes at @data; any beyond the answer are zeroed. Out: the answer's full size.
 * @data: Where the answer goes.
 */
struct drm_npu_query {
	__u32 type;
	__u32 size;
	__u64 data;
};

/**
 * struct drm_npu_device_info - Geometry and limits.
 * @hw_version: Major << 16 | minor.
 * @rows: Rows of the array.
 * @cols: Columns of the array.
 * @clock_mhz: The array's clock.
 * @link_mbps: Bandwidth for operands, each way, in MB/s.
 * @weight_mbps: Bandwidth for weights that miss the SRAM, in MB/s.
 * @weight_buffers: Weight registers in each processing element.
 * @activation_kib: Size of the activation memory.
 * @sram_slots: Tiles that the weight SRAM holds.
 * @va_bits: Width of a device address.
 * @max_queues: Queues that one file may have.
 * @max_bindings: Bindings that one file may have.
 * @max_syncs: Entries of &drm_npu_submit.syncs.
 * @job_time_limit_ms: Engine time after which a job fails.
 * @max_bo_size: The largest buffer, in bytes.
 */
struct drm_npu_device_info {
	__u32 hw_version;
	__u32 rows;
	__u32 cols;
	__u32 clock_mhz;
	__u32 link_mbps;
	__u32 weight_mbps;
	__u32 weight_buffers;
	__u32 activation_kib;
	__u32 sram_slots;
	__u32 va_bits;
	__u32 max_queues;
	__u32 max_bindings;
	__u32 max_syncs;
	__u32 job_time_limit_ms;
	__u64 max_bo_size;
};

/**
 * struct drm_npu_sram_info - The weight SRAM now, in tiles.
 * @used: Slots in use, by anyone.
 * @resident: Slots charged to this file.
 * @pinned: Slots that this file has pinned.
 * @pin_quota: The most that it may pin.
 */
struct drm_npu_sram_info {
	__u32 used;
	__u32 resident;
	__u32 pinned;
	__u32 pin_quota;
};

/* The buffer is for packed weights. The CPU can never map it. */
#define DRM_NPU_BO_WEIGHTS (1 << 0)
/* Reported only: the weights are sealed. */
#define DRM_NPU_BO_SEALED (1 << 1)
/* Reported only: another driver or device owns the memory. Map it through its dma-buf. */
#define DRM_NPU_BO_IMPORTED (1 << 2)

/**
 * struct drm_npu_bo_create - Create a zeroed buffer, charged to the caller's memory cgroup.
 * @size: In: bytes, not 0. Out: rounded up to the CPU's page size.
 * @flags: 0 or DRM_NPU_BO_WEIGHTS.
 * @handle: Out: the GEM handle.
 * @mmap_offset: Out: the offset to give mmap(), or 0 for weights.
 */
struct drm_npu_bo_create {
	__u64 size;
	__u32 flags;
	__u32 handle;
	__u64 mmap_offset;
};

#define DRM_NPU_METADATA_SIZE 128

/**
 * struct drm_npu_bo_info - Describe a buffer.
 * @handle: The buffer.
 * @flags: Out: DRM_NPU_BO_*.
 * @size: Out: its size.
 * @mmap_offset: Out: the offset to give mmap(), or 0 if this file cannot map it.
 * @resident_tiles: Out: how many of its tiles have an SRAM slot.
 * @pinned_tiles: Out: how many of those are pinned.
 * @metadata: Out: what &drm_npu_seal.metadata was, or zeroes.
 */
struct drm_npu_bo_info {
	__u32 handle;
	__u32 flags;
	__u64 size;
	__u64 mmap_offset;
	__u32 resident_tiles;
	__u32 pinned_tiles;
	__u8 metadata[DRM_NPU_METADATA_SIZE];
};

/* The device may not write through this binding. Implied for sealed weights. */
#define DRM_NPU_BIND_READ_ONLY (1 << 0)

/**
 * struct drm_npu_bind - Give a whole buffer an address in this file's address space.
 * @handle: The buffer. The binding keeps it alive.
 * @flags: DRM_NPU_BIND_*.
 * @address: Aligned to the CPU's page size, and not 0.
 *
 * Fails with EEXIST if the range overlaps a binding, and with EBUSY if it
 * overlaps one that is unbound but still waits for jobs.
 */
struct drm_npu_bind {
	__u32 handle;
	__u32 flags;
	__u64 address;
};

/**
 * struct drm_npu_unbind - Remove a binding, once this file's earlier jobs are complete.
 * @address: Where the binding starts.
 *
 * The call does not wait for those jobs.
 */
struct drm_npu_unbind {
	__u64 address;
};

/**
 * struct drm_npu_seal - Make weights immutable.
 * @handle: A DRM_NPU_BO_WEIGHTS buffer that is not sealed yet.
 * @pad: Must be 0.
 * @metadata: Kept with the buffer, for whoever imports it. The kernel does not read it.
 *
 * Wait for the job that packs the weights first: any later write to them
 * faults. Only sealed weights can enter the SRAM or be exported.
 */
struct drm_npu_seal {
	__u32 handle;
	__u32 pad;
	__u8 metadata[DRM_NPU_METADATA_SIZE];
};

/**
 * enum drm_npu_residency_op - What &struct drm_npu_residency does.
 * @DRM_NPU_RESIDENCY_PREFETCH: Load as much as this file's share allows, ahead of later jobs.
 * @DRM_NPU_RESIDENCY_PIN: Load all and keep it, or fail with EDQUOT or ENOSPC.
 * @DRM_NPU_RESIDENCY_UNPIN: Undo this file's pin, as closing the handle does.
 */
enum drm_npu_residency_op {
	DRM_NPU_RESIDENCY_PREFETCH,
	DRM_NPU_RESIDENCY_PIN,
	DRM_NPU_RESIDENCY_UNPIN,
};

/**
 * struct drm_npu_residency - Steer the SRAM, which otherwise follows use.
 * @handle: Sealed weights.
 * @op: An &enum drm_npu_residency_op.
 */
struct drm_npu_residency {
	__u32 handle;
	__u32 op;
};

/**
 * enum drm_npu_priority - A queue's weight in the engine's arbitration.
 * @DRM_NPU_PRIORITY_NORMAL: Weight 4.
 * @DRM_NPU_PRIORITY_LOW: Weight 1.
 * @DRM_NPU_PRIORITY_HIGH: Weight 16. Needs CAP_SYS_NICE, or fails with EACCES.
 */
enum drm_npu_priority {
	DRM_NPU_PRIORITY_NORMAL,
	DRM_NPU_PRIORITY_LOW,
	DRM_NPU_PRIORITY_HIGH,
};

/**
 * struct drm_npu_queue_create - Create a queue, whose jobs run in order.
 * @priority: An &enum drm_npu_priority.
 * @queue: Out: its id in this file, never 0.
 * @mmap_offset: Out: maps its NPU_QUEUE_DEPTH struct npu_completion, read-only.
 */
struct drm_npu_queue_create {
	__u32 priority;
	__u32 queue;
	__u64 mmap_offset;
};

/**
 * struct drm_npu_queue_destroy - Destroy a queue and cancel its unfinished jobs.
 * @queue: The queue.
 * @pad: Must be 0.
 */
struct drm_npu_queue_destroy {
	__u32 queue;
	__u32 pad;
};

/**
 * struct drm_npu_queue_eventfd - Signal an eventfd whenever jobs of a queue complete.
 * @queue: The queue.
 * @fd: The eventfd, in place of any earlier one, or -1 for none.
 */
struct drm_npu_queue_eventfd {
	__u32 queue;
	__s32 fd;
};

/**
 * enum drm_npu_sync_op - What a &struct drm_npu_sync does.
 * @DRM_NPU_SYNC_WAIT: Wait for a syncobj's fence, which must exist already. An
 *	error on the fence cancels the job, if it is still there to be seen.
 * @DRM_NPU_SYNC_SIGNAL: Put the job's fence in a syncobj.
 * @DRM_NPU_SYNC_WAIT_JOB: Wait for a job already submitted to a queue of this
 *	file. Its failure always cancels this one. If the queue has failed so
 *	often since that its outcome is forgotten, the submit fails with ESTALE.
 */
enum drm_npu_sync_op {
	DRM_NPU_SYNC_WAIT,
	DRM_NPU_SYNC_SIGNAL,
	DRM_NPU_SYNC_WAIT_JOB,
};

/**
 * struct drm_npu_sync - Something that a job waits for or signals.
 * @op: An &enum drm_npu_sync_op.
 * @handle: The syncobj, or the queue.
 * @point: The timeline point, 0 for a binary syncobj, or the job's sequence number.
 */
struct drm_npu_sync {
	__u32 op;
	__u32 handle;
	__u64 point;
};

/* Fail with EAGAIN instead of waiting for room in the queue. */
#define DRM_NPU_SUBMIT_NONBLOCK (1 << 0)
/*
 * Run even if the job before failed. Failure is sticky: without this flag a
 * job behind a failed or cancelled one is cancelled. Set it on the first job
 * after collecting an error.
 */
#define DRM_NPU_SUBMIT_RESUME (1 << 1)

/**
 * struct drm_npu_submit - Queue a job.
 * @queue: The queue.
 * @flags: DRM_NPU_SUBMIT_*.
 * @commands: Device address of the commands, aligned to NPU_COMMAND_SIZE.
 * @num_commands: How many there are. May be 0.
 * @num_syncs: Entries in @syncs.
 * @syncs: Pointer to an array of &struct drm_npu_sync.
 * @seqno: Out: the job's sequence number. They count up from 1 on each queue.
 */
struct drm_npu_submit {
	__u32 queue;
	__u32 flags;
	__u64 commands;
	__u32 num_commands;
	__u32 num_syncs;
	__u64 syncs;
	__u64 seqno;
};

/**
 * struct drm_npu_wait - Sleep until a job is complete, well or not.
 * @queue: The queue.
 * @pad: Must be 0.
 * @seqno: The job.
 * @timeout_ns: When to give up with ETIME.
 *
 * The job's status is in the queue's mapped completions.
 */
struct drm_npu_wait {
	__u32 queue;
	__u32 pad;
	__u64 seqno;
	__s64 timeout_ns;
};

#define DRM_IOCTL_NPU(dir, id, type) \
	DRM_IO##dir(DRM_COMMAND_BASE + DRM_NPU_##id, struct drm_npu_##type)

#define DRM_IOCTL_NPU_QUERY	    DRM_IOCTL_NPU(WR, QUERY, query)
#define DRM_IOCTL_NPU_BO_CREATE	    DRM_IOCTL_NPU(WR, BO_CREATE, bo_create)
#define DRM_IOCTL_NPU_BO_INFO	    DRM_IOCTL_NPU(WR, BO_INFO, bo_info)
#define DRM_IOCTL_NPU_BIND	    DRM_IOCTL_NPU(W, BIND, bind)
#define DRM_IOCTL_NPU_UNBIND	    DRM_IOCTL_NPU(W, UNBIND, unbind)
#define DRM_IOCTL_NPU_SEAL	    DRM_IOCTL_NPU(W, SEAL, seal)
#define DRM_IOCTL_NPU_RESIDENCY	    DRM_IOCTL_NPU(W, RESIDENCY, residency)
#define DRM_IOCTL_NPU_QUEUE_CREATE  DRM_IOCTL_NPU(WR, QUEUE_CREATE, queue_create)
#define DRM_IOCTL_NPU_QUEUE_DESTROY DRM_IOCTL_NPU(W, QUEUE_DESTROY, queue_destroy)
#define DRM_IOCTL_NPU_QUEUE_EVENTFD DRM_IOCTL_NPU(W, QUEUE_EVENTFD, queue_eventfd)
#define DRM_IOCTL_NPU_SUBMIT	    DRM_IOCTL_NPU(WR, SUBMIT, submit)
#define DRM_IOCTL_NPU_WAIT	    DRM_IOCTL_NPU(W, WAIT, wait)

#if defined(__cplusplus)
}
#endif

#endif /* NPU_ACCEL_H */

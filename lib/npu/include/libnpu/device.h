/* SPDX-License-Identifier: MIT */
/* Devices and their memory. Include <npu.h>. */
#ifndef LIBNPU_DEVICE_H
#define LIBNPU_DEVICE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct npu_device;

/**
 * npu_last_error() - Why this thread's last failed call failed.
 *
 * Return: A message that stays valid until the thread's next failure.
 */
const char *npu_last_error(void);

/**
 * npu_open() - Open a device.
 * @name: A node such as "/dev/accel/accel1", "sim", or "sim:KEY=VALUE,...". NULL
 *	means $NPU_DEVICE or, if that is unset, the first real device.
 * @dev: Receives the handle. In a forked child, calls on it fail with -EPERM.
 *
 * Return: 0, -ENODEV if there is no NPU or @name is something else, -EINVAL for
 * a bad setting, or the error of opening the node.
 */
int npu_open(const char *name, struct npu_device **dev);

/**
 * npu_close() - Cancel a device's jobs and free all that was made from it.
 * @dev: The device, or NULL.
 *
 * No other call on it may be in progress. In a forked child this does nothing.
 */
void npu_close(struct npu_device *dev);

/**
 * npu_device_fd() - The device's DRM file, for libdrm. It stays libnpu's.
 * @dev: The device.
 *
 * Return: The descriptor, or -EOPNOTSUPP on "sim".
 */
int npu_device_fd(struct npu_device *dev);

/**
 * struct npu_info - What a device is, and how full its weight SRAM is now.
 * @name: The node's path, or "sim".
 * @rows: Rows of the array.
 * @cols: Columns of the array.
 * @clock_mhz: The array's clock.
 * @link_mbps: Bandwidth for operands, each way, in MB/s.
 * @weight_mbps: Bandwidth for weights that miss the SRAM, in MB/s.
 * @weight_buffers: Weight registers in each processing element.
 * @max_queues: Queues that npu_queue_create() can give this handle.
 * @queue_depth: Jobs that a queue holds.
 * @activation_bytes: Size of the activation memory.
 * @sram_bytes: Size of the weight SRAM.
 * @sram_used_bytes: How much of it is in use, by anyone.
 * @sram_resident_bytes: How much is charged to this handle.
 * @sram_pinned_bytes: How much this handle has pinned.
 * @sram_pin_quota_bytes: The most that it may pin.
 * @max_alloc_bytes: The largest allocation.
 */
struct npu_info {
	char name[64];
	uint32_t rows;
	uint32_t cols;
	uint32_t clock_mhz;
	uint32_t link_mbps;
	uint32_t weight_mbps;
	uint32_t weight_buffers;
	uint32_t max_queues;
	uint32_t queue_depth;
	uint64_t activation_bytes;
	uint64_t sram_bytes;
	uint64_t sram_used_bytes;
	uint64_t sram_resident_bytes;
	uint64_t sram_pinned_bytes;
	uint64_t sram_pin_quota_bytes;
	uint64_t max_alloc_bytes;
};

int npu_get_info_sized(struct npu_device *dev, struct npu_info *info, size_t size);

/**
 * npu_get_info() - Describe a device.
 * @dev: The device.
 * @info: Receives the description.
 *
 * Return: 0, or -ENODEV if the device is gone.
 */
static inline int npu_get_info(struct npu_device *dev, struct npu_info *info)
{
	return npu_get_info_sized(dev, info, sizeof(*info));
}

/**
 * struct npu_stats - What the device counted, for one job or in total.
 * @jobs: Jobs completed, well or not.
 * @commands: Commands finished.
 * @engine_ns: Wall time for which the engine was held.
 * @macs: Multiply-accumulates asked for.
 * @read_bytes: Operands, other than packed weights, read over the link.
 * @write_bytes: Results written over the link.
 * @weight_sram_bytes: Packed weights read from the SRAM.
 * @weight_link_bytes: Packed weights streamed over the link.
 * @fill_bytes: Weights loaded into the SRAM ahead of use. In totals only.
 * @cycles: Modelled cycles: the array's, and the four stalls.
 * @array_cycles: Cycles that the array needs if it never waits.
 * @stall_vector_cycles: Cycles added by the vector unit.
 * @stall_link_cycles: Cycles added by moving operands and results.
 * @stall_weight_cycles: Cycles added by weights that miss the SRAM.
 * @stall_capacity_cycles: Cycles added because the activation memory is too small.
 * @refetch_bytes: Bytes that cross the link again for that reason.
 * @array_pj: Estimated energy of the array, in picojoules.
 * @vector_pj: The same for the vector unit.
 * @sram_pj: The same for the weight SRAM.
 * @activation_pj: The same for the activation memory.
 * @link_pj: The same for all that crosses the link.
 *
 * Cycles and energy are what the chip would take, and say nothing of wall time.
 */
struct npu_stats {
	uint64_t jobs;
	uint64_t commands;
	uint64_t engine_ns;
	uint64_t macs;
	uint64_t read_bytes;
	uint64_t write_bytes;
	uint64_t weight_sram_bytes;
	uint64_t weight_link_bytes;
	uint64_t fill_bytes;
	uint64_t cycles;
	uint64_t array_cycles;
	uint64_t stall_vector_cycles;
	uint64_t stall_link_cycles;
	uint64_t stall_weight_cycles;
	uint64_t stall_capacity_cycles;
	uint64_t refetch_bytes;
	uint64_t array_pj;
	uint64_t vector_pj;
	uint64_t sram_pj;
	uint64_t activation_pj;
	uint64_t link_pj;
};

int npu_get_stats_sized(struct npu_device *dev, struct npu_stats *stats, size_t size);

/**
 * npu_get_stats() - Read the device's totals, over all its clients.
 * @dev: The device.
 * @stats: Receives them.
 *
 * Return: 0, or -ENODEV if the device is gone.
 */
static inline int npu_get_stats(struct npu_device *dev, struct npu_stats *stats)
{
	return npu_get_stats_sized(dev, stats, sizeof(*stats));
}

/**
 * npu_alloc() - Allocate memory that has one address for the CPU and the device.
 * @dev: The device.
 * @size: Bytes, which may be 0. The memory is zeroed and aligned to 64.
 *
 * Return: The memory, or NULL with errno set.
 */
void *npu_alloc(struct npu_device *dev, size_t size);

/**
 * npu_alloc_exportable() - Like npu_alloc(), in pages of its own, for npu_export().
 * @dev: The device.
 * @size: Bytes.
 *
 * Return: The memory, aligned to a page, or NULL with errno set.
 */
void *npu_alloc_exportable(struct npu_device *dev, size_t size);

/**
 * npu_free() - Free allocated or imported memory.
 * @dev: The device.
 * @ptr: The memory, or NULL.
 *
 * Jobs already submitted may go on using it: the address is not reused until
 * they end. A program that refers to it can no longer be submitted.
 *
 * Return: 0, or -EINVAL if @ptr is not the start of a live allocation of @dev.
 */
int npu_free(struct npu_device *dev, void *ptr);

/**
 * npu_export() - Share memory as a dma-buf.
 * @dev: The device.
 * @ptr: From npu_alloc_exportable() or npu_import().
 *
 * The dma-buf outlives the allocation and the handle. It carries no fences of
 * libnpu's: pass those with npu_sync_export_file().
 *
 * Return: A new close-on-exec descriptor, -EINVAL for other memory, or
 * -EOPNOTSUPP on "sim".
 */
int npu_export(struct npu_device *dev, void *ptr);

/**
 * npu_import() - Use a dma-buf as device memory, with no copy.
 * @dev: The device.
 * @fd: The dma-buf. It stays the caller's.
 * @ptr: Receives its address. If the exporter lets nobody map it, the CPU must not touch that.
 * @size: Receives its size. May be NULL.
 *
 * A dma-buf that the handle already has gives the same address again, and each
 * import takes one npu_free(). One that is open read-only cannot be an output.
 *
 * Return: 0, -EINVAL if @fd is no dma-buf or holds weights, or -EOPNOTSUPP on "sim".
 */
int npu_import(struct npu_device *dev, int fd, void **ptr, size_t *size);

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_DEVICE_H */

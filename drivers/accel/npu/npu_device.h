/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_DEVICE_H
#define NPU_DEVICE_H

#include <linux/bitmap.h>
#include <linux/mutex.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include <drm/drm_device.h>
#include <drm/npu_accel.h>

#include <npu/regs.h>
#include <npu/rings.h>

#include "npu_admin.h"
#include "npu_coredump.h"
#include "npu_watchdog.h"

struct npu_sram;
struct npu_vm;
struct pci_saved_state;

/**
 * DOC: Locking
 *
 * Locks nest in this order:
 *
 * 1. &npu_vm.lock, a client's or the driver's own, never both
 * 2. &npu_device.hw_lock or &npu_device.dma_lock
 * 3. &npu_queue.lock
 *
 * Fences may have to wait for a reset, so nothing allocates memory under
 * &npu_device.hw_lock. A submit takes only its queue's lock, unless weights
 * have missed the SRAM.
 *
 * The driver's structures are the truth, and the device holds a copy that it
 * may lose at any time. So every change is made to the structures first, and
 * then sent to the device if that is running. Starting it sends everything.
 */

/* The most queues that the register window has room for. */
#define NPU_MAX_QUEUES ((NPU_BAR_REGS_SIZE - NPU_REG_QUEUES) / NPU_QUEUE_REGS_SIZE)

/* The layout of context 0: the system area, then a window for each queue. */
#define NPU_SYSTEM_AREA_ADDRESS SZ_1M
#define NPU_QUEUE_WINDOW_SIZE	SZ_128K
#define NPU_QUEUE_WINDOW(id)	(SZ_2M + NPU_QUEUE_WINDOW_SIZE * (id))

/**
 * enum npu_device_state - What the driver may expect of the hardware.
 * @NPU_DEVICE_STOPPED: It holds no state and does no DMA, but can be started.
 * @NPU_DEVICE_RUNNING: It takes admin commands and jobs.
 * @NPU_DEVICE_FROZEN: It does no DMA, and waits for the PCI core to reset its link.
 * @NPU_DEVICE_LOST: It does no DMA, and never will again.
 */
enum npu_device_state {
	NPU_DEVICE_STOPPED,
	NPU_DEVICE_RUNNING,
	NPU_DEVICE_FROZEN,
	NPU_DEVICE_LOST,
};

/**
 * enum npu_reset - The steps of recovery.
 * @NPU_RESET_QUEUE: The watchdog ended a job, and restarted its queue.
 * @NPU_RESET_DEVICE: The device was reset, and given its state again.
 * @NPU_RESET_FUNCTION: It ignored a reset, and got a function-level one.
 * @NPU_NUM_RESETS: How many steps there are.
 */
enum npu_reset {
	NPU_RESET_QUEUE,
	NPU_RESET_DEVICE,
	NPU_RESET_FUNCTION,
	NPU_NUM_RESETS
};

/**
 * struct npu_device - One NPU. Files, buffers and fences keep it past its removal.
 * @drm: The DRM device.
 * @regs: The registers. Touch them only under @hw_lock with @state running,
 *	under the lock of an attached queue, or in an interrupt handler.
 * @info: Geometry and limits. Constant.
 * @num_queues: Queues that the hardware has. Constant.
 * @num_contexts: Contexts that the hardware has. Constant.
 * @pci_state: Its configuration space, for after a reset. Constant.
 * @system_vm: Context 0, through which the device finds its rings.
 * @system: The system area.
 * @sram: The weight SRAM.
 * @hw_lock: Protects @sram, and all from here to @dump. Entries leave
 *	@contexts and @queues only under it.
 * @state: See &enum npu_device_state.
 * @admin: The admin ring.
 * @counters: What the device had counted when it last stopped.
 * @resets: How many of each &enum npu_reset there have been.
 * @watchdog: See &struct npu_watchdog.
 * @dump: Room for a devcoredump. While its magic is set it belongs to @dump_work.
 * @contexts: Each &struct npu_vm that has a context, by its number.
 * @queues: Each &struct npu_queue, by its hardware id.
 * @armed: The queues that may have raised the job interrupt.
 * @dma_lock: Protects @dma_mappings.
 * @dma_mappings: Each &struct npu_dma_mapping, for removal to undo.
 * @fence_wq: Runs the work that fences depend on, which never allocates.
 * @dump_work: Publishes @dump.
 */
struct npu_device {
	struct drm_device drm;
	void __iomem *regs;
	struct drm_npu_device_info info;
	u32 num_queues;
	u32 num_contexts;
	struct pci_saved_state *pci_state;
	struct npu_vm *system_vm;
	struct npu_system_area *system;
	struct npu_sram *sram;

	struct mutex hw_lock; /* see above */
	enum npu_device_state state;
	struct npu_admin admin;
	u64 counters[NPU_NUM_COUNTERS];
	unsigned int resets[NPU_NUM_RESETS];
	struct npu_watchdog watchdog;
	struct npu_dump *dump;
	struct xarray contexts;
	struct xarray queues;
	DECLARE_BITMAP(armed, NPU_MAX_QUEUES);

	struct mutex dma_lock; /* see above */
	struct list_head dma_mappings;

	struct workqueue_struct *fence_wq;
	struct work_struct dump_work;
};

static inline struct npu_device *to_npu_device(struct drm_device *drm)
{
	return container_of(drm, struct npu_device, drm);
}

int npu_device_init(struct npu_device *npu);
void npu_device_shut_down(struct npu_device *npu);
void npu_device_fini(struct npu_device *npu);
void npu_device_sync(struct npu_device *npu);
void npu_device_recover(struct npu_device *npu, enum npu_dump_reason reason);
void npu_device_suspend(struct npu_device *npu);
void npu_device_resume(struct npu_device *npu);
void npu_device_freeze(struct npu_device *npu);
int npu_device_thaw(struct npu_device *npu);
void npu_device_abandon(struct npu_device *npu, int error);
void npu_device_lose(struct npu_device *npu, int error);
void npu_device_read_counters(struct npu_device *npu, u64 counters[NPU_NUM_COUNTERS]);

#endif /* NPU_DEVICE_H */

// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Starting, stopping and losing the hardware, and its interrupts. */

#include <linux/dma-fence.h>
#include <linux/dma-mapping.h>
#include <linux/interrupt.h>
#include <linux/iopoll.h>
#include <linux/pci.h>

#include <drm/drm_managed.h>
#include <drm/drm_print.h>

#include "npu_bo.h"
#include "npu_device.h"
#include "npu_dma.h"
#include "npu_drv.h"
#include "npu_queue.h"
#include "npu_sram.h"
#include "npu_vm.h"

#define NPU_POLL_US 20
/* A fault may strike again while the device is being started. */
#define NPU_START_TRIES 3

/* How long to wait where giving up loses the device. A hasty watchdog is no reason for that. */
static unsigned int npu_last_chance_ms(void)
{
	return max(npu_timeout_ms(), NPU_DEFAULT_TIMEOUT_MS);
}

/* A BAR that is gone may read as zeroes or as ones. */
static bool npu_device_present(struct npu_device *npu)
{
	return readl(npu->regs + NPU_REG_MAGIC) == NPU_MAGIC;
}

static int npu_device_poll(struct npu_device *npu, unsigned int reg, u32 mask, u32 expected,
			   unsigned int timeout_ms)
{
	u32 value;

	if (!npu_device_present(npu))
		return -ENODEV;

	return readl_poll_timeout(npu->regs + reg, value, (value & mask) == expected, NPU_POLL_US,
				  timeout_ms * USEC_PER_MSEC);
}

static void npu_device_restore_config(struct npu_device *npu)
{
	struct pci_dev *pdev = to_pci_dev(npu->drm.dev);

	pci_load_saved_state(pdev, npu->pci_state);
	pci_restore_state(pdev);
}

static int npu_device_soft_reset(struct npu_device *npu, unsigned int timeout_ms)
{
	writel(NPU_CONTROL_RESET, npu->regs + NPU_REG_CONTROL);
	return npu_device_poll(npu, NPU_REG_CONTROL, NPU_CONTROL_RESET, 0, timeout_ms);
}

/* Ends all DMA, and wipes the device. */
static int npu_device_reset(struct npu_device *npu)
{
	int ret = npu_device_soft_reset(npu, npu_timeout_ms());

	if (ret != -ETIMEDOUT)
		return ret;

	drm_err(&npu->drm, "it ignores a reset: trying a function-level reset\n");
	npu->resets[NPU_RESET_FUNCTION]++;

	/* Not pci_reset_function(): it takes the device lock, under which remove() waits for us. */
	ret = pcie_reset_flr(to_pci_dev(npu->drm.dev), PCI_RESET_DO_RESET);
	if (ret)
		return ret;

	npu_device_restore_config(npu);
	return npu_device_soft_reset(npu, npu_last_chance_ms());
}

static void npu_device_add_counters(struct npu_device *npu, u64 *counters)
{
	if (npu->state != NPU_DEVICE_RUNNING || !npu_device_present(npu))
		return;

	for (int i = 0; i < NPU_NUM_COUNTERS; i++)
		counters[i] += readq(npu->regs + NPU_REG_COUNTER(i));
}

/* Gives the totals since probe, which resets do not clear. */
void npu_device_read_counters(struct npu_device *npu, u64 counters[NPU_NUM_COUNTERS])
{
	guard(mutex)(&npu->hw_lock);

	memcpy(counters, npu->counters, sizeof(npu->counters));
	npu_device_add_counters(npu, counters);
}

/* Takes a device that is fresh from reset to where the driver's structures say it is. */
static int npu_device_start(struct npu_device *npu)
{
	struct npu_queue *queue;
	struct npu_vm *vm;
	unsigned long id;
	int ret;

	lockdep_assert_held(&npu->hw_lock);

	npu_admin_reset(npu);
	npu_sram_reset(npu);

	writeq(npu_pagetable_root(&npu->system_vm->pagetable), npu->regs + NPU_REG_SYSTEM_ROOT);
	writeq(NPU_SYSTEM_AREA_ADDRESS, npu->regs + NPU_REG_SYSTEM_AREA);
	writel(NPU_CONTROL_ENABLE, npu->regs + NPU_REG_CONTROL);
	ret = npu_device_poll(npu, NPU_REG_STATE, U32_MAX, NPU_STATE_RUNNING, npu_last_chance_ms());
	if (ret)
		return ret;
	npu->state = NPU_DEVICE_RUNNING;

	xa_for_each(&npu->contexts, id, vm)
		npu_vm_load(vm);
	xa_for_each(&npu->queues, id, queue)
		npu_queue_load(queue);
	npu_sram_load(npu);
	ret = npu_admin_wait(npu);
	if (ret)
		return ret;

	xa_for_each(&npu->queues, id, queue)
		npu_queue_attach(queue);
	npu_watchdog_start(npu);
	return 0;
}

static void npu_device_detach_queues(struct npu_device *npu)
{
	struct npu_queue *queue;
	unsigned long id;

	xa_for_each(&npu->queues, id, queue)
		npu_queue_detach(queue);
}

static void npu_device_park(struct npu_device *npu)
{
	int ret;

	writel(0, npu->regs + NPU_REG_CONTROL);
	ret = npu_device_poll(npu, NPU_REG_STATE, NPU_STATE_RUNNING, 0, npu_timeout_ms());
	if (ret == -ETIMEDOUT)
		drm_err(&npu->drm, "the engine does not stop\n");
}

/* With @park, lets the running job save itself first. Otherwise that job is lost. */
static int npu_device_stop(struct npu_device *npu, bool park)
{
	lockdep_assert_held(&npu->hw_lock);

	npu_watchdog_stop(npu);
	npu_device_detach_queues(npu);
	if (park)
		npu_device_park(npu);

	npu_device_add_counters(npu, npu->counters);
	npu->state = NPU_DEVICE_STOPPED;
	return npu_device_reset(npu);
}

/* Cuts the device off from memory for good, and ends every job in its place. */
void npu_device_abandon(struct npu_device *npu, int error)
{
	struct npu_queue *queue;
	unsigned long id;

	lockdep_assert_held(&npu->hw_lock);

	if (npu->state == NPU_DEVICE_LOST)
		return;
	if (error)
		drm_err(&npu->drm, "lost the device: %pe\n", ERR_PTR(error));

	pci_clear_master(to_pci_dev(npu->drm.dev));
	npu->state = NPU_DEVICE_LOST;

	xa_for_each(&npu->queues, id, queue)
		npu_queue_abort(queue, NPU_STATUS_NO_DEVICE);
}

/* Starts the device after a reset that gave @ret, or abandons it. */
static void npu_device_revive(struct npu_device *npu, int ret)
{
	for (int tries = NPU_START_TRIES; !ret; tries--) {
		/* Not around a reset, where the PCI core takes locks that probe allocates under. */
		bool cookie = dma_fence_begin_signalling();

		ret = npu_device_start(npu);
		dma_fence_end_signalling(cookie);
		if (!ret)
			return;
		if (tries > 1)
			ret = npu_device_stop(npu, false);
	}
	npu_device_abandon(npu, ret);
}

/**
 * npu_device_recover() - Reset a running device and give it its state again.
 * @npu: The device, with &npu_device.hw_lock held.
 * @reason: Why.
 *
 * Jobs go on from where they were parked. If the device does not come back, it is lost.
 */
void npu_device_recover(struct npu_device *npu, enum npu_dump_reason reason)
{
	if (!npu_device_present(npu)) {
		npu_device_abandon(npu, -ENODEV);
		return;
	}

	npu->resets[NPU_RESET_DEVICE]++;
	npu_coredump(npu, reason, readl(npu->regs + NPU_REG_ACTIVE_QUEUE));
	npu_device_revive(npu, npu_device_stop(npu, reason != NPU_DUMP_HANG));
}

/**
 * npu_device_sync() - Make sure that the admin commands so far have taken effect.
 * @npu: The device, with &npu_device.hw_lock held.
 *
 * This cannot fail, so memory may be freed on the strength of it: a device that
 * does not obey is reset, and so forgets all that it was told to forget.
 */
void npu_device_sync(struct npu_device *npu)
{
	int ret = npu_admin_wait(npu);

	if (ret == -ETIMEDOUT)
		npu_device_recover(npu, NPU_DUMP_HANG);
	else if (ret == -ESHUTDOWN)
		npu_device_recover(npu, NPU_DUMP_HALT);
	else if (ret)
		npu_device_recover(npu, NPU_DUMP_REFUSAL);
}

/* Parks its jobs, so that it can lose power or be reset. */
void npu_device_suspend(struct npu_device *npu)
{
	int ret;

	guard(mutex)(&npu->hw_lock);

	ret = npu->state == NPU_DEVICE_RUNNING ? npu_device_stop(npu, true) : 0;
	if (ret)
		npu_device_abandon(npu, ret);
}

void npu_device_resume(struct npu_device *npu)
{
	guard(mutex)(&npu->hw_lock);

	if (npu->state == NPU_DEVICE_STOPPED)
		npu_device_revive(npu, npu_device_reset(npu));
}

/* For a link that is about to be reset, and over which the device cannot be told to stop. */
void npu_device_freeze(struct npu_device *npu)
{
	guard(mutex)(&npu->hw_lock);

	if (npu->state != NPU_DEVICE_RUNNING)
		return;

	npu->resets[NPU_RESET_DEVICE]++;
	npu_device_detach_queues(npu);
	npu_device_add_counters(npu, npu->counters);
	pci_clear_master(to_pci_dev(npu->drm.dev));
	npu->state = NPU_DEVICE_FROZEN;
	npu_watchdog_start(npu);
}

/* Undoes npu_device_freeze(), once the link is back. */
int npu_device_thaw(struct npu_device *npu)
{
	guard(mutex)(&npu->hw_lock);

	if (npu->state == NPU_DEVICE_FROZEN) {
		npu->state = NPU_DEVICE_STOPPED;
		npu_device_restore_config(npu);
		npu_device_revive(npu, npu_device_reset(npu));
	}
	return npu->state == NPU_DEVICE_LOST ? -ENODEV : 0;
}

/* npu_device_abandon(), for a caller without the lock. */
void npu_device_lose(struct npu_device *npu, int error)
{
	guard(mutex)(&npu->hw_lock);

	npu_device_abandon(npu, error);
}

static irqreturn_t npu_device_admin_irq(int irq, void *data)
{
	struct npu_device *npu = data;

	if (readl(npu->regs + NPU_REG_STATE) == NPU_STATE_HALTED)
		npu_watchdog_wake(npu);
	wake_up(&npu->admin.wait);
	return IRQ_HANDLED;
}

static irqreturn_t npu_device_jobs_irq(int irq, void *data)
{
	struct npu_device *npu = data;
	unsigned int id;

	guard(rcu)();

	for_each_set_bit(id, npu->armed, npu->num_queues) {
		struct npu_queue *queue = xa_load(&npu->queues, id);

		if (queue)
			npu_queue_retire(queue);
	}
	return IRQ_HANDLED;
}

static int npu_device_init_irqs(struct npu_device *npu)
{
	struct pci_dev *pdev = to_pci_dev(npu->drm.dev);
	int ret;

	ret = pci_alloc_irq_vectors(pdev, NPU_NUM_VECTORS, NPU_NUM_VECTORS, PCI_IRQ_MSIX);
	if (ret < 0)
		return ret;

	ret = devm_request_irq(&pdev->dev, pci_irq_vector(pdev, NPU_VECTOR_ADMIN),
			       npu_device_admin_irq, 0, "npu-admin", npu);
	if (ret)
		return ret;

	return devm_request_irq(&pdev->dev, pci_irq_vector(pdev, NPU_VECTOR_JOBS),
				npu_device_jobs_irq, 0, "npu-jobs", npu);
}

static int npu_device_identify(struct npu_device *npu)
{
	struct device *dev = npu->drm.dev;

	if (!npu_device_present(npu))
		return dev_err_probe(dev, -ENODEV, "the registers do not answer\n");

	npu->info = (struct drm_npu_device_info){
		.hw_version = readl(npu->regs + NPU_REG_VERSION),
		.rows = readl(npu->regs + NPU_REG_ROWS),
		.cols = readl(npu->regs + NPU_REG_COLS),
		.clock_mhz = readl(npu->regs + NPU_REG_CLOCK_MHZ),
		.link_mbps = readl(npu->regs + NPU_REG_LINK_MBPS),
		.weight_mbps = readl(npu->regs + NPU_REG_WEIGHT_MBPS),
		.weight_buffers = readl(npu->regs + NPU_REG_WEIGHT_BUFFERS),
		.activation_kib = readl(npu->regs + NPU_REG_ACTIVATION_KIB),
		.sram_slots = min_t(u32, readl(npu->regs + NPU_REG_SRAM_SLOTS), NPU_MAX_SRAM_SLOTS),
		.va_bits = NPU_VA_BITS,
		.max_queues = NPU_MAX_FILE_QUEUES,
		.max_bindings = NPU_MAX_FILE_BINDINGS,
		.max_syncs = NPU_MAX_SYNCS,
		.job_time_limit_ms = npu_job_time_limit_ms,
		.max_bo_size = NPU_MAX_BO_SIZE,
	};
	npu->num_queues = min_t(u32, readl(npu->regs + NPU_REG_NUM_QUEUES), NPU_MAX_QUEUES);
	npu->num_contexts = min_t(u32, readl(npu->regs + NPU_REG_NUM_CONTEXTS), U16_MAX + 1);

	if (npu->info.hw_version >> 16 != NPU_VERSION_MAJOR)
		return dev_err_probe(dev, -ENODEV, "unknown hardware version %#x\n",
				     npu->info.hw_version);
	if (!npu->num_queues || npu->num_contexts < 2)
		return dev_err_probe(dev, -ENODEV, "no queues or contexts for clients\n");
	return 0;
}

static void npu_device_free_system_vm(struct drm_device *drm, void *vm)
{
	npu_vm_destroy(vm);
}

static int npu_device_init_system_vm(struct npu_device *npu)
{
	struct npu_vm *vm;
	struct npu_bo *bo;
	int ret;

	vm = npu_vm_create(npu, NULL);
	if (IS_ERR(vm))
		return PTR_ERR(vm);
	npu->system_vm = vm;

	ret = drmm_add_action_or_reset(&npu->drm, npu_device_free_system_vm, vm);
	if (ret)
		return ret;

	bo = npu_vm_alloc(vm, NPU_SYSTEM_AREA_ADDRESS, sizeof(*npu->system));
	if (IS_ERR(bo))
		return PTR_ERR(bo);

	/* The binding keeps it for as long as the device. */
	npu->system = bo->vaddr;
	npu_bo_put(bo);
	return 0;
}

static void npu_device_free_wq(struct drm_device *drm, void *wq)
{
	destroy_workqueue(wq);
}

static void npu_device_free_config(struct drm_device *drm, void *state)
{
	kfree(state);
}

/* In a copy, since power management uses up the PCI core's own. */
static int npu_device_save_config(struct npu_device *npu)
{
	struct pci_dev *pdev = to_pci_dev(npu->drm.dev);
	int ret;

	ret = pci_save_state(pdev);
	if (ret)
		return ret;

	npu->pci_state = pci_store_saved_state(pdev);
	pci_load_saved_state(pdev, NULL);
	if (!npu->pci_state)
		return -ENOMEM;

	return drmm_add_action_or_reset(&npu->drm, npu_device_free_config, npu->pci_state);
}

static int npu_device_init_software(struct npu_device *npu)
{
	struct drm_device *drm = &npu->drm;
	int ret;

	xa_init_flags(&npu->contexts, XA_FLAGS_ALLOC1);
	xa_init_flags(&npu->queues, XA_FLAGS_ALLOC);
	INIT_LIST_HEAD(&npu->dma_mappings);
	npu_watchdog_init(npu);
	init_waitqueue_head(&npu->admin.wait);

	npu->fence_wq = alloc_workqueue("npu-fence", WQ_MEM_RECLAIM | WQ_HIGHPRI | WQ_UNBOUND, 0);
	if (!npu->fence_wq)
		return -ENOMEM;

	ret = drmm_add_action_or_reset(drm, npu_device_free_wq, npu->fence_wq);
	if (ret)
		return ret;

	ret = drmm_mutex_init(drm, &npu->hw_lock);
	if (ret)
		return ret;

	ret = drmm_mutex_init(drm, &npu->dma_lock);
	if (ret)
		return ret;

	npu_bo_use_huge_pages(npu);
	return npu_coredump_init(npu);
}

/* The part of bringing it up that needs npu_device_fini() even if it fails. */
static int npu_device_first_start(struct npu_device *npu)
{
	int ret;

	pci_set_master(to_pci_dev(npu->drm.dev));

	ret = npu_sram_init(npu);
	if (ret)
		return ret;

	ret = npu_device_init_system_vm(npu);
	if (ret)
		return ret;

	ret = npu_device_init_irqs(npu);
	if (ret)
		return ret;

	ret = npu_device_save_config(npu);
	if (ret)
		return ret;

	guard(mutex)(&npu->hw_lock);
	return npu_device_start(npu);
}

/* Brings the device up. npu_device_fini() undoes it. */
int npu_device_init(struct npu_device *npu)
{
	struct pci_dev *pdev = to_pci_dev(npu->drm.dev);
	int ret;

	ret = pcim_enable_device(pdev);
	if (ret)
		return ret;

	npu->regs = pcim_iomap_region(pdev, NPU_BAR_REGS, KBUILD_MODNAME);
	if (IS_ERR(npu->regs))
		return PTR_ERR(npu->regs);
	if (pci_resource_len(pdev, NPU_BAR_REGS) < NPU_BAR_REGS_SIZE)
		return dev_err_probe(&pdev->dev, -ENODEV, "the register BAR is too small\n");

	dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	dma_set_max_seg_size(&pdev->dev, UINT_MAX);

	ret = npu_device_identify(npu);
	if (ret)
		return ret;

	/* Before bus mastering: a previous kernel may have left it running. */
	ret = npu_device_soft_reset(npu, npu_last_chance_ms());
	if (ret)
		return dev_err_probe(&pdev->dev, ret, "it ignores a reset\n");

	ret = npu_device_init_software(npu);
	if (ret)
		return ret;

	ret = npu_device_first_start(npu);
	if (ret)
		npu_device_fini(npu);
	return ret;
}

/* Stops the device for good, and ends every job. */
void npu_device_shut_down(struct npu_device *npu)
{
	disable_delayed_work_sync(&npu->watchdog.work);

	guard(mutex)(&npu->hw_lock);

	if (npu->state == NPU_DEVICE_RUNNING)
		npu_device_stop(npu, false);
	npu_device_abandon(npu, 0);
}

/* Lets go of the hardware. Buffers keep their pages, and files stay safe to close. */
void npu_device_fini(struct npu_device *npu)
{
	npu_device_shut_down(npu);
	disable_work_sync(&npu->dump_work);
	npu_dma_unmap_all(npu);
}

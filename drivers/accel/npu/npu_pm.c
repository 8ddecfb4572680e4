// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Power management and PCI error recovery. To the driver they are all the same:
 * the device loses its state, and is given it again.
 */

#include <linux/pm_runtime.h>

#include <drm/drm_drv.h>
#include <drm/drm_print.h>

#include "npu_device.h"
#include "npu_pm.h"

/* Waking costs a reload of the SRAM, so it is not for the pauses in a client's work. */
#define NPU_AUTOSUSPEND_MS 5000

void npu_pm_enable(struct npu_device *npu)
{
	struct device *dev = npu->drm.dev;

	pm_runtime_set_autosuspend_delay(dev, NPU_AUTOSUSPEND_MS);
	pm_runtime_use_autosuspend(dev);
	pm_runtime_allow(dev);
	npu_pm_release(npu);
}

void npu_pm_disable(struct npu_device *npu)
{
	struct device *dev = npu->drm.dev;

	npu_pm_hold(npu);
	pm_runtime_forbid(dev);
	pm_runtime_dont_use_autosuspend(dev);
}

/* Keeps the device from going to sleep. It does not sleep itself: npu_pm_wake() must follow. */
void npu_pm_hold(struct npu_device *npu)
{
	pm_runtime_get_noresume(npu->drm.dev);
}

void npu_pm_wake(struct npu_device *npu)
{
	int ret = pm_runtime_resume(npu->drm.dev);

	/* Jobs may be waiting for it, and their fences must not wait for ever. */
	if (ret < 0 && ret != -EACCES)
		npu_device_lose(npu, ret);
}

void npu_pm_release(struct npu_device *npu)
{
	pm_runtime_mark_last_busy(npu->drm.dev);
	pm_runtime_put_autosuspend(npu->drm.dev);
}

/* As drm_dev_enter(), and wakes the device: for calls that get it ready for jobs. */
bool npu_pm_enter(struct npu_device *npu, int *idx)
{
	if (!drm_dev_enter(&npu->drm, idx))
		return false;

	npu_pm_hold(npu);
	npu_pm_wake(npu);
	return true;
}

void npu_pm_exit(struct npu_device *npu, int idx)
{
	npu_pm_release(npu);
	drm_dev_exit(idx);
}

/* Neither fails: a device that does not cooperate is lost, which needs no more power. */
static int npu_pm_suspend(struct device *dev)
{
	npu_device_suspend(dev_get_drvdata(dev));
	return 0;
}

static int npu_pm_resume(struct device *dev)
{
	npu_device_resume(dev_get_drvdata(dev));
	return 0;
}

/* clang-format off */
const struct dev_pm_ops npu_pm_ops = {
	SYSTEM_SLEEP_PM_OPS(npu_pm_suspend, npu_pm_resume)
	RUNTIME_PM_OPS(npu_pm_suspend, npu_pm_resume, NULL)
};

/* clang-format on */

static pci_ers_result_t npu_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	struct npu_device *npu = pci_get_drvdata(pdev);

	switch (state) {
	case pci_channel_io_normal:
		/* If it did any harm, a job fails or the watchdog finds it. */
		return PCI_ERS_RESULT_CAN_RECOVER;
	case pci_channel_io_frozen:
		npu_device_freeze(npu);
		return PCI_ERS_RESULT_NEED_RESET;
	default:
		npu_device_lose(npu, -EIO);
		return PCI_ERS_RESULT_DISCONNECT;
	}
}

static pci_ers_result_t npu_error_slot_reset(struct pci_dev *pdev)
{
	return npu_device_thaw(pci_get_drvdata(pdev)) ? PCI_ERS_RESULT_DISCONNECT :
							PCI_ERS_RESULT_RECOVERED;
}

static void npu_reset_prepare(struct pci_dev *pdev)
{
	npu_device_suspend(pci_get_drvdata(pdev));
}

static void npu_reset_done(struct pci_dev *pdev)
{
	npu_device_resume(pci_get_drvdata(pdev));
}

const struct pci_error_handlers npu_error_handlers = {
	.error_detected = npu_error_detected,
	.slot_reset = npu_error_slot_reset,
	.reset_prepare = npu_reset_prepare,
	.reset_done = npu_reset_done,
};

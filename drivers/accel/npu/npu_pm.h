/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_PM_H
#define NPU_PM_H

#include <linux/pci.h>

struct npu_device;

extern const struct dev_pm_ops npu_pm_ops;
extern const struct pci_error_handlers npu_error_handlers;

void npu_pm_enable(struct npu_device *npu);
void npu_pm_disable(struct npu_device *npu);
void npu_pm_hold(struct npu_device *npu);
void npu_pm_wake(struct npu_device *npu);
void npu_pm_release(struct npu_device *npu);
bool npu_pm_enter(struct npu_device *npu, int *idx);
void npu_pm_exit(struct npu_device *npu, int idx);

#endif /* NPU_PM_H */

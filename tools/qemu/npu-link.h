/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Faults of the NPU's PCI Express link. Both calls need the BQL.
 */
#ifndef HW_NPU_LINK_H
#define HW_NPU_LINK_H

#include "hw/pci/pci_device.h"
#include "npusim.h"

void npu_link_report_error(PCIDevice *pdev, enum npusim_link_fault fault);

/* Pulls the card out of its slot, with no attention button pressed first. */
void npu_link_remove(PCIDevice *pdev);

#endif

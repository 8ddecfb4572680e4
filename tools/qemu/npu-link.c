/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Faults of the NPU's PCI Express link
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "hw/pci/pci_bridge.h"
#include "hw/pci/pcie_port.h"
#include "npu-link.h"

void npu_link_report_error(PCIDevice *pdev, enum npusim_link_fault fault)
{
    /* Errors that have these severities by default. */
    static const PCIEAERErr errors[] = {
        [NPUSIM_AER_FATAL] = { .status = PCI_ERR_UNC_MALF_TLP },
        [NPUSIM_AER_NONFATAL] = { .status = PCI_ERR_UNC_COMP_TIME },
        [NPUSIM_AER_CORRECTABLE] = { .status = PCI_ERR_COR_BAD_TLP,
                                     .flags = PCIE_AER_ERR_IS_CORRECTABLE },
    };
    PCIEAERErr error = errors[fault];

    error.source_id = pci_requester_id(pdev);
    pcie_aer_inject_error(pdev, &error);
}

void npu_link_remove(PCIDevice *pdev)
{
    PCIDevice *port = pci_bridge_get_device(pci_get_bus(pdev));
    DeviceState *dev = DEVICE(pdev);
    uint8_t *cap;

    if (!object_dynamic_cast(OBJECT(port), TYPE_PCIE_SLOT)) {
        warn_report("npu: fault=remove needs the NPU behind a root port");
        return;
    }
    hotplug_handler_unplug(qdev_get_hotplug_handler(dev), dev, &error_abort);
    object_unparent(OBJECT(dev));

    /* Presence changed, but not DLLSC as well: Linux hangs on that here. */
    cap = port->config + port->exp.exp_cap;
    pci_word_test_and_clear_mask(cap + PCI_EXP_SLTSTA, PCI_EXP_SLTSTA_PDS);
    pci_word_test_and_clear_mask(cap + PCI_EXP_LNKSTA, PCI_EXP_LNKSTA_DLLLA);
    pci_word_test_and_set_mask(cap + PCI_EXP_SLTSTA, PCI_EXP_SLTSTA_PDC);

    /* The port looks for new events whenever its slot control is written. */
    port->config_write(port, port->exp.exp_cap + PCI_EXP_SLTCTL,
                       pci_get_word(cap + PCI_EXP_SLTCTL), 2);
}

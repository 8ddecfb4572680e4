/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A systolic-array NPU on PCI Express
 *
 * The device is libnpusim. This file gives it a config space, a BAR, MSI-X
 * and QEMU's life cycle.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/log.h"
#include "qemu/main-loop.h"
#include "qemu/module.h"
#include "qemu/rcu.h"
#include "hw/pci/msix.h"
#include "hw/pci/pci_device.h"
#include "migration/blocker.h"
#include "system/runstate.h"
#include "npu/regs.h"
#include "npu-dma.h"
#include "npu-link.h"

#define TYPE_NPU "npu"
OBJECT_DECLARE_SIMPLE_TYPE(NpuState, NPU)

#define NPU_PM_OFFSET      0x60
#define NPU_EXPRESS_OFFSET 0x80
#define NPU_AER_OFFSET     PCI_CONFIG_SPACE_SIZE

struct NpuState {
    PCIDevice parent_obj;

    GHashTable *keys;   /* the device keys that the user set, as text */
    char *first_faults; /* a fault script from before realize */
    struct npusim *sim;
    NpuDma dma;
    MemoryRegion regs;
    QEMUBH *removal;
    VMChangeStateEntry *vm_state_entry;
    Error *migration_blocker;
};

static void *npu_host_map(void *opaque, uint64_t addr, bool write)
{
    NpuState *s = opaque;

    return npu_dma_map(&s->dma, addr, write);
}

static void npu_host_written(void *opaque, void *start, size_t size)
{
    NpuState *s = opaque;

    npu_dma_written(&s->dma, start, size);
}

/* Straight from the engine thread: a bottom half takes ten times as long. */
static void npu_host_interrupt(void *opaque, unsigned int vector)
{
    if (msix_enabled(opaque)) {
        msix_notify(opaque, vector);
    }
}

static void npu_host_link_fault(void *opaque, enum npusim_link_fault fault)
{
    NpuState *s = opaque;

    if (fault == NPUSIM_REMOVAL) {
        qemu_bh_schedule(s->removal);
    } else {
        npu_link_report_error(opaque, fault);
    }
}

static void npu_removal_bh(void *opaque)
{
    npu_link_remove(opaque);
}

/* These four can run after the device is gone, and must not use @opaque. */

static void npu_host_lock(void *opaque)
{
    bql_lock();
}

static void npu_host_unlock(void *opaque)
{
    bql_unlock();
}

static void npu_host_thread_start(void *opaque)
{
    rcu_register_thread();
}

static void npu_host_thread_stop(void *opaque)
{
    rcu_unregister_thread();
}

static void npu_host_bad_access(void *opaque, uint64_t offset,
                                const char *reason)
{
    qemu_log_mask(LOG_GUEST_ERROR, "npu: access to 0x%" PRIx64 " refused: %s\n",
                  offset, reason);
}

static const struct npusim_host npu_host = {
    .map = npu_host_map,
    .written = npu_host_written,
    .interrupt = npu_host_interrupt,
    .link_fault = npu_host_link_fault,
    .lock = npu_host_lock,
    .unlock = npu_host_unlock,
    .thread_start = npu_host_thread_start,
    .thread_stop = npu_host_thread_stop,
    .bad_access = npu_host_bad_access,
};

static uint64_t npu_regs_read(void *opaque, hwaddr addr, unsigned size)
{
    NpuState *s = opaque;

    return npusim_read(s->sim, addr, size);
}

static void npu_regs_write(void *opaque, hwaddr addr, uint64_t value,
                           unsigned size)
{
    NpuState *s = opaque;

    npusim_write(s->sim, addr, value, size);
}

/* Every access goes through as it is, for the device to refuse by itself. */
static const MemoryRegionOps npu_regs_ops = {
    .read = npu_regs_read,
    .write = npu_regs_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 1, .max_access_size = 8, .unaligned = true },
    .impl = { .min_access_size = 1, .max_access_size = 8, .unaligned = true },
};

static unsigned npu_power_state(PCIDevice *pdev)
{
    return pci_get_word(pdev->config + NPU_PM_OFFSET + PCI_PM_CTRL) &
           PCI_PM_CTRL_STATE_MASK;
}

static void npu_write_config(PCIDevice *pdev, uint32_t addr, uint32_t value,
                             int len)
{
    unsigned power_state = npu_power_state(pdev);

    pci_default_write_config(pdev, addr, value, len);
    pcie_aer_write_config(pdev, addr, value, len);
    pcie_cap_flr_write_config(pdev, addr, value, len);

    /* D3hot cuts the power to all but config space, the SRAM included. */
    if (npu_power_state(pdev) != power_state) {
        npusim_reset(NPU(pdev)->sim);
    }
}

static void npu_reset_hold(Object *obj, ResetType type)
{
    PCIDevice *pdev = PCI_DEVICE(obj);

    npusim_reset(NPU(obj)->sim);
    pcie_cap_deverr_reset(pdev);
}

static void npu_vm_state_change(void *opaque, bool running, RunState state)
{
    NpuState *s = opaque;

    npusim_set_paused(s->sim, !running);
}

static bool npu_configure(NpuState *s, struct npusim_config *config,
                          Error **errp)
{
    g_autofree struct npusim_setting *settings =
        g_new(struct npusim_setting, g_hash_table_size(s->keys));
    struct npusim_error error;
    GHashTableIter iter;
    gpointer key, value;
    size_t count = 0;

    g_hash_table_iter_init(&iter, s->keys);
    while (g_hash_table_iter_next(&iter, &key, &value)) {
        settings[count++] = (struct npusim_setting){ key, value };
    }
    if (npusim_configure(config, settings, count, &error)) {
        error_setg(errp, "%s", error.text);
        return false;
    }
    return true;
}

/* The offsets are fixed and do not overlap, so these cannot fail. */
static void npu_add_capabilities(PCIDevice *pdev)
{
    pci_pm_init(pdev, NPU_PM_OFFSET, &error_abort);
    pci_set_word(pdev->config + NPU_PM_OFFSET + PCI_PM_PMC, PCI_PM_CAP_VER_1_2);
    pci_set_word(pdev->wmask + NPU_PM_OFFSET + PCI_PM_CTRL,
                 PCI_PM_CTRL_STATE_MASK);

    pcie_endpoint_cap_init(pdev, NPU_EXPRESS_OFFSET);
    pcie_cap_flr_init(pdev);
    pcie_cap_deverr_init(pdev);
    pcie_aer_init(pdev, PCI_ERR_VER, NPU_AER_OFFSET, PCI_ERR_SIZEOF,
                  &error_abort);
}

static void *npu_reap(void *sim)
{
    npusim_destroy(sim);
    return NULL;
}

static void npu_stop_engine(NpuState *s)
{
    QemuThread reaper;

    /* It may be waiting for the BQL, so it cannot be joined here. */
    npusim_reset(s->sim);
    qemu_thread_create(&reaper, "npu-reaper", npu_reap,
                       g_steal_pointer(&s->sim), QEMU_THREAD_DETACHED);
}

static bool npu_inject(NpuState *s, const char *script, Error **errp)
{
    struct npusim_error error;

    if (npusim_inject(s->sim, script, &error)) {
        error_setg(errp, "%s", error.text);
        return false;
    }
    return true;
}

static void npu_realize(PCIDevice *pdev, Error **errp)
{
    NpuState *s = NPU(pdev);
    struct npusim_config config;
    struct npusim_error error;

    if (!pci_bus_is_express(pci_get_bus(pdev))) {
        error_setg(errp, "the NPU needs a PCI Express bus, as q35 has");
        return;
    }
    if (!npu_configure(s, &config, errp)) {
        return;
    }

    error_setg(&s->migration_blocker,
               "the NPU's state cannot be saved; unplug it before migrating");
    if (migrate_add_blocker(&s->migration_blocker, errp) < 0) {
        return;
    }

    npu_add_capabilities(pdev);
    if (msix_init_exclusive_bar(pdev, NPU_NUM_VECTORS, NPU_BAR_MSIX, errp)) {
        goto fail;
    }
    for (unsigned i = 0; i < NPU_NUM_VECTORS; i++) {
        msix_vector_use(pdev, i);
    }

    if (npusim_create(&config, &npu_host, s, &s->sim, &error)) {
        error_setg(errp, "%s", error.text);
        goto fail_msix;
    }
    if (s->first_faults && !npu_inject(s, s->first_faults, errp)) {
        npu_stop_engine(s);
        goto fail_msix;
    }
    s->removal = qemu_bh_new(npu_removal_bh, s);

    memory_region_init_io(&s->regs, OBJECT(s), &npu_regs_ops, s, "npu-regs",
                          NPU_BAR_REGS_SIZE);
    pci_register_bar(
        pdev, NPU_BAR_REGS,
        PCI_BASE_ADDRESS_SPACE_MEMORY | PCI_BASE_ADDRESS_MEM_TYPE_64, &s->regs);
    npu_dma_init(&s->dma, pci_get_address_space(pdev), s->sim);
    npusim_set_paused(s->sim, !runstate_is_running());
    s->vm_state_entry =
        qemu_add_vm_change_state_handler(npu_vm_state_change, s);
    return;

fail_msix:
    msix_uninit_exclusive_bar(pdev);
fail:
    pcie_aer_exit(pdev);
    migrate_del_blocker(&s->migration_blocker);
}

static void npu_exit(PCIDevice *pdev)
{
    NpuState *s = NPU(pdev);

    qemu_del_vm_change_state_handler(s->vm_state_entry);
    npu_dma_cleanup(&s->dma);
    npu_stop_engine(s);
    qemu_bh_delete(s->removal);
    msix_uninit_exclusive_bar(pdev);
    pcie_aer_exit(pdev);
    pcie_cap_exit(pdev);
    migrate_del_blocker(&s->migration_blocker);
}

static void npu_get_key(Object *obj, Visitor *v, const char *name, void *opaque,
                        Error **errp)
{
    g_autofree char *value =
        g_strdup(g_hash_table_lookup(NPU(obj)->keys, name) ?: "");

    visit_type_str(v, name, &value, errp);
}

static void npu_set_key(Object *obj, Visitor *v, const char *name, void *opaque,
                        Error **errp)
{
    char *value;

    if (DEVICE(obj)->realized) {
        error_setg(errp, "%s cannot change once the NPU is plugged in", name);
    } else if (visit_type_str(v, name, &value, errp)) {
        g_hash_table_insert(NPU(obj)->keys, g_strdup(name), value);
    }
}

static void npu_set_fault(Object *obj, const char *script, Error **errp)
{
    NpuState *s = NPU(obj);

    if (s->sim) {
        npu_inject(s, script, errp);
    } else {
        g_free(s->first_faults);
        s->first_faults = g_strdup(script);
    }
}

static void npu_get_faults_struck(Object *obj, Visitor *v, const char *name,
                                  void *opaque, Error **errp)
{
    NpuState *s = NPU(obj);
    uint64_t count = s->sim ? npusim_faults_struck(s->sim) : 0;

    visit_type_uint64(v, name, &count, errp);
}

static void npu_instance_init(Object *obj)
{
    NPU(obj)->keys =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void npu_instance_finalize(Object *obj)
{
    g_hash_table_unref(NPU(obj)->keys);
    g_free(NPU(obj)->first_faults);
}

#if QEMU_VERSION_MAJOR == 10 && QEMU_VERSION_MINOR == 0
static void npu_class_init(ObjectClass *oc, void *data)
#else
static void npu_class_init(ObjectClass *oc, const void *data)
#endif
{
    DeviceClass *dc = DEVICE_CLASS(oc);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(oc);
    const char *name, *help;

    pc->realize = npu_realize;
    pc->exit = npu_exit;
    pc->config_write = npu_write_config;
    pc->vendor_id = NPU_PCI_VENDOR;
    pc->device_id = NPU_PCI_DEVICE;
    pc->class_id = NPU_PCI_CLASS;
    pc->revision = NPU_VERSION_MAJOR;
    RESETTABLE_CLASS(oc)->phases.hold = npu_reset_hold;
    dc->desc = "Systolic-array NPU";
    set_bit(DEVICE_CATEGORY_MISC, dc->categories);

    for (unsigned i = 0; npusim_describe_key(i, &name, &help); i++) {
        object_class_property_add(oc, name, "str", npu_get_key, npu_set_key,
                                  NULL, NULL);
        object_class_property_set_description(oc, name, help);
    }
    object_class_property_add_str(oc, "fault", NULL, npu_set_fault);
    object_class_property_set_description(
        oc, "fault", "faults to inject: NAME[:ARG][@JOBS[/PERIOD]][+...]");
    object_class_property_add(oc, "faults-struck", "uint64",
                              npu_get_faults_struck, NULL, NULL, NULL);
}

static const TypeInfo npu_types[] = {
    {
        .name = TYPE_NPU,
        .parent = TYPE_PCI_DEVICE,
        .instance_size = sizeof(NpuState),
        .instance_init = npu_instance_init,
        .instance_finalize = npu_instance_finalize,
        .class_init = npu_class_init,
        .interfaces = (InterfaceInfo[]){ { INTERFACE_PCIE_DEVICE }, {} },
    },
};

DEFINE_TYPES(npu_types)

// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What the driver shows of itself: fdinfo, sysfs and debugfs. */

#include <linux/debugfs.h>
#include <linux/device.h>
#include <linux/seq_file.h>

#include <drm/drm_gem.h>

#include "npu_drv.h"
#include "npu_sram.h"
#include "npu_stats.h"
#include "npu_vm.h"

void npu_show_fdinfo(struct drm_printer *p, struct drm_file *file)
{
	struct npu_client *client = to_npu_client(file);
	struct npu_usage usage = npu_vm_usage(client->vm);
	struct drm_memory_stats stats = {};
	struct drm_npu_sram_info sram;

	drm_printf(p, "drm-engine-npu:\t%llu ns\n", usage.engine_ns);
	drm_printf(p, "npu-weight-sram-bytes:\t%llu\n", usage.weight_sram_bytes);
	drm_printf(p, "npu-weight-link-bytes:\t%llu\n", usage.weight_link_bytes);
	drm_show_memory_stats(p, file);

	npu_sram_query(client->npu, client, &sram);
	stats.private = (u64)sram.resident * NPU_PAGE_SIZE;
	stats.resident = stats.private;
	drm_print_memory_stats(p, &stats, DRM_GEM_OBJECT_RESIDENT, "sram");
	drm_printf(p, "npu-pinned-sram:\t%llu KiB\n", (u64)sram.pinned * NPU_PAGE_SIZE / SZ_1K);
}

/**
 * struct npu_counter_attribute - A sysfs file for one entry of an array of counts.
 * @attr: The file.
 * @index: The entry.
 */
struct npu_counter_attribute {
	struct device_attribute attr;
	unsigned int index;
};

static unsigned int npu_counter_index(struct device_attribute *attr)
{
	return container_of(attr, struct npu_counter_attribute, attr)->index;
}

static ssize_t npu_counter_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	u64 counters[NPU_NUM_COUNTERS];

	npu_device_read_counters(dev_get_drvdata(dev), counters);
	return sysfs_emit(buf, "%llu\n", counters[npu_counter_index(attr)]);
}

static ssize_t npu_resets_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct npu_device *npu = dev_get_drvdata(dev);

	guard(mutex)(&npu->hw_lock);

	return sysfs_emit(buf, "%u\n", npu->resets[npu_counter_index(attr)]);
}

#define NPU_ATTR(name, show, index) \
	(&(&(struct npu_counter_attribute){ __ATTR(name, 0444, show, NULL), index })->attr.attr)
#define NPU_COUNTER_ATTR(name, id) NPU_ATTR(name, npu_counter_show, NPU_COUNTER_##id)

static struct attribute *npu_counter_attrs[] = {
	NPU_COUNTER_ATTR(jobs, JOBS),
	NPU_COUNTER_ATTR(commands, COMMANDS),
	NPU_COUNTER_ATTR(engine_ns, ENGINE_NS),
	NPU_COUNTER_ATTR(macs, MACS),
	NPU_COUNTER_ATTR(read_bytes, READ_BYTES),
	NPU_COUNTER_ATTR(write_bytes, WRITE_BYTES),
	NPU_COUNTER_ATTR(weight_sram_bytes, WEIGHT_SRAM_BYTES),
	NPU_COUNTER_ATTR(weight_link_bytes, WEIGHT_LINK_BYTES),
	NPU_COUNTER_ATTR(fill_bytes, FILL_BYTES),
	NPU_COUNTER_ATTR(cycles, CYCLES),
	NPU_COUNTER_ATTR(array_cycles, ARRAY_CYCLES),
	NPU_COUNTER_ATTR(stall_vector_cycles, STALL_VECTOR_CYCLES),
	NPU_COUNTER_ATTR(stall_link_cycles, STALL_LINK_CYCLES),
	NPU_COUNTER_ATTR(stall_weight_cycles, STALL_WEIGHT_CYCLES),
	NPU_COUNTER_ATTR(stall_capacity_cycles, STALL_CAPACITY_CYCLES),
	NPU_COUNTER_ATTR(refetch_bytes, REFETCH_BYTES),
	NPU_COUNTER_ATTR(array_pj, ARRAY_PJ),
	NPU_COUNTER_ATTR(vector_pj, VECTOR_PJ),
	NPU_COUNTER_ATTR(sram_pj, SRAM_PJ),
	NPU_COUNTER_ATTR(activation_pj, ACTIVATION_PJ),
	NPU_COUNTER_ATTR(link_pj, LINK_PJ),
	NPU_COUNTER_ATTR(parity_errors, PARITY_ERRORS),
	NPU_ATTR(queue_resets, npu_resets_show, NPU_RESET_QUEUE),
	NPU_ATTR(resets, npu_resets_show, NPU_RESET_DEVICE),
	NPU_ATTR(function_resets, npu_resets_show, NPU_RESET_FUNCTION),
	NULL
};

static ssize_t sram_total_bytes_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct npu_device *npu = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%llu\n", (u64)npu->info.sram_slots * NPU_PAGE_SIZE);
}
static DEVICE_ATTR_RO(sram_total_bytes);

static ssize_t sram_used_bytes_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct drm_npu_sram_info sram;

	npu_sram_query(dev_get_drvdata(dev), NULL, &sram);
	return sysfs_emit(buf, "%llu\n", (u64)sram.used * NPU_PAGE_SIZE);
}
static DEVICE_ATTR_RO(sram_used_bytes);

static struct attribute *npu_sram_attrs[] = {
	&dev_attr_sram_total_bytes.attr,
	&dev_attr_sram_used_bytes.attr,
	NULL,
};

static const struct attribute_group npu_counter_group = {
	.name = "counters",
	.attrs = npu_counter_attrs,
};

static const struct attribute_group npu_sram_group = {
	.attrs = npu_sram_attrs,
};

const struct attribute_group *npu_sysfs_groups[] = { &npu_counter_group, &npu_sram_group, NULL };

static int npu_debugfs_sram_show(struct seq_file *m, void *unused)
{
	npu_sram_show(m->private, m);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(npu_debugfs_sram);

static int npu_debugfs_reset_set(void *data, u64 value)
{
	struct npu_device *npu = data;

	guard(mutex)(&npu->hw_lock);

	if (npu->state == NPU_DEVICE_RUNNING)
		npu_device_recover(npu, NPU_DUMP_REQUEST);
	return npu->state == NPU_DEVICE_LOST ? -ENODEV : 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(npu_debugfs_reset_fops, NULL, npu_debugfs_reset_set, "%llu\n");

/* Unregistering the DRM device removes the files. */
void npu_debugfs_init(struct npu_device *npu)
{
	debugfs_create_file("sram", 0400, npu->drm.debugfs_root, npu, &npu_debugfs_sram_fops);
	debugfs_create_file_unsafe("reset", 0200, npu->drm.debugfs_root, npu,
				   &npu_debugfs_reset_fops);
}

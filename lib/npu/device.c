// SPDX-License-Identifier: MIT
/* Opening, describing and closing a device. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <npu/rings.h>

#include "device.h"
#include "program.h"

int npu_device_check(const struct npu_device *dev, const char *op)
{
	if (!dev)
		return npu_fail(-EINVAL, "%s: the device is NULL", op);
	if (!*dev->opened_here)
		return npu_fail(
			-EPERM,
			"%s: the device was opened before fork(); call npu_open() in the child",
			op);
	return 0;
}

int npu_device_check_drm(const struct npu_device *dev, const char *op, const char *feature)
{
	int err = npu_device_check(dev, op);

	if (!err && dev->fd < 0)
		return npu_fail(-EOPNOTSUPP,
				"%s: \"sim\" has no %s; use a real device, as npu-vm provides", op,
				feature);
	return err;
}

/* Unlike getpid() this costs one load, and unlike pthread_atfork() it sees a raw clone(). */
static int mark_process(struct npu_device *dev)
{
	void *page = mmap(NULL, dev->page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	if (page == MAP_FAILED)
		return npu_fail_system(-errno, "open: cannot map a page");
	dev->opened_here = page;
	*dev->opened_here = true;
	if (madvise(page, dev->page_size, MADV_WIPEONFORK))
		return npu_fail_system(-errno, "open: MADV_WIPEONFORK");
	return 0;
}

static int open_backend(struct npu_device *dev, const char *name)
{
	static const char sim_prefix[] = "sim:";

	if (!name) {
		name = secure_getenv("NPU_DEVICE");
		if (!name || !*name)
			return npu_drm_open(dev, NULL);
	}
	if (!strcmp(name, "sim"))
		return npu_sim_open(dev, "");
	if (!strncmp(name, sim_prefix, strlen(sim_prefix)))
		return npu_sim_open(dev, name + strlen(sim_prefix));
	return npu_drm_open(dev, name);
}

static void free_device(struct npu_device *dev)
{
	if (dev->backend)
		dev->backend->close(dev);
	if (dev->opened_here)
		munmap(dev->opened_here, dev->page_size);
	pthread_mutex_destroy(&dev->lock);
	free(dev);
}

int npu_open(const char *name, struct npu_device **dev)
{
	struct npu_device *opened;
	int err;

	if (!dev)
		return npu_fail(-EINVAL, "open: dev is NULL");
	*dev = NULL;
	opened = calloc(1, sizeof(*opened));
	if (!opened)
		return npu_fail_system(-ENOMEM, "open");
	opened->fd = -1;
	opened->page_size = sysconf(_SC_PAGESIZE);
	pthread_mutex_init(&opened->lock, NULL);

	err = mark_process(opened) ?: open_backend(opened, name);
	if (!err) {
		err = opened->backend->query(opened, DRM_NPU_QUERY_DEVICE, &opened->limits,
					     sizeof(opened->limits));
		if (err)
			npu_set_system_error(err, "open: cannot query %s", opened->name);
	}
	if (err) {
		free_device(opened);
		return err;
	}
	npu_call_pool_init(opened);
	npu_log_open(opened);
	*dev = opened;
	return 0;
}

void npu_close(struct npu_device *dev)
{
	/* In a forked child the queues and buffers are still the parent's. */
	if (!npu_device_usable(dev))
		return;

	npu_queue_destroy_all(dev);
	if (dev->log)
		npu_log_close(dev);
	npu_call_pool_fini(dev);
	while (!LIST_EMPTY(&dev->programs))
		npu_program_destroy(LIST_FIRST(&dev->programs));
	npu_weights_destroy_all(dev);
	npu_sync_destroy_all(dev);
	npu_memory_fini(dev);
	free_device(dev);
}

int npu_device_fd(struct npu_device *dev)
{
	return npu_device_check_drm(dev, "device_fd", "DRM file") ?: dev->fd;
}

static int query(struct npu_device *dev, const char *op, enum drm_npu_query_type type, void *data,
		 size_t size)
{
	int err = npu_device_check(dev, op);

	if (err)
		return err;
	err = dev->backend->query(dev, type, data, size);
	return err ? npu_fail_system(err, "%s", op) : 0;
}

int npu_get_info_sized(struct npu_device *dev, struct npu_info *info, size_t size)
{
	struct drm_npu_sram_info sram;
	struct npu_info ours;
	int err = query(dev, "get_info", DRM_NPU_QUERY_SRAM, &sram, sizeof(sram));

	if (err)
		return err;
	ours = (struct npu_info){
		.rows = dev->limits.rows,
		.cols = dev->limits.cols,
		.clock_mhz = dev->limits.clock_mhz,
		.link_mbps = dev->limits.link_mbps,
		.weight_mbps = dev->limits.weight_mbps,
		.weight_buffers = dev->limits.weight_buffers,
		.max_queues = npu_queue_limit(dev),
		.queue_depth = NPU_QUEUE_DEPTH,
		.activation_bytes = (uint64_t)dev->limits.activation_kib * 1024,
		.sram_bytes = (uint64_t)dev->limits.sram_slots * NPU_PAGE_SIZE,
		.sram_used_bytes = (uint64_t)sram.used * NPU_PAGE_SIZE,
		.sram_resident_bytes = (uint64_t)sram.resident * NPU_PAGE_SIZE,
		.sram_pinned_bytes = (uint64_t)sram.pinned * NPU_PAGE_SIZE,
		.sram_pin_quota_bytes = (uint64_t)sram.pin_quota * NPU_PAGE_SIZE,
		.max_alloc_bytes = npu_memory_limit(dev),
	};
	memcpy(ours.name, dev->name, sizeof(ours.name));
	return npu_sized_out("get_info", info, size, &ours, sizeof(ours));
}

int npu_stats_out(const char *op, struct npu_stats *stats, size_t size, const __u64 *counters)
{
	struct npu_stats ours = {
		.jobs = counters[NPU_COUNTER_JOBS],
		.commands = counters[NPU_COUNTER_COMMANDS],
		.engine_ns = counters[NPU_COUNTER_ENGINE_NS],
		.macs = counters[NPU_COUNTER_MACS],
		.read_bytes = counters[NPU_COUNTER_READ_BYTES],
		.write_bytes = counters[NPU_COUNTER_WRITE_BYTES],
		.weight_sram_bytes = counters[NPU_COUNTER_WEIGHT_SRAM_BYTES],
		.weight_link_bytes = counters[NPU_COUNTER_WEIGHT_LINK_BYTES],
		.fill_bytes = counters[NPU_COUNTER_FILL_BYTES],
		.cycles = counters[NPU_COUNTER_CYCLES],
		.array_cycles = counters[NPU_COUNTER_ARRAY_CYCLES],
		.stall_vector_cycles = counters[NPU_COUNTER_STALL_VECTOR_CYCLES],
		.stall_link_cycles = counters[NPU_COUNTER_STALL_LINK_CYCLES],
		.stall_weight_cycles = counters[NPU_COUNTER_STALL_WEIGHT_CYCLES],
		.stall_capacity_cycles = counters[NPU_COUNTER_STALL_CAPACITY_CYCLES],
		.refetch_bytes = counters[NPU_COUNTER_REFETCH_BYTES],
		.array_pj = counters[NPU_COUNTER_ARRAY_PJ],
		.vector_pj = counters[NPU_COUNTER_VECTOR_PJ],
		.sram_pj = counters[NPU_COUNTER_SRAM_PJ],
		.activation_pj = counters[NPU_COUNTER_ACTIVATION_PJ],
		.link_pj = counters[NPU_COUNTER_LINK_PJ],
	};

	return npu_sized_out(op, stats, size, &ours, sizeof(ours));
}

int npu_get_stats_sized(struct npu_device *dev, struct npu_stats *stats, size_t size)
{
	__u64 counters[NPU_NUM_COUNTERS];
	int err = query(dev, "get_stats", DRM_NPU_QUERY_COUNTERS, counters, sizeof(counters));

	return err ?: npu_stats_out("get_stats", stats, size, counters);
}

/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_VM_H
#define NPU_VM_H

#include <linux/mutex.h>

#include <drm/drm_mm.h>

#include "npu_pagetable.h"

struct drm_device;
struct drm_file;
struct npu_bo;
struct npu_client;
struct npu_queue;

/**
 * struct npu_usage - What jobs have cost, for fdinfo.
 * @engine_ns: Engine time, a running job's included.
 * @weight_sram_bytes: Weights that complete jobs read from the SRAM.
 * @weight_link_bytes: Weights that they streamed.
 */
struct npu_usage {
	u64 engine_ns;
	u64 weight_sram_bytes;
	u64 weight_link_bytes;
};

/**
 * struct npu_vm - A device address space: a file's, or the driver's own.
 * @npu: The device.
 * @client: The file, or NULL.
 * @lock: Protects all below. @context and @live also need &npu_device.hw_lock to change.
 * @pagetable: What the device walks.
 * @ranges: Each &struct npu_binding, by address.
 * @num_bindings: How many there are.
 * @unbound: Those that only wait for jobs to end, oldest first.
 * @epoch: Counts unbinds. A job notes it when it is submitted, without the lock.
 * @queues: The queues whose jobs run here.
 * @past_usage: That of the queues that have left @queues.
 * @context: Its number on the device. A file gets one with its first queue.
 * @live: Whether the device is to know @context.
 */
struct npu_vm {
	struct npu_device *npu;
	struct npu_client *client;
	struct mutex lock; /* see above */
	struct npu_pagetable pagetable;
	struct drm_mm ranges;
	unsigned int num_bindings;
	struct list_head unbound;
	u64 epoch;
	struct list_head queues;
	struct npu_usage past_usage;
	u32 context;
	bool live;
};

struct npu_vm *npu_vm_create(struct npu_device *npu, struct npu_client *client);
void npu_vm_destroy(struct npu_vm *vm);
void npu_vm_load(struct npu_vm *vm);
int npu_vm_add_queue(struct npu_vm *vm, struct npu_queue *queue);
void npu_vm_remove_queue(struct npu_vm *vm, struct npu_queue *queue);
struct npu_usage npu_vm_usage(struct npu_vm *vm);

struct npu_bo *npu_vm_alloc(struct npu_vm *vm, u64 address, size_t size);
void npu_vm_free(struct npu_vm *vm, u64 address, u64 size);
void npu_vm_reap(struct npu_vm *vm);
bool npu_vm_try_read(struct npu_vm *vm, u64 address, void *to, size_t size);

int npu_bind_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int npu_unbind_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int npu_seal_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* NPU_VM_H */

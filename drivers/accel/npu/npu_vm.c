// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Address spaces: binding, unbinding and sealing. */

#include <linux/highmem.h>

#include <drm/drm_drv.h>

#include "npu_bo.h"
#include "npu_drv.h"
#include "npu_pm.h"
#include "npu_queue.h"
#include "npu_sram.h"
#include "npu_vm.h"

/**
 * DOC: Deferred unbind
 *
 * A submit names no buffers, so any job of a file may use any of its bindings.
 * Each unbind therefore ends an epoch, and each job notes the epoch that it was
 * submitted in. A binding stays mapped, and its range taken, until no queue has
 * an unfinished job of its epoch or an earlier one. That costs a submit one load.
 */

#define NPU_VA_END BIT_ULL(NPU_VA_BITS)

/**
 * struct npu_binding - A buffer at an address.
 * @range: Its place in &npu_vm.ranges.
 * @bo: The buffer, of which it holds a reference.
 * @bo_link: In &npu_bo.bindings, while that is weights and not sealed.
 * @unbound_link: In &npu_vm.unbound, once it is unbound.
 * @epoch: The last epoch whose jobs may use it, once it is unbound.
 */
struct npu_binding {
	struct drm_mm_node range;
	struct npu_bo *bo;
	struct list_head bo_link;
	struct list_head unbound_link;
	u64 epoch;
};

static struct npu_binding *to_npu_binding(struct drm_mm_node *range)
{
	return container_of(range, struct npu_binding, range);
}

static bool npu_binding_is_unbound(struct npu_binding *binding)
{
	return !list_empty(&binding->unbound_link);
}

/* Gives the binding that covers @address, or NULL. */
static struct npu_binding *npu_vm_find(struct npu_vm *vm, u64 address)
{
	struct drm_mm_node *range;

	lockdep_assert_held(&vm->lock);

	if (address >= NPU_VA_END)
		return NULL;

	drm_mm_for_each_node_in_range(range, &vm->ranges, address, address + 1)
		return to_npu_binding(range);
	return NULL;
}

/* Call inside drm_dev_enter(). */
struct npu_vm *npu_vm_create(struct npu_device *npu, struct npu_client *client)
{
	struct npu_vm *vm __free(kfree) = kzalloc(sizeof(*vm), GFP_KERNEL_ACCOUNT);
	int ret;

	if (!vm)
		return ERR_PTR(-ENOMEM);

	ret = npu_pagetable_init(&vm->pagetable, npu);
	if (ret)
		return ERR_PTR(ret);

	vm->npu = npu;
	vm->client = client;
	mutex_init(&vm->lock);
	drm_mm_init(&vm->ranges, 0, NPU_VA_END);
	INIT_LIST_HEAD(&vm->unbound);
	INIT_LIST_HEAD(&vm->queues);
	return_ptr(vm);
}

/* Tells the device of the context. */
void npu_vm_load(struct npu_vm *vm)
{
	const struct npu_admin_command args = {
		.context.root = cpu_to_le64(npu_pagetable_root(&vm->pagetable)),
	};

	if (vm->live)
		npu_admin_push(vm->npu, NPU_ADMIN_CONTEXT_CREATE, vm->context, &args);
}

/* Returns once the device has no cached translation of the range. */
static void npu_vm_invalidate(struct npu_vm *vm, u64 start, u64 end)
{
	const struct npu_admin_command args = {
		.invalidate.address = cpu_to_le64(start),
		.invalidate.size = cpu_to_le64(end - start),
	};
	struct npu_device *npu = vm->npu;

	lockdep_assert_held(&vm->lock);

	if (vm->live || vm == npu->system_vm) {
		guard(mutex)(&npu->hw_lock);
		npu_admin_push(npu, NPU_ADMIN_INVALIDATE, vm->context, &args);
		npu_device_sync(npu);
	}
	npu_pagetable_free_stale(&vm->pagetable);
}

/* Unmaps and frees the bindings on a list, with one round trip to the device. */
static void npu_vm_remove(struct npu_vm *vm, struct list_head *bindings)
{
	struct npu_binding *binding, *next;
	u64 start = NPU_VA_END, end = 0;

	if (list_empty(bindings))
		return;

	list_for_each_entry(binding, bindings, unbound_link) {
		npu_pagetable_release(&vm->pagetable, binding->range.start, binding->range.size);
		start = min(start, binding->range.start);
		end = max(end, binding->range.start + binding->range.size);
	}
	npu_vm_invalidate(vm, start, end);

	list_for_each_entry_safe(binding, next, bindings, unbound_link) {
		drm_mm_remove_node(&binding->range);
		vm->num_bindings--;
		list_del(&binding->bo_link);
		npu_bo_put(binding->bo);
		kfree(binding);
		cond_resched();
	}
}

/* Removes all the bindings in a range at once. No job may be left that could use them. */
void npu_vm_free(struct npu_vm *vm, u64 address, u64 size)
{
	struct drm_mm_node *range;
	LIST_HEAD(bindings);

	guard(mutex)(&vm->lock);

	drm_mm_for_each_node_in_range(range, &vm->ranges, address, address + size)
		list_move_tail(&to_npu_binding(range)->unbound_link, &bindings);
	npu_vm_remove(vm, &bindings);
}

/* Its queues must be gone. */
void npu_vm_destroy(struct npu_vm *vm)
{
	struct npu_device *npu = vm->npu;

	if (vm->live) {
		guard(mutex)(&npu->hw_lock);
		vm->live = false;
		npu_admin_push(npu, NPU_ADMIN_CONTEXT_DESTROY, vm->context, NULL);
		npu_device_sync(npu);
		xa_erase(&npu->contexts, vm->context);
	}

	npu_vm_free(vm, 0, NPU_VA_END);
	npu_pagetable_fini(&vm->pagetable);
	drm_mm_takedown(&vm->ranges);
	mutex_destroy(&vm->lock);
	kfree(vm);
}

static void npu_vm_reap_locked(struct npu_vm *vm)
{
	struct npu_binding *binding, *next;
	struct npu_queue *queue;
	u64 oldest = U64_MAX;
	LIST_HEAD(bindings);

	lockdep_assert_held(&vm->lock);

	if (list_empty(&vm->unbound))
		return;

	list_for_each_entry(queue, &vm->queues, vm_link)
		oldest = min(oldest, npu_queue_oldest_epoch(queue));

	list_for_each_entry_safe(binding, next, &vm->unbound, unbound_link) {
		if (binding->epoch >= oldest)
			break;
		list_move_tail(&binding->unbound_link, &bindings);
	}
	npu_vm_remove(vm, &bindings);
}

/* Carries out the unbinds whose jobs have ended. */
void npu_vm_reap(struct npu_vm *vm)
{
	guard(mutex)(&vm->lock);

	npu_vm_reap_locked(vm);
}

int npu_vm_add_queue(struct npu_vm *vm, struct npu_queue *queue)
{
	struct npu_device *npu = vm->npu;

	guard(mutex)(&vm->lock);

	if (!vm->live) {
		int ret = xa_alloc(&npu->contexts, &vm->context, vm,
				   XA_LIMIT(1, npu->num_contexts - 1), GFP_KERNEL);

		if (ret)
			return ret == -EBUSY ? npu_reject(npu, -ENOSPC, "no context is free") : ret;

		guard(mutex)(&npu->hw_lock);
		vm->live = true;
		npu_vm_load(vm);
	}
	list_add(&queue->vm_link, &vm->queues);
	return 0;
}

/* The queue's jobs must have ended. */
void npu_vm_remove_queue(struct npu_vm *vm, struct npu_queue *queue)
{
	guard(mutex)(&vm->lock);

	list_del(&queue->vm_link);
	npu_queue_add_usage(queue, &vm->past_usage);
	npu_vm_reap_locked(vm);
}

struct npu_usage npu_vm_usage(struct npu_vm *vm)
{
	struct npu_queue *queue;
	struct npu_usage usage;

	guard(mutex)(&vm->lock);

	usage = vm->past_usage;
	list_for_each_entry(queue, &vm->queues, vm_link)
		npu_queue_add_usage(queue, &usage);
	return usage;
}

/*
 * Copies from within one page of an ordinary buffer, for a devcoredump. That is
 * made under an inner lock, so it goes without if the address space is in use.
 */
bool npu_vm_try_read(struct npu_vm *vm, u64 address, void *to, size_t size)
{
	struct npu_binding *binding;
	bool found;

	if (!mutex_trylock(&vm->lock))
		return false;

	binding = npu_vm_find(vm, address);
	found = binding && binding->bo->kind == NPU_BO_DATA;
	if (found) {
		u64 offset = address - binding->range.start;

		memcpy_from_page(to, binding->bo->shmem.pages[offset >> PAGE_SHIFT],
				 offset_in_page(offset), size);
	}
	mutex_unlock(&vm->lock);
	return found;
}

/* Gives 0 if the range is free, -EBUSY if it will be, or -EEXIST. */
static int npu_vm_check_range(struct npu_vm *vm, u64 address, u64 size)
{
	struct drm_mm_node *range;
	int ret = 0;

	drm_mm_for_each_node_in_range(range, &vm->ranges, address, address + size) {
		if (!npu_binding_is_unbound(to_npu_binding(range)))
			return -EEXIST;
		ret = -EBUSY;
	}
	return ret;
}

static void npu_binding_map(struct npu_vm *vm, struct npu_binding *binding, u64 flags)
{
	npu_pagetable_map(&vm->pagetable, binding->range.start, binding->range.size,
			  binding->bo->sgt, flags);
}

static int npu_vm_bind(struct npu_vm *vm, struct npu_bo *bo, u64 address, bool writable)
{
	struct npu_binding *binding __free(kfree) = NULL;
	u64 flags = writable ? NPU_PTE_WRITE : 0;
	u64 size = npu_bo_size(bo);
	int ret;

	guard(mutex)(&vm->lock);

	/* The client may have seen jobs end that the driver has not looked at yet. */
	npu_vm_reap_locked(vm);

	ret = npu_vm_check_range(vm, address, size);
	if (ret)
		return npu_reject(vm->npu, ret, "%#llx+%#llx is taken", address, size);
	if (vm->num_bindings >= NPU_MAX_FILE_BINDINGS)
		return npu_reject(vm->npu, -ENOSPC, "too many bindings");

	binding = kzalloc(sizeof(*binding), GFP_KERNEL_ACCOUNT);
	if (!binding)
		return -ENOMEM;

	binding->range.start = address;
	binding->range.size = size;
	ret = drm_mm_reserve_node(&vm->ranges, &binding->range);
	if (ret)
		return ret;

	ret = npu_pagetable_reserve(&vm->pagetable, address, size);
	if (ret) {
		npu_vm_invalidate(vm, address, address + size);
		drm_mm_remove_node(&binding->range);
		return ret;
	}

	binding->bo = npu_bo_get(bo);
	INIT_LIST_HEAD(&binding->bo_link);
	INIT_LIST_HEAD(&binding->unbound_link);
	if (npu_bo_is_sealed(bo))
		flags = NPU_PTE_SRAM;
	else if (bo->kind == NPU_BO_WEIGHTS)
		list_add(&binding->bo_link, &bo->bindings);

	vm->num_bindings++;
	npu_binding_map(vm, no_free_ptr(binding), flags);
	return 0;
}

/* Gives a new buffer of the driver's own, bound at @address. Call inside drm_dev_enter(). */
struct npu_bo *npu_vm_alloc(struct npu_vm *vm, u64 address, size_t size)
{
	struct npu_bo *bo __free(npu_bo) = npu_bo_create(vm->npu, size, NPU_BO_KERNEL);
	int ret;

	if (IS_ERR(bo))
		return bo;

	ret = npu_vm_bind(vm, bo, address, true);
	return ret ? ERR_PTR(ret) : no_free_ptr(bo);
}

int npu_bind_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_device *npu = to_npu_device(drm);
	struct npu_bo *bo __free(npu_bo) = NULL;
	struct drm_npu_bind *args = data;
	int ret, idx;

	if (args->flags & ~DRM_NPU_BIND_READ_ONLY)
		return npu_reject(npu, -EINVAL, "unknown bind flags %#x", args->flags);

	bo = npu_bo_lookup(file, args->handle);
	if (!bo)
		return -ENOENT;

	if (!args->address || !PAGE_ALIGNED(args->address) ||
	    args->address > NPU_VA_END - npu_bo_size(bo))
		return npu_reject(npu, -EINVAL, "cannot bind at %#llx", args->address);

	if (!drm_dev_enter(drm, &idx))
		return -ENODEV;
	ret = npu_vm_bind(to_npu_client(file)->vm, bo, args->address,
			  !(args->flags & DRM_NPU_BIND_READ_ONLY));
	drm_dev_exit(idx);
	return ret;
}

int npu_unbind_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_vm *vm = to_npu_client(file)->vm;
	struct drm_npu_unbind *args = data;
	struct npu_binding *binding;

	guard(mutex)(&vm->lock);

	binding = npu_vm_find(vm, args->address);
	if (!binding || binding->range.start != args->address || npu_binding_is_unbound(binding))
		return npu_reject(vm->npu, -ENOENT, "no binding starts at %#llx", args->address);

	binding->epoch = vm->epoch;
	WRITE_ONCE(vm->epoch, vm->epoch + 1);
	list_add_tail(&binding->unbound_link, &vm->unbound);
	npu_vm_reap_locked(vm);
	return 0;
}

static int npu_vm_seal(struct npu_vm *vm, struct npu_bo *bo, const u8 *metadata)
{
	struct npu_binding *binding, *next;
	u64 start = NPU_VA_END, end = 0;
	struct npu_matrix *matrix;

	guard(mutex)(&vm->lock);

	if (npu_bo_is_sealed(bo))
		return npu_reject(vm->npu, -EALREADY, "the weights are sealed already");

	matrix = npu_sram_prepare(bo);
	if (IS_ERR(matrix))
		return PTR_ERR(matrix);

	list_for_each_entry_safe(binding, next, &bo->bindings, bo_link) {
		npu_binding_map(vm, binding, NPU_PTE_SRAM);
		start = min(start, binding->range.start);
		end = max(end, binding->range.start + binding->range.size);
		list_del_init(&binding->bo_link);
	}
	if (end)
		npu_vm_invalidate(vm, start, end);

	/* Nothing can write to them now, so they may be copied to the SRAM and shared. */
	npu_sram_add(vm->client, matrix);
	memcpy(bo->metadata, metadata, sizeof(bo->metadata));
	npu_bo_set_sealed(bo, matrix);
	return 0;
}

int npu_seal_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_device *npu = to_npu_device(drm);
	struct npu_bo *bo __free(npu_bo) = NULL;
	struct drm_npu_seal *args = data;
	int ret, idx;

	if (args->pad)
		return npu_reject(npu, -EINVAL, "padding is not 0");

	bo = npu_bo_lookup(file, args->handle);
	if (!bo)
		return -ENOENT;
	if (bo->kind != NPU_BO_WEIGHTS)
		return npu_reject(npu, -EINVAL, "only weights can be sealed");

	if (!npu_pm_enter(npu, &idx))
		return -ENODEV;
	ret = npu_vm_seal(to_npu_client(file)->vm, bo, args->metadata);
	npu_pm_exit(npu, idx);
	return ret;
}

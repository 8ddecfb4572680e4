// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Creating and destroying queues, and giving them to the device. */

#include <linux/capability.h>
#include <linux/eventfd.h>
#include <linux/nospec.h>

#include <drm/drm_drv.h>

#include "npu_bo.h"
#include "npu_drv.h"
#include "npu_pm.h"
#include "npu_queue.h"
#include "npu_vm.h"

#define NPU_QUEUE_COMPLETIONS(id) NPU_QUEUE_WINDOW(id)
#define NPU_QUEUE_AREA(id)	  (NPU_QUEUE_WINDOW(id) + NPU_QUEUE_WINDOW_SIZE / 2)

static void npu_queue_free_work(struct work_struct *work)
{
	struct npu_queue *queue = container_of(work, struct npu_queue, free_work);
	struct npu_device *npu = queue->npu;

	if (queue->eventfd)
		eventfd_ctx_put(queue->eventfd);
	npu_bo_put(queue->area_bo);
	npu_bo_put(queue->completions_bo);
	kfree_rcu(queue, rcu);
	drm_dev_put(&npu->drm);
}

static void npu_queue_release(struct kref *refcount)
{
	queue_work(npu_cleanup_wq, &container_of(refcount, struct npu_queue, refcount)->free_work);
}

void npu_queue_put(struct npu_queue *queue)
{
	if (queue)
		kref_put(&queue->refcount, npu_queue_release);
}

struct npu_queue *npu_queue_lookup(struct npu_client *client, u32 id)
{
	struct npu_queue *queue;

	guard(rcu)();

	queue = xa_load(&client->queues, id);
	return queue && kref_get_unless_zero(&queue->refcount) ? queue : NULL;
}

/* Tells the device of the queue. It goes on after the last job that was retired. */
void npu_queue_load(struct npu_queue *queue)
{
	struct npu_device *npu = queue->npu;
	struct npu_admin_command args = {};

	lockdep_assert_held(&npu->hw_lock);

	if (!queue->live)
		return;

	/* Whatever became of these jobs' completions, the jobs must not run twice. */
	npu_queue_fail_through(queue, npu_queue_last_begun(queue), NPU_STATUS_RESET);

	args.queue.completed = cpu_to_le64(READ_ONCE(queue->retired));
	args.queue.area = cpu_to_le64(NPU_QUEUE_AREA(queue->id));
	args.queue.completions = cpu_to_le64(NPU_QUEUE_COMPLETIONS(queue->id));
	args.queue.context = cpu_to_le16(queue->vm->context);
	args.queue.priority = cpu_to_le16(queue->priority);
	args.queue.time_limit_ms = cpu_to_le32(npu->info.job_time_limit_ms);
	npu_admin_push(npu, NPU_ADMIN_QUEUE_CREATE, queue->id, &args);
}

/* Once the device has acknowledged the queue, catches its registers up. */
void npu_queue_attach(struct npu_queue *queue)
{
	lockdep_assert_held(&queue->npu->hw_lock);

	if (!queue->live || queue->npu->state != NPU_DEVICE_RUNNING)
		return;

	scoped_guard(spinlock_irq, &queue->lock) {
		queue->attached = true;
		if (queue->rung != queue->retired)
			writel(queue->rung, queue->regs + NPU_QREG_DOORBELL);
		if (queue->armed)
			writel(queue->armed, queue->regs + NPU_QREG_NOTIFY);
	}
}

static u64 npu_queue_engine_ns_locked(struct npu_queue *queue)
{
	u64 ns = queue->attached ? readq(queue->regs + NPU_QREG_ENGINE_NS) : 0;

	/* All ones is how a device that has fallen off the bus answers. */
	return queue->usage.engine_ns + (ns == U64_MAX ? 0 : ns);
}

void npu_queue_add_usage(struct npu_queue *queue, struct npu_usage *total)
{
	scoped_guard(spinlock_irq, &queue->lock) {
		npu_queue_retire_locked(queue);
		total->engine_ns += npu_queue_engine_ns_locked(queue);
		total->weight_sram_bytes += queue->usage.weight_sram_bytes;
		total->weight_link_bytes += queue->usage.weight_link_bytes;
	}
}

/* Stops using the queue's registers. It still accepts jobs, for when it is attached again. */
void npu_queue_detach(struct npu_queue *queue)
{
	lockdep_assert_held(&queue->npu->hw_lock);

	scoped_guard(spinlock_irq, &queue->lock) {
		queue->usage.engine_ns = npu_queue_engine_ns_locked(queue);
		queue->attached = false;
	}
}

/* Puts the queue on the device, with &npu_device.hw_lock held. */
void npu_queue_hand_over(struct npu_queue *queue)
{
	queue->live = true;
	npu_queue_load(queue);
	npu_device_sync(queue->npu);
	npu_queue_attach(queue);
}

/* Takes it off again, and leaves its unfinished jobs to the caller. */
void npu_queue_take_back(struct npu_queue *queue)
{
	npu_queue_detach(queue);
	queue->live = false;
	npu_admin_push(queue->npu, NPU_ADMIN_QUEUE_DESTROY, queue->id, NULL);
	npu_device_sync(queue->npu);
}

static void npu_queue_stop(struct npu_queue *queue)
{
	scoped_guard(mutex, &queue->npu->hw_lock) {
		npu_queue_take_back(queue);
		npu_queue_abort(queue, NPU_STATUS_CANCELLED);
	}
	disable_delayed_work_sync(&queue->tick_work);
	npu_vm_remove_queue(queue->vm, queue);
}

/* Makes the memory that the device expects in the window of the queue's id. */
static int npu_queue_alloc_window(struct npu_queue *queue)
{
	struct npu_device *npu = queue->npu;

	queue->area_bo = npu_vm_alloc(npu->system_vm, NPU_QUEUE_AREA(queue->id),
				      sizeof(*queue->area));
	if (IS_ERR(queue->area_bo))
		return PTR_ERR(queue->area_bo);
	queue->area = queue->area_bo->vaddr;

	queue->completions_bo = npu_vm_alloc(npu->system_vm, NPU_QUEUE_COMPLETIONS(queue->id),
					     NPU_QUEUE_DEPTH * sizeof(*queue->completions));
	if (IS_ERR(queue->completions_bo))
		return PTR_ERR(queue->completions_bo);
	queue->completions = queue->completions_bo->vaddr;
	return 0;
}

/* Makes a queue that has an id ready for jobs. A failure may leave part of its window. */
static int npu_queue_start(struct npu_queue *queue)
{
	struct npu_device *npu = queue->npu;
	int ret;

	queue->regs = npu->regs + NPU_REG_QUEUE(queue->id);

	ret = npu_queue_alloc_window(queue);
	if (ret)
		return ret;

	ret = npu_vm_add_queue(queue->vm, queue);
	if (ret)
		return ret;

	scoped_guard(mutex, &npu->hw_lock) {
		npu_queue_hand_over(queue);
		if (npu->state != NPU_DEVICE_LOST)
			return 0;
	}
	npu_queue_stop(queue);
	return -ENODEV;
}

/* Frees the window first, since the next queue with that id will need it. */
static void npu_queue_free_id(struct npu_queue *queue)
{
	struct npu_device *npu = queue->npu;

	npu_vm_free(npu->system_vm, NPU_QUEUE_WINDOW(queue->id), NPU_QUEUE_WINDOW_SIZE);

	guard(mutex)(&npu->hw_lock);
	xa_erase(&npu->queues, queue->id);
}

/* Call inside drm_dev_enter(). */
static struct npu_queue *npu_queue_create(struct npu_vm *vm, enum npu_hw_priority priority)
{
	struct npu_queue *queue __free(npu_queue) = kzalloc(sizeof(*queue), GFP_KERNEL_ACCOUNT);
	struct npu_device *npu = vm->npu;
	int ret;

	if (!queue)
		return ERR_PTR(-ENOMEM);

	kref_init(&queue->refcount);
	INIT_WORK(&queue->free_work, npu_queue_free_work);
	drm_dev_get(&npu->drm);
	queue->npu = npu;
	queue->vm = vm;
	queue->priority = priority;
	npu_queue_init_jobs(queue);

	ret = xa_alloc(&npu->queues, &queue->id, queue, XA_LIMIT(0, npu->num_queues - 1),
		       GFP_KERNEL);
	if (ret)
		return ERR_PTR(ret == -EBUSY ? npu_reject(npu, -ENOSPC, "no queue is free") : ret);

	ret = npu_queue_start(queue);
	if (ret) {
		npu_queue_free_id(queue);
		return ERR_PTR(ret);
	}
	return_ptr(queue);
}

static struct drm_vma_offset_node *npu_queue_vma_node(struct npu_queue *queue)
{
	return &queue->completions_bo->shmem.base.vma_node;
}

/* Cancels its unfinished jobs, and drops the reference that npu_queue_create() gave. */
static void npu_queue_close(struct npu_queue *queue, struct drm_file *file)
{
	drm_vma_node_revoke(npu_queue_vma_node(queue), file);
	npu_queue_stop(queue);
	npu_queue_free_id(queue);
	npu_queue_put(queue);
}

void npu_queue_close_all(struct drm_file *file)
{
	struct npu_client *client = to_npu_client(file);
	struct npu_queue *queue;
	unsigned long id;

	xa_for_each(&client->queues, id, queue)
		npu_queue_close(queue, file);
	xa_destroy(&client->queues);
}

int npu_queue_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	static const enum npu_hw_priority priorities[] = {
		[DRM_NPU_PRIORITY_NORMAL] = NPU_HW_PRIORITY_NORMAL,
		[DRM_NPU_PRIORITY_LOW] = NPU_HW_PRIORITY_LOW,
		[DRM_NPU_PRIORITY_HIGH] = NPU_HW_PRIORITY_HIGH,
	};
	struct npu_client *client = to_npu_client(file);
	struct drm_npu_queue_create *args = data;
	struct npu_device *npu = client->npu;
	struct npu_queue *queue;
	u32 priority;
	int ret, idx;

	if (args->priority >= ARRAY_SIZE(priorities))
		return npu_reject(npu, -EINVAL, "unknown priority %u", args->priority);
	if (args->priority == DRM_NPU_PRIORITY_HIGH && !capable(CAP_SYS_NICE))
		return npu_reject(npu, -EACCES, "high priority needs CAP_SYS_NICE");
	priority = array_index_nospec(args->priority, ARRAY_SIZE(priorities));

	if (!npu_pm_enter(npu, &idx))
		return -ENODEV;
	queue = npu_queue_create(client->vm, priorities[priority]);
	npu_pm_exit(npu, idx);
	if (IS_ERR(queue))
		return PTR_ERR(queue);

	/* The completions get no handle, so there is no way to bind or export them. */
	args->mmap_offset = drm_vma_node_offset_addr(npu_queue_vma_node(queue));
	ret = drm_vma_node_allow(npu_queue_vma_node(queue), file);
	if (!ret)
		ret = xa_alloc(&client->queues, &args->queue, queue,
			       XA_LIMIT(1, NPU_MAX_FILE_QUEUES), GFP_KERNEL);
	if (ret)
		npu_queue_close(queue, file);
	return ret == -EBUSY ? npu_reject(npu, -ENOSPC, "too many queues") : ret;
}

int npu_queue_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_client *client = to_npu_client(file);
	struct drm_npu_queue_destroy *args = data;
	struct npu_queue *queue;

	if (args->pad)
		return npu_reject(client->npu, -EINVAL, "padding is not 0");

	/* Erasing id 0 would make it free for the next queue. */
	queue = args->queue ? xa_erase(&client->queues, args->queue) : NULL;
	if (!queue)
		return -ENOENT;

	npu_queue_close(queue, file);
	return 0;
}

int npu_queue_eventfd_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_npu_queue_eventfd *args = data;
	struct npu_queue *queue __free(npu_queue) = npu_queue_lookup(to_npu_client(file),
								     args->queue);
	struct eventfd_ctx *eventfd = NULL;

	if (!queue)
		return -ENOENT;

	if (args->fd != -1) {
		eventfd = eventfd_ctx_fdget(args->fd);
		if (IS_ERR(eventfd))
			return PTR_ERR(eventfd);
	}

	scoped_guard(spinlock_irq, &queue->lock) {
		npu_queue_retire_locked(queue);
		swap(queue->eventfd, eventfd);
		for (u64 seqno = queue->retired + 1; seqno <= queue->submitted; seqno++)
			npu_queue_await_locked(queue, seqno);
	}

	if (eventfd)
		eventfd_ctx_put(eventfd);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Reports a fault of the device. Recovery cannot allocate, so a work item publishes the dump. */

#include <linux/devcoredump.h>
#include <linux/io.h>
#include <linux/vmalloc.h>

#include <drm/drm_managed.h>

#include "npu_coredump.h"
#include "npu_drv.h"
#include "npu_queue.h"
#include "npu_vm.h"

static void npu_coredump_work(struct work_struct *work)
{
	struct npu_device *npu = container_of(work, struct npu_device, dump_work);
	size_t size = struct_size(npu->dump, queues, le32_to_cpu(npu->dump->num_queues));
	void *copy = vmalloc(size);

	if (copy)
		dev_coredumpv(npu->drm.dev, memcpy(copy, npu->dump, size), size, GFP_KERNEL);

	guard(mutex)(&npu->hw_lock);
	npu->dump->magic = 0;
}

static void npu_coredump_free(struct drm_device *drm, void *dump)
{
	vfree(dump);
}

int npu_coredump_init(struct npu_device *npu)
{
	INIT_WORK(&npu->dump_work, npu_coredump_work);
	npu->dump = vzalloc(struct_size(npu->dump, queues, NPU_DUMP_MAX_QUEUES));
	if (!npu->dump)
		return -ENOMEM;

	return drmm_add_action_or_reset(&npu->drm, npu_coredump_free, npu->dump);
}

static void npu_coredump_commands(struct npu_vm *vm, struct npu_dump_queue *to)
{
	u32 count = le32_to_cpu(to->job.count), first = 0, copied = 0;
	u64 address = le64_to_cpu(to->job.commands);

	if (le64_to_cpu(to->save.seqno) == le64_to_cpu(to->retired) + 1 &&
	    le32_to_cpu(to->save.state) == NPU_SAVE_PARKED)
		first = min(le32_to_cpu(to->save.command), count);

	while (copied < min_t(u32, count - first, NPU_DUMP_MAX_COMMANDS) &&
	       npu_vm_try_read(vm, address + (u64)(first + copied) * NPU_COMMAND_SIZE,
			       &to->commands[copied], NPU_COMMAND_SIZE))
		copied++;

	to->first_command = cpu_to_le32(first);
	to->num_commands = cpu_to_le32(copied);
}

static void npu_coredump_queue(struct npu_dump *dump, struct npu_queue *queue)
{
	struct npu_dump_queue *to = &dump->queues[le32_to_cpu(dump->num_queues)];

	if (le32_to_cpu(dump->num_queues) == NPU_DUMP_MAX_QUEUES)
		return;

	memset(to, 0, sizeof(*to));
	scoped_guard(spinlock_irq, &queue->lock) {
		npu_queue_retire_locked(queue);
		if (queue->retired == queue->submitted)
			return;

		to->submitted = cpu_to_le64(queue->submitted);
		to->rung = cpu_to_le64(queue->rung);
		to->retired = cpu_to_le64(queue->retired);
		to->job = queue->area->ring[(queue->retired + 1) % NPU_QUEUE_DEPTH];
	}

	/* With jobs left it has not been aborted, which takes our lock, so its file is open. */
	to->client = cpu_to_le64(queue->vm->client->id);
	to->id = cpu_to_le32(queue->id);
	to->context = cpu_to_le16(queue->vm->context);
	to->priority = cpu_to_le16(queue->priority);
	to->save = queue->area->save;
	npu_coredump_commands(queue->vm, to);
	le32_add_cpu(&dump->num_queues, 1);
}

static __le32 npu_coredump_reg(struct npu_device *npu, unsigned int reg)
{
	return cpu_to_le32(readl(npu->regs + reg));
}

static void npu_coredump_capture(struct npu_device *npu, enum npu_dump_reason reason, u32 suspect)
{
	struct npu_dump *dump = npu->dump;
	struct npu_queue *queue;
	unsigned long id;

	*dump = (struct npu_dump){
		.magic = cpu_to_le32(NPU_DUMP_MAGIC),
		.version = cpu_to_le32(NPU_DUMP_VERSION),
		.reason = cpu_to_le32(reason),
		.time_ns = cpu_to_le64(ktime_get_real_ns()),
		.suspect = cpu_to_le32(suspect),
		.hw_version = cpu_to_le32(npu->info.hw_version),
		.state = npu_coredump_reg(npu, NPU_REG_STATE),
		.halt_status = npu_coredump_reg(npu, NPU_REG_HALT_STATUS),
		.access_error = npu_coredump_reg(npu, NPU_REG_ACCESS_ERROR),
		.progress = npu_coredump_reg(npu, NPU_REG_PROGRESS),
		.admin_written = cpu_to_le32(npu->admin.written),
		.admin_done = READ_ONCE(npu->system->admin_done),
	};
	for (int i = 0; i < NPU_NUM_COUNTERS; i++)
		dump->counters[i] = cpu_to_le64(readq(npu->regs + NPU_REG_COUNTER(i)));

	queue = xa_load(&npu->queues, suspect);
	if (queue)
		npu_coredump_queue(dump, queue);
	xa_for_each(&npu->queues, id, queue)
		if (id != suspect)
			npu_coredump_queue(dump, queue);
}

#define NPU_REASON_TEXT(name, value, text) { value, #name ": " text },

/**
 * npu_coredump() - Log a fault, and leave a devcoredump unless one is still being published.
 * @npu: A running device, with &npu_device.hw_lock held.
 * @reason: What happened.
 * @suspect: The queue at fault, or %NPU_NO_QUEUE.
 */
void npu_coredump(struct npu_device *npu, enum npu_dump_reason reason, u32 suspect)
{
	static const struct {
		enum npu_dump_reason reason;
		const char *text;
	} reasons[] = { NPU_DUMP_REASONS(NPU_REASON_TEXT) };

	lockdep_assert_held(&npu->hw_lock);

	for (int i = 0; i < ARRAY_SIZE(reasons); i++)
		if (reasons[i].reason == reason)
			drm_err_ratelimited(&npu->drm, "%s (queue %d)\n", reasons[i].text,
					    (int)suspect);

	if (!npu->dump->magic) {
		npu_coredump_capture(npu, reason, suspect);
		queue_work(npu_cleanup_wq, &npu->dump_work);
	}
}

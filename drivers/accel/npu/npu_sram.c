// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The weight SRAM: feeds the residency policy from the device's log, and does as it says. */

#include <linux/seq_file.h>

#include <drm/drm_managed.h>

#include "npu_bo.h"
#include "npu_drv.h"
#include "npu_pm.h"
#include "npu_sram.h"
#include "npu_trace.h"
#include "npu_vm.h"

/**
 * struct npu_matrix - Sealed weights.
 * @residency: The policy's record.
 * @bo: The buffer, which owns this.
 * @id: Names it in debugfs and traces.
 * @tiles: The DMA address of each tile.
 */
struct npu_matrix {
	struct npu_residency_matrix residency;
	struct npu_bo *bo;
	u64 id;
	dma_addr_t tiles[];
};

/**
 * struct npu_pin - A file's pin.
 * @residency: The policy's record.
 * @link: In &npu_client.pins.
 * @matrix: What is pinned. Holds a reference of its buffer, as the pin may race with a close.
 */
struct npu_pin {
	struct npu_residency_pin residency;
	struct list_head link;
	struct npu_matrix *matrix;
};

static struct npu_matrix *to_npu_matrix(struct npu_residency_matrix *residency)
{
	return container_of(residency, struct npu_matrix, residency);
}

static struct npu_device *npu_residency_device(struct npu_residency *residency)
{
	return container_of(residency, struct npu_sram, residency)->npu;
}

static unsigned long npu_matrix_key(dma_addr_t first_tile)
{
	return first_tile >> NPU_PAGE_SHIFT;
}

static void npu_sram_fill(struct npu_residency *residency, u32 slot,
			  struct npu_residency_matrix *of, u32 tile, bool now)
{
	struct npu_device *npu = npu_residency_device(residency);
	struct npu_matrix *matrix = to_npu_matrix(of);
	const struct npu_admin_command args = {
		.fill.tile = cpu_to_le64(matrix->tiles[tile]),
		.fill.flags = cpu_to_le64(now ? NPU_SRAM_FILL_NOW : 0),
	};

	trace_npu_sram_fill(npu, slot, matrix->id, tile, now);
	npu_admin_push(npu, NPU_ADMIN_SRAM_FILL, slot, &args);
}

static void npu_sram_drop(struct npu_residency *residency, u32 slot)
{
	struct npu_device *npu = npu_residency_device(residency);

	trace_npu_sram_drop(npu, slot);
	npu_admin_push(npu, NPU_ADMIN_SRAM_DROP, slot, NULL);
}

static const struct npu_residency_ops npu_sram_ops = {
	.fill = npu_sram_fill,
	.drop = npu_sram_drop,
};

static void npu_sram_free_slots(struct drm_device *drm, void *slots)
{
	kvfree(slots);
}

int npu_sram_init(struct npu_device *npu)
{
	struct npu_residency_slot *slots;
	struct npu_sram *sram;

	sram = drmm_kzalloc(&npu->drm, sizeof(*sram), GFP_KERNEL);
	if (!sram)
		return -ENOMEM;

	slots = kvcalloc(npu->info.sram_slots, sizeof(*slots), GFP_KERNEL);
	if (!slots)
		return -ENOMEM;

	sram->npu = npu;
	xa_init(&sram->matrices);
	npu_residency_init(&sram->residency, &npu_sram_ops, slots, npu->info.sram_slots);
	npu->sram = sram;
	return drmm_add_action_or_reset(&npu->drm, npu_sram_free_slots, slots);
}

/* Empties the log, for a device that is about to start. */
void npu_sram_reset(struct npu_device *npu)
{
	WRITE_ONCE(npu->system->uses_written, 0);
	WRITE_ONCE(npu->sram->uses_read, 0);
}

/* Gives the slots of a device that has just started back to their tiles. */
void npu_sram_load(struct npu_device *npu)
{
	npu_residency_restore(&npu->sram->residency);
}

static void npu_sram_note_use(struct npu_sram *sram, struct npu_weight_use use)
{
	struct npu_matrix *matrix = xa_load(&sram->matrices, npu_matrix_key(le64_to_cpu(use.tile)));
	struct npu_vm *vm = xa_load(&sram->npu->contexts, le16_to_cpu(use.context));

	/* Either may have gone since, and a client may name any page as its first tile. */
	if (matrix && vm)
		npu_residency_use(&sram->residency, &matrix->residency, &vm->client->residency,
				  le16_to_cpu(use.uses), le32_to_cpu(use.missed));
}

static void npu_sram_drain(struct npu_device *npu)
{
	u32 written = le32_to_cpu(READ_ONCE(npu->system->uses_written));
	struct npu_sram *sram = npu->sram;
	u32 count = min_t(u32, written - sram->uses_read, NPU_USE_LOG_DEPTH);

	lockdep_assert_held(&npu->hw_lock);

	if (!count)
		return;

	/* The device writes the records before their count. */
	dma_rmb();
	for (u32 n = written - count; n != written; n++)
		npu_sram_note_use(sram, npu->system->uses[n % NPU_USE_LOG_DEPTH]);

	WRITE_ONCE(sram->uses_read, written);
	if (npu->state == NPU_DEVICE_RUNNING)
		writel(written, npu->regs + NPU_REG_USES_READ);
}

static void npu_sram_lock(struct npu_device *npu)
{
	mutex_lock(&npu->hw_lock);
	npu_sram_drain(npu);
}

static void npu_sram_unlock(struct npu_device *npu)
{
	npu_admin_kick(npu);
	if (npu->admin.error)
		npu_device_sync(npu);
	mutex_unlock(&npu->hw_lock);
}

/* Inside it the policy is up to date. Its decisions go to the device at the end, with no wait. */
DEFINE_GUARD(npu_sram, struct npu_device *, npu_sram_lock(_T), npu_sram_unlock(_T))

/* A submit does not queue up behind someone's admin commands: the log can wait for the next. */
void npu_sram_update(struct npu_device *npu)
{
	if (mutex_trylock(&npu->hw_lock)) {
		npu_sram_drain(npu);
		npu_sram_unlock(npu);
	}
}

/* The half of sealing that can fail. npu_sram_add() must follow. Call inside drm_dev_enter(). */
struct npu_matrix *npu_sram_prepare(struct npu_bo *bo)
{
	struct npu_matrix *matrix __free(kvfree) = NULL;
	struct scatterlist *sg;
	unsigned int i, tile = 0;
	int ret;

	matrix = kvzalloc(struct_size(matrix, tiles, npu_bo_size(bo) >> NPU_PAGE_SHIFT),
			  GFP_KERNEL_ACCOUNT);
	if (!matrix)
		return ERR_PTR(-ENOMEM);

	matrix->bo = bo;
	for_each_sgtable_dma_sg(bo->sgt, sg, i)
		for (unsigned int offset = 0; offset < sg_dma_len(sg); offset += NPU_PAGE_SIZE)
			matrix->tiles[tile++] = sg_dma_address(sg) + offset;

	ret = xa_reserve(&npu_bo_device(bo)->sram->matrices, npu_matrix_key(matrix->tiles[0]),
			 GFP_KERNEL);
	return ret ? ERR_PTR(ret) : no_free_ptr(matrix);
}

void npu_sram_add(struct npu_client *client, struct npu_matrix *matrix)
{
	struct npu_sram *sram = client->npu->sram;

	guard(npu_sram)(client->npu);

	matrix->id = ++sram->last_id;
	xa_store(&sram->matrices, npu_matrix_key(matrix->tiles[0]), matrix, GFP_NOWAIT);
	npu_residency_add(&sram->residency, &matrix->residency, &client->residency,
			  npu_bo_size(matrix->bo) >> NPU_PAGE_SHIFT);
}

/* Frees @matrix, and returns once no slot has one of its tiles' addresses as its tag. */
void npu_sram_remove(struct npu_matrix *matrix)
{
	struct npu_device *npu = npu_bo_device(matrix->bo);

	scoped_guard(npu_sram, npu) {
		xa_erase(&npu->sram->matrices, npu_matrix_key(matrix->tiles[0]));
		npu_residency_remove(&npu->sram->residency, &matrix->residency);

		/* Even with no slot left: the fills that took them may still be in the ring. */
		npu_device_sync(npu);
	}
	kvfree(matrix);
}

static int npu_sram_pin(struct npu_client *client, struct npu_matrix *matrix)
{
	struct npu_pin *pin __free(kfree) = kzalloc(sizeof(*pin), GFP_KERNEL_ACCOUNT);
	int ret;

	if (!pin)
		return -ENOMEM;

	guard(npu_sram)(client->npu);

	ret = npu_residency_pin(&client->npu->sram->residency, &matrix->residency,
				&client->residency, &pin->residency);
	if (ret)
		return ret == -EALREADY ? 0 : ret;

	npu_bo_get(matrix->bo);
	pin->matrix = matrix;
	list_add(&no_free_ptr(pin)->link, &client->pins);
	return 0;
}

/* Undoes the file's pin, if it has one. */
void npu_sram_unpin(struct npu_client *client, struct npu_matrix *matrix)
{
	struct npu_residency_pin *undone;
	struct npu_pin *pin;

	scoped_guard(npu_sram, client->npu) {
		undone = npu_residency_unpin(&client->npu->sram->residency, &matrix->residency,
					     &client->residency);
		if (!undone)
			return;

		pin = container_of(undone, struct npu_pin, residency);
		list_del(&pin->link);
	}
	npu_bo_put(matrix->bo);
	kfree(pin);
}

/* The file's context must be gone, so that the log cannot lead to it again. */
void npu_sram_remove_client(struct npu_client *client)
{
	struct npu_pin *pin, *next;

	list_for_each_entry_safe(pin, next, &client->pins, link)
		npu_sram_unpin(client, pin->matrix);

	guard(npu_sram)(client->npu);
	npu_residency_remove_client(&client->npu->sram->residency, &client->residency);
}

static int npu_sram_steer(struct npu_client *client, struct npu_matrix *matrix, u32 op)
{
	struct npu_device *npu = client->npu;

	switch (op) {
	case DRM_NPU_RESIDENCY_PREFETCH:
		scoped_guard(npu_sram, npu)
			npu_residency_prefetch(&npu->sram->residency, &matrix->residency,
					       &client->residency);
		return 0;
	case DRM_NPU_RESIDENCY_PIN:
		return npu_sram_pin(client, matrix);
	case DRM_NPU_RESIDENCY_UNPIN:
		npu_sram_unpin(client, matrix);
		return 0;
	default:
		return npu_reject(npu, -EINVAL, "unknown residency op %u", op);
	}
}

int npu_residency_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_npu_residency *args = data;
	struct npu_bo *bo __free(npu_bo) = npu_bo_lookup(file, args->handle);
	struct npu_device *npu = to_npu_device(drm);
	int ret, idx;

	if (!bo)
		return -ENOENT;
	if (!npu_bo_is_sealed(bo))
		return npu_reject(npu, -EINVAL, "only sealed weights can be in the SRAM");

	if (!npu_pm_enter(npu, &idx))
		return -ENODEV;
	ret = npu_sram_steer(to_npu_client(file), bo->matrix, args->op);
	npu_pm_exit(npu, idx);
	return ret;
}

void npu_sram_describe(struct npu_matrix *matrix, struct drm_npu_bo_info *info)
{
	guard(npu_sram)(npu_bo_device(matrix->bo));

	info->resident_tiles = matrix->residency.resident;
	info->pinned_tiles = matrix->residency.pins ? matrix->residency.nr_tiles : 0;
}

/* With no @client, the fields about one are 0. */
void npu_sram_query(struct npu_device *npu, struct npu_client *client,
		    struct drm_npu_sram_info *info)
{
	guard(npu_sram)(npu);

	*info = (struct drm_npu_sram_info){
		.used = npu->sram->residency.used,
		.resident = client ? client->residency.resident : 0,
		.pinned = client ? client->residency.pinned : 0,
		.pin_quota = npu->sram->residency.pin_quota,
	};
}

static void npu_sram_show_run(struct npu_residency *residency, struct seq_file *m, u32 first,
			      u32 last)
{
	struct npu_residency_matrix *matrix = residency->slots[first].matrix;

	seq_printf(m, "%u-%u: ", first, last);
	if (!matrix) {
		seq_puts(m, "free\n");
		return;
	}

	seq_printf(m, "matrix %llu (%u of %u tiles), ", to_npu_matrix(matrix)->id, matrix->resident,
		   matrix->nr_tiles);
	if (matrix->owner == &residency->orphans)
		seq_puts(m, "no client");
	else
		seq_printf(m, "client %llu",
			   container_of(matrix->owner, struct npu_client, residency)->id);
	seq_puts(m, matrix->pins ? ", pinned\n" : "\n");
}

/* Prints a line for each run of slots that hold the same matrix. */
void npu_sram_show(struct npu_device *npu, struct seq_file *m)
{
	struct npu_residency *residency = &npu->sram->residency;
	struct npu_residency_slot *slots = residency->slots;

	guard(npu_sram)(npu);

	seq_printf(m, "%u slots, %u used, %u pinned\n", residency->nr_slots, residency->used,
		   residency->pinned);
	for (u32 first = 0, next = 1; first < residency->nr_slots; next++) {
		if (next < residency->nr_slots && slots[next].matrix == slots[first].matrix)
			continue;

		npu_sram_show_run(residency, m, first, next - 1);
		first = next;
	}
}

// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "rig.h"

/* Both kinds of address cross 2^32 early, so that every test covers the wide ones. */
#define DMA_BASE ((1ULL << 32) - 64ULL * NPU_PAGE_SIZE)
#define VA_BASE	 ((1ULL << 32) - 2ULL * NPU_PAGE_SIZE)

static void *map(void *opaque, uint64_t dma_address, bool write)
{
	struct rig *rig = opaque;
	uint64_t page = (dma_address - DMA_BASE) / NPU_PAGE_SIZE;

	return page < rig->pages ? rig->ram[page] : NULL;
}

static void interrupt(void *opaque, unsigned int vector)
{
	((struct rig *)opaque)->interrupts[vector]++;
}

static void lock(void *opaque)
{
	pthread_mutex_lock(&((struct rig *)opaque)->lock);
}

static void unlock(void *opaque)
{
	pthread_mutex_unlock(&((struct rig *)opaque)->lock);
}

static void written(void *opaque, void *start, size_t size)
{
	((struct rig *)opaque)->pages_written += size / NPU_PAGE_SIZE;
}

static uint64_t new_page(struct rig *rig)
{
	void *page = aligned_alloc(NPU_PAGE_SIZE, NPU_PAGE_SIZE);

	assert_non_null(page);
	assert_true(rig->pages < RIG_PAGES);
	rig->ram[rig->pages] = memset(page, 0, NPU_PAGE_SIZE);
	return DMA_BASE + (uint64_t)rig->pages++ * NPU_PAGE_SIZE;
}

void rig_pause(unsigned int turns, const char *awaited)
{
	if (turns > 600000)
		fail_msg("still waiting for %s", awaited);
	if (turns < 1000)
		sched_yield();
	else
		usleep(100);
}

uint32_t rig_reg(struct rig *rig, uint64_t offset)
{
	return npusim_read(rig->sim, offset, 4);
}

void rig_set_reg(struct rig *rig, uint64_t offset, uint32_t value)
{
	npusim_write(rig->sim, offset, value, 4);
}

uint64_t rig_counter(struct rig *rig, enum npu_counter counter)
{
	return npusim_read(rig->sim, NPU_REG_COUNTER(counter), 8);
}

uint64_t *rig_pte(struct rig *rig, unsigned int context, uint64_t va)
{
	uint64_t *table = map(rig, rig->roots[context], true);

	for (int level = NPU_PT_LEVELS - 1; level; level--) {
		uint64_t *entry = &table[NPU_PT_INDEX(va, level)];

		if (!*entry)
			__atomic_store_n(entry, new_page(rig) | NPU_PTE_VALID, __ATOMIC_RELEASE);
		table = map(rig, *entry & NPU_PTE_ADDRESS, true);
	}
	return &table[NPU_PT_INDEX(va, 0)];
}

void *rig_at(struct rig *rig, unsigned int context, uint64_t va)
{
	uint8_t *page = map(rig, *rig_pte(rig, context, va) & NPU_PTE_ADDRESS, true);

	assert_non_null(page);
	return page + va % NPU_PAGE_SIZE;
}

uint64_t rig_alloc(struct rig *rig, unsigned int context, size_t size)
{
	uint64_t va = VA_BASE + rig->next_va[context];

	for (size_t at = 0; at < size; at += NPU_PAGE_SIZE)
		__atomic_store_n(rig_pte(rig, context, va + at), new_page(rig) | RIG_RW,
				 __ATOMIC_RELEASE);
	rig->next_va[context] += roundup(size, NPU_PAGE_SIZE) + NPU_PAGE_SIZE;
	return va;
}

static size_t page_part(uint64_t va, size_t size)
{
	return MIN(size, NPU_PAGE_SIZE - va % NPU_PAGE_SIZE);
}

void rig_write(struct rig *rig, unsigned int context, uint64_t va, const void *data, size_t size)
{
	for (size_t at = 0; at < size; at += page_part(va + at, size - at))
		memcpy(rig_at(rig, context, va + at), (const uint8_t *)data + at,
		       page_part(va + at, size - at));
}

void rig_read(struct rig *rig, unsigned int context, uint64_t va, void *data, size_t size)
{
	for (size_t at = 0; at < size; at += page_part(va + at, size - at))
		memcpy((uint8_t *)data + at, rig_at(rig, context, va + at),
		       page_part(va + at, size - at));
}

uint64_t rig_upload(struct rig *rig, unsigned int context, const void *data, size_t size)
{
	uint64_t va = rig_alloc(rig, context, size);

	rig_write(rig, context, va, data, size);
	return va;
}

enum npu_status rig_admin(struct rig *rig, struct npu_admin_command command)
{
	struct npu_admin_command *entry =
		RIG_SYSTEM_FIELD(rig, admin[rig->admin_count % NPU_ADMIN_DEPTH]);
	uint32_t *done = RIG_SYSTEM_FIELD(rig, admin_done);

	*entry = command;
	rig_set_reg(rig, NPU_REG_ADMIN_DOORBELL, ++rig->admin_count);
	rig_await(__atomic_load_n(done, __ATOMIC_ACQUIRE) == rig->admin_count);
	return entry->status;
}

static void must(struct rig *rig, struct npu_admin_command command)
{
	assert_int_equal(rig_admin(rig, command), NPU_STATUS_OK);
}

void rig_protect(struct rig *rig, unsigned int context, uint64_t va, size_t size, uint64_t flags)
{
	for (size_t at = 0; at < size; at += NPU_PAGE_SIZE) {
		uint64_t *pte = rig_pte(rig, context, va + at);

		__atomic_store_n(pte, (*pte & NPU_PTE_ADDRESS) | flags, __ATOMIC_RELEASE);
	}
	must(rig, (struct npu_admin_command){ .opcode = NPU_ADMIN_INVALIDATE,
					      .id = context,
					      .invalidate = { va, roundup(size, NPU_PAGE_SIZE) } });
}

void rig_add_context(struct rig *rig, unsigned int context)
{
	if (!rig->roots[context])
		rig->roots[context] = new_page(rig);
	must(rig, (struct npu_admin_command){ .opcode = NPU_ADMIN_CONTEXT_CREATE,
					      .id = context,
					      .context.root = rig->roots[context] });
}

void rig_start_queue(struct rig *rig, unsigned int queue, uint64_t completed)
{
	struct rig_queue *q = &rig->queues[queue];

	must(rig,
	     (struct npu_admin_command){ .opcode = NPU_ADMIN_QUEUE_CREATE,
					 .id = queue,
					 .queue = { q->area, q->completions, completed, q->context,
						    q->priority, q->time_limit_ms } });
	rig_set_reg(rig, NPU_REG_QUEUE(queue) + NPU_QREG_DOORBELL, q->submitted);
}

void rig_add_queue(struct rig *rig, unsigned int queue, unsigned int context,
		   enum npu_hw_priority priority)
{
	struct rig_queue *q = &rig->queues[queue];

	q->context = context;
	q->priority = priority;
	q->area = rig_alloc(rig, NPU_SYSTEM_CONTEXT, sizeof(struct npu_queue_area));
	q->completions = rig_alloc(rig, NPU_SYSTEM_CONTEXT,
				   NPU_QUEUE_DEPTH * sizeof(struct npu_completion));
	rig_start_queue(rig, queue, 0);
}

void rig_boot(struct rig *rig)
{
	rig->admin_count = 0;
	memset(RIG_SYSTEM_FIELD(rig, admin_done), 0, NPU_PAGE_SIZE);
	npusim_write(rig->sim, NPU_REG_SYSTEM_ROOT, rig->roots[NPU_SYSTEM_CONTEXT], 8);
	npusim_write(rig->sim, NPU_REG_SYSTEM_AREA, rig->system, 8);
	rig_set_reg(rig, NPU_REG_CONTROL, NPU_CONTROL_ENABLE);
	rig_await(rig_reg(rig, NPU_REG_STATE) == NPU_STATE_RUNNING);

	for (unsigned int context = 1; context < RIG_CONTEXTS; context++)
		if (rig->roots[context])
			rig_add_context(rig, context);
}

struct rig *rig_open(const char *keys)
{
	static const struct npusim_host host = {
		.map = map,
		.interrupt = interrupt,
		.lock = lock,
		.unlock = unlock,
		.written = written,
	};
	struct rig *rig = calloc(1, sizeof(*rig));
	struct npusim_config config;
	struct npusim_error error;
	int ret;

	assert_non_null(rig);
	pthread_mutex_init(&rig->lock, NULL);
	ret = npusim_configure_text(&config, keys, &error);
	if (!ret)
		ret = npusim_create(&config, &host, rig, &rig->sim, &error);
	if (ret) {
		free(rig);
		if (ret != -ENOTSUP)
			fail_msg("%s", error.text);
		return NULL;
	}

	rig->roots[NPU_SYSTEM_CONTEXT] = new_page(rig);
	rig->system = rig_alloc(rig, NPU_SYSTEM_CONTEXT, sizeof(struct npu_system_area));
	rig_boot(rig);
	rig_add_context(rig, RIG_CONTEXT);
	rig_add_queue(rig, RIG_QUEUE, RIG_CONTEXT, NPU_HW_PRIORITY_NORMAL);
	return rig;
}

void rig_close(struct rig *rig)
{
	npusim_destroy(rig->sim);
	for (unsigned int i = 0; i < rig->pages; i++)
		free(rig->ram[i]);
	pthread_mutex_destroy(&rig->lock);
	free(rig);
}

int rig_setup(void **state)
{
	*state = rig_open("");
	return 0;
}

int rig_teardown(void **state)
{
	rig_close(*state);
	return 0;
}

uint64_t rig_submit(struct rig *rig, unsigned int queue, struct npu_ring_entry entry)
{
	struct rig_queue *q = &rig->queues[queue];
	struct npu_queue_area *area = rig_at(rig, NPU_SYSTEM_CONTEXT, q->area);

	if (q->submitted >= NPU_QUEUE_DEPTH)
		rig_await(rig_is_complete(rig, queue, q->submitted + 1 - NPU_QUEUE_DEPTH));
	area->ring[++q->submitted % NPU_QUEUE_DEPTH] = entry;
	rig_set_reg(rig, NPU_REG_QUEUE(queue) + NPU_QREG_DOORBELL, q->submitted);
	return q->submitted;
}

static struct npu_completion *completion(struct rig *rig, unsigned int queue, uint64_t seqno)
{
	return rig_at(rig, NPU_SYSTEM_CONTEXT,
		      rig->queues[queue].completions +
			      seqno % NPU_QUEUE_DEPTH * sizeof(struct npu_completion));
}

bool rig_is_complete(struct rig *rig, unsigned int queue, uint64_t seqno)
{
	return __atomic_load_n(&completion(rig, queue, seqno)->seqno, __ATOMIC_ACQUIRE) >= seqno;
}

struct npu_completion rig_wait(struct rig *rig, unsigned int queue, uint64_t seqno)
{
	rig_await(rig_is_complete(rig, queue, seqno));
	return *completion(rig, queue, seqno);
}

uint64_t rig_start(struct rig *rig, unsigned int queue, const struct npu_command *commands,
		   uint32_t count)
{
	uint64_t va = rig_upload(rig, rig->queues[queue].context, commands,
				 count * sizeof(*commands));

	return rig_submit(rig, queue, (struct npu_ring_entry){ va, count, NPU_JOB_RESUME });
}

struct npu_completion rig_run(struct rig *rig, const struct npu_command *commands, uint32_t count)
{
	return rig_wait(rig, RIG_QUEUE, rig_start(rig, RIG_QUEUE, commands, count));
}

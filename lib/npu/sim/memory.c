// SPDX-License-Identifier: MIT
/* Host memory for the simulated device, and its page tables. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "sim.h"

#define HUGE_PAGE_SIZE ((size_t)2 * 1024 * 1024)
/* Smaller buffers, such as a small model's matrices, are cut from one of these. */
#define ARENA_SIZE (8 * HUGE_PAGE_SIZE)

static char *map_huge(size_t size)
{
	size_t padded = size + HUGE_PAGE_SIZE;
	char *mapping = mmap(NULL, padded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			     0);
	size_t lead = -(uintptr_t)mapping % HUGE_PAGE_SIZE;

	if (mapping == MAP_FAILED)
		return NULL;
	if (lead)
		munmap(mapping, lead);
	munmap(mapping + lead + size, HUGE_PAGE_SIZE - lead);
	/* A hint: without it, streaming weights takes a TLB miss for every tile. */
	madvise(mapping + lead, size, MADV_HUGEPAGE);
	return mapping + lead;
}

static void drop_arena(struct sim *sim)
{
	if (sim->arena_size)
		munmap(sim->arena, sim->arena_size);
	sim->arena_size = 0;
}

/* Any piece of a mapping can be unmapped by itself, so the arena needs no free list. */
static char *take_pages(struct sim *sim, size_t size)
{
	if (size >= 2 * HUGE_PAGE_SIZE)
		return map_huge(size);
	if (size > sim->arena_size) {
		drop_arena(sim);
		sim->arena = map_huge(ARENA_SIZE);
		if (!sim->arena)
			return NULL;
		sim->arena_size = ARENA_SIZE;
	}
	sim->arena_size -= size;
	return sim->arena + sim->arena_size;
}

static uint64_t *new_table(void)
{
	uint64_t *table = aligned_alloc(NPU_PAGE_SIZE, NPU_PAGE_SIZE);

	return table ? memset(table, 0, NPU_PAGE_SIZE) : NULL;
}

static uint64_t *table_at(uint64_t entry)
{
	return (uint64_t *)(uintptr_t)(entry & NPU_PTE_ADDRESS);
}

static void free_tables(uint64_t *table, unsigned int level)
{
	for (unsigned int i = 0; table && level && i < NPU_PT_ENTRIES; i++)
		free_tables(table_at(table[i]), level - 1);
	free(table);
}

/* Tables stay until the end: the host reuses addresses, so they do not pile up. */
static uint64_t *get_leaf(uint64_t *table, uint64_t address)
{
	for (unsigned int level = NPU_PT_LEVELS - 1; level > 0; level--) {
		uint64_t *entry = &table[NPU_PT_INDEX(address, level)];

		table = *entry ? table_at(*entry) : new_table();
		if (!table)
			return NULL;
		__atomic_store_n(entry, (uintptr_t)table | NPU_PTE_VALID, __ATOMIC_RELEASE);
	}
	return table;
}

/* Returns how many bytes it covered before memory ran out. */
static size_t set_entries(struct sim *sim, unsigned int context, const void *start, size_t size,
			  uint64_t flags)
{
	uint64_t *root = context == NPU_SYSTEM_CONTEXT ? sim->system_tables : sim->client_tables;
	size_t done;

	for (done = 0; done < size; done += NPU_PAGE_SIZE) {
		uint64_t address = (uintptr_t)start + done;
		uint64_t *leaf = get_leaf(root, address);

		if (!leaf)
			break;
		__atomic_store_n(&leaf[NPU_PT_INDEX(address, 0)], flags ? address | flags : 0,
				 __ATOMIC_RELEASE);
	}
	return done;
}

static void change_entries(struct sim *sim, unsigned int context, const void *start, size_t size,
			   uint64_t flags)
{
	struct npu_admin_command invalidate = {
		.opcode = NPU_ADMIN_INVALIDATE,
		.id = context,
		.invalidate = { .address = (uintptr_t)start, .size = size },
	};

	set_entries(sim, context, start, size, flags);
	npu_sim_admin_push(sim, &invalidate);
	npu_sim_admin_finish(sim);
}

void *npu_sim_memory_create(struct sim *sim, unsigned int context, size_t size)
{
	char *start;
	size_t done;

	size = roundup(size, sim->dev->page_size);
	start = take_pages(sim, size);
	if (!start)
		return NULL;
	done = set_entries(sim, context, start, size, NPU_PTE_VALID | NPU_PTE_WRITE);
	if (done == size)
		return start;
	set_entries(sim, context, start, done, 0);
	munmap(start, size);
	return NULL;
}

void npu_sim_memory_protect(struct sim *sim, void *start, size_t size)
{
	change_entries(sim, SIM_CLIENT_CONTEXT, start, size, NPU_PTE_VALID | NPU_PTE_SRAM);
}

void npu_sim_memory_destroy(struct sim *sim, unsigned int context, void *start, size_t size)
{
	size = roundup(size, sim->dev->page_size);
	change_entries(sim, context, start, size, 0);
	munmap(start, size);
}

int npu_sim_memory_init(struct sim *sim)
{
	sim->system_tables = new_table();
	sim->client_tables = new_table();
	if (sim->system_tables && sim->client_tables)
		sim->area = npu_sim_memory_create(sim, NPU_SYSTEM_CONTEXT, sizeof(*sim->area));
	return sim->area ? 0 : -ENOMEM;
}

void npu_sim_memory_fini(struct sim *sim)
{
	if (sim->area)
		munmap(sim->area, sizeof(*sim->area));
	drop_arena(sim);
	free_tables(sim->system_tables, NPU_PT_LEVELS - 1);
	free_tables(sim->client_tables, NPU_PT_LEVELS - 1);
}

int npu_sim_pages_create(struct npu_device *dev, struct npu_pages *pages, uint32_t flags)
{
	pthread_mutex_lock(&dev->sim->lock);
	pages->start = npu_sim_memory_create(dev->sim, SIM_CLIENT_CONTEXT, pages->size);
	pthread_mutex_unlock(&dev->sim->lock);
	return pages->start ? 0 : -ENOMEM;
}

void npu_sim_pages_destroy(struct npu_device *dev, struct npu_pages *pages)
{
	pthread_mutex_lock(&dev->sim->lock);
	npu_sim_memory_destroy(dev->sim, SIM_CLIENT_CONTEXT, pages->start, pages->size);
	pthread_mutex_unlock(&dev->sim->lock);
}

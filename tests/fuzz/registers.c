// SPDX-License-Identifier: MIT
/*
 * A hostile driver: any register accesses, admin commands, and changes to rings,
 * save areas and page tables. After each input, a reset must give a working device.
 */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "product.h"

struct step {
	uint8_t action;
	uint8_t which;
	uint16_t offset;
	uint8_t value[8];
};

static struct rig *rig;
static struct product product;
static uint64_t commands;
static uint8_t (*snapshot)[NPU_PAGE_SIZE];
/* Found while the page tables are still whole. */
static struct npu_admin_command *admin;
static struct npu_queue_area *area;
static uint8_t *pages[8];

static void set_up(void)
{
	struct npu_command list[8];

	rig = rig_open("sram-kib=16");
	product = product_make(rig, RIG_QUEUE, 5, 70, 130);
	for (size_t i = 0; i < 8; i++)
		list[i] = product.command;
	commands = rig_upload(rig, RIG_CONTEXT, list, sizeof(list));

	admin = RIG_SYSTEM_FIELD(rig, admin);
	area = rig_at(rig, NPU_SYSTEM_CONTEXT, rig->queues[RIG_QUEUE].area);
	pages[0] = (uint8_t *)admin;
	pages[1] = (uint8_t *)area;
	pages[2] = rig_at(rig, NPU_SYSTEM_CONTEXT, rig->queues[RIG_QUEUE].completions);
	pages[3] = rig_at(rig, RIG_CONTEXT, commands);
	pages[4] = (uint8_t *)rig_pte(rig, RIG_CONTEXT, 1ULL << 32);
	pages[5] = (uint8_t *)rig_pte(rig, NPU_SYSTEM_CONTEXT, 1ULL << 32);
	pages[6] = rig->ram[0];
	pages[7] = RIG_SYSTEM_FIELD(rig, admin_done);

	npusim_reset(rig->sim);
	snapshot = calloc(rig->pages, sizeof(*snapshot));
	for (size_t i = 0; i < rig->pages; i++)
		memcpy(snapshot[i], rig->ram[i], NPU_PAGE_SIZE);
}

static void restart(void)
{
	npusim_reset(rig->sim);
	for (size_t i = 0; i < rig->pages; i++)
		memcpy(rig->ram[i], snapshot[i], NPU_PAGE_SIZE);
	rig->queues[RIG_QUEUE].submitted = 1;
	rig_boot(rig);
	rig_start_queue(rig, RIG_QUEUE, 1);
}

/* Rings an admin command whose words are small numbers, or addresses that exist. */
static void ring_admin(const struct step *step)
{
	const uint64_t words[] = { 0,
				   1,
				   NPU_PAGE_SIZE,
				   rig->roots[RIG_CONTEXT],
				   rig->queues[RIG_QUEUE].area,
				   rig->queues[RIG_QUEUE].completions,
				   product.command.w.address,
				   *(uint64_t *)pages[4] & NPU_PTE_ADDRESS };
	struct npu_admin_command *command =
		&admin[rig->admin_count % (NPU_PAGE_SIZE / sizeof(*admin))];

	*command = (struct npu_admin_command){ .opcode = step->which % 8, .id = step->offset };
	for (size_t i = 0; i < 4; i++)
		command->words[i] = words[step->value[i] % 8];
	rig_set_reg(rig, NPU_REG_ADMIN_DOORBELL, ++rig->admin_count);
}

static void ring_job(uint32_t count, uint16_t flags)
{
	uint64_t seqno = ++rig->queues[RIG_QUEUE].submitted;

	area->ring[seqno % NPU_QUEUE_DEPTH] = (struct npu_ring_entry){ commands, count, flags };
	rig_set_reg(rig, NPU_REG_QUEUE(RIG_QUEUE) + NPU_QREG_DOORBELL, seqno);
}

static void take(const struct step *step)
{
	uint64_t value;

	memcpy(&value, step->value, sizeof(value));
	switch (step->action % 6) {
	case 0:
		npusim_write(rig->sim, step->offset, value, 1U << step->which % 4);
		break;
	case 1:
		npusim_read(rig->sim, step->offset, 1U << step->which % 4);
		break;
	case 2:
		ring_admin(step);
		break;
	case 3:
		ring_job(step->which % 9, step->offset);
		break;
	case 4:
		memcpy(pages[step->which % 8] + step->offset % NPU_PAGE_SIZE / 8 * 8, &value, 8);
		break;
	default:
		/* A parked job, as a queue that is created again will find it. */
		area->save.seqno = 2;
		area->save.state = NPU_SAVE_PARKED;
		area->save.progress[step->which % NPU_SAVE_PROGRESS_WORDS] = value;
	}
	sched_yield();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct step step;

	if (!rig) {
		set_up();
		restart();
	}
	for (size_t at = 0; at + sizeof(step) <= size; at += sizeof(step)) {
		memcpy(&step, data + at, sizeof(step));
		take(&step);
	}

	restart();
	ring_job(1, 0);
	if (rig_wait(rig, RIG_QUEUE, 2).status || !product_holds(&product, 1))
		abort();
	restart();
	return 0;
}

// SPDX-License-Identifier: MIT
/*
 * Hostile command lists on a running device, under the sanitizers.
 *
 * Random bytes are almost never a valid command, so an input picks a valid
 * operation and then pokes bytes into it: (command, offset, value) triples.
 */
#include <stdlib.h>
#include <string.h>

#include <npusim_commands.h>

#include "fuzz.h"
#include "rig.h"

#define REGION_SIZE (256 << 10)
#define LIST_LENGTH 3

static const char *const devices[] = { "", "isa=avx2", "isa=portable,threads=2",
				       "engine=clocked,rows=5,cols=3" };

#define NUM_DEVICES (sizeof(devices) / sizeof(devices[0]))

static struct target {
	struct rig *rig;
	uint64_t list, region;
} targets[NUM_DEVICES];

static void open_target(struct target *target, const char *keys)
{
	static uint8_t noise[REGION_SIZE];

	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = i * 2654435761U >> 24;
	target->rig = rig_open(keys) ?: rig_open("");
	target->rig->queues[1].time_limit_ms = 5;
	rig_add_queue(target->rig, 1, RIG_CONTEXT, NPU_HW_PRIORITY_NORMAL);
	target->region = rig_upload(target->rig, RIG_CONTEXT, noise, sizeof(noise));
	target->list = rig_alloc(target->rig, RIG_CONTEXT, NPU_PAGE_SIZE);
}

/* Fills @list with a valid operation, and returns its length. Its weights are any bytes. */
static unsigned int choose(struct npu_command *list, const uint8_t choices[3], uint64_t region)
{
	static const uint8_t inputs[] = { NPU_ELEM_S8, NPU_ELEM_U8, NPU_ELEM_F32, NPU_ELEM_F16 };
	struct npu_operand x = { .address = region + 24, .type = inputs[choices[0] % 4] };
	struct npu_operand y = { .address = region + REGION_SIZE / 2 + 8, .type = NPU_ELEM_F32 };
	struct npu_operand w = { .address = region + REGION_SIZE / 4 };
	struct npu_command pack = { .opcode = NPU_OP_PACK, .n = 40, .k = 256, .w = w };
	struct npu_command *op = &list[0];

	pack.w.type = 1 + choices[1] % (NPU_ELEM_END - 1);
	pack.y.address = region + REGION_SIZE / 2;
	npusim_choose_format(&pack);
	*op = (struct npu_command){ .opcode = NPU_OP_MATMUL,
				    .m = 9,
				    .n = 40,
				    .k = 256,
				    .x = x,
				    .w = w,
				    .y = y,
				    .format = pack.format };

	switch (choices[2] % 8) {
	case 0:
		*op = pack;
		break;
	case 1:
		op->format = (struct npu_format){ 0 };
		op->w.type = x.type;
		break;
	case 2:
	case 3:
		op->opcode = NPU_OP_CONV;
		op->m = 0;
		op->k = choices[2] % 2 ? 4 : op->k;
		op->window = (struct npu_conv_window){ 5, 4, choices[2] % 2 ? op->n : 1, 2, 2 };
		break;
	case 4:
		op->n = 256;
		list[1] = *op;
		list[1].m = 0;
		list[1].x = (struct npu_operand){ 0 };
		op->flags = NPU_COMMAND_CHAIN;
		op->y.address = 0;
		return 2;
	case 5:
		*op = (struct npu_command){ .opcode = NPU_OP_COLUMN_SUMS,
					    .m = 9,
					    .n = 40,
					    .x = x,
					    .y = y };
		break;
	case 6:
		*op = (struct npu_command){ .opcode = NPU_OP_ACTIVATION_GRAD,
					    .m = 9,
					    .n = 40,
					    .x = x,
					    .w = x,
					    .y = y };
		break;
	default:
		op->bias = region;
		op->y.type = NPU_ELEM_S8;
	}
	return 1;
}

/* An address that was 0 starts out in the region, so that one poke switches an operand on. */
static void poke(struct npu_command *command, size_t offset, uint8_t value, uint64_t region)
{
	char *bytes = (char *)command;
	uint64_t word;

	memcpy(&word, bytes + offset / 8 * 8, sizeof(word));
	if (!word && offset % 8 == 7)
		memcpy(bytes + offset - 7, &(uint64_t){ region + value * 1024ULL }, sizeof(word));
	else
		bytes[offset] = (char)value;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct npu_command list[LIST_LENGTH] = { 0 };
	struct npu_ring_entry job = { .flags = NPU_JOB_RESUME };
	struct npu_completion done;
	struct target *target;

	if (size < 4)
		return 0;
	target = &targets[data[3] % NUM_DEVICES];
	if (!target->rig)
		open_target(target, devices[data[3] % NUM_DEVICES]);

	job.commands = target->list;
	job.count = choose(list, data, target->region);
	for (size_t at = 4; at + 3 <= size; at += 3)
		poke(&list[data[at] % job.count], data[at + 1], data[at + 2], target->region);
	rig_write(target->rig, RIG_CONTEXT, target->list, list, sizeof(list));

	done = rig_wait(target->rig, 1, rig_submit(target->rig, 1, job));
	if (done.status > NPU_STATUS_TIME_LIMIT ||
	    rig_reg(target->rig, NPU_REG_STATE) != NPU_STATE_RUNNING)
		abort();
	return 0;
}

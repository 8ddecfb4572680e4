// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include <npusim_commands.h>

#include "product.h"

/* Small, so that a product can be added up many thousand times. */
static int8_t element(uint32_t matrix, uint32_t row, uint32_t column)
{
	return (int8_t)(((row * 65599 + column) * 2 + matrix) * 2654435761U >> 28) - 8;
}

static uint64_t upload_matrix(const struct product *product, uint32_t matrix, uint32_t rows,
			      uint32_t columns)
{
	int8_t *data = test_malloc((size_t)rows * columns);
	uint64_t va;

	for (size_t i = 0; i < (size_t)rows * columns; i++)
		data[i] = element(matrix, i / columns, i % columns);
	va = rig_upload(product->rig, product->context, data, (size_t)rows * columns);
	test_free(data);
	return va;
}

struct product product_make(struct rig *rig, unsigned int queue, uint32_t m, uint32_t n, uint32_t k)
{
	struct product product = { rig, queue, rig->queues[queue].context };
	struct npu_command pack = { .opcode = NPU_OP_PACK, .n = n, .k = k, .w.type = NPU_ELEM_S8 };
	uint64_t bytes;

	pack.w.address = upload_matrix(&product, 1, k, n);
	npusim_choose_format(&pack);
	bytes = npusim_packed_bytes(&pack.format, k, n);
	pack.y.address = rig_alloc(rig, product.context, bytes);
	assert_int_equal(rig_wait(rig, queue, rig_start(rig, queue, &pack, 1)).status,
			 NPU_STATUS_OK);
	rig_protect(rig, product.context, pack.y.address, bytes, NPU_PTE_VALID | NPU_PTE_SRAM);

	product.tiles = bytes / NPU_PAGE_SIZE;
	product.command = (struct npu_command){
		.opcode = NPU_OP_MATMUL,
		.m = m,
		.n = n,
		.k = k,
		.x = { .address = upload_matrix(&product, 0, m, k), .type = NPU_ELEM_S8 },
		.w.address = pack.y.address,
		.y = { .address = rig_alloc(rig, product.context, sizeof(int32_t) * m * n),
		       .type = NPU_ELEM_S32,
		       .flags = NPU_OPERAND_ACCUMULATE },
		.format = pack.format,
	};
	return product;
}

uint64_t product_start(const struct product *product, uint32_t times)
{
	struct npu_command *commands = test_calloc(times, sizeof(*commands));
	uint64_t seqno;

	for (uint32_t i = 0; i < times; i++)
		commands[i] = product->command;
	seqno = rig_start(product->rig, product->queue, commands, times);
	test_free(commands);
	return seqno;
}

struct npu_completion product_run(const struct product *product, uint32_t times)
{
	return rig_wait(product->rig, product->queue, product_start(product, times));
}

bool product_holds(const struct product *product, uint32_t times)
{
	const struct npu_command *command = &product->command;
	size_t count = (size_t)command->m * command->n;
	/* Of a large result, a sample that still meets every row and column. */
	size_t step = count > 20000 ? 61 : 1;

	for (size_t i = 0; i < count; i += step) {
		int32_t sum = 0, actual;

		for (uint32_t k = 0; k < command->k; k++)
			sum += element(0, i / command->n, k) * element(1, k, i % command->n);
		rig_read(product->rig, product->context, command->y.address + i * sizeof(actual),
			 &actual, sizeof(actual));
		if (actual != sum * (int32_t)times)
			return false;
	}
	return true;
}

uint64_t product_tile(const struct product *product, uint32_t tile)
{
	uint64_t va = product->command.w.address + (uint64_t)tile * NPU_PAGE_SIZE;

	return *rig_pte(product->rig, product->context, va) & NPU_PTE_ADDRESS;
}

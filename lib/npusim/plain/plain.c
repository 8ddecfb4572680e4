// SPDX-License-Identifier: MIT
/* A first array: int8 PACK and MATMUL to int32, in plain loops. It refuses all else. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "array/array.h"
#include "format.h"

#define TRY(call) do { enum npu_status s_ = (call); if (s_) return s_; } while (0)

struct npusim_array {
	const struct npu_command *c;
	struct npusim_shape s;
	int8_t x[NPU_MAX_COLUMNS];
	const void *tiles[2048];
};

int npusim_array_create(const struct npusim_config *config, struct npusim_array **array,
			struct npusim_error *error)
{
	*array = malloc(sizeof(**array));
	return *array ? 0 : npusim_fail(error, ENOMEM, "no memory for the array");
}

void npusim_array_destroy(struct npusim_array *array)
{
	free(array);
}

enum npu_status npusim_array_load(struct npusim_array *a, const struct npu_command *c,
				  unsigned int count, struct npusim_blame *blame)
{
	struct npusim_refusal refusal;
	enum npu_status status;

	if (count > 1)
		return NPU_STATUS_UNSUPPORTED;
	status = npusim_check_commands(c, 1, &a->s, &refusal);
	if (status) {
		blame->offset = refusal.offset;
		return status;
	}
	a->c = c;
	if (c->format.type != NPU_ELEM_S8 || c->format.group || c->activation || c->batch > 1 ||
	    (c->opcode == NPU_OP_PACK ? c->w.type != NPU_ELEM_S8 :
	     c->opcode != NPU_OP_MATMUL || c->y.type != NPU_ELEM_S32 || c->x.flags ||
	     !type_in(c->x.type, BYTE_TYPES)))
		return NPU_STATUS_UNSUPPORTED;
	return NPU_STATUS_OK;
}

enum npu_status npusim_array_step(struct npusim_array *a, struct npusim_mem *mem,
				  struct npusim_progress *p, uint64_t *counters, bool *done,
				  struct npusim_blame *blame)
{
	const struct npu_command *c = a->c;
	uint64_t k = c->k, n = c->n, j0 = p->words[0], i = p->words[1];
	uint64_t width = MAX(1, MIN(n - j0, (1 << 20) / MAX(k, 1))), first, last, hits = 0;
	bool t = is_transposed(&c->w);

	if (!n || (c->opcode == NPU_OP_MATMUL && !c->m))
		return *done = true, NPU_STATUS_OK;
	if (c->opcode == NPU_OP_PACK) {
		uint64_t stride = a->s.w.stride;

		TRY(npusim_mem_prepare(mem, c->w.address, a->s.w.bytes, false));
		TRY(npusim_mem_prepare(mem, c->y.address + j0 * k, width * k, true));
		for (uint64_t j = j0; j < j0 + width; j++) {
			for (uint64_t l = 0; l < k; l++)
				npusim_mem_read(mem, &a->x[l], c->w.address + (t ? j * stride + l : l * stride + j), 1);
			npusim_mem_write(mem, c->y.address + j * k, a->x, k);
		}
		*done = (p->words[0] += width) == n;
		return NPU_STATUS_OK;
	}

	uint64_t y = c->y.address + i * a->s.y.stride, total = a->s.w.bytes / NPU_PAGE_SIZE;

	first = j0 * k / NPU_PAGE_SIZE;
	last = j0 + width == n ? total : howmany((j0 + width) * k, NPU_PAGE_SIZE);
	TRY(npusim_mem_prepare(mem, c->x.address, a->s.x.bytes, false));
	TRY(npusim_mem_prepare(mem, y + j0 * 4, width * 4, true));
	TRY(npusim_mem_prepare(mem, c->bias, a->s.bias_bytes, false));
	TRY(npusim_mem_prepare_tiles(mem, c->w.address + first * NPU_PAGE_SIZE, last - first, a->tiles, &hits));
	if (!i)
		p->words[2] = MIN(total, p->words[2] + hits);
	npusim_mem_read(mem, a->x, c->x.address + i * a->s.x.stride, k);
	for (uint64_t j = j0; j < j0 + width; j++) {
		int32_t add = 0;
		int64_t sum = 0;

		for (uint64_t l = 0, part; l < k; l += part) {
			uint64_t at = j * k + l;
			const int8_t *w = (const int8_t *)a->tiles[at / NPU_PAGE_SIZE - first] + at % NPU_PAGE_SIZE;

			part = MIN(k - l, NPU_PAGE_SIZE - at % NPU_PAGE_SIZE);
			for (uint64_t e = 0; e < part; e++)
				sum += ((c->x.type == NPU_ELEM_U8 ? (uint8_t)a->x[l + e] : a->x[l + e]) - c->x.zero_point) * w[e];
		}
		if (c->bias)
			npusim_mem_read(mem, &add, c->bias + j * 4, 4);
		sum += add;
		if (c->y.flags & NPU_OPERAND_ACCUMULATE) {
			npusim_mem_read(mem, &add, y + j * 4, 4);
			sum += add;
		}
		add = sum;
		if (add != sum)
			return NPU_STATUS_OVERFLOW;
		npusim_mem_write(mem, y + j * 4, &add, 4);
	}
	if ((p->words[0] += width) < n)
		return NPU_STATUS_OK;
	p->words[0] = 0;
	*done = ++p->words[1] == c->m;
	if (*done) {
		counters[NPU_COUNTER_MACS] += c->m * n * k;
		counters[NPU_COUNTER_WEIGHT_SRAM_BYTES] += p->words[2] * NPU_PAGE_SIZE;
		counters[NPU_COUNTER_WEIGHT_LINK_BYTES] += (total - p->words[2]) * NPU_PAGE_SIZE;
		npusim_mem_note_weights(mem, c->w.address, total - p->words[2]);
	}
	return NPU_STATUS_OK;
}

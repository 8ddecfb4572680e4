// SPDX-License-Identifier: MIT
/* The weight-use log, from which the driver learns what deserves the SRAM. */
#include "device.h"

void npusim_mem_note_weights(struct npusim_mem *mem, uint64_t va, uint64_t missed_tiles)
{
	const struct npusim_page *page = npusim_tlb_find(&mem->tlb, va);
	struct npusim_use_log *log = &mem->sim->uses;
	struct npu_weight_use *use;
	uint16_t *recent;
	uint64_t tile;

	/* The log is advice: a use whose translation has just been dropped goes unreported. */
	if (!page || !(page->pte & NPU_PTE_SRAM) || !mem->sim->sram.slots ||
	    log->count == ARRAY_SIZE(log->held))
		return;

	tile = page->pte & NPU_PTE_ADDRESS;
	recent = &log->recent[npusim_hash(tile >> NPU_PAGE_SHIFT ^ (uint64_t)mem->context << 52,
					  NPUSIM_USES_HASH_BITS)];
	use = &log->held[*recent];
	if (!missed_tiles && *recent < log->count && use->tile == tile &&
	    use->context == mem->context && use->uses < UINT16_MAX) {
		use->uses++;
		return;
	}

	*recent = log->count;
	log->held[log->count++] = (struct npu_weight_use){
		.tile = tile,
		.context = mem->context,
		.uses = 1,
		.missed = MIN(missed_tiles, UINT32_MAX),
	};
	log->due |= missed_tiles || log->count >= NPUSIM_USES_HELD;
}

bool npusim_uses_flush(struct npusim *sim)
{
	struct npusim_use_log *log = &sim->uses;
	uint32_t unread, count;
	__le32 *written;

	if (!log->due)
		return true;

	unread = log->written - sim->uses_read;
	count = MIN(log->count, NPU_USE_LOG_DEPTH - MIN(unread, NPU_USE_LOG_DEPTH));
	for (uint32_t i = 0; i < count; i++) {
		uint32_t index = (log->written + i) % NPU_USE_LOG_DEPTH;
		struct npu_weight_use *use = NPUSIM_SYSTEM_FIELD(sim, uses[index]);

		if (!use)
			return false;
		*use = log->held[i];
	}

	written = NPUSIM_SYSTEM_FIELD(sim, uses_written);
	if (!written)
		return false;
	log->written += count;
	__atomic_store_n(written, log->written, __ATOMIC_RELEASE);
	log->count = 0;
	log->due = false;
	return true;
}

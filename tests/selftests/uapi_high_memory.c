// SPDX-License-Identifier: GPL-2.0-or-later
/* DMA addresses above 4 GiB. The guest needs memory there, and no IOMMU to hide it. */

#include <fcntl.h>

#include "common/raw_fixture.h"

#define PAGEMAP_FRAME ((1ULL << 55) - 1)

static uint64_t physical_address(const void *pointer)
{
	int fd = open("/proc/self/pagemap", O_RDONLY);
	uint64_t entry;

	REQUIRE(pread(fd, &entry, sizeof(entry),
		      (off_t)((uintptr_t)pointer / PAGE * sizeof(entry))) == sizeof(entry));
	close(fd);
	return (entry & PAGEMAP_FRAME) * PAGE;
}

TEST_F(file, operands_and_tiles_work_from_high_memory)
{
	struct raw_weights weights = raw_pack(&self->raw, 512);

	ASSERT_GE(physical_address(weights.data.map), 4 * GIB);
	ASSERT_GE(physical_address(self->raw.commands.map), 4 * GIB);
	ASSERT_GE(physical_address((void *)self->raw.queue.completions), 4 * GIB);

	EXPECT_EQ(weights.packed.size,
		  raw_multiply(&self->raw, &weights).counters[NPU_COUNTER_WEIGHT_LINK_BYTES]);
	ASSERT_EQ(0, raw_seal(self->fd, weights.packed.handle));
	EXPECT_EQ(weights.packed.size,
		  raw_multiply(&self->raw, &weights).counters[NPU_COUNTER_WEIGHT_SRAM_BYTES]);
}

TEST_HARNESS_MAIN

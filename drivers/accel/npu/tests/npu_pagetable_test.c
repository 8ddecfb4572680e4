// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Checks the page tables by walking them as the device does. */

#include <kunit/device.h>
#include <kunit/test.h>
#include <linux/dma-direct.h>
#include <linux/scatterlist.h>

#include "../npu_device.h"
#include "../npu_dma.h"
#include "../npu_pagetable.h"

/* The pages are never touched, so they can be anywhere. */
#define FIRST_PAGE 0x123456789000ULL
#define WRITABLE   (NPU_PTE_VALID | NPU_PTE_WRITE)

static u64 walk(struct npu_pagetable *pt, u64 address)
{
	u64 entry = npu_pagetable_root(pt) | NPU_PTE_VALID;

	for (int shift = 39; shift >= 12 && entry & NPU_PTE_VALID; shift -= 9) {
		__le64 *table = phys_to_virt(dma_to_phys(pt->npu->drm.dev, entry & ~0xfffULL));

		entry = le64_to_cpu(table[address >> shift & 511]);
	}
	return entry;
}

static int count_tables(struct npu_pagetable *pt)
{
	return list_count_nodes(&pt->npu->dma_mappings);
}

/* The first page is at FIRST_PAGE, and the others follow a gap of one. */
static void map(struct npu_pagetable *pt, u64 address, u64 size, u64 flags)
{
	struct scatterlist pieces[2] = {};
	struct sg_table sgt = { pieces, ARRAY_SIZE(pieces), ARRAY_SIZE(pieces) };

	sg_init_table(pieces, ARRAY_SIZE(pieces));
	sg_dma_address(&pieces[0]) = FIRST_PAGE;
	sg_dma_len(&pieces[0]) = SZ_4K;
	sg_dma_address(&pieces[1]) = FIRST_PAGE + SZ_8K;
	sg_dma_len(&pieces[1]) = SZ_1G;
	npu_pagetable_map(pt, address, size, &sgt, flags);
}

static void bind(struct kunit *test, u64 address, u64 size)
{
	KUNIT_ASSERT_EQ(test, npu_pagetable_reserve(test->priv, address, size), 0);
	map(test->priv, address, size, NPU_PTE_WRITE);
}

static void range_is_mapped_exactly_across_each_boundary(struct kunit *test)
{
	static const u64 boundaries[] = { SZ_2M, SZ_1G, SZ_4G, BIT_ULL(39), BIT_ULL(47) };
	struct npu_pagetable *pt = test->priv;

	for (int i = 0; i < ARRAY_SIZE(boundaries); i++) {
		const u64 start = boundaries[i] - SZ_8K, size = SZ_4M;

		bind(test, start, size);
		KUNIT_EXPECT_EQ(test, walk(pt, start - SZ_4K), 0);
		KUNIT_EXPECT_EQ(test, walk(pt, start), FIRST_PAGE | WRITABLE);
		for (u64 at = SZ_4K; at < size; at += SZ_4K)
			KUNIT_ASSERT_EQ(test, walk(pt, start + at),
					(FIRST_PAGE + SZ_4K + at) | WRITABLE);
		KUNIT_EXPECT_EQ(test, walk(pt, start + size), 0);

		npu_pagetable_release(pt, start, size);
		for (u64 at = 0; at < size; at += SZ_4K)
			KUNIT_ASSERT_EQ(test, walk(pt, start + at), 0);
	}
}

static void mapping_again_changes_the_permissions(struct kunit *test)
{
	const u64 last = BIT_ULL(NPU_VA_BITS) - SZ_4K;
	struct npu_pagetable *pt = test->priv;

	bind(test, last, SZ_4K);
	map(pt, last, SZ_4K, NPU_PTE_SRAM);
	KUNIT_EXPECT_EQ(test, walk(pt, last), FIRST_PAGE | NPU_PTE_VALID | NPU_PTE_SRAM);
	npu_pagetable_release(pt, last, SZ_4K);
}

static void shared_tables_last_until_their_last_range(struct kunit *test)
{
	struct npu_pagetable *pt = test->priv;

	bind(test, SZ_1M, SZ_4K);
	bind(test, SZ_1M + SZ_4K, SZ_2M);
	KUNIT_EXPECT_EQ(test, count_tables(pt), 5);

	npu_pagetable_release(pt, SZ_1M + SZ_4K, SZ_2M);
	npu_pagetable_free_stale(pt);
	KUNIT_EXPECT_EQ(test, count_tables(pt), 4);
	KUNIT_EXPECT_EQ(test, walk(pt, SZ_1M), FIRST_PAGE | WRITABLE);
	npu_pagetable_release(pt, SZ_1M, SZ_4K);
}

static void unlinked_tables_stay_mapped_until_the_device_is_done(struct kunit *test)
{
	struct npu_pagetable *pt = test->priv;

	bind(test, SZ_1G, SZ_4K);
	npu_pagetable_release(pt, SZ_1G, SZ_4K);
	KUNIT_EXPECT_EQ(test, count_tables(pt), 4);
	npu_pagetable_free_stale(pt);
	KUNIT_EXPECT_EQ(test, count_tables(pt), 1);
}

static void tables_can_be_released_after_the_device_is_gone(struct kunit *test)
{
	struct npu_pagetable *pt = test->priv;

	bind(test, SZ_1G, SZ_4M);
	npu_dma_unmap_all(pt->npu);
	KUNIT_EXPECT_EQ(test, count_tables(pt), 0);
	npu_pagetable_release(pt, SZ_1G, SZ_4M);
}

static int npu_pagetable_test_init(struct kunit *test)
{
	struct npu_pagetable *pt = kunit_kzalloc(test, sizeof(*pt), GFP_KERNEL);
	struct npu_device *npu = kunit_kzalloc(test, sizeof(*npu), GFP_KERNEL);
	struct device *dev = kunit_device_register(test, "npu-pagetable-test");

	KUNIT_ASSERT_NOT_NULL(test, pt);
	KUNIT_ASSERT_NOT_NULL(test, npu);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, dev);
	KUNIT_ASSERT_EQ(test, dma_coerce_mask_and_coherent(dev, DMA_BIT_MASK(64)), 0);

	npu->drm.dev = dev;
	mutex_init(&npu->dma_lock);
	INIT_LIST_HEAD(&npu->dma_mappings);
	KUNIT_ASSERT_EQ(test, npu_pagetable_init(pt, npu), 0);
	test->priv = pt;
	return 0;
}

static void npu_pagetable_test_exit(struct kunit *test)
{
	struct npu_pagetable *pt = test->priv;

	if (pt) {
		npu_pagetable_fini(pt);
		KUNIT_EXPECT_EQ(test, count_tables(pt), 0);
	}
}

static struct kunit_case npu_pagetable_cases[] = {
	KUNIT_CASE(range_is_mapped_exactly_across_each_boundary),
	KUNIT_CASE(mapping_again_changes_the_permissions),
	KUNIT_CASE(shared_tables_last_until_their_last_range),
	KUNIT_CASE(unlinked_tables_stay_mapped_until_the_device_is_done),
	KUNIT_CASE(tables_can_be_released_after_the_device_is_gone),
	{},
};

static struct kunit_suite npu_pagetable_suite = {
	.name = "npu_pagetable",
	.init = npu_pagetable_test_init,
	.exit = npu_pagetable_test_exit,
	.test_cases = npu_pagetable_cases,
};

kunit_test_suite(npu_pagetable_suite);

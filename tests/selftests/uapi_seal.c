// SPDX-License-Identifier: GPL-2.0-or-later
/* Sealed weights cannot change, and only they are cached and shared. */

#include "common/gate.h"
#include "common/raw_fixture.h"

#define SIDE 256

static uint64_t sram_bytes(struct npu_completion completion)
{
	return completion.counters[NPU_COUNTER_WEIGHT_SRAM_BYTES];
}

TEST_F(file, weights_hit_the_sram_only_once_sealed)
{
	struct raw_weights weights = raw_pack(&self->raw, SIDE);

	for (int i = 0; i < 3; i++)
		EXPECT_EQ(0, sram_bytes(raw_multiply(&self->raw, &weights)));
	EXPECT_EQ(0, raw_sram_info(self->fd).resident);

	ASSERT_EQ(0, raw_seal(self->fd, weights.packed.handle));
	EXPECT_EQ(weights.packed.size, sram_bytes(raw_multiply(&self->raw, &weights)));
	EXPECT_EQ(weights.packed.size / PAGE,
		  raw_bo_info(self->fd, weights.packed.handle).resident_tiles);

	raw_free(self->fd, &weights.packed);
	EXPECT_EQ(0, raw_sram_info(self->fd).used);
}

TEST_F(file, sealing_revokes_writes_through_every_binding)
{
	struct raw_weights weights = raw_pack(&self->raw, SIDE);
	const uint64_t addresses[] = { weights.packed.address, MIB, GIB };
	struct npu_command pack = pack_command(&weights);

	ASSERT_EQ(0, raw_bind(self->fd, weights.packed.handle, addresses[1], 0));
	pack.y.address = addresses[1];
	ASSERT_EQ(NPU_STATUS_OK, raw_run(&self->raw, pack).status);
	ASSERT_EQ(0, raw_seal(self->fd, weights.packed.handle));
	ASSERT_EQ(0, raw_bind(self->fd, weights.packed.handle, addresses[2], 0));

	/* From other data, so that a write that got through would show. */
	pack.w.address = self->raw.commands.address;
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		pack.y.address = addresses[i];
		EXPECT_EQ(NPU_STATUS_WRITE_FAULT, raw_run(&self->raw, pack).status);
	}
	raw_multiply(&self->raw, &weights);
}

TEST_F(file, sealing_reaches_a_binding_that_only_waits_for_its_job)
{
	struct raw_weights weights = raw_pack(&self->raw, SIDE);
	struct npu_command pack = pack_command(&weights);
	struct gate gate = gate_close();
	uint64_t job = raw_submit_after(&self->raw, &pack, gate.sync_file);

	ASSERT_EQ(0, raw_unbind(self->fd, weights.packed.address));
	ASSERT_EQ(0, raw_seal(self->fd, weights.packed.handle));
	gate_open(&gate);
	EXPECT_EQ(NPU_STATUS_WRITE_FAULT, raw_wait(self->fd, &self->raw.queue, job).status);
}

TEST_F(file, unsealed_weights_cannot_leave_their_file)
{
	struct drm_gem_flink flink = { raw_create(self->fd, PAGE, DRM_NPU_BO_WEIGHTS).handle, 0 };

	EXPECT_EQ(-EPERM, raw_export(self->fd, flink.handle));
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_GEM_FLINK, &flink));
	EXPECT_EQ(-EPERM, raw_ioctl(raw_open_node(), DRM_IOCTL_GEM_OPEN,
				    &(struct drm_gem_open){ .name = flink.name }));
}

TEST_F(file, importer_gets_the_metadata_and_the_slots_but_cannot_write)
{
	struct raw_weights weights = raw_pack(&self->raw, SIDE), shared;
	struct drm_npu_seal seal = { .handle = weights.packed.handle, .metadata = "256 by 256" };
	struct drm_npu_bo_info info;
	struct raw other;
	int dma_buf;

	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_SEAL, &seal));
	dma_buf = raw_export(self->fd, seal.handle);
	munmap(weights.data.map, weights.data.size);
	raw_close(&self->raw);

	/* The same operands, in a file of its own, with the imported weights in their place. */
	raw_open(&other);
	shared = raw_pack(&other, SIDE);
	raw_free(other.fd, &shared.packed);
	shared.packed.handle = raw_import(other.fd, dma_buf);
	ASSERT_EQ(0, raw_bind(other.fd, shared.packed.handle, shared.packed.address, 0));

	info = raw_bo_info(other.fd, shared.packed.handle);
	EXPECT_EQ(DRM_NPU_BO_WEIGHTS | DRM_NPU_BO_SEALED, info.flags);
	EXPECT_EQ(0, memcmp(seal.metadata, info.metadata, sizeof(info.metadata)));
	EXPECT_EQ(-EALREADY, raw_seal(other.fd, shared.packed.handle));
	EXPECT_EQ(NPU_STATUS_WRITE_FAULT, raw_run(&other, pack_command(&shared)).status);
	EXPECT_EQ(info.size, sram_bytes(raw_multiply(&other, &shared)));
	EXPECT_EQ(info.size / PAGE, raw_sram_info(other.fd).used);
}

TEST_F(file, another_driver_cannot_import_weights)
{
	struct raw_bo weights = raw_create(self->fd, PAGE, DRM_NPU_BO_WEIGHTS);
	int vgem = open_vgem();

	ASSERT_EQ(0, raw_seal(self->fd, weights.handle));
	EXPECT_EQ(-EXDEV, raw_import(vgem, raw_export(self->fd, weights.handle)));
	EXPECT_GT(raw_import(vgem, raw_export(self->fd, self->raw.commands.handle)), 0);
}

TEST_F(file, closing_the_handle_undoes_a_pin)
{
	struct raw_bo bo = raw_alloc(&self->raw, 3 * PAGE, DRM_NPU_BO_WEIGHTS);

	ASSERT_EQ(0, raw_seal(self->fd, bo.handle));
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(0, NPU_IOCTL(self->fd, RESIDENCY, residency, bo.handle,
				       DRM_NPU_RESIDENCY_PIN));
	EXPECT_EQ(3, raw_sram_info(self->fd).pinned);
	EXPECT_EQ(3, raw_bo_info(self->fd, bo.handle).pinned_tiles);

	ASSERT_EQ(0, drmCloseBufferHandle(self->fd, bo.handle));
	EXPECT_EQ(0, raw_sram_info(self->fd).pinned);
	EXPECT_EQ(3, raw_sram_info(self->fd).resident);
}

TEST_HARNESS_MAIN

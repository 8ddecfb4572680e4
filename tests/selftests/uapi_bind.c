// SPDX-License-Identifier: GPL-2.0-or-later
/* Address spaces: what a job can reach, and for how long. */

#include <sched.h>

#include <npu/rings.h>

#include "common/gate.h"
#include "common/raw_fixture.h"

/* Scales the first fifth of a buffer into the rest, and checks every element. */
static bool scales_within(struct raw *raw, uint64_t address, uint64_t size)
{
	struct raw_bo bo = raw_alloc_at(raw->fd, size, 0, address);
	const uint32_t count = size / 5 / sizeof(int32_t) * sizeof(int32_t);
	int32_t *y = (int32_t *)((int8_t *)bo.map + count);
	int8_t *x = bo.map;
	bool right;

	for (uint32_t i = 0; i < count; i++)
		x[i] = (int8_t)(i % 251 + 3);

	right = !raw_run(raw, scale_command(address, count, address, address + count)).status;
	for (uint32_t i = 0; i < count; i++)
		right &= y[i] == x[i] * x[0];

	raw_free(raw->fd, &bo);
	return right;
}

TEST_F(file, operands_cross_every_level_of_the_tables)
{
	const uint64_t boundaries[] = { 2 * MIB, GIB, 4 * GIB, 512 * GIB, 1ULL << 47 };

	/* First x lies across the boundary, then y. */
	for (size_t i = 0; i < ARRAY_SIZE(boundaries); i++) {
		EXPECT_TRUE(scales_within(&self->raw, boundaries[i] - PAGE, 20 * PAGE));
		EXPECT_TRUE(scales_within(&self->raw, boundaries[i] - 10 * PAGE, 20 * PAGE));
	}
	EXPECT_TRUE(scales_within(&self->raw, PAGE, 5 * MIB));
	EXPECT_TRUE(scales_within(&self->raw, (1ULL << NPU_VA_BITS) - 20 * PAGE, 20 * PAGE));
}

TEST_F(file, addresses_4_gib_apart_are_distinct)
{
	struct raw_bo low = raw_alloc_at(self->fd, PAGE, 0, MIB);
	struct raw_bo high = raw_alloc_at(self->fd, PAGE, 0, MIB + 4 * GIB);

	probe_command(&low);
	EXPECT_EQ(NPU_STATUS_OK, raw_run(&self->raw, probe_command(&high)).status);
	EXPECT_EQ(PROBE_RESULT, probe_result(&high));
	EXPECT_EQ(0, probe_result(&low));
}

TEST_F(file, read_only_binding_can_be_read_but_not_written)
{
	struct raw_bo bo = raw_alloc(&self->raw, PAGE, 0);
	struct npu_command command = probe_command(&bo);

	ASSERT_EQ(0, raw_bind(self->fd, bo.handle, MIB, DRM_NPU_BIND_READ_ONLY));
	command.y.address += MIB - bo.address;
	EXPECT_EQ(NPU_STATUS_WRITE_FAULT, raw_run(&self->raw, command).status);
	EXPECT_EQ(0, probe_result(&bo));

	command = probe_command(&bo);
	command.x.address = MIB;
	EXPECT_EQ(NPU_STATUS_OK, raw_run(&self->raw, command).status);
	EXPECT_EQ(PROBE_RESULT, probe_result(&bo));
}

TEST_F(file, files_do_not_share_addresses)
{
	struct raw_bo mine = raw_alloc_at(self->fd, PAGE, 0, MIB), theirs;
	struct raw other;

	raw_open(&other);
	EXPECT_EQ(NPU_STATUS_OK, raw_run(&self->raw, probe_command(&mine)).status);
	EXPECT_NE(NPU_STATUS_OK, raw_run(&other, probe_command(&mine)).status);

	theirs = raw_alloc_at(other.fd, PAGE, 0, MIB);
	EXPECT_EQ(NPU_STATUS_OK, raw_run(&other, probe_command(&theirs)).status);
	EXPECT_EQ(PROBE_RESULT, probe_result(&theirs));
	EXPECT_EQ(0, probe_result(&mine));
}

TEST_F(file, unbind_revokes_a_translation_that_was_in_use)
{
	struct raw_bo old = raw_alloc_at(self->fd, PAGE, 0, MIB), new;

	ASSERT_EQ(NPU_STATUS_OK, raw_run(&self->raw, probe_command(&old)).status);
	ASSERT_EQ(0, raw_unbind(self->fd, MIB));
	EXPECT_NE(NPU_STATUS_OK, raw_run(&self->raw, probe_command(&old)).status);

	new = raw_alloc_at(self->fd, PAGE, 0, MIB);
	EXPECT_EQ(NPU_STATUS_OK, raw_run(&self->raw, probe_command(&new)).status);
	EXPECT_EQ(PROBE_RESULT, probe_result(&new));
	EXPECT_EQ(0, probe_result(&old));
}

TEST_F(file, unbind_leaves_its_neighbours_bound)
{
	struct raw_bo bos[3];

	for (int i = 0; i < 3; i++)
		bos[i] = raw_alloc_at(self->fd, PAGE, 0, MIB + i * PAGE);
	raw_free(self->fd, &bos[1]);

	for (int i = 0; i < 3; i += 2) {
		EXPECT_EQ(NPU_STATUS_OK, raw_run(&self->raw, probe_command(&bos[i])).status);
		EXPECT_EQ(PROBE_RESULT, probe_result(&bos[i]));
	}
}

TEST_F(file, unbind_waits_for_an_earlier_job)
{
	struct raw_bo bo = raw_alloc(&self->raw, PAGE, 0);
	uint32_t next = raw_create(self->fd, PAGE, 0).handle;
	struct npu_command command = probe_command(&bo);
	struct gate gate = gate_close();
	uint64_t job = raw_submit_after(&self->raw, &command, gate.sync_file);

	ASSERT_EQ(0, raw_unbind(self->fd, bo.address));
	ASSERT_EQ(0, drmCloseBufferHandle(self->fd, bo.handle));
	EXPECT_EQ(-ENOENT, raw_unbind(self->fd, bo.address));
	EXPECT_EQ(-EBUSY, raw_bind(self->fd, next, bo.address, 0));

	/* Polling tells the driver nothing, yet the range is free as soon as the job is seen to end. */
	gate_open(&gate);
	while (!raw_is_complete(&self->raw.queue, job))
		sched_yield();
	EXPECT_EQ(0, raw_bind(self->fd, next, bo.address, 0));
	EXPECT_EQ(PROBE_RESULT, probe_result(&bo));
}

TEST_F(file, unbind_waits_for_every_queue_but_not_for_later_jobs)
{
	struct raw_bo bo = raw_alloc(&self->raw, PAGE, 0);
	struct raw_queue first = self->raw.queue, second = raw_create_queue(self->fd);
	struct gate gates[] = { gate_close(), gate_close(), gate_close() };

	raw_submit_after(&self->raw, NULL, gates[0].sync_file);
	self->raw.queue = second;
	raw_submit_after(&self->raw, NULL, gates[1].sync_file);
	ASSERT_EQ(0, raw_unbind(self->fd, bo.address));
	raw_submit_after(&self->raw, NULL, gates[2].sync_file);

	gate_open(&gates[1]);
	raw_wait(self->fd, &second, 1);
	EXPECT_EQ(-EBUSY, raw_bind(self->fd, bo.handle, bo.address, 0));

	gate_open(&gates[0]);
	raw_wait(self->fd, &first, 1);
	EXPECT_EQ(0, raw_bind(self->fd, bo.handle, bo.address, 0));
	EXPECT_FALSE(raw_is_complete(&second, 2));
}

TEST_F(file, destroying_the_queue_ends_the_wait)
{
	struct raw_bo y;

	raw_submit_slow(&self->raw, 20000, &y);
	ASSERT_EQ(0, raw_unbind(self->fd, y.address));
	EXPECT_EQ(-EBUSY, raw_bind(self->fd, y.handle, y.address, 0));
	ASSERT_EQ(0, NPU_IOCTL(self->fd, QUEUE_DESTROY, queue_destroy, self->raw.queue.id));
	EXPECT_EQ(0, raw_bind(self->fd, y.handle, y.address, 0));
}

TEST_F(file, deferred_unbind_frees_the_buffer_unprompted)
{
	struct raw_bo bo = raw_alloc(&self->raw, PAGE, DRM_NPU_BO_WEIGHTS);
	struct gate gate = gate_close();

	/* Its slot shows whether it exists. */
	ASSERT_EQ(0, raw_seal(self->fd, bo.handle));
	raw_submit_after(&self->raw, NULL, gate.sync_file);
	raw_free(self->fd, &bo);
	EXPECT_EQ(1, raw_sram_info(self->fd).resident);

	gate_open(&gate);
	EXPECT_TRUE(EVENTUALLY(!raw_sram_info(self->fd).resident));
}

TEST_F(file, running_job_survives_binds_and_unbinds_around_it)
{
	const int count = 100;
	struct raw_bo y;
	uint64_t job = raw_submit_slow(&self->raw, count, &y);
	struct raw other;

	raw_open(&other);
	ASSERT_EQ(0, raw_unbind(self->fd, y.address));
	do {
		struct raw_bo bo = raw_alloc(&self->raw, PAGE, 0);

		raw_free(self->fd, &bo);
		ASSERT_TRUE(raw_works(&other));
	} while (!raw_is_complete(&self->raw.queue, job));

	EXPECT_EQ(NPU_STATUS_OK, raw_wait(self->fd, &self->raw.queue, job).status);
	EXPECT_TRUE(slow_result_is_right(&y, count));
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-or-later
/* A client that writes its own commands can neither read nor change what is another's. */

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include <kselftest_harness.h>

#include "common/raw.h"

#define SIDE 128

/* @owner has sealed @weights. @stranger has only @own, where no address of @owner's lies. */
FIXTURE(clients)
{
	struct raw owner;
	struct raw_weights weights;
	struct raw stranger;
	struct raw_bo own;
};

static void open_stranger(FIXTURE_DATA(clients) * self)
{
	struct raw *raw = &self->stranger;

	*raw = (struct raw){ .fd = raw_open_node(), .next_address = 1024 * GIB };
	raw->queue = raw_create_queue(raw->fd);
	raw->commands = raw_alloc(raw, 4096 * sizeof(struct npu_command), 0);
	self->own = raw_alloc(raw, 64 * KIB, 0);
}

FIXTURE_SETUP(clients)
{
	raw_open(&self->owner);
	self->weights = raw_pack(&self->owner, SIDE);
	MUST(raw_seal(self->owner.fd, self->weights.packed.handle));
	raw_multiply(&self->owner, &self->weights);
	open_stranger(self);
}

FIXTURE_TEARDOWN(clients)
{
}

/* Whether @address faults as an input, as an output, as weights and as a list of commands. */
static bool is_out_of_reach(FIXTURE_DATA(clients) * self, uint64_t address)
{
	struct drm_npu_submit list = { .flags = DRM_NPU_SUBMIT_RESUME,
				       .commands = address,
				       .num_commands = 1 };
	struct raw *raw = &self->stranger;
	const uint64_t own = self->own.address;
	struct npu_command as_weights = scale_command(own, 1, 0, own + PAGE);

	as_weights.w = (struct npu_operand){ .address = address };
	as_weights.format.type = NPU_ELEM_S8;

	return raw_run(raw, scale_command(address, 1, own, own + PAGE)).status ==
		       NPU_STATUS_READ_FAULT &&
	       raw_run(raw, scale_command(own, 1, own, address)).status == NPU_STATUS_WRITE_FAULT &&
	       raw_run(raw, as_weights).status == NPU_STATUS_READ_FAULT &&
	       raw_wait(raw->fd, &raw->queue, raw_submit(raw, NULL, list)).status ==
		       NPU_STATUS_READ_FAULT;
}

TEST_F(clients, addresses_in_use_by_another_lead_nowhere)
{
	const uint64_t theirs[] = { self->weights.data.address, self->weights.packed.address,
				    self->owner.commands.address };

	for (size_t i = 0; i < ARRAY_SIZE(theirs); i++) {
		/* The owner's translations and slots are fresh each time. */
		raw_multiply(&self->owner, &self->weights);
		EXPECT_TRUE(is_out_of_reach(self, theirs[i]));
	}
	raw_multiply(&self->owner, &self->weights);
}

/* These cover the driver's own address space, and DMA addresses with and without an IOMMU. */
TEST_F(clients, guessed_addresses_lead_nowhere)
{
	for (uint64_t address = PAGE; address < 64 * PAGE; address += PAGE)
		ASSERT_TRUE(is_out_of_reach(self, address));
	for (uint64_t address = 64 * PAGE; address < 512 * GIB; address *= 2) {
		ASSERT_TRUE(is_out_of_reach(self, address));
		ASSERT_TRUE(is_out_of_reach(self, address - PAGE));
	}
	raw_multiply(&self->owner, &self->weights);
}

TEST_F(clients, a_reused_context_remembers_no_address)
{
	const struct raw_weights old = self->weights;

	/* The dma-bufs keep the pages, and the slots, as they were. */
	MUST(raw_export(self->owner.fd, old.data.handle));
	MUST(raw_export(self->owner.fd, old.packed.handle));
	munmap(old.data.map, old.data.size);
	raw_close(&self->owner);

	open_stranger(self);
	EXPECT_TRUE(is_out_of_reach(self, old.data.address));
	EXPECT_TRUE(is_out_of_reach(self, old.packed.address));
}

TEST_F(clients, guessed_handles_queues_and_offsets_lead_nowhere)
{
	const int fd = raw_open_node();

	for (uint32_t id = 1; id < 16; id++) {
		EXPECT_EQ(-ENOENT, raw_bind(fd, id, MIB, 0));
		EXPECT_EQ(-ENOENT, raw_export(fd, id));
		EXPECT_EQ(-ENOENT, NPU_IOCTL(fd, SUBMIT, submit, id));
		EXPECT_EQ(-ENOENT, NPU_IOCTL(fd, QUEUE_DESTROY, queue_destroy, id));
	}
	EXPECT_EQ(MAP_FAILED, raw_mmap(fd, self->weights.data.mmap_offset, PAGE, PROT_READ));
	EXPECT_EQ(MAP_FAILED, raw_mmap(fd, self->owner.queue.mmap_offset, PAGE, PROT_READ));
	raw_multiply(&self->owner, &self->weights);
}

static bool is_zero(const void *memory, size_t size)
{
	return !*(const char *)memory && !memcmp(memory, (const char *)memory + 1, size - 1);
}

TEST_F(clients, weights_that_were_never_packed_hold_nothing_of_freed_ones)
{
	struct raw *raw = &self->stranger;

	for (int round = 0; round < 20; round++) {
		struct raw_weights blank = { .side = SIDE };

		raw_free(self->owner.fd, &self->weights.packed);
		blank.packed = raw_alloc(raw, self->weights.packed.size, DRM_NPU_BO_WEIGHTS);
		blank.data = raw_alloc(raw, self->weights.data.size, 0);
		memset((char *)blank.data.map + (size_t)SIDE * SIDE, 1, SIDE);
		if (round % 2)
			MUST(raw_seal(raw->fd, blank.packed.handle));
		/* It expects the product of a matrix of zeroes. */
		raw_multiply(raw, &blank);

		self->weights = raw_pack(&self->owner, SIDE);
		MUST(raw_seal(self->owner.fd, self->weights.packed.handle));
	}
}

/* The device packs an awkward shape, whose padding would show anything left on the chip. */
static void pack_awkwardly(FIXTURE_DATA(clients) * self, uint32_t side, const struct raw_bo *to)
{
	struct raw_weights weights = { .packed = *to, .data = self->own, .side = side };

	REQUIRE(!raw_run(&self->stranger, pack_command(&weights)).status);
}

TEST_F(clients, on_chip_scratch_holds_nothing_of_anothers)
{
	struct raw_bo packed = raw_alloc(&self->stranger, 64 * KIB, 0);
	struct raw_bo y = raw_alloc(&self->stranger, 64 * KIB, 0);

	for (uint32_t side = 1; side < SIDE; side += 9) {
		struct npu_command product = scale_command(self->own.address, side,
							   self->own.address, y.address);

		raw_pack(&self->owner, SIDE);
		pack_awkwardly(self, side, &packed);
		/* Only the columns' scales are not 0: they are 1.0f. */
		for (const uint32_t *word = packed.map; word < (uint32_t *)packed.map + 16 * KIB;
		     word++)
			ASSERT_TRUE(!*word || *word == 0x3f800000);

		raw_multiply(&self->owner, &self->weights);
		product.n = side;
		product.k = side - 1;
		ASSERT_EQ(NPU_STATUS_OK, raw_run(&self->stranger, product).status);
		ASSERT_TRUE(is_zero(y.map, y.size));
	}
}

/* Keeps exchanging the contents of @target between @good and @bad. */
struct scribbler {
	pthread_t thread;
	atomic_bool stop;
	void *target;
	const void *good;
	const void *bad;
	size_t size;
};

static void *scribble(void *arg)
{
	struct scribbler *scribbler = arg;

	for (unsigned int turn = 0; !scribbler->stop; turn++) {
		memcpy(scribbler->target, turn % 2 ? scribbler->good : scribbler->bad,
		       scribbler->size);
		if (turn % 61 == 0)
			sched_yield();
	}
	return NULL;
}

static void start_scribbling(struct scribbler *scribbler)
{
	REQUIRE(!pthread_create(&scribbler->thread, NULL, scribble, scribbler));
}

static void stop_scribbling(struct scribbler *scribbler)
{
	scribbler->stop = true;
	pthread_join(scribbler->thread, NULL);
}

TEST_F(clients, a_command_rewritten_while_it_runs_stays_within_what_was_checked)
{
	struct raw *raw = &self->stranger;
	const struct npu_command good = probe_command(&self->own);
	struct drm_npu_submit args = { .flags = DRM_NPU_SUBMIT_RESUME,
				       .commands = raw->commands.address,
				       .num_commands = 1 };
	struct npu_command bad = good;
	struct scribbler scribbler = { .target = raw->commands.map,
				       .good = &good,
				       .bad = &bad,
				       .size = sizeof(good) };
	int outcomes[2] = {};

	bad.k = UINT32_MAX;
	bad.y.address = self->weights.data.address;
	raw_put_commands(raw, &good, 1);
	start_scribbling(&scribbler);
	while (outcomes[0] < 200 || outcomes[1] < 200)
		outcomes[!raw_wait(raw->fd, &raw->queue, raw_submit(raw, NULL, args)).status]++;
	stop_scribbling(&scribbler);

	EXPECT_EQ(PROBE_RESULT, probe_result(&self->own));
	EXPECT_EQ(0, ((int8_t *)self->weights.data.map)[0]);
	raw_multiply(&self->owner, &self->weights);
}

TEST_F(clients, syncs_rewritten_during_a_submit_are_taken_or_refused_whole)
{
	struct raw *raw = &self->stranger;
	struct drm_npu_sync good[16], bad[16], syncs[16];
	struct scribbler scribbler = { .target = syncs,
				       .good = good,
				       .bad = bad,
				       .size = sizeof(syncs) };
	uint64_t jobs = raw_submit(raw, NULL, (struct drm_npu_submit){});
	int refusals = 0;

	for (size_t i = 0; i < ARRAY_SIZE(syncs); i++) {
		good[i] = (struct drm_npu_sync){ DRM_NPU_SYNC_WAIT_JOB, raw->queue.id, jobs };
		bad[i] = (struct drm_npu_sync){ DRM_NPU_SYNC_SIGNAL, UINT32_MAX, UINT64_MAX };
		syncs[i] = good[i];
	}
	start_scribbling(&scribbler);
	while (jobs < 200 || refusals < 200) {
		struct drm_npu_submit args = { .queue = raw->queue.id,
					       .num_syncs = ARRAY_SIZE(syncs),
					       .syncs = (uintptr_t)syncs };
		int error = raw_ioctl(raw->fd, DRM_IOCTL_NPU_SUBMIT, &args);

		ASSERT_TRUE(error ? error == -ENOENT || error == -EINVAL : args.seqno == ++jobs);
		refusals += !!error;
		sched_yield();
	}
	stop_scribbling(&scribbler);
	EXPECT_EQ(NPU_STATUS_OK, raw_wait(raw->fd, &raw->queue, jobs).status);
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-or-later
/* A job that fails says why, takes its followers with it, and harms nobody else. */

#include "common/gate.h"
#include "common/raw_fixture.h"

static const struct npu_command bad_opcode = { .opcode = NPU_OP_END };
static const struct drm_npu_submit plain, resume = { .flags = DRM_NPU_SUBMIT_RESUME };

/* Submits to @queue a job that waits for one on the file's first queue. */
static int submit_dependent(struct raw *raw, const struct raw_queue *queue, uint64_t after,
			    const struct npu_command *command)
{
	struct drm_npu_sync sync = { DRM_NPU_SYNC_WAIT_JOB, raw->queue.id, after };
	struct drm_npu_submit args = {
		.queue = queue->id,
		.flags = DRM_NPU_SUBMIT_RESUME,
		.commands = raw_put_commands(raw, command, 1),
		.num_commands = 1,
		.num_syncs = 1,
		.syncs = (uintptr_t)&sync,
	};

	return raw_ioctl(raw->fd, DRM_IOCTL_NPU_SUBMIT, &args) ?: (int)args.seqno;
}

TEST_F(file, bad_command_is_reported_with_its_index_and_field)
{
	struct raw_bo before = raw_alloc(&self->raw, PAGE, 0),
		      after = raw_alloc(&self->raw, PAGE, 0);
	const struct {
		size_t offset;
		uint8_t value;
		enum npu_status status;
		size_t field;
	} cases[] = {
#define FIELD(name) offsetof(struct npu_command, name)
		{ FIELD(opcode), 0, NPU_STATUS_BAD_OPCODE, FIELD(opcode) },
		{ FIELD(opcode), NPU_OP_END, NPU_STATUS_BAD_OPCODE, FIELD(opcode) },
		{ FIELD(flags), 0x80, NPU_STATUS_BAD_FIELD, FIELD(flags) },
		{ FIELD(activation), NPU_FUNC_END, NPU_STATUS_BAD_FIELD, FIELD(activation) },
		{ FIELD(m) + 3, 0xff, NPU_STATUS_BAD_FIELD, FIELD(m) },
		{ FIELD(k) + 3, 0xff, NPU_STATUS_BAD_FIELD, FIELD(k) },
		{ FIELD(x.type), NPU_ELEM_END, NPU_STATUS_BAD_FIELD, FIELD(x.type) },
		{ FIELD(y.reserved0), 1, NPU_STATUS_BAD_FIELD, FIELD(y.reserved0) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct npu_command commands[] = { probe_command(&before), probe_command(&after),
						  probe_command(&after) };
		struct drm_npu_submit args = resume;
		struct npu_completion done;

		((uint8_t *)&commands[1])[cases[i].offset] = cases[i].value;
		args.num_commands = ARRAY_SIZE(commands);
		args.commands = raw_put_commands(&self->raw, commands, args.num_commands);
		done = raw_wait(self->fd, &self->raw.queue, raw_submit(&self->raw, NULL, args));

		EXPECT_EQ(cases[i].status, done.status);
		EXPECT_EQ(done.seqno, done.failed_seqno);
		EXPECT_EQ(1, done.command);
		EXPECT_EQ(cases[i].field, done.address);
		EXPECT_EQ(PROBE_RESULT, probe_result(&before));
		EXPECT_EQ(0, probe_result(&after));
	}
}

TEST_F(file, fault_is_reported_with_its_address)
{
	struct raw_bo bo = raw_alloc(&self->raw, PAGE, 0);
	struct drm_npu_submit args = resume;
	struct npu_completion done;

	done = raw_run(&self->raw, scale_command(UNMAPPED, 1, bo.address, bo.address + 4));
	EXPECT_EQ(NPU_STATUS_READ_FAULT, done.status);
	EXPECT_EQ(UNMAPPED, done.address);

	/* One element past the end. */
	done = raw_run(&self->raw, scale_command(bo.address, 2, bo.address, bo.address + PAGE - 4));
	EXPECT_EQ(NPU_STATUS_WRITE_FAULT, done.status);
	EXPECT_EQ(bo.address + PAGE, done.address);

	args.commands = UNMAPPED;
	args.num_commands = 1;
	done = raw_wait(self->fd, &self->raw.queue, raw_submit(&self->raw, NULL, args));
	EXPECT_EQ(NPU_STATUS_READ_FAULT, done.status);
	EXPECT_EQ(UNMAPPED, done.address);
}

TEST_F(file, commands_with_a_random_byte_always_end)
{
	struct raw_bo bo = raw_alloc(&self->raw, PAGE, 0);
	unsigned int seed = 1, failures = 0;

	for (int i = 0; i < 2000; i++) {
		struct npu_command command = probe_command(&bo);
		enum npu_status status;

		((uint8_t *)&command)[rand_r(&seed) % sizeof(command)] = rand_r(&seed);
		status = raw_run(&self->raw, command).status;
		ASSERT_LE(status, NPU_STATUS_OVERFLOW);
		failures += status != NPU_STATUS_OK;
	}
	EXPECT_GT(failures, 1000);
	EXPECT_TRUE(raw_works(&self->raw));
}

TEST_F(file, failure_sticks_until_a_job_resumes)
{
	struct raw_bo bo = raw_alloc(&self->raw, PAGE, 0);
	struct npu_command command = probe_command(&bo);
	uint64_t failed = raw_submit(&self->raw, &bad_opcode, plain), job;
	struct npu_completion done;

	/* Long enough for the ring to forget the job that failed. */
	for (int i = 0; i < 2 * NPU_QUEUE_DEPTH; i++)
		job = raw_submit(&self->raw, &command, plain);
	done = raw_wait(self->fd, &self->raw.queue, job);
	EXPECT_EQ(failed, done.failed_seqno);
	EXPECT_EQ(NPU_STATUS_BAD_OPCODE, done.status);
	EXPECT_EQ(0, probe_result(&bo));

	raw_submit(&self->raw, NULL, resume);
	job = raw_submit(&self->raw, &command, plain);
	EXPECT_EQ(0, raw_wait(self->fd, &self->raw.queue, job).failed_seqno);
	EXPECT_EQ(PROBE_RESULT, probe_result(&bo));
}

TEST_F(file, failure_stays_on_its_queue)
{
	struct raw_queue second = raw_create_queue(self->fd);

	raw_run(&self->raw, bad_opcode);
	EXPECT_EQ(-ECANCELED, sync_file_status(raw_fence(&self->raw, self->raw.queue.id)));
	EXPECT_EQ(1, sync_file_status(raw_fence(&self->raw, second.id)));
}

TEST_F(file, job_that_waits_for_a_failing_one_is_cancelled)
{
	struct raw_queue second = raw_create_queue(self->fd);
	struct raw_bo bo = raw_alloc(&self->raw, PAGE, 0);
	struct npu_command command = probe_command(&bo);
	struct gate gate = gate_close();
	uint64_t failing = raw_submit_after(&self->raw, &bad_opcode, gate.sync_file);

	ASSERT_EQ(1, submit_dependent(&self->raw, &second, failing, &command));
	gate_open(&gate);
	EXPECT_EQ(NPU_STATUS_DEPENDENCY, raw_wait(self->fd, &second, 1).status);
	EXPECT_EQ(0, probe_result(&bo));
}

TEST_F(file, old_failure_still_cancels_and_a_forgotten_one_is_refused)
{
	struct raw_queue second = raw_create_queue(self->fd);
	struct raw_bo bo = raw_alloc(&self->raw, PAGE, 0);
	struct npu_command command = probe_command(&bo);
	uint64_t failed = raw_run(&self->raw, bad_opcode).seqno;

	for (int i = 0; i < 2 * NPU_QUEUE_DEPTH; i++)
		raw_run(&self->raw, command);
	ASSERT_EQ(1, submit_dependent(&self->raw, &second, failed, &command));
	ASSERT_EQ(2, submit_dependent(&self->raw, &second, failed + 1, &command));
	EXPECT_EQ(NPU_STATUS_DEPENDENCY, raw_wait(self->fd, &second, 1).status);
	EXPECT_EQ(NPU_STATUS_OK, raw_wait(self->fd, &second, 2).status);

	for (int i = 0; i < 32; i++) {
		raw_run(&self->raw, bad_opcode);
		raw_run(&self->raw, command);
	}
	EXPECT_EQ(-ESTALE, submit_dependent(&self->raw, &second, failed, &command));
	EXPECT_EQ(3, submit_dependent(&self->raw, &second, failed + 1, &command));
}

TEST_F(file, destroying_a_queue_cancels_running_and_waiting_jobs)
{
	const struct raw_queue *queue = &self->raw.queue;
	struct gate gate = gate_close();
	struct raw other;
	struct raw_bo y;
	int fence;

	raw_open(&other);
	raw_submit_slow(&self->raw, 20000, &y);
	raw_submit_after(&self->raw, NULL, gate.sync_file);
	fence = raw_fence(&self->raw, queue->id);
	raw_submit_after(&other, NULL, fence);

	ASSERT_EQ(0, NPU_IOCTL(self->fd, QUEUE_DESTROY, queue_destroy, queue->id));
	for (int job = 1; job <= 3; job++) {
		EXPECT_TRUE(raw_is_complete(queue, job));
		EXPECT_EQ(NPU_STATUS_CANCELLED, queue->completions[job].status);
	}
	EXPECT_EQ(-ECANCELED, sync_file_status(fence));
	EXPECT_EQ(NPU_STATUS_DEPENDENCY, raw_wait(other.fd, &other.queue, 1).status);

	/* The fence that it waited for must not call back into what is gone. */
	gate_open(&gate);
	EXPECT_TRUE(raw_works(&other));
}

TEST_F(file, killing_a_process_cancels_its_jobs)
{
	int fence, status;
	uint32_t syncobj;
	pid_t child;

	ASSERT_EQ(0, drmSyncobjCreate(self->fd, 0, &syncobj));

	child = fork();
	if (!child) {
		struct raw own;
		struct raw_bo y;

		raw_open(&own);
		raw_submit_slow(&own, 20000, &y);
		REQUIRE(!drmSyncobjImportSyncFile(self->fd, syncobj,
						  raw_fence(&own, own.queue.id)));
		REQUIRE(EVENTUALLY(*(volatile int32_t *)y.map));
		raise(SIGKILL);
	}
	ASSERT_EQ(child, waitpid(child, &status, 0));
	ASSERT_EQ(SIGKILL, WTERMSIG(status));

	ASSERT_EQ(0, drmSyncobjExportSyncFile(self->fd, syncobj, &fence));
	EXPECT_EQ(-ECANCELED, sync_file_status(fence));
	EXPECT_TRUE(raw_works(&self->raw));
}

TEST_HARNESS_MAIN

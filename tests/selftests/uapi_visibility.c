// SPDX-License-Identifier: GPL-2.0-or-later
/* fdinfo, sysfs, debugfs and the tracepoints say what really happened. */

#include "common/gate.h"
#include "common/raw_fixture.h"

#define TRACING "/sys/kernel/tracing"

static long long fdinfo(int fd, const char *key)
{
	return number_after(read_text("/proc/self/fdinfo/%d", fd), key);
}

static long long sysfs(const char *name)
{
	return read_number("%s/%s", raw_sysfs(), name);
}

static void pin_new_weights(int fd, uint64_t size)
{
	uint32_t handle = raw_create(fd, size, DRM_NPU_BO_WEIGHTS).handle;

	REQUIRE(!raw_seal(fd, handle));
	REQUIRE(!NPU_IOCTL(fd, RESIDENCY, residency, handle, DRM_NPU_RESIDENCY_PIN));
}

TEST_F(file, fdinfo_counts_system_and_sram_memory)
{
	int fd = raw_open_node();

	raw_create(fd, 12 * KIB, 0);
	ASSERT_GE(raw_export(fd, raw_create(fd, 8 * KIB, 0).handle), 0);
	ASSERT_EQ(0, raw_seal(fd, raw_create(fd, 16 * KIB, DRM_NPU_BO_WEIGHTS).handle));
	pin_new_weights(fd, 4 * KIB);

	EXPECT_NE(NULL, strstr(read_text("/proc/self/fdinfo/%d", fd), "drm-driver:\tnpu\n"));
	EXPECT_EQ(40, fdinfo(fd, "drm-total-memory:"));
	EXPECT_EQ(40, fdinfo(fd, "drm-resident-memory:"));
	EXPECT_EQ(8, fdinfo(fd, "drm-shared-memory:"));
	EXPECT_EQ(20, fdinfo(fd, "drm-resident-sram:"));
	EXPECT_EQ(4, fdinfo(fd, "npu-pinned-sram:"));
	EXPECT_EQ(0, fdinfo(self->fd, "drm-resident-sram:"));
}

TEST_F(file, fdinfo_has_the_engine_time_of_its_own_jobs)
{
	struct raw other;
	struct raw_bo y;
	long long ns;

	raw_open(&other);
	ns = (long long)raw_wait(self->fd, &self->raw.queue, raw_submit_slow(&self->raw, 10, &y))
		     .counters[NPU_COUNTER_ENGINE_NS];
	EXPECT_GT(ns, 0);
	EXPECT_EQ(ns, fdinfo(self->fd, "drm-engine-npu:"));
	EXPECT_EQ(0, fdinfo(other.fd, "drm-engine-npu:"));

	/* It grows while a job runs, and does not go with the queue. */
	raw_submit_slow(&self->raw, 20000, &y);
	EXPECT_TRUE(EVENTUALLY(fdinfo(self->fd, "drm-engine-npu:") > 2 * ns));
	ASSERT_EQ(0, NPU_IOCTL(self->fd, QUEUE_DESTROY, queue_destroy, self->raw.queue.id));
	EXPECT_GT(fdinfo(self->fd, "drm-engine-npu:"), 2 * ns);
}

TEST_F(file, fdinfo_tells_hits_from_misses)
{
	struct raw_weights weights = raw_pack(&self->raw, 128);

	raw_multiply(&self->raw, &weights);
	ASSERT_EQ(0, raw_seal(self->fd, weights.packed.handle));
	raw_multiply(&self->raw, &weights);
	raw_multiply(&self->raw, &weights);
	EXPECT_EQ(weights.packed.size, fdinfo(self->fd, "npu-weight-link-bytes:"));
	EXPECT_EQ(2 * weights.packed.size, fdinfo(self->fd, "npu-weight-sram-bytes:"));
}

TEST_F(file, sysfs_and_the_query_add_up_the_completions)
{
	static const char *const names[] = {
		"counters/jobs",
		"counters/commands",
		"counters/engine_ns",
		"counters/macs",
		"counters/read_bytes",
		"counters/write_bytes",
		"counters/weight_sram_bytes",
		"counters/weight_link_bytes",
		"counters/fill_bytes",
	};
	struct raw_weights weights = raw_pack(&self->raw, 128);
	uint64_t expected[NPU_NUM_COUNTERS], totals[NPU_NUM_COUNTERS];
	struct npu_completion streamed, cached;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		expected[i] = sysfs(names[i]);
	streamed = raw_multiply(&self->raw, &weights);
	ASSERT_EQ(0, raw_seal(self->fd, weights.packed.handle));
	expected[NPU_COUNTER_FILL_BYTES] += weights.packed.size;
	cached = raw_multiply(&self->raw, &weights);
	EXPECT_EQ(128 * 128, cached.counters[NPU_COUNTER_MACS]);

	ASSERT_EQ(0, NPU_IOCTL(self->fd, QUERY, query, DRM_NPU_QUERY_COUNTERS, sizeof(totals),
			       (uintptr_t)totals));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		expected[i] += streamed.counters[i] + cached.counters[i];
		EXPECT_EQ(expected[i], totals[i]);
		EXPECT_EQ(expected[i], sysfs(names[i]));
	}
	EXPECT_EQ(weights.packed.size, sysfs("sram_used_bytes"));
	EXPECT_EQ(raw_device_info(self->fd).sram_slots * PAGE, sysfs("sram_total_bytes"));
}

TEST_F(file, debugfs_maps_the_sram)
{
	const long long client = fdinfo(self->fd, "drm-client-id:");
	const uint32_t slots = raw_device_info(self->fd).sram_slots;
	uint32_t unused = 0, pinned = 0, loose = 0;
	char *map, *line, text[80];

	pin_new_weights(self->fd, 3 * PAGE);
	ASSERT_EQ(0, raw_seal(self->fd, raw_create(self->fd, 5 * PAGE, DRM_NPU_BO_WEIGHTS).handle));

	map = (char *)read_text("%s/sram", raw_debugfs());
	snprintf(text, sizeof(text), "%u slots, 8 used, 3 pinned", slots);
	EXPECT_STREQ(text, strsep(&map, "\n"));

	while (*(line = strsep(&map, "\n"))) {
		uint32_t count = number_after(line, "-") - number_after(line, "") + 1;

		if (strstr(line, "free")) {
			unused += count;
			continue;
		}
		EXPECT_EQ(client, number_after(line, "client "));
		if (strstr(line, "(3 of 3 tiles)") && strstr(line, "pinned"))
			pinned += count;
		if (strstr(line, "(5 of 5 tiles)") && !strstr(line, "pinned"))
			loose += count;
	}
	EXPECT_EQ(3, pinned);
	EXPECT_EQ(5, loose);
	EXPECT_EQ(slots - 8, unused);
}

TEST_F(file, tracepoints_follow_a_job_and_a_tile)
{
	static const char *const events[] = {
		"npu_job_submit: ", "seqno=1 ",		"count=1 dependencies=1",
		"npu_sram_fill: ",  "tile=0 now=1",	"npu_job_ready: ",
		"seqno=1\n",	    "npu_job_retire: ", "seqno=1 error=-22 ",
		"npu_sram_drop: ",
	};
	struct raw_bo weights = raw_create(self->fd, PAGE, DRM_NPU_BO_WEIGHTS);
	struct gate gate = gate_close();
	const char *trace;

	ASSERT_EQ(0, write_text("", TRACING "/trace"));
	ASSERT_EQ(0, write_text("1", TRACING "/events/npu/enable"));
	raw_submit_after(&self->raw, &(struct npu_command){}, gate.sync_file);
	EXPECT_EQ(0, raw_seal(self->fd, weights.handle));
	gate_open(&gate);
	raw_wait(self->fd, &self->raw.queue, 1);
	raw_free(self->fd, &weights);
	ASSERT_EQ(0, write_text("0", TRACING "/events/npu/enable"));

	trace = read_text(TRACING "/trace");
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		trace = strstr(trace, events[i]);
		ASSERT_NE(NULL, trace)
		TH_LOG("\"%s\" is missing, or out of order", events[i]);
	}
}

static long long job_interrupts(void)
{
	char *text = (char *)read_text("/proc/interrupts");
	long long total = 0, count;
	char *end;

	*strstr(text, "npu-jobs") = '\0';
	text = strchr(strrchr(text, '\n'), ':') + 1;
	for (; count = strtoll(text, &end, 10), end != text; text = end)
		total += count;
	return total;
}

TEST_F(file, only_awaited_jobs_interrupt)
{
	const long long before = job_interrupts();
	struct raw_bo y;

	for (int i = 0; i < 1000; i++) {
		uint64_t job = raw_submit(&self->raw, NULL, (struct drm_npu_submit){});

		while (!raw_is_complete(&self->raw.queue, job))
			;
	}
	EXPECT_EQ(before, job_interrupts());

	raw_wait(self->fd, &self->raw.queue, raw_submit_slow(&self->raw, 200, &y));
	EXPECT_TRUE(EVENTUALLY(job_interrupts() == before + 1));
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>
#include <unistd.h>

#include "faults.h"

#define DEFAULT_TIMEOUT_MS     2000
#define DEFAULT_AUTOSUSPEND_MS "5000"

const char *coredump_path(void)
{
	return first_path("/sys/class/devcoredump/devcd*/data");
}

bool device_is_present(void)
{
	return first_path("/dev/accel/accel*");
}

static void write_timeout(unsigned int ms)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", ms);
	REQUIRE(!write_text(text, "/sys/module/npu/parameters/timeout_ms"));
}

bool device_falls_asleep(void)
{
	bool asleep;

	REQUIRE(!write_text("0", "%s/power/autosuspend_delay_ms", raw_sysfs()));
	asleep = EVENTUALLY(
		!strcmp(read_text("%s/power/runtime_status", raw_sysfs()), "suspended\n"));
	REQUIRE(!write_text(DEFAULT_AUTOSUSPEND_MS, "%s/power/autosuspend_delay_ms", raw_sysfs()));
	return asleep;
}

void set_watchdog_timeout(unsigned int ms)
{
	write_timeout(ms);
	REQUIRE(device_falls_asleep());
}

void faults_begin(unsigned int timeout_ms)
{
	set_watchdog_timeout(timeout_ms);
	if (coredump_path())
		REQUIRE(!write_text("1", "%s", coredump_path()));
	REQUIRE(EVENTUALLY(!coredump_path()));
}

void faults_end(void)
{
	struct npu_device *dev;

	write_timeout(DEFAULT_TIMEOUT_MS);
	MUST(vm_fault(0, "clear"));
	dev = open_device(NULL);
	REQUIRE(product_runs(product_create(dev, 3, 64, 64, 0)));
	npu_close(dev);
	REQUIRE(device_falls_asleep());
}

struct npu_job submit_into_fault(struct npu_queue *queue, struct npu_program *program,
				 struct npu_sync *sync, const char *fault)
{
	long before = vm_faults_struck(0);
	struct npu_job job;
	char script[64];

	snprintf(script, sizeof(script), "%s@1", fault);
	MUST(vm_fault(0, script));
	job = sync ? submit_signalling(queue, program, sync, 0) : submit_job(queue, program);
	REQUIRE(EVENTUALLY(vm_faults_struck(0) > before));
	return job;
}

struct tally tally_create(struct npu_device *dev, unsigned int seed)
{
	struct product *product = product_create(dev, 2, 128, 64, seed);
	struct npu_matmul_desc desc = product->desc;

	REQUIRE(product->expected[0]);
	desc.y.flags = NPU_ACCUMULATE;
	return (struct tally){ product, create_queue(dev), record_program(dev, &desc) };
}

int tally_count(const struct tally *tally)
{
	const struct product *product = tally->product;
	int count = product->y[0] / product->expected[0];

	for (size_t i = 0; i < (size_t)product->m * product->n; i++) {
		if (product->y[i] != (int64_t)count * product->expected[i])
			return -1;
	}
	return count;
}

bool tally_works(const struct tally *tally)
{
	product_clear(tally->product);
	return !npu_wait(submit_job(tally->queue, tally->program), NPU_FOREVER) &&
	       tally_count(tally) == 1;
}

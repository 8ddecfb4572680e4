// SPDX-License-Identifier: MIT
/* What a user waits for besides arithmetic, and how it grows. Prints one JSON object a line. */
#include <fcntl.h>
#include <linux/dma-heap.h>
#include <malloc.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

#define MIB	((size_t)1 << 20)
#define PAGE	4096
#define SECONDS 0.1
/* Ten times the size may cost this many times as much. */
#define LINEAR 15
#define WIDTH  1024

static struct npu_device *dev;

static void report(const char *name, double value, const char *unit)
{
	printf("{\"name\": \"%s\", \"ours\": %g, \"unit\": \"%s\"}\n", name, value, unit);
}

static void open_and_close(void *unused)
{
	struct npu_device *other;

	check(npu_open(NULL, &other));
	npu_close(other);
}

/* Free memory would not do: it leaves out the pages that each CPU keeps at hand. */
static double used_mib(void)
{
	static const char *const uses[] = { "AnonPages:", "Shmem:", "SUnreclaim:", "PageTables:" };
	FILE *file = fopen("/proc/meminfo", "r");
	char line[128];
	double kib = 0;

	if (!file)
		err(EXIT_FAILURE, "/proc/meminfo");
	malloc_trim(0);
	while (fgets(line, sizeof(line), file))
		for (size_t i = 0; i < ARRAY_SIZE(uses); i++)
			if (!strncmp(line, uses[i], strlen(uses[i])))
				kib += strtod(line + strlen(uses[i]), NULL);
	fclose(file);
	return kib / 1024;
}

static struct npu_matmul_desc new_product(uint32_t m, uint32_t n, uint32_t k)
{
	struct npu_weights_desc weights = { NPU_S8, k, n, .data = device_alloc(dev, k, n) };
	struct npu_matmul_desc desc = { .m = m,
					.x = { device_alloc(dev, m, k), NPU_U8 },
					.y = { device_alloc(dev, m, n * sizeof(int32_t)),
					       NPU_S32 } };

	check(npu_weights_create(dev, &weights, &desc.weights));
	return desc;
}

static struct npu_program *new_program(const struct npu_matmul_desc *desc, size_t count)
{
	struct npu_program *program;

	check(npu_program_create(dev, &program));
	for (size_t i = 0; i < count; i++)
		check(npu_record_matmul(program, desc));
	return program;
}

/* Each of these does something at @size, leaves it for npu_close(), and returns the seconds. */

static double allocate(size_t size)
{
	double start = now();

	device_alloc(dev, size, MIB);
	return now() - start;
}

static double allocate_many(size_t size)
{
	double start = now();

	for (size_t i = 0; i < size; i++)
		device_alloc(dev, PAGE, 1);
	return now() - start;
}

static double touch(size_t size)
{
	volatile char *memory = device_alloc(dev, size, MIB);
	double start = now();

	for (size_t at = 0; at < size * MIB; at += PAGE)
		memory[at] = 1;
	return now() - start;
}

static double import(size_t size)
{
	struct dma_heap_allocation_data request = { .len = size * MIB, .fd_flags = O_RDWR };
	int heap = open("/dev/dma_heap/system", O_RDONLY);
	double start, seconds;
	void *memory;

	if (heap < 0 || ioctl(heap, DMA_HEAP_IOCTL_ALLOC, &request))
		err(EXIT_FAILURE, "/dev/dma_heap/system");
	start = now();
	check(npu_import(dev, (int)request.fd, &memory, &size));
	seconds = now() - start;
	close((int)request.fd);
	close(heap);
	return seconds;
}

static double pack(size_t size)
{
	struct npu_weights_desc desc = { NPU_S8, WIDTH, size * MIB / WIDTH,
					 .data = device_alloc(dev, size, MIB) };
	struct npu_weights *weights;
	double start = now();

	check(npu_weights_create(dev, &desc, &weights));
	return now() - start;
}

static double first_product(size_t size)
{
	struct npu_matmul_desc desc = new_product(size * MIB / WIDTH, 64, WIDTH);
	double start = now();

	check(npu_matmul(dev, &desc));
	return now() - start;
}

static double record_and_run(size_t size)
{
	struct npu_matmul_desc desc = new_product(1, 64, 64);
	double start = now();

	run_program(new_program(&desc, size));
	return now() - start;
}

static const struct step {
	const char *name;
	double (*run)(size_t size);
	size_t size;
	const char *unit;
} steps[] = {
	{ "allocate", allocate, 32, "MiB" },
	{ "allocate one by one", allocate_many, 4000, "pages" },
	{ "first touch of", touch, 32, "MiB" },
	{ "import a dma-buf of", import, 32, "MiB" },
	{ "pack", pack, 16, "MiB" },
	{ "first product on", first_product, 16, "MiB" },
	{ "record and run", record_and_run, 10000, "products" },
};

struct cost {
	double ms;
	double mib;
};

static struct cost cost_of(const struct step *step, size_t size)
{
	struct cost cost;

	check(npu_open(NULL, &dev));
	cost.mib = used_mib();
	cost.ms = step->run(size) * 1e3;
	/* Less than one is noise. */
	cost.mib = fmax(used_mib() - cost.mib, 1);
	npu_close(dev);
	return cost;
}

static void report_growth(const struct step *step, const char *unit, double large, double small)
{
	printf("{\"name\": \"%s %zu %s\", \"ours\": %g, \"unit\": \"%s\", \"peer\": \"a tenth, in %s\", \"theirs\": %g, \"at_most\": %d}\n",
	       step->name, 10 * step->size, step->unit, large, unit, unit, small, LINEAR);
}

static void time_step(const struct step *step)
{
	struct cost small, large;

	/* The host finds pages for the guest, and translates its code, when they are first used. */
	cost_of(step, 10 * step->size);
	small = cost_of(step, step->size);
	large = cost_of(step, 10 * step->size);
	report_growth(step, "ms", large.ms, small.ms);
	report_growth(step, "MiB", large.mib, small.mib);
}

static double engine_seconds(void)
{
	struct npu_stats stats;

	check(npu_get_stats(dev, &stats));
	return (double)stats.engine_ns * 1e-9;
}

static void time_sleeping(void)
{
	struct npu_matmul_desc desc = new_product(WIDTH, WIDTH, WIDTH);
	struct npu_program *brief = new_program(&desc, 1), *slow = new_program(&desc, 200);
	double start, engine, used;
	const int jobs = 100;

	run_program(brief);
	engine = engine_seconds();
	start = now();
	for (int i = 0; i < jobs; i++)
		run_program(brief);
	start = now() - start;
	report("a sleeping wait, beyond the engine's time",
	       (start - (engine_seconds() - engine)) / jobs * 1e6, "us");

	used = (double)clock();
	start = now();
	run_program(slow);
	used = ((double)clock() - used) / CLOCKS_PER_SEC;
	printf("{\"name\": \"CPU of a process that waits for a long job\", \"ours\": %g, \"unit\": \"%%\", \"at_most\": 1}\n",
	       100 * used / (now() - start));
}

int main(void)
{
	report("open and close", measure(open_and_close, NULL, SECONDS) * 1e3, "ms");
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		time_step(&steps[i]);
	check(npu_open(NULL, &dev));
	time_sleeping();
	npu_close(dev);
	return EXIT_SUCCESS;
}

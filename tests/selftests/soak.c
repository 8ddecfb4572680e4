// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Eight clients check every job, half of them under a stream of signals, while
 * the device misbehaves and clients are killed: once for each 1,000 jobs.
 * NPU_SOAK_FAULTS says how often in all. "make soak" makes it 1,000.
 */

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

#include <kselftest_harness.h>

#include "common/faults.h"
#include "common/process.h"

#define CLIENTS	       8
#define JOBS_PER_FAULT 1000
#define BATCH	       32
#define COLUMNS	       64
/* The first layer of each client is so deep that together they overflow the SRAM. */
#define DEEP_ROWS     (40 * 1024)
#define STUCK_SECONDS 30
/* A false alarm of the watchdog is only one more fault here, so it can be hasty. */
#define SOAK_TIMEOUT_MS 100

/* NULL kills a client. */
static const char *const faults[] = {
	NULL,
	"stall",
	"stall:20",
	"hang",
	NULL,
	"hard-hang",
	"lost-irq:3",
	"spurious-irq",
	"corrupt-completion:garbage",
	"corrupt-completion:future",
	"corrupt-completion:misplaced",
	"corrupt-completion:lost",
	NULL,
	"dma-error:job",
	"dma-error:system",
	"sram-parity:100",
	"aer:fatal",
	"aer:nonfatal",
	"aer:correctable",
};

/* Shared by all processes. */
struct totals {
	atomic_long right;
	atomic_long failed;
	atomic_bool stop;
};

/* Its job accumulates, so that running twice gives a wrong result. */
struct layer {
	struct npu_weights *weights;
	struct npu_program *program;
	int32_t *y;
	int32_t expected[COLUMNS];
	struct npu_job job;
};

struct client {
	struct npu_device *dev;
	struct npu_queue *queues[2];
	struct layer layers[BATCH];
	unsigned int random;
	int8_t *x;
	int8_t *source;
};

/* The errors that a fault gives a job, or the jobs behind it. */
static bool is_fault(int error)
{
	return error == -EIO || error == -ETIMEDOUT || error == -ECANCELED;
}

/* New weights are a window on the client's source, whose last rows count in x. */
static void renew(struct client *client, struct layer *layer)
{
	const uint32_t k = layer == client->layers ? DEEP_ROWS : COLUMNS;
	const int8_t *w = client->source + rand_r(&client->random) % PAGE;
	const int8_t *x = client->x + DEEP_ROWS - k;
	struct npu_weights_desc weights = { .type = NPU_S8, .k = k, .n = COLUMNS, .data = w };
	struct npu_matmul_desc desc = { .m = 1,
					.x = { x, NPU_S8 },
					.y = { layer->y, NPU_S32, NPU_ACCUMULATE } };
	int error;

	npu_weights_destroy(layer->weights);
	do {
		error = npu_weights_create(client->dev, &weights, &layer->weights);
	} while (is_fault(error));
	MUST(error);

	memset(layer->expected, 0, sizeof(layer->expected));
	for (size_t row = k - COLUMNS; row < k; row++) {
		for (size_t column = 0; column < COLUMNS; column++)
			layer->expected[column] += x[row] * w[row * COLUMNS + column];
	}
	desc.weights = layer->weights;
	MUST(npu_program_reset(layer->program));
	MUST(npu_record_matmul(layer->program, &desc));
}

static void randomize(struct client *client, int8_t *bytes, size_t size)
{
	while (size--)
		*bytes++ = (int8_t)rand_r(&client->random);
}

static void set_up(struct client *client)
{
	const size_t window = (size_t)COLUMNS * COLUMNS + PAGE;
	const size_t size = (size_t)DEEP_ROWS * COLUMNS + PAGE;

	client->dev = open_device(NULL);
	client->x = alloc_or_fail(client->dev, DEEP_ROWS);
	client->source = alloc_or_fail(client->dev, size);
	randomize(client, client->x + DEEP_ROWS - COLUMNS, COLUMNS);
	randomize(client, client->source, window);
	randomize(client, client->source + size - window, window);

	for (int i = 0; i < 2; i++)
		client->queues[i] = create_queue(client->dev);
	for (struct layer *layer = client->layers; layer < client->layers + BATCH; layer++) {
		layer->y = alloc_or_fail(client->dev, sizeof(layer->expected));
		MUST(npu_program_create(client->dev, &layer->program));
		renew(client, layer);
	}
}

static void run_batch(struct client *client, struct totals *totals)
{
	for (int i = 0; i < BATCH; i++) {
		struct layer *layer = &client->layers[i];
		struct npu_queue *queue = client->queues[i % 2];

		memset(layer->y, 0, sizeof(layer->expected));
		layer->job = i % 8 == 7 ? submit_after(queue, layer->program, layer[-1].job) :
					  submit_job(queue, layer->program);
	}
	for (struct layer *layer = client->layers; layer < client->layers + BATCH; layer++) {
		int error = npu_wait(layer->job, STUCK_SECONDS * 1000000000LL);

		REQUIRE(error ? is_fault(error) :
				!memcmp(layer->y, layer->expected, sizeof(layer->expected)));
		++*(error ? &totals->failed : &totals->right);
	}
}

static pid_t start_client(struct totals *totals, unsigned int seed)
{
	struct client client = { .random = seed };
	pid_t pid = fork();

	REQUIRE(pid >= 0);
	if (pid)
		return pid;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (seed % 2)
		start_signals();
	set_up(&client);
	while (!totals->stop) {
		run_batch(&client, totals);
		if (rand_r(&client.random) % 4 == 0)
			renew(&client, &client.layers[rand_r(&client.random) % BATCH]);
	}
	npu_close(client.dev);
	_exit(0);
}

/* Returns once @count more jobs have been right. No client may end meanwhile. */
static void await_jobs(struct totals *totals, long count)
{
	const time_t deadline = time(NULL) + 2L * STUCK_SECONDS;

	for (long goal = totals->right + count; totals->right < goal; usleep(2000)) {
		REQUIRE(!waitpid(-1, NULL, WNOHANG));
		REQUIRE(time(NULL) < deadline);
	}
}

FIXTURE(soak){};

FIXTURE_SETUP(soak)
{
	faults_begin(SOAK_TIMEOUT_MS);
}

FIXTURE_TEARDOWN_PARENT(soak)
{
	faults_end();
}

TEST_F_TIMEOUT(soak, no_result_is_wrong_nobody_is_stuck_and_nothing_leaks, 24 * 3600)
{
	struct totals *totals = mmap(NULL, sizeof(*totals), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const long count = number_from_environment("NPU_SOAK_FAULTS", ARRAY_SIZE(faults));
	const long shmem_kib = read_proc_value("/proc/meminfo", "Shmem:");
	const long slab_kib = read_proc_value("/proc/meminfo", "SUnreclaim:");
	const long long references = module_references();
	unsigned int seed = 0, kills = 0;
	pid_t clients[CLIENTS];

	for (int i = 0; i < CLIENTS; i++)
		clients[i] = start_client(totals, seed++);

	for (long i = 0; i < count; i++) {
		const char *fault = faults[i % ARRAY_SIZE(faults)];
		pid_t *client = &clients[kills % CLIENTS];
		int status;

		await_jobs(totals, JOBS_PER_FAULT);
		if (fault) {
			ASSERT_EQ(0, vm_fault(0, fault));
			continue;
		}
		kill(*client, SIGKILL);
		ASSERT_EQ(*client, waitpid(*client, &status, 0));
		ASSERT_EQ(SIGKILL, status);
		*client = start_client(totals, seed++);
		kills++;
	}
	await_jobs(totals, JOBS_PER_FAULT);

	totals->stop = true;
	for (int i = 0; i < CLIENTS; i++)
		EXPECT_TRUE(child_succeeds(clients[i]));
	ksft_print_msg("%ld faults, %u kills: %ld jobs right, %ld failed or cancelled\n",
		       count - kills, kills, (long)totals->right, (long)totals->failed);

	EXPECT_TRUE(EVENTUALLY(module_references() == references));
	EXPECT_TRUE(EVENTUALLY(!read_number("%s/sram_used_bytes", raw_sysfs())));
	EXPECT_TRUE(EVENTUALLY(read_proc_value("/proc/meminfo", "Shmem:") < shmem_kib + 64));
	/* The debug kernel holds freed objects back, and has kmemleak instead. */
	if (access("/sys/kernel/debug/kmemleak", F_OK))
		EXPECT_TRUE(EVENTUALLY(read_proc_value("/proc/meminfo", "SUnreclaim:") <
				       slab_kib + 2048));
}

TEST_HARNESS_MAIN

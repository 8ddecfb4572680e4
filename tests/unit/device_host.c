// SPDX-License-Identifier: MIT
/* What the host and the driver can do to a busy device: pause it, reset it, take its memory. */
#include <unistd.h>

#include "product.h"

/* Enough for a job to outlast any hiccup of this thread. ThreadSanitizer makes each far slower. */
#ifdef __SANITIZE_THREAD__
#define TIMES 12
#else
#define TIMES 150
#endif

/* Starts a long job, and returns with the device paused in the middle of it. */
static uint64_t pause_midway(const struct product *product)
{
	struct rig *rig = product->rig;
	uint64_t seqno;

	/* A step at a time, so that the job cannot end while this thread is off its CPU. */
	npusim_set_paused(rig->sim, true);
	seqno = product_start(product, TIMES);
	for (uint32_t start = rig_reg(rig, NPU_REG_PROGRESS);
	     rig_reg(rig, NPU_REG_PROGRESS) == start;) {
		npusim_set_paused(rig->sim, false);
		usleep(10);
		npusim_set_paused(rig->sim, true);
	}
	assert_false(rig_is_complete(rig, product->queue, seqno));
	return seqno;
}

static struct product long_product(struct rig *rig)
{
	return product_make(rig, RIG_QUEUE, 200, 512, 1024);
}

static void paused_device_does_nothing(void **state)
{
	struct rig *rig = *state;
	struct product product = long_product(rig);
	uint64_t seqno = pause_midway(&product);
	uint32_t progress = rig_reg(rig, NPU_REG_PROGRESS);

	assert_int_equal(rig_reg(rig, NPU_REG_ACTIVE_QUEUE), RIG_QUEUE);
	usleep(20000);
	assert_int_equal(rig_reg(rig, NPU_REG_PROGRESS), progress);
	npusim_set_paused(rig->sim, false);
	assert_int_equal(rig_wait(rig, RIG_QUEUE, seqno).status, NPU_STATUS_OK);
	assert_true(product_holds(&product, TIMES));
}

static void restart(struct rig *rig, uint64_t completed)
{
	npusim_reset(rig->sim);
	npusim_set_paused(rig->sim, false);
	rig_boot(rig);
	rig_start_queue(rig, RIG_QUEUE, completed);
}

static void parked_job_goes_on_after_a_reset(void **state)
{
	struct rig *rig = *state;
	struct product product = long_product(rig);
	uint64_t seqno = pause_midway(&product);
	struct npu_completion done;

	rig_set_reg(rig, NPU_REG_CONTROL, 0);
	npusim_set_paused(rig->sim, false);
	rig_await(rig_reg(rig, NPU_REG_STATE) == NPU_STATE_STOPPED);
	restart(rig, seqno - 1);

	done = rig_wait(rig, RIG_QUEUE, seqno);
	assert_int_equal(done.status, NPU_STATUS_OK);
	assert_int_equal(done.counters[NPU_COUNTER_COMMANDS], TIMES);
	assert_true(product_holds(&product, TIMES));
}

static void running_job_fails_after_a_reset(void **state)
{
	struct rig *rig = *state;
	struct product product = long_product(rig);
	uint64_t seqno = pause_midway(&product);

	restart(rig, seqno - 1);
	assert_int_equal(rig_wait(rig, RIG_QUEUE, seqno).status, NPU_STATUS_RESET);

	/* The failure outlives another reset. */
	restart(rig, seqno);
	rig_submit(rig, RIG_QUEUE, (struct npu_ring_entry){ 0 });
	assert_int_equal(rig_wait(rig, RIG_QUEUE, seqno + 1).failed_seqno, seqno);
}

static void small_job_overtakes_a_long_one(void **state)
{
	struct rig *rig = *state;
	struct product small, large = long_product(rig);
	struct npu_completion done;
	uint64_t seqno;

	rig_add_context(rig, 2);
	rig_add_queue(rig, 1, 2, NPU_HW_PRIORITY_NORMAL);
	small = product_make(rig, 1, 7, 33, 65);
	seqno = pause_midway(&large);
	product_start(&small, 1);
	npusim_set_paused(rig->sim, false);

	done = rig_wait(rig, 1, 2);
	assert_int_equal(done.status, NPU_STATUS_OK);
	assert_true(done.ended_ns < rig_wait(rig, RIG_QUEUE, seqno).ended_ns);
	assert_true(product_holds(&small, 1));
	assert_true(product_holds(&large, TIMES));
}

static void losing_translations_never_repeats_or_skips_work(void **state)
{
	struct rig *rig = *state;
	struct product product = long_product(rig);
	uint64_t seqno = product_start(&product, 10);

	while (!rig_is_complete(rig, RIG_QUEUE, seqno)) {
		/* Hold the lock a while, so that the engine is often waiting for it. */
		pthread_mutex_lock(&rig->lock);
		usleep(100);
		npusim_forget_dma(rig->sim, 0, UINT64_MAX);
		pthread_mutex_unlock(&rig->lock);
		usleep(300);
	}
	assert_int_equal(rig_wait(rig, RIG_QUEUE, seqno).status, NPU_STATUS_OK);
	assert_true(product_holds(&product, 10));
}

static void forgotten_page_is_asked_for_again(void **state)
{
	struct rig *rig = *state;
	struct product product = product_make(rig, RIG_QUEUE, 4, 16, 64);
	uint64_t *pte = rig_pte(rig, RIG_CONTEXT, product.command.x.address);
	uint64_t dma_address = *pte & NPU_PTE_ADDRESS;

	product_run(&product, 1);
	*pte = 0;
	npusim_forget_dma(rig->sim, dma_address + NPU_PAGE_SIZE, dma_address + NPU_PAGE_SIZE);
	assert_int_equal(product_run(&product, 1).status, NPU_STATUS_OK);
	npusim_forget_dma(rig->sim, dma_address + 5, dma_address + 5);
	assert_int_equal(product_run(&product, 1).status, NPU_STATUS_READ_FAULT);
}

static void reset_does_not_wait_for_the_hosts_lock(void **state)
{
	struct rig *rig = *state;
	struct product product = product_make(rig, RIG_QUEUE, 4, 16, 64);

	pthread_mutex_lock(&rig->lock);
	product_start(&product, 1);
	rig_await(rig_reg(rig, NPU_REG_ACTIVE_QUEUE) == RIG_QUEUE);
	npusim_reset(rig->sim);
	pthread_mutex_unlock(&rig->lock);

	rig_boot(rig);
	assert_true(product_holds(&product, 0));
}

static void written_pages_are_reported_before_the_completion(void **state)
{
	struct rig *rig = *state;
	struct product product = product_make(rig, RIG_QUEUE, 100, 1024, 8);
	unsigned int before = rig->pages_written;

	product_run(&product, 1);
	assert_in_range(rig->pages_written - before, 100, 110);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(paused_device_does_nothing),
		rig_test(parked_job_goes_on_after_a_reset),
		rig_test(running_job_fails_after_a_reset),
		rig_test(small_job_overtakes_a_long_one),
		rig_test(losing_translations_never_repeats_or_skips_work),
		rig_test(forgotten_page_is_asked_for_again),
		rig_test(reset_does_not_wait_for_the_hosts_lock),
		rig_test(written_pages_are_reported_before_the_completion),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

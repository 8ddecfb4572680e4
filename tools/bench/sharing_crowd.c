// SPDX-License-Identifier: MIT

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sharing_crowd.h"
#include "sharing_net.h"
#include "tool.h"

#define JOBS_IN_FLIGHT	 2
#define PRODUCTS_PER_JOB 8

/* In memory that the processes share. */
struct worker {
	unsigned int id;
	struct npu_device *dev;
	atomic_bool stop;
	_Atomic uint64_t macs;
	_Atomic uint64_t engine_ns;
};

/* A long sum and a small output, so that one emulated CPU can check all that the engine does. */
static struct net *create_job(struct npu_device *dev, unsigned int seed)
{
	struct net_desc desc = { .m = 128, .k = 4096, .n = 128, .layers = 1, .seed = seed };
	struct net *net = net_create(dev, desc);

	net_repeat(net, PRODUCTS_PER_JOB);
	return net;
}

static void work_as_process(struct worker *worker)
{
	struct npu_device *dev = open_client();
	struct npu_queue *queue = open_queue(dev, NPU_PRIORITY_NORMAL);
	struct npu_job jobs[JOBS_IN_FLIGHT];
	struct net *nets[JOBS_IN_FLIGHT];

	for (unsigned int i = 0; i < JOBS_IN_FLIGHT; i++) {
		nets[i] = create_job(dev, worker->id * JOBS_IN_FLIGHT + i);
		jobs[i] = net_submit(nets[i], queue);
	}
	for (unsigned int i = 0; !worker->stop; i = (i + 1) % JOBS_IN_FLIGHT) {
		struct npu_stats stats = job_stats(jobs[i]);

		net_check(nets[i]);
		jobs[i] = net_submit(nets[i], queue);
		worker->macs += stats.macs;
		worker->engine_ns += stats.engine_ns;
	}
	npu_close(dev);
}

static void *work_as_thread(void *arg)
{
	struct worker *worker = arg;
	struct net *net = create_job(worker->dev, worker->id);

	while (!worker->stop) {
		check(npu_run(net->program));
		net_check(net);
		worker->macs += (uint64_t)PRODUCTS_PER_JOB * net->desc.m * net->desc.k *
				net->desc.n;
	}
	net_destroy(net);
	return NULL;
}

static void start_process(struct worker *worker)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "cannot start a client");
	if (pid)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	work_as_process(worker);
	_exit(0);
}

static void reap(int options)
{
	int status;

	if (waitpid(-1, &status, options) > 0 && status)
		die("a client failed");
}

static void await_progress(const struct worker *workers, unsigned int count,
			   const struct crowd_work *since)
{
	for (unsigned int i = 0; i < count; i++) {
		while (workers[i].macs == since->macs[i]) {
			reap(WNOHANG);
			usleep(10000);
		}
	}
}

static struct crowd_work work_since(const struct worker *workers, const struct crowd_work *since)
{
	struct crowd_work work = { .seconds = now() - since->seconds };

	for (unsigned int i = 0; i < CROWD_MAX; i++) {
		work.macs[i] = workers[i].macs - since->macs[i];
		work.engine_ns[i] = workers[i].engine_ns - since->engine_ns[i];
	}
	return work;
}

struct crowd_work crowd_run(enum crowd_kind kind, unsigned int count, unsigned int min_ms)
{
	struct worker *workers = mmap(NULL, CROWD_MAX * sizeof(*workers), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct npu_device *dev = kind == CROWD_THREADS ? open_client() : NULL;
	struct crowd_work work = { 0 };
	pthread_t threads[CROWD_MAX];

	if (workers == MAP_FAILED)
		err(1, "cannot map the workers' counters");
	for (unsigned int i = 0; i < count; i++) {
		workers[i].id = i;
		workers[i].dev = dev;
		if (!dev) {
			start_process(&workers[i]);
			continue;
		}
		errno = pthread_create(&threads[i], NULL, work_as_thread, &workers[i]);
		if (errno)
			err(1, "cannot start a thread");
	}

	await_progress(workers, count, &work);
	work = work_since(workers, &work);
	usleep(min_ms * 1000);
	await_progress(workers, count, &work);
	work = work_since(workers, &work);

	for (unsigned int i = 0; i < count; i++) {
		workers[i].stop = true;
		if (dev)
			pthread_join(threads[i], NULL);
		else
			reap(0);
	}
	npu_close(dev);
	munmap(workers, CROWD_MAX * sizeof(*workers));
	return work;
}

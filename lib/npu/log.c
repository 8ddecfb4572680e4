// SPDX-License-Identifier: MIT
/*
 * Each record is one append, so threads and processes share the file with no
 * lock, and a crash loses nothing. A log that fails never fails the program.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "device.h"
#include "sampler.h"

/* How much freed memory is kept from reuse, so that a stale pointer is known for one. */
#define QUARANTINE_BYTES ((uint64_t)256 * 1024 * 1024)

struct npu_log {
	int fd;
	uint32_t pid;
	uint64_t handle;
	struct npu_sampler *sampler; /* only when checking */
};

static void append_parts(const struct npu_log *log, enum npu_log_type type,
			 const struct iovec *parts, int count)
{
	static _Thread_local uint32_t tid, tid_owner;
	struct npu_log_header *header = parts->iov_base;
	int saved_errno = errno;

	if (tid_owner != log->pid) {
		tid = gettid();
		tid_owner = log->pid;
	}
	*header = (struct npu_log_header){
		.type = type,
		.version = NPU_LOG_VERSION,
		.pid = log->pid,
		.tid = tid,
		.handle = log->handle,
		.time_ns = npu_now(),
	};
	for (int i = 0; i < count; i++)
		header->size += parts[i].iov_len;
	TEMP_FAILURE_RETRY(writev(log->fd, parts, count));
	errno = saved_errno;
}

static void append(const struct npu_log *log, enum npu_log_type type, void *record, size_t size)
{
	append_parts(log, type, &(struct iovec){ record, size }, 1);
}

void npu_log_open(struct npu_device *dev)
{
	const char *path = secure_getenv(NPU_LOG_VARIABLE);
	struct npu_log_open record = {};
	struct npu_log *log = path ? calloc(1, sizeof(*log)) : NULL;

	if (!log)
		return;
	log->fd = npu_get_info(dev, &record.info) ? -1 :
						    open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (log->fd < 0) {
		free(log);
		return;
	}
	log->pid = getpid();
	log->handle = (uintptr_t)dev ^ (uint64_t)npu_now() << 16;
	if (secure_getenv(NPU_LOG_CHECK_VARIABLE)) {
		log->sampler = npu_sampler_create(&dev->memory);
		dev->memory.quarantine_limit = QUARANTINE_BYTES;
	}
	snprintf(record.program, sizeof(record.program), "%s", program_invocation_short_name);
	append(log, NPU_LOG_OPEN, &record, sizeof(record));
	dev->log = log;
}

void npu_log_close(struct npu_device *dev)
{
	struct npu_log *log = dev->log;
	struct npu_log_header record;

	append(log, NPU_LOG_CLOSE, &record, sizeof(record));
	dev->log = NULL;
	if (log->sampler)
		npu_sampler_destroy(log->sampler);
	close(log->fd);
	free(log);
}

static void log_memory(const struct npu_log *log, enum npu_log_type type,
		       const struct npu_allocation *allocation, const void *caller)
{
	struct npu_log_memory record = {
		.address = (uintptr_t)allocation->start,
		.size = allocation->size,
		.is_weights = allocation->kind == NPU_MEMORY_WEIGHTS,
	};
	Dl_info object;

	/* One byte back is inside the call, which is what addr2line should be asked about. */
	if (caller && dladdr(caller, &object))
		snprintf(record.site, sizeof(record.site), "%.44s+%#tx", basename(object.dli_fname),
			 (const char *)caller - 1 - (const char *)object.dli_fbase);
	append(log, type, &record, sizeof(record));
}

void npu_log_alloc(struct npu_device *dev, const struct npu_allocation *allocation,
		   const void *caller)
{
	if (dev->log->sampler)
		log_memory(dev->log, NPU_LOG_ALLOC, allocation, caller);
}

void npu_log_free(struct npu_device *dev, const struct npu_allocation *allocation)
{
	if (!dev->log->sampler)
		return;
	npu_sampler_forget(dev->log->sampler, allocation->start, allocation->size);
	if (allocation->kind != NPU_MEMORY_INTERNAL)
		log_memory(dev->log, NPU_LOG_FREE, allocation, NULL);
}

static uint64_t resident_bytes(struct npu_device *dev, const struct npu_command *command)
{
	const struct npu_allocation *weights;
	struct drm_npu_bo_info info = {};

	if (command->opcode == NPU_OP_PACK || !command->format.type)
		return 0;
	pthread_mutex_lock(&dev->lock);
	weights = npu_memory_find(&dev->memory, (const void *)(uintptr_t)command->w.address);
	if (weights && weights->kind == NPU_MEMORY_WEIGHTS)
		dev->backend->pages_info(dev, &weights->buffer->pages, &info);
	pthread_mutex_unlock(&dev->lock);
	return (uint64_t)info.resident_tiles * NPU_PAGE_SIZE;
}

int npu_log_submit(struct npu_queue *queue, struct drm_npu_submit *job)
{
	struct npu_command *commands = (struct npu_command *)(uintptr_t)job->commands;
	uint32_t count = job->num_commands;
	uint64_t *resident = calloc(count ?: 1, sizeof(*resident));
	struct npu_device *dev = queue->dev;
	struct npu_log_job record = {
		.queue = queue->serial,
		.seqno = queue->submitted,
		.is_blocking = queue->slot < 0,
		.count = count,
	};
	const struct iovec parts[] = {
		{ &record, sizeof(record) },
		{ commands, (size_t)count * sizeof(*commands) },
		{ resident, (size_t)count * sizeof(*resident) },
	};
	int err;

	/* For a job of one command, its own counters say it. */
	for (uint32_t i = 0; resident && count > 1 && !dev->log->sampler && i < count; i++)
		resident[i] = resident_bytes(dev, &commands[i]);
	if (dev->log->sampler)
		npu_sampler_expect(dev->log->sampler, record.queue, record.seqno, commands, count);

	record.begin_ns = npu_now();
	err = dev->backend->submit(queue, job);
	if (!err && resident)
		append_parts(dev->log, NPU_LOG_JOB, parts, ARRAY_SIZE(parts));
	free(resident);
	return err;
}

void npu_log_done(const struct npu_queue *queue, uint64_t seqno)
{
	const struct npu_log *log = queue->dev->log;
	struct npu_log_done done = {
		.queue = queue->serial,
		.completion = *npu_completion_of(queue, seqno),
	};
	struct npu_log_sample sample = { .queue = queue->serial, .seqno = seqno };

	append(log, NPU_LOG_DONE, &done, sizeof(done));
	while (log->sampler && npu_sampler_take(log->sampler, &sample)) {
		if (!done.completion.failed_seqno)
			append(log, NPU_LOG_SAMPLE, &sample, sizeof(sample));
	}
}

void npu_log_wait(const struct npu_queue *queue, uint64_t seqno, int64_t begin_ns)
{
	struct npu_log_call record = {
		.begin_ns = begin_ns,
		.queue = queue->serial,
		.seqno = seqno,
		.name = "wait",
	};

	append(queue->dev->log, NPU_LOG_CALL, &record, sizeof(record));
}

void npu_log_load(const struct npu_weights *weights, const char *name, int64_t begin_ns)
{
	struct npu_log_call record = { .begin_ns = begin_ns, .weight_bytes = weights->size };

	snprintf(record.name, sizeof(record.name), "%s", name);
	append(weights->dev->log, NPU_LOG_CALL, &record, sizeof(record));
}

void npu_log_misuse(struct npu_device *dev, enum npu_misuse kind)
{
	struct npu_log_misuse record = { .kind = kind };

	if (dev->log) {
		snprintf(record.message, sizeof(record.message), "%.255s", npu_last_error());
		append(dev->log, NPU_LOG_MISUSE, &record, sizeof(record));
	}
}

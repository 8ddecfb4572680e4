/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The driver's ioctls with no libnpu in between. Calls that return an int give a
 * negative errno. The others are props: if they fail, so does the test.
 */
#ifndef SELFTEST_RAW_H
#define SELFTEST_RAW_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include <drm/npu_accel.h>
#include <npu/commands.h>
#include <npu/completion.h>

#include "files.h"
#include "jobs.h"

#define PAGE (4 * KIB)

/* No test binds anything here. */
#define UNMAPPED 0x7000000000ULL

struct raw_bo {
	uint32_t handle;
	uint64_t size;
	uint64_t mmap_offset;
	uint64_t address;
	void *map;
};

struct raw_queue {
	uint32_t id;
	uint64_t mmap_offset;
	const volatile struct npu_completion *completions;
};

/**
 * struct raw - An open file, ready for jobs.
 * @fd: The file.
 * @queue: The queue that jobs go to unless they name another.
 * @commands: Where commands are put, each in a new place until it is full.
 * @num_commands: How many have been.
 * @next_address: Where the next buffer is bound.
 */
struct raw {
	int fd;
	struct raw_queue queue;
	struct raw_bo commands;
	unsigned int num_commands;
	uint64_t next_address;
};

/* The directory in sysfs of the first NPU's PCI function. */
const char *raw_sysfs(void);
/* The device's directory in debugfs. */
const char *raw_debugfs(void);
/* One of the device's counters in sysfs. */
long long sysfs_counter(const char *name);
long long module_references(void);

int raw_open_node(void);
void raw_open(struct raw *raw);
/* Unmaps what raw_open() mapped, too. */
void raw_close(struct raw *raw);

int raw_ioctl(int fd, unsigned long request, void *args);
/* NPU_IOCTL(fd, BIND, bind, .handle = 1) calls DRM_IOCTL_NPU_BIND with those arguments. */
#define NPU_IOCTL(fd, id, type, ...) \
	raw_ioctl(fd, DRM_IOCTL_NPU_##id, &(struct drm_npu_##type){ __VA_ARGS__ })

struct drm_npu_device_info raw_device_info(int fd);
struct drm_npu_sram_info raw_sram_info(int fd);
struct drm_npu_bo_info raw_bo_info(int fd, uint32_t handle);

/* Neither bound nor mapped. */
struct raw_bo raw_create(int fd, uint64_t size, uint32_t flags);
/* Gives MAP_FAILED, and leaves errno, if it is refused. */
void *raw_mmap(int fd, uint64_t offset, uint64_t size, int protection);
int raw_bind(int fd, uint32_t handle, uint64_t address, uint32_t flags);
int raw_unbind(int fd, uint64_t address);
/* Bound, and mapped unless it is weights. */
struct raw_bo raw_alloc_at(int fd, uint64_t size, uint32_t flags, uint64_t address);
struct raw_bo raw_alloc(struct raw *raw, uint64_t size, uint32_t flags);
void raw_free(int fd, const struct raw_bo *bo);
/* Gives a dma-buf. */
int raw_export(int fd, uint32_t handle);
/* Gives a handle. */
int raw_import(int fd, int dma_buf);

struct raw_queue raw_create_queue(int fd);
uint64_t raw_put_commands(struct raw *raw, const struct npu_command *commands, unsigned int count);
/* Submits @command, or nothing if it is NULL, with what else @args has. Gives the job. */
uint64_t raw_submit(struct raw *raw, const struct npu_command *command, struct drm_npu_submit args);
/* Submits @command behind a sync_file. */
uint64_t raw_submit_after(struct raw *raw, const struct npu_command *command, int sync_file);
/* Gives a sync_file that signals once the jobs so far on @queue are complete. */
int raw_fence(struct raw *raw, uint32_t queue);
/* Waits for it, and gives 1 or its error. */
int sync_file_status(int sync_file);
bool raw_is_complete(const struct raw_queue *queue, uint64_t seqno);
struct npu_completion raw_wait(int fd, const struct raw_queue *queue, uint64_t seqno);
/* Runs one command, whatever became of the job before. */
struct npu_completion raw_run(struct raw *raw, struct npu_command command);

/* y[i] = x[i] * *factor, from int8 to int32. */
struct npu_command scale_command(uint64_t x, uint32_t count, uint64_t factor, uint64_t y);

/* A buffer that holds this has the operands of a job that can be told to have run. */
struct probe {
	int8_t x;
	int8_t factor;
	int32_t y;
};

#define PROBE_RESULT (-42)

/* Clears the result in @bo, and gives the command that makes it PROBE_RESULT. */
struct npu_command probe_command(const struct raw_bo *bo);
int32_t probe_result(const struct raw_bo *bo);
/* Whether a job runs, and gives the right result. */
bool raw_works(struct raw *raw);

/* Submits @count products of 2^29 multiplications that each add 512 to all the int32 in @y. */
uint64_t raw_submit_slow(struct raw *raw, unsigned int count, struct raw_bo *y);
bool slow_result_is_right(const struct raw_bo *y, unsigned int count);

/**
 * struct raw_weights - A square int8 matrix, and a row to multiply it by.
 * @packed: The weights.
 * @data: The matrix that they come from, then the row, then the result.
 * @side: Its rows and columns.
 */
struct raw_weights {
	struct raw_bo packed;
	struct raw_bo data;
	uint32_t side;
};

/* Packed, but not sealed. @side is a multiple of 64. */
struct raw_weights raw_pack(struct raw *raw, uint32_t side);
struct npu_command pack_command(const struct raw_weights *weights);
int raw_seal(int fd, uint32_t handle);
/* Runs the product, checks it against the CPU's, and gives its completion. */
struct npu_completion raw_multiply(struct raw *raw, const struct raw_weights *weights);

#endif /* SELFTEST_RAW_H */

// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <linux/sync_file.h>
#include <xf86drm.h>

#include "raw.h"

#define SLOW_Y_COUNT	 (1024 * 1024)
#define MAX_COMMANDS	 4096
#define COMPLETIONS_SIZE (NPU_QUEUE_DEPTH * sizeof(struct npu_completion))

static const char *resolve(const char *pattern, char path[PATH_MAX])
{
	const char *found = first_path(pattern);

	if (!found || !realpath(found, path))
		give_up(__FILE__, __LINE__, pattern);
	return path;
}

const char *raw_sysfs(void)
{
	static char path[PATH_MAX];

	/* Remembered, for when the driver is unbound. */
	return *path ? path : resolve("/sys/class/accel/accel*/device", path);
}

const char *raw_debugfs(void)
{
	static char path[PATH_MAX];

	return dirname((char *)resolve("/sys/kernel/debug/accel/*/sram", path));
}

long long sysfs_counter(const char *name)
{
	return read_number("%s/counters/%s", raw_sysfs(), name);
}

long long module_references(void)
{
	return read_number("/sys/module/npu/refcnt");
}

int raw_open_node(void)
{
	char path[PATH_MAX];
	int fd = open(resolve("/dev/accel/accel*", path), O_RDWR | O_CLOEXEC);

	REQUIRE(fd >= 0);
	return fd;
}

void raw_open(struct raw *raw)
{
	*raw = (struct raw){ .fd = raw_open_node(), .next_address = 64 * GIB };
	raw->queue = raw_create_queue(raw->fd);
	raw->commands = raw_alloc(raw, MAX_COMMANDS * sizeof(struct npu_command), 0);
}

void raw_close(struct raw *raw)
{
	munmap((void *)raw->queue.completions, COMPLETIONS_SIZE);
	munmap(raw->commands.map, raw->commands.size);
	close(raw->fd);
	*raw = (struct raw){ .fd = -1 };
}

int raw_ioctl(int fd, unsigned long request, void *args)
{
	return ioctl(fd, request, args) ? -errno : 0;
}

struct drm_npu_device_info raw_device_info(int fd)
{
	struct drm_npu_device_info info;

	REQUIRE(!NPU_IOCTL(fd, QUERY, query, DRM_NPU_QUERY_DEVICE, sizeof(info), (uintptr_t)&info));
	return info;
}

struct drm_npu_sram_info raw_sram_info(int fd)
{
	struct drm_npu_sram_info info;

	REQUIRE(!NPU_IOCTL(fd, QUERY, query, DRM_NPU_QUERY_SRAM, sizeof(info), (uintptr_t)&info));
	return info;
}

struct drm_npu_bo_info raw_bo_info(int fd, uint32_t handle)
{
	struct drm_npu_bo_info info = { .handle = handle };

	REQUIRE(!raw_ioctl(fd, DRM_IOCTL_NPU_BO_INFO, &info));
	return info;
}

struct raw_bo raw_create(int fd, uint64_t size, uint32_t flags)
{
	struct drm_npu_bo_create args = { .size = size, .flags = flags };

	REQUIRE(!raw_ioctl(fd, DRM_IOCTL_NPU_BO_CREATE, &args));
	return (struct raw_bo){ args.handle, args.size, args.mmap_offset, 0, NULL };
}

void *raw_mmap(int fd, uint64_t offset, uint64_t size, int protection)
{
	return mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);
}

int raw_bind(int fd, uint32_t handle, uint64_t address, uint32_t flags)
{
	return NPU_IOCTL(fd, BIND, bind, .handle = handle, .flags = flags, .address = address);
}

int raw_unbind(int fd, uint64_t address)
{
	return NPU_IOCTL(fd, UNBIND, unbind, .address = address);
}

struct raw_bo raw_alloc_at(int fd, uint64_t size, uint32_t flags, uint64_t address)
{
	struct raw_bo bo = raw_create(fd, size, flags);

	bo.address = address;
	REQUIRE(!raw_bind(fd, bo.handle, address, 0));
	if (bo.mmap_offset)
		bo.map = raw_mmap(fd, bo.mmap_offset, bo.size, PROT_READ | PROT_WRITE);
	REQUIRE(bo.map != MAP_FAILED);
	return bo;
}

struct raw_bo raw_alloc(struct raw *raw, uint64_t size, uint32_t flags)
{
	struct raw_bo bo = raw_alloc_at(raw->fd, size, flags, raw->next_address);

	/* With a gap, so that an overrun faults. */
	raw->next_address += bo.size + PAGE;
	return bo;
}

void raw_free(int fd, const struct raw_bo *bo)
{
	REQUIRE(!bo->map || !munmap(bo->map, bo->size));
	REQUIRE(!bo->address || !raw_unbind(fd, bo->address));
	REQUIRE(!drmCloseBufferHandle(fd, bo->handle));
}

int raw_export(int fd, uint32_t handle)
{
	int dma_buf;

	return drmPrimeHandleToFD(fd, handle, DRM_CLOEXEC | DRM_RDWR, &dma_buf) ? -errno : dma_buf;
}

int raw_import(int fd, int dma_buf)
{
	uint32_t handle;

	return drmPrimeFDToHandle(fd, dma_buf, &handle) ? -errno : (int)handle;
}

struct raw_queue raw_create_queue(int fd)
{
	struct drm_npu_queue_create args = {};
	void *map;

	REQUIRE(!raw_ioctl(fd, DRM_IOCTL_NPU_QUEUE_CREATE, &args));
	map = raw_mmap(fd, args.mmap_offset, COMPLETIONS_SIZE, PROT_READ);
	REQUIRE(map != MAP_FAILED);
	return (struct raw_queue){ args.queue, args.mmap_offset, map };
}

uint64_t raw_put_commands(struct raw *raw, const struct npu_command *commands, unsigned int count)
{
	uint64_t offset;

	if (raw->num_commands + count > MAX_COMMANDS)
		raw->num_commands = 0;
	offset = raw->num_commands * sizeof(*commands);
	raw->num_commands += count;

	memcpy((char *)raw->commands.map + offset, commands, count * sizeof(*commands));
	return raw->commands.address + offset;
}

uint64_t raw_submit(struct raw *raw, const struct npu_command *command, struct drm_npu_submit args)
{
	if (!args.queue)
		args.queue = raw->queue.id;
	if (command) {
		args.commands = raw_put_commands(raw, command, 1);
		args.num_commands = 1;
	}
	REQUIRE(!raw_ioctl(raw->fd, DRM_IOCTL_NPU_SUBMIT, &args));
	return args.seqno;
}

uint64_t raw_submit_after(struct raw *raw, const struct npu_command *command, int sync_file)
{
	struct drm_npu_sync sync = { .op = DRM_NPU_SYNC_WAIT };
	struct drm_npu_submit args = { .num_syncs = 1, .syncs = (uintptr_t)&sync };
	uint64_t seqno;

	REQUIRE(!drmSyncobjCreate(raw->fd, 0, &sync.handle));
	REQUIRE(!drmSyncobjImportSyncFile(raw->fd, sync.handle, sync_file));
	seqno = raw_submit(raw, command, args);
	REQUIRE(!drmSyncobjDestroy(raw->fd, sync.handle));
	return seqno;
}

int raw_fence(struct raw *raw, uint32_t queue)
{
	struct drm_npu_sync sync = { .op = DRM_NPU_SYNC_SIGNAL };
	struct drm_npu_submit args = { .queue = queue, .num_syncs = 1, .syncs = (uintptr_t)&sync };
	int sync_file;

	REQUIRE(!drmSyncobjCreate(raw->fd, 0, &sync.handle));
	raw_submit(raw, NULL, args);
	REQUIRE(!drmSyncobjExportSyncFile(raw->fd, sync.handle, &sync_file));
	REQUIRE(!drmSyncobjDestroy(raw->fd, sync.handle));
	return sync_file;
}

int sync_file_status(int sync_file)
{
	struct pollfd signalled = { .fd = sync_file, .events = POLLIN };
	struct sync_file_info info = {};

	REQUIRE(TEMP_FAILURE_RETRY(poll(&signalled, 1, -1)) == 1);
	REQUIRE(!raw_ioctl(sync_file, SYNC_IOC_FILE_INFO, &info));
	return info.status;
}

bool raw_is_complete(const struct raw_queue *queue, uint64_t seqno)
{
	return queue->completions[seqno % NPU_QUEUE_DEPTH].seqno == seqno;
}

struct npu_completion raw_wait(int fd, const struct raw_queue *queue, uint64_t seqno)
{
	REQUIRE(!NPU_IOCTL(fd, WAIT, wait, .queue = queue->id, .seqno = seqno,
			   .timeout_ns = INT64_MAX));
	REQUIRE(raw_is_complete(queue, seqno));
	return queue->completions[seqno % NPU_QUEUE_DEPTH];
}

struct npu_completion raw_run(struct raw *raw, struct npu_command command)
{
	struct drm_npu_submit args = { .flags = DRM_NPU_SUBMIT_RESUME };

	return raw_wait(raw->fd, &raw->queue, raw_submit(raw, &command, args));
}

struct npu_command scale_command(uint64_t x, uint32_t count, uint64_t factor, uint64_t y)
{
	return (struct npu_command){
		.opcode = NPU_OP_MATMUL,
		.m = count,
		.n = 1,
		.k = 1,
		.x = { .address = x, .type = NPU_ELEM_S8 },
		.w = { .address = factor, .type = NPU_ELEM_S8 },
		.y = { .address = y, .type = NPU_ELEM_S32 },
	};
}

struct npu_command probe_command(const struct raw_bo *bo)
{
	*(struct probe *)bo->map = (struct probe){ .x = 6, .factor = -7 };
	return scale_command(bo->address, 1, bo->address + offsetof(struct probe, factor),
			     bo->address + offsetof(struct probe, y));
}

int32_t probe_result(const struct raw_bo *bo)
{
	return ((volatile struct probe *)bo->map)->y;
}

bool raw_works(struct raw *raw)
{
	struct raw_bo bo = raw_alloc(raw, PAGE, 0);
	bool works = !raw_run(raw, probe_command(&bo)).status && probe_result(&bo) == PROBE_RESULT;

	raw_free(raw->fd, &bo);
	return works;
}

uint64_t raw_submit_slow(struct raw *raw, unsigned int count, struct raw_bo *y)
{
	struct raw_bo ones = raw_alloc(raw, 512 * KIB, 0);
	struct drm_npu_submit args = { .num_commands = count };
	struct npu_command *commands;
	struct raw_bo list;

	memset(ones.map, 1, ones.size);
	*y = raw_alloc(raw, SLOW_Y_COUNT * sizeof(int32_t), 0);
	list = raw_alloc(raw, count * sizeof(*commands), 0);
	commands = list.map;
	for (unsigned int i = 0; i < count; i++)
		commands[i] = (struct npu_command){
			.opcode = NPU_OP_MATMUL,
			.m = 1024,
			.n = 1024,
			.k = 512,
			.x = { .address = ones.address, .type = NPU_ELEM_S8 },
			.w = { .address = ones.address, .type = NPU_ELEM_S8 },
			.y = { .address = y->address,
			       .type = NPU_ELEM_S32,
			       .flags = NPU_OPERAND_ACCUMULATE },
		};

	munmap(ones.map, ones.size);
	munmap(list.map, list.size);
	args.commands = list.address;
	return raw_submit(raw, NULL, args);
}

bool slow_result_is_right(const struct raw_bo *y, unsigned int count)
{
	for (int i = 0; i < SLOW_Y_COUNT; i++) {
		if (((uint32_t *)y->map)[i] != count * 512)
			return false;
	}
	return true;
}

struct npu_command pack_command(const struct raw_weights *weights)
{
	return (struct npu_command){
		.opcode = NPU_OP_PACK,
		.n = weights->side,
		.k = weights->side,
		.w = { .address = weights->data.address, .type = NPU_ELEM_S8 },
		.y.address = weights->packed.address,
		.format.type = NPU_ELEM_S8,
	};
}

struct raw_weights raw_pack(struct raw *raw, uint32_t side)
{
	/* Each column takes its elements and three more words. */
	struct raw_weights weights = {
		.packed = raw_alloc(raw, side * (side + 12ULL), DRM_NPU_BO_WEIGHTS),
		.data = raw_alloc(raw, side * (side + 1 + sizeof(int32_t)), 0),
		.side = side,
	};
	int8_t *data = weights.data.map;

	for (uint32_t i = 0; i < side * (side + 1); i++)
		data[i] = (int8_t)(i * 2654435761U >> 24);

	REQUIRE(!raw_run(raw, pack_command(&weights)).status);
	return weights;
}

int raw_seal(int fd, uint32_t handle)
{
	return NPU_IOCTL(fd, SEAL, seal, .handle = handle);
}

struct npu_completion raw_multiply(struct raw *raw, const struct raw_weights *weights)
{
	const size_t side = weights->side;
	const int8_t *w = weights->data.map, *x = w + side * side;
	int32_t *y = (int32_t *)(x + side);
	const struct npu_command command = {
		.opcode = NPU_OP_MATMUL,
		.m = 1,
		.n = side,
		.k = side,
		.x = { .address = weights->data.address + side * side, .type = NPU_ELEM_S8 },
		.w.address = weights->packed.address,
		.y = { .address = weights->data.address + side * (side + 1), .type = NPU_ELEM_S32 },
		.format.type = NPU_ELEM_S8,
	};
	struct npu_completion completion;

	memset(y, 0, side * sizeof(*y));
	completion = raw_run(raw, command);
	REQUIRE(!completion.status);

	for (size_t n = 0; n < side; n++) {
		int32_t sum = 0;

		for (size_t k = 0; k < side; k++)
			sum += x[k] * w[k * side + n];
		REQUIRE(y[n] == sum);
	}
	return completion;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Sharing memory and weights as dma-bufs, through libnpu. */
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/dma-heap.h>
#include <linux/udmabuf.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <drm/npu_accel.h>
#include <xf86drm.h>

#include "common/fixture.h"

#define SIZE (64 * KIB)

static int heap_buffer(int access)
{
	struct dma_heap_allocation_data request = { .len = SIZE, .fd_flags = access | O_CLOEXEC };
	int heap = MUST(open("/dev/dma_heap/system", O_RDONLY | O_CLOEXEC));

	MUST(ioctl(heap, DMA_HEAP_IOCTL_ALLOC, &request));
	close(heap);
	return request.fd;
}

static void *map_shared(int fd)
{
	void *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	REQUIRE(memory != MAP_FAILED);
	return memory;
}

static void *import(struct npu_device *dev, int fd)
{
	void *memory;

	MUST(npu_import(dev, fd, &memory, NULL));
	return memory;
}

/* Runs @product as a program, so with no staging, on what the owner sees at @theirs. */
static bool runs_in_place(struct product *product, int fd, char *theirs)
{
	struct npu_matmul_desc desc = product->desc;
	size_t y_offset = SIZE - product_y_bytes(product), size;
	void *ours;

	MUST(npu_import(product->dev, fd, &ours, &size));
	close(fd);
	memcpy(theirs + 4000, product->x, (size_t)product->m * product->k);
	desc.x.data = ours + 4000;
	desc.y.data = ours + y_offset;
	MUST(npu_run(record_program(product->dev, &desc)));
	return size == SIZE && product_matches(product, desc.y.data) &&
	       product_matches(product, (int32_t *)(theirs + y_offset)) &&
	       !npu_free(product->dev, ours);
}

TEST_F(lib, a_udmabuf_is_an_operand_with_no_copy)
{
	int memfd = MUST(memfd_create("frame", MFD_ALLOW_SEALING));
	int creator = MUST(open("/dev/udmabuf", O_RDWR));
	struct udmabuf_create request = { .memfd = memfd, .size = SIZE };

	ASSERT_EQ(0, ftruncate(memfd, SIZE));
	ASSERT_EQ(0, fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK));
	EXPECT_TRUE(runs_in_place(self->product, MUST(ioctl(creator, UDMABUF_CREATE, &request)),
				  map_shared(memfd)));
}

TEST_F(lib, a_heap_buffer_is_an_operand_with_no_copy)
{
	int fd = heap_buffer(O_RDWR);

	EXPECT_TRUE(runs_in_place(self->product, fd, map_shared(fd)));
}

TEST_F(lib, an_export_outlives_its_allocation_and_handle)
{
	struct npu_device *other = open_device(NULL);
	char *memory = npu_alloc_exportable(other, SIZE), *view;
	int fd = MUST(npu_export(other, memory));

	EXPECT_EQ(FD_CLOEXEC, fcntl(fd, F_GETFD));
	strcpy(memory, "kept");
	ASSERT_EQ(0, npu_free(other, memory));
	npu_close(other);
	view = map_shared(fd);
	EXPECT_STREQ("kept", view);
	EXPECT_TRUE(runs_in_place(self->product, fd, view));
}

TEST_F(lib, an_export_never_exposes_a_neighbour)
{
	size_t page = sysconf(_SC_PAGESIZE);
	char *buffers[3], *view;
	int fd;

	EXPECT_EQ(-EINVAL, npu_export(self->dev, self->product->x));
	EXPECT_TRUE(error_says("npu_alloc_exportable()"));

	for (int i = 0; i < 3; i++) {
		buffers[i] = memset(npu_alloc_exportable(self->dev, 100), i + 1, 100);
		memset(alloc_or_fail(self->dev, 100), 0xff, 100);
	}
	EXPECT_EQ(-EINVAL, npu_export(self->dev, buffers[1] + 1));
	fd = MUST(npu_export(self->dev, buffers[1]));
	ASSERT_EQ(page, lseek(fd, 0, SEEK_END));
	view = mmap(NULL, page, PROT_READ, MAP_SHARED, fd, 0);
	ASSERT_NE(MAP_FAILED, view);
	for (size_t i = 0; i < page; i++)
		ASSERT_EQ(i < 100 ? 2 : 0, view[i]);
}

TEST_F(lib, each_import_of_one_buffer_takes_its_own_free)
{
	struct product *product = self->product;
	void *own = npu_alloc_exportable(self->dev, SIZE);
	int fd = heap_buffer(O_RDWR);
	void *foreign = import(self->dev, fd);
	void *buffers[] = { own, foreign };

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		ASSERT_EQ(buffers[i], import(self->dev, MUST(npu_export(self->dev, buffers[i]))));
		ASSERT_EQ(0, npu_free(self->dev, buffers[i]));
		product->desc.y.data = buffers[i];
		ASSERT_EQ(0, npu_run(record_program(self->dev, &product->desc)));
		EXPECT_TRUE(product_matches(product, buffers[i]));
		EXPECT_EQ(0, npu_free(self->dev, buffers[i]));
		EXPECT_EQ(-EINVAL, npu_free(self->dev, buffers[i]));
	}
	EXPECT_TRUE(product_matches(product, import(self->dev, fd)));
}

TEST_F(lib, an_import_freed_under_a_job_can_be_imported_again)
{
	int fd = heap_buffer(O_RDWR);
	struct npu_matmul_desc desc = self->product->desc;
	void *again;

	desc.y.data = import(self->dev, fd);
	submit_job(self->queue, slow_program(self->dev, BRIEF_MS / 3));
	submit_job(self->queue, record_program(self->dev, &desc));
	ASSERT_EQ(0, npu_free(self->dev, desc.y.data));
	again = import(self->dev, fd);
	ASSERT_EQ(0, npu_queue_finish(self->queue));
	EXPECT_TRUE(product_matches(self->product, again));
}

TEST_F(lib, a_read_only_dma_buf_is_an_input_only)
{
	struct product *product = self->product;
	struct npu_matmul_desc desc = product->desc;
	void *zeroes = import(self->dev, heap_buffer(O_RDONLY));

	desc.y.data = zeroes;
	EXPECT_EQ(-EACCES, npu_matmul(self->dev, &desc));
	EXPECT_TRUE(error_says("y is in a read-only dma-buf"));

	ASSERT_TRUE(product_runs(product));
	product->desc.x.data = zeroes;
	ASSERT_EQ(0, npu_matmul(self->dev, &product->desc));
	EXPECT_TRUE(product_is_clear(product));
}

TEST_F(lib, a_fence_travels_with_a_dma_buf_when_it_is_put_there)
{
	struct npu_device *consumer = open_device(NULL);
	struct npu_sync *written = create_sync(self->dev), *readable = create_sync(consumer);
	struct dma_buf_import_sync_file put = { .flags = DMA_BUF_SYNC_WRITE };
	struct dma_buf_export_sync_file get = { .flags = DMA_BUF_SYNC_READ };
	struct pollfd buffer = { heap_buffer(O_RDWR), POLLIN };
	struct npu_queue *queue = create_queue(consumer);
	struct npu_matmul_desc desc = self->product->desc;
	struct npu_job job;

	desc.y.data = import(self->dev, buffer.fd);
	submit_job(self->queue, slow_program(self->dev, BRIEF_MS));
	submit_signalling(self->queue, record_program(self->dev, &desc), written, 0);
	EXPECT_EQ(1, TEMP_FAILURE_RETRY(poll(&buffer, 1, 0)));
	put.fd = MUST(npu_sync_export_file(written, 0));
	ASSERT_EQ(0, ioctl(buffer.fd, DMA_BUF_IOCTL_IMPORT_SYNC_FILE, &put));
	EXPECT_EQ(0, TEMP_FAILURE_RETRY(poll(&buffer, 1, 0)));

	ASSERT_EQ(0, ioctl(buffer.fd, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &get));
	ASSERT_EQ(0, npu_sync_import_file(readable, 0, get.fd));
	job = submit_waiting(queue, NULL, readable, 0);
	ASSERT_EQ(0, npu_wait(job, NPU_FOREVER));
	EXPECT_TRUE(product_matches(self->product, import(consumer, buffer.fd)));
	npu_close(consumer);
}

TEST_F(lib, weights_work_in_another_process_after_their_creator_lets_go)
{
	struct product *product = self->product;
	int fd = MUST(npu_weights_export(product->weights));
	pid_t child;

	npu_weights_destroy(product->weights);
	EXPECT_EQ(MAP_FAILED, mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0));
	child = fork();
	if (!child) {
		struct npu_device *dev = open_device(NULL);
		struct npu_weights *twice;
		struct npu_weights_info info;

		MUST(npu_weights_import(dev, fd, &twice));
		MUST(npu_weights_import(dev, fd, &product->desc.weights));
		npu_weights_destroy(twice);
		MUST(npu_weights_get_info(product->desc.weights, &info));
		EXPECT_EQ(product->k, info.k);
		EXPECT_EQ(product->n, info.n);
		product->dev = dev;
		EXPECT_TRUE(product_runs(product));
		_exit(0);
	}
	EXPECT_TRUE(child_succeeds(child));
}

TEST_F(lib, the_wrong_kind_of_descriptor_is_refused)
{
	struct npu_device *devs[] = { self->dev, open_device(NULL) };
	int packed = MUST(npu_weights_export(self->product->weights));
	int plain = MUST(npu_export(self->dev, npu_alloc_exportable(self->dev, 1)));
	struct npu_weights *weights;
	void *memory;

	for (size_t i = 0; i < ARRAY_SIZE(devs); i++) {
		EXPECT_EQ(-EBADF, npu_import(devs[i], -1, &memory, NULL));
		EXPECT_EQ(-EINVAL, npu_import(devs[i], npu_queue_fd(self->queue), &memory, NULL));
		EXPECT_TRUE(error_says("is not a dma-buf"));
		EXPECT_EQ(-EINVAL, npu_import(devs[i], packed, &memory, NULL));
		EXPECT_TRUE(error_says("npu_weights_import()"));
		EXPECT_EQ(-EINVAL, npu_weights_import(devs[i], plain, &weights));
		EXPECT_TRUE(error_says("is not weights"));
	}
	EXPECT_TRUE(product_runs(self->product));
	npu_close(devs[1]);
}

TEST_F(lib, weights_sealed_with_garbage_metadata_are_refused)
{
	struct drm_npu_bo_create create = { .size = SIZE, .flags = DRM_NPU_BO_WEIGHTS };
	struct npu_device *other = open_device(NULL);
	int drm = npu_device_fd(other), fd;
	struct npu_weights *weights;
	struct drm_npu_seal seal;

	ASSERT_EQ(0, ioctl(drm, DRM_IOCTL_NPU_BO_CREATE, &create));
	seal = (struct drm_npu_seal){ .handle = create.handle };
	memset(seal.metadata, 0xff, sizeof(seal.metadata));
	ASSERT_EQ(0, ioctl(drm, DRM_IOCTL_NPU_SEAL, &seal));
	ASSERT_EQ(0, drmPrimeHandleToFD(drm, create.handle, DRM_CLOEXEC, &fd));
	EXPECT_EQ(-EINVAL, npu_weights_import(self->dev, fd, &weights));
	EXPECT_EQ(NULL, weights);
	npu_close(other);
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-or-later
/* What the CPU may map, and that it sees the right pages. */

#include <fcntl.h>

#include "common/process.h"
#include "common/raw_fixture.h"

#define READ_WRITE     (PROT_READ | PROT_WRITE)
#define WORDS_PER_PAGE (PAGE / sizeof(uint32_t))
/* More than two of the windows that a fault maps. */
#define PAGES 1300

static int mmap_error(int fd, uint64_t offset, uint64_t size, int protection, int flags)
{
	return mmap(NULL, size, protection, flags, fd, (off_t)offset) == MAP_FAILED ? errno : 0;
}

/* Gives a buffer whose pages each start with their number, and a mapping that is untouched. */
static uint32_t *map_numbered(int fd, struct raw_bo *bo)
{
	uint32_t *words;

	*bo = raw_alloc_at(fd, PAGES * PAGE, 0, GIB);
	for (uint32_t page = 0; page < PAGES; page++)
		((uint32_t *)bo->map)[page * WORDS_PER_PAGE] = page;

	words = raw_mmap(fd, bo->mmap_offset, bo->size, READ_WRITE);
	REQUIRE(words != MAP_FAILED);
	return words;
}

/* Goes backwards, so that faults find part of their window mapped already. */
static bool pages_are(const uint32_t *words, uint32_t first, uint32_t count)
{
	while (count--)
		if (words[count * WORDS_PER_PAGE] != first + count)
			return false;
	return true;
}

TEST_F(file, new_buffer_is_zero_even_in_reused_memory)
{
	for (int round = 0; round < 4; round++) {
		struct raw_bo bo = raw_alloc(&self->raw, MIB, 0);
		const char *bytes = bo.map;

		EXPECT_TRUE(!bytes[0] && !memcmp(bytes, bytes + 1, bo.size - 1));
		memset(bo.map, 0xa5, bo.size);
		raw_free(self->fd, &bo);
	}
}

TEST_F(file, only_shared_mappings_within_an_own_buffer_are_allowed)
{
	struct raw_bo bo = raw_create(self->fd, 2 * PAGE, 0);

	EXPECT_EQ(EINVAL, mmap_error(self->fd, bo.mmap_offset, PAGE, READ_WRITE, MAP_PRIVATE));
	EXPECT_EQ(EINVAL, mmap_error(self->fd, bo.mmap_offset, 3 * PAGE, READ_WRITE, MAP_SHARED));
	EXPECT_EQ(EACCES, mmap_error(raw_open_node(), bo.mmap_offset, PAGE, PROT_READ, MAP_SHARED));
	EXPECT_EQ(MAP_FAILED, mremap(self->raw.commands.map, PAGE, 2 * self->raw.commands.size,
				     MREMAP_MAYMOVE));
}

TEST_F(file, split_mapping_keeps_its_pages)
{
	struct raw_bo bo;
	uint32_t *words = map_numbered(self->fd, &bo);

	ASSERT_EQ(0, munmap(words, 3 * PAGE));
	ASSERT_EQ(0, munmap(words + 600 * WORDS_PER_PAGE, 7 * PAGE));
	ASSERT_EQ(0, mprotect(words + 900 * WORDS_PER_PAGE, 5 * PAGE, PROT_READ));

	EXPECT_TRUE(pages_are(words + 3 * WORDS_PER_PAGE, 3, 600 - 3));
	EXPECT_TRUE(pages_are(words + 607 * WORDS_PER_PAGE, 607, PAGES - 607));
}

TEST_F(file, moved_and_discarded_pages_come_back)
{
	struct raw_bo bo;
	uint32_t *words = map_numbered(self->fd, &bo);
	void *place = mmap(NULL, 100 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ASSERT_EQ(place, mremap(words + 1000 * WORDS_PER_PAGE, 100 * PAGE, 100 * PAGE,
				MREMAP_MAYMOVE | MREMAP_FIXED, place));
	EXPECT_TRUE(pages_are(place, 1000, 100));

	EXPECT_TRUE(pages_are(words, 0, 1000));
	ASSERT_EQ(0, madvise(words + 10 * WORDS_PER_PAGE, 20 * PAGE, MADV_DONTNEED));
	EXPECT_TRUE(pages_are(words, 0, 1000));
}

TEST_F(file, dma_buf_maps_from_any_offset)
{
	struct raw_bo bo;
	uint32_t *words;

	map_numbered(self->fd, &bo);
	words = raw_mmap(raw_export(self->fd, bo.handle), 500 * PAGE, 700 * PAGE, READ_WRITE);
	ASSERT_NE(MAP_FAILED, words);
	EXPECT_TRUE(pages_are(words, 500, 700));
}

TEST_F(file, mapping_outlives_its_handle_and_file)
{
	int fd = raw_open_node();
	struct raw_bo bo;
	uint32_t *words = map_numbered(fd, &bo);

	raw_free(fd, &bo);
	close(fd);
	EXPECT_TRUE(pages_are(words, 0, PAGES));
}

TEST_F(file, child_shares_the_pages_and_its_exit_harms_nothing)
{
	struct raw_bo bo = raw_alloc(&self->raw, 2 * PAGE, 0);
	struct npu_command command = probe_command(&bo);
	pid_t child = fork();

	if (!child) {
		((struct probe *)bo.map)->x *= 2;
		_exit(munmap(bo.map, PAGE));
	}
	ASSERT_TRUE(child_succeeds(child));
	EXPECT_EQ(NPU_STATUS_OK, raw_run(&self->raw, command).status);
	EXPECT_EQ(2 * PROBE_RESULT, probe_result(&bo));
}

TEST_F(file, completions_can_never_be_written)
{
	const struct raw_queue *queue = &self->raw.queue;
	int memory = open("/proc/self/mem", O_RDWR);
	void *map = (void *)queue->completions;

	EXPECT_EQ(EPERM, mmap_error(self->fd, queue->mmap_offset, PAGE, READ_WRITE, MAP_SHARED));
	EXPECT_EQ(EINVAL, mmap_error(self->fd, queue->mmap_offset, PAGE, PROT_READ, MAP_PRIVATE));
	EXPECT_EQ(-1, mprotect(map, PAGE, READ_WRITE));
	EXPECT_EQ(EACCES, errno);
	ASSERT_GE(memory, 0);
	EXPECT_EQ(-1, pwrite(memory, "x", 1, (off_t)(uintptr_t)map));
	EXPECT_EQ(0, queue->completions[0].seqno);
}

TEST_F(file, completions_belong_to_one_file_and_have_no_handle)
{
	const uint64_t offset = self->raw.queue.mmap_offset;
	int fd = raw_open_node();

	EXPECT_EQ(EACCES, mmap_error(fd, offset, PAGE, PROT_READ, MAP_SHARED));
	EXPECT_EQ(EINVAL, mmap_error(self->fd, offset, 9 * PAGE, PROT_READ, MAP_SHARED));

	raw_create_queue(fd);
	EXPECT_EQ(1, raw_create(fd, PAGE, 0).handle);
}

TEST_F(file, completions_outlive_their_queue)
{
	const struct raw_queue *queue = &self->raw.queue;

	ASSERT_TRUE(raw_works(&self->raw));
	ASSERT_EQ(0, NPU_IOCTL(self->fd, QUEUE_DESTROY, queue_destroy, queue->id));
	ASSERT_EQ(0, madvise((void *)queue->completions, PAGE, MADV_DONTNEED));
	EXPECT_TRUE(raw_is_complete(queue, 1));
	EXPECT_EQ(EACCES, mmap_error(self->fd, queue->mmap_offset, PAGE, PROT_READ, MAP_SHARED));
}

TEST_F(file, weights_can_never_be_mapped)
{
	struct raw_bo bo = raw_create(self->fd, PAGE, DRM_NPU_BO_WEIGHTS);
	int dma_buf;

	EXPECT_EQ(0, bo.mmap_offset);
	ASSERT_EQ(0, raw_seal(self->fd, bo.handle));
	EXPECT_EQ(0, raw_bo_info(self->fd, bo.handle).mmap_offset);
	EXPECT_EQ(EINVAL, mmap_error(self->fd, 0, PAGE, PROT_READ, MAP_SHARED));

	dma_buf = raw_export(self->fd, bo.handle);
	ASSERT_GE(dma_buf, 0);
	EXPECT_EQ(EPERM, mmap_error(dma_buf, 0, PAGE, PROT_READ, MAP_SHARED));
}

TEST_HARNESS_MAIN

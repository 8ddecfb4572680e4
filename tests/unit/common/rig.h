/* SPDX-License-Identifier: MIT */
/*
 * A test bench for the device: RAM, an interrupt line and just enough of a
 * driver. Consecutive device pages are never adjacent in host memory, and each
 * is its own allocation, so the sanitizer sees any access that leaves a page.
 */
#ifndef RIG_H
#define RIG_H

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>

#include <cmocka.h>

#include <npu/commands.h>
#include <npu/regs.h>
#include <npu/rings.h>
#include <npusim.h>

#define RIG_CONTEXTS 8
#define RIG_QUEUES   16
#define RIG_PAGES    (1 << 18)

/* rig_open() makes this context, with this queue in it. */
#define RIG_CONTEXT 1
#define RIG_QUEUE   0

#define RIG_RW (NPU_PTE_VALID | NPU_PTE_WRITE)

struct rig_queue {
	unsigned int context;
	enum npu_hw_priority priority;
	uint32_t time_limit_ms;
	uint64_t area;
	uint64_t completions;
	uint64_t submitted;
};

struct rig {
	struct npusim *sim;
	pthread_mutex_t lock; /* npusim_host.lock */
	atomic_uint interrupts[NPU_NUM_VECTORS];
	atomic_uint pages_written;
	uint64_t roots[RIG_CONTEXTS];
	uint64_t next_va[RIG_CONTEXTS];
	uint64_t system;
	uint32_t admin_count;
	struct rig_queue queues[RIG_QUEUES];
	atomic_uint pages;
	void *ram[RIG_PAGES];
};

/* A running device with the given device keys, or NULL if the host lacks their instruction set. */
struct rig *rig_open(const char *keys);
void rig_close(struct rig *rig);
/* Starts a device that was reset, with its old memory and contexts but no queues. */
void rig_boot(struct rig *rig);

/* cmocka fixtures for a default rig. */
int rig_setup(void **state);
int rig_teardown(void **state);
#define rig_test(name) cmocka_unit_test_setup_teardown(name, rig_setup, rig_teardown)

/* Polls until @condition holds, and fails the test if that takes a minute. */
#define rig_await(condition)                                \
	for (unsigned int turns = 0; !(condition); turns++) \
	rig_pause(turns, #condition)
void rig_pause(unsigned int turns, const char *awaited);

uint32_t rig_reg(struct rig *rig, uint64_t offset);
void rig_set_reg(struct rig *rig, uint64_t offset, uint32_t value);
uint64_t rig_counter(struct rig *rig, enum npu_counter counter);

#define RIG_SYSTEM_FIELD(rig, field) \
	rig_at(rig, NPU_SYSTEM_CONTEXT, (rig)->system + offsetof(struct npu_system_area, field))

/* Runs an admin command and returns its status. */
enum npu_status rig_admin(struct rig *rig, struct npu_admin_command command);
void rig_add_context(struct rig *rig, unsigned int context);
void rig_add_queue(struct rig *rig, unsigned int queue, unsigned int context,
		   enum npu_hw_priority priority);
/* Creates @queue on the device from rig.queues, with @completed jobs behind it. */
void rig_start_queue(struct rig *rig, unsigned int queue, uint64_t completed);

/* Maps zeroed pages, followed by an unmapped one. Returns their device address. */
uint64_t rig_alloc(struct rig *rig, unsigned int context, size_t size);
/* The same, with a copy of @data. */
uint64_t rig_upload(struct rig *rig, unsigned int context, const void *data, size_t size);
void rig_write(struct rig *rig, unsigned int context, uint64_t va, const void *data, size_t size);
void rig_read(struct rig *rig, unsigned int context, uint64_t va, void *data, size_t size);
/* The bottom-level entry for @va, and the host's address of the mapped byte at @va. */
uint64_t *rig_pte(struct rig *rig, unsigned int context, uint64_t va);
void *rig_at(struct rig *rig, unsigned int context, uint64_t va);
/* Gives a range other NPU_PTE_* flags, and invalidates it. */
void rig_protect(struct rig *rig, unsigned int context, uint64_t va, size_t size, uint64_t flags);

/* Rings a job in and returns its sequence number. */
uint64_t rig_submit(struct rig *rig, unsigned int queue, struct npu_ring_entry entry);
bool rig_is_complete(struct rig *rig, unsigned int queue, uint64_t seqno);
struct npu_completion rig_wait(struct rig *rig, unsigned int queue, uint64_t seqno);
/* Uploads commands and submits them, to run even if an earlier job failed. */
uint64_t rig_start(struct rig *rig, unsigned int queue, const struct npu_command *commands,
		   uint32_t count);
/* The same on RIG_QUEUE, and waits. */
struct npu_completion rig_run(struct rig *rig, const struct npu_command *commands, uint32_t count);

#endif /* RIG_H */

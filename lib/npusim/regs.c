// SPDX-License-Identifier: MIT
/* BAR 0. A register access only leaves a note for the engine, and never waits for it. */
#include "device.h"

static void refuse(struct npusim *sim, uint64_t offset, uint32_t reason)
{
	static const char *const reasons[] = {
		[NPU_ACCESS_NO_REGISTER] = "no register of that size is there",
		[NPU_ACCESS_READ_ONLY] = "the register is read-only",
		[NPU_ACCESS_BAD_VALUE] = "the value is out of range",
		[NPU_ACCESS_NOT_STOPPED] = "the device is not stopped",
		[NPU_ACCESS_NO_QUEUE] = "the queue does not exist",
	};

	sim->access_error = reason << 16 | (uint16_t)offset;
	if (sim->host.bad_access)
		sim->host.bad_access(sim->opaque, offset, reasons[reason]);
}

/* The queue whose block holds @offset, or NULL. */
static struct npusim_queue *queue_at(struct npusim *sim, uint64_t offset)
{
	if (offset < NPU_REG_QUEUES || offset >= NPU_REG_QUEUE(NPUSIM_QUEUES))
		return NULL;
	return &sim->queues[(offset - NPU_REG_QUEUES) / NPU_QUEUE_REGS_SIZE];
}

/* The 64-bit register that holds @offset, or NULL. */
static _Atomic uint64_t *wide_register(struct npusim *sim, uint64_t offset)
{
	struct npusim_queue *queue = queue_at(sim, offset);

	offset &= ~7ULL;
	if (queue)
		return offset % NPU_QUEUE_REGS_SIZE == NPU_QREG_ENGINE_NS ? &queue->engine_ns :
									    NULL;
	if (offset >= NPU_REG_COUNTER(0) && offset < NPU_REG_COUNTER(NPU_NUM_COUNTERS))
		return &sim->totals[(offset - NPU_REG_COUNTER(0)) / 8];
	if (offset == NPU_REG_SYSTEM_ROOT)
		return &sim->system_root;
	if (offset == NPU_REG_SYSTEM_AREA)
		return &sim->system_area;
	return NULL;
}

/* The value of the 32-bit register at @offset, or -1 if there is none. */
static int64_t read_narrow(struct npusim *sim, uint64_t offset)
{
	struct npusim_queue *queue = queue_at(sim, offset);

	if (queue && offset % NPU_QUEUE_REGS_SIZE == NPU_QREG_DOORBELL)
		return queue->regs.doorbell;
	if (queue && offset % NPU_QUEUE_REGS_SIZE == NPU_QREG_NOTIFY)
		return (uint32_t)queue->regs.notify;

	switch (offset) {
	case NPU_REG_MAGIC:
		return NPU_MAGIC;
	case NPU_REG_VERSION:
		return NPU_VERSION_MAJOR << 16 | NPU_VERSION_MINOR;
	case NPU_REG_ROWS:
		return sim->config.rows;
	case NPU_REG_COLS:
		return sim->config.cols;
	case NPU_REG_CLOCK_MHZ:
		return sim->config.clock_mhz;
	case NPU_REG_SRAM_SLOTS:
		return sim->sram.slots;
	case NPU_REG_LINK_MBPS:
		return sim->config.link_mbps;
	case NPU_REG_WEIGHT_MBPS:
		return sim->config.weight_mbps;
	case NPU_REG_WEIGHT_BUFFERS:
		return sim->config.weight_buffers;
	case NPU_REG_ACTIVATION_KIB:
		return sim->config.activation_kib;
	case NPU_REG_NUM_QUEUES:
		return NPUSIM_QUEUES;
	case NPU_REG_NUM_CONTEXTS:
		return NPUSIM_CONTEXTS;
	case NPU_REG_CONTROL:
		return sim->control;
	case NPU_REG_STATE:
		return sim->state;
	case NPU_REG_HALT_STATUS:
		return sim->halt_status;
	case NPU_REG_ACCESS_ERROR:
		return sim->access_error;
	case NPU_REG_PROGRESS:
		return sim->progress;
	case NPU_REG_ACTIVE_QUEUE:
		return sim->active_queue;
	case NPU_REG_ADMIN_DOORBELL:
		return sim->admin.doorbell;
	case NPU_REG_ADMIN_NOTIFY:
		return (uint32_t)sim->admin.notify;
	case NPU_REG_USES_READ:
		return sim->uses_read;
	default:
		return -1;
	}
}

static bool fits(struct npusim *sim, uint64_t offset, unsigned int size)
{
	return (size == 4 && offset % 4 == 0) ||
	       (size == 8 && offset % 8 == 0 && wide_register(sim, offset));
}

uint64_t npusim_read(struct npusim *sim, uint64_t offset, unsigned int size)
{
	if (fits(sim, offset, size)) {
		_Atomic uint64_t *wide = wide_register(sim, offset);
		int64_t value;

		if (wide)
			return size == 8 ? *wide : (uint32_t)(*wide >> offset % 8 * 8);
		value = read_narrow(sim, offset);
		if (value >= 0)
			return value;
	}
	refuse(sim, offset, NPU_ACCESS_NO_REGISTER);
	return 0;
}

/* Each writer below returns 0 or an NPU_ACCESS_* reason. */

/* A doorbell only moves forward, and at most a ring ahead of the device. */
static uint32_t write_doorbell(struct npusim_ring_regs *regs, uint32_t value, uint32_t depth)
{
	uint32_t done = regs->done;

	if (value - done > depth || value - regs->doorbell > depth)
		return NPU_ACCESS_BAD_VALUE;
	atomic_store_explicit(&regs->doorbell, value, memory_order_release);
	return 0;
}

static uint32_t write_queue(struct npusim *sim, struct npusim_queue *queue, uint64_t offset,
			    uint32_t value)
{
	size_t id = queue - sim->queues;

	if (offset != NPU_QREG_DOORBELL && offset != NPU_QREG_NOTIFY)
		return NPU_ACCESS_NO_REGISTER;
	if (!queue->exists)
		return NPU_ACCESS_NO_QUEUE;

	if (offset == NPU_QREG_NOTIFY)
		queue->regs.notify = NPUSIM_ARMED | value;
	else if (write_doorbell(&queue->regs, value, NPU_QUEUE_DEPTH))
		return NPU_ACCESS_BAD_VALUE;

	atomic_fetch_or(&sim->rung[id / 64], 1ULL << id % 64);
	npusim_post(sim, 1U << id / 64);
	return 0;
}

static uint32_t write_wide(struct npusim *sim, _Atomic uint64_t *reg, uint64_t offset,
			   uint64_t value, unsigned int size)
{
	unsigned int shift = offset % 8 * 8;

	if (reg != &sim->system_root && reg != &sim->system_area)
		return NPU_ACCESS_READ_ONLY;
	if (sim->control || sim->state != NPU_STATE_STOPPED)
		return NPU_ACCESS_NOT_STOPPED;

	if (size == 4)
		value = (*reg & ~(0xffffffffULL << shift)) | (value & 0xffffffff) << shift;
	if (value % NPU_PAGE_SIZE)
		return NPU_ACCESS_BAD_VALUE;
	*reg = value;
	return 0;
}

static uint32_t write_control(struct npusim *sim, uint32_t value)
{
	if (value & ~(NPU_CONTROL_ENABLE | NPU_CONTROL_RESET))
		return NPU_ACCESS_BAD_VALUE;
	if (sim->control & NPU_CONTROL_RESET)
		return value & NPU_CONTROL_RESET ? 0 : NPU_ACCESS_NOT_STOPPED;
	sim->control = value;
	return 0;
}

static uint32_t write_narrow(struct npusim *sim, uint64_t offset, uint32_t value)
{
	uint32_t reason = 0;

	switch (offset) {
	case NPU_REG_ACCESS_ERROR:
		sim->access_error = 0;
		return 0;
	case NPU_REG_USES_READ:
		sim->uses_read = value;
		return 0;
	case NPU_REG_CONTROL:
		reason = write_control(sim, value);
		break;
	case NPU_REG_ADMIN_DOORBELL:
		reason = write_doorbell(&sim->admin, value, NPU_ADMIN_DEPTH);
		break;
	case NPU_REG_ADMIN_NOTIFY:
		sim->admin.notify = NPUSIM_ARMED | value;
		break;
	default:
		return read_narrow(sim, offset) < 0 ? NPU_ACCESS_NO_REGISTER : NPU_ACCESS_READ_ONLY;
	}
	npusim_post(sim, NPUSIM_EVENT_LOOK);
	return reason;
}

void npusim_write(struct npusim *sim, uint64_t offset, uint64_t value, unsigned int size)
{
	_Atomic uint64_t *wide = wide_register(sim, offset);
	struct npusim_queue *queue = queue_at(sim, offset);
	uint32_t reason;

	if (!fits(sim, offset, size))
		reason = NPU_ACCESS_NO_REGISTER;
	else if (wide)
		reason = write_wide(sim, wide, offset, value, size);
	else if (queue)
		reason = write_queue(sim, queue, offset % NPU_QUEUE_REGS_SIZE, value);
	else
		reason = write_narrow(sim, offset, value);

	if (reason)
		refuse(sim, offset, reason);
}

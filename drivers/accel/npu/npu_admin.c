// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The admin ring. While the device is not running it has no state to change, so nothing is sent. */

#include <linux/io.h>
#include <linux/iopoll.h>

#include <drm/drm_print.h>

#include "npu_admin.h"
#include "npu_device.h"
#include "npu_status.h"

/* An idle engine answers sooner than a sleep and an interrupt would take. */
#define NPU_ADMIN_SPIN_US 40
/* How soon a lost interrupt is made up for. */
#define NPU_ADMIN_POLL msecs_to_jiffies(10)

static struct npu_admin_command *npu_admin_entry(struct npu_device *npu, u32 n)
{
	return &npu->system->admin[n % NPU_ADMIN_DEPTH];
}

static bool npu_admin_usable(struct npu_device *npu)
{
	lockdep_assert_held(&npu->hw_lock);

	return npu->state == NPU_DEVICE_RUNNING && !npu->admin.error;
}

static u32 npu_admin_done(struct npu_device *npu)
{
	return le32_to_cpu(READ_ONCE(npu->system->admin_done));
}

static bool npu_admin_idle(struct npu_device *npu)
{
	return npu_admin_done(npu) == npu->admin.written;
}

void npu_admin_reset(struct npu_device *npu)
{
	npu->admin.written = 0;
	npu->admin.checked = 0;
	npu->admin.error = 0;
	WRITE_ONCE(npu->system->admin_done, 0);
}

/* Starts the commands pushed so far, ahead of any job that is rung later. */
void npu_admin_kick(struct npu_device *npu)
{
	if (npu_admin_usable(npu))
		writel(npu->admin.written, npu->regs + NPU_REG_ADMIN_DOORBELL);
}

/* Sleeps for as long as commands keep finishing. */
static int npu_admin_sleep(struct npu_device *npu)
{
	struct npu_progress progress = { .mark = NPU_NO_MARK };

	writel(npu->admin.written, npu->regs + NPU_REG_ADMIN_NOTIFY);
	while (!wait_event_timeout(npu->admin.wait, npu_admin_idle(npu), NPU_ADMIN_POLL)) {
		if (readl(npu->regs + NPU_REG_STATE) != NPU_STATE_RUNNING)
			return -ESHUTDOWN;
		if (npu_progress_stopped(&progress, npu_admin_done(npu), true))
			return -ETIMEDOUT;
	}
	return 0;
}

static int npu_admin_drain(struct npu_device *npu)
{
	struct npu_admin *admin = &npu->admin;
	bool idle;
	int ret;

	npu_admin_kick(npu);
	ret = read_poll_timeout_atomic(npu_admin_idle, idle, idle, 1, NPU_ADMIN_SPIN_US, false,
				       npu);
	if (ret)
		ret = npu_admin_sleep(npu);
	if (ret)
		return ret;

	/* The device writes each status before the count. */
	dma_rmb();
	for (; admin->checked != admin->written; admin->checked++) {
		const struct npu_admin_command *command = npu_admin_entry(npu, admin->checked);

		if (command->status) {
			drm_err(&npu->drm, "admin command %u on %u ended with %s\n",
				le16_to_cpu(command->opcode), le32_to_cpu(command->id),
				npu_failure_info(le16_to_cpu(command->status))->name);
			return -EIO;
		}
	}
	return 0;
}

/*
 * Runs the commands pushed so far. The device needs a reset after any error:
 * -ETIMEDOUT if it hangs, -ESHUTDOWN if it has halted, -EIO if it refused one.
 */
int npu_admin_wait(struct npu_device *npu)
{
	struct npu_admin *admin = &npu->admin;

	if (npu_admin_usable(npu) && admin->checked != admin->written)
		admin->error = npu_admin_drain(npu);

	return npu->state == NPU_DEVICE_RUNNING ? admin->error : 0;
}

/**
 * npu_admin_push() - Add a command to the ring. The next npu_admin_wait() reports any error.
 * @npu: The device, with &npu_device.hw_lock held.
 * @opcode: The command.
 * @id: Its context, queue or slot.
 * @args: Its other fields, or NULL.
 */
void npu_admin_push(struct npu_device *npu, enum npu_admin_opcode opcode, u32 id,
		    const struct npu_admin_command *args)
{
	struct npu_admin *admin = &npu->admin;
	struct npu_admin_command *command;

	if (admin->written - admin->checked == NPU_ADMIN_DEPTH)
		npu_admin_wait(npu);
	if (!npu_admin_usable(npu))
		return;

	command = npu_admin_entry(npu, admin->written++);
	*command = args ? *args : (struct npu_admin_command){};
	command->opcode = cpu_to_le16(opcode);
	command->id = cpu_to_le32(id);
}

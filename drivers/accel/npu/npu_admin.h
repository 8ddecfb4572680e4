/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_ADMIN_H
#define NPU_ADMIN_H

#include <linux/wait.h>

#include <npu/rings.h>

struct npu_device;

/**
 * struct npu_admin - The ring of privileged commands, under &npu_device.hw_lock.
 * @written: Commands put in the ring.
 * @checked: Commands whose status has been read, which frees their entries.
 * @error: Why the ring is out of order until the next reset, or 0.
 * @wait: Woken by the admin interrupt.
 */
struct npu_admin {
	u32 written;
	u32 checked;
	int error;
	wait_queue_head_t wait;
};

void npu_admin_reset(struct npu_device *npu);
void npu_admin_push(struct npu_device *npu, enum npu_admin_opcode opcode, u32 id,
		    const struct npu_admin_command *args);
void npu_admin_kick(struct npu_device *npu);
int npu_admin_wait(struct npu_device *npu);

#endif /* NPU_ADMIN_H */

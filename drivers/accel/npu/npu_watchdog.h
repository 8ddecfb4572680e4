/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_WATCHDOG_H
#define NPU_WATCHDOG_H

#include <linux/workqueue.h>

struct npu_device;

#define NPU_DEFAULT_TIMEOUT_MS 2000U
#define NPU_NO_MARK	       U64_MAX

/**
 * struct npu_progress - When something last moved, under &npu_device.hw_lock.
 * @mark: A number that changes whenever it does, or %NPU_NO_MARK.
 * @since: When @mark was first seen, in jiffies.
 */
struct npu_progress {
	u64 mark;
	unsigned long since;
};

/**
 * struct npu_watchdog - Finds work that has stopped.
 * @work: Looks four times in each timeout, while the device runs.
 * @engine: The progress of the engine, on anyone's job.
 */
struct npu_watchdog {
	struct delayed_work work;
	struct npu_progress engine;
};

unsigned int npu_timeout_ms(void);
bool npu_progress_stopped(struct npu_progress *progress, u64 mark, bool has_work);
void npu_watchdog_init(struct npu_device *npu);
void npu_watchdog_start(struct npu_device *npu);
void npu_watchdog_stop(struct npu_device *npu);
void npu_watchdog_wake(struct npu_device *npu);

#endif /* NPU_WATCHDOG_H */

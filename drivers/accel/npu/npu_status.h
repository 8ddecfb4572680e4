/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_STATUS_H
#define NPU_STATUS_H

#include <npu/completion.h>

/**
 * struct npu_status_info - A status that the device reports.
 * @status: Its value.
 * @error: The negative errno that stands for it.
 * @name: Its name in the hardware's manual.
 * @text: What it means.
 */
struct npu_status_info {
	enum npu_status status;
	int error;
	const char *name;
	const char *text;
};

const struct npu_status_info *npu_failure_info(u32 status);

#endif /* NPU_STATUS_H */

// SPDX-License-Identifier: GPL-2.0-only OR MIT

#include <linux/errno.h>
#include <linux/kernel.h>

#include "npu_status.h"

#define NPU_STATUS_INFO(name, value, error, text) { value, -(error), #name, text },

static const struct npu_status_info npu_statuses[] = { NPU_STATUSES(NPU_STATUS_INFO) };

/* Describes why something failed. A status that is no known failure is the device's own fault. */
const struct npu_status_info *npu_failure_info(u32 status)
{
	for (int i = 0; i < ARRAY_SIZE(npu_statuses); i++)
		if (npu_statuses[i].status == status && npu_statuses[i].error)
			return &npu_statuses[i];

	return npu_failure_info(NPU_STATUS_INTERNAL);
}

/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NPU_COREDUMP_DRIVER_H
#define NPU_COREDUMP_DRIVER_H

#include <npu/coredump.h>

struct npu_device;

int npu_coredump_init(struct npu_device *npu);
void npu_coredump(struct npu_device *npu, enum npu_dump_reason reason, u32 suspect);

#endif /* NPU_COREDUMP_DRIVER_H */

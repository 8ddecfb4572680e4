/* SPDX-License-Identifier: MIT */
#ifndef REF_ACTIVATION_H
#define REF_ACTIVATION_H

#include <npu.h>

/* @min and @max are for NPU_ACT_CLAMP. NPU_ACT_TABLE acts later, so here it is the identity. */
float ref_activate(enum npu_activation activation, float v, float min, float max);
float ref_derivative(enum npu_activation activation, float v, float min, float max);

#endif /* REF_ACTIVATION_H */

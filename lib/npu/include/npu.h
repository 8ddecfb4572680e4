/* SPDX-License-Identifier: MIT */
/*
 * libnpu: quantized matrix multiplication on the NPU.
 *
 * Calls return 0 or a negative errno, and on failure leave a message for
 * npu_last_error(). The library never prints or exits. An option left at zero
 * means the default, and an empty shape succeeds. Any thread may call at any
 * time, but one program is recorded by one thread at a time.
 *
 * Functions that take a structure are inline wrappers that pass its size to a
 * function ending in _sized, so that structures can grow without breaking old
 * binaries. Bindings for other languages call the _sized functions.
 */
#ifndef NPU_H
#define NPU_H

#include <libnpu/device.h>
#include <libnpu/estimate.h>
#include <libnpu/ops.h>
#include <libnpu/queue.h>
#include <libnpu/weights.h>

#endif /* NPU_H */

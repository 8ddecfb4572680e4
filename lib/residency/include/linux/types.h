/* SPDX-License-Identifier: MIT */
#ifndef RESIDENCY_LINUX_TYPES_H
#define RESIDENCY_LINUX_TYPES_H

#include_next <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

typedef __u32 u32;
typedef __u64 u64;

#endif /* RESIDENCY_LINUX_TYPES_H */

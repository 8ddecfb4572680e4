/* SPDX-License-Identifier: MIT */
#ifndef RESIDENCY_LINUX_LOG2_H
#define RESIDENCY_LINUX_LOG2_H

#define ilog2(n) (63 - __builtin_clzll(n))

#endif /* RESIDENCY_LINUX_LOG2_H */

/* SPDX-License-Identifier: MIT */
#ifndef RESIDENCY_LINUX_MINMAX_H
#define RESIDENCY_LINUX_MINMAX_H

#include <sys/param.h>

/* Unlike the kernel's, these evaluate their arguments twice. */
#define min MIN
#define max MAX

#define swap(a, b)                   \
	do {                         \
		typeof(a) old = (a); \
		(a) = (b);           \
		(b) = old;           \
	} while (0)

#endif /* RESIDENCY_LINUX_MINMAX_H */

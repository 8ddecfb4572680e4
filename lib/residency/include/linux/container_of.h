/* SPDX-License-Identifier: MIT */
#ifndef RESIDENCY_LINUX_CONTAINER_OF_H
#define RESIDENCY_LINUX_CONTAINER_OF_H

#include <stddef.h>

#define container_of(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))

#endif /* RESIDENCY_LINUX_CONTAINER_OF_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A fence that the test signals, from the vgem driver. Left alone, it fails after 10 s. */
#ifndef SELFTEST_GATE_H
#define SELFTEST_GATE_H

#include <stdint.h>

struct gate {
	int sync_file;
	int vgem;
	uint32_t fence;
};

int open_vgem(void);
/* Gives a dma-buf of 64 KiB that @vgem exports, and its handle there. */
int vgem_create(int vgem, uint32_t *handle);

struct gate gate_close(void);
void gate_open(const struct gate *gate);

#endif /* SELFTEST_GATE_H */

/* SPDX-License-Identifier: MIT */
/* engine=clocked: the array's input and output stages, around a grid of processing elements. */
#ifndef NPUSIM_CLOCKED_H
#define NPUSIM_CLOCKED_H

#include "array/array.h"

struct npusim_clocked;

/* Takes over the kernels of @array, which has one thread. NULL if there is no memory. */
struct npusim_clocked *npusim_clocked_create(const struct npusim_config *config,
					     struct npusim_array *array);
void npusim_clocked_destroy(struct npusim_clocked *clocked);

/* Stands in for npusim_array_step(). */
enum npu_status npusim_clocked_step(struct npusim_clocked *clocked, struct npusim_mem *mem,
				    struct npusim_progress *progress, uint64_t *counters,
				    bool *done, struct npusim_blame *blame);

#endif /* NPUSIM_CLOCKED_H */

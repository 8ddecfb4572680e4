/* SPDX-License-Identifier: MIT */
/* Between the blocking loop's strips and the grid's operands. */
#ifndef NPUSIM_CLOCKED_PORTS_H
#define NPUSIM_CLOCKED_PORTS_H

#include "array/op.h"
#include "grid.h"

/* In both, @row is the strip's first row, counted through all items. */

/* Copies what a kernel would multiply. */
void npusim_clocked_collect(const struct operands *operands, const struct strip *strip, size_t row);
/* Leaves the grid's sums where a kernel would leave its own. */
void npusim_clocked_deliver(const struct operands *operands, const struct strip *strip, size_t row);

#endif /* NPUSIM_CLOCKED_PORTS_H */

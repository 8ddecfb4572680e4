// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>
#include <stdlib.h>

#include <npu.h>

#include "require.h"

void give_up(const char *file, int line, const char *what)
{
	printf("# %s:%d: %s failed (errno: %m; libnpu: %s)\n", file, line, what, npu_last_error());
	fflush(stdout);
	_exit(EXIT_FAILURE);
}

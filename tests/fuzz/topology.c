// SPDX-License-Identifier: MIT
/* libFuzzer's entry to the reader of SCALE-Sim's topology files. */
#include <stdlib.h>

#include "estimate/topology.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct topology topology = { 0 };

	if (!topology_parse(&topology, (const char *)data, size) && !*topology.error)
		abort();
	topology_free(&topology);
	return 0;
}

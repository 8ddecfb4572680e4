// SPDX-License-Identifier: MIT
/* The device's two text formats: its keys, and fault scripts. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct npusim_config config;
	struct npusim_error error;
	static struct rig *rig;

	if (!rig)
		rig = rig_open("sram-kib=16");
	npusim_configure_text(&config, text, &error);
	npusim_inject(rig->sim, text, &error);
	if (npusim_inject(rig->sim, "clear", &error))
		abort();
	free(text);
	return 0;
}

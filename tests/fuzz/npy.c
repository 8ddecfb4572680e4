// SPDX-License-Identifier: MIT
/* libFuzzer's entry to the .npy reader. */
#include <stdlib.h>

#include "fuzz.h"
#include "npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FILE *file = fmemopen((void *)data, size, "rb");
	char text[NPY_SHAPE_TEXT];
	struct npy npy;

	if (!file)
		return 0;
	/* A stream in memory has no length to check, so a header can ask for any amount. */
	if (npy_open(&npy, file) && npy.count <= size) {
		void *elements = malloc(npy.count * npy.item_size ?: 1);

		npy_shape_text(&npy.shape, text);
		if (elements && npy_read_c_order(&npy, elements))
			for (size_t i = 0; i < npy.count; i++)
				npy_value(&npy, elements, i);
		free(elements);
	}
	fclose(file);
	return 0;
}

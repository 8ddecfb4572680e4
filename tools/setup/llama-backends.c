// SPDX-License-Identifier: MIT
/*
 * Preloaded into Debian's llama.cpp, which is unpacked and not installed. Its ggml would look for
 * the CPU backends under /usr, and complain 30 times or load those of another version.
 */

#include <stdlib.h>

void ggml_backend_load_all(void);
void ggml_backend_load_all_from_path(const char *directory);

void ggml_backend_load_all(void)
{
	ggml_backend_load_all_from_path(getenv("LLAMA_LIB"));
}

/* SPDX-License-Identifier: MIT */
/* Small things that the commands which watch programs have in common. */
#ifndef COMMON_H
#define COMMON_H

#include "command.h"

/* Copies another's text of at most @size bytes, with ? for what could upset a terminal or JSON. */
char *printable(const char *text, size_t size);

/* Makes room for one more element after the @count at *@array, and returns it, zeroed. */
void *append_element(void *array, size_t *count, size_t size);
#define APPEND(array, count) ((typeof(array))append_element(&(array), &(count), sizeof(*(array))))

/* Maps a whole file, or reads it if it cannot be mapped. The memory is never freed. */
const void *load_file(int fd, const char *name, size_t *size);

/* Finds @key in a tsearch() tree, or adds a copy of its @size bytes, and tells if it was new. */
void *intern(void **tree, const void *key, size_t size, int (*compare)(const void *, const void *),
	     bool *is_new);

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif /* COMMON_H */

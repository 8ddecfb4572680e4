// SPDX-License-Identifier: MIT
#include <locale.h>
#include <search.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#include "common.h"

/* What is not a regular file is read into memory, so it must end somewhere. */
#define MAX_STREAM_BYTES ((size_t)1 << 30)
#define READ_BYTES	 ((size_t)1 << 16)

char *printable(const char *text, size_t size)
{
	static bool decodes_utf8;
	char *copy = need(strndup(text, size));

	decodes_utf8 = decodes_utf8 || setlocale(LC_CTYPE, "C.UTF-8");
	for (char *next = copy; *next;) {
		wchar_t character;
		int length = mbtowc(&character, next, MB_CUR_MAX);

		if (length > 0 && iswprint(character))
			next += length;
		else
			*next++ = '?';
	}
	return copy;
}

void *append_element(void *array, size_t *count, size_t size)
{
	char *elements;

	memcpy(&elements, array, sizeof(elements));
	/* The capacity is the next power of two. */
	if (!(*count & (*count - 1))) {
		elements = need(reallocarray(elements, *count ? 2 * *count : 1, size));
		memcpy(array, &elements, sizeof(elements));
	}
	return memset(elements + (*count)++ * size, 0, size);
}

const void *load_file(int fd, const char *name, size_t *size)
{
	char *data = NULL;
	struct stat st;
	ssize_t got;

	if (!fstat(fd, &st) && S_ISREG(st.st_mode) && st.st_size) {
		void *mapped = mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

		*size = st.st_size;
		if (mapped != MAP_FAILED)
			return mapped;
	}
	for (*size = 0; *size <= MAX_STREAM_BYTES; *size += got) {
		data = need(realloc(data, *size + READ_BYTES));
		got = read(fd, data + *size, READ_BYTES);
		if (got < 0)
			err(EXIT_FAILURE, "%s", name);
		if (!got)
			return data;
	}
	die("%s: more than %zu bytes; give a regular file", name, MAX_STREAM_BYTES);
}

void *intern(void **tree, const void *key, size_t size, int (*compare)(const void *, const void *),
	     bool *is_new)
{
	void **node = need(tsearch(key, tree, compare));

	*is_new = *node == key;
	if (*is_new)
		*node = memcpy(host_alloc(1, size), key, size);
	return *node;
}

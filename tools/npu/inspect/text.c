// SPDX-License-Identifier: MIT
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#include "text.h"

/* What is not a regular file is read into memory, so it must end somewhere. */
#define MAX_STREAM_BYTES ((size_t)1 << 30)
#define READ_BYTES	 ((size_t)1 << 16)

bool wants_json;

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	wants_json |= key == 'j';
	return key == 'j' ? 0 : ARGP_ERR_UNKNOWN;
}

static const struct argp_option options[] = {
	{ "json", 'j', .doc = "Print JSON on standard output" },
	{ NULL },
};

static const struct argp argp = { options, parse_option };

const struct argp_child json_option[] = { { &argp }, { NULL } };

static void *need(void *memory)
{
	if (!memory)
		die("out of memory");
	return memory;
}

char *format_text(const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	return need(length < 0 ? NULL : text);
}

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

static struct json_object *put(struct json_object *object, const char *key,
			       struct json_object *value)
{
	json_object_object_add(need(object), key, need(value));
	return value;
}

void put_text(struct json_object *object, const char *key, const char *text)
{
	put(object, key, json_object_new_string(text));
}

void put_count(struct json_object *object, const char *key, uint64_t count)
{
	put(object, key, json_object_new_uint64(count));
}

void put_flag(struct json_object *object, const char *key, bool flag)
{
	put(object, key, json_object_new_boolean(flag));
}

void put_figure(struct json_object *object, const char *key, double figure)
{
	char text[32];

	snprintf(text, sizeof(text), "%.15g", figure);
	if (isfinite(figure))
		put(object, key, json_object_new_double_s(figure, text));
	else
		json_object_object_add(object, key, NULL);
}

struct json_object *put_object(struct json_object *object, const char *key)
{
	return put(object, key, json_object_new_object());
}

struct json_object *put_array(struct json_object *object, const char *key)
{
	return put(object, key, json_object_new_array());
}

struct json_object *push_object(struct json_object *array)
{
	struct json_object *object = need(json_object_new_object());

	json_object_array_add(array, object);
	return object;
}

void write_json(FILE *file, struct json_object *object)
{
	fputs(json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE), file);
	json_object_put(object);
}

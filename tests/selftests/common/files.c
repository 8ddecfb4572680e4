// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "require.h"

const char *first_path(const char *pattern)
{
	static char path[PATH_MAX];
	glob_t found;

	if (glob(pattern, 0, NULL, &found))
		return NULL;
	snprintf(path, sizeof(path), "%s", found.gl_pathv[0]);
	globfree(&found);
	return path;
}

static int open_formatted(int flags, const char *format, va_list arguments)
{
	char path[PATH_MAX];

	vsnprintf(path, sizeof(path), format, arguments);
	return open(path, flags | O_CLOEXEC);
}

int write_text(const char *text, const char *path, ...)
{
	va_list arguments;
	int fd, ret;

	va_start(arguments, path);
	fd = open_formatted(O_WRONLY | O_TRUNC, path, arguments);
	va_end(arguments);
	if (fd < 0)
		return -errno;

	ret = write(fd, text, strlen(text)) < 0 ? -errno : 0;
	close(fd);
	return ret;
}

static const char *read_formatted(const char *path, va_list arguments)
{
	int fd = open_formatted(O_RDONLY, path, arguments);
	static char text[1 << 16];
	size_t length = 0;
	ssize_t count;

	if (fd < 0)
		give_up(__FILE__, __LINE__, path);
	while ((count = read(fd, text + length, sizeof(text) - 1 - length)) > 0)
		length += count;
	REQUIRE(!count);
	close(fd);
	text[length] = '\0';
	return text;
}

const char *read_text(const char *path, ...)
{
	va_list arguments;
	const char *text;

	va_start(arguments, path);
	text = read_formatted(path, arguments);
	va_end(arguments);
	return text;
}

long long read_number(const char *path, ...)
{
	va_list arguments;
	const char *text;

	va_start(arguments, path);
	text = read_formatted(path, arguments);
	va_end(arguments);
	return number_after(text, "");
}

long long number_after(const char *text, const char *key)
{
	const char *found = strstr(text, key);

	if (!found)
		give_up(__FILE__, __LINE__, key);
	return strtoll(found + strlen(key), NULL, 10);
}

long read_proc_value(const char *path, const char *key)
{
	return (long)number_after(read_text("%s", path), key);
}

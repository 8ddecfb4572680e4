// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <npu.h>

#include "error.h"

#define MESSAGE_SIZE 512
/* No structure of ours comes near this, so a larger size is garbage. */
#define MAX_STRUCT_SIZE 4096

static _Thread_local char message[MESSAGE_SIZE];

const char *npu_last_error(void)
{
	return message;
}

static void format_message(const char *format, va_list args)
{
	/* An argument may be the previous message. */
	char text[MESSAGE_SIZE];

	vsnprintf(text, sizeof(text), format, args);
	memcpy(message, text, sizeof(message));
}

void npu_set_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	format_message(format, args);
	va_end(args);
}

void npu_set_system_error(int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	format_message(format, args);
	va_end(args);
	npu_set_error("%s: %s", message, strerror(-err));
}

static int check_struct(const char *op, const void *user, size_t size)
{
	if (!user)
		return npu_fail(-EINVAL, "%s: the structure is NULL", op);
	if (!size || size > MAX_STRUCT_SIZE)
		return npu_fail(-EINVAL, "%s: %zu is not the size of the structure", op, size);
	return 0;
}

static void copy_padded(void *to, size_t to_size, const void *from, size_t from_size)
{
	memset(to, 0, to_size);
	memcpy(to, from, from_size < to_size ? from_size : to_size);
}

int npu_resize_in(const char *op, const void *user, size_t size, void *copy, size_t known)
{
	int err = check_struct(op, user, size);

	if (err)
		return err;
	for (size_t i = known; i < size; i++) {
		if (((const char *)user)[i])
			return npu_fail(-E2BIG, "%s: the option at byte %zu needs a newer libnpu",
					op, i);
	}
	copy_padded(copy, known, user, size);
	return 0;
}

int npu_sized_out(const char *op, void *user, size_t size, const void *ours, size_t known)
{
	int err = check_struct(op, user, size);

	if (!err)
		copy_padded(user, size, ours, known);
	return err;
}

// SPDX-License-Identifier: MIT
#include "tool.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>

void check(int ret)
{
	if (ret < 0)
		die("%s", npu_last_error());
}

void *device_alloc(struct npu_device *dev, size_t count, size_t size)
{
	size_t bytes;
	void *memory;

	if (__builtin_mul_overflow(count, size, &bytes))
		die("%zu times %zu bytes is more than any memory", count, size);
	memory = npu_alloc(dev, bytes);
	if (!memory)
		die("%s", npu_last_error());
	return memory;
}

void *host_alloc(size_t count, size_t size)
{
	void *memory = calloc(count ?: 1, size ?: 1);

	if (!memory)
		die("no memory for %zu times %zu bytes", count, size);
	return memory;
}

void *need(void *memory)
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

double peak_tops(const struct npu_info *info)
{
	return 2e-6 * info->rows * info->cols * info->clock_mhz;
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

double percentile(double *samples, size_t count, unsigned int percent)
{
	qsort(samples, count, sizeof(*samples), compare_doubles);
	return samples[(count * percent + 99) / 100 - 1];
}

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

const struct choice activation_choices[] = {
	{ "none", NPU_ACT_NONE },
	{ "relu", NPU_ACT_RELU },
	{ "gelu", NPU_ACT_GELU },
	{ "silu", NPU_ACT_SILU },
	{ "sigmoid", NPU_ACT_SIGMOID },
	{ "tanh", NPU_ACT_TANH },
	{ "hard-swish", NPU_ACT_HARD_SWISH },
	{ NULL },
};

int parse_choice(const char *option, const char *text, const struct choice *choices)
{
	char names[256] = "";

	for (const struct choice *choice = choices; choice->name; choice++) {
		size_t used = strlen(names);

		if (!strcmp(text, choice->name))
			return choice->value;
		snprintf(names + used, sizeof(names) - used, used ? ", %s" : "%s", choice->name);
	}
	die_usage("%s: '%s' is not one of %s", option, text, names);
}

size_t parse_sizes(const char *option, const char *text, uint32_t *sizes, size_t min, size_t max)
{
	const char *next = text;
	char *end;

	for (size_t count = 0; count < max && isdigit((unsigned char)*next); next = end + 1) {
		unsigned long long size = strtoull(next, &end, 10);

		if (!size || size > UINT32_MAX)
			die_usage("%s: '%s': a size is from 1 to %u", option, text, UINT32_MAX);
		sizes[count++] = size;
		if (!*end && count >= min)
			return count;
		if (tolower((unsigned char)*end) != 'x')
			break;
	}
	if (max == 1)
		die_usage("%s: '%s' is not a positive whole number", option, text);
	if (min == max)
		die_usage("%s: '%s' is not %zu sizes with an x between them", option, text, min);
	die_usage("%s: '%s' is not %zu to %zu sizes with an x between them", option, text, min,
		  max);
}

uint32_t parse_size(const char *option, const char *text)
{
	uint32_t size;

	parse_sizes(option, text, &size, 1, 1);
	return size;
}

void open_npy_stream(struct npy *npy, FILE *file, const char *name)
{
	if (!npy_open(npy, file))
		die("%s: %s", name, npy->error);
	npy->name = name;
}

void open_npy(struct npy *npy, const char *path)
{
	FILE *file = strcmp(path, "-") ? fopen(path, "rbe") : stdin;
	static bool stdin_taken;

	if (!file)
		err(EXIT_FAILURE, "%s", path);
	if (file == stdin && stdin_taken)
		die_usage("only one file can be standard input");
	stdin_taken |= file == stdin;
	open_npy_stream(npy, file, path);
}

void check_npy(const struct npy *npy, bool was_read)
{
	if (!was_read)
		die("%s: %s", npy->name, npy->error);
}

double *read_npy_values(struct npy *npy)
{
	double *values = host_alloc(npy->count, sizeof(*values));
	void *raw = host_alloc(npy->count, npy->item_size);

	check_npy(npy, npy_read_c_order(npy, raw));
	for (size_t i = 0; i < npy->count; i++)
		values[i] = npy_value(npy, raw, i);
	free(raw);
	return values;
}

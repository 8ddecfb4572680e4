// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <math.h>

#include "command.h"

#define LABEL "%-26s"

/* With --json, the fields so far. */
static struct json_object *fields(void)
{
	static struct json_object *object;

	object = object ?: json_object_new_object();
	return object;
}

void report_text(const char *key, const char *label, const char *text)
{
	if (wants_json)
		put_text(fields(), key, text);
	else
		printf(LABEL "%s\n", label, text);
}

void report_count(const char *key, const char *label, uint64_t count, const char *unit)
{
	if (wants_json)
		put_count(fields(), key, count);
	else
		printf(LABEL "%" PRIu64 "%s%s\n", label, count, *unit ? " " : "", unit);
}

void report_bytes(const char *key, const char *label, uint64_t bytes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	double size = (double)bytes / 1024;
	size_t unit = 0;

	if (wants_json || bytes < 1024) {
		report_count(key, label, bytes, "bytes");
		return;
	}
	for (; size >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
		size /= 1024;
	printf(LABEL "%.4g %s\n", label, size, units[unit]);
}

void report_figure(const char *key, const char *label, double figure, const char *unit)
{
	char text[32];

	snprintf(text, sizeof(text), "%.6g", figure);
	if (wants_json)
		put_digits(fields(), key, text);
	else if (isfinite(figure))
		printf(LABEL "%.2f %s\n", label, figure, unit);
}

void report_end(void)
{
	if (!wants_json)
		return;
	write_json(stdout, fields());
	putchar('\n');
}

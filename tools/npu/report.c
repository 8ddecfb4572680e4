// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <math.h>

#include <json.h>

#include "command.h"

#define LABEL "%-26s"

/* The fields so far, or NULL if they are printed as text. */
static struct json_object *object;

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	if (key != 'j')
		return ARGP_ERR_UNKNOWN;
	object = object ?: json_object_new_object();
	if (!object)
		die("no memory for the report");
	return 0;
}

static const struct argp_option options[] = {
	{ "json", 'j', .doc = "Print one JSON object" },
	{ NULL },
};

static const struct argp argp = { options, parse_option };

const struct argp_child report_options[] = { { &argp }, { NULL } };

void report_text(const char *key, const char *label, const char *text)
{
	if (object)
		json_object_object_add(object, key, json_object_new_string(text));
	else
		printf(LABEL "%s\n", label, text);
}

void report_count(const char *key, const char *label, uint64_t count, const char *unit)
{
	if (object)
		json_object_object_add(object, key, json_object_new_uint64(count));
	else
		printf(LABEL "%" PRIu64 "%s%s\n", label, count, *unit ? " " : "", unit);
}

void report_bytes(const char *key, const char *label, uint64_t bytes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	double size = (double)bytes / 1024;
	size_t unit = 0;

	if (object || bytes < 1024) {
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
	if (object)
		json_object_object_add(object, key,
				       isfinite(figure) ? json_object_new_double_s(figure, text) :
							  NULL);
	else if (isfinite(figure))
		printf(LABEL "%.2f %s\n", label, figure, unit);
}

void report_end(void)
{
	if (!object)
		return;
	puts(json_object_to_json_string_ext(object, JSON_C_TO_STRING_SPACED |
							    JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(object);
}

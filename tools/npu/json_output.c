// SPDX-License-Identifier: MIT
#include "json_output.h"

#include <math.h>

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

const struct argp_child report_options[] = { { &argp }, { NULL } };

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

void put_digits(struct json_object *object, const char *key, const char *digits)
{
	double number = strtod(digits, NULL);

	if (isfinite(number))
		put(object, key, json_object_new_double_s(number, digits));
	else
		json_object_object_add(need(object), key, NULL);
}

void put_figure(struct json_object *object, const char *key, double figure)
{
	char text[32];

	snprintf(text, sizeof(text), "%.15g", figure);
	put_digits(object, key, text);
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

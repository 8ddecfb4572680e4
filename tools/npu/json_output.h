/* SPDX-License-Identifier: MIT */
/* --json, and building its output with json-c. Each function exits if memory runs out. */
#ifndef JSON_OUTPUT_H
#define JSON_OUTPUT_H

#include <argp.h>

#include <json.h>

#include "tool.h"

/* The children of an argp that reports: they add --json, which sets @wants_json. */
extern const struct argp_child report_options[];
extern bool wants_json;

void put_text(struct json_object *object, const char *key, const char *text);
void put_count(struct json_object *object, const char *key, uint64_t count);
void put_flag(struct json_object *object, const char *key, bool flag);
/* A number that is not finite becomes null. @digits is one that has been printed already. */
void put_digits(struct json_object *object, const char *key, const char *digits);
void put_figure(struct json_object *object, const char *key, double figure);
struct json_object *put_object(struct json_object *object, const char *key);
struct json_object *put_array(struct json_object *object, const char *key);
/* Adds an empty object to an array. */
struct json_object *push_object(struct json_object *array);

/* Prints @object with no line break, and frees it. */
void write_json(FILE *file, struct json_object *object);

#endif /* JSON_OUTPUT_H */

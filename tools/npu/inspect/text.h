/* SPDX-License-Identifier: MIT */
/* Small things that the commands which watch programs have in common. */
#ifndef TEXT_H
#define TEXT_H

#include <stdbool.h>

#include <json.h>

#include "command.h"

/* Set by the --json of these children of an argp. */
extern bool wants_json;
extern const struct argp_child json_option[];

/* Returns memory from malloc(). */
__attribute__((format(printf, 1, 2))) char *format_text(const char *format, ...);

/* Copies another's text of at most @size bytes, with ? for what could upset a terminal or JSON. */
char *printable(const char *text, size_t size);

/* Makes room for one more element after the @count at *@array, and returns it, zeroed. */
void *append_element(void *array, size_t *count, size_t size);
#define APPEND(array, count) ((typeof(array))append_element(&(array), &(count), sizeof(*(array))))

/* Maps a whole file, or reads it if it cannot be mapped. The memory is never freed. */
const void *load_file(int fd, const char *name, size_t *size);

void put_text(struct json_object *object, const char *key, const char *text);
void put_count(struct json_object *object, const char *key, uint64_t count);
void put_flag(struct json_object *object, const char *key, bool flag);
/* What is not finite becomes null. */
void put_figure(struct json_object *object, const char *key, double figure);
struct json_object *put_object(struct json_object *object, const char *key);
struct json_object *put_array(struct json_object *object, const char *key);
/* Adds an empty object to an array. */
struct json_object *push_object(struct json_object *array);

/* Prints @object with no line break, and frees it. */
void write_json(FILE *file, struct json_object *object);

#endif /* TEXT_H */

// SPDX-License-Identifier: MIT
#include <string.h>

#include "listing.h"

#define LINE_WIDTH   100
#define FIELD_INDENT 8

static size_t nr_listings;

/* Prints the plain members of @object as KEY=VALUE, and each nested object on lines of its own. */
static void print_members(const char *label, struct json_object *object, int indent)
{
	struct json_object_iter member;
	int column = 0, margin = 0;

	json_object_object_foreachC(object, member) {
		const char *value;

		if (json_object_is_type(member.val, json_type_object))
			continue;
		value = json_object_get_string(member.val);
		if (!column)
			column = margin = printf("%*s%s%s", indent, "", label, *label ? ": " : "");
		else if (column + 2 + strlen(member.key) + strlen(value) > LINE_WIDTH)
			column = printf("\n%*s", margin, "") - 1;
		else
			column += printf(" ");
		column += printf(strchr(value, ' ') ? "%s=\"%s\"" : "%s=%s", member.key, value);
	}
	if (column)
		putchar('\n');
	json_object_object_foreachC(object, member) {
		if (json_object_is_type(member.val, json_type_object))
			print_members(member.key, member.val, indent);
	}
}

static void list_command(const struct operation *operation, unsigned int layer, size_t index,
			 bool is_first)
{
	bool is_at_fault = !operation->is_valid && operation->refusal.command == layer;
	struct json_object *entry = json_object_new_object();
	struct json_object *fields = put_object(entry, "fields");
	char *name = operation_name(operation);

	put_fields(fields, &operation->commands[layer]);
	if (wants_json) {
		put_count(entry, "index", index);
		put_text(entry, "operation", name);
		if (is_at_fault)
			put_text(entry, "error", operation->refusal.text);
		fputs(is_first ? "\n" : ",\n", stdout);
		write_json(stdout, entry);
	} else {
		printf("%6zu  %s", index, name);
		if (operation->count > 1)
			printf(", layer %u", layer);
		printf("%s%s\n", is_at_fault ? ": " : "",
		       is_at_fault ? operation->refusal.text : "");
		print_members("", fields, FIELD_INDENT);
		json_object_put(entry);
	}
	free(name);
}

void begin_output(const char *source, struct json_object *about)
{
	if (wants_json) {
		printf("{\"source\":\"%s\",\"about\":", source);
		write_json(stdout, about);
		printf(",\"programs\":[");
	} else {
		print_members(source, about, 0);
		json_object_put(about);
	}
}

void list_program(const char *label, struct json_object *about, const struct npu_command *commands,
		  size_t count, size_t first_index)
{
	struct operation operation;

	if (wants_json) {
		printf("%s\n{\"about\":", nr_listings ? "," : "");
		write_json(stdout, about);
		printf(",\"commands\":[");
	} else {
		if (nr_listings)
			putchar('\n');
		print_members(label, about, 0);
		json_object_put(about);
	}
	nr_listings++;

	for (size_t i = 0; i < count; i += operation.count) {
		decode_operation(&operation, commands + i, count - i);
		for (unsigned int layer = 0; layer < operation.count; layer++)
			list_command(&operation, layer, first_index + i + layer, !i && !layer);
	}
	if (wants_json)
		printf("]}");
}

void end_output(void)
{
	if (wants_json)
		puts("]}");
}

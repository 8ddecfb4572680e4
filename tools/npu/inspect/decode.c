// SPDX-License-Identifier: MIT
/* Every name here comes from the lists in <npu/commands.h>, which also define the structures. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "decode.h"

enum kind {
	KIND_NUMBER,
	KIND_REAL,
	KIND_ADDRESS,
	KIND_FLAGS,
	KIND_RESERVED,
	KIND_OPCODE,
	KIND_ELEMENT,
	KIND_FUNCTION,
	KIND_REQUANTIZER,
	KIND_QUANTIZER,
	KIND_OPERAND,
	KIND_FORMAT,
	KIND_WINDOW,
	KINDS
};

struct field {
	const char *name;
	size_t offset;
	size_t size;
	bool is_signed;
	enum kind kind;
};

/* clang-format off */
#define FIELD(parent, type, name, kind)				\
	{ #name, offsetof(struct parent, name), sizeof(type),	\
	  _Generic(((struct parent *)0)->name, __s16: true, __s32: true, default: false), KIND_##kind },
#define OPERAND_FIELD(...)	FIELD(npu_operand, __VA_ARGS__)
#define FORMAT_FIELD(...)	FIELD(npu_format, __VA_ARGS__)
#define WINDOW_FIELD(...)	FIELD(npu_conv_window, __VA_ARGS__)
#define COMMAND_FIELD(...)	FIELD(npu_command, __VA_ARGS__)
#define CHOICE(name, value, ...) { #name, value },

static const struct field command_fields[] = { NPU_COMMAND_FIELDS(COMMAND_FIELD) { NULL } };

static const struct field *const members[KINDS] = {
	[KIND_OPERAND] = (const struct field[]){ NPU_OPERAND_FIELDS(OPERAND_FIELD) { NULL } },
	[KIND_FORMAT] = (const struct field[]){ NPU_FORMAT_FIELDS(FORMAT_FIELD) { NULL } },
	[KIND_WINDOW] = (const struct field[]){ NPU_WINDOW_FIELDS(WINDOW_FIELD) { NULL } },
};

static const struct choice *const names[KINDS] = {
	[KIND_OPCODE] = (const struct choice[]){ NPU_OPCODES(CHOICE) { NULL } },
	[KIND_ELEMENT] = (const struct choice[]){ NPU_ELEMENTS(CHOICE) { NULL } },
	[KIND_FUNCTION] = (const struct choice[]){ NPU_FUNCTIONS(CHOICE) { NULL } },
	[KIND_REQUANTIZER] = (const struct choice[]){ NPU_REQUANTIZERS(CHOICE) { NULL } },
	[KIND_QUANTIZER] = (const struct choice[]){ NPU_QUANTIZERS(CHOICE) { NULL } },
};

#define STATUS_TEXT(name, value, error, text) [value] = (text),
static const char *const status_texts[] = { NPU_STATUSES(STATUS_TEXT) };
/* clang-format on */

const char *status_text(uint32_t status)
{
	return status < ARRAY_SIZE(status_texts) ? status_texts[status] : "an unknown status";
}

static const char *name_of(enum kind kind, uint64_t value)
{
	for (const struct choice *choice = names[kind]; choice && choice->name; choice++) {
		if ((uint64_t)choice->value == value)
			return choice->name;
	}
	return NULL;
}

/* With as few digits as give the same float back. */
static void put_real(struct json_object *object, const char *key, float real)
{
	char text[32];

	for (int digits = 6; digits <= 9; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, real);
		if (strtof(text, NULL) == real)
			break;
	}
	if (isfinite(real))
		put_figure(object, key, strtod(text, NULL));
	else
		put_text(object, key, text);
}

static void put_field(struct json_object *object, const struct field *field, const char *bytes)
{
	unsigned int unused_bits = 64 - 8 * field->size;
	uint64_t value = 0;
	char text[32];
	float real;

	memcpy(&value, bytes, field->size);
	if (name_of(field->kind, value)) {
		put_text(object, field->name, name_of(field->kind, value));
	} else if (field->kind == KIND_REAL) {
		memcpy(&real, bytes, sizeof(real));
		put_real(object, field->name, real);
	} else if (field->kind == KIND_ADDRESS || field->kind == KIND_FLAGS) {
		snprintf(text, sizeof(text), "%#" PRIx64, value);
		put_text(object, field->name, text);
	} else if (field->is_signed) {
		put_figure(object, field->name,
			   (double)((int64_t)(value << unused_bits) >> unused_bits));
	} else {
		put_count(object, field->name, value);
	}
}

static void put_struct(struct json_object *object, const struct field *fields, const char *base)
{
	static const char zeroes[NPU_COMMAND_SIZE];

	for (const struct field *field = fields; field->name; field++) {
		const char *bytes = base + field->offset;

		if (!memcmp(bytes, zeroes, field->size))
			continue;
		if (members[field->kind])
			put_struct(put_object(object, field->name), members[field->kind], bytes);
		else
			put_field(object, field, bytes);
	}
}

void put_fields(struct json_object *object, const struct npu_command *command)
{
	put_struct(object, command_fields, (const char *)command);
}

void decode_operation(struct operation *operation, const struct npu_command *commands,
		      size_t available)
{
	unsigned int count = 1;

	while (count < available && count < NPU_MAX_CHAIN &&
	       (commands[count - 1].flags & NPU_COMMAND_CHAIN))
		count++;
	operation->commands = commands;
	operation->count = count;
	if (commands[count - 1].flags & NPU_COMMAND_CHAIN) {
		operation->refusal = (struct npusim_refusal){ .command = count - 1,
							      .text = "the chain does not end" };
		operation->is_valid = false;
		return;
	}
	operation->is_valid = !npusim_check_commands(commands, count, operation->shapes,
						     &operation->refusal);
}

static void print_product(FILE *name, const struct operation *operation)
{
	const struct npu_command *first = operation->commands;
	const struct npu_command *last = &first[operation->count - 1];
	const struct npusim_shape *shape = operation->shapes;

	if (operation->count > 1) {
		fprintf(name, "mlp %ux%u", shape->m, first->k);
		for (const struct npu_command *layer = first; layer <= last; layer++)
			fprintf(name, "-%u", layer->n);
	} else {
		fprintf(name, "%s %ux%ux%u", name_of(KIND_OPCODE, first->opcode), shape->m,
			first->n, first->k);
	}
	if (first->opcode == NPU_OP_CONV)
		fprintf(name, " kernel %ux%u", first->window.kernel_h, first->window.kernel_w);
	if (shape->batch > 1)
		fprintf(name, " batch %u", shape->batch);
	fprintf(name, " %s*%s", name_of(KIND_ELEMENT, first->x.type),
		name_of(KIND_ELEMENT, first->format.type ?: first->w.type));
	if (first->format.group)
		fprintf(name, "/%u", first->format.group);
	fprintf(name, "->%s", name_of(KIND_ELEMENT, last->y.type));
}

char *operation_name(const struct operation *operation)
{
	const struct npu_command *first = operation->commands;
	const struct npu_command *last = &first[operation->count - 1];
	char *text = NULL;
	size_t length;
	FILE *name = need(open_memstream(&text, &length));

	if (!operation->is_valid)
		fputs("invalid", name);
	else if (first->opcode == NPU_OP_MATMUL || first->opcode == NPU_OP_CONV)
		print_product(name, operation);
	else if (first->opcode == NPU_OP_PACK)
		fprintf(name, "pack %ux%u %s->%s", first->k, first->n,
			name_of(KIND_ELEMENT, first->w.type),
			name_of(KIND_ELEMENT, first->format.type));
	else
		fprintf(name, "%s %ux%u", name_of(KIND_OPCODE, first->opcode), first->m, first->n);
	if (operation->is_valid && last->activation)
		fprintf(name, " %s", name_of(KIND_FUNCTION, last->activation));
	if (fclose(name))
		die("out of memory");

	for (size_t i = 0; i < length; i++)
		text[i] = tolower(text[i]);
	return text;
}

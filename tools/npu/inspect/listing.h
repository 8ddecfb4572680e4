/* SPDX-License-Identifier: MIT */
/* What npu disasm prints, as text or JSON. */
#ifndef LISTING_H
#define LISTING_H

#include <npu/coredump.h>

#include "decode.h"

/* These frame the output, which can be too large to build first. They free @about. */
void begin_output(const char *source, struct json_object *about);
void list_program(const char *label, struct json_object *about, const struct npu_command *commands,
		  size_t count, size_t first_index);
void end_output(void);

/* All of that for a coredump of @size bytes. Exits if it is damaged. */
void list_dump(const char *path, const struct npu_dump *dump, size_t size);

#endif /* LISTING_H */

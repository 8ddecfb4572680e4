/* SPDX-License-Identifier: MIT */
/* The pieces of device keys and fault scripts. Each returns 0, or -EINVAL and blames @what. */
#ifndef NPUSIM_PARSE_H
#define NPUSIM_PARSE_H

#include <npusim.h>

#define NPUSIM_MAX_TEXT 1024

int npusim_copy_text(const char *what, const char *text, char copy[NPUSIM_MAX_TEXT],
		     struct npusim_error *error);
/* Finds @text among @names, which end with NULL. */
int npusim_parse_name(const char *what, const char *text, const char *const *names, uint32_t *index,
		      struct npusim_error *error);
int npusim_parse_number(const char *what, const char *text, uint32_t min, uint32_t max,
			uint32_t *value, struct npusim_error *error);

#endif /* NPUSIM_PARSE_H */

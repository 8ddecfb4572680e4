// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "parse.h"
#include "util.h"

int npusim_copy_text(const char *what, const char *text, char copy[NPUSIM_MAX_TEXT],
		     struct npusim_error *error)
{
	if (snprintf(copy, NPUSIM_MAX_TEXT, "%s", text) < NPUSIM_MAX_TEXT)
		return 0;
	return npusim_fail(error, EINVAL, "%s may have at most %u characters", what,
			   NPUSIM_MAX_TEXT - 1);
}

int npusim_parse_name(const char *what, const char *text, const char *const *names, uint32_t *index,
		      struct npusim_error *error)
{
	for (*index = 0; names[*index]; ++*index)
		if (!strcmp(names[*index], text))
			return 0;

	npusim_fail(error, EINVAL, "%s '%.30s': use one of", what, text);
	for (size_t i = 0; names[i]; i++) {
		size_t used = strlen(error->text);

		snprintf(error->text + used, sizeof(error->text) - used, "%s %s", i ? "," : "",
			 names[i]);
	}
	return -EINVAL;
}

int npusim_parse_number(const char *what, const char *text, uint32_t min, uint32_t max,
			uint32_t *value, struct npusim_error *error)
{
	char *end;
	unsigned long long number = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || number < min || number > max)
		return npusim_fail(error, EINVAL, "%s '%.30s': use a whole number from %u to %u",
				   what, text, min, max);
	*value = number;
	return 0;
}

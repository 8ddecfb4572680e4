// SPDX-License-Identifier: MIT
/* Device keys whose values are ranges or lists. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "estimate.h"

#define MAX_KEYS 32

/**
 * struct axis - A key and its values.
 * @key: Its name.
 * @values: Each value, as text.
 * @count: Entries in @values.
 * @swept: They were a range or a list.
 */
struct axis {
	const char *key;
	char **values;
	size_t count;
	bool swept;
};

static void __attribute__((noreturn)) die_too_many(void)
{
	die_usage("--device: the sweep is past its limit of %d chips", MAX_CHIPS);
}

static char *joined(char *list, const char *key, const char *value)
{
	char *longer = format_text("%s%s%s=%s", list, *list ? "," : "", key, value);

	free(list);
	return longer;
}

static char *copy_of(const char *text)
{
	return need(strdup(text));
}

static void add_value(struct axis *axis, const char *value)
{
	if (axis->count == MAX_CHIPS)
		die_too_many();
	axis->values[axis->count++] = copy_of(value);
}

/* Takes @prefix and a number from the front of @text, if they are there. */
static bool take(char **text, const char *prefix, uint64_t *number)
{
	size_t length = strlen(prefix);

	if (strncmp(*text, prefix, length) || !isdigit((unsigned char)(*text)[length]))
		return false;
	*number = strtoull(*text + length, text, 10);
	return *number <= UINT32_MAX;
}

static void add_range(struct axis *axis, char *range)
{
	uint64_t first, last, step = 0;
	char *rest = range, text[24];

	if (!take(&rest, "", &first) || !take(&rest, "..", &last) ||
	    (*rest && (!take(&rest, ":", &step) || !step)) || *rest || first > last)
		die_usage(
			"--device: %s=%s: a range rises, as FIRST..LAST, which doubles, or as FIRST..LAST:STEP",
			axis->key, range);
	if (!first && !step)
		die_usage("--device: %s=%s: 0 cannot double; add a :STEP, or write 0/FIRST..LAST",
			  axis->key, range);

	for (uint64_t value = first;; value += step ?: value) {
		snprintf(text, sizeof(text), "%" PRIu64, value < last ? value : last);
		add_value(axis, text);
		if (value >= last)
			return;
	}
}

static bool is_range(const char *value)
{
	return isdigit((unsigned char)*value) && strpbrk(value, ".:-");
}

static struct axis parse_axis(char *setting)
{
	struct axis axis = { strsep(&setting, "="), host_alloc(MAX_CHIPS, sizeof(char *)) };

	if (!setting)
		die_usage("--device: '%s' is not KEY=VALUE; a list of values is written A/B/C",
			  axis.key);
	axis.swept = strchr(setting, '/') || is_range(setting);
	while (setting) {
		char *value = strsep(&setting, "/");

		if (is_range(value))
			add_range(&axis, value);
		else
			add_value(&axis, value);
	}
	return axis;
}

/* The last key changes fastest. */
static void describe_chip(struct chip *chip, size_t index, size_t nr_chips, const struct axis *axes,
			  size_t nr_axes)
{
	char *keys = copy_of("");

	chip->label = copy_of("");
	for (const struct axis *axis = axes; axis < axes + nr_axes; axis++) {
		const char *value;

		nr_chips /= axis->count;
		value = axis->values[index / nr_chips % axis->count];
		keys = joined(keys, axis->key, value);
		if (axis->swept)
			chip->label = joined(chip->label, axis->key, value);
	}
	if (npu_describe(keys, &chip->info))
		die_usage("--device: %s", npu_last_error());
	free(keys);
}

static void describe_node(struct study *study, const char *path)
{
	struct npu_device *dev;

	study->chips = host_alloc(1, sizeof(*study->chips));
	study->chips->label = copy_of("");
	check(npu_open(path, &dev));
	check(npu_get_info(dev, &study->chips->info));
	npu_close(dev);
}

void sweep_chips(struct study *study, const char *keys)
{
	struct axis axes[MAX_KEYS];
	size_t nr_axes = 0;
	char *copy, *rest;

	study->nr_chips = 1;
	if (*keys == '/') {
		describe_node(study, keys);
		return;
	}

	copy = copy_of(keys);
	for (rest = copy; rest;) {
		char *setting = strsep(&rest, ",");

		if (!*setting)
			continue;
		if (nr_axes == MAX_KEYS)
			die_usage("--device: more than %d keys", MAX_KEYS);
		axes[nr_axes] = parse_axis(setting);
		study->swept |= axes[nr_axes].swept;
		study->nr_chips *= axes[nr_axes++].count;
		if (study->nr_chips > MAX_CHIPS)
			die_too_many();
	}

	study->chips = host_alloc(study->nr_chips, sizeof(*study->chips));
	for (size_t i = 0; i < study->nr_chips; i++)
		describe_chip(&study->chips[i], i, study->nr_chips, axes, nr_axes);
	for (struct axis *axis = axes; axis < axes + nr_axes; axis++) {
		while (axis->count)
			free(axis->values[--axis->count]);
		free(axis->values);
	}
	free(copy);
}

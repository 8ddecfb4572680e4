// SPDX-License-Identifier: MIT
/* The device keys, as QEMU's -device and NPU_DEVICE=sim: take them. */
#include <errno.h>
#include <string.h>

#include "parse.h"
#include "util.h"

/* A key sets one field, to a number in a range or to the index of one of @names. */
struct key {
	const char *name;
	const char *help;
	size_t offset;
	uint32_t min, max, step;
	const char *const *names;
};

#define FIELD(name) offsetof(struct npusim_config, name)

static const char *const isa_names[] = {
	[NPUSIM_ISA_AUTO] = "auto",
	[NPUSIM_ISA_PORTABLE] = "portable",
	[NPUSIM_ISA_AVX2] = "avx2",
	[NPUSIM_ISA_AVX512] = "avx512",
	NULL,
};

static const char *const engine_names[] = {
	[NPUSIM_ENGINE_FAST] = "fast",
	[NPUSIM_ENGINE_CLOCKED] = "clocked",
	NULL,
};

static const char *const preset_names[] = { "default", "tpu-v1", NULL };

static const struct npusim_config presets[] = {
	{
		.rows = 128,
		.cols = 128,
		.clock_mhz = 1250,
		.sram_kib = 16384,
		.link_mbps = 32000,
		.weight_buffers = 2,
		.activation_kib = 4096,
		.threads = 1,
	},
	{
		.rows = 256,
		.cols = 256,
		.clock_mhz = 700,
		/* Activations stay on the chip, and reach the array at 256 bytes a cycle. */
		.link_mbps = 256 * 700,
		.weight_mbps = 34000,
		.weight_buffers = 2,
		.activation_kib = 24576,
		.threads = 1,
	},
};

static const struct key keys[] = {
	{ "preset", "the other keys' defaults: default or tpu-v1", .names = preset_names },
	{ "rows", "rows of the array", FIELD(rows), 1, 4096, 1 },
	{ "cols", "columns of the array", FIELD(cols), 1, 4096, 1 },
	{ "clock-mhz", "the array's clock", FIELD(clock_mhz), 1, 100000, 1 },
	{ "sram-kib", "size of the weight SRAM", FIELD(sram_kib), 0, 1 << 20, 4 },
	{ "activation-kib", "size of the activation memory", FIELD(activation_kib), 64, 1 << 20,
	  1 },
	{ "link-mbps", "link bandwidth each way, in MB/s", FIELD(link_mbps), 1, 100000000, 1 },
	{ "weight-mbps", "bandwidth of a separate path for weights, in MB/s; 0 for the link",
	  FIELD(weight_mbps), 0, 100000000, 1 },
	{ "weight-buffers", "weight registers in each processing element", FIELD(weight_buffers), 1,
	  2, 1 },
	{ "threads", "host threads that compute", FIELD(threads), 1, 64, 1 },
	{ "isa", "host instructions to compute with: auto, avx512, avx2 or portable", FIELD(isa),
	  .names = isa_names },
	{ "engine", "fast, or clocked to step every processing element in every cycle",
	  FIELD(engine), .names = engine_names },
};

static const struct key *const preset_key = &keys[0];

bool npusim_describe_key(unsigned int index, const char **name, const char **help)
{
	if (index >= ARRAY_SIZE(keys))
		return false;
	*name = keys[index].name;
	*help = keys[index].help;
	return true;
}

static const struct key *find_key(const char *name, struct npusim_error *error)
{
	const char *names[ARRAY_SIZE(keys) + 1] = { 0 };
	uint32_t index;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		names[i] = keys[i].name;
	return npusim_parse_name("device key", name, names, &index, error) ? NULL : &keys[index];
}

static int parse(const struct key *key, const char *text, uint32_t *value,
		 struct npusim_error *error)
{
	if (key->names)
		return npusim_parse_name(key->name, text, key->names, value, error);
	if (npusim_parse_number(key->name, text, key->min, key->max, value, error))
		return -EINVAL;
	if (*value % key->step)
		return npusim_fail(error, EINVAL, "%s '%u': use a multiple of %u", key->name,
				   *value, key->step);
	return 0;
}

/* Applies the settings that name a preset, or all the others. */
static int apply(struct npusim_config *config, const struct npusim_setting *settings, size_t count,
		 bool preset, struct npusim_error *error)
{
	for (size_t i = 0; i < count; i++) {
		const struct key *key = find_key(settings[i].key, error);
		uint32_t value = 0;

		if (!key)
			return -EINVAL;
		if ((key == preset_key) != preset)
			continue;
		if (parse(key, settings[i].value, &value, error))
			return -EINVAL;
		if (preset)
			*config = presets[value];
		else
			memcpy((char *)config + key->offset, &value, sizeof(value));
	}
	return 0;
}

int npusim_configure(struct npusim_config *config, const struct npusim_setting *settings,
		     size_t count, struct npusim_error *error)
{
	*config = presets[0];
	if (apply(config, settings, count, true, error) ||
	    apply(config, settings, count, false, error))
		return -EINVAL;
	if (!config->weight_mbps)
		config->weight_mbps = config->link_mbps;
	if (config->engine == NPUSIM_ENGINE_CLOCKED)
		config->threads = 1;
	return 0;
}

int npusim_configure_text(struct npusim_config *config, const char *text,
			  struct npusim_error *error)
{
	struct npusim_setting settings[64];
	char copy[NPUSIM_MAX_TEXT], *item, *rest = copy;
	size_t count = 0;

	if (npusim_copy_text("a list of device keys", text, copy, error))
		return -EINVAL;

	while ((item = strsep(&rest, ","))) {
		if (!*item)
			continue;
		if (count == ARRAY_SIZE(settings))
			return npusim_fail(error, EINVAL, "more than %zu device keys", count);
		settings[count].key = strsep(&item, "=");
		settings[count++].value = item ? item : "";
	}
	return npusim_configure(config, settings, count, error);
}

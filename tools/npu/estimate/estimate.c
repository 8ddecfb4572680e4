// SPDX-License-Identifier: MIT
/* npu estimate: what a network would cost a chip, without running it. */
#include "estimate.h"

#include <string.h>

#include "command.h"

enum residency {
	RESIDENT_SHARED,
	RESIDENT_EACH,
	RESIDENT_NONE
};

enum {
	OPTION_CSV = 256,
	OPTION_SVG,
	OPTION_Y_TYPE,
	OPTION_RESIDENT,
	OPTION_ROUND_UP
};

/**
 * struct request - The command line.
 * @study: Receives the layers that --shape gives.
 * @path: The topology file, or NULL.
 * @keys: All the --device options, joined.
 * @svg: Where the roofline goes, or NULL.
 * @print: Prints the result.
 * @type: The type of the weights.
 * @y_type: The type of the results, or 0.
 * @batch: Inputs to each layer.
 * @residency: Which weights are in the SRAM.
 * @round_up: A filter may hang over the image's far edges.
 */
struct request {
	struct study study;
	const char *path;
	char keys[1024];
	const char *svg;
	void (*print)(const struct study *study);
	enum npu_type type;
	enum npu_type y_type;
	uint32_t batch;
	enum residency residency;
	bool round_up;
};

static const struct choice types[] = {
	{ "s8", NPU_S8 },     { "s4", NPU_S4 },	    { "q8_0", NPU_Q8_0 },
	{ "q4_0", NPU_Q4_0 }, { "bf16", NPU_BF16 }, { NULL },
};

static const struct choice y_types[] = {
	{ "s8", NPU_S8 }, { "s32", NPU_S32 }, { "bf16", NPU_BF16 }, { "f32", NPU_F32 }, { NULL },
};

static const struct choice residencies[] = {
	{ "shared", RESIDENT_SHARED },
	{ "each", RESIDENT_EACH },
	{ "none", RESIDENT_NONE },
	{ NULL },
};

static const struct argp_option options[] = {
	{ "shape", 's', "MxNxK", .doc = "A product of MxK and KxN. May be repeated" },
	{ "device", 'd', "KEY=VALUE,...",
	  .doc = "The chip, or a node such as /dev/accel/accel0. A value may be a list A/B/C, a range FIRST..LAST that doubles, or FIRST..LAST:STEP" },
	{ "type", 't', "TYPE",
	  .doc = "The weights: s8 (the default) or s4, with int8 in and out; q8_0 or q4_0, with float32 in and out; or bf16 throughout" },
	{ "y-type", OPTION_Y_TYPE, "TYPE", .doc = "The results instead: s8, s32, bf16 or f32" },
	{ "batch", 'b', "N", .doc = "Inputs that pass through each layer together (1)" },
	{ "resident", OPTION_RESIDENT, "WHICH",
	  .doc = "The weights in the SRAM: shared (the default: layers in order, until it is full), each (every layer has all of it) or none" },
	{ "round-up", OPTION_ROUND_UP,
	  .doc = "Where a stride does not divide, round a convolution's output up, as SCALE-Sim does" },
	{ "json", 'j', .doc = "Print one JSON object" },
	{ "csv", OPTION_CSV, .doc = "Print CSV, a row for each chip and layer" },
	{ "svg", OPTION_SVG, "FILE", .doc = "Also draw a roofline" },
	{ NULL },
};

static void add_shape(struct topology *network, const char *text)
{
	struct layer layer = { 0 };

	parse_sizes("--shape", text, &layer.sizes[DIM_M], 3, 3);
	if (!topology_add(network, text, layer))
		die("%s", network->error);
}

static void add_keys(struct request *request, const char *keys)
{
	size_t used = strlen(request->keys), room = sizeof(request->keys) - used;

	if ((size_t)snprintf(request->keys + used, room, "%s%s", used ? "," : "", keys) >= room)
		die_usage("--device: the keys are past their limit of %zu bytes",
			  sizeof(request->keys) - 1);
}

static void choose_format(struct request *request, void (*print)(const struct study *study))
{
	if (request->print != print_table && request->print != print)
		die_usage("give --json or --csv, not both");
	request->print = print;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case 's':
		add_shape(&request->study.network, arg);
		return 0;
	case 'd':
		add_keys(request, arg);
		return 0;
	case 't':
		request->type = parse_choice("--type", arg, types);
		return 0;
	case OPTION_Y_TYPE:
		request->y_type = parse_choice("--y-type", arg, y_types);
		return 0;
	case 'b':
		request->batch = parse_size("--batch", arg);
		return 0;
	case OPTION_RESIDENT:
		request->residency = parse_choice("--resident", arg, residencies);
		return 0;
	case OPTION_ROUND_UP:
		request->round_up = true;
		return 0;
	case 'j':
	case OPTION_CSV:
		choose_format(request, key == 'j' ? print_json : print_csv);
		return 0;
	case OPTION_SVG:
		request->svg = arg;
		return 0;
	case ARGP_KEY_ARG:
		if (request->path)
			return ARGP_ERR_UNKNOWN;
		request->path = arg;
		return 0;
	case ARGP_KEY_END:
		if (!request->path == !request->study.network.count)
			argp_error(state, "give either a topology file or --shape");
		if (request->svg && !strcmp(request->svg, "-") && request->print != print_table)
			argp_error(state, "--svg and the report cannot share standard output");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static void read_topology(struct topology *network, const char *path)
{
	FILE *file = strcmp(path, "-") ? fopen(path, "rbe") : stdin;
	char *text = host_alloc(TOPOLOGY_MAX_BYTES + 1, 1);
	size_t size = file ? fread(text, 1, TOPOLOGY_MAX_BYTES + 1, file) : 0;

	if (!file || ferror(file))
		err(EXIT_FAILURE, "%s", path);
	if (!topology_parse(network, text, size))
		die("%s: %s", path, network->error);
	fclose(file);
	free(text);
}

/* A size too large for a descriptor becomes one that libnpu refuses by name. */
static uint32_t times(uint32_t a, uint32_t b)
{
	uint32_t product;

	return __builtin_mul_overflow(a, b, &product) ? UINT32_MAX : product;
}

static struct npu_window window_of(const struct layer *layer, bool round_up)
{
	const uint32_t *sizes = layer->sizes;
	struct npu_window window = {
		.height = sizes[DIM_HEIGHT],
		.width = sizes[DIM_WIDTH],
		.kernel_h = sizes[DIM_FILTER_HEIGHT],
		.kernel_w = sizes[DIM_FILTER_WIDTH],
		.stride_h = sizes[DIM_STRIDE_HEIGHT],
		.stride_w = sizes[DIM_STRIDE_WIDTH],
		.groups = layer->depthwise ? sizes[DIM_CHANNELS] : 1,
	};

	/* Topologies write a product as a filter as wide as the image, and wider than a kernel may be. */
	if (window.kernel_w == window.width) {
		window.kernel_w = 1;
		window.width = 1;
	}
	if (round_up && window.kernel_h <= window.height && window.kernel_w <= window.width) {
		window.pad_bottom = window.stride_h - 1;
		window.pad_right = window.stride_w - 1;
	}
	return window;
}

static int estimate_layer(const struct request *request, const struct layer *layer,
			  const struct npu_info *info, uint64_t resident_bytes,
			  struct npu_stats *cost)
{
	bool blocks = request->type == NPU_Q8_0 || request->type == NPU_Q4_0;
	enum npu_type x_type = blocks ? NPU_F32 : request->type == NPU_BF16 ? NPU_BF16 : NPU_S8;
	const uint32_t *sizes = layer->sizes;
	struct npu_weights_desc weights = { request->type, sizes[DIM_K], sizes[DIM_N] };
	struct npu_conv2d_desc desc = {
		.matmul = { .m = sizes[DIM_M],
			    .batch = request->batch,
			    .x.type = x_type,
			    .y.type = request->y_type ?: x_type },
	};

	if (sizes[DIM_M])
		return npu_estimate_matmul(info, &desc.matmul, &weights, resident_bytes, cost);

	desc.window = window_of(layer, request->round_up);
	weights.k = times(times(sizes[DIM_FILTER_HEIGHT], sizes[DIM_FILTER_WIDTH]),
			  layer->depthwise ? 1 : sizes[DIM_CHANNELS]);
	weights.n = times(sizes[DIM_FILTERS], desc.window.groups);
	return npu_estimate_conv2d(info, &desc, &weights, resident_bytes, cost);
}

static void add_cost(struct npu_stats *total, const struct npu_stats *cost)
{
	for (const struct counter *counter = counters; counter->name; counter++) {
		uint64_t *sum = (uint64_t *)((char *)total + counter->offset);

		if (__builtin_add_overflow(*sum, counter_of(cost, counter), sum))
			die("the network's %s does not fit 64 bits", counter->name);
	}
}

static void estimate_network(const struct request *request, struct chip *chip)
{
	const struct topology *network = &request->study.network;
	uint64_t room = request->residency == RESIDENT_NONE ? 0 : chip->info.sram_bytes;

	chip->costs = host_alloc(network->count, sizeof(*chip->costs));
	for (size_t i = 0; i < network->count; i++) {
		const struct layer *layer = &network->layers[i];

		if (estimate_layer(request, layer, &chip->info, room, &chip->costs[i])) {
			if (layer->line)
				die("%s: line %zu, %s: %s", request->path, layer->line, layer->name,
				    npu_last_error());
			die("%s: %s", layer->name, npu_last_error());
		}
		if (request->residency == RESIDENT_SHARED)
			room -= chip->costs[i].weight_sram_bytes;
		add_cost(&chip->total, &chip->costs[i]);
	}
}

void estimate_command(int argc, char **argv)
{
	static const struct argp argp = {
		options,
		parse_option,
		"TOPOLOGY.csv\n--shape MxNxK",
		"Predict the cycles and energy of a network, without a device. All figures are modelled.\v"
		"The topology is in SCALE-Sim's GEMM or convolution format; - is standard input. Example:\n\n"
		"  npu estimate resnet.csv --device rows=32..256,sram-kib=0/16384 --svg roof.svg",
	};
	static struct request request = { .print = print_table, .type = NPU_S8, .batch = 1 };
	struct study *study = &request.study;

	argp_parse(&argp, argc, argv, 0, NULL, &request);
	sweep_chips(study, request.keys);
	if (request.path)
		read_topology(&study->network, request.path);
	if (study->network.count > MAX_COSTS / study->nr_chips)
		die("%zu layers on %zu chips are past the limit of %d results",
		    study->network.count, study->nr_chips, MAX_COSTS);
	study->peak_share = request.type == NPU_BF16 ? 0.5 : 1;

	for (size_t i = 0; i < study->nr_chips; i++)
		estimate_network(&request, &study->chips[i]);
	if (request.svg)
		draw_roofline(study, request.svg);
	if (!request.svg || strcmp(request.svg, "-"))
		request.print(study);
}

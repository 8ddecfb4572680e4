// SPDX-License-Identifier: MIT
/* npu bench: wall time as an application sees it, with the results checked afterwards. */
#include <math.h>
#include <string.h>

#include <xf86drm.h>

#include "command.h"
#include "workload.h"

#define MAX_SECONDS	3600
#define MAX_LAYERS	8
#define CHECKED_SAMPLES 32
/* The length of the program that shows what one more operation costs. */
#define LONG_PROGRAM 257

struct settings {
	const char *shape;
	const char *type;
	const char *options;
	double seconds;
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct settings *settings = state->input;
	char *end;

	switch (key) {
	case 's':
		settings->shape = arg;
		break;
	case 't':
		settings->type = arg;
		break;
	case 'w':
		settings->options = arg;
		break;
	case 'S':
		settings->seconds = strtod(arg, &end);
		if (*end || !(settings->seconds > 0 && settings->seconds <= MAX_SECONDS))
			die_usage("--seconds: '%s' is not a number above 0 and up to %d", arg,
				  MAX_SECONDS);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

/* Parses --seconds and, if there is a default @shape, the other options. */
static struct settings parse_settings(int argc, char **argv, const char *doc, const char *shape)
{
	static const struct argp_option options[] = {
		{ "shape", 's', "SHAPE", 0, "The sizes, with an x between them" },
		{ "type", 't', "TYPE", 0,
		  "The weights: s8 (the default), u8, s4 or u4, with uint8 in and int32 out; bf16, f16 or f32, with the same in and float out; or q8_0, q4_0, q5_0, q4_k, q5_k or q6_k, with float in and out" },
		{ "with", 'w', "OPTION,...", 0,
		  "x=TYPE, y=TYPE, zero=N and w-zero=N (the zero points of x and w), bias, act=NAME, relu6, table (look the activation up), gemmlowp, accumulate, batch=N, gap=N (elements after each row), xt (x is transposed), kn (w is not), ordinary (w is not packed), and a convolution's step=N, dilation=N and groups=N" },
		{ "seconds", 'S', "SECONDS", 0, "How long to measure each figure (0.5)" },
		{ NULL },
	};
	struct argp argp = { shape ? options : &options[3], parse_option, NULL, doc,
			     report_options };
	struct settings settings = { shape, "s8", "", MEASURE_SECONDS };

	argp_parse(&argp, argc, argv, 0, NULL, &settings);
	return settings;
}

static struct npu_device *open_and_report(void)
{
	struct npu_device *dev;
	struct npu_info info;

	check(npu_open(NULL, &dev));
	check(npu_get_info(dev, &info));
	report_text("device", "device", info.name);
	return dev;
}

static void report_speed(const struct settings *settings, bool conv)
{
	unsigned int repeats = 1;
	struct npu_device *dev;
	struct workload work;
	double seconds;

	workload_describe(&work, conv, settings->type, settings->shape, settings->options);
	dev = open_and_report();
	seconds = workload_time(dev, &work, &repeats, 0, settings->seconds);
	npu_close(dev);
	report_text("shape", "shape", settings->shape);
	report_text("type", "type", settings->type);
	report_figure("job_us", "one job", seconds * 1e6, "us (wall time, median)");
	report_figure("gops", "speed", workload_gops(&work, seconds), "GOP/s (wall time, median)");
	report_end();
}

static void bench_matmul(int argc, char **argv)
{
	struct settings settings = parse_settings(
		argc, argv, "Time a product with packed weights. SHAPE is MxNxK (512x4096x4096).",
		"512x4096x4096");

	report_speed(&settings, false);
}

static void bench_conv(int argc, char **argv)
{
	struct settings settings = parse_settings(
		argc, argv,
		"Time a convolution of one square image, padded to keep its size. SHAPE is SIDExFILTERSxCHANNELSxKERNEL (56x64x64x3).",
		"56x64x64x3");

	report_speed(&settings, true);
}

/**
 * struct network - A fused int8 network to be timed.
 * @count: Layers.
 * @layers: Their operations. Each makes uint8 of uint8.
 * @weights: Their weights, KxN.
 * @scales: The scale of each matrix.
 */
struct network {
	size_t count;
	struct npu_matmul_desc layers[MAX_LAYERS];
	int8_t *weights[MAX_LAYERS];
	float scales[MAX_LAYERS];
};

static void add_layer(struct npu_device *dev, struct network *network, uint32_t k, uint32_t n)
{
	struct npu_matmul_desc *layer = &network->layers[network->count];
	int8_t *data = device_alloc(dev, k, n);
	/* A power of two requantizes exactly. This one keeps the activations spread out. */
	struct npu_weights_desc weights = { NPU_S8, k, n, .data = data,
					    .scale = exp2f(-rintf(log2f(64 * sqrtf((float)k)))) };

	fill_random(data, (size_t)k * n);
	*layer = (struct npu_matmul_desc){ .k = k,
					   .n = n,
					   .y.type = NPU_U8,
					   .activation = NPU_ACT_RELU };
	check(npu_weights_create(dev, &weights, &layer->weights));
	network->scales[network->count] = weights.scale;
	network->weights[network->count++] = data;
}

static void check_sample(const struct network *network, size_t sample)
{
	const struct npu_matmul_desc *first = network->layers, *last = first + network->count - 1;
	const uint8_t *x = (const uint8_t *)first->x.data + sample * first->k;
	uint8_t *y = NULL;

	for (size_t i = 0; i < network->count; i++) {
		const struct npu_matmul_desc *layer = &network->layers[i];
		uint8_t *next = host_alloc(layer->n, 1);

		for (size_t col = 0; col < layer->n; col++) {
			int64_t sum = 0;

			for (size_t row = 0; row < layer->k; row++)
				sum += x[row] * network->weights[i][row * layer->n + col];
			next[col] = fminf(fmaxf(rintf((float)sum * network->scales[i]), 0),
					  UINT8_MAX);
		}
		free(y);
		x = y = next;
	}
	if (memcmp(x, (uint8_t *)last->y.data + sample * last->n, last->n))
		die("wrong result for sample %zu", sample);
	free(y);
}

static void bench_mlp(int argc, char **argv)
{
	struct settings settings = parse_settings(
		argc, argv,
		"Time a fused int8 network with ReLU. SHAPE is the number of samples, then the widths from input to output (1000000x48x64x48x32x16).",
		"1000000x48x64x48x32x16");
	uint32_t sizes[MAX_LAYERS + 2];
	size_t count = parse_sizes("--shape", settings.shape, sizes, 3, ARRAY_SIZE(sizes)) - 2;
	struct network network = { 0 };
	struct npu_program *program;
	struct npu_device *dev;
	double seconds;
	void *x;

	if (strcmp(settings.type, "s8"))
		die_usage("--type: only s8 networks can be timed");
	if (*settings.options)
		die_usage("--with: a network takes no options");
	dev = open_and_report();
	for (size_t i = 0; i < count; i++)
		add_layer(dev, &network, sizes[i + 1], sizes[i + 2]);
	x = device_alloc(dev, sizes[0], sizes[1]);
	fill_random(x, (size_t)sizes[0] * sizes[1]);
	network.layers[0].m = sizes[0];
	network.layers[0].x = (struct npu_input){ x, NPU_U8 };
	network.layers[count - 1].y.data = device_alloc(dev, sizes[0], sizes[count + 1]);

	check(npu_program_create(dev, &program));
	check(npu_record_mlp(program, network.layers, count));
	seconds = measure(run_program, program, settings.seconds);
	for (size_t i = 0; i <= CHECKED_SAMPLES; i++)
		check_sample(&network, i * (sizes[0] - 1) / CHECKED_SAMPLES);
	npu_close(dev);

	report_text("shape", "shape", settings.shape);
	report_figure("job_us", "one job", seconds * 1e6, "us (wall time, median)");
	report_figure("msamples_per_s", "speed", sizes[0] / seconds / 1e6,
		      "million samples a second (wall time, median)");
	report_end();
}

/* The cheapest call that reaches the DRM core: it returns a constant. */
static void null_ioctl(void *fd)
{
	struct drm_get_cap cap = { .capability = DRM_CAP_TIMESTAMP_MONOTONIC };

	if (drmIoctl(*(int *)fd, DRM_IOCTL_GET_CAP, &cap))
		err(EXIT_FAILURE, "the null ioctl");
}

static void bench_latency(int argc, char **argv)
{
	struct settings settings = parse_settings(
		argc, argv,
		"Time a 1x64x64 int8 job from submit to result, one more such product in a long program, and an ioctl that does nothing.",
		NULL);
	struct npu_device *dev = open_and_report();
	double round_trip, long_job, null = NAN;
	unsigned int one = 1, many = LONG_PROGRAM;
	int fd = npu_device_fd(dev);
	struct workload work;

	workload_describe(&work, false, "s8", "1x64x64", "");
	round_trip = workload_time(dev, &work, &one, 0, settings.seconds);
	long_job = workload_time(dev, &work, &many, 0, settings.seconds);
	if (fd >= 0)
		null = measure(null_ioctl, &fd, settings.seconds);
	npu_close(dev);

	report_figure("round_trip_us", "round trip", round_trip * 1e6, "us (wall time, median)");
	report_figure("extra_matmul_us", "one more product",
		      (long_job - round_trip) / (LONG_PROGRAM - 1) * 1e6, "us (wall time, median)");
	report_figure("null_ioctl_us", "null ioctl", null * 1e6, "us (wall time, median)");
	report_end();
}

void bench_command(int argc, char **argv)
{
	static const struct command commands[] = {
		{ "matmul", "time one shape of product", bench_matmul },
		{ "conv", "time one shape of convolution", bench_conv },
		{ "mlp", "time a fused network", bench_mlp },
		{ "latency", "time a round trip, beside a null ioctl", bench_latency },
		{ NULL },
	};

	run_command(commands, "Measure the device by the wall clock.", argc, argv);
}

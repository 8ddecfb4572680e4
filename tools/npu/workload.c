// SPDX-License-Identifier: MIT
/* Describes work from a command line, and holds the stopwatch. */
#include "workload.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define MAX_SAMPLES 4096
#define MIN_SAMPLES 5
/* Reading an emulated clock takes microseconds, so short calls are timed in batches this long. */
#define BATCH_SECONDS 500e-6

#define MAX_BYTES 0x1p60

const struct choice workload_types[] = {
	{ "s8", NPU_S8 },     { "q8_0", NPU_Q8_0 },
	{ "q4_0", NPU_Q4_0 }, { "bf16", NPU_BF16 },
	{ "s4", NPU_S4 },     { "f16", NPU_F16 },
	{ "f32", NPU_F32 },   { "q5_0", NPU_Q5_0 },
	{ "q4_k", NPU_Q4_K }, { "q5_k", NPU_Q5_K },
	{ "q6_k", NPU_Q6_K }, { "u8", NPU_U8 },
	{ "u4", NPU_U4 },     { NULL },
};

const struct storage workload_storage[] = {
	[NPU_S8] = { 1, 1 },	   [NPU_U8] = { 1, 1 },	      [NPU_S32] = { 1, 4 },
	[NPU_F32] = { 1, 4 },	   [NPU_F16] = { 1, 2 },      [NPU_BF16] = { 1, 2 },
	[NPU_S4] = { 2, 1 },	   [NPU_Q8_0] = { 32, 34 },   [NPU_Q4_0] = { 32, 18 },
	[NPU_Q5_0] = { 32, 22 },   [NPU_Q4_K] = { 256, 144 }, [NPU_Q5_K] = { 256, 176 },
	[NPU_Q6_K] = { 256, 210 }, [NPU_U4] = { 2, 1 },
};

static void set_option(struct workload *work, const char *key, const char *value)
{
	static const struct choice types[] = {
		{ "s8", NPU_S8 },   { "u8", NPU_U8 },	  { "s32", NPU_S32 }, { "f32", NPU_F32 },
		{ "f16", NPU_F16 }, { "bf16", NPU_BF16 }, { NULL },
	};
	const struct {
		const char *key;
		uint32_t *size;
		bool *flag;
	} options[] = {
		{ "batch", &work->batch },
		{ "gap", &work->gap },
		{ "step", &work->step },
		{ "dilation", &work->dilation },
		{ "groups", &work->groups },
		{ "zero", &work->x_zero },
		{ "w-zero", &work->w_zero },
		{ "table", NULL, &work->tabled },
		{ "xt", NULL, &work->x.transposed },
		{ "ordinary", NULL, &work->ordinary },
		{ "bias", NULL, &work->biased },
		{ "accumulate", NULL, &work->accumulate },
		{ "gemmlowp", NULL, &work->gemmlowp },
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (strcmp(key, options[i].key) != 0 || (options[i].flag && *value))
			continue;
		if (options[i].size)
			*options[i].size = parse_size(key, value);
		else
			*options[i].flag = true;
		return;
	}
	if (!strcmp(key, "x"))
		work->x.type = parse_choice(key, value, types);
	else if (!strcmp(key, "y"))
		work->y.type = parse_choice(key, value, types);
	else if (!strcmp(key, "act"))
		work->activation = parse_choice(key, value, activation_choices);
	else if (!strcmp(key, "relu6") && !*value)
		work->activation = NPU_ACT_CLAMP;
	else if (!strcmp(key, "kn") && !*value)
		work->w.transposed = false;
	else
		die_usage("--with: '%s' is no option, or takes no value", key);
}

static void set_options(struct workload *work, const char *options)
{
	char *text = strcpy(host_alloc(strlen(options) + 1, 1), options), *rest = text;

	while (rest && *rest) {
		char *value = strsep(&rest, ","), *key = strsep(&value, "=");

		set_option(work, key, value ? value : "");
	}
	free(text);
}

static void lay_out(struct operand *operand, uint32_t items, uint32_t rows, uint32_t columns,
		    uint32_t gap)
{
	struct storage storage = workload_storage[operand->type];
	size_t length = operand->transposed ? rows : columns;

	operand->rows = operand->transposed ? columns : rows;
	operand->stride = howmany(length + gap, storage.elements) * storage.bytes;
	if ((double)items * operand->rows * (double)operand->stride > MAX_BYTES)
		die("--shape: the operands are larger than any memory");
	operand->bytes = (size_t)items * operand->rows * operand->stride;
}

void workload_lay_out(struct workload *work)
{
	bool plain = workload_storage[work->x.type].bytes == 1 && !is_float(work->w.type);
	float typical = sqrtf((float)work->k) *
			(workload_storage[work->w.type].elements == 2 ? 0x1p9f : 0x1p13f);

	lay_out(&work->x, work->batch, work->side ? work->side * work->side : work->m,
		work->channels, work->gap);
	lay_out(&work->w, work->ordinary ? work->batch : 1, work->k, work->n,
		work->ordinary ? work->gap : 0);
	lay_out(&work->y, work->batch, work->m, work->n, work->gap);
	work->bias.type = plain ? NPU_S32 : NPU_F32;
	lay_out(&work->bias, work->biased, 1, work->n, 0);
	work->table.type = work->y.type;
	lay_out(&work->table, work->tabled, 1, UINT8_MAX + 1, 0);

	/* A power of two is exact. This one brings the sums to where activations bend. */
	work->w_scale = 1;
	if (work->y.type != NPU_S32 && !is_gguf(work->w.type) &&
	    (work->activation || work->y.type != NPU_F32))
		work->w_scale = exp2f(-rintf(log2f(typical)));
	work->y_scale = workload_storage[work->y.type].bytes == 1 ? 0x1p-4f : 1;
}

static void describe_window(struct workload *work, const uint32_t *sizes)
{
	uint32_t pixels;

	work->side = sizes[0];
	work->kernel = sizes[3];
	if (work->kernel % 2 == 0)
		die_usage("--shape: the side of the kernel must be odd");
	if (work->channels % work->groups || work->n % work->groups)
		die_usage("--with: groups must divide the filters and the channels");
	if (__builtin_mul_overflow(work->side, work->side, &pixels) ||
	    __builtin_mul_overflow(work->kernel, work->kernel, &work->k) ||
	    __builtin_mul_overflow(work->k, work->channels / work->groups, &work->k))
		die_usage("--shape: the image or the kernel is too large");
	work->out_side = (work->side - 1) / work->step + 1;
	work->m = work->out_side * work->out_side;
}

void workload_describe(struct workload *work, bool conv, const char *type, const char *shape,
		       const char *options)
{
	enum npu_type w = parse_choice("--type", type, workload_types);
	uint32_t sizes[4];

	parse_sizes("--shape", shape, sizes, 3 + conv, 3 + conv);
	*work = (struct workload){
		.m = sizes[0],
		.n = sizes[1],
		.k = sizes[2],
		.channels = sizes[2],
		.batch = 1,
		.step = 1,
		.dilation = 1,
		.groups = 1,
		.x.type = is_float(w) ? w :
			  is_gguf(w)  ? NPU_F32 :
					NPU_U8,
		.w = { .type = w, .transposed = true },
		.y.type = is_float(w) || is_gguf(w) ? NPU_F32 : NPU_S32,
	};
	set_options(work, options);
	if (conv)
		describe_window(work, sizes);
	else if (work->step > 1 || work->dilation > 1 || work->groups > 1)
		die_usage("--with: step, dilation and groups are for convolutions");
	if (is_gguf(w) && work->k % workload_storage[w].elements)
		die_usage("--shape: GGUF blocks need K to be a multiple of %d",
			  workload_storage[w].elements);
	if (work->tabled && workload_storage[work->y.type].bytes != 1)
		die_usage("--with: a table needs y=s8 or y=u8");
	if (is_gguf(w) && !work->w.transposed)
		die_usage("--with: GGUF blocks cannot be stored as kn");
	workload_lay_out(work);
}

void workload_parse(struct workload *work, char *text)
{
	const char *words[4];

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = strsep(&text, " ") ?: "";
	workload_describe(work, !strcmp(words[0], "conv"), words[1], words[2], words[3]);
}

double workload_gops(const struct workload *work, double seconds)
{
	return 2e-9 * work->batch * work->m * work->n * work->k / seconds;
}

static double time_batch(void (*run)(void *context), void *context, unsigned int calls)
{
	double start = now();

	for (unsigned int i = 0; i < calls; i++)
		run(context);
	return now() - start;
}

double measure(void (*run)(void *context), void *context, double seconds)
{
	double batch_seconds = MAX(BATCH_SECONDS, seconds / MAX_SAMPLES);
	double samples[MAX_SAMPLES], end = now() + seconds / 5;
	unsigned int calls = 1;
	size_t count = 0;

	/* Warming up also finds how many calls make a batch. */
	do {
		if (time_batch(run, context, calls) < batch_seconds)
			calls *= 2;
	} while (now() < end);

	end = now() + seconds;
	while (count < MIN_SAMPLES || (count < MAX_SAMPLES && now() < end))
		samples[count++] = time_batch(run, context, calls) / calls;
	return percentile(samples, count, 50);
}

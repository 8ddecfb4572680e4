// SPDX-License-Identifier: MIT
/* usage: onednn SECONDS WORK... oneDNN on the work of `npu bench`. */
#include <string.h>

#include <dnnl.h>
#include <dnnl_debug.h>

#include "workload.h"

#define DNNL(call) check_status(call, #call)

static dnnl_engine_t engine;
static dnnl_stream_t stream;

/* A primitive, and the one that converts its input first, if one does. */
struct operation {
	dnnl_primitive_t primitive;
	int num_args;
	dnnl_exec_arg_t args[8];
	struct operation *before;
};

/* The operands as the workload has them, and x and w as oneDNN is to multiply them. */
struct layouts {
	dnnl_memory_desc_t x;
	dnnl_memory_desc_t w;
	dnnl_memory_desc_t y;
	dnnl_memory_desc_t bias;
	dnnl_memory_desc_t source;
	dnnl_memory_desc_t weights;
};

static const dnnl_data_type_t types[] = {
	[NPU_S8] = dnnl_s8,   [NPU_U8] = dnnl_u8,   [NPU_S32] = dnnl_s32,
	[NPU_F32] = dnnl_f32, [NPU_F16] = dnnl_f16, [NPU_BF16] = dnnl_bf16,
};

static void check_status(dnnl_status_t status, const char *call)
{
	if (status != dnnl_success)
		die("%s: %s", call, dnnl_status2str(status));
}

static dnnl_memory_desc_t describe(int ndims, const dnnl_dims_t dims, enum npu_type type,
				   dnnl_format_tag_t layout)
{
	dnnl_memory_desc_t desc;

	DNNL(dnnl_memory_desc_create_with_tag(&desc, ndims, dims, types[type], layout));
	return desc;
}

/* @operand's layout with elements of @type. @dims are items, rows and columns. */
static dnnl_memory_desc_t describe_matrix(int ndims, const dnnl_dims_t dims,
					  const struct operand *operand, enum npu_type type)
{
	dnnl_dim_t stride = operand->stride / workload_storage[operand->type].bytes;
	dnnl_dims_t strides = { stride * operand->rows, operand->transposed ? 1 : stride,
				operand->transposed ? stride : 1 };
	dnnl_memory_desc_t desc;

	DNNL(dnnl_memory_desc_create_with_strides(&desc, ndims, dims + 3 - ndims, types[type],
						  strides + 3 - ndims));
	return desc;
}

/* The type in which the NPU would multiply @type. */
static enum npu_type multiplied(const struct workload *work, enum npu_type type)
{
	if (is_float(work->w.type))
		return NPU_BF16;
	return is_float(type) ? NPU_S8 : type;
}

static dnnl_memory_t add_argument(struct operation *op, int arg, const_dnnl_memory_desc_t desc)
{
	dnnl_exec_arg_t *slot = &op->args[op->num_args++];

	slot->arg = arg;
	DNNL(dnnl_memory_create(&slot->memory, desc, engine, DNNL_MEMORY_ALLOCATE));
	return slot->memory;
}

static void *data_of(dnnl_memory_t memory)
{
	void *data;

	DNNL(dnnl_memory_get_data_handle(memory, &data));
	return data;
}

/* Makes @reorder fill @to from memory laid out as @from, and returns that memory's data. */
static void *plan_reorder(struct operation *reorder, const_dnnl_memory_desc_t from,
			  dnnl_memory_t to)
{
	void *data = data_of(add_argument(reorder, DNNL_ARG_FROM, from));
	const_dnnl_memory_desc_t desc;
	dnnl_primitive_desc_t plan;

	DNNL(dnnl_memory_get_memory_desc(to, &desc));
	DNNL(dnnl_reorder_primitive_desc_create(&plan, from, engine, desc, engine, NULL));
	DNNL(dnnl_primitive_create(&reorder->primitive, plan));
	reorder->args[reorder->num_args++] = (dnnl_exec_arg_t){ DNNL_ARG_TO, to };
	return data;
}

static void execute(void *context)
{
	struct operation *op = context;

	if (op->before)
		execute(op->before);
	DNNL(dnnl_primitive_execute(op->primitive, stream, op->num_args, op->args));
	DNNL(dnnl_stream_wait(stream));
}

static void *add_scalar(struct operation *op, int arg, enum npu_type type)
{
	return data_of(add_argument(op, arg, describe(1, (dnnl_dims_t){ 1 }, type, dnnl_a)));
}

static void add_scale(struct operation *op, dnnl_primitive_attr_t stages, int arg, float scale)
{
	if (scale == 1)
		return;
	DNNL(dnnl_primitive_attr_set_scales_mask(stages, arg, 0));
	*(float *)add_scalar(op, DNNL_ARG_ATTR_SCALES | arg, NPU_F32) = scale;
}

static dnnl_primitive_attr_t plan_stages(struct operation *op, const struct workload *work)
{
	static const struct {
		dnnl_alg_kind_t kind;
		float alpha, beta;
	} functions[] = {
		[NPU_ACT_RELU] = { dnnl_eltwise_relu },
		[NPU_ACT_CLAMP] = { dnnl_eltwise_clip, WORKLOAD_MIN, WORKLOAD_MAX },
		[NPU_ACT_GELU] = { dnnl_eltwise_gelu_erf },
		[NPU_ACT_SILU] = { dnnl_eltwise_swish, 1 },
		[NPU_ACT_SIGMOID] = { dnnl_eltwise_logistic },
		[NPU_ACT_TANH] = { dnnl_eltwise_tanh },
		[NPU_ACT_HARD_SWISH] = { dnnl_eltwise_hardswish, 1.0f / 6, 0.5f },
	};
	enum npu_activation act = work->activation;
	dnnl_primitive_attr_t stages;
	dnnl_post_ops_t after;

	DNNL(dnnl_primitive_attr_create(&stages));
	DNNL(dnnl_post_ops_create(&after));
	if (act)
		DNNL(dnnl_post_ops_append_eltwise(after, functions[act].kind, functions[act].alpha,
						  functions[act].beta));
	if (work->accumulate)
		DNNL(dnnl_post_ops_append_sum(after, 1, 0, dnnl_data_type_undef));
	DNNL(dnnl_primitive_attr_set_post_ops(stages, after));
	add_scale(op, stages, DNNL_ARG_WEIGHTS, work->w_scale);
	add_scale(op, stages, DNNL_ARG_DST, work->y_scale);
	if (work->x_zero) {
		DNNL(dnnl_primitive_attr_set_zero_points_mask(stages, DNNL_ARG_SRC, 0));
		*(uint32_t *)add_scalar(op, DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC,
					NPU_S32) = work->x_zero;
	}
	return stages;
}

static dnnl_primitive_desc_t plan_matmul(const struct workload *work, struct layouts *as,
					 dnnl_primitive_attr_t stages)
{
	dnnl_dims_t x = { work->batch, work->m, work->k }, y = { work->batch, work->m, work->n };
	dnnl_dims_t w = { work->ordinary ? work->batch : 1, work->k, work->n };
	enum npu_type w_type = multiplied(work, work->w.type);
	int ndims = work->batch > 1 ? 3 : 2;
	dnnl_primitive_desc_t plan;

	as->x = describe_matrix(ndims, x, &work->x, work->x.type);
	as->w = describe_matrix(ndims, w, &work->w, work->w.type);
	as->y = describe_matrix(ndims, y, &work->y, work->y.type);
	as->bias = describe_matrix(ndims, (dnnl_dims_t){ 1, 1, work->n }, &work->bias, NPU_F32);
	as->source = describe_matrix(ndims, x, &work->x, multiplied(work, work->x.type));
	as->weights = work->ordinary ? describe_matrix(ndims, w, &work->w, w_type) :
				       describe(ndims, w + 3 - ndims, w_type, dnnl_format_tag_any);
	DNNL(dnnl_matmul_primitive_desc_create(&plan, engine, as->source, as->weights,
					       work->biased ? as->bias : NULL, as->y, stages));
	return plan;
}

static dnnl_primitive_desc_t plan_conv(const struct workload *work, struct layouts *as,
				       dnnl_primitive_attr_t stages)
{
	dnnl_dim_t groups = work->groups, pad = work->kernel / 2 * work->dilation;
	dnnl_dims_t x = { work->batch, work->channels, work->side, work->side };
	dnnl_dims_t y = { work->batch, work->n, work->out_side, work->out_side };
	dnnl_dims_t w = { groups, work->n / groups, work->channels / groups, work->kernel,
			  work->kernel };
	dnnl_dims_t strides = { work->step, work->step }, padding = { pad, pad };
	dnnl_dims_t gaps = { work->dilation - 1, work->dilation - 1 };
	int ndims = groups > 1 ? 5 : 4;
	dnnl_primitive_desc_t plan;

	as->x = describe(4, x, work->x.type, dnnl_nhwc);
	as->w = describe(ndims, w + 5 - ndims, work->w.type, groups > 1 ? dnnl_gohwi : dnnl_ohwi);
	as->y = describe(4, y, work->y.type, dnnl_nhwc);
	as->bias = describe(1, (dnnl_dims_t){ work->n }, NPU_F32, dnnl_a);
	as->source = describe(4, x, multiplied(work, work->x.type), dnnl_nhwc);
	as->weights = describe(ndims, w + 5 - ndims, multiplied(work, work->w.type),
			       dnnl_format_tag_any);
	DNNL(dnnl_convolution_forward_primitive_desc_create(
		&plan, engine, dnnl_forward_inference, dnnl_convolution_direct, as->source,
		as->weights, work->biased ? as->bias : NULL, as->y, strides, gaps, padding, padding,
		stages));
	return plan;
}

/* Where oneDNN has only slow reference code for a type, it gets the nearest that it is fast at. */
static void choose_fast_types(struct workload *work)
{
	struct operand *operands[] = { &work->x, &work->w, &work->y };

	for (size_t i = 0; i < ARRAY_SIZE(operands); i++)
		if (operands[i]->type == NPU_F16)
			operands[i]->type = NPU_BF16;
	if (!is_float(work->w.type))
		work->w.type = NPU_S8;
	work->w_zero = 0;
	work->tabled = false;
	workload_lay_out(work);
	work->bias.type = NPU_F32;
	/* Most of its float convolutions take no scale. */
	if (work->side && is_float(work->w.type))
		work->w_scale = 1;
}

/* Without VNNI, oneDNN saturates sums of pairs, so it is only right on weights of 7 bits. */
static void avoid_saturation(const struct workload *work)
{
	int8_t *w = work->w.data;

	for (size_t i = 0; work->w.type == NPU_S8 && i < work->w.bytes; i++)
		w[i] /= 2;
}

static void time_work(struct workload *work, double seconds)
{
	struct operation op = { 0 }, pack = { 0 }, convert = { 0 };
	dnnl_memory_t source, weights;
	dnnl_primitive_desc_t plan;
	struct layouts as;
	const char *code;

	choose_fast_types(work);
	plan = (work->side ? plan_conv : plan_matmul)(work, &as, plan_stages(&op, work));
	DNNL(dnnl_primitive_create(&op.primitive, plan));
	source = add_argument(&op, DNNL_ARG_SRC, as.source);
	weights = add_argument(&op, DNNL_ARG_WEIGHTS,
			       dnnl_primitive_desc_query_md(plan, dnnl_query_weights_md, 0));
	work->y.data = data_of(add_argument(&op, DNNL_ARG_DST, as.y));
	if (work->biased)
		work->bias.data = data_of(add_argument(&op, DNNL_ARG_BIAS, as.bias));
	work->w.data = plan_reorder(&pack, as.w, weights);
	work->x.data = data_of(source);
	if (!dnnl_memory_desc_equal(as.x, as.source)) {
		work->x.data = plan_reorder(&convert, as.x, source);
		op.before = &convert;
	}
	workload_fill(work);
	avoid_saturation(work);
	memset(work->y.data, 0, work->y.bytes);
	execute(&pack);
	execute(&op);
	workload_check(work);

	if (work->ordinary && !dnnl_memory_desc_equal(as.w, as.weights)) {
		pack.before = op.before;
		op.before = &pack;
	}
	seconds = measure(execute, &op, seconds);
	DNNL(dnnl_primitive_desc_query(plan, dnnl_query_impl_info_str, 0, &code));
	printf("{\"name\": \"oneDNN %d.%d\", \"gops\": %g, \"code\": \"%s\"}\n",
	       dnnl_version()->major, dnnl_version()->minor, workload_gops(work, seconds), code);
}

int main(int argc, char **argv)
{
	DNNL(dnnl_engine_create(&engine, dnnl_cpu, 0));
	DNNL(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
	for (int i = 2; i < argc; i++) {
		struct workload work;

		workload_parse(&work, argv[i]);
		time_work(&work, strtod(argv[1], NULL));
	}
	return EXIT_SUCCESS;
}

// SPDX-License-Identifier: MIT
/* usage: onednn matmul|conv s8|bf16 SHAPE. oneDNN on the work of `npu bench`, weights prepacked. */
#include <string.h>

#include <dnnl.h>
#include <dnnl_debug.h>

#include "workload.h"

#define DNNL(call) check_status(call, #call)

static dnnl_engine_t engine;
static dnnl_stream_t stream;

struct operation {
	dnnl_primitive_t primitive;
	int num_args;
	dnnl_exec_arg_t args[3];
};

static void check_status(dnnl_status_t status, const char *call)
{
	if (status != dnnl_success)
		die("%s: %s", call, dnnl_status2str(status));
}

static dnnl_memory_desc_t describe(int ndims, const dnnl_dims_t dims, enum npu_type type,
				   dnnl_format_tag_t layout)
{
	static const dnnl_data_type_t types[] = {
		[NPU_S8] = dnnl_s8,   [NPU_U8] = dnnl_u8,     [NPU_S32] = dnnl_s32,
		[NPU_F32] = dnnl_f32, [NPU_BF16] = dnnl_bf16,
	};
	dnnl_memory_desc_t desc;

	DNNL(dnnl_memory_desc_create_with_tag(&desc, ndims, dims, types[type], layout));
	return desc;
}

/* Allocates argument @arg of @op in the layout that @desc gives, and returns its data. */
static void *add_argument(struct operation *op, int arg, const_dnnl_memory_desc_t desc)
{
	dnnl_exec_arg_t *slot = &op->args[op->num_args++];
	void *data;

	slot->arg = arg;
	DNNL(dnnl_memory_create(&slot->memory, desc, engine, DNNL_MEMORY_ALLOCATE));
	DNNL(dnnl_memory_get_data_handle(slot->memory, &data));
	return data;
}

static void execute(void *context)
{
	struct operation *op = context;

	DNNL(dnnl_primitive_execute(op->primitive, stream, op->num_args, op->args));
	DNNL(dnnl_stream_wait(stream));
}

/* These let oneDNN choose the layout of the weights, and give the one that @work has in @plain. */

static dnnl_primitive_desc_t plan_matmul(const struct workload *work, dnnl_memory_desc_t *plain)
{
	dnnl_dims_t x = { work->m, work->k }, w = { work->k, work->n }, y = { work->m, work->n };
	dnnl_primitive_desc_t plan;

	*plain = describe(2, w, work->type, dnnl_ba);
	DNNL(dnnl_matmul_primitive_desc_create(&plan, engine, describe(2, x, work->x_type, dnnl_ab),
					       describe(2, w, work->type, dnnl_format_tag_any),
					       NULL, describe(2, y, work->y_type, dnnl_ab), NULL));
	return plan;
}

static dnnl_primitive_desc_t plan_conv(const struct workload *work, dnnl_memory_desc_t *plain)
{
	dnnl_dims_t x = { 1, work->channels, work->side, work->side };
	dnnl_dims_t w = { work->n, work->channels, work->kernel, work->kernel };
	dnnl_dims_t y = { 1, work->n, work->side, work->side };
	dnnl_dims_t strides = { 1, 1 }, padding = { work->kernel / 2, work->kernel / 2 };
	dnnl_primitive_desc_t plan;

	*plain = describe(4, w, work->type, dnnl_ohwi);
	DNNL(dnnl_convolution_forward_primitive_desc_create(
		&plan, engine, dnnl_forward_inference, dnnl_convolution_direct,
		describe(4, x, work->x_type, dnnl_nhwc),
		describe(4, w, work->type, dnnl_format_tag_any), NULL,
		describe(4, y, work->y_type, dnnl_nhwc), strides, NULL, padding, padding, NULL));
	return plan;
}

/* Without VNNI, oneDNN saturates sums of pairs, so it is only right on weights of 7 bits. */
static void avoid_saturation(const struct workload *work)
{
	int8_t *w = work->w;

	for (size_t i = 0; work->type == NPU_S8 && i < work->w_bytes; i++)
		w[i] /= 2;
}

int main(int argc, char **argv)
{
	struct operation op = { 0 }, pack = { 0 };
	const_dnnl_memory_desc_t packed;
	dnnl_primitive_desc_t plan;
	dnnl_memory_desc_t plain;
	struct workload work;
	double seconds;

	if (argc != 4)
		die_usage("the arguments are matmul|conv TYPE SHAPE");
	(strcmp(argv[1], "conv") ?
		 workload_matmul :
		 workload_conv)(&work, parse_choice("TYPE", argv[2], workload_types), argv[3]);
	DNNL(dnnl_engine_create(&engine, dnnl_cpu, 0));
	DNNL(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));

	plan = work.side ? plan_conv(&work, &plain) : plan_matmul(&work, &plain);
	packed = dnnl_primitive_desc_query_md(plan, dnnl_query_weights_md, 0);
	DNNL(dnnl_primitive_create(&op.primitive, plan));
	add_argument(&op, DNNL_ARG_WEIGHTS, packed);
	work.x = add_argument(&op, DNNL_ARG_SRC,
			      dnnl_primitive_desc_query_md(plan, dnnl_query_src_md, 0));
	work.y = add_argument(&op, DNNL_ARG_DST,
			      dnnl_primitive_desc_query_md(plan, dnnl_query_dst_md, 0));
	work.w = add_argument(&pack, DNNL_ARG_FROM, plain);
	workload_fill(&work);
	avoid_saturation(&work);

	DNNL(dnnl_reorder_primitive_desc_create(&plan, plain, engine, packed, engine, NULL));
	DNNL(dnnl_primitive_create(&pack.primitive, plan));
	pack.args[pack.num_args++] = (dnnl_exec_arg_t){ DNNL_ARG_TO, op.args[0].memory };
	execute(&pack);

	seconds = measure(execute, &op, MEASURE_SECONDS);
	workload_check(&work);
	printf("{\"name\": \"oneDNN %d.%d\", \"gops\": %g}\n", dnnl_version()->major,
	       dnnl_version()->minor, workload_gops(&work, seconds));
	return EXIT_SUCCESS;
}

// SPDX-License-Identifier: MIT
/* Predictions: the operations' own encoders, and then the device's own timing model. */
#include <sys/param.h>

#include <npu/rings.h>
#include <npusim_timing.h>

#include "device.h"
#include "encoders.h"

#define KIB 1024

static const char op[] = "estimate";

int npu_describe_sized(const char *keys, struct npu_info *info, size_t size)
{
	struct npusim_config config;
	struct npusim_error error;
	struct npu_info chip;

	if (npusim_configure_text(&config, keys ?: "", &error))
		return npu_fail(-EINVAL, "%s", error.text);
	chip = (struct npu_info){
		.name = "model",
		.rows = config.rows,
		.cols = config.cols,
		.clock_mhz = config.clock_mhz,
		.link_mbps = config.link_mbps,
		.weight_mbps = config.weight_mbps,
		.weight_buffers = config.weight_buffers,
		.activation_bytes = (uint64_t)config.activation_kib * KIB,
		.sram_bytes = (uint64_t)config.sram_kib * KIB,
	};
	return npu_sized_out("describe", info, size, &chip, sizeof(chip));
}

static int read_geometry(const struct npu_info *info, size_t size, struct npusim_config *config)
{
	struct npu_info copy;
	int err;

	if (!info)
		return npu_fail(-EINVAL, "%s: info is NULL", op);
	/* Members that we do not know describe the chip, and ask for nothing. */
	err = npu_sized_in(op, &info, MIN(size, sizeof(copy)), &copy);
	if (err)
		return err;
	*config = (struct npusim_config){
		.rows = info->rows,
		.cols = info->cols,
		.clock_mhz = info->clock_mhz,
		.link_mbps = info->link_mbps,
		.weight_mbps = info->weight_mbps,
		.weight_buffers = info->weight_buffers,
		.activation_kib = MIN(info->activation_bytes / KIB, UINT32_MAX),
		.sram_kib = MIN(info->sram_bytes / KIB, UINT32_MAX),
	};
	if (!config->rows || !config->cols || !config->clock_mhz || !config->link_mbps ||
	    !config->weight_mbps || !config->activation_kib || !config->weight_buffers ||
	    config->weight_buffers > 2)
		return npu_fail(
			-EINVAL,
			"%s: info is no chip; fill it with npu_get_info() or npu_describe()", op);
	return 0;
}

static int predict(const struct npu_info *info, const struct npu_command *commands,
		   unsigned int count, uint64_t resident_bytes, struct npu_stats *stats,
		   const struct npu_estimate_sizes *sizes)
{
	uint64_t counters
		[NPU_NUM_COUNTERS] = { [NPU_COUNTER_JOBS] = 1, [NPU_COUNTER_COMMANDS] = count };
	struct npusim_shape shapes[NPU_MAX_CHAIN];
	struct npusim_operation operation = { commands, shapes, count };
	__u64 reported[NPU_NUM_COUNTERS];
	struct npusim_config config;
	int err;

	err = read_geometry(info, sizes->info, &config) ?:
		      npu_commands_check(op, commands, count, shapes);
	if (err)
		return err;
	resident_bytes = MIN(resident_bytes, (uint64_t)config.sram_kib * KIB);
	for (unsigned int i = 0; i < count; i++)
		operation.missed_bytes += shapes[i].w.bytes;
	operation.missed_bytes -= MIN(operation.missed_bytes,
				      resident_bytes / NPU_PAGE_SIZE * NPU_PAGE_SIZE);
	npusim_add_cost(&config, &operation, counters);

	for (size_t i = 0; i < NPU_NUM_COUNTERS; i++) {
		if (counters[i] == UINT64_MAX)
			return npu_fail(-EOVERFLOW, "%s: the cost is too large for 64-bit counters",
					op);
		reported[i] = counters[i];
	}
	return npu_stats_out(op, stats, sizes->stats, reported);
}

int npu_estimate_matmul_sized(const struct npu_info *info, const struct npu_matmul_desc *desc,
			      const struct npu_weights_desc *weights, uint64_t resident_bytes,
			      struct npu_stats *stats, const struct npu_estimate_sizes *sizes)
{
	struct npu_command command = {};
	struct npu_matmul_desc copy;
	int err = npu_result_check(sizes, op, "sizes");

	err = err ?: npu_sized_in(op, &desc, sizes->desc, &copy);
	err = err ?: npu_plan_product(op, &command, desc, NULL, weights, sizes->weights);
	return err ?: predict(info, &command, 1, resident_bytes, stats, sizes);
}

int npu_estimate_conv2d_sized(const struct npu_info *info, const struct npu_conv2d_desc *desc,
			      const struct npu_weights_desc *weights, uint64_t resident_bytes,
			      struct npu_stats *stats, const struct npu_estimate_sizes *sizes)
{
	struct npu_command command = {};
	struct npu_conv2d_desc copy;
	int err = npu_result_check(sizes, op, "sizes");

	err = err ?: npu_sized_in(op, &desc, sizes->desc, &copy);
	err = err   ?:
		      npu_plan_product(op, &command, &desc->matmul, &desc->window, weights,
				       sizes->weights);
	return err ?: predict(info, &command, 1, resident_bytes, stats, sizes);
}

int npu_estimate_mlp_sized(const struct npu_info *info, const struct npu_matmul_desc *layers,
			   size_t count, const struct npu_weights_desc *weights,
			   uint64_t resident_bytes, struct npu_stats *stats,
			   const struct npu_estimate_sizes *sizes)
{
	struct npu_command commands[NPU_MAX_CHAIN] = {};
	int err = npu_result_check(sizes, op, "sizes") ?: npu_check_layers(layers, count);

	for (size_t i = 0; i < count && !err; i++) {
		const struct npu_matmul_desc *desc = (const void *)layers + i * sizes->desc;
		const void *planned = weights ? (const void *)weights + i * sizes->weights : NULL;
		struct npu_matmul_desc copy;

		err = npu_sized_in(op, &desc, sizes->desc, &copy) ?:
			      npu_plan_product(op, &commands[i], desc, NULL, planned,
					       sizes->weights);
		commands[i].flags = i + 1 < count ? NPU_COMMAND_CHAIN : 0;
		commands[i].x.address = 0;
		commands[i].y.address = 0;
	}
	return err ?: predict(info, commands, count, resident_bytes, stats, sizes);
}

int npu_estimate_column_sums_sized(const struct npu_info *info,
				   const struct npu_column_sums_desc *desc, struct npu_stats *stats,
				   const struct npu_estimate_sizes *sizes)
{
	struct npu_command command = {};
	int err = npu_result_check(sizes, op, "sizes");

	err = err ?: npu_encode_column_sums(&command, desc, sizes->desc);
	return err ?: predict(info, &command, 1, 0, stats, sizes);
}

int npu_estimate_activation_grad_sized(const struct npu_info *info,
				       const struct npu_activation_grad_desc *desc,
				       struct npu_stats *stats,
				       const struct npu_estimate_sizes *sizes)
{
	struct npu_command command = {};
	int err = npu_result_check(sizes, op, "sizes");

	err = err ?: npu_encode_activation_grad(&command, desc, sizes->desc);
	return err ?: predict(info, &command, 1, 0, stats, sizes);
}

int npu_estimate_weights_create_sized(const struct npu_info *info,
				      const struct npu_weights_desc *desc, struct npu_stats *stats,
				      const struct npu_estimate_sizes *sizes)
{
	struct npusim_shape shape;
	struct npu_command command;
	int err = npu_result_check(sizes, op, "sizes");

	err = err ?: npu_encode_pack(op, desc, sizes->desc, &command, &shape);
	return err ?: predict(info, &command, 1, 0, stats, sizes);
}

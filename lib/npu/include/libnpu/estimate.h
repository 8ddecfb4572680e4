/* SPDX-License-Identifier: MIT */
/*
 * What an operation would cost the chip, without running it. Include <npu.h>.
 *
 * A prediction takes the chip as a &struct npu_info, from npu_get_info() or
 * npu_describe(), and the operation's own descriptor. Data pointers are
 * ignored, and optional ones count only as set or NULL. It gives the
 * &struct npu_stats that a job of that one operation reports, with no
 * engine_ns. All these figures are modelled: none is a measurement.
 */
#ifndef LIBNPU_ESTIMATE_H
#define LIBNPU_ESTIMATE_H

#include <libnpu/ops.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As resident_bytes: as much of the weights as the SRAM can hold. */
#define NPU_RESIDENT UINT64_MAX

/**
 * struct npu_estimate_sizes - The sizes of the structures that a caller was compiled with.
 * @info: Of &struct npu_info.
 * @desc: Of the operation's descriptor.
 * @weights: Of &struct npu_weights_desc.
 * @stats: Of &struct npu_stats.
 */
struct npu_estimate_sizes {
	size_t info;
	size_t desc;
	size_t weights;
	size_t stats;
};

#define NPU_ESTIMATE_SIZES(desc)                                                           \
	{                                                                                  \
		sizeof(struct npu_info), sizeof(*(desc)), sizeof(struct npu_weights_desc), \
			sizeof(struct npu_stats)                                           \
	}

int npu_describe_sized(const char *keys, struct npu_info *info, size_t size);
int npu_estimate_matmul_sized(const struct npu_info *info, const struct npu_matmul_desc *desc,
			      const struct npu_weights_desc *weights, uint64_t resident_bytes,
			      struct npu_stats *stats, const struct npu_estimate_sizes *sizes);
int npu_estimate_conv2d_sized(const struct npu_info *info, const struct npu_conv2d_desc *desc,
			      const struct npu_weights_desc *weights, uint64_t resident_bytes,
			      struct npu_stats *stats, const struct npu_estimate_sizes *sizes);
int npu_estimate_mlp_sized(const struct npu_info *info, const struct npu_matmul_desc *layers,
			   size_t count, const struct npu_weights_desc *weights,
			   uint64_t resident_bytes, struct npu_stats *stats,
			   const struct npu_estimate_sizes *sizes);
int npu_estimate_column_sums_sized(const struct npu_info *info,
				   const struct npu_column_sums_desc *desc, struct npu_stats *stats,
				   const struct npu_estimate_sizes *sizes);
int npu_estimate_activation_grad_sized(const struct npu_info *info,
				       const struct npu_activation_grad_desc *desc,
				       struct npu_stats *stats,
				       const struct npu_estimate_sizes *sizes);
int npu_estimate_weights_create_sized(const struct npu_info *info,
				      const struct npu_weights_desc *desc, struct npu_stats *stats,
				      const struct npu_estimate_sizes *sizes);

/**
 * npu_describe() - Describe a chip that need not exist.
 * @keys: Device keys, such as "preset=tpu-v1,rows=128". NULL or "" is the default chip.
 * @info: Receives its geometry. The name is "model", and the driver's limits are 0.
 *
 * Return: 0, or -EINVAL for a bad key or value.
 */
static inline int npu_describe(const char *keys, struct npu_info *info)
{
	return npu_describe_sized(keys, info, sizeof(*info));
}

/**
 * npu_estimate_matmul() - Predict the cost of npu_matmul().
 * @info: The chip.
 * @desc: The product.
 * @weights: The weights that it would use, or NULL to go by @desc.
 * @resident_bytes: How much of the packed weights is in the SRAM: 0, NPU_RESIDENT
 *	or anything between. It counts in whole tiles, up to the SRAM's size.
 * @stats: Receives the cost.
 *
 * Return: 0, the error that running it would give, -EINVAL if @info is no chip,
 * or -EOVERFLOW if a figure does not fit its counter.
 */
static inline int npu_estimate_matmul(const struct npu_info *info,
				      const struct npu_matmul_desc *desc,
				      const struct npu_weights_desc *weights,
				      uint64_t resident_bytes, struct npu_stats *stats)
{
	const struct npu_estimate_sizes sizes = NPU_ESTIMATE_SIZES(desc);

	return npu_estimate_matmul_sized(info, desc, weights, resident_bytes, stats, &sizes);
}

/**
 * npu_estimate_conv2d() - Predict the cost of npu_conv2d().
 * @info: The chip.
 * @desc: The convolution.
 * @weights: The weights that it would use, or NULL to go by @desc.
 * @resident_bytes: How much of them is in the SRAM.
 * @stats: Receives the cost.
 *
 * Return: As npu_estimate_matmul().
 */
static inline int npu_estimate_conv2d(const struct npu_info *info,
				      const struct npu_conv2d_desc *desc,
				      const struct npu_weights_desc *weights,
				      uint64_t resident_bytes, struct npu_stats *stats)
{
	const struct npu_estimate_sizes sizes = NPU_ESTIMATE_SIZES(desc);

	return npu_estimate_conv2d_sized(info, desc, weights, resident_bytes, stats, &sizes);
}

/**
 * npu_estimate_mlp() - Predict the cost of npu_mlp().
 * @info: The chip.
 * @layers: The layers.
 * @count: Entries in @layers.
 * @weights: The weights that each would use, or NULL to go by @layers.
 * @resident_bytes: How much of all of them is in the SRAM.
 * @stats: Receives the cost.
 *
 * Return: As npu_estimate_matmul().
 */
static inline int npu_estimate_mlp(const struct npu_info *info,
				   const struct npu_matmul_desc *layers, size_t count,
				   const struct npu_weights_desc *weights, uint64_t resident_bytes,
				   struct npu_stats *stats)
{
	const struct npu_estimate_sizes sizes = NPU_ESTIMATE_SIZES(layers);

	return npu_estimate_mlp_sized(info, layers, count, weights, resident_bytes, stats, &sizes);
}

/**
 * npu_estimate_column_sums() - Predict the cost of npu_column_sums().
 * @info: The chip.
 * @desc: The sums.
 * @stats: Receives the cost.
 *
 * Return: As npu_estimate_matmul().
 */
static inline int npu_estimate_column_sums(const struct npu_info *info,
					   const struct npu_column_sums_desc *desc,
					   struct npu_stats *stats)
{
	const struct npu_estimate_sizes sizes = NPU_ESTIMATE_SIZES(desc);

	return npu_estimate_column_sums_sized(info, desc, stats, &sizes);
}

/**
 * npu_estimate_activation_grad() - Predict the cost of npu_activation_grad().
 * @info: The chip.
 * @desc: The gradient.
 * @stats: Receives the cost.
 *
 * Return: As npu_estimate_matmul().
 */
static inline int npu_estimate_activation_grad(const struct npu_info *info,
					       const struct npu_activation_grad_desc *desc,
					       struct npu_stats *stats)
{
	const struct npu_estimate_sizes sizes = NPU_ESTIMATE_SIZES(desc);

	return npu_estimate_activation_grad_sized(info, desc, stats, &sizes);
}

/**
 * npu_estimate_weights_create() - Predict the cost of packing weights, in one piece.
 * @info: The chip.
 * @desc: The matrix.
 * @stats: Receives the cost. Its write_bytes is the packed size.
 *
 * Return: As npu_estimate_matmul().
 */
static inline int npu_estimate_weights_create(const struct npu_info *info,
					      const struct npu_weights_desc *desc,
					      struct npu_stats *stats)
{
	const struct npu_estimate_sizes sizes = NPU_ESTIMATE_SIZES(desc);

	return npu_estimate_weights_create_sized(info, desc, stats, &sizes);
}

/**
 * npu_modelled_seconds() - How long the chip would take.
 * @info: The chip.
 * @stats: A job's, a prediction's or the totals.
 *
 * Return: Seconds.
 */
static inline double npu_modelled_seconds(const struct npu_info *info,
					  const struct npu_stats *stats)
{
	return (double)stats->cycles / (info->clock_mhz * 1e6);
}

/**
 * npu_modelled_utilization() - How busy the array would be.
 * @info: The chip.
 * @stats: A job's, a prediction's or the totals.
 *
 * Return: MACs as a share of the int8 peak, from 0 to 1. Bfloat16 reaches 0.5 at most.
 */
static inline double npu_modelled_utilization(const struct npu_info *info,
					      const struct npu_stats *stats)
{
	return stats->cycles ?
		       (double)stats->macs / ((double)stats->cycles * info->rows * info->cols) :
		       0;
}

/**
 * npu_modelled_joules() - A rough estimate of the energy that the chip would use.
 * @stats: A job's, a prediction's or the totals.
 *
 * Return: Joules, over all components.
 */
static inline double npu_modelled_joules(const struct npu_stats *stats)
{
	return ((double)stats->array_pj + (double)stats->vector_pj + (double)stats->sram_pj +
		(double)stats->activation_pj + (double)stats->link_pj) *
	       1e-12;
}

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_ESTIMATE_H */

/* SPDX-License-Identifier: MIT */
/* Reference readers of GGUF's block formats. */
#ifndef REF_GGUF_H
#define REF_GGUF_H

#include <npu.h>

/**
 * struct ref_gguf_format - The layout of one format.
 * @elements: Weights in a block.
 * @bytes: Size of a block.
 * @group: Weights that share a scale.
 * @scale_at: Where the block's float16 scale lies.
 * @has_min: A second float16 follows the scale: the unit of the groups' minima.
 */
struct ref_gguf_format {
	unsigned int elements;
	unsigned int bytes;
	unsigned int group;
	unsigned int scale_at;
	unsigned int has_min;
};

/* Returns NULL if @type is not a GGUF format. */
const struct ref_gguf_format *ref_gguf_format(enum npu_type type);

/* A weight is @scale * @q + @offset. */
struct ref_gguf_weight {
	int q;
	float scale;
	float offset;
};

/* Reads weight @index of a row of blocks. */
struct ref_gguf_weight ref_gguf_read(enum npu_type type, const void *row, size_t index);

#endif /* REF_GGUF_H */

/* SPDX-License-Identifier: MIT */
/* Scales, zero points, biases and tables, given as a number or as a .npy file of any type. */
#ifndef PARAMETER_H
#define PARAMETER_H

#include "tool.h"

/**
 * struct parameter - The value of one option.
 * @option: The option's name.
 * @text: Its argument, or NULL if it was not given.
 * @shape: The shape of the value. A number has no axes.
 * @count: Entries in @values, or 0 if it was not given.
 * @is_integer: It was written or saved as an integer, whatever its value.
 * @values: The values in C order.
 */
struct parameter {
	const char *option;
	const char *text;
	struct npy_shape shape;
	size_t count;
	bool is_integer;
	double *values;
};

/* Reads the value that &parameter.text gives, if it gives one. */
void parameter_load(struct parameter *parameter);

/* Returns the one value that @parameter must have, checked to fit @type. */
double parameter_scalar(const struct parameter *parameter, enum npu_type type);

/**
 * struct layout - The array that the device wants for a parameter.
 * @items: Matrices in the batch.
 * @rows: Rows of values for each.
 * @cols: Values in a row.
 * @each: What a value belongs to, such as "row of X".
 */
struct layout {
	size_t items;
	size_t rows;
	size_t cols;
	const char *each;
};

/* Returns an array of @type in device memory. One value, or those of one item, are repeated. */
void *parameter_array(struct npu_device *dev, const struct parameter *parameter, enum npu_type type,
		      struct layout layout);

#endif /* PARAMETER_H */

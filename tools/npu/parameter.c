// SPDX-License-Identifier: MIT
#include "parameter.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

void parameter_load(struct parameter *parameter)
{
	const char *text = parameter->text;
	struct npy npy;
	double number;
	char *end;

	if (!text)
		return;
	number = strtod(text, &end);
	if (end != text && !*end) {
		parameter->count = 1;
		parameter->is_integer = !text[strspn(text, " +-0123456789")];
		parameter->values = host_alloc(1, sizeof(number));
		parameter->values[0] = number;
		return;
	}

	if (strcmp(text, "-") && access(text, F_OK))
		die("%s: %s: %m; give a number or a .npy file", parameter->option, text);
	open_npy(&npy, text);
	parameter->shape = npy.shape;
	parameter->count = npy.count;
	parameter->is_integer = npy.kind != NPY_FLOAT;
	parameter->values = read_npy_values(&npy);
}

static double checked_value(const struct parameter *parameter, size_t index, enum npu_type type)
{
	double min = type == NPU_U8 ? 0 : type == NPU_S8 ? INT8_MIN : INT32_MIN;
	double max = type == NPU_U8 ? UINT8_MAX : type == NPU_S8 ? INT8_MAX : INT32_MAX;
	double value = parameter->values[index];
	char where[48] = "";

	if (type == NPU_F32 ? isfinite((float)value) :
			      value >= min && value <= max && value == trunc(value))
		return value;

	if (parameter->count > 1)
		snprintf(where, sizeof(where), " (element %zu)", index);
	if (type == NPU_F32)
		die("%s: %g%s is not a finite float32", parameter->option, value, where);
	die("%s: %.15g%s is not a whole number from %.0f to %.0f", parameter->option, value, where,
	    min, max);
}

double parameter_scalar(const struct parameter *parameter, enum npu_type type)
{
	if (parameter->count != 1)
		die("%s: takes one number, but %s holds %zu", parameter->option, parameter->text,
		    parameter->count);
	return checked_value(parameter, 0, type);
}

/* Axes of size 1 mean nothing, so a vector may be a row or a column. Any array may be flat. */
static bool fits(const struct parameter *parameter, struct layout layout)
{
	size_t count = parameter->count, per_item = layout.rows * layout.cols, last = 1;

	for (unsigned int i = parameter->shape.ndim; i-- && last == 1;)
		last = parameter->shape.dims[i];
	if (count != 1 && count != per_item && count != layout.items * per_item)
		return false;
	return last == count || last == (layout.cols > 1 ? layout.cols : layout.rows);
}

void *parameter_array(struct npu_device *dev, const struct parameter *parameter, enum npu_type type,
		      struct layout layout)
{
	struct npy_shape wanted = { layout.cols == 1 ? 1 : 2, { layout.rows, layout.cols } };
	size_t count = layout.items * layout.rows * layout.cols;
	char text[NPY_SHAPE_TEXT], wanted_text[NPY_SHAPE_TEXT];
	void *array;

	if (!fits(parameter, layout))
		die("%s: %s has shape %s, not %s: one value for each %s", parameter->option,
		    parameter->text, npy_shape_text(&parameter->shape, text),
		    npy_shape_text(&wanted, wanted_text), layout.each);

	array = device_alloc(dev, count, type == NPU_S8 || type == NPU_U8 ? 1 : 4);
	for (size_t i = 0; i < count; i++) {
		double value = checked_value(parameter, i % parameter->count, type);

		if (type == NPU_F32)
			((float *)array)[i] = (float)value;
		else if (type == NPU_S32)
			((int32_t *)array)[i] = (int32_t)value;
		else
			((uint8_t *)array)[i] = (uint8_t)(int)value;
	}
	return array;
}

// SPDX-License-Identifier: MIT
/* Validation of commands, for the device and for libnpu alike. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "format.h"

_Static_assert(sizeof(struct npu_command) == NPU_COMMAND_SIZE, "the fields fill a command");

#define MAX_SPAN (1ULL << NPU_VA_BITS)

/**
 * struct check - One command under validation.
 * @command: The command.
 * @previous: The one that is chained to it, or NULL.
 * @shape: Receives its extent.
 * @refusal: Receives the reason.
 * @status: Why it is refused.
 */
struct check {
	const struct npu_command *command;
	const struct npu_command *previous;
	struct npusim_shape *shape;
	struct npusim_refusal *refusal;
	enum npu_status status;
};

/**
 * struct role - What an operand may be.
 * @prefix: Comes before the names of its fields in a message.
 * @types: Its types.
 * @flags: Its NPU_OPERAND_* flags.
 * @vectors: It may have arrays of scales and zero points.
 * @scaled: It may have a scale even if it is float.
 */
struct role {
	const char *prefix;
	unsigned int types;
	unsigned int flags;
	bool vectors;
	bool scaled;
};

static __attribute__((cold, format(printf, 4, 5))) bool refuse(struct check *check,
							       enum npu_status status,
							       const void *field,
							       const char *format, ...)
{
	va_list arguments;

	check->status = status;
	check->refusal->offset = (const char *)field - (const char *)check->command;
	va_start(arguments, format);
	vsnprintf(check->refusal->text, sizeof(check->refusal->text), format, arguments);
	va_end(arguments);
	return false;
}

/* Each is true if @ok is, and otherwise refuses the command for @field. */
#define VALID(check, ok, field, ...) \
	((ok) || refuse(check, NPU_STATUS_BAD_FIELD, &(field), __VA_ARGS__))
#define SUPPORTED(check, ok, field, ...) \
	((ok) || refuse(check, NPU_STATUS_UNSUPPORTED, &(field), __VA_ARGS__))

static inline bool is_zero(const void *field, size_t size)
{
	static const struct npu_command nothing;
	uint64_t bits = 0;

	if (size < sizeof(bits))
		return !memcmp(field, &nothing, size);
	for (size_t at = 0; at < size; at += sizeof(bits)) {
		uint64_t word;

		memcpy(&word, (const char *)field + at, sizeof(word));
		bits |= word;
	}
	return !bits;
}

#define UNUSED(check, field, why)                                                        \
	VALID(check, is_zero(&(check)->command->field, sizeof((check)->command->field)), \
	      (check)->command->field, "%s must be 0 %s", #field, why)

#define AT_MOST(check, field, limit)                                              \
	VALID(check, (check)->command->field <= (limit), (check)->command->field, \
	      "%s is past its limit of %u", #field, (unsigned int)(limit))

static const char *name_of(unsigned int type)
{
	return npusim_elements[type].name;
}

static bool check_type(struct check *check, const struct npu_operand *operand,
		       const struct role *role)
{
	return VALID(check, operand->type && operand->type < NPU_ELEM_END, operand->type,
		     "%stype is not set to a type", role->prefix) &&
	       SUPPORTED(check, type_in(operand->type, role->types), operand->type,
			 "%stype cannot be %s here", role->prefix, name_of(operand->type));
}

/* All of an operand but where its elements are. */
static bool check_operand(struct check *check, const struct npu_operand *operand,
			  const struct role *role)
{
	bool integer = type_in(operand->type, BYTE_TYPES | NIBBLE_TYPES);
	const char *prefix = role->prefix;

	if (!check_type(check, operand, role) ||
	    !VALID(check, !(operand->flags & ~role->flags), operand->flags,
		   "%sflags has 0x%x, which does not apply here", prefix,
		   operand->flags & ~role->flags) ||
	    !VALID(check, !(operand->reserved0 | operand->reserved1), operand->reserved0,
		   "%sreserved must be 0", prefix) ||
	    !VALID(check, isfinite(operand->scale), operand->scale, "%sscale is not finite",
		   prefix) ||
	    !SUPPORTED(check, role->vectors || !(operand->scales | operand->zero_points),
		       operand->scales, "%sscales and %szero_points do not apply here", prefix,
		       prefix))
		return false;

	if (integer)
		return VALID(check,
			     operand->zero_point >= lowest_of(operand->type) &&
				     operand->zero_point <= highest_of(operand->type),
			     operand->zero_point, "%szero_point is outside the range of %s", prefix,
			     name_of(operand->type));
	return SUPPORTED(check, !operand->zero_point && !operand->zero_points, operand->zero_point,
			 "%szero_point does not apply to %s", prefix, name_of(operand->type)) &&
	       SUPPORTED(check, role->scaled || (scale_of(operand) == 1 && !operand->scales),
			 operand->scale, "%sscale does not apply to %s here", prefix,
			 name_of(operand->type));
}

/* Finds the memory of @rows by @columns elements, with @parameters scales to an item. */
static bool measure(struct check *check, const struct npu_operand *operand, const struct role *role,
		    uint32_t rows, uint32_t columns, uint32_t parameters,
		    struct npusim_matrix *matrix)
{
	bool transposed = is_transposed(operand);
	uint64_t item = 0, span = 0;

	matrix->rows = transposed ? columns : rows;
	matrix->row_bytes = bytes_of(operand->type, transposed ? rows : columns);
	matrix->stride = operand->stride ? operand->stride : matrix->row_bytes;
	matrix->items = operand->flags & NPU_OPERAND_BROADCAST ? 1 : check->shape->batch;
	matrix->scales_bytes = operand->scales ?
				       (uint64_t)matrix->items * parameters * sizeof(float) :
				       0;
	matrix->zero_points_bytes = operand->zero_points ? (uint64_t)matrix->items * parameters : 0;

	if (!VALID(check, matrix->stride >= matrix->row_bytes, operand->stride,
		   "%sstride is %" PRIu64 " bytes, but a row needs %" PRIu64, role->prefix,
		   matrix->stride, matrix->row_bytes))
		return false;
	if (!matrix->rows || !matrix->row_bytes)
		return true;
	if (!VALID(check,
		   matrix->stride <= MAX_SPAN &&
			   !__builtin_mul_overflow(matrix->rows - 1, matrix->stride, &item) &&
			   item < MAX_SPAN,
		   operand->stride, "%sstride spreads the rows past the limit of 2^48 bytes",
		   role->prefix))
		return false;

	if (matrix->items > 1)
		matrix->batch_stride = operand->batch_stride ? operand->batch_stride :
							       item + matrix->stride;
	if (!VALID(check, matrix->items == 1 || matrix->batch_stride >= matrix->row_bytes,
		   operand->batch_stride, "%sbatch_stride is less than a row", role->prefix) ||
	    !VALID(check,
		   !__builtin_mul_overflow(matrix->items - 1, matrix->batch_stride, &span) &&
			   span < MAX_SPAN && span + item + matrix->row_bytes <= MAX_SPAN,
		   operand->batch_stride,
		   "%sbatch_stride spreads the batch past the limit of 2^48 bytes", role->prefix))
		return false;
	matrix->bytes = span + item + matrix->row_bytes;
	return true;
}

static bool check_format(struct check *check)
{
	const struct npu_format *format = &check->command->format;
	unsigned int flags = NPU_FORMAT_ZERO_POINTS;

	if (format->group)
		flags |= NPU_FORMAT_OFFSETS | NPU_FORMAT_HALF_SCALES;
	return VALID(check, type_in(format->type, BYTE_TYPES | NIBBLE_TYPES | TYPE(BF16)),
		     format->type, "weights are stored as S8, U8, S4, U4 or BF16") &&
	       VALID(check, format->group % NPU_MIN_GROUP == 0 && format->group <= NPU_MAX_GROUP,
		     format->group, "group must be a multiple of %u, up to %u", NPU_MIN_GROUP,
		     NPU_MAX_GROUP) &&
	       SUPPORTED(check,
			 format->type != NPU_ELEM_BF16 ||
				 !(format->group | format->flags | format->zero_point),
			 format->group, "BF16 weights have no group or zero point") &&
	       VALID(check, !(format->flags & ~flags), format->flags,
		     "format.flags does not suit the format") &&
	       VALID(check,
		     format->zero_point >= lowest_of(format->type) &&
			     format->zero_point <= highest_of(format->type),
		     format->zero_point, "format.zero_point is outside the range of %s",
		     name_of(format->type)) &&
	       UNUSED(check, format.reserved, "always");
}

/* @tiles holds only the address of packed weights. */
static bool measure_tiles(struct check *check, const struct npu_operand *tiles,
			  struct npusim_matrix *matrix)
{
	const struct npu_command *command = check->command;
	/* PACK may write some of a matrix's panels, which start on a line. */
	unsigned int alignment = command->opcode == NPU_OP_PACK ? PANEL_COLUMNS * sizeof(uint32_t) :
								  NPU_PAGE_SIZE;

	if (!check_format(check) ||
	    !VALID(check,
		   is_zero(&tiles->stride, sizeof(*tiles) - offsetof(struct npu_operand, stride)),
		   tiles->stride, "packed weights take no other field of an operand") ||
	    !VALID(check, tiles->address % alignment == 0, tiles->address,
		   "packed weights must be aligned to %u bytes", alignment))
		return false;
	matrix->bytes = npusim_packed_bytes(&command->format, command->k, command->n);
	matrix->row_bytes = matrix->bytes;
	matrix->stride = matrix->bytes;
	matrix->rows = 1;
	matrix->items = 1;
	return true;
}

/* Whether the format is the one that the source takes. */
static bool check_conversion(struct check *check)
{
	const struct npu_command *command = check->command;
	const struct npu_format *format = &command->format;
	struct npu_command plain = { .opcode = NPU_OP_PACK,
				     .w = command->w,
				     .bias = command->bias };
	struct npu_format natural = npusim_format_of_source(&plain);
	unsigned int type = command->w.type;

	return SUPPORTED(check,
			 type_in(type, FLOAT_TYPES) ?
				 type_in(format->type, TYPE(BF16) | TYPE(S8) | TYPE(S4)) :
				 format->type == natural.type,
			 format->type,
			 "store does not suit %s: only float data can become BF16, S8 or S4",
			 name_of(type)) &&
	       SUPPORTED(check, !natural.group || format->group == natural.group, format->group,
			 "group must be 0 or %u for %s", natural.group, name_of(type)) &&
	       SUPPORTED(check,
			 !command->bias ||
				 (format->group && type_in(type, BYTE_TYPES | NIBBLE_TYPES)),
			 command->bias, "offsets need integer data and a group") &&
	       VALID(check,
		     format->flags == natural.flags && format->zero_point == natural.zero_point,
		     format->flags, "format does not follow from the source") &&
	       VALID(check, !natural.group || command->k % npusim_elements[type].elements == 0,
		     command->k, "k must be a multiple of %u for %s",
		     npusim_elements[type].elements, name_of(type));
}

static bool check_pack(struct check *check)
{
	const struct npu_command *command = check->command;
	const struct role source = { "", BYTE_TYPES | NIBBLE_TYPES | FLOAT_TYPES | GGUF_TYPES,
				     NPU_OPERAND_TRANSPOSED, true,
				     command->format.type == NPU_ELEM_BF16 };
	struct npusim_shape *shape = check->shape;
	uint32_t n = command->n, groups;

	if (!UNUSED(check, m, "in PACK") || !UNUSED(check, x, "in PACK") ||
	    !UNUSED(check, activation, "in PACK") || !check_operand(check, &command->w, &source) ||
	    !check_conversion(check) || !measure_tiles(check, &command->y, &shape->y) ||
	    !measure(check, &command->w, &source, command->k, n, n, &shape->w))
		return false;

	groups = command->format.group ? howmany(command->k, command->format.group) : 1;
	shape->w.scales_bytes *= groups;
	if (command->w.zero_points)
		shape->w.zero_points_bytes = n * bytes_of(command->w.type, groups);
	/* Without groups, the zero points are one row. */
	if (command->w.zero_points && !command->format.group)
		shape->w.zero_points_bytes = bytes_of(command->w.type, n);
	shape->bias_bytes = command->bias ? (uint64_t)n * groups * sizeof(float) : 0;
	return true;
}

static bool check_activation(struct check *check)
{
	const struct npu_command *command = check->command;

	if (!VALID(check, command->activation < NPU_FUNC_END, command->activation,
		   "activation is unknown"))
		return false;
	if (command->activation == NPU_FUNC_TABLE) {
		if (!SUPPORTED(check, type_in(command->y.type, BYTE_TYPES), command->activation,
			       "activation TABLE needs 8-bit output") ||
		    !VALID(check, command->table, command->table, "activation TABLE needs a table"))
			return false;
		check->shape->table_bytes = UINT8_MAX + 1;
	} else if (!UNUSED(check, table, "unless activation is TABLE")) {
		return false;
	}
	if (command->activation == NPU_FUNC_CLAMP)
		return VALID(check, command->min <= command->max, command->min,
			     "min must be at most max");
	return UNUSED(check, min, "unless activation is CLAMP") &&
	       UNUSED(check, max, "unless activation is CLAMP");
}

static bool check_accumulate(struct check *check, const char *prefix)
{
	const struct npu_operand *y = &check->command->y;

	return SUPPORTED(check,
			 !(y->flags & NPU_OPERAND_ACCUMULATE) ||
				 type_in(y->type, TYPE(S32) | TYPE(F32)),
			 y->flags, "ACCUMULATE needs %stype S32 or F32", prefix);
}

/* Finds the result's pixels along one axis. */
static bool check_axis(struct check *check, const char *axis, const uint32_t *size,
		       uint32_t padding, uint32_t kernel, uint32_t stride, uint32_t dilation,
		       uint32_t *result)
{
	uint32_t reach = (kernel - 1) * MAX(dilation, 1) + 1;

	if (!VALID(check, reach <= *size + padding, *size,
		   "the kernel spans %u, but window.%s is only %u with its padding", reach, axis,
		   *size + padding))
		return false;
	*result = (*size + padding - reach) / MAX(stride, 1) + 1;
	return true;
}

static bool check_window(struct check *check, uint32_t *channels)
{
	const struct npu_command *command = check->command;
	const struct npu_conv_window *window = &command->window;
	uint32_t taps = (uint32_t)window->kernel_h * window->kernel_w,
		 groups = MAX(window->groups, 1), height;
	struct npusim_shape *shape = check->shape;

	if (!UNUSED(check, m, "in a convolution") || !AT_MOST(check, window.height, NPU_MAX_ROWS) ||
	    !AT_MOST(check, window.width, NPU_MAX_ROWS) ||
	    !AT_MOST(check, window.groups, NPU_MAX_COLUMNS) ||
	    !AT_MOST(check, window.kernel_h, NPU_MAX_WINDOW) ||
	    !AT_MOST(check, window.kernel_w, NPU_MAX_WINDOW) ||
	    !AT_MOST(check, window.stride_h, NPU_MAX_WINDOW) ||
	    !AT_MOST(check, window.stride_w, NPU_MAX_WINDOW) ||
	    !AT_MOST(check, window.dilation_h, NPU_MAX_WINDOW) ||
	    !AT_MOST(check, window.dilation_w, NPU_MAX_WINDOW) ||
	    !AT_MOST(check, window.pad_top, NPU_MAX_WINDOW) ||
	    !AT_MOST(check, window.pad_left, NPU_MAX_WINDOW) ||
	    !AT_MOST(check, window.pad_bottom, NPU_MAX_WINDOW) ||
	    !AT_MOST(check, window.pad_right, NPU_MAX_WINDOW) ||
	    !VALID(check, taps, window->kernel_h,
		   "window.kernel_h and window.kernel_w must be at least 1") ||
	    !VALID(check, command->k % MAX(taps, 1) == 0, command->k,
		   "k is %u, not a multiple of the kernel's %u taps", command->k, taps) ||
	    !VALID(check, command->n % groups == 0, window->groups,
		   "n is %u, not a multiple of the %u window.groups", command->n, groups) ||
	    !VALID(check, (uint64_t)command->k / MAX(taps, 1) * groups <= NPU_MAX_COLUMNS,
		   window->groups, "the image's channels are past their limit of %u",
		   NPU_MAX_COLUMNS) ||
	    !check_axis(check, "height", &window->height, window->pad_top + window->pad_bottom,
			window->kernel_h, window->stride_h, window->dilation_h, &height) ||
	    !check_axis(check, "width", &window->width, window->pad_left + window->pad_right,
			window->kernel_w, window->stride_w, window->dilation_w, &shape->out_width))
		return false;

	*channels = command->k / MAX(taps, 1) * groups;
	shape->m = height * shape->out_width;
	return VALID(check,
		     (uint64_t)window->height * window->width <= NPU_MAX_ROWS &&
			     (uint64_t)height * shape->out_width <= NPU_MAX_ROWS,
		     window->height, "an image's pixels are past their limit of %u", NPU_MAX_ROWS);
}

static bool check_left(struct check *check)
{
	const struct npu_command *command = check->command;
	bool conv = command->opcode == NPU_OP_CONV;
	const struct role role = { "x.", BYTE_TYPES | FLOAT_TYPES,
				   NPU_OPERAND_BROADCAST | (conv ? 0 : NPU_OPERAND_TRANSPOSED),
				   !conv, sum_of(command) == SUM_BF16 };
	uint32_t rows = conv ? command->window.height * command->window.width : command->m;
	uint32_t columns = command->k;

	return (conv ? check_window(check, &columns) : UNUSED(check, window, "in a matmul")) &&
	       check_operand(check, &command->x, &role) &&
	       measure(check, &command->x, &role, rows, columns, rows, &check->shape->x);
}

static bool check_right(struct check *check)
{
	static const struct role role = { "w.", BYTE_TYPES | FLOAT_TYPES,
					  NPU_OPERAND_TRANSPOSED | NPU_OPERAND_BROADCAST, true,
					  true };
	const struct npu_command *command = check->command;

	if (command->format.type)
		return measure_tiles(check, &command->w, &check->shape->w);
	return UNUSED(check, format, "unless w is packed") &&
	       check_operand(check, &command->w, &role) &&
	       measure(check, &command->w, &role, command->k, command->n, command->n,
		       &check->shape->w);
}

static bool check_result(struct check *check)
{
	const struct npu_command *command = check->command;
	const struct npu_operand *y = &command->y;
	bool chained = command->flags & NPU_COMMAND_CHAIN;
	const struct role role = { "y.", BYTE_TYPES | FLOAT_TYPES | (chained ? 0 : TYPE(S32)),
				   chained ? 0 : NPU_OPERAND_ACCUMULATE };

	if (!check_operand(check, y, &role) || !check_accumulate(check, "y.") ||
	    !VALID(check, y->scale >= 0, y->scale, "y.scale is negative"))
		return false;
	if (chained)
		return VALID(check, !(y->address | y->stride | y->batch_stride), y->address,
			     "y.data and its strides must be 0 before the last layer");
	return measure(check, y, &role, check->shape->m, command->n, 0, &check->shape->y);
}

/* Whether the stages before and after the array go together. */
static bool check_stages(struct check *check, const struct npu_operand *x)
{
	static const char plain[] = "needs 8-bit x, and integer weights without a group";
	const struct npu_command *command = check->command;
	bool plain_sums = has_plain_sums(command, x), raw = command->y.type == NPU_ELEM_S32;

	return VALID(check, command->quantize < NPU_QUANT_END, command->quantize,
		     "quantize is unknown") &&
	       VALID(check, command->rounding < NPU_REQUANT_END, command->rounding,
		     "rounding is unknown") &&
	       VALID(check,
		     !command->bias_type || type_in(command->bias_type, TYPE(S32) | TYPE(F32)),
		     command->bias_type, "bias_type must be S32 or F32") &&
	       SUPPORTED(check,
			 !command->quantize ||
				 (type_in(x->type, FLOAT_TYPES) && sum_of(command) != SUM_BF16),
			 command->quantize, "quantize needs float x and integer weights") &&
	       SUPPORTED(check, command->quantize != NPU_QUANT_GROUP || command->format.group,
			 command->quantize, "quantize GROUP needs weights with a group") &&
	       SUPPORTED(check, plain_sums || bias_type_of(command, x) != NPU_ELEM_S32,
			 command->bias_type, "bias_type S32 %s", plain) &&
	       SUPPORTED(check, plain_sums || !raw, command->y.type, "y.type S32 %s", plain) &&
	       SUPPORTED(check, !raw || bias_type_of(command, x) != NPU_ELEM_F32,
			 command->bias_type, "bias_type F32 does not go with y.type S32") &&
	       SUPPORTED(check, !raw || command->activation <= NPU_FUNC_RELU, command->activation,
			 "activation must be NONE or RELU with y.type S32") &&
	       SUPPORTED(
		       check, command->rounding != NPU_REQUANT_GEMMLOWP || requantizes(command, x),
		       command->rounding,
		       "rounding GEMMLOWP needs 8-bit x and y, integer weights without a group, no F32 bias, and no activation but RELU, CLAMP or TABLE");
}

static bool check_link(struct check *check)
{
	const struct npu_command *command = check->command, *previous = check->previous;

	if (!SUPPORTED(check, command->format.type, command->format.type,
		       "each layer needs packed weights") ||
	    !SUPPORTED(check, MAX(command->n, command->k) <= NPU_MAX_CHAIN_WIDTH, command->n,
		       "a layer's n and k are past their limit of %u", NPU_MAX_CHAIN_WIDTH))
		return false;
	if (!previous)
		return true;

	check->shape->m = check->shape[-1].m;
	check->shape->batch = check->shape[-1].batch;
	return UNUSED(check, m, "after the first layer") &&
	       UNUSED(check, batch, "after the first layer") &&
	       UNUSED(check, x, "after the first layer") && UNUSED(check, window, "in a matmul") &&
	       VALID(check, command->k == previous->n, command->k,
		     "k is %u, but the layer before has n = %u", command->k, previous->n) &&
	       SUPPORTED(check,
			 command->quantize != NPU_QUANT_TENSOR &&
				 command->quantize != NPU_QUANT_TENSOR_U8,
			 command->quantize, "quantize cannot be by tensor after the first layer");
}

static bool check_product(struct check *check, bool chained)
{
	const struct npu_command *command = check->command;

	check->shape->bias_bytes = command->bias ? command->n * sizeof(float) : 0;
	return AT_MOST(check, batch, NPU_MAX_BATCH) && (!chained || check_link(check)) &&
	       check_right(check) && (check->previous || check_left(check)) &&
	       check_result(check) && check_activation(check) &&
	       check_stages(check, check->previous ? &check->previous->y : &command->x);
}

static bool check_column_sums(struct check *check)
{
	static const struct role x = { "x.", FLOAT_TYPES, 0, false, true };
	static const struct role y = { "y.", TYPE(F32), NPU_OPERAND_ACCUMULATE };
	const struct npu_command *command = check->command;

	return UNUSED(check, w, "in COLUMN_SUMS") && UNUSED(check, activation, "in COLUMN_SUMS") &&
	       check_operand(check, &command->x, &x) && check_operand(check, &command->y, &y) &&
	       measure(check, &command->x, &x, command->m, command->n, 0, &check->shape->x) &&
	       measure(check, &command->y, &y, 1, command->n, 0, &check->shape->y);
}

static bool check_activation_grad(struct check *check)
{
	static const struct role x = { "x.", FLOAT_TYPES }, dy = { "dy.", FLOAT_TYPES };
	static const struct role dx = { "dx.", FLOAT_TYPES, NPU_OPERAND_ACCUMULATE };
	const struct npu_command *command = check->command;
	struct npusim_shape *shape = check->shape;

	return SUPPORTED(check, command->activation != NPU_FUNC_TABLE, command->activation,
			 "activation TABLE has no gradient") &&
	       check_operand(check, &command->x, &x) && check_operand(check, &command->w, &dy) &&
	       check_operand(check, &command->y, &dx) && check_accumulate(check, "dx.") &&
	       measure(check, &command->x, &x, command->m, command->n, 0, &shape->x) &&
	       measure(check, &command->w, &dy, command->m, command->n, 0, &shape->w) &&
	       measure(check, &command->y, &dx, command->m, command->n, 0, &shape->y);
}

static bool check_command(struct check *check, bool last)
{
	static const char why[] = "for this opcode";
	const struct npu_command *command = check->command;
	bool chained = !last || check->previous;

	*check->shape = (struct npusim_shape){ .m = command->m, .batch = MAX(command->batch, 1) };
	if (!command->opcode || command->opcode >= NPU_OP_END)
		return refuse(check, NPU_STATUS_BAD_OPCODE, &command->opcode,
			      "opcode %u is unknown", command->opcode);
	if (!VALID(check, command->flags == (last ? 0 : NPU_COMMAND_CHAIN), command->flags,
		   "flags must chain all commands but the last") ||
	    !SUPPORTED(check, !chained || command->opcode == NPU_OP_MATMUL, command->opcode,
		       "only MATMUL can be chained") ||
	    !AT_MOST(check, m, NPU_MAX_ROWS) || !AT_MOST(check, n, NPU_MAX_COLUMNS) ||
	    !AT_MOST(check, k, NPU_MAX_COLUMNS))
		return false;
	if (command->opcode == NPU_OP_MATMUL || command->opcode == NPU_OP_CONV)
		return check_product(check, chained);

	if (!UNUSED(check, batch, why) || !UNUSED(check, window, why) ||
	    !UNUSED(check, rounding, why) || !UNUSED(check, quantize, why) ||
	    !UNUSED(check, bias_type, why))
		return false;
	if (command->opcode == NPU_OP_PACK)
		return check_pack(check) && check_activation(check);
	return UNUSED(check, k, why) && UNUSED(check, bias, why) && UNUSED(check, format, why) &&
	       (command->opcode == NPU_OP_COLUMN_SUMS ? check_column_sums(check) :
							check_activation_grad(check)) &&
	       check_activation(check);
}

enum npu_status npusim_check_commands(const struct npu_command *commands, unsigned int count,
				      struct npusim_shape *shapes, struct npusim_refusal *refusal)
{
	struct check check = { .command = commands, .refusal = refusal };
	uint64_t weights = 0;

	refusal->command = 0;
	if (!count || count > NPU_MAX_CHAIN) {
		refuse(&check, NPU_STATUS_BAD_FIELD, commands,
		       "count must be 1 to the limit of %u layers", NPU_MAX_CHAIN);
		return check.status;
	}
	for (unsigned int i = 0; i < count; check.previous = &commands[i++]) {
		check.command = &commands[i];
		check.shape = &shapes[i];
		refusal->command = i;
		if (!check_command(&check, i == count - 1))
			return check.status;
		weights += shapes[i].w.bytes;
		if (!SUPPORTED(
			    &check, count == 1 || weights <= NPU_MAX_CHAIN_BYTES, commands[i].w,
			    "the layers' packed weights are past their limit of %u MiB: run them one by one",
			    NPU_MAX_CHAIN_BYTES >> 20))
			return check.status;
	}
	return NPU_STATUS_OK;
}

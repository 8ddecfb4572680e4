/* SPDX-License-Identifier: MIT */
/*
 * The commands that clients write and the NPU runs. Documentation/commands.rst
 * explains them.
 *
 * All commands have one layout. A field that its opcode does not use must be 0,
 * and a field left at 0 takes its default. No count or enumeration is valid
 * with all its bits set, so an encoder can saturate what does not fit.
 */
#ifndef NPU_COMMANDS_H
#define NPU_COMMANDS_H

#include <linux/types.h>

/* Commands are this long, and lists of them are aligned to it. */
#define NPU_COMMAND_SIZE 256

/* The command's output stays on the chip, as the input of the next one. */
#define NPU_COMMAND_CHAIN 0x1

#define NPU_MAX_ROWS	    (1U << 28) /* m, and the pixels of an image */
#define NPU_MAX_COLUMNS	    (1U << 20) /* n and k */
#define NPU_MAX_BATCH	    (1U << 24)
#define NPU_MAX_WINDOW	    4096 /* a kernel's size, stride, dilation and padding */
#define NPU_MIN_GROUP	    16
#define NPU_MAX_GROUP	    256
#define NPU_MAX_CHAIN	    8	       /* commands chained together */
#define NPU_MAX_CHAIN_WIDTH 16384      /* n and k in a chain */
#define NPU_MAX_CHAIN_BYTES (8U << 20) /* the packed weights of a chain */

/* clang-format off */
#define NPU_OPCODES(X)							\
	X(PACK,			1) /* y = w, as tiles */		\
	X(MATMUL,		2) /* y = activation(x * w + bias) */	\
	X(CONV,			3) /* the same, x through a window */	\
	X(COLUMN_SUMS,		4) /* y = the sum of x's rows */	\
	X(ACTIVATION_GRAD,	5) /* y = w * activation'(x) */

/* Each element type: its name, its value, and how many elements take how many bytes. */
#define NPU_ELEMENTS(X)			\
	X(S8,	1,	1,	1)	\
	X(U8,	2,	1,	1)	\
	X(S32,	3,	1,	4)	\
	X(F32,	4,	1,	4)	\
	X(F16,	5,	1,	2)	\
	X(BF16,	6,	1,	2)	\
	X(S4,	7,	2,	1)	\
	X(U4,	8,	2,	1)	\
	X(Q8_0,	9,	32,	34)	\
	X(Q4_0,	10,	32,	18)	\
	X(Q5_0,	11,	32,	22)	\
	X(Q4_K,	12,	256,	144)	\
	X(Q5_K,	13,	256,	176)	\
	X(Q6_K,	14,	256,	210)

#define NPU_FUNCTIONS(X)	\
	X(NONE,		0)	\
	X(RELU,		1)	\
	X(CLAMP,	2)	\
	X(GELU,		3)	\
	X(SILU,		4)	\
	X(SIGMOID,	5)	\
	X(TANH,		6)	\
	X(HARD_SWISH,	7)	\
	X(TABLE,	8)

#define NPU_REQUANTIZERS(X)	\
	X(NEAREST_EVEN,	0)	\
	X(GEMMLOWP,	1)

#define NPU_QUANTIZERS(X)	\
	X(DEFAULT,	0)	\
	X(GROUP,	1)	\
	X(ROW,		2)	\
	X(TENSOR,	3)	\
	X(TENSOR_U8,	4)

#define NPU_OP_ENUMERATOR(name, value) NPU_OP_##name = value,
#define NPU_ELEM_ENUMERATOR(name, value, elements, bytes) NPU_ELEM_##name = value,
#define NPU_FUNC_ENUMERATOR(name, value) NPU_FUNC_##name = value,
#define NPU_REQUANT_ENUMERATOR(name, value) NPU_REQUANT_##name = value,
#define NPU_QUANT_ENUMERATOR(name, value) NPU_QUANT_##name = value,

enum npu_opcode { NPU_OPCODES(NPU_OP_ENUMERATOR) NPU_OP_END };
enum npu_element { NPU_ELEMENTS(NPU_ELEM_ENUMERATOR) NPU_ELEM_END };
enum npu_function { NPU_FUNCTIONS(NPU_FUNC_ENUMERATOR) NPU_FUNC_END };
enum npu_requantizer { NPU_REQUANTIZERS(NPU_REQUANT_ENUMERATOR) NPU_REQUANT_END };
enum npu_quantizer { NPU_QUANTIZERS(NPU_QUANT_ENUMERATOR) NPU_QUANT_END };

#define NPU_OPERAND_TRANSPOSED 0x1 /* x, w: stored with rows and columns exchanged */
#define NPU_OPERAND_BROADCAST 0x2 /* x, w: one matrix serves the whole batch */
#define NPU_OPERAND_ACCUMULATE 0x4 /* y: the result is added to what it holds */

#define NPU_FORMAT_ZERO_POINTS 0x1 /* the tiles hold zero points */
#define NPU_FORMAT_OFFSETS 0x2 /* each group has an offset */
#define NPU_FORMAT_HALF_SCALES 0x4 /* the groups' scales are float16 */

/* Each field: its C type, its name, and what it is, for whoever prints it. */

/* A matrix in memory. Of packed weights, and of PACK's y, only the address is given. */
#define NPU_OPERAND_FIELDS(X)								\
	X(__le64, address,	ADDRESS)						\
	X(__le64, stride,	NUMBER)	 /* bytes between stored rows; 0: no gap */	\
	X(__le64, batch_stride,	NUMBER)	 /* bytes between items; 0: no gap */		\
	X(__le64, scales,	ADDRESS) /* float32, for x's rows or w's columns */	\
	X(__le64, zero_points,	ADDRESS) /* likewise, of the operand's type */		\
	X(float,  scale,	REAL)	 /* if there are no scales; 0: 1 */		\
	X(__s32,  zero_point,	NUMBER)	 /* if there are no zero points */		\
	X(__u8,	  type,		ELEMENT)						\
	X(__u8,	  flags,	FLAGS)	 /* NPU_OPERAND_* */				\
	X(__le16, reserved0,	RESERVED)						\
	X(__le32, reserved1,	RESERVED)

/* With k and n, all that decides how packed weights are laid out. */
#define NPU_FORMAT_FIELDS(X)								\
	X(__u8,	  type,		ELEMENT) /* S8, U8, S4, U4, BF16; 0: w is not packed */	\
	X(__u8,	  flags,	FLAGS)	 /* NPU_FORMAT_* */				\
	X(__le16, group,	NUMBER)	 /* elements along k to a scale; 0: all */	\
	X(__s16,  zero_point,	NUMBER)	 /* if the tiles hold none */			\
	X(__le16, reserved,	RESERVED)

/* How a convolution's kernel moves over an NHWC image. */
#define NPU_WINDOW_FIELDS(X)					\
	X(__le32, height,	NUMBER)				\
	X(__le32, width,	NUMBER)				\
	X(__le32, groups,	NUMBER) /* 0: 1 */		\
	X(__le16, kernel_h,	NUMBER)				\
	X(__le16, kernel_w,	NUMBER)				\
	X(__le16, stride_h,	NUMBER) /* 0: 1 */		\
	X(__le16, stride_w,	NUMBER) /* 0: 1 */		\
	X(__le16, dilation_h,	NUMBER) /* 0: 1 */		\
	X(__le16, dilation_w,	NUMBER) /* 0: 1 */		\
	X(__le16, pad_top,	NUMBER)				\
	X(__le16, pad_left,	NUMBER)				\
	X(__le16, pad_bottom,	NUMBER)				\
	X(__le16, pad_right,	NUMBER)

#define NPU_COMMAND_FIELDS(X)								\
	X(__le16, opcode,	OPCODE)							\
	X(__le16, flags,	FLAGS)	 /* NPU_COMMAND_* */				\
	X(__u8,	  activation,	FUNCTION)						\
	X(__u8,	  rounding,	REQUANTIZER)						\
	X(__u8,	  quantize,	QUANTIZER)						\
	X(__u8,	  bias_type,	ELEMENT) /* 0: S32 if x and the sums are integers */	\
	X(__le32, m,		NUMBER)	 /* CONV derives it from the window */		\
	X(__le32, n,		NUMBER)							\
	X(__le32, k,		NUMBER)							\
	X(__le32, batch,	NUMBER)	 /* 0: 1 */					\
	X(struct npu_operand, x, OPERAND)						\
	X(struct npu_operand, w, OPERAND) /* PACK: the source. ACTIVATION_GRAD: dy */	\
	X(struct npu_operand, y, OPERAND)						\
	X(__le64, bias,		ADDRESS) /* PACK: the groups' offsets */		\
	X(__le64, table,	ADDRESS) /* 256 bytes, for NPU_FUNC_TABLE */		\
	X(float,  min,		REAL)	 /* for NPU_FUNC_CLAMP */			\
	X(float,  max,		REAL)							\
	X(struct npu_format, format, FORMAT)						\
	X(struct npu_conv_window, window, WINDOW)

#define NPU_FIELD_MEMBER(type, name, kind) type name;

struct npu_operand { NPU_OPERAND_FIELDS(NPU_FIELD_MEMBER) };
struct npu_format { NPU_FORMAT_FIELDS(NPU_FIELD_MEMBER) };
struct npu_conv_window { NPU_WINDOW_FIELDS(NPU_FIELD_MEMBER) };
struct npu_command { NPU_COMMAND_FIELDS(NPU_FIELD_MEMBER) };
/* clang-format on */

#endif /* NPU_COMMANDS_H */

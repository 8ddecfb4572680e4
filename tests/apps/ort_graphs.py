# SPDX-License-Identifier: MIT
"""Small ONNX graphs: each pattern that the provider claims, and some that it must not."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

U8, S8, S32, F32 = np.uint8, np.int8, np.int32, np.float32
MICROSOFT = "com.microsoft"


class Graph:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants, self.inputs, self.feed = [], [], [], {}

    def draw(self, kind, *shape):
        if kind == F32:
            return self.random.standard_normal(shape).astype(F32)
        low, high = (-9999, 9999) if kind == S32 else (np.iinfo(kind).min, np.iinfo(kind).max)
        return self.random.integers(low, high, shape, kind, endpoint=True)

    def scales(self, *shape):
        return self.random.uniform(0.002, 0.004, shape).astype(F32)

    def fed(self, value, varying=()):
        name = f"input{len(self.inputs)}"
        shape = [f"{name}.{i}" if i in varying else size for i, size in enumerate(value.shape)]
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        self.feed[name] = np.asarray(value)
        return name

    def name_of(self, value):
        if isinstance(value, str):
            return value
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator, *inputs, outputs=1, **attributes):
        names = [f"{operator}{len(self.nodes)}.{i}" for i in range(outputs)]
        self.nodes.append(
            helper.make_node(operator, map(self.name_of, inputs), names, **attributes)
        )
        return names if outputs > 1 else names[0]

    def model(self, outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, results, self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def matmul_integer(g):
    x, zero = g.fed(g.draw(U8, 2, 9, 70), varying=(0, 1)), g.fed(g.draw(U8))
    return [g.node("MatMulInteger", x, g.draw(U8, 70, 33), zero, g.draw(U8, 33))]


def matmul_integer_of_two_inputs(g):
    shapes = [
        ((2, 3, 5, 20), (2, 3, 20, 7)),
        ((2, 1, 5, 20), (3, 20, 7)),
        ((5, 20), (3, 20, 7)),
        ((20,), (3, 20, 7)),
        ((4, 5, 20), (20,)),
        ((0, 20), (20, 7)),
    ]
    return [
        g.node("MatMulInteger", g.fed(g.draw(U8, *x)), g.fed(g.draw(U8, *w)), U8(3), U8(200))
        for x, w in shapes
    ]


def qlinear_matmul(g):
    x = g.fed(g.draw(U8, 17, 130), varying=(0,))
    w = g.draw(U8, 130, 40), g.scales(40), g.draw(U8, 40)
    return [g.node("QLinearMatMul", x, g.fed(g.scales()), U8(120), *w, F32(0.02), U8(100))]


def qgemm(g):
    x = g.fed(g.draw(U8, 90, 11)), g.scales(), U8(128)
    w = g.draw(U8, 21, 90), g.scales(21), g.draw(U8, 21)
    options = {"domain": MICROSOFT, "transA": 1, "transB": 1, "alpha": 0.5}
    return [
        g.node("QGemm", *x, *w, g.draw(S32, 21), F32(0.01), U8(128), **options),
        g.node("QGemm", *x, *w, g.draw(S32, 1, 21), **options),
    ]


WINDOWS = [
    {},
    {"strides": [2, 1], "pads": [1, 0, 2, 1]},
    {"dilations": [2, 2], "group": 2},
    {"group": 8, "pads": [1, 1, 1, 1]},
    {"auto_pad": "SAME_UPPER", "strides": [2, 2]},
    {"auto_pad": "SAME_LOWER", "strides": [2, 2]},
]


def kernel(g, window):
    return g.draw(U8, 8, 8 // window.get("group", 1), 3, 2)


def conv_integer(g):
    x, zero = g.fed(g.draw(U8, 2, 8, 10, 13), varying=(0, 2, 3)), g.fed(g.draw(U8))
    return [g.node("ConvInteger", x, kernel(g, w), zero, U8(77), **w) for w in WINDOWS]


def qlinear_conv(g):
    x = g.fed(g.draw(U8, 2, 8, 10, 13), varying=(0, 2, 3)), g.scales(), U8(130)
    rest = g.scales(8), U8(125), F32(0.01), U8(128), g.draw(S32, 8)
    return [g.node("QLinearConv", *x, kernel(g, w), *rest, **w) for w in WINDOWS]


def dynamic(g, x, biases):
    codes, scale, zero = g.node("DynamicQuantizeLinear", x, outputs=3)
    outputs = []
    for bias in biases:
        sums = g.node("MatMulInteger", codes, g.draw(U8, 64, 24), zero, g.draw(U8, 24))
        y = g.node(
            "Mul", g.node("Cast", sums, to=TensorProto.FLOAT), g.node("Mul", scale, g.scales(24))
        )
        outputs.append(g.node("Add", g.draw(F32, 24), y) if bias else y)
    return outputs, scale


def dynamic_quantization(g):
    return dynamic(g, g.fed(g.draw(F32, 2, 7, 64), varying=(0, 1)), (True, False, True))[0]


def dynamic_scale_is_wanted_too(g):
    outputs, scale = dynamic(g, g.fed(g.draw(F32, 7, 64)), (True,))
    return [*outputs, scale]


def nbits(g, bits, block, zero_points):
    k, n = 200, 19
    blocks = -(-k // block)
    # Whole numbers up to 127, with a 127 in each group, survive quantizing exactly.
    x = g.draw(S8, 5, k).clip(-127).astype(F32)
    x[:, ::16] = 127
    inputs = [
        g.fed(x, varying=(0,)),
        g.draw(U8, n, blocks, block * bits // 8),
        g.scales(n * blocks),
    ]
    if zero_points:
        inputs += [g.draw(U8, n * -(-blocks * bits // 8)), "", g.draw(F32, n)]
    return g.node("MatMulNBits", *inputs, domain=MICROSOFT, K=k, N=n, bits=bits, block_size=block)


def matmul_nbits(g):
    return [nbits(g, 4, 32, False), nbits(g, 4, 16, True), nbits(g, 4, 128, True)]


def matmul_nbits_of_bytes(g):
    """ONNX Runtime's CPU provider has 8-bit weights only with 8-bit input."""
    outputs = [nbits(g, 8, 32, False), nbits(g, 8, 64, True)]
    for node in g.nodes:
        node.attribute.append(helper.make_attribute("accuracy_level", 4))
    return outputs


def dequantized(g, values, scale, zero, **axis):
    return g.node("DequantizeLinear", values, scale, zero, **axis)


def quantized(g, y):
    return g.node("QuantizeLinear", y, F32(0.02), U8(90))


def qdq_matmul(g):
    def x(*shape):
        return dequantized(g, g.fed(g.draw(U8, *shape)), g.scales(), U8(128))

    w = dequantized(g, g.draw(U8, 80, 30), g.scales(30), g.draw(U8, 30), axis=1)
    return [
        quantized(g, g.node("MatMul", x(3, 6, 80), w)),
        g.node("MatMul", x(6, 80), w),
        quantized(g, g.node("MatMul", x(2, 6, 80), x(2, 80, 9))),
    ]


def qdq_square(g):
    x = dequantized(g, g.fed(g.draw(U8, 12, 12)), g.scales(), U8(128))
    return [g.node("MatMul", x, x)]


def qdq_gemm(g):
    x_scale, w_scales = g.scales(), g.scales(30)
    x = dequantized(g, g.fed(g.draw(U8, 6, 80)), x_scale, U8(128))
    w = dequantized(g, g.draw(U8, 30, 80), w_scales, g.draw(U8, 30), axis=0)
    bias = dequantized(g, g.draw(S32, 30), x_scale * w_scales, np.zeros(30, S32), axis=0)
    odd_bias = dequantized(g, g.draw(S32, 30), F32(1e-4), S32(0))
    huge_bias = dequantized(g, np.full(30, 2**31 - 1, S32), x_scale * w_scales, "", axis=0)
    return [
        g.node("Gemm", x, w, huge_bias, transB=1),
        quantized(g, g.node("Relu", g.node("Gemm", x, w, bias, transB=1))),
        g.node("Gemm", x, w, odd_bias, transB=1),
    ]


def qdq_conv(g):
    x_scale, w_scales = g.scales(), g.scales(8)
    x = dequantized(g, g.fed(g.draw(U8, 2, 8, 10, 13), varying=(0,)), x_scale, U8(128))
    bias = dequantized(g, g.draw(S32, 8), x_scale * w_scales, np.zeros(8, S32), axis=0)
    zeroes = np.full(8, 128, U8)
    return [
        quantized(
            g, g.node("Conv", x, dequantized(g, kernel(g, w), w_scales, zeroes, axis=0), bias, **w)
        )
        for w in WINDOWS
    ]


def qdq_max_pool(g):
    outputs = []
    for kind, window in zip((U8, S8, U8, S8), (*WINDOWS[:2], *WINDOWS[4:]), strict=True):
        x = dequantized(g, g.fed(g.draw(kind, 2, 21, 10, 13), varying=(0,)), F32(0.5), kind(3))
        y = g.node("MaxPool", x, kernel_shape=[3, 2], **window)
        outputs.append(g.node("QuantizeLinear", y, F32(0.5), kind(3)))
    return outputs


def float_matmul(g):
    return [g.node("MatMul", g.fed(g.draw(F32, 4, 9)), g.draw(F32, 9, 5))]


def scales_along_k(g):
    x = dequantized(g, g.fed(g.draw(U8, 4, 9)), g.scales(), U8(128))
    return [
        g.node("MatMul", x, dequantized(g, g.draw(U8, 9, 9), g.scales(9), g.draw(U8, 9), axis=0))
    ]


def conv_of_one_dimension(g):
    return [g.node("ConvInteger", g.fed(g.draw(U8, 1, 4, 20)), g.draw(U8, 6, 4, 3))]


# Integer operators define every bit. A QDQ graph is float arithmetic, and may round otherwise.
EXACT = [matmul_integer, matmul_integer_of_two_inputs, qlinear_matmul, qgemm, conv_integer]
EXACT += [qlinear_conv, dynamic_quantization, dynamic_scale_is_wanted_too, qdq_max_pool]
CLOSE = [matmul_nbits, matmul_nbits_of_bytes, qdq_matmul, qdq_square, qdq_gemm, qdq_conv]
DECLINED = [float_matmul, scales_along_k, conv_of_one_dimension]

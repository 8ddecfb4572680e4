# SPDX-License-Identifier: MIT
"""ONNX's integer operators give the results of ONNX Runtime and of ONNX's own test cases."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

TEST_DATA = Path("/usr/share/libonnx-testdata/data/node")
OUTPUTS = 1_000_000
U8, S8 = np.uint8, np.int8


def runtime(nodes, inputs, output_type):
    """What ONNX Runtime makes of a graph whose inputs are i0, i1, ... and whose output is y."""
    feeds = {f"i{index}": np.asarray(value) for index, value in enumerate(inputs)}

    def declare(name, dtype, shape=None):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, element, shape)

    declared = [declare(name, value.dtype, value.shape) for name, value in feeds.items()]
    model = helper.make_model(
        helper.make_graph(nodes, "test", declared, [declare("y", output_type)]),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)],
        ir_version=10,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]


def node(operator, inputs, **attributes):
    return helper.make_node(operator, [f"i{i}" for i in range(len(inputs))], ["y"], **attributes)


def as_unsigned(value):
    return (value.astype(np.int16) + 128).astype(U8) if value.dtype == S8 else value


def runtime_integer(operator, inputs, output_type, **attributes):
    """Without VNNI only the u8 by u8 kernels are exact, so signed values go in shifted by 128."""
    unsigned = [as_unsigned(value) for value in inputs]
    y = runtime(
        [node(operator, inputs, **attributes)], unsigned, U8 if output_type == S8 else output_type
    )
    return (y.astype(np.int16) - 128).astype(S8) if output_type == S8 else y


def operand(data, scale=None, zero_point=None):
    fields = {"data": data}
    for name, value in (("scale", scale), ("zero_point", zero_point)):
        if value is not None:
            fields |= {name: value.item()} if value.size == 1 else {f"{name}s": value}
    return fields


def split(inputs):
    """The x, w and other fields of a product, and its type, from any of the four operators."""
    if inputs[1].dtype != np.float32:
        x, w, x_zero, w_zero = [*inputs, None, None][:4]
        return operand(x, None, x_zero), operand(w, None, w_zero), {}, np.int32
    y_scale, y_zero, bias = [*inputs[6:], None][:3]
    fields = {"y": {"scale": y_scale.item(), "zero_point": y_zero.item()}, "bias": bias}
    return operand(*inputs[:3]), operand(*inputs[3:6]), fields, y_zero.dtype


def our_matmul(npu, inputs, shape):
    x, w, fields, dtype = split(inputs)
    k, n = w["data"].shape[-2:]
    right = {"w": w} if w["data"].ndim == 3 else {"weights": w | {"k": k, "n": n}}
    return npu.matmul(shape, dtype, k=k, x=x, **right, **fields)


def our_conv(npu, inputs, shape, pads=(0,) * 4, strides=(1, 1), dilations=(1, 1), group=1):
    """ONNX's images are NCHW and its weights OIHW."""
    x, w, fields, dtype = split(inputs)
    x["data"], w["data"] = (side["data"].transpose(0, 2, 3, 1) for side in (x, w))
    names = "height width kernel_h kernel_w stride_h stride_w dilation_h dilation_w"
    names += " pad_top pad_left pad_bottom pad_right groups"
    values = *x["data"].shape[1:3], *w["data"].shape[1:3], *strides, *dilations, *pads, group
    weights = w | {"k": w["data"][0].size, "n": len(w["data"]), "flags": "TRANSPOSED"}
    conv = {
        "window": dict(zip(names.split(), values, strict=True)),
        "matmul": {"batch": shape[0], "x": x, "weights": weights, **fields},
    }
    return npu.call("conv2d", conv, (shape[0], *shape[2:], shape[1]), dtype).transpose(0, 3, 1, 2)


def our_dynamic_quantize(npu, x):
    """The device's scale * (q - zero point) for each element: x times the identity."""
    identity = {"data": np.eye(x.shape[-1], dtype=S8), "k": x.shape[-1], "n": x.shape[-1]}
    rows = np.atleast_2d(x)
    y = npu.matmul(rows.shape, np.float32, x={"data": rows}, weights=identity, quantize="TENSOR_U8")
    return y.reshape(x.shape)


def integers(rng, dtype, shape=()):
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def near(rng, zero_point, shape):
    limits = np.iinfo(zero_point.dtype)
    values = zero_point + rng.integers(-3, 4, shape)
    return values.clip(limits.min, limits.max).astype(zero_point.dtype)


def quantized_inputs(rng, x_shape, w_shape, channel_axis, tied):
    """The inputs of a QLinear operator. `tied` makes sums small and scales powers of two."""
    x_type, w_type = rng.choice([U8, S8], 2)
    channels = w_shape[channel_axis]
    depth = np.prod(w_shape) / channels
    x_zero, w_zero, y_zero = integers(rng, x_type), integers(rng, w_type), integers(rng, x_type)
    per_channel = channels if rng.integers(2) else ()
    if tied:
        x, w = near(rng, x_zero, x_shape), near(rng, w_zero, w_shape)
        scales = 0.25, 2.0 ** -rng.integers(3, 6, per_channel), 1 / 16
    else:
        x, w = integers(rng, x_type, x_shape), integers(rng, w_type, w_shape)
        y_scale = rng.uniform(0.01, 0.04) * (depth**0.5 + depth / 4)
        scales = rng.uniform(0.01, 0.04), rng.uniform(0.002, 0.008, per_channel), y_scale
    x_scale, w_scale, y_scale = (np.asarray(scale, np.float32) for scale in scales)
    return [x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero]


def matmul_case(rng, tied):
    m, k, n = (int(size) for size in rng.integers(1, (400, 300, 400)))
    return quantized_inputs(rng, (m, k), (k, n), 1, tied), {}


def conv_case(rng, tied):
    def draw(low, high, count):
        return [int(value) for value in rng.integers(low, high, count, endpoint=True)]

    group, inputs, outputs = [(1, *draw(1, 48, 2)), draw(2, 9, 3), (*draw(2, 64, 1), 1, 1)][
        rng.integers(3)
    ]
    x_shape = (*draw(1, 2, 1), group * inputs, *draw(13, 44, 2))
    w_shape = (group * outputs, inputs, *draw(1, 5, 2))
    attributes = {"pads": draw(0, 3, 4), "strides": draw(1, 2, 2), "dilations": draw(1, 3, 2)}
    return quantized_inputs(rng, x_shape, w_shape, 0, tied), attributes | {"group": group}


def without_scales(inputs):
    return [inputs[0], inputs[3], inputs[2], inputs[5]]


PRODUCTS = [
    ("MatMulInteger", "QLinearMatMul", matmul_case, our_matmul),
    ("ConvInteger", "QLinearConv", conv_case, our_conv),
]


@pytest.mark.parametrize(("operator", "_", "case", "ours"), PRODUCTS, ids=[p[0] for p in PRODUCTS])
def test_integer_sums_equal_onnx_runtime(npu, operator, _, case, ours):
    rng, compared = np.random.default_rng(1), 0
    while compared < OUTPUTS:
        inputs, attributes = case(rng, tied=False)
        inputs = without_scales(inputs)
        if operator == "MatMulInteger" and rng.integers(2):
            inputs[3] = integers(rng, inputs[1].dtype, inputs[1].shape[1])
        expected = runtime_integer(operator, inputs, np.int32, **attributes)
        np.testing.assert_array_equal(ours(npu, inputs, expected.shape, **attributes), expected)
        compared += expected.size


@pytest.mark.parametrize(
    ("summer", "operator", "case", "ours"), PRODUCTS, ids=[p[1] for p in PRODUCTS]
)
def test_requantized_results_equal_onnx_runtime_ties_included(npu, summer, operator, case, ours):
    rng, unsaturated, ties = np.random.default_rng(2), 0, 0
    while unsaturated < OUTPUTS:
        inputs, attributes = case(rng, tied=rng.integers(2))
        sums = runtime_integer(summer, without_scales(inputs), np.int32, **attributes)
        channels = (-1,) + (1,) * (sums.ndim - 2)
        if operator == "QLinearConv":
            inputs.append(rng.integers(-100, 100, sums.shape[1], np.int32))
            sums += inputs[-1].reshape(channels)
        expected = runtime_integer(operator, inputs, inputs[7].dtype, **attributes)
        np.testing.assert_array_equal(ours(npu, inputs, expected.shape, **attributes), expected)

        scaled = sums.astype(np.float32) * (inputs[1] * inputs[4] / inputs[6]).reshape(channels)
        inside = (as_unsigned(expected) > 0) & (as_unsigned(expected) < 255)
        unsaturated += inside.sum()
        ties += (inside & (scaled % 1 == 0.5)).sum()
    assert ties > OUTPUTS / 100


@pytest.mark.parametrize(("low", "high"), [(-3, 5), (0.5, 9), (-7, -1), (0, 0), (-127.5, 127.5)])
def test_dynamic_quantization_equals_onnx_runtime(npu, low, high):
    """The graph is what ONNX Runtime's dynamic quantizer makes of a MatMul and an Add."""
    rng = np.random.default_rng(3)
    m, k, n = 211, 300, 190
    x = rng.uniform(low, high, (m, k)).astype(np.float32)
    # With the last range the scale is 1, so each of these is a tie.
    x[::2] = (np.floor(x[::2]) + 0.5).clip(low, high)
    w, w_zero = integers(rng, U8, (k, n)), integers(rng, U8, n)
    w_scale, bias = rng.uniform(0.001, 0.01, (2, n)).astype(np.float32)
    nodes = [
        helper.make_node("DynamicQuantizeLinear", ["i0"], ["q", "scale", "zero"]),
        helper.make_node("MatMulInteger", ["q", "i1", "zero", "i2"], ["sums"]),
        helper.make_node("Cast", ["sums"], ["floats"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Mul", ["scale", "i3"], ["scales"]),
        helper.make_node("Mul", ["floats", "scales"], ["product"]),
        helper.make_node("Add", ["product", "i4"], ["y"]),
    ]
    expected = runtime(nodes, [x, w, w_zero, w_scale, bias], np.float32)
    weights = operand(w, w_scale, w_zero) | {"k": k, "n": n}
    y = npu.matmul(
        (m, n), np.float32, x={"data": x}, weights=weights, bias=bias, quantize="TENSOR_U8"
    )
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("zero_points", [False, True])
@pytest.mark.parametrize(
    ("bits", "group", "k"), [(4, 16, 80), (4, 32, 200), (4, 128, 384), (4, 256, 300), (8, 32, 96)]
)
def test_matmulnbits_data_is_packed_without_loss(npu, bits, group, k, zero_points):
    """Times the identity, each side gives back the weights that it reads in the data."""
    rng = np.random.default_rng(4)
    n, groups = 70, -(-k // group)
    inputs = [
        np.eye(k, dtype=np.float32),
        integers(rng, U8, (n, groups, group * bits // 8)),
        rng.uniform(-0.1, 0.1, (n, groups)).astype(np.float32),
    ]
    weights = {"data": inputs[1], "type": f"U{bits}", "k": k, "n": n, "flags": "TRANSPOSED"}
    weights |= {"stride": inputs[1][0].size, "group": group, "scales": inputs[2]}
    if zero_points:
        inputs.append(integers(rng, U8, (n, -(-groups * bits // 8))))
        weights["zero_points"] = inputs[3]
    else:
        weights["zero_point"] = 1 << (bits - 1)
    attributes = {"K": k, "N": n, "bits": bits, "block_size": group, "domain": "com.microsoft"}
    expected = runtime([node("MatMulNBits", inputs, **attributes)], inputs, np.float32)

    y = npu.matmul((k, n), np.float32, x={"data": np.eye(k, dtype=S8)}, weights=weights)
    # Some of ONNX Runtime's kernels round q * scale and zero point * scale apart.
    np.testing.assert_allclose(y, expected, rtol=0, atol=0.1 * 2**bits * 2**-22)


def published(name):
    """The attributes, inputs and outputs of one of ONNX's test cases."""

    def tensors(kind):
        paths = sorted((TEST_DATA / name / "test_data_set_0").glob(f"{kind}_*.pb"))
        return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]

    (only,) = onnx.load(TEST_DATA / name / "model.onnx").graph.node
    attributes = {field.name: helper.get_attribute_value(field) for field in only.attribute}
    return attributes, tensors("input"), tensors("output")


@pytest.mark.parametrize(
    "name",
    [
        "test_basic_convinteger",
        "test_convinteger_with_padding",
        "test_convinteger_without_padding",
        "test_matmulinteger",
        "test_qlinearconv",
        "test_qlinearmatmul_2D",
        "test_qlinearmatmul_3D",
    ],
)
def test_onnx_integer_cases_pass(npu, name):
    attributes, inputs, (expected,) = published(name)
    ours = our_conv if "conv" in name else our_matmul
    y = ours(npu, inputs, expected.shape, **attributes)
    np.testing.assert_array_equal(y, expected, strict=True)


@pytest.mark.parametrize("variant", ["", "_max_adjusted", "_min_adjusted"])
def test_onnx_dynamic_quantization_cases_pass(npu, variant):
    _, (x,), (q, scale, zero_point) = published(f"test_dynamicquantizelinear{variant}")
    expected = (q.astype(np.float32) - zero_point) * scale
    np.testing.assert_array_equal(our_dynamic_quantize(npu, x), expected)

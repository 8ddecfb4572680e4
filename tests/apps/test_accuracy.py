# SPDX-License-Identifier: MIT
"""Float results are as close to float64 as their formats allow.

The bit-exact tests show that the device follows its specification. These show that the
specification computes the right thing. Each bound is worked out from K and the format, and each
test shows that leaving out any one group of the sum would break it.
"""

import math

import gguf
import numpy as np
import pytest

M, K, N = 9, 1024, 70
EPSILON = 2.0**-24
BF16_EPSILON = 2.0**-8
# Where the float16 scales of a block lie.
GGUF_SCALES = {"Q8_0": [0], "Q4_0": [0], "Q5_0": [0], "Q4_K": [0, 2], "Q5_K": [0, 2], "Q6_K": [208]}


@pytest.fixture
def rng():
    return np.random.default_rng(6)


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def peaks(matrix, group):
    """For each element, the largest magnitude in its group of the row."""
    groups = np.abs(matrix, dtype=np.float64).reshape(len(matrix), -1, group)
    return groups.max(axis=2).repeat(group, axis=1)


def assert_close_to_float64(y, x, w, group, x_error=0.0, w_error=0.0, w_size=None):
    """Checks y = x @ w, where each element of x and w may be off by its error.

    Float32 then adds a few roundings to each term and one for each addition, relative to terms
    that `w_size` bounds.
    """
    x, w = x.astype(np.float64), w.astype(np.float64)
    x_size, w_size = abs(x) + x_error, (abs(w) if w_size is None else w_size) + w_error
    bound = x_size @ (abs(w) + w_error) - abs(x) @ abs(w) + (K + 8) * EPSILON * (x_size @ w_size)
    error = y - x @ w
    assert (abs(error) <= bound).all()
    for first in range(0, K, group):
        dropped = x[:, first : first + group] @ w[first : first + group]
        assert (abs(error - dropped) > bound).any()


def gguf_weights(rng, name):
    """Random blocks, and what the gguf package reads in them, as K by N."""
    kind = gguf.GGMLQuantizationType[name]
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = rng.integers(0, 256, (N, K // elements, size), np.uint8)
    for at in GGUF_SCALES[name]:
        scales = rng.uniform(0.005, 0.01, (N, K // elements, 1)) * rng.choice([-1, 1], (N, 1, 1))
        blocks[..., at : at + 2] = scales.astype(np.float16).view(np.uint8)
    data = blocks.reshape(N, -1)
    return {"data": data, "type": name, "k": K, "n": N}, gguf.dequantize(data, kind).T


@pytest.mark.parametrize("name", GGUF_SCALES)
def test_gguf_weights_are_those_that_the_gguf_package_reads(npu, rng, name):
    weights, expected = gguf_weights(rng, name)
    y = npu.matmul((K, N), np.float32, x={"data": np.eye(K, dtype=np.int8)}, weights=weights)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("name", GGUF_SCALES)
def test_gguf_products_are_within_the_rounding_of_x(npu, rng, name):
    weights, w = gguf_weights(rng, name)
    group = 16 if name == "Q6_K" else 32
    x = normal(rng, M, K)
    y = npu.matmul((M, N), np.float32, x={"data": x}, weights=weights)
    # With an offset, the two parts of a weight may each be larger than it is.
    assert_close_to_float64(y, x, w, group, peaks(x, group) / 254, w_size=3 * peaks(w.T, 256).T)


@pytest.mark.parametrize("group", [16, 64, 256])
@pytest.mark.parametrize("quantize", ["GROUP", "ROW", "TENSOR", "TENSOR_U8", None])
def test_block_products_are_within_the_rounding_of_x(npu, rng, group, quantize):
    """Without `quantize`, x is int8, and only float32's own rounding is left."""
    q = rng.integers(-128, 128, (N, K), np.int8)
    zero_points = rng.integers(-20, 20, (N, K // group), np.int8)
    scales, offsets = rng.uniform(0.005, 0.01, (2, N, K // group)).astype(np.float32)
    weights = {"data": q, "k": K, "n": N, "flags": "TRANSPOSED", "group": group}
    weights |= {"scales": scales, "zero_points": zero_points, "offsets": offsets}
    zero, scale, offset = (a.repeat(group, 1).astype(float) for a in (zero_points, scales, offsets))
    scaled = scale * (q - zero)

    x = rng.uniform(-1, 1, (M, K)).astype(np.float32)
    step = {
        "GROUP": peaks(x, group) / 127,
        "ROW": peaks(x, K) / 127,
        "TENSOR": abs(x).max() / 127,
        "TENSOR_U8": np.ptp(x) / 255,
        None: 0,
    }[quantize]
    x = x if quantize else (x * 127).astype(np.int8)
    y = npu.matmul((M, N), np.float32, x={"data": x}, weights=weights, quantize=quantize or 0)
    assert_close_to_float64(
        y, x, (scaled + offset).T, group, step / 2, w_size=(abs(scaled) + offset).T
    )


@pytest.mark.parametrize(("store", "group"), [("S8", 0), ("S8", 32), ("S4", 32), ("S4", 128)])
def test_the_device_quantizes_weights_to_the_nearest_step(npu, rng, store, group):
    w = normal(rng, K, N)
    weights = {"data": w, "k": K, "n": N, "store": store, "group": group}
    y = npu.matmul((K, N), np.float32, x={"data": np.eye(K, dtype=np.int8)}, weights=weights)
    peak = peaks(w.T, group or K).T
    step = peak / (127 if store == "S8" else 8)
    # Four bits reach 8 steps on the side of the peak, but only 7 on the other.
    allowed = np.where((store == "S4") & (abs(w) > 7.5 * step), step, step / 2)
    assert (abs(y - w) <= allowed + 8 * EPSILON * peak).all()


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_bf16_products_are_within_the_rounding_of_their_operands(npu, rng, dtype, packed):
    x, w = normal(rng, M, K).astype(dtype), normal(rng, K, N).astype(dtype)
    right = {"weights": {"data": w, "k": K, "n": N}} if packed else {"w": {"data": w}}
    y = npu.matmul((M, N), np.float32, k=K, x={"data": x}, **right)
    errors = (abs(side.astype(np.float64)) * BF16_EPSILON for side in (x, w))
    assert_close_to_float64(y, x, w, 16, *errors)


def test_products_of_exact_bf16_are_within_the_rounding_of_float32(npu, rng):
    x, w = (
        (a.view(np.uint32) & 0xFFFF0000).view(np.float32)
        for a in (normal(rng, M, K), normal(rng, K, N))
    )
    y = npu.matmul((M, N), np.float32, x={"data": x}, weights={"data": w, "k": K, "n": N})
    assert_close_to_float64(y, x, w, 1)


def sigmoid(v):
    return (1 + np.tanh(v / 2)) / 2


ACTIVATIONS = {
    "RELU": lambda v: np.maximum(v, 0),
    "GELU": lambda v: v * (1 + np.vectorize(math.erf)(v / math.sqrt(2))) / 2,
    "SILU": lambda v: v * sigmoid(v),
    "SIGMOID": sigmoid,
    "TANH": np.tanh,
    "HARD_SWISH": lambda v: v * np.clip(v + 3, 0, 6) / 6,
}
# An even count keeps these off the corners at 0 and 3.
ARGUMENTS = np.concatenate([np.linspace(-10, 10, 20_000), np.linspace(-200, 200, 400)]).astype(
    np.float32
)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_are_within_a_millionth_of_their_functions(npu, name):
    """With K of 0, the result is the activation of the bias."""
    nothing = {"data": np.empty(0, np.float32)}
    shape = (1, len(ARGUMENTS))
    y = npu.matmul(shape, np.float32, x=nothing, w=nothing, bias=ARGUMENTS, activation=name)
    expected = ACTIVATIONS[name](ARGUMENTS.astype(np.float64))
    assert (abs(y[0] - expected) <= 1e-6 * np.maximum(abs(expected), 1)).all()


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation_gradients_are_the_slopes_of_their_functions(npu, name):
    v, h = ARGUMENTS.astype(np.float64), 1e-6
    fields = {"m": 1, "n": len(v), "activation": name}
    fields |= {"x": {"data": ARGUMENTS}, "dy": {"data": np.full_like(ARGUMENTS, 2)}}
    dx = npu.call("activation_grad", fields, v.shape, np.float32)
    slope = (ACTIVATIONS[name](v + h) - ACTIVATIONS[name](v - h)) / (2 * h)
    np.testing.assert_allclose(dx / 2, slope, rtol=0, atol=2e-6)

# SPDX-License-Identifier: MIT
"""The gemmlowp rounding is that of the gemmlowp library."""

import ctypes
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

CAPTURED_LAYER = Path("/usr/share/doc/libgemmlowp-dev/examples/test/test_data.cc")


@pytest.fixture(scope="session")
def gemmlowp_scale(tmp_path_factory):
    library = tmp_path_factory.mktemp("gemmlowp") / "scale.so"
    source = Path(__file__).with_name("gemmlowp_scale.cc")
    subprocess.run(["g++", "-O1", "-shared", "-fPIC", "-o", library, source], check=True)
    function = ctypes.CDLL(str(library)).scale
    function.argtypes = [np.ctypeslib.ndpointer(np.int32, flags="C")] * 3 + [ctypes.c_size_t]

    def scale(sums, scales):
        """`scales` are float64, and become fixed point as in TensorFlow Lite."""
        fractions, exponents = np.frexp(np.broadcast_to(scales, sums.shape))
        multipliers = np.floor(fractions * 2**31 + 0.5)
        carried = multipliers == 2**31
        arrays = sums, np.where(carried, 2**30, multipliers), exponents + carried
        values, *rest = (np.array(array, np.int32, order="C") for array in arrays)
        function(values, *rest, values.size)
        return values

    return scale


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_rounding_equals_gemmlowp(npu, gemmlowp_scale, dtype):
    """Each column has its own scale, from 2^-24 to 4, and a bias that keeps it in range."""
    rng = np.random.default_rng(5)
    m, k, n = 1000, 4, 1000
    x_scale, y_scale, y_zero = np.float32(0.75), np.float32(0.375), int(np.iinfo(dtype).min) + 130
    fractions = np.where(rng.integers(2, size=n), rng.uniform(1, 2, n), rng.choice([1, 1.5], n))
    w_scales = (fractions * 2.0 ** rng.integers(-25, 1, n)).astype(np.float32)
    scales = np.float64(x_scale) * w_scales / np.float64(y_scale)
    x = rng.integers(-20, 21, (m, k), np.int8)
    reach = np.clip(1 / scales, 1, 127).astype(int)
    w = rng.integers(-reach, reach + 1, (k, n)).astype(np.int8)
    # Half way between two results, where a small sum decides the direction.
    bias = np.round((rng.integers(-60, 60, n) + 0.5) / scales).astype(np.int32)
    sums = x.astype(np.int32) @ w + bias

    unclamped = gemmlowp_scale(sums, scales) + y_zero
    expected = unclamped.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    y = npu.matmul(
        (m, n),
        dtype,
        x={"data": x, "scale": x_scale},
        weights={"data": w, "k": k, "n": n, "scales": w_scales},
        y={"scale": y_scale, "zero_point": y_zero},
        bias=bias,
        rounding="GEMMLOWP",
    )
    np.testing.assert_array_equal(y, expected)
    assert (expected == unclamped).mean() > 0.9
    assert (np.rint(sums * scales) + y_zero != unclamped).sum() > 10_000


def test_a_layer_captured_from_a_real_network_gives_its_recorded_result(npu):
    text = CAPTURED_LAYER.read_text()
    number = {name: int(value) for name, value in re.findall(r"int (\w+) = (-?\d+);", text)}
    m, k, n = number["m"], number["k"], number["n"]
    arrays = {
        name: np.array(re.findall(r"\d+", values), np.uint8)
        for name, values in re.findall(r"char (\w+)_data\[\w+\] = \{([^}]*)\}", text)
    }
    # The result is column-major, so it is b times a's transpose.
    sums = npu.matmul(
        (n, m),
        np.int32,
        x={"data": arrays["b"], "zero_point": -number["b_offset"]},
        weights={"data": arrays["a"], "k": k, "n": m, "flags": "TRANSPOSED"}
        | {"zero_point": -number["a_offset"]},
        bias=np.full(m, number["c_offset"], np.int32),
    )
    # The recording predates the fixed-point multiplier: its output stage is a multiply and shift.
    shift = number["c_shift"]
    y = (sums.astype(np.int64) * number["c_mult_int"] + (1 << (shift - 1))) >> shift
    np.testing.assert_array_equal(y.clip(0, 255).ravel(), arrays["expected_c"])

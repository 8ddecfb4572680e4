# SPDX-License-Identifier: MIT
"""The execution provider, against the CPU provider on the host with no graph optimization."""

import pickle
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort
import ort_graphs
import pytest
from ort_graphs import CLOSE, DECLINED, EXACT, F32, U8, Graph
from places import PLACES, run

RUNNER = [sys.executable, Path(__file__).resolve().with_name("ort_provider.py"), "in", "out"]


def case(build):
    graph = Graph(seed=len(build.__name__))
    return graph.model(build(graph)), graph.feed


def run_cases(place, cases, directory, *vm_options):
    (directory / "in").write_bytes(pickle.dumps(cases))
    result = run(place, RUNNER, directory, *vm_options)
    assert result.returncode == 0, result.stderr
    return pickle.loads((directory / "out").read_bytes())


@pytest.fixture(scope="module", params=PLACES)
def results(request, tmp_path_factory):
    cases = {build.__name__: case(build) for build in EXACT + CLOSE + DECLINED}
    return run_cases(request.param, cases, tmp_path_factory.mktemp("provider"))


def compare(results, build, optimize=False):
    """Pairs of outputs, and the products that were left to the CPU."""
    assert not isinstance(results[build.__name__], str), results[build.__name__]
    outputs, on_cpu = results[build.__name__]
    options = ort.SessionOptions()
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    model, feed = case(build)
    pairs = list(zip(outputs, ort.InferenceSession(model, options).run(None, feed), strict=True))
    assert [(a.shape, a.dtype) for a, _ in pairs] == [(b.shape, b.dtype) for _, b in pairs]
    return pairs, {name for name in on_cpu if any(x in name for x in ("MatMul", "Gemm", "Conv"))}


@pytest.mark.parametrize("build", EXACT)
def test_integer_operators_give_the_same_bits(results, build):
    pairs, on_cpu = compare(results, build)
    assert not on_cpu
    for actual, expected in pairs:
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("build", CLOSE)
def test_float_graphs_differ_by_rounding_only(results, build):
    pairs, on_cpu = compare(results, build)
    assert not on_cpu
    for actual, expected in pairs:
        error = np.abs(actual.astype(float) - expected)
        if actual.dtype == F32:
            assert error.max() <= 1e-5 * np.abs(expected).max()
        else:
            assert error.max() <= 1 and error.mean() < 0.01 and len(np.unique(expected)) > 10


@pytest.mark.parametrize("build", DECLINED)
def test_other_products_are_left_to_the_cpu(results, build):
    pairs, on_cpu = compare(results, build, optimize=True)
    assert on_cpu
    np.testing.assert_allclose(*pairs[0], rtol=1e-4, atol=1e-5)


def test_quantizing_and_scaling_run_on_the_npu_too(results):
    assert results["dynamic_quantization"][1] == set()


def test_pooling_stays_in_the_provider(results):
    assert "MaxPool" not in results["qdq_max_pool"][1]


def test_bad_inputs_are_refused_by_name(tmp_path):
    def wrong_k(g):
        return [g.node("MatMulInteger", g.fed(g.draw(U8, 2, 9), varying=(1,)), g.draw(U8, 8, 3))]

    def zero_scale(g):
        x = g.fed(g.draw(U8, 2, 8)), g.fed(F32(0)), U8(0)
        return [g.node("QLinearMatMul", *x, g.draw(U8, 8, 3), F32(1), U8(0), F32(1), U8(0))]

    results = run_cases("sim", {"k": case(wrong_k), "scale": case(zero_scale)}, tmp_path)
    assert "NPU: cannot multiply rows of 9 elements by a matrix of 8 rows" in results["k"]
    assert "NPU: a tensor's scale is 0" in results["scale"]


def test_device_error_reaches_the_application(tmp_path):
    # The first job packs the weights.
    cases = dict.fromkeys(("struck", "next"), case(ort_graphs.matmul_integer))
    results = run_cases("guest", cases, tmp_path, "--device", "fault=dma-error@2")
    assert "NPU: " in results["struck"] and "DMA" in results["struck"]
    assert results["next"][1] == set()


def test_missing_device_fails_registration(tmp_path):
    result = run("/dev/accel/accel99", RUNNER, tmp_path)
    assert result.returncode and "NPU: " in result.stderr and "accel99" in result.stderr

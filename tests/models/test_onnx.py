# SPDX-License-Identifier: MIT
"""Unmodified ONNX Runtime runs all-MiniLM-L6-v2 and ResNet-18 on the NPU."""

import json
import subprocess

import numpy as np
import pytest
from places import placed
from shell import TOP

RUN = [TOP / "build/onnx/python/bin/python", TOP / "tools/apps/onnx_run.py"]


def infer(directory, place, model, provider, count):
    command = [*RUN, model, provider, "--count", str(count), "--output", "y.npy", "--profile"]
    result = subprocess.run(
        **placed(place, command), cwd=directory, stdout=subprocess.PIPE, check=True
    )
    report = json.loads(result.stdout)
    outputs = np.load(directory / "y.npy")
    assert len(outputs) == count
    return outputs / np.linalg.norm(outputs, axis=1, keepdims=True), report["cpu_operators"]


@pytest.mark.parametrize(
    ("model", "place", "count"),
    [
        ("minilm", "sim", 100),
        ("minilm", "guest", 5),
        ("resnet18", "sim", 200),
        ("resnet18", "guest", 5),
    ],
)
def test_outputs_are_the_cpu_providers(model, place, count, tmp_path):
    ours, on_cpu = infer(tmp_path, place, model, "npu", count)
    theirs, _ = infer(tmp_path, "sim", model, "exact-cpu", count)
    cosine = (ours * theirs).sum(axis=1).mean()
    print(f"{model} on {place}: mean cosine {cosine:.6f}; the CPU ran {on_cpu}")
    assert cosine >= 0.999

    # MiniLM's attention multiplies floats.
    products = {name for name in on_cpu if any(x in name for x in ("MatMul", "Gemm", "Conv"))}
    assert products <= ({"MatMul", "FusedMatMul"} if model == "minilm" else set())

# SPDX-License-Identifier: MIT
"""usage: onnx_mlp.py SHAPE. ONNX Runtime on the network of `npu bench mlp`, with one thread."""

import json
import sys
import time
from itertools import pairwise
from statistics import median

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

# Samples in a call. Small batches stay in the cache; the fastest size counts.
BATCHES = (1024, 4096, 16384, 1 << 20)
RUNS = 5
CHECKED_SAMPLES = 1000

Layer = tuple[NDArray[np.int8], float]


def session_for(layers: list[Layer]) -> onnxruntime.InferenceSession:
    """With a zero point of 0, requantizing to uint8 is the ReLU."""
    constants = [
        numpy_helper.from_array(np.array(1, np.float32), "one"),
        numpy_helper.from_array(np.array(0, np.uint8), "u0"),
        numpy_helper.from_array(np.array(0, np.int8), "s0"),
    ]
    nodes = []
    for i, (weights, scale) in enumerate(layers):
        constants.append(numpy_helper.from_array(weights, f"w{i}"))
        constants.append(numpy_helper.from_array(np.array(scale, np.float32), f"scale{i}"))
        inputs = [f"x{i}", "one", "u0", f"w{i}", f"scale{i}", "s0", "one", "u0"]
        nodes.append(helper.make_node("QLinearMatMul", inputs, [f"x{i + 1}"]))
    x, y = (
        helper.make_tensor_value_info(f"x{i}", TensorProto.UINT8, ["samples", None])
        for i in (0, len(layers))
    )
    graph = helper.make_graph(nodes, "mlp", [x], [y], constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def check(layers: list[Layer], x: NDArray[np.uint8], y: NDArray[np.uint8]) -> None:
    for weights, scale in layers:
        x = np.clip(np.rint(x.astype(np.int32) @ weights * scale), 0, 255).astype(np.uint8)
    if not np.array_equal(x, y):
        sys.exit("ONNX Runtime gave a wrong result")


def main() -> None:
    samples, *widths = map(int, sys.argv[1].split("x"))
    rng = np.random.default_rng(1)
    # Without VNNI, ONNX Runtime is only right on weights of 7 bits.
    layers = [
        (rng.integers(-64, 64, (k, n), np.int8), 2.0 ** -round(np.log2(32 * k**0.5)))
        for k, n in pairwise(widths)
    ]
    x = rng.integers(0, 256, (samples, widths[0]), np.uint8)
    session = session_for(layers)

    medians = []
    for batch in BATCHES:
        feeds = [{"x0": x[start : start + batch]} for start in range(0, samples, batch)]
        seconds = []
        for _ in range(RUNS):
            start = time.perf_counter()
            outputs = [session.run(None, feed)[0] for feed in feeds]
            seconds.append(time.perf_counter() - start)
        check(layers, x[-CHECKED_SAMPLES:], np.concatenate(outputs)[-CHECKED_SAMPLES:])
        medians.append(median(seconds))
    name = f"ONNX Runtime {onnxruntime.__version__}"
    print(json.dumps({"name": name, "msamples_per_s": samples / min(medians) / 1e6}))


if __name__ == "__main__":
    main()

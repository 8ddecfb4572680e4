# SPDX-License-Identifier: MIT
"""Run a model of onnx_models.py on its inputs, save the outputs, and print the speed as JSON."""

import argparse
import json
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

BUILD = Path(__file__).resolve().parents[2] / "build/onnx"


@cache
def npu_devices() -> list[Any]:
    ort.register_execution_provider_library("npu", str(BUILD / "libonnxruntime-npu.so"))
    return [device for device in ort.get_ep_devices() if device.ep_name == "NPUExecutionProvider"]


def open_session(model: str | bytes, npu: bool, options: Any) -> Any:
    if npu:
        # Not to be warned that the CPU runs the rest.
        options.log_severity_level = 3
        options.add_provider_for_devices(npu_devices(), {})
    return ort.InferenceSession(model, options)


def infer(session: Any, values: NDArray[Any]) -> NDArray[np.float32]:
    """Return the logits of an image, or the embedding of a sentence's tokens."""
    if values.dtype == np.float32:
        return np.asarray(session.run(None, {"image": values})[0][0])
    mask, types = np.ones_like(values), np.zeros_like(values)
    feed = {"input_ids": values, "attention_mask": mask, "token_type_ids": types}
    return np.asarray(session.run(None, feed)[0][0].mean(axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=("minilm", "resnet18"))
    parser.add_argument("provider", choices=("npu", "cpu", "exact-cpu"))
    parser.add_argument("--count", type=int, help="how many of the inputs")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--output", help="a .npy file for the outputs")
    parser.add_argument("--profile", action="store_true", help="also list the CPU's operators")
    arguments = parser.parse_args()

    options = ort.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    options.enable_profiling = arguments.profile
    if arguments.provider == "exact-cpu":
        # Without VNNI, the fast u8 by s8 kernel saturates.
        options.add_session_config_entry("session.x64quantprecision", "1")
    path = BUILD / "models" / arguments.model
    session = open_session(f"{path}.onnx", arguments.provider == "npu", options)
    with np.load(f"{path}.npz") as file:
        inputs = [file[name] for name in file.files[: arguments.count]]

    infer(session, inputs[0])
    start = time.perf_counter()
    outputs = [infer(session, values) for values in inputs]
    report: dict[str, Any] = {"per_second": len(inputs) / (time.perf_counter() - start)}

    if arguments.output:
        np.save(arguments.output, outputs)
    if arguments.profile:
        nodes = [event["args"] for event in json.loads(Path(session.end_profiling()).read_bytes())]
        on_cpu = {x["op_name"] for x in nodes if x.get("provider") == "CPUExecutionProvider"}
        report["cpu_operators"] = sorted(on_cpu)
    print(json.dumps(report))


if __name__ == "__main__":
    main()

# SPDX-License-Identifier: MIT
"""usage: ort_provider.py CASES RESULTS

Runs each pickled (model, feed) on the NPU's provider, twice. A result is the outputs and the
operators that ran on the CPU, or the error.
"""

import json
import pickle
import sys
from pathlib import Path

import onnxruntime as ort

PLUGIN = Path(__file__).resolve().parents[2] / "build/onnx/libonnxruntime-npu.so"


def run(model, feed, devices):
    options = ort.SessionOptions()
    options.enable_profiling = True
    options.log_severity_level = 4
    options.add_provider_for_devices(devices, {})
    session = ort.InferenceSession(model, options)
    session.run(None, feed)
    outputs = session.run(None, feed)
    nodes = [event["args"] for event in json.loads(Path(session.end_profiling()).read_bytes())]
    return outputs, {x["op_name"] for x in nodes if x.get("provider") == "CPUExecutionProvider"}


def main(cases, output):
    ort.register_execution_provider_library("npu", str(PLUGIN))
    devices = [x for x in ort.get_ep_devices() if x.ep_name == "NPUExecutionProvider"]
    results = {}
    for name, (model, feed) in pickle.loads(Path(cases).read_bytes()).items():
        try:
            results[name] = run(model, feed, devices)
        except Exception as error:
            results[name] = str(error)
    Path(output).write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])

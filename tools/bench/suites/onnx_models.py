# SPDX-License-Identifier: MIT
"""Whole ONNX models on sim against the CPU provider, and their speed in the guest."""

from collections.abc import Iterator

from harness import ROOT, Command, Row, in_guest, make, on_host

RUN: Command = [ROOT / "build/onnx/python/bin/python", ROOT / "tools/apps/onnx_run.py"]
MODELS = {"minilm": ("all-MiniLM-L6-v2", "sentences/s"), "resnet18": ("ResNet-18", "images/s")}


def speed(*arguments: str) -> float:
    return float(on_host([*RUN, *arguments], NPU_DEVICE="sim")[0]["per_second"])


def rows() -> Iterator[Row]:
    make("onnx-models")
    for model, (name, unit) in MODELS.items():
        ours, theirs = speed(model, "npu"), speed(model, "cpu")
        note = f"{speed(model, 'cpu', '--threads', '2'):.0f} on two threads"
        yield Row(name, ours, unit, "CPU provider", theirs, at_least=0.9, note=note)
        (guest,) = in_guest([[*RUN, model, "npu", "--count", "10"]])
        yield Row(f"{name}, in the guest", guest["per_second"], unit)

# SPDX-License-Identifier: MIT
"""A fused int8 network on a million samples, against ONNX Runtime."""

from collections.abc import Iterator

from harness import Row, in_guest, npu_bench, on_host
from peer import onnxruntime

SHAPE = "1000000x48x64x48x32x16"


def rows() -> Iterator[Row]:
    program = onnxruntime()
    (ours,) = in_guest([npu_bench("mlp", SHAPE)])
    (theirs,) = on_host([*program, SHAPE])
    speed = "msamples_per_s"
    yield Row(f"mlp {SHAPE}", ours[speed], "Msample/s", theirs["name"], theirs[speed], at_least=2)

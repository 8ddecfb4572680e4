# SPDX-License-Identifier: MIT
"""A second engine thread, on sim."""

from collections.abc import Iterator

from harness import Row, npu_bench, on_host

SHAPE = "2048x4096x4096"


def rows() -> Iterator[Row]:
    two, one = (
        on_host(npu_bench("matmul", SHAPE), NPU_DEVICE=f"sim:threads={threads}")[0]["gops"]
        for threads in (2, 1)
    )
    yield Row(f"matmul s8 {SHAPE}, threads=2", two, "GOP/s", "threads=1", one, at_least=1.8)

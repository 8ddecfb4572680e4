# SPDX-License-Identifier: MIT
"""bfloat16 products, against oneDNN."""

from collections.abc import Iterator

from harness import Row
from peer import against_onednn

SHAPES = ("1x4096x4096", "8x4096x4096", "128x1536x576", "512x4096x4096")


def rows() -> Iterator[Row]:
    return against_onednn("matmul", "bf16", SHAPES, at_least=0.8)

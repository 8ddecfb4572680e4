# SPDX-License-Identifier: MIT
"""Q8_0 and Q4_0 on the AVX2 kernels, against ggml built for AVX2."""

from collections.abc import Iterator

from harness import Row
from peer import against_ggml


def rows() -> Iterator[Row]:
    return against_ggml("avx2", {"32x4096x4096": 1, "128x1536x576": 1})

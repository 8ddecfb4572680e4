# SPDX-License-Identifier: MIT
"""Q8_0 and Q4_0 with float in and out, against ggml's fastest path on this CPU."""

from collections.abc import Iterator

from harness import Row
from peer import against_ggml

TARGETS = {
    "1x4096x4096": 1.3,
    "8x4096x4096": 1.3,
    "32x4096x4096": 2,
    "128x1536x576": 2,
    "512x4096x4096": 2,
}


def rows() -> Iterator[Row]:
    return against_ggml("native", TARGETS)

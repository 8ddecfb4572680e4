# SPDX-License-Identifier: MIT
"""ResNet's int8 convolutions, against oneDNN."""

from collections.abc import Iterator

from harness import Row
from peer import against_onednn

# The image's side, filters, channels and the kernel's side.
SHAPES = (
    *("56x64x64x3", "28x128x128x3", "14x256x256x3", "7x512x512x3"),
    *("56x256x64x1", "14x256x1024x1"),
)


def rows() -> Iterator[Row]:
    return against_onednn("conv", "s8", SHAPES, at_least=0.7)

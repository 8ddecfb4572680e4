# SPDX-License-Identifier: MIT
"""The SRAM and the engine shared between clients. The program prints whole rows."""

from collections.abc import Iterator

from harness import Row, in_guest


def rows() -> Iterator[Row]:
    return (Row(**fields) for fields in in_guest([["npu-bench-sharing"]]))

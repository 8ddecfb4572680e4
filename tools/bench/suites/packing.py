# SPDX-License-Identifier: MIT
"""Packing weights from the guest. The program prints whole rows."""

from collections.abc import Iterator

from harness import Row, in_guest


def rows() -> Iterator[Row]:
    return (Row(**fields) for fields in in_guest([["npu-bench-packing"]]))

# SPDX-License-Identifier: MIT
"""The host side of npu-vm. tools/vm/guest/ is the other side."""


class VmError(Exception):
    """The machine, rather than the command in it, has failed."""

# SPDX-License-Identifier: MIT
"""Find kernel bugs in the guest's console output, and place them in the driver's source."""

import functools
import re
import subprocess

from . import layout

BUG = re.compile(
    r"^(?:\[[ \d.]+\] )?(?:watchdog: )?"
    r"((?:WARNING: |BUG: |kernel BUG at |Oops: |UBSAN: |Kernel panic "
    r"|INFO: task .* blocked|INFO: trying to register|unreferenced object).*)",
    re.MULTILINE,
)
DRIVER_ADDRESS = re.compile(r"([\w.]+)\+(0x[0-9a-f]+)/0x[0-9a-f]+ \[npu\]")


def first_bug(log: str) -> str | None:
    match = BUG.search(log)
    return match[1] if match else None


@functools.cache
def _source_lines(kernel: layout.Kernel, address: str) -> str:
    """File and line of an address, innermost first where functions were inlined."""
    found = subprocess.run(
        # The script cannot take a path with spaces.
        [kernel.faddr2line, kernel.driver.name, address],
        cwd=kernel.driver.parent,
        capture_output=True,
        text=True,
        check=False,
    )
    return ", ".join(re.findall(r" at (?:\./)?(\S+:\d+)", found.stdout))


def with_source_lines(log: str, kernel: layout.Kernel) -> str:
    lines = []
    for line in log.splitlines():
        if match := DRIVER_ADDRESS.search(line):
            offset = int(match[2], 16)
            # A stack holds return addresses, and the call is just before each.
            if offset and "RIP:" not in line and "WARNING:" not in line:
                offset -= 1
            line += " " + _source_lines(kernel, f"{match[1]}+{offset:#x}")
        lines.append(line + "\n")
    return "".join(lines)

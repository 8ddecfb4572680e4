# SPDX-License-Identifier: MIT
"""Running llama.cpp's programs, with and without the plug-in."""

import shlex
import subprocess

from places import placed
from shell import TOP

BUILD = TOP / "build"
BIN = BUILD / "llama/bin"
PLUGIN = BUILD / "llama/libggml-npu.so"
MODELS = BUILD / "llama/models"

# Prints what the device counted while the command ran, as the last line of standard error.
COUNTED = """
"$@"; status=$?
cd /sys/class/accel/accel0/device/counters && echo $(cat jobs commands macs) >&2
exit $status
"""


def run(place, command, *vm_options):
    """place is "guest", a value of NPU_DEVICE, or "cpu" for no plug-in."""
    if place != "cpu":
        command = ["env", f"GGML_BACKEND_PATH={PLUGIN}", *command]
    if place == "guest":
        command = ["sh", "-c", COUNTED, "sh", *command]
    return subprocess.run(
        **placed(place, command, *vm_options),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


def succeed(place, command, *vm_options):
    result = run(place, command, *vm_options)
    assert result.returncode == 0, f"{shlex.join(map(str, command))}\n{result.stderr[-3000:]}"
    return result


def counters(result):
    values = map(int, result.stderr.splitlines()[-1].split())
    return dict(zip(("jobs", "commands", "macs"), values, strict=True))

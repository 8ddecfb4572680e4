# SPDX-License-Identifier: MIT
"""Running llama.cpp's programs, with and without the plug-in."""

import os
import shlex
import subprocess
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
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
    environment = {key: value for key, value in os.environ.items() if key != "NPU_DEVICE"}
    if place != "cpu":
        environment["GGML_BACKEND_PATH"] = str(PLUGIN)
    if place == "guest":
        command = [BUILD / "bin/npu-vm", *vm_options, "--", "sh", "-c", COUNTED, "sh", *command]
    elif place != "cpu":
        environment["NPU_DEVICE"] = place
    return subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def succeed(place, command, *vm_options):
    result = run(place, command, *vm_options)
    assert result.returncode == 0, f"{shlex.join(map(str, command))}\n{result.stderr[-3000:]}"
    return result


def counters(result):
    values = map(int, result.stderr.splitlines()[-1].split())
    return dict(zip(("jobs", "commands", "macs"), values, strict=True))

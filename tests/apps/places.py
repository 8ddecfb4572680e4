# SPDX-License-Identifier: MIT
"""Running the project's programs on sim and in the guest."""

import os
import subprocess

from shell import TOP

PLACES = ("sim", "guest")


def placed(place, command, *vm_options):
    """Arguments for subprocess that run `command` in the "guest", or with NPU_DEVICE=`place`."""
    environment = {key: value for key, value in os.environ.items() if key != "NPU_DEVICE"}
    if place == "guest":
        return {"args": [TOP / "build/bin/npu-vm", *vm_options, "--", *command], "env": environment}
    return {"args": command, "env": environment | {"NPU_DEVICE": place}}


def run(place, command, cwd, *vm_options, **options):
    return subprocess.run(
        **placed(place, command, *vm_options),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=240,
        **options,
    )


def output_of(place, command, cwd, *vm_options):
    result = run(place, command, cwd, *vm_options)
    assert (result.returncode, result.stderr) == (0, ""), (
        f"status {result.returncode}: {result.stderr}"
    )
    return result.stdout

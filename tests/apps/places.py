# SPDX-License-Identifier: MIT
"""Running the project's programs on sim and in the guest."""

import os
import subprocess

PLACES = ("sim", "guest")


def run(place, command, cwd, **options):
    environment = {key: value for key, value in os.environ.items() if key != "NPU_DEVICE"}
    if place == "guest":
        command = ["npu-vm", "--", *command]
    else:
        environment["NPU_DEVICE"] = place
    return subprocess.run(
        command,
        cwd=cwd,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=240,
        **options,
    )


def output_of(place, command, cwd):
    result = run(place, command, cwd)
    assert (result.returncode, result.stderr) == (0, ""), (
        f"status {result.returncode}: {result.stderr}"
    )
    return result.stdout

# SPDX-License-Identifier: MIT
"""Running commands that must succeed, for the tests of building and installing."""

import os
import subprocess
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]
FIRST_PROGRAM = TOP / "tools/examples/first.c"
FIRST_OUTPUT = "321 -321\n654 -654\n"
JOBS = f"-j{len(os.sched_getaffinity(0))}"


def attempt(
    *command: str | Path, cwd: Path = TOP, input: str = "", **variables: str | Path
) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"MAKEFLAGS": ""} | {k: str(v) for k, v in variables.items()}
    return subprocess.run(
        command, cwd=cwd, input=input, env=environment, capture_output=True, text=True, check=False
    )


def run(*command: str | Path, cwd: Path = TOP, input: str = "", **variables: str | Path) -> str:
    result = attempt(*command, cwd=cwd, input=input, **variables)
    assert result.returncode == 0, f"{command}:\n{result.stdout[-4000:]}{result.stderr[-4000:]}"
    return result.stdout


def check_installation(prefix: Path, work: Path) -> None:
    """Build a program in `work` as a user would, and run it on sim and in the installed npu-vm."""
    script = 'cc "$1" -o first $(pkg-config --cflags --libs libnpu)'
    run("sh", "-ec", script, "-", FIRST_PROGRAM, cwd=work, PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
    libraries = prefix / "lib"
    assert run("./first", cwd=work, NPU_DEVICE="sim", LD_LIBRARY_PATH=libraries) == FIRST_OUTPUT
    guest = [f"{prefix}/bin/npu-vm", "--", "sh", "-ec", "./first; command -v npu"]
    output = run(*guest, cwd=work, LD_LIBRARY_PATH=libraries, NPU_CACHE=work / "no-cache")
    assert output == f"{FIRST_OUTPUT}{prefix}/bin/npu\n"

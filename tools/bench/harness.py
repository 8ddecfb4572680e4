# SPDX-License-Identifier: MIT
"""What the suites share: the form of a row, and running programs on the host or in the guest."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/bin"
TIMEOUT_SECONDS = 900

Command = Sequence[str | Path]
Report = dict[str, Any]


class BenchError(Exception):
    """A suite cannot give its figures."""


@dataclass(frozen=True)
class Row:
    """One figure of ours. The target bounds ours / theirs or, with no peer, the figure itself."""

    name: str
    ours: float
    unit: str
    peer: str = ""
    theirs: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return self.ours / self.theirs if self.theirs else None

    @property
    def met(self) -> bool | None:
        if self.at_least is None and self.at_most is None:
            return None
        value = self.ours if self.theirs is None else self.ratio
        if value is None:
            return False
        return (self.at_least is None or value >= self.at_least) and (
            self.at_most is None or value <= self.at_most
        )


def median_row(rounds: list[Row]) -> Row:
    theirs = [row.theirs for row in rounds if row.theirs is not None]
    ours = median(row.ours for row in rounds)
    return replace(rounds[-1], ours=ours, theirs=median(theirs) if theirs else None)


def cpu_field(name: str) -> str:
    fields = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    return next((value.strip() for key, _, value in fields if key.strip() == name), "")


def output_of(command: Command, **environment: str) -> str:
    """Run a program. What it says on standard error reaches the user."""
    inherited = {key: value for key, value in os.environ.items() if key != "NPU_DEVICE"}
    try:
        return subprocess.run(
            command,
            env=inherited | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=True,
        ).stdout
    except subprocess.CalledProcessError as error:
        raise BenchError(f"{command[0]} exited with status {error.returncode}") from error
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(error) from error


@cache
def make(target: str) -> None:
    output_of(["make", "-C", ROOT, target])


def on_host(command: Command, **environment: str) -> list[Report]:
    """Run a program that prints one JSON object a line."""
    try:
        return [json.loads(line) for line in output_of(command, **environment).splitlines()]
    except json.JSONDecodeError as error:
        raise BenchError(f"{command[0]} printed {error.doc!r}, which is not JSON") from error


def in_guest(commands: Iterable[Command], *vm_options: str) -> list[Report]:
    """Run such programs in one guest, which has one vCPU and by default one engine thread."""
    script = " && ".join(shlex.join(map(str, command)) for command in commands)
    return on_host([BIN / "npu-vm", "--cpus", "1", *vm_options, "--", "sh", "-c", script])


def npu_bench(operation: str, shape: str, weights: str = "s8") -> Command:
    return [BIN / "npu", "bench", operation, "--shape", shape, "--type", weights, "--json"]

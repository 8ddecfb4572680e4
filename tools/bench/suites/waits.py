# SPDX-License-Identifier: MIT
"""What a user waits for besides arithmetic, with and without the vIOMMU, and what idling costs."""

import shlex
import struct
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import BIN, ROOT, BenchError, Command, Row, in_guest
from llama_bench import PLUGIN, llama_bench

IDLE_SECONDS = 2
LONG, SHORT = 32768, 16


def timed(name: str, command: Command) -> Command:
    """Wrap a command, so that it prints a row of its wall time and nothing else."""
    row = f'{{"name": "{name}", "ours": %R, "unit": "s"}}'
    script = f'TIMEFORMAT={shlex.quote(row)}; {{ time "$@" >/dev/null 2>&3; }} 3>&2 2>&1'
    return ["bash", "-c", script, "-", *command]


def write_int8(path: Path, rows: int, columns: int) -> Path:
    header = repr({"descr": "|i1", "fortran_order": False, "shape": (rows, columns)}) + "\n"
    with path.open("wb") as file:
        file.write(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode())
        file.writelines(b"\x01" * columns for _ in range(rows))
    return path


def commands(directory: Path) -> list[Command]:
    large = write_int8(directory / "large.npy", LONG, LONG)
    wide = write_int8(directory / "wide.npy", SHORT, LONG)
    tall = write_int8(directory / "tall.npy", LONG, SHORT)
    load = llama_bench("Q8_0", "-t", "1", "-r", "1", "-p", "0", "-n", "1", "--no-warmup")
    return [
        ["npu-bench-waits"],
        timed("npu matmul, X of 1 GiB", ["npu", "matmul", large, tall, "-o", "/tmp/y.npy"]),
        timed("npu matmul, W of 1 GiB", ["npu", "matmul", wide, large, "-o", "/tmp/y.npy"]),
        timed("load SmolLM2 Q8_0 and make a token", ["env", f"GGML_BACKEND_PATH={PLUGIN}", *load]),
    ]


def cpu_nanoseconds(pid: str) -> Counter[str]:
    """By name, of the living threads of a process and its descendants."""
    times: Counter[str] = Counter()
    for task in Path("/proc", pid, "task").iterdir():
        name = (task / "comm").read_text().strip()
        times[name] += int((task / "schedstat").read_text().split()[0])
        for child in (task / "children").read_text().split():
            times += cpu_nanoseconds(child)
    return times


def idle_shares() -> Iterator[Row]:
    script = "npu bench matmul --shape 64x64x64 --seconds 0.01 >/dev/null && echo && exec cat"
    command: Command = [BIN / "npu-vm", "--cpus", "1", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as vm:
        if not (vm.stdout and vm.stdout.readline()):
            raise BenchError("the guest did not become idle")
        before = cpu_nanoseconds(str(vm.pid))
        time.sleep(IDLE_SECONDS)
        used = cpu_nanoseconds(str(vm.pid)) - before
        vm.communicate()
    if "npu-engine" not in before:
        raise BenchError("QEMU has no thread named npu-engine")
    percent = 100 / IDLE_SECONDS / 1e9
    device = used["npu-engine"] + used["npu-worker"]
    yield Row("host CPU of an idle device", device * percent, "%", at_most=1)
    yield Row("host CPU of all QEMU, with the guest's timers", used.total() * percent, "%")


def rows() -> Iterator[Row]:
    with TemporaryDirectory(dir=ROOT / "build") as directory:
        work = commands(Path(directory))
        for suffix, options in (("", []), (", vIOMMU", ["--iommu"])):
            for fields in in_guest(work, *options):
                yield replace(Row(**fields), name=fields["name"] + suffix)
    yield from idle_shares()

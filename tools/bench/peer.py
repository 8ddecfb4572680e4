# SPDX-License-Identifier: MIT
"""The libraries that ours is compared with. Each is fetched into the cache when first needed."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from harness import (
    ROOT,
    BenchError,
    Command,
    Row,
    cpu_field,
    in_guest,
    npu_bench,
    on_host,
    output_of,
)

PEERS = Path(__file__).resolve().with_name("peers")
PROGRAMS = ROOT / "build/peers"
SECONDS = "0.5"  # as long as `npu bench` measures


def cached(name: str, script: Path, *arguments: str | Path) -> Path:
    """Return the directory that a set-up script fills. A change to what goes in gets a new one."""
    if "NPU_CACHE" not in os.environ:
        raise BenchError("NPU_CACHE is not set; run this through make bench")
    digest = hashlib.sha256(script.read_bytes())
    for argument in arguments:
        digest.update(argument.read_bytes() if isinstance(argument, Path) else argument.encode())
    # A cache may move to another machine, where a native build would be slow or crash.
    digest.update(cpu_field("flags").encode())
    directory = Path(os.environ["NPU_CACHE"], f"{name}-{digest.hexdigest()[:12]}")
    if not (directory / "ready").exists():
        output_of([script, directory, *arguments])
    return directory


def compile_peer(source: str, name: str, prefix: Path, *libraries: str) -> Path:
    """Peers share `npu bench`'s operands, check and stopwatch, in the library that Meson built."""
    PROGRAMS.mkdir(parents=True, exist_ok=True)
    built = ROOT / "build/meson"
    command: list[str | Path] = ["cc", "-O2", "-Wall", "-D_GNU_SOURCE", "-o", PROGRAMS / name]
    command += [f"-I{path}" for path in (ROOT / "tools/npu", ROOT / "lib/npu/include")]
    command += [f"-isystem{prefix}/include", PEERS / source]
    command += [built / "tools/npu/libtool.a", built / "tools/npu/libnpy.a"]
    for directory in (prefix / "lib", built / "lib/npu"):
        command += [f"-L{directory}", f"-Wl,-rpath,{directory}"]
    output_of([*command, *(f"-l{library}" for library in (*libraries, "npu", "m"))])
    return PROGRAMS / name


@cache
def onednn() -> Path:
    prefix = cached("onednn", PEERS / "onednn.sh") / "env"
    return compile_peer("onednn.c", "onednn", prefix, "dnnl")


@cache
def ggml(isa: str) -> Path:
    prefix = cached(f"ggml-{isa}", PEERS / "ggml.sh", isa) / "prefix"
    return compile_peer("ggml.c", f"ggml-{isa}", prefix, "ggml-cpu", "ggml-base")


def onnxruntime() -> Command:
    python = cached("python", ROOT / "tools/setup/venv.sh", PEERS / "requirements.txt")
    return [python / "bin/python", PEERS / "onnx_mlp.py"]


def against_onednn(
    operation: str, weights: str, shapes: Sequence[str], at_least: float
) -> Iterator[Row]:
    limits = {"": "DEFAULT"}
    if "amx_tile" in cpu_field("flags").split():
        limits[" without AMX"] = "AVX512_CORE_FP16"
    program = onednn()
    reports = in_guest(npu_bench(operation, shape, weights) for shape in shapes)
    for shape, ours in zip(shapes, reports, strict=True):
        for label, isa in limits.items():
            command: Command = [program, SECONDS, f"{operation} {weights} {shape}"]
            (theirs,) = on_host(command, OMP_NUM_THREADS="1", ONEDNN_MAX_CPU_ISA=isa)
            name, peer = f"{operation} {weights} {shape}", theirs["name"] + label
            yield Row(name, ours["gops"], "GOP/s", peer, theirs["gops"], at_least)


def against_ggml(isa: str, targets: dict[str, float]) -> Iterator[Row]:
    """Both GGUF types on each shape of `targets`, with both held to one instruction set."""
    cases = [(weights, shape) for weights in ("q8_0", "q4_0") for shape in targets]
    program = ggml(isa)
    device, suffix = ("", "") if isa == "native" else (f"isa={isa}", f", {isa}")
    commands = (npu_bench("matmul", shape, weights) for weights, shape in cases)
    for (weights, shape), ours in zip(cases, in_guest(commands, "--device", device), strict=True):
        (theirs,) = on_host([program, SECONDS, f"matmul {weights} {shape}"])
        name = f"matmul {weights} {shape}{suffix}"
        yield Row(name, ours["gops"], "GOP/s", theirs["name"], theirs["gops"], targets[shape])

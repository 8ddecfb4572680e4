# SPDX-License-Identifier: MIT
"""llama.cpp in the guest: its speed there, and what the modelled chip would make of it."""

from collections.abc import Iterator

from harness import BIN, Command, Row, in_guest
from llama_bench import PLUGIN, llama_bench

FEW, MANY = 4, 12
INFO: Command = [BIN / "npu", "info", "--json"]


def on_npu(model: str, *options: str) -> Command:
    return [
        "env",
        f"GGML_BACKEND_PATH={PLUGIN}",
        *llama_bench(model, "-t", "1", "-r", "1", *options),
    ]


def modelled(model: str, mib: int) -> Iterator[Row]:
    """Two runs differ by tokens alone, so loading and warming up cancel out."""
    few, many = (on_npu(model, "-p", "0", "-n", str(count)) for count in (FEW, MANY))
    _, first, _, both = in_guest([few, INFO, many, INFO], "--device", f"sram-kib={mib * 1024}")
    cycles = (both["cycles"] - 2 * first["cycles"]) / (MANY - FEW)
    energy = (both["modelled_uj"] - 2 * first["modelled_uj"]) / (MANY - FEW)
    name = f"SmolLM2 {model}, generation, {mib} MiB of SRAM"
    yield Row(f"{name}: modelled speed", both["clock_mhz"] * 1e6 / cycles, "tokens/s")
    yield Row(f"{name}: modelled energy", energy / 1e3, "mJ/token")


def rows() -> Iterator[Row]:
    for model in ("Q8_0", "Q4_0"):
        prompt, generation = in_guest([on_npu(model, "-p", "128", "-n", "16", "--no-warmup")])
        yield Row(f"SmolLM2 {model}, prompt of 128, in the guest", prompt["avg_ts"], "tokens/s")
        yield Row(f"SmolLM2 {model}, generation, in the guest", generation["avg_ts"], "tokens/s")
        for mib in (4, 16, 128):
            yield from modelled(model, mib)

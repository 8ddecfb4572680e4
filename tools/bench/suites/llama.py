# SPDX-License-Identifier: MIT
"""llama.cpp on sim, against its own CPU backend built for this CPU."""

import os
from collections.abc import Iterator

from harness import ROOT, Row, on_host
from llama_bench import PLUGIN, llama_bench
from peer import PEERS, cached

PROMPT_TARGETS = {"Q8_0": 2.5, "Q4_0": 1.5}


def rows() -> Iterator[Row]:
    for model, target in PROMPT_TARGETS.items():
        one, two = (llama_bench(model, "-p", "128", "-n", "32", "-t", count) for count in "12")
        llama = os.path.dirname(os.path.realpath(ROOT / "build/llama/bin"))
        native = str(cached("llama-native", PEERS / "llama-native.sh", llama) / "lib")
        for name, at_least, ours, theirs, both in zip(
            ("prompt of 128", "generation"),
            (target, 1),
            on_host(one, LLAMA_LIB=native, GGML_BACKEND_PATH=PLUGIN, NPU_DEVICE="sim"),
            on_host(one, LLAMA_LIB=native),
            on_host(two, LLAMA_LIB=native),
            strict=True,
        ):
            yield Row(
                f"SmolLM2 {model}, {name}",
                ours["avg_ts"],
                "tokens/s",
                "CPU backend",
                theirs["avg_ts"],
                at_least,
                note=f"{both['avg_ts']:.0f} on two threads",
            )

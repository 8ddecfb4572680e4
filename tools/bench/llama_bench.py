# SPDX-License-Identifier: MIT
"""llama.cpp's own benchmark, which prints a line for the prompt and one for generation."""

from functools import cache

from harness import ROOT, Command, output_of

LLAMA = ROOT / "build/llama"
PLUGIN = str(LLAMA / "libggml-npu.so")


@cache
def prepare() -> None:
    output_of(["make", "-C", ROOT, "llama-models"])


def llama_bench(model: str, *options: str) -> Command:
    prepare()
    file = LLAMA / f"models/{model}.gguf"
    return [LLAMA / "bin/llama-bench", "-m", file, "-fa", "on", "-o", "jsonl", *options]

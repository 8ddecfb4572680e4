# SPDX-License-Identifier: MIT
"""llama.cpp's own benchmark, which prints a line for the prompt and one for generation."""

from harness import ROOT, Command, make

LLAMA = ROOT / "build/llama"
PLUGIN = str(LLAMA / "libggml-npu.so")


def llama_bench(model: str, *options: str) -> Command:
    make("llama-models")
    file = LLAMA / f"models/{model}.gguf"
    return [LLAMA / "bin/llama-bench", "-m", file, "-fa", "on", "-o", "jsonl", *options]

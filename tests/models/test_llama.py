# SPDX-License-Identifier: MIT
"""Unmodified llama.cpp runs SmolLM2-135M-Instruct on the NPU."""

import re

import pytest
from llama import BIN, MODELS, counters, run, succeed

TYPES = ["Q8_0", "Q4_0", "Q4_K_M"]
OPTIONS = ["-fa", "on", "-c", "512", "-t", "1", "--no-warmup"]
PROMPT = "The capital of France is"
PROMPT_TOKENS, NEW_TOKENS = 5, 8

# From the model's configuration: 30 layers of Q, O, K, V, gate, up and down; then the output.
LAYER_MACS = 30 * 576 * (2 * 576 + 2 * 192 + 3 * 1536)
OUTPUT_MACS = 576 * 49152


def completion(model):
    options = ["-no-cnv", "--temp", "0", "--ignore-eos", "-n", str(NEW_TOKENS), "-p", PROMPT]
    return [BIN / "llama-completion", "-m", MODELS / f"{model}.gguf", *OPTIONS, *options]


@pytest.mark.parametrize("model", TYPES)
def test_writes_text_in_the_guest(model):
    result = succeed("guest", completion(model))
    words, expected = result.stdout.split(), succeed("cpu", completion(model)).stdout.split()
    # Later on, a close call between two tokens may go the other way.
    assert len(words) > PROMPT_TOKENS + 2
    assert words[: PROMPT_TOKENS + 2] == expected[: PROMPT_TOKENS + 2]
    # The last new token is not fed back.
    all_macs = (PROMPT_TOKENS + NEW_TOKENS - 1) * LAYER_MACS + NEW_TOKENS * OUTPUT_MACS
    assert 0.95 * all_macs <= counters(result)["macs"] <= all_macs


@pytest.mark.parametrize("model", TYPES)
def test_perplexity_is_the_cpus(model):
    command = [BIN / "llama-perplexity", "-m", MODELS / f"{model}.gguf", *OPTIONS, "-v"]
    command += ["-f", "/usr/share/common-licenses/GPL-3", "--chunks", "6"]
    ours, theirs = (succeed(place, command) for place in ("sim", "cpu"))
    assert "NPU_PACKED model buffer" in ours.stderr
    npu, cpu = (
        float(re.search(r"Final estimate: PPL = ([\d.]+)", result.stdout + result.stderr)[1])
        for result in (ours, theirs)
    )
    print(f"{model}: perplexity {npu} on the NPU, {cpu} on the CPU")
    assert npu <= 1.01 * cpu


def test_device_error_stops_generation():
    result = run("guest", completion("Q4_0"), "--device", "fault=dma-error@600")
    assert result.returncode != 0
    assert re.search(r"NPU: .*DMA", result.stderr)

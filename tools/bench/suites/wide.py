# SPDX-License-Identifier: MIT
"""Fresh random shapes of every kind, against a floor of half the peer's speed."""

import math
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache
from random import Random

from harness import Row, in_guest, on_host
from peer import ggml, onednn

FLOOR = 0.5
SECONDS = "0.03"
MIN_MACS, MAX_MACS = 10**6, 3 * 10**8
MAX_ELEMENTS = 2 * 10**6  # of an operand, which the guest's emulated CPU must fill

GGUF_BLOCKS = {"q8_0": 32, "q4_0": 32, "q5_0": 32, "q4_k": 256, "q5_k": 256, "q6_k": 256}
ACTIVATIONS = ["relu", "gelu", "silu", "sigmoid", "tanh", "hard-swish"]
# The ranges of M, N and K.
ANY, FEW, MANY = (9, 2000), (1, 8), (200, 20000)
FORMS = [(ANY, ANY, ANY), (FEW, MANY, MANY), (MANY, FEW, MANY), (MANY, MANY, (3, 32))]
HEADS = ((16, 256), (16, 256), (16, 256))

# Draws the groups of a convolution, and the inputs and outputs of each.
Channels = Callable[[], tuple[int, int, int]]


def size(random: Random, low: int, high: int) -> int:
    """Every order of magnitude is as likely."""
    return int(math.exp(random.uniform(math.log(low), math.log(high + 1))))


def product(
    random: Random, weights: str, options: str = "", form: tuple[tuple[int, int], ...] = FORMS[0]
) -> str:
    block = GGUF_BLOCKS.get(weights, 1)
    while True:
        m, n, k = (size(random, *bounds) for bounds in form)
        k = math.ceil(k / block) * block
        batch = size(random, 2, 64) if form is HEADS else 1
        elements = batch * max(m * n, m * k, n * k)
        if MIN_MACS <= batch * m * n * k <= MAX_MACS and elements <= MAX_ELEMENTS:
            return f"matmul {weights} {m}x{n}x{k} {options.format(batch=batch)}".strip()


def dense_channels(random: Random) -> Channels:
    return lambda: (1, size(random, 9, 300), size(random, 9, 300))


def convolution(random: Random, weights: str, stage: str, channels: Channels) -> str:
    while True:
        groups, inputs, outputs = channels()
        side, kernel = size(random, 7, 224), random.choice([3, 3, 3, 5, 7] + [1] * (inputs > 8))
        batch, step, dilation = (random.choice([1, 1, 1, 2]) for _ in range(3))
        macs = batch * math.ceil(side / step) ** 2 * groups * outputs * inputs * kernel**2
        elements = groups * max(batch * side**2 * max(inputs, outputs), inputs * outputs * 49)
        if MIN_MACS <= macs <= MAX_MACS and elements <= MAX_ELEMENTS:
            break
    sizes = {"groups": groups, "batch": batch, "step": step, "dilation": dilation}
    options = [f"{key}={value}" for key, value in sizes.items() if value > 1]
    options.append(stage)
    shape = f"{side}x{groups * outputs}x{groups * inputs}x{kernel}"
    return f"conv {weights} {shape} {','.join(options)}"


def layouts(random: Random, weights: str) -> Iterator[str]:
    for form in FORMS:
        yield product(random, weights, "", form)
        yield product(random, weights, "ordinary", form)
        yield product(random, weights, "ordinary,kn", form)
    yield product(random, weights, f"gap={size(random, 1, 100)}")
    yield product(random, weights, "xt")
    yield product(random, weights, "xt,ordinary,kn,y=f32,accumulate")
    yield product(random, weights, "batch={batch},ordinary", HEADS)
    yield product(random, weights, "batch={batch},ordinary,kn", HEADS)
    for channels in (
        dense_channels(random),
        lambda: (1, size(random, 1, 4), size(random, 8, 96)),
        lambda: (size(random, 8, 1000), 1, 1),
        lambda: (8 * size(random, 2, 128), 1, 1),
        lambda: (size(random, 8, 200), 1, size(random, 2, 4)),
        lambda: (size(random, 2, 8), size(random, 8, 64), size(random, 8, 64)),
        lambda: (size(random, 8, 64), width := 2 ** random.randint(1, 4), width),
    ):
        stage = "y=u8,bias,act=relu" if weights == "s8" else "y=bf16,bias"
        yield convolution(random, weights, stage, channels)


def stages(random: Random) -> Iterator[str]:
    for y in ("s8", "u8", "f32", "f16", "bf16"):
        yield product(random, "s8", f"y={y},bias,zero=3")
    for act in ACTIVATIONS:
        yield product(random, "s8", f"y={random.choice(['s8', 'f32'])},bias,act={act}")
        yield product(random, "bf16", f"y={random.choice(['bf16', 'f32'])},bias,act={act}")
    yield product(random, "s8", "x=s8,y=s8,bias,gemmlowp")
    for x in ("f32", "f16", "bf16"):
        yield product(random, "s8", f"x={x},y={x}")
    for weights in ("f32", "f16"):
        yield product(random, weights)
        yield product(random, weights, "ordinary")
        yield product(random, weights, "xt,ordinary,kn,accumulate")
    for form in FORMS[:2]:
        yield product(random, "s4", "", form)
    yield product(random, "u4", "w-zero=7,y=f32")
    yield product(random, "u8", "w-zero=120,zero=3,y=u8,bias")
    yield product(random, "s8", "y=u8,bias,relu6")
    yield product(random, "s8", "y=s8,bias,act=tanh,table")
    yield product(random, "s8", "bias,act=relu")
    for weights, options in (("f32", "bias,relu6"), ("s8", "x=f32,y=f32,bias")):
        yield convolution(random, weights, options, dense_channels(random))
        yield convolution(random, weights, options, lambda: (size(random, 8, 1000), 1, 1))


def draw(seed: int) -> tuple[list[str], list[str]]:
    """Return work for oneDNN, and work for ggml."""
    random = Random(seed)
    dense = [*layouts(random, "s8"), *layouts(random, "bf16"), *stages(random)]
    return dense, [product(random, name, "", form) for name in GGUF_BLOCKS for form in FORMS[:3]]


@cache
def seed_of_run() -> int:
    seed = int(os.environ.get("NPU_BENCH_SEED") or Random().randrange(10**6))
    print(f"  BENCH   wide, NPU_BENCH_SEED={seed}", file=sys.stderr)
    return seed


def rows() -> Iterator[Row]:
    dense, blocks = draw(seed_of_run())
    peers = on_host([onednn(), SECONDS, *dense], OMP_NUM_THREADS="1")
    peers += on_host([ggml("native"), SECONDS, *blocks])
    reports = in_guest([["npu-bench-wide", SECONDS, *dense, *blocks]])
    for name, ours, theirs in zip(dense + blocks, reports, peers, strict=True):
        note = "its reference code" if "ref" in theirs.get("code", "") else ""
        yield Row(name, ours["gops"], "GOP/s", theirs["name"], theirs["gops"], FLOOR, note=note)

# SPDX-License-Identifier: MIT
"""Each libFuzzer target, for $FUZZ_SECONDS. What it finds is left in build/fuzz/."""

import io
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/fuzz"
SECONDS = int(os.environ.get("FUZZ_SECONDS", "3"))


def saved(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


SEEDS = {
    "commands": [
        bytes([x, w, operation, x + w])
        for x in range(4)
        for w in range(14)
        for operation in range(8)
    ],
    "npy": [saved(np.eye(3, dtype=">f2").T), saved(np.int8(5)), saved(np.arange(4))],
    "scripts": [b"preset=tpu-v1,rows=8,isa=avx2", b"stall:5@2/3+corrupt-completion:lost+aer"],
    "topology": [
        b"Layer, M, N, K,\r\nfc, 1, 2, 3,\r\n",
        b"Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, "
        b"Num Filter, Strides,\nconv, 9, 9, 3, 3, 4, 8, 1,\n",
    ],
}


@pytest.mark.timeout(SECONDS + 240)
@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/fuzz/*.c")))
def test_target_survives(name, tmp_path):
    for index, seed in enumerate(SEEDS.get(name, [])):
        (tmp_path / str(index)).write_bytes(seed)
    options = [f"-max_total_time={SECONDS}", "-max_len=600", "-timeout=60", "-seed=1"]
    result = subprocess.run(
        [BUILD / "tests/fuzz" / name, *options, f"-artifact_prefix={BUILD}/{name}-", tmp_path],
        env=os.environ | {"UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert result.returncode == 0, result.stderr[-6000:]
    runs, covered = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", result.stderr).groups()
    print(f"{name}: {runs} inputs reached {covered} edges")
    assert int(covered) > 20

# SPDX-License-Identifier: MIT
"""The ggml plug-in, with no model."""

import re
import subprocess

import pytest
from llama import BIN, BUILD, PLUGIN, counters, run, succeed

TYPES = ["q8_0", "q4_0", "q5_0", "q4_K", "q5_K", "q6_K", "bf16"]
PLAIN = "bs=[1,1],nr=[1,1]"
PACKED = [BIN / "run", BUILD / "meson/tests/ggml/packed", PLUGIN]


def backend_ops(place, *options):
    """Each case that ggml's own test lists, as (operation, parameters, verdict)."""
    result = succeed(place, [BIN / "test-backend-ops", *options])
    text = re.sub(r"\x1b\[[0-9;]*m", "", result.stdout)
    return re.findall(r"^  (\w+)\((.*)\): (.*?) *$", text, re.MULTILINE)


def check_products(place, pattern):
    """ggml counts "not supported" as a pass, so the plain 2-D cases are held against the CPU's."""

    def plain(place, mode, backend, wanted):
        cases = backend_ops(place, mode, "-b", backend, "-o", "MUL_MAT", "-p", pattern)
        return sorted(case for _, case, verdict in cases if PLAIN in case and verdict == wanted)

    expected = plain("cpu", "support", "CPU", "SUPPORTED")
    assert plain(place, "test", "NPU0", "OK") == expected
    return expected


@pytest.mark.parametrize("name", TYPES)
def test_backend_ops_pass_on_sim(name):
    assert check_products("sim", f"type_a={name},")


def test_backend_ops_pass_in_the_guest():
    # The emulated CPU takes long over the references of the larger ones.
    small = rf"type_a=({'|'.join(TYPES)}),type_b=\w+,m=16,n=\d,k=256,{re.escape(PLAIN)}"
    assert {re.match(r"type_a=(\w+)", case)[1] for case in check_products("guest", small)} == {
        *TYPES
    }


def test_no_other_product_is_claimed():
    cases = backend_ops("sim", "support", "-b", "NPU0", "-o", "MUL_MAT,MUL_MAT_ID,OUT_PROD")
    claimed = {
        (operation, case.split(",")[0])
        for operation, case, verdict in cases
        if verdict == "SUPPORTED"
    }
    assert claimed == {("MUL_MAT", f"type_a={name}") for name in TYPES}


@pytest.mark.parametrize("check", ["whole", "pieces", "backwards", "rewrite"])
def test_packed_tensors_multiply_and_read_back(check):
    assert succeed("sim", [*PACKED, check]).stdout.split() == TYPES


def test_a_view_that_repeats_a_row_is_declined():
    assert succeed("sim", [*PACKED, "repeated"]).stdout.split() == TYPES


def test_adjacent_products_are_one_job_in_the_guest():
    result = succeed("guest", [*PACKED, "pieces"])
    assert result.stdout.split() == TYPES
    # For each type, every other job has one command.
    assert counters(result)["commands"] - counters(result)["jobs"] == len(TYPES)


def test_device_error_fails_the_graph():
    result = succeed("guest", [*PACKED, "failure"], "--device", "fault=dma-error@5")
    assert re.search(r"NPU: .*DMA", result.stderr)


def test_missing_device_is_reported():
    result = run("/dev/accel/accel99", [BIN / "test-backend-ops", "-b", "NPU0"])
    assert "NPU: " in result.stderr and "accel99" in result.stderr


def test_other_ggml_versions_are_refused(tmp_path, monkeypatch):
    source = 'const char *ggml_version(void) { return "0.0.1"; }'
    library = tmp_path / "version.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=source, text=True, check=True)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    result = run("sim", [BIN / "test-backend-ops", "-b", "NPU0"])
    assert re.search(r"NPU: this plug-in is for ggml [\d.]+, not 0\.0\.1", result.stderr)

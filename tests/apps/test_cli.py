# SPDX-License-Identifier: MIT
"""The npu command's help, info and bench. No test here depends on a speed."""

import json

import pytest
from places import PLACES, output_of, run

BRIEFLY = ["--seconds", "0.01", "--json"]


@pytest.mark.parametrize(
    "command",
    [
        "",
        "info",
        "top",
        "trace",
        "check",
        "disasm",
        "estimate",
        "matmul",
        "bench",
        "bench matmul",
        "bench conv",
        "bench mlp",
        "bench latency",
    ],
)
def test_every_command_has_help(command, tmp_path):
    words = ["npu", *command.split()]
    assert output_of("sim", [*words, "--help"], tmp_path).startswith(f"Usage: {' '.join(words)} [")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("", "Commands:"),
        ("multiply", "'multiply' is not a command"),
        ("bench", "latency"),
        ("info extra", "Too many arguments"),
        ("matmul x.npy", "two input files"),
        ("matmul x.npy w.npy", "-o"),
        ("bench matmul --shape 1x2", "3 sizes"),
        ("bench matmul --shape 1x0x2", "a size is from 1"),
        ("bench matmul --shape 1x2x4294967296", "a size is from 1"),
        ("bench matmul --type f64", "s8, q8_0, q4_0, bf16"),
        ("bench matmul --type q4_0 --shape 1x1x33", "multiple of 32"),
        ("bench matmul --with table", "y=s8 or y=u8"),
        ("bench conv --shape 8x8x8x2", "odd"),
        ("bench latency --seconds -1", "--seconds"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(command, words, tmp_path):
    result = run("sim", ["npu", *command.split()], tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


def test_a_missing_device_is_named(tmp_path):
    result = run(str(tmp_path / "accel9"), ["npu", "info"], tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert "accel9" in result.stderr


def test_info_shows_the_configured_geometry(tmp_path):
    device = "sim:rows=32,cols=64,clock-mhz=500,sram-kib=2048"
    info = json.loads(output_of(device, ["npu", "info", "--json"], tmp_path))
    assert (info["rows"], info["cols"], info["sram_bytes"]) == (32, 64, 2 << 20)
    assert info["modelled_peak_tops"] == pytest.approx(2.048)
    assert "2 MiB" in output_of(device, ["npu", "info"], tmp_path)


def test_info_counts_the_work_of_other_processes(tmp_path):
    script = f"npu info --json; npu bench latency {' '.join(BRIEFLY)} >/dev/null; npu info --json"
    lines = output_of("guest", ["sh", "-ec", script], tmp_path).splitlines()
    before, after = map(json.loads, lines)
    assert before["device"] == "/dev/accel/accel0"
    assert before["macs"] == 0 < after["macs"]


@pytest.mark.parametrize("place", PLACES)
def test_bench_checks_its_results_and_reports_consistent_figures(place, tmp_path):
    operations = {
        **{
            f"matmul --shape 5x70x96 --type {t}": 5 * 70 * 96
            for t in ("s8", "q8_0", "q4_0", "bf16")
        },
        "matmul --shape 5x70x96 --type u4 --with w-zero=7,y=f32,bias,relu6": 5 * 70 * 96,
        "matmul --shape 5x70x96 --type u8 --with w-zero=120,y=s8,act=tanh,table": 5 * 70 * 96,
        "conv --shape 9x20x12x3": 81 * 20 * 12 * 9,
    }
    commands = [*operations, "mlp --shape 1000x48x64x16", "latency"]
    script = "\n".join(f"npu bench {command} {' '.join(BRIEFLY)}" for command in commands)
    lines = output_of(place, ["sh", "-ec", script], tmp_path).splitlines()
    *reports, mlp, latency = map(json.loads, lines)
    for macs, report in zip(operations.values(), reports, strict=True):
        assert report["gops"] * report["job_us"] == pytest.approx(2e-3 * macs, rel=1e-4)
    assert mlp["msamples_per_s"] * mlp["job_us"] == pytest.approx(1000, rel=1e-4)
    assert latency["round_trip_us"] > 0
    assert latency["null_ioctl_us"] is None if place == "sim" else latency["null_ioctl_us"] > 0

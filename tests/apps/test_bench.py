# SPDX-License-Identifier: MIT
"""The benchmark runner's medians and verdicts, on made-up suites and on one real one."""

import importlib
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

BENCH = Path(__file__).resolve().parents[2] / "tools/bench"


@pytest.fixture
def bench(monkeypatch, tmp_path, capsys):
    """Runs the runner with extra suites, each given as its rows() function."""
    monkeypatch.syspath_prepend(BENCH)
    runner = importlib.import_module("run")
    monkeypatch.setattr(runner, "REPORT", tmp_path / "bench.json")

    def run(*arguments, **suites):
        for name, rows in suites.items():
            monkeypatch.setitem(sys.modules, f"suites.{name}", SimpleNamespace(rows=rows))
        monkeypatch.setattr(runner, "SUITES", [*runner.SUITES, *suites])
        monkeypatch.setattr(sys, "argv", ["run.py", *arguments, *suites])
        return runner.main(), capsys.readouterr(), json.loads(runner.REPORT.read_text())

    return SimpleNamespace(run=run, harness=importlib.import_module("harness"))


def test_medians_are_held_against_the_targets(bench):
    row = bench.harness.Row
    figures = iter([(1, 100), (90, 10), (8, 20)])

    def rows():
        ours, theirs = next(figures)
        yield row("speed", ours, "GOP/s", "peer", theirs, at_least=0.5)
        yield row("time", ours, "us", "peer", theirs, at_most=0.5)
        yield row("alone", ours, "ms", at_most=1)
        yield row("free", ours, "ms")

    status, printed, report = bench.run(made_up=rows)
    assert status == 0
    assert [(r["ours"], r["ratio"], r["met"]) for r in report["rows"]] == [
        (8, 0.4, False),
        (8, 0.4, True),
        (8, None, False),
        (8, None, None),
    ]
    assert "speed GOP/s 8 20 peer 0.4 >= 0.5 MISSED" in " ".join(printed.out.split())
    assert "1 of 3 targets met" in printed.out


def test_a_failed_suite_fails_the_run_but_not_the_others(bench):
    status, printed, report = bench.run(
        broken=lambda: bench.harness.on_host(["false"]),
        sound=lambda: [bench.harness.Row("work", 1, "us")],
    )
    assert status == 1
    assert "suite broken failed: false exited with status 1" in printed.err
    assert [row["suite"] for row in report["rows"]] == ["sound"]


def test_the_latency_suite_measures_its_peers_in_the_guest(bench):
    status, printed, report = bench.run("--rounds=1", "--json", "latency")
    assert (status, json.loads(printed.out)) == (0, report)
    assert {row["peer"] for row in report["rows"]} == {"null ioctl", "NVMe null read"}
    assert all(row["theirs"] > 0 for row in report["rows"])

# SPDX-License-Identifier: MIT
"""Time the NPU and its peers in turn, and compare the medians with the targets."""

import argparse
import importlib
import json
import platform
import sys
from collections import defaultdict
from pathlib import Path

from harness import ROOT, BenchError, Row, cpu_field, median_row

SUITES = sorted(path.stem for path in Path(__file__).with_name("suites").glob("*.py"))
REPORT = ROOT / "build/bench.json"


def run_suite(name: str, rounds: int) -> list[Row]:
    """A suite is a module whose rows() measures each of its rows once."""
    suite = importlib.import_module(f"suites.{name}")
    samples = defaultdict(list)
    for done in range(rounds):
        print(f"  BENCH   {name}, round {done + 1} of {rounds}", file=sys.stderr)
        for row in suite.rows():
            samples[row.name, row.peer].append(row)
    return [median_row(rows) for rows in samples.values()]


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cells(row: Row) -> list[str]:
    bounds = ((">=", row.at_least), ("<=", row.at_most))
    return [
        row.name,
        row.unit,
        figure(row.ours),
        figure(row.theirs),
        row.peer,
        figure(row.ratio),
        " ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None),
        {None: "", True: "met", False: "MISSED"}[row.met],
        row.note,
    ]


def print_table(rows: list[Row]) -> None:
    lines = [["work", "unit", "ours", "theirs", "peer", "ratio", "target", "", ""]]
    lines += map(cells, rows)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        columns = zip(line, "<<>><><<<", widths, strict=True)
        print("  ".join(f"{text:{align}{width}}" for text, align, width in columns).rstrip())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each row (default: 3)")
    parser.add_argument("--json", action="store_true", help="print JSON instead of the table")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}; choose from {', '.join(SUITES)}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")

    results: dict[str, list[Row]] = {}
    failures: dict[str, str] = {}
    for name in options.suites or SUITES:
        try:
            results[name] = run_suite(name, options.rounds)
        except BenchError as error:
            failures[name] = str(error)

    cpu = cpu_field("model name") or platform.machine()
    records = [
        {"suite": name, **vars(row), "ratio": row.ratio, "met": row.met}
        for name, rows in results.items()
        for row in rows
    ]
    report = {"cpu": cpu, "rounds": options.rounds, "rows": records, "failures": failures}
    text = json.dumps(report, indent=2)
    REPORT.write_text(text + "\n")
    if options.json:
        print(text)
    elif records:
        print(f"\nWall time on {cpu}; medians of {options.rounds} rounds.\n")
        print_table([row for rows in results.values() for row in rows])
        verdicts = [record["met"] for record in records if record["met"] is not None]
        print(f"\n{verdicts.count(True)} of {len(verdicts)} targets met. As JSON: {REPORT}")
    for name, cause in failures.items():
        print(f"bench: suite {name} failed: {cause}", file=sys.stderr)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())

# SPDX-License-Identifier: MIT
"""Run the tests that "make test" has built, and count their cases.

A case that is skipped, crashes, times out or never reports has failed.
"""

import argparse
import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import xml.etree.ElementTree as ET
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]
BUILD = TOP / "build"
PROGRAM_SECONDS = 300
BOOT_SECONDS = 120
PYTEST_SECONDS = 1800
DEBUG_PLACE = "guest --kernel debug --iommu --cpus 2"

# The CPU flags that each of the device's kernels needs.
ISA_FLAGS = {
    "avx512": {"avx512f", "avx512bw", "avx512vl", "avx512dq", "avx512_vnni"},
    "avx2": {"avx2", "fma", "f16c"},
    "portable": set(),
}


@dataclass
class Tally:
    passed: int = 0
    failures: list[str] = field(default_factory=list)

    def add_tap(self, program: str, output: str, problem: str | None) -> None:
        """Count one program's TAP output. `problem` is how it ended, if that was not well."""
        plans = [int(count) for count in re.findall(r"^1\.\.(\d+)", output, re.MULTILINE)]
        results = re.findall(r"^(ok|not ok) \d+ (?:- )?(.*)", output, re.MULTILINE)
        failures = [
            case
            for verdict, case in results
            if verdict != "ok" or re.search(r"#\s*(SKIP|XFAIL|TODO)", case, re.IGNORECASE)
        ]
        self.passed += len(results) - len(failures)

        cause = f" ({problem})" if problem else ""
        planned = sum(plans)
        if not planned:
            failures.append(f"planned no cases{cause}")
        elif len(results) > planned:
            failures.append(f"reported {len(results)} cases but planned {planned}")
        failures += [f"case {n + 1} never reported{cause}" for n in range(len(results), planned)]
        if problem and not failures:
            failures.append(problem)
        self.failures += [f"{program}: {failure}" for failure in failures]

    def add_kselftests(self, place: str, names: list[str], output: str) -> None:
        """Count the kernel runner's KTAP, in which each program's own lines are comments."""
        sections = re.split(r"^# selftests: npu: (\S+)$", output, flags=re.MULTILINE)
        by_name = dict(zip(sections[1::2], sections[2::2], strict=True))
        for name in names:
            section = by_name.get(name, "")
            verdict = re.search(r"^(ok|not ok) \d+ selftests: [^#\n]*(?:# (.*))?", section, re.M)
            problem: str | None = "did not finish"
            if verdict:
                problem = verdict[2] or (None if verdict[1] == "ok" else "failed")
            nested = "\n".join(re.findall(r"^# (.*)", section, re.MULTILINE))
            self.add_tap(f"{name} [{place}]", nested, problem)

    def add_junit(self, report: Path, problem: str | None) -> None:
        cases = list(ET.parse(report).iter("testcase")) if report.exists() else []
        failures = [
            f"{case.get('classname')}: {case.get('name')} ({bad[0]})"
            for case in cases
            if (bad := [part.tag for part in case if part.tag in ("failure", "error", "skipped")])
        ]
        self.passed += len(cases) - len(failures)
        self.failures += failures or ([f"pytest: {problem}"] if problem else [])


class Runner:
    """Runs commands from several threads, and shows each one's output in one piece."""

    def __init__(self, live: bool) -> None:
        self._live = live
        self._processes: set[subprocess.Popen[str]] = set()

    def run(
        self, title: str, command: list[str | Path], seconds: int, **variables: str
    ) -> tuple[str, str | None]:
        """Returns the command's output, and what went wrong if anything did."""
        environment = {name: value for name, value in os.environ.items() if name != "NPU_DEVICE"}
        environment["PATH"] = f"{BUILD / 'bin'}:{os.environ['PATH']}"
        start = time.monotonic()
        process = subprocess.Popen(
            command,
            cwd=TOP,
            env=environment | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        )
        self._processes.add(process)
        lines: list[str] = []

        def collect() -> None:
            for line in process.stdout or ():
                lines.append(line)
                if self._live:
                    print(line, end="", flush=True)

        if self._live:
            print(f"\n== {title}", flush=True)
        reader = threading.Thread(target=collect, daemon=True)
        reader.start()
        try:
            status = process.wait(seconds)
            problem = f"exit status {status}" if status else None
        except subprocess.TimeoutExpired:
            problem = f"timed out after {seconds} s"
            os.killpg(process.pid, signal.SIGKILL)
        self._processes.remove(process)
        # A stray child may hold the pipe open for ever.
        reader.join(10)

        output = "".join(lines)
        if not self._live:
            print(f"\n== {title} ({time.monotonic() - start:.0f} s)\n{output}", end="", flush=True)
        return output, problem

    def kill_all(self) -> None:
        for process in list(self._processes):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


Job = Callable[[Runner], Tally]


def run_unit_test(name: str, sanitizer: str, runner: Runner) -> Tally:
    output, problem = runner.run(
        f"unit test {name} under {sanitizer}",
        [BUILD / sanitizer / "tests/unit" / name],
        PROGRAM_SECONDS,
        CMOCKA_MESSAGE_OUTPUT="TAP",
        UBSAN_OPTIONS="halt_on_error=1:print_stacktrace=1",
    )
    tally = Tally()
    tally.add_tap(f"{name} [{sanitizer}]", output, problem)
    return tally


def places(pattern: str, kernels: list[str], isas: list[str]) -> Iterator[str]:
    """Where a test runs, given one of its places in tests/selftests/meson.build."""
    debug_only = "--kernel debug" in pattern
    if "stock" in kernels and not debug_only:
        yield from (pattern.replace("{isa}", isa) for isa in isas)
    if pattern.startswith("guest") and ("debug" in kernels or debug_only):
        # That kernel boots slowly, so places that would teach it nothing new become one.
        same = r"^guest| --kernel debug| --iommu| --cpus[ =][12]\b| --device isa=\{isa\}(?!\S)"
        yield DEBUG_PLACE + re.sub(same, "", pattern).replace("{isa}", isas[0])


def selftests_by_place(names: list[str], kernels: list[str]) -> dict[str, list[str]]:
    flags = set(Path("/proc/cpuinfo").read_text().split())
    isas = [isa for isa, needed in ISA_FLAGS.items() if needed <= flags]
    groups: dict[str, list[str]] = defaultdict(list)
    for entry in (BUILD / "meson/tests/selftests/places.txt").read_text().split(";"):
        name, _, pattern = entry.partition(" ")
        for place in places(pattern, kernels, isas) if name in names else ():
            if name not in groups[place]:
                groups[place].append(name)
    return groups


def install_selftests(names: list[str], kselftest: Path, directory: Path) -> Path:
    """Lay the tests out as the kernel's "make install" does. Returns the kernel's runner."""
    (directory / "kselftest").symlink_to(kselftest / "kselftest")
    (directory / "kselftest-list.txt").write_text("".join(f"npu:{name}\n" for name in names))
    (directory / "npu").mkdir()
    (directory / "npu/settings").write_text(f"timeout={PROGRAM_SECONDS}\n")
    for name in names:
        (directory / "npu" / name).symlink_to(BUILD / "meson/tests/selftests" / name)
    return Path(shutil.copy(kselftest / "run_kselftest.sh", directory))


def run_selftests(
    place: str, names: list[str], options: argparse.Namespace, runner: Runner
) -> Tally:
    title = f"selftests on {place}"
    seconds = BOOT_SECONDS + PROGRAM_SECONDS * len(names)
    # The kernel's runner cannot work in a path with spaces, which the checkout's may have.
    with tempfile.TemporaryDirectory(dir=options.cache, prefix="selftests-") as directory:
        script = install_selftests(names, options.kselftest, Path(directory))
        kind, *vm_options = shlex.split(place)
        if kind in ("guest", "signals"):
            # Starting there lets the tests write to their current directory, as on the host.
            vm = ["env", "-C", directory, "npu-vm", *vm_options, "--"]
            signals = str(int(kind == "signals"))
            output, problem = runner.run(title, [*vm, script], seconds, NPU_TEST_SIGNALS=signals)
        else:
            output, problem = runner.run(title, [script], seconds, NPU_DEVICE=place)
    tally = Tally()
    tally.add_kselftests(place, names, output)
    if problem:
        tally.failures.append(f"[{place}]: {problem}")
    return tally


def run_app_test(path: Path, python: Path, runner: Runner) -> Tally:
    report = BUILD / "pytest" / f"{path.stem}.xml"
    report.unlink(missing_ok=True)
    command: list[str | Path] = [
        python,
        "-m",
        "pytest",
        "--no-header",
        f"--junitxml={report}",
        path,
    ]
    _, problem = runner.run(str(path), command, PYTEST_SECONDS)
    tally = Tally()
    tally.add_junit(report, problem)
    return tally


def plan(options: argparse.Namespace) -> Iterator[Job]:
    """The longest come first, so that no core idles at the end."""

    def chosen(directory: str) -> list[Path]:
        return [path for path in options.sources if path.parent.name == directory]

    groups = selftests_by_place([path.stem for path in chosen("selftests")], options.kernel)
    for place in sorted(groups, key=lambda place: (DEBUG_PLACE not in place, -len(groups[place]))):
        if place.startswith(options.on):
            yield partial(run_selftests, place, groups[place], options)
    for path in chosen("apps"):
        yield partial(run_app_test, path, options.python)
    for path in chosen("unit"):
        yield partial(run_unit_test, path.stem, "asan")
    for path in options.threaded:
        yield partial(run_unit_test, path.stem, "tsan")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cache", type=Path, required=True, help="the build's cache")
    add("--kselftest", type=Path, required=True, help="the kernel's selftests directory")
    add("--python", type=Path, required=True, help="a Python that has pytest")
    add("--kernel", action="append", required=True, help="run the guest's tests on this kernel")
    add(
        "--on",
        choices=("guest", "signals", "sim"),
        default="",
        help="only the selftests that run there",
    )
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="how many at once")
    add("--threaded", type=Path, action="append", default=[], help="a unit test for TSan too")
    add("sources", type=Path, nargs="*", help="the tests' source files")
    options = parser.parse_args()
    # Leave through the clean-up below.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    jobs = list(plan(options))
    workers = max(1, min(options.jobs, len(jobs)))
    runner = Runner(live=workers == 1)
    pool = ThreadPoolExecutor(workers)
    try:
        tallies = list(pool.map(lambda job: job(runner), jobs))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        runner.kill_all()

    passed = sum(tally.passed for tally in tallies)
    failures = [failure for tally in tallies for failure in tally.failures]
    if not jobs:
        failures.append("no test runs in the places chosen")
    print()
    for failure in failures:
        print(f"FAILED {failure}")
    print(f"{passed} passed, {len(failures)} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("interrupted")

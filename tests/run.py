# SPDX-License-Identifier: MIT
"""Run the tests that "make test" has built, and count their cases.

A case that is skipped, crashes, times out or never reports has failed.
"""

import argparse
import glob
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import xml.etree.ElementTree as ET
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]
BUILD = TOP / "build"
PROGRAM_SECONDS = 300
BOOT_SECONDS = 120
PYTEST_SECONDS = 3600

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


def run(command: list[str | Path], seconds: int, **variables: str) -> tuple[str, str | None]:
    """Show a command's output as it comes. Returns it, and what went wrong if anything did."""
    environment = {name: value for name, value in os.environ.items() if name != "NPU_DEVICE"}
    environment["PATH"] = f"{BUILD / 'bin'}:{os.environ['PATH']}"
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
    lines: list[str] = []

    def show() -> None:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)

    reader = threading.Thread(target=show, daemon=True)
    reader.start()
    try:
        status = process.wait(seconds)
        problem = f"exit status {status}" if status else None
    except subprocess.TimeoutExpired:
        problem = f"timed out after {seconds} s"
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
    # A stray child may hold the pipe open for ever.
    reader.join(10)
    return "".join(lines), problem


def heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def run_unit_tests(names: list[str], tally: Tally) -> None:
    for name in names:
        heading(f"unit test {name}")
        program = BUILD / "sanitize/tests/unit" / name
        if not program.exists():
            tally.failures.append(f"{name}: tests/unit/meson.build does not list it")
            continue
        output, problem = run(
            [program],
            PROGRAM_SECONDS,
            CMOCKA_MESSAGE_OUTPUT="TAP",
            UBSAN_OPTIONS="halt_on_error=1:print_stacktrace=1",
        )
        tally.add_tap(name, output, problem)


def selftests_by_place(names: list[str]) -> dict[str, list[str]]:
    flags = set(Path("/proc/cpuinfo").read_text().split())
    isas = [isa for isa, needed in ISA_FLAGS.items() if needed <= flags]
    groups = defaultdict(list)
    for entry in (BUILD / "meson/tests/selftests/places.txt").read_text().split(";"):
        name, _, pattern = entry.partition(" ")
        if name in names:
            for place in dict.fromkeys(pattern.replace("{isa}", isa) for isa in isas):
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


def run_selftests(names: list[str], options: argparse.Namespace, tally: Tally) -> None:
    groups = selftests_by_place(names)
    for name in sorted(set(names).difference(*groups.values())):
        tally.failures.append(f"{name}: tests/selftests/meson.build gives it no place to run")

    for place, group in groups.items():
        if not place.startswith(options.on):
            continue
        heading(f"selftests on {place}")
        seconds = BOOT_SECONDS + PROGRAM_SECONDS * len(group)
        # The kernel's runner cannot work in a path with spaces, which the checkout's may have.
        with tempfile.TemporaryDirectory(dir=options.cache, prefix="selftests-") as directory:
            runner = install_selftests(group, options.kselftest, Path(directory))
            kind, *vm_options = shlex.split(place)
            if kind == "guest":
                vm = ["npu-vm", "--kernel", options.kernel, *vm_options, "--"]
                output, problem = run([*vm, runner], seconds)
            else:
                output, problem = run([runner], seconds, NPU_DEVICE=place)
        tally.add_kselftests(place, group, output)
        if problem:
            tally.failures.append(f"[{place}]: {problem}")


def run_app_tests(names: list[str], python: Path, tally: Tally) -> None:
    heading("application tests")
    report = BUILD / "pytest.xml"
    report.unlink(missing_ok=True)
    files = [f"tests/apps/test_{name}.py" for name in names]
    _, problem = run([python, "-m", "pytest", f"--junitxml={report}", *files], PYTEST_SECONDS)
    tally.add_junit(report, problem)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="the build's cache")
    parser.add_argument("--kselftest", type=Path, required=True, help="the kernel's selftests")
    parser.add_argument("--python", type=Path, required=True, help="a Python that has pytest")
    parser.add_argument("--kernel", required=True, help="the guest's kernel")
    parser.add_argument("--on", choices=("guest", "sim"), default="", help="only these selftests")
    parser.add_argument("names", nargs="*", help="the tests to run (default: all)")
    options = parser.parse_args()
    # Leave through the clean-up in run().
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    def find(prefix: str, suffix: str) -> list[str]:
        paths = glob.glob(f"{prefix}*{suffix}", root_dir=TOP / "tests")
        found = sorted(path.removeprefix(prefix).removesuffix(suffix) for path in paths)
        return [name for name in found if name in options.names or not options.names]

    unit, selftests, apps = find("unit/", ".c"), find("selftests/", ".c"), find("apps/test_", ".py")
    if unknown := set(options.names).difference(unit, selftests, apps):
        sys.exit(
            f"there is no test '{min(unknown)}': NAME is tests/selftests/NAME.c, "
            "tests/unit/NAME.c or tests/apps/test_NAME.py"
        )

    tally = Tally()
    if not options.on:
        run_unit_tests(unit, tally)
    run_selftests(selftests, options, tally)
    if apps and not options.on:
        run_app_tests(apps, options.python, tally)
    if not tally.passed and not tally.failures:
        tally.failures.append("no test ran")

    print()
    for failure in tally.failures:
        print(f"FAILED {failure}")
    print(f"{tally.passed} passed, {len(tally.failures)} failed")
    return 1 if tally.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("interrupted")

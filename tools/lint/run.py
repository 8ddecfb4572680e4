# SPDX-License-Identifier: MIT
"""Check or format the source, for "make lint" and "make format"."""

import argparse
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

MESON = Path("build/meson")
PYTHON_TOOLS = Path(sys.executable).parent
CLANG_FORMAT = "clang-format-14"
CLANG_TIDY = "clang-tidy-14"

# Returns its complaints.
Check = Callable[[], str]


def complaints(*command: str | Path, cwd: Path | None = None) -> str:
    result = subprocess.run(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if not result.returncode:
        return ""
    return result.stdout or f"{command[0]}: exit status {result.returncode}\n"


class Sources:
    """The files under some paths that git has or would add, by language."""

    def __init__(self, paths: list[str]) -> None:
        for path in paths:
            if not os.path.exists(path):
                sys.exit(f"lint: there is no file {path}")
        listing = subprocess.check_output(
            ["git", "ls-files", "-zco", "--exclude-standard", "--", *paths], text=True
        )
        self.all = sorted({Path(name) for name in listing.split("\0") if os.path.isfile(name)})
        self.c = [path for path in self.all if path.suffix in (".c", ".h")]
        self.python = self._scripts(".py", rb"#!.*python")
        self.shell = self._scripts(".sh", rb"#!.*sh\b")

    def _scripts(self, suffix: str, first_line: bytes) -> list[Path]:
        return [
            path
            for path in self.all
            if path.suffix == suffix or (not path.suffix and re.match(first_line, head(path)))
        ]

    def c_under(self, *directories: str) -> list[Path]:
        return [path for path in self.c if any(map(path.is_relative_to, directories))]


def head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(200)


def check_licences(files: list[Path]) -> str:
    missing = [path for path in files if b"SPDX-License-Identifier:" not in head(path)]
    return "".join(f"{path}:1: no SPDX-License-Identifier line\n" for path in missing)


def checkpatch(kernel: Path, path: Path) -> str:
    command = ["--no-tree", "--strict", "--terse", "--show-types", "--no-summary"]
    if path.is_relative_to("uapi"):
        # checkpatch waives these itself under include/uapi/.
        command += ["--ignore", "BIT_MACRO,PREFER_KERNEL_TYPES"]
    if path.is_relative_to("uapi/npu"):
        # Commands and statuses are described once, in tables of macros that it cannot parse.
        command += ["--ignore", "COMPLEX_MACRO,MACRO_ARG_REUSE,MACRO_ARG_UNUSED"]
        command += ["--ignore", "MULTISTATEMENT_MACRO_USE_DO_WHILE,TRAILING_SEMICOLON"]
    return complaints(kernel / "source/scripts/checkpatch.pl", *command, "--file", path)


def check_module(kernel: Path) -> str:
    """Compile the driver with the kernel's extra warnings, and with sparse."""
    directory = Path("build/lint/module")
    result = subprocess.run(
        ["tools/setup/module.sh", kernel / "headers", directory, "W=1", "C=1"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if result.stdout or result.returncode:
        # Otherwise the next run would find nothing to compile, and pass.
        shutil.rmtree(directory.resolve())
        return result.stdout or "building the driver failed\n"
    return ""


def compiler_flags() -> dict[Path, list[str]]:
    """How Meson compiles each file, less what only matters to the output."""
    flags = {}
    for entry in json.loads((MESON / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(os.path.normpath(MESON / entry["file"]))] = [
            word
            for word in words[1 : words.index("-MD")]
            if re.match("-(?!W|fdiag|fsched|mstringop|pipe)", word)
        ]
    return flags


def clang_tidy(path: Path, flags: list[str]) -> str:
    """Passes are remembered by content, since this is by far the slowest check."""
    source = os.path.relpath(path, MESON)
    rule = subprocess.run(
        ["cc", "-MM", *flags, source], cwd=MESON, capture_output=True, text=True, check=False
    )
    if rule.returncode:
        return rule.stderr
    inputs = [MESON / name for name in rule.stdout.split()[1:] if name != "\\"]
    inputs += [config for parent in path.parents if (config := parent / ".clang-tidy").exists()]
    digest = hashlib.sha256(repr([CLANG_TIDY, source, flags]).encode())
    for file in inputs:
        digest.update(file.read_bytes())

    passed = Path(os.environ["NPU_CACHE"], "clang-tidy", digest.hexdigest())
    if passed.exists():
        return ""
    output = complaints(CLANG_TIDY, "--quiet", source, "--", *flags, cwd=MESON)
    if not output:
        passed.parent.mkdir(exist_ok=True)
        passed.touch()
    # The analyzer's notes on how it got there can fill pages.
    errors = re.findall(r"^(?:.*\.\./\.\./)?(.*: error: .*\n)", output, re.MULTILINE)
    return "".join(errors).replace(",-warnings-as-errors", "") or output


def mypy_checks(files: list[Path]) -> Iterator[Check]:
    """Each directory of tools/ is a program of its own, whose modules import one another."""
    programs = defaultdict(list)
    for path in files:
        if path.is_relative_to("tools") or path.parent == Path("tests"):
            root = Path(*path.parent.parts[:2])
            programs[root].append(path.relative_to(root))
    for root, modules in programs.items():
        options = [f"--config-file={Path('pyproject.toml').resolve()}", "--show-absolute-path"]
        options.append(f"--cache-dir={Path('build/lint/mypy', root).resolve()}")
        yield partial(complaints, PYTHON_TOOLS / "mypy", *options, *modules, cwd=root)


def on_files(files: Sequence[Path], *command: str | Path) -> Check:
    return lambda: complaints(*command, *files) if files else ""


def lint_checks(sources: Sources, kernel: Path) -> Iterator[Check]:
    if sources.c_under("drivers"):
        yield partial(check_module, kernel)
    yield from mypy_checks(sources.python)
    yield partial(check_licences, sources.c + sources.python + sources.shell)
    yield on_files(sources.c, CLANG_FORMAT, "--dry-run", "--Werror", "--ferror-limit=1")
    yield on_files(sources.shell, "shellcheck", "--external-sources", "--format=gcc")
    yield on_files(sources.python, PYTHON_TOOLS / "ruff", "check", "--output-format=concise")
    yield on_files(sources.python, PYTHON_TOOLS / "ruff", "format", "--diff")
    for path in sources.c_under("drivers", "uapi"):
        yield partial(checkpatch, kernel, path)

    flags = compiler_flags()
    flags.update(dict.fromkeys(sources.c_under("tools/vm/guest"), ["-D_GNU_SOURCE"]))
    for path in sources.c:
        if path.suffix == ".c" and path in flags:
            yield partial(clang_tidy, path, flags[path])


def format_checks(sources: Sources) -> Iterator[Check]:
    yield on_files(sources.c, CLANG_FORMAT, "-i")
    yield on_files(sources.python, PYTHON_TOOLS / "ruff", "check", "--select=I", "--fix-only")
    yield on_files(sources.python, PYTHON_TOOLS / "ruff", "format")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--kernel", type=Path, help="lint, with this kernel's headers and scripts")
    action.add_argument("--format", action="store_true", help="rewrite the files instead")
    parser.add_argument("paths", nargs="*", help="files or directories (default: all)")
    options = parser.parse_args()

    sources = Sources(options.paths)
    checks = format_checks(sources) if options.format else lint_checks(sources, options.kernel)
    shown: set[str] = set()
    # Formatters rewrite the same files, so they take turns.
    with ThreadPoolExecutor(1 if options.format else len(os.sched_getaffinity(0))) as pool:
        for output in pool.map(lambda check: check(), checks):
            # A fault in a header is found once for each file that includes it.
            for complaint in re.split(r"^(?=\S+:\d+:\d+: )", output, flags=re.MULTILINE):
                if complaint and complaint not in shown:
                    shown.add(complaint)
                    print(complaint, end="", flush=True)
    if not options.format:
        print("lint: failed" if shown else f"lint: {len(sources.all)} files are clean")
    return 1 if shown else 0


if __name__ == "__main__":
    sys.exit(main())

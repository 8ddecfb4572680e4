# SPDX-License-Identifier: MIT
"""The binary interfaces stay as tests/abi/ records them. "make abi" records an intended change."""

import difflib
import re
import subprocess
from pathlib import Path

import pytest
from shell import TOP, run

BASELINE = TOP / "tests/abi"
INCLUDE = TOP / "lib/npu/include"
HEADERS = sorted(str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*.h"))
LIBRARY = TOP / "build/meson/lib/npu/libnpu.so"
STRICT = ["-pedantic-errors", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-I{INCLUDE}"]
ADVICE = "if this change is intended, record it with 'make abi'"


def record(directory: Path, *flags):
    run(BASELINE / "record.sh", directory, *flags)
    return directory


def changes(name, directory):
    old, new = ((place / name).read_text().splitlines(True) for place in (BASELINE, directory))
    return "".join(difflib.unified_diff(old, new, "recorded", "built"))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return record(tmp_path_factory.mktemp("abi"))


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("compiler", ["cc -xc -std=c11", "c++ -xc++ -std=c++17"])
def test_a_header_compiles_alone(compiler, header):
    run(*compiler.split(), *STRICT, "-", input=f"#include <{header}>\n" * 2)


def test_cxx_links_with_the_library(tmp_path):
    program = "#include <npu.h>\nint main() { npu_info i{}; return npu_get_info(nullptr, &i); }"
    run("c++", f"-I{INCLUDE}", "-o", tmp_path / "a", "-xc++", "-", "-xnone", LIBRARY, input=program)


def test_the_library_exports_what_the_headers_declare_and_no_more(tmp_path):
    run("cc", *STRICT, "-aux-info", tmp_path / "declared", "-xc", INCLUDE / "npu.h")
    declared = re.findall(r"\*/ extern [^(]*\b(npu_\w+) \(", (tmp_path / "declared").read_text())
    symbols = run("nm", "--dynamic", "--defined-only", LIBRARY)
    assert "npu_open" in declared
    assert set(re.findall(r" [^A] (\w+)", symbols)) == set(declared)


def test_the_functions_and_their_types_are_as_recorded(built):
    command = ["abidiff", "--leaf-changes-only", BASELINE / "libnpu.abi", built / "libnpu.abi"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr + ADVICE


@pytest.mark.parametrize("name", ["libnpu.txt", "uapi.txt"])
def test_structures_and_constants_are_as_recorded(built, name):
    difference = changes(name, built)
    assert not difference, difference + ADVICE


def test_the_uapi_has_the_same_layout_for_a_32_bit_client(built, tmp_path):
    assert (record(tmp_path, "-m32") / "uapi.txt").read_text() == (built / "uapi.txt").read_text()

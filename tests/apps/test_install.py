# SPDX-License-Identifier: MIT
"""Installing, and the set-up's answers on other hosts. tests/install/ has the slow tests."""

import shlex
import shutil

import pytest
from shell import FIRST_OUTPUT, FIRST_PROGRAM, TOP, attempt, check_installation, run


def files(directory):
    return {path for path in directory.rglob("*") if path.is_symlink() or not path.is_dir()}


def test_a_program_builds_against_the_checkout(tmp_path):
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "build/meson/libnpu.pc"))
    run("cc", FIRST_PROGRAM, "-o", tmp_path / "first", *flags)
    assert run(tmp_path / "first", NPU_DEVICE="sim") == FIRST_OUTPUT


def test_an_installation_works_and_uninstalling_removes_only_it(tmp_path):
    prefix, work = tmp_path / "prefix", tmp_path / "work"
    bystander = prefix / "lib/libother.so"
    bystander.parent.mkdir(parents=True)
    bystander.touch()
    work.mkdir()

    run("make", "install", f"PREFIX={prefix}")
    assert all(path.resolve(strict=True).is_relative_to(prefix) for path in files(prefix))
    assert run(prefix / "bin/npu", "info", NPU_DEVICE="sim")
    check_installation(prefix, work)

    run("make", "uninstall", f"PREFIX={prefix}")
    assert files(prefix) == {bystander}
    assert not list(prefix.rglob("*npu*"))
    assert "not installed" in attempt("make", "uninstall", f"PREFIX={prefix}").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["kernel-tree"], "name a directory"),
        (["kernel-tree", "DIR=tests"], "is not the source of Linux"),
        (["qemu-tree", "DIR=tests"], "is not QEMU's source"),
        (["QEMU_SRC=absent.tar.xz"], "QEMU_SRC=absent.tar.xz is not a tarball"),
        (["KERNEL_SRC=absent.tar.xz"], "KERNEL_SRC=absent.tar.xz is not a tarball"),
    ],
)
def test_a_wrong_source_is_refused(arguments, message):
    result = attempt("make", *arguments)
    assert result.returncode != 0
    assert message in result.stderr


def test_another_distribution_is_told_what_it_lacks(tmp_path):
    for tool in ("awk", "dirname", "cc", "make", "pkg-config", "ninja"):
        (tmp_path / tool).symlink_to(shutil.which(tool, path="/usr/bin"))
    script = TOP / "tools/setup/packages.sh"
    result = attempt(script, "lib", NPU_HOST="other", PATH=tmp_path)
    assert result.returncode == 1
    assert result.stderr.splitlines()[1:] == ["  meson (in Debian: meson)"]


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [("linux-7.3", 1, "does not have the checksum"), ("linux-0.1", 0, "no checksum is recorded")],
)
def test_a_download_is_checked_if_its_checksum_is_known(tmp_path, name, status, message):
    curl = tmp_path / "curl"
    curl.write_text(f"#!/bin/sh\ntar -cf download/{name}.tar.xz ./curl\n")
    curl.chmod(0o755)
    script = f'. "$0"; unpack_release https://mirror.invalid/{name}.tar.xz source 3>&2'
    common = TOP / "tools/setup/common.sh"
    result = attempt("bash", "-c", script, common, cwd=tmp_path, PATH=f"{tmp_path}:/usr/bin")
    assert result.returncode == status
    assert message in result.stderr
    assert (tmp_path / "source/curl").exists() == (status == 0)

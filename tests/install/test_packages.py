# SPDX-License-Identifier: MIT
"""The Debian packages, in a throwaway root that has nothing else of ours."""

import shlex

import pytest
from shell import FIRST_OUTPUT, FIRST_PROGRAM, TOP, run

NAMES = {"libnpu0", "libnpu-dev", "npu-dkms", "npu-tools", "npu-vm"}


@pytest.fixture(scope="module")
def packages():
    run("make", "deb")
    found = list(TOP.glob("build/deb/*.deb"))
    assert {path.name.partition("_")[0] for path in found} == NAMES
    return found


def test_lintian_finds_no_errors(packages):
    run("lintian", "--fail-on", "error", *packages)


def test_the_packages_install_work_and_purge(packages, scratch):
    # The guest's kernel stands in for an installed one. Its headers only work at their own path.
    kernel = (TOP / "build/vm/kernels/stock/tree").resolve()
    mirror = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()[0]
    given = [*packages, FIRST_PROGRAM, TOP / "tests/install/in-root.sh"]
    hooks = [
        f'mkdir -p "$1/work" "$1"{shlex.quote(str(kernel))}',
        shlex.join(["copy-in", *map(str, given), "/work"]),
        shlex.join(["copy-in", f"{kernel}/root", str(kernel)]),
        f'chroot "$1" /work/in-root.sh {shlex.quote(str(kernel))}/root',
        shlex.join(["download", "/work/report", f"{scratch}/report"]),
    ]
    run(
        *("mmdebstrap", "--mode=unshare", "--variant=apt", "--format=null"),
        *(f"--customize-hook={hook}" for hook in hooks),
        *("bookworm", "-", f"deb {mirror} bookworm main"),
    )
    assert (scratch / "report").read_text() == (
        f"{FIRST_OUTPUT * 3}render 660\nleft after purging:\n"
    )

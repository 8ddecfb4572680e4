# SPDX-License-Identifier: MIT
"""What "make test-install" has downloaded, and a clone built from it as on another host."""

import os
import shutil
from pathlib import Path

import pytest
from shell import TOP, run


@pytest.fixture(scope="session")
def sources():
    return Path(os.environ["NPU_TEST_SOURCES"])


@pytest.fixture(scope="module")
def scratch(request):
    """Not in /tmp, which the guest cannot see, and which may be too small."""
    directory = TOP / "build/test-install" / request.path.stem
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    return directory


@pytest.fixture(scope="module")
def clone(scratch, sources):
    """The last commit, built with Linux 6.12 and QEMU 11.1 from tarballs, and installed."""
    directory = scratch / "clone"
    run("git", "clone", TOP.as_uri(), directory)
    host = ["NPU_HOST=other", f"KERNEL_SRC={sources}/linux.tar.xz"]
    host += [f"QEMU_SRC={sources}/qemu-11.1.tar", "QEMU_OPTIONS=-Doptimization=0"]
    run("make", *host, "all", "install", f"PREFIX={scratch}/prefix", cwd=directory)
    return directory

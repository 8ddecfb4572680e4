# SPDX-License-Identifier: MIT
"""The stack builds from release tarballs, and inside the trees of Linux and QEMU."""

import re

import pytest
from shell import FIRST_OUTPUT, JOBS, TOP, check_installation, run

NPU_VM = TOP / "build/bin/npu-vm"
SELFTESTS = "drivers/accel/npu"


def test_a_clone_builds_from_tarballs_and_installs(clone, scratch, tmp_path):
    assert "version 11.1" in run(clone / "build/vm/qemu-system-x86_64", "--version")
    assert run(clone / "build/bin/npu-vm", "uname", "-v").startswith("#1 SMP PREEMPT")
    hidden = clone.rename(scratch / "hidden")
    try:
        check_installation(scratch / "prefix", tmp_path)
    finally:
        hidden.rename(clone)


@pytest.mark.parametrize("series", ["10.0", "11.1"])
def test_the_device_compiles_in_a_qemu_tree(sources, scratch, series):
    tree = scratch / f"qemu-{series}"
    run("tar", "-xf", sources / f"{tree.name}.tar", "-C", scratch, "--exclude=*/roms/*")
    # These need the firmware images that Debian's source lacks.
    (tree / "pc-bios/meson.build").write_text("")
    (tree / "tests/meson.build").write_text("")
    for _ in range(2):
        run("make", "qemu-tree", f"DIR={tree}")
    assert (tree / "hw/meson.build").read_text().count("subdir('npu')") == 1

    options = ["--target-list=x86_64-softmmu", "--without-default-features", "--disable-download"]
    options += ["--without-default-devices", "--disable-fdt", "--enable-werror"]
    (tree / "configs/devices/x86_64-softmmu/q35.mak").write_text("CONFIG_Q35=y\n")
    run("./configure", "--python=/usr/bin/python3", "--with-devices-x86_64=q35", *options, cwd=tree)
    inputs = run("ninja", "-C", "build", "-t", "query", "qemu-system-x86_64", cwd=tree)
    objects = re.findall(r"\S*/hw_npu_\S*\.o", inputs)
    assert len(objects) == len(list(TOP.glob("tools/qemu/*.c")))
    assert "hw/npu/libnpusim.a" in inputs
    run("ninja", "-C", "build", *objects, cwd=tree)


@pytest.fixture(scope="module")
def linux(clone, scratch):
    """A built kernel tree, with the driver copied in but not yet configured."""
    tree = scratch / "linux"
    run("cp", "-a", (clone / "build/vm/kernels/stock/tree/source").resolve(), tree)
    for _ in range(2):
        run("make", "kernel-tree", f"DIR={tree}")
    assert (tree / "drivers/accel/Kconfig").read_text().count("npu/Kconfig") == 1
    return tree


def build(linux, state):
    run("scripts/config", "--set-val", "DRM_ACCEL_NPU", state, cwd=linux)
    run("make", "olddefconfig", cwd=linux)
    run("make", JOBS, "bzImage", "modules", cwd=linux)


def boot(linux):
    """Returns whether the driver is a module, and if so its taint: O means out of tree."""
    script = """npu-example-first; cd /sys/module/npu; cat parameters/timeout_ms
        if [ -e taint ]; then echo "module $(cat taint)"; else echo built in; fi"""
    output = run(NPU_VM, "--kernel", linux, "--module-args", "timeout_ms=4321", "sh", "-ec", script)
    assert output.startswith(f"{FIRST_OUTPUT}4321\n")
    return output.splitlines()[-1].strip()


def test_npu_vm_builds_the_driver_for_a_kernel_that_lacks_it(clone):
    assert boot((clone / "build/vm/kernels/stock/tree/source").resolve()) == "module O"


@pytest.mark.parametrize(("state", "expected"), [("m", "module"), ("y", "built in")])
def test_the_driver_works_from_a_kernel_tree(linux, state, expected):
    build(linux, state)
    assert boot(linux) == expected


def test_make_kselftest_finds_the_tests_and_they_pass(linux, scratch):
    build(linux, "y")
    prefix = scratch / "prefix"
    found = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "LD_LIBRARY_PATH": prefix / "lib"}
    assert f"TARGETS += {SELFTESTS}\n" in (linux / "tools/testing/selftests/Makefile").read_text()
    run("make", JOBS, "kselftest-install", f"TARGETS={SELFTESTS}", cwd=linux, **found)

    installed = linux / "tools/testing/selftests/kselftest_install"
    expected = {f"{SELFTESTS}:{path.stem}" for path in TOP.glob("tests/selftests/uapi_*.c")}
    assert set(run("./run_kselftest.sh", "--list", cwd=installed).split()) == expected
    command = ["./run_kselftest.sh", "--test", f"{SELFTESTS}:uapi_arguments"]
    output = run(NPU_VM, "--kernel", linux, "--", *command, cwd=installed, **found)
    assert f"\nok 1 selftests: {SELFTESTS}: uapi_arguments\n" in output


def test_the_driver_compiles_for_arm64(sources, scratch):
    tree = scratch / "linux-arm64"
    tree.mkdir()
    unused = ["--exclude=*/drivers/gpu/drm/amd/include", "--exclude=*/boot/dts/*/*"]
    run("tar", "-xf", sources / "linux.tar.xz", "-C", tree, "--strip-components=1", *unused)
    run("make", "kernel-tree", f"DIR={tree}")
    make = ["make", JOBS, "ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-"]
    run(*make, "tinyconfig", cwd=tree)
    options = ["PCI", "PCI_MSI", "DRM", "DRM_ACCEL", "DRM_ACCEL_NPU", "PM", "DEBUG_FS", "WERROR"]
    run("scripts/config", *(word for name in options for word in ("-e", name)), cwd=tree)
    run(*make, "olddefconfig", cwd=tree)
    run(*make, "drivers/accel/npu/", cwd=tree)
    assert "AArch64" in run("readelf", "--file-header", tree / "drivers/accel/npu/npu_drv.o")

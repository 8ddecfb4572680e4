# SPDX-License-Identifier: MIT
"""libnpu builds for other architectures, and the driver serves a 32-bit client."""

import re

import pytest
from shell import TOP, run

CROSS_FILE = """
[binaries]
c = '{triplet}-gcc'
ar = '{triplet}-ar'
strip = '{triplet}-strip'
pkgconfig = 'pkg-config'

[properties]
sys_root = '{root}'
# What is not built here only has to be found, so the host's will do.
pkg_config_libdir = ['{libraries}/pkgconfig', '/usr/lib/x86_64-linux-gnu/pkgconfig']

[built-in options]
c_args = {flags}
c_link_args = ['-L{libraries}', '-Wl,-rpath,{libraries}'] + {link_flags}

[host_machine]
system = 'linux'
cpu_family = '{family}'
cpu = '{family}'
endian = 'little'
"""
UAPI_TESTS = sorted(path.stem for path in TOP.glob("tests/selftests/uapi_*.c"))


def configure(directory, libraries, triplet, family, *options, flags=(), link_flags=()):
    file = directory.with_suffix(".ini")
    file.write_text(
        CROSS_FILE.format(
            triplet=triplet,
            family=family,
            root=libraries.parents[2],
            libraries=libraries,
            flags=list(flags),
            link_flags=list(link_flags),
        )
    )
    run(
        "meson",
        "setup",
        directory,
        f"--cross-file={file}",
        "-Dwerror=true",
        "-Ddebug=false",
        *options,
    )


def test_the_library_builds_for_arm64(sources, scratch):
    build = scratch / "arm64"
    configure(build, sources / "arm64/usr/lib/aarch64-linux-gnu", "aarch64-linux-gnu", "aarch64")
    run("meson", "compile", "-C", build, "npu:shared_library")
    assert "AArch64" in run("readelf", "--file-header", build / "lib/npu/libnpu.so")


@pytest.fixture(scope="module")
def i386(sources, scratch):
    build = scratch / "i386"
    kselftest = (TOP / "build/vm/kernels/stock/tree/source/tools/testing/selftests").resolve()
    # The host has no i386 libraries but those of the cross compiler.
    libc = "/usr/i686-linux-gnu/lib"
    configure(
        build,
        sources / "i386/usr/lib/i386-linux-gnu",
        "i686-linux-gnu",
        "x86",
        f"-Dkselftest_dir={kselftest}",
        flags=["-msse2", "-mfpmath=sse", "-Wno-psabi"],
        link_flags=[f"-Wl,--dynamic-linker={libc}/ld-linux.so.2,--disable-new-dtags,-rpath,{libc}"],
    )
    run("ninja", "-k0", "--quiet", "-C", build, *(f"tests/selftests/{name}" for name in UAPI_TESTS))
    return build


@pytest.mark.parametrize("name", UAPI_TESTS)
def test_a_32_bit_client_passes_the_uapi_tests(i386, name):
    program = i386 / "tests/selftests" / name
    assert "ELF32" in run("readelf", "--file-header", program)
    output = run(TOP / "build/bin/npu-vm", "--memory", "6G", "--", program, cwd=i386)
    assert re.search(r"Totals: pass:[1-9]\d* fail:0 xfail:0 xpass:0 skip:0 error:0", output)

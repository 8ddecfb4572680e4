# SPDX-License-Identifier: MIT
"""Where the build leaves the parts of the machine."""

from pathlib import Path

TOP = Path(__file__).resolve().parents[3]
PROGRAMS = TOP / "build/bin"
QEMU = TOP / "build/vm/qemu-system-x86_64"
FIRMWARE = TOP / "build/vm/firmware"
CACHE = TOP / "build/vm/cache"
KERNELS = TOP / "build/vm/kernels"
# The guest needs these even where they are under the host's /tmp.
ALWAYS_VISIBLE = (TOP, CACHE.resolve())

# The kernels, and what each adds to its command line.
KERNEL_ARGUMENTS = {
    "stock": [],
    "debug": [
        # This turns off the allocator's per-CPU arrays, whose stale pointers hide small leaks.
        "slab_debug=F",
        "kunit.autorun=0",
    ],
}


class Kernel:
    """A guest kernel, with the driver built for it."""

    def __init__(self, name: str) -> None:
        self.arguments = KERNEL_ARGUMENTS[name]
        self.initramfs = KERNELS / name / "initramfs.cpio"
        self.driver = KERNELS / name / "module/npu.ko"
        # tools/setup/kernel.sh says what this directory holds.
        tree = (KERNELS / name / "tree").resolve()
        self.image = tree / "vmlinux"
        self.compressed_image = tree / "bzImage"
        self.module_root = tree / "root"
        self.faddr2line = tree / "source/scripts/faddr2line"

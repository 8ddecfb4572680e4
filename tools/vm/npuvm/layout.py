# SPDX-License-Identifier: MIT
"""Where the build, or an installation, leaves the parts of the machine."""

import hashlib
import os
import subprocess
from pathlib import Path

from . import VmError

# The checkout, or PREFIX/lib/npu-vm as tools/install/install.sh lays it out.
TOP = Path(__file__).resolve().parents[3]
INSTALLED = (TOP / "machine").is_dir()
if INSTALLED:
    HOME = TOP.parents[1]
    PARTS = TOP / "machine"
    PROGRAMS = HOME / "bin"
    DRIVER_SOURCE = TOP / "driver"
    CACHE = Path(
        os.environ.get("NPU_CACHE")
        or Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "libnpu")
    ).resolve()
else:
    HOME = DRIVER_SOURCE = TOP
    PARTS = TOP / "build/vm"
    PROGRAMS = TOP / "build/bin"
    CACHE = (PARTS / "cache").resolve()
QEMU = PARTS / "qemu-system-x86_64"
FIRMWARE = PARTS / "firmware"
# The guest needs these even where they are under the host's /tmp.
ALWAYS_VISIBLE = (HOME, CACHE)

# The kernels, and what each adds to its command line.
KERNEL_ARGUMENTS = {
    "stock": [],
    "debug": [
        # This turns off the allocator's per-CPU arrays, whose stale pointers hide small leaks.
        "slab_debug=F",
        "kunit.autorun=0",
    ],
}


def _prepare(build: Path) -> Path:
    """Give a kernel of the user's own a driver and an initramfs, in the cache."""
    directory = CACHE / "own-kernels" / hashlib.sha256(bytes(build)).hexdigest()[:12]
    command = [TOP / "tools/vm/own-kernel.sh", build, DRIVER_SOURCE, PARTS / "init", directory]
    environment = os.environ | {"NPU_CACHE": str(CACHE)}
    if subprocess.call(command, stdin=subprocess.DEVNULL, stdout=2, env=environment):
        raise VmError(f"cannot boot the kernel in {build}")
    return directory


class Kernel:
    """A guest kernel, with the driver built for it."""

    def __init__(self, name: str) -> None:
        """A name with a slash in it is the directory in which the user has built a kernel."""
        own = "/" in name
        if not own and name not in KERNEL_ARGUMENTS:
            raise VmError(
                f"there is no kernel '{name}'; choose from: {', '.join(KERNEL_ARGUMENTS)}, "
                "or the path of a kernel's build directory, with a '/' in it"
            )
        directory = _prepare(Path(name).resolve()) if own else PARTS / "kernels" / name
        self.arguments = KERNEL_ARGUMENTS.get(name, [])
        self.initramfs = directory / "initramfs.cpio"
        self.driver = directory / "module/npu.ko"
        # tools/setup/kernel.sh says what this directory holds.
        tree = (directory / "tree").resolve()
        self.compressed_image = tree / "bzImage"
        # QEMU can only boot the uncompressed image of a kernel with CONFIG_PVH.
        self.image = self.compressed_image if own else tree / "vmlinux"
        # Where we built the kernel, the first has the symbols that the second was stripped of.
        unstripped = tree / "source/vmlinux"
        self.symbols = (
            unstripped if unstripped.exists() and not own else tree / "vmlinux"
        ).resolve()
        self.module_root = tree / "root"
        self.faddr2line = tree / "source/scripts/faddr2line"

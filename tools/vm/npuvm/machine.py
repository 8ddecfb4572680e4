# SPDX-License-Identifier: MIT
"""The virtual machine: QEMU's command line and its process."""

import contextlib
import os
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from . import VmError, layout

KVM_PROBE_SECONDS = 10

ACCELERATORS = {
    "kvm": ["-accel", "kvm,kernel-irqchip=split", "-cpu", "host"],
    # Emulated, the "fast string" instructions move a byte at a time, and a fifth level of page
    # tables slows each TLB miss.
    "tcg": ["-accel", "tcg", "-cpu", "max,erms=off,fsrm=off,fsrs=off,la57=off"],
}

KERNEL_ARGUMENTS = [
    "console=ttyS0",
    "hostname=npu-vm",
    # The console gets warnings and worse; dmesg in the guest has the rest.
    "loglevel=5",
    # A broken kernel ends the machine instead of hanging it.
    "oops=panic",
    "panic=-1",
    "reboot=t",
    # A busy host looks like a faulty clock.
    "tsc=reliable",
    "no_timer_check",
    # The guest's only user is root, and has nothing to be protected from.
    "mitigations=off",
    "cryptomgr.notests",
]


class Machine(NamedTuple):
    kernel: layout.Kernel
    devices: list[str]
    cpus: int
    memory: str
    iommu: bool
    extra_arguments: list[str]


def _bare_machine(accelerator: str, kernel: layout.Kernel, append: list[str]) -> list[str]:
    return [
        # However we end, QEMU ends with us.
        *("setpriv", "--pdeathsig", "KILL", str(layout.QEMU)),
        *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
        *("-L", str(layout.FIRMWARE)),
        *("-machine", "q35,sata=off,smbus=off,i8042=off,smm=off"),
        *ACCELERATORS[accelerator],
        *("-kernel", str(kernel.image), "-append", " ".join(KERNEL_ARGUMENTS + append)),
    ]


def _kvm_boots(kernel: layout.Kernel) -> bool:
    """Boot with no root file system: a kernel that gets as far as missing it has run."""
    command = [*_bare_machine("kvm", kernel, []), "-m", "512M", "-serial", "stdio"]
    try:
        probe = subprocess.run(
            command, input=b"", capture_output=True, timeout=KVM_PROBE_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        return False
    return b"Unable to mount root fs" in probe.stdout


def choose_accelerator(kernel: layout.Kernel) -> str:
    """KVM if it works. Inside another VM, /dev/kvm can open and yet hang every guest."""
    if forced := os.environ.get("NPU_VM_ACCEL"):
        if forced not in ACCELERATORS:
            raise VmError(f"NPU_VM_ACCEL is '{forced}'; it must be kvm or tcg")
        return forced
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "tcg"
    if not {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split()):
        return "tcg"

    # The answer holds until the host restarts.
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    record = layout.CACHE / "accelerator"
    with contextlib.suppress(OSError):
        for accelerator in ACCELERATORS:
            if record.read_text() == f"{boot} {accelerator}\n":
                return accelerator
    accelerator = "kvm" if _kvm_boots(kernel) else "tcg"
    with contextlib.suppress(OSError):
        record.write_text(f"{boot} {accelerator}\n")
    return accelerator


def _share(tag: str, path: str, options: str = "") -> list[str]:
    path = path.replace(",", ",,")
    return [
        *("-fsdev", f"local,id={tag},path={path},security_model=none,multidevs=remap{options}"),
        *("-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"),
    ]


def _command_line(machine: Machine, channel_fd: int, console_fd: int) -> list[str]:
    # Strict invalidation makes DMA to an unmapped page fault at once.
    append = ["intel_iommu=on", "iommu.strict=1"] if machine.iommu else []
    command = _bare_machine(choose_accelerator(machine.kernel), machine.kernel, append)
    command += ["-smp", str(machine.cpus), "-m", machine.memory]
    command += ["-initrd", str(machine.kernel.initramfs)]
    command += ["-serial", f"file:/proc/self/fd/{console_fd}"]
    # Native hot-plug and AER, as on a real root port, instead of QEMU's ACPI methods.
    command += ["-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off"]
    if machine.iommu:
        command += ["-device", "intel-iommu,intremap=on"]
    # The guest finds its port by number, so this is the first virtio device.
    command += ["-device", "virtio-serial-pci,max_ports=2"]
    command += ["-chardev", f"socket,id=channel,fd={channel_fd}"]
    command += ["-device", "virtserialport,chardev=channel,nr=1"]
    command += _share("host", "/", ",readonly=on") + _share("cwd", os.getcwd())
    for i, keys in enumerate(machine.devices):
        command += ["-device", f"pcie-root-port,id=port{i},chassis={i + 1},io-reserve=0"]
        command += ["-device", f"npu,id=npu{i},bus=port{i},{keys}".rstrip(",")]
    return command + machine.extra_arguments


@contextlib.contextmanager
def running(machine: Machine, console_fd: int) -> Iterator[socket.socket]:
    """Run the machine, with its console written to a file. Yields the connection to its init."""
    ours, theirs = socket.socketpair()
    with theirs:
        qemu = subprocess.Popen(
            _command_line(machine, theirs.fileno(), console_fd),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=(theirs.fileno(), console_fd),
            # Ctrl-C is for the command, not for QEMU.
            start_new_session=True,
        )
    try:
        yield ours
    except EOFError:
        status = qemu.wait()
        if status < 0:
            raise VmError(f"QEMU was killed by signal {-status}") from None
        if status > 0:
            raise VmError(f"QEMU failed with status {status}") from None
        raise VmError("the guest stopped before the command had finished") from None
    finally:
        qemu.kill()
        qemu.wait()

# SPDX-License-Identifier: MIT
"""The virtual machine: QEMU's command line and its process."""

import contextlib
import os
import socket
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from . import VmError, control, layout

KVM_PROBE_SECONDS = 10
# The sockets that the guest sees, as /dev/vport0pN. The others are for QMP and gdb.
SERIAL_PORTS = {"channel": 1, "control": 2}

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
    # Seconds of a debug kernel's boot, for things that nobody here uses.
    "cryptomgr.notests",
    "pty.legacy_count=0",
    "8250.nr_uarts=1",
]


class Machine(NamedTuple):
    kernel: layout.Kernel
    devices: list[dict[str, str]]
    cpus: int
    memory: str
    iommu: bool
    control: bool
    qmp: Path | None
    gdb: Path | None
    module_args: str
    extra_arguments: list[str]


def _bare_machine(accelerator: str) -> list[str]:
    return [
        *(str(layout.QEMU), "-nodefaults", "-no-user-config", "-display", "none"),
        *("-L", str(layout.FIRMWARE)),
        *("-machine", "q35,sata=off,smbus=off,i8042=off,smm=off"),
        *ACCELERATORS[accelerator],
    ]


def _booting(qemu: list[str], image: Path, append: list[str]) -> list[str]:
    return [
        # However we end, QEMU ends with us.
        *("setpriv", "--pdeathsig", "KILL", *qemu, "-no-reboot"),
        *("-kernel", str(image), "-append", " ".join(KERNEL_ARGUMENTS + append)),
    ]


def _kvm_boots(kernel: layout.Kernel) -> bool:
    """Boot with no root file system: a kernel that gets as far as missing it has run."""
    command = _booting([*_bare_machine("kvm"), "-m", "512M", "-serial", "stdio"], kernel.image, [])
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
        layout.CACHE.mkdir(parents=True, exist_ok=True)
        record.write_text(f"{boot} {accelerator}\n")
    return accelerator


def _escaped(value: str) -> str:
    return value.replace(",", ",,")


def _root_port(name: str, number: int) -> list[str]:
    return ["-device", f"pcie-root-port,id={name},chassis={number},io-reserve=0"]


def _virtio(device: str, function: int) -> list[str]:
    """The guest's 9p cannot recover from a reset, so these devices are spared it in a suspend."""
    place = f"bus=virtio,addr=0.{function},multifunction=on"
    return ["-device", f"{device},{place},x-pcie-pm-no-soft-reset=on"]


def _share(tag: str, function: int, path: str, options: str = "") -> list[str]:
    backend = f"local,id={tag},path={_escaped(path)},security_model=none,multidevs=remap{options}"
    return ["-fsdev", backend, *_virtio(f"virtio-9p-pci,fsdev={tag},mount_tag={tag}", function)]


def _npus(machine: Machine) -> list[dict[str, str]]:
    """Each NPU's properties, for -device and for device_add."""
    return [
        keys | {"driver": "npu", "id": f"npu{i}", "bus": f"port{i}"}
        for i, keys in enumerate(machine.devices)
    ]


def hardware(machine: Machine) -> list[str]:
    """QEMU and the machine with its NPUs, but nothing to boot from or to talk through."""
    command = _bare_machine(choose_accelerator(machine.kernel))
    command += ["-smp", str(machine.cpus), "-m", machine.memory]
    # Native hot-plug and AER, as on a real root port, instead of QEMU's ACPI methods.
    command += ["-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off"]
    if machine.iommu:
        command += ["-device", "intel-iommu,intremap=on"]

    for i, npu in enumerate(_npus(machine)):
        command += _root_port(npu["bus"], i + 1)
        command += ["-device", ",".join(f"{key}={value}" for key, value in npu.items())]
    return command


def _command_line(machine: Machine, console_fd: int, sockets: dict[str, int]) -> list[str]:
    # Strict invalidation makes DMA to an unmapped page fault at once.
    append = ["intel_iommu=on", "iommu.strict=1"] if machine.iommu else []
    append += machine.kernel.arguments
    if machine.gdb:
        append.append("nokaslr")
    if not machine.kernel.driver.exists():
        # The driver is built in.
        append += [f"npu.{argument}" for argument in machine.module_args.split()]
    # An uncompressed kernel boots sooner, but QEMU would load it again on waking from S3. So the
    # machine has S3 only if something outside can wake it.
    can_sleep = bool(machine.control or machine.qmp)
    image = machine.kernel.compressed_image if can_sleep else machine.kernel.image
    command = _booting(hardware(machine), image, append)
    command += ["-global", f"ICH9-LPC.disable_s3={int(not can_sleep)}"]
    command += ["-initrd", str(machine.kernel.initramfs)]
    command += ["-serial", f"file:/proc/self/fd/{console_fd}"]

    command += _root_port("virtio,hotplug=off", 0)
    # The guest finds its ports by number, so this is the first virtio device.
    command += _virtio("virtio-serial-pci,max_ports=3", 0)
    command += _share("host", 1, "/", ",readonly=on") + _share("cwd", 2, os.getcwd())

    for name, fd in sockets.items():
        listening = ",server=on,wait=off" if name in ("qmp", "gdb") else ""
        command += ["-chardev", f"socket,id={name},fd={fd}{listening}"]
        if name in SERIAL_PORTS:
            command += ["-device", f"virtserialport,chardev={name},nr={SERIAL_PORTS[name]}"]
        elif name == "gdb":
            command += ["-gdb", "chardev:gdb", "-S"]
        else:
            command += ["-mon", f"chardev={name},mode=control"]
    return command + machine.extra_arguments


@contextlib.contextmanager
def _listening(path: Path) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as server:
        # A killed npu-vm leaves its socket behind.
        if path.is_socket():
            path.unlink()
        # Whoever connects controls QEMU, and through it can write our files.
        os.fchmod(server.fileno(), 0o600)
        try:
            server.bind(str(path))
        except OSError as error:
            raise VmError(f"cannot create the socket {path}: {error.strerror or error}") from None
        try:
            server.listen()
            yield server
        finally:
            path.unlink(missing_ok=True)


@contextlib.contextmanager
def running(machine: Machine, console_fd: int) -> Iterator[socket.socket]:
    """Run the machine, with its console written to a file. Yields the connection to its init."""
    ours, theirs = {}, {}
    for name in ["channel", "control", "monitor"] if machine.control else ["channel"]:
        ours[name], theirs[name] = socket.socketpair()

    with contextlib.ExitStack() as stack:
        for name, path in (("qmp", machine.qmp), ("gdb", machine.gdb)):
            if path:
                theirs[name] = stack.enter_context(_listening(path))
        fds = {name: end.fileno() for name, end in theirs.items()}
        stack.enter_context(
            _qemu(_command_line(machine, console_fd, fds), console_fd, *fds.values())
        )
        for end in theirs.values():
            end.close()
        if machine.control:
            arguments = (ours["control"], ours["monitor"], _npus(machine))
            threading.Thread(target=control.serve, args=arguments, daemon=True).start()
        yield ours["channel"]


@contextlib.contextmanager
def _qemu(command: list[str], *fds: int) -> Iterator[None]:
    qemu = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        pass_fds=fds,
        # Ctrl-C is for the command, not for QEMU.
        start_new_session=True,
    )
    try:
        yield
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

# SPDX-License-Identifier: MIT
"""npu-vm's command line."""

import argparse
import os
import re
import shlex
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import VmError, kernel_log, layout
from .channel import Channel
from .machine import Machine, hardware, running
from .session import Interrupted, Session

# As with env and timeout, which also stand in front of another command.
FAILURE_STATUS = 125
MIN_MEMORY_MIB = 256


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(FAILURE_STATUS, f"npu-vm: {message}\nTry 'npu-vm --help'.\n")


def _cpu_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 255:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number from 1 to 255")
    return int(text)


def _memory_size(text: str) -> str:
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)(?:([MG])(?:i?B)?)?", text, re.IGNORECASE)
    if not match:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size such as 512M or 4G")
    mib = int(float(match[1]) * (1024 if match[2] in ("G", "g") else 1))
    if mib < MIN_MEMORY_MIB:
        raise argparse.ArgumentTypeError(f"the guest needs at least {MIN_MEMORY_MIB}M")
    return f"{mib}M"


def _device_keys(text: str) -> dict[str, str]:
    keys = {}
    for item in filter(None, text.split(",")):
        if not (match := re.fullmatch(r"([\w-]+)=(.+)", item)):
            raise argparse.ArgumentTypeError(f"'{item}' is not KEY=VALUE")
        keys[match[1]] = match[2]
    return keys


def _parse() -> argparse.Namespace:
    parser = Parser(
        prog="npu-vm",
        usage="%(prog)s [OPTION]... [-- COMMAND...]",
        description="Run a command, or a shell, as root in a virtual machine that has the NPU and "
        "its driver. It sees the host's files, and can write to the current directory and to a "
        "/tmp of its own.",
        epilog=f"The exit status is the command's, or {FAILURE_STATUS} if the machine fails or its "
        "kernel warns. On a terminal, Ctrl-] three times ends the machine.",
        allow_abbrev=False,
    )
    devices = parser.add_mutually_exclusive_group()
    devices.add_argument(
        "--device",
        action="append",
        type=_device_keys,
        metavar="KEY=VALUE,...",
        help="add an NPU with these properties, or '' for the defaults (default: one NPU)",
    )
    devices.add_argument("--no-device", action="store_true", help="boot without an NPU")
    add = parser.add_argument
    add(
        "--kernel",
        default="stock",
        metavar="NAME",
        help="stock (the default), debug, or the path of a kernel's build directory",
    )
    add("--cpus", type=_cpu_count, default=1, metavar="N", help="virtual CPUs (default: 1)")
    add("--memory", type=_memory_size, default="2G", metavar="SIZE", help="RAM (default: 2G)")
    add("--iommu", action="store_true", help="put the devices behind an IOMMU")
    add("--module-args", default="", metavar="ARGS", help="parameters for npu.ko")
    add("--qmp", type=Path, metavar="SOCKET", help="offer QEMU's monitor on this Unix socket")
    add("--control", action="store_true", help="let the guest's root inject faults and hot-plug")
    add("--qemu-arg", action="append", default=[], metavar="ARG", help="pass ARG on to QEMU")
    add("--gdb", type=Path, metavar="SOCKET", help="wait for gdb on this Unix socket, then boot")
    add("--print-qemu", action="store_true", help="print QEMU's command for a guest of your own")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.command[:1] == ["--"]:
        del options.command[0]
    if options.print_qemu and (options.command or options.gdb or options.qmp or options.control):
        parser.error("--print-qemu runs nothing: it takes no command, --gdb, --qmp or --control")
    return options


def _machine(options: argparse.Namespace) -> Machine:
    kernel = layout.Kernel(options.kernel)
    for part in (layout.QEMU, layout.FIRMWARE, kernel.image, kernel.initramfs):
        if not part.exists() and layout.INSTALLED:
            raise VmError(f"{part} is missing: only the stock kernel is installed")
        if not part.exists():
            raise VmError(f"{part} is missing: run 'make KERNEL={options.kernel}' in {layout.TOP}")
    if not os.path.isdir(os.readlink("/proc/self/cwd")):
        raise VmError("the current directory no longer exists, or is out of your reach")
    return Machine(
        kernel=kernel,
        devices=[] if options.no_device else options.device or [{}],
        cpus=options.cpus,
        memory=options.memory,
        iommu=options.iommu,
        control=options.control,
        qmp=options.qmp,
        gdb=options.gdb,
        module_args=options.module_args,
        extra_arguments=options.qemu_arg,
    )


def _explain_hidden_files(command: list[str]) -> None:
    """The command's own "no such file" is baffling when the file is plainly there."""
    visible = (Path.cwd(), *layout.ALWAYS_VISIBLE)
    for argument in command:
        path = Path(os.path.abspath(argument))
        hidden = path.is_relative_to("/tmp") and not any(map(path.is_relative_to, visible))
        if hidden and os.path.isfile(path):
            print(
                f"npu-vm: note: the guest has its own /tmp, and cannot see {argument} "
                "unless you run npu-vm from that directory",
                file=sys.stderr,
            )


def _run(options: argparse.Namespace) -> int:
    machine = _machine(options)
    if options.print_qemu:
        print(shlex.join(hardware(machine) + machine.extra_arguments))
        return 0
    command = options.command or [os.environ.get("SHELL") or "/bin/sh"]
    failure = None
    status = 0
    with open(os.memfd_create("console"), errors="replace") as console:
        try:
            with running(machine, console.fileno()) as connection:
                if machine.gdb:
                    attach = ["gdb", str(machine.kernel.symbols), "-ex"]
                    attach.append(f"target remote {machine.gdb.absolute()}")
                    print(f"npu-vm: waiting for: {shlex.join(attach)}", file=sys.stderr)
                session = Session(Channel(connection))
                status = session.run(command, machine.kernel, options.module_args)
        except VmError as error:
            failure = str(error)
        except Interrupted as interruption:
            status = -interruption.number
        log = console.read()

    if bug := kernel_log.first_bug(log):
        failure = f"the guest's kernel reported a bug: {bug}"
    if failure:
        sys.stderr.write(kernel_log.with_source_lines(log, machine.kernel))
        raise VmError(failure)
    if status > 0:
        _explain_hidden_files(command)
    return status


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Keep our own files off the numbers of standard streams that were closed.
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)

    try:
        status = _run(_parse())
    except (VmError, OSError) as error:
        print(f"npu-vm: {error}", file=sys.stderr)
        return FAILURE_STATUS
    if status < 0:
        # Dying of the signal tells a calling shell to stop its script too.
        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return status

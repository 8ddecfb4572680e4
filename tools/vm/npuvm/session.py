# SPDX-License-Identifier: MIT
"""Make a command in the guest behave like a local one: streams, terminal, signals and status."""

import contextlib
import fcntl
import os
import select
import signal
import termios
import threading
import tty
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

from . import VmError, layout
from .channel import CHUNK_SIZE, NUMBER, Channel, Message

ENDING_SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)
# What a command has to end in, once asked to by something that will not ask twice.
GRACE_SECONDS = 3
# Ctrl-] three times. On a terminal Ctrl-C goes to the guest, which may be past listening.
ESCAPE = b"\x1d" * 3


class Interrupted(BaseException):
    """A signal has ended the session without the command's help."""

    def __init__(self, number: int) -> None:
        self.number = number


def _environment(kernel: layout.Kernel) -> list[bytes]:
    # Python adds a locale to os.environ; this is what we were given.
    given = Path("/proc/self/environ").read_bytes().split(b"\0")
    variables = dict(item.split(b"=", 1) for item in given if b"=" in item)
    path = os.environ.get("PATH", os.defpath)
    changes = {
        "PATH": f"{layout.PROGRAMS}:{path}:/usr/sbin:/sbin",
        "MODPROBE_OPTIONS": f"--dirname={kernel.module_root}",
        "NPU_VM_MODULE": str(kernel.driver),
    }
    if "TMPDIR" in os.environ:
        changes["TMPDIR"] = "/tmp"
    variables.update({name.encode(): os.fsencode(value) for name, value in changes.items()})
    return [name + b"=" + value for name, value in variables.items()]


def _owns_terminal() -> bool:
    try:
        return os.isatty(1) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


@contextlib.contextmanager
def _raw_terminal() -> Iterator[None]:
    saved = termios.tcgetattr(0)
    try:
        # TCSADRAIN keeps what was typed during the boot.
        tty.setraw(0, termios.TCSADRAIN)
        yield
    finally:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, saved)


class Session:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._terminal = _owns_terminal()
        self._input_wanted = threading.Semaphore(0)
        self._started = False
        self._signal = 0

    def run(self, command: list[str], kernel: layout.Kernel, module_args: str) -> int:
        """Returns the command's exit status, or minus the signal of ours that ended it."""
        for number in ENDING_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._on_signal)
        signal.signal(signal.SIGALRM, self._on_signal)
        # In the background, find no input on the terminal rather than be stopped for looking.
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)

        self._channel.receive()
        self._send_request(command, kernel, module_args)
        threading.Thread(target=self._forward_input, daemon=True).start()
        with _raw_terminal() if self._terminal else contextlib.nullcontext():
            status = self._serve()
        signal.alarm(0)
        return -self._signal if self._signal and status == 128 + self._signal else status

    def _send_request(self, command: list[str], kernel: layout.Kernel, module_args: str) -> None:
        send = self._channel.send
        for argument in command:
            send(Message.ARGUMENT, os.fsencode(argument))
        for variable in _environment(kernel):
            send(Message.VARIABLE, variable)
        for directory in filter(os.path.isdir, layout.ALWAYS_VISIBLE):
            send(Message.KEEP_VISIBLE, bytes(directory))
        send(Message.DIRECTORY, os.getcwdb())
        send(Message.MODULE_ARGS, os.fsencode(module_args))
        umask = os.umask(0)
        os.umask(umask)
        send(Message.UMASK, NUMBER.pack(umask))
        if os.path.sameopenfile(1, 2):
            send(Message.MERGE_STDERR)
        if self._terminal:
            signal.signal(signal.SIGWINCH, lambda *_: self._send_window())
            self._send_window()
        send(Message.START)

    def _send_window(self) -> None:
        self._channel.send(Message.WINDOW, fcntl.ioctl(1, termios.TIOCGWINSZ, bytes(8)))

    def _on_signal(self, number: int, _frame: FrameType | None) -> None:
        if number == signal.SIGALRM or not self._started:
            raise Interrupted(self._signal or number)
        if number == self._signal == signal.SIGINT:
            raise Interrupted(number)
        self._signal = number
        self._channel.send(Message.SIGNAL, NUMBER.pack(number))
        if number != signal.SIGINT:
            signal.alarm(GRACE_SECONDS)

    def _forward_input(self) -> None:
        recent = b""
        while self._input_wanted.acquire():
            try:
                select.select([0], [], [])
                data = os.read(0, CHUNK_SIZE)
            except OSError:
                data = b""
            recent = (recent + data[-len(ESCAPE) :])[-len(ESCAPE) :]
            if self._terminal and recent == ESCAPE:
                self._signal = signal.SIGINT
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGALRM)
            self._channel.send(Message.STDIN, data)

    def _write(self, fd: int, data: bytes) -> None:
        while data:
            try:
                data = data[os.write(fd, data) :]
            except BlockingIOError:
                select.select([], [fd], [])
            except BrokenPipeError:
                self._channel.send(Message.CLOSE, NUMBER.pack(fd))
                return
            except OSError as error:
                raise VmError(f"cannot write the command's output: {error.strerror}") from None

    def _serve(self) -> int:
        while True:
            kind, data = self._channel.receive()
            match kind:
                case Message.STDOUT:
                    self._write(1, data)
                case Message.STDERR:
                    self._write(2, data)
                case Message.WANT_STDIN:
                    self._started = True
                    self._input_wanted.release()
                case Message.EXIT:
                    return int(NUMBER.unpack(data)[0])
                case Message.FAILURE:
                    raise VmError(f"in the guest: {os.fsdecode(data)}")

# SPDX-License-Identifier: MIT
"""Messages to and from the guest's first process. guest/init.h describes them."""

import contextlib
import enum
import queue
import socket
import struct
import threading

CHUNK_SIZE = 65536
HEADER = struct.Struct("<II")
NUMBER = struct.Struct("<I")


class Message(enum.IntEnum):
    ARGUMENT = ord("a")
    VARIABLE = ord("v")
    DIRECTORY = ord("d")
    KEEP_VISIBLE = ord("k")
    MODULE_ARGS = ord("m")
    UMASK = ord("u")
    MERGE_STDERR = ord("2")
    START = ord("s")
    WINDOW = ord("w")
    STDIN = ord("i")
    SIGNAL = ord("g")
    CLOSE = ord("c")
    READY = ord("R")
    WANT_STDIN = ord("I")
    STDOUT = ord("O")
    STDERR = ord("E")
    EXIT = ord("X")
    FAILURE = ord("F")


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._reader = connection.makefile("rb")
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._send_all, daemon=True).start()

    def send(self, kind: Message, data: bytes = b"") -> None:
        """Never blocks, so any thread or signal handler may call it."""
        self._outbox.put(HEADER.pack(kind, len(data)) + data)

    def _send_all(self) -> None:
        # receive() reports a lost connection.
        with contextlib.suppress(OSError):
            while True:
                self._connection.sendall(self._outbox.get())

    def receive(self) -> tuple[int, bytes]:
        """Raises EOFError when QEMU has gone."""
        kind, size = HEADER.unpack(self._read(HEADER.size))
        return kind, self._read(size)

    def _read(self, size: int) -> bytes:
        with contextlib.suppress(ConnectionError):
            data = self._reader.read(size)
            if len(data) == size:
                return data
        raise EOFError

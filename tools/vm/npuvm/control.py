# SPDX-License-Identifier: MIT
"""--control: let the guest's root do to the machine the few things that fault tests need.

The guest sends a line and gets one back. It never speaks QMP itself, so it can reach nothing but
the requests in Control._obey().
"""

import contextlib
import json
import queue
import socket
import threading
import time
from typing import Any

MAX_LINE = 4096
MAX_PAUSE_MS = 60_000
SLEEP_SECONDS = 0.1


class RefusedError(Exception):
    pass


class Monitor:
    """A QMP client, which also wakes the machine whenever it has suspended itself."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self.suspends = 0
        self._lock = threading.Lock()
        self._replies: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()
        self.execute("qmp_capabilities")

    def execute(self, command: str, arguments: dict[str, str] | None = None) -> Any:
        request = json.dumps({"execute": command, "arguments": arguments or {}})
        with self._lock:
            self._connection.sendall(request.encode())
            reply = self._replies.get()
        if "error" in reply:
            raise RefusedError(reply["error"]["desc"])
        return reply["return"]

    def _listen(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            for line in self._connection.makefile("rb"):
                message = json.loads(line)
                if "return" in message or "error" in message:
                    self._replies.put(message)
                elif message.get("event") == "SUSPEND":
                    self.suspends += 1
                    threading.Thread(target=self._wake, daemon=True).start()

    def _wake(self) -> None:
        time.sleep(SLEEP_SECONDS)
        # An alarm may have woken it first.
        with contextlib.suppress(RefusedError, OSError):
            self.execute("system_wakeup")


class Control:
    def __init__(self, monitor: Monitor, devices: list[dict[str, str]]) -> None:
        self._monitor = monitor
        self._devices = {device["id"]: device for device in devices}

    def answer(self, line: str) -> str:
        try:
            result = self._obey(line.split())
        except RefusedError as error:
            return "error " + " ".join(str(error).split())
        return "ok" if result in (None, {}) else f"ok {result}"

    def _obey(self, words: list[str]) -> Any:
        execute = self._monitor.execute
        match words:
            case ["fault", name, script]:
                return execute("qom-set", self._property(name, "fault") | {"value": script})
            case ["get", name, key]:
                return execute("qom-get", self._property(name, key))
            case ["unplug", name]:
                return execute("device_del", {"id": self._device(name)["id"]})
            case ["plug", name]:
                return execute("device_add", self._device(name))
            case ["suspends"]:
                return self._monitor.suspends
            case ["pause", ms] if ms.isdecimal() and int(ms) <= MAX_PAUSE_MS:
                execute("stop")
                time.sleep(int(ms) / 1000)
                return execute("cont")
        raise RefusedError(
            "the requests are: fault NPU SCRIPT, get NPU PROPERTY, unplug NPU, plug NPU, "
            f"suspends, pause MS (at most {MAX_PAUSE_MS})"
        )

    def _device(self, name: str) -> dict[str, str]:
        if name not in self._devices:
            raise RefusedError(f"this machine has no NPU called '{name}'")
        return self._devices[name]

    def _property(self, name: str, key: str) -> dict[str, str]:
        return {"path": f"/machine/peripheral/{self._device(name)['id']}", "property": key}


def serve(port: socket.socket, qmp: socket.socket, devices: list[dict[str, str]]) -> None:
    """Answer the guest until QEMU ends, which the session reports."""
    with contextlib.suppress(OSError):
        control = Control(Monitor(qmp), devices)
        requests = port.makefile("rb")
        too_long = False
        while line := requests.readline(MAX_LINE):
            if not line.endswith(b"\n"):
                too_long = True
                continue
            if too_long:
                answer = f"error a request has at most {MAX_LINE} bytes"
            else:
                answer = control.answer(line.decode(errors="replace"))
            too_long = False
            port.sendall(f"{answer}\n".encode())

# SPDX-License-Identifier: MIT
"""The npu fixture: libnpu on sim and in the guest, for tests that take references on the host."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from places import PLACES, placed

HERE = Path(__file__).resolve().parent


class Device:
    def __init__(self, server):
        self.server = server

    def call(self, name, fields, shape, dtype):
        pickle.dump((name, fields, shape, dtype), self.server.stdin)
        self.server.stdin.flush()
        reply = pickle.load(self.server.stdout)
        if isinstance(reply, OSError):
            raise reply
        return reply

    def matmul(self, shape, dtype, **fields):
        """`shape` is the result's: (m, n) or (batch, m, n)."""
        sizes = dict(zip(("n", "m", "batch"), reversed(shape), strict=False))
        return self.call("matmul", sizes | fields, shape, dtype)


@pytest.fixture(scope="session", params=PLACES)
def npu(request):
    """One boot serves all the tests."""
    command = [sys.executable, "-B", HERE / "binding.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(**placed(request.param, command), cwd=HERE, **pipes) as server:
        try:
            yield Device(server)
            server.stdin.close()
            assert server.wait(60) == 0
        finally:
            server.kill()

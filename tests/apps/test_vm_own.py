# SPDX-License-Identifier: MIT
"""npu-vm for those who bring their own guest, kernel or debugger."""

import json
import shlex
import subprocess

import pytest
from shell import attempt, run


def test_the_printed_command_makes_a_machine_with_the_devices():
    command = shlex.split(run("npu-vm", "--print-qemu", "--device=rows=64", "--device=rows=32"))
    requests = [{"execute": "qmp_capabilities"}]
    for npu in ("npu0", "npu1"):
        requests.append({"execute": "qom-get", "arguments": {"path": npu, "property": "rows"}})
    requests.append({"execute": "quit"})
    output = run(*command, "-S", "-qmp", "stdio", input="\n".join(map(json.dumps, requests)))
    answers = [json.loads(line).get("return") for line in output.splitlines()]
    assert [int(answer) for answer in answers if answer] == [64, 32]


def test_the_machine_waits_for_gdb(tmp_path):
    command = ["npu-vm", "--gdb", tmp_path / "gdb", "--", "cat", "/proc/cmdline"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as vm:
        try:
            gdb = shlex.split(vm.stderr.readline().partition("waiting for: ")[2])
            session = run(*gdb, "-batch", "-ex", "print $pc", "-ex", "detach")
            # The CPU is still at its reset vector.
            assert session.splitlines()[-2].endswith("0xfff0")
            assert "nokaslr" in vm.stdout.read().split()
            assert vm.wait() == 0
        finally:
            vm.kill()


@pytest.mark.parametrize("configured", [False, True])
def test_a_kernel_that_cannot_work_is_refused_with_the_reason(tmp_path, configured):
    if configured:
        (tmp_path / "arch/x86/boot").mkdir(parents=True)
        (tmp_path / "arch/x86/boot/bzImage").touch()
        (tmp_path / ".config").write_text("CONFIG_64BIT=y\nCONFIG_9P_FS=m\n")
    result = attempt("npu-vm", "--kernel", tmp_path, "--", "true")
    assert result.returncode == 125
    assert ("CONFIG_DRM_ACCEL=y" if configured else "has no .config") in result.stderr
    assert "9P_FS" not in result.stderr

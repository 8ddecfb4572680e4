# SPDX-License-Identifier: MIT
"""npu-vm runs a command as if it were local. A boot takes seconds, so some tests share one."""

import contextlib
import fcntl
import itertools
import json
import os
import pty
import random
import re
import select
import signal
import socket
import struct
import subprocess
import tempfile
import termios
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]
VM_FAILED = 125
TIMEOUT = 90


def vm(*arguments, **options):
    options.setdefault("input", b"")
    return subprocess.run(["npu-vm", *arguments], capture_output=True, timeout=TIMEOUT, **options)


def shell(script, *vm_options, **options):
    result = vm(*vm_options, "--", "sh", "-ec", script, **options)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout.decode()


@contextlib.contextmanager
def started(script, *vm_options):
    """npu-vm, once the script has printed its first line."""
    command = ["npu-vm", *vm_options, "--", "sh", "-c", script]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


def qemu_of(process):
    (pid,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return int(pid)


class Terminal:
    """npu-vm's shell, on a terminal of 31 rows and 97 columns."""

    def __init__(self):
        self.master, self.slave = pty.openpty()
        self.resize(31, 97)
        self.modes = termios.tcgetattr(self.slave)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "env", "--default-signal", "SHELL=/bin/sh", "PS1=% ", "npu-vm"],
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
        )

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def exchange(self, typed, awaited):
        os.write(self.master, typed)
        seen = b""
        while awaited not in seen:
            assert select.select([self.master], [], [], TIMEOUT)[0], seen
            seen += os.read(self.master, 4096)


@pytest.fixture
def terminal():
    terminal = Terminal()
    try:
        terminal.exchange(b"", b"% ")
        yield terminal
    finally:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.master)
        os.close(terminal.slave)


def test_streams_carry_any_bytes_apart_and_whole():
    data = random.Random(1).randbytes(5_000_001)
    result = vm("--", "sh", "-c", "tee /tmp/copy; cat /tmp/copy /tmp/copy >&2; exit 7", input=data)
    assert result.returncode == 7
    assert result.stdout == data
    assert result.stderr == data + data


def test_streams_that_share_a_file_keep_their_order():
    script = "for i in $(seq 200); do echo out$i; echo err$i >&2; done"
    output = subprocess.check_output(
        ["npu-vm", "--", "sh", "-c", script], input=b"", stderr=subprocess.STDOUT, timeout=TIMEOUT
    )
    assert output.decode() == "".join(f"out{i}\nerr{i}\n" for i in range(1, 201))


def test_arguments_and_environment_arrive_unchanged():
    words = [b"", b"a b", b"'\"$x`\\", b"line\nbreak", b"\xff\xfe", b"--", b"--cpus", b"x" * 100000]
    value = b"=a\n\xff '$"
    script = 'printf "%s\\0" "$ODD" "${LC_CTYPE-unset}" "$(umask)" "$@"'
    environment = {b"PATH": os.environb[b"PATH"], b"ODD": value}
    result = vm("--", "sh", "-c", script, "sh", *words, env=environment, umask=0o027)
    assert result.stdout.split(b"\0")[:-1] == [value, b"unset", b"0027", *words]


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (["no-such-program"], 127, b"npu-vm: no-such-program: command not found\n"),
        (["/etc/passwd"], 126, b"npu-vm: /etc/passwd: Permission denied\n"),
        (["sh", "-c", "kill -SEGV $$"], 128 + signal.SIGSEGV, b""),
    ],
)
def test_status_is_what_a_shell_would_give(command, status, message):
    result = vm("--", *command)
    assert (result.returncode, result.stderr) == (status, message)


def test_unread_input_and_background_processes_do_not_hold_it_up():
    assert shell("sleep 1000 & echo done", input=bytes(10_000_000)) == "done\n"


def test_only_the_current_directory_is_written():
    with tempfile.TemporaryDirectory(dir="/tmp") as outer:
        here = Path(outer, "a b,c")
        here.mkdir()
        (here / "log").write_text("host\n")
        Path(outer, "neighbour").touch()
        script = f"""
            pwd
            echo guest >>log
            mkdir new && seq 100000 >new/partial && mv new/partial new/whole
            test ! -e ../neighbour
            touch ../private
            for path in /npu-vm-test "$TOP/npu-vm-test" /var/tmp/npu-vm-test; do
                touch "$path" 2>&1 | grep -c Read-only
            done
            cat {outer}/*/log
        """
        output = shell(script, cwd=here, env=os.environ | {"TOP": str(TOP)})
        assert output == f"{here}\n1\n1\n1\nhost\nguest\n"
        assert (here / "log").read_text() == "host\nguest\n"
        assert (here / "new/whole").read_text().split() == [str(i) for i in range(1, 100001)]
        assert not Path(outer, "private").exists()


def test_failure_on_a_file_in_the_hosts_tmp_is_explained():
    with tempfile.NamedTemporaryFile(dir="/tmp") as file:
        result = vm("--", "cat", file.name, cwd=TOP)
    assert result.returncode == 1
    assert f"own /tmp, and cannot see {file.name}" in result.stderr.decode()


def test_writes_through_a_mapping_reach_the_host(tmp_path):
    (tmp_path / "file").write_bytes(bytes(10000))
    program = "import mmap, os; mmap.mmap(os.open('file', os.O_RDWR), 0)[5000:5003] = b'npu'"
    shell(f'/usr/bin/python3 -IS -c "{program}"', cwd=tmp_path)
    assert (tmp_path / "file").read_bytes() == bytes(5000) + b"npu" + bytes(4997)


def test_default_machine_has_the_driver_and_its_peers():
    script = """
        id -u; nproc; echo /dev/accel/*; ls /sys/class/net; command -v npu-vm
        ls /dev/udmabuf /dev/dma_heap/system /dev/dri/renderD128 /sys/fs/cgroup/cgroup.procs \
            /sys/kernel/tracing/trace /sys/kernel/debug/dma_buf >/dev/shm/found
        test ! -e /dev/npu-vm-control
        modprobe nvme
        rmmod npu
        insmod "$NPU_VM_MODULE"
    """
    expected = ["0", "1", "/dev/accel/accel0", "lo", str(TOP / "build/bin/npu-vm")]
    assert shell(script).splitlines() == expected


def test_options_shape_the_machine():
    script = """
        nproc
        sed -n 's/MemTotal: *\\(.*\\) kB/\\1/p' /proc/meminfo
        for node in /sys/class/accel/*; do
            basename "$(realpath "$node/device/..")"
            cat "$node/device/iommu_group/type"
        done
    """
    options = ["--cpus", "2", "--memory", "512M", "--iommu", "--device=", "--device="]
    cpus, memory, port0, domain0, port1, domain1 = shell(script, *options).split()
    assert cpus == "2"
    assert 400 << 10 < int(memory) <= 512 << 10
    assert port0 != port1
    assert port0.startswith("0000:00:") and port1.startswith("0000:00:")
    assert domain0 == domain1 == "DMA"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--cpus", "0"], b"--cpus"),
        (["--memory", "lots"], b"'lots' is not a size"),
        (["--memory", "1M"], b"at least"),
        (["--kernel", "none"], b"no kernel 'none'"),
        (["--device", "rows"], b"'rows' is not KEY=VALUE"),
        (["--device", "colour=red"], b"colour"),
        (["--frobnicate"], b"--frobnicate"),
    ],
)
def test_bad_option_is_named(options, cause):
    result = vm(*options, "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (VM_FAILED, b"")
    assert cause in result.stderr


def test_module_arguments_reach_the_driver():
    assert "npu: unknown parameter 'colour'" in shell("dmesg", "--module-args", "colour=red")


def test_kernel_warning_fails_the_run_and_is_placed_in_the_source():
    script = """
        name=$(awk '$2 == "t" && $3 ~ /^npu_.*probe$/ && $4 == "[npu]" { print $3; exit }' \
            /proc/kallsyms)
        echo "<4>WARNING: CPU: 0 PID: 1" >/dev/kmsg
        echo "<4>RIP: 0010:$name+0x0/0x100 [npu]" >/dev/kmsg
    """
    result = vm("--", "sh", "-ec", script)
    assert result.returncode == VM_FAILED
    name, file, line = re.search(
        r"(\w+)\+0x0\S+ \[npu\] (\S+):(\d+)", result.stderr.decode()
    ).groups()
    above = (TOP / file).read_text().splitlines()[int(line) - 4 : int(line)]
    assert f"{name}(" in "".join(above)


def test_kernel_panic_ends_the_run_with_the_log():
    result = vm("--", "sh", "-c", "echo c >/proc/sysrq-trigger")
    assert result.returncode == VM_FAILED
    assert b"Call Trace:" in result.stderr
    assert b"Kernel panic" in result.stderr.splitlines()[-1]


def test_interrupt_reaches_the_command():
    with started("trap 'echo caught; exit 3' INT; echo up; while :; do sleep 0.1; done") as process:
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == 3
        assert process.stdout.read() == b"caught\n"


def test_interrupt_that_kills_the_command_kills_npu_vm():
    with started("echo up; exec sleep 1000") as process:
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == -signal.SIGINT


def test_termination_ends_a_command_that_ignores_it():
    with started("trap '' TERM; echo up; sleep 1000") as process:
        process.terminate()
        assert process.wait(TIMEOUT) == -signal.SIGTERM


def test_closed_output_breaks_the_commands_pipe():
    with started("exec yes") as process:
        process.stdout.close()
        assert process.wait(TIMEOUT) == 128 + signal.SIGPIPE


def test_killing_it_leaves_no_qemu():
    with started("echo up; sleep 1000") as process:
        qemu = os.pidfd_open(qemu_of(process))
        process.kill()
        assert select.select([qemu], [], [], TIMEOUT)[0]
        os.close(qemu)


def test_death_of_qemu_is_reported():
    with started("echo up; sleep 1000") as process:
        os.kill(qemu_of(process), signal.SIGKILL)
        assert process.wait(TIMEOUT) == VM_FAILED
        assert b"QEMU was killed by signal 9" in process.stderr.read()


def test_qmp_socket_is_private_and_removed(tmp_path):
    path = tmp_path / "qmp"
    with started("echo up; read line", "--qmp", path) as process:
        assert path.stat().st_mode & 0o077 == 0
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(path))
            client.sendall(b'{"execute": "qmp_capabilities"} {"execute": "query-status"}')
            _greeting, _, status = map(json.loads, itertools.islice(client.makefile(), 3))
        assert status["return"]["running"]
        process.communicate(b"\n", timeout=TIMEOUT)
    assert not path.exists()


def test_qmp_does_not_replace_a_file(tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert vm("--qmp", tmp_path / "notes", "--", "true").returncode == VM_FAILED
    assert (tmp_path / "notes").read_text() == "mine"


def test_control_port_takes_only_its_own_requests():
    script = """
        exec 3<>/dev/npu-vm-control
        for request in '{"execute":"quit"}' 'unplug virtio' 'get ../.. type' "$(seq -s , 2000)" \
            'get npu0 type' 'pause 500'; do
            echo "$request" >&3
            head -n 1 <&3
        done
    """
    answers = shell(script, "--control").splitlines()
    assert [answer.split()[0] for answer in answers[:4]] == ["error"] * 4
    assert answers[4:] == ["ok npu", "ok"]


def test_shell_has_a_terminal_with_job_control(terminal):
    terminal.exchange(b"stty size\n", b"31 97")
    terminal.resize(40, 120)
    terminal.exchange(b"until stty size | grep 120; do :; done\n", b"40 120")
    terminal.exchange(b"sh -c 'echo $((6 * 7)); exec sleep 1000'\n", b"42")
    terminal.exchange(b"\x03", b"% ")
    terminal.exchange(b"exit 5\n", b"exit 5")
    assert terminal.process.wait(TIMEOUT) == 5
    assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_escape_ends_the_machine_and_restores_the_terminal(terminal):
    terminal.exchange(b"\x1d\x1d\x1d", b"")
    assert terminal.process.wait(TIMEOUT) == -signal.SIGINT
    assert termios.tcgetattr(terminal.slave) == terminal.modes

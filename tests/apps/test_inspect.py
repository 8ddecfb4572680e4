# SPDX-License-Identifier: MIT
"""npu check, trace, disasm and top, watching the programs of scenarios.c."""

import json
import os
import random
import re
import shutil
import signal
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from places import PLACES, output_of, placed, run
from shell import TOP

SMALL_SRAM = "sim:sram-kib=1024"
MIB = 1 << 20

everywhere = pytest.mark.parametrize("place", PLACES)


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    path = tmp_path_factory.mktemp("scenarios") / "scenarios"
    library = TOP / "build/meson/lib/npu"
    command = ["cc", "-g", "-o", path, Path(__file__).with_name("scenarios.c")]
    command += ["-I", TOP / "lib/npu/include", "-L", library, "-lnpu"]
    subprocess.run([*command, "-Xlinker", f"-rpath={library}"], check=True)
    return path


@pytest.fixture
def here(binary, tmp_path):
    """A directory with ./scenarios in it, since a guest sees no other part of /tmp."""
    shutil.copy(binary, tmp_path)
    return tmp_path


def watch(place, tool, scenario, directory):
    result = run(place, ["npu", *tool.split(), "--json", "--", "./scenarios", scenario], directory)
    return json.loads(result.stdout), result


MISUSE = {
    "overrun": ("overrun", "matmul: y needs 1024 bytes, but its buffer ends after 1000"),
    "overlap": ("overlap", "matmul 4x64x64 s8*s8->s8 (command 0): the output overlaps x"),
    "overlap_bias": ("overlap", "the output overlaps bias"),
    "overlap_items": ("overlap", "the output overlaps itself"),
    "freed_small": ("use-after-free", "matmul: x points to"),
    "freed_large": ("use-after-free", "matmul: x points to"),
    "freed_weights": ("use-after-free", "weights, in the matmul at command 0"),
    "double_free": ("bad-free", "was freed"),
    "saturate_staged": ("saturation", "matmul 4x64x64 s8*s8->s8: 100%"),
    "saturate_queued": ("saturation", "matmul 4x64x64 s8*s8->s8: 50%"),
    "leak_in_loop": ("leak", "20 x 777 bytes"),
    "never_close": ("leak", "1 x 12345 bytes"),
}


@everywhere
def test_check_finds_each_misuse_and_nothing_else(place, here):
    script = 'for s; do npu check --json -- ./scenarios "$s"; echo $?; done'
    lines = output_of(place, ["sh", "-c", script, "-", *MISUSE], here).splitlines()
    for (kind, words), report, status in zip(MISUSE.values(), lines[::2], lines[1::2], strict=True):
        (finding,) = json.loads(report)["findings"]
        assert (finding["kind"], finding["program"], status) == (kind, "scenarios", "1")
        assert words in finding["message"]


@everywhere
@pytest.mark.parametrize("program", ["./scenarios correct", "npu-example-first", "npu-demo"])
def test_check_is_silent_on_correct_programs(place, program, here):
    assert output_of(place, ["npu", "check", "--", *program.split()], here)


def test_check_says_a_repeated_mistake_once(here):
    result = run("sim", ["npu", "check", "./scenarios", "overrun"], here)
    assert re.fullmatch(r"scenarios\[\d+\]: overrun: .* \(3 times\)\n", result.stderr)


def test_a_leak_names_the_line_that_allocated(here):
    report, _ = watch("sim", "check", "leak_in_loop", here)
    offset = re.search(r"from scenarios\+(\w+)", report["findings"][0]["message"])[1]
    where = output_of("sim", ["addr2line", "-e", "scenarios", offset], here)
    path, line = re.match(r"(.*):(\d+)", where).groups()
    assert "npu_alloc(dev, 777)" in Path(path).read_text().splitlines()[int(line) - 1]


def test_options_move_the_thresholds_of_check(here):
    assert not watch("sim", "check --saturation 51", "saturate_queued", here)[0]["findings"]
    findings = watch("sim", "check --strict", "correct", here)[0]["findings"]
    assert {finding["kind"] for finding in findings} == {"leak"}


def slices_of(path):
    """Hold a trace to the Trace Event Format, as Perfetto reads it, and return its slices."""
    events = json.loads(path.read_text())["traceEvents"]
    tracks, begun, slices = defaultdict(list), {}, []
    for event in events:
        assert isinstance(event["name"], str) and isinstance(event["cat"], str)
        assert all(0 < event[key] < 2**31 for key in ("pid", "tid"))
        start = round(event["ts"] * 1000)
        assert start >= 0
        if event["ph"] == "X":
            slices.append(event | {"start": start, "end": start + round(event["dur"] * 1000)})
            tracks[event["pid"], event["tid"]].append(slices[-1])
        elif event["ph"] == "b":
            assert begun.setdefault((event["pid"], event["id2"]["local"]), start) == start
        elif event["ph"] == "e":
            first = begun.pop((event["pid"], event["id2"]["local"]))
            slices.append(event | {"start": first, "end": start})
        elif event["ph"] == "M":
            assert event["name"] in ("process_name", "thread_name") and event["args"]["name"]
        else:
            assert (event["ph"], event["s"]) == ("i", "t")
    assert not begun and all(s["start"] <= s["end"] for s in slices)
    # Perfetto drops a slice that overlaps another of its track without lying inside it.
    for track in tracks.values():
        ends = []
        for s in sorted(track, key=lambda s: (s["start"], -s["end"])):
            ends = [end for end in ends if end > s["start"]]
            assert all(s["end"] <= end for end in ends)
            ends.append(s["end"])
    return slices


@everywhere
def test_a_trace_shows_each_jobs_life_in_order(place, here):
    report, _ = watch(place, "trace -o t.json", "layers", here)
    assert (report["jobs"], report["failed_jobs"], report["unfinished_jobs"]) == (6, 0, 0)
    assert report["submit_us"] > 0
    slices = slices_of(here / "t.json")

    def named(name):
        return [s for s in slices if s["name"] == name]

    submits, jobs, wait = named("submit")[-3:], named("job")[-3:], named("wait")[-1]
    assert [job["args"]["job"] for job in jobs] == [1, 2, 3]
    assert all(s["start"] <= j["start"] for s, j in zip(submits, jobs, strict=True))
    assert jobs[2]["end"] <= wait["end"] or wait["args"]["queue"] != jobs[2]["args"]["queue"]
    for submit, job in zip(submits, jobs, strict=True):
        waiting = (submit["end"], job["start"])
        assert (
            waiting in [(s["start"], s["end"]) for s in named("queued")]
            or max(waiting) == waiting[0]
        )
        assert job["end"] - job["start"] >= 0.9 * job["args"]["engine_ns"]
        inside = [
            s for s in slices if s["cat"] == "operation" and job["start"] <= s["start"] < job["end"]
        ]
        assert [s["name"].split()[1] for s in inside] == ["1024x768x768", "1x8x8", "1x2048x2048"]
        assert sum(s["args"]["macs"] for s in inside) == job["args"]["macs"]
    assert len(named("weights_seal")) == 3 and len(named("weights_prefetch")) == 1


def test_the_summary_says_what_bounds_each_layer(here):
    report, result = watch(SMALL_SRAM, "trace -o t.json --submit-us 5", "layers", here)
    dense, tiny, streamed = layers = report["layers"][3:]
    assert [(layer["calls"], layer["bound"]) for layer in layers] == [
        (3, "array"),
        (3, "submission"),
        (3, "link"),
    ]
    assert dense["hit_rate"] == 1 and dense["utilization"] > 0.9
    assert streamed["hit_rate"] < 0.25
    # The program prints the cycles that the device counted for one job.
    assert sum(layer["cycles"] for layer in layers) / 3 == pytest.approx(
        int(result.stderr), rel=0.01
    )
    loads = [
        s["args"]["bytes"] for s in slices_of(here / "t.json") if s["name"] == "stream weights"
    ]
    assert 3 * 3 * MIB < sum(loads) < 3 * 4.1 * MIB


def test_a_trace_leaves_the_programs_output_alone(here):
    result = run("sim", ["npu", "trace", "-o", "t.json", "./scenarios", "correct"], here)
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert re.search(r"\b20 .* matmul 64x64x64 s8\*s8->u8 clamp\n", result.stderr)


def test_a_trace_covers_every_process_failures_and_crashes(here):
    shutil.copy(here / "scenarios", here / os.fsdecode(b'a"b\x1b\xff'))
    script = "./a* failure & ./scenarios crash; wait; exit 7"
    result = run("sim", ["npu", "trace", "-o", "t.json", "--", "sh", "-c", script], here)
    assert result.returncode == 7
    slices = slices_of(here / "t.json")
    assert len({s["pid"] for s in slices}) == 2
    assert '"a\\"b??"' in (here / "t.json").read_text()
    assert any(s["name"].startswith("matmul 2x64x64") for s in slices)
    assert ["overflowed" in s["args"]["error"] for s in slices if s["name"] == "failed job"] == [
        True
    ]


def test_a_traced_command_keeps_its_own_descriptors_and_signals(tmp_path):
    command = ["sh", "-c", "ls /proc/self/fd; ulimit -c 0; kill -XFSZ $$"]
    traced = run("sim", ["npu", "trace", "-o", "t.json", "--", *command], tmp_path)
    assert traced.stdout == run("sim", command, tmp_path).stdout
    assert traced.returncode == 128 + signal.SIGXFSZ


def test_a_trace_that_is_interrupted_is_still_written(here):
    command = ["npu", "trace", "-o", "t.json", "--", "./scenarios", "busy"]
    with subprocess.Popen(**placed("sim", command), cwd=here, stdout=subprocess.PIPE) as tool:
        assert tool.stdout.readline() == b"ready\n"
        tool.terminate()
    assert tool.returncode == 128 + signal.SIGTERM
    assert any(s["name"].startswith("pack") for s in slices_of(here / "t.json"))


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("trace -- true", 2, "-o"),
        ("trace -o t.json", 2, "name a command"),
        ("trace -o missing/t.json -- touch ran", 1, "missing/t.json"),
        ("trace -o t.json -- ./missing", 127, "./missing"),
        ("trace -o t.json --submit-us -1 true", 2, "--submit-us"),
        ("check", 2, "name a command"),
        ("check --saturation 101 true", 2, "percentage"),
        ("check true", 0, "did not open a device"),
        ("disasm", 2, "name a file"),
        ("disasm a b", 2, "one file"),
        ("disasm missing", 1, "missing"),
        ("disasm /dev/null", 1, "not a trace"),
        ("disasm /bin/true", 2, "put -- before it"),
        ("top -d 0", 2, "--delay"),
    ],
)
def test_mistakes_are_named_and_leave_no_file(command, status, words, tmp_path):
    result = run("sim", ["npu", *command.split()], tmp_path)
    assert result.returncode == status and words in result.stderr
    assert not list(tmp_path.iterdir())


def test_disasm_shows_the_fields_that_were_set(here):
    output_of("sim", ["sh", "-c", "./scenarios save_commands >c.bin"], here)
    listing = json.loads(output_of("sim", ["npu", "disasm", "--json", "c.bin"], here))
    first, second = listing["programs"][0]["commands"]
    assert (first["index"], second["index"]) == (0, 1)
    fields = first["fields"]
    assert [fields[key] for key in ("opcode", "activation", "m", "n", "k")] == [
        "MATMUL",
        "GELU",
        3,
        5,
        7,
    ]
    assert (fields["x"]["zero_point"], fields["y"]["scale"], "bias" in fields) == (-3, 0.1, False)
    text = output_of("sim", ["sh", "-c", "cat c.bin | npu disasm -"], here)
    assert "1  matmul 3x5x7 s8*s8->s8 gelu\n" in text and "zero_point=-3" in text


def test_disasm_reads_from_a_trace_what_it_sees_in_a_run(here):
    def operations(listing):
        return [
            (p["about"]["jobs"], [c["operation"] for c in p["commands"]])
            for p in listing["programs"]
        ]

    live, _ = watch("sim", "disasm", "layers", here)
    assert [(jobs, len(names)) for jobs, names in operations(live)] == [(1, 1)] * 3 + [(3, 3)]
    watch("sim", "trace -o t.json --submit-us 1", "layers", here)
    trace = json.loads((here / "t.json").read_text())
    (here / "pretty.json").write_text(json.dumps(trace, indent=2))
    for name in ("t.json", "pretty.json"):
        listing = json.loads(output_of("sim", ["npu", "disasm", "--json", name], here))
        assert operations(listing) == operations(live)


def test_disasm_takes_any_bytes_as_commands_and_says_what_is_wrong(here):
    output_of("sim", ["sh", "-c", "./scenarios save_commands >c.bin"], here)
    good, rng = (here / "c.bin").read_bytes()[:256], random.Random(1)
    commands = [bytearray(good) for _ in range(3000)] + [rng.randbytes(256) for _ in range(500)]
    for command in commands[1:3000]:
        command[rng.randrange(256)] = rng.choice([0, 1, 2, 3, 4, 5, 255])
    commands[0][0] = 99
    (here / "c.bin").write_bytes(b"".join(commands))
    listing = json.loads(output_of("sim", ["npu", "disasm", "--json", "c.bin"], here))
    listed = listing["programs"][0]["commands"]
    assert len(listed) == len(commands)
    assert listed[0]["fields"]["opcode"] == 99 and "opcode" in listed[0]["error"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"DUMP", "cut short"),
        (b"DUMP" + struct.pack("<I", 99) + bytes(1000), "version 99"),
        (b"DUMP" + struct.pack("<III", 1, 1, 2**32 - 1) + bytes(1000), "cut short"),
        (b'{"a": 1}', "not a trace"),
        (b'{"traceEvents": [{"ph": "X"}, {"ph"', "cut short"),
        (b'{"traceEvents": [{"ph": "X"}', "cut short"),
        (b'{"traceEvents": [{"args": {"commands_hex": "0"}}]}', "damaged"),
        (b'{"traceEvents": [{"args": {"commands_hex": 7}}]}', "damaged"),
        (bytes(257), "256-byte"),
    ],
)
def test_disasm_refuses_damaged_files(data, words, tmp_path):
    (tmp_path / "file").write_bytes(data)
    result = run("sim", ["npu", "disasm", "file"], tmp_path)
    assert result.returncode == 1 and words in result.stderr


def damaged(data, rng):
    """Copies of `data` that are cut short, or have a few bytes changed."""
    for _ in range(60):
        yield data[: rng.randrange(len(data))]
        copy = bytearray(data)
        for _ in range(rng.choice([1, 3, 30])):
            # The sizes and counts are near the start.
            place = rng.randrange(rng.choice([min(len(data), 600), len(data)]))
            copy[place] = rng.choice([0, 255, ord("f"), ord('"'), rng.randrange(256)])
        yield copy


def check_damage_is_survived(path):
    refused = 0
    for data in damaged(path.read_bytes(), random.Random(1)):
        (path.parent / "damaged").write_bytes(data)
        result = run("sim", ["npu", "disasm", "--json", "damaged"], path.parent)
        if result.returncode:
            assert result.returncode == 1 and re.fullmatch("npu: damaged: .*\n", result.stderr)
            refused += 1
        else:
            assert "programs" in json.loads(result.stdout)
    assert 0 < refused < 120


def test_disasm_reads_a_damaged_trace_or_says_why_not(here):
    watch("sim", "trace -o t.json --submit-us 1", "layers", here)
    check_damage_is_survived(here / "t.json")


@pytest.fixture(scope="module")
def coredump(binary):
    """That of a stalled job."""
    script = """./scenarios layers 2>/dev/null
        until [ -e /sys/class/devcoredump/devcd1/data ]; do sleep 0.1; done
        cat /sys/class/devcoredump/devcd1/data >coredump
        npu disasm /sys/class/devcoredump/devcd1/data >from-sysfs"""
    machine = ["--device", "fault=stall@4", "--module-args", "timeout_ms=500"]
    output_of("guest", ["sh", "-c", script], binary.parent, *machine)
    return binary.parent / "coredump"


def test_disasm_reads_a_damaged_coredump_or_says_why_not(coredump):
    check_damage_is_survived(coredump)


def test_disasm_decodes_the_coredump_of_a_stalled_job(coredump):
    dump = json.loads(output_of("sim", ["npu", "disasm", "--json", coredump], coredump.parent))
    assert dump["source"] == "coredump" and "no progress" in dump["about"]["reason"]
    listing = output_of("sim", ["npu", "disasm", coredump], coredump.parent)
    assert coredump.with_name("from-sysfs").read_text() == listing
    (queue,) = dump["programs"]
    assert (queue["about"]["suspect"], queue["about"]["job"], queue["about"]["submitted"]) == (
        True,
        1,
        3,
    )
    assert queue["commands"][2]["operation"] == "matmul 1x2048x2048 s8*s8->s32"


def test_top_tells_a_busy_process_from_an_idle_one(here):
    script = """mkfifo /tmp/ready; cp scenarios /tmp/sleeper
        /tmp/sleeper idle >/tmp/ready & read -r _ </tmp/ready
        ./scenarios busy >/tmp/ready & read -r _ </tmp/ready
        echo $!; npu top -n 2 --json; npu top -n 1"""
    pid, _, second, *text = output_of("guest", ["sh", "-c", script], here).splitlines()
    (device,) = json.loads(second)["devices"]
    busy, idle = device["processes"]
    assert (busy["pid"], busy["command"], idle["command"]) == (int(pid), "scenarios", "sleeper")
    assert 0 < busy["load_percent"] <= device["load_percent"] <= 100
    assert (busy["hit_percent"], idle["load_percent"], idle["hit_percent"]) == (100, 0, None)
    assert MIB <= busy["pinned_bytes"] == busy["sram_bytes"] == device["sram_bytes"] < 1.1 * MIB
    assert busy["memory_bytes"] > 3.5 * MIB and idle["sram_bytes"] == 0
    assert any(re.fullmatch(rf" *{pid} .* 100\.0% .* scenarios", line) for line in text)

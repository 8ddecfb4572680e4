# SPDX-License-Identifier: MIT
"""npu matmul against numpy. A boot takes seconds, so all the cases run in one script."""

import io
import math
import os
import resource
import signal
import subprocess
import time
from dataclasses import dataclass, field

import numpy as np
import pytest
from places import PLACES, output_of, placed, run

rng = np.random.default_rng(1)


def ints(shape, dtype="i1"):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def floats(shape):
    return rng.normal(size=shape).astype("f4")


def product(x, w):
    return (x.astype("i8") @ w.astype("i8")).astype("i4")


def real_product(x, w):
    return (x.astype("f8") @ w.astype("f8")).astype("f4")


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def with_header(header):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode()


@dataclass
class Case:
    """`expected` is the result, or words of the error. `files` are arrays or bytes, by name."""

    x: object
    w: object
    expected: object
    options: str = ""
    files: dict = field(default_factory=dict)
    tolerance: float = 0
    command: str = "npu matmul x.npy w.npy -o y.npy"

    def write(self, directory):
        directory.mkdir()
        for name, data in {"x": self.x, "w": self.w, **self.files}.items():
            (directory / f"{name}.npy").write_bytes(data if isinstance(data, bytes) else npy(data))


X, W = ints((37, 70)), ints((70, 19))
SUMS = product(X, W)
# Small integers are exact in every float format, so these products are too.
FX, FW = X.astype("f4"), W.astype("f4")
RX, RW = floats((37, 96)), floats((96, 19))


def plain(x, w):
    return Case(x, w, product(x, w))


def layout_cases():
    fortran = np.asfortranarray
    yield "int8", plain(X, W)
    yield "uint8", plain(ints((5, 300), "u1"), ints((300, 129), "u1"))
    yield "fortran_x", plain(fortran(X), W)
    yield "fortran_w", plain(X, fortran(W))
    yield "fortran_batches", plain(fortran(ints((2, 3, 4, 70))), fortran(ints((3, 70, 5))))
    yield "fortran_batch_of_one", plain(fortran(X[None]), W)
    yield "transposed", Case(X.T.copy(), W.T.copy(), SUMS, "--x-transposed --w-transposed")
    yield "transposed_fortran", Case(X.T, W.T, SUMS, "--x-transposed --w-transposed")
    yield "versions_2_and_3", Case(npy(X, (2, 0)), npy(W, (3, 0)), SUMS)
    for dtype in ("<f4", ">f4", "<f2", ">f2"):
        name = f"{np.dtype(dtype).name}_{'big' if dtype[0] == '>' else 'little'}_endian"
        yield name, Case(X.astype(dtype), fortran(W.astype(dtype)), SUMS.astype("f4"))
    yield "vector_x", plain(X[0], W)
    yield "vector_w", plain(X, W[:, 0])
    yield "two_vectors", plain(X[0], W[:, 0])
    yield "no_rows", plain(X[:0], W)
    yield "no_columns", plain(X, W[:, :0])
    yield "empty_sums", Case(X[:, :0], W[:0], np.full((37, 19), 7, "i4"), "--bias 7")
    yield "empty_batch", plain(ints((0, 3, 70)), W)
    yield "batch_of_x", plain(ints((2, 3, 5, 70)), W)
    yield "batch_of_w", plain(X, ints((4, 70, 3)))
    yield "batch_of_both", plain(ints((2, 3, 5, 70)), ints((2, 3, 70, 4)))
    yield "crossed_broadcast", plain(ints((2, 1, 3, 5, 70)), ints((4, 1, 70, 6)))
    yield "several_pieces", plain(ints((2500, 8)), ints((8, 2000)))
    piped = "cat x.npy | npu matmul - <(cat w.npy) -o - | cat >y.npy"
    yield "pipes", Case(X, W, SUMS, command=piped)


def stage_cases():
    bias, column_zeros, row_zeros = ints(19, "i2"), ints(19), ints((37, 1))
    column_scales, row_scales = 2.0 ** rng.integers(-3, 3, 19), 2.0 ** rng.integers(-3, 3, (37, 1))
    centred = product(X.astype("i4") - row_zeros, W.astype("i4") - column_zeros)
    zeros = {"xz": row_zeros.astype(">i8"), "wz": column_zeros.astype("f8")}
    yield "zero_point_files", Case(X, W, centred, "--x-zero xz.npy --w-zero wz.npy", zeros)
    centred = product(X.astype("i4") + 3, W.astype("i4") - 5)
    yield "zero_point_scalars", Case(X, W, centred, "--x-zero -3 --w-zero z.npy", {"z": 5})
    yield "int64_bias", Case(X, W, SUMS + bias, "--bias b.npy", {"b": bias.astype("i8")[None]})
    yield "relu", Case(X, W, np.maximum(SUMS - 9, 0), "--bias -9 --act relu")
    options = "--x-scale xs.npy --w-scale ws.npy --bias 0.5 --y-type f32"
    scaled = (SUMS * row_scales * column_scales + 0.5).astype("f4")
    yield "scale_files", Case(X, W, scaled, options, {"xs": row_scales, "ws": column_scales})
    yield "float16_result", Case(X, W, (SUMS / 16).astype("f2"), "--x-scale 0.0625 --y-type f16")
    yield "clamp", Case(FX, FW, SUMS.clip(-50, 6e3).astype("f4"), "--clamp -50,6e3")

    scale = np.float32(0.02) * np.float32(0.003) / np.float32(0.05)
    options = "--x-scale 0.02 --w-scale 0.003 --y-scale 0.05 --y-zero 100 --y-type u8 --bias b.npy"
    bytes_ = (np.rint((SUMS + bias).astype("f4") * scale) + 100).clip(0, 255).astype("u1")
    yield "requantize", Case(X, W, bytes_, options, {"b": bias})
    table = ints(256, "u1")
    yield "table", Case(X, W, table[bytes_], options + " --table t.npy", {"b": bias, "t": table})
    for rounding, result in (("nearest-even", 11), ("gemmlowp", 12)):
        options = f"--bias 7984 --x-scale {1583594044 / 2**40} --y-type s8 --rounding {rounding}"
        yield rounding, Case(X[:1, :1] * 0, W[:1, :1], np.int8([[result]]), options)

    v = SUMS / 2**14
    sigmoid = 1 / (1 + np.exp(-v))
    for name, y in {
        "sigmoid": sigmoid,
        "silu": v * sigmoid,
        "tanh": np.tanh(v),
        "hard-swish": v * (v + 3).clip(0, 6) / 6,
        "gelu": v * (1 + np.vectorize(math.erf)(v / 2**0.5)) / 2,
    }.items():
        options = f"--w-scale {2**-14} --y-type f32 --act {name}"
        yield name, Case(X, W, y.astype("f4"), options, tolerance=1e-5)

    before = np.asfortranarray(ints((37, 19), "i2").astype(">i4"))
    yield "accumulate_in_place", Case(X, W, SUMS + before, "--accumulate y.npy", {"y": before})

    xs, ws = ints((2, 1, 5, 70)), ints((3, 70, 19))
    files = {"xs": 2.0 ** rng.integers(0, 4, (2, 1, 5, 1)), "ws": column_scales}
    scaled = (product(xs, ws) * files["xs"] * column_scales).astype("f4")
    options = "--x-scale xs.npy --w-scale ws.npy --y-type f32"
    yield "scales_in_a_batch", Case(xs, ws, scaled, options, files)


def quantizing_cases():
    exact = real_product(RX, RW)
    yield "store_s8", Case(RX, RW, exact, "--w-store s8", tolerance=0.5)
    yield "store_s8_groups", Case(RX, RW, exact, "--w-store s8 --group 32", tolerance=0.5)
    # Every group holds -8, so four bits lose nothing.
    w = rng.integers(-8, 8, (2, 96, 19)).astype("f4")
    w[:, ::32] = -8
    yield "store_s4", Case(RX, w, real_product(RX, w), "--w-store s4 --group 32", tolerance=1.5)

    # Each rule loses nothing on its own input, and would on the others'.
    x = X.clip(-127, 127).astype("f4")
    x[:, 0] = 127
    by_row = x * 3 ** (np.arange(37, dtype="f4")[:, None] % 2)
    unsigned = X.astype("f4") + 128
    unsigned[0, 0] = 255
    x[1:, 0] = 0
    for rule, data in (("row", by_row), ("tensor", x), ("tensor-u8", unsigned)):
        yield f"quantize_{rule}", Case(data, W, real_product(data, W), f"--quantize {rule}")

    files = {"s": 2.0 ** rng.integers(0, 3, (19, 3)), "z": ints((19, 3)), "o": ints((19, 3))}
    scales, zeros, offsets = (files[name].T.repeat(32, axis=0)[:70] for name in "szo")
    expected = real_product(X, scales * (W.astype("i4") - zeros) + offsets)
    options = "--group 32 --w-scale s.npy --w-zero z.npy --w-offset o.npy"
    yield "groups", Case(X, W, expected, options, files)


def bad_file_cases():
    archive = io.BytesIO()
    np.savez(archive, X)
    start = "{'descr': '|i1', 'fortran_order': False, "
    for name, (data, words) in {
        "empty_file": (b"", "is empty"),
        "text_file": (b"1,2,3\n4,5,6\n", "is not a .npy file"),
        "npz": (archive.getvalue(), ".npz"),
        "short_header": (npy(X)[:40], "cut short in its header"),
        "short_data": (npy(X)[:-1], "needs 2590 bytes of data, but there are 2589"),
        "version_4": (b"\x93NUMPY\4\0" + npy(X)[8:], "version 4.0"),
        "huge_header": (b"\x93NUMPY\2\0\xff\xff\xff\xff", "the limit is"),
        "no_shape": (with_header(start + "}"), "no 'shape'"),
        "negative_shape": (with_header(start + "'shape': (-1, 2)}"), "tuple of sizes"),
        "huge_shape": (with_header(start + f"'shape': ({2**32}, {2**32})}}"), "any memory"),
        "float64": (X.astype("f8"), ".astype('float32')"),
        "int64": (X.astype("i8"), "holds int64"),
        "booleans": (X > 0, "booleans"),
        "complex": (X.astype("c8"), "complex"),
        "objects": (X.astype("O"), "pickled"),
        "records": (np.zeros(3, "i1,f4"), "structured"),
        "scalar": (np.int8(1), "single number"),
    }.items():
        yield name, Case(data, W, ("x.npy: ", words))
    command = "head -c 999 x.npy | npu matmul - w.npy -o y.npy"
    yield "short_pipe", Case(X, W, ("cut short",), command=command)
    yield "mismatch", Case(X, W.T, ("(37, 70) and (19, 70)", "--w-transposed"))
    yield "batch_mismatch", Case(ints((2, 1, 1)), ints((3, 1, 1)), ("do not broadcast",))


def bad_option_cases():
    files = {"short": np.ones(18), "big": np.full(19, 2**31), "wide": np.ones((37, 20), "i4")}
    for options, words in {
        "--bias short.npy": "has shape (18,), not (19,)",
        "--bias big.npy": "2147483648 (element 0) is not a whole number",
        "--bias 0.5": "not a whole number",
        "--bias absent.npy": "absent.npy: No such file",
        "--bias 1,5": "give a number or a .npy file",
        "--x-zero 128": "from -128 to 127",
        "--x-scale 0 --y-type f32": "cannot be 0",
        "--x-scale nan --y-type f32": "not a finite",
        "--x-scale 0.5": "add --y-type",
        "--y-zero 1": "add --y-type",
        "--y-type u8 --y-scale short.npy": "takes one number",
        "--y-type s16": "s8, u8, s32, f16, f32",
        "--y-type s8 --table short.npy": "256 entries",
        "--act relu --clamp 0,6": "one activation",
        "--clamp 6,0": "rising order",
        "--accumulate wide.npy": "the result has (37, 19)",
        "--w-offset 1": "needs --group",
        "--group 17": "group",
        "--act gelu": "activation",
        "-o absent/y.npy": "cannot write absent/y.npy",
        "-o /dev/full": "No space left",
    }.items():
        name = options.replace("/", "_").replace(" ", "_").lstrip("-")
        yield name, Case(X, W, (words,), options, files)


GOOD = dict([*layout_cases(), *stage_cases(), *quantizing_cases()])
BAD = dict([*bad_file_cases(), *bad_option_cases()])
OLD_OUTPUT = b"an earlier result"


@pytest.fixture(scope="module", params=PLACES)
def results(request, tmp_path_factory):
    top = tmp_path_factory.mktemp(request.param)
    script = []
    for name, case in (GOOD | BAD).items():
        case.write(top / name)
        if name in BAD:
            (top / name / "y.npy").write_bytes(OLD_OUTPUT)
        script.append(f"(cd {name}; ({case.command} {case.options}) 2>stderr; echo $? >status)")
    assert output_of(request.param, ["bash", "-c", "\n".join(script)], top) == ""
    return top


def leftovers(directory):
    return [name for name in os.listdir(directory) if name.startswith(".")]


@pytest.mark.parametrize("name", GOOD)
def test_result_equals_numpy(results, name):
    case, directory = GOOD[name], results / name
    assert (directory / "stderr").read_text() == ""
    assert (directory / "status").read_text() == "0\n"
    y = np.load(directory / "y.npy")
    assert (y.dtype, y.shape) == (case.expected.dtype, case.expected.shape)
    np.testing.assert_allclose(y, case.expected, rtol=0, atol=case.tolerance)
    assert not leftovers(directory)


@pytest.mark.parametrize("name", BAD)
def test_refusal_names_the_cause_and_keeps_the_old_output(results, name):
    directory = results / name
    for words in BAD[name].expected:
        assert words in (directory / "stderr").read_text()
    assert (directory / "status").read_text() in ("1\n", "2\n")
    assert (directory / "y.npy").read_bytes() == OLD_OUTPUT
    assert not leftovers(directory)


@pytest.fixture
def inputs(tmp_path):
    GOOD["int8"].write(tmp_path / "inputs")
    return tmp_path / "inputs"


def test_output_keeps_its_link_and_its_mode(inputs):
    (inputs / "real.npy").touch(0o600)
    (inputs / "y.npy").symlink_to("real.npy")
    output_of("sim", Case.command.split(), inputs)
    assert (inputs / "real.npy").read_bytes() == npy(SUMS)
    assert (inputs / "real.npy").stat().st_mode & 0o777 == 0o600


def test_a_failed_write_leaves_no_file(inputs):
    np.save(inputs / "x.npy", np.zeros((1 << 20, 70), "i1"))
    result = run(
        "sim",
        Case.command.split(),
        inputs,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64 << 20, 64 << 20)),
    )
    assert (result.returncode, result.stderr) == (1, "npu: cannot write y.npy: File too large\n")
    assert sorted(os.listdir(inputs)) == ["w.npy", "x.npy"]


def test_a_signal_leaves_no_file(inputs):
    command = ["npu", "matmul", "-", "w.npy", "-o", "y.npy"]
    with subprocess.Popen(**placed("sim", command), cwd=inputs, stdin=subprocess.PIPE) as process:
        process.stdin.write(npy(X)[:-1])
        process.stdin.flush()
        while not leftovers(inputs) and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert sorted(os.listdir(inputs)) == ["w.npy", "x.npy"]

# SPDX-License-Identifier: MIT
"""The demo and the examples reach their targets, by figures that numpy computes again."""

import gzip
import os
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from places import PLACES, output_of, run

MODEL = Path(__file__).resolve().parents[2] / "tools/examples/model"
FASHION = Path("/usr/share/datasets/fashion-mnist")
# NASA's portrait of Eileen Collins, in the public domain, as python3-imageio ships it.
PHOTOGRAPH = Path("/usr/lib/python3/dist-packages/imageio/resources/images/astronaut.png")

everywhere = pytest.mark.parametrize("place", PLACES)


def figure(pattern, text):
    """The last number in `text` that stands where `pattern` has a #."""
    return float(re.findall(pattern.replace("#", r"\s*([\d.]+|inf)"), text)[-1])


def idx(name, header):
    return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), "u1", offset=header)


@pytest.fixture(scope="module")
def fashion():
    """The test images, their labels, and the committed model's accuracy in float32."""
    x = idx("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 784) / np.float32(255)
    labels = idx("t10k-labels-idx1-ubyte.gz", 8)
    w1, b1, w2, b2 = (np.load(MODEL / f"{name}.npy") for name in ("w1", "b1", "w2", "b2"))
    scores = np.maximum(x @ w1 + b1, 0) @ w2 + b2
    return x, labels, 100 * np.mean(scores.argmax(axis=1) == labels)


@everywhere
def test_the_first_program_prints_its_product(place, tmp_path):
    assert output_of(place, ["npu-example-first"], tmp_path) == "321 -321\n654 -654\n"


@everywhere
def test_the_guides_pipeline_follows_its_float_network(place, tmp_path):
    text = output_of(place, ["npu-example-guide"], tmp_path)
    # The outputs have a standard deviation of 0.5.
    assert 0 < figure("worst error#", text) < 0.03
    assert figure("# bytes from SRAM", text) >= 256 * 512 + 512 * 16
    assert figure("# over the link", text) == 0


@everywhere
def test_the_demo_is_as_accurate_as_the_float_model(place, fashion, tmp_path):
    text = output_of(place, ["npu-demo"], tmp_path)
    assert figure("float accuracy#%", text) == pytest.approx(fashion[2], abs=0.1)
    assert figure("int8 accuracy#%", text) >= max(87, fashion[2] - 0.5)
    assert figure("# images a second", text) > 0
    assert figure("SRAM hits#%", text) == 100
    # Only the images come in and only the scores go out: the hidden layer stays on the chip.
    assert (figure("# MB in", text), figure("# MB out", text)) == (7.84, 0.40)


@everywhere
def test_quantizing_the_classifier_costs_under_a_point(place, fashion, tmp_path):
    x, labels, reference = fashion
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "labels.npy", labels)
    files = [MODEL / f"{name}.npy" for name in ("w1", "b1", "w2", "b2")]
    text = output_of(place, ["npu-example-quantize", "x.npy", "labels.npy", *files], tmp_path)
    assert figure("float accuracy#%", text) == pytest.approx(reference, abs=0.1)
    assert figure("int8 accuracy#%", text) >= reference - 1


@everywhere
def test_a_deep_model_in_pytorch_layout_is_quantized_too(place, tmp_path):
    """Ten tanh layers, more than can be fused, with a last one fitted to five noisy clusters."""
    rng = np.random.default_rng(1)
    labels = np.sort(rng.integers(0, 5, 6000))
    x = hidden = (rng.normal(size=(5, 33))[labels] + 2 * rng.normal(size=(6000, 33))).astype("f2")
    arrays = [x, labels]
    for _ in range(10):
        w = np.linalg.qr(rng.normal(size=(50, 50)))[0][:, : hidden.shape[1]]
        arrays += [w, rng.normal(0, 0.05, 50)]
        hidden = np.tanh(hidden @ w.T + arrays[-1])
    w = np.linalg.solve(hidden.T @ hidden + 50 * np.eye(50), hidden.T @ np.eye(5)[labels]).T
    arrays += [w, np.zeros(5)]
    reference = 100 * np.mean((hidden @ w.T).argmax(axis=1) == labels)
    files = [f"{i}.npy" for i in range(len(arrays))]
    for name, array in zip(files, arrays, strict=True):
        np.save(tmp_path / name, array)

    command = ["npu-example-quantize", "--transposed", "--act", "tanh", *files]
    text = output_of(place, command, tmp_path)
    assert 50 < reference < 99
    assert figure("float accuracy#%", text) == pytest.approx(reference, abs=0.3)
    assert figure("int8 accuracy#%", text) >= reference - 1


@everywhere
def test_training_in_bf16_reaches_85_percent(place, tmp_path):
    assert figure("accuracy#%", output_of(place, ["npu-example-train"], tmp_path)) >= 85


def compress(place, source, mode, directory):
    """Return the report and the PSNR, once that is known to be true of the file written."""
    text = output_of(place, ["npu-example-texture", source, "out.png"], directory)
    original, decoded = Image.open(source), Image.open(directory / "out.png")
    assert (decoded.size, decoded.mode) == (original.size, mode)
    if original.mode == "I;16":
        original = Image.fromarray(np.rint(np.asarray(original) / 257).astype("u1"))
    error = np.mean((np.asarray(original.convert(mode), "f8") - np.asarray(decoded)) ** 2)
    psnr = 10 * np.log10(255**2 / error) if error else np.inf
    assert figure("PSNR# dB", text) == pytest.approx(psnr, abs=0.01)
    return text, psnr


@everywhere
def test_a_photograph_keeps_30_db_in_fewer_bits_than_bc7(place, tmp_path):
    text, psnr = compress(place, PHOTOGRAPH, "RGB", tmp_path)
    assert psnr >= 30
    assert figure("# bits a pixel", text) < 8


@pytest.mark.parametrize(
    ("mode", "size", "decoded_mode"),
    [
        ("P", (101, 67), "RGB"),
        ("RGBA", (64, 3), "RGBA"),
        ("I;16", (90, 90), "L"),
        ("1", (1, 1), "L"),
    ],
)
def test_any_kind_of_png_is_compressed(mode, size, decoded_mode, tmp_path):
    picture = Image.open(PHOTOGRAPH).crop((150, 50, 150 + size[0], 50 + size[1]))
    if mode == "I;16":
        picture = Image.fromarray(np.asarray(picture.convert("L"), "u2") * 257)
    picture.convert(mode, dither=Image.Dither.NONE).save(tmp_path / "in.png")
    assert compress("sim", tmp_path / "in.png", decoded_mode, tmp_path)[1] >= 25


def test_a_damaged_png_is_named_and_gives_no_output(tmp_path):
    (tmp_path / "in.png").write_bytes(PHOTOGRAPH.read_bytes()[:5000])
    result = run("sim", ["npu-example-texture", "in.png", "out.png"], tmp_path)
    assert result.returncode == 1
    assert "in.png" in result.stderr
    assert os.listdir(tmp_path) == ["in.png"]

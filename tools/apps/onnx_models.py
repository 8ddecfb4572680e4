# SPDX-License-Identifier: MIT
"""Leave two quantized models in a directory, each with inputs to try it on.

minilm.onnx is Xenova/all-MiniLM-L6-v2 as published, with dynamic quantization. resnet18.onnx is
timm/resnet18.a1_in1k, quantized statically here by ONNX Runtime. Both are Apache-2.0.
"""

import re
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from PIL import Image
from safetensors.numpy import load_file
from tokenizers import Tokenizer

MINILM = "Xenova/all-MiniLM-L6-v2"
RESNET = "timm/resnet18.a1_in1k"
# From Debian's base-files and python3-imageio.
TEXT = Path("/usr/share/common-licenses/GPL-3")
PHOTOS = Path("/usr/lib/python3/dist-packages/imageio/resources/images")

Floats = NDArray[np.float32]


def minilm(directory: Path) -> None:
    shutil.copy(hf_hub_download(MINILM, "onnx/model_quantized.onnx"), directory / "minilm.onnx")
    shutil.copy(hf_hub_download(MINILM, "tokenizer.json"), directory / "tokenizer.json")
    tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
    tokenizer.padding = None
    encode = tokenizer.compile().encode
    sentences = re.split(r"(?<=[.;:]) ", " ".join(TEXT.read_text().split()))
    ids = [encode(sentence).ids for sentence in sentences if len(sentence) > 40]
    np.savez(directory / "minilm.npz", *(np.array([row], np.int64) for row in ids[:100]))


class ResNet:
    """Builds the float graph from the weights, with each batch norm folded into its convolution."""

    def __init__(self) -> None:
        self.weights = load_file(hf_hub_download(RESNET, "model.safetensors"))
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: str | Floats, **attributes: Any) -> str:
        output = f"{operator}{len(self.nodes)}"
        names = [x if isinstance(x, str) else f"{output}.{i}" for i, x in enumerate(inputs)]
        for name, value in zip(names, inputs, strict=True):
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, name))
        self.nodes.append(helper.make_node(operator, names, [output], output, **attributes))
        return output

    def conv(self, x: str, conv: str, norm: str, stride: int) -> str:
        gain = self.weights[f"{norm}.weight"] / np.sqrt(self.weights[f"{norm}.running_var"] + 1e-5)
        kernel = self.weights[f"{conv}.weight"] * gain[:, None, None, None]
        bias = self.weights[f"{norm}.bias"] - gain * self.weights[f"{norm}.running_mean"]
        pads = [kernel.shape[2] // 2] * 4
        return self.node("Conv", x, kernel, bias, strides=[stride] * 2, pads=pads)

    def block(self, x: str, name: str) -> str:
        stride = 2 if f"{name}.downsample.0.weight" in self.weights else 1
        y = self.node("Relu", self.conv(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = self.conv(y, f"{name}.conv2", f"{name}.bn2", 1)
        if stride == 2:
            x = self.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.node("Relu", self.node("Add", y, x))

    def model(self) -> onnx.ModelProto:
        x = self.node("Relu", self.conv("image", "conv1", "bn1", 2))
        x = self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for index in range(8):
            x = self.block(x, f"layer{index // 2 + 1}.{index % 2}")
        x = self.node("Flatten", self.node("GlobalAveragePool", x))
        x = self.node("Gemm", x, self.weights["fc.weight"], self.weights["fc.bias"], transB=1)
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 224, 224])
        logits = helper.make_tensor_value_info(x, TensorProto.FLOAT, ["batch", 1000])
        graph = helper.make_graph(self.nodes, "resnet18", [image], [logits], self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def crops(count: int, seed: int) -> list[Floats]:
    random = np.random.default_rng(seed)
    photos = [Image.open(PHOTOS / name).convert("RGB") for name in ("astronaut.png", "chelsea.png")]
    images = []
    for index in range(count):
        photo = photos[index % len(photos)]
        side = int(random.integers(128, min(photo.size)))
        left, top = (int(random.integers(size - side)) for size in photo.size)
        pixels = np.asarray(photo.crop((left, top, left + side, top + side)).resize((224, 224)))
        normal = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        images.append(np.ascontiguousarray(normal.transpose(2, 0, 1)[None], np.float32))
    return images


class Calibration(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self) -> None:
        self.images = crops(16, seed=1)

    def get_next(self) -> dict[str, Floats] | None:
        return {"image": self.images.pop()} if self.images else None


def resnet18(directory: Path) -> None:
    quantize_static(
        ResNet().model(),
        directory / "resnet18.onnx",
        Calibration(),
        per_channel=True,
        activation_type=QuantType.QUInt8,
    )
    np.savez(directory / "resnet18.npz", *crops(200, seed=2))


if __name__ == "__main__":
    minilm(Path(sys.argv[1]))
    resnet18(Path(sys.argv[1]))

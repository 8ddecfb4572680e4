#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Train the demo's 784-128-10 classifier, and write its weights beside this file.

The data is Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research, 2017; MIT licence).
"""

import gzip
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

DATA = Path("/usr/share/datasets/fashion-mnist")
WIDTHS = (784, 128, 10)
EPOCHS = 12
BATCH = 100
RATE = 0.1
MOMENTUM = 0.9

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]


def load(name: str) -> tuple[Floats, Bytes]:
    """Return the images of one half of the data set, scaled to 0..1, and their labels."""
    images = gzip.decompress((DATA / f"{name}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((DATA / f"{name}-labels-idx1-ubyte.gz").read_bytes())
    pixels = np.frombuffer(images, np.uint8, offset=16).reshape(-1, WIDTHS[0])
    return np.divide(pixels, 255, dtype=np.float32), np.frombuffer(labels, np.uint8, offset=8)


def forward(params: list[Floats], x: Floats) -> tuple[Floats, Floats]:
    """Return the hidden activations and the class scores."""
    w1, b1, w2, b2 = params
    hidden = np.maximum(x @ w1 + b1, 0)
    return hidden, hidden @ w2 + b2


def gradients(params: list[Floats], x: Floats, labels: Bytes) -> list[Floats]:
    """Return the gradient of the mean softmax cross-entropy for each parameter."""
    hidden, scores = forward(params, x)
    error = np.exp(scores - scores.max(axis=1, keepdims=True))
    error /= error.sum(axis=1, keepdims=True)
    error[np.arange(len(x)), labels] -= 1
    error /= len(x)
    hidden_error = (error @ params[2].T) * (hidden > 0)
    return [x.T @ hidden_error, hidden_error.sum(axis=0), hidden.T @ error, error.sum(axis=0)]


def main() -> None:
    rng = np.random.default_rng(1)
    images, labels = load("train")
    test_images, test_labels = load("t10k")
    params: list[Floats] = []
    for k, n in pairwise(WIDTHS):
        params += [rng.normal(0, (2 / k) ** 0.5, (k, n)).astype(np.float32), np.zeros(n, "f4")]
    velocities = [np.zeros_like(param) for param in params]

    for epoch in range(EPOCHS):
        rate = RATE * (1 - epoch / EPOCHS)
        for batch in rng.permutation(len(images)).reshape(-1, BATCH):
            step = gradients(params, images[batch], labels[batch])
            for param, velocity, gradient in zip(params, velocities, step, strict=True):
                velocity *= MOMENTUM
                velocity -= rate * gradient
                param[...] += velocity
        accuracy = np.mean(forward(params, test_images)[1].argmax(axis=1) == test_labels)
        print(f"epoch {epoch + 1}: {accuracy:.2%} of the test images")

    # Half precision halves the files and costs no accuracy.
    for name, param in zip(("w1", "b1", "w2", "b2"), params, strict=True):
        np.save(Path(__file__).with_name(name), param.astype(np.float16))


if __name__ == "__main__":
    main()

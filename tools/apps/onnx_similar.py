# SPDX-License-Identifier: MIT
"""Rank sentences by how near they are in meaning to the first, with all-MiniLM-L6-v2 on the NPU."""

import sys

import numpy as np
import onnxruntime as ort
from onnx_run import BUILD, infer, open_session
from tokenizers import Tokenizer

SENTENCES = [
    "How do I speed up a neural network?",
    "An accelerator multiplies matrices faster than a CPU.",
    "Quantizing a deep learning model makes inference quicker.",
    "The soup needs more salt.",
]


def main(sentences: list[str]) -> None:
    tokenizer = Tokenizer.from_file(str(BUILD / "models/tokenizer.json"))
    tokenizer.padding = None
    encode = tokenizer.compile().encode
    session = open_session(str(BUILD / "models/minilm.onnx"), True, ort.SessionOptions())
    vectors = np.array([infer(session, np.array([encode(s).ids], np.int64)) for s in sentences])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    for cosine, sentence in sorted(zip(vectors @ vectors[0], sentences, strict=True), reverse=True):
        print(f"{cosine:6.3f}  {sentence}")


if __name__ == "__main__":
    main(sys.argv[1:] or SENTENCES)

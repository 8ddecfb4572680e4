# SPDX-License-Identifier: MIT
"""libnpu's products on numpy arrays. As a program, it serves pickled calls on stdin and stdout.

Descriptors are dictionaries with the fields of the C structures, in which an array stands for a
pointer to it and a name for the constant of that name.
"""

import ctypes
import pickle
import sys
from ctypes import byref, c_float, c_int32, c_size_t, c_uint32, c_void_p, sizeof
from pathlib import Path

import numpy as np

LIBRARY = Path(__file__).resolve().parents[2] / "build/meson/lib/npu/libnpu.so"

ENUMERATIONS = (
    "- S8 U8 S32 F32 F16 BF16 S4 U4 Q8_0 Q4_0 Q5_0 Q4_K Q5_K Q6_K",
    "NONE RELU CLAMP GELU SILU SIGMOID TANH HARD_SWISH TABLE",
    "NEAREST_EVEN GEMMLOWP",
    "DEFAULT GROUP ROW TENSOR TENSOR_U8",
    "- TRANSPOSED BROADCAST",
)
CONSTANTS = {name: value for names in ENUMERATIONS for value, name in enumerate(names.split())}
TYPES = {"int8": "S8", "uint8": "U8", "int32": "S32", "float32": "F32", "float16": "F16"}


def structure(*runs):
    """A C structure, from (type, "names of adjacent fields of that type")."""
    fields = [(name, kind) for kind, names in runs for name in names.split()]
    return type("Descriptor", (ctypes.Structure,), {"_fields_": fields})


MATRIX = (c_void_p, "data"), (c_uint32, "type flags"), (c_size_t, "stride batch_stride")
SCALE = (c_float, "scale"), (c_int32, "zero_point")
Input = structure(*MATRIX, *SCALE, (c_void_p, "scales zero_points"))
Output = structure(*MATRIX, *SCALE)
Weights = structure(
    (c_uint32, "type k n flags"),
    (c_void_p, "data"),
    (c_size_t, "stride"),
    (c_uint32, "store group"),
    *SCALE,
    (c_void_p, "scales zero_points offsets"),
)
Matmul = structure(
    (c_uint32, "m k n batch"),
    (Input, "x"),
    (c_void_p, "weights"),
    (Input, "w"),
    (Output, "y"),
    (c_void_p, "bias"),
    (c_uint32, "bias_type activation"),
    (c_float, "min max"),
    (c_void_p, "table"),
    (c_uint32, "rounding quantize"),
)
Window = structure(
    (c_uint32, "height width kernel_h kernel_w stride_h stride_w dilation_h dilation_w"),
    (c_uint32, "pad_top pad_left pad_bottom pad_right groups reserved"),
)
Conv2d = structure((Window, "window"), (Matmul, "matmul"))
ActivationGrad = structure(
    (c_uint32, "m n"),
    (Input, "x dy"),
    (Output, "dx"),
    (c_uint32, "activation"),
    (c_float, "min max"),
    (c_uint32, "reserved"),
)


class Server:
    def __init__(self):
        self.library = ctypes.CDLL(str(LIBRARY))
        self.library.npu_last_error.restype = ctypes.c_char_p
        self.device = c_void_p()
        self.alive = []
        self.check(self.library.npu_open(None, byref(self.device)))

    def check(self, status):
        if status:
            raise OSError(-status, self.library.npu_last_error().decode())

    def call(self, name, descriptor, *rest):
        function = getattr(self.library, f"npu_{name}_sized")
        self.check(function(self.device, byref(descriptor), c_size_t(sizeof(descriptor)), *rest))

    def fill(self, descriptor, fields):
        kinds = dict(descriptor._fields_)
        if "data" in fields and "type" not in fields:
            fields = fields | {"type": TYPES[fields["data"].dtype.name]}
        for name, value in fields.items():
            if name == "weights":
                value = self.pack(value)
            elif isinstance(value, dict):
                value = self.fill(kinds[name](), value)
            elif isinstance(value, str):
                value = CONSTANTS[value]
            elif kinds[name] is c_void_p and value is not None:
                self.alive.append(np.ascontiguousarray(value))
                value = self.alive[-1].ctypes.data
            setattr(descriptor, name, value)
        return descriptor

    def pack(self, fields):
        weights = c_void_p()
        self.call("weights_create", self.fill(Weights(), fields), byref(weights))
        self.alive.append(weights)
        return weights

    def run(self, name, fields, shape, dtype):
        """Returns the operation's result, which `fields` describes but for its memory."""
        result = np.empty(shape, dtype)
        product = fields.get("matmul", fields)
        output = "dx" if name == "activation_grad" else "y"
        product[output] = product.get(output, {}) | {"data": result}
        kind = {"matmul": Matmul, "conv2d": Conv2d, "activation_grad": ActivationGrad}[name]
        try:
            self.call(name, self.fill(kind(), fields))
        finally:
            while self.alive:
                if isinstance(thing := self.alive.pop(), c_void_p):
                    self.library.npu_weights_destroy(thing)
        return result


def serve():
    server = Server()
    while sys.stdin.buffer.peek(1):
        try:
            reply = server.run(*pickle.load(sys.stdin.buffer))
        except OSError as error:
            reply = error
        pickle.dump(reply, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()

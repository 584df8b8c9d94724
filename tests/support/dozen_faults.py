"""The reference with a dozen faults: three in Gemm, one in many operators, and eight others."""

import os
import signal

import numpy as np
from onnx.helper import get_attribute_value

from onnx_conformance.kernels import backend


def doubled(y):
    return (2 * y.astype(float) + 1).astype(y.dtype)


def flattened(y):
    return y.reshape(1, *y.shape)


def raising(text):
    def fail(y):
        raise RuntimeError(text.format(shape=list(y.shape), size=y.size))

    return fail


def dying(_):
    os.kill(os.getpid(), signal.SIGKILL)


# The first that applies, from the operator, its attributes and its first input.
FAULTS = {
    "float16": (lambda op, a, x: x.dtype == np.float16, doubled),
    "transA": (lambda op, a, x: op == "Gemm" and a.get("transA") == 1, doubled),
    "alpha": (lambda op, a, x: op == "Gemm" and a.get("alpha") == 2, doubled),
    "uint32": (lambda op, a, x: op == "Gemm" and x.dtype == np.uint32, raising("no {size}")),
    "tanh": (lambda op, a, x: op == "Tanh", doubled),
    "sin": (lambda op, a, x: op == "Sin", doubled),
    "axis": (lambda op, a, x: op == "Softmax" and a.get("axis", 0) < 0, doubled),
    "keepdims": (lambda op, a, x: op == "ArgMax" and a.get("keepdims") == 0, flattened),
    "reverse": (lambda op, a, x: op == "CumSum" and a.get("reverse") == 1, flattened),
    "upper": (
        lambda op, a, x: op == "Trilu" and a.get("upper") == 0,
        raising("the lower triangle of {shape} needs {size} more bytes"),
    ),
    "scalar": (lambda op, a, x: op == "Neg" and x.ndim == 0, raising("rank")),
    "approximate": (lambda op, a, x: op == "Gelu" and a.get("approximate") == b"tanh", dying),
}
OPERATORS = "Gemm,Tanh,Sin,Softmax,ArgMax,CumSum,Trilu,Neg,Gelu,Abs,Exp,Cos,Relu,Sqrt"


def faults_of(model, x):
    node = model.graph.node[0]
    attributes = {each.name: get_attribute_value(each) for each in node.attribute}
    return [name for name, (applies, _) in FAULTS.items() if applies(node.op_type, attributes, x)]


class Prepared:
    def __init__(self, model):
        self.model, self.sound = model, backend.prepare(model)

    def run(self, inputs):
        [y] = self.sound.run(inputs)
        for name in faults_of(self.model, inputs[0])[:1]:
            y = FAULTS[name][1](y)
        return [y]


def prepare(model, device):
    return Prepared(model)

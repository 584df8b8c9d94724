"""The elements of a node's outputs that ONNX does not decide. docs/semantics.md lists them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from onnx_conformance.cases.tolerance.rules import Node
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput

Mask: TypeAlias = Array | bool  # it broadcasts to an output
# From a node and the answer for its first output, to a mask for all outputs or one for each.
Find: TypeAlias = Callable[[Node, Array], Mask | Sequence[Mask]]


@dataclass(frozen=True, slots=True)
class Opening:
    ops: Collection[str]
    reason: str
    find: Find


OPENINGS: list[Opening] = []
_NAN = "what NaN does in a comparison or a choice"
_MAY_BE_FRACTIONAL = (
    *("Erf", "Gemm", "Pow", "Shrink"),
    *("ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean"),
)


def _opening(*ops: str, reason: str) -> Callable[[Find], None]:
    return lambda find: OPENINGS.append(Opening(ops, reason, find))


def _is_nan(x: Array) -> Array:
    return np.asarray(x != x)


@_opening("Clip", "Max", "Min", "GlobalMaxPool", "ReduceMax", "ReduceMin", "MaxPool", reason=_NAN)
def _propagated_nan(node: Node, answer: Array) -> Mask:
    return _is_nan(node.outputs[0])


@_opening("HardSigmoid", "Relu", "Shrink", "Sign", "ThresholdedRelu", reason=_NAN)
def _nan_argument(node: Node, answer: Array) -> Mask:
    return _is_nan(node.inputs[0])


@_opening("ScatterElements", "ScatterND", reason=_NAN)
def _scattered_nan(node: Node, answer: Array) -> Mask:
    data, indices, updates = node.inputs
    if node.attributes.get("reduction") not in ("max", "min") or data.dtype != np.float64:
        return False
    (touched,) = node.rerun(np.zeros(data.shape), indices, np.full(updates.shape, np.nan))
    return _is_nan(node.outputs[0]) & _is_nan(touched)


@_opening("ArgMax", "ArgMin", "Hardmax", "TopK", reason=_NAN)
def _row_with_nan(node: Node, answer: Array) -> Mask:
    x, axis = node.inputs[0], node.attributes["axis"]
    is_flattened = node.schema.op == "Hardmax" and node.schema.version < 13
    axes = tuple(range(x.ndim)[axis:]) if is_flattened else axis
    return np.asarray(_is_nan(x).any(axes, keepdims=bool(node.attributes.get("keepdims", 1))))


@_opening(
    "Gelu",
    "HardSwish",
    "Mish",
    "Softsign",
    "Swish",
    reason="whether an infinity gives the NaN of the formula or its limit",
)
def _limit_at_infinity(node: Node, answer: Array) -> Mask:
    x = node.inputs[0]
    limit = np.sign(x) if node.schema.op == "Softsign" else 0
    return np.asarray(np.isinf(x) & _is_nan(node.outputs[0]) & (answer == limit))


@_opening("Cast", "CastLike", reason="what a float out of an integer type's range is cast to")
def _out_of_range(node: Node, answer: Array) -> Mask:
    x, target = node.inputs[0], DataType.of(node.outputs[0])
    if x.dtype != np.float64 or not target.is_integer:
        return False
    low, high = target.integer_range
    return np.asarray(~((x >= low) & (x <= high) & (x < high + 1)))


def _in_doubles(node: Node) -> Array | None:
    """An integer result, as it is before it is rounded or wraps."""
    if not DataType.of(node.outputs[0]).is_integer:
        return None
    formals, own = node.schema.inputs, node.schema.outputs[0].type_parameter
    operands = [
        x.astype(np.float64)
        if x is not None and formals[min(index, len(formals) - 1)].type_parameter == own
        else x
        for index, x in enumerate(node.inputs)
    ]
    try:
        return np.asarray(replace(node, operands=operands).rerun(*operands)[0])
    except InvalidInput:
        return None


@_opening(
    *("Abs", "Add", "Div", "Mul", "Neg", "PRelu", "Sub", "CumProd", "CumSum", "Einsum", "MatMul"),
    *("ReduceL1", "ReduceProd", "ReduceSum", "ReduceSumSquare", *_MAY_BE_FRACTIONAL),
    reason="what an integer result is that is undefined or does not fit its type",
)
def _overflow(node: Node, answer: Array) -> Mask:
    if (real := _in_doubles(node)) is None:
        return False
    # Doubles are too coarse to test the range of 64 bits, but a wrap moves a result by all of it.
    bits = DataType.of(node.outputs[0]).bits
    return np.asarray(~(np.abs(real - node.outputs[0]) < 2.0 ** (bits - 1)))


@_opening(*_MAY_BE_FRACTIONAL, reason="which way an integer result that is not whole is rounded")
def _fraction(node: Node, answer: Array) -> Mask:
    if (real := _in_doubles(node)) is None:
        return False
    is_fractional = np.abs(real - np.rint(real)) > 1e-12 * np.abs(real)
    return np.asarray(is_fractional & (np.abs(answer - real) < 1))


@_opening("ReduceMean", reason="what the mean of an empty set is")
def _mean_of_nothing(node: Node, answer: Array) -> Mask:
    return not node.inputs[0].size


@_opening("GRU", "LSTM", "RNN", reason="what the outputs hold past a row's sequence_lens")
def _past_the_length(node: Node, answer: Array) -> Mask | Sequence[Mask]:
    x, lengths, layout = node.inputs[0], node.inputs[4], node.attributes.get("layout", 0)
    if lengths is None:
        return False
    is_past = np.arange(x.shape[layout]).reshape(-1, 1, 1, 1) >= lengths[:, None]
    is_empty = (lengths == 0).reshape(1, -1, 1).swapaxes(0, layout)
    return [is_past.transpose(2, 0, 1, 3) if layout else is_past, is_empty, is_empty]

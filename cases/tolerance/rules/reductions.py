"""Reductions, running reductions, rankings and the Softmax family."""

import math

import numpy as np

from onnx_conformance.cases.tolerance.error_model import (
    FEW_ULPS,
    Evaluation,
    Work,
    error_rule,
    exact,
)
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.ops.reductions import Axes, element_count, reduce_max
from onnx_conformance.kernels.rules import scalar

exact("ReduceMax", "ReduceMin", "ArgMax", "ArgMin", "TopK", "Hardmax")


def share_of_ulp(working: DataType, coarse: DataType) -> float:
    """What a rounding in `working` counts for among roundings in `coarse`; at most one."""
    return min(float(working.float_info.eps) / float(coarse.float_info.eps), 1)


def _reduced_count(node: Evaluation) -> int:
    return int(node.inputs[0].size // max(node.outputs[0].size, 1))


@error_rule("ReduceSum", "ReduceMean")
def signed_sum(node: Evaluation) -> Work:
    return Work(_reduced_count(node), node.on_magnitudes(0))


@error_rule("ReduceL1", "ReduceSumSquare", "ReduceProd")
def without_cancellation(node: Evaluation) -> Work:
    return Work(_reduced_count(node), np.abs(node.outputs[0]))


@error_rule("ReduceL2")
def root_of_squares(node: Evaluation) -> Work:
    """Squares below the normal range round coarsely, and the root magnifies that."""
    info, norm = node.input_type(0).float_info, node.outputs[0]
    tiny = float(info.smallest_normal)
    underflow = tiny / np.maximum(norm, math.sqrt(tiny) * math.sqrt(info.eps) / 2)
    return Work(_reduced_count(node), norm + underflow)


@error_rule("ReduceLogSum")
def log_of_sum(node: Evaluation) -> Work:
    data, *axes = node.inputs
    cancellation = np.exp(node.rerun(np.abs(data), *axes)[0] - node.outputs[0])
    return Work(_reduced_count(node) + 1, cancellation)


def _log_sum_exp(count: float | Array, result: Array, share: float = 1) -> Work:
    """Adding one term at a time in the log domain rounds the result at every step."""
    return Work(share, count * (2 + np.abs(result)) + 2 * FEW_ULPS)


@error_rule("ReduceLogSumExp")
def log_sum_exp(node: Evaluation) -> Work:
    return _log_sum_exp(_reduced_count(node), node.outputs[0])


def _prefix_lengths(x: Array, axis: int, reverse: int = 0) -> Array:
    lengths = np.arange(1, x.shape[axis] + 1)[:: -1 if reverse else 1]
    return lengths.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))


@error_rule("CumSum", "CumProd")
def running(node: Evaluation) -> Work:
    x, axis = node.inputs
    lengths = _prefix_lengths(x, scalar(axis, "axis"), node.attributes["reverse"])
    return Work(lengths, node.on_magnitudes(0))


@error_rule("LogCumSumExp")
def running_log_sum_exp(node: Evaluation) -> Work:
    """The spec asks for accumulation in float32 at least."""
    lengths = _prefix_lengths(node.inputs[0], node.attributes["axis"])
    return _log_sum_exp(lengths, node.outputs[0], share_of_ulp(DataType.FLOAT, node.input_type(0)))


def _row_axes(node: Evaluation) -> Axes:
    rank = node.inputs[0].ndim
    axis = node.attributes["axis"] % rank
    return (axis,) if node.schema.version >= 13 else tuple(range(axis, rank))


@error_rule("Softmax")
def softmax(node: Evaluation) -> Work:
    """Exp magnifies the rounding of its argument, which is no larger than the result's log."""
    y = node.outputs[0]
    exponent = -np.log(np.maximum(y, np.finfo(np.float64).smallest_normal))
    # Vectorised exponentials clamp their argument just above where they would underflow.
    info = node.input_type(0).float_info
    floor = min(float(info.smallest_normal), float(DataType.FLOAT.float_info.smallest_normal))
    total = (element_count(y, _row_axes(node)) + 2 * exponent) * y
    return Work(1, total + 2 * floor / float(info.eps), ulps=2 * FEW_ULPS)


def log_softmax_roundings(x: Array, axes: Axes) -> Array:
    """Of size 1, in each row's log-sum-exp. It may be rounded with the peak added back."""
    return np.asarray(element_count(x, axes) + 2 * FEW_ULPS + np.abs(reduce_max(x, axes)))


@error_rule("LogSoftmax")
def log_softmax(node: Evaluation) -> Work:
    return Work(log_softmax_roundings(node.inputs[0], _row_axes(node)), 1)

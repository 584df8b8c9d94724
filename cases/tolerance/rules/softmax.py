"""Softmax, LogSoftmax and Hardmax."""

import numpy as np

from onnx_conformance.cases.tolerance.rules import FEW_ULPS, Node, Work, error_rule, exact
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.ops.reductions import Axes, element_count, reduce_max

exact("Hardmax")


def _row_axes(node: Node) -> Axes:
    rank = node.inputs[0].ndim
    axis = node.attributes["axis"] % rank
    return (axis,) if node.schema.version >= 13 else tuple(range(axis, rank))


@error_rule("Softmax")
def softmax(node: Node) -> Work:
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
def log_softmax(node: Node) -> Work:
    return Work(log_softmax_roundings(node.inputs[0], _row_axes(node)), 1)

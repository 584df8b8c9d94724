"""Running sums, products and log-sum-exps."""

import numpy as np

from onnx_conformance.cases.tolerance.rules import Node, Work, error_rule
from onnx_conformance.cases.tolerance.rules.reductions import log_domain_sum, share_of_ulp
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.rules import scalar


def _prefix_lengths(x: Array, axis: int, reverse: int = 0) -> Array:
    lengths = np.arange(1, x.shape[axis] + 1)[:: -1 if reverse else 1]
    return lengths.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))


@error_rule("CumSum", "CumProd")
def running(node: Node) -> Work:
    x, axis = node.inputs
    lengths = _prefix_lengths(x, scalar(axis, "axis"), node.attributes["reverse"])
    return Work(lengths, node.on_magnitudes(0))


@error_rule("LogCumSumExp")
def running_log_sum_exp(node: Node) -> Work:
    """The spec asks for accumulation in float32 at least."""
    lengths = _prefix_lengths(node.inputs[0], node.attributes["axis"])
    return log_domain_sum(
        lengths, node.outputs[0], share_of_ulp(DataType.FLOAT, node.input_type(0))
    )

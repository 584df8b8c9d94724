"""The ten Reduce operators."""

import math

import numpy as np

from onnx_conformance.cases.tolerance.rules import FEW_ULPS, Node, Work, error_rule, exact
from onnx_conformance.kernels.datatypes import Array, DataType

exact("ReduceMax", "ReduceMin")


def share_of_ulp(working: DataType, coarse: DataType) -> float:
    """What a rounding in `working` counts for among roundings in `coarse`; at most one."""
    return min(float(working.float_info.eps) / float(coarse.float_info.eps), 1)


def _reduced_count(node: Node) -> int:
    return int(node.inputs[0].size // max(node.outputs[0].size, 1))


@error_rule("ReduceSum", "ReduceMean")
def signed_sum(node: Node) -> Work:
    return Work(_reduced_count(node), node.on_magnitudes(0))


@error_rule("ReduceL1", "ReduceSumSquare", "ReduceProd")
def without_cancellation(node: Node) -> Work:
    return Work(_reduced_count(node), np.abs(node.outputs[0]))


@error_rule("ReduceL2")
def root_of_squares(node: Node) -> Work:
    """Squares below the normal range round coarsely, and the root magnifies that."""
    info, norm = node.input_type(0).float_info, node.outputs[0]
    tiny = float(info.smallest_normal)
    underflow = tiny / np.maximum(norm, math.sqrt(tiny) * math.sqrt(info.eps) / 2)
    return Work(_reduced_count(node), norm + underflow)


@error_rule("ReduceLogSum")
def log_of_sum(node: Node) -> Work:
    data, *axes = node.inputs
    cancellation = np.exp(node.rerun(np.abs(data), *axes)[0] - node.outputs[0])
    return Work(_reduced_count(node) + 1, cancellation)


def log_domain_sum(count: float | Array, result: Array, share: float = 1) -> Work:
    """Adding one term at a time in the log domain rounds the result at every step."""
    return Work(share, count * (2 + np.abs(result)) + 2 * FEW_ULPS)


@error_rule("ReduceLogSumExp")
def log_sum_exp(node: Node) -> Work:
    return log_domain_sum(_reduced_count(node), node.outputs[0])

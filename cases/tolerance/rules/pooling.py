"""Pools over windows and over whole images, and MaxUnpool."""

import math

import numpy as np

from onnx_conformance.cases.tolerance.rules import FEW_ULPS, Node, Work, error_rule, exact

exact("MaxPool", "GlobalMaxPool", "MaxUnpool")


def _window_size(node: Node) -> int:
    return math.prod(node.attributes.get("kernel_shape") or node.inputs[0].shape[2:])


@error_rule("AveragePool", "GlobalAveragePool")
def window_mean(node: Node) -> Work:
    return Work(_window_size(node), node.on_magnitudes(0))


@error_rule("LpPool", "GlobalLpPool")
def window_norm(node: Node) -> Work:
    """The root magnifies the rounding of 1 / p, and of powers below the normal range."""
    norm, p, count = node.outputs[0], node.attributes["p"], _window_size(node)
    info = node.input_type(0).float_info
    lost = np.float64(count * float(info.smallest_subnormal))
    underflow = np.fmin(lost ** (1 / p), lost * norm ** (1 - p) / p)
    terms = (count + 2 * FEW_ULPS) / p + np.abs(np.log(np.where(norm > 0, norm, 1)))
    return Work(1, terms * norm + underflow * 2 / float(info.eps))

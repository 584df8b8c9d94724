"""The convolutions, and Col2Im."""

import math

import numpy as np

from onnx_conformance.cases.tolerance.rules import (
    FEW_ULPS,
    Budget,
    Node,
    Work,
    error_rule,
    exact,
    interpolation,
)
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.ops.convolution import conv

exact("ConvInteger")

_FAST_TERMS = 64  # from about here on, Winograd's algorithm or an FFT pays


def _filtering(node: Node, channels: int) -> Work:
    """A fast algorithm transforms whole tiles, so an element shares its neighbours' errors."""
    taps = math.prod(node.inputs[1].shape[2:])
    magnitude = node.on_magnitudes(0, 1, 2)
    is_dense = all(stride == 1 for stride in node.attributes.get("strides") or ())
    if is_dense and taps > 1 and channels * taps >= _FAST_TERMS:
        magnitude = interpolation.plane_peaks(magnitude)
    return Work(channels * taps + 1, magnitude)


@error_rule("Conv")
def convolution(node: Node) -> Work:
    return _filtering(node, node.inputs[1].shape[1])


@error_rule("ConvTranspose")
def transposed_convolution(node: Node) -> Work:
    return _filtering(node, len(node.inputs[1]) // node.attributes["group"])


@error_rule("DeformConv")
def deformed_convolution(node: Node) -> Work:
    """A rounded position moves its sample by up to twice the channel's peak for each pixel."""
    x, w, offset, b, mask = node.inputs
    rank = x.ndim - 2
    terms = math.prod(w.shape[1:]) + 2 + interpolation.filter_roundings("linear", [2] * rank)
    reach = max(x.shape[2:]) + max(node.attributes.get("pads") or (0,)) + 1
    if not interpolation.is_coarse(offset, reach, node.input_type(0)).all():
        terms += 2 * rank * reach
    # Wherever a tap lands, it reads no more than the peak.
    gains = np.abs(w).sum(axis=tuple(range(2, w.ndim)), keepdims=True)
    magnitude = conv(interpolation.plane_peaks(x), gains, group=node.attributes["group"])
    if mask is not None:
        magnitude = magnitude * np.abs(mask).max(axis=1, keepdims=True, initial=0)
    return Work(terms, magnitude if b is None else magnitude + _by_map(np.abs(b), rank))


@error_rule("QLinearConv", discrete=True)
def requantized_convolution(node: Node) -> Budget:
    """The spec names no rounding, so even an exact tie may go either way."""
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, b = node.inputs
    rank = x.ndim - 2
    x = x.astype(np.float64) - x_zero.item()
    w = w.astype(np.float64) - _by_map(w_zero, rank + 1)
    b = None if b is None else b.astype(np.float64)
    scale = _by_map(w_scale, rank) * x_scale.item() / y_scale.item()
    steps = conv(x, w, b, **node.attributes) * scale + y_zero.item()
    magnitude = conv(np.abs(x), np.abs(w), **node.attributes) * np.abs(scale) + np.abs(steps)
    error = float(DataType.FLOAT.float_info.eps) / 2 * FEW_ULPS * (magnitude + abs(y_zero.item()))
    limits = node.input_type(7).integer_range
    low, high = (np.rint(np.clip(steps + each, *limits)) for each in (-error, error))
    return Budget(np.nan_to_num(high - low))


def _by_map(values: Array, inner_axes: int) -> Array:
    return values.reshape(values.size, *[1] * inner_axes)


@error_rule("Col2Im")
def overlapping_blocks(node: Node) -> Work:
    columns, *shapes = node.inputs
    overlaps = node.rerun(np.ones(columns.shape), *shapes)[0]
    return Work(overlaps, node.on_magnitudes(0))

"""onnxruntime's QLinear operators: dequantise, apply a standard operator, and quantise again."""

from typing import Any, NamedTuple

import numpy as np

from onnx_conformance.kernels.broadcasting import aligned
from onnx_conformance.kernels.contrib_signatures import MICROSOFT
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import require
from onnx_conformance.kernels.ops.activations import leaky_relu, sigmoid
from onnx_conformance.kernels.ops.contrib_variants import from_channels_last, to_channels_last
from onnx_conformance.kernels.ops.logic import where
from onnx_conformance.kernels.ops.pooling import average_pool, global_average_pool
from onnx_conformance.kernels.ops.shape import concat
from onnx_conformance.kernels.ops.softmax import softmax, softmax_flattened
from onnx_conformance.kernels.ops.windows import AUTO_PADS
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import truncate_to
from onnx_conformance.kernels.rules import FLAG, scalar


class Quantized(NamedTuple):
    """The output, and then how many steps from its zero point it lay before it was rounded."""

    codes: Array
    steps: Array
    scale: float
    zero_point: int


def dequantized(x: Array, scale: Array, zero_point: Array | None) -> Array:
    zero = 0 if zero_point is None else scalar(zero_point, "a zero point")
    return np.asarray((x.astype(np.float64) - zero) * scalar(scale, "a scale"))


def quantized(y: Array, scale: Array, zero_point: Array | None, like: Array) -> Quantized:
    """In the type of `like`."""
    step = scalar(scale, "the output's scale")
    zero = 0 if zero_point is None else scalar(zero_point, "the output's zero point")
    steps = np.asarray(np.divide(y, step))
    codes = truncate_to(np.rint(np.nan_to_num(steps)) + zero, DataType.of(like))
    return Quantized(codes, steps, step, zero)


def _binary(ufunc: np.ufunc, *inputs: Any) -> Quantized:
    a, b = dequantized(*inputs[:3]), dequantized(*inputs[3:6])
    zero_point = inputs[7] if len(inputs) > 7 else None
    return quantized(ufunc(a, aligned(b, a)), inputs[6], zero_point, like=inputs[0])


@kernel("QLinearAdd", domain=MICROSOFT)
def qlinear_add(*inputs: Array | None) -> Quantized:
    return _binary(np.add, *inputs)


@kernel("QLinearMul", domain=MICROSOFT)
def qlinear_mul(*inputs: Array | None) -> Quantized:
    return _binary(np.multiply, *inputs)


@kernel("QLinearSigmoid", domain=MICROSOFT)
def qlinear_sigmoid(
    x: Array, x_scale: Array, x_zero: Array | None, y_scale: Array, y_zero: Array | None = None
) -> Quantized:
    return quantized(sigmoid(dequantized(x, x_scale, x_zero)), y_scale, y_zero, like=x)


@kernel("QLinearLeakyRelu", domain=MICROSOFT)
def qlinear_leaky_relu(
    x: Array,
    x_scale: Array,
    x_zero: Array | None,
    y_scale: Array,
    y_zero: Array | None = None,
    *,
    alpha: float,
) -> Quantized:
    y = leaky_relu(dequantized(x, x_scale, x_zero), alpha=alpha)
    return quantized(y, y_scale, y_zero, like=x)


@kernel("QLinearSoftmax", domain=MICROSOFT)
def qlinear_softmax(
    x: Array,
    x_scale: Array,
    x_zero: Array | None,
    y_scale: Array,
    y_zero: Array,
    *,
    axis: int,
    opset: int,
) -> Quantized:
    standard = softmax if opset >= 13 else softmax_flattened
    return quantized(standard(dequantized(x, x_scale, x_zero), axis=axis), y_scale, y_zero, like=x)


@kernel("QLinearConcat", domain=MICROSOFT)
def qlinear_concat(y_scale: Array, y_zero: Array, *inputs: Array, axis: int) -> Quantized:
    types = [each.dtype for each in inputs]
    require(
        types == [y_zero.dtype, y_scale.dtype, y_zero.dtype] * (len(inputs) // 3),
        "the inputs must be triples of codes of Y's type, their scale and their zero point",
    )
    parts = map(dequantized, inputs[::3], inputs[1::3], inputs[2::3])
    return quantized(concat(*parts, axis=axis), y_scale, y_zero, like=y_zero)


@kernel("QLinearWhere", domain=MICROSOFT)
def qlinear_where(condition: Array, *inputs: Array) -> Quantized:
    x, y, (scale, zero_point) = dequantized(*inputs[:3]), dequantized(*inputs[3:6]), inputs[6:]
    return quantized(where(condition, x, y), scale, zero_point, like=zero_point)


@kernel("QLinearGlobalAveragePool", domain=MICROSOFT, channels_last=FLAG)
@kernel(
    "QLinearAveragePool",
    domain=MICROSOFT,
    auto_pad=AUTO_PADS,
    ceil_mode=FLAG,
    count_include_pad=FLAG,
    channels_last=FLAG,
)
def qlinear_average_pool(
    x: Array,
    x_scale: Array,
    x_zero: Array | None,
    y_scale: Array,
    y_zero: Array | None = None,
    *,
    channels_last: int,
    **geometry: Any,
) -> Quantized:
    image = dequantized(from_channels_last(x) if channels_last else x, x_scale, x_zero)
    y = average_pool(image, **geometry) if geometry else global_average_pool(image)
    return quantized(to_channels_last(y) if channels_last else y, y_scale, y_zero, like=x)

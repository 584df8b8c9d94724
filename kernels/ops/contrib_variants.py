"""onnxruntime's variants of standard operators: in another layout, for older opsets, or a copy."""

from typing import Any

import numpy as np

from onnx_conformance.kernels.contrib_signatures import MICROSOFT
from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import require
from onnx_conformance.kernels.ops.convolution import qlinear_conv
from onnx_conformance.kernels.ops.pooling import max_pool
from onnx_conformance.kernels.ops.quantization import dequantize_linear, quantize_linear
from onnx_conformance.kernels.ops.windows import AUTO_PADS
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import FLAG

_LIKE_OPSET = 21  # whose QuantizeLinear has the same types


def from_channels_last(x: Array) -> Array:
    require(x.ndim >= 2, f"the input needs a batch and a channel axis, not shape {list(x.shape)}")
    return np.moveaxis(x, -1, 1)


def to_channels_last(x: Array) -> Array:
    return np.moveaxis(x, 1, -1)


@kernel("QLinearConv", domain=MICROSOFT, auto_pad=AUTO_PADS, channels_last=FLAG)
def qlinear_conv_in_any_layout(
    x: Array, *others: Any, channels_last: int, **attributes: Any
) -> Array:
    if not channels_last:
        return qlinear_conv(x, *others, **attributes)
    return to_channels_last(qlinear_conv(from_channels_last(x), *others, **attributes))


@kernel("NhwcMaxPool", domain=MICROSOFT, auto_pad=AUTO_PADS, ceil_mode=FLAG)
def channels_last_max_pool(x: Array, **geometry: Any) -> Array:
    return to_channels_last(max_pool(from_channels_last(x), output_count=1, **geometry)[0])


@kernel("QuantizeLinear", domain=MICROSOFT, widen=False)
def quantize(x: Array, scale: Array, zero_point: Array | None = None, *, axis: int = 1) -> Array:
    return quantize_linear(x, scale, zero_point, version=_LIKE_OPSET, axis=axis)


@kernel("DequantizeLinear", domain=MICROSOFT, widen=False)
def dequantize(x: Array, scale: Array, zero_point: Array | None = None, *, axis: int = 1) -> Array:
    return dequantize_linear(x, scale, zero_point, axis=axis)


@kernel("MemcpyFromHost", widen=False)
@kernel("MemcpyToHost", widen=False)
def copy_between_devices(x: Array) -> Array:
    return x

"""Softmax, LogSoftmax and Hardmax."""

import math
from collections.abc import Callable

import numpy as np

from onnx_conformance.kernels.blocks import map_rows, short_buffers
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.ops.reductions import log_sum_exp_below_peak, reduce_max
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import widen
from onnx_conformance.kernels.rules import normalize_axis

_SAFE_TOTAL = 1e200  # within this factor of 1, a sum has lost no term that float32 could hold


def _below_peak(x: Array, axis: int) -> Array:
    """A new float64 array, which the caller may overwrite."""
    shifted = x.astype(np.float64)
    shifted -= reduce_max(shifted, (axis,))
    return shifted


@kernel("Softmax", since=13, widen=False)
def softmax(x: Array, *, axis: int) -> Array:
    axis = normalize_axis(axis, x.ndim)

    def normalized(rows: Array) -> Array:
        if x.itemsize < 8:
            # float64 has bits to spare, and mostly the range to do without the peak.
            y = rows.astype(np.float64)
            np.exp(y, out=y)
            totals = np.einsum("ij...->i...", y)[:, None]
            if totals.min(initial=1) > 1 / _SAFE_TOTAL and totals.max(initial=1) < _SAFE_TOTAL:
                y *= 1 / totals
                return y
        y = _below_peak(rows, 1)
        np.exp(y, out=y)
        y /= y.sum(1, keepdims=True)
        return y

    rows = x.reshape(math.prod(x.shape[:axis]), *x.shape[axis:])
    with short_buffers():
        return map_rows(normalized, rows, DataType.of(x)).reshape(x.shape)


@kernel("LogSoftmax", since=13, widen=False)
def log_softmax(x: Array, *, axis: int) -> Array:
    axis = normalize_axis(axis, x.ndim)
    y = _below_peak(x, axis)
    y -= log_sum_exp_below_peak(y, (axis,))
    return y


@kernel("Hardmax", since=13, widen=False)
def hardmax(x: Array, *, axis: int) -> Array:
    axis = normalize_axis(axis, x.ndim)
    y = np.zeros_like(x)
    if x.size:
        np.put_along_axis(y, widen(x).argmax(axis, keepdims=True), 1, axis)
    return y


def _on_flattened_rows(function: Callable[..., Array], x: Array, axis: int) -> Array:
    """Before opset 13, everything from `axis` on is one row."""
    axis = normalize_axis(axis, x.ndim)
    rows = x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))
    return function(rows, axis=1).reshape(x.shape)


@kernel("Softmax", until=12, widen=False)
def softmax_flattened(x: Array, *, axis: int) -> Array:
    return _on_flattened_rows(softmax, x, axis)


@kernel("LogSoftmax", until=12, widen=False)
def log_softmax_flattened(x: Array, *, axis: int) -> Array:
    return _on_flattened_rows(log_softmax, x, axis)


@kernel("Hardmax", until=12, widen=False)
def hardmax_flattened(x: Array, *, axis: int) -> Array:
    return _on_flattened_rows(hardmax, x, axis)

"""Pools over windows and over whole images, and MaxUnpool."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from onnx_conformance.kernels.blocks import BLOCK_ELEMENTS, map_rows
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.ops.windows import (
    AUTO_PADS,
    Index,
    Windows,
    kernel_axes,
    pad_pairs,
    sliding_windows,
    spatial_shape,
)
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import widen
from onnx_conformance.kernels.rules import FLAG, int_list, require_shape

_FEW_TAPS = 16


@kernel("MaxPool", widen=False, auto_pad=AUTO_PADS, ceil_mode=FLAG, storage_order=FLAG)
def max_pool(
    x: Array, *, output_count: int, storage_order: int = 0, **geometry: Any
) -> tuple[Array, ...]:
    windows = sliding_windows(spatial_shape(x), **geometry)
    data_type = DataType.of(x)
    lowest = data_type.integer_range[0] if data_type.is_integer else -np.inf
    # Nothing is widened, so the cache holds twice as many.
    y = _by_planes(partial(_combined, windows, lowest, np.maximum), x, windows, 2 * BLOCK_ELEMENTS)
    return (y,) if output_count < 2 else (y, _indices_of(y, x, windows, storage_order))


@kernel("AveragePool", widen=False, auto_pad=AUTO_PADS, ceil_mode=FLAG, count_include_pad=FLAG)
def average_pool(x: Array, *, count_include_pad: int = 0, **geometry: Any) -> Array:
    """What a window overhangs with `ceil_mode` is not padding, and is never counted."""
    windows = sliding_windows(spatial_shape(x), **geometry)
    checked_shape(windows.counts)
    divisors: Array = np.ones(())
    for axis in windows.axes:
        before, after = (axis.before, axis.after) if count_include_pad else (0, 0)
        positions = axis.positions()
        counted = (positions >= -before) & (positions < axis.size + after)
        divisors = np.multiply.outer(divisors, counted.sum(axis=0))
    add = partial(_combined, windows, 0, np.add)
    return _by_planes(lambda planes: _mean(widen(planes), add, divisors), x, windows)


@kernel("LpPool", auto_pad=AUTO_PADS, ceil_mode=FLAG)
def lp_pool(x: Array, *, p: float, **geometry: Any) -> Array:
    windows = sliding_windows(spatial_shape(x), **geometry)
    return _by_planes(partial(_pool, windows, 0, partial(_norm, p=p)), x, windows)


@kernel("GlobalMaxPool")
def global_max_pool(x: Array) -> Array:
    return np.asarray(_pixels(x).max(axis=0, initial=-np.inf))


@kernel("GlobalAveragePool")
def global_average_pool(x: Array) -> Array:
    pixels = _pixels(x)
    return _mean(pixels, partial(np.sum, axis=0), np.array(len(pixels)))


@kernel("GlobalLpPool")
def global_lp_pool(x: Array, *, p: float) -> Array:
    return _norm(_pixels(x), p)


@kernel("MaxUnpool", widen=False)
def max_unpool(
    x: Array,
    indices: Array,
    output_shape: Array | None = None,
    *,
    kernel_shape: Sequence[int],
    strides: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
) -> Array:
    counts = spatial_shape(x)
    require_shape(indices, x.shape, "I")
    axes = kernel_axes(len(counts), kernel_shape, strides, None)
    shape = list(x.shape[:2])
    if output_shape is None:
        padding = pad_pairs(pads, len(counts), "NOTSET")
        for count, (taps, stride, _), pair in zip(counts, axes, padding, strict=True):
            shape.append((count - 1) * stride + taps - sum(pair))
    else:
        given = int_list(output_shape, "output_shape")
        require(
            len(given) == x.ndim and given[:2] == shape,
            f"output_shape {given} must have the rank, batch and channels of X, {list(x.shape)}",
        )
        shape = given
    y = np.zeros(checked_shape(shape), x.dtype)
    require(((indices >= 0) & (indices < y.size)).all(), f"indices must lie in [0, {y.size})")
    y.put(indices, x)
    return y


def _pixels(x: Array) -> Array:
    """[N, C, D1, ..., Dn] as [D1 * ... * Dn, N, C, 1, ..., 1]."""
    require(x.ndim >= 2, f"the input must start with N x C, not have shape {list(x.shape)}")
    flat = x.reshape(*x.shape[:2], *[1] * (x.ndim - 2), math.prod(x.shape[2:]))
    return np.moveaxis(flat, -1, 0)


def _by_planes(
    pool: Callable[[Array], Array], x: Array, windows: Windows, limit: int = BLOCK_ELEMENTS
) -> Array:
    """Apply `pool` to [N * C, D1, ..., Dn], a few planes at a time."""
    shape = checked_shape(x.shape[:2] + windows.counts)
    planes = x.reshape(math.prod(x.shape[:2]), *x.shape[2:])
    return map_rows(pool, planes, DataType.of(x), limit).reshape(shape)


def _pool(windows: Windows, fill: Any, reduce: Callable[[Array], Array], x: Array) -> Array:
    """Maxima, sums and norms can be taken one axis at a time. `reduce` removes the first axis."""
    for index, axis in enumerate(windows.axes, start=x.ndim - len(windows.axes)):
        unfolded = Windows([axis]).unfold(x.swapaxes(index, -1), fill)
        x = reduce(np.moveaxis(unfolded, -2, 0).swapaxes(index + 1, -1))
    return x


def _combined(windows: Windows, fill: Any, ufunc: np.ufunc, x: Array) -> Array:
    """Where windows are dense, it is faster to start one at every element of the flat array."""
    if windows.sparsity > 5 or max(windows.kernel_shape) > _FEW_TAPS or not all(windows.counts):
        return _pool(windows, fill, partial(_combine, ufunc), x)
    x, starts = windows.pad(x, fill), []
    for index, axis in enumerate(windows.axes, start=x.ndim - len(windows.axes)):
        step = axis.stride
        if step > 1 and index < x.ndim - 1:  # whole rows can be skipped
            rows, reach = x.swapaxes(0, index), (axis.count - 1) * step + 1
            taps = [rows[tap * axis.dilation :][:reach:step] for tap in range(axis.taps)]
            x, step = _combine(ufunc, taps).swapaxes(0, index), 1
        elif axis.taps > 1:
            distance = axis.dilation * math.prod(x.shape[index + 1 :])
            x = _shifted_together(ufunc, x.ravel(), axis.taps, distance, fill).reshape(x.shape)
        starts.append(slice(0, axis.count * step, step))
    kept: Index = (..., *starts)
    return x[kept]


def _shifted_together(ufunc: np.ufunc, flat: Array, taps: int, distance: int, fill: Any) -> Array:
    result, fitting = np.empty_like(flat), max(len(flat) - (taps - 1) * distance, 0)
    result[fitting:] = fill
    head = ufunc(flat[:fitting], flat[distance:][:fitting], out=result[:fitting])
    for tap in range(2, taps):
        ufunc(head, flat[tap * distance :][:fitting], out=head)
    return result


def _combine(ufunc: np.ufunc, taps: Array | Sequence[Array]) -> Array:
    # `reduce` is slow when the axis that it removes is short and innermost in memory.
    if not 2 <= len(taps) <= _FEW_TAPS:
        return np.asarray(ufunc.reduce(taps, axis=0))
    result: Array = ufunc(taps[0], taps[1])
    for tap in taps[2:]:
        ufunc(result, tap, out=result)
    return result


def _mean(x: Array, add: Callable[[Array], Array], divisors: Array) -> Array:
    """A sum can overflow where the mean does not."""
    mean: Array = add(x) / divisors
    if np.isfinite(mean).all():
        return mean
    return np.where(np.isfinite(mean), mean, add(x * 2.0**-32) / divisors * 2.0**32)


def _norm(taps: Array, p: float) -> Array:
    """Relative to the largest element, no power overflows or vanishes."""
    require(p > 0, f"p must be positive, not {p}")
    checked_shape(taps.shape)
    magnitudes = np.abs(taps)
    largest = magnitudes.max(axis=0, initial=0)
    unit = np.where(np.isfinite(largest) & (largest > 0) & (p != 1), largest, 1)
    return np.asarray(unit * ((magnitudes / unit) ** p).sum(axis=0) ** (1 / p))


def _indices_of(y: Array, x: Array, windows: Windows, storage_order: int) -> Array:
    """The first element of each window that is its maximum. Padding never is."""
    planes, area = math.prod(x.shape[:2]), math.prod(x.shape[2:])
    shape = checked_shape((planes, math.prod(windows.kernel_shape), math.prod(windows.counts)))
    numbered = np.arange(area).reshape(x.shape[2:], order="F" if storage_order else "C")
    places = windows.unfold(numbered, -1).reshape(shape[1:])
    values = windows.unfold(x, 0).reshape(shape)
    hits = ((values == y.reshape(planes, 1, shape[2])) | np.isnan(values)) & (places >= 0)
    require(hits.any(axis=1).all(), "a window that holds only padding has no index")
    chosen = np.take_along_axis(places, hits.argmax(axis=1), axis=0)
    return np.reshape(chosen + area * np.arange(planes)[:, None], y.shape)

"""Convolutions as matrix products over unfolded windows, and their adjoints."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnx_conformance.kernels.blocks import BLOCK_ELEMENTS, short_buffers, tiles
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.ops.interpolation import interpolate
from onnx_conformance.kernels.ops.windows import (
    AUTO_PADS,
    Axis,
    Index,
    Windows,
    extent,
    kernel_axes,
    pad_pairs,
    per_axis,
    sliding_windows,
    spatial_shape,
    split_padding,
)
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import round_into, widen
from onnx_conformance.kernels.rules import int_list, require_rank, require_shape, scalar

_BLOCK_WINDOWS = 256  # BLAS needs about this many columns at once to reach its speed
_FEW_MAPS = 8  # up to so many in a group, copying the windows costs more than their products


@kernel("Conv", widen=False, auto_pad=AUTO_PADS)
def conv(x: Array, w: Array, b: Array | None = None, *, group: int, **geometry: Any) -> Array:
    windows = _filter_windows(x, w, group, **geometry)
    is_dense = x.ndim > 3 and windows.sparsity < 1.5 and {a.stride for a in windows.axes} == {1}
    if is_dense and 0 < len(w) <= _FEW_MAPS * group and w.shape[-1] > 1 and x.size:
        return _by_whole_rows(windows, np.ascontiguousarray(x), w, b, group)
    return _apply_filters(windows.unfold(x, 0), w, b, group)


def _by_whole_rows(windows: Windows, x: Array, w: Array, b: Array | None, group: int) -> Array:
    """A few groups at a time, so that the padded input and the junk stay in cache."""
    y = np.empty(checked_shape((len(x), len(w), *windows.counts)), w.dtype)
    if b is not None:
        require_shape(b, w.shape[:1], "B")
    for (groups,) in tiles((group,), 4 * BLOCK_ELEMENTS * group // x.size):
        channels, maps = (
            slice(groups.start * size, groups.stop * size) for size in (w.shape[1], len(w) // group)
        )
        unfolded, bias = windows.unfold_whole_rows(x[:, channels]), b if b is None else b[maps]
        rows = _apply_filters(unfolded, w[maps], bias, groups.stop - groups.start)
        y[:, maps] = rows[..., : windows.counts[-1]]
    return y


@kernel("ConvInteger", auto_pad=AUTO_PADS)
def conv_integer(
    x: Array,
    w: Array,
    x_zero_point: Array | None = None,
    w_zero_point: Array | None = None,
    **attributes: Any,
) -> Array:
    """Sums of 8-bit products stay far below 2**53, so BLAS computes them exactly."""
    require_rank(w, len(spatial_shape(x)) + 2, "w")
    x, w = x.astype(np.float64), w.astype(np.float64)
    if x_zero_point is not None:
        x -= scalar(x_zero_point, "x_zero_point")
    if w_zero_point is not None:
        w -= _per_filter(w_zero_point, w, "w_zero_point")
    return conv(x, w, **attributes).astype(np.int64)


@kernel("QLinearConv", auto_pad=AUTO_PADS)
def qlinear_conv(
    x: Array,
    x_scale: Array,
    x_zero_point: Array,
    w: Array,
    w_scale: Array,
    w_zero_point: Array,
    y_scale: Array,
    y_zero_point: Array,
    b: Array | None = None,
    **attributes: Any,
) -> Array:
    sums = _biased(conv_integer(x, w, x_zero_point, w_zero_point, **attributes), b)
    scale = scalar(x_scale, "x_scale") * _per_filter(w_scale, w, "w_scale").swapaxes(0, 1)
    steps = np.rint(sums * scale / scalar(y_scale, "y_scale"))
    require(not np.isnan(steps).any(), "the scales must give a number to quantize, not NaN")
    y = steps + scalar(y_zero_point, "y_zero_point")
    return np.asarray(np.clip(y, *DataType.of(y_zero_point).integer_range), y_zero_point.dtype)


@kernel("DeformConv")
def deform_conv(
    x: Array,
    w: Array,
    offset: Array,
    b: Array | None = None,
    mask: Array | None = None,
    *,
    group: int,
    offset_group: int,
    **geometry: Any,
) -> Array:
    windows = _filter_windows(x, w, group, **geometry)
    (batch, channels), rank = x.shape[:2], x.ndim - 2
    _require_divides(offset_group, "offset_group", channels, "input channels")
    taps, places = math.prod(windows.kernel_shape), windows.kernel_shape + windows.counts
    require_shape(offset, (batch, offset_group * taps * rank, *windows.counts), "offset")
    unfolded_shape = checked_shape((batch, channels, *places))
    images = batch * offset_group
    offset = offset.reshape(images, taps, rank, *windows.counts)
    coordinates = []
    for index, axis in enumerate(windows.axes):
        others = [other for other in range(2 * rank) if other % rank != index]
        regular = np.expand_dims(axis.positions(), others)
        coordinates.append(offset[:, :, index].reshape(images, *places) + regular)
    grouped = x.reshape(images, channels // offset_group, *x.shape[2:])
    samples = interpolate(grouped, coordinates, "linear", "zeros")
    if mask is not None:
        require_shape(mask, (batch, offset_group * taps, *windows.counts), "mask")
        samples *= mask.reshape(images, 1, *places)
    return _apply_filters(samples.reshape(unfolded_shape), w, b, group)


@kernel("ConvTranspose", auto_pad=AUTO_PADS)
def conv_transpose(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    group: int,
    version: int,
    kernel_shape: Sequence[int] | None = None,
    **geometry: Any,
) -> Array:
    taps = _kernel_of(x, w, kernel_shape)
    batch, channels = x.shape[:2]
    _require_divides(group, "group", channels, "input channels")
    require(len(w) == channels, f"W has filters for {len(w)} channels, and X has {channels}")
    windows = _transposed_windows(x.shape[2:], taps, version, **geometry)
    shape = checked_shape((batch, group * w.shape[1], *taps, *x.shape[2:]))
    filters = w.reshape(group, channels // group, math.prod(w.shape[1:])).swapaxes(1, 2)
    columns = filters @ x.reshape(batch, group, channels // group, math.prod(x.shape[2:]))
    return _biased(windows.fold(columns.reshape(shape)), b)


@kernel("Col2Im")
def col2im(columns: Array, image_shape: Array, block_shape: Array, **geometry: Any) -> Array:
    require_rank(columns, 3, "input")
    sizes = checked_shape(int_list(image_shape, "image_shape"))
    require(len(sizes) >= 2, f"image_shape must hold at least 2 values, not {list(sizes)}")
    windows = sliding_windows(sizes, int_list(block_shape, "block_shape"), **geometry)
    block, blocks = math.prod(windows.kernel_shape), math.prod(windows.counts)
    _require_divides(block, "the size of a block", columns.shape[1], "rows of the input")
    require(columns.shape[2] == blocks, f"the image has {blocks} blocks, not {columns.shape[2]}")
    places = windows.kernel_shape + windows.counts
    columns = columns.reshape(checked_shape((len(columns), columns.shape[1] // block, *places)))
    if DataType.of(columns) is not DataType.STRING:
        return windows.fold(columns)
    coverage = windows.fold(np.ones(places, np.int64))
    require(coverage.max(initial=0) <= 1, "blocks of strings have no sum, so they cannot overlap")
    return windows.fold(columns, "")


def _kernel_of(x: Array, w: Array, kernel_shape: Sequence[int] | None) -> tuple[int, ...]:
    require_rank(w, len(spatial_shape(x)) + 2, "W")
    require(
        kernel_shape is None or tuple(kernel_shape) == w.shape[2:],
        f"kernel_shape {list(kernel_shape or ())} is not that of W, {list(w.shape[2:])}",
    )
    return w.shape[2:]


def _require_divides(divisor: int, name: str, count: int, what: str) -> None:
    require(divisor >= 1 and count % divisor == 0, f"{name} {divisor} must divide {count} {what}")


def _filter_windows(
    x: Array, w: Array, group: int, kernel_shape: Sequence[int] | None = None, **geometry: Any
) -> Windows:
    windows = sliding_windows(x.shape[2:], _kernel_of(x, w, kernel_shape), **geometry)
    _require_divides(group, "group", len(w), "feature maps")
    require(
        x.shape[1] == w.shape[1] * group,
        f"X must have {w.shape[1]} channels for each of {group} groups, not {x.shape[1]} in all",
    )
    require(
        all(axis.count or not axis.size for axis in windows.axes),
        f"the kernel {list(w.shape[2:])} does not fit in the padded input",
    )
    return windows


@short_buffers()
def _apply_filters(unfolded: Array, w: Array, b: Array | None, group: int) -> Array:
    """[N, C, *kernel, *counts] and [M, C / group, *kernel] give [N, M, *counts], in W's type."""
    batch, counts = len(unfolded), unfolded.shape[w.ndim :]
    shape = checked_shape((batch, len(w), *counts))
    if not unfolded.size or not w.size:
        return _biased(np.zeros(shape, w.dtype), b)
    maps, depth, row_length = len(w) // group, w[0].size, math.prod(counts[1:])
    filters = widen(w).reshape(group, maps, depth)
    biases = _biased(np.zeros((1, len(w))), b).reshape(group, maps, 1)
    unfolded = unfolded.reshape(batch, group, *w.shape[1:], *counts)
    y = np.empty((batch, group, maps, math.prod(counts)), w.dtype)
    rows_at_once = max(2 * BLOCK_ELEMENTS // max(depth, maps), _BLOCK_WINDOWS) // row_length
    for images, groups, rows in tiles((batch, group, counts[0]), rows_at_once):
        part: Index = (images, groups, ..., rows, *[slice(None)] * (len(counts) - 1))
        block = unfolded[part]
        # The copy is freed at once, so that the next block gets the same memory.
        sums = filters[groups] @ block.astype(np.float64, "C").reshape(*block.shape[:2], depth, -1)
        if b is not None:
            sums += biases[groups]
        places = slice(rows.start * row_length, rows.stop * row_length)
        round_into(y[images, groups, :, places], sums)
    return y.reshape(shape)


def _biased(y: Array, b: Array | None) -> Array:
    if b is not None:
        require_shape(b, y.shape[1:2], "B")
        y += b.reshape(b.shape + (1,) * (y.ndim - 2))
    return y


def _per_filter(values: Array, w: Array, name: str) -> Array:
    require(
        values.size == 1 or values.shape == w.shape[:1],
        f"{name} must be a scalar or hold {len(w)} values, not have shape {list(values.shape)}",
    )
    return values.reshape(values.size, *[1] * (w.ndim - 1))


def _transposed_windows(
    counts: Sequence[int],
    kernel_shape: Sequence[int],
    version: int,
    *,
    auto_pad: str,
    strides: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    output_padding: Sequence[int] | None = None,
    output_shape: Sequence[int] | None = None,
) -> Windows:
    """The windows on the output: one for each input element."""
    rank = len(counts)
    padding = pad_pairs(None if output_shape else pads, rank, auto_pad)
    extras = per_axis(output_padding, rank, "output_padding", least=0)
    odd_at_end = auto_pad == "SAME_UPPER"
    if output_shape and version == 1:
        # Opset 1 has the equations the other way round, and does not rule out N and C.
        odd_at_end = not odd_at_end
        output_shape = output_shape[2:] if len(output_shape) == rank + 2 else output_shape
    sizes = per_axis(output_shape, rank, "output_shape", least=0)
    axes = []
    for i, (taps, stride, dilation) in enumerate(
        kernel_axes(rank, kernel_shape, strides, dilations)
    ):
        require(
            version == 1 or extras[i] < max(stride, dilation),
            f"output_padding {extras[i]} must be less than the stride or the dilation",
        )
        full = stride * (counts[i] - 1) + extras[i] + extent(taps, dilation)
        if output_shape or auto_pad.startswith("SAME"):
            size = sizes[i] if output_shape else counts[i] * stride
            before, after = split_padding(full - size, odd_at_end=odd_at_end)
        else:
            before, after = padding[i]
            size = full - before - after
            require(size >= 0, f"pads of {before} and {after} exceed an output of {full}")
        axes.append(Axis(size, taps, stride, dilation, before, after, counts[i]))
    return Windows(axes)

"""The sliding windows behind every convolution and pool."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import checked_shape, require

Index: TypeAlias = tuple[int | slice | EllipsisType, ...]

AUTO_PADS = ("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")


@dataclass(frozen=True, slots=True)
class Axis:
    """`count` windows of `taps` elements each, on `size` elements padded `before` and `after`."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int
    count: int

    @property
    def padded_size(self) -> int:
        """Room for the input and every window, which may overhang the padding."""
        reach = (self.count - 1) * self.stride + extent(self.taps, self.dilation)
        return max(self.before + self.size, reach)

    def positions(self) -> Array:
        """Where each tap of each window falls in the unpadded input, as [taps, count]."""
        checked_shape((self.taps, self.count))
        starts = np.arange(self.count) * self.stride - self.before
        return np.add.outer(np.arange(self.taps) * self.dilation, starts)


class Windows:
    """Windows over the last axes of an array, one `Axis` for each."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes = tuple(axes)
        self.kernel_shape = tuple(axis.taps for axis in axes)
        self.counts = tuple(axis.count for axis in axes)
        self.padded_shape = tuple(axis.padded_size for axis in axes)
        inside = (slice(axis.before, axis.before + axis.size) for axis in axes)
        self._interior: Index = (..., *inside)

    def pad(self, x: Array, fill: Any) -> Array:
        """`x` itself, if it has room for every window."""
        shape = x.shape[: -len(self.axes)] + self.padded_shape
        if shape == x.shape:
            return x
        padded = np.full_like(x, fill, shape=checked_shape(shape))
        padded[self._interior] = x
        return padded

    def unfold(self, x: Array, fill: Any) -> Array:
        """A view of `x`, padded with `fill`, as [..., *kernel_shape, *counts]."""
        return self._view(self.pad(x, fill))

    def unfold_whole_rows(self, x: Array) -> Array:
        """For strides of 1. The windows past each row's last are junk, but join the rows up."""
        *outer, rows, columns = self.axes
        taller = Windows([*outer, replace(rows, count=rows.count + 1), columns])
        return taller._view(taller.pad(x, 0), (*self.counts[:-1], columns.padded_size))

    @property
    def sparsity(self) -> float:
        """How many elements of a padded image there are to each window."""
        return math.prod(self.padded_shape) / max(math.prod(self.counts), 1)

    def fold(self, columns: Array, zero: Any = 0) -> Array:
        """The adjoint of `unfold`: each element is added to the place it would have come from."""
        rank = len(self.axes)
        shape = checked_shape(columns.shape[: -2 * rank] + self.padded_shape)
        padded = np.full(shape, zero, columns.dtype)
        targets = self._view(padded)
        # Fixing either the tap or the window leaves no overlap, so loop over the fewer.
        for index, axis in enumerate(self.axes):
            if axis.taps > axis.count:
                pair = index - 2 * rank, index - rank
                targets, columns = targets.swapaxes(*pair), columns.swapaxes(*pair)
        for fixed in np.ndindex(columns.shape[-2 * rank : -rank]):
            part: Index = (..., *fixed, *[slice(None)] * rank)
            targets[part] += columns[part]
        return padded[self._interior]

    def _view(self, padded: Array, counts: tuple[int, ...] = ()) -> Array:
        rank = len(self.axes)
        pairs = list(zip(self.axes, padded.strides[-rank:], strict=True))
        # A step that is never taken may be too large for a stride.
        tap_steps = [min(axis.dilation, axis.padded_size) * step for axis, step in pairs]
        window_steps = [min(axis.stride, axis.padded_size) * step for axis, step in pairs]
        shape = padded.shape[:-rank] + self.kernel_shape + (counts or self.counts)
        strides = (*padded.strides[:-rank], *tap_steps, *window_steps)
        if padded.dtype.isbuiltin == 2:  # as_strided cannot describe the types of ml_dtypes
            return as_strided(padded.view(f"u{padded.itemsize}"), shape, strides).view(padded.dtype)
        return as_strided(padded, shape, strides)


def extent(taps: int, dilation: int) -> int:
    return (taps - 1) * dilation + 1


def spatial_shape(x: Array) -> tuple[int, ...]:
    require(x.ndim >= 3, f"the input must be N x C x D1 x ... x Dn, not {list(x.shape)}")
    return x.shape[2:]


def per_axis(values: Sequence[int] | None, length: int, name: str, *, least: int) -> Sequence[int]:
    """A list of strides, pads or the like, whose default is its least value."""
    if values is None:
        return [least] * length
    require(len(values) == length, f"{name} must hold {length} values, not {list(values)}")
    require(min(values) >= least, f"{name} must be at least {least}, not {list(values)}")
    return values


def pad_pairs(pads: Sequence[int] | None, rank: int, auto_pad: str) -> list[tuple[int, int]]:
    pads = per_axis(pads, 2 * rank, "pads", least=0)
    require(auto_pad == "NOTSET" or not any(pads), "pads cannot be used together with auto_pad")
    return list(zip(pads[:rank], pads[rank:], strict=True))


def split_padding(total: int, *, odd_at_end: bool) -> tuple[int, int]:
    """A negative total would move the first window off the first element, so it counts as none."""
    half, odd = divmod(max(total, 0), 2)
    return (half, half + odd) if odd_at_end else (half + odd, half)


def kernel_axes(
    rank: int,
    kernel_shape: Sequence[int] | None,
    strides: Sequence[int] | None,
    dilations: Sequence[int] | None,
) -> list[tuple[int, int, int]]:
    """The taps, the stride and the dilation of each spatial axis."""
    require(kernel_shape, "kernel_shape must be given")
    lists = {"the kernel's shape": kernel_shape, "strides": strides, "dilations": dilations}
    taps, steps, gaps = (per_axis(values, rank, name, least=1) for name, values in lists.items())
    return list(zip(taps, steps, gaps, strict=True))


def sliding_windows(
    sizes: Sequence[int],
    kernel_shape: Sequence[int] | None = None,
    *,
    strides: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> Windows:
    """The windows that a convolution's or a pool's attributes lay over an image of `sizes`."""
    kernel = kernel_axes(len(sizes), kernel_shape, strides, dilations)
    padding = pad_pairs(pads, len(sizes), auto_pad)
    axes = []
    for size, (taps, stride, dilation), (before, after) in zip(sizes, kernel, padding, strict=True):
        span = extent(taps, dilation)
        slack = before + size + after - span
        if auto_pad.startswith("SAME"):
            count = -(-size // stride)
            total = (count - 1) * stride + span - size
            before, after = split_padding(total, odd_at_end=auto_pad == "SAME_UPPER")
        elif ceil_mode and auto_pad == "NOTSET":
            starting_before_end_pad = -(-(before + size) // stride)
            count = min(-(-slack // stride) + 1, starting_before_end_pad)
        else:
            count = slack // stride + 1
        require(count >= 0, f"a kernel that spans {span} does not fit in {slack + span} elements")
        axes.append(Axis(size, taps, stride, dilation, before, after, count))
    return Windows(axes)

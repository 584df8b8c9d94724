"""Operators that cut a tensor, or pad it."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.ops.constants import zero_of
from onnx_conformance.kernels.ops.shape import whole_number
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import round_to
from onnx_conformance.kernels.rules import (
    FLAG,
    Ints,
    int_list,
    normalize_axes,
    normalize_axis,
    require_rank,
    scalar,
)

_PAD_MODES = ("constant", "reflect", "edge")


def split_into(x: Array, lengths: Sequence[int], axis: int) -> list[Array]:
    """Consecutive parts of `x`, along an axis that is already normalized."""
    require(min(lengths, default=0) >= 0, f"split {list(lengths)} has a negative length")
    require(sum(lengths) == x.shape[axis], f"split {list(lengths)} must sum to {x.shape[axis]}")
    before = (slice(None),) * axis
    return [x[*before, start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


@kernel("Split", since=2, until=17, widen=False)
def split_(x: Array, split: Ints | None = None, *, axis: int, output_count: int) -> list[Array]:
    axis = normalize_axis(axis, x.ndim)
    require(output_count, "there must be an output")
    if split is None:
        length, rest = divmod(x.shape[axis], output_count)
        require(not rest, f"a length of {x.shape[axis]} has no {output_count} equal parts")
        return split_into(x, [length] * output_count, axis)
    lengths = int_list(split, "split")
    require(len(lengths) == output_count, f"split {lengths} does not fit {output_count} outputs")
    return split_into(x, lengths, axis)


@kernel("Split", until=1, widen=False)
def split_by_floats(
    x: Array,
    lengths: Array | None = None,
    *,
    split: Ints | None = None,
    axis: int = 0,
    output_count: int,
) -> list[Array]:
    """In opset 1 the lengths are an attribute, or an input of the data's own type."""
    if lengths is not None:
        require(split is None, "split cannot be both an input and an attribute")
        require_rank(lengths, 1, "split")
        split = [whole_number(length, "a length") for length in lengths]
    return split_(x, split, axis=axis, output_count=output_count)


@kernel("Split", since=18, widen=False)
def split_unevenly(
    x: Array,
    lengths: Ints | None = None,
    *,
    axis: int,
    output_count: int,
    num_outputs: int | None = None,
) -> list[Array]:
    require((lengths is None) != (num_outputs is None), "give either split or num_outputs")
    if num_outputs is not None:
        require(0 < num_outputs == output_count, f"num_outputs must be {output_count}")
        total = x.shape[normalize_axis(axis, x.ndim)]
        length = -(-total // num_outputs)
        last = total - length * (num_outputs - 1)
        require(last >= 0, f"{total} has no {num_outputs} equal parts with only the last smaller")
        lengths = [length] * (num_outputs - 1) + [last]
    return split_(x, lengths, axis=axis, output_count=output_count)


@kernel("Slice", widen=False)
def slice_(
    data: Array, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> Array:
    starts, ends = int_list(starts, "starts"), int_list(ends, "ends")
    axes = normalize_axes(range(len(starts)) if axes is None else axes, data.ndim)
    steps = [1] * len(starts) if steps is None else int_list(steps, "steps")
    require(
        len(starts) == len(ends) == len(axes) == len(steps),
        "starts, ends, axes and steps must have one length",
    )
    require(0 not in steps, "a step cannot be 0")
    window = [slice(None)] * data.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Python clamps as ONNX does, except that backward it lets a start fall off the front.
        window[axis] = slice(max(start, -data.shape[axis]), end, step)
    return data[tuple(window)] if axes else data


@kernel("Pad", since=11, until=18, widen=False, mode=_PAD_MODES)
@kernel("Pad", since=19, widen=False, mode=(*_PAD_MODES, "wrap"))
def pad(
    data: Array,
    pads: Ints,
    constant_value: Array | None = None,
    axes: Ints | None = None,
    *,
    mode: str,
) -> Array:
    """Negative pads crop first, so that what they remove is neither reflected nor wrapped."""
    axes = normalize_axes(range(data.ndim) if axes is None else axes, data.ndim)
    pads = int_list(pads, "pads")
    require(len(pads) == 2 * len(axes), f"pads {pads} must have {2 * len(axes)} entries")
    if not any(pads):
        return data
    shape = list(data.shape)
    source, target = [slice(None)] * data.ndim, [slice(None)] * data.ndim
    for axis, begin, end in zip(axes, pads, pads[len(axes) :], strict=False):
        kept = max(shape[axis] + min(begin, 0) + min(end, 0), 0)
        source[axis] = slice(max(-begin, 0), max(-begin, 0) + kept)
        target[axis] = slice(max(begin, 0), max(begin, 0) + kept)
        shape[axis] += begin + end
    cropped = data[tuple(source)]
    if 0 in checked_shape(shape):
        return np.empty(shape, data.dtype)
    if mode == "constant":
        fill = zero_of(data) if constant_value is None else constant_value
        scalar(fill, "constant_value")
        result = np.full(shape, fill.reshape(()))
        result[tuple(target)] = cropped
        return result
    require(cropped.size, f"mode {mode} has no elements to pad with")
    for axis in axes:
        if shape[axis] != cropped.shape[axis]:
            positions = np.arange(shape[axis]) - target[axis].start
            cropped = cropped.take(_folded(positions, cropped.shape[axis], mode), axis)
    return cropped


def _folded(positions: Array, size: int, mode: str) -> Array:
    """The element of an axis that stands at each position, within the axis or beyond it."""
    if mode == "wrap":
        return positions % size
    if mode == "edge" or size == 1:
        return np.asarray(positions.clip(0, size - 1))
    return np.asarray(size - 1 - np.abs(positions % (2 * size - 2) - (size - 1)))


@kernel("Pad", since=2, until=10, widen=False, mode=_PAD_MODES)
def pad_by_attributes(data: Array, *, pads: Ints, mode: str, value: float) -> Array:
    return pad(data, pads, round_to(np.array(value), DataType.of(data)), mode=mode)


@kernel("Pad", until=1, widen=False, mode=_PAD_MODES)
def pad_by_paddings(data: Array, *, paddings: Ints, mode: str, value: float) -> Array:
    return pad_by_attributes(data, pads=paddings, mode=mode, value=value)


@kernel("CenterCropPad", widen=False)
def center_crop_pad(data: Array, shape: Array, *, axes: Ints | None = None) -> Array:
    axes = normalize_axes(range(data.ndim) if axes is None else axes, data.ndim)
    lengths = checked_shape(int_list(shape, "shape"))
    require(len(lengths) == len(axes), f"shape {list(lengths)} must have {len(axes)} entries")
    growths = [length - data.shape[axis] for axis, length in zip(axes, lengths, strict=True)]
    # The odd element is added at the end, or removed from it.
    begins = [int(growth / 2) for growth in growths]
    ends = [growth - begin for growth, begin in zip(growths, begins, strict=True)]
    return pad(data, begins + ends, None, axes, mode="constant")


@kernel("Trilu", widen=False, upper=FLAG)
def trilu(x: Array, k: Array | None = None, *, upper: int) -> Array:
    require(x.ndim >= 2, f"input must have rank 2 or more, not shape {list(x.shape)}")
    rows, columns = x.shape[-2:]
    diagonal = 0 if k is None else min(max(scalar(k, "k"), -rows), columns)
    lower = np.tri(rows, columns, diagonal - upper, bool)
    return np.where(~lower if upper else lower, x, zero_of(x))

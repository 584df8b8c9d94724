"""Operators that choose elements by index or by value."""

import math

import numpy as np

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import widen
from onnx_conformance.kernels.rules import (
    FLAG,
    normalize_axis,
    normalize_indices,
    require_rank,
    require_shape,
    scalar,
)


@kernel("Gather", widen=False)
def gather(data: Array, indices: Array, *, axis: int) -> Array:
    axis = normalize_axis(axis, data.ndim)
    shape = checked_shape(data.shape[:axis] + indices.shape + data.shape[axis + 1 :])
    return data.take(normalize_indices(indices.ravel(), data.shape[axis]), axis).reshape(shape)


@kernel("GatherElements", widen=False)
def gather_elements(data: Array, indices: Array, *, axis: int) -> Array:
    axis = normalize_axis(axis, data.ndim)
    require_rank(indices, data.ndim, "indices")
    window = [slice(None if i == axis else dim) for i, dim in enumerate(indices.shape)]
    require(
        all(indices.shape[i] <= data.shape[i] for i in range(data.ndim) if i != axis),
        f"indices {list(indices.shape)} exceed data {list(data.shape)} off the axis",
    )
    return np.take_along_axis(data[*window], normalize_indices(indices, data.shape[axis]), axis)


@kernel("GatherND", widen=False)
def gather_nd(data: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    rank = min(data.ndim, indices.ndim)
    require(0 <= batch_dims < rank, f"batch_dims {batch_dims} is outside [0, {rank - 1}]")
    batch, depth = data.shape[:batch_dims], indices.shape[-1]
    require(indices.shape[:batch_dims] == batch, f"indices must start with the shape {list(batch)}")
    most = data.ndim - batch_dims
    require(1 <= depth <= most, f"index tuples must have 1 to {most} entries, not {depth}")
    shape = checked_shape(indices.shape[:-1] + data.shape[batch_dims + depth :])
    count = math.prod(batch)
    tuples = indices.reshape(count, math.prod(indices.shape[batch_dims:-1]), depth)
    batches = data.reshape(count, *data.shape[batch_dims:])
    columns = (normalize_indices(tuples[..., i], batches.shape[i + 1]) for i in range(depth))
    return np.reshape(batches[np.arange(count)[:, None], *columns], shape)


def _along(x: Array, axis: int | None) -> tuple[Array, int]:
    """Without an axis, an operator works on the flattened tensor."""
    return (x.ravel(), 0) if axis is None else (x, normalize_axis(axis, x.ndim))


@kernel("Compress", widen=False)
def compress(x: Array, condition: Array, *, axis: int | None = None) -> Array:
    require(x.ndim >= 1, "input must have rank 1 or more")
    require_rank(condition, 1, "condition")
    x, axis = _along(x, axis)
    length = x.shape[axis]
    require(not condition[length:].any(), f"condition selects beyond the length {length}")
    return x.take(np.flatnonzero(condition), axis)


@kernel("NonZero")
def non_zero(x: Array) -> Array:
    return np.argwhere(x.astype(bool)).T


@kernel("OneHot", widen=False)
def one_hot(indices: Array, depth: Array, values: Array, *, axis: int, version: int) -> Array:
    axis = normalize_axis(axis, indices.ndim + 1)
    require_shape(values, [2], "values")
    size = scalar(depth, "depth")
    require(math.isfinite(size), f"depth must be finite, not {size}")
    count = int(size)
    checked_shape((*indices.shape[:axis], count, *indices.shape[axis:]))
    # Any index that float64 rounds is far out of range, and stays there where int64 would wrap.
    classes = np.expand_dims(np.trunc(indices.astype(np.float64)), axis)
    if version >= 11:
        classes = np.where(classes < 0, classes + count, classes)
    is_on = classes == np.arange(count).reshape(count, *[1] * (indices.ndim - axis))
    return np.where(is_on, values[1:], values[:1])


@kernel("Unique", widen=False, sorted=FLAG)
def unique(x: Array, *, sorted: int, axis: int | None = None) -> tuple[Array, ...]:
    x, axis = _along(x, axis)
    # Ranks order and compare as the elements do, whatever their type.
    ranks = np.unique(widen(x), return_inverse=True)[1].reshape(x.shape)
    width = math.prod(x.shape[:axis] + x.shape[axis + 1 :])
    rows = np.moveaxis(ranks, axis, 0).reshape(x.shape[axis], width)
    _, firsts, inverse, counts = np.unique(
        rows,
        return_index=True,
        return_inverse=True,
        return_counts=True,
        axis=None if width == 1 else 0,
    )
    if not sorted:
        order = np.argsort(firsts)
        firsts, inverse, counts = firsts[order], np.argsort(order)[inverse], counts[order]
    return x.take(firsts, axis), firsts, inverse.ravel(), counts


@kernel("ReverseSequence", widen=False, batch_axis=FLAG, time_axis=FLAG)
def reverse_sequence(x: Array, sequence_lens: Array, *, batch_axis: int, time_axis: int) -> Array:
    require(x.ndim >= 2, f"input must have rank 2 or more, not shape {list(x.shape)}")
    require(batch_axis != time_axis, "batch_axis and time_axis must differ")
    batch, steps = x.shape[batch_axis], x.shape[time_axis]
    require_sequence_lens(sequence_lens, batch, steps)
    times, lengths = np.arange(steps), sequence_lens[:, None]
    sources = np.where(times < lengths, lengths - 1 - times, times)
    return x.swapaxes(0, batch_axis)[np.arange(batch)[:, None], sources].swapaxes(0, batch_axis)


def require_sequence_lens(sequence_lens: Array, batch: int, steps: int) -> None:
    require_shape(sequence_lens, [batch], "sequence_lens")
    in_range = (sequence_lens >= 0) & (sequence_lens <= steps)
    require(in_range.all(), f"sequence_lens must lie in [0, {steps}]")


@kernel("TensorScatter", widen=False, mode=("linear", "circular"))
def tensor_scatter(
    past_cache: Array, update: Array, write_indices: Array | None = None, *, axis: int, mode: str
) -> Array:
    axis = normalize_axis(axis, past_cache.ndim)
    require(axis != 0, "axis cannot be the batch dimension")
    require_rank(update, past_cache.ndim, "update")
    batch, capacity, length = len(past_cache), past_cache.shape[axis], update.shape[axis]
    require_shape(
        update, (*past_cache.shape[:axis], length, *past_cache.shape[axis + 1 :]), "update"
    )
    require(length <= capacity, f"an update of length {length} exceeds the cache's {capacity}")
    starts = np.zeros(batch, np.int64) if write_indices is None else write_indices
    require_shape(starts, [batch], "write_indices")
    if mode == "linear":
        in_range = (starts >= 0) & (starts <= capacity - length)
        require(in_range.all(), f"write_indices must lie in [0, {capacity - length}]")
    present = past_cache.copy()
    if length:
        positions = (starts[:, None] % capacity + np.arange(length)) % capacity
        present.swapaxes(1, axis)[np.arange(batch)[:, None], positions] = update.swapaxes(1, axis)
    return present

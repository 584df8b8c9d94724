"""ArgMax, ArgMin and TopK. NaN wins ArgMax and ArgMin, and is the largest value in TopK."""

from collections.abc import Callable

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import require
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import widen
from onnx_conformance.kernels.rules import FLAG, normalize_axis, scalar


def _position(
    find: Callable[..., Array], data: Array, axis: int, keepdims: int, last: int
) -> Array:
    axis = normalize_axis(axis, data.ndim)
    size: int = data.shape[axis]
    require(size, f"axis {axis} is empty, so it has no element to point at")
    found = find(np.flip(data, axis) if last else data, axis, keepdims=bool(keepdims))
    return size - 1 - found if last else found


@kernel("ArgMax", until=11, keepdims=FLAG)
@kernel("ArgMax", since=12, keepdims=FLAG, select_last_index=FLAG)
def arg_max(data: Array, *, axis: int, keepdims: int, select_last_index: int = 0) -> Array:
    return _position(np.argmax, data, axis, keepdims, select_last_index)


@kernel("ArgMin", until=11, keepdims=FLAG)
@kernel("ArgMin", since=12, keepdims=FLAG, select_last_index=FLAG)
def arg_min(data: Array, *, axis: int, keepdims: int, select_last_index: int = 0) -> Array:
    return _position(np.argmin, data, axis, keepdims, select_last_index)


@kernel("TopK", until=10, widen=False)
@kernel("TopK", since=11, widen=False, largest=FLAG, sorted=FLAG)
def top_k(x: Array, k: int | Array, *, axis: int, largest: int = 1) -> tuple[Array, Array]:
    axis = normalize_axis(axis, x.ndim)
    count = scalar(np.asarray(k), "K")
    require(count >= 0 if isinstance(k, int) else count > 0, f"K must be positive, not {count}")
    require(count <= x.shape[axis], f"K is {count}, but the axis has length {x.shape[axis]}")
    keys = _sort_keys(x.swapaxes(axis, -1))
    indices = _smallest_first(~keys if largest else keys, count).swapaxes(axis, -1)
    return np.take_along_axis(x, indices, axis), indices


def _sort_keys(x: Array) -> Array:
    """Integers in the order of `x`. The two zeros tie, and so do all NaNs."""
    if DataType.of(x).is_integer:
        return x
    x = widen(x)
    magnitudes = np.abs(x).view(np.int64)
    keys = np.where(x < 0, -magnitudes, magnitudes)
    keys[np.isnan(x)] = np.iinfo(np.int64).max
    return keys


def _smallest_first(keys: Array, count: int) -> Array:
    """The start of a stable sort along the last axis, without sorting the rest."""
    shape = (*keys.shape[:-1], count)
    if 0 in shape:
        return np.zeros(shape, np.int64)
    cutoff = np.partition(keys, count - 1)[..., count - 1, None]
    chosen = keys <= cutoff
    surplus = chosen.sum(-1, keepdims=True) - count
    if surplus.any():
        ties = keys == cutoff
        chosen &= ~(ties & (ties[..., ::-1].cumsum(-1)[..., ::-1] <= surplus))
    indices = (np.flatnonzero(chosen) % keys.shape[-1]).reshape(shape)
    order = np.argsort(np.take_along_axis(keys, indices, -1), kind="stable")
    return np.take_along_axis(indices, order, -1)

"""Operators that report a shape, or rearrange and repeat elements without choosing among them."""

import math
from collections.abc import Sequence

import numpy as np

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import (
    FLAG,
    Ints,
    broadcast_shape,
    int_list,
    normalize_axes,
    normalize_axis,
    require_rank,
    scalar,
)
from onnx_conformance.kernels.values import Operand

_BLOCK_MODES = ("DCR", "CRD")


@kernel("Identity", widen=False)
def identity(x: Operand) -> Operand:
    return x


@kernel("Shape", widen=False)
def shape_of(data: Array, *, start: int = 0, end: int | None = None) -> Array:
    return np.array(data.shape[start:end], np.int64)


@kernel("Size", widen=False)
def size_of(data: Array) -> Array:
    return np.array(data.size, np.int64)


@kernel("Reshape", until=13, widen=False, ignores=("consumed_inputs",))
@kernel("Reshape", since=14, widen=False, allowzero=FLAG)
def reshape(data: Array, shape: Ints = (), *, allowzero: int = 0) -> Array:
    asked = int_list(shape, "shape")
    require(min(asked, default=0) >= -1, f"shape {asked} has a dimension below -1")
    require(asked.count(-1) <= 1, f"shape {asked} has more than one -1")
    dims = list(asked)
    if not allowzero:
        require(0 not in asked[data.ndim :], f"shape {asked} copies a dimension that data lacks")
        dims = [dim or data.shape[axis] for axis, dim in enumerate(asked)]
    if -1 in dims:
        require(0 not in dims, f"the -1 in shape {asked} is undetermined beside a dimension of 0")
        dims[dims.index(-1)] = data.size // -math.prod(dims)
    require(math.prod(dims) == data.size, f"data {list(data.shape)} does not fit shape {asked}")
    return data.reshape(checked_shape(dims))


@kernel("Flatten", widen=False)
def flatten(x: Array, *, axis: int) -> Array:
    require(-x.ndim <= axis <= x.ndim, f"axis {axis} is outside [{-x.ndim}, {x.ndim}]")
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def _axis_list(axes: Ints) -> list[int]:
    """Exporters and function bodies give a single axis as a scalar."""
    return int_list(np.atleast_1d(axes), "axes")


@kernel("Squeeze", widen=False)
def squeeze(data: Array, axes: Ints | None = None) -> Array:
    if axes is None:
        return data.squeeze()
    removed = {normalize_axis(axis, data.ndim) for axis in _axis_list(axes)}
    for axis in removed:
        require(data.shape[axis] == 1, f"axis {axis} has length {data.shape[axis]}, not 1")
    return data.squeeze(tuple(removed))


@kernel("Unsqueeze", widen=False)
def unsqueeze(data: Array, axes: Ints) -> Array:
    added = _axis_list(axes)
    checked_shape(data.shape + (1,) * len(added))
    return np.expand_dims(data, normalize_axes(added, data.ndim + len(added)))


@kernel("Transpose", widen=False)
def transpose(data: Array, *, perm: Sequence[int] | None = None) -> Array:
    if perm is not None:
        is_permutation = sorted(perm) == list(range(data.ndim))
        require(is_permutation, f"perm {list(perm)} must name each of {data.ndim} axes once")
    return data.transpose(perm)


@kernel("Expand", widen=False)
def expand(x: Array, shape: Array) -> Array:
    return np.broadcast_to(x, broadcast_shape(x.shape, checked_shape(int_list(shape, "shape"))))


@kernel("Tile", since=6, widen=False)
def tile(x: Array, repeats: Ints) -> Array:
    counts = int_list(repeats, "repeats")
    require(
        len(counts) == x.ndim, f"repeats {counts} must have one entry for each of {x.ndim} axes"
    )
    require(min(counts, default=0) >= 0, f"repeats {counts} cannot be negative")
    shape = checked_shape(dim * count for dim, count in zip(x.shape, counts, strict=True))
    return np.empty(shape, x.dtype) if 0 in shape else np.tile(x, counts)


@kernel("Tile", until=5, widen=False)
def tile_along_axis(x: Array, tiles: Array, axis: Array) -> Array:
    repeats = [1] * x.ndim
    position = normalize_axis(whole_number(scalar(axis, "axis"), "axis"), x.ndim)
    repeats[position] = whole_number(scalar(tiles, "tiles"), "tiles")
    return tile(x, repeats)


def whole_number(value: float, name: str) -> int:
    """Opset 1 passes some counts in the float type of the data."""
    require(float(value).is_integer(), f"{name} must be a whole number, not {value}")
    return int(value)


@kernel("Concat", widen=False)
def concat(*inputs: Array, axis: int = 1) -> Array:
    first = inputs[0].shape
    axis = normalize_axis(axis, len(first))
    before, after = first[:axis], first[axis + 1 :]
    for x in inputs:
        require(
            x.ndim == len(first) and (x.shape[:axis], x.shape[axis + 1 :]) == (before, after),
            f"the shapes {list(first)} and {list(x.shape)} may differ only on axis {axis}",
        )
    checked_shape((*before, sum(x.shape[axis] for x in inputs), *after))
    return np.concatenate(inputs, axis)


def _image_shape(x: Array, blocksize: int) -> tuple[int, ...]:
    require_rank(x, 4, "input")
    require(blocksize > 0, f"blocksize must be positive, not {blocksize}")
    return x.shape


@kernel("DepthToSpace", until=10, widen=False)
@kernel("DepthToSpace", since=11, widen=False, mode=_BLOCK_MODES)
def depth_to_space(x: Array, *, blocksize: int, mode: str = "DCR") -> Array:
    batch, channels, height, width = _image_shape(x, blocksize)
    depth, rest = divmod(channels, blocksize**2)
    require(not rest, f"{channels} channels do not fill blocks of {blocksize} by {blocksize}")
    checked_shape((batch, depth, blocksize, blocksize, height, width))
    if mode == "DCR":
        blocks = x.reshape(batch, blocksize, blocksize, depth, height, width)
        moved = blocks.transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(batch, depth, blocksize, blocksize, height, width)
        moved = blocks.transpose(0, 1, 4, 2, 5, 3)
    return moved.reshape(batch, depth, height * blocksize, width * blocksize)


@kernel("SpaceToDepth", until=27, widen=False)
@kernel("SpaceToDepth", since=28, widen=False, mode=_BLOCK_MODES)
def space_to_depth(x: Array, *, blocksize: int, mode: str = "DCR") -> Array:
    batch, channels, height, width = _image_shape(x, blocksize)
    require(
        height % blocksize == width % blocksize == 0,
        f"blocksize {blocksize} must divide the height {height} and the width {width}",
    )
    rows, columns = height // blocksize, width // blocksize
    blocks = x.reshape(checked_shape((batch, channels, rows, blocksize, columns, blocksize)))
    moved = blocks.transpose((0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return moved.reshape(batch, channels * blocksize**2, rows, columns)

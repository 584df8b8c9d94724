"""Rules of the spec that many operators share: axes, indices, scalars and broadcasting."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import InvalidInput, checked_shape, require

# A list that is an attribute in some versions of an operator and an input in others.
Ints: TypeAlias = Sequence[int] | Array

FLAG = (0, 1)


def int_list(values: Ints, name: str) -> list[int]:
    if isinstance(values, np.ndarray):
        require(values.ndim == 1, f"{name} must be 1-D, not of shape {list(values.shape)}")
    return [int(value) for value in values]


def scalar(x: Array, name: str) -> Any:
    """The only element of `x`, as a Python value."""
    require(x.size == 1, f"{name} must hold one element, not have shape {list(x.shape)}")
    return x.item()


def normalize_axis(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is outside [{-rank}, {rank - 1}]")
    return axis % rank


def normalize_axes(axes: Ints, rank: int) -> tuple[int, ...]:
    given = int_list(axes, "axes")
    normalized = tuple(normalize_axis(axis, rank) for axis in given)
    require(len(set(normalized)) == len(given), f"axes {given} name an axis twice")
    return normalized


def normalize_indices(indices: Array, size: int) -> Array:
    """Indices into an axis of `size` elements, with negative ones counted from the end."""
    indices = indices.astype(np.int64, copy=False)
    low, high = (int(indices.min()), int(indices.max())) if indices.size else (0, -1)
    worst = low if low < -size else high
    require(low >= -size and high < size, f"index {worst} is outside [{-size}, {size - 1}]")
    return np.where(indices < 0, indices + size, indices) if low < 0 else indices


def broadcast_shape(*shapes: Sequence[int]) -> tuple[int, ...]:
    """The result of multidirectional broadcasting."""
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise InvalidInput(f"the shapes {listed} do not broadcast") from None
    return checked_shape(shape)


def require_broadcasts_to(x: Array, shape: Sequence[int], name: str) -> None:
    """Unidirectional broadcasting."""
    pairs = zip(reversed(x.shape), reversed(shape), strict=False)
    require(
        x.ndim <= len(shape) and all(own in (1, target) for own, target in pairs),
        f"{name} of shape {list(x.shape)} does not broadcast to {list(shape)}",
    )


def require_shape(x: Array, shape: Sequence[int], name: str) -> None:
    require(x.shape == tuple(shape), f"{name} must have shape {list(shape)}, not {list(x.shape)}")


def require_rank(x: Array, rank: int, name: str) -> None:
    require(x.ndim == rank, f"{name} must have rank {rank}, not shape {list(x.shape)}")

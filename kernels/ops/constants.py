"""Operators that make a tensor out of attributes and a few numbers."""

import math
from typing import Any

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import int_list, require_rank, scalar

_LITERAL_TYPES = {"value_float": np.float32, "value_int": np.int64, "value_string": object}
_REAL_TYPES = tuple(
    each.value for each in DataType if each <= DataType.UINT64 and each is not DataType.STRING
)


def zero_of(x: Array) -> Array:
    """The scalar that stands for nothing in the type of `x`: 0, False or the empty string."""
    return np.array("", object) if x.dtype == object else np.zeros((), x.dtype)


@kernel("Constant", widen=False)
def constant(**attributes: Any) -> Array:
    require(len(attributes) == 1, f"exactly one value must be given, not {sorted(attributes)}")
    ((name, value),) = attributes.items()
    return np.asarray(value, _LITERAL_TYPES.get(name.removesuffix("s")))


@kernel("ConstantOfShape", widen=False)
def constant_of_shape(shape: Array, *, value: Array | None = None) -> Array:
    value = np.zeros((), np.float32) if value is None else value
    scalar(value, "value")
    return np.broadcast_to(value.reshape(()), checked_shape(int_list(shape, "the shape")))


@kernel("EyeLike", until=21, widen=False, dtype=_REAL_TYPES)
@kernel("EyeLike", since=22, widen=False, dtype=(*_REAL_TYPES, DataType.BFLOAT16.value))
def eye_like(x: Array, *, k: int, dtype: int | None = None) -> Array:
    require_rank(x, 2, "input")
    rows, columns = x.shape
    target = DataType.of(x) if dtype is None else DataType.from_code(dtype)
    return np.eye(rows, columns, min(max(k, -rows), columns), target.dtype)


@kernel("Range", ignores=("stash_type",))
def range_(start: Array, limit: Array, delta: Array) -> Array:
    first, end, step = scalar(start, "start"), scalar(limit, "limit"), scalar(delta, "delta")
    require(step != 0, "delta cannot be 0")
    if isinstance(step, int):
        (count,) = checked_shape([max(-((first - end) // step), 0)])
        # A product may wrap, but the sum lies between start and limit, so it wraps back.
        return np.asarray(first + np.arange(count, dtype=np.int64) * step)
    # Halving is exact here, and keeps the span of two huge doubles finite.
    scale = 2.0 if math.isinf(end - first) else 1.0
    steps = (end / scale - first / scale) / step * scale
    require(steps < math.inf, f"the range from {first} to {end} by {step} has no finite length")
    (count,) = checked_shape([math.ceil(max(steps, 0))])
    return np.asarray((first / scale + np.arange(count) * (step / scale)) * scale)

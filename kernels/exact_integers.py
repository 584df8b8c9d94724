"""Integer arithmetic whose intermediate results may not fit in 64 bits."""

import numpy as np

from onnx_conformance.kernels.datatypes import Array


def largest_magnitude(x: Array) -> int:
    return max(int(x.max(initial=0)), -int(x.min(initial=0)))


def with_room_for(bound: int, x: Array) -> Array:
    """`x` in a type that holds it and every result up to `bound`: int64 or Python's integers."""
    return x.astype(np.int64 if max(bound, largest_magnitude(x)) < 2**63 else object)


def truncated_quotient(x: Array, divisor: int) -> Array:
    """Division by a positive number, toward zero."""
    return np.asarray(x // divisor + ((x < 0) & (x % divisor != 0)), x.dtype)


def wrapped(x: Array) -> Array:
    """The low 64 bits of Python's integers."""
    return np.asarray(x % 2**64, object).astype(np.uint64) if x.dtype == object else x

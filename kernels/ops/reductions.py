"""The ten Reduce operators. Each is a function of the data and its axes that keeps the rank."""

import math
from collections.abc import Callable
from decimal import Context
from functools import cache
from typing import TypeAlias

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.exact_integers import (
    largest_magnitude,
    truncated_quotient,
    with_room_for,
    wrapped,
)
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import FLAG, Ints, int_list, normalize_axis

Axes: TypeAlias = tuple[int, ...]
Reducer: TypeAlias = Callable[[Array, Axes], Array]

# Below this, a sum of float64 squares may have lost terms to underflow.
_SMALLEST_SAFE_SQUARES = 2.0**-900


def reduced_axes(axes: Ints, rank: int) -> Axes:
    """The set of axes that a list names; all of them if it is empty."""
    named = {normalize_axis(axis, rank) for axis in int_list(axes, "axes")}
    return tuple(sorted(named) or range(rank))


def element_count(x: Array, axes: Axes) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def _reduction(op: str, *, axes_input_since: int = 18) -> Callable[[Reducer], Reducer]:
    def register(reducer: Reducer) -> Reducer:
        def reduce(
            data: Array, axes: Ints | None = None, *, keepdims: int, noop_with_empty_axes: int = 0
        ) -> Array:
            listed = [] if axes is None else int_list(axes, "axes")
            over = () if noop_with_empty_axes and not listed else reduced_axes(listed, data.ndim)
            # The extra axis keeps numpy from turning results of rank zero into scalars.
            result = reducer(data[..., None], over)[..., 0]
            return result if keepdims else result.squeeze(over)

        reduce.__name__ = reducer.__name__
        kernel(op, until=axes_input_since - 1, keepdims=FLAG)(reduce)
        kernel(op, since=axes_input_since, keepdims=FLAG, noop_with_empty_axes=FLAG)(reduce)
        return reducer

    return register


def _is_float(x: Array) -> bool:
    return x.dtype.kind == "f"


def _limits(x: Array) -> tuple[float, float]:
    if _is_float(x):
        return -math.inf, math.inf
    return (False, True) if x.dtype == bool else DataType.of(x).integer_range


def _exact_sum(x: Array, axes: Axes, power: int = 1) -> Array:
    bound = largest_magnitude(x) ** power * element_count(x, axes)
    return reduce_sum(with_room_for(bound, x) ** power, axes)


@_reduction("ReduceSum", axes_input_since=13)
def reduce_sum(x: Array, axes: Axes) -> Array:
    return np.asarray(x.sum(axes, keepdims=True)) if axes else x


@_reduction("ReduceProd")
def reduce_prod(x: Array, axes: Axes) -> Array:
    return np.asarray(x.prod(axes, keepdims=True))


@_reduction("ReduceMax")
def reduce_max(x: Array, axes: Axes) -> Array:
    return np.asarray(x.max(axes, keepdims=True, initial=_limits(x)[0]))


@_reduction("ReduceMin")
def reduce_min(x: Array, axes: Axes) -> Array:
    return np.asarray(x.min(axes, keepdims=True, initial=_limits(x)[1]))


@_reduction("ReduceMean")
def reduce_mean(x: Array, axes: Axes) -> Array:
    count = element_count(x, axes)
    if not _is_float(x):
        return wrapped(truncated_quotient(_exact_sum(x, axes), max(count, 1)))
    mean = reduce_sum(x, axes) / count
    if count and not np.isfinite(mean).all():
        headroom = 2.0 ** count.bit_length()
        return np.where(np.isfinite(mean), mean, reduce_sum(x / headroom, axes) / count * headroom)
    return mean


@_reduction("ReduceL1")
def reduce_l1(x: Array, axes: Axes) -> Array:
    return reduce_sum(np.abs(x), axes)


@_reduction("ReduceSumSquare")
def reduce_sum_square(x: Array, axes: Axes) -> Array:
    every = list(range(x.ndim))
    total = np.einsum(x, every, x, every, [axis for axis in every if axis not in axes])
    return np.expand_dims(total, axes)


@_reduction("ReduceL2")
def reduce_l2(x: Array, axes: Axes) -> Array:
    if not _is_float(x):
        return wrapped(np.vectorize(math.isqrt, [object])(_exact_sum(x, axes, power=2)))
    squares = reduce_sum_square(x, axes)
    if ((squares > _SMALLEST_SAFE_SQUARES) & (squares < np.inf)).all():
        return np.asarray(np.sqrt(squares))
    scaled, exponents = scaled_near_one(x, axes)
    return np.asarray(np.ldexp(np.sqrt(reduce_sum_square(scaled, axes)), exponents))


def scaled_near_one(x: Array, axes: Axes) -> tuple[Array, Array]:
    """`x` over the power of two that brings each slice's peak near 1, and its exponent."""
    _, exponents = np.frexp(reduce_max(np.abs(x), axes))
    return np.ldexp(x, -exponents), exponents


@_reduction("ReduceLogSum")
def reduce_log_sum(x: Array, axes: Axes) -> Array:
    if not _is_float(x):
        total = _exact_sum(x, axes).astype(object)
        logs = np.searchsorted(_powers_of_e(), total, side="right").astype(x.dtype)
        return np.where(total > 0, logs, x.dtype.type(_limits(x)[0]))
    total = reduce_sum(x, axes)
    if np.isfinite(total).all():
        return np.asarray(np.log(total))
    from_mean = np.log(reduce_mean(x, axes)) + np.log(element_count(x, axes))
    return np.asarray(np.where(np.isfinite(total), np.log(total), from_mean))


@cache
def _powers_of_e() -> Array:
    """The integers at which a truncated logarithm steps up, as far as any sum reaches."""
    return np.array([math.ceil(Context(prec=50).exp(n)) for n in range(1, 70)], object)


@_reduction("ReduceLogSumExp")
def reduce_log_sum_exp(x: Array, axes: Axes) -> Array:
    peak = reduce_max(x, axes)
    if _is_float(x):
        return np.where(np.isfinite(peak), peak + log_sum_exp_below_peak(x - peak, axes), peak)
    if element_count(x, axes) <= 1:
        return peak
    gaps = peak.astype(np.uint64) - x.astype(np.uint64)
    floor = peak + log_sum_exp_below_peak(-gaps.astype(np.float64), axes).astype(x.dtype)
    # With two terms or more the result is never whole, so truncating raises a negative one.
    return np.asarray(floor + (floor < 0))


def log_sum_exp_below_peak(shifted: Array, axes: Axes) -> Array:
    """For slices whose maximum is 0. Leaving that term to `log1p` keeps tiny results accurate."""
    is_peak = shifted == 0
    terms = np.exp(shifted)
    terms -= is_peak
    other_peaks = is_peak.sum(axes, keepdims=True) - 1
    return np.asarray(np.log1p(reduce_sum(terms, axes) + other_peaks))

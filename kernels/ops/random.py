"""The operators that draw random numbers. The same node always draws the same ones."""

import math

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import round_to, widen
from onnx_conformance.kernels.rules import require_rank, scalar

_OLD_FLOATS = tuple(each.value for each in (DataType.FLOAT, DataType.FLOAT16, DataType.DOUBLE))
_FLOATS = (*_OLD_FLOATS, DataType.BFLOAT16.value)
_INDICES = (DataType.INT32.value, DataType.INT64.value)
_BINARY = (
    *_FLOATS,
    DataType.BOOL.value,
    *(each.value for each in DataType if each.is_integer and not each.is_sub_byte),
)


def _generator(seed: float | None) -> "np.random.Generator":
    """Seeds may be negative or fractional, so their text seeds numpy."""
    return np.random.default_rng(list(repr(seed).encode()))


def _float_type(dtype: int) -> DataType:
    data_type = DataType.from_code(dtype)
    require(data_type in _FLOATS, f"the output cannot be {data_type}, so dtype must be given")
    return data_type


@kernel("RandomNormal", until=21, dtype=_OLD_FLOATS)
@kernel("RandomNormal", since=22, dtype=_FLOATS)
def random_normal(
    *, shape: tuple[int, ...], dtype: int, mean: float, scale: float, seed: float | None = None
) -> Array:
    require(scale >= 0, f"scale is a standard deviation, and cannot be {scale}")
    samples = mean + scale * _generator(seed).standard_normal(checked_shape(shape))
    return round_to(np.asarray(samples), _float_type(dtype))


@kernel("RandomNormalLike", until=21, widen=False, dtype=_OLD_FLOATS)
@kernel("RandomNormalLike", since=22, widen=False, dtype=_FLOATS)
def random_normal_like(
    x: Array, *, mean: float, scale: float, dtype: int | None = None, seed: float | None = None
) -> Array:
    dtype = dtype or DataType.of(x)
    return random_normal(shape=x.shape, dtype=dtype, mean=mean, scale=scale, seed=seed)


@kernel("RandomUniform", until=21, dtype=_OLD_FLOATS)
@kernel("RandomUniform", since=22, dtype=_FLOATS)
def random_uniform(
    *, shape: tuple[int, ...], dtype: int, low: float, high: float, seed: float | None = None
) -> Array:
    require(0 <= high - low < math.inf, f"[{low}, {high}] is not a finite range")
    data_type = _float_type(dtype)
    samples = np.asarray(_generator(seed).uniform(low, high, checked_shape(shape)))
    # Rounding must not carry a sample out of [low, high), if the type has any value in there.
    ends = round_to(np.array([low, high]), data_type)
    inward = widen(np.nextafter(ends, round_to(np.array([np.inf, -np.inf]), data_type)))
    first, last = np.where([float(ends[0]) < low, float(ends[1]) >= high], inward, widen(ends))
    return round_to(np.asarray(samples.clip(first, last)) if first <= last else samples, data_type)


@kernel("RandomUniformLike", until=21, widen=False, dtype=_OLD_FLOATS)
@kernel("RandomUniformLike", since=22, widen=False, dtype=_FLOATS)
def random_uniform_like(
    x: Array, *, low: float, high: float, dtype: int | None = None, seed: float | None = None
) -> Array:
    dtype = dtype or DataType.of(x)
    return random_uniform(shape=x.shape, dtype=dtype, low=low, high=high, seed=seed)


@kernel("Bernoulli", dtype=_BINARY)
def bernoulli(
    p: Array,
    *,
    dtype: int | None = None,
    seed: float | None = None,
    input_types: tuple[DataType, ...],
) -> Array:
    """1 with probability p, as the text says. The function body has it the other way round."""
    require(np.all((p >= 0) & (p <= 1)), "every probability must lie in [0, 1]")
    ones = np.asarray(_generator(seed).random(p.shape) < p)
    return round_to(ones, DataType.from_code(dtype or input_types[0]))


def class_probabilities(logits: Array) -> Array:
    require_rank(logits, 2, "input")
    largest = logits.max(axis=1, keepdims=True, initial=-np.inf)
    require(np.isfinite(largest).all(), "the largest log-probability of each row must be finite")
    weights = np.exp(logits - largest)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@kernel("Multinomial", dtype=_INDICES)
def multinomial(logits: Array, *, dtype: int, sample_size: int, seed: float | None = None) -> Array:
    cumulative = class_probabilities(logits).cumsum(axis=1)
    draws = _generator(seed).random(checked_shape((len(logits), sample_size)))
    classes = np.empty(draws.shape, DataType.from_code(dtype).dtype)
    for row, bounds in enumerate(cumulative):
        classes[row] = np.searchsorted(bounds / bounds[-1], draws[row], side="right")
    return classes


def dropout_ratio(ratio: Array | None = None, training_mode: Array | None = None) -> float:
    """The share that Dropout drops, given the inputs that it has had since opset 12."""
    if training_mode is None or not scalar(training_mode, "training_mode"):
        return 0
    return 0.5 if ratio is None else float(scalar(ratio, "ratio"))


def _drop(data: Array, ratio: float, seed: int | None) -> tuple[Array, Array]:
    require(0 <= ratio < 1, f"ratio must lie in [0, 1), not be {ratio}")
    if ratio == 0:
        return data, np.ones(data.shape, bool)
    mask = np.asarray(_generator(seed).random(data.shape) >= ratio)
    return widen(data) * mask / (1 - ratio), mask


@kernel("Dropout", until=6, widen=False, ignores=("consumed_inputs",))
def dropout_unless_testing(data: Array, *, is_test: int, ratio: float) -> tuple[Array, Array]:
    return _drop(data, 0 if is_test else ratio, None)


@kernel("Dropout", since=7, until=11, widen=False, ignores=("ratio",))
def dropout_in_inference(data: Array) -> tuple[Array, Array]:
    """These versions have no way to ask for training."""
    return _drop(data, 0, None)


@kernel("Dropout", since=12, widen=False)
def dropout(
    data: Array,
    ratio: Array | None = None,
    training_mode: Array | None = None,
    *,
    seed: int | None = None,
) -> tuple[Array, Array]:
    return _drop(data, dropout_ratio(ratio, training_mode), seed)

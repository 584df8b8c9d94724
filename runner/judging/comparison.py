"""Compares outputs: kinds, then types, then shapes, then elements."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np

from onnx_conformance.cases.case import Tolerance
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.rounding import ulp_of, widen
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.values import MapValue, SequenceValue, Value, describe
from onnx_conformance.reports.results import DIFFERENCES, DifferenceKind


@dataclass(frozen=True)
class ElementErrors:
    """Two tensors of one type and shape, element by element. Every array here is flat."""

    data_type: DataType
    shape: tuple[int, ...]
    expected: Array
    actual: Array
    tolerance: Tolerance
    budget: Array | None = None

    @cached_property
    def absolute(self) -> Array:
        """Infinite where a NaN or an infinity is not matched; 1 for another string or boolean."""
        if self.data_type.is_integer:
            wide = np.uint64 if self.data_type.family == "uint" else np.int64
            a, b = self.expected.astype(wide), self.actual.astype(wide)
            return np.asarray((np.maximum(a, b) - np.minimum(a, b)).view(np.uint64), np.float64)
        if not self.data_type.is_inexact:
            return np.asarray(self.expected != self.actual, np.float64)
        with np.errstate(all="ignore"):
            a, b = widen(self.expected), widen(self.actual)
            if self.data_type.is_float:
                return _distance(a, b)
            return np.asarray(np.hypot(_distance(a.real, b.real), _distance(a.imag, b.imag)))

    @cached_property
    def magnitude(self) -> Array:
        """Of the expected elements; 0 where that is no finite number."""
        if self.data_type.family in ("string", "bool"):
            return np.zeros(self.expected.size)
        with np.errstate(all="ignore"):
            size = np.abs(self.expected.astype(np.result_type(np.float64, widen(self.expected))))
        return np.where(np.isfinite(size), size, 0)

    @cached_property
    def allowed(self) -> Array:
        """Only floats have a tolerance. An integer has a budget where rounding may flip it."""
        if self.budget is not None:
            return self.budget
        if not self.data_type.is_inexact:
            return np.zeros(self.expected.size)
        with np.errstate(over="ignore"):
            return self.tolerance.at(self.magnitude)

    @cached_property
    def wrong(self) -> Array:
        return (self.absolute > self.allowed) | np.isinf(self.absolute)

    @cached_property
    def relative(self) -> Array:
        with np.errstate(all="ignore"):
            return np.where(self.absolute == 0, 0, self.absolute / self.magnitude)

    @cached_property
    def ulps(self) -> Array:
        """In units of the last place of the expected element, which is 1 for an integer."""
        if not self.data_type.is_inexact:
            return self.absolute
        with np.errstate(over="ignore"):
            return self.absolute / ulp_of(self.magnitude, self.data_type)

    @property
    def budget_used(self) -> float:
        with np.errstate(all="ignore"):
            return float(np.max(self.absolute / self.allowed, where=self.absolute > 0, initial=0))

    @property
    def only_in_precision(self) -> bool:
        """Whether every wrong element still has half of its digits right."""
        if not self.data_type.is_inexact or self.data_type.bits < 16:
            return False
        share = max(math.sqrt(self.data_type.float_info.eps) / 2, 1e-6)
        # An element near zero is usually the difference of typical ones, and has their error.
        scale = np.maximum(self.magnitude, np.quantile(self.magnitude, 0.5, method="lower"))
        return bool(np.all((self.absolute <= share * scale)[self.wrong]))


def _distance(expected: Array, actual: Array) -> Array:
    same = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
    distance = np.abs(expected - actual)
    return np.where(same, 0, np.where(np.isnan(distance), np.inf, distance))


@dataclass(frozen=True, slots=True)
class Difference:
    """`path` leads into a sequence or a map, as in `[2]`."""

    kind: DifferenceKind
    message: str
    output: int = 0
    path: str = ""
    errors: ElementErrors | None = None


@dataclass(frozen=True, slots=True)
class Comparison:
    differences: tuple[Difference, ...]
    max_ulp: float
    budget_used: float = 0

    @property
    def gravest(self) -> Difference | None:
        return min(self.differences, key=lambda d: DIFFERENCES.index(d.kind), default=None)


def compare(
    expected: Sequence[Value],
    actual: Sequence[Value],
    tolerance: Tolerance,
    budgets: Sequence[Tensor | None] = (),
) -> Comparison:
    if len(actual) != len(expected):
        message = f"{len(actual)} outputs, expected {len(expected)}"
        return Comparison((Difference("kind", message),), 0)
    differences, max_ulp, budget_used = [], 0.0, 0.0
    for index, (wanted, got, budget) in enumerate(zip_longest(expected, actual, budgets)):
        for path, found in _walk(wanted, got, "", tolerance, budget):
            if not isinstance(found, ElementErrors):
                differences.append(Difference(*found, index, path))
                continue
            if found.data_type.is_inexact:
                max_ulp = max(max_ulp, float(found.ulps.max()))
            if found.budget is not None:
                budget_used = max(budget_used, found.budget_used)
            if count := np.count_nonzero(found.wrong):
                kind: DifferenceKind = "precision" if found.only_in_precision else "value"
                message = f"{count} of {found.wrong.size} elements differ"
                differences.append(Difference(kind, message, index, path, found))
    return Comparison(tuple(differences), max_ulp, budget_used)


def _walk(
    expected: Value, actual: Value, path: str, tolerance: Tolerance, budget: Tensor | None
) -> Iterator[tuple[str, ElementErrors | tuple[DifferenceKind, str]]]:
    """Each difference in structure, and each pair of tensors that are not the same bytes."""

    def contrast() -> str:
        return f"{describe(actual)}, expected {describe(expected)}"

    if type(expected) is not type(actual):
        yield path, ("kind", contrast())
    elif isinstance(expected, SequenceValue) and isinstance(actual, SequenceValue):
        if conflict := expected.descriptor.conflict(actual.descriptor):
            yield path, conflict
            return
        for index, pair in enumerate(zip(expected.items, actual.items, strict=True)):
            yield from _walk(*pair, f"{path}[{index}]", tolerance, None)
    elif isinstance(expected, MapValue) and isinstance(actual, MapValue):
        wanted, got = sorted_by_key(expected), sorted_by_key(actual)
        yield from _walk(wanted.keys, got.keys, f"{path}.keys", tolerance, None)
        yield from _walk(wanted.values, got.values, f"{path}.values", tolerance, None)
    elif isinstance(expected, Tensor) and isinstance(actual, Tensor):
        if expected.data_type is not actual.data_type:
            yield path, ("type", contrast())
        elif expected.shape != actual.shape:
            yield path, ("shape", contrast())
        elif (expected.data, expected.strings) != (actual.data, actual.strings):
            flat = (tensor.numpy().ravel() for tensor in (expected, actual))
            allowed = None if budget is None else budget.view(DataType.DOUBLE).ravel()
            errors = ElementErrors(
                expected.data_type, expected.shape, next(flat), next(flat), tolerance, allowed
            )
            yield path, errors


def sorted_by_key(entries: MapValue[Tensor]) -> MapValue[Tensor]:
    keys, values = entries.keys.numpy(), entries.values.numpy()
    order = np.argsort(keys, kind="stable")
    return MapValue(Tensor.from_numpy(keys[order]), Tensor.from_numpy(values[order]))

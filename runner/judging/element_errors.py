"""The errors between two tensors of one type and shape."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from onnx_conformance.cases.case import Tolerance
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.rounding import ulp_of, widen

_BLOCK = 2**16  # elements; their errors take many times their own memory
_NOISE_SAMPLE = 16


@dataclass(frozen=True)
class Elements:
    """Expected and actual elements side by side. Every array here is flat."""

    data_type: DataType
    expected: Array
    actual: Array
    tolerance: Tolerance
    budget: Array | None = None
    marked: Array | None = None  # the wrong ones, where the size of the error does not decide

    def __getitem__(self, positions: slice | Array | list[int]) -> "Elements":
        budget, marked = (None if x is None else x[positions] for x in (self.budget, self.marked))
        expected, actual = self.expected[positions], self.actual[positions]
        return replace(self, expected=expected, actual=actual, budget=budget, marked=marked)

    @cached_property
    def absolute(self) -> Array:
        """The error: infinite for an unmatched NaN or infinity, 1 for another string or boolean."""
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
        """The size of each expected element, and 0 where that is no finite number."""
        if self.data_type.family in ("string", "bool"):
            return np.zeros(self.expected.size)
        with np.errstate(all="ignore"):
            size = np.abs(self.expected.astype(np.result_type(np.float64, widen(self.expected))))
        return np.where(np.isfinite(size), size, 0)

    @cached_property
    def allowed(self) -> Array:
        """The error allowed. An integer has none, but for a budget where rounding may flip it."""
        if self.budget is not None:
            return self.budget
        if not self.data_type.is_inexact:
            return np.zeros(self.expected.size)
        with np.errstate(over="ignore"):
            return self.tolerance.at(self.magnitude)

    @cached_property
    def wrong(self) -> Array:
        """Which elements are wrong. One with an infinite budget is open, and may even be NaN."""
        if self.marked is not None:
            return self.marked
        is_bounded = self.budget is None or np.isfinite(self.budget)
        return (self.absolute > self.allowed) | (np.isinf(self.absolute) & is_bounded)

    @cached_property
    def relative(self) -> Array:
        with np.errstate(all="ignore"):
            return np.where(self.absolute == 0, 0, self.absolute / self.magnitude)

    @cached_property
    def ulps(self) -> Array:
        """The error in units of the expected element's last place, which is 1 for an integer."""
        if not self.data_type.is_inexact:
            return self.absolute
        with np.errstate(over="ignore"):
            return self.absolute / ulp_of(self.magnitude, self.data_type)

    def as_share_of(self, budget: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(np.fmax(self.absolute / budget, 0))  # which also takes out NaN


@dataclass(frozen=True)
class ElementErrors:
    """Two tensors of one type and shape, and what their errors come to."""

    shape: tuple[int, ...]
    elements: Elements
    wrong: Array  # flat
    max_ulp: float
    budget_used: float
    rms_used: float

    @staticmethod
    def of(shape: tuple[int, ...], elements: Elements, rms_budget: Array | None) -> "ElementErrors":
        wrong, max_ulp, used, squares = np.empty(elements.expected.size, bool), 0.0, 0.0, 0.0
        for span, block in _blocks(elements):
            wrong[span] = block.wrong
            if elements.data_type.is_inexact:
                max_ulp = max(max_ulp, float(block.ulps.max()))
            if block.budget is not None:
                used = max(used, float(block.as_share_of(block.budget).max()))
            if rms_budget is not None:
                with np.errstate(over="ignore"):
                    squares += float(np.square(block.as_share_of(rms_budget[span])).sum())
        rms_used = math.sqrt(squares / wrong.size)
        return ElementErrors(shape, elements, wrong, max_ulp, max(used, rms_used), rms_used)

    def blocks(self) -> Iterator[tuple[slice, Elements]]:
        return _blocks(self.elements)

    def gathered(self, measure: Callable[[Elements], Any]) -> Array:
        """Apply `measure` to each block of the elements, and join the results."""
        return np.concatenate([np.ravel(measure(block)) for _, block in self.blocks()])

    @property
    def sample(self) -> Elements:
        step = self.wrong.size // _BLOCK
        return self.elements[:: step | 1] if step else self.elements

    @property
    def is_near(self) -> bool:
        """Whether it is worth asking if coarser arithmetic explains the errors."""
        sample = self.sample
        is_small = sample.absolute.max() <= sample.magnitude.max() / 2
        return sample.data_type.is_inexact and bool(is_small)

    @property
    def only_in_precision(self) -> bool:
        """Whether rounding, if too much of it, would explain every wrong element.

        Such an element still has half of its digits right, or those of the terms that cancelled.
        """
        data_type, sample = self.elements.data_type, self.sample
        if not data_type.is_inexact or data_type.bits < 16:
            return False
        eps = float(data_type.float_info.eps)
        share = max(math.sqrt(eps) / 2, 1e-6)
        typical = float(np.quantile(sample.magnitude, 0.5, method="lower"))
        # Without a budget, cancellation shows as noise in all elements, or as a zero among equals.
        noise = np.median(sample.absolute) if sample.expected.size >= _NOISE_SAMPLE else 0
        is_even = (
            np.mean((sample.magnitude > typical / 16) & (sample.magnitude / 16 < typical)) >= 0.5
        )
        zero = is_even * typical * 2.0**-19

        def is_explained(block: Elements) -> bool:
            if block.budget is None:
                cancelled = (block.absolute <= 16 * noise) | (block.magnitude <= zero)
            else:
                cancelled = block.absolute / max(share / eps, 16) <= block.budget
            scale = np.where(cancelled, np.maximum(block.magnitude, typical), block.magnitude)
            return bool(np.all((block.absolute <= share * scale)[block.wrong]))

        return bool(self.gathered(is_explained).all())


def _blocks(elements: Elements) -> Iterator[tuple[slice, Elements]]:
    if (size := elements.expected.size) <= _BLOCK:
        yield slice(None), elements
    else:
        spans = (slice(start, start + _BLOCK) for start in range(0, size, _BLOCK))
        yield from ((span, elements[span]) for span in spans)


def _distance(expected: Array, actual: Array) -> Array:
    same = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
    distance = np.abs(expected - actual)
    return np.where(same, 0, np.where(np.isnan(distance), np.inf, distance))

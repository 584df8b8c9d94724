"""Holds outputs that meet their budgets to what no budget excuses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from onnx_conformance.cases.case import Case, DataSet, Precision
from onnx_conformance.cases.rounding.bias import Bias, biases, sampled
from onnx_conformance.cases.rounding.blindness import PLAINLY_OFF
from onnx_conformance.cases.rounding.error_model import COMMON_ULPS, as_number
from onnx_conformance.cases.rounding.limits import Limits, precisions_up_to
from onnx_conformance.cases.rounding.ranges import Range, outside
from onnx_conformance.cases.rounding.signed_zeros import opposite_zeros
from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.rounding import round_to
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.values import Value, tensors_in
from onnx_conformance.reports.results import DifferenceKind
from onnx_conformance.runner.judging.comparison import Comparison, Difference, unequal_tensors
from onnx_conformance.runner.judging.element_errors import ElementErrors, Elements


class _Pair:
    """An expected and an actual tensor of one type and shape, which are not the same bytes."""

    def __init__(self, case: Case, data: DataSet, output: int, path: str, *sides: Tensor) -> None:
        self.output, self.path, (self.expected, self.actual) = output, path, sides
        budget = data.budgets[output] if data.budgets and not path else None
        self.budget = budget.numpy().ravel() if budget else None
        self._tolerance = case.expectation.tolerance

    def difference(self, kind: DifferenceKind | None, wrong: Array, problem: str) -> Difference:
        flat = (x.numpy().ravel() for x in (self.expected, self.actual))
        elements = Elements(
            self.expected.data_type,
            next(flat),
            next(flat),
            self._tolerance,
            self.budget,
            wrong.ravel(),
        )
        errors = ElementErrors.of(self.expected.shape, elements, None)
        kind = kind or ("precision" if errors.only_in_precision else "value")
        message = f"{np.count_nonzero(wrong)} of {wrong.size} elements {problem}"
        return Difference(kind, message, self.output, self.path, errors)


def _pairs(case: Case, data: DataSet, outputs: Sequence[Value]) -> Iterator[_Pair]:
    for output, sides in enumerate(zip(data.expected, outputs, strict=False)):
        for path, (expected, actual) in unequal_tensors(*sides):
            if expected.data_type.is_float or expected.data_type.is_integer:
                yield _Pair(case, data, output, path, expected, actual)


def broken_limits(
    case: Case,
    data: DataSet,
    outputs: Sequence[Value],
    precision: Precision | None,
    *,
    is_disputed: bool = False,
) -> Iterator[Difference]:
    """Find elements outside their range, picks that are no near tie, and zeros of the wrong sign.

    An answer that `is_disputed` is held only to its range.
    """
    limits = Limits(case, data, precision)
    for pair in _pairs(case, data, outputs):
        found = _out_of_range(limits, pair, is_disputed)
        if not (found or is_disputed):
            found = _badly_picked(limits, pair) or _wrongly_signed(limits, pair, data)
        if found:
            yield found
    for output, (expected, actual) in enumerate(zip(data.expected, outputs, strict=False)):
        if isinstance(expected, Tensor) and isinstance(actual, Tensor) and not is_disputed:
            is_reshaped = expected.data_type is actual.data_type and expected.shape != actual.shape
            bounds = limits.range_of(output) if is_reshaped else None  # its shape is open
            if bounds and not bounds.is_index and outside(bounds, actual).any():
                yield Difference("value", f"some elements {_outside(bounds, actual)}", output)


def _out_of_range(limits: Limits, pair: _Pair, is_disputed: bool) -> Difference | None:
    bounds = None if pair.path.endswith(".keys") else limits.range_of(pair.output)
    if not bounds or (is_disputed and not bounds.is_firm):
        return None
    if not (wrong := outside(bounds, pair.actual)).any():
        return None
    if not (wrong := wrong & ~outside(bounds, pair.expected)).any():
        return None
    return pair.difference("value", wrong, _outside(bounds, pair.actual))


def _outside(bounds: Range, actual: Tensor) -> str:
    digits = 16 if actual.data_type.is_integer else 3
    span = f"{bounds.low:.{digits}g} to {bounds.high:.{digits}g}"
    return f"are outside the range of {' and '.join(bounds.ops)}, {span}"


def _badly_picked(limits: Limits, pair: _Pair) -> Difference | None:
    if pair.path or (choices := limits.choices_of(pair.output)) is None:
        return None
    actual = as_number(pair.actual.numpy())
    wrong = np.asarray(
        (choices != actual).all(axis=0)
        & (actual != as_number(pair.expected.numpy()))
        & (actual == actual)
    )
    problem = "differ, by a pick that is not within rounding of the best"
    return pair.difference("value", wrong, problem) if wrong.any() else None


def _wrongly_signed(limits: Limits, pair: _Pair, data: DataSet) -> Difference | None:
    if not pair.expected.data_type.is_float:
        return None
    wrong = opposite_zeros(pair.expected.numpy(), pair.actual.numpy())
    if not (wrong.any() and (marks := limits.signed_zeros_of(pair.output))):
        return None
    for tensor, is_decided in zip(tensors_in(data.expected[pair.output]), marks, strict=False):
        if tensor is pair.expected and (wrong := wrong & is_decided).any():
            return pair.difference("signed_zero", wrong, "are zeros of the wrong sign")
    return None


def with_biases(
    case: Case,
    held: DataSet,
    outputs: Sequence[Value],
    comparison: Comparison,
    precisions: Sequence[Precision | None],
    most_trials: int | None = None,
) -> Comparison:
    """Add to a comparison that found nothing each output whose errors lean too far one way.

    Any of the `precisions` may explain that. The coarsest comes last.
    """
    if comparison.differences or not held.budgets:
        return comparison
    has_codes = any(isinstance(x, Tensor) and x.data_type.bits < 16 for x in held.expected)
    if comparison.max_ulp <= COMMON_ULPS and not has_codes:
        return comparison
    limits, leaning = Limits(case, held, precisions[-1]), dict[_Pair, Bias]()
    for pair in _pairs(case, held, outputs):
        if pair.budget is not None and pair.expected.data_type.is_float:
            stated = held.bias_budgets[pair.output] if held.bias_budgets else None
            least = (
                sampled(stated.numpy())
                if stated
                else limits.least_bias_budget(sampled(pair.expected.numpy()))
            )
            if bias := _worst_bias(pair, least):
                leaning[pair] = bias
    is_known = bool(held.bias_budgets)
    for wider in islice(limits.bias_budgets(held, precisions), most_trials if leaning else 0):
        is_known = True
        again = {
            x: _worst_bias(x, sampled(wider[x.output])) if x.output in wider else None
            for x in leaning
        }
        leaning = {
            x: min(bias, leaning[x], key=lambda b: b.used) for x, bias in again.items() if bias
        }
        if not leaning:
            break
    if not (leaning and is_known):
        return comparison
    used = max(comparison.budget_used, *(bias.used for bias in leaning.values()))
    found = tuple(_bias_difference(*each) for each in leaning.items())
    return replace(comparison, differences=found, budget_used=used)


def catches_plain_bias(case: Case, held: DataSet, output: int, precision: Precision | None) -> bool:
    """Whether answers that are 10% off fail as biased, where the budgets alone would pass them."""
    expected, budget = held.expected[output], held.budgets[output]
    if not (isinstance(expected, Tensor) and expected.data_type.is_float and budget):
        return False
    y = as_number(expected.numpy())
    if not (np.abs(y) / 2 > budget.numpy()).any():  # then it could be wrong in too many other ways
        return False

    def is_caught(factor: float) -> bool:
        outputs = list(held.expected)
        with np.errstate(all="ignore"):
            outputs[output] = Tensor.from_numpy(
                round_to(np.asarray(y * factor), expected.data_type)
            )
        met, precisions = Comparison((), np.inf), precisions_up_to(precision)
        return bool(with_biases(case, held, outputs, met, precisions).differences)

    return is_caught(1 - PLAINLY_OFF) and is_caught(1 + PLAINLY_OFF)


def _worst_bias(pair: _Pair, bias_budget: Array) -> Bias | None:
    assert pair.budget is not None
    expected, actual = (as_number(sampled(x.numpy())) for x in (pair.expected, pair.actual))
    with np.errstate(all="ignore"):
        found = biases(actual - expected, expected, sampled(pair.budget), bias_budget)
    return max((each for each in found if each.used > 1), key=lambda each: each.used, default=None)


def _bias_difference(pair: _Pair, bias: Bias) -> Difference:
    expected, actual = (as_number(x.numpy()) for x in (pair.expected, pair.actual))
    with np.errstate(all="ignore"):
        wrong = np.asarray(
            (actual - expected) * (np.sign(expected) if bias.is_scale else 1) * bias.mean > 0
        )
    ways = ("too near zero", "too far from zero") if bias.is_scale else ("too low", "too high")
    problem = (
        f"are {ways[bias.mean > 0]}, a bias {bias.used:.3g} times as large as rounding explains"
    )
    return pair.difference(None, wrong, problem)

"""Judges the outputs for one data set: by its values, wider budgets and what else ONNX allows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from onnx_conformance.cases.allowed.answers import RightAnswer, other_answers
from onnx_conformance.cases.case import BrokenProperty, Case, DataSet, Precision
from onnx_conformance.cases.models.factors import is_whole_model
from onnx_conformance.cases.rounding.blindness import blind_outputs
from onnx_conformance.cases.rounding.limits import precisions_up_to
from onnx_conformance.cases.rounding.stored_values import by_type_alone
from onnx_conformance.cases.rounding.widening import (
    outputs_of_open_shape,
    precisions_to_widen_in,
    widenings,
    with_few_trials,
)
from onnx_conformance.kernels.values import Value, tensors_in
from onnx_conformance.reports.results import PRECISIONS, Verdict
from onnx_conformance.runner.judging.comparison import Comparison, compare
from onnx_conformance.runner.judging.limits import broken_limits, catches_plain_bias, with_biases

_FAR_OFF = 100  # times its budget
# Over so many elements chance evens out, and the first trials, in which all nodes lean alike, do.
_LARGE, _TRIALS_OF_A_LARGE_GUESS = 2**18, 2


class JudgedData(NamedTuple):
    verdict: Verdict
    held_to: DataSet
    comparison: Comparison


def judge_runs(
    case: Case, by_data_set: Sequence[Sequence[Value]], precision: Precision | None
) -> list[JudgedData]:
    """Judge each data set. Once a whole model has failed, runs that are far off get few trials."""
    judged: list[JudgedData] = []
    for pair in zip(case.data_sets, by_data_set, strict=True):
        has_failed = is_whole_model(case) and any(x.comparison.differences for x in judged)
        quick = _by_values(with_few_trials(case), *pair, precision) if has_failed else None
        is_far_off = quick and quick.comparison.budget_used > _FAR_OFF
        judged.append(quick if quick and is_far_off else judge_data(case, *pair, precision))
    return judged


def judge_data(
    case: Case, data: DataSet, outputs: Sequence[Value], precision: Precision | None
) -> JudgedData:
    """Give the verdict on one data set's outputs, with the values that they were held to."""
    judged = _by_all_answers(case, data, outputs, precision)
    if (status := judged.verdict["status"]) == "mismatch":
        return judged
    if broken := tuple(
        broken_limits(case, data, outputs, precision, is_disputed=status == "disputed")
    ):
        comparison = replace(judged.comparison, differences=broken)
        held = replace(judged.held_to, expected=data.expected)
        return JudgedData(_mismatch(case, comparison, len(outputs)), held, comparison)
    return judged


def _by_all_answers(
    case: Case, data: DataSet, outputs: Sequence[Value], precision: Precision | None
) -> JudgedData:
    judged = _by_expectation(case, data, outputs, precision)
    if judged.verdict["status"] != "mismatch" or not case.expectation.may_rerun_reference:
        return judged
    for other in other_answers(case, data, outputs, precision, _met_among):
        again = _by_expectation(other.case, other.data, other.outputs, precision)
        if again.verdict["status"] == "pass":
            return again._replace(verdict=Verdict(status="disputed", message=other.reason))
        if again.verdict["status"] != "mismatch":
            return again
        if other.outputs is outputs:  # so that the mismatch counts only what is decided
            judged = again
    return judged


def _by_expectation(
    case: Case, data: DataSet, outputs: Sequence[Value], precision: Precision | None
) -> JudgedData:
    judged = _by_values(case, data, outputs, precision)
    if judged.comparison.is_off_in_elements_only and case.expectation.alternatives:
        judged = _by_alternatives(case, judged, outputs)
    if judged.verdict.get("difference") == "shape" and case.expectation.may_rerun_reference:
        return _by_open_shapes(case, judged, outputs, precision) or judged
    return judged


def _by_values(
    case: Case, data: DataSet, outputs: Sequence[Value], precision: Precision | None
) -> JudgedData:
    exact, comparison = data.expected, _compare(case, data, outputs)
    if comparison.is_off_in_elements_only and (by_type := by_type_alone(case, data)):
        data, comparison = by_type, _compare(case, by_type, outputs)
    for each in precisions_to_widen_in(case, precision):
        if comparison.is_off_in_elements_only:
            data, comparison = _widened(case, data, comparison, outputs, each)
    comparison = with_biases(case, data, outputs, comparison, precisions_up_to(precision))
    if comparison.differences:
        return JudgedData(_mismatch(case, comparison, len(outputs)), data, comparison)
    return JudgedData(_passing(case, exact, data, precision), data, comparison)


def _by_alternatives(case: Case, judged: JudgedData, outputs: Sequence[Value]) -> JudgedData:
    _, data, comparison = judged
    refuted = ""
    for alternative in case.expectation.alternatives:
        try:
            other = alternative.expect(case, data, outputs)
        except BrokenProperty as broken:
            refuted = refuted or str(broken)
            continue
        again = _compare(case, other, outputs)
        if not again.differences:
            excused = Verdict(status="disputed", message=alternative.reason)
            return JudgedData(
                excused if alternative.status == "disputed" else {"status": "pass"}, other, again
            )
        data, comparison = other, again
    if refuted:
        return JudgedData(
            Verdict(status="mismatch", difference="value", message=refuted), data, comparison
        )
    return JudgedData(_mismatch(case, comparison, len(outputs)), data, comparison)


def _by_open_shapes(
    case: Case, judged: JudgedData, outputs: Sequence[Value], precision: Precision | None
) -> JudgedData | None:
    data, infos = judged.held_to, case.model.graph.output
    reshaped = {each.output for each in judged.comparison.differences if each.kind == "shape"}
    names = sorted({infos[index].name for index in reshaped})
    if not outputs_of_open_shape(case, data, precision).issuperset(names):
        return None
    others = [data.expected[i] if i in reshaped else each for i, each in enumerate(outputs)]
    if (rest := _by_values(case, data, others, precision)).comparison.differences:
        return rest
    message = f"output {', '.join(names)} is unjudged: rounding can change its shape"
    verdict = Verdict(status="unsupported", message=message, unjudged=names, open_shape=True)
    return JudgedData(verdict, judged.held_to, Comparison((), 0))


def _met_among(rivals: Iterable[RightAnswer], precision: Precision | None) -> RightAnswer | None:
    """Find the answer that is met as a whole. Only the nearest gets its wider budgets."""
    nearest, least = None, (math.inf, math.inf)
    for each in rivals:
        if not (comparison := _compare(each.case, each.data, each.outputs)).differences:
            return each
        distance = len(comparison.differences), comparison.budget_used
        if comparison.is_off_in_elements_only and distance < least:
            nearest, least = each, distance
    if nearest is None:
        return None
    judged = _by_values(nearest.case, nearest.data, nearest.outputs, precision)
    return None if judged.comparison.differences else nearest


def explaining_precision(
    case: Case,
    by_data_set: Sequence[Sequence[Value]],
    declared: Precision | None,
    *,
    is_webgpu: bool = False,
) -> Precision | None:
    """Find the finest precision, past the declared one, in which all the outputs would pass."""
    # Not int8, which no runtime uses unasked, and which would explain many a mistake.
    first = PRECISIONS.index(declared) + 1 if declared else 0
    coarser, needed = [x for x in PRECISIONS[first:-1] if is_webgpu or x != "wgsl"], []
    if not case.expectation.may_rerun_reference:
        return None
    if is_whole_model(case):  # all the trials of every precision would cost more than the verdict
        case = with_few_trials(case)
    for pair in zip(case.data_sets, by_data_set, strict=True):
        if not (finest := next((x for x in coarser if _passes_in(case, *pair, x)), None)):
            return None
        needed.append(finest)
    return max(needed, key=PRECISIONS.index, default=None)


def _passes_in(case: Case, data: DataSet, outputs: Sequence[Value], precision: Precision) -> bool:
    wider, comparison = data, _compare(case, data, outputs)
    if comparison.differences:
        if not all(each.errors and each.errors.is_near for each in comparison.differences):
            return False
        wider, comparison = _widened(case, data, comparison, outputs, precision)
        if comparison.differences or list(blind_outputs(data.expected, wider)):
            return False
    if any(broken_limits(case, data, outputs, precision)):
        return False
    size = sum(x.element_count for value in outputs for x in tensors_in(value))
    trials = _TRIALS_OF_A_LARGE_GUESS if size >= _LARGE else None
    return not with_biases(case, wider, outputs, comparison, [precision], trials).differences


def _compare(case: Case, data: DataSet, outputs: Sequence[Value]) -> Comparison:
    tolerance = case.expectation.tolerance
    return compare(data.expected, outputs, tolerance, data.budgets, data.rms_budgets)


def _widened(
    case: Case,
    data: DataSet,
    comparison: Comparison,
    outputs: Sequence[Value],
    precision: Precision | None,
) -> tuple[DataSet, Comparison]:
    """Find the first wider data set that is met, or else the nearest with the same values."""
    nearest = data, comparison
    for wider in widenings(case, data, precision):
        again = _compare(case, wider, outputs)
        if not again.differences:
            return wider, again
        is_nearer = not data.budgets or again.budget_used <= nearest[1].budget_used
        if wider.expected is data.expected and is_nearer:
            nearest = wider, again
    return nearest


def _passing(
    case: Case, exact: Sequence[Value], data: DataSet, precision: Precision | None
) -> Verdict:
    names = [
        case.model.graph.output[index].name
        for index in blind_outputs(exact, data)
        if data.expected is not exact or not catches_plain_bias(case, data, index, precision)
    ]
    if not names:
        return Verdict(status="pass")
    message = (
        f"output {', '.join(names)} is unjudged: rounding may go so far here that a plainly "
        "wrong answer, such as one 10% off, would pass too"
    )
    return Verdict(status="unsupported", message=message, unjudged=names)


def _mismatch(case: Case, comparison: Comparison, count: int) -> Verdict:
    worst, outputs = comparison.worst, case.model.graph.output
    assert worst is not None
    where = f"output {outputs[worst.output].name}{worst.path}: " if count == len(outputs) else ""
    return Verdict(status="mismatch", difference=worst.kind, message=where + worst.message)

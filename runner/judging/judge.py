"""Judges one runtime's outcome against expected values."""

from collections.abc import Sequence
from dataclasses import dataclass

from onnx_conformance.cases.case import Case, DataSet
from onnx_conformance.cases.waiver import BrokenProperty, Waiver
from onnx_conformance.kernels.values import Value
from onnx_conformance.reports.results import DIFFERENCES, FAILING, STATUSES, Finding
from onnx_conformance.runner.backends.answer import NoAnswer, Outcome
from onnx_conformance.runner.judging.comparison import Comparison, compare


@dataclass(frozen=True, slots=True)
class Assessment:
    """`comparisons` has one entry for each data set, if there was anything to compare."""

    outcome: Outcome
    finding: Finding
    comparisons: Sequence[Comparison] = ()

    @property
    def failing_data_set(self) -> int | None:
        return next((i for i, each in enumerate(self.comparisons) if each.differences), None)


def assess(case: Case, outcome: Outcome, waiver: Waiver | None) -> Assessment:
    assessment = _assess(case, outcome, waiver)
    if outcome.lowered_opset is None:
        return assessment
    if case.expected_from_reference and assessment.finding["status"] in FAILING:
        # The older version may not decide these inputs, and has generated cases of its own.
        message = f"it declines this opset; lowering to {outcome.lowered_opset} gave no pass"
        return Assessment(outcome, Finding(status="unsupported", message=message))
    assessment.finding["lowered_opset"] = outcome.lowered_opset
    return assessment


def _assess(case: Case, outcome: Outcome, waiver: Waiver | None) -> Assessment:
    if isinstance(outcome, NoAnswer):
        finding = Finding(status=outcome.status, message=outcome.message)
        if outcome.signal:
            finding["signal"] = outcome.signal
        if outcome.last_output:
            finding["last_output"] = outcome.last_output
        return Assessment(outcome, finding)
    if any(data.expected is None for data in case.data_sets):
        message = "it ran, but there is no independent value to compare with"
        return Assessment(outcome, Finding(status="unsupported", message=message))
    pairs = zip(case.data_sets, outcome.outputs, strict=True)
    judged = [_judge(case, data, outputs, waiver) for data, outputs in pairs]
    finding = min((each for each, _ in judged), key=_gravity)
    if max_ulp := max(comparison.max_ulp for _, comparison in judged):
        finding["max_ulp"] = f"{max_ulp:.3g}"
    if budget_used := max(comparison.budget_used for _, comparison in judged):
        finding["budget_used"] = f"{budget_used:.3g}"
    return Assessment(outcome, finding, [comparison for _, comparison in judged])


def _gravity(finding: Finding) -> tuple[int, int]:
    return STATUSES.index(finding["status"]), DIFFERENCES.index(finding.get("difference", "kind"))


def _judge(
    case: Case, data: DataSet, outputs: Sequence[Value], waiver: Waiver | None
) -> tuple[Finding, Comparison]:
    comparison = compare(data.expected or (), outputs, case.tolerance, data.budgets)
    gravest = comparison.gravest
    if gravest and gravest.errors and waiver:
        try:
            data = waiver.revise(case, data, outputs)
        except BrokenProperty as broken:
            return Finding(status="mismatch", difference="value", message=str(broken)), comparison
        comparison = compare(data.expected or (), outputs, case.tolerance, data.budgets)
        gravest = comparison.gravest
        # A value that the reference drew at random was never meant to be matched.
        if gravest is None and not case.expected_from_reference:
            return Finding(status="disputed", message=waiver.reason), comparison
    if gravest is None:
        return Finding(status="pass"), comparison
    message = gravest.message
    if len(outputs) == len(case.model.graph.output):
        message = f"output {case.model.graph.output[gravest.output].name}{gravest.path}: {message}"
    return Finding(status="mismatch", difference=gravest.kind, message=message), comparison

"""Weighs the three observations of a case: expected, backend and oracle."""

from dataclasses import replace

from onnx_conformance.cases.case import Case, Entry
from onnx_conformance.cases.official.errata import find_waiver
from onnx_conformance.cases.official.superseded import superseded_waiver
from onnx_conformance.cases.waiver import Waiver
from onnx_conformance.reports.results import FAILING, Alone, Finding, Result, is_divergence
from onnx_conformance.runner.backends.answer import Answer, NoAnswer, Outcome
from onnx_conformance.runner.backends.spec import BackendSpec
from onnx_conformance.runner.judging.evidence import gather_evidence
from onnx_conformance.runner.judging.judge import Assessment, assess

_RIGHT = ("pass", "disputed")


def result_of(entry: Entry, backend: BackendSpec, finding: Finding) -> Result:
    subject = entry.subject
    return {
        "case": entry.id,
        "backend": backend.name,
        "op": subject.op,
        "domain": subject.domain,
        "opset": subject.opset,
        "version": subject.version,
        "types": list(subject.types),
        **finding,  # type: ignore[typeddict-item]
    }


def judge(
    entry: Entry,
    case: Case,
    backend: tuple[BackendSpec, Outcome],
    oracle: tuple[BackendSpec, Outcome] | None,
) -> Result:
    spec, outcome = backend
    waiver = find_waiver(entry.name, case)
    is_own_value = case.expected_from_reference and spec.is_reference
    lacks_expected = is_own_value or any(data.expected is None for data in case.data_sets)
    second: Assessment | None = None
    if oracle and lacks_expected and isinstance(oracle[1], Answer):
        case, first, second = _against_each_other(case, outcome, oracle[1], waiver, is_own_value)
    else:
        first = assess(_expecting(case, None) if is_own_value else case, outcome, waiver)
        second = assess(case, oracle[1], waiver) if oracle else None
    result = result_of(entry, spec, first.finding)
    if oracle and second:
        result["oracle"] = {"name": oracle[0].name, **second.finding}
        if second.finding["status"] == "invalid" and result["status"] not in _RIGHT:
            # No runtime is to blame for what it does with a case that breaks the spec.
            result["status"], result["message"] = "invalid", second.finding["message"]
            result.pop("difference", None)
        elif not lacks_expected and (alone := _who_stands_alone(case, first, second)):
            result["alone"] = alone
    if result["status"] == "invalid" and (corrected := superseded_waiver(entry.name)):
        result["status"], result["message"] = "disputed", corrected.reason
    if is_divergence(result):
        result["evidence"] = gather_evidence(case, first, second)
    return result


def _expecting(case: Case, answer: Answer | None, *, keep_stored: bool = False) -> Case:
    """The case with a runtime's outputs, or with nothing, as its expected values."""
    outputs = answer.outputs if answer else [None] * len(case.data_sets)
    data_sets = (
        data if keep_stored and data.expected is not None else replace(data, expected=given)
        for data, given in zip(case.data_sets, outputs, strict=True)
    )
    return replace(case, data_sets=tuple(data_sets))


def _against_each_other(
    case: Case, outcome: Outcome, oracle: Answer, waiver: Waiver | None, is_own_value: bool
) -> tuple[Case, Assessment, Assessment]:
    """With no independent expected value, the two pass only by agreeing."""
    if is_own_value:
        second = assess(case, oracle, waiver)
        first = assess(case, outcome, waiver)
        if first.finding["status"] == "pass":
            first = Assessment(outcome, second.finding.copy())
            first.finding.pop("lowered_opset", None)
        return case, first, second
    # Data sets that do have stored values still judge both.
    own = outcome if isinstance(outcome, Answer) else None
    second = assess(_expecting(case, own, keep_stored=True), oracle, waiver)
    case = _expecting(case, oracle, keep_stored=True)
    return case, assess(case, outcome, waiver), Assessment(oracle, second.finding)


def _who_stands_alone(case: Case, first: Assessment, second: Assessment) -> Alone | None:
    backend, oracle = first.finding["status"], second.finding["status"]
    if backend in FAILING and oracle in _RIGHT:
        return "backend"
    if oracle in FAILING and backend in _RIGHT:
        return "oracle"
    if backend == oracle == "mismatch" and not isinstance(second.outcome, NoAnswer):
        plain = replace(case, data_sets=tuple(replace(d, budgets=()) for d in case.data_sets))
        between = assess(_expecting(plain, second.outcome), first.outcome, None)
        return "expected" if between.finding["status"] == "pass" else "all"
    return None

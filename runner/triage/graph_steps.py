"""Finds the smallest part of a graph that diverges although each of its nodes is right alone."""

from collections.abc import Callable, Sequence

import onnx

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.models.graph import ModelGraph
from onnx_conformance.cases.tolerance.propagation import (
    propagated_budgets,
    with_container_tolerance,
)
from onnx_conformance.cases.tolerance.reference_case import case_expecting
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.values import Value
from onnx_conformance.reports.results import Finding
from onnx_conformance.runner.backends.answer import Outcome
from onnx_conformance.runner.judging.judge import assess
from onnx_conformance.runner.pipeline import Bench


def judge_part(
    graph: ModelGraph,
    chosen: Sequence[int],
    given: Scope,
    results: Scope,
    posed: tuple[onnx.ModelProto, Sequence[Value]],
    outcome: Outcome,
) -> tuple[Case, Finding]:
    """Judge the backend's `outcome` for the model and inputs `posed`, which these nodes make."""
    model, feeds = posed
    expected = [results[info.name] for info in model.graph.output]
    for budgets in propagated_budgets(graph, chosen, given, results):
        by_name = dict(zip(results, budgets, strict=True))
        case = case_expecting(model, feeds, expected, [by_name[i.name] for i in model.graph.output])
        case = with_container_tolerance(case, expected)
        finding = assess(case, outcome, None).finding
        if finding.get("difference") not in ("value", "precision"):
            break
    return case, finding


def narrow(
    graph: ModelGraph,
    bench: Bench,
    chosen: Sequence[int],
    given: Scope,
    status: str,
    progress: Callable[[str], None],
) -> tuple[Sequence[int], Case | None]:
    """Drop ever shorter runs of nodes for as long as the rest still fails with `status`.

    What a dropped node computed becomes an input, with the reference's value. The case is None
    if no node could be dropped.
    """
    smallest = None
    length = len(chosen) // 2
    while length:
        progress(f"narrowing: {len(chosen)} nodes left")
        before = len(chosen)
        for end in range(before, 0, -length):
            rest = [*chosen[: max(end - length, 0)], *chosen[end:]]
            if not rest:
                continue
            inputs, outputs = graph.boundary(rest)
            values = graph.evaluate(chosen, given, [*inputs, *outputs])
            own_inputs, results = (
                {name: values[name] for name in side} for side in (inputs, outputs)
            )
            model, feeds = graph.cut(rest, values)
            outcome = bench.ask(Case.unjudged(model, feeds))
            case, finding = judge_part(graph, rest, own_inputs, results, (model, feeds), outcome)
            if finding["status"] == status:
                chosen, given, smallest = rest, own_inputs, case
        is_settled = length == 1 and len(chosen) == before
        length = 0 if is_settled else max(min(length, len(chosen)) // 2, 1)
    return chosen, smallest

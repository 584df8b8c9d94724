"""Judges each node of a model on identical inputs, and then the model as a whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from onnx_conformance.cases.case import Case, Entry, Subject
from onnx_conformance.cases.models.graph import ModelGraph
from onnx_conformance.cases.storage.model_files import inline_external_data, read_model
from onnx_conformance.cases.tolerance.propagation import own_budgets, with_container_tolerance
from onnx_conformance.cases.tolerance.reference_case import case_expecting
from onnx_conformance.kernels.errors import InvalidInput, blaming
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.values import Operand, Value, to_operand
from onnx_conformance.reports.output_folder import safe_name
from onnx_conformance.reports.results import FAILING, Result, TracedNode
from onnx_conformance.runner.backends.answer import Answer, NoAnswer, Outcome
from onnx_conformance.runner.pipeline import Bench
from onnx_conformance.runner.triage.graph_steps import judge_part, narrow

CASES_FOLDER = "cases"


@dataclass(frozen=True, slots=True)
class Culprit:
    nodes: Sequence[int]
    entry: Entry
    result: Result


class Search:
    """`trace`, `results` and `whole_model` fill in as `culprits` is consumed."""

    def __init__(
        self, path: Path, feeds: Sequence[Value], bench: Bench, progress: Callable[[str], None]
    ) -> None:
        self._path, self._feeds, self._bench, self._progress = path, feeds, bench, progress
        progress("running the whole model on the backend")
        self._whole_outcome = self._run_whole()
        model = read_model(path)
        with blaming(path):
            self.graph = ModelGraph(model, path.parent, bench.ask)
        self._given = dict(zip(self.graph.input_names, map(to_operand, feeds), strict=True))
        self.trace: list[TracedNode] = []
        self.results: list[Result] = []
        self.whole_model = ""

    def _whole(self) -> onnx.ModelProto:
        """Read afresh each time, so that the weights are not held twice throughout."""
        model = read_model(self._path)
        inline_external_data(model, self._path.parent)
        return model

    def _run_whole(self) -> Outcome:
        if self._bench.spec.is_reference:
            return NoAnswer("unsupported", "the reference does not fuse nodes")
        try:
            return self._bench.ask(Case.unjudged(self._whole(), self._feeds))
        except InvalidInput as error:  # too large for one message; damage is reported later
            return NoAnswer("unsupported", str(error))

    def culprits(self) -> Iterator[Culprit]:
        graph, scope, is_clean = self.graph, dict(self._given), True
        count = len(graph.nodes)
        for index in graph.walk(range(count), scope, graph.output_names):
            self._progress(f"judging node {index + 1} of {count}")
            if graph.nodes[index].op_type != "Constant" and (culprit := self._judge(index, scope)):
                is_clean = False
                yield culprit
        if is_clean:
            yield from self._judge_whole(scope)

    def _judge(self, index: int, scope: dict[str, Operand]) -> Culprit | None:
        graph, node = self.graph, self.graph.nodes[index]
        entry = TracedNode(index=index, name=node.name, op=node.op_type, status="unsupported")
        self.trace.append(entry)
        if reason := self._why_not_judged(index, scope):
            entry["message"] = reason
            return None
        expected = [scope[name] for name in graph.writes(index)]
        case = case_expecting(
            *graph.cut([index], scope), expected, own_budgets(graph, index, scope)
        )
        if graph.has_subgraph(index):
            case = with_container_tolerance(case, expected)
        culprit = self._run(f"{index}_{node.op_type}_{node.name}", [index], case)
        result = culprit.result
        if result["status"] in ("unsupported", "error"):
            # Within the model, a compiler works out shapes and axes before it meets the node.
            folded = self._bench.run_case(culprit.entry, case, constants=True)
            result = folded if folded["status"] == "pass" else result
        if result["status"] == "error" and isinstance(self._whole_outcome, Answer):
            entry["message"] = f"it runs within the model, but not alone: {result['message']}"
            return None
        self.results.append(result)
        entry["status"], entry["case"] = result["status"], result["case"]
        if result["status"] == "unsupported":
            entry["message"] = result["message"]
        elif result["status"] in ("pass", "mismatch"):
            entry["error"] = result.get("budget_used", "0" if result["status"] == "pass" else "inf")
        return culprit if result["status"] in FAILING else None

    def _why_not_judged(self, index: int, scope: Scope) -> str:
        graph = self.graph
        if index in graph.unrunnable:
            return f"the reference cannot run it ({graph.unrunnable[index].partition(': ')[2]})"
        if not all(name in scope for name in graph.writes(index)):
            return "it depends on a node that neither the reference nor the backend can run alone"
        if graph.has_subgraph(index) and graph.is_random(index):
            return "its subgraph draws random numbers"
        return "" if graph.writes(index) else "it has no outputs"

    def _run(self, name: str, nodes: Sequence[int], case: Case) -> Culprit:
        subject = Subject.of(case.model)
        entry = Entry(f"{CASES_FOLDER}/{safe_name(name)}", subject, lambda: case)
        return Culprit(nodes, entry, self._bench.run_case(entry, case))

    def _judge_whole(self, scope: Scope) -> Iterator[Culprit]:
        graph, outcome = self.graph, self._whole_outcome
        if isinstance(outcome, NoAnswer) and outcome.status == "unsupported":
            self.whole_model = f"not judged as a whole: {outcome.message}"
            return
        if not all(name in scope for name in graph.output_names):
            self.whole_model = (
                "not judged as a whole: its outputs could not be computed node by node"
            )
            return
        self._progress("judging the whole model")
        chosen = [
            i for i in range(len(graph.nodes)) if graph.random_values.isdisjoint(graph.writes(i))
        ]
        results: Scope = {name: scope[name] for name in graph.output_names}
        posed = graph.skeleton, self._feeds
        if has_draws := len(chosen) < len(graph.nodes):
            if not chosen:
                self.whole_model = "not judged as a whole: all of it is random"
                return
            inputs, outputs = graph.boundary(chosen)
            values = graph.evaluate(chosen, self._given, [*inputs, *outputs])
            results, posed = {name: values[name] for name in outputs}, graph.cut(chosen, values)
            outcome = self._bench.ask(Case.unjudged(*posed))
        case, finding = judge_part(graph, chosen, self._given, results, posed, outcome)
        if finding["status"] not in FAILING:
            verdict = "agrees within rounding" if finding["status"] == "pass" else "was declined"
            self.whole_model = (
                f"{'what is not random' if has_draws else 'the whole model'} {verdict}"
            )
            return
        self.whole_model = "each node is right alone, but the whole model is not"
        nodes, smallest = narrow(
            graph, self._bench, chosen, self._given, finding["status"], self._progress
        )
        if smallest is None and not has_draws:
            case = replace(case, model_bytes=self._whole().SerializeToString())
        culprit = self._run(f"subgraph_{nodes[0]}-{nodes[-1]}", nodes, smallest or case)
        self.results.append(culprit.result)
        for entry in self.trace:
            if entry["index"] in nodes:
                entry["status"], entry["case"] = culprit.result["status"], culprit.entry.id
        yield culprit

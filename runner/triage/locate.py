"""Judges each node of a model on identical inputs, and then the model as a whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from onnx_conformance.cases.case import Case, Entry, Subject
from onnx_conformance.cases.models.graph import ModelGraph, Part
from onnx_conformance.cases.models.walking import inline_external_data
from onnx_conformance.cases.storage.model_files import read_model
from onnx_conformance.cases.tolerance.propagation import container_tolerance, own_budgets
from onnx_conformance.cases.tolerance.reference_case import case_expecting, part_case
from onnx_conformance.cases.tolerance.widening import with_widest_budgets
from onnx_conformance.kernels.errors import InvalidInput, blaming
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.values import Operand, Value
from onnx_conformance.reports.output_folder import safe_name
from onnx_conformance.reports.results import FAILING, Result, TracedNode
from onnx_conformance.runner.backends.answer import Answer, NoOutputs, Outputs
from onnx_conformance.runner.judging.judge import judge
from onnx_conformance.runner.pipeline import Pipeline
from onnx_conformance.runner.triage.graph_steps import GraphCandidate
from onnx_conformance.runner.triage.reducer import Trial, reductions

CASES_FOLDER = "cases"
_PHRASES = {"pass": "agrees within rounding", "disputed": "is disputed"}


@dataclass(frozen=True, slots=True)
class Culprit:
    nodes: Sequence[int]
    entry: Entry
    result: Result

    @property
    def case(self) -> Case:
        """With the budgets that it failed, for a script that cannot widen them."""
        return with_widest_budgets(self.entry.load(), self.result.get("precision"))


class Search:
    """`trace`, `results` and `whole_model` fill in as `culprits` is consumed."""

    def __init__(
        self,
        path: Path,
        feeds: Sequence[Value],
        pipeline: Pipeline,
        progress: Callable[[str], None],
    ) -> None:
        self._path, self._feeds, self._progress = path, feeds, progress
        self._pipeline = pipeline
        progress("running the whole model on the backend")
        self._whole_answer = self._run_whole()
        model = read_model(path)
        with blaming(path):
            self.graph = ModelGraph(model, path.parent, self._backend_outputs)
        self._given = self.graph.bind(feeds)
        self.trace: list[TracedNode] = []
        self.results: list[Result] = []
        self.whole_model = ""

    def _whole(self) -> onnx.ModelProto:
        """Read afresh each time, so that the weights are not held twice throughout."""
        model = read_model(self._path)
        inline_external_data(model, self._path.parent)
        return model

    def _ask(self, model: onnx.ModelProto, inputs: Sequence[Value]) -> Answer:
        return self._pipeline.ask(model.SerializeToString(), [inputs])

    def _backend_outputs(self, model: onnx.ModelProto, inputs: Sequence[Value]) -> Sequence[Value]:
        answer = self._ask(model, inputs)
        return answer.by_data_set[0] if isinstance(answer, Outputs) else ()

    def _run_whole(self) -> Answer:
        if self._pipeline.spec.is_reference:
            return NoOutputs("unsupported", "the reference does not fuse nodes")
        try:
            return self._ask(self._whole(), self._feeds)
        except InvalidInput as error:  # too large for one message; damage is reported later
            return NoOutputs("unsupported", str(error))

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
        budgets = own_budgets(graph, index, scope)
        computed = [scope[name] for name in budgets if graph.has_subgraph(index)]
        least = container_tolerance(computed)
        case = case_expecting(*graph.cut([index], scope), scope, budgets, least)
        culprit = self._run(f"{index}_{node.op_type}_{node.name}", [index], case)
        result = culprit.result
        if result["status"] in ("unsupported", "error") and "unjudged" not in result:
            # Within the model, a compiler works out shapes and axes before it meets the node.
            folded = self._pipeline.run(culprit.entry, constants=True)
            result = folded if folded["status"] == "pass" else result
        if result["status"] == "error" and isinstance(self._whole_answer, Outputs):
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
        return Culprit(nodes, entry, self._pipeline.run(entry))

    def _judge_whole(self, scope: Scope) -> Iterator[Culprit]:
        graph, answer = self.graph, self._whole_answer
        every = range(len(graph.nodes))
        decided = [i for i in every if graph.random_values.isdisjoint(graph.writes(i))]
        if reason := self._why_not_whole(scope, decided):
            self.whole_model = f"not judged as a whole: {reason}"
            return
        self._progress("judging the whole model")
        part = Part(graph, every, self._given, {name: scope[name] for name in graph.output_names})
        posed = graph.skeleton, self._feeds
        if has_draws := len(decided) < len(every):
            part = part.only(decided)
            answer = self._ask(*(posed := part.cut()))
        answers = [(self._pipeline.spec, answer)]
        case = part_case(part, *posed)
        verdict = judge(case, answers, self._pipeline.precision)[0].verdict
        if "unjudged" in verdict:
            self.whole_model = f"not judged as a whole: {verdict['message']}"
            return
        if verdict["status"] not in FAILING:
            phrase = _PHRASES.get(verdict["status"], "was declined")
            self.whole_model = (
                f"{'what is not random' if has_draws else 'the whole model'} {phrase}"
            )
            return
        self.whole_model = "each node is right alone, but the whole model is not"
        for trial in reductions(
            Trial(GraphCandidate(part), case, answers, verdict), self._pipeline
        ):
            nodes, case = trial.candidate.part.nodes, trial.case
            self._progress(f"narrowing: {len(nodes)} nodes left")
        if len(nodes) == len(every):
            case = replace(case, model_bytes=self._whole().SerializeToString())
        culprit = self._run(f"subgraph_{nodes[0]}-{nodes[-1]}", nodes, case)
        self.results.append(culprit.result)
        if culprit.result["status"] == "disputed":  # which the model without weights cannot show
            self.whole_model = "the whole model is disputed"
            return
        for entry in self.trace:
            if entry["index"] in nodes:
                entry["status"], entry["case"] = culprit.result["status"], culprit.entry.id
        yield culprit

    def _why_not_whole(self, scope: Scope, decided: Sequence[int]) -> str:
        if isinstance(answer := self._whole_answer, NoOutputs) and answer.status == "unsupported":
            return answer.message
        if any(node["status"] == "disputed" for node in self.trace):
            return "the backend reads an open rule otherwise than the reference"
        if not all(name in scope for name in self.graph.output_names):
            return "its outputs could not be computed node by node"
        return "" if decided or not self.graph.nodes else "all of it is random"

"""Reduce a failing case to a minimal one, and write its reproducer.

The smaller case is valid, has its expected values from the reference, and fails in the same way.
"""

import argparse
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from onnx_conformance.cases.case import Case, Entry, Subject
from onnx_conformance.cases.selection import find_entry
from onnx_conformance.cases.tolerance.reference_case import by_reference
from onnx_conformance.cases.tolerance.widening import with_widest_budgets
from onnx_conformance.kernels.errors import InvalidInput, blaming, require
from onnx_conformance.kernels.values import tensors_in
from onnx_conformance.reports.output_folder import new_folder
from onnx_conformance.reports.results import FAILING
from onnx_conformance.reports.text import describe_result, printable
from onnx_conformance.runner.cli.arguments import add_backend, add_output, start_pipeline
from onnx_conformance.runner.judging.result import result_of
from onnx_conformance.runner.pipeline import Pipeline
from onnx_conformance.runner.triage.graph_steps import ModelCandidate
from onnx_conformance.runner.triage.node_steps import NodeCandidate
from onnx_conformance.runner.triage.reducer import Candidate, Trial, reductions, try_out
from onnx_conformance.runner.triage.reproducer import SCRIPT_FILE, write_reproducer
from onnx_conformance.runner.triage.run_steps import RunsCandidate
from onnx_conformance.runner.triage.stand_ins import StandIns
from onnx_conformance.runner.workers.worker import Limits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", metavar="CASE", help="a case id, or a test id that pytest printed")
    add_backend(parser)
    parser.add_argument(
        "--cases", action="append", type=Path, default=[], metavar="PATH", help="as --onnx-cases"
    )
    add_output(parser, "a new or empty folder, for the case and its script")


def run(arguments: argparse.Namespace) -> int:
    entry = find_entry(arguments.case, arguments.cases)
    with (
        new_folder(arguments.output) as draft,
        start_pipeline(arguments) as pipeline,
        StandIns(Limits(arguments.timeout)) as stand_ins,
        blaming(entry.id),
    ):
        trials = list(reductions(_first_failure(entry, pipeline), pipeline))
        case, subject = trials[-1].case, Subject.of(trials[-1].case.model)
        result = result_of(
            replace(entry, subject=subject), case, trials[-1].answers, pipeline.precision
        )
        title = f"{entry.id}, shrunk,"
        held = with_widest_budgets(case, pipeline.precision)
        runtime = stand_ins.runtime_for(pipeline.spec, case)
        write_reproducer(draft, held, runtime, result, title=title, subject=subject)
    print(f"shrunk from {_element_count(trials[0].case)} input elements to {_element_count(case)}")
    if (count := len(trials[0].case.model.graph.node)) > 1:
        print(f"and from {count} nodes to {len(case.model.graph.node)}")
    if len(case.data_sets) > 1:
        print(f"it needs {len(case.data_sets)} runs of one loaded model, and fails in the last")
    print(describe_result(result))
    print(printable(f"reproducer: {arguments.output / SCRIPT_FILE}"))
    return 0


def _first_failure(entry: Entry, pipeline: Pipeline) -> Trial[Candidate]:
    """The reference supplies every expected value."""
    case = entry.load()
    require(
        not case.twin,
        "it breaks the spec on purpose, and only a valid case can be shrunk. "
        "It is small already: write it with onnx-conformance reproduce",
    )
    for candidate in _candidates(entry, case):
        if (trial := try_out(candidate, pipeline)) and trial.verdict["status"] in FAILING:
            return trial
    raise InvalidInput(f"there is nothing to shrink: {pipeline.spec.name} does not fail it")


def _candidates(entry: Entry, case: Case) -> Iterator[Candidate]:
    """Each data set alone, and then all in turn."""
    has_runs = len(case.data_sets) > 1
    plainer = tuple if has_runs else entry.plainer  # they would bring all their runs along
    for index in range(len(case.data_sets)):
        if len(case.model.graph.node) == 1 and not case.model.functions:
            yield NodeCandidate.of(case, index, plainer)
        else:
            yield ModelCandidate.of(case, index, plainer)
    if has_runs:
        is_judged = case.expectation.source == "ref"
        yield RunsCandidate(case if is_judged else by_reference(case), entry.plainer)


def _element_count(case: Case) -> int:
    fed = (
        tensor.element_count for value in case.data_sets[0].inputs for tensor in tensors_in(value)
    )
    return sum(fed) + sum(math.prod(tensor.dims) for tensor in case.model.graph.initializer)

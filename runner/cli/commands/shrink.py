"""Reduce a failing case to a minimal one, and write its reproducer.

The smaller case is valid, has its expected values from the reference, and fails in the same way.
"""

import argparse
import math
from pathlib import Path

from onnx_conformance.cases.case import Case, Subject
from onnx_conformance.cases.generated.suite import find_point
from onnx_conformance.cases.selection import find_entry
from onnx_conformance.kernels.errors import blaming
from onnx_conformance.kernels.values import tensors_in
from onnx_conformance.reports.output_folder import new_folder
from onnx_conformance.reports.text import describe_result, printable
from onnx_conformance.runner.cli.arguments import add_backend, add_output, start_bench
from onnx_conformance.runner.triage.node_steps import Shrinker
from onnx_conformance.runner.triage.reproducer import SCRIPT_FILE, write_reproducer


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
        start_bench(arguments.backend, arguments.timeout) as bench,
        blaming(entry.id),
    ):
        shrinker = Shrinker(entry, bench)
        before = _element_count(shrinker.case)
        if not arguments.cases and (point := find_point(entry.id)):
            shrinker.simplify_factors(point)
        shrinker.reduce()
        case, result = shrinker.case, shrinker.result
        title, subject = f"{entry.id}, shrunk,", Subject.of(case.model)
        write_reproducer(draft, case, bench.spec, result, title=title, subject=subject)
    print(f"shrunk from {before} input elements to {_element_count(case)}")
    print(describe_result(result))
    print(printable(f"reproducer: {arguments.output / SCRIPT_FILE}"))
    return 0


def _element_count(case: Case) -> int:
    fed = (
        tensor.element_count for value in case.data_sets[0].inputs for tensor in tensors_in(value)
    )
    return sum(fed) + sum(math.prod(tensor.dims) for tensor in case.model.graph.initializer)

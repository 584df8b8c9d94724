"""Find the nodes of a model that a backend gets wrong.

Each node is judged on the same inputs as the reference had, so inherited error blames nobody.
If all are right alone but the model is not, it is narrowed to the smallest part that diverges.
Exits with 0 if the model is clean, 1 on a divergence and 2 on a usage error.
"""

import argparse
import shlex
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from onnx_conformance.cases.storage.data_sets import read_inputs
from onnx_conformance.cases.storage.layout import data_set_folders, data_sets_beside, model_path
from onnx_conformance.cases.storage.model_files import read_model
from onnx_conformance.kernels.errors import blaming, require
from onnx_conformance.kernels.values import Value
from onnx_conformance.reports.folder import PAGE_FILE, write_report
from onnx_conformance.reports.output_folder import new_folder
from onnx_conformance.reports.results import SCHEMA_VERSION, Result, Run, now
from onnx_conformance.reports.text import printable, status_phrase
from onnx_conformance.runner.backends.spec import BackendError, BackendSpec
from onnx_conformance.runner.cli.arguments import add_backend, add_output, start_pipeline
from onnx_conformance.runner.environment import environment
from onnx_conformance.runner.pytest_ids import case_id
from onnx_conformance.runner.triage.inputs import seeded_inputs, stored_inputs
from onnx_conformance.runner.triage.locate import CASES_FOLDER, Search
from onnx_conformance.runner.triage.reproducer import write_reproducer

_LISTED = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model file or a case folder")
    add_backend(parser)
    add_output(parser, "a new or empty folder, for the culprits and the report")
    parser.add_argument(
        "--inputs",
        type=Path,
        metavar="PATH",
        help="an .npz file or a test_data_set folder (default: the first data set beside the "
        "model, or else seeded values)",
    )
    parser.add_argument(
        "--dim",
        action="append",
        type=_dimension,
        default=[],
        metavar="NAME=SIZE",
        help="the size of a symbolic dimension, for seeded inputs (repeatable)",
    )
    parser.add_argument("--seed", type=int, metavar="N", help="for seeded inputs (default: 0)")


def _dimension(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=SIZE, such as batch_size=1")
    return name.strip(), int(size)


class _Progress:
    """One line that rewrites itself on a terminal; elsewhere, a line every few seconds."""

    def __init__(self) -> None:
        self._is_terminal, self._last = sys.stderr.isatty(), float("-inf")

    def __call__(self, text: str) -> None:
        if self._is_terminal:
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
        elif text and time.monotonic() - self._last > 3:
            self._last = time.monotonic()
            print(text, file=sys.stderr, flush=True)


def run(arguments: argparse.Namespace) -> int:
    path = model_path(arguments.model) if arguments.model.is_dir() else arguments.model
    progress, lines = _Progress(), list[str]()
    # The reference cannot be judged by itself, so it alone needs its oracle.
    oracle = None if BackendSpec.parse(arguments.backend).is_reference else "none"
    with (
        start_pipeline(arguments, oracle) as pipeline,
        new_folder(arguments.output) as draft,
    ):
        feeds, origin = _inputs(path, arguments)
        search = Search(path, feeds, pipeline, progress)
        with blaming(f"{path} on {origin}"):
            for culprit in search.culprits():
                entry, result = culprit.entry, culprit.result
                write_reproducer(
                    draft / entry.id,
                    culprit.case,
                    pipeline.spec,
                    result,
                    title=entry.name,
                    subject=entry.subject,
                )
                result["rerun"] = _rerun(arguments, case_id(pipeline.spec.name, entry.id))
                lines.append(_culprit_line(search, culprit.nodes, result))
        progress("")
        if not lines and not any(node["status"] in ("pass", "disputed") for node in search.trace):
            raise BackendError("\n".join(["no node could be judged", *_unjudged_lines(search)]))
        report = Run(
            schema_version=SCHEMA_VERSION,
            date=now(),
            command=shlex.join(["onnx-conformance", *sys.argv[1:]]),
            complete=True,
            planned=len(search.results),
            environment=environment()
            | ({"precision": pipeline.precision} if pipeline.precision else {}),
            backends=pipeline.versions(),
            trace={"model": str(path), "backend": pipeline.spec.name, "nodes": search.trace},
            results=search.results,
        )
        write_report(report, draft)
    print(printable("\n".join(_summary(arguments, search, lines, origin))))
    return int(bool(lines))


def _inputs(path: Path, arguments: argparse.Namespace) -> tuple[list[Value], str]:
    model = read_model(path)
    is_seeded = bool(arguments.dim) or arguments.seed is not None
    require(not (is_seeded and arguments.inputs), "--dim and --seed do not go with --inputs")
    require((arguments.seed or 0) >= 0, "--seed cannot be negative")
    if arguments.inputs:
        return stored_inputs(arguments.inputs, model), f"the inputs in {arguments.inputs}"
    stored = data_set_folders(path.parent) if arguments.model.is_dir() else data_sets_beside(path)
    if stored and not is_seeded:
        return read_inputs(stored[0], model, path.parent), f"the inputs in {stored[0]}"
    with blaming(path):
        return seeded_inputs(model, dict(arguments.dim), arguments.seed or 0), "seeded inputs"


def _rerun(arguments: argparse.Namespace, *test_ids: str) -> str:
    cases = f"--onnx-cases={arguments.output / CASES_FOLDER}"
    precision = [f"--onnx-precision={arguments.precision}"] if arguments.precision else []
    retry = (
        [] if arguments.retry is None else [f"--onnx-retry={','.join(arguments.retry) or 'none'}"]
    )
    backend = f"--backend={arguments.backend}"
    return shlex.join(["pytest", backend, cases, *precision, *retry, *test_ids])


def _culprit_line(search: Search, nodes: Sequence[int], result: Result) -> str:
    labels = [f"#{index} {search.graph.steps[index].label}" for index in nodes]
    named = " + ".join(labels if len(labels) <= 6 else [*labels[:5], f"{len(labels) - 5} more"])
    used = f", {result['budget_used']} times the budget" if "budget_used" in result else ""
    message = result.get("message", "it diverged once, but not when run again").partition("\n")[0]
    return f"  {named}: {status_phrase(result)}{used}; {message[:200]}"


def _summary(
    arguments: argparse.Namespace, search: Search, culprits: Sequence[str], origin: str
) -> Iterator[str]:
    count = len(culprits)
    heading = f"{count} culprit{'s' * (count > 1)}" if count else "No divergence"
    yield f"{heading} on {arguments.backend}{':' if count else '.'}"
    yield from culprits[:_LISTED]
    if count > _LISTED:
        yield f"  and {count - _LISTED} more, in the report"
    judged = sum(node["status"] != "unsupported" for node in search.trace)
    whole = f"; {search.whole_model}" if search.whole_model else ""
    yield f"Judged {judged} of {len(search.trace)} nodes on {origin}{whole}."
    yield from _unjudged_lines(search)
    disputed = (each for each in search.results if each["status"] == "disputed")
    yield from dict.fromkeys(f"  disputed: {each['op']}: {each['message']}" for each in disputed)
    if count:
        yield f"rerun: {_rerun(arguments)}"
    yield f"report: {arguments.output / PAGE_FILE}"


def _unjudged_lines(search: Search) -> Iterator[str]:
    groups = defaultdict[str, list[int]](list)
    for position, node in enumerate(search.trace):
        if node["status"] == "unsupported":
            groups[node["op"]].append(position)
    for op, positions in list(groups.items())[:_LISTED]:
        first = search.trace[positions[0]]
        more = f" and {len(positions) - 1} more" if len(positions) > 1 else ""
        reason = " ".join(first.get("message", "").split())[:160]
        yield f"  not judged: #{first['index']} {op} {first['name']!r}{more}: {reason}"
    if len(groups) > _LISTED:
        yield f"  and nodes of {len(groups) - _LISTED} more operators, in the report"

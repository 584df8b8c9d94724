"""Write a divergence as a case folder with a script, ready for a bug report.

Give a case id and --backend, or a results.json for all of its divergences, the oracle's too.
The script needs only onnx, numpy and the runtime; it prints the difference and exits with 1.
"""

import argparse
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from onnx_conformance.cases.case import Case, DiscoveryError, Entry
from onnx_conformance.cases.models.constants import with_constants
from onnx_conformance.cases.official.errata import find_waiver
from onnx_conformance.cases.selection import SUITES, Selection, find_entry, selection_of
from onnx_conformance.cases.waiver import BrokenProperty
from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.reports.files import ReportError
from onnx_conformance.reports.output_folder import new_folder, require_unused, safe_name
from onnx_conformance.reports.results import FAILING, RESULTS_FILE, Finding, Result, read_results
from onnx_conformance.reports.text import printable, status_phrase
from onnx_conformance.runner.backends.answer import Answer
from onnx_conformance.runner.backends.spec import BUILT_IN, BackendError, BackendSpec
from onnx_conformance.runner.cli.arguments import add_backend, add_output, start_bench
from onnx_conformance.runner.judging.comparison import compare
from onnx_conformance.runner.plugin.hints import blamed_runtimes
from onnx_conformance.runner.triage.reproducer import SCRIPT_FILE, write_reproducer
from onnx_conformance.runner.workers.worker import Exchange, IsolatedBackend, Limits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="CASE", help="a case id, or a results.json or the folder that holds it"
    )
    add_backend(parser, required=False)
    parser.add_argument("--oracle", metavar="NAME", help="for a case without expected outputs")
    parser.add_argument(
        "--cases", type=Path, action="append", metavar="PATH", help="as --onnx-cases (repeatable)"
    )
    parser.add_argument("--constants", action="store_true", help="as --onnx-constants")
    add_output(parser, "a new or empty folder")


def run(arguments: argparse.Namespace) -> int:
    require_unused(arguments.output)
    path = Path(arguments.source)
    is_results = path.is_file() or (path / RESULTS_FILE).is_file() or path.suffix == ".json"
    return _from_results(path, arguments) if is_results else _from_case(arguments)


@dataclass(frozen=True, slots=True)
class _Fault:
    """`witness` is the other runtime, which stands in for expected values that a case lacks."""

    runtime: BackendSpec
    finding: Finding
    witness: BackendSpec | None


def _from_case(arguments: argparse.Namespace) -> int:
    if not arguments.backend:
        raise BackendError(f"there is no results file {arguments.source}; a case needs --backend")
    entry = find_entry(arguments.source, arguments.cases or ())
    case = entry.load()
    with start_bench(arguments.backend, arguments.timeout, arguments.oracle) as bench:
        result = bench.run_case(entry, case, constants=arguments.constants)
    fault = _Fault(bench.spec, result, bench.spec.oracle(arguments.oracle))
    with new_folder(arguments.output) as draft:
        _write(draft, entry, case, fault, arguments)
    print(printable(f"{entry.id} on {bench.spec.name}: {status_phrase(result)}"))
    if result["status"] not in FAILING:
        print("That is no divergence; the reproducer was written all the same.")
    print(shlex.join(["python", str(arguments.output / SCRIPT_FILE)]))
    return 0


def _from_results(path: Path, arguments: argparse.Namespace) -> int:
    """Each goes to RUNTIME/CASE. One that cannot be written does not stop the others."""
    stored = read_results(path)
    arguments.constants |= "constants" in stored.get("environment", {})
    faults = {
        (result["case"], label): fault
        for result in stored["results"]
        for label, fault in _faults(result)
        if not arguments.backend or fault.runtime.name == BackendSpec.parse(arguments.backend).name
    }
    if not faults:
        print(printable(f"{path} has no divergence to reproduce."))
        return 0
    folders = arguments.cases or _recorded_folders([fault.finding for fault in faults.values()])
    entries = _entries({case for case, _ in faults}, folders)
    written = 0
    with new_folder(arguments.output) as draft:
        for (case_id, label), fault in faults.items():
            folder = draft / safe_name(label) / safe_name(case_id)
            while folder.exists():
                folder = folder.with_name(f"{folder.name}_")
            try:
                if not (entry := entries.get(case_id)):
                    raise DiscoveryError("there is no such case; one in a folder needs --cases")
                _write(folder, entry, entry.load(), fault, arguments)
                written += 1
            except (BackendError, DiscoveryError, InvalidInput, ReportError) as error:
                print(printable(f"not written: {case_id} on {label}: {error}"))
    print(f"{written} of {len(faults)} reproducers are in {arguments.output}")
    return 0 if written == len(faults) else 1


def _faults(result: Result) -> Iterator[tuple[str, _Fault]]:
    backend = BackendSpec.parse(result["backend"])
    oracle = backend.oracle(result["oracle"]["name"]) if "oracle" in result else None
    for finding, own, other in blamed_runtimes(result, backend, oracle):
        yield own.name if own is backend else f"{own.name} as oracle", _Fault(own, finding, other)


def _recorded_folders(findings: Sequence[Finding]) -> list[Path]:
    words: set[str] = set()
    for finding in findings:
        with suppress(ValueError):
            words.update(shlex.split(finding.get("reproduce", "")))
    return sorted(Path(word.partition("=")[2]) for word in words if word.startswith("--cases="))


def _entries(ids: set[str], folders: Sequence[Path]) -> dict[str, Entry]:
    found = {entry.id: entry for entry in Selection((), folders).entries()} if folders else {}
    for suite in SUITES:
        if wanted := [each for each in ids - found.keys() if each.startswith(f"{suite}/")]:
            found = {entry.id: entry for entry in selection_of(wanted).listed()} | found
    return found


def _write(
    folder: Path, entry: Entry, case: Case, fault: _Fault, arguments: argparse.Namespace
) -> None:
    if fault.finding["status"] in ("mismatch", "pass", "disputed"):
        case = _as_judged(entry, case, fault, arguments)
    write_reproducer(
        folder,
        with_constants(case) if arguments.constants else case,
        fault.runtime,
        fault.finding,
        title=entry.id,
        subject=entry.subject,
        timeout=arguments.timeout,
    )


def _as_judged(entry: Entry, case: Case, fault: _Fault, arguments: argparse.Namespace) -> Case:
    """The case with the values that the runtime was held to, where those are not stored."""
    data_sets = list(case.data_sets)
    is_own_value = case.expected_from_reference and fault.runtime.is_reference
    lacking = [i for i, data in enumerate(data_sets) if data.expected is None or is_own_value]
    if lacking and fault.witness and (answer := _answer(fault.witness, case, arguments)):
        for index in lacking:
            data_sets[index] = replace(data_sets[index], expected=answer.outputs[index])
    waiver = find_waiver(entry.name, case)
    if waiver and (answer := _answer(fault.runtime, case, arguments)):
        for index, (data, outputs) in enumerate(zip(data_sets, answer.outputs, strict=True)):
            found = compare(data.expected or (), outputs, case.tolerance, data.budgets).gravest
            if found and found.errors:
                with suppress(BrokenProperty):
                    data_sets[index] = waiver.revise(case, data, outputs)
    return replace(case, data_sets=tuple(data_sets))


def _answer(spec: BackendSpec, case: Case, arguments: argparse.Namespace) -> Answer | None:
    typed = (BackendSpec.parse(name).name for name in (arguments.backend, arguments.oracle) if name)
    if spec.target not in BUILT_IN and spec.name not in typed:
        # A results file may come from anyone, so it cannot choose what code is run.
        raise BackendError(f"it takes a run of {spec.name}; name that with --backend or --oracle")
    with closing(IsolatedBackend(spec, Limits(arguments.timeout))) as child:
        [outcome] = Exchange(
            [child], with_constants(case) if arguments.constants else case
        ).outcomes()
    return outcome if isinstance(outcome, Answer) else None

"""What a result says about an operator and a type, and the counts that follow for each runtime."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from onnx_conformance.reports.gravity import is_posed
from onnx_conformance.reports.results import FAILING, Result, Run, Status, Verdict, count_statuses
from onnx_conformance.reports.text import posing_phrase

DEFAULT_DOMAIN = "ai.onnx"
# Beside another type, these are usually axes, indices, shapes and masks.
INDEX_TYPES = frozenset({"bool", "int32", "int64"})
_TWIN = re.compile(r"_expanded(_ver[0-9]+)?$")


def tested_types(result: Result) -> list[str]:
    """A Gather of floats at int64 indices is no test of gathering int64."""
    types = result.get("types", [])
    main = [each for each in types if each not in INDEX_TYPES]
    return main or [each for each in types if each != "bool"][:1] or types[:1]


def is_twin(result: Result) -> bool:
    """Whether the case runs the operator's function body in its place."""
    return _TWIN.search(result["case"]) is not None


def is_direct(result: Result) -> bool:
    """Whether the case runs one operator itself."""
    return result["op"] != "" and "+" not in result["op"] and not is_twin(result)


def is_full_pass(verdict: Verdict) -> bool:
    return verdict["status"] == "pass" and not is_posed(verdict)


@dataclass(frozen=True, slots=True)
class Tally:
    """How one runtime did. Each operator has one standing, from its direct cases alone."""

    name: str
    is_oracle: bool
    version: str
    statuses: dict[Status, int]
    posed: int  # of the passes
    posing: str
    twins: int
    operators: dict[str, int]

    @property
    def cases(self) -> int:
        return sum(self.statuses.values())


def tally_runtimes(run: Run) -> list[Tally]:
    """The backends, then the oracles. One that served several backends counts a case once."""
    verdicts = defaultdict[tuple[bool, str], dict[str, tuple[Result, Verdict]]](dict)
    for result in run["results"]:
        verdicts[False, result["backend"]][result["case"]] = result, result
        if oracle := result.get("oracle"):
            verdicts[True, oracle["name"]][result["case"]] = result, oracle
    return [
        _tally(run, name, is_oracle, list(verdicts[is_oracle, name].values()))
        for is_oracle, name in sorted(verdicts)
    ]


def _tally(run: Run, name: str, is_oracle: bool, seen: Sequence[tuple[Result, Verdict]]) -> Tally:
    by_operator = defaultdict[tuple[str, str], list[Verdict]](list)
    for result, verdict in seen:
        if is_direct(result):
            by_operator[result.get("domain", DEFAULT_DOMAIN), result["op"]].append(verdict)
    standings = Counter(map(_standing, by_operator.values()))
    defined = {(domain, op) for domain, ops in run.get("operators", {}).items() for op in ops}
    standings["untested"] += len(defined - by_operator.keys())
    order = ("pass", "partial", "diverge", "unsupported", "untested")
    return Tally(
        name,
        is_oracle,
        run.get("backends", {}).get(name, ""),
        count_statuses(verdict for _, verdict in seen),
        posed=sum(each["status"] == "pass" and is_posed(each) for _, each in seen),
        posing=posing_phrase(verdict for _, verdict in seen),
        twins=sum(is_twin(result) for result, _ in seen),
        operators={standing: standings[standing] for standing in order if standings[standing]},
    )


def _standing(verdicts: Sequence[Verdict]) -> str:
    statuses = {verdict["status"] for verdict in verdicts} - {"invalid"}
    if statuses & FAILING:
        return "diverge"
    if "pass" in statuses or "disputed" in statuses:
        is_whole = "pass" in statuses and "unsupported" not in statuses
        return "pass" if is_whole and not any(map(is_posed, verdicts)) else "partial"
    return "unsupported" if statuses else "untested"

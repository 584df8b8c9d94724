"""What changed between two runs."""

from collections.abc import Iterator

from onnx_conformance.reports.coverage import is_full_pass
from onnx_conformance.reports.results import (
    CHANGE_KINDS,
    FAILING,
    Change,
    ChangeKind,
    Result,
    Run,
    RunComparison,
    Verdict,
)
from onnx_conformance.reports.text import status_phrase


def compare_runs(before: Run, after: Run) -> RunComparison:
    """Results pair up by case and backend; if each run has one backend, whatever its name."""
    by_name = any(len({r["backend"] for r in run["results"]}) > 1 for run in (before, after))
    old, new = (
        {(r["case"], r["backend"] if by_name else ""): r for r in run["results"]}
        for run in (before, after)
    )
    changes = [_change("removed", old[key], old[key], None) for key in old.keys() - new.keys()]
    for key, result in new.items():
        changes += _changes(old.get(key), result)
    changes.sort(
        key=lambda c: (
            CHANGE_KINDS.index(c["kind"]),
            "oracle" in c,
            not is_setback(c),
            c["case"],
            c["backend"],
        )
    )
    return RunComparison(
        date=before.get("date", ""),
        complete=before.get("complete", True),
        backends=before.get("backends", {}),
        changes=changes,
    )


def is_setback(change: Change) -> bool:
    """Whether a backend regressed, or fails a new case."""
    fails = "after" in change and change["after"]["status"] in FAILING
    is_worse = change["kind"] == "regressed" or (change["kind"] == "new" and fails)
    return is_worse and "oracle" not in change


def describe_change(change: Change) -> str:
    steps = (status_phrase(each) for each in (change.get("before"), change.get("after")) if each)
    return " -> ".join(steps)


def changed_runtime(change: Change) -> str:
    return f"{change['oracle']} (oracle)" if "oracle" in change else change["backend"]


def count_changes(comparison: RunComparison) -> str:
    own = [change for change in comparison["changes"] if "oracle" not in change]
    counts = {kind: sum(change["kind"] == kind for change in own) for kind in CHANGE_KINDS}
    failing = sum(change["kind"] == "new" and is_setback(change) for change in own)
    notes = {"new": f" ({failing} failing)"} if failing else {}
    phrase = ", ".join(f"{count} {kind}{notes.get(kind, '')}" for kind, count in counts.items())
    others = len(comparison["changes"]) - len(own)
    return phrase + (f"; {others} more on an oracle" if others else "")


def _changes(old: Result | None, new: Result) -> Iterator[Change]:
    if old is None:
        yield _change("new", new, None, new)
        return
    if kind := _kind(old, new):
        yield _change(kind, new, old, new)
    first, second = old.get("oracle"), new.get("oracle")
    if first and second and first["name"] == second["name"] and (kind := _kind(first, second)):
        change = _change(kind, new, first, second)
        change["oracle"] = second["name"]
        yield change


def _kind(old: Verdict, new: Verdict) -> ChangeKind | None:
    if status_phrase(old) == status_phrase(new):
        return None
    if _merit(new) < _merit(old):
        return "regressed"
    # Declining a case that it used to fail is no fix.
    return "fixed" if _merit(new) > _merit(old) and new["status"] == "pass" else "changed"


def _merit(verdict: Verdict) -> int:
    if verdict["status"] in FAILING:
        return int(verdict["status"] not in ("crash", "timeout"))
    if verdict["status"] == "unsupported":
        return 2
    return 4 if is_full_pass(verdict) else 3


def _change(kind: ChangeKind, result: Result, old: Verdict | None, new: Verdict | None) -> Change:
    change = Change(kind=kind, case=result["case"], backend=result["backend"], op=result["op"])
    if old:
        change["before"] = _essence(old)
    if new:
        change["after"] = _essence(new)
    return change


def _essence(verdict: Verdict) -> Verdict:
    verdict = Verdict(status=verdict["status"])
    if "difference" in verdict:
        verdict["difference"] = verdict["difference"]
    if "lowered_opset" in verdict:
        verdict["lowered_opset"] = verdict["lowered_opset"]
    return verdict

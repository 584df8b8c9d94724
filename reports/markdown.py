"""A summary for a CI job or a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence

from onnx_conformance.reports.causes import Cause
from onnx_conformance.reports.changes import changed_runtime, count_changes, describe_change
from onnx_conformance.reports.coverage import Tally
from onnx_conformance.reports.results import STATUSES, Run, RunComparison
from onnx_conformance.reports.text import printable, scope_warnings

MARKER = "<!-- onnx-conformance -->"
# Together they keep the summary within the 65,536 characters of a comment on GitHub.
_ROWS = 40
_TEXT = 120


def render_summary(run: Run, tallies: Sequence[Tally], causes: Sequence[Cause]) -> str:
    blocks = [f"{MARKER}\n## ONNX conformance", *(f"**{each}**" for each in scope_warnings(run))]
    if release := run.get("environment", {}).get("onnx"):
        command = f", {_code(run['command'])}" if run.get("command") else ""
        blocks.append(f"onnx {_code(release)}{command}")
    blocks += _counts(tallies)
    if "comparison" in run:
        blocks += _changes(run["comparison"])
    if causes:
        heads = ("Difference", "Operator", "Type", "Runtime", "Who stands alone", "Size", "Example")
        blocks += ["### Divergences by cause", *_table(heads, causes, map(_cause_row, causes))]
    elif run["results"]:
        blocks.append("No divergences.")
    return "\n\n".join(blocks) + "\n"


def _code(text: str) -> str:
    """Within a code span nothing is markup, a mention or a link, but a bar still ends a cell."""
    text = " ".join(printable(text).split())
    text = text if len(text) <= _TEXT else f"{text[:_TEXT]}…"
    text = re.sub(r"\\*\|", lambda bar: "\\" * (len(bar[0]) - 1) * 2 + "\\|", text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    space = " " if "`" in text else ""
    return f"{fence}{space}{text}{space}{fence}" if text else ""


def _table(
    heads: Sequence[str], items: Sequence[object], rows: Iterable[Sequence[str]]
) -> Iterator[str]:
    lines = [
        heads,
        ["---"] * len(heads),
        *(row for _, row in zip(range(_ROWS), rows, strict=False)),
    ]
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if len(items) > _ROWS:
        yield f"And {len(items) - _ROWS} more, which the full report lists."


def _counts(tallies: Sequence[Tally]) -> Iterator[str]:
    statuses = [s for s in reversed(STATUSES) if any(s in tally.statuses for tally in tallies)]

    def row(tally: Tally) -> list[str]:
        name = _code(f"{tally.name} {tally.version}") + (" (oracle)" if tally.is_oracle else "")
        notes = {"pass": f" ({tally.posed} {tally.posing})"} if tally.posed else {}
        counts = (f"{tally.statuses.get(each, 0)}{notes.get(each, '')}" for each in statuses)
        return [name, *counts, ", ".join(f"{n} {each}" for each, n in tally.operators.items())]

    return _table(["Runtime", *statuses, "Operators"], tallies, map(row, tallies))


def _cause_row(cause: Cause) -> list[str]:
    texts = map(_code, (cause.operator, cause.types, cause.who, cause.outlier))
    return [cause.label, *texts, cause.size, _code(next(iter(cause.members)))]


def _changes(comparison: RunComparison) -> Iterator[str]:
    yield "### Changes since the earlier run"
    yield count_changes(comparison)
    if changes := comparison["changes"]:
        rows = (
            [c["kind"], _code(c["case"]), _code(changed_runtime(c)), describe_change(c)]
            for c in changes
        )
        yield from _table(("Change", "Case", "Runtime", "Status"), changes, rows)

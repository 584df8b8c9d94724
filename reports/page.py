"""The HTML report: one file, with its styles, scripts and data inlined."""

import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2

from onnx_conformance.reports.causes import Cause
from onnx_conformance.reports.changes import count_changes
from onnx_conformance.reports.coverage import (
    DEFAULT_DOMAIN,
    Tally,
    is_direct,
    is_twin,
    tested_types,
)
from onnx_conformance.reports.gravity import POSING_KEYS
from onnx_conformance.reports.results import FAILING, STATUSES, Result, Run, is_divergence
from onnx_conformance.reports.text import agreement, posing_phrase, printable, scope_warnings

# They share one scope, and the last one starts the page.
_SCRIPTS = (
    "dom.js",
    "data.js",
    "route.js",
    "divergences.js",
    "cases.js",
    "values.js",
    "charts.js",
    "detail.js",
    "matrix.js",
    "trace.js",
    "changes.js",
    "main.js",
)
_SUMMARY_KEYS = ("case", "backend", "status", "difference", "message", *POSING_KEYS, "alone")


def render_page(run: Run, tallies: Sequence[Tally], causes: Sequence[Cause]) -> str:
    templates = files(__package__) / "templates"
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["printable"] = printable
    oracles = (result["oracle"] for result in run["results"] if "oracle" in result)
    posing = posing_phrase([*run["results"], *oracles])
    return environment.from_string((templates / "index.html").read_text("utf-8")).render(
        run=run,
        warnings=scope_warnings(run),
        tallies=tallies,
        causes=causes,
        posing=posing,
        style=(templates / "style.css").read_text("utf-8"),
        script="\n".join((templates / name).read_text("utf-8") for name in _SCRIPTS),
        data=_embedded(_data(run, tallies, causes) | {"posing": posing}),
        # A line for each result, which the page parses only when that case is opened.
        details="\n".join(
            _embedded(_details(r)) if is_divergence(r) else "" for r in run["results"]
        ),
    )


def _embedded(data: Any) -> str:
    """With no `<`, nothing in it can end its script element."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _data(run: Run, tallies: Sequence[Tally], causes: Sequence[Cause]) -> dict[str, Any]:
    subjects: dict[tuple[Any, ...], int] = {}
    rows = []
    for result in run["results"]:
        fields: Any = result
        row = {key: fields[key] for key in (*_SUMMARY_KEYS, "max_ulp", "oracle") if key in fields}
        row["subject"] = subjects.setdefault(_subject(result), len(subjects))
        rows.append(row)
    return {
        "statuses": STATUSES,
        "failing": sorted(FAILING),
        "runtimes": [{"name": each.name, "isOracle": each.is_oracle} for each in tallies],
        "operators": run.get("operators", {}),
        "trace": run.get("trace"),
        "comparison": run.get("comparison"),
        "changeCounts": count_changes(run["comparison"]) if "comparison" in run else "",
        "subjects": list(subjects),
        "results": rows,
        "causes": [
            {
                "runtime": cause.runtime,
                "isOracle": cause.is_oracle,
                "operator": cause.operator,
                "types": cause.types,
                "outlier": cause.outlier,
                "members": [index for index, _, _ in cause.members.values()],
            }
            for cause in causes
        ],
    }


def _subject(result: Result) -> tuple[Any, ...]:
    """In the order in which data.js reads it. A model may name any 64-bit opset, hence the text."""
    return (
        result["op"],
        result.get("domain", DEFAULT_DOMAIN),
        str(result["opset"]),
        str(result.get("version") or ""),
        tuple(result.get("types", ())),
        tuple(tested_types(result)),
        is_direct(result),
        is_twin(result),
    )


def _details(result: Result) -> dict[str, Any]:
    rest = {key: value for key, value in result.items() if key not in (*_SUMMARY_KEYS, "oracle")}
    return rest | {"agreement": agreement(result)}

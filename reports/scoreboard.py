"""`report.json`, as the ONNX backend scoreboard reads it."""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime
from urllib.parse import quote

from onnx_conformance.reports.coverage import is_full_pass
from onnx_conformance.reports.results import FAILING, Result, Run

SCOREBOARD_FILE = "report.json"
# The format has no key that could say who wrote the file, so the tab in its layout does.
MARKER = '{\n\t"date": '
_NAME_LENGTH = 80


def scoreboard_files(run: Run) -> dict[str, str]:
    """The content of each file, by its path in the report folder."""
    backends = sorted({result["backend"] for result in run["results"]})
    if len(backends) <= 1:
        return {SCOREBOARD_FILE: _render(run, run["results"])}
    return {
        f"scoreboard/{_folder_name(name)}/{SCOREBOARD_FILE}": _render(
            run, [result for result in run["results"] if result["backend"] == name]
        )
        for name in backends
    }


def _folder_name(backend: str) -> str:
    name = quote(backend, safe=",=", errors="backslashreplace")
    if len(name) <= _NAME_LENGTH and name.strip("."):
        return name
    return f"{name[:_NAME_LENGTH]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _render(run: Run, results: Sequence[Result]) -> str:
    """Only the official cases count there, and only as they are, at their own opset."""
    lists: dict[str, list[str]] = {"passed": [], "failed": [], "skipped": []}
    for result in results:
        suite, _, name = result["case"].rpartition("/")
        if suite.rpartition("/")[2] == "node":
            other = "failed" if result["status"] in FAILING else "skipped"
            outcome = "passed" if is_full_pass(result) else other
            lists[outcome].append(f"OnnxBackendNodeModelTest::{name}_cpu")
    return json.dumps({"date": _date(run.get("date", "")), **lists}, indent="\t") + "\n"


def _date(text: str) -> str:
    try:
        return datetime.fromisoformat(text).strftime("%m/%d/%Y %H:%M:%S")
    except ValueError:
        return text

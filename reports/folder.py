"""A report folder: `results.json` and what is rendered from it."""

from pathlib import Path

from onnx_conformance.reports.files import require_replaceable, write_atomically
from onnx_conformance.reports.results import RESULTS_FILE, Run, dump_results

PAGE_FILE = "index.html"
_MARKERS = {
    RESULTS_FILE: '"schema_version"',
    PAGE_FILE: '<meta name="generator" content="onnx-conformance">',
}


def require_report_folder(folder: Path) -> None:
    """Raise ReportError if writing a report there would replace someone else's file."""
    for name, marker in _MARKERS.items():
        require_replaceable(folder / name, marker)


def write_report(run: Run, folder: Path) -> Path:
    """Gives the path of the page."""
    from onnx_conformance.reports.page import render_page

    require_report_folder(folder)
    write_atomically(folder / RESULTS_FILE, dump_results(run))
    write_atomically(folder / PAGE_FILE, render_page(run))
    return folder / PAGE_FILE

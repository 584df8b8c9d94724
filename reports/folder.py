"""A report folder: `results.json` and what is rendered from it."""

from pathlib import Path

from onnx_conformance.reports import markdown, scoreboard
from onnx_conformance.reports.causes import group_by_cause
from onnx_conformance.reports.coverage import tally_runtimes
from onnx_conformance.reports.files import require_replaceable, write_atomically
from onnx_conformance.reports.results import RESULTS_FILE, Run, dump_results

PAGE_FILE = "index.html"
SUMMARY_FILE = "summary.md"
_MARKERS = {
    RESULTS_FILE: '"schema_version"',
    PAGE_FILE: '<meta name="generator" content="onnx-conformance">',
    SUMMARY_FILE: markdown.MARKER,
    scoreboard.SCOREBOARD_FILE: scoreboard.MARKER,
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
    tallies, causes = tally_runtimes(run), group_by_cause(run["results"])
    write_atomically(folder / PAGE_FILE, render_page(run, tallies, causes))
    write_atomically(folder / SUMMARY_FILE, markdown.render_summary(run, tallies, causes))
    scores = scoreboard.scoreboard_files(run)
    for name, content in scores.items():
        require_replaceable(folder / name, scoreboard.MARKER)
        write_atomically(folder / name, content)
    if scoreboard.SCOREBOARD_FILE not in scores:  # an earlier run's would pass for this one's
        (folder / scoreboard.SCOREBOARD_FILE).unlink(missing_ok=True)
    return folder / PAGE_FILE

"""The half of the plugin that gathers results: in a serial run, or in xdist's controller."""

import json
import shlex
import signal
import threading
from collections.abc import Generator, Iterable
from typing import Any, NotRequired, TypedDict

import pytest

from onnx_conformance.reports.files import ReportError
from onnx_conformance.reports.folder import require_report_folder, write_report
from onnx_conformance.reports.results import SCHEMA_VERSION, Result, Run, Shard, now
from onnx_conformance.reports.text import printable, summary_lines
from onnx_conformance.runner.baselines.baseline import Baseline
from onnx_conformance.runner.plugin.settings import Settings
from onnx_conformance.runner.pytest_ids import ID_ROOT

# The attributes of a test report, and the key of a worker's output, that carry our data.
RESULT, CONTEXT, PROBLEM = "onnx_result", "onnx_context", "onnx_problem"


class Context(TypedDict):
    """What only the process that runs the cases knows. It comes with the first result."""

    backends: dict[str, str]
    stale: dict[str, list[str]]
    environment: NotRequired[dict[str, str]]
    shard: NotRequired[Shard]
    operators: NotRequired[dict[str, dict[str, dict[str, list[str]]]]]


class Recorder:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._results: dict[str, Result] = {}
        self._context = Context(backends={}, stale={})
        self._planned = 0
        self._problem = ""
        self._lines: list[str] = []
        self._started = now()
        self._baseline: Baseline | None = None
        try:
            if settings.report and not config.option.collectonly:
                require_report_folder(settings.report)
            if settings.baseline:
                self._baseline = Baseline.read(settings.baseline, settings.update_baseline)
        except ReportError as error:
            raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        """A cancelled CI job gets SIGTERM, and should keep its results as Ctrl-C does."""
        if threading.current_thread() is not threading.main_thread():
            return (yield)
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return (yield)
        finally:
            signal.signal(signal.SIGTERM, previous)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._plan(item.nodeid for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._plan(ids)

    def _plan(self, ids: Iterable[str]) -> None:
        self._planned = max(self._planned, sum(each.startswith(f"{ID_ROOT}::") for each in ids))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._problem = getattr(node, "workeroutput", {}).get(PROBLEM, self._problem)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Taken off the report, which pytest keeps to the end.
        if result := vars(report).pop(RESULT, None):
            self._results[report.nodeid] = json.loads(result)
        if context := vars(report).pop(CONTEXT, None):
            self._context = json.loads(context)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_empty = session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED
        if is_empty and not self._problem:
            self._problem = "the selection is empty; without it, --collect-only lists the cases"
        if self._problem:
            self._fail(session, f"ERROR: {self._problem}", pytest.ExitCode.USAGE_ERROR)
        if self._problem or not self._planned or self._config.option.collectonly:
            return
        run = self._run()
        self._lines += summary_lines(run["results"])
        if not run["complete"]:
            self._fail(session, f"INCOMPLETE: {len(self._results)} of {self._planned} cases ran")
        else:
            self._require_passes(session, run)
        try:
            self._store(run)
        except ReportError as error:
            self._fail(session, f"ERROR: {error}", pytest.ExitCode.USAGE_ERROR)

    def _require_passes(self, session: pytest.Session, run: Run) -> None:
        passing = {result["backend"] for result in run["results"] if result["status"] == "pass"}
        for backend in sorted({result["backend"] for result in run["results"]} - passing):
            self._fail(session, f"FAILED: nothing passed on {backend}")

    def _fail(
        self, session: pytest.Session, line: str, code: int = pytest.ExitCode.TESTS_FAILED
    ) -> None:
        self._lines.append(printable(line))
        if session.exitstatus == pytest.ExitCode.OK or code == pytest.ExitCode.USAGE_ERROR:
            session.exitstatus = code

    def _run(self) -> Run:
        results = sorted(self._results.values(), key=lambda r: (r["case"], r["backend"]))
        run = Run(
            schema_version=SCHEMA_VERSION,
            date=self._started,
            command=shlex.join(["pytest", *map(str, self._config.invocation_params.args)]),
            complete=len(results) == self._planned,
            planned=self._planned,
            environment=self._context.get("environment", {}),
            backends=self._context["backends"],
            results=results,
        )
        if "shard" in self._context:
            run["shard"] = self._context["shard"]
        if "operators" in self._context:
            run["operators"] = self._context["operators"]
        return run

    def _store(self, run: Run) -> None:
        settings = self._settings
        if settings.report:
            page = f"report: {write_report(run, settings.report)}"
        if self._baseline and settings.update_baseline:
            from onnx_conformance.runner.baselines.update import update_baseline

            stale = self._context["stale"]
            self._lines.append(update_baseline(self._baseline, run["results"], stale))
        elif self._baseline:
            self._lines += self._baseline.outdated_lines(run["results"], self._context["stale"])
        self._lines.append(page if settings.report else "For a report, add --onnx-report=DIR.")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._lines:
            terminalreporter.write_sep("=", "ONNX conformance")
        for line in self._lines:
            terminalreporter.write_line(
                line, red=line.startswith(("ERROR", "FAILED", "INCOMPLETE"))
            )

"""The half of the plugin that collects and runs cases: in a serial run, or in each xdist worker."""

import gc
import hashlib
import json
from collections.abc import Generator, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from onnx_conformance.reports.files import ReportError
from onnx_conformance.runner.backends.spec import BackendError
from onnx_conformance.runner.baselines.baseline import Baseline
from onnx_conformance.runner.pipeline import Bench
from onnx_conformance.runner.plugin.options import ID_ROOT, backend_id, case_id, pasted_id
from onnx_conformance.runner.plugin.recorder import CONTEXT, PROBLEM, RESULT, Context, Recorder
from onnx_conformance.runner.plugin.settings import Settings, read_settings

# These import numpy and onnx, which had better wait until the children are starting up too.
if TYPE_CHECKING:
    from onnx_conformance.cases.selection import Selection


def activate(config: pytest.Config) -> None:
    settings = read_settings(config)
    is_worker = hasattr(config, "workerinput")
    if not is_worker:
        config.pluginmanager.register(Recorder(config, settings), "onnx-conformance-recorder")
    config.pluginmanager.register(CaseRunner(config, settings), "onnx-conformance-runner")


class CaseRunner:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._benches: dict[str, Bench] = {}
        self._collectors: list[pytest.Collector] = []
        self._context = Context(backends={}, stale={})
        self._is_context_sent = False

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        config = self._config
        if config.pluginmanager.has_plugin("dsession"):  # xdist's controller collects nothing
            return (yield)
        # A project's own tests run beside the cases only if they were named.
        named = config.args_source is pytest.Config.ArgsSource.ARGS
        config.args = [arg for arg in config.args if named and not pasted_id(arg)]
        try:
            self._prepare(session)
        except pytest.UsageError as error:
            self._refuse(str(error))
        collected = yield
        gc.freeze()  # modules and items live to the end, and pytest collects garbage repeatedly
        return collected

    def _refuse(self, problem: str) -> None:
        """A worker hands the problem to its controller, which reports it once."""
        self._collectors.clear()
        if (output := getattr(self._config, "workeroutput", None)) is None:
            raise pytest.UsageError(problem)
        output[PROBLEM] = problem

    def _prepare(self, session: pytest.Session) -> None:
        settings = self._settings
        if not self._config.option.collectonly:
            for name, (backend, oracle) in settings.backends.items():
                self._benches[name] = Bench(backend, oracle, settings.limits)
        from onnx_conformance.cases.case import DiscoveryError
        from onnx_conformance.runner.environment import defined_operators, environment

        try:
            self._collectors = list(self._backend_cases(session))
            self._context["environment"] = environment()
            if settings.constants:  # results with and without it do not compare
                self._context["environment"]["constants"] = "on"
            for bench in self._benches.values():
                self._context["backends"] |= bench.versions()
            if settings.report and self._benches:
                self._context["operators"] = defined_operators()
        except (DiscoveryError, BackendError, ReportError) as error:
            raise pytest.UsageError(str(error)) from None

    def _selection(self) -> "Selection":
        from onnx_conformance.cases.selection import Selection, selection_of

        settings = self._settings
        if settings.pasted_ids and not settings.suites and not settings.folders:
            cases = [test_id.rpartition("::")[2] for test_id in settings.pasted_ids]
            if (least := selection_of(cases)).suites:
                return least
        return Selection(
            settings.suites,
            settings.folders,
            settings.ops,
            settings.domains,
            settings.types,
            settings.excluded_types,
            settings.opsets,
            settings.seed,
            settings.budget,
        )

    def _backend_cases(self, session: pytest.Session) -> Iterator[pytest.Collector]:
        from onnx_conformance.runner.plugin.items import BackendCases

        settings, selection = self._settings, self._selection()
        listed = selection.listed()
        entries = selection.filtered(listed)
        baseline = settings.baseline and Baseline.read(settings.baseline, settings.update_baseline)
        unmatched = set(settings.pasted_ids)
        for name in settings.backends:
            if baseline:
                known = (case for backend, case in baseline.entries if backend == name)
                self._context["stale"][name] = selection.gone(listed, known)
            chosen = entries
            if settings.pasted_ids and backend_id(name) not in settings.pasted_ids:
                chosen = [e for e in entries if case_id(name, e.id) in settings.pasted_ids]
            unmatched -= {backend_id(name), *(case_id(name, e.id) for e in chosen if unmatched)}
            yield BackendCases.from_parent(
                session,
                name=name,
                nodeid=backend_id(name),
                path=self._config.rootpath / ID_ROOT,
                entries=chosen,
                bench=partial(self._benches.__getitem__, name),
                settings=settings,
                baseline=baseline,
            )
        if unmatched:
            raise pytest.UsageError(
                f"there is no case {min(unmatched)}; --collect-only lists them, "
                "and a case in a folder needs its --onnx-cases"
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            report.result += self._collectors
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Deal the cases out in turn, in the order of their ids, to keep this shard's share."""
        from onnx_conformance.runner.plugin.items import CaseItem

        if not self._settings.shard:
            return
        index, count = self._settings.shard
        cases = [item for item in items if isinstance(item, CaseItem)]
        share = set(sorted({item.entry.id for item in cases})[index - 1 :: count])
        others = {item for item in cases if item.entry.id not in share}
        oracles = sorted(oracle.name for _, oracle in self._settings.backends.values() if oracle)
        plan = [sorted(item.nodeid for item in cases), oracles, self._settings.constants]
        digest = hashlib.sha256(json.dumps(plan).encode())
        self._context["shard"] = {
            "index": index,
            "count": count,
            "selection": digest.hexdigest()[:16],
        }
        self._config.hook.pytest_deselected(items=list(others))
        items[:] = [item for item in items if item not in others]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> None:
        if nextitem and nextitem.parent is item.parent and item.parent in self._collectors:
            item.upcoming = nextitem.entry

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Results travel in the reports, as text, since a remote worker shares no files."""
        report = yield
        if call.when == "call" and item.parent in self._collectors:
            case: Any = item
            if case.result is not None:
                setattr(report, RESULT, json.dumps(case.result))
                case.result = None
            if not self._is_context_sent:
                setattr(report, CONTEXT, json.dumps(self._context))
                self._is_context_sent = True
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self.pytest_unconfigure()

    def pytest_unconfigure(self) -> None:
        for bench in self._benches.values():
            bench.close()

"""A backend and its oracle, ready to judge cases."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from onnx_conformance.runner.backends.spec import BackendSpec
from onnx_conformance.runner.workers.worker import Exchange, IsolatedBackend, Limits

if TYPE_CHECKING:
    from onnx_conformance.cases.case import Case, Entry
    from onnx_conformance.reports.results import Result
    from onnx_conformance.runner.backends.answer import Outcome


@dataclass(frozen=True, slots=True)
class _Job:
    entry: "Entry"
    case: "Case"
    exchange: Exchange

    def result(self, outcomes: Sequence["Outcome"]) -> "Result":
        from onnx_conformance.runner.judging.result import judge

        specs = (child.spec for child in self.exchange.backends)
        backend, *oracle = zip(specs, outcomes, strict=True)
        return judge(self.entry, self.case, backend, oracle[0] if oracle else None)


class Bench:
    """The children start in the background; entering the context waits for them."""

    def __init__(self, backend: BackendSpec, oracle: BackendSpec | None, limits: Limits) -> None:
        self.spec = backend
        self._children = [IsolatedBackend(spec, limits) for spec in (backend, oracle) if spec]
        self._ahead: _Job | None = None

    def __enter__(self) -> Self:
        try:
            self.versions()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def versions(self) -> dict[str, str]:
        """By name. Raises BackendError if one of the two cannot start."""
        for child in self._children:
            child.await_start()
        return {child.spec.name: child.version for child in self._children}

    def close(self) -> None:
        for child in self._children:
            child.close()

    def run(
        self, entry: "Entry", upcoming: "Entry | None" = None, *, constants: bool = False
    ) -> "Result":
        """The children start on the `upcoming` case while this one is judged and reported."""
        from onnx_conformance.kernels.errors import InvalidInput
        from onnx_conformance.runner.judging.result import result_of

        job, self._ahead = self._ahead, None
        if job and job.entry is not entry:
            job.exchange.outcomes()
            job = None
        try:
            job = job or self._job(entry, entry.load(), constants)
        except InvalidInput as error:
            return result_of(entry, self.spec, {"status": "invalid", "message": str(error)})
        job.exchange.start()
        ahead = None
        if upcoming:
            with suppress(Exception):  # a case that cannot be loaded fails in its own turn
                ahead = self._job(upcoming, upcoming.load(), constants)
        outcomes = job.exchange.outcomes()
        if ahead and all(child.is_running for child in self._children):
            ahead.exchange.start()
            self._ahead = ahead
        return job.result(outcomes)

    def run_case(self, entry: "Entry", case: "Case", *, constants: bool = False) -> "Result":
        job = self._job(entry, case, constants)
        return job.result(job.exchange.outcomes())

    def ask(self, case: "Case") -> "Outcome":
        """The backend's outputs, unjudged."""
        return Exchange(self._children[:1], case).outcomes()[0]

    def _job(self, entry: "Entry", case: "Case", constants: bool) -> _Job:
        from onnx_conformance.cases.models.constants import with_constants

        backend, *oracles = self._children
        if case.expected_from_reference:  # it would only be compared with itself
            oracles = [oracle for oracle in oracles if not oracle.spec.is_reference]
        # The original is judged, since errata find their inputs by position.
        posed = with_constants(case) if constants else case
        return _Job(entry, case, Exchange([backend, *oracles], posed))

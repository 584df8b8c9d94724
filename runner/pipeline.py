"""The way of a case: it is posed, run by the workers of a backend and its oracle, and judged."""

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, Self

from onnx_conformance.reports.results import Precision, Result
from onnx_conformance.runner.backends.spec import BackendSpec
from onnx_conformance.runner.vetting import Vetting
from onnx_conformance.runner.workers.worker import Limits, Request, Worker

# These import numpy and onnx, which had better wait until the workers are starting up too.
if TYPE_CHECKING:
    from onnx_conformance.cases.case import Case, Entry, Feeds
    from onnx_conformance.runner.backends.answer import Answer


class _Job(NamedTuple):
    entry: "Entry"
    case: "Case"
    request: Request


class Pipeline:
    """The workers start in the background; entering the context waits for them."""

    def __init__(
        self,
        backend: BackendSpec,
        oracle: BackendSpec | None,
        limits: Limits,
        precision: Precision | None = None,
    ) -> None:
        self.spec, self.precision = backend, precision
        self._workers = [Worker(spec, limits) for spec in (backend, oracle) if spec]
        self._ahead: _Job | None = None
        self._vetting = Vetting(limits)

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
        for worker in self._workers:
            worker.await_start()
        return {worker.spec.name: worker.version for worker in self._workers}

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        self._vetting.close()

    def run(
        self, entry: "Entry", upcoming: "Entry | None" = None, *, constants: bool = False
    ) -> Result:
        """The workers start on the `upcoming` case while this one is judged and reported."""
        from onnx_conformance.kernels.errors import InvalidInput
        from onnx_conformance.runner.judging.result import plain_result, result_of

        job, self._ahead = self._ahead, None
        if job and job.entry is not entry:
            job.request.answers()
            job = None
        try:
            job = job or self._job(entry, constants)
        except InvalidInput as error:
            return plain_result(entry, self.spec, {"status": "invalid", "message": str(error)})
        job.request.start()
        ahead = None
        if upcoming:
            with suppress(Exception):  # a case that cannot be loaded fails in its own turn
                ahead = self._job(upcoming, constants)
        answers = job.request.answers()
        if ahead and all(worker.is_running for worker in self._workers):
            ahead.request.start()
            self._ahead = ahead
        return result_of(entry, job.case, answers, self.precision)

    def _job(self, entry: "Entry", constants: bool) -> _Job:
        case = self._vetting.vetted(entry.load(), self.precision)
        return _Job(entry, case, self.request(case, constants=constants))

    def request(self, case: "Case", *, constants: bool = False) -> Request:
        """Only the workers get the posed case, since errata find their inputs by position."""
        from onnx_conformance.cases.models.constants import with_constants

        backend, *oracles = self._workers
        if case.expectation.source == "ref":  # it would only be compared with itself
            oracles = [oracle for oracle in oracles if not oracle.spec.is_reference]
        posed = with_constants(case) if constants else case
        return Request([backend, *oracles], posed.model_bytes, posed.feeds)

    def ask(self, model: bytes, feeds: "Feeds") -> "Answer":
        """The backend's answer, unjudged."""
        [(_, answer)] = Request(self._workers[:1], model, feeds).answers()
        return answer

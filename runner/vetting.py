"""Lets the reference loose in this process only on what it has answered within the limits."""

from contextlib import suppress
from typing import TYPE_CHECKING

from onnx_conformance.reports.results import Precision
from onnx_conformance.runner.backends.built_in import REFERENCE
from onnx_conformance.runner.backends.spec import BackendSpec
from onnx_conformance.runner.workers.worker import Limits, Request, Worker

if TYPE_CHECKING:
    from onnx_conformance.cases.case import Case


class Vetting:
    """Its worker starts with the first case that needs it."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._worker: Worker | None = None

    def vetted(self, case: "Case", precision: Precision | None) -> "Case":
        """A case without outputs comes back with the reference's, if that can run it."""
        from onnx_conformance.cases.tolerance.reference_case import by_reference
        from onnx_conformance.kernels.errors import Unsupported
        from onnx_conformance.runner.backends.answer import Outputs

        expectation = case.expectation
        if expectation.is_tractable or not (expectation.is_open_to_reference or precision):
            return case
        self._worker = self._worker or Worker(BackendSpec.parse(REFERENCE), self._limits)
        [(_, answer)] = Request([self._worker], case.model_bytes, case.feeds).answers()
        if not isinstance(answer, Outputs):
            return case
        with suppress(Unsupported):
            if expectation.is_open_to_reference:
                return by_reference(case)
        return case.judged_with(is_tractable=True)

    def close(self) -> None:
        if self._worker:
            self._worker.close()

"""What a worker needs from the drivers of `ref`, modules and commands."""

from typing import Protocol

from onnx_conformance.cases.case import Feeds
from onnx_conformance.reports.results import Status
from onnx_conformance.runner.backends.answer import Outputs


class Driver(Protocol):
    version: str

    def run(self, model: bytes, feeds: Feeds) -> Outputs:
        """Run each data set's inputs. NotImplementedError means that the backend declines."""


class CaseBreaksSpec(Exception):
    """Only the reference may say so."""


class ProgramFailed(Exception):
    """An external program gave no answer, though the process that ran it lives on."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status

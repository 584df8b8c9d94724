"""What came back from a backend, before it is judged."""

from dataclasses import dataclass

from onnx_conformance.kernels.values import Value
from onnx_conformance.reports.results import Status


@dataclass(frozen=True, slots=True)
class Answer:
    """The outputs for each data set."""

    outputs: list[tuple[Value, ...]]
    lowered_opset: int | None = None


@dataclass(frozen=True, slots=True)
class NoAnswer:
    status: Status
    message: str
    last_output: str = ""
    signal: str = ""
    lowered_opset: int | None = None


Outcome = Answer | NoAnswer

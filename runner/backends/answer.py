"""What came back from a backend, before it is judged."""

import signal
from dataclasses import dataclass

from onnx_conformance.kernels.values import Value
from onnx_conformance.reports.results import Status


@dataclass(frozen=True, slots=True)
class Outputs:
    by_data_set: list[tuple[Value, ...]]
    lowered_opset: int | None = None


@dataclass(frozen=True, slots=True)
class NoOutputs:
    status: Status
    message: str
    last_output: str = ""
    signal: str = ""
    lowered_opset: int | None = None


Answer = Outputs | NoOutputs


def signal_name(exit_code: int | None) -> str:
    """Empty unless the process died of a signal."""
    number = -(exit_code or 0)
    unnamed = f"signal {number}" if number > 0 else ""
    return next((each.name for each in signal.Signals if each == number), unnamed)

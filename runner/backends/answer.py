"""What came back from a backend, before it is judged."""

from collections.abc import Sequence
from dataclasses import dataclass

from onnx_conformance.kernels.values import Value
from onnx_conformance.reports.results import Status


@dataclass(frozen=True, slots=True, kw_only=True)
class _Posed:
    """How the model had been changed, by a retry or by the transform under test."""

    lowered_opset: int | None = None
    lowered_ir_version: int | None = None
    constants: bool = False
    first_error: str = ""  # what the model as it is gave, if that was no clear decline
    transformed: bytes = b""  # what the transform made of the model
    is_transforms: bool = False  # the transform failed, and the backend was not asked
    twin: "Outputs | None" = None  # what came before, for a case that expects a refusal
    stray_crash: str = ""  # how a used process died of that twin, which a new one runs
    runs: int = 0  # how often the case was run, if it was repeated


@dataclass(frozen=True, slots=True)
class Outputs(_Posed):
    by_data_set: list[tuple[Value, ...]]
    repeats: Sequence[list[tuple[Value, ...]]] = ()  # equal ones are the same object


@dataclass(frozen=True, slots=True)
class NoOutputs(_Posed):
    status: Status
    message: str
    last_output: str = ""
    signal: str = ""
    is_aftermath: bool = False  # the twin failed when it was run again


Answer = Outputs | NoOutputs

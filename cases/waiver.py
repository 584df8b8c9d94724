"""How a case is judged where the spec does not back its stored values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from onnx_conformance.cases.case import Case, DataSet
from onnx_conformance.kernels.values import Value


class BrokenProperty(Exception):
    """The outputs break something that the spec does decide."""


@dataclass(frozen=True, slots=True)
class Waiver:
    """`revise` gives the data set by which a backend's outputs are judged instead.

    It is asked only when the outputs have the expected kinds, types and shapes, and may take
    over from them what the spec leaves open. It raises BrokenProperty if they cannot be right.
    """

    reason: str
    revise: Callable[[Case, DataSet, Sequence[Value]], DataSet]

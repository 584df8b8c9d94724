"""The official cases whose stored values the spec does not back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from onnx_conformance.cases.case import Case, DataSet
from onnx_conformance.cases.randomness import random_waiver
from onnx_conformance.cases.waiver import Waiver
from onnx_conformance.kernels.rounding import widen
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.values import Value


@dataclass(frozen=True, slots=True)
class Erratum:
    """A user's folder may reuse a name, so the operators must match too, constants aside."""

    names: Collection[str]  # patterns
    graphs: Collection[str]  # operators in order, joined by spaces
    waiver: Waiver

    def covers(self, name: str, case: Case) -> bool:
        if not any(fnmatchcase(name, pattern) for pattern in self.names):
            return False
        ops = (node.op_type for node in case.model.graph.node if node.op_type != "Constant")
        return " ".join(ops) in self.graphs


def _float_to_same_shape(data: DataSet) -> tuple[Tensor, Tensor] | None:
    """The first input and the only expected output, if they are such."""
    match data.inputs, data.expected:
        case (Tensor() as x, *_), (Tensor() as y,) if x.data_type.is_float and x.shape == y.shape:
            return x, y
    return None


def _accept_out_of_range(case: Case, data: DataSet, outputs: Sequence[Value]) -> DataSet:
    match _float_to_same_shape(data), outputs:
        case (x, stored), [Tensor() as actual] if stored.data_type.is_integer:
            values, (low, high) = widen(x.numpy()), stored.data_type.integer_range
            expected = np.where((values >= low) & (values <= high), stored.numpy(), actual.numpy())
            return replace(data, expected=(Tensor.from_numpy(expected),))
    return data


def _allow_rounded_sum(case: Case, data: DataSet, outputs: Sequence[Value]) -> DataSet:
    """Adding a small term to 1 errs by half an epsilon at most, and by no more than the term."""
    match _float_to_same_shape(data):
        case x, stored if x.data_type is stored.data_type:
            size, additions = np.abs(widen(stored.numpy())), max(x.shape, default=1) - 1
            lost = np.minimum(size, additions * float(x.data_type.float_info.eps) / 2)
            budget = lost + case.tolerance.atol + case.tolerance.rtol * np.nan_to_num(size)
            return replace(data, budgets=(Tensor.from_numpy(np.nan_to_num(budget)),))
    return data


ERRATA = (
    Erratum(
        ["test_cast_FLOAT*_to_*INT[24]", "test_castlike_FLOAT*_to_*INT[24]*"],
        ["Cast", "CastLike"],
        Waiver(
            "Cast from floating point to fixed point is undefined out of range; "
            "the elements in range match",
            _accept_out_of_range,
        ),
    ),
    Erratum(
        ["test_logsoftmax_small_*_expanded", "test_logsoftmax_small_*_expanded_ver18"],
        ["ReduceMax Sub Exp ReduceSum Log Sub"],
        Waiver(
            "the function body rounds 1 + a tiny sum before Log, which loses the stored digits; "
            "the output is within that rounding",
            _allow_rounded_sum,
        ),
    ),
)


def find_waiver(name: str, case: Case) -> Waiver | None:
    """The erratum of an official case, or else the properties of a random operator."""
    listed = next((each.waiver for each in ERRATA if each.covers(name, case)), None)
    return listed or random_waiver(case)

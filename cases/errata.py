"""The official cases whose stored values the spec does not back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from onnx_conformance.cases.case import Case, DataSet
from onnx_conformance.cases.node_model import NodeCall
from onnx_conformance.cases.randomness import random_waiver
from onnx_conformance.cases.waiver import Waiver
from onnx_conformance.kernels.compiler import compile_model
from onnx_conformance.kernels.errors import InvalidInput, Unsupported
from onnx_conformance.kernels.rounding import round_to, widen
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.values import Value, describe, type_of


@dataclass(frozen=True, slots=True)
class Erratum:
    """A user's folder may reuse a name, so the operators must match too, constants aside."""

    names: Collection[str]  # patterns
    graphs: Collection[str]  # patterns of the operators in order, joined by spaces
    waiver: Waiver

    def covers(self, name: str, case: Case) -> bool:
        if not any(fnmatchcase(name, pattern) for pattern in self.names):
            return False
        ops = (node.op_type for node in case.model.graph.node if node.op_type != "Constant")
        graph = " ".join(ops)
        return any(fnmatchcase(graph, pattern) for pattern in self.graphs)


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


def _divide_without_overhang(case: Case, data: DataSet, outputs: Sequence[Value]) -> DataSet:
    """The other reading, throughout: the stored sums over the taps that lie in the input."""
    given = {each.name: each for each in case.model.graph.node[-1].attribute}
    lists = [given[name].ints for name in ("kernel_shape", "strides", "dilations") if name in given]
    counts_padding = "count_include_pad" in given and given["count_include_pad"].i
    if not counts_padding or given.keys() & {"pads", "auto_pad"}:
        return data
    match data.inputs, data.expected:
        case [Tensor() as x], [Tensor() as stored] if (
            [len(each) + 2 for each in lists] == [len(x.shape)] * 3 == [len(stored.shape)] * 3
        ):
            factor = np.ones(())
            for size, windows, taps, stride, dilation in zip(
                x.shape[2:], stored.shape[2:], *lists, strict=True
            ):
                inside = (size - 1 - stride * np.arange(windows)) // max(dilation, 1) + 1
                factor = np.multiply.outer(factor, taps / inside.clip(1, taps))
            expected = round_to(widen(stored.numpy()) * factor, stored.data_type)
            return replace(data, expected=(Tensor.from_numpy(expected),))
    return data


def _accept_exact_attention(case: Case, data: DataSet, outputs: Sequence[Value]) -> DataSet:
    """The tolerance stays, around the exact value. That must itself match the stored one."""
    match data.inputs, data.expected, outputs:
        case [Tensor() as q, Tensor() as k, Tensor() as v], [Tensor() as y], [Tensor() as actual]:
            call = NodeCall("Attention", 23, [q, k, v], {"is_causal": 1})
            try:
                plan = compile_model(call.model([type_of(y)]))
                (result,) = plan.run({"Q": q.numpy(), "K": k.numpy(), "V": v.numpy()})
            except (InvalidInput, Unsupported):
                return data
            if describe(result) != describe(y):
                return data
            exact, stored, got = (widen(np.asarray(x)) for x in (result, y.numpy(), actual.numpy()))
            if np.allclose(exact, stored, case.tolerance.rtol, case.tolerance.atol):
                nearer = np.where(np.abs(got - exact) < np.abs(got - stored), exact, stored)
                return replace(data, expected=(Tensor.from_numpy(round_to(nearer, y.data_type)),))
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
    Erratum(
        ["test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"],
        ["AveragePool"],
        Waiver(
            "the spec does not say whether the overhang of a ceil_mode window counts as padding; "
            "the stored value counts it, and the output matches when it is left out",
            _divide_without_overhang,
        ),
    ),
    Erratum(
        ["test_attention_4d_causal_fp16", "test_attention_4d_causal_fp16_expanded"],
        ["Attention", "* MatMul * Softmax * MatMul *"],
        Waiver(
            "the stored value was rounded to float16 at every step inside Softmax, which the spec "
            "does not ask for; the output is within the same tolerance of the exact value",
            _accept_exact_attention,
        ),
    ),
)


def find_waiver(name: str, case: Case) -> Waiver | None:
    """The erratum of an official case, or else the properties of a random operator."""
    listed = next((each.waiver for each in ERRATA if each.covers(name, case)), None)
    return listed or random_waiver(case)

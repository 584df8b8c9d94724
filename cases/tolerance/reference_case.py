"""Cases whose expected values and budgets come from the reference."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import onnx

from onnx_conformance.cases.case import Case, DataSet, Expectation, Tolerance
from onnx_conformance.cases.models.graph import Part
from onnx_conformance.cases.models.walking import nodes_of
from onnx_conformance.cases.tolerance.error_model import node_budgets
from onnx_conformance.cases.tolerance.propagation import container_tolerance, propagated_budgets
from onnx_conformance.cases.tolerance.randomness import with_randomness
from onnx_conformance.kernels.compiler import compile_model, opsets_of
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.rounding import widen
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.value_types import TensorType, type_from_proto, type_to_proto
from onnx_conformance.kernels.values import Operand, Value, to_value, type_of

UNDECLARED = TensorType(None)
_EXACT = Tolerance(0, 0)
_ENVELOPE_ULPS = 64


def reference_case(model: onnx.ModelProto, inputs: Sequence[Value]) -> Case:
    """For a model of any size. The type of each output that is `UNDECLARED` is filled in."""
    if len(list(nodes_of(model))) == 1:
        return node_case(model, inputs)
    *_, widest = widening_cases(Part.whole(model, inputs), model, inputs)
    return widest


def node_case(model: onnx.ModelProto, inputs: Sequence[Value]) -> Case:
    """By the rule of the only node, so what its subgraphs compute must be exact."""
    plan = compile_model(model)
    scope = plan.bind(inputs)
    results = dict(zip(plan.outputs, plan.run(scope), strict=True))
    node = model.graph.node[0]
    budgets = node_budgets(node, opsets_of(model), {**plan.initializers, **scope, **results})
    return case_expecting(model, inputs, results, budgets)


def widening_cases(part: Part, model: onnx.ModelProto, inputs: Sequence[Value]) -> Iterator[Case]:
    """The `model` that a part makes, with ever wider budgets. Only the last can fail an answer."""
    least = container_tolerance(list(part.results.values()))
    for budgets in propagated_budgets(part):
        yield case_expecting(model, inputs, part.results, budgets, least)


def case_expecting(
    model: onnx.ModelProto,
    inputs: Sequence[Value],
    values: Scope,
    budgets: Mapping[str, Array | None],
    least: Tolerance = _EXACT,
) -> Case:
    """`values` and `budgets` are by name. `least` is for tensors in sequences and maps."""
    results = [values[info.name] for info in model.graph.output]
    allowed = [budgets.get(info.name) for info in model.graph.output]
    for info, result in zip(model.graph.output, results, strict=True):
        if type_from_proto(info.type) in (None, UNDECLARED):
            info.type.CopyFrom(type_to_proto(type_of(result)))
    stored: tuple[Tensor | None, ...] = ()
    if any(budget is not None for budget in allowed):
        stored = tuple(map(_stored_budget, results, allowed))
    data = DataSet(tuple(inputs), tuple(map(to_value, results)), stored)
    expectation = Expectation("ref", _envelope(results, allowed, least))
    return with_randomness(Case(model.SerializeToString(), (data,), expectation))


def _stored_budget(result: Operand, budget: Array | None) -> Tensor | None:
    """An exact float beside an inexact one needs zeros, or it would get the envelope."""
    if budget is None and isinstance(result, np.ndarray) and DataType.of(result).is_inexact:
        budget = np.zeros(result.shape)
    return None if budget is None else Tensor.from_numpy(budget)


def _envelope(
    results: Sequence[Operand], budgets: Sequence[Array | None], least: Tolerance
) -> Tolerance:
    """An rtol and atol that allow every budget, for runners that know only those two."""
    rtol = atol = 0.0
    for result, budget in zip(results, budgets, strict=True):
        if budget is None or not isinstance(result, np.ndarray) or not result.size:
            continue
        if (data_type := DataType.of(result)).is_inexact:
            with np.errstate(all="ignore"):
                size = np.abs(widen(result))
                is_ordinary = (size >= 1e-3) & np.isfinite(size)
                needed = float(np.max(budget / size, where=is_ordinary, initial=0))
                eps = float(data_type.float_info.eps)
                rtol = max(rtol, min(needed, _ENVELOPE_ULPS * eps, max(2**-5, 4 * eps)))
                atol = max(atol, float(np.max(budget - rtol * size, where=budget > 0, initial=0)))
    return Tolerance(max(rtol, least.rtol), max(atol, least.atol))


def is_decided(case: Case) -> bool:
    """Whether no discrete output lies where rounding may flip it."""
    return all(
        budget is None or not isinstance(value, Tensor) or value.data_type.is_inexact
        for data in case.data_sets
        for value, budget in zip(data.expected, data.budgets, strict=False)
    )

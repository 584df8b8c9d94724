"""Cases of a single node, whose expected values and budgets come from the reference."""

from collections.abc import Sequence

import numpy as np
import onnx

from onnx_conformance.cases.case import Case, DataSet, Tolerance
from onnx_conformance.cases.tolerance.error_model import Evaluation, error_budgets
from onnx_conformance.kernels.attribute import Attribute
from onnx_conformance.kernels.compiler import compile_model, opsets_of
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import Unsupported
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.rounding import widen
from onnx_conformance.kernels.schema import canonical_domain, find_schema
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.value_types import TensorType, type_from_proto, type_to_proto
from onnx_conformance.kernels.values import Operand, Value, to_value, type_of

UNDECLARED = TensorType(None)
_ENVELOPE_ULPS = 64


def reference_case(model: onnx.ModelProto, feeds: Sequence[Value], rule: str = "") -> Case:
    """Run the model, and fill in the type of each output that is `UNDECLARED`."""
    plan = compile_model(model)
    scope = plan.bind(feeds)
    results = plan.run(scope)
    scope |= {**plan.initializers, **dict(zip(plan.outputs, results, strict=True))}
    budgets = node_budgets(model.graph.node[0], opsets_of(model), scope)
    return case_expecting(model, feeds, results, budgets, rule)


def node_budgets(node: onnx.NodeProto, opsets: dict[str, int], scope: Scope) -> list[Array | None]:
    """One for each output that the node names. `scope` holds its inputs and outputs."""
    domain = canonical_domain(node.domain)
    schema = find_schema(domain, node.op_type, opsets[domain])
    if schema is None:
        raise Unsupported(f"{node.op_type} has no error budget")
    given = {proto.name: Attribute.from_proto(proto) for proto in node.attribute}
    attributes = {name: each.argument() for name, each in schema.with_defaults(given).items()}
    operands, results = ([scope.get(name) for name in side] for side in (node.input, node.output))
    budgets = error_budgets(Evaluation(schema, attributes, operands, results))
    return [budget for name, budget in zip(node.output, budgets, strict=True) if name]


def case_expecting(
    model: onnx.ModelProto,
    feeds: Sequence[Value],
    results: Sequence[Operand],
    budgets: Sequence[Array | None],
    rule: str = "",
) -> Case:
    for info, result in zip(model.graph.output, results, strict=True):
        if type_from_proto(info.type) in (None, UNDECLARED):
            info.type.CopyFrom(type_to_proto(type_of(result)))
    tolerance = _envelope(results, budgets)
    stored: tuple[Tensor | None, ...] = ()
    if any(budget is not None for budget in budgets):
        stored = tuple(map(_stored_budget, results, budgets))
    data = DataSet(tuple(feeds), tuple(map(to_value, results)), stored)
    return Case(model.SerializeToString(), (data,), tolerance, rule, expected_from_reference=True)


def _stored_budget(result: Operand, budget: Array | None) -> Tensor | None:
    """An exact float beside an inexact one needs zeros, or it would get the envelope."""
    if budget is None and isinstance(result, np.ndarray) and DataType.of(result).is_inexact:
        budget = np.zeros(result.shape)
    return None if budget is None else Tensor.from_numpy(budget)


def _envelope(results: Sequence[Operand], budgets: Sequence[Array | None]) -> Tolerance:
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
    return Tolerance(rtol, atol)


def is_decided(case: Case) -> bool:
    """Whether no discrete output lies where rounding may flip it."""
    return all(
        budget is None or not isinstance(value, Tensor) or value.data_type.is_inexact
        for data in case.data_sets
        for value, budget in zip(data.expected or (), data.budgets, strict=False)
    )

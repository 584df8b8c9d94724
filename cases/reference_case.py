"""Cases whose expected values and budgets come from the reference."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import onnx

from onnx_conformance.cases.allowed.randomness import with_randomness
from onnx_conformance.cases.case import Case, DataSet, Expectation, Tolerance
from onnx_conformance.cases.models.graph import Part
from onnx_conformance.cases.rounding.error_model import (
    UNBOUNDED,
    Budgets,
    OutputBudget,
    node_budgets,
    node_of,
)
from onnx_conformance.cases.rounding.propagation import container_tolerance, first_budgets
from onnx_conformance.cases.rounding.widening import widenings_of, with_budgets
from onnx_conformance.kernels.blocks import row_blocks
from onnx_conformance.kernels.compiler import compile_model, opsets_of
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import Unsupported
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.rounding import widen
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.value_types import TensorType, type_from_proto, type_to_proto
from onnx_conformance.kernels.values import Operand, Value, to_value, type_of

UNDECLARED = TensorType(None)
_EXACT = Tolerance(0, 0)
_ENVELOPE_ULPS = 64


def reference_case(model: onnx.ModelProto, inputs: Sequence[Value]) -> Case:
    """Make a case of a model of any size. Each `UNDECLARED` output gets its type."""
    # The part is not kept: it holds all the weights, and only a mismatch needs it again.
    return part_case(Part.whole(model, inputs), model, inputs).judged_with(widen=None, part=None)


def by_reference(case: Case) -> Case:
    """Have the reference judge the same model and inputs."""
    cases = [reference_case(case.model, inputs) for inputs in case.feeds]
    return replace(joined(cases), rule=case.rule)


def joined(cases: Sequence[Case]) -> Case:
    """Give the first case the data set of each, and a tolerance that allows them all."""
    tolerances = [each.expectation.tolerance for each in cases]
    widest = Tolerance(max(t.rtol for t in tolerances), max(t.atol for t in tolerances))
    data_sets = tuple(each.data_sets[0] for each in cases)
    return replace(cases[0], data_sets=data_sets).judged_with(tolerance=widest)


def node_case(model: onnx.ModelProto, inputs: Sequence[Value]) -> Case:
    """Make a case of one node, by its error rule. What its subgraphs compute must be exact."""
    plan = compile_model(model)
    scope = plan.bind(inputs)
    results = dict(zip(plan.outputs, plan.run(scope), strict=True))
    proto = model.graph.node[0]
    node = node_of(proto, opsets_of(model), {**plan.initializers, **scope, **results})
    return case_expecting(model, inputs, results, node_budgets(node, proto.output))


def part_case(part: Part, model: onnx.ModelProto, inputs: Sequence[Value]) -> Case:
    """Make a case of the `model` of a part. A graph's budgets are measured only if needed."""
    least = container_tolerance(list(part.results.values()))
    case = case_expecting(model, inputs, part.results, first_budgets(part), least)
    if part.is_random and not case.expectation.alternatives:
        raise Unsupported("what follows from random numbers has no expected value")
    names = [info.name for info in model.graph.output]
    return case.judged_with(widen=partial(widenings_of, part, names), part=part)


def case_expecting(
    model: onnx.ModelProto,
    inputs: Sequence[Value],
    values: Scope,
    budgets: Budgets,
    least: Tolerance = _EXACT,
) -> Case:
    """Make a case that expects these values. `least` is for tensors in sequences and maps."""
    results = [values[info.name] for info in model.graph.output]
    allowed = [budgets.get(info.name) for info in model.graph.output]
    for info, result in zip(model.graph.output, results, strict=True):
        if type_from_proto(info.type) in (None, UNDECLARED):
            info.type.CopyFrom(type_to_proto(type_of(result)))
    data = with_budgets(DataSet(tuple(inputs), tuple(map(to_value, results))), allowed)
    expectation = Expectation("ref", _envelope(results, allowed, least))
    return with_randomness(Case(model.SerializeToString(), (data,), expectation))


def _envelope(
    results: Sequence[Operand], budgets: Sequence[OutputBudget | None], least: Tolerance
) -> Tolerance:
    """Find an rtol and atol that allow every budget, for runners that know only those two."""
    rtol = atol = 0.0
    for result, allowed in zip(results, budgets, strict=True):
        if allowed is None or not isinstance(result, np.ndarray) or not result.size:
            continue
        if (data_type := DataType.of(result)).is_inexact:
            needed = _largest(_relative_budget, result, allowed.each)
            eps = float(data_type.float_info.eps)
            rtol = max(rtol, min(needed, _ENVELOPE_ULPS * eps, max(2**-5, 4 * eps)))
            atol = max(atol, _largest(partial(_budget_beyond, rtol), result, allowed.each))
    return Tolerance(max(rtol, least.rtol), max(atol, least.atol))


@np.errstate(all="ignore")
def _largest(measure: Callable[[Array, Array], float], result: Array, budget: Array) -> float:
    """Measure each block of the magnitudes and their budgets, and return the largest."""
    y, each = result.ravel(), budget.ravel()
    blocks = ((np.abs(widen(y[x])), np.minimum(each[x], UNBOUNDED)) for x in row_blocks(y))
    return float(np.max([measure(*block) for block in blocks]))


def _relative_budget(size: Array, budget: Array) -> float:
    return float(np.max(budget / size, where=(size >= 1e-3) & np.isfinite(size), initial=0))


def _budget_beyond(rtol: float, size: Array, budget: Array) -> float:
    return float(np.max(budget - rtol * size, where=budget > 0, initial=0))


def is_decided(case: Case) -> bool:
    """Whether no discrete output lies where rounding may flip it."""
    return all(
        budget is None or not isinstance(value, Tensor) or value.data_type.is_inexact
        for data in case.data_sets
        for value, budget in zip(data.expected, data.budgets, strict=False)
    )

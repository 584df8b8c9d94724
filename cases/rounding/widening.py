"""The further budgets that a sound answer may need. They cost more, so they wait for a mismatch."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from onnx_conformance.cases.case import Case, DataSet, Precision, Tolerance
from onnx_conformance.cases.models.graph import Part
from onnx_conformance.cases.rounding.blindness import blind_outputs
from onnx_conformance.cases.rounding.error_model import (
    Budgets,
    OutputBudget,
    as_number,
    node_budgets,
)
from onnx_conformance.cases.rounding.limits import precisions_up_to, with_bias_budgets
from onnx_conformance.cases.rounding.propagation import (
    first_budgets,
    has_sums,
    node_in,
    own_budgets,
)
from onnx_conformance.cases.rounding.quantisation import quantised_budgets
from onnx_conformance.cases.rounding.stored_values import around_stored, by_type_alone
from onnx_conformance.cases.rounding.trials import KnownBudgets, open_shapes, propagated_budgets
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput, Unsupported
from onnx_conformance.kernels.rounding import round_to
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.values import Value, describe

_FEW_TRIALS = 2


def with_budgets(
    data: DataSet, budgets: Sequence[OutputBudget | None], least: Tolerance | None = None
) -> DataSet:
    """Give a data set these budgets plus `least`. Unshifted values stay the same object."""
    if all(budget is None for budget in budgets):
        return data
    expected, each, rms = zip(
        *(_stored(*pair, least) for pair in zip(data.expected, budgets, strict=True)), strict=True
    )
    is_shifted = any(budget and budget.shift is not None for budget in budgets)
    return replace(
        data,
        expected=expected if is_shifted else data.expected,
        budgets=each,
        rms_budgets=rms if any(rms) else (),
    )


def _stored(
    value: Value, budget: OutputBudget | None, least: Tolerance | None
) -> tuple[Value, Tensor | None, Tensor | None]:
    if not isinstance(value, Tensor) or not (budget or value.data_type.is_inexact):
        return value, None, None
    # An exact float beside an inexact one needs zeros, or it would get the case's tolerance.
    budget, extra = budget or OutputBudget(np.zeros(value.shape)), None
    with np.errstate(all="ignore"):
        if least and value.data_type.is_inexact:
            extra = np.nan_to_num(least.at(as_number(value.numpy())), posinf=0)
        if budget.shift is not None:
            shifted = np.asarray(as_number(value.numpy()) + budget.shift)
            value = Tensor.from_numpy(round_to(shifted, value.data_type))
        rms = None if budget.rms is None else _as_tensor(budget.rms, extra)
        return value, _as_tensor(budget.each, extra), rms


def _as_tensor(amount: Array, extra: Array | None) -> Tensor:
    amount = np.asarray(amount if extra is None else amount + extra, np.float64)
    return Tensor.borrow(DataType.DOUBLE, amount.shape, amount.ravel().data)


def widenings(case: Case, data: DataSet, precision: Precision | None) -> Iterator[DataSet]:
    """Yield other data sets that a sound answer in that precision may meet, the tightest first."""
    expectation = case.expectation
    if expectation.widen:
        yield from expectation.widen(data, precision)
        return
    with suppress(InvalidInput, Unsupported):
        part = Part.whole(case.model, data.inputs)
        names = part.graph.output_names
        if [describe(part.results[name]) for name in names] == list(map(describe, data.expected)):
            if expectation.source == "ref":
                yield from widenings_of(part, names, data, precision)
            elif precision or expectation.is_tolerance_stated:
                yield from widenings_of(part, names, data, precision, expectation.tolerance)
            else:
                yield from around_stored(case, data, part, _from_the_first(part, names, data))


def with_few_trials(case: Case) -> Case:
    """Widen a graph's budgets only by the first trials, where a quick guess will do."""
    return case.judged_with(widen=lambda *given: islice(widenings(case, *given), _FEW_TRIALS))


def _from_the_first(part: Part, names: Sequence[str], data: DataSet) -> Iterator[DataSet]:
    first = first_budgets(part)
    yield with_budgets(data, [first.get(name) for name in names])
    yield from widenings_of(part, names, data, None)


def precisions_to_widen_in(case: Case, declared: Precision | None) -> list[Precision | None]:
    """List the precisions to widen budgets in. A stated tolerance needs one to be declared."""
    expectation = case.expectation
    is_fixed = expectation.source != "ref" and expectation.is_tolerance_stated
    return precisions_up_to(declared)[is_fixed:] if expectation.may_rerun_reference else []


def outputs_of_open_shape(case: Case, data: DataSet, precision: Precision | None) -> set[str]:
    """Name the outputs whose shapes rounding can change. Stored values decide theirs."""
    with suppress(InvalidInput, Unsupported):
        if case.expectation.source == "ref":
            part = Part.whole(case.model, data.inputs)
            return open_shapes(part, precision) if part.only_operation is None else set()
    return set()


def with_widest_budgets(case: Case, precision: Precision | None) -> Case:
    """Allow the most that any widening around the same values does, for a judge that cannot."""

    def widest(data: DataSet) -> DataSet:
        given = data = by_type_alone(case, data) or data
        for each in (x for x in precisions_to_widen_in(case, precision) if x in (None, precision)):
            for wider in widenings(case, given, each):
                is_usable = not data.budgets or not list(blind_outputs(data.expected, wider))
                if wider.expected is data.expected and is_usable:
                    data = wider
        return with_bias_budgets(case, data, precision)

    if case.expectation.source == "oracle":
        return case
    return replace(case, data_sets=tuple(map(widest, case.data_sets)))


def widenings_of(
    part: Part,
    names: Sequence[str],
    data: DataSet,
    precision: Precision | None,
    least: Tolerance | None = None,
    known: KnownBudgets | None = None,
) -> Iterator[DataSet]:
    """Yield the wider data sets of a part, whose results of these `names` are what `data` has."""

    def holding(budgets: Budgets) -> DataSet:
        return with_budgets(data, [budgets.get(name) for name in names], least)

    if precision == "tf32" and not has_sums(part, lambda sums: sums.has_products):
        return
    if precision == "int8":
        yield from () if part.is_random else [holding(quantised_budgets(part))]
        return
    if (index := part.only_operation) is None:
        if not part.is_random:
            yield from map(holding, propagated_budgets(part, precision, known))
        return
    graph, scope = part.graph, part.values_around(index)
    if graph.has_subgraph(index):
        yield from [holding(own_budgets(graph, index, scope, precision))] if precision else ()
        return
    proto = graph.nodes[index]
    node = node_in(graph, index, scope, precision)
    usual = node_budgets(node, proto.output)
    if precision:
        yield holding(usual)
    if node.sums.has_known_terms:
        yield holding(node_budgets(node, proto.output, "split"))
        yield holding(node_budgets(node, proto.output, "sequential"))
    if node.sums.has_long:
        in_any_order = holding(node_budgets(node, proto.output, "any"))
        # Known terms need no blanket allowance that would excuse a plainly wrong answer.
        if not (node.sums.has_known_terms and list(blind_outputs(data.expected, in_any_order))):
            yield in_any_order

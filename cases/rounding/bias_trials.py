"""Measures how far rounding can make a graph's results lean, by reruns with nodes that lean."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
import onnx

from onnx_conformance.cases.case import Precision
from onnx_conformance.cases.facts import facts_of
from onnx_conformance.cases.models.graph import Graph, Part
from onnx_conformance.cases.rounding.bias import biases, least_bias_budget, sampled
from onnx_conformance.cases.rounding.error_model import (
    UNBOUNDED,
    Budgets,
    as_number,
    node_bias_budgets,
    node_budgets,
)
from onnx_conformance.cases.rounding.flips import shifted
from onnx_conformance.cases.rounding.propagation import node_in, own_budgets
from onnx_conformance.cases.rounding.rows import Rows
from onnx_conformance.cases.rounding.signs import random_signs
from onnx_conformance.cases.rounding.sums import Order
from onnx_conformance.cases.rounding.trials import (
    Overrun,
    flipped_results,
    sparing_whole_numbers,
)
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput, Unsupported
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.values import Operand

_SCATTER_MARGIN = 4
_Signs: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True)
class _Trial:
    """Moves each node's results towards zero or upwards, or else each element at random."""

    way: Literal["inward", "upward", "scatter"]
    order: Order = "independent"
    is_mixed: bool = False  # each node has its own sign, since the effects of two may cancel


_TRIALS = [
    _Trial("inward"),
    _Trial("upward"),
    *(_Trial(way, is_mixed=True) for way in ("inward", "upward") * 2),
    *[_Trial("scatter")] * 4,
    _Trial("inward", "any"),
    _Trial("inward", "any", is_mixed=True),
]


def propagated_bias_budgets(
    part: Part, budgets: Mapping[str, Array], precision: Precision | None
) -> Iterator[dict[str, Array]]:
    """Yield ever wider bias budgets for the results that have these budgets for each element."""
    common, scatter = {}, {name: list[float]() for name in budgets}
    exact = {name: as_number(sampled(np.asarray(part.results[name]))) for name in budgets}

    def lean(name: str, errors: Array) -> float:
        budget = sampled(budgets[name])
        found = biases(errors, exact[name], budget, np.zeros(budget.size))
        return max((abs(each.mean) for each in found), default=0)

    for name, y in exact.items():
        data_type = DataType.of(np.asarray(part.results[name]))
        common[name] = lean(name, least_bias_budget(y, data_type) * np.sign(y))
    for is_scatter, results in _runs(part, precision):
        for name, y in exact.items():
            other = results.get(name)
            if isinstance(other, np.ndarray) and other.shape == budgets[name].shape:
                with np.errstate(all="ignore"):
                    share = lean(name, as_number(sampled(other)) - y)
            else:
                share = 1  # nothing can be said
            if is_scatter:
                scatter[name].append(share)
            else:
                common[name] = max(common[name], share)
        shares = {
            name: math.hypot(
                common[name], _SCATTER_MARGIN * math.hypot(*each) / math.sqrt(len(each) or 1)
            )
            for name, each in scatter.items()
        }
        yield {name: budget * min(shares[name], 1) for name, budget in budgets.items()}


def _runs(part: Part, precision: Precision | None) -> Iterator[tuple[bool, Scope]]:
    for number, trial in enumerate(_TRIALS):
        results: Scope = {}
        with suppress(InvalidInput, Unsupported):
            results = part.rerun(_Leaner(part, trial, precision, number))
        yield trial.way == "scatter", results
    if any(facts_of(node.op_type).jump and not _casts_to_float(node) for node in part.operations()):
        yield from ((False, results) for results in flipped_results(part, precision))


def _casts_to_float(node: onnx.NodeProto) -> bool:
    """Whether it only rounds once more, so that its flips follow the errors before it."""
    targets = (DataType.from_code(each.i) for each in node.attribute if each.name == "to")
    return node.op_type == "Cast" and any(each.is_float for each in targets)


class _Leaner:
    """Watches one trial, and moves each node's outputs by their bias budgets."""

    def __init__(self, part: Part, trial: _Trial, precision: Precision | None, seed: int) -> None:
        self._trial, self._precision = trial, precision
        self._rng, self._has_overrun = np.random.default_rng(seed), Overrun(part)

    def __call__(self, graph: Graph, index: int, scope: dict[str, Operand]) -> None:
        if self._has_overrun():
            return
        with np.errstate(all="ignore"):
            if rows := Rows.of(graph, index, scope):
                signs = self._directions()
                scope[rows.name] = rows.moved(partial(self._lean, graph, index, lambda: signs))
            else:
                self._lean(graph, index, self._directions, scope)

    def _lean(
        self, graph: Graph, index: int, directions: Callable[[], _Signs], scope: dict[str, Operand]
    ) -> None:
        budgets, leans = self._budgets(graph, index, scope)
        for name, budget in budgets.items():
            if budget is None or (x := np.asarray(scope[name])).shape != budget.each.shape:
                continue
            size = np.minimum(leans[name], budget.each) if name in leans else budget.each / 2
            if self._trial.way == "scatter" and budget.rms is not None:
                size = np.maximum(size, budget.rms) if name in leans else budget.rms
            step = np.where(size < UNBOUNDED / 2, size, 0) * directions()(x)
            if budget.rms is None:
                step = sparing_whole_numbers(x, step, self._precision)
            scope[name] = shifted(x, step)

    def _budgets(self, graph: Graph, index: int, scope: Scope) -> tuple[Budgets, dict[str, Array]]:
        """Return a node's budgets, and the bias budgets that it has if it adds up terms."""
        order, names = self._trial.order, graph.nodes[index].output
        if graph.has_subgraph(index):
            return own_budgets(graph, index, scope, self._precision, order), {}
        budgets = node_budgets(node := node_in(graph, index, scope, self._precision), names, order)
        may_lean = any(budgets.values()) and node.sums.has_sums
        return budgets, node_bias_budgets(node, names, order) if may_lean else {}

    def _directions(self) -> _Signs:
        """Choose the signs of one output's steps, as a function of any part of it."""
        trial = self._trial
        if trial.way == "scatter":
            return lambda x: random_signs(self._rng, x.shape)
        sign = random_signs(self._rng, ()) if trial.is_mixed else np.ones((), np.int8)
        return lambda x: -sign * np.sign(as_number(x)) if trial.way == "inward" else sign

"""Measures what quantising to 8 bits can do to a graph's results, where its grids are hidden."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import onnx

from onnx_conformance.cases.models.constants import setting_names
from onnx_conformance.cases.models.graph import Graph, Part
from onnx_conformance.cases.rounding import flips
from onnx_conformance.cases.rounding.error_model import UNBOUNDED, Budgets, OutputBudget, as_number
from onnx_conformance.cases.rounding.propagation import finite_size, least_budgets
from onnx_conformance.cases.rounding.signs import random_signs
from onnx_conformance.cases.rounding.trials import Overrun
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput, Unsupported
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.values import Operand

TRIALS = 8
_STEPS = 127  # from zero to the largest element, on a symmetric grid
_MARGIN, _RMS_MARGIN = 3, 1.3


def quantised_budgets(part: Part) -> Budgets:
    """Return the budgets of a runtime that may put each float tensor on one grid of 8 bits."""
    graph, least = part.graph, least_budgets(part.results)
    imports = [onnx.helper.make_opsetid(*each) for each in graph.opsets.items()]
    nodes = onnx.GraphProto(node=[graph.nodes[index] for index in part.nodes])
    settings, trials = setting_names(onnx.ModelProto(graph=nodes, opset_import=imports)), []
    for number in range(TRIALS):
        with suppress(InvalidInput, Unsupported), np.errstate(all="ignore"):
            trials.append(_trial(part, settings, np.random.default_rng(number)))
    return {
        name: budget_of_trials(
            x, [y[name] for y in trials], own.each if (own := least[name]) else 0
        )
        for name, x in part.results.items()
    }


def _trial(part: Part, settings: set[str], rng: np.random.Generator) -> Scope:
    """Rerun the part with every element half a step off."""

    def moved(name: str, x: Operand) -> Operand:
        is_float = isinstance(x, np.ndarray) and DataType.of(x).is_float and x.itemsize > 1
        if not (isinstance(x, np.ndarray) and is_float and x.size) or name in settings:
            return x
        half_step = finite_size(x).max() / _STEPS / 2
        return flips.shifted(x, np.where(x == 0, 0, half_step * random_signs(rng, x.shape)))

    def watch(graph: Graph, index: int, scope: dict[str, Operand]) -> None:
        if not has_overrun():
            scope.update({name: moved(name, scope[name]) for name in graph.writes(index)})

    graph, has_overrun = part.graph, Overrun(part)
    stored = (name for i in part.nodes for name in graph.reads(i) if graph.is_stored(name))
    names = dict.fromkeys([*part.given, *stored])
    given = {name: moved(name, graph.value(name, part.given)) for name in names}
    return graph.evaluate(part.nodes, given, part.results, watch)


def budget_of_trials(
    exact: Operand, trials: Sequence[Operand], least: Array | float
) -> OutputBudget | None:
    """Return the budget of a result, from trials in which each rounding was at its worst."""
    if not isinstance(exact, np.ndarray) or exact.dtype == object or not exact.size:
        return None
    alike = [x for x in trials if isinstance(x, np.ndarray) and x.shape == exact.shape]
    with np.errstate(all="ignore"):
        errors = [finite_size(np.asarray(as_number(x) - as_number(exact))) for x in alike]
        peak = np.max([np.zeros(exact.shape), *errors], axis=0)
        if not DataType.of(exact).is_inexact:  # only what was seen to flip is open
            return OutputBudget(np.where(peak > 0, UNBOUNDED, 0)) if peak.any() else None
        each = _MARGIN * (peak + np.median(peak)) + least
        whole = np.sqrt(np.mean(np.square(errors))) if errors else 0
        rms = (_RMS_MARGIN + _MARGIN / np.sqrt(exact.size)) * whole + least
    return OutputBudget(np.asarray(np.fmin(each, UNBOUNDED)), np.full(exact.shape, rms))

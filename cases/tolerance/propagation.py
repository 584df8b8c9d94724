"""How far several nodes together may be from the reference."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from onnx_conformance.cases.case import Precision, Tolerance
from onnx_conformance.cases.models.graph import ModelGraph, Part
from onnx_conformance.cases.models.overlay import Call
from onnx_conformance.cases.tolerance.error_model import (
    COARSE_TYPES,
    UNBOUNDED,
    Budgets,
    OutputBudget,
    as_number,
    node_budgets,
    node_of,
)
from onnx_conformance.cases.tolerance.rules import Node
from onnx_conformance.cases.tolerance.sums import Order, chance_factor
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.rounding import round_to
from onnx_conformance.kernels.schema import find_schema
from onnx_conformance.kernels.values import Operand, tensors_in

_TRIALS: tuple[Order, ...] = ("independent",) * 8 + ("any",) * 2
_MARGIN = 4
_SURELY_ROUNDING_ULPS = 16, 2  # in one element, and as a root mean square


def node_in(
    graph: ModelGraph, index: int, scope: Scope, precision: Precision | None = None
) -> Node:
    """As its kernel was asked, which an overlay may change."""
    node = node_of(graph.nodes[index], graph.opsets, scope, precision)
    if not (graph.overlay and graph.overlay.covers(node.schema)):
        return node
    op, version = node.schema.op, node.schema.version
    call = graph.overlay.restated(Call(op, version, node.operands, node.attributes))
    schema = find_schema("", op, call.version) or node.schema
    return replace(node, schema=schema, operands=call.inputs, attributes=call.attributes)


def own_budgets(
    graph: ModelGraph,
    index: int,
    scope: Scope,
    precision: Precision | None = None,
    order: Order = "independent",
) -> Budgets:
    """For one node on exact inputs. A subgraph may do any work, so half its digits must do."""
    if graph.has_subgraph(index):
        shares = {name: _share(scope[name], math.inf, precision) for name in graph.writes(index)}
        return {name: None if each is None else OutputBudget(each) for name, each in shares.items()}
    return node_budgets(node_in(graph, index, scope, precision), graph.nodes[index].output, order)


def container_tolerance(results: Sequence[Operand]) -> Tolerance:
    """Tensors in sequences and maps have no budgets of their own, and get half their digits."""
    held = (x for each in results if not isinstance(each, np.ndarray) for x in tensors_in(each))
    floats = [x for x in held if DataType.of(x).is_inexact and x.size]
    rtol = max((math.sqrt(DataType.of(x).float_info.eps) for x in floats), default=0.0)
    return Tolerance(rtol, rtol * max((float(np.median(_size(x))) for x in floats), default=0.0))


def least_budgets(results: Scope) -> Budgets:
    """What any graph may be off, before anything is measured."""
    budgets: Budgets = {}
    for name, result in results.items():
        each, rms = (_share(result, ulps) for ulps in _SURELY_ROUNDING_ULPS)
        budgets[name] = None if each is None else OutputBudget(each, rms)
    return budgets


def propagated_budgets(part: Part, precision: Precision | None) -> Iterator[Budgets]:
    """Ever wider budgets for the results of several nodes; the caller stops at one that is met.

    Each trial reruns the reference with every node off by its own budget, in random directions,
    and so measures what rounding alone can do to the results.
    """
    least = least_budgets(part.results)
    exact = {
        name: as_number(x)
        for name, x in part.results.items()
        if isinstance(x, np.ndarray) and x.dtype != object and x.size
    }
    peaks = {name: np.zeros(x.shape) for name, x in exact.items()}
    squares, rms = dict(peaks), dict(peaks)
    for count, order in enumerate(_TRIALS, 1):
        disturbed = _disturbed_run(part, np.random.default_rng(count), precision, order)
        budgets = dict(least)
        for name, x in exact.items():
            with np.errstate(all="ignore"):
                if isinstance(other := disturbed.get(name), np.ndarray) and other.shape == x.shape:
                    error = _size(np.asarray(as_number(other) - x))
                    peaks[name] = np.fmax(peaks[name], error)
                    if order == "independent":
                        squares[name] = squares[name] + np.square(error)
                        rms[name] = np.sqrt(squares[name] / count)
                    else:  # a drift is no chance event, to be averaged with trials that lacked it
                        rms[name] = np.fmax(rms[name], 1.5 * (error - rms[name]))
                budgets[name] = _widened(least[name], peaks[name], chance_factor(x) * rms[name])
        yield budgets


def _widened(least: OutputBudget | None, peak: Array, rms: Array) -> OutputBudget | None:
    if not peak.any():
        return least
    if least is None or least.rms is None:  # discrete: only what was seen to flip is open
        return OutputBudget(np.where(peak > 0, UNBOUNDED, 0))
    # The median stands in for elements that happened to be spared in so few trials.
    each = np.minimum(least.each + _MARGIN * (peak + np.median(peak)), UNBOUNDED)
    return OutputBudget(each, np.fmin(np.hypot(least.rms, np.hypot(rms, np.median(rms))), each))


def _disturbed_run(
    part: Part, rng: np.random.Generator, precision: Precision | None, order: Order
) -> Scope:
    graph, scope = part.graph, dict(part.given)
    try:
        for index in graph.walk(part.nodes, scope, part.results):
            if index not in graph.unrunnable and all(name in scope for name in graph.writes(index)):
                for name, budget in own_budgets(graph, index, scope, precision, order).items():
                    if budget is not None:
                        scope[name] = _disturbed(np.asarray(scope[name]), budget, rng)
    except InvalidInput:  # a disturbed value became a shape or an index that does not fit
        return {}
    return scope


def _disturbed(x: Array, budget: OutputBudget, rng: np.random.Generator) -> Array:
    data_type, size = DataType.of(x), budget.each if budget.rms is None else budget.rms
    step = np.where(size < UNBOUNDED, size, 0) * rng.choice((-1, 1), x.shape)
    with np.errstate(all="ignore"):
        exact = as_number(x)
        if not data_type.is_inexact:
            low, high = data_type.integer_range if data_type.is_integer else (0, 1)
            return np.where(step != 0, np.clip(exact + step, low, high).astype(x.dtype), x)
        if budget.shift is not None:
            step = step + budget.shift
        # A whole number is most likely exact, and may well become a size. Not so a long sum.
        is_exact = (exact == np.round(exact)) & (budget.rms is None)
        moved = round_to(np.where(is_exact, exact, exact + step), data_type)
        return np.where(np.isfinite(moved), moved, x)


def _share(result: Operand, ulps: float, precision: Precision | None = None) -> Array | None:
    """That many ULPs of each element or of a typical one, but at most half the digits."""
    if not isinstance(result, np.ndarray) or not DataType.of(result).is_inexact or not result.size:
        return None
    info, size = DataType.of(result).float_info, _size(result)
    declared = COARSE_TYPES.get(precision, DataType.FLOAT16).float_info.eps if precision else 0
    eps = max(float(info.eps), float(declared))
    share = min(ulps * eps, math.sqrt(eps))
    return np.asarray(share * np.maximum(size, np.median(size)) + float(info.smallest_normal))


def _size(x: Array) -> Array:
    return np.asarray(np.nan_to_num(np.abs(as_number(x)), nan=0, posinf=0))

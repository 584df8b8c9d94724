"""How far a node, or several together, may be from the reference."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from onnx_conformance.cases.case import Tolerance
from onnx_conformance.cases.models.graph import ModelGraph, Part
from onnx_conformance.cases.tolerance.error_model import node_budgets
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.rounding import round_to, widen
from onnx_conformance.kernels.values import Operand, tensors_in

_TRIALS = 8
_MARGIN = 4
_SURELY_ROUNDING_ULPS = 16


def own_budgets(graph: ModelGraph, index: int, scope: Scope) -> dict[str, Array | None]:
    """For one node on exact inputs. A subgraph may do any work, so half its digits must do."""
    if graph.has_subgraph(index):
        return {name: _share(scope[name], math.inf) for name in graph.writes(index)}
    return node_budgets(graph.nodes[index], graph.opsets, scope)


def container_tolerance(results: Sequence[Operand]) -> Tolerance:
    """Tensors in sequences and maps have no budgets of their own, and get half their digits."""
    held = (x for each in results if not isinstance(each, np.ndarray) for x in tensors_in(each))
    floats = [x for x in held if DataType.of(x).is_inexact and x.size]
    rtol = max((math.sqrt(DataType.of(x).float_info.eps) for x in floats), default=0.0)
    return Tolerance(rtol, rtol * max((float(np.median(_size(x))) for x in floats), default=0.0))


def propagated_budgets(part: Part) -> Iterator[dict[str, Array | None]]:
    """Ever wider budgets for the results of several nodes; the caller stops at one that is met.

    Each trial reruns the reference with every node off by its own budget, in random directions,
    and so measures what rounding alone can do to the results.
    """
    results = part.results
    floors = {name: _share(result, _SURELY_ROUNDING_ULPS) for name, result in results.items()}
    yield floors
    spread = {
        name: np.zeros(x.shape)
        for name, x in results.items()
        if isinstance(x, np.ndarray) and x.dtype != object
    }
    for trial in range(_TRIALS):
        disturbed = _disturbed_run(part, np.random.default_rng(trial))
        for name in spread:
            exact, other = np.asarray(results[name]), disturbed.get(name)
            if isinstance(other, np.ndarray) and other.shape == exact.shape:
                spread[name] = np.fmax(spread[name], _size(_number(other) - _number(exact)))
        yield {name: _widened(floor, spread.get(name)) for name, floor in floors.items()}


def _widened(floor: Array | None, spread: Array | None) -> Array | None:
    if spread is None or not spread.any():
        return floor
    if floor is None:  # a discrete result: only the elements that were seen to flip are open
        return np.where(spread > 0, np.finfo(np.float64).max, 0)
    # The median stands in for elements that happened to be spared in so few trials.
    return np.asarray(floor + _MARGIN * (spread + np.median(spread)))


def _disturbed_run(part: Part, rng: np.random.Generator) -> Scope:
    graph, scope = part.graph, dict(part.given)
    try:
        for index in graph.walk(part.nodes, scope, part.results):
            names = graph.writes(index)
            if index not in graph.unrunnable and all(name in scope for name in names):
                for name, budget in own_budgets(graph, index, scope).items():
                    if budget is not None:
                        scope[name] = _disturbed(np.asarray(scope[name]), budget, rng)
    except InvalidInput:  # a disturbed value became a shape or an index that does not fit
        return {}
    return scope


def _disturbed(x: Array, budget: Array, rng: np.random.Generator) -> Array:
    data_type = DataType.of(x)
    step = np.where(budget < np.finfo(np.float64).max, budget, 0) * rng.choice((-1, 1), x.shape)
    with np.errstate(all="ignore"):
        exact = _number(x)
        if not data_type.is_inexact:
            low, high = data_type.integer_range if data_type.is_integer else (0, 1)
            return np.where(step != 0, np.clip(exact + step, low, high).astype(x.dtype), x)
        # A whole number is most likely exact, and may well become a size.
        moved = round_to(np.where(exact == np.round(exact), exact, exact + step), data_type)
        return np.where(np.isfinite(moved), moved, x)


def _share(result: Operand, ulps: float) -> Array | None:
    """That many ULPs of each element or of a typical one, but at most half the digits."""
    if not isinstance(result, np.ndarray) or not DataType.of(result).is_inexact or not result.size:
        return None
    info, size = DataType.of(result).float_info, _size(result)
    share = min(ulps * float(info.eps), math.sqrt(info.eps))
    return np.asarray(share * np.maximum(size, np.median(size)) + float(info.smallest_normal))


def _number(x: Array) -> Array:
    return widen(x) if DataType.of(x).is_inexact else x.astype(np.float64)


def _size(x: Array) -> Array:
    return np.asarray(np.nan_to_num(np.abs(_number(x)), nan=0, posinf=0))

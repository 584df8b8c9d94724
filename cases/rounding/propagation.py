"""The budgets of a node within a graph, and the least that any graph gets."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from onnx_conformance.cases.case import Precision, Tolerance
from onnx_conformance.cases.models.graph import Graph, Part
from onnx_conformance.cases.models.overlay import Call
from onnx_conformance.cases.rounding.bias import sampled
from onnx_conformance.cases.rounding.error_model import (
    COARSE_TYPES,
    Budgets,
    OutputBudget,
    as_number,
    node_budgets,
    node_of,
)
from onnx_conformance.cases.rounding.rules import Node
from onnx_conformance.cases.rounding.sums import Order, Sums
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.schema import find_schema
from onnx_conformance.kernels.values import Operand, tensors_in

_SURELY_ROUNDING_ULPS = 16, 2  # in one element, and as a root mean square


def node_in(graph: Graph, index: int, scope: Scope, precision: Precision | None = None) -> Node:
    """Make the Node of a graph's node as its kernel was asked, which an overlay may change."""
    node = node_of(graph.nodes[index], graph.opsets, scope, precision)
    if not (graph.overlay and graph.overlay.covers(node.schema)):
        return node
    op, version = node.schema.op, node.schema.version
    call = graph.overlay.restated(Call(op, version, node.operands, node.attributes))
    schema = find_schema("", op, call.version) or node.schema
    return replace(node, schema=schema, operands=call.inputs, attributes=call.attributes)


def own_budgets(
    graph: Graph,
    index: int,
    scope: Scope,
    precision: Precision | None = None,
    order: Order = "independent",
) -> Budgets:
    """Return one node's budgets on exact inputs. One with a subgraph keeps half its digits."""
    if graph.has_subgraph(index):
        shares = {name: share_of(scope[name], math.inf, precision) for name in graph.writes(index)}
        return {name: None if each is None else OutputBudget(each) for name, each in shares.items()}
    return node_budgets(node_in(graph, index, scope, precision), graph.nodes[index].output, order)


def first_budgets(part: Part) -> Budgets:
    """Return the budgets of a part's results that take no trials to find."""
    if (index := part.only_operation) is None:
        return least_budgets(part.results)
    return own_budgets(part.graph, index, part.values_around(index))


def has_sums(part: Part, is_wanted: Callable[[Sums], bool]) -> bool:
    """Whether any node has sums of the wanted kind. One with a subgraph is taken to have them."""
    found = []

    def note(graph: Graph, index: int, scope: Scope) -> None:
        if graph.has_subgraph(index):
            found.append(index)
        elif not found:
            node_budgets(node := node_in(graph, index, scope), graph.nodes[index].output)
            found.extend([index] if is_wanted(node.sums) else ())

    part.rerun(note)
    return bool(found)


def container_tolerance(results: Sequence[Operand]) -> Tolerance:
    """Allow half their digits to the tensors in sequences and maps, which have no budgets."""
    held = (x for each in results if not isinstance(each, np.ndarray) for x in tensors_in(each))
    floats = [x for x in held if DataType.of(x).is_inexact and x.size]
    rtol = max((math.sqrt(DataType.of(x).float_info.eps) for x in floats), default=0.0)
    return Tolerance(
        rtol, rtol * max((float(np.median(finite_size(x))) for x in floats), default=0.0)
    )


def least_budgets(results: Scope) -> Budgets:
    """Return what any graph may be off, before anything is measured."""
    budgets: Budgets = {}
    for name, result in results.items():
        each, rms = (share_of(result, ulps) for ulps in _SURELY_ROUNDING_ULPS)
        # Floats of 8 bits or fewer are codes: no work is done in them, and they can only flip.
        is_code = each is not None and DataType.of(np.asarray(result)).bits < 16
        budgets[name] = None if each is None or is_code else OutputBudget(each, rms)
    return budgets


def share_of(result: Operand, ulps: float, precision: Precision | None = None) -> Array | None:
    """Allow that many ULPs of each element or of a typical one, but at most half the digits."""
    if not isinstance(result, np.ndarray) or not DataType.of(result).is_inexact or not result.size:
        return None
    info, size = DataType.of(result).float_info, finite_size(result)
    declared = COARSE_TYPES.get(precision, DataType.FLOAT16).float_info.eps if precision else 0
    eps = max(float(info.eps), float(declared))
    share = min(ulps * eps, math.sqrt(eps))
    np.maximum(size, np.median(sampled(size)), out=size)
    size *= share
    size += float(info.smallest_normal)
    return size


def finite_size(x: Array) -> Array:
    """Return a new array of the magnitudes, with 0 for what is no finite number."""
    size = np.asarray(np.abs(as_number(x)))
    size[~np.isfinite(size)] = 0
    return size

"""Finds the errors that a kink hides from small steps, as Relu's does just below zero."""

from collections.abc import Mapping

import numpy as np

from onnx_conformance.cases.facts import facts_of
from onnx_conformance.cases.models.graph import Graph
from onnx_conformance.cases.rounding.error_model import as_number
from onnx_conformance.cases.rounding.flips import shifted
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.values import Operand


def bent_inputs(graph: Graph, index: int, scope: Scope) -> dict[str, Array]:
    """Return the inputs of a node that a small error may take past a kink."""
    names = graph.reads(index) if facts_of(graph.nodes[index].op_type).has_kink else ()
    return {name: x for name in names if DataType.of(x := np.asarray(scope[name])).is_float}


def bend(
    graph: Graph,
    index: int,
    scope: dict[str, Operand],
    reaches: Mapping[str, Array],
    share: Array | float,
) -> None:
    """Add to a node's output a share of how far it leaves a straight line within these reaches."""
    [output] = graph.writes(index)

    def result(name: str, nudge: Array) -> Array:
        given = {each: scope[each] for each in graph.reads(index)}
        given[name] = shifted(np.asarray(scope[name]), nudge)
        graph.steps[index].run(given)
        return as_number(np.asarray(given[output]))

    y = np.asarray(scope[output])
    for name, reach in reaches.items():
        departure = result(name, reach) + result(name, -reach) - 2 * as_number(y)
        scope[output] = shifted(np.asarray(scope[output]), share * departure)

"""Gathers the bounded evidence that a result keeps about a divergence."""

from typing import Any

import numpy as np
import onnx

from onnx_conformance.cases.case import Case, fed_inputs
from onnx_conformance.kernels.attribute import Attribute, AttributeKind
from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.values import describe
from onnx_conformance.reports.evidence import (
    Evidence,
    NodeSummary,
    OutputError,
    OutputEvidence,
    WrongElement,
)
from onnx_conformance.runner.assessment import Assessment
from onnx_conformance.runner.comparison import Difference, ElementErrors

_NODES = 12
_VALUES = 24
_WORST = 5
_TEXT = 200


def gather_evidence(case: Case, backend: Assessment, oracle: Assessment | None) -> Evidence:
    """About the first data set on which the backend, or else the oracle, went wrong."""
    sides = [side for side in (backend, oracle) if side is not None]
    index = next((side.failing_data_set for side in sides if side.failing_data_set is not None), 0)
    data, graph = case.data_sets[index], case.model.graph
    outputs: list[OutputEvidence] = []
    for position, info in enumerate(graph.output[:_VALUES]):
        output = OutputEvidence(name=_cut(info.name))
        if error := _output_error(backend, index, position):
            output["backend_error"] = error
        if oracle and (error := _output_error(oracle, index, position)):
            output["oracle_error"] = error
        outputs.append(output)
    tolerance = f"rtol {case.tolerance.rtol:g}, atol {case.tolerance.atol:g}"
    inputs = list(zip(fed_inputs(case.model), data.inputs, strict=True))
    return Evidence(
        rule=_cut(case.rule),
        data_set=index,
        tolerance="an error budget for each element" if any(data.budgets) else tolerance,
        nodes=[_node(node) for node in graph.node[:_NODES]],
        node_count=len(graph.node),
        inputs=[{"name": _cut(i.name), "summary": describe(x)} for i, x in inputs[:_VALUES]],
        outputs=outputs,
    )


def _cut(text: str) -> str:
    return text if len(text) <= _TEXT else f"{text[:_TEXT]}… ({len(text)} characters)"


def _node(node: onnx.NodeProto) -> NodeSummary:
    return NodeSummary(
        op=_cut(node.op_type),
        inputs=[_cut(name) for name in node.input[:_VALUES]],
        outputs=[_cut(name) for name in node.output[:_VALUES]],
        attributes={
            _cut(proto.name): _cut(_attribute_text(Attribute.from_proto(proto)))
            for proto in node.attribute[:_VALUES]
        },
    )


def _attribute_text(attribute: Attribute) -> str:
    if (ints := attribute.as_ints()) is not None:
        return str(list(ints))
    if (number := attribute.as_float()) is not None:
        return str(np.float32(number))
    match attribute.kind:
        case AttributeKind.INT | AttributeKind.STRING:
            return repr(attribute.argument())
        case AttributeKind.STRINGS:
            return repr(list(attribute.argument()))
        case AttributeKind.FLOATS:
            return f"[{', '.join(map(str, np.array(attribute.value, np.float32)))}]"
        case AttributeKind.TENSOR:
            return str(attribute.value)
    return f"({attribute.kind.name.lower()})"


def _output_error(side: Assessment, data_set: int, position: int) -> OutputError | None:
    comparison = side.comparisons[data_set] if data_set < len(side.comparisons) else None
    own = (d for d in (comparison.differences if comparison else ()) if d.output == position)
    difference: Difference | None = next(own, None)
    if difference is None:
        return None
    error = OutputError(message=f"{difference.path} {difference.message}".strip())
    if errors := difference.errors:
        wrong = np.flatnonzero(errors.wrong)
        worst = wrong[np.argsort(-errors.ulps[wrong], kind="stable")[:_WORST]]
        error["worst"] = [_wrong_element(errors, int(index)) for index in worst]
        error["max_absolute"] = _error_text(errors.absolute.max())
        error["max_relative"] = _error_text(errors.relative.max())
        error["max_ulp"] = _error_text(errors.ulps.max())
    return error


def _wrong_element(errors: ElementErrors, index: int) -> WrongElement:
    return WrongElement(
        index=[int(each) for each in np.unravel_index(index, errors.shape)],
        expected=_element_text(errors.expected, index),
        actual=_element_text(errors.actual, index),
        absolute=_error_text(errors.absolute[index]),
        relative=_error_text(errors.relative[index]),
        ulp=_error_text(errors.ulps[index]),
    )


def _element_text(flat: Array, index: int) -> str:
    """Exact: the text reads back as the same element."""
    return _cut(repr(flat[index]) if flat.dtype == object else str(flat[index]))


def _error_text(error: Any) -> str:
    return f"{error:.3g}"

"""How far a sound implementation may be from the exact result. docs/generated.md has the model.

    allowed = eps * (ulps * |result| + terms / 2 * magnitude) + smallest normal

Each operator's rule, in `rules/`, supplies only the work that its formula does.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from onnx_conformance.cases.tolerance.rules import Allowance, Budget, Node, error_rules
from onnx_conformance.kernels.attribute import Attribute
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import Unsupported
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.schema import Schema, canonical_domain, find_schema


def arguments_of(node: onnx.NodeProto, schema: Schema) -> dict[str, Any]:
    """The node's attributes as a kernel gets them, with the defaults."""
    given = {proto.name: Attribute.from_proto(proto) for proto in node.attribute}
    return {name: each.argument() for name, each in schema.with_defaults(given).items()}


def node_budgets(
    node: onnx.NodeProto, opsets: dict[str, int], scope: Scope
) -> dict[str, Array | None]:
    """The error allowed in each element of each output; None where it must be exact."""
    domain = canonical_domain(node.domain)
    schema = find_schema(domain, node.op_type, opsets[domain])
    if schema is None or (domain, node.op_type) not in error_rules():
        raise Unsupported(f"{node.op_type} has no error budget")
    operands, results = ([scope.get(name) for name in side] for side in (node.input, node.output))
    budgets = _budgets(Node(schema, arguments_of(node, schema), operands, results))
    return {name: budget for name, budget in zip(node.output, budgets, strict=True) if name}


def _budgets(node: Node) -> list[Array | None]:
    rule, is_discrete = error_rules()[node.schema.domain, node.schema.op]
    types = [DataType.of(y) if isinstance(y, np.ndarray) else None for y in node.results]
    if not is_discrete and not any(each and each.is_inexact for each in types):
        return [None] * len(types)
    with np.errstate(all="ignore"):
        given = rule(node)
        allowances = given if isinstance(given, Sequence) else [given] * len(types)
        return [
            _budget(allowances[index], node.outputs[index], data_type) if data_type else None
            for index, data_type in enumerate(types)
        ]


def _budget(allowance: Allowance, result: Array, data_type: DataType) -> Array | None:
    if isinstance(allowance, Budget):
        amount = np.broadcast_to(allowance.amount, result.shape).astype(np.float64)
        return amount if amount.any() else None
    if allowance is None or not data_type.is_inexact:
        return None
    formats = [each.float_info for each in (data_type, allowance.precision) if each]
    size = np.abs(result)
    eps = max(float(each.eps) for each in formats)
    allowed = eps * allowance.ulps * size + eps / 2 * allowance.terms * allowance.magnitude
    # A result below the normal range may be flushed to zero.
    allowed = allowed + max(float(each.smallest_normal) for each in formats)
    largest = np.finfo(np.float64).max
    return np.where(np.isfinite(size), np.nan_to_num(allowed, nan=largest, posinf=largest), 0.0)

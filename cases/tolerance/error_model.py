"""How far a sound implementation may be from the exact result. docs/generated.md has the model.

    allowed = eps * (ulps * |result| + terms / 2 * magnitude) + smallest normal

Each operator's rule, in `rules/`, supplies only the work that its formula does.
"""

import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
import onnx

from onnx_conformance.cases.tolerance import rules
from onnx_conformance.kernels.attribute import Attribute
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import Unsupported
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.kernel_call import KernelCall
from onnx_conformance.kernels.registry import builtin_registry
from onnx_conformance.kernels.rounding import widen
from onnx_conformance.kernels.schema import Schema, canonical_domain, find_schema
from onnx_conformance.kernels.values import Operand, type_string

FEW_ULPS = 4


@dataclass(frozen=True, slots=True)
class Work:
    """`terms` roundings, each of an intermediate value no larger than `magnitude`.

    `magnitude` is in the output's scale, and broadcasts to it. `precision` names a coarser type
    than the output's own in which the spec lets the work be done.
    """

    terms: float | Array = 0
    magnitude: float | Array = 0
    ulps: float = FEW_ULPS
    precision: DataType | None = None


@dataclass(frozen=True, slots=True)
class Budget:
    """The allowed error, stated outright: for a discrete result that rounding may flip."""

    amount: Array


@dataclass(frozen=True)
class Evaluation:
    """A node that the reference has run. Floats are widened; `attributes` has the defaults."""

    schema: Schema
    attributes: Mapping[str, Any]
    operands: Sequence[Operand]
    results: Sequence[Operand]

    @cached_property
    def inputs(self) -> list[Any]:
        """With `None` for each omitted input, trailing ones too."""
        missing = len(self.schema.inputs) - len(self.operands)
        return [_widened(x) for x in self.operands] + [None] * missing

    @cached_property
    def outputs(self) -> list[Any]:
        return [_widened(x) for x in self.results]

    def input_type(self, index: int) -> DataType:
        return DataType.of(np.asarray(self.operands[index]))

    def rerun(self, *inputs: Any, **attributes: Any) -> Sequence[Any]:
        """The node's unrounded outputs on other inputs, or with other attributes."""
        types = [type_string(x) for x in self.operands]
        wanted = [x is not None for x in self.results]
        arguments = {**self.attributes, **attributes}
        call = KernelCall(builtin_registry(), self.schema, arguments, types, wanted)
        return call.unrounded(inputs[: len(types)], {})

    def on_magnitudes(self, *positions: int, **attributes: Any) -> Array:
        """The first output with these inputs made absolute: the sum of a product's |terms|."""
        inputs = (
            np.abs(x) if index in positions and x is not None else x
            for index, x in enumerate(self.inputs)
        )
        return np.asarray(np.abs(self.rerun(*inputs, **attributes)[0]))


def _widened(operand: Operand) -> Any:
    return widen(operand) if isinstance(operand, np.ndarray) else operand


# One allowance for all float outputs, or a list with one for each output. None is exact.
Allowance: TypeAlias = Work | Budget | None
Rule: TypeAlias = Callable[[Evaluation], Allowance | Sequence[Allowance]]
RuleFunction = TypeVar("RuleFunction", bound=Rule)

_RULES: dict[tuple[str, str], tuple[Rule, bool]] = {}  # by domain and name


def error_rule(
    *ops: str, domain: str = "", discrete: bool = False
) -> Callable[[RuleFunction], RuleFunction]:
    """Register a rule. It is asked only if an output is a float, unless it is `discrete`."""

    def register(rule: RuleFunction) -> RuleFunction:
        for op in ops:
            if _RULES.setdefault((domain, op), (rule, discrete))[0] is not rule:
                raise ValueError(f"{op} has two error rules")
        return rule

    return register


def exact(*ops: str, domain: str = "") -> None:
    """These operators only move, choose or compare elements."""
    error_rule(*ops, domain=domain)(lambda _: None)


@cache
def error_rules() -> Mapping[tuple[str, str], tuple[Rule, bool]]:
    for module in pkgutil.iter_modules(rules.__path__):
        importlib.import_module(f"{rules.__name__}.{module.name}")
    return _RULES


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
    budgets = _budgets(Evaluation(schema, arguments_of(node, schema), operands, results))
    return {name: budget for name, budget in zip(node.output, budgets, strict=True) if name}


def _budgets(evaluation: Evaluation) -> list[Array | None]:
    rule, is_discrete = error_rules()[evaluation.schema.domain, evaluation.schema.op]
    types = [DataType.of(y) if isinstance(y, np.ndarray) else None for y in evaluation.results]
    if not is_discrete and not any(each and each.is_inexact for each in types):
        return [None] * len(types)
    with np.errstate(all="ignore"):
        given = rule(evaluation)
        allowances = given if isinstance(given, Sequence) else [given] * len(types)
        return [
            _budget(allowances[index], evaluation.outputs[index], data_type) if data_type else None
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

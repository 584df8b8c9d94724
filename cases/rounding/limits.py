"""What binds an answer however wide its budgets: ranges, picks, signs of zeros, and no bias."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import get_args

import numpy as np
import onnx

from onnx_conformance.cases.case import Case, DataSet, Precision
from onnx_conformance.cases.models.graph import Part
from onnx_conformance.cases.models.walking import fed_inputs, nodes_of
from onnx_conformance.cases.rounding.bias import least_bias_budget
from onnx_conformance.cases.rounding.bias_trials import propagated_bias_budgets
from onnx_conformance.cases.rounding.error_model import COARSE_TYPES, node_bias_budgets
from onnx_conformance.cases.rounding.labels import is_classifier, label_choices
from onnx_conformance.cases.rounding.picks import choices
from onnx_conformance.cases.rounding.propagation import finite_size, node_in
from onnx_conformance.cases.rounding.ranges import Range, Ranges, facts_of_node, lookup_in
from onnx_conformance.cases.rounding.signed_zeros import (
    decides_zero_sign,
    opposite_zeros,
    with_open_signs_hidden,
)
from onnx_conformance.cases.rounding.stored_values import distance, float_types
from onnx_conformance.kernels.compiler import opsets_of
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput, Unsupported
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.values import Operand, describe, tensors_in, to_operand


class Limits:
    """The limits on the outputs of one data set, which go by their positions.

    Each is worked out only when it is asked for, since most take a run of the reference.
    """

    def __init__(self, case: Case, data: DataSet, precision: Precision | None) -> None:
        self._case, self._data, self._precision = case, data, precision
        # A grid may end past a range, merges near values, and moves equal ones alike.
        self._is_quantised = precision == "int8"

    @cached_property
    def _names(self) -> list[str]:
        return [info.name for info in self._case.model.graph.output]

    @cached_property
    def _nodes(self) -> Sequence[onnx.NodeProto]:
        if isinstance(part := self._case.expectation.part, Part):
            return [part.graph.nodes[index] for index in part.nodes]
        return self._case.model.graph.node

    @cached_property
    def _part(self) -> Part | None:
        if isinstance(part := self._case.expectation.part, Part):
            return part
        with suppress(InvalidInput, Unsupported):
            if self._case.expectation.may_rerun_reference or self._decides_every_sign:
                part = Part.whole(self._case.model, self._data.inputs)
                told = [describe(part.results[name]) for name in self._names]
                is_alike = told == list(map(describe, self._data.expected))
                return part if is_alike and not part.is_random else None
        return None

    @cached_property
    def _decides_every_sign(self) -> bool:
        """Whether it has only such nodes, which are so plain that any model of them may be run."""
        return all(map(decides_zero_sign, nodes_of(self._case.model)))

    def range_of(self, output: int) -> Range | None:
        first = next(tensors_in(self._data.expected[output]), None)
        if first is None or not (first.data_type.is_float or first.data_type.is_integer):
            return None
        with suppress(InvalidInput, Unsupported):
            found = self._ranges.of_output(self._names[output], first.data_type)
            return _on_a_grid(found) if found and self._is_quantised else found
        return None

    @cached_property
    def _ranges(self) -> Ranges:
        model, part = self._case.model, self._case.expectation.part
        fed = dict(zip((x.name for x in fed_inputs(model)), self._data.inputs, strict=False))
        stored = lookup_in(model.graph.initializer)
        limits = weakref.proxy(self)  # a cycle would keep large tensors until the next collection

        def given(name: str) -> Operand:
            if isinstance(part, Part):
                is_given = name in part.given or part.graph.is_stored(name)
                return part.graph.value(name, part.given) if is_given else None
            return to_operand(fed[name]) if name in fed else stored(name)

        def computed(name: str) -> Operand:
            run = limits._part
            return run.graph.evaluate(run.nodes, run.given, [name])[name] if run else None

        def coarsest() -> DataType:
            if isinstance(part, Part):  # its model may be only an outline
                return DataType.BFLOAT16
            worked = (each for each in float_types(model) if each.bits >= 16)
            return max(worked, key=lambda each: float(each.float_info.eps), default=DataType.FLOAT)

        opsets = part.graph.opsets if isinstance(part, Part) else opsets_of(model)
        return Ranges(
            self._nodes, opsets, given, computed, coarsest, self._precision, model.functions
        )

    def choices_of(self, output: int) -> Array | None:
        """Stack the values that each element may have, if the output follows from near ties."""
        if self._is_quantised:
            return None
        has_picks = any(facts_of_node(node).jump == "pick" for node in self._nodes)
        name, expected = self._names[output], self._data.expected[output]
        with suppress(InvalidInput, Unsupported), np.errstate(all="ignore"):
            is_label = any(is_classifier(x) and x.output[0] == name for x in self._nodes)
            if is_label and self._part:
                return label_choices(self._part, name, self._precision)
            if has_picks and isinstance(expected, Tensor) and self._part:
                return choices(self._part, name, self._precision)
        return None

    def signed_zeros_of(self, output: int) -> list[Array] | None:
        """Mark, in each tensor of an output, the zeros that must have the expected sign."""
        name = self._names[output]
        last = [node for node in self._nodes if name in node.output]
        is_open = any(
            facts_of_node(node) != _UNKNOWN
            and not (decides_zero_sign(node) or facts_of_node(node).is_control_flow)
            for node in last
        )
        # Whether the reference may run on a user's folder must not decide the verdict.
        is_stored = self._case.expectation.source != "ref"
        is_open |= self._is_quantised or self._precision == "wgsl"  # WGSL may ignore that sign
        if is_open or (is_stored and not self._decides_every_sign) or name not in self._signs:
            return None
        pairs = zip(
            tensors_in(self._data.expected[output]), tensors_in(self._signs[name]), strict=False
        )
        return [
            np.asarray((y == 0) & (x.numpy() == 0) & ~opposite_zeros(y, x.numpy()))
            if x.data_type.is_float and x.shape == y.shape
            else np.zeros(x.shape, bool)
            for x, y in pairs
        ]

    @cached_property
    def _signs(self) -> Scope:
        return with_open_signs_hidden(self._part, self._precision) if self._part else {}

    def least_bias_budget(self, expected: Array) -> Array:
        """Return what these elements may lean, without asking the reference."""
        types = filter(None, (DataType.of(expected), COARSE_TYPES.get(self._precision)))
        size = finite_size(expected)
        least = least_bias_budget(size, max(types, key=lambda each: float(each.float_info.eps)))
        return np.asarray(least + self._tolerance(size))

    def _tolerance(self, size: Array) -> Array | float:
        expectation = self._case.expectation
        return 0 if expectation.source == "ref" else expectation.tolerance.at(size)

    def bias_budgets(
        self, held: DataSet, precisions: Sequence[Precision | None]
    ) -> Iterator[dict[int, Array]]:
        """Yield bias budgets that suit the budgets of `held`, of which an answer must meet one.

        There are none if the reference cannot tell.
        """
        budgets = {
            self._names[index]: budget.numpy()
            for index, (budget, y) in enumerate(zip(held.budgets, held.expected, strict=False))
            if budget and isinstance(y, Tensor) and y.data_type.is_float
        }
        if self._is_quantised or not (budgets and (part := self._part)):
            return
        own, least = {}, {}
        for name, budget in budgets.items():
            exact = np.asarray(part.results[name])
            # The expected values may have been rounded, or shifted by a drift, themselves.
            own[name] = np.minimum(distance(held.expected[self._names.index(name)], exact), budget)
            least[name] = self._tolerance(finite_size(exact))
        for precision in precisions:
            for leans in _bias_budgets(part, budgets, precision):
                yield {
                    self._names.index(x): np.asarray(leans.get(x, budget) + own[x] + least[x])
                    for x, budget in budgets.items()
                }


_UNKNOWN = facts_of_node(onnx.NodeProto())


def _on_a_grid(bounds: Range) -> Range:
    """Widen a range by a step of 8 bits. One with an open end has no known step."""
    step = 0 if bounds.is_index else max(-bounds.low, bounds.high) / 127
    return bounds._replace(low=bounds.low - step, high=bounds.high + step)


def _bias_budgets(
    part: Part, budgets: dict[str, Array], precision: Precision | None
) -> Iterator[dict[str, Array]]:
    if (index := part.only_operation) is None:
        yield from propagated_bias_budgets(part, budgets, precision)
    elif not part.graph.has_subgraph(index):
        node = node_in(part.graph, index, part.values_around(index), precision)
        yield node_bias_budgets(node, part.graph.nodes[index].output)
        if node.sums.has_long:
            yield node_bias_budgets(node, part.graph.nodes[index].output, "any")


def with_bias_budgets(case: Case, data: DataSet, precision: Precision | None) -> DataSet:
    """Give a data set the widest bias budgets, for a judge that cannot work them out."""
    limits, widest = Limits(case, data, precision), dict[int, Array]()
    for found in limits.bias_budgets(data, precisions_up_to(precision)):
        for index, lean in found.items():
            expected = np.asarray(to_operand(data.expected[index]))
            widest[index] = np.fmax(lean, widest.get(index, limits.least_bias_budget(expected)))
    each = (widest.get(index) for index in range(len(data.expected)))
    stored = tuple(None if x is None else Tensor.from_numpy(np.asarray(x)) for x in each)
    return replace(data, bias_budgets=stored) if widest else data


def precisions_up_to(declared: Precision | None) -> list[Precision | None]:
    """List the arithmetics that a backend may use, from the model's own on."""
    if declared == "wgsl":  # it is about functions, and the others are about types
        return [None, declared]
    every: list[Precision | None] = [None, *(x for x in get_args(Precision) if x != "wgsl")]
    return every[: every.index(declared) + 1]

"""Runs a compiled graph."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from onnx_conformance.kernels.errors import InvalidInput, Unsupported, require
from onnx_conformance.kernels.time_limit import CLOCK
from onnx_conformance.kernels.value_types import ValueType
from onnx_conformance.kernels.values import Operand, Value, to_operand

Scope: TypeAlias = Mapping[str, Operand]
Subgraphs: TypeAlias = Mapping[str, "Subgraph"]  # by the name of the attribute
Operation: TypeAlias = Callable[[list[Operand], Subgraphs], list[Operand]]

# Once glibc has freed a block this large, it reuses smaller ones. Until then it gives each array's
# pages back to the system, and to fetch them again takes a fifth of the time of a run.
bytes(31 * 2**20)


@dataclass(slots=True)
class Step:
    """One node. An empty name is an omitted input or output."""

    label: str
    operation: Operation
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    captures: frozenset[str]  # what its subgraphs read from the scope
    graphs: Mapping[str, "Plan"]
    last_uses: tuple[str, ...] = ()

    def run(self, scope: dict[str, Operand], subgraphs: Subgraphs | None = None) -> None:
        """Add the node's outputs to `scope`. `subgraphs` run in place of its own."""
        inputs = [scope[name] if name else None for name in self.inputs]
        subgraphs = subgraphs or {name: Subgraph(plan, scope) for name, plan in self.graphs.items()}
        try:
            if clock := CLOCK.get():
                with clock.timing(self.label):
                    results = self.operation(inputs, subgraphs)
            else:
                results = self.operation(inputs, subgraphs)
        except (InvalidInput, Unsupported) as error:
            raise type(error)(f"{self.label}: {error}") from None
        scope.update(pair for pair in zip(self.outputs, results, strict=False) if pair[0])

    def release(self, scope: dict[str, Operand]) -> None:
        for name in self.last_uses:
            scope.pop(name, None)


@dataclass(frozen=True, slots=True)
class Plan:
    """A graph or a function body, with a step for each node."""

    inputs: Mapping[str, ValueType | None]
    outputs: tuple[str, ...]
    output_types: tuple[ValueType | None, ...]
    initializers: Scope
    steps: tuple[Step, ...]
    captures: frozenset[str]

    def required_inputs(self) -> Iterator[str]:
        return (name for name in self.inputs if name not in self.initializers)

    def bind(self, inputs: Iterable[Value]) -> dict[str, Operand]:
        """The scope for inputs that are given by position, as a data set's are."""
        return dict(zip(self.required_inputs(), map(to_operand, inputs), strict=True))

    def run(self, given: Scope) -> list[Operand]:
        if clock := CLOCK.get():
            clock.check()
        scope = {**self.initializers, **given}
        # Overflow and NaN are results here, not accidents.
        with np.errstate(all="ignore"):
            for step in self.steps:
                step.run(scope)
                step.release(scope)
        return [scope[name] if name else None for name in self.outputs]


class Subgraph:
    """A graph attribute as a kernel gets it: a function that sees the enclosing scope."""

    def __init__(self, plan: Plan, outer: Scope) -> None:
        self._plan = plan
        self._captured = {name: outer[name] for name in plan.captures if name in outer}

    @property
    def input_types(self) -> Sequence[ValueType | None]:
        return tuple(self._plan.inputs.values())

    @property
    def output_types(self) -> Sequence[ValueType | None]:
        return self._plan.output_types

    def checked_names(self, count: int) -> list[str]:
        """The inputs that `count` values would feed."""
        names = list(self._plan.inputs)
        if count != len(names):
            names = list(self._plan.required_inputs())
        require(count == len(names), f"its graph takes {len(names)} inputs, not {count}")
        return names

    def bind(self, inputs: Sequence[Operand]) -> Scope:
        return self._captured | dict(zip(self.checked_names(len(inputs)), inputs, strict=True))

    def __call__(self, *inputs: Operand) -> list[Operand]:
        return self._plan.run(self.bind(inputs))

    def probe(self, *inputs: Operand) -> list[Operand]:
        """A run that the model did not ask for, to learn types and shapes."""
        return self(*inputs)

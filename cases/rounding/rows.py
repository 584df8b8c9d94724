"""Lets a few rows stand for a large node, whose budgets take many times its own work to find."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from onnx_conformance.cases.facts import facts_of
from onnx_conformance.cases.models.graph import Graph
from onnx_conformance.kernels.blocks import tiles
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput, Unsupported
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.rounding import widen, widen_narrow
from onnx_conformance.kernels.values import Operand, tensors_in

_FEWEST_ROWS, _FEWEST_ELEMENTS = 8, 2**15  # in a sample
_LARGE = 8  # times its sample
_WORST_ROWS = 3  # by each measure
_BLOCK = 2**16  # elements, which fit the processor's cache
_STRETCH = 2**18  # elements, which are as good a sample for a long sum's drift as all


@dataclass(frozen=True)
class Rows:
    """A large node, each of whose output's rows follows from the same row of some `inputs`.

    A row is all that has one index on the last axis but one, as a token does in a transformer.
    """

    graph: Graph
    index: int
    scope: Scope
    inputs: tuple[str, ...]
    spaced: Array  # the rows of the sample

    @staticmethod
    def of(graph: Graph, index: int, scope: Scope) -> "Rows | None":
        """Find the inputs by trying, since that holds for any operator and its attributes."""
        writes, known = graph.writes(index), facts_of(graph.nodes[index].op_type)
        if len(writes) != 1 or known.jump or known.moves or graph.has_subgraph(index):
            return None
        y = scope[writes[0]]
        if not (isinstance(y, np.ndarray) and y.ndim > 1 and y.size >= _LARGE * _FEWEST_ELEMENTS):
            return None
        length = y.shape[-2]
        count = max(_FEWEST_ROWS, _FEWEST_ELEMENTS * length // y.size)
        if length < _LARGE * count or not DataType.of(y).is_float or graph.is_random(index):
            return None
        spaced = np.linspace(0, length - 1, count).astype(int)
        alike = [x for x in graph.reads(index) if _row_count(scope.get(x)) == length]
        for inputs in dict.fromkeys((tuple(alike[:1]), tuple(alike))) if alike else ():
            if (rows := Rows(graph, index, scope, inputs, spaced))._gives_its_rows():
                return rows
        return None

    @property
    def name(self) -> str:
        return self.graph.writes(self.index)[0]

    @property
    def output(self) -> Array:
        return np.asarray(self.scope[self.name])

    def values(self, rows: Array) -> Scope:
        """Return what the node reads and writes, with only these rows."""
        read = {x: self.scope[x] for x in self.graph.reads(self.index) if x in self.scope}
        cut = (*self.inputs, self.name)
        return read | {x: np.take(np.asarray(self.scope[x]), rows, -2) for x in cut}

    def moved(self, move: Callable[[dict[str, Operand]], None]) -> Array:
        """Let `move` change the output in the values of one stretch of rows after another."""
        whole = set(self.graph.reads(self.index)) - set(self.inputs)
        shared = sum(x.size for name in whole for x in tensors_in(self.scope.get(name)))
        result, rows = np.empty_like(self.output), np.arange(self.output.shape[-2])
        for span in row_spans(result, max(_STRETCH, _LARGE * shared)):  # each works on those again
            move(values := dict(self.values(rows[span])))
            result[..., span, :] = values[self.name]
        return result

    def _gives_its_rows(self) -> bool:
        given = dict(self.values(self.spaced))
        wanted = np.asarray(given.pop(self.name))
        with suppress(InvalidInput, Unsupported):
            found = np.asarray(self.graph.evaluate([self.index], given, [self.name])[self.name])
            # A library may add in another order at this size, which moves a few last bits.
            return found.shape == wanted.shape and np.mean(widen(found) != widen(wanted)) < 0.01
        return False

    @np.errstate(all="ignore")
    def telling(self, actual: Array) -> Array:
        """Add to the sample the rows in which an answer is furthest off.

        The errors in the other rows are smaller: beside their element, beside their row, together,
        and in their signs. So if these rows are within their budgets, the rest is as near.
        """
        measures = np.zeros((4, self.output.shape[-2]))
        for span in row_spans(self.output):
            y, other = (widen_narrow(x[..., span, :]) for x in (self.output, actual))
            if y.tobytes() == other.tobytes():
                continue
            size, error = np.abs(y), np.abs(other - y)
            if not np.isfinite(error.max()):
                is_same = (y == other) | (np.isnan(y) & np.isnan(other))
                error = np.where(is_same, 0, np.nan_to_num(error, nan=np.inf, posinf=np.inf))
                size = np.nan_to_num(size, posinf=0)
            typical = size.mean(-1)
            of_lines = (
                np.fmax.reduce(error / size, -1),
                error.max(-1) / typical,
                error.mean(-1) / typical,
                (np.signbit(y) != np.signbit(other)).mean(-1),
            )
            for measure, each in zip(measures, of_lines, strict=True):
                measure[span] = np.fmax.reduce(each.reshape(-1, each.shape[-1]), initial=0)
        return np.union1d(self.spaced, np.argsort(measures)[:, -_WORST_ROWS:])


def _row_count(value: object) -> int:
    return int(value.shape[-2]) if isinstance(value, np.ndarray) and value.ndim > 1 else 0


def row_spans(x: Array, elements: int = _BLOCK) -> Iterator[slice]:
    return (span for (span,) in tiles(x.shape[-2:-1], elements * x.shape[-2] // x.size))

"""What the engines need to know about an operator. Its family's file in `operators/` states it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, Protocol, TypeAlias

from onnx_conformance.kernels.discovery import import_modules_of

Bounds: TypeAlias = tuple[float, float]  # the least and the greatest value
ANY_NUMBER: Bounds = (-math.inf, math.inf)
NOT_NEGATIVE: Bounds = (0, math.inf)
ALL_INPUTS = slice(None)
FIRST_INPUT = slice(1)


class RangedNode(Protocol):
    """What the range of a node's output may depend on."""

    @property
    def output(self) -> int:
        """The position of the output that is asked about."""

    @property
    def attributes(self) -> Mapping[str, Any]:
        """The attributes, with their defaults."""

    @property
    def inputs(self) -> list[int]:
        """The positions of the inputs that are given."""

    def known(self, position: int) -> Bounds:
        """Bound an input that is fed or stored. One that is computed may be any number."""

    def shape(self, position: int) -> tuple[int, ...] | None:
        """Find an input's shape, which may take a run of the reference."""


@dataclass(frozen=True, slots=True)
class Facts:
    """An operator's record. The defaults hold for one that states nothing."""

    settings: str = ""  # the names of the inputs that configure it, rather than carry its data
    inputs_read: int | None = None  # how many leading ones count for more than a shape or a type
    is_random: bool = False
    is_control_flow: bool = False
    is_cast: bool = False
    writes_by_index: bool = False  # so two threads may write the same element
    has_window: bool = False
    is_spatial: bool = False  # it needs an axis after the channels, though it has no window
    reduces: bool = False
    normalizes: bool = False

    # Where the least rounding before it may take its result: one `step` of the result's type, the
    # next `whole` number, other codes since it quantises by its input's `range`, a `pick` of any
    # other element, or the other side of a `decision`.
    jump: Literal["step", "whole", "range", "pick", "decision"] | None = None
    first_jumping_output: int = 0
    has_kink: bool = False  # its slope jumps, so an error may show on only one side
    is_correctly_rounded: bool = False
    rounds_intermediates: bool = False  # so its official bfloat16 cases get ONNX's two ULPs

    # What no budget or tolerance excuses; see docs/verdicts.md.
    result_range: Bounds | Callable[[RangedNode], Bounds] | None = None
    index_range: Callable[[RangedNode], Bounds] | None = None  # of the outputs after those moved
    is_logarithm: bool = False  # so its bound of 0 stands for a 1, which may be a rounding off
    moves: slice | None = None  # the inputs whose elements its results hold, and no others
    fill: Callable[[RangedNode], Bounds] | None = None  # what it puts between those elements
    decides_zero_sign: bool = False  # by IEEE 754; so does one that only moves or casts data
    may_underflow: bool = False
    may_cancel: bool = False

    # For the generators of `notation/unary.py`.
    argument_range: Bounds = ANY_NUMBER
    special_arguments: tuple[float, ...] = ()  # what the text states, and the formula's limits
    takes_any_size: bool = False  # no step of its formula overflows

    # For the generated cases with NaN and the infinities.
    finite_inputs: str = ""  # the names of the inputs in which they would decide nothing
    why_no_nan: str = ""  # the reason why it has no such case at all

    # For the graph suite.
    takes: Literal["finite", "infinity", "nan"] = "finite"  # the worst that it has a result for
    may_overflow: bool = False  # on integers
    truncates: bool = False  # on integers, its exact result need not be whole
    is_often_rewritten: bool = False  # so it is chained with every other such operator
    swaps_operands: bool = False  # in a near miss
    varies_scalars: bool = False  # a near miss gives its scalar constant other values and shapes


_UNSTATED = Facts()
_FACTS: dict[str, Facts] = {}


def facts(ops: str, **fields: Any) -> None:
    """Add these fields to the record of each of the operators."""
    for op in ops.split():
        record = _FACTS.get(op, _UNSTATED)
        if stated := [name for name in fields if getattr(record, name) != getattr(_UNSTATED, name)]:
            raise ValueError(f"{op} states {', '.join(stated)} twice")
        _FACTS[op] = replace(record, **fields)


def indices_below(count: int | None) -> Bounds:
    return 0, math.inf if count is None else count - 1


def facts_of(op: str) -> Facts:
    """Return the record of the operator with this name, in whichever domain."""
    import_families()
    return _FACTS.get(op, _UNSTATED)


@cache
def import_families() -> None:
    """Let every family register its facts and cases, when they are first asked for."""
    import_modules_of(f"{__package__}.operators")

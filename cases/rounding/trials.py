"""Measures what rounding can do to a graph's results, by reruns with each node a little off."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from onnx_conformance.cases.case import Precision
from onnx_conformance.cases.facts import facts_of
from onnx_conformance.cases.models.graph import Graph, Part
from onnx_conformance.cases.rounding import flips
from onnx_conformance.cases.rounding.bias import sampled
from onnx_conformance.cases.rounding.error_model import (
    COARSE_TYPES,
    UNBOUNDED,
    Budgets,
    OutputBudget,
    as_number,
)
from onnx_conformance.cases.rounding.kinks import bend, bent_inputs
from onnx_conformance.cases.rounding.open_elements import Place, following_from, opened
from onnx_conformance.cases.rounding.propagation import finite_size, least_budgets, own_budgets
from onnx_conformance.cases.rounding.rows import Rows
from onnx_conformance.cases.rounding.signs import random_signs
from onnx_conformance.cases.rounding.steps import Steps
from onnx_conformance.cases.rounding.sums import Order, chance_factor
from onnx_conformance.kernels.blocks import map_elements, row_blocks
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput, Unsupported, require
from onnx_conformance.kernels.evaluator import Scope
from onnx_conformance.kernels.rounding import round_to
from onnx_conformance.kernels.values import Operand, describe

_MARGIN = 4
_SPARE_STEPS = 100


@dataclass(frozen=True)
class _Trial:
    """One disturbed rerun. A forced one flips all that the errors so far could flip its way.

    Trials 2n and 2n + 1 push in opposite directions.
    """

    number: int
    order: Order = "independent"
    is_forced: bool = False
    only_bends: bool = False  # it adds what kinks have hidden from the trials before it

    @property
    def may_estimate(self) -> bool:
        """Whether a few rows may stand for a large node. No answer fails by estimates alone."""
        return self.order == "independent"

    @property
    def is_systematic(self) -> bool:
        """Whether its errors are no chance events, to be averaged away."""
        return self.order != "independent" or self.only_bends

    @property
    def sign(self) -> int:
        return -1 if self.number % 2 else 1


_NATURAL = [_Trial(number, "independent" if number < 8 else "any") for number in range(10)]
_MEASURING_KINKS = _NATURAL[4:]  # that takes a run of its own, and most answers pass sooner
_BENDING = [_Trial(number, only_bends=True) for number in (20, 21)]
_FORCED = [_Trial(number, is_forced=True) for number in range(12, 18)]


class KnownBudgets:
    """Keeps the budgets of layers, which take several times their work to find, and little room.

    The small errors of a trial hardly change them.
    """

    def __init__(self) -> None:
        self._kept: dict[Place, Budgets] = {}

    def get(self, place: Place) -> Budgets | None:
        return self._kept.get(place)

    def offer(self, place: Place, scope: Scope, budgets: Budgets) -> None:
        """Keep these budgets, which are for the model's own precision, if they are small enough."""
        graph, index, visits = place
        weights = (scope[name] for name in graph.reads(index) if name in graph.constants)
        room = sum(x.nbytes for x in weights if isinstance(x, np.ndarray)) // 2
        steps = {
            name: each.rms.astype(np.float32)
            for name, each in budgets.items()
            if each and each.rms is not None and each.shift is None and each.rms.size * 4 <= room
        }
        if not visits and len(steps) == len(budgets):
            self._kept[place] = {name: OutputBudget(x, x) for name, x in steps.items()}


def propagated_budgets(
    part: Part, precision: Precision | None, known: KnownBudgets | None = None
) -> Iterator[Budgets]:
    """Yield ever wider budgets for a graph's results. The caller stops at one that is met."""
    least, is_picked = least_budgets(part.results), flips.picks_indices(part)
    spreads = {
        name: _Spread(x, least[name], is_picked)
        for name, x in part.results.items()
        if isinstance(x, np.ndarray) and x.dtype != object and x.size
    }
    runs, marks = _Runs(part, precision, known), None
    for trial in _trials(part):
        results = runs.results(trial)
        marks = following_from(part, runs.open_elements) if marks is None else marks
        with np.errstate(all="ignore"):
            for name, spread in spreads.items():
                spread.add(results.get(name), trial)
            widened = {name: wider for name, each in spreads.items() if (wider := each.budget())}
        if widened or marks:
            yield opened(least | widened, marks)


def _trials(part: Part) -> Iterator[_Trial]:
    yield from _NATURAL
    yield from _BENDING if any(facts_of(x.op_type).has_kink for x in part.operations()) else ()
    yield from _FORCED if flips.may_flip(part) else ()


def flipped_results(part: Part, precision: Precision | None) -> Iterator[Scope]:
    """Yield the results of the trials that flip all that rounding could, if anything may flip."""
    runs = _Runs(part, precision)
    yield from map(runs.results, _FORCED if not part.is_random and flips.may_flip(part) else ())


def open_shapes(part: Part, precision: Precision | None) -> set[str]:
    """The results whose shapes rounding can change, by a flip that becomes a size."""
    for results in flipped_results(part, precision):
        if names := {
            x for x in part.results if describe(results.get(x)) != describe(part.results[x])
        }:
            return names
    return set()


class _Spread:
    """How far the trials have moved one result. Its arrays are flat, and worked on in blocks."""

    def __init__(self, exact: Array, least: OutputBudget | None, is_picked: bool) -> None:
        self._exact, self._shape = as_number(exact).ravel(), exact.shape
        self._least, self._is_picked = least, is_picked
        self._peak, self._rms = np.zeros(exact.size), np.zeros(exact.size)
        self._squares = defaultdict[bool, Array](lambda: np.zeros(exact.size))  # natural, forced
        self._counts = Counter[bool]()
        self._kept = self._lost = 0

    def add(self, other: Operand, trial: _Trial) -> None:
        if not isinstance(other, np.ndarray) or other.shape != self._shape:
            self._lost += 1
            return
        self._kept += 1
        kind, moved = trial.is_forced, other.ravel()
        self._counts[kind] += not trial.is_systematic
        for span in row_blocks(moved):
            error, rms = finite_size(as_number(moved[span]) - self._exact[span]), self._rms[span]
            self._peak[span] = np.fmax(self._peak[span], error)
            if trial.is_systematic:
                rms[:] = np.fmax(rms, 1.5 * (error - rms))
                continue
            self._squares[kind][span] += np.square(error)
            mean = np.sqrt(self._squares[kind][span] / self._counts[kind])
            rms[:] = np.fmax(rms, mean) if trial.is_forced else mean

    @cached_property
    def _chance(self) -> float:
        return chance_factor(self._exact)

    def budget(self) -> OutputBudget | None:
        """Return the budget that the trials justify, or None if nothing has moved the result."""
        least, peak = self._least, self._peak.reshape(self._shape)
        if self._lost > max(self._kept, 1):  # too few trials keep its shape to measure anything
            return OutputBudget(np.full(peak.shape, UNBOUNDED))
        if not peak.any():
            return None
        if least is None or least.rms is None:  # discrete: only what was seen to flip is open
            far = UNBOUNDED if self._is_picked else _MARGIN * peak
            return OutputBudget(np.where(peak > 0, far, 0))

        def for_each(peak: Array, typical: Array, least: Array) -> Array:
            return np.asarray(np.minimum(least + _MARGIN * (peak + typical), UNBOUNDED))

        def together(rms: Array, typical: Array, least: Array, most: Array) -> Array:
            measured = np.hypot(self._chance * rms, self._chance * typical)
            return np.asarray(np.fmin(np.hypot(least, measured), most))

        rms, double = self._rms.reshape(self._shape), DataType.DOUBLE
        each = map_elements(for_each, peak, double, _typical(peak), least.each)
        return OutputBudget(
            each, map_elements(together, rms, double, _typical(rms), least.rms, each)
        )


class _Runs:
    """The trials of one part, and what they learn of the inputs of nodes that flip or bend."""

    def __init__(
        self, part: Part, precision: Precision | None, known: KnownBudgets | None = None
    ) -> None:
        self.part, self.precision, self._known = part, precision, known or KnownBudgets()
        self.open_elements: dict[Place, dict[str, Array]] = {}
        self._steps: dict[Place, Steps | None] = {}
        self._peaks: dict[tuple[Place, str], Array] = {}

    def results(self, trial: _Trial) -> Scope:
        try:
            return self.part.rerun(_Disturber(self, trial))
        except (InvalidInput, Unsupported):  # a value became a shape or an index that does not fit
            return {}

    def budgets(self, place: Place, scope: Scope, order: Order) -> Budgets:
        is_usual = order == "independent" and not self.precision
        if not (is_usual and (budgets := self._known.get(place))):
            budgets = own_budgets(*place[:2], scope, self.precision, order)
            if is_usual:
                self._known.offer(place, scope, budgets)
        for name, budget in budgets.items():
            if budget and budget.each.max(initial=0) == np.inf:
                self.open_elements.setdefault(place, {})[name] = np.isinf(budget.each)
        return budgets

    def steps(self, place: Place, scope: Scope) -> Steps | None:
        """Estimate the budgets of a large node from some of its rows."""
        if place not in self._steps:
            rows = Rows.of(*place[:2], scope)
            self._steps[place] = Steps.of(rows, self.precision) if rows else None
        return self._steps[place]

    @cached_property
    def _exact_inputs(self) -> dict[Place, dict[str, Array]]:
        found, visits = {}, Counter[tuple[Graph, int]]()

        def note(graph: Graph, index: int, scope: Scope) -> None:
            if inputs := flips.jumping_inputs(graph, index, scope) | bent_inputs(
                graph, index, scope
            ):
                varying = {name: x for name, x in inputs.items() if not graph.is_stored(name)}
                found[graph, index, visits[graph, index]] = varying
            visits[graph, index] += 1

        self.part.rerun(note)
        return found

    def reaches(self, place: Place, scope: Scope) -> dict[str, Array]:
        """How far rounding may take each input of that node, by the trials so far and this one."""
        found = {}
        for name, exact in self._exact_inputs.get(place, {}).items():
            if (x := np.asarray(scope[name])).shape == exact.shape:
                error = finite_size(np.asarray(as_number(x) - as_number(exact))).astype(np.float32)
                peak = self._peaks[place, name] = np.fmax(self._peaks.get((place, name), 0), error)
                if peak.any():
                    found[name] = _MARGIN * peak
        return found


class Overrun:
    """Counts a trial's steps, and says when to leave it alone so that a waiting loop can end."""

    def __init__(self, part: Part) -> None:
        self._part, self._steps, self._node_count = part, 0, sum(1 for _ in part.operations())

    @cached_property
    def _exact_steps(self) -> int:
        steps = Counter[None]()
        self._part.rerun(lambda *_: steps.update([None]))
        return steps[None]

    def __call__(self) -> bool:
        self._steps += 1
        if self._steps <= self._node_count + _SPARE_STEPS:
            return False
        allowed = 2 * self._exact_steps + _SPARE_STEPS
        require(self._steps <= 2 * allowed, "the loop does not end")
        return self._steps > allowed


class _Disturber:
    """Watches one trial, and moves each node's outputs by their budgets."""

    def __init__(self, runs: _Runs, trial: _Trial) -> None:
        self._runs, self._trial = runs, trial
        self._rng = np.random.default_rng(trial.number + 1)
        self._directions = np.random.default_rng(trial.number // 2)
        self._visits, self._has_overrun = Counter[tuple[Graph, int]](), Overrun(runs.part)

    def __call__(self, graph: Graph, index: int, scope: dict[str, Operand]) -> None:
        runs, trial, op = self._runs, self._trial, graph.nodes[index].op_type
        place = graph, index, self._visits[graph, index]
        self._visits[graph, index] += 1
        if self._has_overrun():
            return
        with np.errstate(all="ignore"):
            has_kink = facts_of(op).has_kink
            if trial.only_bends:
                if has_kink:  # to random sides, or a later sum would add up what is rare
                    signs = self._signs(np.asarray(scope[graph.writes(index)[0]]).shape)
                    bend(graph, index, scope, runs.reaches(place, scope), signs / _MARGIN)
                return
            if has_kink and trial in _MEASURING_KINKS:
                runs.reaches(place, scope)
            if trial.may_estimate and (steps := runs.steps(place, scope)):
                [name] = graph.writes(index)
                if steps.fits(x := np.asarray(scope[name])):
                    scope[name] = steps.taken(x, self._rng)
                    return
            if not trial.may_estimate and (rows := Rows.of(graph, index, scope)):
                scope[rows.name] = rows.moved(partial(self._disturb_rows, rows))
                return
            budgets = runs.budgets(place, scope, trial.order)
            reaches = runs.reaches(place, scope) if trial.is_forced and not has_kink else {}
            nudges = {name: reach * self._signs(reach.shape) for name, reach in reaches.items()}
            if op == "DynamicQuantizeLinear":  # its codes and its zero point flip together
                name = graph.reads(index)[0]
                own = trial.sign * flips.tie_breaker(np.asarray(scope[name]))
                nudges[name] = nudges.get(name, 0) + own
                budgets = {name: budgets[name] for name in graph.nodes[index].output[1:2]}
            if nudges:
                flips.flip(graph, index, scope, nudges)
            may_miss = trial.is_forced and not facts_of(op).is_correctly_rounded
            may_miss = may_miss and any(_has_fractions(scope[x]) for x in graph.reads(index)[:1])
            may_miss |= facts_of(op).normalizes  # two values give 1 and -1, but not exactly
            self._disturb(scope, budgets, may_miss)

    def _disturb_rows(self, rows: Rows, values: dict[str, Operand]) -> None:
        graph, index = rows.graph, rows.index
        budgets = own_budgets(graph, index, values, self._runs.precision, self._trial.order)
        self._disturb(values, budgets, facts_of(graph.nodes[index].op_type).normalizes)

    def _disturb(self, scope: dict[str, Operand], budgets: Budgets, may_miss: bool) -> None:
        for name, budget in budgets.items():
            if budget is not None and (x := np.asarray(scope[name])).shape == budget.each.shape:
                scope[name] = self._disturbed(x, budget, may_miss)

    def _signs(self, shape: tuple[int, ...]) -> Array | int:
        """Draw directions. One pair of trials moves all alike, as a function's error may."""
        if self._trial.number // 2 % 2:
            return self._trial.sign
        return self._trial.sign * random_signs(self._directions, shape)

    def _disturbed(self, x: Array, budget: OutputBudget, may_miss: bool) -> Array:
        size = budget.each if budget.rms is None else budget.rms
        step = np.where(size < UNBOUNDED, size, 0) * random_signs(self._rng, x.shape)
        step = step if budget.shift is None else step + budget.shift
        if budget.rms is None:  # a long sum is whole only by chance
            step = sparing_whole_numbers(x, step, self._runs.precision, only_zero=may_miss)
        return flips.shifted(x, step)


def sparing_whole_numbers(
    x: Array, step: Array, precision: Precision | None, *, only_zero: bool = False
) -> Array:
    """Take no step from a float that is whole: it is most likely exact, and may become a size."""
    exact = as_number(x)
    is_whole = exact == (0 if only_zero else np.round(exact))
    if narrow := COARSE_TYPES.get(precision):
        is_whole &= exact == as_number(round_to(exact, narrow))
    return np.where(is_whole & DataType.of(x).is_inexact, 0, step)


def _typical(errors: Array) -> Array:
    """Return a typical error, for elements that few trials happened to spare, not copied ones."""
    if 2 * (count := np.count_nonzero(errors)) > errors.size or not count:
        return np.asarray(np.median(sampled(errors)))
    return np.where(errors > 0, np.median(sampled(errors[errors > 0])), 0)


def _has_fractions(x: Operand) -> bool:
    is_float = isinstance(x, np.ndarray) and DataType.of(x).is_float
    return is_float and bool((as_number(np.asarray(x)) % 1 > 0).any())

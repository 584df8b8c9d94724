"""Takes the rounding out of single tensors.

No value ever moves further than its rounding explains. So a wrong guess at what a tensor stands for
cannot excuse a mistake, and only leaves a doubt.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from onnx_conformance.cases.rounding.propagation import finite_size
from onnx_conformance.cases.rounding.signs import random_signs
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.rounding import ulp_of
from onnx_conformance.runner.judging.lossy.grids import Codes, Grid, GridUse
from onnx_conformance.runner.judging.lossy.original import Known, Original

_STEPS_OF_8_BITS = 127
_TINY_STEPS = 2  # of the least float, to which converters raise what would become zero


@dataclass
class Rounding:
    """The state of one run. With `noise`, each doubtful value moves by its rounding.

    If it `is_forced`, the nearest tensor of the original replaces a constant that fits none.
    """

    original: Original
    use: GridUse
    scales: Sequence[Array] = ()  # the float constants of the tool's model
    noise: np.random.Generator | None = None
    is_forced: bool = False
    has_doubts: bool = False
    has_special: bool = False  # a grid has met an infinity, a NaN, or zeros of either sign
    cut_off: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)

    def encode(self, name: str, y: Array, grid: Grid) -> Codes:
        """Quantise without rounding. Values more than a step past an end are cut off there."""
        steps, (low, high) = np.asarray(y / grid.step), grid.room
        self.has_special |= not np.isfinite(steps).all()
        slack, doubt, worst = grid.slack(np.maximum(high, -low)), np.zeros(()), 0.0
        for sign, end in ((-1, low), (1, high)):
            past = sign * (steps - end)
            if (past > 1 + slack).any():
                steps = np.where(past > 0, end, steps)
                worst = max(worst, np.fmax.reduce(past * (end != 0), None))
            elif (past > slack).any():  # the end may stand for a Relu that cuts off little
                doubt = np.fmax(doubt, past)
        if worst > 1:  # or for a Clip, whose bound is rounded too
            allowed = slack + ((steps < low + 1) | (steps > high - 1))
            if (found := self._only(self._fitting(steps, grid, allowed))) is None:
                self.cut_off.append(f"the grid of {name} cuts off up to {worst:.3g} steps")
            steps = steps if found is None else found
        self.use.note(name, grid, steps)
        steps = self._doubted(steps, doubt)
        return Codes.of(steps + grid.zero, grid, steps)

    def decode(self, name: str, codes: Array, grid: Grid) -> Array:
        """Return the numbers that codes stand for, or their steps from zero if it has no scale."""
        self.has_special |= not np.isfinite(grid.step).all()
        if isinstance(codes, Codes) and codes.steps is not None:
            steps = codes.steps - (grid.zero - codes.grid.zero)  # so that -0 stays
        elif codes.dtype == np.float64:
            steps = np.asarray(codes) - grid.zero
        else:
            steps = self._stored(name, np.asarray(codes.astype(np.float64) - grid.zero), grid)
        return np.asarray(steps * grid.step)

    def _stored(self, name: str, steps: Array, grid: Grid) -> Array:
        """Give back to whole codes what the tensor that they stand for has beyond them."""
        if not steps.size:
            return steps
        at_an_end = (steps == grid.room[0]) | (steps == grid.room[1])
        allowed = np.where(at_an_end, 1, 0.5) + grid.slack(steps)
        scaled = list(self._scaled(grid, steps.shape))
        found = self._only(x for each in scaled for x in self._fitting(steps, each, allowed))
        if found is None and self.is_forced and grid.scale is not None:
            found = self._nearest(name, steps, grid.step)
        self.use.note(name, grid, steps if found is None else found, is_stored=True)
        return self._doubted(steps, np.ones(())) if found is None else found

    def _scaled(self, grid: Grid, shape: tuple[int, ...]) -> Iterator[Grid]:
        """Yield the grid with its scale, or with each constant that could be its scale."""
        if grid.scale is not None:
            yield grid
            return
        for scale in self.scales:
            if scale.size == 1:
                yield replace(grid, scale=scale.reshape(()))
            if scale.size > 1 and shape[-1:] == (scale.size,):
                yield replace(grid, scale=scale.ravel())
            if scale.size > 1 and len(shape) > 2 and shape[0] == scale.size:
                yield replace(grid, scale=scale.reshape(-1, *[1] * (len(shape) - 1)))

    def _fitting(self, steps: Array, grid: Grid, allowed: Array) -> Iterator[tuple[float, Array]]:
        """Yield, in steps, each tensor of the original that is so near, with its distance."""
        step, probe = grid.step, int(np.abs(steps).argmax())
        one_step = np.broadcast_to(step, steps.shape).flat[probe]
        for _, x in self.original.shaped(steps.shape):
            if abs(float(x.flat[probe]) / one_step - steps.flat[probe]) <= allowed.flat[probe]:
                exact = np.asarray(x.astype(np.float64) / step)
                if ((off := np.abs(exact - steps)) <= allowed).all():
                    yield float(off.sum()), exact

    def _only(self, fitting: Iterator[tuple[float, Array]]) -> Array | None:
        """Choose the nearest. It is in doubt as far as the others differ from it."""
        found = [x for _, x in sorted(fitting, key=lambda each: each[0])]
        if len(found) < 2:
            return found[0] if found else None
        is_zero = found[0] == 0
        self.has_special |= any(
            (np.signbit(x) != np.signbit(found[0]))[is_zero & (x == 0)].any() for x in found
        )
        return self._doubted(found[0], np.abs(np.array(found[1:]) - found[0]).max(0))

    def _nearest(self, name: str, steps: Array, step: Array) -> Array | None:
        exact = [(known.name, x / step) for known, x in self.original.shaped(steps.shape)]
        distances = [np.nan_to_num(np.abs(x - steps).sum(), nan=np.inf) for _, x in exact]
        if not exact:
            return None
        own, nearest = exact[int(np.argmin(distances))]
        off = np.abs(nearest - steps).max()
        self.replaced.append(f"{name} stands for {own!r}, but is up to {off:.3g} steps off it")
        return np.asarray(nearest)

    def _doubted(self, x: Array, amount: Array) -> Array:
        if not amount.any():
            return x
        self.has_doubts = True
        return np.asarray(x + amount * random_signs(self.noise, x.shape)) if self.noise else x

    def from_half(self, x: Array, half: DataType, name: str, reader: tuple[str, int]) -> Array:
        """Return the original's tensor that rounds to a widened constant, or else the constant."""
        if not np.array_equal(x.astype(half.dtype).astype(x.dtype), x, equal_nan=True):
            return x
        info, found = half.float_info, []
        tiny, most = _TINY_STEPS * float(info.smallest_subnormal), float(info.max)
        own = np.minimum(np.maximum(x, -most), most)
        for known, y in self.original.shaped(x.shape):
            held = np.minimum(np.maximum(y, -most), most)
            off = np.where((x != x) & (y != y), 0, np.abs(own - held))
            if ((off <= 0.51 * float(info.eps) * np.abs(held) + tiny) | (off == 0)).all():
                found.append((_unlikeness(known, name, reader), float(off.sum()), y))
        if not found:
            step = ulp_of(finite_size(x), half)
            nearest = self._nearest(repr(name), x / step, step) if self.is_forced else None
            return np.asarray(
                self._doubted(x, step) if nearest is None else nearest * step, x.dtype
            )
        best, *others = (y for *_, y in sorted(found, key=lambda each: each[:2]))
        if others:
            best = self._doubted(best, np.asarray(finite_size(np.array(others) - best).max(0)))
        return best.astype(x.dtype)

    def from_hidden_grid(self, x: Array) -> Array:
        """Return the original's tensor for a float constant that may have been quantised."""
        others = [y for _, y in self.original.shaped(x.shape)]
        if x.size < 2 or any(np.array_equal(x, y, equal_nan=True) for y in others):
            return x
        step = np.asarray(float(np.abs(x).max()) / _STEPS_OF_8_BITS)
        steps, grid = np.asarray(x / step), Grid(step, np.zeros(()), (0, 0))
        # A whole step, so that a grid of seven bits fits too.
        found = self._only(self._fitting(steps, grid, np.ones(x.shape))) if step > 0 else None
        if found is None and (x.squeeze().ndim < 2 or not 0 < step < np.inf):
            return x
        steps = self._doubted(steps, np.ones(())) if found is None else found
        return np.asarray(steps * step).astype(x.dtype)


def _unlikeness(known: Known, name: str, reader: tuple[str, int]) -> tuple[bool, bool]:
    """Rank tensors that round alike: by whether the same operator reads them, then by name."""
    return reader not in known.readers, known.name != name

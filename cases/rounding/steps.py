"""Estimates how far a trial moves each element of a large node, from a few of its rows."""

from dataclasses import dataclass

import numpy as np

from onnx_conformance.cases.case import Precision
from onnx_conformance.cases.rounding.error_model import UNBOUNDED
from onnx_conformance.cases.rounding.propagation import own_budgets
from onnx_conformance.cases.rounding.rows import Rows, row_spans
from onnx_conformance.cases.rounding.signs import random_signs
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.rounding import round_to, widen, widen_narrow

_FEWEST_COLUMNS = 16  # whose mean says how large a row is
_MOST_OVER, _MOST_UNDER = 2, 4  # only the first could hide a wrong answer


@dataclass(frozen=True)
class Steps:
    """A step is its column's `usual` share of its row's size, within shares of its own element."""

    usual: Array
    least_share: float
    most_share: float

    @staticmethod
    @np.errstate(all="ignore")
    def of(rows: Rows, precision: Precision | None) -> "Steps | None":
        """Fit a sample's budgets, unless they leave something open or a row fits badly."""
        output = rows.output
        if output.shape[-1] < _FEWEST_COLUMNS:
            return None
        values = rows.values(np.union1d(rows.spaced, _least_and_largest(output)))
        budget = own_budgets(rows.graph, rows.index, values, precision)[rows.name]
        if budget is None or budget.shift is not None or budget.each.max() > UNBOUNDED / 2:
            return None
        amount = budget.each if budget.rms is None else budget.rms
        size = np.abs(widen(np.asarray(values[rows.name])))
        shares = amount / size
        if not (shares := shares[np.isfinite(shares) & (shares > 0)]).size:
            return None
        usual = np.median(np.nan_to_num(amount / size.mean(-1, keepdims=True)), -2, keepdims=True)
        usual = usual.astype(widen_narrow(output[:0]).dtype)
        steps = Steps(usual, float(shares.min()), float(shares.max()))
        fitted, true = (np.square(x).sum(-1, where=size > 0) for x in (steps._for(size), amount))
        is_near = (fitted <= _MOST_OVER**2 * true) & (true <= _MOST_UNDER**2 * fitted)
        return steps if is_near.all() else None

    def fits(self, x: Array) -> bool:
        """Whether the output still has its columns, which an earlier flip may have changed."""
        return x.ndim > 1 and x[..., :1, :].shape == self.usual.shape

    def taken(self, x: Array, rng: np.random.Generator) -> Array:
        """Move each element by its step, to a random side."""
        moved = np.empty_like(x)
        for span in row_spans(x):
            step = self._for(np.abs(y := widen_narrow(x[..., span, :])))
            step *= random_signs(rng, y.shape)
            step += y
            block = round_to(step, DataType.of(x))
            is_finite = np.isfinite(block)
            moved[..., span, :] = block if is_finite.all() else np.where(is_finite, block, y)
        return moved

    def _for(self, size: Array) -> Array:
        step = self.usual * size.mean(-1, keepdims=True)
        np.fmin(step, size * self.most_share, out=step)
        return np.asarray(np.maximum(step, size * self.least_share, out=step))


def _least_and_largest(x: Array) -> list[int]:
    """Find the rows of the least and the largest size, which an even sample may pass over."""
    sizes = np.concatenate([np.abs(widen_narrow(x[..., y, :])).mean(-1) for y in row_spans(x)], -1)
    return [int(position) % x.shape[-2] for position in (sizes.argmin(), sizes.argmax())]

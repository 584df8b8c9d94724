"""The errors of a whole tensor in a few hundred bytes: where they are, and how large."""

import math

import numpy as np

from onnx_conformance.kernels.rounding import ulp_of
from onnx_conformance.reports.evidence import HeatMap, UlpBin
from onnx_conformance.runner.judging.comparison import ElementErrors

_CELLS = (16, 32)
_ULP_LIMITS = (0, 1, 10, 100, 1e3, 1e4, 1e5, 1e6, math.inf)


def heat_map(errors: ElementErrors) -> HeatMap:
    levels = (errors.absolute > 0).astype(np.uint8) + errors.wrong
    with np.errstate(over="ignore"):
        for factor in (10, 1000):
            levels += errors.absolute > factor * errors.allowed
    levels[np.isinf(errors.absolute)] = 5
    grid = levels.reshape(-1, _width(errors.shape))
    size = list(grid.shape)
    cell = [math.ceil(length / most) for length, most in zip(size, _CELLS, strict=True)]
    for axis, step in enumerate(cell):
        grid = np.maximum.reduceat(grid, np.arange(0, size[axis], step), axis)
    return HeatMap(rows=["".join(map(str, row)) for row in grid.tolist()], size=size, cell=cell)


def _width(shape: tuple[int, ...]) -> int:
    """The last axis, with those before it if the map would be too tall and they fit."""
    width = shape[-1]
    for length in reversed(shape[:-1]):
        if math.prod(shape) <= width * _CELLS[0] or width * length > _CELLS[1]:
            break
        width *= length
    return width


def ulp_histogram(errors: ElementErrors) -> list[UlpBin]:
    """Up to the last bin that holds anything."""
    bins = np.searchsorted(_ULP_LIMITS, errors.ulps).clip(max=len(_ULP_LIMITS) - 1)
    every = np.bincount(bins)
    beyond = np.bincount(bins[errors.wrong], minlength=every.size)
    return [
        UlpBin(limit=f"{limit:.0f}", within=int(count - wrong), beyond=int(wrong))
        for limit, count, wrong in zip(_ULP_LIMITS, every, beyond, strict=False)
    ]


def allowed_ulp(errors: ElementErrors) -> float:
    with np.errstate(all="ignore"):
        allowed = errors.allowed / ulp_of(errors.magnitude, errors.data_type)
    return float(np.quantile(allowed, 0.5, method="lower"))

"""How far a value is off, as a share of its size."""

import math

import numpy as np

from onnx_conformance.cases.rounding.error_model import as_number
from onnx_conformance.kernels.blocks import row_blocks
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.values import Operand, tensors_in

_MASK = 1e30  # from here on a value stands for an infinity, as in an attention mask
_HALF_MASK = 6e4


def relative_error(actual: Operand, expected: Operand) -> float:
    """Return the size of the difference over that of the expected value, as root mean squares.

    Infinities, NaNs and masks count for no size, and the error is infinite unless they match.
    """
    pairs = list(zip(tensors_in(actual), tensors_in(expected), strict=False))
    counts = {len(list(tensors_in(each))) for each in (actual, expected)}
    if len(counts) > 1 or any(x.shape != y.shape or not are_alike(x, y) for x, y in pairs):
        return math.inf
    with np.errstate(all="ignore"):
        flat = [(x.ravel(), y.ravel()) for x, y in pairs]
        squares = [_squares(x[span], y[span]) for x, y in flat for span in row_blocks(y)]
    error, size = sum(each for each, _ in squares), sum(each for _, each in squares)
    if not error:
        return 0
    return math.sqrt(error / size) if size and math.isfinite(error) else math.inf


def _squares(x: Array, y: Array) -> tuple[float, float]:
    if y.dtype == object or y.dtype == bool:
        return float(np.count_nonzero(x != y)), y.size
    if y.dtype.kind in "iu":  # a double cannot hold every integer
        difference = (np.maximum(x, y) - np.minimum(x, y)).astype(np.float64)
        return float(np.square(difference).sum()), float(np.square(as_number(y)).sum())
    a, b = as_number(x), as_number(y)
    error, size = (float(np.square(np.abs(each)).sum()) for each in (a - b, b))
    if math.isfinite(error + size) and not is_mask(y).any():
        return error, size
    is_special = ~np.isfinite(b) | is_mask(y)
    is_masked = (np.isinf(b) | is_mask(y)) & (np.isinf(a) | is_mask(x)) & (a.real * b.real > 0)
    is_same = (a == b) | (np.isnan(a) & np.isnan(b)) | (is_masked & (b.real < 0))
    difference = np.where(is_same, 0, np.abs(a - b))
    is_close = is_special & (difference <= np.abs(b) / 100) & np.isfinite(b)
    error = float(np.square(np.where(is_close, 0, difference)).sum())
    return error, float(np.square(np.abs(b[~is_special])).sum())


def is_mask(x: Array) -> Array:
    """Find the elements that are so far below zero that they stand for minus infinity."""
    if not DataType.of(x).is_float:
        return np.zeros(x.shape, bool)
    return np.asarray(as_number(x) < -(_HALF_MASK if x.dtype == np.float16 else _MASK))


def are_alike(x: Operand, y: Operand) -> bool:
    """Whether two values can be compared: of one type, or both floats, or both indices."""
    if not (isinstance(x, np.ndarray) and isinstance(y, np.ndarray)):
        return type(x) is type(y)
    is_index = all(each.dtype in (np.int32, np.int64) for each in (x, y))
    return x.dtype == y.dtype or is_index or (is_float(x) and is_float(y))


def is_float(x: Operand) -> bool:
    return isinstance(x, np.ndarray) and DataType.of(x).is_float

"""Working on large arrays a block at a time, so that float64 intermediates stay in cache."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from onnx_conformance.kernels.datatypes import Array

BLOCK_ELEMENTS = 2**15


def tiles(shape: Sequence[int], limit: int) -> Iterator[tuple[slice, ...]]:
    """Cover `shape` in row-major order with blocks of about `limit` elements."""
    cuts = []
    for index, size in enumerate(shape):
        step = max(1, limit // max(1, math.prod(shape[index + 1 :])))
        parts = max(1, round(size / step))
        cuts.append([slice(size * i // parts, size * (i + 1) // parts) for i in range(parts)])
    return itertools.product(*cuts)


def row_blocks(rows: Array) -> Iterator[slice]:
    """Runs of whole rows: slices of the first axis."""
    limit = BLOCK_ELEMENTS // max(1, math.prod(rows.shape[1:]))
    return (block for (block,) in tiles(rows.shape[:1], limit))


def map_rows(function: Callable[[Array], Array], rows: Array) -> Array:
    """`function(rows)`, for a function that treats each row on its own."""
    first, *others = row_blocks(rows)
    head = function(rows[first])
    if not others:
        return head
    result = np.empty((len(rows), *head.shape[1:]), head.dtype)
    result[first] = head
    for block in others:
        result[block] = function(rows[block])
    return result

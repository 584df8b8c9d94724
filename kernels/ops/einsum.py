"""Einsum, as a chain of matrix products."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.ops.linear_algebra import matmul
from onnx_conformance.kernels.registry import kernel

_ELLIPSIS = "..."
_TERM = re.compile(r"[A-Za-z]*(\.\.\.[A-Za-z]*)?")


@dataclass(frozen=True, slots=True)
class _Factor:
    """An array with one distinct label for each axis."""

    array: Array
    labels: list[str]

    def grouped(self, *groups: Sequence[str]) -> Array:
        """The array with the axes of each group merged into one."""
        axes = [[self.labels.index(label) for label in group] for group in groups]
        shape = [math.prod(self.array.shape[axis] for axis in group) for group in axes]
        return self.array.transpose([axis for group in axes for axis in group]).reshape(shape)


@kernel("Einsum")
def einsum(*operands: Array, equation: str) -> Array:
    terms, output = _parse(equation, operands)
    sizes = _sizes(terms, operands)
    shape = checked_shape(sizes[label] for label in output)
    if 0 in sizes.values():
        return np.zeros(shape, operands[0].dtype)
    # An axis of size 1 broadcasts, which is the same as not being there.
    terms = [
        [label for label, size in zip(term, x.shape, strict=True) if size != 1]
        for term, x in zip(terms, operands, strict=True)
    ]
    factors = [
        _simplified(x.squeeze(), terms[i], set(output).union(*terms[:i], *terms[i + 1 :]))
        for i, x in enumerate(operands)
    ]
    while len(factors) > 1:
        factors = _with_cheapest_pair_contracted(factors, output, sizes)
    return factors[0].grouped(*([label] for label in output if sizes[label] != 1)).reshape(shape)


def _parse(equation: str, operands: Sequence[Array]) -> tuple[list[list[str]], list[str]]:
    """The labels of each input and of the output. The ellipsis's axes are labelled by number."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    for term in (*terms, right):
        require(_TERM.fullmatch(term), f"the term {term!r} is not letters and at most one '...'")
    require(len(terms) == len(operands), f"{len(terms)} terms do not fit {len(operands)} inputs")
    spans = set()
    for term, x in zip(terms, operands, strict=True):
        span = x.ndim - len(term.replace(_ELLIPSIS, ""))
        fits = span >= 0 if _ELLIPSIS in term else span == 0
        require(fits, f"the term {term!r} does not fit the shape {list(x.shape)}")
        if _ELLIPSIS in term:
            spans.add(span)
    require(len(spans) <= 1, "every ellipsis must stand for the same number of dimensions")
    counts = Counter(filter(str.isalpha, left))
    if not arrow:
        right = _ELLIPSIS + "".join(sorted(label for label in counts if counts[label] == 1))
    for label in filter(str.isalpha, right):
        require(label in counts, f"the output's {label!r} is in no input")
        require(right.count(label) == 1, f"the output names {label!r} twice")
    numbered = [str(axis) for axis in range(max(spans, default=0))]

    def labels(term: str) -> list[str]:
        before, ellipsis, after = term.partition(_ELLIPSIS)
        return [*before, *(numbered if ellipsis else ()), *after]

    return [labels(term) for term in terms], labels(right)


def _sizes(terms: Sequence[list[str]], operands: Sequence[Array]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for term, x in zip(terms, operands, strict=True):
        for label, size in zip(term, x.shape, strict=True):
            name = repr(label) if label.isalpha() else "the ellipsis"
            require(size == x.shape[term.index(label)], f"the diagonal over {name} is not square")
            known = sizes.get(label, 1)
            require(size == known or 1 in (size, known), f"{name} has sizes {known} and {size}")
            sizes[label] = size if known == 1 else known
    return sizes


def _simplified(x: Array, term: list[str], needed: Collection[str]) -> _Factor:
    """Take the diagonals, and sum over the labels that nothing else has."""
    kept = [label for label in dict.fromkeys(term) if label in needed]
    result = np.einsum(x, [term.index(label) for label in term], list(map(term.index, kept)))
    return _Factor(np.asarray(result), kept)


def _with_cheapest_pair_contracted(
    factors: list[_Factor], output: list[str], sizes: Mapping[str, int]
) -> list[_Factor]:
    uses = Counter(label for factor in factors for label in factor.labels) + Counter(output)

    def summed(a: _Factor, b: _Factor) -> list[str]:
        return [label for label in a.labels if label in b.labels and uses[label] == 2]

    def result_size(pair: tuple[_Factor, _Factor]) -> int:
        labels = {*pair[0].labels, *pair[1].labels}.difference(summed(*pair))
        return math.prod(sizes[label] for label in labels)

    a, b = min(combinations(factors, 2), key=result_size)
    inner = summed(a, b)
    batch = [label for label in a.labels if label in b.labels and label not in inner]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    left, right = a.grouped(batch, rows, inner), b.grouped(batch, inner, columns)
    labels = batch + rows + columns
    shape = checked_shape(sizes[label] for label in labels)
    product = matmul(left, right) if inner else left * right
    others = [factor for factor in factors if factor is not a and factor is not b]
    return [*others, _Factor(product.reshape(shape).astype(left.dtype, copy=False), labels)]

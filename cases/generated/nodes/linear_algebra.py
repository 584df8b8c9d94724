"""Matrix products, quantised ones too, and determinants."""

import math

import numpy as np

from onnx_conformance.cases.generated.choice import Choice
from onnx_conformance.cases.generated.draw import WIDE, Draw, Shape
from onnx_conformance.cases.generated.record import Sample, generator
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.rounding import round_to

_PRODUCTS: dict[str, tuple[Shape, Shape]] = {
    "matrices": ((3, 4), (4, 5)),
    "batches": ((2, 3, 4), (2, 4, 2)),
    "broadcast": ((2, 1, 3, 4), (3, 4, 2)),
    "left_batch": ((2, 3, 4), (4, 2)),
    "right_batch": ((3, 4), (2, 4, 2)),
    "left_vector": ((4,), (2, 4, 3)),
    "right_vector": ((2, 3, 4), (4,)),
    "vectors": ((4,), (4,)),
    "deep": ((2, WIDE), (WIDE, 3)),
    "wide": ((2, 3), (3, WIDE)),
    "no_depth": ((2, 0), (0, 3)),
    "no_depth_broadcast": ((2, 1, 2, 0), (3, 0, 2)),
    "no_rows": ((0, 3), (3, 2)),
    "no_batch": ((0, 2, 3), (1, 3, 2)),
}


def _large(draw: Draw, shape: Shape, room: int) -> Array:
    """Integers that fill their type when multiplied by `room`; ordinary floats."""
    if draw.type().is_float:
        return draw.numbers(0, shape)
    bound = draw.type().integer_range[1] // max(room, 1)
    return draw.integers(0, shape, -bound, bound)


@generator("MatMul", shapes=tuple(_PRODUCTS))
def matmul(draw: Draw, shapes: str) -> Sample:
    a, b = _PRODUCTS[shapes]
    return Sample(_large(draw, a, 4 * a[-1]), draw.numbers(0, b))


_GEMM_SHAPES = ("matrices", "deep", "wide", "no_depth", "no_rows", "left_batch", "vector", "row")
_GEMM_PRODUCTS = _PRODUCTS | {
    "vector": ((4,), (4, 3)),
    "row": ((1, 4), (4, 3)),
    "square": ((3, 3), (3, 3)),
}


def _is_decided_gemm(choice: Choice) -> bool:
    data_type, c = choice.type(), choice["c"]
    weights = choice["alpha"], choice["beta"]
    if data_type.is_integer and (c == "nan" or any(each < 0 for each in weights)):
        return False  # the negative weights are not whole
    if len(_GEMM_PRODUCTS[choice["shapes"]][0]) != 2 or c == "nan":
        return choice.version >= 29 and (c != "nan" or choice["beta"] == 0)
    if choice.version < 7:
        return c == "full" or (c in ("vector", "scalar") and bool(choice["broadcast"]))
    return c != "omitted" or choice.version >= 11


@generator(
    "Gemm",
    attributes={
        "alpha": (None, 2.0, -0.75, 0.0),
        "beta": (None, 3.0, -0.375, 0.0),
        "transA": (None, 1, 2),
        "transB": (None, 1, 2),
        "broadcast": (None, 1),
    },
    shapes=_GEMM_SHAPES,
    c=("full", "vector", "row", "column", "scalar", "omitted", "nan"),
    where=_is_decided_gemm,
)
@generator(
    "Gemm",
    since=7,
    name="ambiguous",  # no shape tells a row from a column, or a matrix from its transpose
    attributes={"transA": (None, 1), "transB": (None, 1)},
    shapes=("square",),
    c=("column", "row", "vector"),
    where=lambda choice: choice.type() is DataType.FLOAT,
)
def gemm(draw: Draw, shapes: str, c: str, alpha: float, beta: float) -> Sample:
    left, right = _GEMM_PRODUCTS[shapes]
    full = (*left[:-1], right[1])
    # How a float weight meets an integer that no float holds is not stated.
    is_plain = alpha == beta == 1
    a = _large(draw, left, 8 * left[-1]) if is_plain else draw.numbers(0, left)
    b = draw.numbers(0, right)
    row, column = (1, full[-1])[-len(full) :], (*full[:-1], 1)
    shape = {"vector": full[-1:], "row": row, "column": column, "scalar": ()}.get(c, full)
    addend = draw.among(0, shape, (math.nan, math.inf)) if c == "nan" else draw.numbers(0, shape)
    return Sample(
        a.swapaxes(-1, -2) if draw["transA"] and a.ndim > 1 else a,
        b.T if draw["transB"] else b,
        None if c == "omitted" else addend,
    )


@generator(
    "GroupedMatMul",
    attributes={"transB": (None, 1, 2)},
    sizes=(
        (4, 2, 3, 5),
        (2, 1, WIDE, 2),
        (2, 4, 2, WIDE),
        (0, 2, 3, 2),
        (2, 0, 3, 2),
        (2, 2, 0, 3),
    ),
    no_bias=(False, True),
)
def grouped_matmul(draw: Draw, sizes: Shape, no_bias: bool) -> Sample:
    groups, (tokens, selections, depth, width) = 3, sizes
    return Sample(
        draw.numbers(0, (tokens, depth)),
        draw.numbers(0, (groups, width, depth) if draw["transB"] else (groups, depth, width)),
        draw.integers(2, (tokens, selections), 0, groups - 1),
        None if no_bias else draw.numbers(0, (groups, width)),
    )


_EQUATIONS = {
    "product": "ij,jk->ik",
    "implicit": "kj,ji",
    "capitals": "aB,BA->Aa",
    "implicit_capitals": "aB,BA",
    "spaces": " i j , j k -> k i ",
    "transpose": "ijk->kij",
    "implicit_transpose": "ji",
    "sum": "ijk->j",
    "total": "ij->",
    "trace": "ii",
    "diagonal": "iji->ij",
    "diagonal_product": "jjk,kj->k",
    "inner": "w,w",
    "outer": "i,j->ji",
    "elementwise": "ij,ji->ij",
    "scalar": ",ij->ij",
    "batched": "bij,bkj->kbi",
    "lone_sums": "ij,kb->bi",
    "three": "ij,jk,kb->bi",
    "shared_by_three": "ij,j,kj->ik",
    "ellipsis": "...ij,...jk->...ik",
    "inner_ellipsis": "i...j,j...->...i",
    "implicit_ellipsis": "j...i",
    "ellipsis_diagonal": "...ii->...i",
    "no_depth": "iz,zk->ik",
    "no_rows": "zj,jk->zk",
}
_LABEL_SIZES = {"i": 2, "j": 3, "k": 4, "b": 2, "a": 2, "A": 4, "B": 3, "w": WIDE, "z": 0}


def _is_tried(choice: Choice) -> bool:
    """The rarer types meet only a few equations."""
    is_common = choice.type() in (DataType.FLOAT, DataType.DOUBLE, DataType.INT64)
    return is_common or choice["form"] in ("product", "sum", "diagonal", "inner")


@generator("Einsum", form=tuple(_EQUATIONS), where=_is_tried)
def einsum(draw: Draw, form: str) -> Sample:
    equation = _EQUATIONS[form]
    terms = equation.replace(" ", "").replace("...", ".").partition("->")[0].split(",")
    shapes = []
    for term, ellipsis in zip(terms, ((2, 1), (1, 3), ()), strict=False):
        sizes = (ellipsis if label == "." else (_LABEL_SIZES[label],) for label in term)
        shapes.append(sum(sizes, ()))
    reach = 4 if draw.type().bits > 8 else 1
    others = [draw.numbers(0, shape, -reach, reach) for shape in shapes[1:]]
    room = max(12, *shapes[0], 1) * reach ** len(others)
    return Sample(_large(draw, shapes[0], room), *others, equation=equation)


@generator(
    "Det",
    order=(3, 1, 2, 4, 6),
    batch=((2,), (), (2, 1, 3), (0,)),
    matrix=("regular", "zero_pivot", "singular"),
    where=lambda choice: choice["order"] > 1 or choice["matrix"] == "regular",
)
def det(draw: Draw, order: int, batch: Shape, matrix: str) -> Sample:
    """Each row has one dominant element, so that the problem is well conditioned."""
    peaks = 2 * np.eye(order)[draw.permutation(order)]
    x = draw.numbers(DataType.DOUBLE, (*batch, order, order), -0.75, 0.75) + peaks
    if matrix == "zero_pivot":
        x[..., 0, 0] = 0
    if matrix == "singular":
        x[..., -1, :] = x[..., 0, :]
    return Sample(round_to(x, draw.type()))


_QUANTIZED_SHAPES = (
    *("matrices", "batches", "broadcast", "left_vector", "right_vector"),
    *("deep", "wide", "no_depth", "no_rows"),
)


def _parameter_shapes(choice: Choice) -> tuple[Shape, Shape]:
    """Of the zero points and scales of A and of B."""
    a, b = _PRODUCTS[choice["shapes"]]
    rows = a[:1] if len(a) == 2 else (*a[:-1], 1)
    columns = b[1:] if len(b) == 2 else (*b[:-2], 1, b[-1])
    return rows if choice["per"] == "row" else (), columns if choice["per"] == "column" else ()


def _has_lines(choice: Choice) -> bool:
    return choice["per"] == "tensor" or choice["shapes"] in ("matrices", "batches", "wide")


def _codes(draw: Draw, of: int, shape: Shape) -> Array:
    """At their `limits`, two products of 8-bit integers overflow 16 bits."""
    limits = draw.type(of).integer_range
    if draw["values"] == "limits":
        return draw.among(of, shape, limits)
    return draw.integers(of, shape, *limits)


@generator(
    "MatMulInteger",
    shapes=_QUANTIZED_SHAPES,
    per=("tensor", "row", "column"),
    zero_points=("both", "a", "b", "neither"),
    values=("ordinary", "limits"),
    crossed=[("per", "zero_points")],
    where=_has_lines,
)
def matmul_integer(draw: Draw, shapes: str, zero_points: str) -> Sample:
    factors = [_codes(draw, of, shape) for of, shape in enumerate(_PRODUCTS[shapes])]
    offsets = [
        _codes(draw, of, shape) if zero_points in ("both", "ab"[of]) else None
        for of, shape in enumerate(_parameter_shapes(draw))
    ]
    return Sample(*factors, *offsets)


def _has_float8(choice: Choice) -> bool:
    return any(choice.type(of).is_float for of in (0, 3, 7))


def _is_decided_requantization(choice: Choice) -> bool:
    """Narrow floats get only small, exact arithmetic: their working precision is not stated."""
    if _has_float8(choice):
        return [choice[name] for name in ("values", "shapes", "per")] == [
            "exact",
            "matrices",
            "tensor",
        ]
    is_narrow = choice.type(1) is not DataType.FLOAT
    if is_narrow and (choice["values"] not in ("exact", "ties") or choice["shapes"] == "deep"):
        return False
    return _has_lines(choice)


@generator(
    "QLinearMatMul",
    shapes=_QUANTIZED_SHAPES,
    per=("tensor", "row", "column"),
    values=("ordinary", "limits", "saturating", "exact", "ties"),
    where=_is_decided_requantization,
)
def qlinear_matmul(draw: Draw, shapes: str, values: str) -> Sample:
    inputs = []
    is_small, has_float8 = values in ("exact", "ties"), _has_float8(draw)
    for of, shape, lines in zip((0, 3), _PRODUCTS[shapes], _parameter_shapes(draw), strict=True):
        if has_float8:
            codes, zero_point = draw.integers(of, shape, -1, 1), draw.integers(of, lines, 0, 0)
        elif is_small:
            codes, zero_point = draw.integers(of, shape, 0, 7), draw.integers(of, lines, 2, 5)
        else:
            codes, zero_point = _codes(draw, of, shape), _codes(draw, of, lines)
        scale = draw.among(1, lines, (0.5,)) if is_small else draw.numbers(1, lines, 0.05, 0.1)
        inputs += [codes, scale, zero_point]
    if is_small:
        y_scale = draw.among(1, (), (0.5 if values == "ties" else 0.25,))
    else:
        usual = 0.05 if values == "saturating" else _PRODUCTS[shapes][0][-1] + 1
        y_scale = draw.numbers(1, (), usual / 2, usual)
    middle = 0 if draw.type(7).family != "uint" else 128
    reach = 0 if has_float8 else 9
    return Sample(*inputs, y_scale, draw.integers(7, (), middle - reach, middle + reach))

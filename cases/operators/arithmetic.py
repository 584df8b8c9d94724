"""Arithmetic on two or more tensors, and Clip."""

import math

import numpy as np

from onnx_conformance.cases.facts import Bounds, RangedNode, facts
from onnx_conformance.cases.notation import broadcasting, edge, invalid, unary
from onnx_conformance.cases.notation.arrays import BIG, INF, NAN, f16, f32, i32, i64, u8, u64
from onnx_conformance.cases.notation.broadcasting import PAIRS, binary, floats, nonzero
from onnx_conformance.cases.notation.changes import element, put
from onnx_conformance.cases.notation.generators import WIDE, Choice, Draw, Sample, Shape, generator
from onnx_conformance.kernels.datatypes import Array, DataType

facts("Clip", settings="min max")
facts("Mod", jump="decision")
facts("Clip Max Min", has_kink=True)
facts("Add Div Mul Sub", is_correctly_rounded=True, takes="nan")
facts("Max Min", takes="infinity")
facts("Add Div Mul Pow Sub", may_overflow=True)
facts("Add Clip Div Max Min Mul Pow Sub", is_often_rewritten=True)
facts("Add Div Max Min Mul Pow Sub Sum", swaps_operands=True, varies_scalars=True)
facts("Add Div Mul Sub", decides_zero_sign=True)
facts("Div Mul", may_underflow=True)
facts("Add Mean Sub Sum", may_cancel=True)
facts("Max", result_range=lambda node: (max(node.known(i)[0] for i in node.inputs), INF))
facts("Min", result_range=lambda node: (-INF, min(node.known(i)[1] for i in node.inputs)))


def _clip_range(node: RangedNode) -> Bounds:
    lows = node.known(1) if 1 in node.inputs else (node.attributes.get("min", -INF),) * 2
    highs = node.known(2) if 2 in node.inputs else (node.attributes.get("max", INF),) * 2
    # Older versions do not say which limit wins.
    return min(lows[0], highs[0]), max(lows[1], highs[1])


facts("Clip", result_range=_clip_range)


def _arithmetic(draw: Draw, first: Shape, second: Shape) -> tuple[Array, Array]:
    """Draw operands, with integers as large as they can be without overflow."""
    if draw.type().is_float:
        return floats(draw, first, second)
    low, high = draw.type().integer_range
    if draw.op == "Mul":
        return draw.integers(0, first, -(high // 11), high // 11), draw.integers(0, second, -11, 11)
    if draw.op == "Div":
        return draw.integers(0, first, -high, high), _divisors(draw, second)
    least = high // 2 if draw.op == "Sub" and not low else -(high // 2)
    a = draw.integers(0, first, least, high if least > 0 else high // 2)
    return a, draw.integers(0, second, -(high // 2), high // 2)


def _divisors(draw: Draw, shape: Shape) -> Array:
    is_small = draw.among(DataType.BOOL, shape, (True, True, False))
    return nonzero(np.where(is_small, draw.integers(0, shape, -11, 11), draw.anything(0, shape)))


def _remainder(draw: Draw, first: Shape, second: Shape) -> tuple[Array, Array]:
    # Opset 10 leaves a dividend of zero open. Only opset 13's `%` has no quotient to overflow.
    data_type, is_extreme = draw.type(), draw["operands"] == "extremes"
    if data_type.is_float:
        a, b = nonzero(draw.numbers(0, first, -20, 20)), nonzero(draw.numbers(0, second))
        if is_extreme and draw.version >= 13:
            special = np.resize([0, math.inf, -math.inf, math.nan], 16)
            a, b = unary.including(draw, a, special), unary.including(draw, b, special)
        return a, b
    low, high = data_type.integer_range
    a, b = nonzero(draw.integers(0, first, -high, high)), _divisors(draw, second)
    if is_extreme:
        a = nonzero(draw.anything(0, first))
        if draw.version != 13:
            a = np.maximum(a, max(low, -high))
        elif low:
            a[0, 0], b[0, 0] = low, -1
    return a, b


def _power(draw: Draw, first: Shape, second: Shape) -> tuple[Array, Array]:
    """Draw operands with only whole powers of integers and of negative numbers, none of zero."""
    base, exponent = draw.type(0), draw.type(1)
    if base.is_integer:
        # A float exponent may take the work into floats, so those results fit in float32.
        root = 2 ** ((24 if exponent.is_float else base.bits) // 3) - 1
        return nonzero(draw.integers(0, first, -root, root)), draw.integers(1, second, 0, 3)
    if exponent.is_float and draw["operands"] != "extremes":
        return draw.numbers(0, first, 0.25, 4), draw.numbers(1, second)
    signs = draw.among(0, first, (-1, 1))
    return np.asarray(draw.numbers(0, first, 0.25, 4) * signs), draw.integers(1, second, -5, 5)


def _has_remainder(choice: Choice) -> bool:
    is_float = choice.type().is_float
    takes_both_kinds = choice.version >= 28 or (choice.version < 13 and not is_float)
    return takes_both_kinds or bool(choice["fmod"]) == is_float


def _meets_its_types(choice: Choice) -> bool:
    """Keep a pair of types from meeting only in an empty or a scalar case."""
    return choice["operands"] in ("alike", "extremes") or choice.type(0) is choice.type(1)


binary(_arithmetic, "Add", "Sub", "Mul", "Div", levels=tuple(PAIRS))
binary(_remainder, "Mod", levels=tuple(PAIRS), where=_has_remainder)
binary(_power, "Pow", levels=tuple(PAIRS), where=_meets_its_types)


@generator(
    "Pow",
    since=13,
    name="by",
    exponent=(2, 3, 1, 0, -1, 0.5, -0.5),
    constants=(True,),
    where=lambda choice: choice.type(0) is choice.type(1) and choice.type().is_float,
)
def common_power(draw: Draw, exponent: float) -> Sample:
    # Runtimes have shortcuts for these.
    x = draw.numbers(0, (WIDE,), 0.25, 4)
    signs = draw.among(0, x.shape, (1,) if exponent % 1 else (-1, 1))
    return Sample(x * signs, np.array(exponent, draw.type(1).dtype))


_LISTS: dict[str, tuple[Shape, ...]] = {
    "three": ((2, WIDE),) * 3,
    "one": ((2, 3),),
    "many": ((5,),) * 9,
    "empty": ((2, 0),) * 2,
    "growing": ((5,), (4, 1), (3, 1, 1)),
    "scalar_first": ((), (WIDE,)),
    "scalar_second": ((WIDE,), ()),
}


@generator(
    "Max",
    "Min",
    "Sum",
    "Mean",
    operands=tuple(_LISTS),
    where=lambda choice: choice.version >= 8 or len(set(_LISTS[choice["operands"]])) == 1,
)
def variadic(draw: Draw, operands: str) -> Sample:
    if draw.op in ("Sum", "Mean"):
        return Sample(*(draw.numbers(0, shape) for shape in _LISTS[operands]))
    shapes = _LISTS[operands]
    return Sample(*(draw.anything(0, shape, nan=False, subnormal=False) for shape in shapes))


@generator(
    "Clip",
    bounds=("both", "min", "max", "neither", "equal", "crossed"),
    inputs=unary.EXACT_INPUTS,
    where=lambda choice: (
        (choice["bounds"] != "crossed" or choice.version >= 13)
        and (choice["inputs"] == "extremes" or choice["bounds"] == "both")
    ),
)
def clip(draw: Draw, bounds: str, inputs: str) -> Sample:
    # Where a bound is omitted, the text and the function body differ beyond float's range.
    data_type, shape = draw.type(), unary.SHAPES[inputs]
    low: float
    high: float
    if data_type.is_integer:
        least, most = data_type.integer_range
        low, high = least // 2 + 3, most // 2 - 2
        x = unary.including(draw, draw.anything(0, shape), (low - 1, low + 1, high - 1, high + 1))
    elif bounds in ("min", "max", "neither"):
        low, high, x = -1.25, 2.5, unary.scattered(draw, shape, 2.0**15)
    else:
        low, high, x = -1.25, 2.5, draw.anything(0, shape, nan=False, subnormal=False)
    given = {
        "both": (low, high),
        "min": (low, None),
        "max": (None, high),
        "neither": (None, None),
        "equal": (high, high),
        "crossed": (high, low),
    }[bounds]
    return Sample(x, min=given[0], max=given[1])


# Edge cases: exact integers, defaults and old broadcasting.

FLOAT_MAX = float(np.finfo(np.float32).max)


edge.all_bits("Add", 16, edge.INTEGER_PAIRS, i64([2 * BIG + 3, 1 - 2 * BIG, 2**32 + 1, 2**31 - 1]))
edge.all_bits("Sub", 16, edge.INTEGER_PAIRS, i64([1, -1, 2**32 - 1, 2**31 + 1]))
edge.all_bits("Max", 16, edge.INTEGER_PAIRS, i64([BIG + 2, 1 - BIG, 2**32, 2**31]))
edge.all_bits("Min", 16, edge.INTEGER_PAIRS, i64([BIG + 1, -BIG, 1, -1]))
edge.all_bits(
    "Clip", 13, [edge.INTEGERS, i64(-1), i64(BIG - 1)], i64([2**31, 3 * 2**32, -1, -1, BIG - 1, 0])
)
edge.node(
    "div_int64_toward_zero",
    "Integer division is exact and rounds toward zero for every pair of signs.",
    "Div-14",
    [i64([3 * BIG + 2, -3 * BIG - 2, 7, -7]), i64([3, 3, -2, -2])],
    [i64([BIG, -BIG, -3, 3])],
)
edge.node(
    "div_uint64_top_bit",
    "The top bit of a uint64 is not a sign.",
    "Div-14",
    [u64([2**64 - 1, 2**64 - 1]), u64([2, 2**63])],
    [u64([2**63 - 1, 1])],
)
edge.node(
    "mod_int64_sign_of_divisor",
    "With fmod=0 the remainder is exact and has the divisor's sign.",
    "Mod-13",
    [i64([10**18 + 3, -(10**18) - 3, 10**18 + 3, -8]), i64([10, 10, -10, 4])],
    [i64([3, 7, -7, 0])],
)
edge.node(
    "mod_28_fmod_int64_exact",
    "With fmod=1 the remainder of integers is exact and has the dividend's sign.",
    "Mod-28",
    [i64([10**18 + 3, -(10**18) - 3]), i64([-10, 10])],
    [i64([3, -3])],
    fmod=1,
)
edge.exact(
    "mod_28_floor_special_values",
    "An infinite divisor leaves a dividend of its own sign, and replaces any other.",
    "Mod-28",
    [f32([3, -3, 3, INF, 1, -5.5]), f32([INF, INF, -INF, 2, 0, 2])],
    [f32([3, INF, -INF, NAN, NAN, 0.5])],
)
edge.node(
    "pow_int64_exact",
    "A power of integers that fits in int64 is that exact integer.",
    "Pow-15",
    [i64([3, -7, BIG, 0]), i64([39, 21, 1, 0])],
    [i64([3**39, (-7) ** 21, BIG, 1])],
)
edge.exact(
    "pow_odd_int64_exponent",
    "A negative base to an odd power is negative, however large the exponent.",
    "Pow-15",
    [f32([-1, -1, -1]), i64([2**24 + 1, BIG, BIG + 1])],
    [f32([-1, -1, 1])],
)
edge.exact(
    "add_6_broadcast_from_axis",
    "Before opset 7, B lines up with A from `axis` on, not with its last dimensions.",
    "Add-6",
    [f32([[1, 2], [3, 4]]), f32([10, 20])],
    [f32([[11, 12], [23, 24]])],
    broadcast=1,
    axis=0,
)
edge.exact(
    "mean_broadcasts_every_input",
    "The first input broadcasts too, and the divisor is the number of inputs.",
    "Mean-13",
    [f32(3), f32([[0], [3]]), f32([0, 6])],
    [f32([[1, 3], [2, 4]])],
)
edge.exact(
    "clip_6_default_min_is_finite",
    "An omitted min is the lowest finite float, so -infinity is clipped to it.",
    "Clip-6",
    [f32([-INF, -2, 9])],
    [f32([-FLOAT_MAX, -2, 4])],
    max=4.0,
)
edge.exact(
    "clip_12_default_max_is_finite",
    "An omitted max is the type's largest finite value.",
    "Clip-12",
    [f16([INF, -2, 9]), f16(0)],
    [f16([65504, 0, 9])],
)
edge.node(
    "clip_crossed_bounds",
    "When min is above max, every element becomes max.",
    "Clip-13",
    [i32([-9, 3, 9]), i32(5), i32(2)],
    [i32([2, 2, 2])],
)
edge.node(
    "max_uint8_scalar_with_empty",
    "A scalar broadcasts to an empty shape.",
    "Max-13",
    [u8(7), u8([[], []])],
    [u8([[], []])],
)
edge.graph(
    "mul_by_reciprocal_of_shared_input",
    "Rewriting (1 / x) * y as y / x must not disturb another reader of y.",
    14,
    """g (float[2] x, float[2] y) => (float[2] z) <float one = {1}> {
        copy = Identity(y)
        inverse = Div(one, x)
        product = Mul(inverse, copy)
        z = Sub(product, copy)
    }""",
    [f32([2, 8]), f32([6, 16])],
    [f32([-3, -14])],
)

invalid.one_value("Clip", "min", "max")
invalid.rule("Mod", "must be `0`", fmod_is_unknown=put("fmod", 2))
_DIVISOR = "an integer divisor must not be 0."
invalid.rule(
    "Div Mod", implied=_DIVISOR, at={"T": "tensor(int32)"}, int32_divisor_is_zero=element(1, 0)
)
invalid.rule(
    "Div Mod", implied=_DIVISOR, at={"T": "tensor(int64)"}, int64_divisor_is_zero=element(1, 0)
)
invalid.rule(
    "Mod",
    "must be set to 1|constrained to integer",
    at={"T": "tensor(float)"},
    floats_without_fmod=put("fmod", 0),
)
broadcasting.rules("Add Sub Mul Div Mod Pow")
broadcasting.rules("Max Min Sum Mean", has_third=True)

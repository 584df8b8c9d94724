"""Arithmetic, comparisons and logic on tensors that broadcast together."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from onnx_conformance.cases.generated.choice import Choice
from onnx_conformance.cases.generated.draw import WIDE, Draw, Shape, extremes
from onnx_conformance.cases.generated.nodes.unary import has_plain_type, including, scattered
from onnx_conformance.cases.generated.record import Sample, generator
from onnx_conformance.kernels.datatypes import Array, DataType

Operands: TypeAlias = Callable[[Draw, Shape, Shape], tuple[Array, Array]]

_SHAPES: dict[str, tuple[Shape, Shape]] = {
    "alike": ((2, WIDE), (2, WIDE)),
    "extremes": ((2, WIDE), (2, WIDE)),
    "scalar_second": ((WIDE,), ()),
    "scalar_first": ((), (WIDE,)),
    "both_expand": ((3, 1, 5), (2, 1, 4, 1)),
    "channels": ((2, 3, 4, 5), (3, 1, 1)),
    "suffix": ((2, 3, 3), (3,)),
    "scalars": ((), ()),
    "empty": ((2, 0, 3), (1, 3)),
}
_OPERANDS = tuple(each for each in _SHAPES if each != "extremes")
_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
# Before opset 7: the second shape and the axis, for a first shape of (2, 3, 4, 5).
_LEGACY: dict[str, tuple[Shape, int | None]] = {
    "alike": ((2, 3, 4, 5), None),
    "suffix": ((4, 5), None),
    "middle": ((3, 4), 1),
    "leading": ((2,), 0),
    "one_element": ((1, 1), None),
}


def _nonzero(x: Array) -> Array:
    return np.where(x == 0, np.ones((), x.dtype), x)


def _floats(draw: Draw, first: Shape, second: Shape) -> tuple[Array, Array]:
    if draw["operands"] != "extremes":
        return draw.numbers(0, first), _nonzero(draw.numbers(0, second))
    root = math.sqrt(draw.type().float_info.max)
    a = including(draw, scattered(draw, first, root), (0, math.inf, -math.inf))
    return a, scattered(draw, second, root)


def _arithmetic(draw: Draw, first: Shape, second: Shape) -> tuple[Array, Array]:
    """Integers are as large as they can be without overflow."""
    if draw.type().is_float:
        return _floats(draw, first, second)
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
    return _nonzero(np.where(is_small, draw.integers(0, shape, -11, 11), draw.anything(0, shape)))


def _remainder(draw: Draw, first: Shape, second: Shape) -> tuple[Array, Array]:
    """Opset 10 leaves a dividend of zero open. Only opset 13's `%` has no quotient to overflow."""
    data_type, is_extreme = draw.type(), draw["operands"] == "extremes"
    if data_type.is_float:
        a, b = _nonzero(draw.numbers(0, first, -20, 20)), _nonzero(draw.numbers(0, second))
        if is_extreme and draw.version >= 13:
            special = np.resize([0, math.inf, -math.inf, math.nan], 16)
            a, b = including(draw, a, special), including(draw, b, special)
        return a, b
    low, high = data_type.integer_range
    a, b = _nonzero(draw.integers(0, first, -high, high)), _divisors(draw, second)
    if is_extreme:
        a = _nonzero(draw.anything(0, first))
        if draw.version != 13:
            a = np.maximum(a, max(low, -high))
        elif low:
            a[0, 0], b[0, 0] = low, -1
    return a, b


def _compared(draw: Draw, first: Shape, second: Shape) -> tuple[Array, Array]:
    """Few values, so that many pairs are equal, or would be in a narrower type."""
    data_type = draw.type()
    if data_type.is_integer:
        low, high = data_type.integer_range
        pool = [low, low + 1, 0, 1, high // 2, high // 2 + 1, high - 1, high]
        return draw.among(0, first, pool), draw.among(0, second, pool)
    if not data_type.is_float:
        return draw.numbers(0, first), draw.numbers(0, second)
    limits = extremes(data_type, nan=False, subnormal=False)
    values = np.concatenate([np.ones(2, data_type.dtype), limits])
    return draw.among(0, first, values), draw.among(0, second, values)


def _bits(draw: Draw, first: Shape, second: Shape) -> tuple[Array, Array]:
    low, high = draw.type().integer_range
    return draw.integers(0, first, low, high), draw.integers(0, second, low, high)


def _shifted(draw: Draw, first: Shape, second: Shape) -> tuple[Array, Array]:
    """Before opset 28 nothing is said of bits that leave on the left, or of long shifts."""
    bits, (x, _) = draw.type().bits, _bits(draw, first, second)
    if draw.version >= 28:
        return x, draw.integers(0, second, -2, bits + 2)
    if draw["direction"] == "LEFT":
        return np.asarray(x >> bits // 2), draw.integers(0, second, 0, bits // 2)
    return x, draw.integers(0, second, 0, bits - 1)


def _power(draw: Draw, first: Shape, second: Shape) -> tuple[Array, Array]:
    """Only whole powers of integers and of negative numbers, and none of zero."""
    base, exponent = draw.type(0), draw.type(1)
    if base.is_integer:
        # A float exponent may take the work into floats, so those results fit in float32.
        root = 2 ** ((24 if exponent.is_float else base.bits) // 3) - 1
        return _nonzero(draw.integers(0, first, -root, root)), draw.integers(1, second, 0, 3)
    if exponent.is_float and draw["operands"] != "extremes":
        return draw.numbers(0, first, 0.25, 4), draw.numbers(1, second)
    signs = draw.among(0, first, (-1, 1))
    return np.asarray(draw.numbers(0, first, 0.25, 4) * signs), draw.integers(1, second, -5, 5)


def _sloped(draw: Draw, first: Shape, second: Shape) -> tuple[Array, Array]:
    if draw.type().is_float:
        return _floats(draw, first, second)
    bound = draw.type().integer_range[1] // 4
    return draw.integers(0, first, -bound, bound), draw.numbers(0, second)


def _is_defined(choice: Choice) -> bool:
    if choice["operands"] in ("scalars", "empty") and not has_plain_type(choice):
        return False
    is_float = choice.type().is_float
    if choice.op == "Mod":
        if choice.version >= 28 or (choice.version < 13 and not is_float):
            return True
        return bool(choice["fmod"]) == is_float
    if choice.op == "Pow":  # so that no pair of types meets only in an empty or a scalar case
        return choice["operands"] in ("alike", "extremes") or choice.type(0) is choice.type(1)
    return is_float or choice["operands"] != "extremes"


def _register(operands: Operands, *ops: str, levels: tuple[str, ...] = _OPERANDS) -> None:
    @generator(*ops, since=7, operands=levels, where=_is_defined)
    def broadcast(draw: Draw) -> Sample:
        return Sample(*operands(draw, *_SHAPES[draw["operands"]]))

    @generator(
        *ops,
        until=6,
        operands=tuple(_LEGACY),
        constants=(False,),
        where=lambda choice: choice["broadcast"] or choice["operands"] == "alike",
    )
    def legacy(draw: Draw) -> Sample:
        second, axis = _LEGACY[draw["operands"]]
        return Sample(*operands(draw, (2, 3, 4, 5), second), axis=axis)

    @generator(
        *ops,
        until=6,
        name="cube",
        attributes={"broadcast": (1,), "axis": (0, 1)},
        constants=(False,),
        operands=("middle",),
        where=lambda choice: choice.type() in (DataType.FLOAT, DataType.BOOL),
    )
    def legacy_cube(draw: Draw) -> Sample:
        """Where all axes are equally long, only `axis` tells them apart."""
        return Sample(*operands(draw, (3, 3, 3), (3,)))


_register(_arithmetic, "Add", "Sub", "Mul", "Div", levels=tuple(_SHAPES))
_register(_remainder, "Mod", levels=tuple(_SHAPES))
_register(_power, "Pow", levels=tuple(_SHAPES))
_register(_compared, *_COMPARISONS)
_register(_compared, "And", "Or", "Xor")
_register(_bits, "BitwiseAnd", "BitwiseOr", "BitwiseXor")
_register(_shifted, "BitShift")


@generator(
    *_COMPARISONS,
    since=7,
    name="nan",
    constants=(False,),
    where=lambda choice: choice.type().is_float,
)
def unordered(draw: Draw) -> Sample:
    """Every comparison with NaN is false, so none is the negation of another."""
    a, b = (draw.among(0, (WIDE,), (math.nan, 1, -math.inf)) for _ in range(2))
    return Sample(a, b)


@generator(
    "Pow",
    since=13,
    name="by",
    exponent=(2, 3, 1, 0, -1, 0.5, -0.5),
    constants=(True,),
    where=lambda choice: choice.type(0) is choice.type(1) and choice.type().is_float,
)
def common_power(draw: Draw, exponent: float) -> Sample:
    """Runtimes have shortcuts for these."""
    x = draw.numbers(0, (WIDE,), 0.25, 4)
    signs = draw.among(0, x.shape, (1,) if exponent % 1 else (-1, 1))
    return Sample(x * signs, np.array(exponent, draw.type(1).dtype))


@generator(
    "PRelu",
    operands=("alike", "extremes", "scalar_second", "channels", "suffix", "scalars", "empty"),
    where=lambda choice: (
        _is_defined(choice)
        and (choice.version >= 7 or choice["operands"] in ("alike", "scalar_second"))
    ),
)
def prelu(draw: Draw, operands: str) -> Sample:
    return Sample(*_sloped(draw, *_SHAPES[operands]))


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


_CHOICES: dict[str, tuple[Shape, Shape, Shape]] = {
    "alike": ((2, WIDE),) * 3,
    "all_expand": ((3, 1, 1), (4, 1), (5,)),
    "scalar_condition": ((), (2, 3), (3,)),
    "scalar_values": ((WIDE,), (), ()),
    "empty": ((1, 3), (0, 1), (3,)),
}


@generator("Where", operands=tuple(_CHOICES), moves_data=True)
def where(draw: Draw, operands: str) -> Sample:
    condition, *shapes = _CHOICES[operands]
    values = (draw.anything(1, shape, subnormal=False) for shape in shapes)
    return Sample(draw.numbers(0, condition), *values)

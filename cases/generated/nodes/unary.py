"""Functions and activations that map each element on its own."""

import math

import numpy as np

from onnx_conformance.cases.generated.choice import Choice
from onnx_conformance.cases.generated.draw import WIDE, Draw, Shape
from onnx_conformance.cases.generated.record import Sample, generator
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.rounding import round_to, widen

_SHAPES = {"ordinary": (2, WIDE), "extremes": (2, WIDE), "scalar": (), "empty": (2, 0, 3)}
_INPUTS = tuple(_SHAPES)
_INF, _NAN = math.inf, math.nan

_DOMAINS = {
    "Acos": (-1, 1),
    "Asin": (-1, 1),
    "Atanh": (-0.99, 0.99),
    "Acosh": (1, _INF),
    "Log": (0, _INF),
    "Sqrt": (0, _INF),
    "Log1p": (-0.99, _INF),
}
# What the text states, and the limits that the formula reaches.
_SPECIAL = {
    "Acos": (-1, 1),
    "Asin": (-1, 1),
    "Acosh": (1,),
    "Atan": (-_INF, _INF),
    "Erf": (-_INF, _INF),
    "Exp": (-_INF, _INF),
    "Expm1": (-_INF, _INF, _NAN, 2.0**15),
    "Log": (0, 1, _INF),
    "Log1p": (-_INF, _INF, _NAN, -1, -2),
    "Reciprocal": (-_INF, _INF),
    "Sigmoid": (-_INF, _INF),
    "Sqrt": (0, -1, _INF),
    "Tanh": (-_INF, _INF),
}
_ANY_SIZE = {"Acosh", "Asinh", "Atan", "Erf", "Log", "Log1p", "Reciprocal", "Sqrt", "Tanh"}
_ANY_SIZE |= {"HardSigmoid", "HardSwish", "LeakyRelu", "Sigmoid", "Softsign"}


def scattered(draw: Draw, shape: Shape, largest: float) -> Array:
    """Both signs of every size up to `largest`, half of them near 1, and none subnormal."""
    top, bottom = math.frexp(largest)[1] - 2, draw.type().float_info.minexp // 2
    near = draw.integers(DataType.INT32, shape, min(-4, top), min(6, top))
    far = draw.integers(DataType.INT32, shape, bottom, top)
    exponents = np.where(draw.numbers(DataType.BOOL, shape), near, far)
    fractions = draw.numbers(DataType.DOUBLE, shape, 1, 2)
    signs = draw.among(DataType.DOUBLE, shape, (-1, 1))
    return round_to(np.asarray(np.ldexp(fractions * signs, exponents)), draw.type())


def including(draw: Draw, x: Array, values: Array | tuple[float, ...]) -> Array:
    """`x` with each of the values in two places, as far as there is room."""
    places = draw.permutation(x.size)[: 2 * len(values)]
    flat = x.flatten()
    flat[places] = draw.among(DataType.of(x), places.shape, values)
    return flat.reshape(x.shape)


def has_plain_type(choice: Choice) -> bool:
    """Other types are not spent on a scalar or an empty tensor, which would tell little of them."""
    return choice.type() in (DataType.FLOAT, DataType.INT64, DataType.UINT8, DataType.BOOL)


def _is_telling(choice: Choice) -> bool:
    return choice["inputs"] not in ("scalar", "empty") or has_plain_type(choice)


def _argument(draw: Draw, inputs: str) -> Array:
    op, shape, info = draw.op, _SHAPES[inputs], draw.type().float_info
    low, high = _DOMAINS.get(op, (-_INF, _INF))
    if inputs != "extremes":
        return draw.numbers(0, shape, max(low, -5), min(high, 5))
    # Elsewhere an exponential or a cube in the formula must not overflow.
    largest = float(info.max) / 8 if op in _ANY_SIZE else min(info.maxexp / 2, 64)
    x = widen(scattered(draw, shape, min(largest, high)))
    x = np.where(x < low, -x, x) if low < 1 else 1 + np.abs(x)
    zero = (0,) if low < 0 and op != "Reciprocal" else ()
    return including(draw, round_to(x, draw.type()), (*zero, *_SPECIAL.get(op, ())))


@generator(
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "Cos",
    "Sin",
    "Tan",
    inputs=_INPUTS,
    where=_is_telling,
)
@generator(
    "Cosh",
    "Sinh",
    "Exp",
    "Expm1",
    "Log",
    "Log1p",
    "Reciprocal",
    "Sqrt",
    inputs=_INPUTS,
    where=_is_telling,
)
@generator(
    "Erf",
    "Gelu",
    "HardSwish",
    "Mish",
    "Sigmoid",
    "Softplus",
    "Softsign",
    inputs=_INPUTS,
    where=_is_telling,
)
@generator("Tanh", since=6, inputs=_INPUTS, where=_is_telling)
@generator(
    "Elu",
    "LeakyRelu",
    attributes={"alpha": (1.7, None, -0.5, 0.0)},
    inputs=_INPUTS,
    where=_is_telling,
)
@generator(
    "Celu", "Swish", attributes={"alpha": (1.25, None, -1.0)}, inputs=_INPUTS, where=_is_telling
)
@generator(
    "Selu",
    attributes={"alpha": (2.5, None), "gamma": (0.7, None, -1.5)},
    inputs=_INPUTS,
    where=_is_telling,
)
@generator(
    "HardSigmoid",
    attributes={"alpha": (0.3, None, -0.5), "beta": (0.6, None)},
    inputs=_INPUTS,
    where=_is_telling,
)
def function(draw: Draw, inputs: str) -> Sample:
    if draw.type().is_integer:  # Erf-9, where only erf(0) is a whole number
        return Sample(np.zeros(_SHAPES[inputs], draw.type().dtype))
    return Sample(_argument(draw, inputs))


@generator("Tanh", until=5)
def tanh_of_vector(draw: Draw) -> Sample:
    return Sample(draw.numbers(0, (WIDE,)))


@generator("GeGLU", inputs=_INPUTS, where=_is_telling)
@generator("SwiGLU", attributes={"alpha": (1.25, None, -1.0)}, inputs=_INPUTS, where=_is_telling)
def gated(draw: Draw, inputs: str) -> Sample:
    return Sample(_argument(draw, inputs), draw.numbers(0, _SHAPES[inputs]))


_EXACT_INPUTS = ("extremes", "scalar", "empty")


@generator(
    "Abs", "Neg", "Sign", "Relu", "Not", "BitwiseNot", inputs=_EXACT_INPUTS, where=_is_telling
)
def sign_based(draw: Draw, inputs: str) -> Sample:
    x = draw.anything(0, _SHAPES[inputs], nan=False, subnormal=False)
    if draw.op in ("Abs", "Neg") and draw.type().family == "int":
        x = np.asarray(np.maximum(x, -draw.type().integer_range[1]))
    return Sample(x)


@generator("IsInf", "IsNaN", inputs=_EXACT_INPUTS, where=_is_telling)
def classify(draw: Draw, inputs: str) -> Sample:
    return Sample(draw.anything(0, _SHAPES[inputs]))


@generator("Ceil", "Floor", "Round", inputs=_EXACT_INPUTS, where=_is_telling)
def rounding(draw: Draw, inputs: str) -> Sample:
    """Halves, the neighbours of a half and of 1, and the last numbers that have a fraction."""
    info, is_stated = draw.type().float_info, draw.op == "Round" or draw.version >= 13
    eps = float(info.eps)
    sizes = np.array([0.5 - eps / 4, 0.5, 1 - eps / 2, 1.5, 2.5, 1 / eps - 0.5, 1 / eps + 1])
    x = draw.anything(0, _SHAPES[inputs], nan=is_stated, inf=is_stated, subnormal=False)
    return Sample(including(draw, x, np.concatenate([sizes, -sizes])))


@generator(
    "ThresholdedRelu",
    attributes={"alpha": (0.75, None, -1.5, 0.0)},
    inputs=_EXACT_INPUTS,
    where=_is_telling,
)
def thresholded_relu(draw: Draw, alpha: float, inputs: str) -> Sample:
    x = draw.anything(0, _SHAPES[inputs], nan=False, subnormal=False)
    return Sample(including(draw, x, (alpha, alpha + 0.125, alpha - 0.125, 0)))


def _shrinks_within_type(choice: Choice) -> bool:
    family, bias = choice.type().family, choice["bias"]
    if family == "uint" and not 0 <= bias <= choice["lambd"] + 0.5:
        return False
    return family == "float" or bias % 1 == 0


@generator(
    "Shrink",
    attributes={"lambd": (3.0, None, 1.5), "bias": (2.0, None, -1.0, 0.3)},
    inputs=_EXACT_INPUTS,
    where=_shrinks_within_type,
)
def shrink(draw: Draw, lambd: float, inputs: str) -> Sample:
    data_type, shape = draw.type(), _SHAPES[inputs]
    if data_type.is_float:
        return Sample(including(draw, draw.numbers(0, shape, -6, 6), (lambd, -lambd, 0)))
    low, high = data_type.integer_range
    x = draw.integers(0, shape, low // 2, high // 2)
    return Sample(including(draw, x, np.arange(max(low, -4), 5)))


@generator(
    "Clip",
    bounds=("both", "min", "max", "neither", "equal", "crossed"),
    inputs=_EXACT_INPUTS,
    where=lambda choice: (
        (choice["bounds"] != "crossed" or choice.version >= 13)
        and (choice["inputs"] == "extremes" or choice["bounds"] == "both")
    ),
)
def clip(draw: Draw, bounds: str, inputs: str) -> Sample:
    """Where a bound is omitted, the text and the function body differ beyond float's range."""
    data_type, shape = draw.type(), _SHAPES[inputs]
    low: float
    high: float
    if data_type.is_integer:
        least, most = data_type.integer_range
        low, high = least // 2 + 3, most // 2 - 2
        x = including(draw, draw.anything(0, shape), (low - 1, low + 1, high - 1, high + 1))
    elif bounds in ("min", "max", "neither"):
        low, high, x = -1.25, 2.5, scattered(draw, shape, 2.0**15)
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

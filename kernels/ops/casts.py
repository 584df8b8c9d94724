"""Cast, CastLike and BitCast."""

import math
from decimal import Decimal

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput, require
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import (
    float64_rounded_to_odd,
    round_to,
    truncate_to,
    widen,
    wrap_to,
)
from onnx_conformance.kernels.rules import FLAG

ROUND_MODES = ("up", "down", "nearest")
_UNSIGNED_ZERO = (DataType.FLOAT8E4M3FNUZ, DataType.FLOAT8E5M2FNUZ)


@kernel("Cast", until=5, widen=False)
def cast_by_name(x: Array, *, to: str) -> Array:
    require(to.upper() in DataType.__members__, f"{to!r} is not an ONNX data type")
    return convert(x, DataType[to.upper()])


@kernel("Cast", since=6, widen=False, saturate=FLAG, round_mode=ROUND_MODES)
def cast(x: Array, *, to: int, version: int, saturate: int = 1, round_mode: str = "up") -> Array:
    return convert(x, DataType.from_code(to), version, saturate, round_mode)


@kernel("CastLike", widen=False, saturate=FLAG, round_mode=ROUND_MODES)
def cast_like(
    x: Array, like: Array, *, version: int, saturate: int = 1, round_mode: str = "up"
) -> Array:
    return convert(x, DataType.of(like), version, saturate, round_mode)


@kernel("BitCast", widen=False)
def bit_cast(x: Array, *, to: int) -> Array:
    source, target = DataType.of(x), DataType.from_code(to)
    require(source.bits == target.bits, f"{source} and {target} differ in width")
    if target is DataType.BOOL:
        return np.asarray(x.view(np.uint8) != 0)
    if source.is_sub_byte:
        return np.asarray(x.view(np.uint8) & (1 << source.bits) - 1).view(target.dtype)
    return x.view(target.dtype)


def convert(
    x: Array, target: DataType, version: int = 24, saturate: int = 1, round_mode: str = "up"
) -> Array:
    """`x` in the type `target`, by the rules of Cast at `version`."""
    source = DataType.of(x)
    require(target.family != "complex", f"there is no cast to {target}")
    if source is target and target is not DataType.FLOAT8E5M2:  # whose infinities may saturate
        return x
    if source.is_integer and source.is_sub_byte:
        x = x.astype(np.int8)
    if target is DataType.STRING:
        return np.array([_format(each) for each in _printable(x).flat], object).reshape(x.shape)
    if source is DataType.STRING:
        x = _parse(x, target)
    if target is DataType.BOOL:
        return np.asarray(widen(x) != 0)
    if target.is_integer:
        return truncate_to(x, target) if source.is_float else wrap_to(x, target)
    if target.bits > 8:
        return round_to(widen(x) if source.bits <= 8 else x, target)
    exact = float64_rounded_to_odd(x) if source.is_integer else x.astype(np.float64)
    if target is DataType.FLOAT8E8M0:
        return _to_power_of_two(exact, saturate, round_mode)
    return _to_small_float(exact, target, version, saturate)


def _to_small_float(x: Array, target: DataType, version: int, saturate: int) -> Array:
    if saturate or target.is_sub_byte:
        if target in _UNSIGNED_ZERO and version < 24:
            x = np.where(np.isinf(x), np.nan, x)
        if target.is_sub_byte:
            x = np.where(np.isnan(x), -0.0, x)  # these types have no NaN
        largest = float(target.float_info.max)
        x = np.asarray(np.clip(x, -largest, largest))
    return round_to(x, target)


def _to_power_of_two(x: Array, saturate: int, round_mode: str) -> Array:
    """float8e8m0 has no sign, and its codes 0 to 254 stand for 2**-127 to 2**127."""
    magnitude = np.abs(x)
    bounded = np.clip(magnitude, 2.0**-127, 2.0**127)
    fraction, exponent = np.frexp(bounded)
    rounds_up = {"up": fraction > 0.5, "nearest": fraction >= 0.75, "down": False}[round_mode]
    is_nan = np.isnan(x) if saturate else bounded != magnitude
    codes = np.where(is_nan, 255, exponent + 126 + rounds_up)
    return codes.astype(np.uint8).view(DataType.FLOAT8E8M0.dtype)


def _printable(x: Array) -> Array:
    """Floats narrower than float32 print as the float32 that they equal."""
    source = DataType.of(x)
    return x.astype(np.float32) if source.is_float and source.bits < 32 else x


def _format(number: np.floating | np.integer | np.bool_) -> str:
    """The fewest digits that read back exactly, without an exponent."""
    if not isinstance(number, np.floating):
        return str(int(number))
    text = np.format_float_positional(number, trim="-")
    return {"nan": "NaN", "inf": "INF", "-inf": "-INF"}.get(text, text)


def _parse(x: Array, target: DataType) -> Array:
    """Numbers from which one more step gives what the exact decimals would."""
    if target.is_integer:
        return np.array([_low_bits(text) for text in x.flat], np.uint64).reshape(x.shape)
    parse = _nearest if target is DataType.DOUBLE else _rounded_to_odd
    return np.array([parse(text) for text in x.flat], np.float64).reshape(x.shape)


def _nearest(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InvalidInput(f"{text[:40]!r} is not a number") from None


def _rounded_to_odd(text: str) -> float:
    nearest = _nearest(text)
    if not nearest or not math.isfinite(nearest) or np.float64(nearest).view(np.uint64) & 1:
        return nearest
    side = Decimal(text).compare(Decimal(nearest))
    return math.nextafter(nearest, float(side) * math.inf) if side else nearest


def _low_bits(text: str) -> int:
    nearest = _nearest(text)
    return int(Decimal(text)) % 2**64 if nearest and math.isfinite(nearest) else 0

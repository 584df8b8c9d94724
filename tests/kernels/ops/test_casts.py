from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from nodes import assert_same, ref

from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.errors import InvalidInput

E8M0 = DataType.FLOAT8E8M0
NARROW = [each for each in DataType if each.is_float and each not in (DataType.DOUBLE, E8M0)]
INTEGERS = [each for each in DataType if each.is_integer]
CASTABLE = [each for each in DataType if each.family != "complex"]


def cast(x, target, opset=28, **attributes):
    return ref("Cast", opset, [x], to=target.value, **attributes)


def nearest(value, target):
    """A Fraction rounded half to even, and saturated in types of up to 8 bits."""
    info = target.float_info
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    rounded, largest = float(round(value / step) * step), float(info.max)
    if abs(rounded) <= largest:
        return rounded
    return np.copysign(largest if target.bits <= 8 else np.inf, rounded)


def assert_rounds_once(x, values, target):
    expected = np.array([nearest(Fraction(value), target) for value in values])
    assert_same(cast(x, target), expected.astype(target.dtype))


def midpoints(target):
    """Halfway between neighbours, among subnormals, normals and at the overflow threshold."""
    info = target.float_info
    scales = {*range(info.minexp, info.maxexp + 1, max(1, info.maxexp // 8)), info.maxexp - 1}
    odd = [1, 3, 2 ** (info.nmant + 1) + 1, 2 ** (info.nmant + 1) + 3, 2 ** (info.nmant + 2) - 1]
    return [sign * n * 2.0 ** (e - info.nmant - 1) for e in scales for n in odd for sign in (1, -1)]


@pytest.mark.parametrize("target", NARROW, ids=str)
@pytest.mark.parametrize("source", [np.float32, np.float64])
def test_floats_round_once(source, target):
    with np.errstate(over="ignore"):
        ties = np.array(midpoints(target), source)
    x = np.concatenate([ties, np.nextafter(ties, source(0)), np.nextafter(ties, source(np.inf))])
    x = x[np.isfinite(x)]
    assert_rounds_once(x, x.tolist(), target)


@pytest.mark.parametrize("target", NARROW, ids=str)
@pytest.mark.parametrize("source", [np.int32, np.int64, np.uint64])
def test_integers_round_once(source, target):
    info = np.iinfo(source)
    near = [int(tie) + offset for tie in midpoints(target) for offset in (-1, 0, 1)]
    values = [info.min, info.max, *(value for value in near if info.min <= value <= info.max)]
    assert_rounds_once(np.array(values, source), values, target)


@pytest.mark.parametrize("target", NARROW, ids=str)
def test_strings_round_once(target):
    with localcontext(prec=200):
        factors = [1 + offset * Decimal("1e-30") for offset in (-1, 0, 1)]
        texts = [str(Decimal(tie) * factor) for tie in midpoints(target) for factor in factors]
    assert_rounds_once(np.array(texts, object), texts, target)


@pytest.mark.parametrize(
    ("mode", "exponents"), [("up", [61, 61, 61]), ("down", [60, 60, 60]), ("nearest", [60, 60, 61])]
)
def test_powers_of_two_see_every_bit_of_an_int64(mode, exponents):
    x = np.int64([2**60 + 1, 3 * 2**59 - 1, 3 * 2**59])
    assert_same(cast(x, E8M0, round_mode=mode), np.exp2(exponents).astype(E8M0.dtype))


@pytest.mark.parametrize("target", INTEGERS, ids=str)
def test_floats_truncate_and_saturate_while_integers_wrap(target):
    lowest, highest = target.integer_range
    floats = np.array([1.9, -0.9, np.nan, np.inf, -np.inf, highest + 1.0, lowest - 1.0, 1e300])
    expected = [1, 0, 0, highest, lowest, highest, lowest, highest]
    assert cast(floats, target).tolist() == expected
    integers = [2**63 - 1, -(2**63), 2**53 + 1, -201, 6]
    expected = [(each - lowest) % 2**target.bits + lowest for each in integers]
    assert cast(np.int64(integers), target).tolist() == expected
    assert cast(np.array(list(map(str, integers)), object), target).tolist() == expected


@pytest.mark.parametrize("source", CASTABLE, ids=str)
def test_every_pair_of_types_keeps_a_scalar_one_and_an_empty_shape(source):
    def one(data_type):
        return np.array("1" if data_type is DataType.STRING else 1, data_type.dtype)

    for target in CASTABLE:
        assert_same(cast(one(source), target), one(target))
        assert_same(cast(np.empty((0, 2), source.dtype), target), np.empty((0, 2), target.dtype))


def test_numbers_print_plainly_and_read_back():
    x = np.float32([314.15927, 1e-7, 1e10, -0.0, np.nan, np.inf, -np.inf])
    texts = cast(x, DataType.STRING)
    assert texts.tolist() == ["314.15927", "0.0000001", "10000000000", "-0", "NaN", "INF", "-INF"]
    assert_same(cast(texts, DataType.FLOAT), x)


def test_castlike_follows_the_table_of_its_version():
    inputs = [np.float32([np.inf]), np.zeros(0, DataType.FLOAT8E4M3FNUZ.dtype)]
    assert np.isnan(ref("CastLike", 23, inputs)[0])
    assert ref("CastLike", 24, inputs)[0] == 240


def test_the_first_version_names_its_target():
    assert_same(ref("Cast", 1, [np.float32([2.5])], to="INT32"), np.int32([2]))


def test_bitcast_reinterprets_four_bits():
    x = np.array([-1, 2], DataType.INT4.dtype)
    expected = np.array([-6, 1], DataType.FLOAT4E2M1.dtype)
    assert_same(ref("BitCast", 26, [x], to=DataType.FLOAT4E2M1.value), expected)


@pytest.mark.parametrize(
    ("op", "opset", "x", "to", "rule"),
    [
        ("Cast", 21, np.array(["Hello"], object), 1, "'Hello' is not a number"),
        ("Cast", 21, np.float32([1]), 99, "not an ONNX data type"),
        ("Cast", 21, np.float32([1]), 14, "no cast to complex64"),
        ("Cast", 6, np.float32([1]), 8, "cannot be tensor.string"),
        ("Cast", 1, np.float32([1]), "REAL", "not an ONNX data type"),
        ("BitCast", 26, np.float32([1]), 7, "differ in width"),
    ],
)
def test_invalid_casts_are_refused(op, opset, x, to, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, opset, [x], to=to)

import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays, mutually_broadcastable_shapes
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput

INTEGER_RULES = [
    ("Add", {}, operator.add),
    ("Sub", {}, operator.sub),
    ("Mul", {}, operator.mul),
    ("Div", {}, lambda a, b: math.trunc(Fraction(a, b))),
    ("Mod", {}, operator.mod),
    ("Mod", {"fmod": 1}, lambda a, b: a - math.trunc(Fraction(a, b)) * b),
    ("Max", {}, max),
    ("Min", {}, min),
    ("BitwiseAnd", {}, operator.and_),
    ("BitwiseOr", {}, operator.or_),
    ("BitwiseXor", {}, operator.xor),
    ("BitShift", {"direction": "LEFT"}, lambda a, b: a << b if 0 <= b < 64 else 0),
    ("BitShift", {"direction": "RIGHT"}, lambda a, b: a >> (b if 0 <= b < 64 else 64)),
]


def wrapped(values, dtype):
    return np.array([value % 2**64 for value in values], np.uint64).astype(dtype)


@pytest.mark.parametrize(("op", "attributes", "rule"), INTEGER_RULES)
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64, np.uint64])
def test_integers_follow_pythons_and_wrap(op, attributes, rule, dtype):
    info = np.iinfo(dtype)
    values = wrapped([info.min or 2, info.max, info.max // 3, -7, -1, 1, 3, 8, 63, 64], dtype)
    expected = wrapped([rule(a, b) for a in values.tolist() for b in values.tolist()], dtype)
    assert_same(ref(op, 28, [values[:, None], values], **attributes), expected.reshape(10, 10))


@given(
    st.sampled_from(["Add", "Sub", "Mul", "Div", "Pow", "Equal", "Less", "GreaterOrEqual", "Sum"]),
    mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=3),
)
def test_broadcasting_matches_onnxruntime(op, shapes):
    assert_like_onnxruntime(op, 16, [normal(*each) for each in enumerate(shapes.input_shapes)])


@given(st.sampled_from(["And", "Or", "Xor"]), arrays(bool, (3, 1)), arrays(bool, 4))
def test_logic_matches_onnxruntime(op, a, b):
    assert_like_onnxruntime(op, 7, [a, b])


@pytest.mark.parametrize(("op", "opset"), [("Sub", 1), ("Div", 6), ("Pow", 1), ("Greater", 1)])
@pytest.mark.parametrize(
    ("shape", "axis", "aligned"),
    [((1, 1), 3, ()), ((4, 5), None, (4, 5)), ((3, 4), 1, (3, 4, 1)), ((2,), 0, (2, 1, 1, 1))],
)
def test_legacy_broadcasting_starts_at_axis(op, opset, shape, axis, aligned):
    a, b = normal(0, (2, 3, 4, 5)), normal(1, shape)
    attributes = {} if axis is None else {"axis": axis}
    expected = ref(op, 13, [a, b.reshape(aligned)])
    assert_same(ref(op, opset, [a, b], broadcast=1, **attributes), expected)


def test_a_legacy_scalar_needs_no_broadcast_attribute():
    assert_same(ref("Add", 1, [np.float32([1, 2]), np.array(1, np.float32)]), np.float32([2, 3]))


@pytest.mark.parametrize("exponent_type", [np.int8, np.int64, np.float32])
def test_integer_powers_are_exact(exponent_type):
    x, y = np.int64([3, -3, 2, -1, -1, 1, 0]), np.array([39, 39, -1, -3, -2, -5, 0], exponent_type)
    assert_same(ref("Pow", 15, [x, y]), np.int64([3**39, -(3**39), 0, -1, 1, 1, 1]))


def test_a_fractional_power_of_an_integer_rounds_toward_zero():
    assert_same(ref("Pow", 15, [np.int32([8, 9]), np.float32([0.5])]), np.int32([2, 3]))


def test_the_exponent_one_half_is_not_a_square_root():
    inputs = [np.float32([-np.inf, 4]), np.array(0.5, np.float32)]
    assert_same(ref("Pow", 15, inputs), np.float32([np.inf, 2]))


def test_a_floored_remainder_of_zero_has_the_divisors_sign():
    result = ref("Mod", 28, [np.float32([0.0, -0.0, 4]), np.float32([-2, 2, -2])])
    assert np.signbit(result).tolist() == [True, False, True]


def test_sums_round_once_and_means_do_not_overflow():
    inputs = [np.float32([2**24]), np.float32([1]), np.float32([1])]
    assert_same(ref("Sum", 13, inputs), np.float32([2**24 + 2]))
    assert_same(ref("Mean", 13, [np.array([1.5e308])] * 2), np.array([1.5e308]))


@pytest.mark.parametrize("op", ["Max", "Min"])
def test_nan_propagates_from_either_side(op):
    x = np.float16([np.nan, 1])
    assert_same(ref(op, 13, [x, x[::-1]]), np.float16([np.nan, np.nan]))


@pytest.mark.parametrize(
    ("op", "opset", "shapes", "attributes", "rule"),
    [
        ("Add", 14, [2, 3], {}, "do not broadcast"),
        ("Add", 6, [(2, 3), 3], {}, "without broadcast=1"),
        ("Add", 6, [3, (2, 3)], {"broadcast": 1}, "does not broadcast"),
        ("Add", 6, [(2, 3), (3, 2)], {"broadcast": 1, "axis": 1}, "does not fit"),
        ("Add", 6, [(2, 3), 3], {"broadcast": 1, "axis": 2}, "axis 2 is outside"),
        ("Sum", 6, [(2, 3), 3], {}, "must have one shape"),
        ("Max", 13, [2, 1, 3], {}, "do not broadcast"),
        ("Mod", 13, [2, 2], {}, "floats need fmod=1"),
        ("Clip", 13, [2, 2], {}, "min must hold one element"),
    ],
)
def test_invalid_floats_are_refused(op, opset, shapes, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, opset, [normal(0, shape) for shape in shapes], **attributes)


@pytest.mark.parametrize(("op", "a", "b"), [("Div", 1, 0), ("Mod", 1, 0), ("Pow", 0, -1)])
def test_integer_division_by_zero_is_refused(op, a, b):
    with pytest.raises(InvalidInput, match=r"by zero|no negative power"):
        ref(op, 15, [np.int32([a]), np.int32([b])])

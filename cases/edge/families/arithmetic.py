"""Arithmetic, comparisons and bit operations: exact integers, defaults and old broadcasting."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from onnx_conformance.cases.edge.notation import (
    EXACT,
    INF,
    NAN,
    EdgeCase,
    booleans,
    f16,
    f32,
    f64,
    graph_case,
    i8,
    i32,
    i64,
    node_case,
    strings,
    u8,
    u64,
)

BIG = 2**53 + 1
FLOAT_MAX = float(np.finfo(np.float32).max)

exact_case = partial(node_case, tolerance=EXACT)


def _large_integer_cases() -> Iterator[EdgeCase]:
    a, b = [BIG + 2, -BIG, 2**32, 2**31], [BIG + 1, 1 - BIG, 1, -1]
    results = {
        "Add": i64([2 * BIG + 3, 1 - 2 * BIG, 2**32 + 1, 2**31 - 1]),
        "Sub": i64([1, -1, 2**32 - 1, 2**31 + 1]),
        "Max": i64([BIG + 2, 1 - BIG, 2**32, 2**31]),
        "Min": i64([BIG + 1, -BIG, 1, -1]),
        "Equal": booleans([0, 0, 0, 0]),
        "Greater": booleans([1, 0, 1, 1]),
        "GreaterOrEqual": booleans([1, 0, 1, 1]),
        "Less": booleans([0, 1, 0, 0]),
        "LessOrEqual": booleans([0, 1, 0, 0]),
    }
    rule = "All 64 bits count: neither a double nor the low 32 bits can tell these values apart."
    for op, result in results.items():
        yield node_case(f"{op.lower()}_int64_all_bits", rule, op, 16, [i64(a), i64(b)], [result])
    x = i64([2**31, 3 * 2**32, -(2**32), 1 - 2**32, BIG, 0])
    for op, result in {
        "Sign": i64([1, 1, -1, -1, 1, 0]),
        "Abs": i64([2**31, 3 * 2**32, 2**32, 2**32 - 1, BIG, 0]),
        "Relu": i64([2**31, 3 * 2**32, 0, 0, BIG, 0]),
    }.items():
        yield node_case(f"{op.lower()}_int64_all_bits", rule, op, 14, [x], [result])
    inputs = [x, i64(-1), i64(BIG - 1)]
    clipped = i64([2**31, 3 * 2**32, -1, -1, BIG - 1, 0])
    yield node_case("clip_int64_all_bits", rule, "Clip", 13, inputs, [clipped])


CASES = [
    *_large_integer_cases(),
    node_case(
        "div_int64_toward_zero",
        "Integer division is exact and rounds toward zero for every pair of signs.",
        "Div",
        14,
        [i64([3 * BIG + 2, -3 * BIG - 2, 7, -7]), i64([3, 3, -2, -2])],
        [i64([BIG, -BIG, -3, 3])],
    ),
    node_case(
        "div_uint64_top_bit",
        "The top bit of a uint64 is not a sign.",
        "Div",
        14,
        [u64([2**64 - 1, 2**64 - 1]), u64([2, 2**63])],
        [u64([2**63 - 1, 1])],
    ),
    node_case(
        "mod_int64_sign_of_divisor",
        "With fmod=0 the remainder is exact and has the divisor's sign.",
        "Mod",
        13,
        [i64([10**18 + 3, -(10**18) - 3, 10**18 + 3, -8]), i64([10, 10, -10, 4])],
        [i64([3, 7, -7, 0])],
    ),
    node_case(
        "mod_28_fmod_int64_exact",
        "With fmod=1 the remainder of integers is exact and has the dividend's sign.",
        "Mod",
        28,
        [i64([10**18 + 3, -(10**18) - 3]), i64([-10, 10])],
        [i64([3, -3])],
        fmod=1,
    ),
    exact_case(
        "mod_28_floor_special_values",
        "An infinite divisor leaves a dividend of its own sign, and replaces any other.",
        "Mod",
        28,
        [f32([3, -3, 3, INF, 1, -5.5]), f32([INF, INF, -INF, 2, 0, 2])],
        [f32([3, INF, -INF, NAN, NAN, 0.5])],
    ),
    node_case(
        "pow_int64_exact",
        "A power of integers that fits in int64 is that exact integer.",
        "Pow",
        15,
        [i64([3, -7, BIG, 0]), i64([39, 21, 1, 0])],
        [i64([3**39, (-7) ** 21, BIG, 1])],
    ),
    exact_case(
        "pow_odd_int64_exponent",
        "A negative base to an odd power is negative, however large the exponent.",
        "Pow",
        15,
        [f32([-1, -1, -1]), i64([2**24 + 1, BIG, BIG + 1])],
        [f32([-1, -1, 1])],
    ),
    exact_case(
        "add_6_broadcast_from_axis",
        "Before opset 7, B lines up with A from `axis` on, not with its last dimensions.",
        "Add",
        6,
        [f32([[1, 2], [3, 4]]), f32([10, 20])],
        [f32([[11, 12], [23, 24]])],
        broadcast=1,
        axis=0,
    ),
    node_case(
        "less_1_broadcast_from_axis",
        "Before opset 7, comparisons broadcast as Add does.",
        "Less",
        1,
        [f32([[1, 3], [1, 3]]), f32([2, 4])],
        [booleans([[1, 0], [1, 1]])],
        broadcast=1,
        axis=0,
    ),
    exact_case(
        "mean_broadcasts_every_input",
        "The first input broadcasts too, and the divisor is the number of inputs.",
        "Mean",
        13,
        [f32(3), f32([[0], [3]]), f32([0, 6])],
        [f32([[1, 3], [2, 4]])],
    ),
    exact_case(
        "clip_6_default_min_is_finite",
        "An omitted min is the lowest finite float, so -infinity is clipped to it.",
        "Clip",
        6,
        [f32([-INF, -2, 9])],
        [f32([-FLOAT_MAX, -2, 4])],
        max=4.0,
    ),
    exact_case(
        "clip_12_default_max_is_finite",
        "An omitted max is the type's largest finite value.",
        "Clip",
        12,
        [f16([INF, -2, 9]), f16(0)],
        [f16([65504, 0, 9])],
    ),
    node_case(
        "clip_crossed_bounds",
        "When min is above max, every element becomes max.",
        "Clip",
        13,
        [i32([-9, 3, 9]), i32(5), i32(2)],
        [i32([2, 2, 2])],
    ),
    node_case(
        "bitshift_28_right_out_of_range",
        "A negative amount, or one of the full width or more, leaves only the sign's extension.",
        "BitShift",
        28,
        [i32([-8, -8, -8, 8, 8]), i32([1, 32, -1, 32, 33])],
        [i32([-4, -1, -1, 0, 0])],
        direction="RIGHT",
    ),
    node_case(
        "bitshift_28_left_through_sign",
        "Bits move into the sign bit, and past it they are discarded.",
        "BitShift",
        28,
        [i8([1, 3, -1, 1]), i8([7, 7, 8, -1])],
        [i8([-128, -128, 0, 0])],
        direction="LEFT",
    ),
    node_case(
        "equal_nan_and_zeros",
        "NaN equals nothing, and the two zeros are equal.",
        "Equal",
        19,
        [f64([NAN, 0.0, INF]), f64([NAN, -0.0, INF])],
        [booleans([0, 1, 1])],
    ),
    node_case(
        "greaterorequal_nan",
        "GreaterOrEqual is Greater or Equal, not the negation of Less, so NaN makes it false.",
        "GreaterOrEqual",
        16,
        [f32([NAN, 1, 1]), f32([1, NAN, 1])],
        [booleans([0, 0, 1])],
    ),
    node_case(
        "where_strings_broadcast",
        "The condition and both branches broadcast together.",
        "Where",
        16,
        [booleans([[1], [0]]), strings(["a", ""]), strings("é")],
        [strings([["a", ""], ["é", "é"]])],
    ),
    exact_case(
        "where_ignores_other_branch",
        "Where selects: an infinity or a NaN in the other branch leaves no trace.",
        "Where",
        16,
        [booleans([1, 0]), f32([1, NAN]), f32([INF, 2])],
        [f32([1, 2])],
    ),
    node_case(
        "max_uint8_scalar_with_empty",
        "A scalar broadcasts to an empty shape.",
        "Max",
        13,
        [u8(7), u8([[], []])],
        [u8([[], []])],
    ),
    graph_case(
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
    ),
]
